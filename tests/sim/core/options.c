/* The options with which a service is tested as it is configured. */
#include "runtime/sim/core/node.h"
#include "tests/sim/cluster.h"

#include <stdio.h>
#include <stdlib.h>

#define KIB(count) ((size_t)(count) << 10)

/* ---- Stacks ---- */

static int use_stack(void *size) {
    volatile char *bytes = __builtin_alloca(*(size_t *)size);
    for (size_t i = *(size_t *)size; i > 0; i -= KIB(4)) bytes[i - 1] = 1;
    return bytes[KIB(4) - 1] - 1;
}

static int spawn_user(void *size) {
    EDO_AUTO(edo_task) task = NULL;
    CHECK_OK(edo_spawn(&task, use_stack, size, NULL));
    return edo_join(task, NULL);
}

static int start_and_wait(void *options) {
    return edo_sim_node_wait(start_node(options), NULL);
}

/* `overflows` is the size in the report, or NULL. */
static void check_stack(edo_fn main, size_t use, size_t of_node, size_t of_sweep,
                        const char *overflows) {
    edo_node_options node = {"a", main, &use, .stack_size = of_node};
    edo_sim_options options = {.seeds = 1, .stack_size = of_sweep};
    if (overflows)
        expect_failure(start_and_wait, &node, options, EDO_SIM_CRASH, overflows);
    else
        expect_pass(start_and_wait, &node, options);
}

PLAIN_TEST(a_main_has_8_mib_and_its_tasks_have_what_production_gives) {
    check_stack(use_stack, KIB(8000), 0, 0, NULL);
    check_stack(use_stack, KIB(8400), 0, 0, "\"main\", whose stack is 8192 KiB");
    check_stack(spawn_user, KIB(200), 0, 0, NULL);
    check_stack(spawn_user, KIB(300), 0, 0, "whose stack is 256 KiB");
}

PLAIN_TEST(a_stack_size_holds_for_main_and_tasks_and_a_nodes_own_comes_first) {
    const edo_fn mains[] = {use_stack, spawn_user};
    for (size_t i = 0; i < COUNT(mains); i++) {
        check_stack(mains[i], KIB(900), KIB(1024), KIB(128), NULL);
        check_stack(mains[i], KIB(900), 0, KIB(1024), NULL);
        check_stack(mains[i], KIB(200), KIB(128), KIB(1024), "whose stack is 128 KiB");
        check_stack(mains[i], KIB(200), 0, KIB(128), "whose stack is 128 KiB");
    }
}

static int spawn_there_and_here(void *size) {
    CHECK_OK(run_on(START("roomy", idle, .stack_size = KIB(1024)), use_stack, size));
    return spawn_user(size);
}

PLAIN_TEST(a_task_gets_the_stack_of_the_node_that_it_is_spawned_on) {
    expect_failure(spawn_there_and_here, &(size_t){KIB(900)}, (edo_sim_options){0}, EDO_SIM_CRASH,
                   "task 4, whose stack is 256 KiB");
}

static void use_a_large_stack(void) {
    use_stack(&(size_t){KIB(2000)});
}

static int leave_a_handler(void *arg) {
    return atexit(use_a_large_stack);
}

TEST(exit_handlers_have_as_much_stack_as_main, .seeds = 1) {
    CHECK_OK(edo_sim_node_wait(START("a", leave_a_handler), NULL));
}

TEST(a_node_past_the_limits_is_refused, .seeds = 1) {
    edo_node_options options = {"a", idle, .workers = EDO_MAX_WORKERS + 1};
    CHECK_EQ(edo_sim_node_start(NULL, &options), -EINVAL);
    options = (edo_node_options){"a", idle, .stack_size = EDO_MAX_STACK_SIZE + 1};
    CHECK_EQ(edo_sim_node_start(NULL, &options), -EINVAL);
    START("a", idle, .workers = EDO_MAX_WORKERS, .stack_size = EDO_MAX_STACK_SIZE);
}

/* ---- Providers ---- */

