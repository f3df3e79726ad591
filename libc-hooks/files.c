/* The hooks for calls that only an open file takes. */
#include "libc-hooks/files.h"

#include "libc-hooks/hook.h"

#include <sys/mman.h>
#include <unistd.h>

/* There is no cache to steer, and none of this makes anything durable. */
static int take_hint(int fd, off_t size) {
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
DESCRIPTOR_HOOK(off_t, lseek, (int fd, off_t offset, int whence), (fd, offset, whence),
                EDO__FILES->seek(fd, offset, whence))
DESCRIPTOR_HOOK(int, fsync, (int fd), (fd), EDO__FILES->sync(fd, false))
DESCRIPTOR_HOOK(int, fdatasync, (int fd), (fd), EDO__FILES->sync(fd, true))
DESCRIPTOR_HOOK(int, ftruncate, (int fd, off_t size), (fd, size), EDO__FILES->truncate(fd, size))
/* Callers must expect a file system that knows none of the modes. */
DESCRIPTOR_HOOK(int, fallocate, (int fd, int mode, off_t offset, off_t size),
                (fd, mode, offset, size),
                mode ? -EOPNOTSUPP : EDO__FILES->allocate(fd, offset, size))
DESCRIPTOR_HOOK(int, flock, (int fd, int operation), (fd, operation),
                EDO__FILES->flock(fd, operation))
DESCRIPTOR_HOOK(int, lockf, (int fd, int command, off_t size), (fd, command, size),
                lock_section(fd, command, size))
DESCRIPTOR_HOOK(ssize_t, getdents64, (int fd, void *buffer, size_t size), (fd, buffer, size),
                buffer ? EDO__FILES->list(fd, buffer, size) : -EFAULT)
DESCRIPTOR_HOOK(ssize_t, readahead, (int fd, off_t offset, size_t size), (fd, offset, size),
                take_hint(fd, 0))
DESCRIPTOR_HOOK(int, sync_file_range, (int fd, off_t offset, off_t size, unsigned flags),
                (fd, offset, size, flags), take_hint(fd, size))
/* clang-format on */

const void *const edo__files_hook = (const void *)edo__hook_lseek;

/* These two return the errno. */
HOOK(int, posix_fallocate, int fd, off_t offset, off_t size) {
    return edo__is_simulated(fd) ? -EDO__FILES->allocate(fd, offset, size)
                                 : REAL(posix_fallocate)(fd, offset, size);
}

HOOK(int, posix_fadvise, int fd, off_t offset, off_t size, int advice) {
    if (!edo__is_simulated(fd)) return REAL(posix_fadvise)(fd, offset, size, advice);
    return -take_hint(fd, advice < 0 || advice > POSIX_FADV_NOREUSE ? -1 : size);
}

HOOK(void *, mmap, void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    if (!(flags & MAP_ANONYMOUS) && edo__is_simulated(fd)) {
        int real = EDO__FILES->host_descriptor(fd);
        if (real == -ENODEV) {
            int rc = RESULT(EDO__FILES->map(&address, size, protection, flags, fd, offset));
            return rc < 0 ? MAP_FAILED : address;
        }
        fd = real;
    }
    return REAL(mmap)(address, size, protection, flags, fd, offset);
}

HOOK(int, munmap, void *address, size_t size) {
    int rc = REAL(munmap)(address, size);
    if (rc == 0 && edo__hooks) EDO__FILES->unmapped(address, size);
    return rc;
}

HOOK_ALIAS(lseek64, lseek);
HOOK_ALIAS(__lseek, lseek);
HOOK_ALIAS(ftruncate64, ftruncate);
HOOK_ALIAS(fallocate64, fallocate);
HOOK_ALIAS(lockf64, lockf);
HOOK_ALIAS(posix_fallocate64, posix_fallocate);
HOOK_ALIAS(posix_fadvise64, posix_fadvise);
HOOK_ALIAS(mmap64, mmap);
