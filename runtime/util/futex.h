/* futex(2) on a 32-bit word that is private to this process.
 *
 * These enter the kernel directly, and not through syscall(3), which sets errno and which the
 * simulator hooks. So they touch no thread-local variable, and are safe in a signal handler.
 *
 * No header may include this one: some builds of liburing clash with linux/futex.h. */
#ifndef EDO_RUNTIME_UTIL_FUTEX_H
#define EDO_RUNTIME_UTIL_FUTEX_H

#include "runtime/util/base.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Makes a system call, and drops its result. */
EDO__INLINE void edo__raw_syscall(long number, long a, long b, long c, long d, long e, long f) {
#ifdef EDO__LIBC_SYSCALL /* in tests/lockfree/, where the simulator is the kernel */
    int saved_errno = errno;
    syscall(number, a, b, c, d, e, f);
    errno = saved_errno;
#elif defined __x86_64__
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
#else
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
#endif
}

/* Sleeps if the word equals expected. It may return early, so call it in a loop. */
EDO__INLINE void edo__futex_wait(const void *word, uint32_t expected) {
    edo__raw_syscall(SYS_futex, (long)word, FUTEX_WAIT_PRIVATE, expected, 0, 0, 0);
}

/* The same, but no longer than `until` on CLOCK_MONOTONIC, which may be EDO_FOREVER. */
EDO__INLINE void edo__futex_wait_until(const void *word, uint32_t expected, edo_instant until) {
    struct timespec at = edo__timespec_of(until);
    edo__raw_syscall(SYS_futex, (long)word, FUTEX_WAIT_BITSET_PRIVATE, expected,
                     until == EDO_FOREVER ? 0 : (long)&at, 0, FUTEX_BITSET_MATCH_ANY);
}

/* Wakes every thread that sleeps on the word. The word's memory may have been freed already. */
EDO__INLINE void edo__futex_wake(const void *word) {
    edo__raw_syscall(SYS_futex, (long)word, FUTEX_WAKE_PRIVATE, INT32_MAX, 0, 0, 0);
}

#endif
