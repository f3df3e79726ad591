/* Interprets the call frame information in .eh_frame (DWARF 5, section 6.4). */
#include "runtime/debug/unwind.h"

#include <string.h>

/* libgcc finds a function's frame description entry (FDE) in the tables of whichever library
 * in_bounds it. */
struct bases {
    void *text, *data, *function;
};
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((visibility("default"))) const void *_Unwind_Find_FDE(void *pc, struct bases *bases);

typedef struct edo__unwind_rule rule;
typedef struct edo__unwind_row row;

/* The canonical frame address, which is the caller's stack pointer, counts as one more register. */
enum { CFA = EDO__REGISTERS, MAX_REMEMBERED = 8 };

/* ---- Reading the tables ---- */

struct program {
    const uint8_t *at, *end;
    uint64_t code_alignment;
    int64_t data_alignment;
    uintptr_t location;
    row now, initial, remembered[MAX_REMEMBERED];
    unsigned depth;
};

/* Both architectures are little-endian. */
static uint64_t read_fixed(struct program *program, size_t size) {
    uint64_t value = 0;
    memcpy(&value, program->at, size);
    program->at += size;
    return value;
}

static int64_t read_leb128(struct program *program, bool is_signed) {
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte = 0;
    do {
        byte = *program->at++;
        value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
        shift += 7;
    } while (byte & 0x80);
    return (int64_t)(is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift
                                                              : value);
}

static int64_t read_uleb128(struct program *program) {
    return read_leb128(program, false);
}

static int64_t read_factored(struct program *program, bool is_signed) {
    return read_leb128(program, is_signed) * program->data_alignment;
}

static void skip_pointer(struct program *program, uint8_t encoding) {
    static const uint8_t sizes[8] = {8, 0, 2, 4, 8};
    if (sizes[encoding & 7])
        program->at += sizes[encoding & 7];
    else
        read_uleb128(program);
}

static rule relative(bool stored, int64_t base, int64_t offset) {
    if (base > CFA) return (rule){.how = EDO__LOST};
    return (rule){stored ? EDO__STORED : EDO__SUM, (uint8_t)base, (int32_t)offset};
}

/* Recognises the expression for x86-64's procedure linkage table. Each stub has 16 bytes and pushes
 * a word partway through, after which the offset is 8 more. */
static bool adjust_for_plt(const struct program *program, const uint8_t *end, int64_t *offset) {
    enum { DW_OP_lit0 = 0x30, SIZE = 9, PLACE = 4 };
    const uint8_t *at = program->at;
    if (end - at != SIZE || memcmp(at, "\x80\x00\x3f\x1a", PLACE) != 0 ||
        memcmp(at + PLACE + 1, "\x2a\x33\x24\x22", SIZE - PLACE - 1) != 0)
        return false;
    if ((int)(program->now.pc & 15) >= at[PLACE] - DW_OP_lit0) *offset += 8;
    return true;
}

/* Understands only a register plus an offset, perhaps dereferenced. That is what realigned frames
 * and signal frames use. */
static rule expression(struct program *program, bool gives_address) {
    enum { DW_OP_deref = 0x06, DW_OP_breg0 = 0x70 };
    int64_t size = read_uleb128(program);
    const uint8_t *end = program->at + size;
    int base = *program->at++ - DW_OP_breg0;
    rule found = {.how = EDO__LOST};
    if (base >= 0 && base < EDO__REGISTERS) {
        int64_t offset = read_leb128(program, true);
        if (program->at == end || adjust_for_plt(program, end, &offset))
            found = relative(gives_address, base, offset);
        else if (!gives_address && program->at + 1 == end && *program->at == DW_OP_deref)
            found = relative(true, base, offset);
    }
    program->at = end;
    return found;
}

static void set_rule(struct program *program, int64_t number, rule found) {
    if (number < EDO__REGISTERS) program->now.registers[number] = found;
}

static void restore_rule(struct program *program, int64_t number) {
    if (number < EDO__REGISTERS) set_rule(program, number, program->initial.registers[number]);
}

enum instruction {
    DW_CFA_nop,
    DW_CFA_advance_loc1 = 0x02,
    DW_CFA_advance_loc2,
    DW_CFA_advance_loc4,
    DW_CFA_offset_extended,
    DW_CFA_restore_extended,
    DW_CFA_undefined,
    DW_CFA_same_value,
    DW_CFA_register,
    DW_CFA_remember_state,
    DW_CFA_restore_state,
    DW_CFA_def_cfa,
    DW_CFA_def_cfa_register,
    DW_CFA_def_cfa_offset,
    DW_CFA_def_cfa_expression,
    DW_CFA_expression,
    DW_CFA_offset_extended_sf,
    DW_CFA_def_cfa_sf,
    DW_CFA_def_cfa_offset_sf,
    DW_CFA_AARCH64_negate_ra_state = 0x2d,
    DW_CFA_GNU_args_size,
    /* These have an operand in their low six bits. */
    DW_CFA_advance_loc = 0x40,
    DW_CFA_offset = 0x80,
    DW_CFA_restore = 0xc0,
};

