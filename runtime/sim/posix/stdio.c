/* Streams on a node's descriptors. glibc's own would read and write without passing the hooks, so
 * these come from fopencookie.
 *
 * They are kept out of glibc's list, which fflush(NULL) and exit() walk whichever node calls them.
 * A FILE can outlive its boot and its run, so its record comes from malloc. */
#include "runtime/sim/core/blocking.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/posix/file.h"
#include "runtime/sim/posix/output.h"
#include "runtime/sim/posix/subsystem.h"

#include <pthread.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

/* Parts of glibc's ABI that its headers no longer declare. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void _IO_un_link(FILE *file);
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*fn)(void *), void *arg);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int execute);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
enum {
    USERS_BUFFER = 0x1,
    UNBUFFERED = 0x2,
    NO_READS = 0x4,
    NO_WRITES = 0x8,
    LINKED = 0x80,
    LINE_BUFFERED = 0x200,
    PUTTING = 0x800,
    APPENDING = 0x1000
};

struct edo__stream {
    struct edo__list link;
    FILE *file;                         /* NULL once it is closed */
    const struct edo__process *process; /* NULL once that has ended */
    int descriptor;
    bool is_standard; /* it is in no list, and has no process */
    struct edo__recursive_lock lock;
    unsigned users; /* that hold the lock or wait for it */
};

static struct edo__list streams = {&streams, &streams};
static struct edo__list orphans = {&orphans, &orphans}; /* whose process has ended */
static bool exiting; /* writes go straight to the disk, since no task can wait for them */

/* The standard streams of the nodes, by their index. A program may keep `stdout` in a variable
 * beyond a boot or a run, so later runs use the same ones. */
static struct {
    FILE *real[EDO__STANDARD_STREAMS];
    struct standard {
        struct edo__stream *streams[EDO__STANDARD_STREAMS];
    } * of_nodes;
    size_t count;
} standard;

static struct edo__stream *standard_of(const edo_node *node, int descriptor) {
    assert(node->index > 0);
    assert(node->index < standard.count);
    return standard.of_nodes[node->index].streams[descriptor];
}

static bool uses_real_streams(void) {
    return !edo__io_is_simulated() || edo__world.node->index == 0;
}

static FILE *callers_standard(int descriptor) {
    return uses_real_streams() ? standard.real[descriptor]
                               : standard_of(edo__world.node, descriptor)->file;
}

static struct edo__stream *stream_at(struct edo__list *link) {
    return EDO__CONTAINER(link, struct edo__stream, link);
}

static void free_if_unused(struct edo__stream *stream) {
    if (stream->file || stream->users > 0) return;
    assert(!stream->process || !stream->lock.holder);
    edo__list_remove(&stream->link);
    free(stream);
}

/* ---- What glibc calls ---- */

static bool is_live(const struct edo__stream *stream) {
    if (stream->is_standard) return stream->file == callers_standard(stream->descriptor);
    if (!edo__hooks || !stream->process) return false;
    if (stream->process != edo__node_posix(edo__world.node)->process)
        EDO__FAIL(EDO_SIM_ESCAPE, "a stdio stream was used on another node than the one that "
                                  "opened it: keep it in an EDO_NODE_LOCAL variable");
    return stream->descriptor >= 0;
}

/* fprintf and fscanf link a frame of their stack into a list of the thread's, which longjmp walks.
 * While the task waits, and may vanish, that list must not lead there. */
static struct _pthread_cleanup_buffer *swap_cleanups(struct _pthread_cleanup_buffer *next) {
    struct _pthread_cleanup_buffer top;
    _pthread_cleanup_push(&top, NULL, NULL);
    struct _pthread_cleanup_buffer *before = top.__prev;
    top.__prev = next;
    _pthread_cleanup_pop(&top, false);
    return before;
}

/* Gives libc's result for a call on the stream's descriptor. The _unlocked calls have no hook, and
 * so no name here. */
