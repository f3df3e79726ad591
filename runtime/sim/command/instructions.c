/* Knows `syscall` and the length of every instruction on x86-64, and `svc` on aarch64. */
#include "runtime/sim/command/instructions.h"

#include <string.h>

#ifdef __x86_64__
enum { IS_X86 = true };
#else
enum { IS_X86 = false };
#endif

/* How many instructions may lie between a call and the one that sets its number. */
enum { NEAR = 10, NUMBERS = 512 };

static uint32_t word_at(const uint8_t *at) {
    uint32_t word = 0;
    memcpy(&word, at, sizeof word);
    return word;
}

/* ---- x86-64 ---- */

/* What follows each opcode: nothing (.), a ModRM byte and its address (m), an immediate of 1, 2, 3
 * or 4 bytes (b, w, e, d), of the operand's size up to 4 or 8 (z, v), or of an address's (o). A
 * capital has a ModRM byte before its immediate, and `t` has an immediate only if it is a test. The
 * rest are prefixes (p), escapes to other tables (*) and invalid (x). */
/* clang-format off */
static const char one_byte[] =
    "mmmmbzxxmmmmbzx*" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
    "pppppppppppppppp" "................" "xx*mppppzZbB...." "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmm*" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.**BZe.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbddxb...." "p.pp..tt......mm";
static const char after_0f[] =
    "mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.*x*xxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
    "dddddddddddddddd" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
/* clang-format on */

enum { LONGEST = 15 };

/* Passes the escape and the opcode. VEX, EVEX and XOP give the table's number. */
static char escaped_form(const uint8_t **cursor) {
    const uint8_t *at = *cursor;
    unsigned table = at[1] & (at[0] == 0x62 ? 7 : 31);
    size_t size = at[0] == 0x62 ? 5 : 4;
    if (at[0] == 0x0f) {
        table = at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
        size = table == 1 ? 2 : 3;
    } else if (at[0] == 0xc5) {
        table = 1;
        size = 3;
    } else if (at[0] == 0x8f && table < 8) { /* pop */
        table = 0;
        size = 1;
    }
    *cursor += size;
    if (table == 1) return after_0f[at[size - 1]];
    return (char)(table == 3 || table == 8 ? 'B' : table == 10 ? 'Z' : 'm');
}

static size_t operand_length(const uint8_t *modrm) {
    unsigned mode = *modrm >> 6;
    bool has_index = mode != 3 && (*modrm & 7) == 4;
    bool has_no_base = mode == 0 && (modrm[has_index] & 7) == 5;
    return (size_t)1 + has_index + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

/* 0 for what is no instruction. */
static size_t x86_length(const uint8_t bytes[2 * LONGEST]) {
    const uint8_t *at = bytes;
    bool is_16_bit = false, is_64_bit = false, has_short_address = false;
    for (; one_byte[*at] == 'p' && at < bytes + LONGEST; at++) {
        is_16_bit |= *at == 0x66;
        has_short_address |= *at == 0x67;
        is_64_bit = *at >> 3 == 0x48 >> 3;
    }
    unsigned opcode = *at;
    char form = one_byte[opcode];
    if (form == '*')
        form = escaped_form(&at);
    else
        at++;
    if (form == 't') form = (char)(*at >> 3 & 6 ? 'm' : opcode == 0xf6 ? 'B' : 'Z');
    size_t length = (size_t)(at - bytes), sized = is_16_bit && !is_64_bit ? 2 : 4;
    switch (form) {
    case '.': return length;
    case 'b': return length + 1;
    case 'w': return length + 2;
    case 'e': return length + 3;
    case 'd': return length + 4;
    case 'z': return length + sized;
    case 'v': return length + (is_64_bit ? 8 : sized);
    case 'o': return length + (has_short_address ? 4 : 8);
    case 'm': return length + operand_length(at);
    case 'B': return length + operand_length(at) + 1;
    case 'Z': return length + operand_length(at) + sized;
    default: return 0;
    }
}

/* Of `mov $number, %eax` or `%rax`. */
static uint32_t x86_number(const uint8_t *bytes) {
    if (bytes[0] == 0xb8) return word_at(bytes + 1);
    return memcmp(bytes, "\x48\xc7\xc0", 3) == 0 ? word_at(bytes + 3) : NUMBERS;
}

/* ---- aarch64 ---- */

static const uint8_t svc[] = {0x01, 0x00, 0x00, 0xd4};

/* Of `mov x8, #number` or `w8`. */
static uint32_t arm_number(const uint8_t *bytes) {
    uint32_t word = word_at(bytes);
    return (word & 0x7fe0001f) == 0x52800008 ? word >> 5 & 0xffff : NUMBERS;
}

/* ---- Both ---- */

const uint8_t *edo__system_call_bytes(const uint8_t *at, const uint8_t *end) {
    assert(at <= end);
    if (!IS_X86) return memmem(at, (size_t)(end - at), svc, sizeof svc);
    /* The second byte is the rarer one, and memmem is slow for so short a needle. */
    while (end - at >= 2 && (at = memchr(at + 1, 0x05, (size_t)(end - at) - 1))) {
        if (at[-1] == 0x0f) return at - 1;
    }
    return NULL;
}

long edo__system_call_at(const uint8_t *bytes, const uint8_t *start, bool begins_function) {
    assert(start <= bytes);
    if (!IS_X86 && ((uintptr_t)bytes | (uintptr_t)start) % sizeof svc) return EDO__NO_SYSTEM_CALL;
    long number = EDO__UNKNOWN_SYSTEM_CALL;
    const uint8_t *at = start;
    /* From a wrong start, x86's decoding falls into step within a few instructions. */
    for (size_t since = 0; at < bytes; since++) {
        uint8_t next[2 * LONGEST] = {0};
        memcpy(next, at, EDO__MIN((size_t)(bytes + 2 - at), LONGEST));
        size_t length = IS_X86 ? x86_length(next) : sizeof svc;
        uint32_t set = IS_X86 ? x86_number(next) : arm_number(next);
        if (set < NUMBERS) number = set, since = 0;
        if (since == NEAR || length == 0) number = EDO__UNKNOWN_SYSTEM_CALL;
        begins_function &= length > 0;
        at += EDO__MAX(length, 1);
    }
    return at == bytes && (begins_function || number >= 0) ? number : EDO__NO_SYSTEM_CALL;
}
