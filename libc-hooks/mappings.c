/* The hooks of mmap and its kin. */
#include "libc-hooks/mappings.h"

#include "libc-hooks/files.h"
#include "libc-hooks/hook.h"

#include <sys/mman.h>

#define MAPPINGS (edo__hooks->mappings)

static void note_protection(const void *address, size_t size, int protection, const void *caller) {
    if (edo__hooks && (protection & PROT_EXEC)) MAPPINGS->made_executable(address, size, caller);
}

HOOK(STRONG, void *, mmap, void *address, size_t size, int protection, int flags, int fd,
     off_t offset) {
    UNHOOKED_FOR_SANITIZERS();
    if (edo__hooks && (flags & MAP_FIXED)) MAPPINGS->collect(address, size);
    if (!(flags & MAP_ANONYMOUS) && edo__is_simulated(fd)) {
        int real = EDO__FILES->host_descriptor(fd);
        if (real == -ENODEV) {
            int rc = RESULT(MAPPINGS->map(&address, size, protection, flags, fd, offset));
            if (rc == 0) note_protection(address, size, protection, __builtin_return_address(0));
            return rc < 0 ? MAP_FAILED : address;
        }
        assert(real >= 0 || real == -EBADF);
        fd = real;
    }
    address = REAL(mmap)(address, size, protection, flags, fd, offset);
    if (address == MAP_FAILED) return address;
    note_protection(address, size, protection, __builtin_return_address(0));
    if (!edo__hooks ||
        MAPPINGS->mapped(address, size, protection, flags, __builtin_return_address(0)))
        return address;
    munmap(address, size);
    errno = ENOMEM;
    return MAP_FAILED;
}
SYSCALL(mmap)

HOOK(STRONG, int, munmap, void *address, size_t size) {
    UNHOOKED_FOR_SANITIZERS();
    if (edo__hooks) MAPPINGS->collect(address, size);
    int rc = REAL(munmap)(address, size);
    if (rc == 0 && edo__hooks) MAPPINGS->unmapped(address, size);
    return rc;
}
SYSCALL(munmap)

HOOK(WEAK, void *, mremap, void *address, size_t size, size_t new_size, int flags, void *target) {
    UNHOOKED_FOR_SANITIZERS();
    if (edo__hooks) MAPPINGS->collect(address, size);
    if (edo__hooks && (flags & MREMAP_FIXED)) MAPPINGS->collect(target, new_size);
    void *moved = REAL(mremap)(address, size, new_size, flags, target);
    if (moved != MAP_FAILED && edo__hooks)
        MAPPINGS->remapped(address, size, moved, new_size, flags, __builtin_return_address(0));
    return moved;
}
SYSCALL(mremap)

static bool may_protect(const void *address, size_t size, int protection) {
    return !edo__hooks || !(protection & PROT_WRITE) ||
           RESULT(MAPPINGS->allow_writes(address, size)) == 0;
}

HOOK(STRONG, int, mprotect, void *address, size_t size, int protection) {
    UNHOOKED_FOR_SANITIZERS();
    int rc =
        may_protect(address, size, protection) ? REAL(mprotect)(address, size, protection) : -1;
    if (rc == 0) note_protection(address, size, protection, __builtin_return_address(0));
    return rc;
}
SYSCALL(mprotect)

HOOK(WEAK, int, pkey_mprotect, void *address, size_t size, int protection, int key) {
    if (!may_protect(address, size, protection)) return -1;
    return REAL(pkey_mprotect)(address, size, protection, key);
}

/* As for fallocate, the simulated file system punches no holes. */
HOOK(WEAK, int, madvise, void *address, size_t size, int advice) {
    UNHOOKED_FOR_SANITIZERS();
    bool only_hints = advice >= MADV_NORMAL && advice <= MADV_WILLNEED;
    if (edo__hooks && !only_hints && MAPPINGS->collect(address, size) && advice == MADV_REMOVE)
        return edo__hook_fails(EOPNOTSUPP);
    return REAL(madvise)(address, size, advice);
}
SYSCALL(madvise)

/* The kernel checks the arguments. A range with a gap gives ENOMEM, once the rest is synced. */
HOOK(WEAK, int, msync, void *address, size_t size, int flags) {
    UNHOOKED_FOR_SANITIZERS();
    LIBC_CALL(edo__io_is_simulated() && (flags & MS_SYNC));
    int rc = REAL(msync)(address, size, flags);
    if (!libc_call.hooks || (rc < 0 && errno != ENOMEM)) return rc;
    return RESULT(MAPPINGS->sync(address, size)) < 0 ? -1 : rc;
}
SYSCALL(msync)

HOOK_ALIAS(STRONG, mmap64, mmap);

HOOK_FILE(mappings, msync);
