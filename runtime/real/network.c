/* The network provider: the kernel's sockets. */
#include "runtime/real/providers.h"
#include "runtime/real/worker.h"

#include <unistd.h>

static int net_open(void *context, int family, int type) {
    return edo__errno_result(socket(family, type | EDO__SOCKET_FLAGS, 0));
}

static int net_set_option(void *context, int socket, int level, int name, const void *value,
                          socklen_t size) {
    return edo__errno_result(setsockopt(socket, level, name, value, size));
}

static int net_bind(void *context, int socket, const struct sockaddr *address, socklen_t size) {
    return edo__errno_result(bind(socket, address, size));
}

static int net_listen(void *context, int socket, int backlog) {
    return edo__errno_result(listen(socket, backlog));
}

static int net_local_address(void *context, int socket, struct sockaddr *address, socklen_t *size) {
    return edo__errno_result(getsockname(socket, address, size));
}

static int net_shutdown(void *context, int socket, int how) {
    return edo__errno_result(shutdown(socket, how));
}

static void net_close(void *context, int socket) {
    close(socket);
}

static ssize_t net_connect(void *context, edo_op *op, int socket, const struct sockaddr *address,
                           socklen_t size) {
    return edo__request_submit(edo__request_begin(op, EDO__CONNECT, socket, address, size));
}

static ssize_t net_accept(void *context, edo_op *op, int socket) {
    return edo__request_submit(edo__request_begin(op, EDO__ACCEPT, socket, NULL, 0));
}

static ssize_t net_read(void *context, edo_op *op, int socket, void *buffer, size_t size) {
    return edo__request_submit(edo__request_begin(op, EDO__RECEIVE, socket, buffer, size));
}

static ssize_t net_write(void *context, edo_op *op, int socket, const void *data, size_t size) {
    return edo__request_submit(edo__request_begin(op, EDO__SEND, socket, data, size));
}

/* The request has kept its task on this worker, so this is the ring that holds it. */
static void net_cancel(void *context, edo_op *op) {
    struct edo__request *request = edo__request_of(op);
    if (request->kind == EDO__LOOKUP)
        edo__lookup_cancel(request);
    else
        edo__driver_cancel(&edo__this_worker->driver, request);
}

const edo_network_provider edo__real_network = {
    .size = sizeof(edo_network_provider),
    .open = net_open,
    .set_option = net_set_option,
    .bind = net_bind,
    .listen = net_listen,
    .local_address = net_local_address,
    .shutdown = net_shutdown,
    .close = net_close,
    .resolve = edo__lookup_start,
    .connect = net_connect,
    .accept = net_accept,
    .read = net_read,
    .write = net_write,
    .cancel = net_cancel,
};
