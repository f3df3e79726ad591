/* The library for stepping.c. */
#include "stepped.h"

#include <string.h>

static const char *keys[256];
static int count;

int set_find(const char *key) {
    for (int i = 0; i < count; i++) {
        if (keys[i] && strcmp(keys[i], key) == 0) return i;
    }
    return -1;
}

void set_add(const char *key) {
    if (set_find(key) < 0) keys[count++] = key;
}

int set_size(void) {
    return count;
}

/* A leaf, so on x86-64 its array lies in the red zone. */
__attribute__((noinline)) static double leaf(double start, volatile long *shared) {
    volatile double spilled[8];
    typedef double pair __attribute__((vector_size(16)));
    pair vector = {start, start + 1};
    for (int i = 0; i < 8; i++) {
        spilled[i] = start * i;
        vector = vector * 1.5 + (double)(*shared & 0);
    }
    long double wide = start;
    for (int i = 0; i < 8; i++) wide = wide * 3 + spilled[i] + (*shared & 0);
    return (double)wide + vector[0] + vector[1];
}

/* NOLINTNEXTLINE(misc-no-recursion): it is there to make a stack as deep as `depth` */
double churn(double start, int depth, volatile long *shared) {
    double own = leaf(start, shared);
    return depth == 0 ? own : own - churn(start / 3, depth - 1, shared);
}
