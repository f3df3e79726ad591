/* gethostbyname and gethostbyaddr, on top of getaddrinfo and getnameinfo. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/socket.h"

#include <netinet/in.h>
#include <string.h>

/* What a struct hostent points to. A name has one address of a family. */
struct details {
    char *addresses[2], *aliases[1];
    struct in6_addr address;
    char name[256];
};

static socklen_t address_size(int family) {
    return family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

static int report_failure(struct edo__hostent_out answer, int code) {
    *answer.out = NULL;
    if (code == EAI_SYSTEM) {
        *answer.error = NETDB_INTERNAL;
        return errno;
    }
    *answer.error = code == EAI_AGAIN ? TRY_AGAIN : code == EAI_NODATA ? NO_DATA : HOST_NOT_FOUND;
    return code == EAI_AGAIN ? EAGAIN : 0;
}

static int report_host(struct edo__hostent_out answer, const char *name, int family,
                       const void *address) {
    size_t padding = -(uintptr_t)answer.buffer % _Alignof(struct details);
    if (answer.size < padding + sizeof(struct details)) {
        *answer.out = NULL;
        *answer.error = NETDB_INTERNAL;
        return errno = ERANGE;
    }
    struct details *details = (struct details *)(void *)(answer.buffer + padding);
    *details = (struct details){.addresses = {(char *)&details->address}};
    memcpy(&details->address, address, address_size(family));
    memcpy(details->name, name, strnlen(name, sizeof details->name - 1));
    *answer.entry = (struct hostent){details->name, details->aliases, family,
                                     (int)address_size(family), details->addresses};
    *answer.out = answer.entry;
    return 0;
}

int edo__host_by_name(const char *name, int family, struct edo__hostent_out answer) {
    if (family != AF_INET && family != AF_INET6) return report_failure(answer, EAI_FAMILY);
    struct addrinfo hints = {AI_CANONNAME, family, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int code = edo__sim_resolver_hooks.getaddrinfo(name, NULL, &hints, &found);
    if (code != 0) return report_failure(answer, code);
    size_t offset = family == AF_INET ? offsetof(struct sockaddr_in, sin_addr)
                                      : offsetof(struct sockaddr_in6, sin6_addr);
    int rc = report_host(answer, found->ai_canonname, family, (char *)found->ai_addr + offset);
    freeaddrinfo(found);
    return rc;
}

int edo__host_by_address(const void *address, socklen_t size, int family,
                         struct edo__hostent_out answer) {
    if ((family != AF_INET && family != AF_INET6) || size != address_size(family))
        return report_failure(answer, EAI_FAMILY);
    union {
        struct sockaddr_in6 v6;
        struct sockaddr_in v4;
        struct sockaddr any;
    } sockaddr = {.v6.sin6_family = (sa_family_t)family};
    memcpy(family == AF_INET ? (void *)&sockaddr.v4.sin_addr : &sockaddr.v6.sin6_addr, address,
           size);
    char name[NI_MAXHOST];
    int code = edo__sim_resolver_hooks.getnameinfo(&sockaddr.any, sizeof sockaddr, name,
                                                   sizeof name, NULL, 0, NI_NAMEREQD);
    return code != 0 ? report_failure(answer, code) : report_host(answer, name, family, address);
}

struct edo__hostent_out edo__static_hostent(struct hostent **result) {
    struct edo__process *process = edo__process_of(edo__world.node);
    struct storage {
        struct hostent entry;
        struct details details;
    };
    if (!process->host_entry) process->host_entry = edo__sim_new(sizeof(struct storage));
    struct storage *storage = process->host_entry;
    return (struct edo__hostent_out){&storage->entry, (char *)&storage->details,
                                     sizeof storage->details, result, &h_errno};
}
