/* The hooks that open, make, remove and follow names. */
#include "libc-hooks/files.h"
#include "libc-hooks/hook.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Opening ---- */

static bool needs_mode(int flags) {
    return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
}

#define MODE_AFTER(flags)                                                 \
    __extension__({                                                       \
        va_list arguments;                                                \
        va_start(arguments, flags);                                       \
        mode_t given = needs_mode(flags) ? va_arg(arguments, mode_t) : 0; \
        va_end(arguments);                                                \
        given;                                                            \
    })

HOOK(STRONG, int, open, const char *path, int flags, ...) {
    UNHOOKED_FOR_SANITIZERS();
    LIBC_CALL(edo__io_is_simulated());
    mode_t mode = MODE_AFTER(flags);
    return edo__io_is_simulated() ? RESULT(EDO__FILES->open(EDO__PATH(path), flags, mode))
                                  : REAL(open)(path, flags, mode);
}
X86_64_ONLY(SYSCALL(open))

HOOK(WEAK, int, openat, int at, const char *path, int flags, ...) {
    LIBC_CALL(edo__io_is_simulated());
    mode_t mode = MODE_AFTER(flags);
    return edo__io_is_simulated() ? RESULT(EDO__FILES->open(EDO__AT(at, path, 0), flags, mode))
                                  : REAL(openat)(at, path, flags, mode);
}
SYSCALL(openat)

/* With _FORTIFY_SOURCE. A call that lacks its mode goes to glibc, which aborts. */
HOOK(WEAK, int, __open_2, const char *path, int flags) {
    LIBC_CALL(edo__io_is_simulated());
    return needs_mode(flags) ? REAL(__open_2)(path, flags) : edo__hook_open(path, flags);
}

HOOK(WEAK, int, __openat_2, int at, const char *path, int flags) {
    LIBC_CALL(edo__io_is_simulated());
    return needs_mode(flags) ? REAL(__openat_2)(at, path, flags)
                             : edo__hook_openat(at, path, flags);
}

HOOK(STRONG, int, creat, const char *path, mode_t mode) {
    LIBC_CALL(edo__io_is_simulated());
    return edo__hook_open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
}
X86_64_ONLY(SYSCALL(creat))

/* ---- Names ---- */

static int remove_file_or_directory(const char *path) {
    int rc = EDO__FILES->remove(EDO__PATH(path), false);
    return rc == -EISDIR ? EDO__FILES->remove(EDO__PATH(path), true) : rc;
}

/* The number in a path such as /proc/self/fd/7, or -1. */
static int descriptor_named(const char *path) {
    static const char *const directories[] = {"/proc/self/fd/", "/proc/thread-self/fd/",
                                              "/dev/fd/"};
    for (size_t i = 0; path && i < sizeof directories / sizeof *directories; i++) {
        if (strncmp(path, directories[i], strlen(directories[i])) != 0) continue;
        const char *number = path + strlen(directories[i]);
        size_t digits = strspn(number, "0123456789");
        if (digits > 0 && digits < 10 && !number[digits]) return (int)strtol(number, NULL, 10);
    }
    return -1;
}

static int link_at(struct edo__path existing, struct edo__path path, int flags) {
    char followed[PATH_MAX];
    if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) return -EINVAL;
    if (existing.text && !*existing.text && (flags & AT_EMPTY_PATH))
        return EDO__FILES->link(EDO__PATH_OF_FD(existing.directory), path);
    int fd = descriptor_named(existing.text);
    if (fd >= 0) {
        if (!edo__is_hosts(fd) && edo__hooks->descriptors->fcntl(fd, F_GETFD, NULL) < 0)
            return -ENOENT;
        return flags & AT_SYMLINK_FOLLOW ? EDO__FILES->link(EDO__PATH_OF_FD(fd), path) : -EXDEV;
    }
    if (!(flags & AT_SYMLINK_FOLLOW)) return EDO__FILES->link(existing, path);
    int rc = EDO__FILES->realpath(existing, followed);
    return rc < 0 ? rc : EDO__FILES->link(EDO__PATH(followed), path);
}

/* clang-format off */
PATH_HOOK(WEAK, int, truncate, (const char *path, off_t size), (path, size),
          EDO__FILES->set_size(EDO__PATH(path), size))
SYSCALL(truncate)
PATH_HOOK(WEAK, int, mkdir, (const char *path, mode_t mode), (path, mode),
          EDO__FILES->mkdir(EDO__PATH(path), mode))
X86_64_ONLY(SYSCALL(mkdir))
PATH_HOOK(WEAK, int, mkdirat, (int at, const char *path, mode_t mode), (at, path, mode),
          EDO__FILES->mkdir(EDO__AT(at, path, 0), mode))
SYSCALL(mkdirat)
PATH_HOOK(STRONG, int, unlink, (const char *path), (path),
          EDO__FILES->remove(EDO__PATH(path), false))
