/* TCP listeners and streams. No call raises SIGPIPE or returns -EINTR. */
#ifndef EDO_NET_H
#define EDO_NET_H

#include <edo/select.h>

typedef struct edo_listener edo_listener;
typedef struct edo_stream edo_stream;

typedef struct {
    int backlog; /* default: 4,096, or the system's limit if that is lower */
    uint64_t reserved[8];
} edo_listen_options;

typedef struct {
    bool nagle; /* off by default, on accepted streams too */
    uint64_t reserved[8];
} edo_connect_options;

/* An address is "host:port" or "[v6]:port"; blanks around it are ignored. Port 0 picks a free one.
 * A name's addresses are tried in turn, and one that does not resolve gives -ENXIO.
 * Listeners set SO_REUSEADDR. */
EDO_API int edo_tcp_listen(edo_listener **out, const char *address,
                           const edo_listen_options *options); /* waits, to look a name up */
EDO_API int edo_tcp_connect(edo_stream **out, const char *address,
                            const edo_connect_options *options); /* waits */

/* Waits. Any number of tasks may accept from one listener. After -EMFILE the listener is intact. */
EDO_API int edo_accept(edo_stream **out, edo_listener *listener);
EDO_API int edo_try_accept(edo_stream **out, edo_listener *listener); /* or -EAGAIN */
EDO_API edo_case edo_on_accept(edo_stream **out, edo_listener *listener);
EDO_API uint16_t edo_listener_port(const edo_listener *listener); /* 0 for NULL */
/* Frees the port at once. Waiting and later calls get -EBADF. */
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

/* These give -EAGAIN where the others would wait. */
EDO_API ssize_t edo_try_read(edo_stream *stream, void *buffer, size_t size);
EDO_API ssize_t edo_try_write(edo_stream *stream, const void *data, size_t size);
/* A read or a write would not wait. These move no bytes, and their result is 0, or -EBADF once the
 * stream is closed; the end of the stream or an error comes out of the next transfer. */
EDO_API edo_case edo_on_readable(edo_stream *stream);
EDO_API edo_case edo_on_writable(edo_stream *stream);

EDO_API int edo_stream_shutdown(edo_stream *stream); /* ends the sending side */
/* Ends the connection at once: with a reset if bytes are unread, else with FIN. Waiting and later
 * calls get -EBADF. */
EDO_API void edo_stream_close(edo_stream *stream);
EDO_API edo_stream *edo_stream_ref(edo_stream *stream);
EDO_API void edo_stream_unref(edo_stream *stream);
EDO_DEFINE_AUTO(edo_stream, edo_stream_unref)

#endif
