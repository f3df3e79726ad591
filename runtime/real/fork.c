/* What a fork does to the runs that are under way: they stay with the parent.
 *
 * The child has one thread and shares the parent's rings, epoll sets and sockets. That thread
 * becomes a plain one, and the runs count as over, so that nothing it does is felt in the parent.
 */
#include "runtime/real/worker.h"
#include "runtime/task/trace.h"
#include "runtime/util/forks.h"
#include "runtime/util/pinning.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct edo__list schedulers = {&schedulers, &schedulers};

static void lock_schedulers(void) {
    pthread_mutex_lock(&lock);
}

static void prepare(void) {
    lock_schedulers();
    atomic_fetch_add(&edo__forks, 1);
}

static void unlock_schedulers(void) {
    pthread_mutex_unlock(&lock);
}

static void disable_in_child(struct edo__scheduler *scheduler) {
    edo_runtime *runtime = scheduler->runtime;
    scheduler->forked = true;
    atomic_store(&runtime->ending, true);
    runtime->ended = true;
    runtime->descriptors_gone = true;
    /* A thread that held a shard's lock is gone, and a spawn takes one to learn that the run is
     * over. */
    for (unsigned i = 0; i < runtime->shard_count; i++)
        runtime->shards[i].lock = (struct edo__lock){0};
    for (unsigned i = 0; i < scheduler->worker_count; i++)
        atomic_store(&scheduler->workers[i].asleep, false);
}

static void enter_child(void) {
    for (struct edo__list *link; (link = edo__list_pop(&schedulers));)
        disable_in_child(EDO__CONTAINER(link, struct edo__scheduler, registry_link));
    edo__current = NULL;
    edo__shard = NULL;
    edo__this_worker = NULL;
    edo__unpin_thread();
    unlock_schedulers();
}

__attribute__((constructor(101))) static void watch_forks(void) {
    pthread_atfork(prepare, unlock_schedulers, enter_child);
}

void edo__scheduler_register(struct edo__scheduler *scheduler) {
    lock_schedulers();
    edo__list_push(&schedulers, &scheduler->registry_link);
    unlock_schedulers();
}

void edo__scheduler_unregister(struct edo__scheduler *scheduler) {
    lock_schedulers();
    edo__list_remove(&scheduler->registry_link);
    unlock_schedulers();
}

void edo__each_scheduler(void (*visit)(struct edo__scheduler *scheduler)) {
    lock_schedulers();
    EDO__LIST_EACH (link, &schedulers)
        visit(EDO__CONTAINER(link, struct edo__scheduler, registry_link));
    unlock_schedulers();
}

void edo__scheduler_abort_in_child(void) {
    edo__log("a task returned in a child that was forked inside a run: such a child must end with "
             "exec or _exit");
    abort();
}
