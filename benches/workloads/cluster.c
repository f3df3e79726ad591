/* The simulator's own workload: TCP round trips between two nodes, beside idle ones. */
#include "workload.h"

#include <edo/sim.h>

#include <stdio.h>
#include <stdlib.h>

static int echo(void *arg) {
    EDO_AUTO(edo_stream) stream = arg;
    for (uint64_t message; edo_read_exact(stream, &message, sizeof message, NULL) == 0 &&
                           edo_write_all(stream, &message, sizeof message, NULL) == 0;) {
    }
    return 0;
}

static int serve(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    int rc = edo_tcp_listen(&listener, "0.0.0.0:1", NULL);
    for (edo_stream *stream; rc == 0 && (rc = edo_accept(&stream, listener)) == 0;)
        rc = edo_spawn(NULL, echo, stream, NULL);
    return rc;
}

/* Holds a file, a connection and a timer. */
static int idle(void *ready) {
    EDO_AUTO(edo_file) file = NULL;
    EDO_AUTO(edo_stream) stream = NULL;
    EDO_ALWAYS(edo_file_open(&file, "data", O_RDWR | O_CREAT, 0600) == 0 &&
                   edo_file_write_all_at(file, "x", 1, 0) == 0 &&
                   edo_tcp_connect(&stream, "server:1", NULL) == 0,
               "an idle node is set up");
    ++*(unsigned *)ready;
    EDO_TIMEOUT(EDO_SEC(1000000));
    return (int)edo_read(stream, &(char){0}, 1);
}

int simulated_round_trips(void *arg) {
    struct job *job = arg;
    unsigned ready = 0;
    int rc = edo_sim_node_start(NULL, &(edo_node_options){.name = "server", .main = serve});
    if (rc == 0) rc = edo_sleep(EDO_SEC(1));
    for (unsigned i = 0; rc == 0 && i < job->idle_nodes; i++) {
        char name[16];
        snprintf(name, sizeof name, "idle%u", i);
        rc = edo_sim_node_start(NULL,
                                &(edo_node_options){.name = name, .main = idle, .arg = &ready});
    }
    while (rc == 0 && ready < job->idle_nodes) rc = edo_sleep(EDO_SEC(1));

    EDO_AUTO(edo_stream) stream = NULL;
    if (rc == 0) rc = edo_tcp_connect(&stream, "server:1", NULL);
    for (uint64_t echoed = 0; rc == 0 && job->done < job->count; job->done++) {
        rc = edo_write_all(stream, &job->done, sizeof job->done, NULL);
        if (rc == 0) rc = edo_read_exact(stream, &echoed, sizeof echoed, NULL);
        EDO_ALWAYS(echoed == job->done, "the number comes back");
    }
    return rc;
}

static int one_seed(void *arg) {
    return simulated_round_trips(&(struct job){.count = 5000});
}

int sweep(struct job *job) {
    edo_sim_options options = {.seed = 1, .seeds = job->count, .jobs = job->workers, .quiet = true};
    edo_sim_report report = {0};
    unsetenv("EDO_SEED"); /* it would run that seed alone */
    int rc = edo_sim_run(one_seed, NULL, &options, &report);
    job->done = report.seeds_run - report.seeds_failed;
    return rc < 0 ? rc : 0;
}