#define ON_DESCRIPTOR(stream, call)                                     \
    __extension__({                                                     \
        EDO__BLOCKING_CALL("stdio", NULL);                              \
        struct _pthread_cleanup_buffer *cleanups = swap_cleanups(NULL); \
        ssize_t result = is_live(stream) ? (call) : -EBADF;             \
        swap_cleanups(cleanups);                                        \
        if (result < 0) errno = (int)-result;                           \
        result < 0 ? -1 : result;                                       \
    })

static ssize_t read_stream(void *cookie, char *buffer, size_t size) {
    const struct edo__stream *stream = cookie;
    struct iovec part = {buffer, size};
    return ON_DESCRIPTOR(
        stream, edo__sim_descriptor_hooks.read(stream->descriptor, &part, 1, EDO__AT_POSITION));
}

static ssize_t write_some(int descriptor, const char *data, size_t size) {
    if (exiting) return edo__file_write_at_exit(descriptor, data, size);
    struct iovec part = {(void *)data, size};
    return edo__sim_descriptor_hooks.write(descriptor, &part, 1, EDO__AT_POSITION);
}

/* glibc takes a short count for an error. */
static ssize_t write_stream(void *cookie, const char *data, size_t size) {
    const struct edo__stream *stream = cookie;
    if (stream->is_standard && !is_live(stream)) /* through a call that has no hook */
        return (ssize_t)fwrite(data, 1, size, callers_standard(stream->descriptor));
    size_t done = 0;
    while (done < size) {
        ssize_t written =
            ON_DESCRIPTOR(stream, write_some(stream->descriptor, data + done, size - done));
        if (written < 0) break;
        done += (size_t)written;
    }
    return (ssize_t)done;
}

static int seek_stream(void *cookie, off64_t *offset, int whence) {
    const struct edo__stream *stream = cookie;
    *offset = ON_DESCRIPTOR(stream, edo__file_seek(stream->descriptor, *offset, whence));
    return *offset < 0 ? -1 : 0;
}

static int close_stream(void *cookie) {
    struct edo__stream *stream = cookie;
    if (stream->is_standard) { /* kept by the program, and closed after the run */
        stream->file = NULL;
        return 0;
    }
    int rc = (int)ON_DESCRIPTOR(stream, edo__sim_descriptor_hooks.close(stream->descriptor));
    assert(stream->file != NULL); /* glibc closes it once */
    stream->file = NULL;
    free_if_unused(stream);
    return rc;
}

/* ---- Opening ---- */

static void reset_file(FILE *file, int flags) {
    __fpurge(file);
    clearerr_unlocked(file);
    file->_IO_read_base = file->_IO_read_ptr = file->_IO_read_end = file->_IO_buf_base;
    file->_IO_write_base = file->_IO_write_ptr = file->_IO_write_end = file->_IO_buf_base;
    file->_flags &= ~(NO_READS | NO_WRITES | PUTTING | APPENDING);
    if (flags < 0 || (flags & O_ACCMODE) == O_WRONLY) file->_flags |= NO_READS;
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) file->_flags |= NO_WRITES;
    if (flags >= 0 && (flags & O_APPEND)) file->_flags |= APPENDING;
}

/* As setvbuf, but it forgets a buffer that the program gave, and allocates none yet. */
static void set_buffering(FILE *file, int mode) {
    if (file->_flags & USERS_BUFFER || mode == UNBUFFERED) {
        if (!(file->_flags & USERS_BUFFER)) free(file->_IO_buf_base);
        file->_IO_buf_base = file->_IO_buf_end = NULL;
    }
    file->_IO_read_base = file->_IO_read_ptr = file->_IO_read_end = file->_IO_buf_base;
    file->_IO_write_base = file->_IO_write_ptr = file->_IO_write_end = file->_IO_buf_base;
    file->_flags = (file->_flags & ~(UNBUFFERED | LINE_BUFFERED)) | mode;
}

