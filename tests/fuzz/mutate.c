/* Two mutations that libFuzzer seldom hits on, and that text formats call for: a number at the edge
 * of its type, and a whole line from another input. */
#include <ctype.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t most, unsigned seed);

/* Replaces the bytes from start to end. Gives the new size, or 0 if that would be too large. */
static size_t splice(uint8_t *data, size_t size, size_t most, size_t start, size_t end,
                     const void *piece, size_t piece_size) {
    size_t new_size = size - (end - start) + piece_size;
    if (new_size > most) return 0;
    memmove(data + start + piece_size, data + end, size - end);
    memcpy(data + start, piece, piece_size);
    return new_size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    static const char *const edges[] = {"0",
                                        "1",
                                        "2147483648",
                                        "4294967296",
                                        "9223372036854775807",
                                        "9223372036854775808",
                                        "18446744073709551615",
                                        "18446744073709551616"};
    const char *edge = edges[seed / 2 % 8];
    size_t start = seed / 16 % (size + 1);
    while (start < size && !isdigit(data[start])) start++;
    size_t end = start;
    while (end < size && isdigit(data[end])) end++;
    if (seed % 2 || end == start) return LLVMFuzzerMutate(data, size, most);
    return splice(data, size, most, start, end, edge, strlen(edge));
}

static size_t next_line(const uint8_t *data, size_t size, size_t from) {
    const uint8_t *newline = memchr(data + from, '\n', size - from);
    return newline ? (size_t)(newline + 1 - data) : size;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t most, unsigned seed) {
    if (first_size == 0 || first_size > most || second_size == 0) return 0;
    size_t at = next_line(first, first_size, seed % first_size);
    size_t start = next_line(second, second_size, seed / first_size % second_size);
    size_t end = next_line(second, second_size, start);
    if (start == end) return 0;
    memcpy(out, first, first_size);
    return splice(out, first_size, most, at, at, second + start, end - start);
}
