/* Runs one workload, and prints as JSON how much it did and the real time that it took. */
#include "streams.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const struct workload {
    const char *name;
    edo_fn root;
    struct job job;
} workloads[] = {
    {"spawn", spawn_and_join, {.batch = 1000}},
    {"spawn-10000", spawn_and_join, {.batch = 10000}},
    {"yield", yield_in_pair, {0}},
    {"http-server", http_server, {0}},
    {"idling-server", http_server, {.idles = true}},
    {"heavy-server", http_server, {.service = HEAVY}},
    {"echo-server", http_server, {.service = ECHO}},
    {"sleepers", sleep_once_each, {0}},
    {"yield-many", yield_in_crowd, {0}},
    {"yield-mixed", yield_in_crowd, {.mixed = true}},
    {"compute", compute_in_slices, {0}},
    {"cached-read", cached_reads, {0}},
    {"cached-write", cached_writes, {0}},
    {"append", appends, {0}},
    {"mutex", contend, {0}},
    {"mutex-groups", contend, {.groups = 64}},
    {"http-in-process", http_in_process, {0}},
    {"idle", idle_tasks, {0}},
    {"ping", ping, {0}},
    {"ping-groups", ping, {.groups = 64}},
    {"timed-ping", ping, {.timed = true}},
    {"timed-ping-1000", ping, {.timed = true, .idle_timers = 1000}},
    {"timed-ping-10000", ping, {.timed = true, .idle_timers = 10000}},
    {"timed-ping-groups", ping, {.timed = true, .groups = 64}},
    {"fan-in", fan_in, {0}},
    {"fan-in-groups", fan_in, {.groups = 64}},
    {"actor", actor, {0}},
    {"pipeline", pipeline, {0}},
    {"skynet", skynet, {0}},
    {"fan-out", fan_out, {0}},
    {"pool", limited_pool, {0}},
    {"thread-spawn", spawn_from_thread, {0}},
    {"run", count_run, {.rerun = true}},
    {"notify", notify_in_turn, {0}},
    {"notify-split", notify_in_turn, {.split = true}},
    {"tokens", cancel_waiters, {0}},
    {"tokens-alone", cancel_alone, {0}},
    {"broadcast", broadcast_to_all, {0}},
    {"burst", compute_in_bursts, {0}},
    {"beside", compute_beside_child, {0}},
    {"skewed", compute_on_one_worker, {0}},
    {"task-spike", spike_of_tasks, {0}},
    {"channel-spike", spike_of_items, {0}},
    {"heartbeat", heartbeat, {0}},
    {"yield-if-due", yield_when_due, {0}},
    {"spawn-on-each", spawn_on_each, {0}},
    {"notify-ring", go_round, {0}},
    {"pipe-ring", go_round, {.piped = true}},
    {"unix-ping", round_trips, {.link = unix_link, .size = 8}},
    {"unix-bulk", bulk, {.link = unix_link, .size = CHUNK}},
    {"pipe-ping", round_trips, {.link = pipe_link, .size = 8}},
    {"pipe-bulk", bulk, {.link = pipe_link, .size = CHUNK}},
    {"tcp-ping", round_trips, {.link = tcp_link, .size = 64}},
    {"tcp-bulk", bulk, {.link = tcp_link, .size = CHUNK}},
    {"select-ping", round_trips, {.link = tcp_link, .size = 64, .selects = true}},
    {"select-many", select_among_many, {0}},
    {"proxy-ping", round_trips, {.link = proxy_link, .size = 64}},
    {"proxy-bulk", bulk, {.link = proxy_link, .size = CHUNK}},
    {"copy-bulk", bulk, {.link = copy_link, .size = CHUNK}},
    {"lines", read_items, {.size = 32}},
    {"frames", read_items, {.size = 32, .framed = true}},
    {"writer", buffered_writes, {.link = unix_link, .size = 32}},
    {"udp-ping", datagram_round_trips, {.size = 64}},
    {"udp-burst", datagram_bursts, {.size = 1200}},
    {"udp-batch", datagram_batches, {.size = 1200}},
    {"unix-datagram", unix_datagrams, {0}},
    {"fs-read", read_whole_files, {.size = 4096}},
    {"fs-write", write_whole_files, {.size = 4096}},
    {"fs-replace", replace_files, {.size = 4096}},
    {"fs-stat", stat_files, {.size = 1}},
    {"fs-create", create_files, {.size = 1}},
    {"fs-list", list_folders, {.size = 10}},
    {"send-file", send_files, {.link = tcp_link, .size = 1 << 20}},
    {"child", spawn_children, {0}},
    {"signal", catch_signals, {0}},
    {"log-file", log_lines, {0}},
    {"log-pipe", log_lines, {.piped = true}},
    {"resolve", resolve_localhost, {0}},
    {"crc32c", checksums, {.size = 64}},
    {"random-words", random_words, {0}},
    {"random-bytes", random_blocks, {.size = 16}},
    {"address", parse_and_format, {0}},
    {"clock", read_clock, {0}},
    {"mutex-alone", lock_alone, {0}},
    {"rwlock", share_rwlock, {0}},
    {"watch", watch_in_turn, {0}},
    {"select-channels", select_on_channels, {0}},
    {"interval", tick_in_crowd, {0}},
    {"abort", abort_sleepers, {0}},
    {"blocking", run_blocking_jobs, {0}},
    {"barrier", meet_at_barrier, {0}},
    {"waitgroup", count_in_waitgroup, {0}},
    {"task-local", read_task_local, {0}},
    {"once", call_once_again, {0}},
    {"once-first", call_once_each, {0}},
    {"block-in-place", block_in_turn, {0}},
    {"block-asleep", block_in_turn, {.size = 100}},
    {"cond", signal_in_turn, {0}},
    {"batches", pass_batches, {0}},
    {"unbounded", fill_and_drain, {0}},
    {"dormant", cancel_waiters, {.idles = true}},
    {"pooled-ping", round_trips, {.link = tcp_link, .size = 64, .pooled = true}},
    {"writev", vectored_writes, {.link = unix_link, .size = 4096}},
    {"fs-rename", rename_files, {.size = 1}},
    {"unix-connect", unix_connections, {0}},
    {"tcp-connect", tcp_connections, {0}},
    {"descriptor-ping", pass_descriptors, {0}},
    {"poller-ping", polled_round_trips, {0}},
#ifdef WITH_TLS
    {"tls-ping", round_trips, {.link = tls_link, .size = 64}},
    {"tls-bulk", bulk, {.link = tls_link, .size = CHUNK}},
    {"tls-handshake", handshakes, {0}},
    {"tls-resumed", handshakes, {.resumes = true}},
#endif
#ifdef SIM
    {"sweep", NULL, {0}},
    {"sim-sleep", sleep_in_turn, {0}},
    {"sim-tcp", simulated_round_trips, {0}},
    {"sim-tcp-100", simulated_round_trips, {.idle_nodes = 100}},
    {"sim-tcp-1000", simulated_round_trips, {.idle_nodes = 1000}},
#endif
};

