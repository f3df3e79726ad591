/* The code that is chosen by the CPU's features: each variant that this CPU can run. */
#include "runtime/util/checksum.h"
#include "tests/support/unit.h"

#include <edo/checksum.h>

#include <string.h>

enum { SIZE = 17000 }; /* more than two of the largest blocks */

static void check_checksums(enum edo__crc_method method) {
    assert_true(edo__crc_use(method));
    static unsigned char bytes[SIZE];
    struct edo__chacha random = seeded(1);
    edo__chacha_fill(&random, bytes, SIZE);
    uint32_t crc = ~12345U;
    for (size_t size = 0; size < SIZE - 1; size++) {
        if (size < 500 || size % 47 == 0)
            assert_int_equal(edo_crc32c(12345, bytes + 1, size), ~crc);
        crc ^= bytes[1 + size];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78U : 0);
    }
}

static void the_table_gives_the_checksum_of_the_definition(void **state) {
    check_checksums(EDO__CRC_TABLE);
}

static void one_chain_gives_the_checksum_of_the_definition(void **state) {
    check_checksums(EDO__CRC_CHAIN);
}

static void joined_chains_give_the_checksum_of_the_definition(void **state) {
    check_checksums(EDO__CRC_CHAINS);
}

static void mix(uint32_t *sum, uint32_t addend, uint32_t *rotated, int bits) {
    *rotated ^= *sum += addend;
    *rotated = *rotated << bits | *rotated >> (32 - bits);
}

/* One block of ChaCha8, with the key {1} and the stream 7. */
static void plain_block(uint64_t counter, uint32_t x[16]) {
    uint32_t input[16] = {[4] = 1, [12] = (uint32_t)counter, (uint32_t)(counter >> 32), 7};
    memcpy(input, "expand 32-byte k", 4 * sizeof *input);
    memcpy(x, input, sizeof input);
    for (int step = 0; step < 8 * 4; step++) {
        int a = step % 4, slant = step / 4 % 2;
        int b = 4 + (a + slant) % 4, c = 8 + (a + 2 * slant) % 4, d = 12 + (a + 3 * slant) % 4;
        mix(&x[a], x[b], &x[d], 16);
        mix(&x[c], x[d], &x[b], 12);
        mix(&x[a], x[b], &x[d], 8);
        mix(&x[c], x[d], &x[b], 7);
    }
    for (int i = 0; i < 16; i++) x[i] += input[i];
}

/* Words and fills of many sizes take turns, across a carry in the block counter. */
static void check_key_stream(enum edo__chacha_vectors vectors) {
    assert_true(edo__chacha_use(vectors));
    enum { BLOCKS = 256 };
    const uint64_t first = (UINT64_C(1) << 32) - BLOCKS / 2;
    static uint32_t blocks[BLOCKS][16];
    for (uint64_t i = 0; i < BLOCKS; i++) plain_block(first + i, blocks[i]);
    struct edo__chacha random;
    edo__chacha_init(&random, (uint8_t[EDO__CHACHA_KEY_SIZE]){1}, 7);
    random.position = 8 * first;
    const char *expected = (const char *)blocks;
    for (size_t size = 0; size < 2000; size += 139) {
        char got[2002] = {0};
        edo__chacha_fill(&random, got + 1, size);
        assert_memory_equal(got + 1, expected, size);
        assert_int_equal(got[1 + size], 0);
        expected += (size + 7) / 8 * 8;
        assert_memory_equal(&(uint64_t){edo__chacha_next(&random)}, expected, 8);
        expected += 8;
    }
}

static void a_small_fill_gives_what_any_fill_does(void **state) {
    struct edo__chacha small = seeded(1), plain = seeded(1);
    int served = 0;
    for (size_t i = 0; i < 1000; i++) {
        char got[48] = {0}, expected[48] = {0};
        edo__chacha_fill(&plain, expected, i % 41);
        if (edo__chacha_fill_small(&small, got, i % 41))
            served++;
        else
            edo__chacha_fill(&small, got, i % 41);
        assert_memory_equal(got, expected, sizeof got);
    }
    assert_true(served > 500);
}

static void four_lanes_give_chacha8(void **state) {
    check_key_stream(EDO__CHACHA_BASELINE);
}

static void avx2_gives_chacha8(void **state) {
    check_key_stream(EDO__CHACHA_AVX2);
}

static void avx512vl_gives_chacha8(void **state) {
    check_key_stream(EDO__CHACHA_AVX512VL);
}

/* cmocka 1.1.5 reports a skipped test in a way that meson takes for a failure. So a test for
 * instructions that this CPU lacks is left out. */
#define ADD_IF(supported, test) \
    if (supported) tests[count++] = (struct CMUnitTest)cmocka_unit_test(test)

int main(void) {
    struct CMUnitTest tests[7] = {
        cmocka_unit_test(the_table_gives_the_checksum_of_the_definition),
        cmocka_unit_test(four_lanes_give_chacha8),
        cmocka_unit_test(a_small_fill_gives_what_any_fill_does),
    };
    size_t count = 3;
    ADD_IF(edo__crc_use(EDO__CRC_CHAIN), one_chain_gives_the_checksum_of_the_definition);
    ADD_IF(edo__crc_use(EDO__CRC_CHAINS), joined_chains_give_the_checksum_of_the_definition);
    ADD_IF(edo__chacha_use(EDO__CHACHA_AVX2), avx2_gives_chacha8);
    ADD_IF(edo__chacha_use(EDO__CHACHA_AVX512VL), avx512vl_gives_chacha8);
    return _cmocka_run_group_tests("tests", tests, count, NULL, NULL);
}
