/* Finds hooks by name, and leads their calls to the functions that a test has put before them. */
#include "libc-hooks/hook.h"

#include <string.h>

/* A hook's symbol jumps here with its detour, if that has a replacement. Only the run's own calls
 * take it: not those of another thread, a signal handler or the report of a failure. */
/* clang-format off */
__asm__(EDO__ASM_BEGIN(".globl", "edo__take_detour") ".hidden edo__take_detour\n"
#ifdef __x86_64__
        "mov edo__hooks@gottpoff(%rip), %r10\n"
        "cmpq $0, %fs:(%r10)\n"
        "je 1f\n"
        "jmp *(%r11)\n"
        "1: jmp *8(%r11)\n"
#else
        "mrs x9, tpidr_el0\n"
        "adrp x17, :gottprel:edo__hooks\n"
        "ldr x17, [x17, :gottprel_lo12:edo__hooks]\n"
        "ldr x9, [x9, x17]\n"
        "ldp x16, x17, [x16]\n"
        "cbz x9, 1f\n"
        "br x16\n"
        "1: br x17\n"
#endif
        EDO__ASM_END("edo__take_detour"));
/* clang-format on */

/* A replacement asks at each call, with the same literal. */
static struct edo__detour *find(const char *name) {
    static _Atomic(const struct edo__hook_name *) recent[31];
    _Atomic(const struct edo__hook_name *) *slot =
        &recent[(uintptr_t)name % (sizeof recent / sizeof *recent)];
    /* Relaxed: it points to a constant. */
    const struct edo__hook_name *hook = atomic_load_explicit(slot, memory_order_relaxed);
    if (hook && strcmp(hook->name, name) == 0) return hook->detour;
    EDO__EACH_HOOK (each) {
        if (strcmp(each->name, name) != 0) continue;
        atomic_store_explicit(slot, each, memory_order_relaxed);
        return each->detour;
    }
    return NULL;
}

void (*edo__hook_named(const char *name))(void) {
    const struct edo__detour *detour = find(name);
    return detour ? detour->hook : (void (*)(void))edo__hooks_find_real("", name);
}

bool edo__hook_replace(const char *name, void (*replacement)(void)) {
    struct edo__detour *detour = find(name);
    if (detour) detour->replacement = replacement;
    return detour != NULL;
}

void edo__hooks_restore(void) {
    EDO__EACH_HOOK (each) {
        assert(each->detour->hook); /* padding in the section would have none */
        if (each->detour->replacement) each->detour->replacement = NULL;
    }
}
