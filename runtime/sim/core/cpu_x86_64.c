/* Steps with the trap flag, and decodes as much of an instruction as tells its memory operand. */
#include "runtime/sim/core/cpu.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/table.h"

#include <signal.h>
#include <string.h>

enum { TRAP_FLAG = 0x100, DIRECTION_FLAG = 0x400, RED_ZONE = 128 };

const struct edo__breakpoint_code edo__breakpoint_code = {1, 1, {0xcc}};

static char *pointer_in(const ucontext_t *context, int place) {
    return (char *)context->uc_mcontext.gregs[place]; /* NOLINT(performance-no-int-to-ptr) */
}

char *edo__cpu_pc(const ucontext_t *context) {
    return pointer_in(context, REG_RIP);
}

char *edo__cpu_sp(const ucontext_t *context) {
    return pointer_in(context, REG_RSP);
}

void edo__cpu_set_pc(ucontext_t *context, const char *pc) {
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
}

__attribute__((no_sanitize("address"))) char *edo__cpu_return_address(const ucontext_t *context) {
    return *(char **)(void *)edo__cpu_sp(context);
}

uint64_t edo__cpu_hash_registers(const ucontext_t *context) {
    const mcontext_t *machine = &context->uc_mcontext;
    uint64_t hash = 0, vectors[(sizeof machine->fpregs->_st + sizeof machine->fpregs->_xmm) / 8];
    memcpy(vectors, (const char *)machine->fpregs + offsetof(struct _libc_fpstate, _st),
           sizeof vectors);
    for (int i = 0; i <= REG_RIP; i++) hash = edo__mix(hash, (uint64_t)machine->gregs[i]);
    for (size_t i = 0; i < EDO__COUNT(vectors); i++) hash = edo__mix(hash, vectors[i]);
    return hash;
}

enum edo__step edo__cpu_step(ucontext_t *context) {
    context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
    return EDO__TRAPS;
}

void edo__cpu_run(ucontext_t *context) {
    context->uc_mcontext.gregs[REG_EFL] &= ~(greg_t)TRAP_FLAG;
}

/* ---- Decoding ---- */

enum { REX_B = 1, REX_X = 2, REX_W = 8, TWO_BYTES = 0x100, VECTOR = 0x200 };

struct decoder {
    const uint8_t *at;
    bool locked, repeats, is_16_bit, has_other_addressing;
    unsigned rex;
    unsigned opcode; /* plus TWO_BYTES after 0f; or VECTOR for any of the later maps */
};

static void read_prefixes(struct decoder *decoder) {
    for (;; decoder->at++) {
        uint8_t byte = *decoder->at;
        if (byte == 0xf0)
            decoder->locked = true;
        else if (byte == 0xf2 || byte == 0xf3)
            decoder->repeats = true;
        else if (byte == 0x66)
            decoder->is_16_bit = true;
        else if (byte == 0x64 || byte == 0x65 || byte == 0x67) /* %fs, %gs or 32 bits */
            decoder->has_other_addressing = true;
        else if ((byte & 0xe7) != 0x26)
            break;
    }
    if ((*decoder->at & 0xf0) == 0x40) decoder->rex = *decoder->at++;
}

static void read_opcode(struct decoder *decoder) {
    const uint8_t *at = decoder->at;
    size_t size = 1;
    decoder->opcode = at[0];
    if (at[0] == 0x0f && (at[1] == 0x38 || at[1] == 0x3a)) {
        decoder->opcode = VECTOR;
        size = 3;
    } else if (at[0] == 0x0f) {
        decoder->opcode = TWO_BYTES + at[1];
        size = 2;
    } else if (at[0] == 0xc5 || at[0] == 0xc4 || at[0] == 0x62) { /* VEX and EVEX */
        size = at[0] == 0xc5 ? 3 : at[0] == 0xc4 ? 4 : 5;
        decoder->rex = at[0] == 0xc5 ? 0 : ~(unsigned)at[1] >> 5 & (REX_B | REX_X);
        decoder->opcode = at[size - 1] == 0x77 ? TWO_BYTES + 0x77 : VECTOR; /* vzeroupper */
    }
    decoder->at += size;
}

