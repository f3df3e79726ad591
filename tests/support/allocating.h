/* Workloads that use many of edo's calls, and repeat each one that gives -ENOMEM. */
#ifndef EDO_TESTS_ALLOCATING_H
#define EDO_TESTS_ALLOCATING_H

#include "tests/support/harness.h"

extern atomic_long refusals;

/* Makes the call until it gives something other than -ENOMEM, and yields that. */
#define INSIST(call)                                      \
    __extension__({                                       \
        int64_t outcome = 0;                              \
        while ((outcome = (call)) == -ENOMEM) refusals++; \
        outcome;                                          \
    })

#define MUST(call) CHECK_COMPARE(INSIST(call), ==, 0, #call " == 0")

/* Declares a handle, and makes it with a call whose other arguments follow. */
#define MAKE(type, name, call, ...) \
    EDO_AUTO(type)(name) = NULL;    \
    MUST(call(&(name), ##__VA_ARGS__))

/* Each backend's test defines it. */
void fail_allocations_of(edo_fn workload);

#define WORKLOAD(name)                                \
    static void name(void);                           \
    static int run_##name(void *arg) {                \
        name();                                       \
        return 0;                                     \
    }                                                 \
    PLAIN_TEST(every_allocation_may_fail_in_##name) { \
        fail_allocations_of(run_##name);              \
    }                                                 \
    static void name(void)

/* Calls `served`, if it is not NULL, after the last of the clients. */
void serve_one_by_one(int clients, void (*served)(void));

#endif
