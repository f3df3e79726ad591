/* Raft's terms, time and members. */
#include "raft.h"

void raft_send(struct raft *raft, const struct name *to, struct message *message) {
    message->cluster = raft->log.cluster;
    message->term = raft->log.term;
    message->from = raft->log.self;
    outbox_add(&raft->outbox, to, message);
}

/* ---- Members ---- */

struct peer *raft_peer(struct raft *raft, const struct name *name) {
    for (size_t i = 0; i < raft->peer_count; i++)
        if (same_name(&raft->peers[i].name, name)) return &raft->peers[i];
    return NULL;
}

struct peer raft_new_peer(const struct raft *raft, const struct name *name, bool voter) {
    return (struct peer){*name, voter, .next = raft->log.last + 1, .heard_at = (uint64_t)edo_now()};
}

void raft_read_members(struct raft *raft) {
    raft->members_index = log_members_at(&raft->log, raft->log.last, &raft->members);
    raft->voter = members_have(&raft->members, &raft->log.self);
    struct peer peers[MAX_MEMBERS];
    size_t count = 0;
    for (size_t i = 0; i < raft->members.count; i++) {
        const struct name *name = &raft->members.names[i];
        if (same_name(name, &raft->log.self)) continue;
        const struct peer *known = raft_peer(raft, name);
        peers[count] = known ? *known : raft_new_peer(raft, name, true);
        peers[count++].voter = true;
    }
    memcpy(raft->peers, peers, count * sizeof *peers);
    raft->peer_count = count;
}

uint64_t raft_majority(const struct raft *raft, size_t field, uint64_t own) {
    uint64_t values[MAX_MEMBERS] = {raft->voter ? own : 0}; /* the greatest first */
    size_t count = raft->voter;
    for (const struct peer *peer = raft->peers; peer < raft->peers + raft->peer_count; peer++) {
        if (!peer->voter) continue;
        uint64_t value = *(const uint64_t *)((const char *)peer + field);
        size_t i = count++;
        for (; i > 0 && values[i - 1] < value; i--) values[i] = values[i - 1];
        values[i] = value;
    }
    return values[count / 2];
}

static bool is_recent(const struct raft *raft, uint64_t heard_at) {
    return edo_now() - (edo_instant)heard_at < 2 * election_timeout(raft);
}

struct peer *raft_recruit(struct raft *raft) {
    struct peer *last = &raft->peers[MAX(raft->peer_count, 1) - 1];
    return raft->peer_count > 0 && !last->voter ? last : NULL;
}

/* One that could not keep up, or does not exist, might leave the cluster without a majority. */
static const struct name *once_caught_up(struct raft *raft, const struct name *address) {
    const struct peer *recruit = raft_recruit(raft);
    if (recruit && same_address(&recruit->name, address))
        return recruit->match >= raft->recruit_goal ? &recruit->name : NULL;
    if (recruit) raft->peer_count--;
    raft->peers[raft->peer_count++] = raft_new_peer(raft, address, false);
    raft->recruit_goal = raft->commit;
    raft->heartbeat_due = true;
    return NULL;
}

static bool is_up(struct raft *raft, const struct name *member) {
    const struct peer *peer = raft_peer(raft, member);
    return !peer || is_recent(raft, peer->heard_at); /* the leader is no peer of its own */
}

static bool majority_is_up(struct raft *raft, const struct members *members) {
    size_t up = 0;
    for (size_t i = 0; i < members->count; i++) up += is_up(raft, &members->names[i]);
    return up > members->count / 2;
}

static void propose_members(struct raft *raft, const struct members *members) {
    struct buffer text = members_text(members), encoded = members_encode(members);
    edo_log("proposes the members %.*s", (int)text.size, text.data);
    raft_propose(raft, ENTRY_MEMBERS, view_of(&encoded));
    free(text.data);
    free(encoded.data);
}

