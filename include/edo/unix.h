/* Within one machine: Unix sockets and pipes. net.h has the calls on their streams, and udp.h those
 * on datagram sockets. */
#ifndef EDO_UNIX_H
#define EDO_UNIX_H

#include <edo/net.h>
#include <edo/udp.h>

/* A name is a path or "@abstract", of at most 107 bytes (else -ENAMETOOLONG), or what
 * edo_address_format makes of either. */

/* A path must not exist (else -EADDRINUSE), and outlasts the listener: edo_fs_remove clears it.
 * Of the options only backlog applies, and any other is -EINVAL. */
EDO_API int edo_unix_listen(edo_listener **out, const char *name,
                            const edo_listen_options *options);
/* Waits while the listener's backlog is full. -ENOENT if the path does not exist, and
 * -ECONNREFUSED if nothing listens there. */
EDO_API int edo_unix_connect(edo_stream **out, const char *name);
EDO_API int edo_unix_pair(edo_stream **a, edo_stream **b); /* connected to each other */

/* A socket for datagrams, whose name is as for edo_unix_listen. With a NULL name it can send, but
 * not be answered. Of the options only the buffers apply, and any other is -EINVAL.
 *
 * It takes the calls of udp.h, with Unix names and addresses. No datagram is lost: a send waits
 * while the receiver's queue is full, and fails as edo_unix_connect does if there is no receiver,
 * or with -EPERM if that is connected to another. edo_on_udp_writable knows only of the connected
 * peer's queue. Once a send has found that peer gone, the socket is unconnected. */
EDO_API int edo_unix_datagram_bind(edo_udp **out, const char *name, const edo_udp_options *options);
/* They are connected to each other and have no names, so answer with edo_udp_send and a NULL `to`.
 */
EDO_API int edo_unix_datagram_pair(edo_udp **a, edo_udp **b);

/* Who is at the other end of a Unix socket, by effective ids. */
typedef struct {
    pid_t pid;
    uid_t user;
    gid_t group;
    uint64_t reserved[8];
} edo_credentials;

/* Gives the ids of the process that connected, listened or made the pair. -EOPNOTSUPP for TCP. */
EDO_API int edo_stream_peer_credentials(edo_stream *stream, edo_credentials *out);

/* The most descriptors that go with one send. More give -EINVAL. */
#define EDO_MAX_PASSED 253

/* Waits. As edo_write of at least one byte, and sends copies of count descriptors with the first.
 * If it is short they have gone all the same, so write the rest with edo_write_all. -EOPNOTSUPP
 * unless the stream is a Unix socket with no layer, -EBADF if a descriptor is not open, and
 * -ETOOMANYREFS if the user has more on their way than RLIMIT_NOFILE. */
EDO_API ssize_t edo_unix_send_descriptors(edo_stream *stream, const void *data, size_t size,
                                          const int *descriptors, size_t count);
/* Waits. As edo_read of at least one byte, and stores the descriptors that came with those bytes,
 * and in *count their number, which may be 0. They are those of one send at most, have FD_CLOEXEC,
 * and are the caller's to adopt or close. Any other read closes the descriptors that it meets.
 *
 * If the process cannot open them all it gives -EMFILE and takes nothing. If there are more than
 * capacity it gives -EMSGSIZE, and they and the bytes are gone. */
EDO_API ssize_t edo_unix_recv_descriptors(edo_stream *stream, void *buffer, size_t size,
                                          int *descriptors, size_t capacity, size_t *count);
/* These give -EAGAIN where the others would wait. */
EDO_API ssize_t edo_unix_try_send_descriptors(edo_stream *stream, const void *data, size_t size,
                                              const int *descriptors, size_t count);
EDO_API ssize_t edo_unix_try_recv_descriptors(edo_stream *stream, void *buffer, size_t size,
                                              int *descriptors, size_t capacity, size_t *count);

/* A transfer in the wrong direction gives -EBADF, and a write without a reader -EPIPE. The reader
 * finds the end once the writer is closed. */
EDO_API int edo_pipe(edo_stream **reader, edo_stream **writer);

#endif
