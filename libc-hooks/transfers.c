/* The hooks that read and write any descriptor. */
#include "libc-hooks/descriptors.h"
#include "libc-hooks/hook.h"

/* ---- Reading ---- */

static bool reads_are_ours(int descriptor) {
    return edo__is_simulated(descriptor) || (edo__hooks && edo__is_random_device(descriptor));
}

static ssize_t read_parts(int descriptor, const struct iovec *parts, int count, off_t offset) {
    if (!edo__is_simulated(descriptor)) return edo__read_random_device(parts, count);
    return RESULT(edo__hooks->descriptors->read(descriptor, parts, count, offset));
}

HOOK(ssize_t, read, int descriptor, void *buffer, size_t size) {
    if (!reads_are_ours(descriptor)) return REAL(read)(descriptor, buffer, size);
    return read_parts(descriptor, &(struct iovec){buffer, size}, 1, EDO__AT_POSITION);
}

const void *const edo__transfers_hook = (const void *)edo__hook_read;

HOOK(ssize_t, readv, int descriptor, const struct iovec *parts, int count) {
    if (!reads_are_ours(descriptor)) return REAL(readv)(descriptor, parts, count);
    return read_parts(descriptor, parts, count, EDO__AT_POSITION);
}

HOOK(ssize_t, preadv, int descriptor, const struct iovec *parts, int count, off_t offset) {
    if (!reads_are_ours(descriptor)) return REAL(preadv)(descriptor, parts, count, offset);
    return offset < 0 ? edo__hook_fails(EINVAL) : read_parts(descriptor, parts, count, offset);
}

HOOK(ssize_t, pread, int descriptor, void *buffer, size_t size, off_t offset) {
    if (!reads_are_ours(descriptor)) return REAL(pread)(descriptor, buffer, size, offset);
    return edo__hook_preadv(descriptor, &(struct iovec){buffer, size}, 1, offset);
}

/* Callers must expect a kernel that knows none of the flags. */
HOOK(ssize_t, preadv2, int descriptor, const struct iovec *parts, int count, off_t offset,
     int flags) {
    if (!reads_are_ours(descriptor)) return REAL(preadv2)(descriptor, parts, count, offset, flags);
    if (flags) return edo__hook_fails(EOPNOTSUPP);
    return offset < -1 ? edo__hook_fails(EINVAL) : read_parts(descriptor, parts, count, offset);
}

/* libc's own reports a size beyond the room. */
HOOK(ssize_t, __read_chk, int descriptor, void *buffer, size_t size, size_t room) {
    return size <= room ? edo__hook_read(descriptor, buffer, size)
                        : REAL(__read_chk)(descriptor, buffer, size, room);
}

HOOK(ssize_t, __pread_chk, int descriptor, void *buffer, size_t size, off_t offset, size_t room) {
    return size <= room ? edo__hook_pread(descriptor, buffer, size, offset)
                        : REAL(__pread_chk)(descriptor, buffer, size, offset, room);
}

/* ---- Writing ---- */

static ssize_t write_parts(int descriptor, const struct iovec *parts, int count, off_t offset) {
    return RESULT(edo__hooks->descriptors->write(descriptor, parts, count, offset));
}

HOOK(ssize_t, write, int descriptor, const void *data, size_t size) {
    if (!edo__is_simulated(descriptor)) return REAL(write)(descriptor, data, size);
    return write_parts(descriptor, &(struct iovec){(void *)data, size}, 1, EDO__AT_POSITION);
}

HOOK(ssize_t, writev, int descriptor, const struct iovec *parts, int count) {
    if (!edo__is_simulated(descriptor)) return REAL(writev)(descriptor, parts, count);
    return write_parts(descriptor, parts, count, EDO__AT_POSITION);
}

HOOK(ssize_t, pwritev, int descriptor, const struct iovec *parts, int count, off_t offset) {
    if (!edo__is_simulated(descriptor)) return REAL(pwritev)(descriptor, parts, count, offset);
    return offset < 0 ? edo__hook_fails(EINVAL) : write_parts(descriptor, parts, count, offset);
}

HOOK(ssize_t, pwrite, int descriptor, const void *data, size_t size, off_t offset) {
    if (!edo__is_simulated(descriptor)) return REAL(pwrite)(descriptor, data, size, offset);
    return edo__hook_pwritev(descriptor, &(struct iovec){(void *)data, size}, 1, offset);
}

HOOK(ssize_t, pwritev2, int descriptor, const struct iovec *parts, int count, off_t offset,
     int flags) {
    if (!edo__is_simulated(descriptor))
        return REAL(pwritev2)(descriptor, parts, count, offset, flags);
    if (flags) return edo__hook_fails(EOPNOTSUPP);
    return offset < -1 ? edo__hook_fails(EINVAL) : write_parts(descriptor, parts, count, offset);
}

/* Offsets have 64 bits anyway. */
HOOK_ALIAS(pread64, pread);
HOOK_ALIAS(preadv64, preadv);
HOOK_ALIAS(preadv64v2, preadv2);
HOOK_ALIAS(__pread64_chk, __pread_chk);
HOOK_ALIAS(pwrite64, pwrite);
HOOK_ALIAS(pwritev64, pwritev);
HOOK_ALIAS(pwritev64v2, pwritev2);

/* Older names that glibc still exports. */
HOOK_ALIAS(__read, read);
HOOK_ALIAS(__write, write);
HOOK_ALIAS(__pread64, pread);
HOOK_ALIAS(__pwrite64, pwrite);
