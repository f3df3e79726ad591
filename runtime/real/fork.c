/* What a fork does to the runs that are under way: they stay with the parent.
 *
 * The child has one thread and shares the parent's rings, epoll sets and sockets. That thread
 * becomes a plain one, and the runs count as over, so that nothing it does is felt in the parent.
 */
#include "runtime/forks.h"
#include "runtime/real/worker.h"
#include "runtime/trace.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct edo__list teams = {&teams, &teams};

static void lock_teams(void) {
    pthread_mutex_lock(&lock);
}

static void prepare(void) {
    lock_teams();
    atomic_fetch_add(&edo__forks, 1);
}

static void unlock_teams(void) {
    pthread_mutex_unlock(&lock);
}

static void cut_off(struct edo__team *team) {
    edo_runtime *runtime = team->runtime;
    team->forked = true;
    atomic_store(&runtime->ending, true);
    runtime->ended = true;
    runtime->descriptors_gone = true;
    /* Their holders are gone, and a spawn takes one to learn that the run is over. */
    for (unsigned i = 0; i < runtime->lane_count; i++) edo__unlock(&runtime->lanes[i].lock);
    for (unsigned i = 0; i < team->size; i++) atomic_store(&team->workers[i].asleep, false);
}

static void enter_child(void) {
    for (struct edo__list *link; (link = edo__list_pop(&teams));)
        cut_off(EDO__CONTAINER(link, struct edo__team, in_process));
    edo__current = NULL;
    edo__lane = NULL;
    edo__this_worker = NULL;
    unlock_teams();
}

__attribute__((constructor(101))) static void watch_forks(void) {
    pthread_atfork(prepare, unlock_teams, enter_child);
}

void edo__team_register(struct edo__team *team) {
    lock_teams();
    edo__list_push(&teams, &team->in_process);
    unlock_teams();
}

void edo__team_unregister(struct edo__team *team) {
    lock_teams();
    edo__list_remove(&team->in_process);
    unlock_teams();
}

void edo__team_forked(void) {
    edo__log("a task returned in a child that was forked inside a run: such a child must end with "
             "exec or _exit");
    abort();
}
