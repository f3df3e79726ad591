/* The protocols of the network cases, for the servers in C and their clients. */
#ifndef BENCH_HELLO_H
#define BENCH_HELLO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HELLO_REQUEST "GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
#define HEAVY_REQUEST "GET /! HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n" /* compute, then answer */
#define HELLO_RESPONSE "HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, world!"

enum { HELLO_SIZE = sizeof HELLO_RESPONSE - 1, ECHO_SIZE = 1024 };

/* Parses no more than it takes to count the requests that end here, however they were split. */
static inline unsigned requests_in(const char *bytes, size_t size, size_t *matched) {
    unsigned count = 0;
    for (size_t i = 0; i < size; i++) {
        *matched = bytes[i] == "\r\n\r\n"[*matched] ? *matched + 1 : bytes[i] == '\r';
        count += *matched == 4;
        *matched %= 4;
    }
    return count;
}

/* Work that no compiler can shorten. */
static inline uint64_t mix(uint64_t state, int steps) {
    for (int i = 0; i < steps; i++) state = (state ^ state >> 29) * 0xbf58476d1ce4e5b9 + 1;
    return state;
}

enum { COMPUTE_STEPS = 50000 }; /* about 0.1 ms */

static inline uint64_t compute(uint64_t state) {
    return mix(state, COMPUTE_STEPS);
}

#endif
