/* How a hook is defined, and how it reaches the function that it hides. */
#ifndef EDO_LIBC_HOOKS_HOOK_H
#define EDO_LIBC_HOOKS_HOOK_H

#include "libc-hooks/hooks.h"
#include "libc-hooks/lookup.h"

#include <assert.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* Defines a hook. Only the symbol has libc's name. That keeps it clear of the headers' fortified
 * inlines, their 64-bit aliases, and promises such as nonnull that the kernel does not hold callers
 * to.
 *
 * `binding` is WEAK, so that a program may have its own function or variable of that name, as it
 * may with libc. It is STRONG if ASan or TSan intercepts the name: clang links their weak symbols
 * first, where they would win over a weak hook. It is OPTIONAL if either may take its place. */
#define HOOK(binding, type, name, ...)  \
    type edo__hook_##name(__VA_ARGS__); \
    typedef type edo__result_of_##name; \
    EDO__EXPORT_##binding(name);        \
    type edo__hook_##name(__VA_ARGS__)

/* A second name for a hook in the same file. It shares that one's replacement. */
#define HOOK_ALIAS(binding, name, of)                                                     \
    typedef edo__result_of_##of edo__result_of_##name;                                    \
    __attribute__((alias("edo__hook_" #of))) __typeof__(edo__hook_##of) edo__hook_##name; \
    EDO__ALIAS_##binding(name, of)

/* ---- A hook's symbol ----
 *
 * It jumps to the hook, or to the replacement that a test has set. A jump keeps the arguments and
 * the return address as they are, and only assembly can promise one. An OPTIONAL hook has neither a
 * replacement nor an entry among the names. */

struct edo__detour {
    void (*replacement)(void), (*hook)(void);
};

struct edo__hook_name {
    const char *name;
    struct edo__detour *detour;
};

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern const struct edo__hook_name __start_edo_hook_names[], __stop_edo_hook_names[];
#define EDO__EACH_HOOK(each)                                           \
    for (const struct edo__hook_name *(each) = __start_edo_hook_names; \
         (each) != __stop_edo_hook_names; (each)++)

/* clang-format off */
#define EDO__ASM_BEGIN(binding, symbol)                                     \
    ".pushsection .text\n.p2align 4\n" binding " " symbol "\n"              \
    ".type " symbol ", %function\n" symbol ":\n.Lbegin_" symbol ":\n.cfi_startproc\n"
#define EDO__ASM_END(symbol) \
    ".cfi_endproc\n.size " symbol ", . - .Lbegin_" symbol "\n.popsection\n"

#ifdef __x86_64__
#define EDO__JUMP(detour, hook)       \
    "endbr64\n"                       \
    "cmpq $0, " detour "(%rip)\n"     \
    "je " hook "\n"                   \
    "lea " detour "(%rip), %r11\n"    \
    "jmp edo__take_detour\n"
#else
#define EDO__JUMP(detour, hook)       \
    "hint 34\n" /* bti c */           \
    "adrp x16, " detour "\n"          \
    "add x16, x16, :lo12:" detour "\n" \
    "ldr x17, [x16]\n"                \
    "cbnz x17, 1f\n"                  \
    "b " hook "\n"                    \
    "1: b edo__take_detour\n"
#endif

#define EDO__ALIAS(binding, name, of)                                                          \
    __asm__(EDO__ASM_BEGIN(binding, #name) EDO__JUMP("edo__detour_" #of, "edo__hook_" #of)     \
            EDO__ASM_END(#name));                                                              \
    EDO__IN_SECTION("edo_hook_names")                                                          \
    static struct edo__hook_name edo__name_##name = {#name, &edo__detour_##of}
/* clang-format on */

#define EDO__EXPORT(binding, name)                                                    \
    struct edo__detour edo__detour_##name = {NULL, (void (*)(void))edo__hook_##name}; \
    EDO__ALIAS(binding, name, name)

#define EDO__EXPORT_WEAK(name) EDO__EXPORT(".weak", name)
#define EDO__EXPORT_STRONG(name) EDO__EXPORT(".globl", name)
#define EDO__EXPORT_OPTIONAL(name) EDO__ALIAS_OPTIONAL(name, name)
#define EDO__ALIAS_WEAK(name, of) EDO__ALIAS(".weak", name, of)
#define EDO__ALIAS_STRONG(name, of) EDO__ALIAS(".globl", name, of)
#define EDO__ALIAS_OPTIONAL(name, of)                              \
    __attribute__((visibility("default"), alias("edo__hook_" #of), \
                   weak)) __typeof__(edo__hook_##of) edo__symbol_##name __asm__(#name)

/* Makes a variable one element of the array that the linker gathers in that section. The alignment
 * keeps the compiler from padding it, and `retain` keeps lld's --gc-sections from dropping it. */
#define EDO__IN_SECTION(name) __attribute__((used, retain, section(name), aligned(sizeof(void *))))

/* Ends each file of hooks. link.c refers to it, which pulls the file out of the archive, and checks
 * that the loader finds `sample`, one of the file's hooks that every glibc has. */
#define HOOK_FILE(file, sample) \
    const struct edo__hook_file edo__hook_file_##file = {#sample, (const void *)edo__hook_##sample}

struct edo__hook_file {
    const char *sample_name;
    const void *sample;
};

/* ---- What syscall(2) does with a number. One of these follows the hook's definition. ---- */

struct edo__syscall {
    const char *name;
    int number;
    bool returns_int;   /* so the upper half of the result's register is garbage */
    bool even_on_host;  /* it applies inside EDO_ON_HOST() too */
    void (*hook)(void); /* or NULL, to fail the run */
    const char *refusal;
};

/* SYS_name calls the hook of that name, which must take the kernel's arguments. */
#define SYSCALL(name) SYSCALL_AS(name, edo__result_of_##name, edo__hook_##name)
#define SYSCALL_EVEN_ON_HOST(name) \
    EDO__SYSCALL(name, sizeof(edo__result_of_##name) == sizeof(int), true, edo__hook_##name, NULL)
/* SYS_name calls another function, which returns `type`. */
#define SYSCALL_AS(name, type, function) \
    EDO__SYSCALL(name, sizeof(type) == sizeof(int), false, function, NULL)
#define REFUSE_SYSCALL(name) EDO__SYSCALL(name, false, false, NULL, "syscall(SYS_" #name ")")

/* Not static, so that a second entry for one number fails the link. */
#define EDO__SYSCALL(name, returns_int, even_on_host, hook, refusal) \
    EDO__IN_SECTION("edo_hook_syscalls")                             \
    struct edo__syscall edo__syscall_##name = {                      \
        #name, SYS_##name, returns_int, even_on_host, (void (*)(void))(hook), refusal};

/* For the older system calls, such as open, of which aarch64 has only the newer forms. */
#ifdef __x86_64__
#define X86_64_ONLY(...) __VA_ARGS__
#else
#define X86_64_ONLY(...)
#endif

/* ---- Inside a hook ---- */

/* A hook of another file, and not the program's function of that name, which may be our caller. */
#define HOOK_OF(name)                                                                      \
    __extension__({                                                                        \
        _Pragma("GCC diagnostic push")                                                     \
            _Pragma("GCC diagnostic ignored \"-Wnested-externs\"") extern __typeof__(name) \
                edo__own_##name __asm__("edo__hook_" #name);                               \
        _Pragma("GCC diagnostic pop") edo__own_##name;                                     \
    })

/* The function that the hook hides, looked up at its first use. */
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

/* For a macro that takes a list in parentheses. */
#define EDO__UNWRAP(...) __VA_ARGS__

/* Begins each hook that a sanitizer's runtime calls, as for the files and pipes of its symbolizer.
 * Such a call reaches the host, and leaves the run as it was. tests/package/ checks which they are.
 */
#define UNHOOKED_FOR_SANITIZERS()                                                            \
    __attribute__((cleanup(edo__rehook), unused)) const struct edo__hooks *suspended_hooks = \
        edo__unhook_for(__builtin_return_address(0))

/* In sanitizers.c: how many runtimes the process has, and whether an address lies in one. */
extern size_t edo__sanitizer_count;
bool edo__is_in_sanitizer(const void *code);

__attribute__((always_inline)) static inline const struct edo__hooks *
edo__unhook_for(const void *caller) {
    if (!edo__sanitizer_count || !edo__hooks || !edo__is_in_sanitizer(caller)) return NULL;
    const struct edo__hooks *hooks = edo__hooks;
    edo__hooks = NULL;
    return hooks;
}

static inline void edo__rehook(const struct edo__hooks **hooks) {
    if (*hooks) edo__hooks = *hooks;
}

/* Begins each hook whose call may do simulated I/O, sleep or yield. If `simulated` holds, the task
 * can be preempted before and after the call but not in it, and keeps its worker throughout. Where
 * one hook calls another, the first is the call. */
#define LIBC_CALL(simulated) EDO__LIBC_CALL(simulated, EDO__HOOK_NAME)
#define EDO__HOOK_NAME (&__func__[sizeof "edo__hook_" - 1])
#define EDO__LIBC_CALL(condition, name)                                           \
    __attribute__((cleanup(edo__end_libc_call))) struct edo__libc_call libc_call; \
    libc_call.hooks = (condition) ? edo__hooks : NULL;                            \
    if (libc_call.hooks) libc_call.hooks->call_begins(&libc_call, name, __builtin_return_address(0))

static inline void edo__end_libc_call(struct edo__libc_call *call) {
    if (call->hooks) call->hooks->call_ends(call);
}

static inline int edo__hook_fails(int error) {
    errno = error;
    return -1;
}

/* What libc returns for the simulator's result or negative errno. */
#define RESULT(call)                                                        \
    __extension__({                                                         \
        __auto_type hook_result = (call);                                   \
        hook_result < 0 ? edo__hook_fails((int)-hook_result) : hook_result; \
    })

/* In entropy.c: /dev/urandom and /dev/random, which a run reads from its seed. */
bool edo__is_random_device(int descriptor);
bool edo__names_random_device(const char *path);
FILE *edo__random_device_stream(int descriptor); /* owns it; NULL for -1 */
ssize_t edo__read_random_device(const struct iovec *parts, int count);

/* Beyond any real one, so that a signal sent to it can hit no other process. */
enum { EDO__SIMULATED_PID = (1 << 22) + 2 };

#endif
