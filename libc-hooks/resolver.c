/* The hooks that look up hosts and interfaces. */
#include "libc-hooks/hook.h"
#include "libc-hooks/sockets.h"

HOOK(STRONG, int, getaddrinfo, const char *host, const char *service, const struct addrinfo *hints,
     struct addrinfo **out) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(getaddrinfo)(host, service, hints, out);
    return edo__hooks->resolver->getaddrinfo(host, service, hints, out);
}

/* All is done when it returns, which is what glibc's gai_error, gai_suspend and gai_cancel then
 * find. */
HOOK(WEAK, int, getaddrinfo_a, int mode, struct gaicb **list, int count, struct sigevent *event) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(getaddrinfo_a)(mode, list, count, event);
    if (mode != GAI_WAIT && mode != GAI_NOWAIT) {
        errno = EINVAL;
        return EAI_SYSTEM;
    }
    if (mode == GAI_NOWAIT && event && event->sigev_notify != SIGEV_NONE)
        edo__hooks->not_simulated("getaddrinfo_a with a notification");
    for (int i = 0; i < count; i++) {
        struct gaicb *request = list[i];
        if (!request) continue;
        request->__return = edo__hook_getaddrinfo(request->ar_name, request->ar_service,
                                                  request->ar_request, &request->ar_result);
    }
    return 0;
}

HOOK(STRONG, int, getnameinfo, const struct sockaddr *address, socklen_t size, char *host,
     socklen_t host_size, char *service, socklen_t service_size, int flags) {
    LIBC_CALL(edo__io_is_simulated());
    return (edo__io_is_simulated() ? edo__hooks->resolver->getnameinfo : REAL(getnameinfo))(
        address, size, host, host_size, service, service_size, flags);
}

/* ---- struct hostent ---- */

#define OUT_PARAMETERS \
    struct hostent *entry, char *buffer, size_t buffer_size, struct hostent **out, int *error
#define OUT entry, buffer, buffer_size, out, error

HOOK(STRONG, int, gethostbyname2_r, const char *name, int family, OUT_PARAMETERS) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(gethostbyname2_r)(name, family, OUT);
    return edo__hooks->resolver->host_by_name(name, family, (struct edo__hostent_out){OUT});
}

HOOK(STRONG, int, gethostbyname_r, const char *name, OUT_PARAMETERS) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(gethostbyname_r)(name, OUT);
    return edo__hooks->resolver->host_by_name(name, AF_INET, (struct edo__hostent_out){OUT});
}

HOOK(STRONG, int, gethostbyaddr_r, const void *address, socklen_t size, int family,
     OUT_PARAMETERS) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(gethostbyaddr_r)(address, size, family, OUT);
    return edo__hooks->resolver->host_by_address(address, size, family,
                                                 (struct edo__hostent_out){OUT});
}

HOOK(STRONG, struct hostent *, gethostbyname2, const char *name, int family) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(gethostbyname2)(name, family);
    struct hostent *found = NULL;
    edo__hooks->resolver->host_by_name(name, family, edo__hooks->resolver->static_hostent(&found));
    if (found) edo__hooks->accesses(found, sizeof *found, true);
    return found;
}

HOOK(STRONG, struct hostent *, gethostbyname, const char *name) {
    LIBC_CALL(edo__io_is_simulated());
    return edo__io_is_simulated() ? edo__hook_gethostbyname2(name, AF_INET)
                                  : REAL(gethostbyname)(name);
}

HOOK(STRONG, struct hostent *, gethostbyaddr, const void *address, socklen_t size, int family) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(gethostbyaddr)(address, size, family);
    struct hostent *found = NULL;
    edo__hooks->resolver->host_by_address(address, size, family,
                                          edo__hooks->resolver->static_hostent(&found));
    if (found) edo__hooks->accesses(found, sizeof *found, true);
    return found;
}

/* ---- Interfaces ---- */

HOOK(STRONG, unsigned, if_nametoindex, const char *name) {
    if (!edo__io_is_simulated()) return REAL(if_nametoindex)(name);
    unsigned index = edo__hooks->resolver->interface_index(name);
    if (index == 0) errno = ENODEV;
    return index;
}

HOOK(STRONG, char *, if_indextoname, unsigned index, char *name) {
    if (!edo__io_is_simulated()) return REAL(if_indextoname)(index, name);
    if (edo__hooks->resolver->interface_name(index, name)) return name;
    errno = ENXIO;
    return NULL;
}

HOOK(WEAK, struct if_nameindex *, if_nameindex, void) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(if_nameindex)();
    struct if_nameindex *all = edo__hooks->resolver->interfaces();
    if (!all) errno = ENOBUFS;
    return all;
}

HOOK(STRONG, int, getifaddrs, struct ifaddrs **out) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(getifaddrs)(out);
    *out = edo__hooks->resolver->interface_addresses();
    return *out ? 0 : edo__hook_fails(ENOMEM);
}

HOOK_FILE(resolver, getaddrinfo);
