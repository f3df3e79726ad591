/* The thread pool. A thread cannot join itself, so each one that exits joins the one that exited
 * before it, and whoever closes the pool joins the last. */
#include "runtime/real/pool.h"

#include "runtime/real/backoff.h"
#include "runtime/real/surplus.h"
#include "runtime/task/thread.h"
#include "runtime/util/alloc.h"
#include "runtime/util/futex.h"
#include "runtime/util/pinning.h"

#include <pthread.h>

/* A task often makes its next call as soon as it has the last one's result. So one thread
 * waits for that awake, for about as long as its sleep and wake would take. */
#define SPIN EDO_US(20)

struct edo__pool {
    const char *name;
    unsigned max_threads;
    edo_duration keep_alive;

    pthread_mutex_t lock;
    pthread_cond_t thread_exited;
    struct edo__list jobs;
    struct edo__list idle_threads; /* the newest gets the next job, so that surplus ones time out */
    unsigned threads, busy, extra_threads;
    size_t queued;
    unsigned waking; /* threads that are started or woken, and have yet to check the queue */
    bool closing, abandoned, has_exited;
    pthread_t last_exited;
    bool may_spin, has_spinner;
    struct edo__backoff backoff;
};

struct idle_thread {
    struct edo__list link;
    /* A futex, which a wake sets with the lock held. A condition variable would cost a third system
     * call, and wake the thread while the lock is still held. Relaxed: the lock orders the rest. */
    _Atomic uint32_t woken;
    bool spins; /* so it needs no system call to wake it */
};

struct edo__pool *edo__pool_new(const char *name, unsigned max_threads, edo_duration keep_alive) {
    struct edo__pool *pool = edo__alloc(sizeof *pool);
    if (!pool) return NULL;
    *pool = (struct edo__pool){
        .name = name,
        .max_threads = max_threads,
        .keep_alive = keep_alive,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .thread_exited = PTHREAD_COND_INITIALIZER,
    };
    edo__list_init(&pool->jobs);
    edo__list_init(&pool->idle_threads);
    return pool;
}

static void pool_free(struct edo__pool *pool) {
    pthread_cond_destroy(&pool->thread_exited);
    pthread_mutex_destroy(&pool->lock);
    edo__free(pool);
}

/* With the lock held, which it releases meanwhile. Gives whether the thread was given a job. */
static bool spin(struct edo__pool *pool, struct idle_thread *idle_thread, edo_instant now) {
    if (!pool->may_spin || pool->has_spinner || edo__backoff_skip(&pool->backoff)) return false;
    pool->has_spinner = idle_thread->spins = true;
    pthread_mutex_unlock(&pool->lock);
    while (!atomic_load_explicit(&idle_thread->woken, memory_order_relaxed) &&
           edo__system_now(NULL) < now + SPIN) {
    }
    pthread_mutex_lock(&pool->lock);
    assert(pool->has_spinner);
    pool->has_spinner = idle_thread->spins = false;
    bool found = !edo__list_linked(&idle_thread->link);
    edo__backoff_record(&pool->backoff, found);
    return found;
}

/* With the lock held. False if the thread should exit: it timed out, or the pool is closing. */
static bool wait_for_job(struct edo__pool *pool) {
    assert(pool->queued == 0);
    if (pool->closing) return false;
    edo_instant now = edo__system_now(NULL), until = edo__add_saturating(now, pool->keep_alive);
    struct idle_thread idle_thread = {0};
    edo__list_push(&pool->idle_threads, &idle_thread.link);
    if (spin(pool, &idle_thread, now)) return true;
    for (bool timed_out = false; !timed_out;) {
        bool purges = edo__purge_pending();
        atomic_store_explicit(&idle_thread.woken, false, memory_order_relaxed);
        pthread_mutex_unlock(&pool->lock);
        if (purges)
            edo__purge_step(); /* a job that comes meanwhile waits for it */
        else
            edo__futex_wait_until(&idle_thread.woken, false, until);
        pthread_mutex_lock(&pool->lock);
        if (!edo__list_linked(&idle_thread.link)) return true;
        timed_out = !purges && edo__system_now(NULL) >= until;
    }
    edo__list_remove(&idle_thread.link);
    return false;
}

/* Gives the futex that the caller must wake, which it may do after the unlock, or NULL. */
static const void *mark_woken(struct idle_thread *idle_thread) {
    atomic_store_explicit(&idle_thread->woken, true, memory_order_relaxed);
    return idle_thread->spins ? NULL : &idle_thread->woken;
}

static void wake(const void *futex) {
    if (futex) edo__futex_wake(futex);
}

static const void *take_idle_thread(struct edo__pool *pool) {
    struct idle_thread *idle_thread =
        EDO__CONTAINER(pool->idle_threads.prev, struct idle_thread, link);
    edo__list_remove(&idle_thread->link);
    pool->waking++;
    return mark_woken(idle_thread);
}

