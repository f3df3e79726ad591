/* The race check finds the accesses that nothing orders, and no others. */
#include "tests/sim/race/pair.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

static int counter;

ACT(write_counter, counter = 1)
ACT(read_counter, KEEP(counter))
ACT(deep_write, write_counter(); KEEP(0))
ACT(deep_read, read_counter(); KEEP(0))

static int add(void *arg) {
    counter++;
    return 0;
}

/* ---- The report ---- */

PLAIN_TEST(a_report_has_the_variable_both_tasks_and_both_backtraces) {
    const char *text =
        EXPECT_RACE("a data race between read_counter (detector.c:", deep_write, deep_read);
    CHECK_HAS(text, ") and write_counter (detector.c:");
    CHECK_HAS(text, "the memory is the variable counter; task 2 \"first\" wrote 4 bytes;");
    CHECK_HAS(text, "from deep_write (");
    CHECK_HAS(text, "task 3 \"second\" read 4 bytes, from read_counter (");
    CHECK_LACKS(text, "0x");
}

static int read_and_write_in_any_order(void *arg) {
    static struct pair pairs[] = {{write_counter, read_counter, NULL, 0},
                                  {read_counter, write_counter, NULL, 0}};
    return run_pair(&pairs[edo_random_bool(0.5)]);
}

static int sweep_on(void *arg) {
    edo_sim_options options = {
        .seed = 1, .seeds = 20, .keep_going = true, .check_determinism = true};
    return edo_sim_run(read_and_write_in_any_order, NULL, &options, NULL);
}

PLAIN_TEST(every_seed_fails_alike_whichever_access_is_first) {
    CHECK_HAS(capture(sweep_on, NULL).text, "20 seeds failed alike");
}

static int run_in_place(void *arg) {
    CHECK_OK(edo_run(add, NULL, NULL));
    CHECK_OK(edo_run(add, NULL, NULL));
    return edo_run(read_and_write_in_any_order, NULL, NULL);
}

PLAIN_TEST(edo_run_is_checked_too_and_each_run_starts_anew) {
    struct captured run = capture(run_in_place, NULL);
    CHECK_EQ(run.status, 1);
    CHECK_HAS(run.text, "a data race between read_counter (");
}

PLAIN_TEST(a_race_replays_and_shrinks) {
    edo_sim_options options = {.seeds = 1, .shrink = "story", .faults = EDO_FAULT_ALL};
    edo_sim_report first =
        expect_failure(read_and_write_in_any_order, NULL, options, EDO_SIM_RACE, "counter");
    options.shrink = NULL;
    expect_failure(read_and_write_in_any_order, NULL, options, EDO_SIM_RACE, first.failure);
    options.story = "story";
    expect_failure(read_and_write_in_any_order, NULL, options, EDO_SIM_RACE, "counter");
}

/* ---- Which accesses conflict ---- */

static volatile union {
    char bytes[24];
    struct __attribute__((packed)) {
        char gap[5];
        uint64_t across;
    };
    uint64_t alignment;
} shared;

ACT(write_even_bytes, shared.bytes[0] = 1; shared.bytes[2] = 1; shared.bytes[4] = 1;
    shared.bytes[6] = 1)
ACT(write_odd_bytes, shared.bytes[1] = 1; shared.bytes[3] = 1; shared.bytes[5] = 1;
    shared.bytes[7] = 1)
ACT(write_all_bytes, write_even_bytes(); write_odd_bytes())
ACT(read_first_byte, KEEP(shared.bytes[0]))
ACT(write_across, shared.across = 1)
ACT(read_last_byte_of_that, KEEP(shared.bytes[12]))
ACT(read_around_that, KEEP(shared.bytes[4]); KEEP(shared.bytes[13]))

PLAIN_TEST(reads_do_not_race_with_each_other) {
    EXPECT_NO_RACE(read_counter, read_counter, .before = write_counter);
}

PLAIN_TEST(a_write_races_with_what_is_before_and_after_it) {
    EXPECT_RACE("\"first\" read 4 bytes", read_counter, write_counter);
    EXPECT_RACE("\"second\" wrote 4 bytes", write_counter, write_counter);
}

