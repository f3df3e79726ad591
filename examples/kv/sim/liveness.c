/* What a cluster owes once the faults have stopped. */
#include "cluster.h"

static unsigned able_servers(void) {
    unsigned able = 0;
    EACH_SERVER (server) able |= server->refuses ? 0 : bit_of(server);
    return able;
}

/* Nothing is owed if corruption and lost disks have left no majority. */
static bool is_crippled(void) {
    unsigned able = able_servers();
    bool has_members = false;
    EACH_SERVER (server) {
        if (server->refuses || server->members_index < cluster.members_index || !server->addresses)
            continue;
        if (!is_majority(able, server)) return true;
        has_members = true;
    }
    return !has_members;
}

static bool is_running(const struct server *server) {
    return edo_sim_node_up(server->node) && server->boot == edo_sim_node_boots(server->node);
}

static bool has_converged(void *arg) {
    const struct server *leader = cluster.leader;
    if (!leader || !leader->leads || !(leader->members & bit_of(leader))) return is_crippled();
    EACH_SERVER (server) {
        if (is_running(server) && !TAILQ_EMPTY(&server->replica->unrouted)) return is_crippled();
        if (!(leader->members & bit_of(server)) || server->refuses) continue;
        if (!is_running(server) || server->term != leader->term || server->commit != leader->last)
            return is_crippled();
    }
    return true;
}

static void compare_stores(void) {
    const struct replica *leader = cluster.leader->replica;
    struct buffer expected = copy_of(text_view("")), found = copy_of(text_view(""));
    store_save(&leader->store, &expected);
    EACH_SERVER (server) {
        if (!is_running(server) || server->replica->applied != leader->applied) continue;
        found.size = 0;
        store_save(&server->replica->store, &found);
        EDO_ALWAYS(found.size == expected.size && !memcmp(found.data, expected.data, found.size),
                   "the same entries give the same store");
    }
    free(expected.data);
    free(found.data);
}

/* Keeps a majority connected, and cuts any of the other servers' links for good. */
static void cut_all_but_a_core(const struct server *leader) {
    unsigned core = 0;
    while (!is_majority(core, leader))
        core |= leader->members & able_servers() & 1U << edo_random_range(0, cluster.shape.servers);
    EACH_SERVER (from) {
        EACH_SERVER (to) {
            if (from != to && ((bit_of(from) | bit_of(to)) & ~core) && edo_random_bool(0.4))
                edo_sim_partition_one_way(from->node, to->node);
        }
    }
}

static void await_lasting_leader(void) {
    edo_instant deadline = edo_after(EDO_SEC(60));
    for (int steady = 0; steady < 5 * ELECTION_TIMEOUT;) {
        uint64_t term = cluster.term;
        edo_sleep(HEARTBEAT);
        steady = cluster.term == term && cluster.leader->leads ? steady + 1 : 0;
        EDO_ALWAYS(edo_now() < deadline, "elections settle while a majority is connected");
    }
}

int liveness_check(void) {
    /* A server may still be about to boot, and a change of members on its way. */
    bool unsettled = cluster.shape.change_pace > 0;
    EACH_SERVER (server) unsettled |= !is_running(server);
    int rc = edo_sleep(unsettled ? EDO_SEC(3) : 0);
    if (rc == 0)
        rc = edo_sim_liveness("all members follow one leader", has_converged, NULL, EDO_SEC(60));
    if (rc < 0 || is_crippled()) return rc;
    EDO_REACHABLE("the cluster recovers");
    compare_stores();
    clients_use_all_keys(cluster.leader->members & able_servers());
    cut_all_but_a_core(cluster.leader);
    await_lasting_leader();
    return 0;
}
