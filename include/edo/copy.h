/* Copying to a stream from a file or another stream, and between two streams as a proxy does. */
#ifndef EDO_COPY_H
#define EDO_COPY_H

#include <edo/buffer.h>
#include <edo/file.h>
#include <edo/time.h>

/* Waits. Writes size bytes of file from offset on, as edo_write_all would, and stores their count
 * in *done (may be NULL) even when it fails. A file that ends early gives -ENODATA, and an end
 * beyond INT64_MAX gives -EINVAL, as EDO_UNTIL_END does. An abort or the deadline lets a read of
 * the disk finish, which is at most 2 MiB. The file must not have O_DIRECT.
 *
 * A socket may get the page cache's own pages, by sendfile(2). So the peer may see what is written
 * to that part of the file, or zeros where it is truncated, until it has read it. Replace such a
 * file by renaming another onto it.
 *
 * After a failure, a close of the stream shows its peer a failure, as after edo_copy_both. */
EDO_API int edo_send_file(edo_stream *stream, edo_file *file, uint64_t offset, uint64_t size,
                          uint64_t *done);

typedef struct {
    edo_duration idle_timeout; /* -ETIME after this long with no byte moved; default: none */
    edo_buffer_pool *pool;     /* default: buffers of 64 KiB, with no limit */
    uint64_t reserved[6];
} edo_copy_options;

/* What a copy moved, and why it stopped. */
typedef struct {
    uint64_t a_to_b, b_to_a; /* bytes that the receiving stream took */
    uint64_t dropped;        /* bytes that were read and, after a failure, never written */
    edo_stream *failed;      /* a or b, if the error is that stream's; else NULL */
    bool idle;               /* the -ETIME is the idle timeout's, and not the task's deadline */
    uint64_t reserved[4];
} edo_copied;

#define EDO_UNTIL_END UINT64_MAX

/* Waits. Copies size bytes from a to b and reads no more, or with EDO_UNTIL_END all that a gives.
 * Returns 0, or -ENODATA if a ends early. It fills in *copied (may be NULL) even when it fails.
 *
 * Either may be any stream, and they may be the same. It neither closes b nor shuts it down, and
 * notices that b has died only when it has bytes for it. A close of either ends it with -EBADF,
 * and a shutdown of b with -EPIPE once it has bytes for b. After any failure, an idle timeout too,
 * a close of b shows its peer one, as after edo_copy_both.
 */
EDO_API int edo_copy(edo_stream *a, edo_stream *b, uint64_t size, const edo_copy_options *options,
                     edo_copied *copied);

/* Waits. Copies from a to b and from b to a, and passes the end of each on with a shutdown. Gives 0
 * once both have ended, or the first error. It fills in *copied (may be NULL) even when it fails.
 *
 * If either stream dies, as by a reset, the copy ends, even if that stream's input had ended. First
 * it forwards what the dead stream had received, and waits until the live stream's peer
 * acknowledges that; it discards that peer's own bytes meanwhile. It gives up if nothing moves for
 * the idle timeout, or for EDO_LAYER_LINGER. A peer that closes its Unix socket counts as dead too,
 * but that is an error only if bytes were meant for it.
 *
 * After a failure, a timeout or an abort, closing a stream that the copy has not shut down shows
 * its peer a failure: a reset, and no close_notify. To close it cleanly, write to it or shut it
 * down first. An idle timeout that dropped no bytes does not count as a failure here.
 *
 * It spawns no task, closes neither stream, and holds a buffer only for bytes on their way. While
 * it holds one direction's buffer, it may exceed the pool's limit for the other's. -ENOTSOCK for a
 * pipe or a terminal, which cannot end one direction. */
EDO_API int edo_copy_both(edo_stream *a, edo_stream *b, const edo_copy_options *options,
                          edo_copied *copied);

#endif