/* Of the flags it uses the access mode and O_APPEND. */
static struct edo__stream *allocate(int descriptor, int flags) {
    struct edo__stream *stream = malloc(sizeof *stream);
    cookie_io_functions_t functions = {read_stream, write_stream, seek_stream, close_stream};
    FILE *file = stream ? fopencookie(stream, "r+", functions) : NULL;
    if (!file) {
        free(stream);
        return NULL;
    }
    *stream = (struct edo__stream){.file = file, .descriptor = descriptor};
    edo__recursive_lock_init(&stream->lock);
    EDO__RACE_CHECK(forget, stream);
    _IO_un_link(file); /* by which the hooks tell a simulated FILE */
    __fsetlocking(file, FSETLOCKING_BYCALLER);
    file->_fileno = descriptor; /* for fileno(), which C++'s fstream reads and writes through */
    reset_file(file, flags);
    return stream;
}

/* Makes a stream that owns the descriptor. */
static int stream_new(FILE **out, int descriptor, int flags) {
    struct edo__stream *stream = allocate(descriptor, flags);
    if (!stream) return -ENOMEM;
    stream->process = edo__process_of(edo__world.node);
    edo__list_push(&streams, &stream->link);
    *out = stream->file;
    return 0;
}

static struct edo__stream *find_in(struct edo__list *list, const FILE *file) {
    for (struct edo__list *link = list->prev; link != list; link = link->prev) {
        if (stream_at(link)->file == file) return stream_at(link);
    }
    return NULL;
}

static struct edo__stream *find(const FILE *file) {
    int descriptor = file->_fileno;
    if (descriptor < EDO__STANDARD_STREAMS && edo__world.node->index > 0 &&
        standard_of(edo__world.node, descriptor)->file == file)
        return standard_of(edo__world.node, descriptor);
    struct edo__stream *stream = find_in(&streams, file);
    return stream ? stream : find_in(&orphans, file);
}

/* The flags of open(2), or -EINVAL. */
static int flags_of(const char *mode) {
    if (!*mode || !strchr("rwa", *mode)) return -EINVAL;
    int flags = *mode == 'r' ? O_RDONLY : O_WRONLY | O_CREAT;
    if (*mode != 'r') flags |= *mode == 'w' ? O_TRUNC : O_APPEND;
    for (mode++; *mode && *mode != ','; mode++) {
        if (*mode == '+') flags = (flags & ~O_ACCMODE) | O_RDWR;
        if (*mode == 'x') flags |= O_EXCL;
        if (*mode == 'e') flags |= O_CLOEXEC;
    }
    return flags;
}

static int open_path(const char *path, int flags, mode_t mode) {
    int fd = flags < 0 ? flags : edo__sim_file_hooks.open(EDO__PATH(path), flags, mode);
    if (fd >= 0 && (flags & (O_ACCMODE | O_APPEND)) == (O_WRONLY | O_APPEND))
        edo__file_seek(fd, 0, SEEK_END);
    return fd;
}

static int open_stream(FILE **out, const char *path, int flags, mode_t mode) {
    int fd = open_path(path, flags, mode);
    int rc = fd < 0 ? fd : stream_new(out, fd, flags);
    if (rc < 0 && fd >= 0) edo__sim_descriptor_hooks.close(fd);
    return rc;
}

int edo__fopen(FILE **out, const char *path, const char *mode) {
    return open_stream(out, path, flags_of(mode), DEFFILEMODE);
}

int edo__tmpfile(FILE **out, const char *directory) {
    return open_stream(out, directory, O_RDWR | O_TMPFILE, S_IRUSR | S_IWUSR);
}

