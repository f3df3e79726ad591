/* Listeners and streams, and TCP. No call raises SIGPIPE or returns -EINTR. */
#ifndef EDO_NET_H
#define EDO_NET_H

#include <edo/address.h>
#include <edo/time.h>

#include <sys/uio.h>

/* A TCP or Unix socket that takes connections. */
typedef struct edo_listener edo_listener;
/* Bytes in order: a connection, a pipe, a terminal, or a layer over one of them. */
typedef struct edo_stream edo_stream;

/* The edo_stream_set_* calls below explain the fields that these two share. */
typedef struct {
    int backlog; /* default: 4,096, or the system's limit if that is lower */
    /* For the streams that it accepts. */
    edo_duration keepalive, keepalive_interval, user_timeout;
    int keepalive_probes, send_buffer, receive_buffer;
    bool nagle;
    bool reuse_port; /* listeners that all set it share a port, and each gets connections */
    bool v6_only; /* a listener on [::] otherwise takes IPv4 too, whatever the system's default */
    uint64_t reserved[8];
} edo_listen_options;

typedef struct {
    bool nagle;
    edo_duration keepalive, keepalive_interval, user_timeout;
    int keepalive_probes, send_buffer, receive_buffer;
    bool reuse_port; /* lets local_address be that of a listener that has set it too */
    /* To connect from; its port may be 0. Addresses of the other family are then skipped. */
    const edo_address *local_address;
    uint64_t reserved[8];
} edo_connect_options;

/* The most addresses that one connect tries. */
#define EDO_MAX_ADDRESSES 16

/* An address is "host:port" or "[v6]:port"; blanks around it are ignored. Port 0 picks a free one.
 * A name that does not resolve gives -ENXIO, also when no name server answers. A listener on a name
 * serves all of the name's addresses that this machine has, on one port, and fails if any of them
 * is in use. It sets SO_REUSEADDR.
 *
 * A connect tries up to EDO_MAX_ADDRESSES, alternating between IPv4 and IPv6 however many the name
 * has of each. It begins the next when one fails or has been silent for 250 ms (less under a near
 * deadline), and keeps the first to answer. A socket that has connected to itself counts as
 * -ECONNREFUSED. */
EDO_API int edo_tcp_listen(edo_listener **out, const char *address,
                           const edo_listen_options *options); /* waits, to look a name up */
EDO_API int edo_tcp_connect(edo_stream **out, const char *address,
                            const edo_connect_options *options); /* waits */
/* Waits. The same for 1 to EDO_MAX_ADDRESSES addresses, in the order given. */
EDO_API int edo_tcp_connect_to(edo_stream **out, const edo_address *addresses, size_t count,
                               const edo_connect_options *options);

/* Waits. Any number of tasks may accept from one listener. A client whose connection has failed
 * already is skipped, so the call never returns -ECONNABORTED or that client's network error. After
 * -EMFILE, -ENFILE, -ENOBUFS or -ENOMEM the listener is intact. */
EDO_API int edo_accept(edo_stream **out, edo_listener *listener);
EDO_API int edo_try_accept(edo_stream **out, edo_listener *listener); /* or -EAGAIN */
EDO_API edo_case edo_on_accept(edo_stream **out, edo_listener *listener);
EDO_API uint16_t edo_listener_port(const edo_listener *listener); /* 0 for NULL or Unix */
/* For a listener on a name, the first of the addresses that it serves. */
EDO_API int edo_listener_local_address(edo_listener *listener, edo_address *out);
/* As edo_stream_set_option and edo_stream_get_option. Later TCP connections inherit options. */
EDO_API int edo_listener_set_option(edo_listener *listener, int level, int name, const void *value,
                                    socklen_t size);
EDO_API int edo_listener_get_option(edo_listener *listener, int level, int name, void *value,
                                    socklen_t *size);
/* Frees the port at once, unless the process has forked since: each copy then lasts until its own
 * close. adopt.h has two more such cases. Waiting and later calls get -EBADF. */
EDO_API void edo_listener_close(edo_listener *listener);
EDO_API edo_listener *edo_listener_ref(edo_listener *listener);
EDO_API void edo_listener_unref(edo_listener *listener);
EDO_DEFINE_AUTO(edo_listener, edo_listener_unref)

/* A stream takes one reader and one writer at a time; a second gets -EBUSY.
 * A transfer of 0 bytes returns 0 at once. */
