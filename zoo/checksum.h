/* FNV-1a, which notices any one flipped bit. */
#ifndef ZOO_CHECKSUM_H
#define ZOO_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t checksum(const void *data, size_t size) {
    const unsigned char *bytes = data;
    uint64_t sum = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++) sum = (sum ^ bytes[i]) * 0x100000001b3;
    return sum;
}

#endif
