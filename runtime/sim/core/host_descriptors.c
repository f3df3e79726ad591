/* Places real descriptors, and finds room for them. */
#include "runtime/sim/core/host_descriptors.h"

#include "libc-hooks/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

int edo__host_descriptor_hide(int descriptor) {
    assert(!edo__io_is_simulated());
    if (descriptor >= EDO__FIRST_SIMULATED) return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, EDO__FIRST_SIMULATED);
    if (moved < 0) return descriptor;
    close(descriptor);
    return moved;
}

size_t edo__host_descriptors_free(int from, size_t enough) {
    assert(!edo__io_is_simulated());
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    size_t count = 0;
    for (int descriptor = from; count < enough && (rlim_t)descriptor < limit.rlim_cur; descriptor++)
        count += fcntl(descriptor, F_GETFD) < 0;
    return count;
}

bool edo__host_descriptors_raise_limit(void) {
    assert(!edo__io_is_simulated());
    struct rlimit limit = {0};
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max &&
           setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0;
}

void edo__host_descriptors_prepare_restart(void) {
    enum { SPARE = 64 };
    int lowest_free = open("/", O_PATH | O_CLOEXEC);
    if (lowest_free >= 0) close(lowest_free);
    if (lowest_free < 0 || lowest_free > getdtablesize() / 2 - SPARE)
        edo__host_descriptors_raise_limit();
}
