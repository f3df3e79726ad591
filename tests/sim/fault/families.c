/* The proof that families.h describes, and the services for crashes, clocks and buggify. */
#include "tests/sim/fault/families.h"

bool fixed;

struct without {
    edo_fn service;
    edo_fault_kind first, last;
};

static int run_without(void *arg) {
    const struct without *without = arg;
    for (edo_fault_kind kind = without->first; kind <= without->last; kind++)
        CHECK_OK(edo_sim_set_rate(kind, 0));
    return without->service(NULL);
}

void prove(edo_fn service, unsigned group, edo_fault_kind first, edo_fault_kind last) {
    const uint64_t seeds = SLOW ? 2 : 50;
    expect_failure(service, NULL, (edo_sim_options){.seeds = 500, .faults = group}, EDO_SIM_CHECK,
                   "keeps its promise");
    sweep(run_without, &(struct without){service, first, last}, seeds, group);
    fixed = true;
    sweep(service, NULL, seeds, group);
}

bool in_service(void) {
    return elapsed() < EDO_SEC(10) && !edo_cancelled();
}

int serve(edo_fn main) {
    START("server", main);
    return edo_sleep(EDO_SEC(10));
}

/* ---- Kill: the end of the stream is taken for the end of the upload ---- */

enum { PARTS = 20 };

static int upload(void *arg) {
    while (in_service()) {
        EDO_AUTO(edo_stream) stream = NULL;
        int rc = try_dial(&stream, "test");
        for (int i = 0; i < PARTS && rc == 0 && edo_sleep(EDO_MS(20)) == 0; i++)
            rc = edo_write_all(stream, "x", 1, NULL);
    }
    return 0;
}

static int take_upload(void *arg) {
    EDO_AUTO(edo_stream) stream = arg;
    size_t size = 0;
    bool ended = edo_read_exact(stream, (char[PARTS + 1]){0}, PARTS + 1, &size) == -ENODATA;
    bool accepted = ended && (!fixed || size == PARTS);
    PROMISE(!accepted || size == PARTS);
    return 0;
}

static int take_uploads(void *arg) {
    START("uploader", upload);
    EDO_TIMEOUT(EDO_SEC(10));
    return accept_all(take_upload);
}

PROOF(only_a_kill_ends_an_upload_cleanly_but_early, take_uploads, CRASH, KILL, KILL)

/* ---- Power cut: a write is acknowledged before it is durable ---- */

static int count_on_disk(void *arg) {
    static int acknowledged;
    EDO_AUTO(edo_file) file = NULL;
    int count = 0;
    int rc = edo_file_open(&file, "count", O_CREAT | O_RDWR, 0600);
    if (rc == 0) rc = edo_fs_sync_dir(".");
    if (rc < 0 || edo_file_read_at(file, &count, sizeof count, 0) < 0) return 0;
    PROMISE(count >= acknowledged);
    while (edo_sleep(EDO_MS(50)) == 0) {
        count++;
        if (edo_file_write_all_at(file, &count, sizeof count, 0) < 0) break;
        if (fixed && edo_file_sync(file) < 0) break;
        acknowledged = count;
    }
    return 0;
}

static int serve_a_count(void *arg) {
    return serve(count_on_disk);
}

PROOF(only_a_power_cut_loses_an_unsynced_write, serve_a_count, CRASH, POWER_CUT, POWER_CUT)

/* ---- Pause: a lock is used without a fencing token ---- */

static struct {
    int token;
    edo_instant expiry;
    int highest_token_seen;
} store;

static void write_to_store(int token) {
    if (fixed && token < store.highest_token_seen) return;
    PROMISE(token >= store.highest_token_seen);
    store.highest_token_seen = token;
}

static int write_under_a_lease(void *arg) {
    while (edo_sleep(EDO_MS(30)) == 0) {
        if (edo_now() < store.expiry) continue;
        int token = ++store.token;
        store.expiry = edo_after(EDO_MS(400));
        edo_sleep(EDO_MS(50));
        write_to_store(token);
        if (store.token == token) store.expiry = 0;
    }
    return 0;
}

