/* Invariants, liveness conditions, and scenarios with their three roles. */
#include "tests/sim/cluster.h"

static EDO_NODE_LOCAL bool leader;

static bool is_set(void *flag) {
    return *(bool *)flag;
}

static bool never(void *arg) {
    return false;
}

/* ---- Invariants ---- */

static bool has_at_most_one_leader(void *arg) {
    int leaders = 0;
    for (size_t i = 0; edo_sim_node_at(i); i++) leaders += EDO_ON_NODE(edo_sim_node_at(i), leader);
    return leaders <= 1;
}

static int lead_for_one_step(void *delay) {
    pass_time(*(edo_duration *)delay);
    leader = true;
    edo_yield();
    leader = false;
    return 0;
}

static int run_two_leaders(void *delay) {
    char name[] = "one leader";
    CHECK_OK(edo_sim_invariant(name, has_at_most_one_leader, NULL));
    name[0] = 'x';
    START("a", lead_for_one_step, .arg = &(edo_duration){EDO_MS(1)});
    START("b", lead_for_one_step, .arg = delay);
    return edo_sleep(A_WHILE);
}

PLAIN_TEST(an_invariant_sees_a_state_that_lasts_one_step) {
    expect_failure(run_two_leaders, &(edo_duration){EDO_MS(1)}, (edo_sim_options){0}, EDO_SIM_CHECK,
                   "the invariant \"one leader\" was broken");
    expect_pass(run_two_leaders, &(edo_duration){EDO_MS(2)}, (edo_sim_options){0});
}

static bool is_up(void *node) {
    return edo_sim_node_up(node);
}

static int sleep_through_an_outage(void *arg) {
    CHECK_OK(edo_sim_invariant("up", is_up, START("a", idle)));
    INJECT(POWER_CUT, .node = "a", .at = edo_after(EDO_SEC(1)), .duration = EDO_SEC(1));
    return edo_sleep(EDO_SEC(3));
}

PLAIN_TEST(an_invariant_sees_an_outage_in_which_no_task_runs) {
    expect_failure(sleep_through_an_outage, NULL, (edo_sim_options){0}, EDO_SIM_CHECK,
                   "the invariant \"up\" was broken, at 1.000000000 s");
}

TEST(an_invariant_sees_the_variables_of_the_node_that_added_it) {
    int ticks = 0;
    edo_node *node = START("a", tick, .arg = &ticks);
    leader = true;
    CHECK_OK(edo_sim_invariant("leads", is_set, &leader));
    pass_time(EDO_MS(5));
    CHECK(!EDO_ON_NODE(node, leader));
    leader = false; /* the test's last step is not checked, since its stack is gone by then */
}

static int add_invariant(void *flag) {
    return edo_sim_invariant("set", is_set, flag);
}

TEST(an_invariant_ends_with_the_boot_that_added_it) {
    bool flag = true;
    edo_node *node = START("a", idle);
    CHECK_OK(run_on(node, add_invariant, &flag));
    edo_sim_kill(node);
    edo_sim_restart(node);
    flag = false;
    pass_time(A_WHILE);
}

static bool sleep_in_condition(void *arg) {
    return edo_sleep(EDO_MS(1)) == 0;
}

static int add_a_waiting_invariant(void *arg) {
    CHECK_OK(edo_sim_invariant("sleeps", sleep_in_condition, NULL));
    return edo_sleep(A_WHILE);
}

PLAIN_TEST(a_condition_that_waits_fails_the_run) {
    expect_failure(add_a_waiting_invariant, NULL, (edo_sim_options){0}, EDO_SIM_ESCAPE,
                   "made a call that waits");
}

/* ---- Liveness ---- */

static bool leads(void *node) {
    return EDO_ON_NODE(node, leader);
}

static int await_leader(void *within) {
    edo_node *node = START("a", lead_for_one_step, .arg = &(edo_duration){EDO_SEC(2)});
    CHECK_OK(edo_sim_liveness("a leader", leads, node, *(edo_duration *)within));
    CHECK_EQ(elapsed(), EDO_SEC(2));
    return 0;
}

static bool is_down(void *node) {
    return !edo_sim_node_up(node);
}

TEST(liveness_ends_when_a_fault_meets_it) {
    edo_node *node = START("a", idle);
    INJECT(KILL, .node = "a", .at = edo_after(EDO_SEC(1)));
    CHECK_OK(edo_sim_liveness("down", is_down, node, EDO_FOREVER));
    CHECK_EQ(elapsed(), EDO_SEC(1));
}

