/* Addresses as values: parsing, formatting, comparing and converting them. */
#include "runtime/net/address.h"

#include "runtime/util/base.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

enum { PATH_SIZE = sizeof((struct sockaddr_un){0}.sun_path) };

static const char blanks[] = " \t\r\n";
static const char scheme[] = "unix:";

static_assert(sizeof scheme + 3 * PATH_SIZE <= EDO_ADDRESS_TEXT_SIZE, "any name can be escaped");

/* A part of a text. */
struct piece {
    const char *start, *end;
};

static struct piece trimmed(const char *text) {
    struct piece piece = {text + strspn(text, blanks), text + strlen(text)};
    while (piece.end > piece.start && strchr(blanks, piece.end[-1])) piece.end--;
    return piece;
}

/* ---- Values ---- */

int edo__address_family(const edo_address *address) {
    if (!address) return AF_UNSPEC;
    socklen_t size = address->size;
    switch (address->any.sa_family) {
    case AF_INET: return size == sizeof address->v4 ? AF_INET : AF_UNSPEC;
    case AF_INET6: return size == sizeof address->v6 ? AF_INET6 : AF_UNSPEC;
    case AF_UNIX: return size >= EDO__UNNAMED_SIZE && size <= sizeof address->local ? AF_UNIX : 0;
    default: return AF_UNSPEC;
    }
}

uint16_t edo_address_port(const edo_address *address) {
    int family = edo__address_family(address);
    if (family == AF_INET) return ntohs(address->v4.sin_port);
    return family == AF_INET6 ? ntohs(address->v6.sin6_port) : 0;
}

int edo_address_set_port(edo_address *address, uint16_t port) {
    int family = edo__address_family(address);
    if (family != AF_INET && family != AF_INET6) return -EINVAL;
    *(family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port) = htons(port);
    return 0;
}

bool edo__address_is_wildcard(const edo_address *address) {
    int family = edo__address_family(address);
    return family == AF_INET
               ? address->v4.sin_addr.s_addr == INADDR_ANY
               : family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}

bool edo__address_is_multicast(const edo_address *address) {
    int family = edo__address_family(address);
    return family == AF_INET ? IN_MULTICAST(ntohl(address->v4.sin_addr.s_addr))
                             : family == AF_INET6 && IN6_IS_ADDR_MULTICAST(&address->v6.sin6_addr);
}

/* Without a path's final zero, and with an abstract name's first. */
static size_t name_length(const edo_address *address) {
    size_t size = address->size - EDO__UNNAMED_SIZE;
    return address->local.sun_path[0] ? strnlen(address->local.sun_path, size) : size;
}

/* A path's size counts its final zero, if there is room for one. */
static void set_name(edo_address *out, const char *name, size_t length) {
    size_t size = length + (length > 0 && length < PATH_SIZE && name[0]);
    *out = (edo_address){(socklen_t)(EDO__UNNAMED_SIZE + size), .local.sun_family = AF_UNIX};
    memcpy(out->local.sun_path, name, length);
}

int edo_address_from_sockaddr(edo_address *out, const struct sockaddr *address, socklen_t size) {
    if (!out || !address || size < sizeof address->sa_family) return -EINVAL;
    edo_address given = {.size = EDO__MIN(size, (socklen_t)sizeof given.local)};
    memcpy(&given.local, address, given.size);
    int family = given.any.sa_family;
    if (family == AF_UNIX) {
        set_name(out, given.local.sun_path, name_length(&given));
        return 0;
    }
    if (family != AF_INET && family != AF_INET6) return -EAFNOSUPPORT;
    socklen_t needed = family == AF_INET ? sizeof given.v4 : sizeof given.v6;
    if (size < needed) return -EINVAL;
    *out = (edo_address){needed, .local = {0}};
    memcpy(&out->local, &given.local,
           family == AF_INET ? offsetof(struct sockaddr_in, sin_zero) : needed);
    return 0;
}

int edo_address_to_sockaddr(const edo_address *address, struct sockaddr_storage *out) {
    if (!out || edo__address_family(address) == AF_UNSPEC) return -EINVAL;
    memset(out, 0, sizeof *out);
    memcpy(out, &address->local, address->size);
    return (int)address->size;
}

int edo__address_from_socket(edo_address *out, const edo_address *reported) {
    if (edo__address_family(reported) != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&reported->v6.sin6_addr))
        return edo_address_from_sockaddr(out, &reported->any, reported->size);
    struct sockaddr_in v4 = {AF_INET, reported->v6.sin6_port,
                             .sin_addr = {reported->v6.sin6_addr.s6_addr32[3]}};
    return edo_address_from_sockaddr(out, (const struct sockaddr *)&v4, sizeof v4);
}

