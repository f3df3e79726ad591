/* From "host:port" to the addresses that a socket is to try. */
#ifndef EDO_RUNTIME_ENDPOINT_H
#define EDO_RUNTIME_ENDPOINT_H

#include "runtime/address.h"
#include "runtime/task.h"

#include <edo/net.h>
#include <edo/provider.h>

struct edo__endpoint {
    size_t count;
    edo_ip_address addresses[EDO_MAX_ADDRESSES];
};

/* Begins a waiting call, and waits if the host is a name. The port must be there. */
int edo__endpoint_find(struct edo__endpoint *endpoint, edo_task *self, const char *text);

static inline socklen_t edo__ip_size(const edo_ip_address *address) {
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

/* The error to report before any address has been tried, and after one more has failed. */
#define EDO__NO_ERROR_YET (-EAFNOSUPPORT)
int edo__more_telling(int so_far, int next);

/* What a new socket needs before and after it is bound. Both give 0 or an error. */
struct edo__binder {
    int type;
    bool v6_only;
    int (*prepare)(const edo_network_provider *network, int socket, const void *options);
    int (*finish)(const edo_network_provider *network, int socket,
                  const void *options); /* or NULL */
    const void *options;
};

/* As edo__endpoint_find, and returns a socket bound to the first address that this machine has. */
int edo__endpoint_bind(edo_task *self, const char *text, const struct edo__binder *binder);

#endif