/* Whether a ModRM byte follows, and any memory that it names is touched: not by lea or a hint. */
static bool has_operand(unsigned opcode) {
    static const uint16_t rows[] = {0x0f0f, 0x0f0f, 0x0f0f, 0x0f0f, 0, 0, 0x0a08, 0, 0xdfff, 0, 0,
                                    0, 0x00c3, 0xff0f, 0, 0xc0c0,
                                    /* After 0f: */
                                    0, 0x00ff, 0xff00, 0, 0xffff, 0xffff, 0xffff, 0xf07f, 0, 0xffff,
                                    0xb838, 0xfdff, 0x00ff, 0xffff, 0xffff, 0x7fff};
    return opcode == VECTOR || rows[opcode / 16] >> opcode % 16 & 1;
}

/* Arithmetic and shifts with their result in memory, xadd and cmpxchg. */
static bool updates(unsigned opcode, unsigned extension) {
    if (opcode < 0x38) return opcode % 8 < 2;
    switch (opcode) {
    case 0x80:
    case 0x81:
    case 0x83: return extension != 7;
    case 0xf6:
    case 0xf7: return extension == 2 || extension == 3;
    case 0xfe:
    case 0xff: return extension < 2;
    default:
        return opcode / 2 == 0xc0 / 2 || opcode / 4 == 0xd0 / 4 ||
               opcode / 2 == (TWO_BYTES + 0xc0) / 2;
    }
}

static size_t immediate_size(const struct decoder *decoder) {
    if (decoder->opcode == 0x81) return decoder->is_16_bit && !(decoder->rex & REX_W) ? 2 : 4;
    return decoder->opcode == 0x80 || decoder->opcode == 0x83 || decoder->opcode / 2 == 0xc0 / 2;
}

static uintptr_t register_value(const ucontext_t *context, unsigned number, bool is_upper) {
    static const int places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                 REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15};
    return (uintptr_t)context->uc_mcontext.gregs[places[number + 8 * is_upper]];
}

/* Exact for an update. For other instructions it may be some bytes off. */
static char *operand_address(const struct decoder *decoder, const ucontext_t *context) {
    const uint8_t *at = decoder->at;
    unsigned mode = *at >> 6, base = *at++ & 7;
    uintptr_t address = 0;
    bool has_index_byte = base == 4;
    if (has_index_byte) {
        unsigned index = *at >> 3 & 7;
        if (index != 4 || decoder->rex & REX_X)
            address = register_value(context, index, decoder->rex & REX_X) << (*at >> 6);
        base = *at++ & 7;
    }
    bool has_base = mode != 0 || base != 5;
    int32_t displacement = mode == 1 ? (int32_t)(*at ^ 0x80) - 0x80 : 0;
    if (mode == 2 || !has_base) memcpy(&displacement, at, sizeof displacement);
    if (has_base)
        address += register_value(context, base, decoder->rex & REX_B);
    else if (!has_index_byte)
        address = (uintptr_t)at + sizeof displacement + immediate_size(decoder);
    return (char *)(address + (uintptr_t)displacement); /* NOLINT(performance-no-int-to-ptr) */
}

static void decode_operand(const struct decoder *decoder, const ucontext_t *context,
                           struct edo__instruction *out) {
    unsigned modrm = *decoder->at, extension = modrm >> 3 & 7;
    if (decoder->opcode == 0xff && extension == 2) {
        out->kind = EDO__CALLS;
    } else if (decoder->opcode == 0xff && extension == 4) {
        out->kind = modrm == 0x25 ? EDO__JUMPS_BY_GOT : EDO__JUMPS_BY_REGISTER;
    } else if (modrm >> 6 != 3 && !decoder->has_other_addressing) {
        bool splits = !decoder->locked && updates(decoder->opcode, extension);
        out->kind = splits ? EDO__UPDATE : EDO__ACCESS;
        out->address = operand_address(decoder, context);
        out->size = decoder->opcode % 2 == 0 ? 1
                    : decoder->rex & REX_W   ? 8
                    : decoder->is_16_bit     ? 2
                                             : 4;
    }
}

/* With ld, gold and lld it pushes the stub's number, and with mold %r11. */
static bool may_bind(const uint8_t *at) {
    if (at[0] == 0xf3 && at[1] == 0x0f && at[2] == 0x1e) at += 4; /* endbr64 */
    return at[0] == 0x68 || (at[0] == 0x41 && at[1] == 0x53);
}

