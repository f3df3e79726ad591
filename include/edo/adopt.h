/* From descriptors to edo's handles, and back.
 *
 * Under -DSIM the descriptors are the node's sockets and pipes. Adopting any other, such as a
 * standard stream, or one that a handle has already, fails the run. */
#ifndef EDO_ADOPT_H
#define EDO_ADOPT_H

#include <edo/net.h>
#include <edo/udp.h>

/* On success the handle owns the descriptor, sets FD_CLOEXEC, and will close it. Others may have it
 * open too, so a close never shuts it down. A socket keeps its options, Nagle's algorithm too.
 * -EINVAL for a socket of another kind. */

/* A connected stream socket, a pipe, a terminal or a file, blocking or not. One that is no socket
 * gives -ENOTSOCK for what only sockets do. A disk file's transfers block the worker. */
EDO_API int edo_stream_adopt(edo_stream **out, int descriptor);
/* A socket that is listening, as socket activation passes one. It is made non-blocking. */
EDO_API int edo_listener_adopt(edo_listener **out, int descriptor);
/* A UDP or Unix datagram socket. One on a wildcard address gets IP_PKTINFO or IPV6_RECVPKTINFO, for
 * edo_udp_reply. One that has UDP_GRO acts as if it were bound with `coalesce`. */
EDO_API int edo_udp_adopt(edo_udp **out, int descriptor);

/* These adopt a duplicate, so closing the stream leaves the standard descriptor open. They bypass
 * stdio's buffers. */
EDO_API int edo_stdin(edo_stream **out);
EDO_API int edo_stdout(edo_stream **out);
EDO_API int edo_stderr(edo_stream **out);

/* These return the handle's descriptor, or -EBADF once it is closed. It is borrowed: do not close
 * it, change its O_NONBLOCK, or use it after the handle's close. A handle that is bound to a host
 * name has a socket for each address, and gives the one whose local address it reports. */
EDO_API int edo_stream_descriptor(edo_stream *stream);
/* From then on, closing the listener does not shut its socket down, so a copy of the descriptor can
 * be handed to another process. */
EDO_API int edo_listener_descriptor(edo_listener *listener);
EDO_API int edo_udp_descriptor(edo_udp *udp);

#endif
