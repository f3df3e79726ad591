/* What a dump says, on both backends. */
#include "tests/debug/support.h"

#include <signal.h>

enum { FEW_SEEDS = 1 }; /* each run reads the symbols of the program and of libc anew */

FRAME int take_the_lock(edo_mutex *mutex) {
    return AFTER(edo_mutex_lock(mutex));
}

FRAME int contend(void *mutex) {
    return AFTER(take_the_lock(mutex));
}

FRAME int choose(void *notify) {
    edo_case cases[] = {edo_on_notified(notify), edo_on_never(), edo_on_instant(EDO_FOREVER)};
    return AFTER(edo_select(cases, COUNT(cases)));
}

static atomic_size_t dozers;

FRAME int doze(void *arg) {
    dozers++;
    return AFTER(edo_sleep(EDO_SEC(1000)));
}

TEST(each_task_has_its_name_its_wait_and_its_backtrace, .seeds = FEW_SEEDS) {
    EDO_AUTO(edo_mutex) mutex = NULL;
    EDO_AUTO(edo_notify) notify = NULL;
    CHECK(edo_mutex_new(&mutex) == 0 && edo_mutex_lock(mutex) == 0 && edo_notify_new(&notify) == 0);
    edo_task *tasks[4] = {
        spawn_with(contend, mutex, (edo_spawn_options){.name = "locker"}),
        spawn_with(choose, notify, (edo_spawn_options){.name = "chooser"}),
        spawn_with(doze, NULL, (edo_spawn_options){.name = "nomad", .migratable = true})};
    CHECK_OK(edo_spawn_blocking(&tasks[3], contend, mutex));

    const char *text = dump_with("dump of 5 tasks: 1 running, 0 ready, 4 waiting, 0 not started");
    CHECK_HAS(LINE_OF(text, "task 1 \"root\""), SIMULATED ? "on node test runs" : "worker 0 runs");
    CHECK_HAS(BACKTRACE_OF(text, "task 1 \"root\""), "in each_task_has_its_name");
    CHECK_HAS(LINE_OF(text, "task 2 \"locker\""), "waits for a mutex held by task 1");
    CHECK_HAS(LINE_OF(text, "task 3 \"chooser\""), "waits for a notification, or an instant");
    CHECK_HAS(BACKTRACE_OF(text, "\"chooser\""), "in choose (");
    CHECK_HAS(LINE_OF(text, "task 4 \"nomad\""), "waits for the end of a sleep [migratable]");
    CHECK_HAS(BACKTRACE_OF(text, "\"nomad\""), "in doze (");
    CHECK_HAS(LINE_OF(text, "task 5"), "waits for a mutex held by task 1 [blocking job]");
    for (int i = 0; i < 2; i++) {
        const char *frames = BACKTRACE_OF(text, i ? "task 5" : "\"locker\"");
        CHECK_HAS(frames, "in take_the_lock (");
        CHECK_HAS(strstr(frames, "in take_the_lock ("), "tests/debug/dump.c:9)\n    in contend (");
    }
    CHECK_LACKS(text, "edo__context");
    CHECK_LACKS(text, "and more");
    for (size_t i = 0; i < COUNT(tasks); i++) {
        edo_abort(tasks[i]);
        CHECK_EQ(finish(tasks[i]), -ECANCELED);
    }
}

TEST(ready_tasks_and_new_ones_are_told_apart, .workers = 1, .seeds = FEW_SEEDS) {
    EDO_AUTO(edo_task) woken = spawn_with(doze, NULL, (edo_spawn_options){.name = "woken"});
    dump_with("1 waiting");
    edo_abort(woken);
    start("new", do_nothing, NULL);
    const char *text = dump_of(this_run());
    CHECK_HAS(LINE_OF(text, "\"woken\""), "is ready [aborted]");
    CHECK_HAS(BACKTRACE_OF(text, "\"woken\""), "in doze (");
    CHECK_HAS(BACKTRACE_OF(text, "\"new\""), "has not started\n    spawned as do_nothing (");
}

