/* The hooks that start, end and ask about threads.
 *
 * A simulated thread has a pthread_t that glibc knows, so pthread_self, keys' values, cleanup
 * handlers and the attribute calls need no hook. */
#include "libc-hooks/hook.h"
#include "libc-hooks/machine.h"
#include "libc-hooks/signals.h"

#include "libc-hooks/sync.h"
#include "libc-hooks/threads.h"

#include <string.h>

/* ---- Starting ---- */

HOOK(STRONG, int, pthread_create, pthread_t *out, const pthread_attr_t *how,
     void *(*routine)(void *), void *arg) {
    if (!edo__hooks) return REAL(pthread_create)(out, how, routine, arg);
    SYNC_CALL(pthread_create);
    struct edo__thread_params params = {"pthread_create", .routine = routine, .arg = arg};
    int state = PTHREAD_CREATE_JOINABLE;
    int inherits = PTHREAD_INHERIT_SCHED;
    sigset_t blocked;
    cpu_set_t affinity;
    struct sched_param priority;
    if (how) {
        pthread_attr_getdetachstate(how, &state);
        pthread_attr_getstacksize(how, &params.stack_size);
        if (pthread_attr_getsigmask_np(how, &blocked) == 0) params.blocked = &blocked;
        /* Attributes that were given no CPUs have all. */
        if (pthread_attr_getaffinity_np(how, sizeof affinity, &affinity) == 0 &&
            CPU_COUNT(&affinity) < CPU_SETSIZE) {
            if (!edo__restrict_affinity(&affinity, edo__hooks->machine->describe().cpus))
                return EINVAL;
            params.affinity = &affinity;
        }
        pthread_attr_getinheritsched(how, &inherits);
        pthread_attr_getschedpolicy(how, &params.policy);
        pthread_attr_getschedparam(how, &priority);
        if (inherits == PTHREAD_EXPLICIT_SCHED) params.priority = &priority;
    }
    params.detached = state == PTHREAD_CREATE_DETACHED;
    return edo__hooks->threads->create(out, &params);
}

HOOK(WEAK, int, thrd_create, thrd_t *out, thrd_start_t routine, void *arg) {
    if (!edo__hooks) return REAL(thrd_create)(out, routine, arg);
    SYNC_CALL(thrd_create);
    struct edo__thread_params params = {"thrd_create", .c11_routine = routine, .arg = arg};
    return edo__thrd_result(edo__hooks->threads->create(out, &params));
}

/* ---- Ending ---- */

static int join_until(const struct edo__sync_call *call, pthread_t thread, void **result,
                      clockid_t clock, const struct timespec *time) {
    int64_t deadline = 0;
    if (!edo__abstime_to_deadline(clock, time, &deadline)) return EINVAL;
    return edo__hooks->threads->join(call, thread, result, deadline);
}

/* clang-format off */

SYNC_HOOK(STRONG, pthread_join, (pthread_t thread, void **result), (thread, result),
          edo__hooks->threads->join(call, thread, result, EDO__NO_DEADLINE))
SYNC_HOOK(STRONG, pthread_tryjoin_np, (pthread_t thread, void **result), (thread, result),
          edo__hooks->threads->join(call, thread, result, EDO__NO_WAIT))
SYNC_HOOK(STRONG, pthread_timedjoin_np, (pthread_t thread, void **result, const void *time),
          (thread, result, time), join_until(call, thread, result, CLOCK_REALTIME, time))
SYNC_HOOK(WEAK, pthread_clockjoin_np,
          (pthread_t thread, void **result, clockid_t clock, const void *time),
          (thread, result, clock, time), join_until(call, thread, result, clock, time))

/* clang-format on */

HOOK(WEAK, int, thrd_join, thrd_t thread, int *result) {
    if (!edo__hooks) return REAL(thrd_join)(thread, result);
    SYNC_CALL(thrd_join);
    void *pointer = NULL;
    int error = edo__hooks->threads->join(call, thread, &pointer, EDO__NO_DEADLINE);
    if (result && !error) *result = (int)(intptr_t)pointer;
    return edo__thrd_result(error);
}

HOOK(STRONG, int, pthread_detach, pthread_t thread) {
    return edo__hooks ? edo__hooks->threads->detach(thread) : REAL(pthread_detach)(thread);
}

HOOK(WEAK, int, thrd_detach, thrd_t thread) {
    if (!edo__hooks) return REAL(thrd_detach)(thread);
    return edo__thrd_result(edo__hooks->threads->detach(thread));
}

HOOK(STRONG, void, pthread_exit, void *result) {
    if (edo__hooks) edo__hooks->threads->before_thread_exit(result, __builtin_return_address(0));
    REAL(pthread_exit)(result);
    __builtin_unreachable(); /* which also tells ASan that the frames above will not return */
}

HOOK(WEAK, void, thrd_exit, int result) {
    edo__hook_pthread_exit((void *)(intptr_t)result); /* NOLINT(performance-no-int-to-ptr) */
}