int share_out(struct job *job, unsigned tasks, edo_fn fn) {
    struct share {
        _Alignas(128) struct job job; /* apart from its neighbours' cache lines */
        edo_task *task;
    } *shares = aligned_alloc(_Alignof(struct share), tasks * sizeof *shares);
    EDO_ALWAYS(shares, "there is memory");
    for (unsigned i = 0; i < tasks; i++) {
        shares[i].job = *job;
        shares[i].job.index = i;
        shares[i].job.count = (job->count + i) / tasks;
        shares[i].task = start(fn, &shares[i].job);
    }
    for (unsigned i = 0; i < tasks; i++) {
        finish(shares[i].task);
        job->done += shares[i].job.done;
    }
    free(shares);
    return 0;
}

static int run_body(void *arg) {
    struct workload *workload = arg;
    struct job *job = &workload->job;
    return job->groups ? share_out(job, job->groups, workload->root) : workload->root(job);
}

/* The root itself never moves. */
static int run_body_in_task(void *workload) {
    finish(start(run_body, workload));
    return 0;
}

static int run(struct workload *workload) {
    struct job *job = &workload->job;
    edo_options options = {.workers = job->workers, .migratable = job->migratable};
#ifdef SIM
    if (!workload->root) return sweep(job);
#endif
    int rc = 0;
    for (uint64_t left = job->rerun ? job->count : 1; left > 0 && rc == 0; left--) {
        rc = edo_run(job->migratable ? run_body_in_task : run_body, workload, &options);
        /* The first run has shown that io_uring works. Unlike the default, forcing it would also
         * open every later run's rings at once. */
        const char *driver = left == job->count ? getenv("EDO_DRIVER") : NULL;
        if (driver && strcmp(driver, "uring") == 0) unsetenv("EDO_DRIVER");
    }
    return rc;
}

