/* The steps of a write, for a task that holds the socket's role EDO__WRITER. */
#ifndef EDO_RUNTIME_NET_STREAM_H
#define EDO_RUNTIME_NET_STREAM_H

#include "runtime/io/socket.h"

/* As edo_write_all. size must not be 0, and *done must be. */
int edo__write_all(edo_task *self, struct edo__socket *socket, const void *data, size_t size,
                   size_t *done);
/* Waits as a write to a full socket does. Not for a layered stream. */
int edo__await_room(edo_task *self, struct edo__socket *socket);

#endif
