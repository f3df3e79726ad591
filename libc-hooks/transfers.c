/* The hooks that read and write any descriptor. */
#include "libc-hooks/files.h"
#include "libc-hooks/hook.h"

/* ---- Reading ---- */

static bool read_is_simulated(int descriptor) {
    return edo__is_simulated(descriptor) || (edo__hooks && edo__is_random_device(descriptor));
}

static ssize_t read_parts(int descriptor, const struct iovec *parts, int count, off_t offset) {
    assert(offset >= 0 || offset == EDO__AT_POSITION);
    if (!edo__is_simulated(descriptor)) return edo__read_random_device(parts, count);
    return RESULT(edo__hooks->descriptors->read(descriptor, parts, count, offset));
}

HOOK(STRONG, ssize_t, read, int descriptor, void *buffer, size_t size) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!read_is_simulated(descriptor)) return REAL(read)(descriptor, buffer, size);
    return read_parts(descriptor, &(struct iovec){buffer, size}, 1, EDO__AT_POSITION);
}
SYSCALL(read)

HOOK(STRONG, ssize_t, readv, int descriptor, const struct iovec *parts, int count) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!read_is_simulated(descriptor)) return REAL(readv)(descriptor, parts, count);
    return read_parts(descriptor, parts, count, EDO__AT_POSITION);
}
SYSCALL(readv)

HOOK(STRONG, ssize_t, preadv, int descriptor, const struct iovec *parts, int count, off_t offset) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!read_is_simulated(descriptor)) return REAL(preadv)(descriptor, parts, count, offset);
    return offset < 0 ? edo__hook_fails(EINVAL) : read_parts(descriptor, parts, count, offset);
}
SYSCALL(preadv)

HOOK(STRONG, ssize_t, pread, int descriptor, void *buffer, size_t size, off_t offset) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!read_is_simulated(descriptor)) return REAL(pread)(descriptor, buffer, size, offset);
    return edo__hook_preadv(descriptor, &(struct iovec){buffer, size}, 1, offset);
}

/* Callers must expect a kernel that knows none of the flags. */
HOOK(WEAK, ssize_t, preadv2, int descriptor, const struct iovec *parts, int count, off_t offset,
     int flags) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!read_is_simulated(descriptor))
        return REAL(preadv2)(descriptor, parts, count, offset, flags);
    if (flags) return edo__hook_fails(EOPNOTSUPP);
    return offset < -1 ? edo__hook_fails(EINVAL) : read_parts(descriptor, parts, count, offset);
}

/* The system call takes the offset in two words, of which 64-bit kernels ignore the second. */
static long raw_preadv2(int fd, const void *parts, int count, off_t offset, long high, int flags) {
    return edo__hook_preadv2(fd, parts, count, offset, flags);
}
SYSCALL_AS(preadv2, long, raw_preadv2)

/* With _FORTIFY_SOURCE. A size beyond the buffer goes to glibc, which aborts. */
HOOK(WEAK, ssize_t, __read_chk, int descriptor, void *buffer, size_t size, size_t buffer_size) {
    LIBC_CALL(edo__is_simulated(descriptor));
    return size <= buffer_size ? edo__hook_read(descriptor, buffer, size)
                               : REAL(__read_chk)(descriptor, buffer, size, buffer_size);
}

HOOK(WEAK, ssize_t, __pread_chk, int descriptor, void *buffer, size_t size, off_t offset,
     size_t buffer_size) {
    LIBC_CALL(edo__is_simulated(descriptor));
    return size <= buffer_size ? edo__hook_pread(descriptor, buffer, size, offset)
                               : REAL(__pread_chk)(descriptor, buffer, size, offset, buffer_size);
}

/* ---- Writing ---- */

static ssize_t write_parts(int descriptor, const struct iovec *parts, int count, off_t offset) {
    assert(edo__is_simulated(descriptor));
    assert(offset >= 0 || offset == EDO__AT_POSITION);
    return RESULT(edo__hooks->descriptors->write(descriptor, parts, count, offset));
}

HOOK(STRONG, ssize_t, write, int descriptor, const void *data, size_t size) {
    LIBC_CALL(edo__write_may_wait(descriptor));
    if (!edo__is_simulated(descriptor)) return REAL(write)(descriptor, data, size);
    return write_parts(descriptor, &(struct iovec){(void *)data, size}, 1, EDO__AT_POSITION);
}
SYSCALL(write)

HOOK(STRONG, ssize_t, writev, int descriptor, const struct iovec *parts, int count) {
    LIBC_CALL(edo__write_may_wait(descriptor));
    if (!edo__is_simulated(descriptor)) return REAL(writev)(descriptor, parts, count);
    return write_parts(descriptor, parts, count, EDO__AT_POSITION);
}
SYSCALL(writev)

HOOK(STRONG, ssize_t, pwritev, int descriptor, const struct iovec *parts, int count, off_t offset) {
    LIBC_CALL(edo__write_may_wait(descriptor));
    if (!edo__is_simulated(descriptor)) return REAL(pwritev)(descriptor, parts, count, offset);
    return offset < 0 ? edo__hook_fails(EINVAL) : write_parts(descriptor, parts, count, offset);
}
SYSCALL(pwritev)