TEST(a_name_cannot_forge_a_line_or_reach_the_terminal, .workers = 1, .seeds = FEW_SEEDS) {
    char longest[EDO_MAX_NAME + 1] = {0};
    start("a\"\ntask 9 \\%s%n\x1b[2J\xc2\x9b\xff é🦀\xe2\x82", do_nothing, NULL);
    start(memset(longest, '\1', EDO_MAX_NAME), do_nothing, NULL);
    const char *text = dump_of(this_run());
    CHECK_HAS(text,
              "task 2 \"a\\\"\\x0atask 9 \\\\%s%n\\x1b[2J\\xc2\\x9b\\xff é🦀\\xe2\\x82\" ");
    CHECK_EQ(count_of(text, "\\x01"), EDO_MAX_NAME);
}

FRAME int dump_oneself(void *arg) {
    CHECK_HAS(BACKTRACE_OF(dump_of(this_run()), arg), "in dump_oneself (");
    return 0;
}

TEST(a_job_and_a_task_with_the_smallest_stack_can_dump, .workers = 2, .seeds = FEW_SEEDS) {
    edo_task *job = NULL;
    CHECK_OK(
        finish(spawn_with(dump_oneself, (void *)"\ntask 2", (edo_spawn_options){.stack_size = 1})));
    CHECK_OK(edo_spawn_blocking(&job, dump_oneself, (void *)"\ntask 3"));
    CHECK_OK(finish(job));
}

