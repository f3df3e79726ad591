/* The hooks that give random bytes. */
#include "libc-hooks/hook.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

/* The most that one call gives. Older kernels have this limit, so callers must expect it. */
enum { MAX_BYTES = (1 << 25) - 1, MAX_GETENTROPY = 256 };

static ssize_t fill(const char *call, void *buffer, size_t size) {
    if (!buffer && size > 0) return edo__hook_fails(EFAULT);
    if (size > MAX_BYTES) size = MAX_BYTES;
    edo__hooks->entropy(call, buffer, size);
    return (ssize_t)size;
}

HOOK(STRONG, ssize_t, getrandom, void *buffer, size_t size, unsigned flags) {
    if (!edo__hooks) return REAL(getrandom)(buffer, size, flags);
    const unsigned exclusive = GRND_RANDOM | GRND_INSECURE;
    if ((flags & ~(GRND_NONBLOCK | exclusive)) || (flags & exclusive) == exclusive)
        return edo__hook_fails(EINVAL);
    return fill(flags & GRND_INSECURE ? NULL : "getrandom", buffer, size);
}
SYSCALL_EVEN_ON_HOST(getrandom)

HOOK(WEAK, int, getentropy, void *buffer, size_t size) {
    if (!edo__hooks) return REAL(getentropy)(buffer, size);
    if (size > MAX_GETENTROPY) return edo__hook_fails(EIO);
    return fill("getentropy", buffer, size) < 0 ? -1 : 0;
}

HOOK(WEAK, void, arc4random_buf, void *buffer, size_t size) {
    if (edo__hooks)
        edo__hooks->entropy("arc4random_buf", buffer, size);
    else
        REAL(arc4random_buf)(buffer, size);
}

static uint64_t random_u64(const char *call) {
    uint64_t bits = 0;
    edo__hooks->entropy(call, &bits, sizeof bits);
    return bits;
}

HOOK(WEAK, uint32_t, arc4random, void) {
    return edo__hooks ? (uint32_t)random_u64("arc4random") : REAL(arc4random)();
}

HOOK(WEAK, uint32_t, arc4random_uniform, uint32_t bound) {
    if (!edo__hooks) return REAL(arc4random_uniform)(bound);
    return (uint32_t)(random_u64("arc4random_uniform") % (bound ? bound : 1));
}

/* C++'s random_device, for which libstdc++ would ask the CPU. */
unsigned edo__random_device_value(void) {
    return edo__hooks ? (unsigned)random_u64("std::random_device") : edo__hook_arc4random();
}

HOOK(OPTIONAL, unsigned, _ZNSt13random_device9_M_getvalEv, void *device) {
    return edo__hooks ? edo__random_device_value() : REAL(_ZNSt13random_device9_M_getvalEv)(device);
}

/* ---- The devices ---- */

static const char device_call[] = "a read of /dev/urandom or /dev/random";

static bool is_random_device(const struct stat *status) {
    return S_ISCHR(status->st_mode) &&
           (status->st_rdev == makedev(1, 8) || status->st_rdev == makedev(1, 9));
}

/* Asking at each read also catches a descriptor that was opened before the run, or duplicated. */
bool edo__is_random_device(int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) == 0 && is_random_device(&status);
}

bool edo__names_random_device(const char *path) {
    struct stat status;
    int saved_errno = errno;
    bool found = stat(path, &status) == 0;
    errno = saved_errno;
    return found && is_random_device(&status);
}

ssize_t edo__read_random_device(const struct iovec *parts, int count) {
    ssize_t total = 0;
    for (int i = 0; i < count; i++) {
        ssize_t size = fill(device_call, parts[i].iov_base, parts[i].iov_len);
        if (size < 0) return size;
        total += size;
        if ((size_t)size < parts[i].iov_len) break;
    }
    return total;
}

/* glibc's streams read without passing the hooks, so a stream on a device comes from fopencookie.
 */

static ssize_t stream_read(void *descriptor, char *buffer, size_t size) {
    if (edo__hooks) return fill(device_call, buffer, size);
    return read((int)(intptr_t)descriptor, buffer, size);
}

/* The descriptor is real, whatever its number means to a node. */
static int stream_close(void *descriptor) {
    const struct edo__hooks *hooks = edo__hooks;
    edo__hooks = NULL;
    int rc = close((int)(intptr_t)descriptor);
    edo__hooks = hooks;
    return rc;
}

FILE *edo__random_device_stream(int descriptor) {
    if (descriptor < 0) return NULL;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    FILE *stream = fopencookie((void *)(intptr_t)descriptor, "r",
                               (cookie_io_functions_t){.read = stream_read, .close = stream_close});
    if (stream)
        stream->_fileno = descriptor; /* C++'s ifstream reads from fileno() */
    else
        close(descriptor);
    /* Unbuffered outside a run, or a later run would read real bytes from the buffer. */
    if (stream && !edo__hooks) (void)setvbuf(stream, NULL, _IONBF, 0);
    return stream;
}

HOOK_FILE(entropy, getrandom);
