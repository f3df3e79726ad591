/* One of three libraft servers, set up as in the library's example. Its state machine takes
 * numbers. Nothing here knows of edo, so real/raft_console.c runs the same code on the kernel. */
#ifndef FINDINGS_RAFT_SERVER_H
#define FINDINGS_RAFT_SERVER_H

#include <raft.h>
#include <raft/uv.h>

enum { SERVERS = 3 };

/* The whole state machine, which is also its snapshot. */
struct state {
    uint64_t count;  /* of the numbers applied */
    uint64_t last;   /* of them */
    uint64_t digest; /* of them all, in order */
};

struct server {
    /* The caller sets these. */
    unsigned election_timeout;                  /* in ms; the other timeouts follow from it */
    void (*changed)(const struct state *state); /* by an entry or by a snapshot */
    void (*acknowledged)(const struct state *state, uint64_t number);

    struct state state;
    unsigned undecided; /* of this server's proposals */
    uv_loop_t loop;
    struct raft_uv_transport transport;
    struct raft_io io;
    struct raft_fsm fsm;
    struct raft raft;
};

/* Starts server id, from 1, with its files in directory. The caller then runs server->loop. Returns
 * 0 or one of libraft's codes, which raft_errmsg explains; the process should then exit. */
int server_start(struct server *server, const char *directory, raft_id id,
                 const char *const addresses[SERVERS]);

/* Returns 0 or one of libraft's codes. Only a leader takes a number, and may still lose it. */
int server_propose(struct server *server, uint64_t number);

#endif
