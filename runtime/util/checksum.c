/* CRC-32C. */
#include "runtime/util/checksum.h"

#include "runtime/util/base.h"

#include <edo/checksum.h>

#include <string.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "bytes are read as words");

static inline uint64_t word_at(const unsigned char *bytes) {
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* ---- The CPU's instructions ---- */

#ifdef __x86_64__
#include <nmmintrin.h>
#include <wmmintrin.h>

#define WITH_INSTRUCTIONS __attribute__((target("sse4.2,pclmul")))

static bool has_instructions(bool multiplication) {
    __builtin_cpu_init();
    return __builtin_cpu_supports("sse4.2") &&
           (!multiplication || __builtin_cpu_supports("pclmul"));
}

/* A remainder has 32 bits. It is kept in 64, or each step would spend a cycle on widening it. */
WITH_INSTRUCTIONS static inline uint64_t add_word(uint64_t crc, uint64_t word) {
    return _mm_crc32_u64(crc, word);
}

WITH_INSTRUCTIONS static inline uint64_t add_half(uint64_t crc, uint32_t half) {
    return _mm_crc32_u32((uint32_t)crc, half);
}

WITH_INSTRUCTIONS static inline uint64_t add_byte(uint64_t crc, uint8_t byte) {
    return _mm_crc32_u8((uint32_t)crc, byte);
}

WITH_INSTRUCTIONS static inline uint64_t multiply(uint64_t a, uint64_t b) {
    return (uint64_t)_mm_cvtsi128_si64(
        _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)a), _mm_cvtsi64_si128((int64_t)b), 0));
}
#else
#include <sys/auxv.h>

/* Assembly, since clang before 16 declares these intrinsics only if the whole file may use them. */
#define WITH_INSTRUCTIONS

static bool has_instructions(bool multiplication) {
    unsigned long needed = HWCAP_CRC32 | (multiplication ? HWCAP_PMULL : 0);
    return (getauxval(AT_HWCAP) & needed) == needed;
}

