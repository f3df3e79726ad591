/* How a hook is defined, and how it reaches the function that it hides. */
#ifndef EDO_LIBC_HOOKS_HOOK_H
#define EDO_LIBC_HOOKS_HOOK_H

#include "libc-hooks/hooks.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/types.h>

/* Only the symbol has libc's name. That keeps it clear of the headers' fortified inlines, their
 * 64-bit aliases, and promises such as nonnull that the kernel does not hold callers to. */
#define HOOK(type, name, ...)                                                                 \
    __attribute__((visibility("default"))) type edo__hook_##name(__VA_ARGS__) __asm__(#name); \
    type edo__hook_##name(__VA_ARGS__)

#define REAL(name)                                                        \
    __extension__({                                                       \
        static _Atomic(void *) known;                                     \
        /* Relaxed: every thread would find the same address. */          \
        void *found = atomic_load_explicit(&known, memory_order_relaxed); \
        if (!found) {                                                     \
            found = edo__hooks_find_real("__interceptor_" #name, #name);  \
            atomic_store_explicit(&known, found, memory_order_relaxed);   \
        }                                                                 \
        (__typeof__(&edo__hook_##name))found;                             \
    })

void *edo__hooks_find_real(const char *interceptor, const char *name);

static inline int edo__hook_fails(int error) {
    errno = error;
    return -1;
}

/* One from each file. The check of the link names them all, which also pulls the files in. */
extern const void *const edo__clock_hook,
    *const edo__entropy_hook, *const edo__escape_hook, *const edo__process_hook,
                                                           *const edo__signal_hook,
                                                               *const edo__syscall_hook;

/* Beyond any real one, so that a signal sent to it can hit no other process. */
enum { EDO__SIMULATED_PID = (1 << 22) + 2 };

#endif
