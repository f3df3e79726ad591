/* Has names looked up, and binds sockets to what was found. */
#include "runtime/endpoint.h"

#include "runtime/alloc.h"
#include "runtime/trace.h"
#include "runtime/tuning.h"

/* More than a DNS answer can hold. */
enum { MOST_RESOLVED = 4096 };

/* Returns how many addresses it has stored, at least 1, or an error. */
static int look_up(edo_task *self, const struct edo__host_and_port *wanted, edo_ip_address *found,
                   size_t capacity) {
    if (wanted->address.size > 0) {
        found->v6 = wanted->address.v6; /* which covers v4 */
        return 1;
    }
    struct edo__io io;
    ssize_t count = EDO__CALL(self->runtime->providers.network, resolve, edo__io_begin(&io, self),
                              wanted->name, found, capacity);
    if (count == EDO_PENDING) count = edo__io_await_or_cancel(&io, "a name to be looked up");
    EDO__TRACE(self->runtime, EDO__DEBUG, "looks %s up: %s", wanted->name, EDO__RESULT(count));
    for (ssize_t i = 0; i < count; i++)
        *(found[i].any.sa_family == AF_INET ? &found[i].v4.sin_port : &found[i].v6.sin6_port) =
            htons(wanted->port);
    return count == 0 ? -ENXIO : (int)count;
}

int edo_resolve(edo_address *out, size_t capacity, const char *text) {
    if (!out || capacity == 0 || !text) return -EINVAL;
    edo_task *self = edo__self();
    struct edo__host_and_port wanted;
    int rc = edo__host_and_port_parse(&wanted, text);
    if (rc == 0) rc = edo__network_enter(self);
    if (rc < 0) return rc;
    capacity = EDO__MIN(capacity, MOST_RESOLVED);
    edo_ip_address *found = edo__alloc(capacity * sizeof *found);
    if (!found) return -ENOMEM;
    int count = look_up(self, &wanted, found, capacity);
    for (int i = 0; i < count; i++)
        (void)edo_address_from_sockaddr(&out[i], &found[i].any, edo__ip_size(&found[i]));
    edo__free(found);
    return count;
}

int edo__endpoint_find(struct edo__endpoint *endpoint, edo_task *self, const char *text) {
    struct edo__host_and_port wanted;
    int rc = edo__host_and_port_parse(&wanted, text);
    if (rc == 0) rc = wanted.has_port ? edo__network_enter(self) : -EINVAL;
    if (rc == 0) rc = look_up(self, &wanted, endpoint->addresses, EDO_MAX_ADDRESSES);
    endpoint->count = (size_t)EDO__MAX(rc, 0);
    return EDO__MIN(rc, 0);
}

/* Errors that say only that this machine lacks an address family, so that any other is news. */
static bool is_unusable_family(int error) {
    return error == -EAFNOSUPPORT || error == -EADDRNOTAVAIL || error == -ENETUNREACH;
}

int edo__more_telling(int so_far, int next) {
    return is_unusable_family(so_far) || !is_unusable_family(next) ? next : so_far;
}

static int bind_to(const edo_network_provider *network, const edo_ip_address *address,
                   const struct edo__binder *binder) {
    int socket = EDO__CALL(*network, open, address->any.sa_family, binder->type);
    if (socket < 0) return socket;
    int rc = binder->prepare(network, socket, binder->options);
    /* Set either way, since the default is a sysctl's. */
    if (rc == 0 && address->any.sa_family == AF_INET6)
        rc = edo__set_int(network, socket, IPPROTO_IPV6, IPV6_V6ONLY, binder->v6_only);
    if (rc == 0) rc = EDO__CALL(*network, bind, socket, &address->any, edo__ip_size(address));
    if (rc == 0 && binder->finish) rc = binder->finish(network, socket, binder->options);
    if (rc == 0) return socket;
    EDO__CALL(*network, close, socket);
    return rc;
}

int edo__endpoint_bind(edo_task *self, const char *text, const struct edo__binder *binder) {
    struct edo__endpoint endpoint = {0};
    int error = edo__endpoint_find(&endpoint, self, text);
    if (error < 0) return error;
    /* Going on after any other error would let two servers have the same name and port. */
    int result = EDO__NO_ERROR_YET;
    for (size_t i = 0; i < endpoint.count && is_unusable_family(result); i++)
        result = bind_to(&self->runtime->providers.network, &endpoint.addresses[i], binder);
    return result;
}
