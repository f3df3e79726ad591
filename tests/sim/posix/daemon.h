/* Tests of what belongs to a whole process. The body is the main thread of a fork on the kernel,
 * and the main of a node in the simulator. */
#ifndef EDO_TESTS_SIM_POSIX_DAEMON_H
#define EDO_TESTS_SIM_POSIX_DAEMON_H

#include "tests/sim/posix/sockets.h"

#define AS_PROCESS(name)                \
    static void name##_body(void);      \
    static int name##_main(void *arg) { \
        name##_body();                  \
        return 0;                       \
    }                                   \
    PLAIN_TEST(name) {                  \
        run_as_process(name##_main);    \
    }                                   \
    static void name##_body(void)

void run_as_process(edo_fn body);

static inline sigset_t set_of(int first, int second) {
    sigset_t set;
    CHECK_OK(sigemptyset(&set) || sigaddset(&set, first) || sigaddset(&set, second));
    return set;
}

/* Gives the set. */
static inline sigset_t change_mask(int how, int first, int second) {
    sigset_t set = set_of(first, second);
    CHECK_OK(pthread_sigmask(how, &set, NULL));
    return set;
}

#endif
