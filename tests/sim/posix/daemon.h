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

#endif
