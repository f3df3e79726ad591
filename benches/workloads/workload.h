/* The workloads. Each is the root task of a run, on either backend, and takes a struct job. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <edo/edo.h>

struct job {
    bool migratable; /* every task is */
    bool timed;      /* a timeout around each receive */
    bool mixed;      /* tasks yield from different chains of calls */
    bool split;      /* the spawner works between its two spawns, and not before them */
    bool idles;      /* a task has no stack while it waits */
    bool piped;      /* a ring is joined by pipes, or the log goes to one */
    bool selects;    /* each read is a select */
    bool pooled;     /* the far end reads into buffers from a pool */
    bool framed;     /* items have a prefix, and no newline */
    bool rerun;      /* each operation is a run of its own */
    bool resumes;    /* TLS sessions */
    enum { HELLO, HEAVY, ECHO } service;
    unsigned groups; /* if not 0, so many copies share the count */
    unsigned index;  /* of the copy */
    void *shared;
    struct link (*link)(void); /* makes the streams */
    size_t size;               /* of each message, block or file */
    unsigned idle_nodes, idle_timers, batch;
    unsigned workers;
    uint64_t count;   /* operations to do */
    uint64_t done;    /* out: operations that were seen to be done */
    uint64_t bytes;   /* out: memory that they hold, if the workload measures it */
    uint64_t spike;   /* out: memory that they held at first */
    edo_duration p99; /* out: of their lateness */
};

static inline edo_task *start(edo_fn fn, void *arg) {
    edo_task *task = NULL;
    EDO_ALWAYS(edo_spawn(&task, fn, arg, NULL) == 0, "task is spawned");
    return task;
}

static inline void start_detached(edo_fn fn, void *arg) {
    EDO_ALWAYS(edo_spawn(NULL, fn, arg, NULL) == 0, "task is spawned");
}

static inline void start_in(edo_joinset *tasks, edo_fn fn, void *arg) {
    EDO_ALWAYS(edo_joinset_spawn(tasks, NULL, fn, arg, NULL) == 0, "task is spawned");
}

/* Joins the task and drops the reference. */
static inline void finish(edo_task *task) {
    int result = -1;
    EDO_ALWAYS(edo_join(task, &result) == 0 && result == 0, "task succeeds");
    edo_task_unref(task);
}

/* Resident memory and page tables, which are a tenth of a sparse stack's cost. */
uint64_t bytes_held(void);
uint64_t peak_bytes(void); /* resident */

/* These leave a workload's preparation, and its clearing up, out of the time. */
void restart_clocks(void);
void stop_clocks(void); /* only the first call counts */

/* Runs fn in so many tasks, each with a copy of the job and a share of its count. */
int share_out(struct job *job, unsigned tasks, edo_fn fn);

int spawn_and_join(void *arg);
int sleep_once_each(void *arg);
int sleep_in_turn(void *arg);
int yield_in_crowd(void *arg);
int compute_in_slices(void *arg);
int contend(void *arg);
int cached_reads(void *arg);
int appends(void *job);
int yield_in_pair(void *arg);
int http_server(void *arg); /* prints its port, then serves until the process is killed */
int http_in_process(void *arg);
int idle_tasks(void *arg);
int ping(void *arg);
int fan_in(void *arg);
int spike_of_tasks(void *arg);
int spike_of_items(void *arg);
int yield_when_due(void *arg);
int spawn_on_each(void *arg);
int go_round(void *arg);
int heartbeat(void *job);
int actor(void *arg);
int pipeline(void *arg);
int skynet(void *arg);
int fan_out(void *arg);
int limited_pool(void *arg);
int spawn_from_thread(void *arg);
int count_run(void *arg);
int notify_in_turn(void *arg);
int cancel_waiters(void *arg);
int cancel_alone(void *arg);
int broadcast_to_all(void *arg);
int compute_in_bursts(void *arg);
int compute_beside_child(void *arg);
int compute_on_one_worker(void *arg);
int round_trips(void *arg);
int select_among_many(void *arg);
int bulk(void *job);
int read_items(void *arg);
int buffered_writes(void *job);
int handshakes(void *arg);
int datagram_round_trips(void *arg);
int datagram_bursts(void *arg);
int datagram_batches(void *arg);
int read_whole_files(void *arg);
int write_whole_files(void *arg);
int replace_files(void *arg);
int stat_files(void *arg);
int create_files(void *arg);
int list_folders(void *arg);
int send_files(void *job);
int spawn_children(void *arg);
int catch_signals(void *arg);
int log_lines(void *arg);
int resolve_localhost(void *arg);
int checksums(void *arg);
int random_words(void *arg);
int random_blocks(void *arg);
int parse_and_format(void *arg);
int read_clock(void *arg);
int lock_alone(void *arg);
int share_rwlock(void *arg);
int watch_in_turn(void *arg);
int select_on_channels(void *arg);
int tick_in_crowd(void *job);
int abort_sleepers(void *arg);
int run_blocking_jobs(void *arg);
int unix_datagrams(void *arg);
int meet_at_barrier(void *arg);
int count_in_waitgroup(void *arg);
int read_task_local(void *arg);
int cached_writes(void *arg);
int call_once_again(void *arg);
int call_once_each(void *arg);
int block_in_turn(void *arg);
int signal_in_turn(void *arg);
int pass_batches(void *arg);
int fill_and_drain(void *arg);
int vectored_writes(void *job);
int rename_files(void *arg);
int unix_connections(void *arg);
int tcp_connections(void *arg);
int pass_descriptors(void *arg);
int polled_round_trips(void *arg);

/* Only under -DSIM. The second is called outside a run. */
int simulated_round_trips(void *arg);
int sweep(struct job *job);

#endif
