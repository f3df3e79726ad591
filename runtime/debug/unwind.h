/* Walks a stack that is not the caller's, by the tables that compilers emit for exceptions.
 *
 * libgcc's unwinder starts only from its caller and trusts what it reads. This one starts from any
 * registers and reads nothing outside the given stack, so one that changes meanwhile, or is
 * damaged, gives a wrong or short backtrace and never a fault. */
#ifndef EDO_RUNTIME_DEBUG_UNWIND_H
#define EDO_RUNTIME_DEBUG_UNWIND_H

#include "runtime/fiber/arch/registers.h"
#include "runtime/fiber/fiber.h"

enum { EDO__BACKTRACE_DEPTH = 128, EDO__UNWINDER_ROWS = 512 };

struct edo__backtrace {
    uintptr_t entry; /* the task's function, which a tail call may have hidden; or 0 */
    uint32_t count;
    uint32_t whole; /* whether it reached the outermost frame */
    /* Innermost first. Each lies within the instruction that its frame is at. */
    uintptr_t frames[EDO__BACKTRACE_DEPTH];
};

/* How to find one of the caller's values: base + offset, or the word at that address. */
struct edo__unwind_rule {
    enum { EDO__UNCHANGED, EDO__LOST, EDO__SUM, EDO__STORED } how : 8;
    uint8_t base; /* a register, or EDO__REGISTERS for the canonical frame address */
    int32_t offset;
};

/* Caches the rules for each pc, since most tasks wait at the same few places. Starts
 * zeroed, and must not outlast the unloading of a library. */
struct edo__unwinder {
    struct edo__unwind_row {
        uintptr_t pc;
        bool is_signal_frame;
        struct edo__unwind_rule cfa, registers[EDO__REGISTERS];
    } rows[EDO__UNWINDER_ROWS];
};

/* Goes on to the caller from edo__registers_of_self, or gives false. It follows only the stack
 * and frame pointers, which is several times faster. */
bool edo__unwind_step(struct edo__unwinder *unwinder, struct edo__registers *registers,
                      const struct edo__stack *stack);

/* Overwrites *registers. */
void edo__unwind(struct edo__unwinder *unwinder, struct edo__registers *registers,
                 const struct edo__stack *stack, struct edo__backtrace *out);

/* From the `sp` of a suspended fiber, which may be stale. */
void edo__unwind_context(struct edo__unwinder *unwinder, const void *sp,
                         const struct edo__stack *stack, struct edo__backtrace *out);

#endif