static int order(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static int compare_hosts(const edo_address *a, const edo_address *b, int family) {
    if (family == AF_INET) return memcmp(&a->v4.sin_addr, &b->v4.sin_addr, sizeof a->v4.sin_addr);
    if (family == AF_INET6) {
        int rc = memcmp(&a->v6.sin6_addr, &b->v6.sin6_addr, sizeof a->v6.sin6_addr);
        return rc ? rc : order(a->v6.sin6_scope_id, b->v6.sin6_scope_id);
    }
    int rc = memcmp(a->local.sun_path, b->local.sun_path, EDO__MIN(name_length(a), name_length(b)));
    return rc ? rc : order(name_length(a), name_length(b));
}

int edo_address_compare(const edo_address *a, const edo_address *b) {
    int family = edo__address_family(a);
    int rc = family - edo__address_family(b);
    if (rc == 0 && family != AF_UNSPEC) rc = compare_hosts(a, b, family);
    /* Only the sign, since the size of memcmp's result differs between machines. */
    return rc ? (rc > 0) - (rc < 0) : order(edo_address_port(a), edo_address_port(b));
}

/* ---- Parsing hosts and ports ---- */

/* The number that the digits spell, or -1 if they are none or it exceeds limit. */
static int64_t parse_number(struct piece digits, int64_t limit) {
    int64_t number = digits.start < digits.end ? 0 : -1;
    for (const char *at = digits.start; at < digits.end; at++) {
        if (*at < '0' || *at > '9') return -1;
        number = number * 10 + (*at - '0');
        if (number > limit) return -1;
    }
    return number;
}

static int parse_v6(edo_address *address, char *host) {
    char *zone = strchr(host, '%');
    if (zone) *zone++ = '\0';
    address->size = sizeof address->v6;
    address->v6.sin6_family = AF_INET6;
    if (inet_pton(AF_INET6, host, &address->v6.sin6_addr) != 1 || (zone && !*zone)) return -EINVAL;
    if (!zone) return 0;
    int64_t index = parse_number((struct piece){zone, zone + strlen(zone)}, UINT32_MAX);
    address->v6.sin6_scope_id = index >= 0 ? (uint32_t)index : edo__interface_index(zone);
    return index < 0 && address->v6.sin6_scope_id == 0 ? -ENXIO : 0;
}

static int parse_v4_or_name(edo_address *address, const char *host) {
    if (inet_pton(AF_INET, host, &address->v4.sin_addr) == 1) {
        address->size = sizeof address->v4;
        address->v4.sin_family = AF_INET;
        return 0;
    }
    for (const char *at = host; *at; at++) {
        if ((unsigned char)*at <= ' ' || strchr("/[]", *at)) return -EINVAL;
    }
    return 0;
}

/* Where the host ends. IPv6 has a port only after brackets. */
static const char *end_of_host(struct piece all) {
    size_t length = (size_t)(all.end - all.start);
    const char *colon = memrchr(all.start, ':', length);
    if (!colon) return all.end;
    bool ends_host = *all.start == '[' ? colon[-1] == ']' : colon == memchr(all.start, ':', length);
    return ends_host ? colon : all.end;
}

int edo__host_and_port_parse(struct edo__host_and_port *out, const char *text) {
    struct piece all = trimmed(text);
    if (all.start >= all.end) return -EINVAL;
    struct piece host = {all.start, end_of_host(all)};
    out->has_port = host.end < all.end;
    int64_t port = out->has_port ? parse_number((struct piece){host.end + 1, all.end}, 65535) : 0;
    bool bracketed = *host.start == '[' && host.end[-1] == ']';
    size_t length = (size_t)(host.end - host.start) - (bracketed ? 2 : 0);
    if (port < 0 || length == 0 || length > EDO__MAX_HOST) return -EINVAL;
    memcpy(out->name, host.start + bracketed, length);
    out->name[length] = '\0';
    out->port = (uint16_t)port;

    out->address = (edo_address){.local = {0}};
    int rc = bracketed || strchr(out->name, ':') ? parse_v6(&out->address, out->name)
                                                 : parse_v4_or_name(&out->address, out->name);
    (void)edo_address_set_port(&out->address, out->port); /* unless the host is a name */
    return rc;
}

/* ---- Parsing Unix names ---- */

static int hex_digit(char letter) {
    if (letter >= '0' && letter <= '9') return letter - '0';
    int lower = letter | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

static char take_byte(struct piece *rest, bool escapes) {
    const char *at = rest->start++;
    if (!escapes || *at != '%' || rest->end - at < 3) return *at;
    int high = hex_digit(at[1]);
    int low = hex_digit(at[2]);
    if (high < 0 || low < 0) return *at;
    rest->start += 2;
    return (char)(high * 16 + low);
}

static bool has_scheme(const char *text) {
    return strncmp(text, scheme, strlen(scheme)) == 0;
}

static int parse_unix(edo_address *out, struct piece rest) {
    bool escapes = has_scheme(rest.start);
    if (escapes) rest.start += strlen(scheme);
    bool abstract = rest.start < rest.end && *rest.start == '@';
    char name[PATH_SIZE] = "";
    size_t length = abstract;
    for (rest.start += abstract; rest.start < rest.end; length++) {
        if (length == (abstract ? PATH_SIZE : PATH_SIZE - 1)) return -ENAMETOOLONG;
        name[length] = take_byte(&rest, escapes);
        if (!abstract && !name[length]) return -EINVAL;
    }
    set_name(out, name, length);
    return 0;
}

int edo__unix_address_parse(edo_address *out, const char *text) {
    int rc = parse_unix(out, (struct piece){text, text + strlen(text)});
    return rc == 0 && out->size == EDO__UNNAMED_SIZE ? -EINVAL : rc;
}

int edo_address_parse(edo_address *out, const char *text) {
    if (!out || !text) return -EINVAL;
    struct piece all = trimmed(text);
    if (has_scheme(all.start) || strspn(all.start, "/.@") > 0) return parse_unix(out, all);
    struct edo__host_and_port parsed;
    int rc = edo__host_and_port_parse(&parsed, text);
    if (rc < 0) return rc;
    if (parsed.address.size == 0) return -EINVAL;
    *out = parsed.address;
    return 0;
}

/* ---- Formatting ---- */

static void format_unix(const edo_address *address, char *text) {
    text = stpcpy(text, scheme);
    for (size_t i = 0, length = name_length(address); i < length; i++) {
        unsigned char byte = (unsigned char)address->local.sun_path[i];
        if (i == 0 && byte == 0)
            text = stpcpy(text, "@");
        else if (byte <= ' ' || byte == 0x7f || byte == '%' || (i == 0 && byte == '@'))
            text += sprintf(text, "%%%02X", byte);
        else
            text += sprintf(text, "%c", byte);
    }
}

/* inet_ntop() calls sprintf() for each part, and would take several times as long. */
static char *put_number(char *text, uint32_t number, uint32_t base) {
    char *end = text + 1;
    for (uint32_t rest = number / base; rest > 0; rest /= base) end++;
    for (char *at = end; at > text; number /= base) *--at = "0123456789abcdef"[number % base];
    return end;
}

static char *put_v4(char *text, const uint8_t bytes[static 4]) {
    for (int i = 0; i < 4; i++) {
        if (i > 0) *text++ = '.';
        text = put_number(text, bytes[i], 10);
    }
    return text;
}

/* RFC 5952: the first of the longest runs of two or more zeros is left out. */
static char *put_v6(char *text, const struct in6_addr *host) {
    int gap = -1;
    int gap_size = 1;
    for (int i = 0, run = 0; i < 8; i++) {
        run = host->s6_addr16[i] ? 0 : run + 1;
        if (run <= gap_size) continue;
        gap_size = run;
        gap = i + 1 - run;
    }
    bool ends_in_v4 = IN6_IS_ADDR_V4MAPPED(host) || (gap == 0 && gap_size == 6);
    for (int i = 0; i < 8; i++) {
        if (i == gap) {
            *text++ = ':';
            i += gap_size;
        }
        if (i > 0) *text++ = ':';
        if (i == 6 && ends_in_v4) return put_v4(text, &host->s6_addr[12]);
        if (i < 8) text = put_number(text, ntohs(host->s6_addr16[i]), 16);
    }
    return text;
}

static char *put_host(char *text, const edo_address *address) {
    if (address->any.sa_family == AF_INET)
        return put_v4(text, (const uint8_t *)&address->v4.sin_addr);
    *text++ = '[';
    text = put_v6(text, &address->v6.sin6_addr);
    unsigned index = address->v6.sin6_scope_id;
    if (index) {
        char zone[IF_NAMESIZE];
        *text++ = '%';
        text = edo__interface_name(index, zone) ? stpcpy(text, zone) : put_number(text, index, 10);
    }
    *text++ = ']';
    return text;
}

const char *edo_address_format(const edo_address *address, char text[EDO_ADDRESS_TEXT_SIZE]) {
    if (!text) return "";
    int family = edo__address_family(address);
    *text = '\0';
    if (family == AF_UNIX) format_unix(address, text);
    if (family != AF_INET && family != AF_INET6) return text;
    char *end = put_host(text, address);
    *end++ = ':';
    *put_number(end, edo_address_port(address), 10) = '\0';
    return text;
}