/* False for an instruction that is not known. */
static bool execute(struct program *program) {
    uint8_t byte = *program->at++;
    enum instruction code = byte & 0xc0 ? byte & 0xc0 : byte;
    int64_t number = byte & 0x3f;
    if ((code >= DW_CFA_offset_extended && code <= DW_CFA_register) || code == DW_CFA_def_cfa ||
        code == DW_CFA_def_cfa_register || (code >= DW_CFA_expression && code <= DW_CFA_def_cfa_sf))
        number = read_uleb128(program);
    rule *cfa = &program->now.cfa;
    switch (code) {
    case DW_CFA_advance_loc: program->location += (uint64_t)number * program->code_alignment; break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        program->location +=
            read_fixed(program, 1U << (code - DW_CFA_advance_loc1)) * program->code_alignment;
        break;
    case DW_CFA_offset:
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        set_rule(program, number,
                 relative(true, CFA, read_factored(program, code == DW_CFA_offset_extended_sf)));
        break;
    case DW_CFA_restore:
    case DW_CFA_restore_extended: restore_rule(program, number); break;
    case DW_CFA_undefined: set_rule(program, number, (rule){.how = EDO__LOST}); break;
    case DW_CFA_same_value: set_rule(program, number, (rule){.how = EDO__UNCHANGED}); break;
    case DW_CFA_register:
        set_rule(program, number, relative(false, read_uleb128(program), 0));
        break;
    case DW_CFA_expression: set_rule(program, number, expression(program, true)); break;
    case DW_CFA_remember_state:
        if (program->depth == MAX_REMEMBERED) return false;
        program->remembered[program->depth++] = program->now;
        break;
    case DW_CFA_restore_state:
        if (program->depth == 0) return false;
        program->now = program->remembered[--program->depth];
        break;
    case DW_CFA_def_cfa: *cfa = relative(false, number, read_uleb128(program)); break;
    case DW_CFA_def_cfa_sf: *cfa = relative(false, number, read_factored(program, true)); break;
    case DW_CFA_def_cfa_register: *cfa = relative(false, number, cfa->offset); break;
    case DW_CFA_def_cfa_offset: cfa->offset = (int32_t)read_uleb128(program); break;
    case DW_CFA_def_cfa_offset_sf: cfa->offset = (int32_t)read_factored(program, true); break;
    case DW_CFA_def_cfa_expression: *cfa = expression(program, false); break;
    case DW_CFA_GNU_args_size: read_uleb128(program); break;
    default: return code == DW_CFA_nop || code == DW_CFA_AARCH64_negate_ra_state;
    }
    return true;
}

static bool run_to(struct program *program, uintptr_t pc) {
    while (program->at < program->end && program->location <= pc) {
        if (!execute(program)) return false;
    }
    return true;
}

/* Starts to read a CIE or an FDE. Returns its second word: in an FDE, the distance back to its CIE.
 */
static uint64_t open_entry(struct program *program, const uint8_t *entry) {
    program->at = entry;
    uint64_t length = read_fixed(program, 4);
    program->end = program->at + length;
    return read_fixed(program, 4);
}

/* Reads the header of a common information entry (CIE). Returns how its FDEs encode addresses, or
 * -1 without a "z" augmentation, which gcc and clang always emit. */
static int read_cie(struct program *program) {
    const char *augmentation = (const char *)program->at + 1; /* after the version */
    if (*augmentation != 'z') return -1;
    program->at = (const uint8_t *)augmentation + strlen(augmentation) + 1;
    program->code_alignment = (uint64_t)read_uleb128(program);
    program->data_alignment = read_leb128(program, true);
    if (read_uleb128(program) != EDO__RETURN) return -1;
    int64_t size = read_uleb128(program);
    const uint8_t *instructions = program->at + size;
    int encoding = 0;
    while (*++augmentation) {
        if (*augmentation == 'R') encoding = *program->at++;
        if (*augmentation == 'L') program->at++;
        if (*augmentation == 'P') skip_pointer(program, *program->at++);
        if (*augmentation == 'S') program->now.is_signal_frame = true;
    }
    program->at = instructions;
    return encoding;
}

static bool compute_row(uintptr_t pc, row *out) {
    struct bases bases;
    const uint8_t *entry = _Unwind_Find_FDE((void *)pc, &bases); /* NOLINT(*-int-to-ptr) */
    if (!entry) return false;
    struct program program = {.now = {.pc = pc, .cfa.how = EDO__LOST}};
    open_entry(&program, entry + 4 - open_entry(&program, entry));
    int encoding = read_cie(&program);
    if (encoding < 0 || !run_to(&program, UINTPTR_MAX)) return false;
    program.initial = program.now;

    open_entry(&program, entry);
    skip_pointer(&program, (uint8_t)encoding); /* the function's start, and its size */
    skip_pointer(&program, (uint8_t)encoding);
    int64_t extras = read_uleb128(&program);
    program.at += extras;
    program.location = (uintptr_t)bases.function;
    if (!run_to(&program, pc)) return false;
    *out = program.now;
    return true;
}