static int share_a_lease(void *arg) {
    START("rival", write_under_a_lease);
    return serve(write_under_a_lease);
}

PROOF(only_a_pause_outlasts_a_lease, share_a_lease, CRASH, PAUSE, PAUSE)

/* ---- Drift: a lease is trusted on a slow clock ---- */

static atomic_int leases_expired;

static int expire_lease(void *arg) {
    leases_expired += edo_sleep(EDO_SEC(1)) == 0;
    return 0;
}

static int use_leases(void *arg) {
    for (int lease = 0; in_service(); lease++) {
        edo_instant end = edo_after(fixed ? EDO_MS(940) : EDO_SEC(1));
        CHECK_OK(edo_sim_spawn_on(edo_sim_node_at(0), NULL, expire_lease, NULL, NULL));
        do PROMISE(edo_now() >= end || leases_expired == lease);
        while (leases_expired == lease && edo_sleep(EDO_MS(20)) == 0);
    }
    return 0;
}

static int serve_with_leases(void *arg) {
    return serve(use_leases);
}

PROOF(only_drift_makes_a_lease_outlive_its_grant, serve_with_leases, CLOCK, DRIFT, DRIFT)

/* ---- Step: a duration is taken from the wall clock ---- */

static int time_requests(void *arg) {
    int64_t (*clock)(void) = fixed ? edo_now : edo_wall_clock;
    for (int64_t start = clock(); edo_sleep(EDO_MS(50)) == 0; start = clock())
        PROMISE(clock() >= start);
    return 0;
}

static int serve_with_timings(void *arg) {
    return serve(time_requests);
}

PROOF(only_a_step_makes_a_duration_negative, serve_with_timings, CLOCK, CLOCK_STEP, CLOCK_STEP)

/* ---- Late timers: ticks that may slip are counted to tell the time ---- */

static int count_ticks(void *arg) {
    EDO_AUTO(edo_interval) interval = NULL;
    edo_instant told = edo_after(EDO_MS(100));
    CHECK_OK(edo_interval_new(&interval, told, EDO_MS(100),
                              fixed ? EDO_MISSED_BURST : EDO_MISSED_DELAY));
    for (edo_instant due = 0; edo_interval_tick(interval, &due) == 0; told += EDO_MS(100))
        PROMISE(told == due);
    return 0;
}

static int serve_with_ticks(void *arg) {
    return serve(count_ticks);
}

PROOF(only_late_timers_make_ticks_slip, serve_with_ticks, CLOCK, LATE_TIMERS, LATE_TIMERS)

/* ---- Slow CPU: one reading of the clock serves a whole batch ---- */

static int answer_from_cache(void *arg) {
    while (edo_sleep(EDO_MS(100)) == 0) {
        edo_instant now = edo_now();
        edo_instant expiry = now + EDO_MS(1);
        for (int i = 0; i < 10 && edo_yield() == 0; i++) {
            if (fixed) now = edo_now();
            if (now < expiry) PROMISE(edo_now() < expiry);
        }
    }
    return 0;
}

static int serve_from_cache(void *arg) {
    return serve(answer_from_cache);
}

PROOF(only_a_slow_cpu_makes_a_batch_take_time, serve_from_cache, CLOCK, SLOW_CPU, SLOW_CPU)

/* ---- Buggify: the path for a full buffer drops the item that did not fit ---- */

static int buffer_items(void *arg) {
    int buffered = 0, flushed = 0;
    for (int i = 0; i < 100; i++) {
        bool full = buffered == 4096 || EDO_BUGGIFY();
        if (full) {
            flushed += buffered;
            buffered = 0;
        }
        if (!full || fixed) buffered++;
    }
    PROMISE(flushed + buffered == 100);
    return 0;
}

PROOF(only_buggify_reaches_a_rare_path, buffer_items, BUGGIFY, BUGGIFY, BUGGIFY)
