/* The hooks for calls that only an open file takes. */
#include "libc-hooks/files.h"

#include "libc-hooks/hook.h"

#include <unistd.h>

/* For readahead and the like, which only check their arguments: they have no cache to act on, and
 * make nothing durable. */
static int check_hint(int fd, off_t size) {
    off_t position = EDO__FILES->seek(fd, 0, SEEK_CUR);
    if (position < 0) return (int)position;
    return size < 0 ? -EINVAL : 0;
}

static int lock_section(int fd, int command, off_t size) {
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_CUR, .l_len = size};
    if (command < F_ULOCK || command > F_TEST) return -EINVAL;
    if (command == F_ULOCK) lock.l_type = F_UNLCK;
    if (command == F_TEST) lock.l_type = F_RDLCK;
    int how = command == F_LOCK ? F_SETLKW : F_SETLK;
    int rc = edo__hooks->descriptors->fcntl(fd, command == F_TEST ? F_GETLK : how, &lock);
    return rc == 0 && command == F_TEST && lock.l_type != F_UNLCK ? -EACCES : rc;
}

/* clang-format off */
DESCRIPTOR_HOOK(WEAK, off_t, lseek, (int fd, off_t offset, int whence), (fd, offset, whence),
                EDO__FILES->seek(fd, offset, whence))
SYSCALL(lseek)
DESCRIPTOR_HOOK(WEAK, int, fsync, (int fd), (fd), EDO__FILES->sync(fd, false))
SYSCALL(fsync)
DESCRIPTOR_HOOK(WEAK, int, fdatasync, (int fd), (fd), EDO__FILES->sync(fd, true))
SYSCALL(fdatasync)
DESCRIPTOR_HOOK(WEAK, int, ftruncate, (int fd, off_t size), (fd, size),
                EDO__FILES->truncate(fd, size))
SYSCALL(ftruncate)
/* Callers must expect a file system that knows none of the modes. */
DESCRIPTOR_HOOK(WEAK, int, fallocate, (int fd, int mode, off_t offset, off_t size),
                (fd, mode, offset, size),
                mode ? -EOPNOTSUPP : EDO__FILES->allocate(fd, offset, size))
SYSCALL(fallocate)
DESCRIPTOR_HOOK(WEAK, int, flock, (int fd, int operation), (fd, operation),
                EDO__FILES->flock(fd, operation))
SYSCALL(flock)
DESCRIPTOR_HOOK(WEAK, int, lockf, (int fd, int command, off_t size), (fd, command, size),
                lock_section(fd, command, size))
DESCRIPTOR_HOOK(WEAK, ssize_t, getdents64, (int fd, void *buffer, size_t size), (fd, buffer, size),
                buffer ? EDO__FILES->list(fd, buffer, size) : -EFAULT)
SYSCALL(getdents64)
DESCRIPTOR_HOOK(WEAK, ssize_t, readahead, (int fd, off_t offset, size_t size), (fd, offset, size),
                check_hint(fd, 0))
SYSCALL(readahead)
DESCRIPTOR_HOOK(WEAK, int, sync_file_range, (int fd, off_t offset, off_t size, unsigned flags),
                (fd, offset, size, flags), check_hint(fd, size))
SYSCALL(sync_file_range)
/* clang-format on */

/* These two return the errno. */
HOOK(WEAK, int, posix_fallocate, int fd, off_t offset, off_t size) {
    LIBC_CALL(edo__is_simulated(fd));
    return edo__is_simulated(fd) ? -EDO__FILES->allocate(fd, offset, size)
                                 : REAL(posix_fallocate)(fd, offset, size);
}

HOOK(WEAK, int, posix_fadvise, int fd, off_t offset, off_t size, int advice) {
    LIBC_CALL(edo__is_simulated(fd));
    if (!edo__is_simulated(fd)) return REAL(posix_fadvise)(fd, offset, size, advice);
    return -check_hint(fd, advice < 0 || advice > POSIX_FADV_NOREUSE ? -1 : size);
}

/* The system call reports through errno. */
static int raw_fadvise64(int fd, off_t offset, off_t size, int advice) {
    return RESULT(-edo__hook_posix_fadvise(fd, offset, size, advice));
}
SYSCALL_AS(fadvise64, int, raw_fadvise64)

HOOK_ALIAS(WEAK, lseek64, lseek);
HOOK_ALIAS(WEAK, __lseek, lseek);
HOOK_ALIAS(WEAK, ftruncate64, ftruncate);
HOOK_ALIAS(WEAK, fallocate64, fallocate);
HOOK_ALIAS(WEAK, lockf64, lockf);
HOOK_ALIAS(WEAK, posix_fallocate64, posix_fallocate);
HOOK_ALIAS(WEAK, posix_fadvise64, posix_fadvise);

HOOK_FILE(files, lseek);