X86_64_ONLY(SYSCALL(unlink))
PATH_HOOK(STRONG, int, rmdir, (const char *path), (path), EDO__FILES->remove(EDO__PATH(path), true))
X86_64_ONLY(SYSCALL(rmdir))
PATH_HOOK(WEAK, int, remove, (const char *path), (path), remove_file_or_directory(path))
PATH_HOOK(WEAK, int, unlinkat, (int at, const char *path, int flags), (at, path, flags),
          flags & ~AT_REMOVEDIR ? -EINVAL : EDO__FILES->remove(EDO__AT(at, path, 0), flags))
SYSCALL(unlinkat)
PATH_HOOK(WEAK, int, rename, (const char *from, const char *to), (from, to),
          EDO__FILES->rename(EDO__PATH(from), EDO__PATH(to)))
X86_64_ONLY(SYSCALL(rename))
PATH_HOOK(WEAK, int, renameat, (int at, const char *from, int to_at, const char *to),
          (at, from, to_at, to), EDO__FILES->rename(EDO__AT(at, from, 0), EDO__AT(to_at, to, 0)))
SYSCALL(renameat)
/* Callers must expect a file system that knows none of the flags. */
PATH_HOOK(WEAK, int, renameat2,
          (int at, const char *from, int to_at, const char *to, unsigned flags),
          (at, from, to_at, to, flags),
          flags ? -EINVAL : EDO__FILES->rename(EDO__AT(at, from, 0), EDO__AT(to_at, to, 0)))
SYSCALL(renameat2)
PATH_HOOK(WEAK, int, link, (const char *existing, const char *path), (existing, path),
          EDO__FILES->link(EDO__PATH(existing), EDO__PATH(path)))
X86_64_ONLY(SYSCALL(link))
PATH_HOOK(WEAK, int, linkat,
          (int at, const char *existing, int path_at, const char *path, int flags),
          (at, existing, path_at, path, flags),
          link_at(EDO__AT(at, existing, 0), EDO__AT(path_at, path, 0), flags))
SYSCALL(linkat)
PATH_HOOK(WEAK, int, symlink, (const char *target, const char *path), (target, path),
          EDO__FILES->symlink(target, EDO__PATH(path)))
X86_64_ONLY(SYSCALL(symlink))
PATH_HOOK(WEAK, int, symlinkat, (const char *target, int at, const char *path), (target, at, path),
          EDO__FILES->symlink(target, EDO__AT(at, path, 0)))
SYSCALL(symlinkat)
PATH_HOOK(STRONG, ssize_t, readlink, (const char *path, char *buffer, size_t size),
          (path, buffer, size),
          EDO__FILES->readlink(EDO__PATH(path), buffer, size))
X86_64_ONLY(SYSCALL(readlink))
PATH_HOOK(STRONG, ssize_t, readlinkat, (int at, const char *path, char *buffer, size_t size),
          (at, path, buffer, size), EDO__FILES->readlink(EDO__AT(at, path, 0), buffer, size))
SYSCALL(readlinkat)
PATH_HOOK(WEAK, int, chdir, (const char *path), (path), EDO__FILES->chdir(EDO__PATH(path)))
SYSCALL(chdir)
PATH_HOOK(WEAK, int, fchdir, (int fd), (fd),
          fd < 0 ? -EBADF : EDO__FILES->chdir(EDO__PATH_OF_FD(fd)))
SYSCALL(fchdir)
/* clang-format on */

HOOK(WEAK, mode_t, umask, mode_t mask) {
    return edo__io_is_simulated() ? EDO__FILES->umask(mask) : REAL(umask)(mask);
}
SYSCALL(umask)

/* ---- Whole paths ---- */

/* Unless rc is an error, copies `found` into the buffer, or without a buffer into a block from
 * malloc. */
static char *return_path(int rc, const char *found, char *buffer, size_t size) {
    if (RESULT(rc) != 0) return NULL;
    size_t needed = strlen(found) + 1;
    assert(needed <= PATH_MAX); /* all that the caller of realpath has to provide */
    if (size > 0 && needed > size) {
        errno = ERANGE;
        return NULL;
    }
    if (!buffer) buffer = malloc(size ? size : needed);
    return buffer ? memcpy(buffer, found, needed) : NULL;
}

HOOK(STRONG, char *, getcwd, char *buffer, size_t size) {
    if (!edo__io_is_simulated()) return REAL(getcwd)(buffer, size);
    char found[PATH_MAX];
    return return_path(buffer && size == 0 ? -EINVAL : EDO__FILES->getcwd(found), found, buffer,
                       size);
}

/* The system call gives the length, and never allocates. */
static long raw_getcwd(char *buffer, size_t size) {
    if (size == 0 || !buffer) return edo__hook_fails(size == 0 ? ERANGE : EFAULT);
    return edo__hook_getcwd(buffer, size) ? (long)strlen(buffer) + 1 : -1;
}
SYSCALL_AS(getcwd, long, raw_getcwd)

HOOK(STRONG, char *, get_current_dir_name, void) {
    return edo__io_is_simulated() ? edo__hook_getcwd(NULL, 0) : REAL(get_current_dir_name)();
}

