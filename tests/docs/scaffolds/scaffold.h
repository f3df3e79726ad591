/* What the pages' programs share. One that has no main of its own ends with RUN(its root). */
#include <edo/edo.h>
#ifdef SIM
#include <edo/sim.h>
#endif

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) EDO_ALWAYS(condition, #condition)

#define RUN(root)                              \
    int main(void) {                           \
        return edo_run(root, NULL, NULL) != 0; \
    }

#ifdef SIM
/* For the blocks whose default sweeps would take seconds. */
static inline int sweep_briefly(edo_fn test, void *arg, const edo_sim_options *options,
                                edo_sim_report *report) {
    edo_sim_options brief = options ? *options : (edo_sim_options){0};
    brief.max_seeds = 50;
    return edo_sim_run(test, arg, &brief, report);
}
#define edo_sim_main(argc, argv, ...) edo_sim_main(2, (char *[]){*argv, "-n50", NULL}, __VA_ARGS__)
#endif

static inline void say(edo_stream *stream, const char *text) {
    CHECK(edo_write_all(stream, text, strlen(text), NULL) == 0);
}

static inline void hear(edo_stream *stream, const char *text) {
    char heard[256] = "";
    CHECK(edo_read_exact(stream, heard, strlen(text), NULL) == 0);
    CHECK(strcmp(heard, text) == 0);
}

/* The text lasts until the next call. */
static inline const char *address_of(edo_listener *listener) {
    static char text[EDO_ADDRESS_TEXT_SIZE];
    edo_address address;
    CHECK(edo_listener_local_address(listener, &address) == 0);
    return edo_address_format(&address, text);
}