static const struct workload *find_workload(const char *name) {
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        if (strcmp(workloads[i].name, name) == 0) return &workloads[i];
    return NULL;
}

/* Returns 0 for anything but a number from 1 to max. */
static uint64_t parse_positive(const char *text, uint64_t max) {
    char *end = NULL;
    uint64_t number = strtoull(text, &end, 10);
    return *end == '\0' && number <= max ? number : 0;
}

static int64_t nanoseconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return EDO_SEC(now.tv_sec) + now.tv_nsec;
}

static struct reading { int64_t real, cpu; } began, ended;

static struct reading read_clocks(void) {
    return (struct reading){nanoseconds_on(CLOCK_MONOTONIC),
                            nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID)};
}

/* Inside a simulated run the clocks are virtual, so there the whole run counts. */
static bool clocks_are_virtual(void) {
#ifdef SIM
    return edo_task_current() != NULL;
#else
    return false;
#endif
}

void restart_clocks(void) {
    if (!clocks_are_virtual()) began = read_clocks();
}

void stop_clocks(void) {
    if (!clocks_are_virtual() && !ended.real) ended = read_clocks();
}

static void *do_nothing(void *arg) {
    return arg;
}

/* Until a process has had one, edo and glibc leave out their locked instructions. */
static void have_second_thread(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) != 0) abort();
    pthread_join(thread, NULL);
}

static int usage(const char *program) {
    fprintf(stderr, "usage: %s [migratable] WORKLOAD[:SIZE] WORKERS COUNT\nworkloads:", program);
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        fprintf(stderr, " %s", workloads[i].name);
    fputc('\n', stderr);
    return 2;
}

int main(int argc, char **argv) {
    const char *program = argv[0];
    bool migratable = argc > 1 && strcmp(argv[1], "migratable") == 0;
    argv += migratable;
    if (argc != 4 + migratable) return usage(program);
    char *size = strchr(argv[1], ':');
    if (size) *size++ = '\0';
    const struct workload *found = find_workload(argv[1]);
    if (!found) return usage(program);
    struct workload workload = *found;
    struct job *job = &workload.job;
    job->migratable = migratable;
    job->workers = (unsigned)parse_positive(argv[2], EDO_MAX_WORKERS);
    job->count = parse_positive(argv[3], INT64_MAX);
    if (size) job->size = job->size ? parse_positive(size, INT32_MAX) : 0;
    if ((size && job->size == 0) || job->workers == 0 || job->count == 0) return usage(program);

    have_second_thread();
    restart_clocks();
    int rc = run(&workload);
    stop_clocks();
    if (rc != 0) {
        fprintf(stderr, "%s: %s\n", argv[1], strerror(-rc));
        return 1;
    }
    printf("{\"done\": %" PRIu64 ", \"nanoseconds\": %" PRId64 ", \"cpu\": %" PRId64
           ", \"peak\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"spike\": %" PRIu64
           ", \"p99\": %" PRId64 "}\n",
           job->done, ended.real - began.real, ended.cpu - began.cpu, peak_bytes(), job->bytes,
           job->spike, job->p99);
    return 0;
}
