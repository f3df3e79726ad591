/* Runs two functions in tasks that nothing orders, the second a virtual second after the first. */
#ifndef EDO_TESTS_SIM_RACE_PAIR_H
#define EDO_TESTS_SIM_RACE_PAIR_H

#include "tests/support/harness.h"

struct pair {
    void (*first)(void), (*second)(void);
    void (*before)(void); /* in the test's task; may be NULL */
    unsigned workers;
};

int run_pair(void *pair);

/* The first seed fails with a race whose text holds `part`. Gives that text. */
const char *expect_race_of(struct pair pair, const char *part);
void expect_no_race_of(struct pair pair);

#define EXPECT_RACE(part, ...) expect_race_of((struct pair){.first = __VA_ARGS__}, part)
#define EXPECT_NO_RACE(...) expect_no_race_of((struct pair){.first = __VA_ARGS__})

#define ACT(name, ...)                                 \
    __attribute__((noinline)) static void name(void) { \
        __VA_ARGS__;                                   \
    }

/* Keeps a read that has no other use. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

#endif