/* Readies an open descriptor for a stream with these flags. */
static int adapt(int fd, int flags) {
    int has = flags < 0 ? flags : edo__sim_descriptor_hooks.fcntl(fd, F_GETFL, NULL);
    if (has < 0) return has;
    if ((has & O_ACCMODE) != O_RDWR && (has & O_ACCMODE) != (flags & O_ACCMODE)) return -EINVAL;
    if (!(flags & ~has & O_APPEND)) return 0;
    if ((flags & O_ACCMODE) == O_WRONLY) edo__file_seek(fd, 0, SEEK_END);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return edo__sim_descriptor_hooks.fcntl(fd, F_SETFL, (void *)(intptr_t)(has | O_APPEND));
}

int edo__fdopen(FILE **out, int descriptor, const char *mode) {
    int rc = adapt(descriptor, flags_of(mode));
    return rc < 0 ? rc : stream_new(out, descriptor, flags_of(mode));
}

static int reopen(const char *path, int flags, int onto) {
    if (!path) return adapt(onto, flags);
    int fd = open_path(path, flags, DEFFILEMODE);
    if (fd < 0 || fd == onto) return fd;
    int rc = onto < EDO__STANDARD_STREAMS && uses_real_streams()
                 ? 0
                 : edo__sim_descriptor_hooks.duplicate_onto(fd, onto, flags & O_CLOEXEC);
    edo__sim_descriptor_hooks.close(fd);
    return rc;
}

int edo__freopen(const char *path, const char *mode, FILE *file) {
    int rc = reopen(path, flags_of(mode), file->_fileno);
    if (file->_flags & LINKED) return rc;
    struct edo__stream *stream = find(file);
    bool is_standard = stream && stream->is_standard;
    if (rc < 0) edo__sim_descriptor_hooks.close(file->_fileno);
    if (rc < 0 && stream && !is_standard) stream->descriptor = -1;
    reset_file(file, rc < 0 ? -1 : flags_of(mode));
    if (is_standard && !edo__log_stream_of(edo__world.node, file->_fileno)) set_buffering(file, 0);
    return rc;
}

void edo__streams_orphan(const struct edo__process *process) {
    for (struct edo__list *link = streams.next, *next = NULL; link != &streams; link = next) {
        next = link->next;
        struct edo__stream *stream = stream_at(link);
        assert(stream->process);
        if (process && stream->process != process) continue;
        edo__list_remove(link);
        edo__list_push(&orphans, link);
        stream->process = NULL;
        stream->users = 0;
        if (stream->file) reset_file(stream->file, -1);
        free_if_unused(stream);
    }
}

/* ---- The standard streams ---- */

FILE *edo__standard_stream(FILE *file) {
    int descriptor = edo__fileno(file);
    if (descriptor < 0 || descriptor >= EDO__STANDARD_STREAMS) return NULL;
    if (file->_flags & LINKED) return uses_real_streams() ? file : callers_standard(descriptor);
    const struct edo__stream *stream = find(file);
    return stream && !stream->is_standard ? NULL : callers_standard(descriptor);
}

/* As on a terminal, so that each line is logged when it is printed. */
static void renew(struct edo__stream *stream) {
    static const int buffering[] = {0, LINE_BUFFERED, UNBUFFERED};
    reset_file(stream->file, stream->descriptor == STDIN_FILENO ? O_RDONLY : O_WRONLY);
    set_buffering(stream->file, buffering[stream->descriptor]);
    edo__recursive_lock_init(&stream->lock);
    EDO__RACE_CHECK(forget, stream);
    stream->users = 0;
}

static _Noreturn void fail_for_memory(void) {
    EDO__FAIL(EDO_SIM_LIMIT, "there is no memory for a node's standard streams");
}

