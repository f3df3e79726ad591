/* CRC-32C with SSE 4.2's instruction, or else by the slicing-by-8 method of Kounavis and Berry. */
#include <edo/checksum.h>

#include <endian.h>
#include <string.h>

#define POLYNOMIAL 0x82f63b78U /* with its bits reversed */

/* table[n][byte] is what that byte adds to the remainder when n more bytes follow it. */
static uint32_t table[8][256];

/* Runs before the program's own constructors, and before the simulator forks for a seed. */
__attribute__((constructor(101))) static void fill_table(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int followers = 0; followers < 8; followers++) {
            for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
            table[followers][byte] = crc;
        }
    }
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t
by_instruction(uint32_t crc, const unsigned char *bytes, size_t size) {
    for (uint64_t word = 0; size >= 8; bytes += 8, size -= 8) {
        memcpy(&word, bytes, 8);
        crc = (uint32_t)__builtin_ia32_crc32di(crc, word);
    }
    for (; size > 0; bytes++, size--) crc = __builtin_ia32_crc32qi(crc, *bytes);
    return crc;
}
#endif

uint32_t edo_crc32c(uint32_t crc, const void *data, size_t size) {
    const unsigned char *bytes = data;
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2")) return ~by_instruction(~crc, bytes, size);
#endif
    crc = ~crc;
    for (; size >= 8; bytes += 8, size -= 8) {
        uint64_t word = 0;
        memcpy(&word, bytes, 8);
        word = le64toh(word) ^ crc;
        crc = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) crc ^= table[7 - i][word >> 8 * i & 255];
    }
    for (; size > 0; bytes++, size--) crc = crc >> 8 ^ table[0][(crc ^ *bytes) & 255];
    return ~crc;
}
