/* There is no trap flag here. A branch is emulated, and any other instruction is followed by a
 * breakpoint. */
#include "runtime/fiber/arch/registers.h"
#include "runtime/sim/core/cpu.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/table.h"

#include <signal.h>
#include <string.h>

enum { LINK = 30, ZERO_OR_SP = 31, LONGEST_EXCLUSIVE = 16 };

const struct edo__breakpoint_code edo__breakpoint_code = {4, 0, {0x00, 0x00, 0x20, 0xd4}};

static char *as_pointer(uint64_t value) {
    return (char *)value; /* NOLINT(performance-no-int-to-ptr) */
}

char *edo__cpu_pc(const ucontext_t *context) {
    return as_pointer(context->uc_mcontext.pc);
}

char *edo__cpu_sp(const ucontext_t *context) {
    return as_pointer(context->uc_mcontext.sp);
}

void edo__cpu_set_pc(ucontext_t *context, const char *pc) {
    context->uc_mcontext.pc = (uintptr_t)pc;
}

char *edo__cpu_return_address(const ucontext_t *context) {
    return as_pointer(context->uc_mcontext.regs[LINK]);
}

/* The kernel's records of further registers. NULL if there is none of that kind. */
static const void *find_record(const ucontext_t *context, uint32_t magic) {
    for (const unsigned char *at = context->uc_mcontext.__reserved;;) {
        const struct _aarch64_ctx *head = (const void *)at;
        if (head->magic == magic || head->magic == 0) return head->magic ? head : NULL;
        at += head->size;
    }
}

uint64_t edo__cpu_hash_registers(const ucontext_t *context) {
    const mcontext_t *machine = &context->uc_mcontext;
    const struct fpsimd_context *simd = find_record(context, FPSIMD_MAGIC);
    uint64_t hash = edo__mix(machine->pc, machine->sp);
    for (size_t i = 0; i <= LINK; i++) hash = edo__mix(hash, machine->regs[i]);
    for (size_t i = 0; i < EDO__COUNT(simd->vregs); i++)
        hash = edo__mix(edo__mix(hash, (uint64_t)simd->vregs[i]), (uint64_t)(simd->vregs[i] >> 64));
    return hash;
}

/* ---- Decoding ---- */

static const uint32_t *code_of(const ucontext_t *context) {
    return (const void *)edo__cpu_pc(context);
}

static uint64_t register_value(const ucontext_t *context, uint32_t field) {
    return field % 32 == ZERO_OR_SP ? 0 : context->uc_mcontext.regs[field % 32];
}

static bool is_direct_branch(uint32_t word) {
    return (word & 0x7c000000) == 0x14000000;
}

/* br, blr or ret, with or without authentication. */
static bool is_register_branch(uint32_t word) {
    return (word & 0xfe9f0000) == 0xd61f0000;
}

static bool links(uint32_t word) {
    return is_direct_branch(word) ? word >> 31 : is_register_branch(word) && word >> 21 & 1;
}

static bool is_exclusive(uint32_t word, bool loads) {
    bool is_casp = (word & 0x80200000) == 0x00200000;
    return (word & 0x3fc00000) == (loads ? 0x08400000 : 0x08000000) && !is_casp;
}

/* A trap would make the store fail. The branch that retries is part of the sequence. */
static char *end_of_exclusive(const uint32_t *code) {
    for (size_t i = 1; i < LONGEST_EXCLUSIVE; i++) {
        if (is_exclusive(code[i], false))
            return (char *)(code + i + 1 + ((code[i + 1] & 0xff000000) == 0x35000000));
    }
    return (char *)(code + 1);
}

struct edo__instruction edo__cpu_decode(const ucontext_t *context) {
    const uint32_t *code = code_of(context);
    const uint32_t *body = code + (*code == 0xd503245f); /* bti c */
    uint32_t word = *code;
    struct edo__instruction out = {
        .may_bind = *body == 0xa9bf7bf0, /* stp x16, x30, [sp, #-16]! */
        /* An outline atomic begins with adrp x16, and ldrb w16 from there. */
        .is_opaque = (*body & 0x9f00001f) == 0x90000010 && (body[1] & 0xffc003ff) == 0x39400210};
    bool is_literal = (word & 0x3b000000) == 0x18000000;
    bool is_stub_load = (word & 0xffc003ff) == 0xf9400211; /* ldr x17, [x16, ...] */
    if ((word & 0x0a000000) == 0x08000000 && !is_literal && !is_stub_load) {
        uint32_t base = word >> 5 & 31;
        out.kind = EDO__ACCESS;
        out.address =
            base == ZERO_OR_SP ? edo__cpu_sp(context) : as_pointer(register_value(context, base));
        if (is_exclusive(word, true)) out.ends_at = end_of_exclusive(code);
    } else if (links(word)) {
        out.kind = EDO__CALLS;
    } else if (is_register_branch(word)) {
        out.kind = word >> 22 & 1       ? EDO__RETURNS
                   : word == 0xd61f0220 ? EDO__JUMPS_BY_GOT /* br x17 */
                                        : EDO__JUMPS_BY_REGISTER;
    } else if (word == 0xd503203f || word == 0xd5033fdf) { /* yield, and isb */
        out.kind = EDO__SPIN_HINT;
    } else if ((word & 0xffe0001f) == 0xd4200000) {
        out.kind = EDO__BREAKS;
    }
    return out;
}

