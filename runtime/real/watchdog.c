/* The thread that warns of a task which holds its worker for too long.
 *
 * It looks at the workers several times per limit, and so a step costs nothing extra. While all of
 * them sleep, so does it. It sets `dormant` and then reads their `asleep`; a worker clears its
 * `asleep` and then reads `dormant`. All four are sequentially consistent, so one sees the other.
 */
#include "runtime/alloc.h"
#include "runtime/peek.h"
#include "runtime/real/worker.h"
#include "runtime/thread.h"

enum { LOOKS_PER_LIMIT = 4 };

/* What stays the same for as long as one step lasts. */
struct step {
    uint64_t turn, steps_left;
    const edo_task *task; /* not to be followed: it may be gone */
};

struct edo__watchdog {
    struct edo__team *team;
    pthread_t thread;
    struct watched {
        struct step step;
        edo_instant since;
        /* Counted, so that a process which was stopped for a while blames no task for that. */
        uint64_t looks;
    } watched[];
};

static struct step step_of(const struct edo__team *team, unsigned index) {
    const struct edo__worker *worker = &team->workers[index];
    return (struct step){
        .turn = atomic_load_explicit(&worker->counters.turns, memory_order_relaxed), /* a hint */
        .steps_left = edo__peek(&worker->steps_left),
        .task = edo__peek_pointer((const void *)team->runtime->lanes[index].host.current),
    };
}

static bool is_same(struct step a, struct step b) {
    return a.turn == b.turn && a.steps_left == b.steps_left && a.task == b.task;
}

static bool is_task(const edo_task *task, const void *wanted) {
    return task == wanted;
}

static void warn(const struct edo__team *team, unsigned index, const struct watched *watched) {
    struct edo__roll roll;
    if (edo__roll_call(team->runtime, is_task, watched->step.task, &roll) < 0) return;
    edo_duration held = edo__host_now(NULL) - watched->since;
    /* Or the address may be a new task's. */
    if (roll.count > 0 && is_same(step_of(team, index), watched->step))
        edo__report_stall(roll.tasks[0], index, held);
    edo__roll_free(&roll);
}

static void look(struct edo__watchdog *watchdog) {
    const struct edo__team *team = watchdog->team;
    for (unsigned i = 0; i < team->size; i++) {
        struct watched *watched = &watchdog->watched[i];
        struct step step = step_of(team, i);
        if (!step.task || !is_same(step, watched->step))
            *watched = (struct watched){.step = step, .since = edo__host_now(NULL)};
        else if (++watched->looks == LOOKS_PER_LIMIT)
            warn(team, i, watched);
    }
}

static bool all_asleep(struct edo__team *team) {
    for (unsigned i = 0; i < team->size; i++) {
        if (!atomic_load(&team->workers[i].asleep)) return false;
    }
    return true;
}

/* The bell rings once for each time that `dormant` is cleared by another, and at the end. */
static void rest(struct edo__watchdog *watchdog) {
    struct edo__team *team = watchdog->team;
    atomic_store(&team->watchdog_dormant, true);
    if (all_asleep(team) || !atomic_exchange(&team->watchdog_dormant, false))
        (void)TEMP_FAILURE_RETRY(sem_wait(&team->watchdog_bell));
}

static void *keep_watch(void *arg) {
    struct edo__watchdog *watchdog = arg;
    struct edo__team *team = watchdog->team;
    edo_duration period = (team->runtime->insight.stall_warning - 1) / LOOKS_PER_LIMIT + 1;
    pthread_setname_np(pthread_self(), "edo-watchdog");
    while (!atomic_load(&team->stopping)) {
        look(watchdog);
        struct timespec at = edo__timespec_of(edo__add_saturating(edo__host_now(NULL), period));
        while (!atomic_load(&team->stopping) &&
               (sem_clockwait(&team->watchdog_bell, CLOCK_MONOTONIC, &at) == 0 || errno == EINTR)) {
        }
        if (all_asleep(team) && !atomic_load(&team->stopping)) rest(watchdog);
    }
    return NULL;
}

void edo__watchdog_rouse(struct edo__team *team) {
    if (atomic_exchange(&team->watchdog_dormant, false)) sem_post(&team->watchdog_bell);
}

int edo__watchdog_start(struct edo__team *team) {
    if (!team->runtime->insight.stall_warning) return 0;
    struct edo__watchdog *watchdog =
        edo__alloc_zeroed(sizeof *watchdog + team->size * sizeof(struct watched));
    if (!watchdog) return -ENOMEM;
    watchdog->team = team;
    sem_init(&team->watchdog_bell, 0, 0);
    team->watchdog = watchdog;
    int rc = -pthread_create(&watchdog->thread, NULL, keep_watch, watchdog);
    if (rc < 0) edo__free(EDO_STEAL(team->watchdog));
    return rc;
}

void edo__watchdog_stop(struct edo__team *team) {
    if (!team->watchdog) return;
    sem_post(&team->watchdog_bell);
    pthread_join(team->watchdog->thread, NULL);
    edo__free(EDO_STEAL(team->watchdog));
}
