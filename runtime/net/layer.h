/* What the calls on a stream do when it is `layered`. Such a one is also `nonsocket`, so a
 * plain socket's path tests only that flag. */
#ifndef EDO_RUNTIME_NET_LAYER_H
#define EDO_RUNTIME_NET_LAYER_H

#include "runtime/io/socket.h"

/* One transfer, by the task that holds that role. The first part is not empty. */
ssize_t edo__layer_transfer(struct edo__socket *socket, enum edo__role role,
                            const struct iovec *parts, size_t count, bool may_wait);
edo_case edo__layer_case(edo_stream *stream, enum edo__role role);
int edo__layer_shutdown(edo_stream *stream);
void edo__layer_close(edo_stream *stream);
void edo__layer_release(edo_stream *stream); /* after its last reference */

/* For any stream: whether a layer still has output that a call left to the flush task. */
bool edo__has_unflushed(edo_stream *stream);
/* For any stream: its socket has failed, or has ended in both directions. Unread bytes do not
 * matter. The result is as that of edo_on_readable. */
edo_case edo__on_hang_up(edo_stream *stream);

/* For any stream, or NULL: the socket that its addresses and options belong to. For a closed
 * stream, it is a closed socket. */
struct edo__socket *edo__stream_socket(edo_stream *stream);

#endif
