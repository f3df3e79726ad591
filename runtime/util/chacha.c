/* The ChaCha8 block function. A vector holds the same word of several blocks, one in each lane. */
#include "runtime/util/chacha.h"

#include "runtime/util/base.h"

#include <string.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are copied to and from bytes");

enum { WORDS = 16, COUNTER = 12, BLOCK_SIZE = 64, BATCH_BLOCKS = 8 };
enum { BATCH_SIZE = BATCH_BLOCKS * BLOCK_SIZE };

#define ROTATE(value, bits) ((value) << (bits) | (value) >> (32 - (bits)))

#define QUARTER_ROUND(x, rotate, a, b, c, d)                                                      \
    ((x)[a] += (x)[b], (x)[d] = rotate((x)[d] ^ (x)[a], 16), (x)[c] += (x)[d],                    \
     (x)[b] = rotate((x)[b] ^ (x)[c], 12), (x)[a] += (x)[b], (x)[d] = rotate((x)[d] ^ (x)[a], 8), \
     (x)[c] += (x)[d], (x)[b] = rotate((x)[b] ^ (x)[c], 7))

/* Sets x, an array of vectors, to the blocks from that of `input` on. `numbers` is {0, 1, ...}. A
 * batch begins at a multiple of its length, so the counter's low word does not overflow. */
#define COMPUTE_BLOCKS(x, rotate, input, numbers)                         \
    do {                                                                  \
        _Pragma("GCC unroll 16") for (int i = 0; i < WORDS; i++)(x)[i] =  \
            (input)[i] + (numbers) * (i == COUNTER);                      \
        for (int round = 0; round < 8; round += 2) {                      \
            QUARTER_ROUND(x, rotate, 0, 4, 8, 12);                        \
            QUARTER_ROUND(x, rotate, 1, 5, 9, 13);                        \
            QUARTER_ROUND(x, rotate, 2, 6, 10, 14);                       \
            QUARTER_ROUND(x, rotate, 3, 7, 11, 15);                       \
            QUARTER_ROUND(x, rotate, 0, 5, 10, 15);                       \
            QUARTER_ROUND(x, rotate, 1, 6, 11, 12);                       \
            QUARTER_ROUND(x, rotate, 2, 7, 8, 13);                        \
            QUARTER_ROUND(x, rotate, 3, 4, 9, 14);                        \
        }                                                                 \
        _Pragma("GCC unroll 16") for (int i = 0; i < WORDS; i++)(x)[i] += \
            (input)[i] + (numbers) * (i == COUNTER);                      \
    } while (0)

/* ---- Four lanes: SSE2 and NEON ---- */

