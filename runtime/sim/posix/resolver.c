/* getaddrinfo and getnameinfo, after glibc's, over the nodes' names. Services are the host's. */
#include "runtime/io/io.h"
#include "runtime/sim/core/draw.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/net/address.h"
#include "runtime/sim/posix/socket.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KNOWN_FLAGS                                                                               \
    (AI_PASSIVE | AI_CANONNAME | AI_NUMERICHOST | AI_V4MAPPED | AI_ALL | AI_ADDRCONFIG | AI_IDN | \
     AI_CANONIDN | AI_NUMERICSERV)

#define LOOKUP_TIMEOUT EDO_SEC(5) /* resolv.conf's default */

enum { MAX_ADDRESSES = 8, SERVICE_BUFFER = 1024 };

static const struct transport {
    int type, protocol;
    const char *name;
} transports[] = {
    {SOCK_STREAM, IPPROTO_TCP, "tcp"}, {SOCK_DGRAM, IPPROTO_UDP, "udp"}, {SOCK_RAW, 0, NULL}};

/* ---- Services ---- */

static bool is_number(const char *text) {
    return !text[strspn(text, "0123456789")];
}

/* In network order, or -1 if the transport has no such service. */
static int port_of(const char *service, const struct transport *transport) {
    if (!service) return 0;
    if (is_number(service)) return htons((uint16_t)strtoul(service, NULL, 10));
    struct servent entry;
    struct servent *found = NULL;
    char buffer[SERVICE_BUFFER];
    if (transport->name)
        getservbyname_r(service, transport->name, &entry, buffer, sizeof buffer, &found);
    return found ? found->s_port : -1;
}

/* Gives each transport its port, or -1 if it is not wanted. */
static int find_ports(const char *service, const struct addrinfo *hints, int ports[]) {
    if (service && hints->ai_flags & AI_NUMERICSERV && !is_number(service)) return EAI_NONAME;
    int code = hints->ai_socktype ? EAI_SOCKTYPE : EAI_SERVICE;
    for (size_t i = 0; i < EDO__COUNT(transports); i++) {
        const struct transport *transport = &transports[i];
        bool fits = (!hints->ai_socktype || hints->ai_socktype == transport->type) &&
                    (!hints->ai_protocol || hints->ai_protocol == transport->protocol);
        ports[i] = fits ? port_of(service, transport) : -1;
        if (fits && code != 0) code = ports[i] < 0 ? EAI_SERVICE : 0;
    }
    return code;
}

/* ---- Hosts. These give a count of addresses, or an EAI_ code, all of which are negative. ---- */

static int unnamed_host(bool passive, edo_ip_address *out) {
    out[!passive].v4 =
        (struct sockaddr_in){AF_INET, .sin_addr = {htonl(passive ? INADDR_ANY : INADDR_LOOPBACK)}};
    out[passive].v6 =
        (struct sockaddr_in6){AF_INET6, .sin6_addr = passive ? in6addr_any : in6addr_loopback};
    return 2;
}

static int numeric_host(const char *host, edo_ip_address *out) {
    out->v4 = (struct sockaddr_in){.sin_family = AF_INET};
    if (!strpbrk(host, " \t\n") && inet_aton(host, &out->v4.sin_addr)) return 1;
    char bracketed[EDO__MAX_HOST];
    struct edo__host_and_port parsed;
    (void)snprintf(bracketed, sizeof bracketed, "[%s]", host);
    if (edo__host_and_port_parse(&parsed, bracketed) < 0 || parsed.has_port) return EAI_NONAME;
    out->v6 = parsed.address.v6;
    return 1;
}

/* A name server may fail at once, or leave one or both of glibc's two attempts to time out. */
static int fail_slowly(void) {
    edo_duration wait = (edo_duration)edo__choose("lookup timeouts", 3) * LOOKUP_TIMEOUT;
    if (wait > 0) edo__await_any_ready("a name server", NULL, 0, edo_after(wait));
    return EAI_AGAIN;
}