/* Its size and its alignment make the compiler keep a frame pointer and realign the stack. */
FRAME int with_an_odd_frame(void *arg) {
    __attribute__((aligned(128))) volatile char aligned[128] = {0};
    volatile char *sized = __builtin_alloca(edo_task_id(edo_task_current()) * 100);
    __asm__ volatile("" : : "r"(aligned), "r"(sized));
    return AFTER(doze(NULL));
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME int recurse(void *left) {
    return --*(int *)left ? AFTER(recurse(left)) : AFTER(with_an_odd_frame(NULL));
}

TEST(odd_frames_are_crossed_and_deep_stacks_are_cut_short, .workers = 1, .seeds = FEW_SEEDS) {
    static int shallow = 3, deep = 500;
    start("shallow", recurse, &shallow);
    start("deep", recurse, &deep);
    const char *text = dump_with("2 waiting");
    CHECK_HAS(BACKTRACE_OF(text, "\"shallow\""), "in with_an_odd_frame (");
    CHECK_EQ(count_of(BACKTRACE_OF(text, "\"shallow\""), "in recurse ("), 3);
    CHECK_GE(count_of(BACKTRACE_OF(text, "\"deep\""), "in recurse ("), 100);
    CHECK_HAS(BACKTRACE_OF(text, "\"deep\""), "and more");
}

TEST(a_crowd_is_listed_in_full_and_shares_its_backtrace, .workers = 2, .seeds = 1) {
    size_t crowd = SLOW ? 1000 : SIMULATED ? 20000 : 100000;
    dump_with("1 running"); /* reads the symbols, which takes mappings that the crowd may use up */
    for (size_t i = 0; i < crowd; i++) {
        int rc = edo_spawn(NULL, doze, NULL, &(edo_spawn_options){"one of many", .stack_size = 1});
        if (rc == -ENOMEM && i > 20000) crowd = i; /* an older kernel's limit on mappings */
        CHECK(rc == 0 || crowd == i);
    }
    AWAIT(dozers == crowd);
    const char *text = dump_with("1 running, 0 ready");
    CHECK_EQ(count_of(text, "\"one of many\""), crowd);
    CHECK_EQ(count_of(text, "in doze ("), 1);
}

TEST(a_failed_write_is_reported, .workers = 1, .seeds = FEW_SEEDS) {
    int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    CHECK_EQ(edo_dump(full), -ENOSPC);
    close(full);
    CHECK_EQ(edo_dump(full), -EBADF);
    CHECK_EQ(edo_dump(-1), -EBADF);
}

#ifdef SIM
static bool looks;

static int chatter(void *arg) {
    for (int i = 0; i < 20; i++) {
        CHECK_OK(edo_sleep((edo_duration)(edo_random_u64() % EDO_MS(5))));
        if (!looks) continue;
        CHECK_HAS(dump_of(this_run()), "on node store");
        CHECK_GE(edo_runtime_stats(this_run(), &(edo_worker_stats){0}, 1), 1);
        CHECK_OK(edo_runtime_stack_mark(this_run(), &(edo_stack_mark){0}));
    }
    for (edo_instant end = edo_after(EDO_MS(3)); edo_now() < end;) {
    }
    return 0;
}

static int cluster(void *arg) {
    CHECK_OK(edo_sim_node_start(NULL, &(edo_node_options){"store", .main = sleep_forever}));
    edo_task *other = spawn(chatter, NULL);
    return chatter(NULL) + finish(other);
}

static int compare_with_a_plain_run(void *arg) {
    uint64_t plain = expect_pass(cluster, NULL, (edo_sim_options){.seeds = FEW_SEEDS}).fingerprint;
    looks = true;
    set_variable("EDO_STACK_MARKS", "on");
    set_variable("EDO_STALL_WARNING", "1ms");
    edo_sim_options strict = {.seeds = FEW_SEEDS, .strict = true};
    CHECK_EQ(expect_pass(cluster, NULL, strict).fingerprint, plain);
    return 0;
}

PLAIN_TEST(looking_changes_no_draw_and_no_instant) {
    struct captured run = capture(compare_with_a_plain_run, NULL);
    CHECK_HAS(run.text, "without letting other tasks run");
    CHECK_EQ(run.status, 0);
}

static int dump_in_passing(void *arg) {
    for (int i = 0; i < 6; i++) start("chatter", chatter, NULL);
    CHECK_OK(edo_sleep(EDO_MS(10)));
    return edo_dump(STDERR_FILENO) + edo_sleep(EDO_SEC(1));
}

static int run_seed_5(void *arg) {
    set_variable("EDO_SEED", "5");
    return edo_run(dump_in_passing, NULL, NULL);
}

PLAIN_TEST(a_seed_gives_the_same_dump_every_time) {
    const char *first = capture(run_seed_5, NULL).text;
    CHECK_HAS(first, "in chatter (");
    CHECK_EQ(strcmp(capture(run_seed_5, NULL).text, first), 0);
}
#endif

static int give_winner(void *arg, edo_case *cases, int winner) {
    return winner;
}

TEST(a_dormant_task_is_shown_with_what_it_waits_for, .seeds = FEW_SEEDS) {
    edo_case cases[] = {edo_on_finished(edo_task_current()), edo_on_instant(EDO_FOREVER)};
    EDO_AUTO(edo_task) heir = NULL;
    CHECK_OK(
        edo_spawn_when(&heir, cases, 2, give_winner, NULL, &(edo_spawn_options){.name = "heir"}));
    const char *text = dump_with("waits for the end of task 1, or an instant [dormant]");
    CHECK_LACKS(LINE_OF(text, "\"heir\""), "worker");
    dump_with("\"edo keeper\"");
    CHECK_EQ(edo_abort_and_join(heir), -ECANCELED); /* its case holds no reference to this task */
}

static int count_round(void *rounds, edo_case *cases, int winner) {
    ++*(atomic_int *)rounds;
    *cases = edo_on_instant(edo_after(EDO_US(1)));
    return EDO_AGAIN;
}

TEST(tasks_that_keep_giving_their_stacks_back_are_in_every_dump, .seeds = FEW_SEEDS) {
    atomic_int rounds = 0;
    EDO_AUTO(edo_joinset) set = NULL;
    CHECK_OK(edo_joinset_new(&set));
    edo_case now = edo_on_instant(0);
    for (int i = 0; i < 16; i++)
        CHECK_OK(edo_joinset_spawn_when(set, NULL, &now, 1, count_round, &rounds,
                                        &(edo_spawn_options){.name = "napper"}));
    for (int i = 0; i < (SIMULATED ? 5 : 100); i++) {
        int before = rounds;
        while (rounds == before) CHECK_OK(edo_yield());
        CHECK_EQ(count_of(dump_of(this_run()), "\"napper\""), 16);
    }
}
