/* The calls on files, paths and stdio streams. Each gives a result or a negative errno. */
#ifndef EDO_LIBC_HOOKS_FILES_H
#define EDO_LIBC_HOOKS_FILES_H

#include "libc-hooks/descriptors.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/statfs.h>

/* A path, and where it starts if it is relative, as the *at calls take them. */
struct edo__path {
    int directory;
    const char *text;
    int flags; /* AT_EMPTY_PATH and AT_SYMLINK_NOFOLLOW count */
};

struct iocb;
struct io_event;

/* io_setup(2) and its kin. */
struct edo__aio_hooks {
    int (*setup)(unsigned events, unsigned long *out);
    int (*destroy)(unsigned long context);
    long (*submit)(unsigned long context, long count, struct iocb **blocks);
    long (*get_events)(unsigned long context, long least, long most, struct io_event *events,
                       const struct timespec *timeout, const sigset_t *mask);
};

struct edo__file_hooks {
    const struct edo__aio_hooks *aio;
    int (*open)(struct edo__path path, int flags, mode_t mode);
    int (*stat)(struct edo__path path, struct stat *out);
    bool (*is_read_only)(struct edo__path path);
    int (*statfs)(struct edo__path path, struct statfs *out);
    int (*chmod)(struct edo__path path, mode_t mode);
    int (*chown)(struct edo__path path, uid_t user, gid_t group);
    int (*set_times)(struct edo__path path, const struct timespec *times); /* two, or NULL */
    int (*set_size)(struct edo__path path, off_t size);
    int (*mkdir)(struct edo__path path, mode_t mode);
    int (*remove)(struct edo__path path, bool directory);
    int (*rename)(struct edo__path from, struct edo__path to);
    int (*link)(struct edo__path existing, struct edo__path path);
    int (*symlink)(const char *target, struct edo__path path);
    ssize_t (*readlink)(struct edo__path path, char *buffer, size_t size);
    int (*realpath)(struct edo__path path, char out[PATH_MAX]);
    int (*chdir)(struct edo__path path);
    int (*getcwd)(char out[PATH_MAX]);
    mode_t (*umask)(mode_t mask);

    off_t (*seek)(int descriptor, off_t offset, int whence);
    int (*sync)(int descriptor, bool data_only);
    int (*truncate)(int descriptor, off_t size);
    int (*allocate)(int descriptor, off_t offset, off_t size);
    int (*flock)(int descriptor, int operation);
    ssize_t (*list)(int descriptor, void *buffer, size_t size);    /* getdents64(2) */
    ssize_t (*send)(int to, int from, off_t *offset, size_t size); /* sendfile(2) */
    ssize_t (*copy_range)(int from, off_t *from_offset, int to, off_t *to_offset, size_t size);
    int (*host_descriptor)(int descriptor); /* the real one behind it; -ENODEV if there is none */

    int (*fopen)(FILE **out, const char *path, const char *mode);
    int (*fdopen)(FILE **out, int descriptor, const char *mode);
    int (*tmpfile)(FILE **out, const char *directory);
    /* Given a standard stream, real or of any node, gives the one that the caller means by it; else
     * NULL. */
    FILE *(*standard_stream)(FILE *stream);
    /* The stream is flushed, and is either simulated or a real standard stream. For one of those it
     * only opens and closes the path. */
    int (*freopen)(const char *path, const char *mode, FILE *stream);
    /* As flockfile(3). Gives what to pass to unlock_stream: NULL for a stream that is the host's or
     * a dead boot's, and for one that is in use if `waits` is false. */
    struct edo__stream *(*lock_stream)(FILE *stream, bool waits);
    void (*unlock_stream)(struct edo__stream *held);
    int (*flush_streams)(void); /* the running node's; 0 or EOF */
};

/* ---- For the hooks ---- */

#define EDO__FILES (edo__hooks->files)
#define EDO__AT(directory, text, flags) ((struct edo__path){directory, text, flags})
#define EDO__PATH(text) EDO__AT(AT_FDCWD, text, 0)
#define EDO__PATH_NOFOLLOW(text) EDO__AT(AT_FDCWD, text, AT_SYMLINK_NOFOLLOW)
#define EDO__PATH_OF_FD(descriptor) EDO__AT(descriptor, "", AT_EMPTY_PATH)

/* A hook that has the result of `simulated` if the condition holds, and else passes the call on. */
#define FILE_HOOK(condition, binding, type, name, parameters, arguments, simulated)           \
    HOOK(binding, type, name, EDO__UNWRAP parameters) {                                       \
        UNHOOKED_FOR_SANITIZERS();                                                            \
        LIBC_CALL(condition);                                                                 \
        return libc_call.hooks ? (type)RESULT(simulated) : REAL(name)(EDO__UNWRAP arguments); \
    }
#define PATH_HOOK(...) FILE_HOOK(edo__io_is_simulated(), __VA_ARGS__)
#define DESCRIPTOR_HOOK(...) FILE_HOOK(edo__is_simulated(fd), __VA_ARGS__)

/* A variadic hook, as a call that takes `rest`. */
#define VARIADIC_HOOK(binding, name, parameters, call) \
    HOOK(binding, int, name, EDO__UNWRAP parameters) { \
        va_list rest;                                  \
        va_start(rest, format);                        \
        int rc = call;                                 \
        va_end(rest);                                  \
        return rc;                                     \
    }

/* As fileno(3), but it keeps errno. An fmemopen or open_memstream stream has garbage in _fileno. */
static inline int edo__fileno(const FILE *stream) {
    enum { IS_FILEBUF = 0x2000 };
    return stream && (stream->_flags & IS_FILEBUF) ? stream->_fileno : -1;
}

/* True inside EDO_ON_HOST() too: a stream stays simulated if it was opened so. A number
 * would not tell, since the host's reach as high as a node's; but only real streams are in glibc's
 * list. */
static inline bool edo__stream_has_simulated_fd(const FILE *stream) {
    enum { IS_LINKED = 0x80 };
    return edo__hooks && edo__fileno(stream) >= 0 && !(stream->_flags & IS_LINKED);
}

#endif
