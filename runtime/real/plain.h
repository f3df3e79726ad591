/* Transfers on descriptors that are not sockets. They give -EAGAIN where they would wait. */
#ifndef EDO_RUNTIME_REAL_PLAIN_H
#define EDO_RUNTIME_REAL_PLAIN_H

#include <sys/types.h>

/* Gives the events that the descriptor has now. */
int edo__plain_poll(int descriptor, short events);
ssize_t edo__plain_read(int descriptor, void *buffer, size_t size);
ssize_t edo__plain_write(int descriptor, const void *data, size_t size);

#endif
