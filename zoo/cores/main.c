/* The program of the bugs that need more than one core. It is built with and without the race
 * check. */
#include "cores.h"

#include <stdlib.h>

void spawn_many(edo_joinset *set, int count, edo_fn fn, void *arg) {
    for (int i = 0; i < count; i++) MUST(edo_joinset_spawn(set, NULL, fn, arg, NULL));
}

int join_all(edo_joinset *set) {
    int rc = 0;
    for (edo_joined joined; edo_joinset_next(set, &joined) == 0;) {
        if (rc == 0) rc = joined.result;
    }
    return rc;
}

int run_many(int count, edo_fn fn, void *arg) {
    EDO_AUTO(edo_joinset) set = NULL;
    MUST(edo_joinset_new(&set));
    spawn_many(set, count, fn, arg);
    return join_all(set);
}

void *allocate(size_t size) {
    void *memory = calloc(1, size);
    EDO_ALWAYS(memory, "there is memory");
    return memory;
}

#define TEST(name) \
    { #name, name##_test, .options.faults = EDO_FAULT_ALL }
/* No keep-alive is on time if its own worker stalls again and again. */
#define TIMED_TEST(name) \
    { #name, name##_test, .options.faults = EDO_FAULT_ALL & ~EDO_FAULT_CLOCK }

int main(int argc, char **argv) {
    static const edo_sim_test tests[] = {
        TEST(sessions),       TEST(outbox),    TEST(greeter),      TEST(checksum),
        TEST(fanout),         TEST(admission), TEST(buffers),      TEST(discovery),
        TEST(stock),          TEST(interning), TEST(shutdown),     TEST(requests),
        TEST(cache),          TEST(audit),     TIMED_TEST(helper), TIMED_TEST(journal),
        TIMED_TEST(resolver), TEST(formatter),
    };
    return edo_sim_main(argc, argv, tests, sizeof tests / sizeof *tests);
}
