/* The ways to compute edo_crc32c(). The best that the CPU has is chosen as the program starts. */
#ifndef EDO_RUNTIME_UTIL_CHECKSUM_H
#define EDO_RUNTIME_UTIL_CHECKSUM_H

#include <stdbool.h>

enum edo__crc_method {
    EDO__CRC_TABLE,  /* slicing-by-8, after Kounavis and Berry */
    EDO__CRC_CHAIN,  /* the CPU's instruction, word after word */
    EDO__CRC_CHAINS, /* several such chains at once, and carry-less multiplication */
};

/* False if the CPU lacks it. No other thread may be computing a checksum. */
bool edo__crc_use(enum edo__crc_method method);

#endif
