/* Strict mode. */
#include "tests/support/fixtures.h"

#include <sys/random.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const edo_sim_options strict = {.seeds = 2, .strict = true};

static int read_in_one_way(void *way) {
    struct timespec now;
    char byte = 0;
    switch (*(const int *)way) {
    case 0: return clock_gettime(CLOCK_MONOTONIC, &now);
    case 1: return gettimeofday(&(struct timeval){0}, NULL);
    case 2: return time(NULL) < 0;
    case 3: return clock() < 0;
    case 4: return !timespec_get(&now, TIME_UTC);
    case 5: return getrandom(&byte, 1, 0) < 0;
    case 6: return getentropy(&byte, 1);
    case 7: return arc4random_uniform(5) == 5;
    default: return read(open("/dev/urandom", O_RDONLY | O_CLOEXEC), &byte, 1) < 0;
    }
}

PLAIN_TEST(each_read_is_named_with_the_call_to_use) {
    const char *const complaints[] = {
        "clock_gettime: use edo_now",       "gettimeofday: use edo_wall_clock",
        "time: use edo_wall_clock",         "clock: use edo_now",
        "timespec_get: use edo_wall_clock", "getrandom: use edo_random_bytes",
        "getentropy: use edo_random_bytes", "arc4random_uniform: use edo_random_bytes",
        "/dev/random: use edo_random_bytes"};
    for (int way = 0; way < (int)COUNT(complaints); way++) {
        expect_pass(read_in_one_way, &way, (edo_sim_options){.seeds = 1});
        expect_failure(read_in_one_way, &way, strict, EDO_SIM_ESCAPE, complaints[way]);
    }
}

enum { CULPRIT_LINE = __LINE__ + 2 };
__attribute__((noinline)) static int culprit(void *arg) {
    return time(NULL) < 0;
}

static int call_the_culprit(void *arg) {
    return 2 * culprit(arg);
}

/* The frames of any file with "libc-hooks/" in its path, like this one, were taken for edo's. */
PLAIN_TEST(the_backtrace_begins_at_the_caller_with_functions_and_lines) {
    edo_sim_report report =
        expect_failure(call_the_culprit, NULL, strict, EDO_SIM_ESCAPE, "workers, from culprit (");
    char place[64];
    snprintf(place, sizeof place, "strict.c:%d), from call_the_culprit (", CULPRIT_LINE);
    CHECK_HAS(report.failure, place);
}

static int switch_on_midway(void *arg) {
    CHECK_OK(culprit(NULL));
    CHECK_OK(edo_sleep(EDO_SEC(2)));
    CHECK(!edo_sim_set_strict(true));
    return culprit(NULL);
}

PLAIN_TEST(the_setter_and_the_variable_switch_it_on) {
    expect_failure(switch_on_midway, NULL, (edo_sim_options){0}, EDO_SIM_ESCAPE, "at 2.0");
    setenv("EDO_STRICT", "0", true);
    expect_pass(culprit, NULL, (edo_sim_options){.seeds = 1});
    setenv("EDO_STRICT", "1\r\n", true);
    expect_failure(culprit, NULL, (edo_sim_options){0}, EDO_SIM_ESCAPE, "strict mode");
}

static int read_what_is_exempt(void *arg) {
    CHECK_EQ(getrandom(&(char){0}, 1, GRND_INSECURE), 1);
    CHECK_OK(usleep(5));
    CONNECTED(client, server);
    for (int i = 0; i < 2000; i++) { /* edo's own allocator must not read the clock */
        EDO_AUTO(edo_chan) chan = NULL;
        CHECK_OK(edo_chan_new(&chan, 1, (size_t)1 << i % 24));
    }
    EDO_ALLOW_LIBC();
    return culprit(NULL);
}

PLAIN_TEST(insecure_reads_allowed_scopes_and_edo_itself_are_exempt) {
    expect_pass(read_what_is_exempt, NULL, strict);
}

static int read_beyond_the_scope(void *in_another_task) {
    {
        EDO_ALLOW_LIBC();
        if (in_another_task) return finish(spawn(culprit, NULL));
    }
    return culprit(NULL);
}

PLAIN_TEST(an_allowed_scope_covers_only_its_block_and_its_task) {
    expect_failure(read_beyond_the_scope, NULL, strict, EDO_SIM_ESCAPE, "task 1");
    expect_failure(read_beyond_the_scope, &(int){0}, strict, EDO_SIM_ESCAPE, "task 2");
}
