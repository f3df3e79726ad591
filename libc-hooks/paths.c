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

HOOK(int, open, const char *path, int flags, ...) {
    mode_t mode = MODE_AFTER(flags);
    return edo__in_world() ? RESULT(EDO__FILES->open(EDO__PATH(path), flags, mode))
                           : REAL(open)(path, flags, mode);
}

const void *const edo__paths_hook = (const void *)edo__hook_open;

HOOK(int, openat, int at, const char *path, int flags, ...) {
    mode_t mode = MODE_AFTER(flags);
    return edo__in_world() ? RESULT(EDO__FILES->open(EDO__AT(at, path, 0), flags, mode))
                           : REAL(openat)(at, path, flags, mode);
}

/* libc's own report a missing mode. */
HOOK(int, __open_2, const char *path, int flags) {
    return needs_mode(flags) ? REAL(__open_2)(path, flags) : edo__hook_open(path, flags);
}

HOOK(int, __openat_2, int at, const char *path, int flags) {
    return needs_mode(flags) ? REAL(__openat_2)(at, path, flags)
                             : edo__hook_openat(at, path, flags);
}

HOOK(int, creat, const char *path, mode_t mode) {
    return edo__hook_open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
}

/* ---- Names ---- */

static int remove_either(const char *path) {
    int rc = EDO__FILES->remove(EDO__PATH(path), false);
    return rc == -EISDIR ? EDO__FILES->remove(EDO__PATH(path), true) : rc;
}

static int link_at(struct edo__path existing, struct edo__path path, int flags) {
    char followed[PATH_MAX];
    if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) return -EINVAL;
    if (existing.text &&
        (*existing.text ? !strncmp(existing.text, "/proc/self/fd/", 14) : flags & AT_EMPTY_PATH))
        edo__hooks->not_simulated("linkat of a descriptor");
    if (!(flags & AT_SYMLINK_FOLLOW)) return EDO__FILES->link(existing, path);
    int rc = EDO__FILES->realpath(existing, followed);
    return rc < 0 ? rc : EDO__FILES->link(EDO__PATH(followed), path);
}

/* clang-format off */
PATH_HOOK(int, truncate, (const char *path, off_t size), (path, size),
          EDO__FILES->set_size(EDO__PATH(path), size))
PATH_HOOK(int, mkdir, (const char *path, mode_t mode), (path, mode),
          EDO__FILES->mkdir(EDO__PATH(path), mode))
PATH_HOOK(int, mkdirat, (int at, const char *path, mode_t mode), (at, path, mode),
          EDO__FILES->mkdir(EDO__AT(at, path, 0), mode))
PATH_HOOK(int, unlink, (const char *path), (path), EDO__FILES->remove(EDO__PATH(path), false))
PATH_HOOK(int, rmdir, (const char *path), (path), EDO__FILES->remove(EDO__PATH(path), true))
PATH_HOOK(int, remove, (const char *path), (path), remove_either(path))
PATH_HOOK(int, unlinkat, (int at, const char *path, int flags), (at, path, flags),
          flags & ~AT_REMOVEDIR ? -EINVAL : EDO__FILES->remove(EDO__AT(at, path, 0), flags))
PATH_HOOK(int, rename, (const char *from, const char *to), (from, to),
          EDO__FILES->rename(EDO__PATH(from), EDO__PATH(to)))
PATH_HOOK(int, renameat, (int at, const char *from, int to_at, const char *to),
          (at, from, to_at, to), EDO__FILES->rename(EDO__AT(at, from, 0), EDO__AT(to_at, to, 0)))
/* Callers must expect a file system that knows none of the flags. */
PATH_HOOK(int, renameat2, (int at, const char *from, int to_at, const char *to, unsigned flags),
          (at, from, to_at, to, flags),
          flags ? -EINVAL : EDO__FILES->rename(EDO__AT(at, from, 0), EDO__AT(to_at, to, 0)))
PATH_HOOK(int, link, (const char *existing, const char *path), (existing, path),
          EDO__FILES->link(EDO__PATH(existing), EDO__PATH(path)))
PATH_HOOK(int, linkat, (int at, const char *existing, int path_at, const char *path, int flags),
          (at, existing, path_at, path, flags),
          link_at(EDO__AT(at, existing, 0), EDO__AT(path_at, path, 0), flags))
PATH_HOOK(int, symlink, (const char *target, const char *path), (target, path),
          EDO__FILES->symlink(target, EDO__PATH(path)))
PATH_HOOK(int, symlinkat, (const char *target, int at, const char *path), (target, at, path),
          EDO__FILES->symlink(target, EDO__AT(at, path, 0)))
PATH_HOOK(ssize_t, readlink, (const char *path, char *buffer, size_t size), (path, buffer, size),
          EDO__FILES->readlink(EDO__PATH(path), buffer, size))
