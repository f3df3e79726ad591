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

typedef uint64_t pair __attribute__((vector_size(16)));

static inline pair pair_at(const unsigned char *bytes) {
    pair words = {0};
    memcpy(&words, bytes, sizeof words);
    return words;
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

/* The carry-less products of the first words, and of the second. */
WITH_INSTRUCTIONS static inline pair multiply_first(pair a, pair b) {
    return (pair)_mm_clmulepi64_si128((__m128i)a, (__m128i)b, 0x00);
}

WITH_INSTRUCTIONS static inline pair multiply_second(pair a, pair b) {
    return (pair)_mm_clmulepi64_si128((__m128i)a, (__m128i)b, 0x11);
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

static inline pair multiply_first(pair a, pair b) {
    __asm__ volatile(".arch_extension aes\npmull %0.1q, %1.1d, %2.1d" : "=w"(a) : "w"(a), "w"(b));
    return a;
}

static inline pair multiply_second(pair a, pair b) {
    __asm__ volatile(".arch_extension aes\npmull2 %0.1q, %1.2d, %2.2d" : "=w"(a) : "w"(a), "w"(b));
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

/* The instruction takes two or three cycles, and one can begin in each. The multiplier works beside
 * it. So a block is cut into parts: the first is folded by multiplication, and each of the others
 * has a chain. A step takes some words from every part. */
enum { FOLDS = 3, FOLD_WORDS = 2 * FOLDS, CHAINS = 4, CHAIN_WORDS = 3 };
enum { STEP_WORDS = FOLD_WORDS + CHAINS * CHAIN_WORDS, STEP_SIZE = 8 * STEP_WORDS };
enum { MIN_STEPS = 2, MAX_STEPS = 56 };

/* skips[n] is x to the power of 64n - 33, modulo the polynomial. */
static uint32_t skips[STEP_WORDS * MAX_STEPS + 1];

WITH_INSTRUCTIONS static void fill_skips(void) {
    skips[1] = 1;
    for (size_t n = 2; n < EDO__COUNT(skips); n++) skips[n] = (uint32_t)add_word(skips[n - 1], 0);
}

/* add_word(0, skip(crc, n)) is what crc becomes after n words of zeros. */
WITH_INSTRUCTIONS static inline uint64_t skip(uint64_t crc, size_t words) {
    assert(words > 0);
    assert(words < EDO__COUNT(skips));
    return multiply_first((pair){crc}, (pair){skips[words]})[0];
}

/* All parts begin at 0, so that none waits for the block before. */
WITH_INSTRUCTIONS static inline uint32_t add_block(uint32_t crc, const unsigned char *bytes,
                                                   size_t steps) {
    const pair ahead = {skips[FOLD_WORDS + 1], skips[FOLD_WORDS]};
    const size_t part_words = CHAIN_WORDS * steps;
    const unsigned char *rest = bytes + sizeof(pair) * FOLDS * steps;
    pair folds[FOLDS] = {0};
    uint64_t chains[CHAINS] = {0};
    for (size_t step = 0; step < steps; step++) {
#pragma GCC unroll 3
        for (size_t i = 0; i < FOLDS; i++, bytes += sizeof(pair))
            folds[i] =
                multiply_first(folds[i], ahead) ^ multiply_second(folds[i], ahead) ^ pair_at(bytes);
#pragma GCC unroll 3
        for (size_t word = 0; word < CHAIN_WORDS; word++, rest += 8) {
#pragma GCC unroll 4
            for (size_t i = 0; i < CHAINS; i++)
                chains[i] = add_word(chains[i], word_at(rest + 8 * part_words * i));
        }
    }
    uint64_t folded = 0;
#pragma GCC unroll 3
    for (size_t i = 0; i < FOLDS; i++)
        folded = add_word(add_word(folded, folds[i][0]), folds[i][1]);
    uint64_t sum = skip(crc, STEP_WORDS * steps) ^ skip(folded, CHAINS * part_words);
#pragma GCC unroll 3
    for (size_t i = 0; i < CHAINS - 1; i++) sum ^= skip(chains[i], (CHAINS - 1 - i) * part_words);
    return (uint32_t)(add_word(0, sum) ^ chains[CHAINS - 1]);
}

WITH_INSTRUCTIONS EDO__OUTLINED uint32_t by_chains(uint32_t crc, const unsigned char *bytes,
                                                   size_t size) {
    crc = ~crc;
    for (size_t steps; (steps = EDO__MIN(size / STEP_SIZE, MAX_STEPS)) >= MIN_STEPS;) {
        crc = add_block(crc, bytes, steps);
        bytes += steps * STEP_SIZE, size -= steps * STEP_SIZE;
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
    return size / STEP_SIZE >= MIN_STEPS && chosen == EDO__CRC_CHAINS ? by_chains(crc, data, size)
                                                                      : by_chain(crc, data, size);
}