int raft_change_members(struct raft *raft, const struct name *address, bool add) {
    /* Majorities before and after one change overlap. After two they need not, and an earlier
     * leader's change may be under way unseen until this one has committed an entry. */
    if (raft->commit < raft->members_index || !raft->voter) return -EAGAIN;
    if (raft->commit < raft->term_start) return -EAGAIN;

    struct members members = raft->members;
    const struct name *name = member_at(&raft->members, address);
    if (add) {
        if (!name && members.count == MAX_MEMBERS) return -ERANGE;
        if (!name) name = once_caught_up(raft, address);
        if (!name || !is_up(raft, name)) return -EAGAIN;
        members_add(&members, name);
    } else {
        members_remove(&members, address);
        if (members.count == 0) return -ERANGE;
    }
    if (!majority_is_up(raft, &members)) return -EAGAIN;
    propose_members(raft, &members);
    EDO_REACHABLE("the members change");
    EDO_SOMETIMES(!raft->voter, "a leader removes itself");
    return 0;
}

/* ---- Terms and time ---- */

void raft_follow(struct raft *raft, const struct name *leader) {
    if (raft->role == LEADER) edo_log("no longer leads");
    if (raft->role == LEADER || leader) election_postpone(raft);
    if (raft_recruit(raft)) raft->peer_count--;
    raft->role = FOLLOWER;
    raft->leader = leader ? *leader : (struct name){0};
    raft->leader_heard_at = edo_now();
}

void raft_receive(struct raft *raft, const struct message *message) {
    if (message->term < raft->log.term) {
        if (message->type != STALE)
            raft_send(raft, &message->from, &(struct message){.type = STALE});
        return;
    }
    if (message->term > raft->log.term) {
        raft->log.cluster = message->cluster;
        log_set_vote(&raft->log, message->term, (struct name){0});
        raft_follow(raft, NULL);
    }
    if (message->type <= VOTE_GIVEN)
        election_receive(raft, message);
    else if (message->type != STALE)
        replication_receive(raft, message);
}

void raft_tick(struct raft *raft) {
    edo_instant now = edo_now();
    if (now < raft->deadline) return;
    if (raft->role != LEADER) {
        election_begin(raft);
        return;
    }
    raft->deadline = now + raft->heartbeat;
    raft->heartbeat_due = true;
    const struct peer *recruit = raft_recruit(raft);
    if (recruit && !is_recent(raft, recruit->heard_at)) raft->peer_count--;

    /* A leader that can speak but not hear would keep the others from electing one that can. */
    bool cut_off = !is_recent(raft, raft_quorum_value(raft, heard_at, (uint64_t)now));
    bool removed = !raft->voter && raft->commit >= raft->members_index;
    if (cut_off || removed) raft_follow(raft, NULL);
}

/* Every founder writes the same first entry, as if a leader had. */
static void put_members(struct raft *raft, const struct members *members) {
    struct log *log = &raft->log;
    struct buffer encoded = members_encode(members);
    if (log->cluster == 0)
        log->cluster = 1 + (members->count > 1 ? edo_crc32c(0, encoded.data, encoded.size)
                                               : edo_random_range(0, UINT32_MAX));
    log_set_vote(log, log->term + 1, log->self);
    raft_propose(raft, ENTRY_MEMBERS, view_of(&encoded));
    free(encoded.data);
}

int raft_start(struct raft *raft, const struct name *self, const struct members *founders) {
    struct log *log = &raft->log;
    raft_read_members(raft);
    bool is_new = log->cluster == 0, has_moved = !is_new && !same_address(&log->self, self);
    if (has_moved && (!raft->voter || raft->members.count > 1)) return -EADDRNOTAVAIL;
    if (is_new || has_moved) log->self = *self;
    if (is_new && founders->count == 0) log->self.id = edo_random_range(1, UINT64_MAX);
    if (has_moved) put_members(raft, &(struct members){1, {*self}});
    if (is_new && founders->count > 0) put_members(raft, founders);
    raft->commit = log->snapshot.index;
    if (!raft->voter || raft->members.count > 1) election_postpone(raft);
    return 0;
}