void edo__standard_streams_make(edo_node *node) {
    FILE **variables = edo__node_posix(node)->stdio;
    if (node->index == 0) {
        edo__stdio_save(standard.real);
        edo__stdio_save(variables);
        return;
    }
    EDO_ON_HOST(); /* the memory is no node's */
    if (node->index >= standard.count) {
        size_t count = 2 * (size_t)node->index;
        struct standard *grown = reallocarray(standard.of_nodes, count, sizeof *grown);
        if (!grown) fail_for_memory();
        memset(grown + standard.count, 0, (count - standard.count) * sizeof *grown);
        standard.of_nodes = grown;
        standard.count = count;
    }
    for (int descriptor = 0; descriptor < EDO__STANDARD_STREAMS; descriptor++) {
        struct edo__stream **stream = &standard.of_nodes[node->index].streams[descriptor];
        if (*stream && !(*stream)->file) free(EDO_STEAL(*stream));
        if (!*stream) *stream = allocate(descriptor, O_RDWR);
        if (!*stream) fail_for_memory();
        (*stream)->is_standard = true;
        renew(*stream);
        variables[descriptor] = (*stream)->file;
    }
}

/* A buffer that the program gave may be gone by now. */
void edo__standard_streams_drain(edo_node *node) {
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        FILE *file = standard_of(node, descriptor)->file;
        int log_stream = edo__log_stream_of(node, descriptor);
        if (!log_stream || file->_flags & USERS_BUFFER) continue;
        edo__output_write(node, log_stream, file->_IO_write_base, __fpending(file));
        file->_IO_write_ptr = file->_IO_write_base;
    }
    edo__output_end(node);
}

void edo__standard_streams_end(edo_node *node) {
    edo__standard_streams_drain(node);
    FILE **variables = edo__node_posix(node)->stdio;
    for (int descriptor = 0; descriptor < EDO__STANDARD_STREAMS; descriptor++) {
        renew(standard_of(node, descriptor));
        variables[descriptor] = standard_of(node, descriptor)->file;
    }
    if (node == edo__world.node) edo__stdio_load(variables);
}

/* ---- Locking and flushing ---- */

static void acquire(struct edo__stream *stream) {
    static const struct edo__wait_ops kind = {.what = "another call on the same stdio stream"};
    stream->users++;
    edo__recursive_lock_acquire(&stream->lock, &kind);
    EDO__RACE_CHECK(acquire, stream);
}

struct edo__stream *edo__stream_lock(FILE *file, bool waits) {
    struct edo__stream *stream = find(file);
    if (!stream || !is_live(stream)) return NULL;
    if (!waits && stream->lock.holder && stream->lock.holder != edo__current) return NULL;
    acquire(stream);
    return stream;
}

void edo__stream_unlock(struct edo__stream *stream) {
    if (stream->lock.holder != edo__current) return; /* funlockfile without flockfile */
    EDO__RACE_CHECK(release, stream);
    edo__recursive_lock_release(&stream->lock);
    assert(stream->users > 0);
    stream->users--;
    free_if_unused(stream);
}

static bool has_output(const struct edo__stream *stream, const struct edo__process *process) {
    return process && stream->process == process && stream->file && __fpending(stream->file) > 0;
}

int edo__streams_flush(void) {
    int rc = 0;
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (!uses_real_streams() && __fpending(callers_standard(descriptor)) > 0)
            rc |= fflush(callers_standard(descriptor));
    }
    for (struct edo__list *link = streams.next; link != &streams;) {
        struct edo__stream *stream = stream_at(link);
        bool flushes = has_output(stream, edo__node_posix(edo__world.node)->process);
        if (flushes) acquire(stream); /* which keeps it in the list */
        if (flushes && stream->file) rc |= fflush_unlocked(stream->file);
        link = link->next;
        if (flushes) edo__stream_unlock(stream);
    }
    return rc;
}

void edo__streams_flush_at_exit(const edo_node *node) {
    assert(!exiting);
    exiting = true;
    for (int descriptor = STDOUT_FILENO; node->index > 0 && descriptor <= STDERR_FILENO;
         descriptor++)
        fflush_unlocked(standard_of(node, descriptor)->file);
    EDO__LIST_EACH (link, &streams) {
        if (has_output(stream_at(link), edo__node_posix(node)->process))
            fflush_unlocked(stream_at(link)->file);
    }
    exiting = false;
}
