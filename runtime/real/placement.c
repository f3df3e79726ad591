/* Chooses the worker on which a pinned task starts, and then stays for life.
 *
 * Two tasks that talk are ten to a hundred times faster on one worker than on two, so a task starts
 * beside its spawner unless there is a reason. Stealing moves it if it is kept waiting. But a task
 * may start at once and bring its load later, as a connection does. So before its first step it is
 * forwarded to a peer in three cases:
 *
 * - A task here is computing, as its yields show, and the peer is idle.
 * - It is part of a burst, of which this worker has started its share.
 * - It is one more of a kind that lives here already, and the peer has less load.
 *
 * Tasks of a kind that soon finishes are forwarded only in the last case, and at full load. */
#include "runtime/real/ready.h"
#include "runtime/task/thread.h"

/* A generation that ends within so many turns, or a few milliseconds, is brief. */
enum { BRIEF_TURNS = 16 };

/* Loads are shares of a worker's time, averaged over about this long. */
#define LOAD_WINDOW EDO_MS(128)
#define LOAD_PERIOD EDO_MS(4) /* between samples, at least */
/* Loads that differ by less count as equal. */
#define LOAD_SLACK 0.25
#define FULL_LOAD 0.85
/* What a task is taken to add until the average shows it. */
#define LOAD_OF_NEW_TASK 0.0625

/* ---- Load ---- */

static double averaged(double average, double value, edo_duration time) {
    double weight = (double)EDO__MIN(EDO__MAX(time, 0), LOAD_WINDOW) / (double)LOAD_WINDOW;
    return average + (value - average) * weight;
}

static bool is_busy(struct edo__worker *worker) {
    return EDO__HINT(&worker->counters.busy) & 1;
}

void edo__worker_update_load(struct edo__worker *worker, edo_instant now) {
    struct edo__load *load = &worker->load;
    edo_duration time = now - EDO__HINT(&load->at);
    if (time < LOAD_PERIOD) return;
    /* Steps that block take no CPU, and I/O that the ring does while the worker waits no step. */
    struct timespec clock = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &clock);
    edo_duration cpu = EDO_SEC(clock.tv_sec) + clock.tv_nsec;
    edo_duration busy = edo__worker_busy_time(worker, now);
    edo_duration cpu_used = load->cpu_time ? cpu - load->cpu_time : 0; /* the thread may be old */
    double share = (double)EDO__MAX(cpu_used, busy - load->busy_time) / (double)time;
    double tasks = (double)edo__worker_tasks(worker);
    load->cpu_time = cpu;
    load->busy_time = busy;
    EDO__SET_HINT(&load->busy, averaged(EDO__HINT(&load->busy), share, time));
    EDO__SET_HINT(&load->tasks, averaged(EDO__HINT(&load->tasks), tasks, time));
    EDO__SET_HINT(&load->at, now);
}

/* Tasks that are on their way count too. */
static uint64_t tasks_of(struct edo__worker *worker) {
    return edo__worker_tasks(worker) + EDO__HINT(&worker->arrival_count);
}

static double busy_share(struct edo__worker *worker, edo_instant now) {
    struct edo__load *load = &worker->load;
    return averaged(EDO__HINT(&load->busy), is_busy(worker), now - EDO__HINT(&load->at));
}

static double load_to_come(struct edo__worker *worker, edo_instant now) {
    struct edo__load *load = &worker->load;
    double settled = averaged(EDO__HINT(&load->tasks), (double)edo__worker_tasks(worker),
                              now - EDO__HINT(&load->at));
    return EDO__MAX((double)tasks_of(worker) - settled, 0) * LOAD_OF_NEW_TASK;
}

/* ---- Kinds ---- */

static unsigned kind_index(const edo_task *task) {
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    return (unsigned)((uintptr_t)task->fn * golden_ratio >> (64 - EDO__KIND_BITS));
}

static uint32_t turn_of(struct edo__worker *worker) {
    return (uint32_t)EDO__HINT(&worker->counters.turns);
}

static void begin_generation(struct edo__worker *worker, struct edo__kind *kind, uint32_t live) {
    kind->began = EDO__HINT(&worker->load.at);
    kind->first_turn = turn_of(worker);
    kind->peak = live;
    kind->finished = 0;
}

static void count_start(struct edo__worker *worker, struct edo__kind *kind) {
    uint32_t live = EDO__HINT(&kind->live) + 1;
    if (live == 1) begin_generation(worker, kind, live);
    kind->peak = EDO__MAX(kind->peak, live);
    EDO__SET_HINT(&kind->live, live);
}

void edo__worker_note_finish(struct edo__worker *worker, const edo_task *task) {
    struct edo__kind *kind = &worker->kinds[kind_index(task)];
    assert(EDO__HINT(&kind->live) > 0);
    uint32_t live = EDO__HINT(&kind->live) - 1;
    EDO__SET_HINT(&kind->live, live);
    if (++kind->finished < kind->peak) return;
    bool brief = turn_of(worker) - kind->first_turn < BRIEF_TURNS ||
                 EDO__HINT(&worker->load.at) - kind->began < 2 * LOAD_PERIOD;
    /* Some of them may have gone to peers. */
    kind->allowance = brief ? 2 * kind->peak - 1 : 0;
    if (live > 0) begin_generation(worker, kind, live);
}

