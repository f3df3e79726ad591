/* The hooks for a thread's CPUs, policy and priorities. */
#include "libc-hooks/descriptors.h"
#include "libc-hooks/hook.h"
#include "libc-hooks/machine.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* 0 stands for the caller. NULL if the node has no such thread. */
static struct edo__thread_settings *by_id(pid_t id) {
    if (id != 0 && id < EDO__SIMULATED_PID) return NULL;
    return edo__hooks->machine->thread(id ? id - EDO__SIMULATED_PID : edo__thread_number());
}

static struct edo__thread_settings *by_handle(pthread_t thread) {
    return edo__hooks->machine->thread(edo__thread_number_of(thread));
}

/* ---- CPUs. The static functions of this file give a result or a negative errno. ---- */

/* Gives the size of the kernel's mask. */
static int get_affinity(const struct edo__thread_settings *thread, size_t size, void *out) {
    size_t own_size = CPU_ALLOC_SIZE(edo__hooks->machine->describe().cpus);
    assert(own_size <= sizeof thread->affinity);
    if (size < own_size || size % sizeof(long)) return -EINVAL;
    if (!thread) return -ESRCH;
    if (!out) return -EFAULT;
    memcpy(out, &thread->affinity, own_size);
    return (int)own_size;
}

static int get_padded_affinity(const struct edo__thread_settings *thread, size_t size, void *out) {
    int filled = get_affinity(thread, size, out);
    if (filled < 0) return filled;
    memset((char *)out + filled, 0, size - (size_t)filled);
    return 0;
}

static int set_affinity(struct edo__thread_settings *thread, size_t size, const void *given) {
    if (!given && size > 0) return -EFAULT;
    if (!thread) return -ESRCH;
    cpu_set_t set = {0};
    if (size > 0) memcpy(&set, given, size < sizeof set ? size : sizeof set);
    if (!edo__restrict_affinity(&set, edo__hooks->machine->describe().cpus)) return -EINVAL;
    thread->affinity = set;
    return 0;
}

HOOK(STRONG, int, sched_getaffinity, pid_t id, size_t size, void *out) {
    UNHOOKED_FOR_SANITIZERS();
    if (!edo__io_is_simulated()) return REAL(sched_getaffinity)(id, size, out);
    return RESULT(get_padded_affinity(by_id(id), size, out));
}

static int raw_sched_getaffinity(pid_t id, unsigned size, void *out) {
    return RESULT(get_affinity(by_id(id), size, out));
}
SYSCALL_AS(sched_getaffinity, int, raw_sched_getaffinity)

HOOK(WEAK, int, sched_setaffinity, pid_t id, size_t size, const void *set) {
    if (!edo__io_is_simulated()) return REAL(sched_setaffinity)(id, size, set);
    return RESULT(set_affinity(by_id(id), size, set));
}
SYSCALL(sched_setaffinity)

HOOK(STRONG, int, pthread_getaffinity_np, pthread_t thread, size_t size, void *out) {
    if (!edo__io_is_simulated()) return REAL(pthread_getaffinity_np)(thread, size, out);
    return -get_padded_affinity(by_handle(thread), size, out);
}

HOOK(WEAK, int, pthread_setaffinity_np, pthread_t thread, size_t size, const void *set) {
    if (!edo__io_is_simulated()) return REAL(pthread_setaffinity_np)(thread, size, set);
    return -set_affinity(by_handle(thread), size, set);
}

/* Threads are dealt out over the CPUs that they may use, so worker n is on CPU n until it asks. */
HOOK(WEAK, int, sched_getcpu, void) {
    if (!edo__io_is_simulated()) return REAL(sched_getcpu)();
    const cpu_set_t *allowed = &by_id(0)->affinity;
    assert(CPU_COUNT(allowed) > 0);
    int skip = edo__thread_number() % EDO__FIRST_WORKER % CPU_COUNT(allowed);
    size_t cpu = 0;
    while (!CPU_ISSET(cpu, allowed) || skip-- > 0) cpu++;
    return (int)cpu;
}

