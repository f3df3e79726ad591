/* How often things happen over many seeds: families, buggify sites, knobs and operations.
 *
 * Each bound is four standard deviations or more from what is expected, so a change that deals the
 * seeds anew does not break it. */
#include "tests/sim/cluster.h"

#include <stdio.h>

enum { KINDS = EDO_INJECT_WIPE + 1 };

static void need_many_seeds(void) {
    if (SLOW) skip_test("too many seeds for this build");
}

/* ---- Families ---- */

struct totals {
    atomic_int seeds_with[KINDS];
    atomic_int long_ones[KINDS]; /* seeds with one that lasts over 400 ms */
    atomic_int early, calm;
};

static void check_measures(const edo_fault *fault) {
    int64_t size = fault->size < 0 ? -fault->size : fault->size;
    if (fault->kind == EDO_INJECT_CLOG || fault->kind == EDO_INJECT_PAUSE)
        CHECK_BETWEEN(fault->duration, EDO_MS(1), EDO_SEC(30));
    if (fault->kind == EDO_INJECT_DRIFT) CHECK_BETWEEN(size, 1, 50000);
    if (fault->kind == EDO_INJECT_CLOCK_STEP) CHECK_BETWEEN(size, EDO_MS(1), EDO_SEC(3600));
}

static int be_a_client(void *arg) {
    EDO_TIMEOUT(EDO_SEC(60));
    return bustle((char[]){"a"});
}

static int count_faults(void *arg) {
    struct totals *totals = arg;
    start_busy_ring();
    CHECK_OK(edo_sim_scenario(
        &(edo_scenario){.workloads = (edo_workload[]){{"client", .run = be_a_client}, {0}}}));
    bool lasted[KINDS] = {false};
    bool calm = false;
    edo_instant last = EDO_SIM_BOOT;
    EACH_FAULT(fault) {
        check_measures(fault);
        lasted[fault->kind] |= fault->duration > EDO_MS(400);
        /* These two know no bursts. */
        if (fault->kind == EDO_INJECT_BUGGIFY || fault->kind == EDO_INJECT_STALL) continue;
        calm |= last > EDO_SIM_BOOT && fault->at - last > EDO_SEC(1);
        last = fault->at;
    }
    EACH_KIND(kind) {
        totals->seeds_with[kind] += edo_sim_fault_count(kind) > 0;
        totals->long_ones[kind] += lasted[kind];
    }
    totals->early += edo_sim_fault_at(0) && edo_sim_fault_at(0)->at < EDO_SIM_BOOT + EDO_MS(100);
    totals->calm += calm;
    return 0;
}

PLAIN_TEST(in_a_busy_minute_every_family_strikes_in_some_seeds_and_not_in_others) {
    enum { SEEDS = 200 };
    need_many_seeds();
    struct totals *totals = shared_memory(sizeof *totals);
    sweep(count_faults, totals, SEEDS, EDO_FAULT_ALL);
    EACH_KIND(kind) {
        fprintf(stderr, "%-20s in %3d of %d seeds, and for over 400 ms in %d\n",
                edo_sim_fault_name(kind), totals->seeds_with[kind], SEEDS, totals->long_ones[kind]);
        if (kind == EDO_INJECT_FAILED_ALLOCATION)
            CHECK_EQ(totals->seeds_with[kind], 0);
        else
            CHECK_BETWEEN(totals->seeds_with[kind], SEEDS / 10, SEEDS * 2 / 3);
    }
    fprintf(stderr, "some fault in the first 100 ms: %d\n", totals->early);
    CHECK_GE(totals->long_ones[EDO_INJECT_PAUSE], SEEDS / 10);
    CHECK_GE(totals->long_ones[EDO_INJECT_CLOG], SEEDS / 10);
    CHECK_GE(totals->early, SEEDS / 10);
    CHECK_GE(totals->calm, SEEDS * 9 / 10);
}

