/* Workloads for what belongs to the process: children, signals, its log and its resolver. */
#include "workload.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LINES_IN_PIPE = 256 };

int spawn_children(void *arg) {
    struct job *job = arg;
    for (; job->done < job->count; job->done++) {
        EDO_AUTO(edo_child) child = NULL;
        edo_child_status status;
        EDO_ALWAYS(edo_child_spawn(&child, (const char *[]){"/bin/true", NULL}, NULL) == 0 &&
                       edo_child_wait(child, &status) == 0 && status.code == 0,
                   "the child succeeds");
    }
    return 0;
}

static int send_signal(void *arg) {
    return kill(*(const pid_t *)arg, SIGUSR1);
}

/* Another task sends each signal, so that the catcher is waiting when it comes. */
int catch_signals(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_signals) signals = NULL;
    EDO_ALWAYS(edo_signals_new(&signals, (int[]){SIGUSR1}, 1) == 0, "the signal is caught");
    for (pid_t self = getpid(); job->done < job->count; job->done++) {
        edo_task *sender = start(send_signal, &self);
        EDO_ALWAYS(edo_signals_wait(signals) == SIGUSR1, "it comes");
        finish(sender);
    }
    return 0;
}

static uint64_t count_lines(int descriptor) {
    uint64_t lines = 0;
    char buffer[65536];
    for (ssize_t size; (size = read(descriptor, buffer, sizeof buffer)) > 0;) {
        const char *end = buffer + size;
        for (const char *at = buffer; (at = memchr(at, '\n', (size_t)(end - at))); at++) lines++;
    }
    return lines;
}

/* To a file in memory, or to a pipe that the same task empties. */
int log_lines(void *arg) {
    struct job *job = arg;
    int ends[2];
    if (job->piped)
        EDO_ALWAYS(pipe(ends) == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0, "a pipe is made");
    else
        ends[0] = ends[1] = memfd_create("log", 0);
    EDO_ALWAYS(dup2(ends[1], STDERR_FILENO) >= 0, "stderr is redirected");
    for (uint64_t i = 1; i <= job->count; i++) {
        edo_log("request %" PRIu64 " from %s is answered", i, "192.0.2.1:80");
        if (job->piped && i % LINES_IN_PIPE == 0) job->done += count_lines(ends[0]);
    }
    stop_clocks();
    if (!job->piped) lseek(ends[0], 0, SEEK_SET);
    job->done += count_lines(ends[0]);
    return 0;
}

int resolve_localhost(void *arg) {
    struct job *job = arg;
    for (edo_address found[4]; job->done < job->count; job->done++)
        EDO_ALWAYS(edo_resolve(found, 4, "localhost:80") > 0 && edo_address_port(found) == 80,
                   "the name resolves");
    return 0;
}