/* ---- Stepping ---- */

static bool condition_holds(uint64_t state, uint32_t condition) {
    bool n = state >> 31 & 1, z = state >> 30 & 1, c = state >> 29 & 1, v = state >> 28 & 1;
    const bool holds[] = {z, c, n, v, c && !z, n == v, n == v && !z};
    return condition >= 14 || holds[condition / 2] != condition % 2;
}

/* A signed count of instructions, in so many bits from that one up. */
static uint64_t offset_in(uint32_t word, unsigned low, unsigned bits) {
    return (uint64_t)((int64_t)((uint64_t)word << (64 - low - bits)) >> (64 - bits)) * 4;
}

enum edo__step edo__cpu_step(ucontext_t *context) {
    mcontext_t *machine = &context->uc_mcontext;
    uint32_t word = *code_of(context);
    uint64_t next = machine->pc + 4, tested = register_value(context, word);
    bool if_set = word >> 24 & 1;
    if (is_direct_branch(word)) {
        machine->pc += offset_in(word, 0, 26);
    } else if (is_register_branch(word)) {
        uint32_t source = word >> 5 & 31;
        machine->pc = machine->regs[source == ZERO_OR_SP ? LINK : source] & EDO__CODE_MASK;
    } else if ((word & 0xff000000) == 0x54000000) {
        machine->pc += condition_holds(machine->pstate, word & 15) ? offset_in(word, 5, 19) : 4;
    } else if ((word & 0x7e000000) == 0x34000000) { /* cbz and cbnz */
        bool is_set = (word >> 31 ? tested : (uint32_t)tested) != 0;
        machine->pc += is_set == if_set ? offset_in(word, 5, 19) : 4;
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz and tbnz */
        bool is_set = tested >> (word >> 31 << 5 | (word >> 19 & 31)) & 1;
        machine->pc += is_set == if_set ? offset_in(word, 5, 14) : 4;
    } else {
        return EDO__FALLS_THROUGH;
    }
    if (links(word)) machine->regs[LINK] = next;
    return EDO__EMULATED;
}

void edo__cpu_run(ucontext_t *context) {}

/* ---- Leaving a context, and coming back ---- */

struct edo__saved_registers {
    mcontext_t machine;
};

/* Only vectors of more than 512 bits, or a matrix in use, need extra room. */
struct edo__saved_registers *edo__cpu_save(const ucontext_t *context) {
    if (find_record(context, EXTRA_MAGIC)) return NULL;
    return memcpy(edo__sim_alloc(sizeof(mcontext_t)), &context->uc_mcontext, sizeof(mcontext_t));
}

void edo__cpu_restore(ucontext_t *context, const struct edo__saved_registers *saved) {
    memcpy(&context->uc_mcontext, (const void *)saved, sizeof(mcontext_t));
}

/* The stack holds the interrupted program counter. */
extern const char edo__cpu_diversion[];
__asm__(".pushsection .text\n"
        ".p2align 2\n"
        ".globl edo__cpu_diversion, edo__cpu_diversion_end\n"
        ".hidden edo__cpu_diversion, edo__cpu_diversion_end\n"
        ".type edo__cpu_diversion, %function\n"
        "edo__cpu_diversion:\n"
        ".cfi_startproc\n"
        ".cfi_signal_frame\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset x30, -16\n"
        "blr x16\n"
        "edo__cpu_diversion_end: brk #0\n"
        ".cfi_endproc\n"
        ".size edo__cpu_diversion, . - edo__cpu_diversion\n"
        ".popsection");

__attribute__((no_sanitize("address"))) void edo__cpu_divert(ucontext_t *context,
                                                             void (*fn)(void)) {
    mcontext_t *machine = &context->uc_mcontext;
    machine->sp -= 16;
    *(uint64_t *)(void *)edo__cpu_sp(context) = machine->pc;
    machine->regs[16] = (uintptr_t)fn;
    machine->pc = (uintptr_t)edo__cpu_diversion;
    machine->pstate &= ~(UINT64_C(3) << 10); /* no branch has led there */
}