typedef uint32_t four_lanes __attribute__((vector_size(16)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif

static void batch_by_four_lanes(const uint32_t input[WORDS], char *out) {
    for (uint32_t first = 0; first < BATCH_BLOCKS; first += 4) {
        four_lanes x[WORDS], numbers = first + (four_lanes){0, 1, 2, 3};
        COMPUTE_BLOCKS(x, ROTATE, input, numbers);
#pragma GCC unroll 4
        for (size_t i = 0; i < WORDS; i += 4) {
            four_lanes a = SHUFFLE(x[i], x[i + 1], 0, 4, 1, 5);
            four_lanes b = SHUFFLE(x[i + 2], x[i + 3], 0, 4, 1, 5);
            four_lanes c = SHUFFLE(x[i], x[i + 1], 2, 6, 3, 7);
            four_lanes d = SHUFFLE(x[i + 2], x[i + 3], 2, 6, 3, 7);
            four_lanes rows[] = {SHUFFLE(a, b, 0, 1, 4, 5), SHUFFLE(a, b, 2, 3, 6, 7),
                                 SHUFFLE(c, d, 0, 1, 4, 5), SHUFFLE(c, d, 2, 3, 6, 7)};
#pragma GCC unroll 4
            for (size_t lane = 0; lane < 4; lane++)
                memcpy(out + (first + lane) * BLOCK_SIZE + 4 * i, &rows[lane], sizeof *rows);
        }
    }
}

static void (*compute_batch)(const uint32_t input[WORDS], char *out) = batch_by_four_lanes;

/* ---- Eight lanes. Wider vectors would lower the clock of some CPUs. ---- */

#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2")))

typedef uint32_t eight_lanes __attribute__((vector_size(32)));
typedef uint8_t lane_bytes __attribute__((vector_size(32)));

WITH_AVX2 EDO__INLINE void store_blocks(const eight_lanes x[WORDS], char *out) {
    eight_lanes rows[WORDS]; /* rows[i + n] has words i to i + 3 of blocks n and n + 4 */
#pragma GCC unroll 4
    for (size_t i = 0; i < WORDS; i += 4) {
        eight_lanes a = SHUFFLE(x[i], x[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
        eight_lanes b = SHUFFLE(x[i + 2], x[i + 3], 0, 8, 1, 9, 4, 12, 5, 13);
        eight_lanes c = SHUFFLE(x[i], x[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
        eight_lanes d = SHUFFLE(x[i + 2], x[i + 3], 2, 10, 3, 11, 6, 14, 7, 15);
        rows[i] = SHUFFLE(a, b, 0, 1, 8, 9, 4, 5, 12, 13);
        rows[i + 1] = SHUFFLE(a, b, 2, 3, 10, 11, 6, 7, 14, 15);
        rows[i + 2] = SHUFFLE(c, d, 0, 1, 8, 9, 4, 5, 12, 13);
        rows[i + 3] = SHUFFLE(c, d, 2, 3, 10, 11, 6, 7, 14, 15);
    }
#pragma GCC unroll 8
    for (size_t each = 0; each < 8; each++) {
        size_t block = each / 2, i = each % 2 * 8;
        eight_lanes low = SHUFFLE(rows[i + block], rows[i + block + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        eight_lanes high =
            SHUFFLE(rows[i + block], rows[i + block + 4], 4, 5, 6, 7, 12, 13, 14, 15);
        memcpy(out + block * BLOCK_SIZE + 4 * i, &low, sizeof low);
        memcpy(out + (block + 4) * BLOCK_SIZE + 4 * i, &high, sizeof high);
    }
}

/* AVX2 cannot rotate, but one shuffle does so by whole bytes. */
#define LANE(at, a, b, c, d) (at) + (a), (at) + (b), (at) + (c), (at) + (d)
#define SHUFFLE_BYTES(value, ...)                                                              \
    (eight_lanes) SHUFFLE((lane_bytes)(value), (lane_bytes)(value), LANE(0, __VA_ARGS__),      \
                          LANE(4, __VA_ARGS__), LANE(8, __VA_ARGS__), LANE(12, __VA_ARGS__),   \
                          LANE(16, __VA_ARGS__), LANE(20, __VA_ARGS__), LANE(24, __VA_ARGS__), \
                          LANE(28, __VA_ARGS__))

WITH_AVX2 EDO__INLINE eight_lanes rotate_by_avx2(eight_lanes value, int bits) {
    if (bits == 8) return SHUFFLE_BYTES(value, 3, 0, 1, 2);
    if (bits == 16) return SHUFFLE_BYTES(value, 2, 3, 0, 1);
    return ROTATE(value, bits);
}

WITH_AVX2 static void batch_by_avx2(const uint32_t input[WORDS], char *out) {
    eight_lanes x[WORDS], numbers = {0, 1, 2, 3, 4, 5, 6, 7};
    COMPUTE_BLOCKS(x, rotate_by_avx2, input, numbers);
    store_blocks(x, out);
}

__attribute__((target("avx512vl"))) static void batch_by_avx512vl(const uint32_t input[WORDS],
                                                                  char *out) {
    eight_lanes x[WORDS], numbers = {0, 1, 2, 3, 4, 5, 6, 7};
    COMPUTE_BLOCKS(x, ROTATE, input, numbers);
    store_blocks(x, out);
}
#endif

bool edo__chacha_use(enum edo__chacha_vectors vectors) {
    __typeof__(compute_batch) found = vectors == EDO__CHACHA_BASELINE ? batch_by_four_lanes : NULL;
#ifdef __x86_64__
    __builtin_cpu_init();
    if (vectors == EDO__CHACHA_AVX2 && __builtin_cpu_supports("avx2")) found = batch_by_avx2;
    if (vectors == EDO__CHACHA_AVX512VL && __builtin_cpu_supports("avx512vl"))
        found = batch_by_avx512vl;
#endif
    if (found) compute_batch = found;
    return found != NULL;
}

__attribute__((constructor(101))) static void choose_vectors(void) {
    if (!edo__chacha_use(EDO__CHACHA_AVX512VL)) edo__chacha_use(EDO__CHACHA_AVX2);
}

/* ---- The generator ---- */

void edo__chacha_init(struct edo__chacha *chacha, const uint8_t key[EDO__CHACHA_KEY_SIZE],
                      uint64_t stream) {
    *chacha = (struct edo__chacha){.stream = stream};
    memcpy(chacha->key, key, sizeof chacha->key);
}

/* Writes the batch that begins at the generator's position. */
static void write_batch(const struct edo__chacha *chacha, char *out) {
    assert(edo__chacha_spent(chacha));
    uint64_t counter = chacha->position / EDO__CHACHA_BATCH_WORDS * BATCH_BLOCKS;
    uint32_t input[WORDS] = {0x61707865, 0x3320646e, 0x79622d32,
                             0x6b206574}; /* "expand 32-byte k" */
    memcpy(&input[4], chacha->key, sizeof chacha->key);
    memcpy(&input[COUNTER], &counter, sizeof counter);
    memcpy(&input[14], &chacha->stream, sizeof chacha->stream);
    compute_batch(input, out);
}

void edo__chacha_refill(struct edo__chacha *chacha) {
    static_assert(sizeof chacha->block == BATCH_SIZE, "it holds a batch");
    write_batch(chacha, (char *)chacha->block);
}

void edo__chacha_fill(struct edo__chacha *chacha, void *buffer, size_t size) {
    for (char *to = buffer; size > 0;) {
        size_t at = chacha->position % EDO__CHACHA_BATCH_WORDS * sizeof(uint64_t);
        size_t part = EDO__MIN(size, BATCH_SIZE - at);
        if (part == BATCH_SIZE) {
            write_batch(chacha, to);
        } else {
            if (at == 0) edo__chacha_refill(chacha);
            memcpy(to, (char *)chacha->block + at, part);
        }
        chacha->position += (part + sizeof(uint64_t) - 1) / sizeof(uint64_t);
        to += part, size -= part;
    }
}
