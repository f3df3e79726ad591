/* The hooks for calls on files that are not simulated: they fail the run instead. */
#include "libc-hooks/files.h"
#include "libc-hooks/hook.h"

/* Each argument and each result here travels in a general register, so one signature serves all. */
#define REFUSE_IF(condition, name)                                     \
    HOOK(long, name, long a, long b, long c, long d, long e, long f) { \
        if (condition) edo__hooks->not_simulated(#name);               \
        return REAL(name)(a, b, c, d, e, f);                           \
    }
#define REFUSE(name) REFUSE_IF(edo__in_world(), name)
#define OURS(argument) edo__is_simulated((int)(argument))
/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
#define OUR_STREAM(argument) edo__may_be_ours((FILE *)(argument))

/* clang-format off */

/* Other kinds of file */
REFUSE(mknod) REFUSE(mknodat) REFUSE(mkfifo) REFUSE(mkfifoat) REFUSE(memfd_create)
REFUSE(posix_openpt) REFUSE(getpt) REFUSE(openpty) REFUSE(getpass)

/* What programs built before glibc 2.33 call. */
HOOK(int, __xmknodat, int version, int at, const char *path, mode_t mode, const dev_t *device) {
    return mknodat(at, path, mode, *device);
}

HOOK(int, __xmknod, int version, const char *path, mode_t mode, const dev_t *device) {
    return mknod(path, mode, *device);
}

/* What the host's processes share */
REFUSE(shm_open) REFUSE(shm_unlink) REFUSE(sem_open) REFUSE(sem_unlink)
REFUSE(mq_open) REFUSE(__mq_open_2) REFUSE(mq_unlink) REFUSE(shmget) REFUSE(semget) REFUSE(msgget)

/* Extended attributes */
REFUSE(getxattr) REFUSE(lgetxattr) REFUSE_IF(OURS(a), fgetxattr)
REFUSE(setxattr) REFUSE(lsetxattr) REFUSE_IF(OURS(a), fsetxattr)
REFUSE(listxattr) REFUSE(llistxattr) REFUSE_IF(OURS(a), flistxattr)
REFUSE(removexattr) REFUSE(lremovexattr) REFUSE_IF(OURS(a), fremovexattr)

/* Watches, and whole file systems */
REFUSE(inotify_init) REFUSE(inotify_init1) REFUSE(inotify_add_watch) REFUSE(fanotify_init)
REFUSE(sync) REFUSE(syncfs) REFUSE(chroot) REFUSE(mount) REFUSE(umount) REFUSE(umount2)
REFUSE(fsopen) REFUSE(fspick) REFUSE(open_tree) REFUSE(move_mount) REFUSE(mount_setattr)
REFUSE(pivot_root) REFUSE(swapon) REFUSE(swapoff) REFUSE(quotactl) REFUSE(acct)
REFUSE(name_to_handle_at) REFUSE(open_by_handle_at)

/* Transfers inside the kernel, or on glibc's threads */
REFUSE_IF(OURS(a) || OURS(b), sendfile) REFUSE_IF(OURS(a) || OURS(b), sendfile64)
REFUSE_IF(OURS(a) || OURS(c), copy_file_range) REFUSE_IF(OURS(a) || OURS(c), splice)
REFUSE_IF(OURS(a) || OURS(b), tee) REFUSE_IF(OURS(a), vmsplice)
REFUSE(aio_read) REFUSE(aio_read64) REFUSE(aio_write) REFUSE(aio_write64)
REFUSE(aio_fsync) REFUSE(aio_fsync64) REFUSE(lio_listio) REFUSE(lio_listio64)

/* Functions of glibc that look at paths by themselves */
REFUSE(ftw) REFUSE(ftw64) REFUSE(nftw) REFUSE(nftw64) REFUSE(fts_open) REFUSE(fts64_open)
REFUSE(mktemp) REFUSE(tempnam) REFUSE(tmpnam) REFUSE(tmpnam_r)
REFUSE(ftok) REFUSE(setmntent) REFUSE(__setmntent) REFUSE(wordexp) REFUSE(getwd) REFUSE(__getwd_chk)
REFUSE_IF(OURS(a), getdirentries) REFUSE_IF(OURS(a), getdirentries64)

/* And those that write to the host's files, but for login and logout: programs have their own
 * functions of those names. */
REFUSE(logwtmp) REFUSE(updwtmp) REFUSE(updwtmpx) REFUSE(pututline) REFUSE(pututxline)
REFUSE(lckpwdf) REFUSE(sethostid)

/* A stream from fopencookie has no room for wide characters. */
#define REFUSE_WIDE(stream, name) \
    REFUSE_IF(OUR_STREAM(stream), name) REFUSE_IF(OUR_STREAM(stream), name##_unlocked)
REFUSE_WIDE(a, fgetwc) REFUSE_WIDE(a, getwc) REFUSE_WIDE(c, fgetws)
REFUSE_WIDE(b, fputwc) REFUSE_WIDE(b, putwc) REFUSE_WIDE(b, fputws)
REFUSE_IF(OUR_STREAM(d), __fgetws_chk) REFUSE_IF(OUR_STREAM(d), __fgetws_unlocked_chk)
REFUSE_IF(OUR_STREAM(b), ungetwc)

/* The form with a list, and the variadic one. */
#define REFUSE_FORMATTED(listed, name, parameters, arguments)                        \
    HOOK(int, listed, EDO__UNWRAP parameters, const void *format, va_list rest) {    \
        if (OUR_STREAM(s)) edo__hooks->not_simulated(#name);                         \
        return REAL(listed)(EDO__UNWRAP arguments, format, rest);                    \
    }                                                                                \
    VARIADIC(name, (EDO__UNWRAP parameters, const void *format, ...),                \
             edo__hook_##listed(EDO__UNWRAP arguments, format, rest))
REFUSE_FORMATTED(vfwprintf, fwprintf, (FILE *s), (s))
REFUSE_FORMATTED(__vfwprintf_chk, __fwprintf_chk, (FILE *s, int level), (s, level))
REFUSE_FORMATTED(vfwscanf, fwscanf, (FILE *s), (s))
REFUSE_FORMATTED(__isoc99_vfwscanf, __isoc99_fwscanf, (FILE *s), (s))

const void *const edo__file_escapes_hook = (const void *)edo__hook_mkfifo;
