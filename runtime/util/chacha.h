/* ChaCha with 8 rounds, a 64-bit block counter and a 64-bit stream number, as a generator. Its
 * output is the same on every CPU. */
#ifndef EDO_RUNTIME_UTIL_CHACHA_H
#define EDO_RUNTIME_UTIL_CHACHA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { EDO__CHACHA_KEY_SIZE = 32, EDO__CHACHA_BATCH_WORDS = 64 };

struct edo__chacha {
    uint32_t key[8];
    uint64_t stream;
    uint64_t position; /* 64-bit words given out so far */
    uint64_t block[EDO__CHACHA_BATCH_WORDS];
};

void edo__chacha_init(struct edo__chacha *chacha, const uint8_t key[EDO__CHACHA_KEY_SIZE],
                      uint64_t stream);
void edo__chacha_refill(struct edo__chacha *chacha);

static inline bool edo__chacha_spent(const struct edo__chacha *chacha) {
    return chacha->position % EDO__CHACHA_BATCH_WORDS == 0;
}

/* The next 8 bytes of the key stream, read as a little-endian number. */
static inline uint64_t edo__chacha_next(struct edo__chacha *chacha) {
    if (edo__chacha_spent(chacha)) edo__chacha_refill(chacha);
    return chacha->block[chacha->position++ % EDO__CHACHA_BATCH_WORDS];
}

/* Uses whole words: what is left of the last one is dropped. */
void edo__chacha_fill(struct edo__chacha *chacha, void *buffer, size_t size);

/* The same with no call, for 8 to 32 bytes that the current batch has. False if it did nothing. */
static inline bool edo__chacha_fill_small(struct edo__chacha *chacha, char *buffer, size_t size) {
    uint64_t position = chacha->position;
    size_t words = (size + 7) / 8, left = -position % EDO__CHACHA_BATCH_WORDS;
    if (size < 8 || size > 32 || words > left) return false;
    const char *from = (const char *)&chacha->block[EDO__CHACHA_BATCH_WORDS - left];
    chacha->position = position + words;
    if (size >= 16) {
        memcpy(buffer, from, 16);
        memcpy(buffer + size - 16, from + size - 16, 16);
    } else {
        memcpy(buffer, from, 8);
        memcpy(buffer + size - 8, from + size - 8, 8);
    }
    return true;
}

/* The widest that the CPU has are chosen as the program starts. */
enum edo__chacha_vectors { EDO__CHACHA_BASELINE, EDO__CHACHA_AVX2, EDO__CHACHA_AVX512VL };

/* False if the CPU lacks them. No other thread may be using a generator. */
bool edo__chacha_use(enum edo__chacha_vectors vectors);

#endif