static int look_up(const char *host, edo_ip_address *out) {
    struct edo__io io;
    ssize_t count =
        EDO__NETWORK(resolve, edo__io_begin(&io, edo__caller()), host, out, MAX_ADDRESSES);
    if (count == EDO_PENDING) count = edo__io_await(&io, "a name in getaddrinfo");
    if (count > 0) return (int)count;
    if (count == -EMFILE) {
        errno = EMFILE;
        return EAI_SYSTEM;
    }
    /* Only a fault hides a node. The provider lets none strike another name, which fails anyway. */
    bool struck =
        edo_sim_node_named(host) || edo__fault_point(EDO_AT_LOOKUP, edo__world.node, NULL, NULL, 0);
    return struck ? fail_slowly() : EAI_NONAME;
}

static edo_ip_address mapped(const edo_ip_address *v4) {
    return (edo_ip_address){
        .v6 = {AF_INET6, .sin6_addr.s6_addr32 = {0, 0, htonl(0xffff), v4->v4.sin_addr.s_addr}}};
}

static int keep_family(edo_ip_address *addresses, int count, int family, int flags) {
    if (family == AF_UNSPEC) return count;
    bool maps = family == AF_INET6 && flags & AI_V4MAPPED;
    for (int i = 0; i < count && !(flags & AI_ALL); i++)
        maps &= addresses[i].any.sa_family != AF_INET6;
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (addresses[i].any.sa_family == family)
            addresses[kept++] = addresses[i];
        else if (maps)
            addresses[kept++] = mapped(&addresses[i]);
    }
    return kept;
}

static int find_hosts(const char *host, const struct addrinfo *hints, edo_ip_address *out) {
    if (!host)
        return keep_family(out, unnamed_host(hints->ai_flags & AI_PASSIVE, out), hints->ai_family,
                           0);
    int count = numeric_host(host, out);
    bool numeric = count > 0;
    if (!numeric && !(hints->ai_flags & AI_NUMERICHOST)) count = look_up(host, out);
    if (count > 0) count = keep_family(out, count, hints->ai_family, hints->ai_flags);
    return count != 0 ? count : numeric ? EAI_ADDRFAMILY : EAI_NODATA;
}

/* ---- getaddrinfo ---- */

/* One block with its address, as glibc's freeaddrinfo expects. */
static struct addrinfo *entry_new(const edo_ip_address *address, const struct transport *transport,
                                  int port, int flags) {
    struct addrinfo *entry = malloc(sizeof *entry + sizeof *address);
    if (!entry) return NULL;
    edo_ip_address *own = (edo_ip_address *)(entry + 1);
    int family = address->any.sa_family;
    *own = *address;
    *(family == AF_INET ? &own->v4.sin_port : &own->v6.sin6_port) = (uint16_t)port;
    *entry = (struct addrinfo){flags,
                               family,
                               transport->type,
                               transport->protocol,
                               family == AF_INET ? sizeof own->v4 : sizeof own->v6,
                               .ai_addr = &own->any};
    return entry;
}

static struct addrinfo *list_new(const edo_ip_address *addresses, int count, const int ports[],
                                 int flags) {
    struct addrinfo *first = NULL;
    struct addrinfo **next = &first;
    for (int i = 0; i < count; i++) {
        for (size_t j = 0; j < EDO__COUNT(transports); j++) {
            if (ports[j] < 0) continue;
            *next = entry_new(&addresses[i], &transports[j], ports[j], flags);
            if (!*next) {
                freeaddrinfo(first);
                return NULL;
            }
            next = &(*next)->ai_next;
        }
    }
    return first;
}

