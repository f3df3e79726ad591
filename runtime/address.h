/* From "host:port" to socket addresses. */
#ifndef EDO_RUNTIME_ADDRESS_H
#define EDO_RUNTIME_ADDRESS_H

#include "runtime/task.h"

#include <edo/provider.h>

enum { EDO__MAX_HOST = 255, EDO__MAX_ADDRESSES = 16 };

struct edo__endpoint {
    uint16_t port;
    size_t count; /* 0 until a name has been looked up */
    edo_ip_address addresses[EDO__MAX_ADDRESSES];
    char host[EDO__MAX_HOST + 1];
};

/* 0, -EINVAL, or -ENXIO for a zone that names no interface. */
int edo__endpoint_parse(struct edo__endpoint *endpoint, const char *text);

/* Waits while the endpoint's name is looked up. */
int edo__endpoint_resolve(struct edo__endpoint *endpoint, edo_task *self);

static inline socklen_t edo__address_size(const edo_ip_address *address) {
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

static inline uint16_t edo__address_port(const edo_ip_address *address) {
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

#endif
