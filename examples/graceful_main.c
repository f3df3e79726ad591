/* Runs the graceful service until SIGTERM or SIGINT. */
#include "graceful.h"

#include <stdio.h>
#include <string.h>

static int run(void *address) {
    /* First, so that no signal can kill a process that clients have reached. */
    EDO_AUTO(edo_signals) signals = NULL;
    int rc = edo_signals_new(&signals, (int[]){SIGTERM, SIGINT}, 2);
    EDO_AUTO(edo_listener) listener = NULL;
    if (rc == 0) rc = edo_tcp_listen(&listener, address, NULL);
    if (rc < 0) return rc;
    edo_log("listening on port %d", edo_listener_port(listener));
    return graceful_serve(listener, signals, EDO_SEC(10));
}

int main(int argc, char **argv) {
    if (argc != 2 || argv[1][0] == '-') {
        fputs("usage: graceful HOST:PORT\n", stderr);
        return 2;
    }
    int rc = edo_run(run, argv[1], NULL);
    if (rc < 0) fprintf(stderr, "graceful: cannot serve %s: %s\n", argv[1], strerror(-rc));
    return rc != 0;
}
