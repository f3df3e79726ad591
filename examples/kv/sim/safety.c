/* Raft's safety properties, checked whenever a server ends a turn. */
#include "cluster.h"

/* Numbers that start as 0, by an index that has no bound. */
static uint64_t *cell(struct buffer *table, uint64_t index) {
    while (table->size <= index * sizeof(uint64_t)) memset(put_room(table, 512), 0, 512);
    return (uint64_t *)table->data + index;
}

static struct buffer leaders;               /* by term */
static struct buffer digests;               /* by index: of the committed entry */
static struct buffer terms_at[MAX_SERVERS]; /* by index: the term in that server's log */
static uint64_t committed, committed_term;  /* the last entry that any server took for committed */

static uint64_t *term_at(const struct server *server, uint64_t index) {
    return cell(&terms_at[server - cluster.servers], index);
}

/* A last turn may have been saved unseen, so a server may come back with more, but never less. */
static void check_memory(const struct server *before, const struct log *log) {
    EDO_ALWAYS(log->term >= before->term, "a server remembers its term");
    EDO_ALWAYS(log->term > before->term || !before->vote.address[0] ||
                   same_name(&log->vote, &before->vote),
               "a server remembers its vote");
    EDO_ALWAYS(log->last >= before->last ||
                   log_term_at(log, log->last) != *term_at(before, log->last),
               "a server remembers its entries");
}

static void check_commits(const struct server *before, const struct raft *raft) {
    const struct log *log = &raft->log;
    for (uint64_t index = MAX(before->commit, log->base) + 1; index <= raft->commit; index++) {
        const struct entry *entry = log_entry(log, index);
        uint64_t digest = entry->term << 32 | edo_crc32c(0, entry->data.data, entry->data.size);
        if (index > committed) {
            committed = index;
            committed_term = entry->term;
            if (entry->kind == ENTRY_MEMBERS) cluster.members_index = index;
            *cell(&digests, index) = digest;
        }
        EDO_ALWAYS(*cell(&digests, index) == digest, "all servers commit the same entries");
    }
    EDO_ALWAYS(log->snapshot.term == *cell(&digests, log->snapshot.index) >> 32,
               "a snapshot stands for committed entries");
}

static void check_leader(const struct server *server) {
    uint64_t *leader = cell(&leaders, server->term);
    uint64_t who = server->disks << MAX_SERVERS | bit_of(server);
    EDO_ALWAYS(!*leader || *leader == who, "a term has at most one leader");
    *leader = who;
    if (server->term <= cluster.term) return;
    cluster.term = server->term;
    cluster.leader = server;
    EDO_MAXIMIZE(cluster.term, "terms");
}

/* Leader completeness, without waiting for the election that would break it. */
static void check_next_election(void) {
    EACH_SERVER (candidate) {
        if (candidate->last >= committed && *term_at(candidate, committed) == committed_term)
            continue;
        unsigned votes = 0;
        EACH_SERVER (voter) {
            if (voter->last_term != candidate->last_term ? voter->last_term < candidate->last_term
                                                         : voter->last <= candidate->last)
                votes |= bit_of(voter);
        }
        EDO_ALWAYS(!is_majority(votes, candidate),
                   "no server that lacks a committed entry could be elected");
    }
}

static void remember(struct server *server, const struct raft *raft) {
    const struct log *log = &raft->log;
    /* Logs that agree at an index agree before it, so only the end has changed. */
    for (uint64_t index = log->last; index > 0; index--) {
        uint64_t term = index < log->base ? *cell(&digests, index) >> 32 : log_term_at(log, index);
        if (index <= server->last && *term_at(server, index) == term) break;
        *term_at(server, index) = term;
        if (index <= MAX(raft->members_index, server->members_index)) server->addresses = 0;
    }
    if (server->addresses == 0) {
        server->members = 0;
        EACH_SERVER (other) {
            if (member_at(&raft->members, &other->name)) server->addresses |= bit_of(other);
            if (members_have(&raft->members, &other->name)) server->members |= bit_of(other);
        }
    }
    server->members_index = raft->members_index;
    server->term = log->term;
    server->vote = log->vote;
    server->last = log->last;
    server->last_term = log_term_at(log, log->last);
    server->commit = raft->commit;
    server->leads = raft->role == LEADER;
}

void safety_observe(const struct replica *replica) {
    const struct raft *raft = &replica->raft;
    struct server *server = this_server();
    if (server->boot != edo_sim_node_boots(server->node)) {
        server->boot = edo_sim_node_boots(server->node);
        server->replica = replica;
        server->name = raft->log.self;
        server->commit = 0;
        check_memory(server, &raft->log);
    }
    bool changed = server->commit != raft->commit || server->last != raft->log.last ||
                   server->last_term != log_term_at(&raft->log, raft->log.last);
    if (changed) check_commits(server, raft);
    remember(server, raft);
    if (server->leads) check_leader(server);
    if (changed) check_next_election();
}
