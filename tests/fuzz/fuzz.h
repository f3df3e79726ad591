/* A fuzz target is a function of one input, and a main that hands it to drive(). */
#ifndef EDO_TESTS_FUZZ_H
#define EDO_TESTS_FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A zero byte follows the input, which the target may change. */
typedef void (*fuzz_target)(char *input, size_t size);

/* libfuzzer.c invents inputs, and replay.c takes the files of a directory. Gives main's result. */
int drive(int argc, char **argv, fuzz_target target);

#define REQUIRE(condition) \
    ((condition)           \
         ? (void)0         \
         : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

/* On a copy of just that size, so that a sanitizer sees a step past its end. */
static inline void feed(fuzz_target target, const void *data, size_t size) {
    char *input = malloc(size + 1);
    REQUIRE(input);
    if (size > 0) memcpy(input, data, size);
    input[size] = '\0';
    target(input, size);
    free(input);
}

/* Either may be NULL. */
static inline int same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

#endif
