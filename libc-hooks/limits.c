/* The hooks that read and set the process's resource limits. */
#include "libc-hooks/descriptors.h"
#include "libc-hooks/hook.h"

#include <limits.h>
#include <unistd.h>

/* ASan sets limits before it has mapped its shadow memory. So the way to the kernel is not
 * instrumented, and does not pass through REAL(), which is. */
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "undefined")))

UNINSTRUMENTED static int ask_kernel(pid_t pid, int resource, const struct rlimit *wanted,
                                     struct rlimit *old) {
#ifdef __x86_64__
    register long result __asm__("rax") = SYS_prlimit64;
    register struct rlimit *fourth __asm__("r10") = old;
    __asm__ volatile("syscall"
                     : "+r"(result)
                     : "D"((long)pid), "S"((long)resource), "d"(wanted), "r"(fourth)
                     : "rcx", "r11", "memory");
#else
    register long number __asm__("x8") = SYS_prlimit64;
    register long result __asm__("x0") = pid;
    register long second __asm__("x1") = resource;
    register const struct rlimit *third __asm__("x2") = wanted;
    register struct rlimit *fourth __asm__("x3") = old;
    __asm__ volatile("svc 0"
                     : "+r"(result)
                     : "r"(number), "r"(second), "r"(third), "r"(fourth)
                     : "memory");
#endif
    int rc = (int)result;
    if (rc < 0) errno = -rc;
    return rc < 0 ? -1 : 0;
}

static int ask_in_run(const void *caller, pid_t pid, int resource, const struct rlimit *wanted,
                      struct rlimit *old) {
    bool is_own = pid == 0 || pid >= EDO__SIMULATED_PID; /* or one of its threads' ids */
    if (!edo__io_is_simulated() || (edo__sanitizer_count && edo__is_in_sanitizer(caller)))
        return ask_kernel(is_own ? 0 : pid, resource, wanted, old);
    if (!is_own) edo__hooks->not_simulated("prlimit for another process");
    return RESULT(edo__hooks->descriptors->prlimit(resource, wanted, old));
}

#define ASK(...) \
    (edo__hooks ? ask_in_run(__builtin_return_address(0), __VA_ARGS__) : ask_kernel(__VA_ARGS__))

#define UNINSTRUMENTED_HOOK(name, ...)                \
    UNINSTRUMENTED int edo__hook_##name(__VA_ARGS__); \
    HOOK(WEAK, int, name, __VA_ARGS__)

UNINSTRUMENTED_HOOK(prlimit, pid_t pid, int resource, const struct rlimit *wanted,
                    struct rlimit *old) {
    return ASK(pid, resource, wanted, old);
}
SYSCALL_AS(prlimit64, int, edo__hook_prlimit)

/* glibc makes these two with prlimit64, to which NULL means "neither". */
UNINSTRUMENTED_HOOK(getrlimit, int resource, struct rlimit *out) {
    return ASK(0, resource, NULL, out);
}
SYSCALL(getrlimit)

UNINSTRUMENTED_HOOK(setrlimit, int resource, const struct rlimit *wanted) {
    return ASK(0, resource, wanted, NULL);
}
SYSCALL(setrlimit)

HOOK_ALIAS(WEAK, prlimit64, prlimit);
HOOK_ALIAS(WEAK, getrlimit64, getrlimit);
HOOK_ALIAS(WEAK, setrlimit64, setrlimit);

HOOK(WEAK, int, getdtablesize, void) {
    if (!edo__io_is_simulated()) return REAL(getdtablesize)();
    struct rlimit limit = {0};
    edo__hook_getrlimit(RLIMIT_NOFILE, &limit);
    assert(limit.rlim_cur <= INT_MAX);
    return (int)limit.rlim_cur;
}

HOOK_FILE(limits, getrlimit);