PLAIN_TEST(each_byte_counts_alone) {
    EXPECT_NO_RACE(write_even_bytes, write_odd_bytes);
    EXPECT_RACE("wrote 1 byte;", write_all_bytes, read_first_byte);
    EXPECT_RACE("wrote 8 bytes", write_across, read_last_byte_of_that);
    EXPECT_NO_RACE(write_across, read_around_that);
}

static int read_it(void *arg) {
    read_counter();
    return 0;
}

static int join_all_readers_but(void *left_out) {
    edo_task *readers[40];
    for (size_t i = 0; i < COUNT(readers); i++)
        CHECK_OK(edo_spawn(&readers[i], read_it, NULL, NULL));
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    for (size_t i = 0; i < COUNT(readers); i++) {
        if (i != *(size_t *)left_out) CHECK_OK(edo_join(readers[i], NULL));
    }
    write_counter();
    return 0;
}

PLAIN_TEST(no_reader_is_forgotten_among_many) {
    expect_pass(join_all_readers_but, &(size_t){SIZE_MAX}, (edo_sim_options){.seeds = 3});
    expect_failure(join_all_readers_but, &(size_t){17}, (edo_sim_options){.seeds = 1}, EDO_SIM_RACE,
                   "task 19 read 4 bytes");
}

__attribute__((no_sanitize("thread"))) ACT(write_on_purpose, counter = 2)

    /* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
    void __tsan_acquire(void *object);
void __tsan_release(void *object);
void __tsan_mutex_pre_lock(void *lock, unsigned flags);
void __tsan_mutex_post_lock(void *lock, unsigned flags, int recursion);
int __tsan_mutex_pre_unlock(void *lock, unsigned flags);
void __tsan_mutex_post_unlock(void *lock, unsigned flags);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void AnnotateBenignRaceSized(const char *file, int line, void *at, size_t size, const char *why);

ACT(allow_race, AnnotateBenignRaceSized("", 0, &counter, sizeof counter, ""))

PLAIN_TEST(a_deliberate_race_can_be_exempted) {
    EXPECT_NO_RACE(write_on_purpose, read_counter);
    EXPECT_NO_RACE(write_counter, read_counter, .before = allow_race);
}

static void write_under_own_lock(unsigned flags) {
    static int lock;
    __tsan_mutex_pre_lock(&lock, flags);
    lock = 1;
    __tsan_mutex_post_lock(&lock, flags, 0);
    write_counter();
    __tsan_mutex_pre_unlock(&lock, flags);
    lock = 0;
    __tsan_mutex_post_unlock(&lock, flags);
}

ACT(write_and_release, write_counter(); __tsan_release(&counter))
ACT(acquire_and_read, __tsan_acquire(&counter); read_counter())
ACT(write_as_writer, write_under_own_lock(0))
ACT(write_as_reader, write_under_own_lock(1 << 3))

PLAIN_TEST(a_library_can_annotate_its_own_order) {
    EXPECT_NO_RACE(write_and_release, acquire_and_read);
    EXPECT_NO_RACE(write_as_reader, write_as_writer);
    EXPECT_RACE("counter", write_as_reader, write_as_reader);
}

static int releases;

static void release_often_and_write(void) {
    for (int i = 0; i < releases; i++) __tsan_release(&releases);
    write_counter();
}

/* The last of one task's epochs may have the number just before another's first. */
PLAIN_TEST(no_number_of_releases_hides_the_access_after_them) {
    struct pair pair = {.first = release_often_and_write, .second = read_counter};
    edo_sim_options options = {.seed = 1, .seeds = 8, .keep_going = true};
    for (releases = 14; releases < 17; releases++)
        CHECK_EQ(expect_failure(run_pair, &pair, options, EDO_SIM_RACE, "counter").seeds_failed, 8);
}

/* ---- Workers ---- */

static int write_it(void *arg) {
    write_counter();
    return 0;
}

