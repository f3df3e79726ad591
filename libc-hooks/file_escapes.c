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
#define OUR_STREAM(argument) OURS(edo__descriptor_of((FILE *)(argument)))

/* clang-format off */

/* Other kinds of file */
REFUSE(mknod) REFUSE(mknodat) REFUSE(mkfifo) REFUSE(mkfifoat) REFUSE(memfd_create)
REFUSE(shm_open) REFUSE(shm_unlink) REFUSE(sem_open) REFUSE(sem_unlink) REFUSE(mq_open)

/* Extended attributes */
REFUSE(getxattr) REFUSE(lgetxattr) REFUSE_IF(OURS(a), fgetxattr)
REFUSE(setxattr) REFUSE(lsetxattr) REFUSE_IF(OURS(a), fsetxattr)
REFUSE(listxattr) REFUSE(llistxattr) REFUSE_IF(OURS(a), flistxattr)
REFUSE(removexattr) REFUSE(lremovexattr) REFUSE_IF(OURS(a), fremovexattr)

/* Watches, and whole file systems */
REFUSE(inotify_init) REFUSE(inotify_init1) REFUSE(inotify_add_watch) REFUSE(fanotify_init)
REFUSE(sync) REFUSE(syncfs) REFUSE(chroot) REFUSE(mount) REFUSE(umount) REFUSE(umount2)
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
REFUSE(ftok) REFUSE(setmntent) REFUSE(updwtmp) REFUSE(wordexp) REFUSE(getwd)
REFUSE_IF(OURS(a), getdirentries) REFUSE_IF(OURS(a), getdirentries64)

/* A stream from fopencookie has no room for wide characters. */
REFUSE_IF(OUR_STREAM(a), fgetwc) REFUSE_IF(OUR_STREAM(a), getwc) REFUSE_IF(OUR_STREAM(c), fgetws)
REFUSE_IF(OUR_STREAM(b), fputwc) REFUSE_IF(OUR_STREAM(b), putwc) REFUSE_IF(OUR_STREAM(b), fputws)

const void *const edo__file_escapes_hook = (const void *)edo__hook_mkfifo;
