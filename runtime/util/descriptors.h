/* Helpers for the process's real file descriptors, also in the simulator. */
#ifndef EDO_RUNTIME_UTIL_DESCRIPTORS_H
#define EDO_RUNTIME_UTIL_DESCRIPTORS_H

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

/* Opens /dev/null on each of descriptors 0 to 2 that is closed. Otherwise a socket or a pipe could
 * become descriptor 2, and receive the program's log. */
static inline void edo__fill_standard_descriptors(void) {
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0) (void)open("/dev/null", O_RDWR); /* takes the lowest */
    }
}

struct edo__sigpipe_guard {
    uint64_t before; /* the mask, as the kernel has it */
    bool was_pending;
};

/* These two surround a write of size bytes that may raise SIGPIPE, and discard that signal. result
 * is the write's count or negative errno. */
struct edo__sigpipe_guard edo__block_sigpipe(void);
void edo__unblock_sigpipe(const struct edo__sigpipe_guard *guard, ssize_t result, size_t size);

/* As write(2), but it gives a negative errno, and never -EINTR or SIGPIPE. */
ssize_t edo__write_nosigpipe(int descriptor, const void *data, size_t size);

#endif
