/* A boot's resource limits. RLIMIT_NOFILE takes effect, and the others are only recorded. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/process.h"

/* As for an ordinary user's process on a machine with 16 GiB. */
static struct rlimit limit_at_boot(int resource) {
    enum { MIB = 1 << 20, PROCESSES = 63000, QUEUED_BYTES = 819200 };
    switch (resource) {
    case RLIMIT_STACK: return (struct rlimit){(rlim_t)8 * MIB, RLIM_INFINITY};
    case RLIMIT_CORE: return (struct rlimit){0, RLIM_INFINITY};
    case RLIMIT_MEMLOCK: return (struct rlimit){(rlim_t)8 * MIB, (rlim_t)8 * MIB};
    case RLIMIT_NPROC:
    case RLIMIT_SIGPENDING: return (struct rlimit){PROCESSES, PROCESSES};
    case RLIMIT_MSGQUEUE: return (struct rlimit){QUEUED_BYTES, QUEUED_BYTES};
    case RLIMIT_NICE:
    case RLIMIT_RTPRIO: return (struct rlimit){0, 0};
    default: return (struct rlimit){RLIM_INFINITY, RLIM_INFINITY};
    }
}

static struct rlimit *recorded_limit(int resource) {
    assert(resource != RLIMIT_NOFILE);
    struct edo__process *process = edo__process_of(edo__world.node);
    if (!process->limits) {
        process->limits = edo__sim_alloc(RLIM_NLIMITS * sizeof *process->limits);
        for (int i = 0; i < RLIM_NLIMITS; i++) process->limits[i] = limit_at_boot(i);
    }
    return &process->limits[resource];
}

int edo__prlimit(int resource, const struct rlimit *wanted, struct rlimit *old) {
    if (resource < 0 || resource >= RLIM_NLIMITS) return -EINVAL;
    struct edo__descriptors *descriptors = &edo__world.node->descriptors;
    struct rlimit of_descriptors = {descriptors->soft_limit, descriptors->hard_limit};
    struct rlimit *limit = resource == RLIMIT_NOFILE ? &of_descriptors : recorded_limit(resource);
    struct rlimit before = *limit;
    if (wanted && wanted->rlim_cur > wanted->rlim_max) return -EINVAL;
    if (wanted && wanted->rlim_max > before.rlim_max) return -EPERM; /* no CAP_SYS_RESOURCE */
    if (wanted) *limit = *wanted;
    if (old) *old = before;
    assert(of_descriptors.rlim_max <= EDO_MAX_DESCRIPTORS);
    descriptors->soft_limit = (uint32_t)of_descriptors.rlim_cur;
    descriptors->hard_limit = (uint32_t)of_descriptors.rlim_max;
    return 0;
}
