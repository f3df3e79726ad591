/* Memory goes back to the system after a spike, and then the run is quiet again. */
#include "tests/support/tasks.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef EDO_TESTS_EMULATED
#define EMULATED true
#else
#define EMULATED false
#endif

#define PATIENCE EDO_SEC(10)

static long status_kib(const char *field) {
    FILE *file = fopen("/proc/self/status", "re");
    CHECK(file);
    char line[256];
    long kib = -1;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, field, strlen(field)) == 0) kib = strtol(line + strlen(field), NULL, 10);
    }
    CHECK_OK(fclose(file));
    CHECK_GE(kib, 0);
    return kib;
}

static long held(void) {
    return status_kib("RssAnon:") + status_kib("VmPTE:");
}

static struct rusage usage(void) {
    struct rusage now;
    CHECK_OK(getrusage(RUSAGE_SELF, &now));
    return now;
}

static long before, peak;

static void begin(void) {
    if (SANITIZED || EMULATED) skip_test("the process holds much memory that is not edo's");
    before = held();
}

static void note_peak(long least_mib) {
    peak = held();
    CHECK_GE(peak - before, least_mib << 10);
}

static bool is_back(void) {
    return held() - before <= (peak - before) / 10;
}

/* This one never lets its worker sleep. */
static void spin_until_back(void) {
    for (edo_instant end = edo_now() + PATIENCE; !is_back(); CHECK_LE(edo_now(), end)) {
        for (edo_instant look = edo_now() + EDO_MS(100); edo_now() < look;) edo_yield();
    }
}

static void check_quiet_for(edo_duration duration) {
    long switches = usage().ru_nvcsw;
    CHECK_OK(edo_sleep(duration));
    CHECK_LE(usage().ru_nvcsw - switches, 1);
}

/* Nothing of the program's wakes a worker meanwhile. */
static void sleep_until_back(void) {
    CHECK_OK(edo_sleep(PATIENCE));
    CHECK_LE(held() - before, (peak - before) / 10);
}

/* ---- Stacks ---- */

struct crowd {
    edo_waitgroup *arrived, *left;
    edo_token *leave;
    size_t depth;
};

__attribute__((noinline)) static void go_deep(size_t depth) {
    volatile char *bytes = __builtin_alloca(depth + 1);
    for (size_t i = 0; i < depth; i += 1024) bytes[i] = 1;
}

static int visit(void *arg) {
    const struct crowd *crowd = arg;
    go_deep(crowd->depth);
    edo_waitgroup_done(crowd->arrived);
    CHECK_OK(edo_token_wait(crowd->leave));
    edo_waitgroup_done(crowd->left);
    return 0;
}

/* One in `stay_every` tasks stays, if that is not 0. */
static void spike(size_t count, size_t depth, size_t stack_size, size_t stay_every) {
    NEW(edo_waitgroup, arrived);
    NEW(edo_waitgroup, left);
    NEW(edo_token, leave, NULL);
    static struct crowd crowd;
    crowd = (struct crowd){arrived, left, leave, depth};
    edo_waitgroup_add(arrived, count);
    edo_waitgroup_add(left, count);
    edo_spawn_options options = {.stack_size = stack_size};
    for (size_t i = 1; i <= count; i++) {
        CHECK_OK(edo_spawn(NULL, visit, &crowd, &options));
        if (stay_every && i % stay_every == 0) CHECK_OK(edo_spawn(NULL, sleep_forever, NULL, NULL));
    }
    CHECK_OK(edo_waitgroup_wait(arrived));
    note_peak(4);
    edo_token_cancel(leave);
    CHECK_OK(edo_waitgroup_wait(left));
}

TEST(an_idle_run_gives_back_stacks_and_page_tables_and_falls_quiet, .workers = 2) {
    begin();
    spike(20000, 0, 0, 500);
    sleep_until_back();
    check_quiet_for(EDO_SEC(4));
    spike(20000, 0, 0, 0);
}

TEST(a_busy_run_gives_back_stacks_of_every_size, .workers = 1) {
    begin();
    spike(5000, 0, 16 << 10, 0);
    spike(2, 40 << 20, 64 << 20, 0);
    spike(5000, 0, 0, 0);
    spin_until_back();
}

static int spike_and_sleep(void *unused) {
    begin();
    spike(16, 900 << 10, 0, 0); /* all of them fit into the worker's cache */
    sleep_until_back();
    check_quiet_for(EDO_SEC(4));
    return 0;
}

PLAIN_TEST(deep_stacks_in_a_workers_cache_are_given_back) {
    CHECK_OK(edo_run(spike_and_sleep, NULL, &(edo_options){.workers = 1, .stack_size = 1 << 20}));
}

TEST(repeated_bursts_keep_their_stacks, .workers = 1) {
    begin();
    spike(2000, 0, 0, 0);
    long faults = usage().ru_minflt;
    for (int i = 0; i < 5; i++) {
        CHECK_OK(edo_sleep(EDO_MS(1200)));
        spike(2000, 0, 0, 0);
    }
    CHECK_LE(usage().ru_minflt - faults, 1000); /* some are for mimalloc's pages */
}

TEST(a_run_with_nothing_to_give_back_makes_no_wake_up, .workers = 1) {
    begin();
    char *own = malloc(16 << 20); /* these page faults are not edo's */
    CHECK(own);
    for (size_t i = 0; i < 16 << 20; i += 1024) ((volatile char *)own)[i] = 1;
    for (int i = 0; i < 100000; i++) CHECK_OK(finish(start(read_int, &(int){0})));
    check_quiet_for(EDO_SEC(4));
    free(own);
}

/* ---- The heap ---- */

enum { ITEMS = 100000 };
struct item {
    char bytes[512];
};

static int fill(void *chan) {
    for (int i = 0; i < ITEMS; i++) CHECK_OK(edo_chan_send(chan, &(struct item){{1}}));
    note_peak(40);
    return 0;
}

static void *drain(void *chan) {
    while (edo_chan_size(chan) > 1) CHECK_OK(edo_chan_recv(chan, &(struct item){{0}}));
    return NULL;
}

TEST(a_busy_run_gives_back_what_channels_held, .workers = 1) {
    begin();
    NEW(edo_chan, unbounded, sizeof(struct item), EDO_UNBOUNDED);
    NEW(edo_chan, bounded, sizeof(struct item), ITEMS);
    fill(unbounded);
    fill(bounded);
    drain(unbounded);
    drain(bounded);
    spin_until_back();
}

static int fill_on_a_job(void *unused) {
    begin();
    NEW(edo_chan, chan, sizeof(struct item), EDO_UNBOUNDED);
    CHECK_OK(finish(start_as(JOB, fill, chan)));
    drain(chan);
    sleep_until_back();
    return 0;
}

PLAIN_TEST(an_idle_pool_thread_gives_back_what_others_freed) {
    CHECK_OK(edo_run(fill_on_a_job, NULL,
                     &(edo_options){.workers = 1, .blocking_keepalive = EDO_SEC(100)}));
}

static void *drain_later(void *chan) {
    usleep(100000);
    return drain(chan);
}

TEST(sleeping_workers_give_back_what_a_plain_thread_freed, .workers = 2) {
    begin();
    NEW(edo_chan, chan, sizeof(struct item), EDO_UNBOUNDED);
    fill(chan);
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, drain_later, chan));
    sleep_until_back();
    CHECK_OK(pthread_join(thread, NULL));
    check_quiet_for(EDO_SEC(4));
}