HOOK(WEAK, int, getcpu, unsigned *cpu, unsigned *numa_node) {
    if (!edo__io_is_simulated()) return REAL(getcpu)(cpu, numa_node);
    if (cpu) *cpu = (unsigned)edo__hook_sched_getcpu();
    if (numa_node) *numa_node = 0;
    return 0;
}
SYSCALL(getcpu)

/* ---- Policies ---- */

static int set_policy(struct edo__thread_settings *thread, int policy,
                      const struct sched_param *params) {
    enum { HIGHEST = 99 };
    if (!params) return -EINVAL;
    if (!thread) return -ESRCH;
    int kind = policy & ~SCHED_RESET_ON_FORK, priority = params->sched_priority;
    bool is_valid =
        kind == SCHED_FIFO || kind == SCHED_RR
            ? priority >= 1 && priority <= HIGHEST
            : priority == 0 && (kind == SCHED_OTHER || kind == SCHED_BATCH || kind == SCHED_IDLE);
    if (!is_valid) return -EINVAL;
    thread->policy = policy;
    thread->priority = priority;
    return 0;
}

static int set_priority(struct edo__thread_settings *thread, const struct sched_param *params) {
    return set_policy(thread, thread ? thread->policy : 0, params);
}

/* Gives the policy. */
static int get_policy(const struct edo__thread_settings *thread, struct sched_param *out) {
    if (!out) return -EINVAL;
    if (!thread) return -ESRCH;
    out->sched_priority = thread->priority;
    return thread->policy;
}

HOOK(WEAK, int, sched_setscheduler, pid_t id, int policy, const struct sched_param *params) {
    if (!edo__io_is_simulated()) return REAL(sched_setscheduler)(id, policy, params);
    return RESULT(set_policy(by_id(id), policy, params));
}
SYSCALL(sched_setscheduler)

HOOK(WEAK, int, sched_getscheduler, pid_t id) {
    if (!edo__io_is_simulated()) return REAL(sched_getscheduler)(id);
    return RESULT(get_policy(by_id(id), &(struct sched_param){0}));
}
SYSCALL(sched_getscheduler)

HOOK(WEAK, int, sched_setparam, pid_t id, const struct sched_param *params) {
    if (!edo__io_is_simulated()) return REAL(sched_setparam)(id, params);
    return RESULT(set_priority(by_id(id), params));
}
SYSCALL(sched_setparam)

HOOK(STRONG, int, sched_getparam, pid_t id, struct sched_param *out) {
    if (!edo__io_is_simulated()) return REAL(sched_getparam)(id, out);
    return RESULT(get_policy(by_id(id), out)) < 0 ? -1 : 0;
}
SYSCALL(sched_getparam)

HOOK_ALIAS(WEAK, __sched_setscheduler, sched_setscheduler);
HOOK_ALIAS(WEAK, __sched_getscheduler, sched_getscheduler);
HOOK_ALIAS(WEAK, __sched_getparam, sched_getparam);

HOOK(WEAK, int, sched_rr_get_interval, pid_t id, struct timespec *out) {
    enum { SLICE = 100 * 1000 * 1000 };
    if (!edo__io_is_simulated()) return REAL(sched_rr_get_interval)(id, out);
    int policy = edo__hook_sched_getscheduler(id);
    if (policy < 0) return -1;
    if (!out) return edo__hook_fails(EFAULT);
    *out = (struct timespec){0, (policy & ~SCHED_RESET_ON_FORK) == SCHED_FIFO ? 0 : SLICE};
    return 0;
}
SYSCALL(sched_rr_get_interval)

HOOK(WEAK, int, pthread_setschedparam, pthread_t thread, int policy,
     const struct sched_param *params) {
    if (!edo__io_is_simulated()) return REAL(pthread_setschedparam)(thread, policy, params);
    return -set_policy(by_handle(thread), policy, params);
}