static bool ready;
static _Thread_local int *per_worker;
static pthread_key_t key;

ACT(write_in_job, CHECK_OK(edo_spawn_blocking(NULL, write_it, NULL)))
ACT(write_in_place, CHECK_OK(edo_block_in_place(write_it, NULL)))
ACT(write_and_say_so, write_counter(); ready = true)
ACT(write_in_job_if_ready, CHECK(ready); write_in_job())

static void use_thread_locals(void) {
    errno = 0;
    if (!per_worker) per_worker = calloc(1, sizeof *per_worker);
    ++*per_worker;
}

static void use_key(void) {
    if (!pthread_getspecific(key)) CHECK_OK(pthread_setspecific(key, calloc(1, sizeof(int))));
    ++*(int *)pthread_getspecific(key);
}

ACT(make_key, CHECK_OK(pthread_key_create(&key, NULL)))

PLAIN_TEST(tasks_do_not_race_on_a_node_that_was_given_one_worker) {
    EXPECT_NO_RACE(write_counter, write_counter, .workers = 1);
    EXPECT_NO_RACE(write_and_say_so, write_in_job_if_ready, .workers = 1);
}

PLAIN_TEST(jobs_race_with_the_tasks_of_one_worker) {
    EXPECT_RACE("counter", write_in_job, read_counter, .workers = 1);
    EXPECT_RACE("counter", read_counter, write_in_job, .workers = 1);
    EXPECT_RACE("counter", write_in_place, read_counter, .workers = 1);
}

PLAIN_TEST(a_count_of_workers_that_the_seed_drew_excuses_nothing) {
    struct pair pair = {.first = write_counter, .second = read_counter};
    edo_sim_report report = expect_failure(
        run_pair, &pair, (edo_sim_options){.seeds = 100, .keep_going = true}, EDO_SIM_RACE, "");
    CHECK_EQ(report.seeds_failed, 100);
}

PLAIN_TEST(a_thread_local_and_what_it_points_to_are_the_workers_own) {
    struct pair pair = {.first = use_thread_locals, .second = use_thread_locals};
    expect_pass(run_pair, &pair, (edo_sim_options){.workers = 2});
    pair = (struct pair){.first = use_key, .second = use_key, .before = make_key};
    expect_pass(run_pair, &pair, (edo_sim_options){.workers = 2});
}

static void *use_errno_and(void *adds) {
    errno = 0;
    if (adds) counter++;
    return NULL;
}

static int start_threads(void *adds) {
    for (int i = 0; i < 4; i++) {
        pthread_t thread;
        CHECK_OK(pthread_create(&thread, NULL, use_errno_and, adds));
        CHECK_OK(pthread_detach(thread));
        CHECK_OK(edo_sleep(EDO_SEC(1)));
    }
    return 0;
}

PLAIN_TEST(threads_race_but_not_on_storage_that_they_inherit) {
    edo_sim_options options = {.seeds = 2, .threads = true, .workers = 1};
    expect_pass(start_threads, NULL, options);
    expect_failure(start_threads, &counter, options, EDO_SIM_RACE, "counter");
}

/* ---- Nodes ---- */

EDO_NODE_LOCAL static int own;

static int add_twice_and_stay(void *arg) {
    counter++;
    own++;
    return edo_sleep(EDO_FOREVER);
}

static bool counter_is_sane(void *arg) {
    return counter >= 0;
}

static int look_at(void *node) {
    EDO_ON_NODE(node, own)++;
    return 0;
}

TEST(nodes_boots_and_the_test_looking_on_do_not_race, .seeds = 3) {
    edo_node *nodes[2];
    CHECK_OK(edo_sim_invariant("sane", counter_is_sane, NULL));
    for (size_t i = 0; i < COUNT(nodes); i++)
        CHECK_OK(edo_sim_node_start(
            &nodes[i], &(edo_node_options){.name = i ? "b" : "a", .main = add_twice_and_stay}));
    for (int boot = 0; boot < 3; boot++) {
        CHECK_OK(edo_spawn(NULL, look_at, nodes[0], NULL));
        CHECK_OK(edo_sleep(EDO_SEC(1)));
        counter++;
        edo_sim_kill(nodes[1]);
        edo_sim_restart(nodes[1]);
    }
}