void edo__worker_note_spawn(struct edo__worker *worker, edo_task *spawner, edo_task *task) {
    struct edo__placing *placing = &worker->placing;
    struct edo__sched_state *parent = edo__sched_state_of(spawner);
    struct edo__sched_state *child = edo__sched_state_of(task);
    uint64_t step = edo__step_number(worker, worker->steps_left);
    if (placing->step != step) placing->spawned = 0;
    placing->step = step;
    child->ordinal = placing->spawned++;
    child->first_child = !parent->has_children;
    parent->has_children = true;
    uint64_t place = edo__queue_tail(&worker->unstarted);
    bool begins_burst = child->ordinal == 2 && edo__left_of_burst(worker) == 0;
    if (begins_burst) placing->kept = 0;
    if (begins_burst || (child->ordinal > 2 && EDO__HINT(&worker->burst_end) == place)) {
        placing->burst_size = placing->spawned;
        EDO__SET_HINT(&worker->burst_end, place + 1);
    }
    /* A migratable partner finds its way back. */
    EDO__SET_HINT(&worker->keeps_near, child->ordinal < 2 && !edo__can_move(task) &&
                                           worker->kinds[kind_index(task)].allowance == 0);
}

/* ---- Forwarding ---- */

/* The other workers, round-robin. */
static struct edo__worker *next_peer(struct edo__worker *worker) {
    const struct edo__scheduler *scheduler = worker->scheduler;
    assert(scheduler->worker_count > 1);
    do {
        if (++worker->placing.peer >= scheduler->worker_count) worker->placing.peer = 0;
    } while (worker->placing.peer == worker->index);
    return &scheduler->workers[worker->placing.peer];
}

static bool is_idle(struct edo__worker *peer) {
    return !EDO__HINT(&peer->counters.working) && EDO__HINT(&peer->arrival_count) == 0;
}

/* Sends the task, and up to `more` of those that were spawned after it. */
static void forward(struct edo__worker *worker, struct edo__worker *peer, edo_task *task,
                    size_t more) {
    assert(peer != worker);
    do {
        edo__sched_state_of(task)->placed = true;
        edo__worker_send(peer, task);
    } while (more-- > 0 && (task = edo__queue_pop(&worker->unstarted)));
}

static bool leaves_a_yielder(struct edo__worker *worker, edo_task *task) {
    uint64_t last_yield = worker->placing.last_yield;
    if (!worker->ready || last_yield == 0 || EDO__HINT(&worker->counters.turns) > last_yield + 1)
        return false;
    struct edo__worker *peer = next_peer(worker);
    if (!is_idle(peer)) return false;
    forward(worker, peer, task,
            edo__queue_length(&worker->unstarted) / worker->scheduler->worker_count);
    return true;
}

/* Neighbours in a burst often belong together, so it is cut into runs, of whole pairs if it can.
 * `behind` tasks of the burst are still queued. */
static bool is_dealt_out(struct edo__worker *worker, edo_task *task, uint64_t behind) {
    unsigned workers = worker->scheduler->worker_count;
    uint64_t share = (worker->placing.burst_size + workers - 1) / workers;
    if (share > 1) share += share % 2;
    if (worker->placing.kept++ < share || (share > 1 && edo__sched_state_of(task)->ordinal % 2))
        return false;
    worker->placing.kept = 1;
    bool dealt = false;
    for (uint64_t runs = behind / share + 1; runs > 0; runs--) {
        struct edo__worker *peer = next_peer(worker);
        if (!is_idle(peer)) continue;
        if (dealt &&
            (edo__left_of_burst(worker) == 0 || !(task = edo__queue_pop(&worker->unstarted))))
            break;
        behind = edo__left_of_burst(worker);
        forward(worker, peer, task, EDO__MIN(share - 1, behind));
        dealt = true;
    }
    return dealt;
}

static bool has_less_load(struct edo__worker *peer, struct edo__worker *worker, unsigned kind) {
    edo_instant now = edo__system_now(NULL);
    double gap = busy_share(worker, now) - busy_share(peer, now);
    if (gap > LOAD_SLACK || gap < -LOAD_SLACK) {
        double expected = gap + load_to_come(worker, now) - load_to_come(peer, now);
        if (gap > 0 ? expected > LOAD_SLACK : expected < -LOAD_SLACK) return gap > 0;
    }
    uint64_t ours = edo__worker_tasks(worker);
    return ours > tasks_of(peer) + 1 + ours / 16 &&
           EDO__HINT(&worker->kinds[kind].live) > EDO__HINT(&peer->kinds[kind].live);
}

static bool is_forwarded(struct edo__worker *worker, edo_task *task, const struct edo__kind *kind) {
    const struct edo__sched_state *sched_state = edo__sched_state_of(task);
    uint64_t ordinal = sched_state->ordinal;
    uint32_t live = EDO__HINT(&kind->live);
    bool brief = live < kind->allowance;
    if (brief && (live == 0 || EDO__HINT(&worker->load.busy) < FULL_LOAD)) return false;
    if (!brief && leaves_a_yielder(worker, task)) return true;
    uint64_t behind = edo__left_of_burst(worker);
    if (ordinal + 1 + behind == worker->placing.burst_size && ordinal + behind >= 2)
        return !brief && is_dealt_out(worker, task, behind);
    if (ordinal > 0 || sched_state->first_child || live == 0) return false;
    struct edo__worker *peer = next_peer(worker);
    if (!has_less_load(peer, worker, kind_index(task))) return false;
    bool has_sibling = worker->placing.spawned == 2 && edo__queue_length(&worker->unstarted) == 1;
    forward(worker, peer, task, has_sibling);
    return true;
}

bool edo__worker_admit(struct edo__worker *worker, edo_task *task) {
    assert(!edo__can_move(task));
    struct edo__kind *kind = &worker->kinds[kind_index(task)];
    if (!edo__sched_state_of(task)->placed && is_forwarded(worker, task, kind)) return false;
    count_start(worker, kind);
    return true;
}