PATH_HOOK(ssize_t, readlinkat, (int at, const char *path, char *buffer, size_t size),
          (at, path, buffer, size), EDO__FILES->readlink(EDO__AT(at, path, 0), buffer, size))
PATH_HOOK(int, chdir, (const char *path), (path), EDO__FILES->chdir(EDO__PATH(path)))
PATH_HOOK(int, fchdir, (int fd), (fd), fd < 0 ? -EBADF : EDO__FILES->chdir(EDO__ITSELF(fd)))
/* clang-format on */

HOOK(mode_t, umask, mode_t mask) {
    return edo__in_world() ? EDO__FILES->umask(mask) : REAL(umask)(mask);
}

/* ---- Whole paths ---- */

/* Gives a path that was found with the result rc: in the buffer, or without one in a new block. */
static char *hand_over(int rc, const char *found, char *buffer, size_t size) {
    if (RESULT(rc) != 0) return NULL;
    size_t needed = strlen(found) + 1;
    if (size > 0 && needed > size) {
        errno = ERANGE;
        return NULL;
    }
    if (!buffer) buffer = malloc(size ? size : needed);
    return buffer ? memcpy(buffer, found, needed) : NULL;
}

HOOK(char *, getcwd, char *buffer, size_t size) {
    if (!edo__in_world()) return REAL(getcwd)(buffer, size);
    char found[PATH_MAX];
    return hand_over(buffer && size == 0 ? -EINVAL : EDO__FILES->getcwd(found), found, buffer,
                     size);
}

HOOK(char *, get_current_dir_name, void) {
    return edo__in_world() ? edo__hook_getcwd(NULL, 0) : REAL(get_current_dir_name)();
}

static char *resolve(const char *path, char *buffer) {
    char found[PATH_MAX];
    return hand_over(path ? EDO__FILES->realpath(EDO__PATH(path), found) : -EINVAL, found, buffer,
                     0);
}

HOOK(char *, canonicalize_file_name, const char *path) {
    return edo__in_world() ? resolve(path, NULL) : REAL(canonicalize_file_name)(path);
}

/* Before glibc 2.36, REAL finds the oldest version, which needs a buffer. */
HOOK(char *, realpath, const char *path, char *buffer) {
    if (!buffer) return edo__hook_canonicalize_file_name(path);
    return edo__in_world() ? resolve(path, buffer) : REAL(realpath)(path, buffer);
}

/* libc's own report a size beyond the room. */
HOOK(char *, __getcwd_chk, char *buffer, size_t size, size_t room) {
    return size <= room ? edo__hook_getcwd(buffer, size) : REAL(__getcwd_chk)(buffer, size, room);
}

HOOK(char *, __realpath_chk, const char *path, char *buffer, size_t room) {
    return room >= PATH_MAX ? edo__hook_realpath(path, buffer)
                            : REAL(__realpath_chk)(path, buffer, room);
}

HOOK(ssize_t, __readlink_chk, const char *path, char *buffer, size_t size, size_t room) {
    return size <= room ? edo__hook_readlink(path, buffer, size)
                        : REAL(__readlink_chk)(path, buffer, size, room);
}

HOOK(ssize_t, __readlinkat_chk, int at, const char *path, char *buffer, size_t size, size_t room) {
    return size <= room ? edo__hook_readlinkat(at, path, buffer, size)
                        : REAL(__readlinkat_chk)(at, path, buffer, size, room);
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
PATH_HOOK(int, mkstemp, (char *pattern), (pattern), make_temporary(pattern, 0, 0))
PATH_HOOK(int, mkostemp, (char *pattern, int flags), (pattern, flags),
          make_temporary(pattern, 0, flags & ~O_DIRECTORY))
PATH_HOOK(int, mkstemps, (char *pattern, int suffix), (pattern, suffix),
          make_temporary(pattern, suffix, 0))
PATH_HOOK(int, mkostemps, (char *pattern, int suffix, int flags), (pattern, suffix, flags),
          make_temporary(pattern, suffix, flags & ~O_DIRECTORY))
/* clang-format on */

HOOK(char *, mkdtemp, char *pattern) {
    if (!edo__in_world()) return REAL(mkdtemp)(pattern);
    return RESULT(make_temporary(pattern, 0, O_DIRECTORY)) < 0 ? NULL : pattern;
}

HOOK_ALIAS(open64, open);
HOOK_ALIAS(__open, open);
HOOK_ALIAS(__open64, open);
HOOK_ALIAS(openat64, openat);
HOOK_ALIAS(__open64_2, __open_2);
HOOK_ALIAS(__openat64_2, __openat_2);
HOOK_ALIAS(creat64, creat);
HOOK_ALIAS(truncate64, truncate);
HOOK_ALIAS(mkstemp64, mkstemp);
HOOK_ALIAS(mkostemp64, mkostemp);
HOOK_ALIAS(mkstemps64, mkstemps);
HOOK_ALIAS(mkostemps64, mkostemps);