static int expect_kinds_within(void *range) {
    const edo_fault_kind *bounds = range;
    start_busy_ring();
    pass_time(EDO_SEC(3));
    EACH_FAULT(fault) {
        if (fault->kind == EDO_INJECT_STALL)
            CHECK_EQ(bounds[0], EDO_INJECT_DRIFT);
        else if (fault->kind >= EDO_INJECT_RESTART)
            CHECK_EQ(bounds[0], EDO_INJECT_KILL);
        else if (fault->kind >= EDO_INJECT_NO_DESCRIPTORS)
            CHECK_EQ(bounds[0], EDO_INJECT_NO_DESCRIPTORS);
        else if (fault->kind >= EDO_INJECT_DATAGRAM_LOST)
            CHECK_EQ(bounds[0], EDO_INJECT_PARTITION);
        else
            CHECK_BETWEEN(fault->kind, bounds[0], bounds[1] - 1);
    }
    return 0;
}

PLAIN_TEST(a_group_brings_only_its_own_families) {
    edo_fault_kind firsts[] = {EDO_INJECT_PARTITION,    EDO_INJECT_KILL,       EDO_INJECT_DRIFT,
                               EDO_INJECT_BUGGIFY,      EDO_INJECT_DISK_STALL, EDO_INJECT_BIT_FLIP,
                               EDO_INJECT_DATAGRAM_LOST};
    for (unsigned i = 0; i + 1 < COUNT(firsts); i++)
        expect_pass(expect_kinds_within, &firsts[i], (edo_sim_options){.faults = 1U << i});
    expect_pass(expect_kinds_within,
                (edo_fault_kind[]){EDO_INJECT_NO_DESCRIPTORS, EDO_INJECT_NO_DESCRIPTORS},
                (edo_sim_options){.faults = EDO_FAULT_RESOURCE});
}

/* ---- Clocks ---- */

static int watch_clock(void *arg) {
    for (edo_instant last = edo_now();;) {
        edo_duration nap =
            (edo_duration)edo_random_range(0, (uint64_t)1 << edo_random_range(0, 26));
        if (edo_sleep(nap) < 0) return 0;
        CHECK_GE(edo_now(), last + nap);
        last = edo_now();
    }
}

TEST(a_drifting_clock_never_runs_backwards_nor_ends_a_sleep_early) {
    edo_node *node = START("a", watch_clock);
    edo_instant shown = 0;
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_DRIFT, 200));
    pass_time(EDO_SEC(5));
    run_on(node, read_clock, &shown);
    CHECK_BETWEEN(shown - EDO_SIM_BOOT, EDO_MS(4750), EDO_MS(5250));
    CHECK_NE(shown, edo_now());
    edo_sim_stop_faults();
    pass_time(A_WHILE);
}

/* ---- Buggify ---- */

enum { TOSSES = 200 };

static bool first_site(void) {
    return EDO_BUGGIFY();
}
enum { FIRST_SITE_LINE = __LINE__ - 2 };

static bool likely_site(void) {
    return EDO_BUGGIFY_WITH(0.75);
}

static bool knob(void) {
    return EDO_KNOB(false, true);
}

static int firings(bool (*site)(void)) {
    int count = 0;
    for (int i = 0; i < TOSSES; i++) count += site();
    return count;
}

struct activity {
    atomic_int first, likely, both, knob;
};

/* Processes boot, and read their knobs, while a scenario has the faults stopped. */
static int toss_at_each_site(void *arg) {
    struct activity *active = arg;
    edo_sim_stop_faults();
    bool extreme = knob();
    CHECK_EQ(firings(first_site), 0);
    edo_sim_start_faults();
    int first = firings(first_site), likely = firings(likely_site);
    if (first) CHECK_BETWEEN(first, TOSSES / 10, TOSSES * 2 / 5);
    if (likely) CHECK_BETWEEN(likely, TOSSES * 3 / 5, TOSSES * 9 / 10);
    CHECK_EQ(firings(knob), extreme * TOSSES);
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_BUGGIFY), first + likely + extreme);
    active->first += first > 0;
    active->likely += likely > 0;
    active->both += first > 0 && likely > 0;
    active->knob += extreme;
    return 0;
}