static int add_to_own(void *arg) {
    own++;
    return 0;
}

static int idle(void *arg) {
    return edo_sleep(EDO_FOREVER);
}

static int add_on_a_and_b_and_a(void *joins) {
    edo_node *nodes[2];
    for (size_t i = 0; i < COUNT(nodes); i++)
        CHECK_OK(edo_sim_node_start(&nodes[i],
                                    &(edo_node_options){.name = i ? "b" : "a", .main = idle}));
    for (size_t i = 0; i < 3; i++) {
        EDO_AUTO(edo_task) task = NULL;
        CHECK_OK(edo_sim_spawn_on(nodes[i % 2], &task, add_to_own, NULL, NULL));
        CHECK_OK(joins ? edo_join(task, NULL) : edo_sleep(EDO_SEC(1)));
    }
    return 0;
}

PLAIN_TEST(another_node_hides_no_race_and_order_passes_through_the_test) {
    expect_failure(add_on_a_and_b_and_a, NULL, (edo_sim_options){.seeds = 1}, EDO_SIM_RACE,
                   "variable own");
    expect_pass(add_on_a_and_b_and_a, &counter, (edo_sim_options){.seeds = 3});
}

static int race_at_will(void *arg) {
    static struct pair pair = {.first = write_counter, .second = write_counter};
    return run_pair(&pair);
}

PLAIN_TEST(workloads_and_injectors_are_scaffolding) {
    edo_scenario scenario = {
        .workloads = (edo_workload[]){{.name = "client", .run = race_at_will}, {0}},
        .injectors = (edo_injector[]){{.run = add}, {.run = add}, {0}},
    };
    expect_pass(edo_sim_scenario, &scenario, (edo_sim_options){.seeds = 3});
}

static volatile sig_atomic_t stopping;

static void on_signal(int number) {
    stopping = 1;
}

static int serve_until_signal(void *arg) {
    CHECK(signal(SIGTERM, on_signal) != SIG_ERR);
    CHECK_OK(atexit(deep_write));
    CHECK_OK(edo_spawn(NULL, add, NULL, NULL));
    while (!stopping) CHECK_OK(edo_sleep(EDO_MS(300)));
    return 0;
}

TEST(handlers_of_signals_and_of_the_exit_do_not_race, .seeds = 3) {
    edo_node *node = NULL;
    CHECK_OK(
        edo_sim_node_start(&node, &(edo_node_options){.name = "a", .main = serve_until_signal}));
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    CHECK_OK(edo_sim_signal(node, SIGTERM));
    CHECK_OK(edo_sim_node_wait(node, NULL));
}

/* ---- Against plain vector clocks ---- */

enum { TASKS = 150, OBJECTS = 12, ROUNDS = 12 };

struct vector {
    uint8_t rounds[TASKS]; /* of each task, that are ordered before */
};

static struct model {
    struct vector tasks[TASKS], objects[OBJECTS];
    char written[TASKS][ROUNDS + 2];
    bool reads_too_far;
} model;

__attribute__((no_sanitize("thread"), noinline)) static void join(struct vector *into,
                                                                  const struct vector *from) {
    for (size_t i = 0; i < TASKS; i++)
        into->rounds[i] = into->rounds[i] > from->rounds[i] ? into->rounds[i] : from->rounds[i];
}

/* In each round it reads the last thing of each other task's that the model allows. It is a
 * job, so that nothing comes between a release and the model's. */
static int pass_order_around(void *arg) {
    struct vector *known = arg;
    size_t self = (size_t)(known - model.tasks);
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_OK(edo_sleep((edo_duration)edo_random_range(1, 1000)));
        struct vector *object = &model.objects[edo_random_u64() % OBJECTS];
        model.written[self][++known->rounds[self]] = 1;
        if (edo_random_bool(0.5)) {
            __tsan_release(object);
            join(object, known);
        } else {
            __tsan_acquire(object);
            join(known, object);
        }
        for (size_t i = 0; i < TASKS; i++) KEEP(model.written[i][known->rounds[i]]);
    }
    model.written[self][ROUNDS + 1] = 1;
    if (model.reads_too_far && self == 0) KEEP(model.written[99][known->rounds[99] + 1]);
    return 0;
}