EDO_API ssize_t edo_read(edo_stream *stream, void *buffer, size_t size); /* waits; 0 at the end */
EDO_API ssize_t edo_write(edo_stream *stream, const void *data,
                          size_t size); /* waits; may be short */
/* These two wait, return 0, and store their progress in *done (may be NULL) even when they fail.
 * A stream that ends early gives -ENODATA. */
EDO_API int edo_read_exact(edo_stream *stream, void *buffer, size_t size, size_t *done);
EDO_API int edo_write_all(edo_stream *stream, const void *data, size_t size, size_t *done);

/* As edo_read, edo_write and edo_write_all, for count parts in order, which they leave unchanged.
 * One transfer takes at most 1,024 parts. A part of no bytes may have a NULL base. */
EDO_API ssize_t edo_readv(edo_stream *stream, const struct iovec *parts, size_t count);
EDO_API ssize_t edo_writev(edo_stream *stream, const struct iovec *parts, size_t count);
EDO_API int edo_writev_all(edo_stream *stream, const struct iovec *parts, size_t count,
                           size_t *done);

/* These give -EAGAIN where the others would wait. */
EDO_API ssize_t edo_try_readv(edo_stream *stream, const struct iovec *parts, size_t count);
EDO_API ssize_t edo_try_writev(edo_stream *stream, const struct iovec *parts, size_t count);
EDO_API ssize_t edo_try_read(edo_stream *stream, void *buffer, size_t size);
EDO_API ssize_t edo_try_write(edo_stream *stream, const void *data, size_t size);
/* Ready when a read, or a write, would not wait. These move no bytes, and their result is 0, or
 * -EBADF once the stream is closed; the end of the stream or an error comes out of the next
 * transfer. */
EDO_API edo_case edo_on_readable(edo_stream *stream);
EDO_API edo_case edo_on_writable(edo_stream *stream);

/* These work after a reset too. An IPv4 connection to an IPv6 socket has IPv4 addresses. Here and
 * below, a stream that is no socket gives -ENOTSOCK. */
EDO_API int edo_stream_local_address(edo_stream *stream, edo_address *out);
EDO_API int edo_stream_peer_address(edo_stream *stream, edo_address *out);

/* Nagle's algorithm is off by default. This and the next two are TCP's, else -EOPNOTSUPP. */
EDO_API int edo_stream_set_nagle(edo_stream *stream, bool on);
/* After `idle` with nothing from the peer, sends a probe every `interval`. The stream fails with
 * -ETIMEDOUT when `probes` of them (at most 127) are unanswered. Both times round up to seconds, at
 * most 32,767. The defaults are idle / 3 and 3 probes, which find a dead peer after twice `idle`.
 * All 0 switches keepalive off. */
EDO_API int edo_stream_set_keepalive(edo_stream *stream, edo_duration idle, edo_duration interval,
                                     int probes);
/* Fails with -ETIMEDOUT when written bytes have gone unacknowledged for `timeout`, or have waited
 * that long for a peer that does not read. It also bounds a connect, and replaces keepalive's count
 * of probes. Rounds up to milliseconds, at most 24 days; 0 is the system's quarter of an hour. */
EDO_API int edo_stream_set_user_timeout(edo_stream *stream, edo_duration timeout);
/* In bytes, which Linux caps and then doubles for its own overhead. 0 leaves that buffer alone. */
EDO_API int edo_stream_set_buffers(edo_stream *stream, int send, int receive);
/* setsockopt(2) and getsockopt(2), for the rest. The simulator accepts options that it does not
 * model, and gives -ENOPROTOOPT when they are read. Options that fill the socket's error queue,
 * such as IP_RECVERR, give -EOPNOTSUPP. */
EDO_API int edo_stream_set_option(edo_stream *stream, int level, int name, const void *value,
                                  socklen_t size);
EDO_API int edo_stream_get_option(edo_stream *stream, int level, int name, void *value,
                                  socklen_t *size);

EDO_API int edo_stream_shutdown(edo_stream *stream); /* ends the sending side */
/* Waiting and later calls get -EBADF. The connection ends as soon as those that waited have
 * returned: with a reset if bytes are unread, SO_LINGER is 0 or a copy to it failed, else with
 * FIN. */
EDO_API void edo_stream_close(edo_stream *stream);
EDO_API edo_stream *edo_stream_ref(edo_stream *stream);
EDO_API void edo_stream_unref(edo_stream *stream);
EDO_DEFINE_AUTO(edo_stream, edo_stream_unref)

#endif
