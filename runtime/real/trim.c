/* When a worker gives memory back, and for how long at a time. */
#include "runtime/real/trim.h"

#include "runtime/real/pool.h"
#include "runtime/real/surplus.h"
#include "runtime/real/worker.h"
#include "runtime/task/thread.h"

#include <sys/eventfd.h>
#include <sys/resource.h>

/* The rest lets other threads have the pool's lock, and the kernel's on the address space. */
#define SLICE EDO_US(400)
#define REST EDO_US(200)
/* Beside turns that are far longer than a slice, the work gets this part of the time. */
enum { LEAST_SHARE = 8 };
#define LONGEST_SLICE EDO_MS(4)

/* A busy worker calls this often, with and without work under way. */
#define WORKING_PERIOD EDO_MS(1)
#define WATCHING_PERIOD EDO_MS(50)

/* Stacks grow only by page faults, so they need no look until there have been this many. Counting
 * them is a system call, and few fit into the time between two counts. */
enum { MANY_FAULTS = 256 };
#define FAULTS_PERIOD EDO_US(250)

#define POOL_WINDOW (EDO__TRIM_WINDOW / (EDO__STACK_AGES - 2))

/* ---- Other threads ---- */

static void wake_first_worker(struct edo__scheduler *scheduler) {
    eventfd_write(scheduler->workers->wake_fd, 1);
}

void edo__trim_alert(void) {
    if (edo__this_worker) return;
    int error = errno;
    edo__each_scheduler(wake_first_worker);
    errno = error;
}

static void wake_all_threads(struct edo__scheduler *scheduler) {
    for (unsigned i = 0; i < scheduler->worker_count; i++) {
        if (&scheduler->workers[i] != edo__this_worker)
            eventfd_write(scheduler->workers[i].wake_fd, 1);
    }
    edo__pool_nudge(scheduler->job_pool);
}

/* ---- Finding work ---- */

static void count_faults(struct edo__trim *trim, struct edo__stacks *stacks, edo_instant now) {
    struct rusage usage;
    if (now < trim->faults_due || getrusage(RUSAGE_THREAD, &usage) < 0) return;
    bool is_first = !trim->faults_due;
    trim->faults_due = now + FAULTS_PERIOD;
    if (!is_first && usage.ru_minflt - trim->faults < MANY_FAULTS) return;
    trim->faults = usage.ru_minflt;
    if (!is_first) edo__stacks_suspect(stacks);
}

static void review_cache(struct edo__trim *trim, struct edo__stacks *stacks, edo_instant now) {
    if (trim->drains_cache) return;
    if (trim->cache_due && now >= trim->cache_due) {
        trim->cache_due = 0;
        trim->drains_cache = true;
    } else if (!trim->cache_due && edo__stack_cache_is_deep(stacks, &edo__shard->stacks)) {
        trim->cache_due = now + EDO__TRIM_WINDOW;
    }
}

/* Whoever ends a window drains the pool. Returns the next end, or 0. Relaxed: the pool's lock
 * orders all else, and a worker that adds to the pool comes here itself. */
static edo_instant review_pool(struct edo__trim *trim, struct edo__stacks *stacks,
                               edo_instant now) {
    edo_instant end = atomic_load_explicit(&stacks->window_end, memory_order_relaxed);
    if (!edo__stacks_have_spares(stacks)) return 0;
    if (now >= end &&
        atomic_compare_exchange_strong_explicit(&stacks->window_end, &end, now + POOL_WINDOW,
                                                memory_order_relaxed, memory_order_relaxed)) {
        trim->drains_pool |= edo__stacks_age(stacks);
        end = now + POOL_WINDOW;
    }
    return end;
}

static edo_instant earlier(edo_instant due, edo_instant other_or_0) {
    return other_or_0 ? EDO__MIN(due, other_or_0) : due;
}

static bool has_work(const struct edo__trim *trim) {
    return trim->drains_cache || trim->drains_pool || edo__purge_pending();
}

/* Returns when the worker must come back. */
static edo_instant review(struct edo__trim *trim, struct edo__stacks *stacks, edo_instant now) {
    count_faults(trim, stacks, now);
    review_cache(trim, stacks, now);
    edo_instant due = earlier(EDO_FOREVER, review_pool(trim, stacks, now));
    if (edo__surplus_review(now)) edo__each_scheduler(wake_all_threads);
    if (has_work(trim)) return trim->rest_end;
    return earlier(earlier(due, trim->cache_due), edo__surplus_due());
}

/* ---- Doing it ---- */

/* The heap comes first, since its balloon should not be kept waiting. */
static void step(struct edo__trim *trim, struct edo__stacks *stacks) {
    if (edo__purge_pending())
        edo__purge_step();
    else if (trim->drains_cache)
        trim->drains_cache = edo__stack_cache_trim(stacks, &edo__shard->stacks);
    else
        trim->drains_pool = edo__stacks_trim(stacks);
}

/* Keeps *now up to date, and returns when the worker must come back. */
static edo_instant attend(struct edo__worker *worker, edo_instant *now, edo_duration slice) {
    assert(worker == edo__this_worker);
    struct edo__trim *trim = &worker->trim;
    struct edo__stacks *stacks = &worker->scheduler->runtime->stacks;
    int error = errno;
    edo_instant due = review(trim, stacks, *now);
    if (due <= *now && has_work(trim)) {
        for (edo_instant end = *now + slice; *now < end && has_work(trim);) {
            step(trim, stacks);
            *now = edo__system_now(NULL);
        }
        trim->rest_end = *now + REST;
        due = review(trim, stacks, *now);
    }
    errno = error;
    return due;
}

edo_duration edo__trim_before_sleep(struct edo__worker *worker, edo_instant now) {
    edo_instant began = now;
    edo_instant due = attend(worker, &now, SLICE);
    if (now != began) return 0; /* the caller's idea of the time is stale */
    return due == EDO_FOREVER ? EDO_FOREVER : EDO__MAX(due - now, 0);
}

edo_instant edo__trim_between_turns(struct edo__worker *worker, edo_instant now,
                                    edo_duration turn) {
    struct edo__trim *trim = &worker->trim;
    attend(worker, &now, EDO__MAX(EDO__MIN(turn / LEAST_SHARE, LONGEST_SLICE), SLICE));
    trim->next_call = now + (has_work(trim) ? WORKING_PERIOD : WATCHING_PERIOD);
    return now;
}

void edo__trim_stop(struct edo__worker *worker) {
    assert(worker == edo__this_worker);
    edo__purge_cancel();
}