struct edo__instruction edo__cpu_decode(const ucontext_t *context) {
    struct decoder decoder = {.at = (const uint8_t *)edo__cpu_pc(context)};
    struct edo__instruction out = {.may_bind = may_bind(decoder.at)};
    read_prefixes(&decoder);
    read_opcode(&decoder);
    unsigned opcode = decoder.opcode;
    if (has_operand(opcode)) {
        decode_operand(&decoder, context, &out);
    } else if (opcode >= 0xa4 && opcode <= 0xaf && opcode / 2 != 0xa8 / 2) {
        out.kind = EDO__ACCESS; /* a string instruction, which traps for every element */
        out.address = pointer_in(context, REG_RDI);
        out.ends_at = decoder.repeats ? (char *)decoder.at : NULL;
    } else if (opcode == 0x90 && decoder.repeats) {
        out.kind = EDO__SPIN_HINT;
    } else if (opcode == 0xe8 || opcode == 0xc3 || opcode == 0xcc) {
        out.kind = opcode == 0xe8 ? EDO__CALLS : opcode == 0xc3 ? EDO__RETURNS : EDO__BREAKS;
    }
    return out;
}

/* ---- Leaving a context, and coming back ---- */

struct edo__saved_registers {
    gregset_t general;
    size_t size;
    char extended[];
};

/* The kernel says in the legacy area's last bytes how much XSAVE has stored. */
static size_t extended_size(const ucontext_t *context) {
    struct _fpx_sw_bytes said;
    memcpy(&said, (const char *)(context->uc_mcontext.fpregs + 1) - sizeof said, sizeof said);
    return said.magic1 == FP_XSTATE_MAGIC1 ? said.extended_size : sizeof(struct _libc_fpstate);
}

struct edo__saved_registers *edo__cpu_save(const ucontext_t *context) {
    size_t size = extended_size(context);
    struct edo__saved_registers *saved = edo__sim_alloc(sizeof *saved + size);
    memcpy(saved->general, context->uc_mcontext.gregs, sizeof saved->general);
    saved->size = size;
    memcpy(saved->extended, context->uc_mcontext.fpregs, size);
    return saved;
}

void edo__cpu_restore(ucontext_t *context, const struct edo__saved_registers *saved) {
    assert(saved->size <= extended_size(context)); /* it only grows, at the first use of AMX */
    memcpy(context->uc_mcontext.gregs, saved->general, sizeof saved->general);
    memcpy(context->uc_mcontext.fpregs, saved->extended, saved->size);
}

/* The stack holds the interrupted program counter and stack pointer. */
extern const char edo__cpu_diversion[];
__asm__(".pushsection .text\n"
        ".globl edo__cpu_diversion, edo__cpu_diversion_end\n"
        ".hidden edo__cpu_diversion, edo__cpu_diversion_end\n"
        ".type edo__cpu_diversion, @function\n"
        "edo__cpu_diversion:\n"
        ".cfi_startproc\n"
        ".cfi_signal_frame\n"
        ".cfi_escape 0x0f, 3, 0x77, 8, 0x06\n" /* the CFA is the word at 8(%rsp) */
        ".cfi_escape 0x10, 16, 2, 0x77, 0\n"   /* and %rip is stored at (%rsp) */
        "call *%rax\n"
        "edo__cpu_diversion_end: int3\n"
        "ud2\n"
        ".cfi_endproc\n"
        ".size edo__cpu_diversion, . - edo__cpu_diversion\n"
        ".popsection");

__attribute__((no_sanitize("address"))) void edo__cpu_divert(ucontext_t *context,
                                                             void (*fn)(void)) {
    greg_t *registers = context->uc_mcontext.gregs;
    char *below = edo__cpu_sp(context) - RED_ZONE;
    greg_t *frame = (greg_t *)(void *)(below - (uintptr_t)below % 16) - 2;
    frame[0] = registers[REG_RIP];
    frame[1] = registers[REG_RSP];
    registers[REG_RSP] = (greg_t)frame;
    registers[REG_RAX] = (greg_t)fn;
    registers[REG_RIP] = (greg_t)edo__cpu_diversion;
    /* A function expects to copy upwards, and an empty x87 stack. */
    registers[REG_EFL] &= ~(greg_t)(TRAP_FLAG | DIRECTION_FLAG);
    context->uc_mcontext.fpregs->swd = context->uc_mcontext.fpregs->ftw = 0;
}