static const row *row_for(struct edo__unwinder *unwinder, uintptr_t pc) {
    row *cached = &unwinder->rows[(pc * 0x9e3779b97f4a7c15 >> 32) % EDO__UNWINDER_ROWS];
    return pc && (cached->pc == pc || compute_row(pc, cached)) ? cached : NULL;
}

/* ---- Walking ---- */

static bool in_bounds(const void *bottom, size_t room, uintptr_t address, size_t size) {
    uintptr_t offset = address - (uintptr_t)bottom;
    return address % sizeof address == 0 && offset < room && size <= room - offset;
}

/* cfa is NULL while its own rule is being applied. */
EDO__INLINE bool apply(rule how, const struct edo__registers *registers, const uintptr_t *cfa,
                       const struct edo__stack *stack, uintptr_t *out) {
    if (how.how == EDO__LOST || (how.base == CFA ? !cfa : !(registers->known >> how.base & 1)))
        return false;
    assert(how.how != EDO__UNCHANGED);
    *out = (how.base == CFA ? *cfa : registers->values[how.base]) + (uintptr_t)how.offset;
    if (how.how == EDO__SUM) return true;
    const stack_t *other = &registers->signal_stack;
    if (!in_bounds(stack->bottom, stack->size, *out, sizeof *out) &&
        !in_bounds(other->ss_sp, other->ss_size, *out, sizeof *out))
        return false;
    *out = edo__peek((const void *)*out); /* NOLINT(performance-no-int-to-ptr) */
    return true;
}

static bool step_to_caller(const row *rules, struct edo__registers *registers,
                           const struct edo__stack *stack) {
    const struct edo__registers callee = *registers;
    uintptr_t cfa = 0;
    if (!apply(rules->cfa, &callee, NULL, stack, &cfa)) return false;
    for (int i = 0; i < EDO__REGISTERS; i++) {
        if (rules->registers[i].how == EDO__UNCHANGED) continue;
        uintptr_t value = 0;
        if (apply(rules->registers[i], &callee, &cfa, stack, &value))
            edo__register_set(registers, i, value);
        else
            registers->known &= ~(1U << i);
    }
    edo__register_set(registers, EDO__SP, cfa);
    registers->pc = registers->values[EDO__RETURN] & EDO__CODE_MASK;
    registers->after_call = !rules->is_signal_frame;
    return registers->known >> EDO__RETURN & 1;
}

bool edo__unwind_step(struct edo__unwinder *unwinder, struct edo__registers *registers,
                      const struct edo__stack *stack) {
    const row *rules = row_for(unwinder, registers->pc - registers->after_call);
    uintptr_t cfa = 0, pc = 0, frame = registers->values[EDO__FRAME];
    if (!rules || rules->registers[EDO__RETURN].how == EDO__UNCHANGED ||
        !apply(rules->cfa, registers, NULL, stack, &cfa) ||
        !apply(rules->registers[EDO__RETURN], registers, &cfa, stack, &pc) ||
        (rules->registers[EDO__FRAME].how != EDO__UNCHANGED &&
         !apply(rules->registers[EDO__FRAME], registers, &cfa, stack, &frame)))
        return false;
    registers->values[EDO__SP] = cfa;
    registers->values[EDO__FRAME] = frame;
    registers->pc = pc & EDO__CODE_MASK;
    registers->after_call = !rules->is_signal_frame;
    return registers->pc != 0;
}

void edo__unwind(struct edo__unwinder *unwinder, struct edo__registers *registers,
                 const struct edo__stack *stack, struct edo__backtrace *out) {
    out->count = out->whole = 0;
    while (out->count < EDO__BACKTRACE_DEPTH && registers->pc) {
        uintptr_t pc = out->frames[out->count++] = registers->pc - registers->after_call;
        const row *rules = row_for(unwinder, pc);
        out->whole = rules && rules->registers[EDO__RETURN].how == EDO__LOST;
        if (!rules || out->whole || !step_to_caller(rules, registers, stack)) return;
    }
}

void edo__unwind_context(struct edo__unwinder *unwinder, const void *sp,
                         const struct edo__stack *stack, struct edo__backtrace *out) {
    struct edo__registers registers = {0};
    if (in_bounds(stack->bottom, stack->size, (uintptr_t)sp, EDO__CONTEXT_WORDS * sizeof sp))
        edo__registers_of_context(&registers, sp);
    edo__unwind(unwinder, &registers, stack, out);
}