PLAIN_TEST(liveness_ends_at_the_first_step_that_meets_it_or_fails_in_time) {
    expect_pass(await_leader, &(edo_duration){EDO_SEC(2) + 1}, (edo_sim_options){0});
    expect_pass(await_leader, &(edo_duration){EDO_FOREVER}, (edo_sim_options){0});
    expect_failure(await_leader, &(edo_duration){EDO_SEC(2) - 1}, (edo_sim_options){0},
                   EDO_SIM_CHECK, "\"a leader\" did not hold within 1.999999999 s");
}

TEST(liveness_that_holds_already_takes_no_time) {
    CHECK_OK(edo_sim_liveness("set", is_set, &(bool){true}, 0));
    CHECK_OK(edo_sim_liveness("set", is_set, &(bool){true}, EDO_SEC(1)));
    CHECK_EQ(elapsed(), 0);
}

static bool ring_is_up(void *arg) {
    return edo_sim_node_up(edo_sim_node_named("a")) && edo_sim_node_up(edo_sim_node_named("b")) &&
           edo_sim_node_up(edo_sim_node_named("c"));
}

TEST(liveness_stops_the_faults, .faults = EDO_FAULT_CRASH) {
    start_busy_ring();
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_KILL, 20));
    pass_time(EDO_SEC(2));
    CHECK_OK(edo_sim_liveness("all up", ring_is_up, NULL, 0));
    uint64_t faults = edo_sim_fault_count(EDO_INJECT_ANY);
    pass_time(EDO_SEC(2));
    CHECK(faults > 0 && faults == edo_sim_fault_count(EDO_INJECT_ANY));
}

static int await_the_impossible(void *arg) {
    return edo_sim_liveness("never", never, NULL, EDO_SEC(1));
}

TEST(liveness_that_is_cut_short_does_not_fail_the_run) {
    edo_node *node = START("a", await_the_impossible);
    EDO_AUTO(edo_task) task = NULL;
    CHECK_OK(edo_spawn(&task, await_the_impossible, NULL, NULL));
    {
        EDO_TIMEOUT(A_WHILE);
        CHECK_EQ(await_the_impossible(NULL), -ETIME);
    }
    CHECK_EQ(edo_abort_and_join(task), -ECANCELED);
    edo_sim_kill(node);
    pass_time(EDO_SEC(5));
}

static bool opens_a_file(void *arg) {
    return open("file", O_RDONLY) < 0;
}

static int watch_a_file(void *arg) {
    CHECK_OK(edo_sim_invariant("no file", opens_a_file, NULL));
    return edo_sleep(EDO_MS(1));
}

PLAIN_TEST(a_condition_that_waits_in_libc_fails_the_run) {
    expect_failure(watch_a_file, NULL, (edo_sim_options){.seeds = 1}, EDO_SIM_ESCAPE,
                   "a call that waits");
}

PLAIN_TEST(conditions_need_good_arguments_and_a_run) {
    CHECK_EQ(edo_sim_invariant(NULL, never, NULL), -EINVAL);
    CHECK_EQ(edo_sim_invariant("x", NULL, NULL), -EINVAL);
    CHECK_EQ(edo_sim_invariant("x", never, NULL), -EPERM);
    CHECK_EQ(edo_sim_liveness(NULL, never, NULL, 0), -EINVAL);
    CHECK_EQ(edo_sim_liveness("x", NULL, NULL, 0), -EINVAL);
    CHECK_EQ(edo_sim_liveness("x", never, NULL, -1), -EINVAL);
    CHECK_EQ(edo_sim_liveness("x", never, NULL, 0), -EPERM);
}

/* ---- Scenarios ---- */

static const edo_node_options server[] = {{"server", .main = echo}, {0}};
static char story[64];

/* Notes its beginning with the letter and its end with the node's name. */
static int take_a_second(char letter) {
    story[strlen(story)] = letter;
    pass_time(EDO_SEC(1));
    story[strlen(story)] = edo_sim_node_name(edo_sim_self())[0];
    return 0;
}

static int note_set_up(void *arg) {
    return take_a_second('S');
}

static int note_run(void *delay) {
    pass_time(*(edo_duration *)delay);
    return take_a_second('R');
}

static int note_check(void *arg) {
    return take_a_second('C');
}

static int note_injector(void *arg) {
    story[strlen(story)] = 'I';
    int rc = edo_sleep(EDO_FOREVER);
    story[strlen(story)] = 'i';
    return rc;
}