static char *resolve(const char *path, char *buffer) {
    char found[PATH_MAX];
    return return_path(path ? EDO__FILES->realpath(EDO__PATH(path), found) : -EINVAL, found, buffer,
                       0);
}

HOOK(STRONG, char *, canonicalize_file_name, const char *path) {
    LIBC_CALL(edo__io_is_simulated());
    return edo__io_is_simulated() ? resolve(path, NULL) : REAL(canonicalize_file_name)(path);
}

HOOK(STRONG, char *, realpath, const char *path, char *buffer) {
    LIBC_CALL(edo__io_is_simulated());
    if (!buffer) return edo__hook_canonicalize_file_name(path);
    return edo__io_is_simulated() ? resolve(path, buffer) : REAL(realpath)(path, buffer);
}

/* With _FORTIFY_SOURCE. A size beyond the buffer goes to glibc, which aborts. */
HOOK(WEAK, char *, __getcwd_chk, char *buffer, size_t size, size_t buffer_size) {
    return size <= buffer_size ? edo__hook_getcwd(buffer, size)
                               : REAL(__getcwd_chk)(buffer, size, buffer_size);
}

HOOK(WEAK, char *, __realpath_chk, const char *path, char *buffer, size_t buffer_size) {
    LIBC_CALL(edo__io_is_simulated());
    return buffer_size >= PATH_MAX ? edo__hook_realpath(path, buffer)
                                   : REAL(__realpath_chk)(path, buffer, buffer_size);
}

HOOK(WEAK, ssize_t, __readlink_chk, const char *path, char *buffer, size_t size,
     size_t buffer_size) {
    LIBC_CALL(edo__io_is_simulated());
    return size <= buffer_size ? edo__hook_readlink(path, buffer, size)
                               : REAL(__readlink_chk)(path, buffer, size, buffer_size);
}

HOOK(WEAK, ssize_t, __readlinkat_chk, int at, const char *path, char *buffer, size_t size,
     size_t buffer_size) {
    LIBC_CALL(edo__io_is_simulated());
    return size <= buffer_size ? edo__hook_readlinkat(at, path, buffer, size)
                               : REAL(__readlinkat_chk)(at, path, buffer, size, buffer_size);
}

/* ---- Temporary names ---- */

/* With O_DIRECTORY it makes a directory, and else opens a file. */
static int make_temporary(char *pattern, int suffix, int flags) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    uint8_t chosen[6];
    size_t length = strlen(pattern);
    if (suffix < 0 || length < sizeof chosen + (size_t)suffix) return -EINVAL;
    char *blank = pattern + length - suffix - sizeof chosen;
    if (strspn(blank, "X") < sizeof chosen) return -EINVAL;
    int rc = -EEXIST;
    while (rc == -EEXIST) {
        edo__hooks->entropy(NULL, chosen, sizeof chosen);
        for (size_t i = 0; i < sizeof chosen; i++) blank[i] = letters[chosen[i] % strlen(letters)];
        rc = flags & O_DIRECTORY
                 ? EDO__FILES->mkdir(EDO__PATH(pattern), S_IRWXU)
                 : EDO__FILES->open(EDO__PATH(pattern),
                                    (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL,
                                    S_IRUSR | S_IWUSR);
    }
    return rc;
}

/* clang-format off */
PATH_HOOK(WEAK, int, mkstemp, (char *pattern), (pattern), make_temporary(pattern, 0, 0))
PATH_HOOK(WEAK, int, mkostemp, (char *pattern, int flags), (pattern, flags),
          make_temporary(pattern, 0, flags & ~O_DIRECTORY))
PATH_HOOK(WEAK, int, mkstemps, (char *pattern, int suffix), (pattern, suffix),
          make_temporary(pattern, suffix, 0))
PATH_HOOK(WEAK, int, mkostemps, (char *pattern, int suffix, int flags), (pattern, suffix, flags),
          make_temporary(pattern, suffix, flags & ~O_DIRECTORY))
/* clang-format on */

HOOK(WEAK, char *, mkdtemp, char *pattern) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(mkdtemp)(pattern);
    return RESULT(make_temporary(pattern, 0, O_DIRECTORY)) < 0 ? NULL : pattern;
}

HOOK_ALIAS(STRONG, open64, open);
HOOK_ALIAS(WEAK, __open, open);
HOOK_ALIAS(WEAK, __open64, open);
HOOK_ALIAS(WEAK, openat64, openat);
HOOK_ALIAS(WEAK, __open64_2, __open_2);
HOOK_ALIAS(WEAK, __openat64_2, __openat_2);
HOOK_ALIAS(STRONG, creat64, creat);
HOOK_ALIAS(WEAK, truncate64, truncate);
HOOK_ALIAS(WEAK, mkstemp64, mkstemp);
HOOK_ALIAS(WEAK, mkostemp64, mkostemp);
HOOK_ALIAS(WEAK, mkstemps64, mkstemps);
HOOK_ALIAS(WEAK, mkostemps64, mkostemps);

HOOK_FILE(paths, open);
