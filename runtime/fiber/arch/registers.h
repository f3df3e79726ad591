/* A context's registers by their DWARF numbers, from the places where they are found. */
#ifndef EDO_RUNTIME_FIBER_ARCH_REGISTERS_H
#define EDO_RUNTIME_FIBER_ARCH_REGISTERS_H

#include "runtime/util/peek.h"

#include <ucontext.h>

/* EDO__SAVED gives, for each word of a suspended context, the register that it holds, or -1. It
 * mirrors save_context in the .S files, as tools/edo_gdb.py does. */
#ifdef __x86_64__
enum { EDO__FRAME = 6, EDO__SP = 7, EDO__RETURN = 16, EDO__REGISTERS = 17, EDO__CONTEXT_WORDS = 8 };
#define EDO__SAVED -1, 15, 14, 13, 12, 3, 6, EDO__RETURN
#define EDO__CODE_MASK UINTPTR_MAX
#else
enum {
    EDO__FRAME = 29,
    EDO__SP = 31,
    EDO__RETURN = 30,
    EDO__REGISTERS = 32,
    EDO__CONTEXT_WORDS = 22
};
#define EDO__SAVED 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, EDO__RETURN
#define EDO__CODE_MASK (((uintptr_t)1 << 48) - 1) /* a return address may be signed above that */
#endif

struct edo__registers {
    uintptr_t pc;
    bool after_call; /* pc is a return address, which may lie beyond its function */
    uint32_t known;  /* a bit for each value */
    uintptr_t values[EDO__REGISTERS];
    stack_t signal_stack; /* where the innermost frames may lie, if it is known */
};

static inline void edo__register_set(struct edo__registers *registers, int number,
                                     uintptr_t value) {
    registers->values[number] = value;
    registers->known |= 1U << number;
}

static inline void edo__registers_of_context(struct edo__registers *registers, const void *sp) {
    static const int saved[] = {EDO__SAVED};
    const uintptr_t *words = sp;
    *registers = (struct edo__registers){.after_call = true};
    for (size_t i = 0; i < EDO__COUNT(saved); i++) {
        if (saved[i] >= 0) edo__register_set(registers, saved[i], edo__peek(&words[i]));
    }
    edo__register_set(registers, EDO__SP, (uintptr_t)&words[EDO__CONTEXT_WORDS]);
    registers->pc = registers->values[EDO__RETURN] & EDO__CODE_MASK;
}

/* Those from which the calling function's frame can be found, once it has made a call. */
__attribute__((always_inline)) static inline void
edo__registers_of_self(struct edo__registers *registers) {
    uintptr_t sp = 0, frame = 0;
    *registers = (struct edo__registers){0};
#ifdef __x86_64__
    __asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
                     : "=r"(registers->pc), "=r"(sp), "=r"(frame));
#else
    __asm__ volatile("mov %2, x29; mov %1, sp; adr %0, ."
                     : "=r"(registers->pc), "=r"(sp), "=r"(frame));
#endif
    edo__register_set(registers, EDO__SP, sp);
    edo__register_set(registers, EDO__FRAME, frame);
}

static inline void edo__registers_of_signal(struct edo__registers *registers,
                                            const ucontext_t *context) {
    const mcontext_t *machine = &context->uc_mcontext;
    *registers = (struct edo__registers){.signal_stack = context->uc_stack};
#ifdef __x86_64__
    static const int places[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                 REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15};
    for (int i = 0; i < EDO__RETURN; i++)
        edo__register_set(registers, i, (uintptr_t)machine->gregs[places[i]]);
    registers->pc = (uintptr_t)machine->gregs[REG_RIP];
#else
    for (int i = 0; i < EDO__SP; i++) edo__register_set(registers, i, machine->regs[i]);
    edo__register_set(registers, EDO__SP, machine->sp);
    registers->pc = machine->pc;
#endif
}

#endif
