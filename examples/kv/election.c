/* Raft's elections. A node first asks whether it would win, and only then begins a new term. So one
 * that is cut off from a working leader cannot unseat it. */
#include "raft.h"

#include <inttypes.h>

/* An election takes three saves in a row, and a leader is silent during each of its own. On a disk
 * that is slower than the heartbeat allows for, every term would otherwise be cut short. */
edo_duration election_timeout(const struct raft *raft) {
    return ELECTION_TIMEOUT * MAX(raft->heartbeat, MIN(raft->save_time, EDO_SEC(1)));
}

void election_postpone(struct raft *raft) {
    uint64_t timeout = (uint64_t)election_timeout(raft);
    raft->deadline = edo_after((edo_duration)edo_random_range(timeout, 2 * timeout));
}

/* ---- Standing ---- */

static void lead(struct raft *raft) {
    EDO_REACHABLE("a leader is elected");
    edo_log("leads term %" PRIu64, raft->log.term);
    raft->role = LEADER;
    raft->leader = raft->log.self;
    raft->deadline = edo_after(raft->heartbeat);
    for (struct peer *peer = raft->peers; peer < raft->peers + raft->peer_count; peer++)
        *peer = raft_new_peer(raft, &peer->name, true);
    /* Earlier terms' entries commit only behind one of its own. */
    raft->term_start = raft_propose(raft, ENTRY_COMMANDS, text_view(""));
}

static void canvass(struct raft *raft, enum role role) {
    struct log *log = &raft->log;
    raft->role = role;
    election_postpone(raft);
    if (role == CANDIDATE) log_set_vote(log, log->term + 1, log->self);
    struct message message = {role == CANDIDATE ? VOTE : PRE_VOTE, .index = log->last,
                              .log_term = log_term_at(log, log->last)};
    for (struct peer *peer = raft->peers; peer < raft->peers + raft->peer_count; peer++) {
        peer->supports = 0;
        raft_send(raft, &peer->name, &message);
    }
}

static void count_support(struct raft *raft) {
    if (raft->role == PRE_CANDIDATE && raft_quorum_value(raft, supports, 1))
        canvass(raft, CANDIDATE);
    if (raft->role == CANDIDATE && raft_quorum_value(raft, supports, 1)) lead(raft);
}

void election_begin(struct raft *raft) {
    raft_follow(raft, NULL);
    /* Until its removal is committed, a node may be the only one with a log that can win. */
    if (raft->voter || raft->commit < raft->members_index)
        canvass(raft, PRE_CANDIDATE);
    else
        election_postpone(raft);
    count_support(raft);
}

/* ---- Voting ---- */

static bool is_up_to_date(const struct log *log, const struct message *candidate) {
    uint64_t term = log_term_at(log, log->last);
    return candidate->log_term != term ? candidate->log_term > term : candidate->index >= log->last;
}

static bool has_working_leader(const struct raft *raft) {
    if (raft->role == LEADER) return true;
    return raft->leader.address[0] && edo_now() - raft->leader_heard_at < election_timeout(raft);
}

static void consider_vote(struct raft *raft, const struct message *message) {
    struct log *log = &raft->log;
    if (log->vote.address[0] && !same_name(&log->vote, &message->from)) return;
    if (!is_up_to_date(log, message)) return;
    log_set_vote(log, log->term, message->from);
    election_postpone(raft);
    raft_send(raft, &message->from, &(struct message){.type = VOTE_GIVEN});
}

void election_receive(struct raft *raft, const struct message *message) {
    if (message->type == PRE_VOTE) {
        if (is_up_to_date(&raft->log, message) && !has_working_leader(raft))
            raft_send(raft, &message->from, &(struct message){.type = PRE_VOTE_GIVEN});
    } else if (message->type == VOTE) {
        consider_vote(raft, message);
    } else if (raft->role == (message->type == VOTE_GIVEN ? CANDIDATE : PRE_CANDIDATE)) {
        struct peer *peer = raft_peer(raft, &message->from);
        if (peer) peer->supports = 1;
        count_support(raft);
    }
}
