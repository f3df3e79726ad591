/* edo's own lock-free code under the simulator's scheduler and its race check.
 *
 * The guest is the real backend and the core, built from their own sources as any program is for
 * edo-sim-race, together with the tests in this folder. To the simulator it is a program that uses
 * threads, futexes and epoll. The host is host.c with edo-sim. The guest sees none of the host's
 * edo, so edo_run there starts real workers on simulated threads. */
#ifndef EDO_TESTS_LOCKFREE_HOST_H
#define EDO_TESTS_LOCKFREE_HOST_H

#include "runtime/real/wheel.h"
#include "tests/support/harness.h"

#include <pthread.h>

/* Timers of the real backend are due at multiples of this. */
#define TICK (INT64_C(1) << EDO__TICK_SHIFT)

struct guest_test {
    void (*body)(void);
    unsigned seeds;  /* for each of PCT and the default mix */
    bool exhaustive; /* every schedule, in place of seeds */
    unsigned goals;  /* some run must meet each of so many */
};

/* The body is the guest's main thread. The options are fields of struct guest_test. */
#define GUEST_TEST(name, ...)                                             \
    static void name##_body(void);                                        \
    PLAIN_TEST(name) {                                                    \
        host_run(&(struct guest_test){.body = name##_body, __VA_ARGS__}); \
    }                                                                     \
    static void name##_body(void)

/* ---- host.c ---- */

void host_run(const struct guest_test *test);

/* Goals are numbered from 0. They show that the schedules reach what the test is about. */
void host_meet_goal(unsigned goal);

/* ---- guest.c ---- */

/* Calls a test's body. It is the one name that the guest exports. */
int guest_main(void *test);

/* The guest's entropy comes from the seed. */
uint64_t draw_below(uint64_t count);

pthread_t start_thread(void *(*fn)(void *), void *arg);
void join_thread(pthread_t thread);

/* A run of the real backend, on epoll. */
void run_workers(edo_fn root, edo_options options);

#endif