static inline uint64_t add_word(uint64_t crc, uint64_t word) {
    __asm__ volatile(".arch_extension crc\ncrc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
    return crc;
}

static inline uint64_t add_half(uint64_t crc, uint32_t half) {
    __asm__ volatile(".arch_extension crc\ncrc32cw %w0, %w0, %w1" : "+r"(crc) : "r"(half));
    return crc;
}

static inline uint64_t add_byte(uint64_t crc, uint8_t byte) {
    __asm__ volatile(".arch_extension crc\ncrc32cb %w0, %w0, %w1" : "+r"(crc) : "r"(byte));
    return crc;
}

static inline uint64_t multiply(uint64_t a, uint64_t b) {
    __asm__ volatile(".arch_extension aes\npmull %0.1q, %0.1d, %1.1d" : "+w"(a) : "w"(b));
    return a;
}
#endif

WITH_INSTRUCTIONS static uint32_t by_chain(uint32_t before, const unsigned char *bytes,
                                           size_t size) {
    uint64_t crc = ~before;
    for (; size >= 32; bytes += 32, size -= 32) {
#pragma GCC unroll 4
        for (size_t at = 0; at < 32; at += 8) crc = add_word(crc, word_at(bytes + at));
    }
    for (; size >= 8; bytes += 8, size -= 8) crc = add_word(crc, word_at(bytes));
    if (size >= 4) {
        uint32_t half = 0;
        memcpy(&half, bytes, sizeof half);
        crc = add_half(crc, half);
        bytes += 4, size -= 4;
    }
    for (; size > 0; bytes++, size--) crc = add_byte(crc, *bytes);
    return ~(uint32_t)crc;
}

/* A step takes two or three cycles, and a CPU can begin one to three steps in each. So a block is
 * cut into equal parts, with a chain for each. */
enum { CHAINS = 6, MIN_PART_WORDS = 4, MAX_PART_WORDS = 120, ROW = CHAINS * 8 };

/* add_word(0, multiply(crc, skips[n])) is what crc becomes after n words of zeros. */
static uint32_t skips[CHAINS * MAX_PART_WORDS + 1];

WITH_INSTRUCTIONS static void fill_skips(void) {
    skips[1] = 1;
    for (size_t n = 2; n < EDO__COUNT(skips); n++) skips[n] = (uint32_t)add_word(skips[n - 1], 0);
}

WITH_INSTRUCTIONS static inline uint32_t add_block(uint32_t crc, const unsigned char *bytes,
                                                   size_t part_words) {
    assert(part_words >= MIN_PART_WORDS);
    assert(part_words <= MAX_PART_WORDS);
    /* All chains begin at 0, so that none waits for the block before. */
    uint64_t chains[CHAINS] = {0};
    for (const unsigned char *end = bytes + 8 * part_words; bytes < end; bytes += 8) {
#pragma GCC unroll 6
        for (size_t i = 0; i < CHAINS; i++)
            chains[i] = add_word(chains[i], word_at(bytes + 8 * part_words * i));
    }
    uint64_t sum = multiply(crc, skips[CHAINS * part_words]);
#pragma GCC unroll 6
    for (size_t i = 0; i < CHAINS - 1; i++)
        sum ^= multiply(chains[i], skips[(CHAINS - 1 - i) * part_words]);
    return (uint32_t)(add_word(0, sum) ^ chains[CHAINS - 1]);
}

WITH_INSTRUCTIONS EDO__OUTLINED uint32_t by_chains(uint32_t crc, const unsigned char *bytes,
                                                   size_t size) {
    crc = ~crc;
    for (size_t words; (words = EDO__MIN(size / ROW, MAX_PART_WORDS)) >= MIN_PART_WORDS;) {
        crc = add_block(crc, bytes, words);
        bytes += words * ROW, size -= words * ROW;
    }
    return by_chain(~crc, bytes, size);
}

/* ---- Without them ---- */

#define POLYNOMIAL 0x82f63b78U /* with its bits reversed */

/* table[n][byte] is what that byte adds to the remainder when n more bytes follow it. */
static uint32_t table[8][256];

static void fill_table(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int followers = 0; followers < 8; followers++) {
            for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
            table[followers][byte] = crc;
        }
    }
}

EDO__OUTLINED uint32_t by_table(uint32_t crc, const unsigned char *bytes, size_t size) {
    crc = ~crc;
    for (; size >= 8; bytes += 8, size -= 8) {
        uint64_t word = word_at(bytes) ^ crc;
        crc = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) crc ^= table[7 - i][word >> 8 * i & 255];
    }
    for (; size > 0; bytes++, size--) crc = crc >> 8 ^ table[0][(crc ^ *bytes) & 255];
    return ~crc;
}

/* ---- The choice ---- */

static enum edo__crc_method chosen;

bool edo__crc_use(enum edo__crc_method method) {
    if (method != EDO__CRC_TABLE && !has_instructions(method == EDO__CRC_CHAINS)) return false;
    if (method == EDO__CRC_TABLE) fill_table();
    if (method == EDO__CRC_CHAINS) fill_skips();
    chosen = method;
    return true;
}

/* Runs before the program's own constructors, and before the simulator forks for a seed. */
__attribute__((constructor(101))) static void choose_method(void) {
    if (!edo__crc_use(EDO__CRC_CHAINS) && !edo__crc_use(EDO__CRC_CHAIN))
        edo__crc_use(EDO__CRC_TABLE);
}

uint32_t edo_crc32c(uint32_t crc, const void *data, size_t size) {
    if (EDO__UNLIKELY(chosen == EDO__CRC_TABLE)) return by_table(crc, data, size);
    return size / ROW >= MIN_PART_WORDS && chosen == EDO__CRC_CHAINS ? by_chains(crc, data, size)
                                                                     : by_chain(crc, data, size);
}