HOOK(STRONG, ssize_t, pwrite, int descriptor, const void *data, size_t size, off_t offset) {
    LIBC_CALL(edo__write_may_wait(descriptor));
    if (!edo__is_simulated(descriptor)) return REAL(pwrite)(descriptor, data, size, offset);
    return edo__hook_pwritev(descriptor, &(struct iovec){(void *)data, size}, 1, offset);
}

HOOK(WEAK, ssize_t, pwritev2, int descriptor, const struct iovec *parts, int count, off_t offset,
     int flags) {
    LIBC_CALL(edo__write_may_wait(descriptor));
    if (!edo__is_simulated(descriptor))
        return REAL(pwritev2)(descriptor, parts, count, offset, flags);
    if (flags) return edo__hook_fails(EOPNOTSUPP);
    return offset < -1 ? edo__hook_fails(EINVAL) : write_parts(descriptor, parts, count, offset);
}

/* As for preadv2. */
static long raw_pwritev2(int fd, const void *parts, int count, off_t offset, long high, int flags) {
    return edo__hook_pwritev2(fd, parts, count, offset, flags);
}
SYSCALL_AS(pwritev2, long, raw_pwritev2)

/* ---- Copying ---- */

HOOK(WEAK, ssize_t, sendfile, int to, int from, off_t *offset, size_t size) {
    LIBC_CALL(edo__is_simulated(to) || edo__is_simulated(from));
    if (!libc_call.hooks) return REAL(sendfile)(to, from, offset, size);
    return RESULT(EDO__FILES->send(to, from, offset, size));
}
SYSCALL(sendfile)

HOOK(WEAK, ssize_t, copy_file_range, int from, off_t *start, int to, off_t *goal, size_t size,
     unsigned flags) {
    LIBC_CALL(edo__is_simulated(to) || edo__is_simulated(from));
    if (!libc_call.hooks) return REAL(copy_file_range)(from, start, to, goal, size, flags);
    return RESULT(flags ? -EINVAL : EDO__FILES->copy_range(from, start, to, goal, size));
}
SYSCALL(copy_file_range)

/* ---- Linux's AIO, for which glibc has no functions ---- */

static int raw_io_setup(unsigned events, unsigned long *out) {
    return RESULT(EDO__FILES->aio->setup(events, out));
}
SYSCALL_AS(io_setup, int, raw_io_setup)

static int raw_io_destroy(unsigned long context) {
    return RESULT(EDO__FILES->aio->destroy(context));
}
SYSCALL_AS(io_destroy, int, raw_io_destroy)

static long raw_io_submit(unsigned long context, long count, struct iocb **blocks) {
    return RESULT(EDO__FILES->aio->submit(context, count, blocks));
}
SYSCALL_AS(io_submit, long, raw_io_submit)

static long raw_io_getevents(unsigned long context, long least, long most, struct io_event *events,
                             const struct timespec *timeout) {
    return RESULT(EDO__FILES->aio->get_events(context, least, most, events, timeout, NULL));
}
SYSCALL_AS(io_getevents, long, raw_io_getevents)

struct sized_mask {
    const sigset_t *set;
    size_t size;
};

static long raw_io_pgetevents(unsigned long context, long least, long most, struct io_event *events,
                              const struct timespec *timeout, const struct sized_mask *mask) {
    const sigset_t *set = mask ? mask->set : NULL;
    if (set && mask->size != sizeof(uint64_t)) return edo__hook_fails(EINVAL);
    return RESULT(EDO__FILES->aio->get_events(context, least, most, events, timeout, set));
}
SYSCALL_AS(io_pgetevents, long, raw_io_pgetevents)

/* Linux cannot cancel a request on a file. */
static int raw_io_cancel(unsigned long context, const struct iocb *block) {
    return edo__hook_fails(block ? EINVAL : EFAULT);
}
SYSCALL_AS(io_cancel, int, raw_io_cancel)

/* Offsets have 64 bits anyway. */
HOOK_ALIAS(STRONG, pread64, pread);
SYSCALL(pread64)
HOOK_ALIAS(STRONG, preadv64, preadv);
HOOK_ALIAS(WEAK, preadv64v2, preadv2);
HOOK_ALIAS(WEAK, __pread64_chk, __pread_chk);
HOOK_ALIAS(STRONG, pwrite64, pwrite);
SYSCALL(pwrite64)
HOOK_ALIAS(STRONG, pwritev64, pwritev);
HOOK_ALIAS(WEAK, pwritev64v2, pwritev2);
HOOK_ALIAS(WEAK, sendfile64, sendfile);

/* Older names that glibc still exports. */
HOOK_ALIAS(WEAK, __read, read);
HOOK_ALIAS(WEAK, __write, write);
HOOK_ALIAS(WEAK, __pread64, pread);
HOOK_ALIAS(WEAK, __pwrite64, pwrite);

HOOK_FILE(transfers, read);