PLAIN_TEST(a_site_or_a_knob_is_active_in_a_quarter_of_half_the_seeds) {
    need_many_seeds();
    struct activity *active = shared_memory(sizeof *active);
    sweep(toss_at_each_site, active, 1000, EDO_FAULT_BUGGIFY);
    CHECK_BETWEEN(active->first, 83, 167);
    CHECK_BETWEEN(active->likely, 83, 167);
    CHECK_BETWEEN(active->knob, 83, 167);
    CHECK_BETWEEN(active->both, 9, 54);
}

TEST(no_site_fires_without_its_group, .faults = EDO_FAULT_ALL & ~EDO_FAULT_BUGGIFY) {
    CHECK_EQ(firings(first_site) + firings(likely_site) + firings(knob), 0);
}

TEST(a_rate_fires_the_sites_that_it_is_aimed_at_and_leaves_a_read_knob_alone) {
    char place[32];
    (void)snprintf(place, sizeof place, "*swarm.c:%d", FIRST_SITE_LINE);
    CHECK(!knob());
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_BUGGIFY, 1));
    CHECK(likely_site() && !knob());
    CHECK_OK(edo_sim_aim(EDO_INJECT_BUGGIFY, NULL, NULL, place));
    CHECK(firings(first_site) == TOSSES && firings(likely_site) == 0);
}

TEST(a_site_fires_once_by_hand_and_a_knob_for_good) {
    INJECT(BUGGIFY, .path = "*other.c:*");
    CHECK_EQ(firings(first_site), 0);
    INJECT(BUGGIFY, .path = "*swarm.c:*");
    CHECK_EQ(firings(first_site), 1);
    INJECT(BUGGIFY, .path = NULL);
    CHECK_EQ(firings(knob), TOSSES);
}

/* ---- Operations ---- */

enum { OPERATIONS = 4, SUBSETS = 1 << OPERATIONS };

static int note_subset(void *seeds_with_subset) {
    edo_swarm swarm;
    unsigned subset = 0;
    CHECK_OK(edo_sim_swarm_init(&swarm, OPERATIONS));
    uint64_t draws = edo_sim_draws();
    for (int i = 0; i < 500; i++) subset |= 1U << edo_sim_swarm_pick(&swarm);
    CHECK_EQ(edo_sim_draws() - draws, 500);
    CHECK_BETWEEN(subset, 1, SUBSETS - 1);
    ((atomic_int *)seeds_with_subset)[subset]++;
    return 0;
}

PLAIN_TEST(seeds_use_every_subset_of_a_workloads_operations) {
    need_many_seeds();
    atomic_int *seeds = shared_memory(SUBSETS * sizeof *seeds);
    sweep(note_subset, seeds, 800, 0);
    for (int subset = 1; subset < SUBSETS; subset++) CHECK_BETWEEN(seeds[subset], 22, 93);
}

TEST(a_swarm_takes_from_1_to_64_operations) {
    edo_swarm swarm = {0};
    CHECK_EQ(edo_sim_swarm_init(NULL, 1), -EINVAL);
    CHECK_EQ(edo_sim_swarm_init(&swarm, 0), -EINVAL);
    CHECK_EQ(edo_sim_swarm_init(&swarm, EDO_MAX_OPERATIONS + 1), -EINVAL);
    CHECK(edo_sim_swarm_pick(&swarm) == 0 && edo_sim_swarm_pick(NULL) == 0);
    CHECK_OK(edo_sim_swarm_init(&swarm, 1));
    CHECK_EQ(edo_sim_swarm_pick(&swarm), 0);
    CHECK_OK(edo_sim_swarm_init(&swarm, EDO_MAX_OPERATIONS));
    CHECK_LE(edo_sim_swarm_pick(&swarm), EDO_MAX_OPERATIONS - 1);
}
