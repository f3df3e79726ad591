/* Starts and joins a generated program's actors, and makes and frees its links. */
#include "tests/races/program.h"

#include <assert.h>

static_assert(offsetof(struct record, text) == 45, "model.py has the offsets");
static_assert(sizeof(struct record) == 64, "model.py has the size");

struct record globals[MAX_OBJECTS], *pointers[MAX_OBJECTS];
const struct record blank = {.count = 1};
struct actor actors[MAX_ACTORS];

static const struct program *running;
static struct link links[MAX_LINKS];
static edo_runtime *runtime;

void failed(const char *what) {
    (void)fprintf(stderr, "failed: %s\n", what);
    abort();
}

void use(long value) {}

void escape(const void *memory) {}

/* ---- Actors ---- */

static int run_actor(void *arg) {
    struct actor *self = arg;
    note_start(self);
    leave_edo(self);
    hint_acquire(HINT_EDO, self);
    self->body(self);
    hint_release(HINT_EDO, self);
    enter_edo(self);
    if (self->aborted) edo_scope_end(&self->shield);
    atomic_store_explicit(&self->finished, true, memory_order_relaxed); /* orders nothing */
    return 0;
}

static void *run_thread(void *arg) {
    run_actor(arg);
    return NULL;
}

void spawn(struct actor *self, int child, void (*body)(struct actor *), enum sort sort,
           enum joining joining) {
    struct actor *actor = &actors[child];
    static const edo_spawn_options migratable = {.migratable = true};
    const edo_spawn_options *options = sort == MIGRATABLE ? &migratable : NULL;
    actor->body = body;
    actor->sort = sort;
    hint_release(HINT_EDO, actor);
    enter_edo(self);
    if (sort == THREAD)
        CHECK(pthread_create(&actor->thread, NULL, run_thread, actor) == 0);
    else if (joining >= SET_NEXT && sort == JOB)
        OK(edo_joinset_spawn_blocking(actor->set, &actor->task, run_actor, actor));
    else if (joining >= SET_NEXT)
        OK(edo_joinset_spawn(actor->set, &actor->task, run_actor, actor, options));
    else if (self->sort == THREAD && sort == JOB)
        OK(edo_runtime_spawn_blocking(runtime, &actor->task, run_actor, actor));
    else if (self->sort == THREAD)
        OK(edo_runtime_spawn(runtime, &actor->task, run_actor, actor, options));
    else if (sort == JOB)
        OK(edo_spawn_blocking(&actor->task, run_actor, actor));
    else
        OK(edo_spawn(&actor->task, run_actor, actor, options));
    await_start(self, actor);
    leave_edo(self);
}

void join(struct actor *self, int child, enum joining joining) {
    struct actor *actor = &actors[child];
    enter_edo(self);
    /* These would cancel the child's waits, or hold the worker that it needs. */
    if (joining == ABORT_AND_JOIN || joining == SET_UNREF || !actor->task)
        UNTIL(atomic_load_explicit(&actor->finished, memory_order_relaxed));
    if (!actor->task)
        CHECK(pthread_join(actor->thread, NULL) == 0);
    else if (joining == JOIN)
        OK(edo_join(actor->task, NULL));
    else if (joining == SELECT)
        SELECT(1, edo_on_never(), edo_on_finished(actor->task));
    else if (joining == POLL)
        UNTIL(edo_task_finished(actor->task));
    else if (joining == ABORT_AND_JOIN)
        OK(edo_abort_and_join(actor->task));
    else if (joining == SET_NEXT)
        OK(edo_joinset_next(actor->set, NULL));
    else if (joining == SET_SELECT)
        SELECT(0, edo_on_joined(actor->set, NULL));
    edo_joinset_unref(EDO_STEAL(actor->set));
    edo_task_unref(actor->task);
    leave_edo(self);
    hint_acquire(HINT_EDO, actor);
}

/* ---- Links ---- */

void give(struct actor *self, int link, int peer) {
    const struct kind *kind = running->links[link].kind;
    if (kind->orders) hint_release(kind->hints, &links[link]);
    if (kind->hints & HINT_EDO) enter_edo(self);
    kind->give(self, &links[link], &actors[peer]);
    if (kind->hints & HINT_EDO) leave_edo(self);
}

void take(struct actor *self, int link, int peer) {
    const struct kind *kind = running->links[link].kind;
    if (kind->hints & HINT_EDO) enter_edo(self);
    kind->take(self, &links[link], &actors[peer]);
    if (kind->hints & HINT_EDO) leave_edo(self);
    if (kind->orders) hint_acquire(kind->hints, &links[link]);
}

static void link_free(struct link *l) {
    edo_mutex_unref(l->mutex);
    edo_mutex_unref(l->other_mutex);
    edo_cond_unref(l->cond);
    edo_rwlock_unref(l->rwlock);
    edo_semaphore_unref(l->semaphore);
    edo_chan_unref(l->chan);
    edo_chan_unref(l->other_chan);
    edo_subscriber_unref(l->subscriber);
    edo_broadcast_unref(l->broadcast);
    edo_watcher_unref(l->watcher);
    edo_watch_unref(l->watch);
    edo_notify_unref(l->notify);
    edo_token_unref(l->child_token);
    edo_token_unref(l->token);
    edo_waitgroup_unref(l->group);
    edo_barrier_unref(l->barrier);
    edo_once_unref(l->once);
    edo_listener_unref(l->listener);
    edo_stream_unref(l->reader);
    edo_stream_unref(l->writer);
    for (int i = 0; i < 2; i++) {
        if (l->fds[i] > 0) OK(close(l->fds[i]));
    }
}

int run_program(void *program) {
    running = program;
    assert(running->link_count <= MAX_LINKS);
    OK(edo_runtime_get(&runtime));
    for (int i = 0; i < running->link_count; i++) /* glibc's static initialisers are all zeros */
        running->links[i].kind->set_up(&links[i], running->links[i].parties);
    for (int i = 1; i < MAX_ACTORS; i++) OK(edo_joinset_new(&actors[i].set));
    actors->body = running->root;
    hint_release(HINT_EDO, actors);
    run_actor(actors);
    hint_acquire(HINT_EDO, actors);
    for (int i = 0; i < running->link_count; i++) link_free(&links[i]);
    for (int i = 1; i < MAX_ACTORS; i++) edo_joinset_unref(actors[i].set);
    edo_runtime_unref(runtime);
    return 0;
}
