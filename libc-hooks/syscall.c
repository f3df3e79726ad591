/* syscall(2): finds what a number stands for among the entries that the other files of hooks
 * define. A number that nothing here knows fails the run. */
#include "libc-hooks/descriptors.h"
#include "libc-hooks/hook.h"
#include "libc-hooks/locks.h"

#include <linux/futex.h>
#include <stdarg.h>

enum { MAX_ARGUMENTS = 6 };

/* The last of Linux 6.1 on all architectures. Many later calls take paths, and their callers must
 * expect a kernel without them, so those give ENOSYS. */
enum { LAST_KNOWN = 450 };

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern const struct edo__syscall __start_edo_hook_syscalls[], __stop_edo_hook_syscalls[];

static const struct edo__syscall *find(long number) {
    for (const struct edo__syscall *entry = __start_edo_hook_syscalls;
         entry != __stop_edo_hook_syscalls; entry++) {
        assert(!entry->hook != !entry->refusal); /* padding in the section would have neither */
        if (entry->number == number) return entry;
    }
    return NULL;
}

const char *edo__syscall_name(long number) {
    const struct edo__syscall *entry = find(number);
    return entry ? entry->name : number == SYS_futex ? "futex" : NULL;
}

static bool is_io(long number) {
    const struct edo__syscall *entry = find(number);
    return entry && entry->hook && !entry->even_on_host;
}

/* These concern only the address space or the real thread, and allocators, unwinders and the like
 * need them. */
static bool reaches_kernel(long number) {
    static const int numbers[] = {
        SYS_brk,
        SYS_membarrier,
        SYS_mincore,
        SYS_rt_sigprocmask,
        SYS_sched_get_priority_max,
        SYS_sched_get_priority_min,
        X86_64_ONLY(SYS_arch_prctl)
    };
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        if (numbers[i] == number) return true;
    }
    return false;
}

/* A kernel may be built without these, so their callers have another way. */
static bool is_absent(long number) {
    static const int numbers[] = {SYS_get_mempolicy,
                                  SYS_set_mempolicy,
                                  SYS_mbind,
                                  SYS_migrate_pages,
                                  SYS_move_pages,
                                  SYS_rseq,
                                  SYS_perf_event_open,
                                  SYS_futex_waitv,
                                  SYS_kcmp,
                                  SYS_userfaultfd,
                                  SYS_add_key,
                                  SYS_request_key,
                                  SYS_keyctl,
                                  SYS_landlock_create_ruleset};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        if (numbers[i] == number) return true;
    }
    return number < 0 || number > LAST_KNOWN;
}

/* False if the call is to reach the kernel. */
static bool simulate(const void *caller, long number, const long *arg, long *result) {
    if (number == SYS_futex) { /* a wake that finds no task may be for a thread outside the run */
        *result = RESULT(edo__futex(caller, arg));
        return *result != 0 || (arg[1] & FUTEX_CMD_MASK) != FUTEX_WAKE;
    }
    const struct edo__syscall *entry = find(number);
    if (!edo__io_is_simulated() && !(entry && entry->even_on_host)) return false;
    if (!entry) {
        if (reaches_kernel(number)) return false;
        char what[32];
        (void)snprintf(what, sizeof what, "syscall(%ld)", number);
        if (!is_absent(number)) edo__hooks->not_simulated(what);
        *result = edo__hook_fails(ENOSYS);
        return true;
    }
    if (!entry->hook) {
        edo__hooks->not_simulated(entry->refusal);
        return false;
    }
    /* Both architectures pass these arguments in registers, and a callee ignores the spare ones. */
    long raw = ((long (*)(long, ...))entry->hook)(arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
    *result = entry->returns_int ? (int)raw : raw;
    return true;
}

/* Like libc's, it reads six arguments however many were passed. */
__attribute__((no_sanitize_address)) HOOK(WEAK, long, syscall, long number, ...) {
    long arg[MAX_ARGUMENTS];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < MAX_ARGUMENTS; i++) arg[i] = va_arg(arguments, long);
    va_end(arguments);
    long result = 0;
    LIBC_CALL(edo__io_is_simulated() && is_io(number));
    if (edo__hooks && simulate(__builtin_return_address(0), number, arg, &result)) return result;
    return REAL(syscall)(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
}

HOOK_FILE(syscall, syscall);
