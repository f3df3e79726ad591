/* Runs the counter service and its clients in the simulator, once for each of 1,000 seeds. */
#include "clients.h"
#include "counter.h"

#include <edo/sim.h>

#include <stdio.h>
#include <string.h>

static int every_line_gets_a_count_of_its_own(void *racy) {
    struct load load = {
        .address = "127.0.0.1:7070",
        .clients = 3,
        .pipeline = 2,
        .rounds = 3,
        .duration = EDO_FOREVER,
        .max_pause = EDO_MS(500),
    };
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_AUTO(edo_task) server = NULL;
    int rc = counter_open(*(const bool *)racy);
    if (rc == 0) rc = edo_tcp_listen(&listener, load.address, NULL);
    if (rc == 0)
        rc = edo_spawn(&server, counter_serve, listener, &(edo_spawn_options){.name = "server"});
    if (rc < 0) return rc;
    rc = clients_run(&load);
    EDO_ALWAYS(edo_abort_and_join(server) == -ECANCELED, "the server runs until it is aborted");
    return rc;
}

int main(int argc, char **argv) {
    bool racy = argc == 2 && strcmp(argv[1], "--racy") == 0;
    if (argc > 1 && !racy) {
        fputs("usage: [EDO_SEED=N] counter-sim [--racy]\n", stderr);
        return 2;
    }
    edo_sim_options options = {.seed = 1, .seeds = 1000};
    edo_sim_report report;
    int rc = edo_sim_run(every_line_gets_a_count_of_its_own, &racy, &options, &report);
    if (rc < 0) fprintf(stderr, "counter-sim: %s\n", strerror(-rc));
    if (rc == 0) printf("seeds passed: %llu\n", (unsigned long long)report.seeds_run);
    return rc == 0 ? 0 : 1;
}