HOOK(WEAK, int, pthread_setschedprio, pthread_t thread, int priority) {
    if (!edo__io_is_simulated()) return REAL(pthread_setschedprio)(thread, priority);
    return -set_priority(by_handle(thread), &(struct sched_param){priority});
}

HOOK(STRONG, int, pthread_getschedparam, pthread_t thread, int *policy, struct sched_param *out) {
    if (!edo__io_is_simulated()) return REAL(pthread_getschedparam)(thread, policy, out);
    int rc = get_policy(by_handle(thread), out);
    if (rc >= 0) *policy = rc;
    return rc < 0 ? -rc : 0;
}

/* Functions since glibc 2.41. Their callers fall back on those above, as for an old kernel. */
#define ABSENT(name)                                                          \
    HOOK(WEAK, int, name, long a, long b, long c, long d) {                   \
        return edo__io_is_simulated() ? edo__hook_fails(ENOSYS)               \
                                      : (int)syscall(SYS_##name, a, b, c, d); \
    }                                                                         \
    SYSCALL(name)

/* clang-format off */
ABSENT(sched_getattr)
ABSENT(sched_setattr)
/* clang-format on */

/* ---- Nice values ---- */

enum { LEAST_NICE = -20, MOST_NICE = 19 };

static int clamp_nice(long value) {
    return value < LEAST_NICE ? LEAST_NICE : value > MOST_NICE ? MOST_NICE : (int)value;
}

/* A group or a user stands for the caller. Sets errno if it gives NULL. */
static struct edo__thread_settings *by_kind(int kind, id_t id) {
    if (kind != PRIO_PROCESS && kind != PRIO_PGRP && kind != PRIO_USER) {
        errno = EINVAL;
        return NULL;
    }
    bool is_own_group = kind == PRIO_PGRP && (pid_t)id == HOOK_OF(getpgrp)();
    struct edo__thread_settings *thread = by_id(is_own_group ? 0 : (pid_t)id);
    if (!thread) errno = ESRCH;
    return thread;
}

HOOK(WEAK, int, getpriority, int kind, id_t id) {
    if (!edo__io_is_simulated()) return REAL(getpriority)(kind, id);
    const struct edo__thread_settings *thread = by_kind(kind, id);
    return thread ? thread->nice : -1;
}

/* The kernel's result is never negative. */
static int raw_getpriority(int kind, id_t id) {
    const struct edo__thread_settings *thread = by_kind(kind, id);
    return thread ? MOST_NICE + 1 - thread->nice : -1;
}
SYSCALL_AS(getpriority, int, raw_getpriority)

HOOK(WEAK, int, setpriority, int kind, id_t id, int value) {
    if (!edo__io_is_simulated()) return REAL(setpriority)(kind, id, value);
    struct edo__thread_settings *thread = by_kind(kind, id);
    if (thread) thread->nice = clamp_nice(value);
    return thread ? 0 : -1;
}
SYSCALL(setpriority)

HOOK(WEAK, int, nice, int increment) {
    if (!edo__io_is_simulated()) return REAL(nice)(increment);
    struct edo__thread_settings *thread = by_id(0);
    return thread->nice = clamp_nice((long)thread->nice + increment);
}

/* These two count their kinds from 1. */
static int raw_ioprio_get(int kind, id_t id) {
    const struct edo__thread_settings *thread = by_kind(kind > 0 ? kind - 1 : -1, id);
    return thread ? thread->io_priority : -1;
}
SYSCALL_AS(ioprio_get, int, raw_ioprio_get)

static int raw_ioprio_set(int kind, id_t id, int value) {
    enum { CLASS_SHIFT = 13, CLASSES = 4 };
    if ((unsigned)value >> CLASS_SHIFT >= CLASSES) return edo__hook_fails(EINVAL);
    struct edo__thread_settings *thread = by_kind(kind > 0 ? kind - 1 : -1, id);
    if (thread) thread->io_priority = value;
    return thread ? 0 : -1;
}
SYSCALL_AS(ioprio_set, int, raw_ioprio_set)

HOOK_FILE(scheduling, sched_getcpu);
