/* One server of raft_server.c as an ordinary process: raft-console DIRECTORY ID ADDRESS...
 * It proposes each number that it reads, and prints what becomes of its role and its state. */
#include "../raft_server.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void print_state(const struct state *state) {
    printf("entry %" PRIu64 " is %" PRIu64 "\n", state->count, state->last);
}

static void print_acknowledged(const struct state *state, uint64_t number) {
    printf("acknowledges %" PRIu64 " as entry %" PRIu64 "\n", number, state->count);
}

static struct server server = {
    .election_timeout = 1000, .changed = print_state, .acknowledged = print_acknowledged};

static void print_progress(uv_check_t *check) {
    static bool led;
    static raft_index stored;
    bool leads = raft_state(&server.raft) == RAFT_LEADER;
    if (leads && !led) puts("leads");
    if (server.raft.last_stored != stored) printf("has stored %llu\n", server.raft.last_stored);
    led = leads;
    stored = server.raft.last_stored;
}

static void read_number(uv_poll_t *input, int status, int events) {
    char line[32];
    if (!fgets(line, sizeof line, stdin)) exit(0);
    if (server_propose(&server, strtoull(line, NULL, 10)) != 0) puts(raft_errmsg(&server.raft));
}

int main(int argc, char **argv) {
    if (argc != 3 + SERVERS) return 2;
    setvbuf(stdin, NULL, _IONBF, 0); /* a line in its buffer would not wake the loop */
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (server_start(&server, argv[1], strtoull(argv[2], NULL, 10), (const char **)argv + 3) != 0) {
        printf("cannot start: %s\n", raft_errmsg(&server.raft));
        return 1;
    }
    puts("has started");
    uv_poll_t input;
    uv_poll_init(&server.loop, &input, STDIN_FILENO);
    uv_poll_start(&input, UV_READABLE, read_number);
    uv_check_t check;
    uv_check_init(&server.loop, &check);
    uv_check_start(&check, print_progress);
    return uv_run(&server.loop, UV_RUN_DEFAULT);
}