/* C++ registers the destructor of each thread_local here. A worker's run when its node exits, but
 * for those of the test's first worker, whose objects are the real thread's. */
HOOK(WEAK, int, __cxa_thread_atexit_impl, void (*destructor)(void *), void *object, void *library) {
    const struct edo__thread_hooks *threads = edo__hooks ? edo__hooks->threads : NULL;
    struct edo__exit_handler handler = {.fn = destructor, .arg = object};
    if (threads && threads->at_thread_exit(handler)) return 0;
    if (!threads || !threads->is_per_node(object))
        return REAL(__cxa_thread_atexit_impl)(destructor, object, library);
    threads->at_exit(handler);
    return 0;
}

HOOK(WEAK, int, pthread_cancel, pthread_t thread) {
    if (edo__hooks) edo__hooks->escape("pthread_cancel", "have the thread watch a flag or a pipe");
    return REAL(pthread_cancel)(thread);
}

/* ---- Attributes ---- */

static bool get_info(pthread_t thread, struct edo__thread_info *out) {
    return edo__hooks && edo__hooks->threads->get_info(thread, out);
}

HOOK(WEAK, int, pthread_getattr_np, pthread_t thread, pthread_attr_t *out) {
    UNHOOKED_FOR_SANITIZERS();
    struct edo__thread_info info;
    if (!get_info(thread, &info)) return REAL(pthread_getattr_np)(thread, out);
    pthread_attr_init(out);
    if (info.stack) pthread_attr_setstack(out, info.stack, info.stack_size);
    if (info.detached) pthread_attr_setdetachstate(out, PTHREAD_CREATE_DETACHED);
    return 0;
}

/* NULL if the name is the host's. */
static char *name_of(pthread_t thread) {
    struct edo__thread_info info;
    if (get_info(thread, &info)) return info.name;
    if (!edo__io_is_simulated()) return NULL;
    struct edo__thread_settings *worker =
        edo__hooks->machine->thread(edo__thread_number_of(thread));
    return worker ? worker->name : NULL;
}

HOOK(STRONG, int, pthread_setname_np, pthread_t thread, const char *name) {
    char *own = name_of(thread);
    if (!own) return REAL(pthread_setname_np)(thread, name);
    if (strlen(name) >= EDO__THREAD_NAME_SIZE) return ERANGE;
    stpcpy(own, name);
    return 0;
}

HOOK(STRONG, int, pthread_getname_np, pthread_t thread, char *buffer, size_t size) {
    const char *own = name_of(thread);
    if (!own) return REAL(pthread_getname_np)(thread, buffer, size);
    if (size < EDO__THREAD_NAME_SIZE) return ERANGE;
    assert(strlen(own) < EDO__THREAD_NAME_SIZE);
    stpcpy(buffer, own);
    return 0;
}

/* ---- Signals ---- */

static void refuse_signal(const char *call, pthread_t thread, int number) {
    if (number != 0 && !pthread_equal(thread, pthread_self()) && get_info(thread, NULL))
        edo__hooks->escape(call, "this signal is the host's, so wake the thread with a condition "
                                 "variable or a pipe");
}

HOOK(STRONG, int, pthread_kill, pthread_t thread, int number) {
    if (edo__signal_is_simulated(number))
        return -edo__send_signal(edo__thread_number_of(thread), number, SI_TKILL);
    refuse_signal("pthread_kill", thread, number);
    return REAL(pthread_kill)(thread, number);
}

HOOK(WEAK, int, pthread_sigqueue, pthread_t thread, int number, union sigval value) {
    if (edo__signal_is_simulated(number))
        return -edo__hooks->signals->send(edo__thread_number_of(thread), number, SI_QUEUE, value);
    refuse_signal("pthread_sigqueue", thread, number);
    return REAL(pthread_sigqueue)(thread, number, value);
}

/* Only recorded: the run's one real thread needs its signal stack for the simulator's traps. */
HOOK(STRONG, int, sigaltstack, const stack_t *stack, stack_t *old) {
    UNHOOKED_FOR_SANITIZERS();
    enum { SMALLEST = 2048, AUTODISARM = INT_MIN }; /* the kernel's, on x86-64 */
    if (!edo__hooks) return REAL(sigaltstack)(stack, old);
    stack_t *own = edo__hooks->threads->signal_stack(), before = *own;
    int mode = stack ? stack->ss_flags & ~AUTODISARM : 0;
    if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE) return edo__hook_fails(EINVAL);
    if (mode == SS_DISABLE) {
        *own = (stack_t){0};
    } else if (stack) {
        if (stack->ss_size < SMALLEST) return edo__hook_fails(ENOMEM);
        *own = *stack;
        own->ss_flags &= AUTODISARM;
    }
    if (old) *old = before.ss_size ? before : (stack_t){.ss_flags = SS_DISABLE};
    return 0;
}
SYSCALL_EVEN_ON_HOST(sigaltstack)

HOOK_FILE(threads, pthread_create);
