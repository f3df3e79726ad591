/* The calls that any kind of descriptor takes. Each gives a result or a negative errno. */
#ifndef EDO_LIBC_HOOKS_DESCRIPTORS_H
#define EDO_LIBC_HOOKS_DESCRIPTORS_H

#include "libc-hooks/hooks.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

/* Lower descriptors are real, but for the standard streams of a node other than the test's. It is
 * well below FD_SETSIZE, for select. A boot whose limit leaves no number from here on takes all
 * from 3 on for its own. */
enum { EDO__FIRST_SIMULATED = 256 };

/* In place of an offset: use and advance the file position. */
enum { EDO__AT_POSITION = -1 };

struct edo__descriptor_hooks {
    bool (*on_test_node)(void);
    bool (*has_low_numbers)(void);
    bool (*writes_to_log)(int descriptor);
    int (*prlimit)(int resource, const struct rlimit *wanted, struct rlimit *old);
    int (*close)(int descriptor);
    int (*close_range)(unsigned first, unsigned last);
    /* dup3(2). `to` is neither `descriptor` nor a real standard stream, which `descriptor` may be.
     */
    int (*duplicate_onto)(int descriptor, int to, int flags);
    ssize_t (*read)(int descriptor, const struct iovec *parts, int count, off_t offset);
    ssize_t (*write)(int descriptor, const struct iovec *parts, int count, off_t offset);
    /* For F_DUPFD and F_DUPFD_CLOEXEC it takes a standard stream too. */
    int (*fcntl)(int descriptor, int command, void *argument);
    int (*ioctl)(int descriptor, unsigned long request, void *argument);
    int (*fstat)(int descriptor, struct stat *out);
};

/* Whether a call that names a path or makes a descriptor goes to the simulation. */
static inline bool edo__io_is_simulated(void) {
    return edo__hooks && !edo__hooks->on_host();
}

/* The same for a call on a descriptor. */
static inline bool edo__is_simulated(int descriptor) {
    if (descriptor < 0 || !edo__io_is_simulated()) return false;
    if (descriptor <= 2) return !edo__hooks->descriptors->on_test_node();
    return descriptor >= EDO__FIRST_SIMULATED || edo__hooks->descriptors->has_low_numbers();
}

/* A write to the node's log is no point for a switch, so that printing never changes a run. */
static inline bool edo__write_may_wait(int descriptor) {
    return edo__is_simulated(descriptor) && !edo__hooks->descriptors->writes_to_log(descriptor);
}

/* Whether a node's call names a descriptor of the host's. */
static inline bool edo__is_hosts(int descriptor) {
    return descriptor >= 0 && edo__io_is_simulated() && !edo__is_simulated(descriptor);
}

#endif