static int get_addresses(const char *host, const char *service, const struct addrinfo *hints,
                         struct addrinfo **out) {
    static const struct addrinfo defaults = {.ai_flags = AI_V4MAPPED | AI_ADDRCONFIG};
    if (!hints) hints = &defaults;
    if (host && strcmp(host, "*") == 0) host = NULL;
    if (!host && !service) return EAI_NONAME;
    if (hints->ai_flags & ~KNOWN_FLAGS || (hints->ai_flags & AI_CANONNAME && !host))
        return EAI_BADFLAGS;
    if (hints->ai_family != AF_UNSPEC && hints->ai_family != AF_INET &&
        hints->ai_family != AF_INET6)
        return EAI_FAMILY;
    int ports[EDO__COUNT(transports)];
    int code = find_ports(service, hints, ports);
    if (code != 0) return code;
    edo_ip_address addresses[MAX_ADDRESSES] = {0};
    int count = find_hosts(host, hints, addresses);
    if (count < 0) return count;
    assert(count > 0); /* so a NULL list means that malloc failed */
    struct addrinfo *list = list_new(addresses, count, ports, hints->ai_flags);
    if (!list) return EAI_MEMORY;
    if (host && hints->ai_flags & AI_CANONNAME && !(list->ai_canonname = strdup(host))) {
        freeaddrinfo(list);
        return EAI_MEMORY;
    }
    *out = list;
    return 0;
}

/* ---- getnameinfo ---- */

static int fits(int length, socklen_t size) {
    return (socklen_t)length < size ? 0 : EAI_OVERFLOW;
}

static int name_host(const edo_address *address, char *out, socklen_t size, int flags) {
    struct edo__ip ip;
    (void)edo__ip_from(&ip, address);
    const char *name = NULL;
    if (!(flags & NI_NUMERICHOST) && !edo__ip_is_wildcard(&ip))
        name = edo__ip_is_loopback(&ip) ? "localhost"
                                        : edo_sim_node_name(edo__route(edo__world.node, &ip));
    if (name) return fits(snprintf(out, size, "%s", name), size);
    if (flags & NI_NAMEREQD) return EAI_NONAME;
    char number[INET6_ADDRSTRLEN];
    char zone[IF_NAMESIZE] = "";
    int family = address->any.sa_family;
    inet_ntop(family,
              family == AF_INET ? (const void *)&address->v4.sin_addr : &address->v6.sin6_addr,
              number, sizeof number);
    if (ip.zone && !edo__interface_name(ip.zone, zone))
        (void)snprintf(zone, sizeof zone, "%u", ip.zone);
    return fits(snprintf(out, size, "%s%s%s", number, *zone ? "%" : "", zone), size);
}

static int name_service(uint16_t port, char *out, socklen_t size, int flags) {
    struct servent entry;
    struct servent *found = NULL;
    char buffer[SERVICE_BUFFER];
    if (!(flags & NI_NUMERICSERV))
        getservbyport_r(htons(port), flags & NI_DGRAM ? "udp" : "tcp", &entry, buffer,
                        sizeof buffer, &found);
    return fits(found ? snprintf(out, size, "%s", found->s_name) : snprintf(out, size, "%u", port),
                size);
}

static int get_names(const struct sockaddr *given, socklen_t size, char *host, socklen_t host_size,
                     char *service, socklen_t service_size, int flags) {
    edo_address address;
    if (edo_address_from_sockaddr(&address, given, size) < 0 || address.any.sa_family == AF_UNIX)
        return EAI_FAMILY;
    if (!host && !service && flags & NI_NAMEREQD) return EAI_NONAME;
    int code = host && host_size > 0 ? name_host(&address, host, host_size, flags) : 0;
    if (code != 0 || !service || service_size == 0) return code;
    return name_service(edo_address_port(&address), service, service_size, flags);
}

const struct edo__resolver_hooks edo__sim_resolver_hooks = {
    .getaddrinfo = get_addresses,
    .getnameinfo = get_names,
    .host_by_name = edo__host_by_name,
    .host_by_address = edo__host_by_address,
    .static_hostent = edo__static_hostent,
    .interface_index = edo__interface_index,
    .interface_name = edo__interface_name,
    .interface_addresses = edo__interface_addresses,
    .interfaces = edo__interfaces,
};
