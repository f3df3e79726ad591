/* Files for code that calls libc: those on the node's disk, and those of the host's that a run may
 * reach. Each call gives a result or a negative errno. */
#ifndef EDO_RUNTIME_SIM_POSIX_FILE_H
#define EDO_RUNTIME_SIM_POSIX_FILE_H

#include "libc-hooks/files.h"
#include "runtime/fs/storage.h"
#include "runtime/sim/disk/open_file.h"
#include "runtime/sim/posix/process.h"
#include "runtime/sim/posix/recursive_lock.h"

#include <edo/sim/libc.h>

#include <unistd.h>

/* Where a path leads, and on the host what a run may do there. A device can be read and written,
 * but its name and attributes cannot be changed. */
enum edo__file_location { EDO__ON_DISK, EDO__HOST_READ, EDO__HOST_DEVICE, EDO__HOST_WRITE };

struct edo__file {
    struct edo__description description;
    struct edo__process *process;
    enum edo__file_location location;
    int number;                    /* the provider's number for the file, or a real descriptor */
    struct edo__open_file *opened; /* NULL on the host */
    bool borrows;                  /* the real descriptor is not its own to close */
    int log_stream;                /* if not 0, it is /dev/null, but logs writes as that stream */
    uint64_t device, inode;
    uint64_t position;
    struct edo__recursive_lock position_lock;
    struct edo__list on_host; /* among all that hold a real descriptor */
    char path[];              /* as it was opened */
};

extern const struct edo__file_hooks edo__sim_file_hooks;

/* Runs an entry of the storage provider to its end and traces it. Keeps errno. */
#define EDO__DISK(verb, path, entry, ...)                                              \
    __extension__({                                                                    \
        int saved_errno = errno;                                                       \
        edo_task *self = edo__caller();                                                \
        ssize_t result = EDO__STORAGE(self, entry, __VA_ARGS__);                       \
        EDO__SIM_TRACE(EDO__DEBUG, "libc %s %s: %s", verb, path, EDO__RESULT(result)); \
        errno = saved_errno;                                                           \
        result;                                                                        \
    })

/* Makes a real call, and gives its result or a negative errno. No other task runs meanwhile. */
#define EDO__HOST_CALL(call)                   \
    __extension__({                            \
        EDO_ON_HOST();                         \
        ssize_t result = (call);               \
        result < 0 ? (ssize_t)-errno : result; \
    })

/* ---- file.c: open files ---- */

int edo__file_open(const char *path, enum edo__file_location location, int flags, mode_t mode);
/* A description of a standard stream as the running node begins with it. Only its kind is set. */
struct edo__description *edo__standard_stream_new(int descriptor);
struct edo__file *edo__file_of(struct edo__description *description); /* NULL for another kind */
void edo__stat_from(struct stat *out, const edo_stat *status);
int edo__host_stat(int at, const char *path, int flags, struct stat *out);

/* F_SETFL changes only the description, so each write passes O_APPEND on to the file beneath. */
void edo__file_sync_append_flag(const struct edo__file *file);
void edo__file_set_direct(struct edo__file *file, bool direct); /* as F_SETFL does */
off_t edo__file_seek(int descriptor, off_t offset, int whence);
int edo__file_sync(int descriptor, bool data_only);
int edo__file_truncate(int descriptor, off_t size);
int edo__file_allocate(int descriptor, off_t offset, off_t size);
ssize_t edo__file_list(int descriptor, void *buffer, size_t size);
int edo__file_host_descriptor(int descriptor);

/* A write between steps, which takes no time and meets no fault. */
ssize_t edo__file_write_at_exit(int descriptor, const void *data, size_t size);

void edo__files_process_ends(edo_node *node);
void edo__files_run_ends(void);

/* ---- aio.c ---- */

extern const struct edo__aio_hooks edo__sim_aio_hooks;

/* Its files are still open. */
void edo__aio_process_ends(struct edo__process *process);

/* ---- copy.c ---- */

ssize_t edo__sendfile(int to_descriptor, int from_descriptor, off_t *offset, size_t size);
ssize_t edo__copy_file_range(int from_descriptor, off_t *from_offset, int to_descriptor,
                             off_t *to_offset, size_t size);

/* ---- host_paths.c ---- */

/* If the path is the host's, also stores it without "." and "..". */
enum edo__file_location edo__file_location_of(const char *path, char normalised[PATH_MAX]);

/* ---- file_locks.c ---- */

int edo__file_flock(int descriptor, int operation);
/* The commands of fcntl(2) for record locks; -ENOSYS for any other. */
int edo__record_lock(struct edo__file *file, int command, struct flock *request);
/* Releases those that the description holds, or with NULL those of the process, in that file. */
void edo__record_locks_release(const struct edo__file *file, const struct edo__file *owner);
void edo__record_locks_free(struct edo__record_locks *locks); /* all released; accepts NULL */

/* ---- stdio.c: see struct edo__file_hooks ---- */

int edo__fopen(FILE **out, const char *path, const char *mode);
int edo__fdopen(FILE **out, int descriptor, const char *mode);
int edo__tmpfile(FILE **out, const char *directory);
int edo__freopen(const char *path, const char *mode, FILE *file);
struct edo__stream *edo__stream_lock(FILE *file, bool waits);
void edo__stream_unlock(struct edo__stream *stream);
int edo__streams_flush(void);

/* As exit(3) would, between steps. The node's variables are loaded. */
void edo__streams_flush_at_exit(const edo_node *node);
/* The test's node has the real ones, and every other node three of its own. */
FILE *edo__standard_stream(FILE *file);
void edo__standard_streams_make(edo_node *node);
/* Both log what the streams still hold for the log. The second then makes them as new. */
void edo__standard_streams_drain(edo_node *node);
void edo__standard_streams_end(edo_node *node);

static inline void edo__stdio_save(FILE *to[EDO__STANDARD_STREAMS]) {
    to[STDIN_FILENO] = stdin;
    to[STDOUT_FILENO] = stdout;
    to[STDERR_FILENO] = stderr;
}

static inline void edo__stdio_load(FILE *const from[EDO__STANDARD_STREAMS]) {
    stdin = from[STDIN_FILENO];
    stdout = from[STDOUT_FILENO];
    stderr = from[STDERR_FILENO];
}

/* Makes the streams of a process, or with NULL all streams, fail from now on. */
void edo__streams_orphan(const struct edo__process *process);

#endif