static void run_jobs(struct edo__pool *pool) {
    for (struct edo__list *link; (link = edo__list_pop(&pool->jobs));) {
        struct edo__job *job = EDO__CONTAINER(link, struct edo__job, link);
        assert(pool->queued > 0);
        assert(pool->busy < pool->threads);
        pool->queued--;
        pool->busy++;
        pthread_mutex_unlock(&pool->lock);
        job->run(job);
        pthread_mutex_lock(&pool->lock);
        pool->busy--;
    }
}

/* Called with the lock held, and releases it. */
static void exit_thread(struct edo__pool *pool) {
    assert(pool->threads > pool->busy);
    bool last = --pool->threads == 0;
    if (pool->abandoned) {
        pthread_mutex_unlock(&pool->lock);
        pthread_detach(pthread_self());
        if (last) pool_free(pool);
        return;
    }
    bool must_join = pool->has_exited;
    pthread_t before = pool->last_exited;
    pool->has_exited = true;
    pool->last_exited = pthread_self();
    pthread_cond_signal(&pool->thread_exited);
    pthread_mutex_unlock(&pool->lock);
    if (must_join) pthread_join(before, NULL);
}

static void *thread_main(void *arg) {
    struct edo__pool *pool = arg;
    pthread_setname_np(pthread_self(), pool->name);
    pthread_mutex_lock(&pool->lock);
    do {
        assert(pool->waking > 0);
        pool->waking--;
        run_jobs(pool);
    } while (wait_for_job(pool));
    exit_thread(pool);
    edo__purge_cancel();
    return NULL;
}

/* glibc's guard is one page, which code without stack probes steps over. */
static bool start_thread(struct edo__pool *pool) {
    pthread_attr_t attributes;
    size_t stack_size = 0;
    if (pthread_getattr_default_np(&attributes) != 0) return false;
    pthread_attr_getstacksize(&attributes, &stack_size);
    pthread_attr_setguardsize(&attributes, stack_size);
    int error = edo__create_thread(&(pthread_t){0}, &attributes, thread_main, pool);
    pthread_attr_destroy(&attributes);
    return error == 0;
}

/* Gives a futex to wake, or NULL. */
static const void *find_thread(struct edo__pool *pool) {
    if (!edo__list_empty(&pool->idle_threads)) return take_idle_thread(pool);
    if (pool->threads < pool->max_threads + pool->extra_threads && start_thread(pool)) {
        pool->threads++;
        pool->waking++;
    }
    return NULL;
}

void edo__pool_allow_spinning(struct edo__pool *pool) {
    assert(pool->threads == 0);
    pool->may_spin = true;
}

void edo__pool_allow_extra(struct edo__pool *pool, unsigned threads) {
    pthread_mutex_lock(&pool->lock);
    pool->extra_threads = threads;
    pthread_mutex_unlock(&pool->lock);
}

void edo__pool_nudge(struct edo__pool *pool) {
    pthread_mutex_lock(&pool->lock);
    EDO__LIST_EACH (each, &pool->idle_threads)
        wake(mark_woken(EDO__CONTAINER(each, struct idle_thread, link)));
    pthread_mutex_unlock(&pool->lock);
}

int edo__pool_submit(struct edo__pool *pool, struct edo__job *job) {
    pthread_mutex_lock(&pool->lock);
    assert(!pool->closing);
    assert((pool->queued == 0) == edo__list_empty(&pool->jobs));
    const void *sleeper = pool->waking <= pool->queued ? find_thread(pool) : NULL;
    bool served = pool->threads > 0;
    if (served) {
        edo__list_push(&pool->jobs, &job->link);
        pool->queued++;
    }
    pthread_mutex_unlock(&pool->lock);
    wake(sleeper);
    return served ? 0 : -EAGAIN;
}

bool edo__pool_withdraw(struct edo__pool *pool, struct edo__job *job) {
    pthread_mutex_lock(&pool->lock);
    bool queued = edo__list_linked(&job->link);
    if (queued) {
        edo__list_remove(&job->link);
        pool->queued--;
    }
    pthread_mutex_unlock(&pool->lock);
    return queued;
}

static void shut_down(struct edo__pool *pool, bool wait_for_busy) {
    pthread_mutex_lock(&pool->lock);
    assert(pool->queued == 0);
    pool->closing = true;
    while (!edo__list_empty(&pool->idle_threads)) wake(take_idle_thread(pool));
    while (pool->threads > (wait_for_busy ? 0 : pool->busy))
        pthread_cond_wait(&pool->thread_exited, &pool->lock);
    bool must_join = pool->has_exited;
    pthread_t last = pool->last_exited;
    bool abandoned = pool->abandoned = pool->threads > 0;
    pthread_mutex_unlock(&pool->lock);
    if (must_join) pthread_join(last, NULL);
    if (!abandoned) pool_free(pool);
}

void edo__pool_close(struct edo__pool *pool) {
    if (pool) shut_down(pool, true);
}

void edo__pool_abandon(struct edo__pool *pool) {
    if (pool) shut_down(pool, false);
}
