#include "raft_server.h"

#include <assert.h>
#include <signal.h>
#include <stdlib.h>

struct proposal {
    struct raft_apply request;
    struct server *server;
    uint64_t number;
};

static int apply(struct raft_fsm *fsm, const struct raft_buffer *entry, void **result) {
    struct server *server = fsm->data;
    struct state *state = &server->state;
    assert(entry->len == sizeof state->last);
    state->count++;
    state->last = *(const uint64_t *)entry->base;
    state->digest = (state->digest ^ state->last) * 0x100000001b3;
    server->changed(state);
    *result = state;
    return 0;
}

static int snapshot(struct raft_fsm *fsm, struct raft_buffer *buffers[], unsigned *count) {
    const struct server *server = fsm->data;
    struct state *copy = raft_malloc(sizeof *copy);
    *buffers = raft_malloc(sizeof **buffers);
    if (!copy || !*buffers) abort();
    *copy = server->state;
    **buffers = (struct raft_buffer){copy, sizeof *copy};
    *count = 1;
    return 0;
}

static int restore(struct raft_fsm *fsm, struct raft_buffer *buffer) {
    struct server *server = fsm->data;
    assert(buffer->len == sizeof server->state);
    server->state = *(const struct state *)buffer->base;
    raft_free(buffer->base);
    server->changed(&server->state);
    return 0;
}

static int bootstrap(struct raft *raft, const char *const addresses[SERVERS]) {
    struct raft_configuration voters;
    raft_configuration_init(&voters);
    int rc = 0;
    for (unsigned i = 0; i < SERVERS && rc == 0; i++)
        rc = raft_configuration_add(&voters, i + 1, addresses[i], RAFT_VOTER);
    if (rc == 0) rc = raft_bootstrap(raft, &voters);
    raft_configuration_close(&voters);
    return rc == RAFT_CANTBOOTSTRAP ? 0 : rc; /* an earlier start has done it */
}

int server_start(struct server *server, const char *directory, raft_id id,
                 const char *const addresses[SERVERS]) {
    assert(id >= 1 && id <= SERVERS);
    signal(SIGPIPE, SIG_IGN);
    if (uv_loop_init(&server->loop) != 0) return RAFT_IOERR;
    server->fsm = (struct raft_fsm){
        .version = 1, .data = server, .apply = apply, .snapshot = snapshot, .restore = restore};
    int rc = raft_uv_tcp_init(&server->transport, &server->loop);
    if (rc == 0) rc = raft_uv_init(&server->io, &server->loop, directory, &server->transport);
    if (rc == 0) rc = raft_init(&server->raft, &server->io, &server->fsm, id, addresses[id - 1]);
    if (rc == 0) rc = bootstrap(&server->raft, addresses);
    if (rc != 0) return rc;
    /* Each start reads three segments in full, and the default is 8 MiB. */
    raft_uv_set_segment_size(&server->io, 16384);
    raft_set_election_timeout(&server->raft, server->election_timeout);
    raft_set_heartbeat_timeout(&server->raft, server->election_timeout / 4);
    raft_set_install_snapshot_timeout(&server->raft, server->election_timeout * 10);
    raft_uv_set_connect_retry_delay(&server->io, server->election_timeout / 2);
    raft_set_snapshot_threshold(&server->raft, 64);
    raft_set_snapshot_trailing(&server->raft, 16);
    raft_set_pre_vote(&server->raft, true);
    return raft_start(&server->raft);
}

static void proposed(struct raft_apply *request, int status, void *state) {
    struct proposal *proposal = request->data;
    assert(proposal->server->undecided > 0);
    proposal->server->undecided--;
    if (status == 0) proposal->server->acknowledged(state, proposal->number);
    free(proposal);
}

int server_propose(struct server *server, uint64_t number) {
    struct proposal *proposal = malloc(sizeof *proposal);
    uint64_t *entry = raft_malloc(sizeof *entry);
    if (!proposal || !entry) abort();
    *proposal = (struct proposal){.request.data = proposal, .server = server, .number = number};
    *entry = number;
    server->undecided++;
    int rc = raft_apply(&server->raft, &proposal->request,
                        &(struct raft_buffer){entry, sizeof *entry}, 1, proposed);
    if (rc != 0) {
        server->undecided--;
        raft_free(entry);
        free(proposal);
    }
    return rc;
}