TEST(a_scenario_takes_its_roles_through_the_phases) {
    const edo_workload workloads[] = {
        {"x", note_set_up, note_run, note_check, .arg = &(edo_duration){1}},
        {.name = "empty"},
        {"y", note_set_up, note_run, note_check, .arg = &(edo_duration){2}},
        {0},
    };
    const edo_injector injectors[] = {{.run = note_injector}, {0}};
    CHECK_OK(edo_sim_scenario(&(edo_scenario){server, workloads, .injectors = injectors}));
    CHECK_OK(strcmp(story, "SxSyIRRxyiCxCy"));
}

static int expect_calm(void *arg) {
    uint64_t faults = edo_sim_fault_count(EDO_INJECT_ANY);
    pass_time(A_WHILE);
    EDO_TIMEOUT(A_WHILE);
    EDO_AUTO(edo_stream) stream = dial("server");
    CHECK_OK(ping(stream));
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_ANY), faults);
    return 0;
}

static int endure(void *arg) {
    pass_time(EDO_SEC(10));
    CHECK_GE(edo_sim_fault_count(EDO_INJECT_KILL), 1);
    EACH_FAULT(fault) {
        if (fault->kind >= EDO_INJECT_KILL && fault->kind <= EDO_INJECT_PAUSE)
            CHECK_OK(strcmp(fault->node, "server"));
    }
    return 0;
}

TEST(faults_strike_only_while_workloads_run_and_never_kill_them, .faults = EDO_FAULT_ALL) {
    const edo_workload workloads[] = {{"client", expect_calm, endure, .check = expect_calm}, {0}};
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_KILL, 10));
    CHECK_OK(edo_sim_scenario(&(edo_scenario){server, .workloads = workloads}));
}

static int wreck(void *arg) {
    edo_sim_partition(edo_sim_node_named("server"), edo_sim_node_named("client"));
    INJECT(POWER_CUT, .node = NULL);
    INJECT(CONNECT_REFUSED, .node = NULL);
    INJECT(KILL, .node = "server", .at = edo_after(EDO_MS(1100)));
    return 0;
}

static int expect_wreckage(void *arg) {
    pass_time(EDO_SEC(1));
    return edo_sim_node_up(edo_sim_node_named("server"));
}

TEST(what_an_injector_broke_is_mended_before_the_checks) {
    const edo_workload workloads[] = {{"client", NULL, expect_wreckage, .check = expect_calm}, {0}};
    const edo_injector injectors[] = {{.run = wreck}, {0}};
    CHECK_OK(edo_sim_scenario(&(edo_scenario){server, workloads, .injectors = injectors}));
}

static int fail(void *arg) {
    return -EIO;
}

static void expect_blame(edo_workload workload, edo_fn injector, const char *text) {
    workload.name = "w";
    const edo_workload workloads[] = {workload, {0}};
    const edo_injector injectors[] = {{.run = injector}, {0}};
    expect_failure(edo_sim_scenario, &(edo_scenario){NULL, workloads, .injectors = injectors},
                   (edo_sim_options){0}, EDO_SIM_RESULT, text);
}

PLAIN_TEST(a_role_that_fails_is_named) {
    expect_blame((edo_workload){.set_up = fail}, NULL, "the set-up of workload w returned EIO");
    expect_blame((edo_workload){.run = fail}, NULL, "the run of workload w returned EIO");
    expect_blame((edo_workload){.check = fail}, NULL, "the check of workload w returned EIO");
    expect_blame((edo_workload){.run = note_check}, fail, "an injector returned EIO");
}

TEST(a_scenario_obeys_a_deadline) {
    const edo_workload workloads[] = {{"w", .run = idle, .check = fail}, {0}};
    EDO_TIMEOUT(EDO_SEC(1));
    CHECK_EQ(edo_sim_scenario(&(edo_scenario){.workloads = workloads}), -ETIME);
}

TEST(bad_scenarios_are_refused, .seeds = 1) {
    edo_scenario invalid[] = {
        {.reserved[7] = 1},
        {.processes = (edo_node_options[]){{.main = idle}, {0}}},
        {.workloads = (edo_workload[]){{.run = fail}, {0}}},
        {.workloads = (edo_workload[]){{"w", .reserved[3] = 1}, {0}}},
        {.injectors = (edo_injector[]){{idle, .reserved[3] = 1}, {0}}},
    };
    CHECK_EQ(edo_sim_scenario(NULL), -EINVAL);
    for (size_t i = 0; i < COUNT(invalid); i++) CHECK_EQ(edo_sim_scenario(&invalid[i]), -EINVAL);
    const edo_workload twin[] = {{.name = "server"}, {0}};
    CHECK_EQ(edo_sim_scenario(&(edo_scenario){server, .workloads = twin}), -EEXIST);
    CHECK_OK(edo_sim_scenario(&(edo_scenario){0}));
}
