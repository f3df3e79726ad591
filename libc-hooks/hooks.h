/* Interposes on libc's clocks, entropy, files, sockets and threads, on the thread that runs a
 * simulation.
 *
 * The hooks see calls from the program and its shared libraries, never those inside glibc. They
 * allocate only where glibc's function would, since an allocator may be their caller. */
#ifndef EDO_LIBC_HOOKS_HOOKS_H
#define EDO_LIBC_HOOKS_HOOKS_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum edo__hooked_clock { EDO__MONOTONIC, EDO__WALL, EDO__CPU_TIME };

struct edo__getopt_call;

/* A call of the program's, from its hook's first line to its return. */
struct edo__libc_call {
    const struct edo__hooks *hooks; /* NULL if the simulator was not told of it */
    _Alignas(max_align_t) char simulators[96];
};

/* `call` names the function that the program called. With NULL, strict mode allows it. */
struct edo__hooks {
    int64_t (*clock)(const char *call, enum edo__hooked_clock clock);
    void (*entropy)(const char *call, void *buffer, size_t size);
    /* Around a call that does I/O, sleeps or yields: see LIBC_CALL. `caller` is a return address.
     * A call without a name is the host's, and is only kept from being preempted. */
    void (*call_begins)(struct edo__libc_call *call, const char *name, const void *caller);
    void (*call_ends)(struct edo__libc_call *call);
    /* Tells the race check of memory that the call under way reads or writes for the program. */
    void (*accesses)(const void *address, size_t size, bool writes);
    /* The same for the strings that its format reads, whether or not the stream is simulated. */
    void (*prints)(const char *format, va_list arguments);
    /* Gives the time that a signal's handler has left of it. With 0, yields. */
    int64_t (*sleep)(int64_t nanoseconds);
    void (*system_log)(const char *text);
    void (*escape)(const char *call, const char *advice); /* fails the run, and does not return */
    void (*not_simulated)(const char *what);              /* the same */
    bool (*on_host)(void); /* whether the caller is inside EDO_ON_HOST() */
    int (*getopt)(const struct edo__getopt_call *call);
    const struct edo__machine_hooks *machine;
    const struct edo__environment_hooks *environment;
    const struct edo__signal_hooks *signals;
    const struct edo__timer_hooks *timers;
    const struct edo__descriptor_hooks *descriptors;
    const struct edo__lock_hooks *locks;
    const struct edo__thread_hooks *threads;
    const struct edo__file_hooks *files;
    const struct edo__mapping_hooks *mappings;
    const struct edo__socket_hooks *sockets;
    const struct edo__polling_hooks *polling;
    const struct edo__resolver_hooks *resolver;
};

/* The calling thread's hooks. While it is NULL, as in a signal handler, calls reach libc. */
extern __attribute__((tls_model("initial-exec"))) _Thread_local const struct edo__hooks *edo__hooks;

/* NULL if the hooks are live, else what is wrong with the link. */
const char *edo__hooks_link_error(void);

/* The hook of that name, or if there is none, libc's function or NULL. */
void (*edo__hook_named(const char *name))(void);
/* Leads the run's calls of a hook to a replacement, or with NULL back. False if there is no hook.
 */
bool edo__hook_replace(const char *name, void (*replacement)(void));
void edo__hooks_restore(void); /* leads them all back */

/* NULL for a system call that no hook serves or refuses. */
const char *edo__syscall_name(long number);

/* Makes OpenSSL, if the program has it, take its random bytes straight from the hooks. */
void edo__hooks_take_openssl(void);
void edo__hooks_release_openssl(void);
/* The same for a copy that runs only while the hooks are on, given its RAND_set_rand_method. */
void edo__hooks_take_other_openssl(void *set_method);

/* Takes the place of this function of libstdc++'s. */
#define EDO__RANDOM_DEVICE_SYMBOL "_ZNSt13random_device9_M_getvalEv"
unsigned edo__random_device_value(void);

#endif