static uint64_t loaded_die(void *context, const char *label, uint64_t outcomes) {
    return *(uint64_t *)context;
}

static void load_the_die(edo_providers *providers, void *value) {
    providers->random->context = value;
    providers->random->draw = loaded_die;
}

static void spoil(edo_providers *providers, void *arg) {
    providers->random->draw = NULL;
}

static int roll_six(void *arg) {
    return edo_random_u64() != 6;
}

PLAIN_TEST(a_sweep_wraps_the_providers_of_every_node) {
    edo_node_options node = {"a", .main = roll_six};
    edo_sim_options options = {
        .seeds = 3, .wrap_providers = load_the_die, .wrap_arg = &(uint64_t){6}};
    expect_pass(start_and_wait, &node, options);
    options.wrap_providers = spoil;
    CHECK_EQ(edo_sim_run(start_and_wait, &node, &options, NULL), -EINVAL);
}

/* ---- Workers ---- */

static int has_workers(void *count) {
    CHECK_EQ(START("own", idle, .workers = 11)->workers.count, 11);
    CHECK_EQ(START("other", idle)->workers.count, *(int *)count);
    return (int)edo_sim_self()->workers.count != *(int *)count;
}

PLAIN_TEST(the_variable_replaces_a_sweeps_workers_but_not_those_of_a_node_or_of_edo_run) {
    expect_pass(has_workers, &(int){9}, (edo_sim_options){.seeds = 2, .workers = 9});
    setenv("EDO_WORKERS", "10", true);
    expect_pass(has_workers, &(int){10}, (edo_sim_options){.seeds = 2, .workers = 9});
    setenv("EDO_SEED", "1", true);
    CHECK_OK(edo_run(has_workers, &(int){10}, NULL));
    CHECK_OK(edo_run(has_workers, &(int){9}, &(edo_options){.workers = 9}));
}

static int fail_loudly(void *arg) {
    return edo_sim_run(roll_six, NULL, &(edo_sim_options){.seed = 1}, NULL);
}

PLAIN_TEST(the_replay_command_carries_the_variable) {
    CHECK_LACKS(capture(fail_loudly, NULL).text, "EDO_WORKERS");
    setenv("EDO_WORKERS", " 0x3", true);
    CHECK_HAS(capture(fail_loudly, NULL).text, "replay: EDO_SEED=1 EDO_WORKERS=3 ");
}

PLAIN_TEST(a_failure_says_how_many_workers_the_seed_gave) {
    char line[64];
    (void)snprintf(line, sizeof line, "; the seed gave the node %u workers",
                   edo__style_of(1).workers);
    expect_failure(use_stack, &(size_t){KIB(300)}, (edo_sim_options){0}, EDO_SIM_CRASH, line);
    expect_failure(idle, NULL, (edo_sim_options){0}, EDO_SIM_DEADLOCK, "the seed gave nodes ");
    edo_sim_report report =
        expect_failure(idle, NULL, (edo_sim_options){.workers = 2}, EDO_SIM_DEADLOCK, "deadlock");
    CHECK_LACKS(report.failure, "the seed gave");
}

static void write_story(const char *more) {
    FILE *file = fopen("story", "we");
    CHECK(file && fprintf(file, "edo story 1\nseed 4\n%s", more) > 0 && fclose(file) == 0);
}

PLAIN_TEST(a_tape_has_its_workers_and_a_story_without_the_line_has_one) {
    edo_sim_options options = {.seed = 1, .workers = 9, .record_tape = "tape"};
    CHECK_OK(edo_sim_run(has_workers, &(int){9}, &options, NULL));
    options = (edo_sim_options){.workers = 12, .replay_tape = "tape"};
    CHECK_OK(edo_sim_run(has_workers, &(int){9}, &options, NULL));

    options = (edo_sim_options){.workers = 12, .story = "story"};
    write_story("");
    CHECK_OK(edo_sim_run(has_workers, &(int){1}, &options, NULL));
    write_story("workers drawn\n");
    CHECK_OK(edo_sim_run(has_workers, &(int){(int)edo__style_of(4).workers}, &options, NULL));
}
