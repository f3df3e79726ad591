/* The steps of a read or a write, for the calls that move files and descriptors. */
#ifndef EDO_RUNTIME_NET_STREAM_H
#define EDO_RUNTIME_NET_STREAM_H

#include "runtime/io/socket.h"

/* Takes the role, or gives an error. The task must hold it for the other steps. */
int edo__transfer_begin(edo_task *self, struct edo__socket *socket, enum edo__role role,
                        bool may_wait);
/* Waits as a read or a write does, and gives 0 when it is time to try again. Not for a layer. */
int edo__transfer_await(edo_task *self, struct edo__socket *socket, enum edo__role role);
/* Releases the role, and gives the call's result. */
ssize_t edo__transfer_end(edo_task *self, struct edo__socket *socket, enum edo__role role,
                          ssize_t result);

/* As edo_write_all. size must not be 0, and *done must be. */
int edo__write_all(edo_task *self, struct edo__socket *socket, const void *data, size_t size,
                   size_t *done);

#endif
