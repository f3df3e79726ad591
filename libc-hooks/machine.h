/* What a node's kernel would say of its machine, and what it would keep for a boot's threads. */
#ifndef EDO_LIBC_HOOKS_MACHINE_H
#define EDO_LIBC_HOOKS_MACHINE_H

#include "libc-hooks/threads.h"
#include "libc-hooks/users.h"

#include <sched.h>

struct edo__machine {
    const char *name;
    unsigned cpus;
    unsigned threads; /* its workers, and the simulated ones that have not ended */
    uint64_t memory;  /* in bytes */
    uint32_t id;
};

/* Of a worker, a pool thread or a simulated thread. They are recorded, and steer nothing. */
struct edo__thread_settings {
    cpu_set_t affinity; /* never empty, and within the machine's CPUs */
    int nice, policy, priority, io_priority;
    char name[EDO__THREAD_NAME_SIZE]; /* a simulated thread's is its task's instead */
};

enum { EDO__DUMPABLE, EDO__KEEPCAPS, EDO__RECORDED_CONTROLS = 7 };
enum { EDO__LAST_CAPABILITY = 40 }; /* in Linux 6.1 */

/* All zero at a boot. */
struct edo__process_settings {
    bool leads_group, leads_session;
    uint64_t interrupting_signals; /* by siginterrupt, for later calls of signal */
    struct edo__control {
        bool is_set;
        long value;
    } controls[EDO__RECORDED_CONTROLS]; /* of prctl */
};

/* All are of the running node. A pointer lasts until the next call. */
struct edo__machine_hooks {
    struct edo__machine (*describe)(void);
    struct edo__process_settings *(*process)(void);
    struct edo__credentials *(*credentials)(void);
    void (*store_groups)(const gid_t *groups, size_t count); /* copies them into those */
    /* NULL if the boot has no thread of that number, as edo__thread_number gives it. */
    struct edo__thread_settings *(*thread)(int number);
};

/* Leaves only the machine's CPUs in the set, and tells whether any is left. */
static inline bool edo__restrict_affinity(cpu_set_t *set, unsigned cpus) {
    for (size_t cpu = cpus; cpu < CPU_SETSIZE; cpu++) CPU_CLR(cpu, set);
    return CPU_COUNT(set) > 0;
}

#endif