static int start_many(void *arg) {
    for (size_t i = 0; i < TASKS; i++)
        CHECK_OK(edo_spawn_blocking(NULL, pass_order_around, &model.tasks[i]));
    return edo_sleep(EDO_SEC(1));
}

PLAIN_TEST(order_among_many_tasks_is_exactly_that_of_plain_vector_clocks) {
    edo_sim_options options = {.seeds = 10, .keep_going = true};
    expect_pass(start_many, NULL, options);
    model.reads_too_far = true;
    CHECK_EQ(expect_failure(start_many, NULL, options, EDO_SIM_RACE, "model").seeds_failed, 10);
}

/* ---- Size ---- */

static struct {
    edo_mutex *locks[2];
    int counts[2];
    atomic_int started;
} crowd;

static int take_turns(void *rounds) {
    atomic_fetch_add_explicit(&crowd.started, 1, memory_order_relaxed);
    for (int i = 0; i < *(const int *)rounds; i++) {
        CHECK_OK(edo_mutex_lock(crowd.locks[i % 2]));
        crowd.counts[i % 2] += counter;
        edo_mutex_unlock(crowd.locks[i % 2]);
        CHECK_OK(edo_sleep(EDO_MS(1)));
    }
    return 0;
}

struct load {
    int waves, tasks, rounds;
};

static int run_load(void *arg) {
    struct load *load = arg;
    EDO_AUTO(edo_joinset) set = NULL;
    CHECK_OK(edo_joinset_new(&set));
    for (size_t i = 0; i < COUNT(crowd.locks); i++) CHECK_OK(edo_mutex_new(&crowd.locks[i]));
    for (int wave = 0; wave < load->waves; wave++) {
        counter = 1;
        for (int i = 0; i < load->tasks; i++)
            CHECK_OK(edo_joinset_spawn(set, NULL, take_turns, &load->rounds, NULL));
        while (edo_joinset_next(set, NULL) == 0) {
        }
    }
    CHECK_EQ(crowd.counts[0] + crowd.counts[1], load->waves * load->tasks * load->rounds);
    struct rusage usage;
    EDO_ON_HOST();
    CHECK_OK(getrusage(RUSAGE_SELF, &usage));
    CHECK_LE(usage.ru_maxrss, 300 << 10); /* plain vectors would take 400 MiB, and 20 GiB */
    return 0;
}

PLAIN_TEST(memory_grows_only_with_the_number_of_tasks) {
    edo_sim_options options = {.seed = 1, .seeds = 1};
    CHECK_OK(edo_sim_run(run_load, &(struct load){1, 10000, 4}, &options, NULL));
    CHECK_OK(edo_sim_run(run_load, &(struct load){10000, 10, 1}, &options, NULL));
}

/* They were charged as if each were a preemption point, so a loop on a flag took many minutes to
 * spin for its virtual second. */
TEST(a_spinning_tasks_accesses_take_about_as_long_as_in_production, .seeds = 1) {
    static volatile bool flag;
    for (edo_instant start = edo_now(); edo_now() == start;) {
    }
    edo_instant began = edo_now();
    for (int i = 0; i < 10000000; i++) (void)flag;
    CHECK_GE(edo_now() - began, EDO_MS(10));
    CHECK_LE(edo_now() - began, EDO_MS(20));
}

TEST(an_annotation_takes_none_of_a_nodes_memory, .seeds = 1) {
    static int unused;
    CHECK_OK(edo_sim_inject(&(edo_fault){.kind = EDO_INJECT_FAILED_ALLOCATION, .node = "test"}));
    AnnotateBenignRaceSized("", 0, &unused, sizeof unused, "");
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_FAILED_ALLOCATION), 0);
}
