/* Three servers of libraft, whose leader proposes one number after another. Each test forms the
 * cluster, lets one group of faults strike, and checks what Raft promises. */
#include "raft_server.h"

#include <edo/sim.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_ENTRIES = 65536 };

static const char *const names[SERVERS] = {"a", "b", "c"};

/* What the test has seen on any node. */
static struct state history[MAX_ENTRIES]; /* by count */
static uint64_t proposed, acknowledged;
static const char *leader; /* the node that acknowledged last */

static EDO_NODE_LOCAL uint64_t applied;

static void check_state(const struct state *state) {
    EDO_ALWAYS(state->count < MAX_ENTRIES, "the history has room");
    struct state *first = &history[state->count];
    if (first->count == 0) *first = *state;
    if (first->digest != state->digest)
        edo_log("has %" PRIu64 " as entry %" PRIu64 ", which was %" PRIu64 " before", state->last,
                state->count, first->last);
    EDO_ALWAYS(first->digest == state->digest, "all state machines apply the same entries");
    applied = state->count;
}

static void note_acknowledged(const struct state *state, uint64_t number) {
    EDO_ALWAYS(state->last == number, "an acknowledged entry was applied");
    if (state->count > acknowledged) acknowledged = state->count;
    leader = edo_sim_node_name(edo_sim_self());
}

/* Runs at each turn of the event loop. A leader waits up to 25 ms for its last proposal. */
static void propose(uv_prepare_t *turn) {
    static EDO_NODE_LOCAL uint64_t due;
    struct server *server = turn->data;
    /* libraft has given up after an error, and only a new process can go on. */
    if (raft_state(&server->raft) == RAFT_UNAVAILABLE) exit(1);
    if (raft_state(&server->raft) != RAFT_LEADER) return;
    if (server->undecided > 0 && uv_now(&server->loop) < due) return;
    due = uv_now(&server->loop) + 25;
    server_propose(server, ++proposed);
}

static int serve(void *arg) {
    char texts[SERVERS][32];
    const char *addresses[SERVERS];
    raft_id id = 0;
    for (unsigned i = 0; i < SERVERS; i++) {
        const edo_node *node = edo_sim_node_named(names[i]);
        snprintf(texts[i], sizeof texts[i], "%s:9000", edo_sim_node_address(node));
        addresses[i] = texts[i];
        if (node == edo_sim_self()) id = i + 1;
    }
    struct server server = {
        .election_timeout = 50, .changed = check_state, .acknowledged = note_acknowledged};
    int rc = server_start(&server, ".", id, addresses);
    if (rc != 0) edo_log("%s", raft_errmsg(&server.raft));
    /* A call that failed is a reason to try again, but no fault here damages a file. */
    EDO_ALWAYS(rc != RAFT_CORRUPT && rc != RAFT_MALFORMED, "a server starts again");
    if (rc != 0) return 1;

    uv_prepare_t turn = {.data = &server};
    uv_prepare_init(&server.loop, &turn);
    uv_prepare_start(&turn, propose);
    return uv_run(&server.loop, UV_RUN_DEFAULT);
}

static bool all_have_applied(void *count) {
    for (unsigned i = 0; i < SERVERS; i++)
        if (EDO_ON_NODE(edo_sim_node_named(names[i]), applied) < *(uint64_t *)count) return false;
    return true;
}

/* With the same entries on every server, this shows that none that was acknowledged is lost. */
static int await_progress(void) {
    uint64_t count = acknowledged + 1;
    return edo_sim_liveness("every server applies all acknowledged entries, and one more",
                            all_have_applied, &count, EDO_SEC(10));
}

struct plan {
    const char *zone; /* of all three, which then lose power together */
    bool ordered_names;
    bool isolates_leaders; /* each for long enough that the others elect a new one */
    /* A run is short, so these kinds strike at a fixed rate: so many times a second. */
    double kills, power_cuts;
    double full_disks; /* the odds at each call */
};

static void set_rate(edo_fault_kind kind, double rate) {
    if (rate > 0) edo_sim_set_rate(kind, rate);
}

static int replicate(void *arg) {
    const struct plan *plan = arg;
    edo_sim_stop_faults();
    set_rate(EDO_INJECT_KILL, plan->kills);
    set_rate(EDO_INJECT_POWER_CUT, plan->power_cuts);
    set_rate(EDO_INJECT_DISK_FULL, plan->full_disks);
    /* libraft sets no timeout for a connect, and would wait two minutes for the kernel's. */
    edo_sim_set_rate(EDO_INJECT_CONNECT_DROPPED, 0);

    edo_node_options options = {.main = serve,
                                .workers = 1,
                                .restart_on_exit = true,
                                .may_fail = true,
                                .starts_down = true, /* until all have their addresses */
                                .zone = plan->zone,
                                .ordered_names = plan->ordered_names};
    edo_node *nodes[SERVERS];
    for (unsigned i = 0; i < SERVERS; i++) {
        options.name = names[i];
        int rc = edo_sim_node_start(&nodes[i], &options);
        if (rc < 0) return rc;
    }
    for (unsigned i = 0; i < SERVERS; i++) edo_sim_restart(nodes[i]);
    int rc = await_progress();
    if (rc < 0) return rc;

    edo_sim_start_faults();
    for (int round = 0; round < 4; round++) {
        edo_fault partition = {EDO_INJECT_PARTITION, .node = leader, .duration = EDO_MS(200)};
        if (plan->isolates_leaders) edo_sim_inject(&partition);
        edo_sleep(EDO_MS(350));
    }
    rc = await_progress();
    /* They would otherwise be simulated for one more second. */
    for (unsigned i = 0; i < SERVERS; i++) edo_sim_kill(nodes[i]);
    return rc;
}

int main(int argc, char **argv) {
    static struct plan kills = {.isolates_leaders = true, .kills = 3};
    static struct plan cuts = {.zone = "rack", .power_cuts = 8};
    static struct plan ordered_cuts = {.zone = "rack", .ordered_names = true, .power_cuts = 8};
    static struct plan full_disks = {.full_disks = 0.005};
    static struct plan swarm;
    static const edo_sim_test tests[] = {
        {"kills", replicate, &kills, {.threads = true}},
        {"power-cuts", replicate, &cuts, {.threads = true}},
        {"power-cuts-ordered", replicate, &ordered_cuts, {.threads = true}},
        {"full-disks", replicate, &full_disks, {.threads = true}},
        {"disk", replicate, &swarm, {.threads = true, .faults = EDO_FAULT_DISK}},
        {"network", replicate, &swarm, {.threads = true, .faults = EDO_FAULT_NETWORK}},
        {"clock", replicate, &swarm, {.threads = true, .faults = EDO_FAULT_CLOCK}},
    };
    return edo_sim_main(argc, argv, tests, sizeof tests / sizeof *tests);
}
