/* The keeper's loop. It starts a task only when all of that task's polls have completed, so that
 * nothing of one wait reaches into the next. */
#include "runtime/io/keeper.h"

#define FIRST_PAUSE EDO_MS(1)
#define LONGEST_PAUSE EDO_MS(256)

enum { NEWS_PER_ROUND = 256 };

struct keeper {
    edo_task *self;
    struct edo__inbox *inbox;
    struct edo__pairing_node *timers;
    struct edo__list due; /* tasks that are to be started, the oldest first */
    edo_instant retry_at; /* EDO_FOREVER unless the first of them could not be */
    edo_duration pause;
};

/* ---- Watching ---- */

static void poll_complete(edo_op *op, ssize_t result) {
    struct edo__watch *watch = EDO__CONTAINER(op, struct edo__watch, op);
    assert(watch->result == EDO_PENDING);
    watch->result = (int)result;
    if (result >= 0) edo__set_drained(watch->socket, false);
    edo__interrupt(watch->kept->dormancy.task, EDO__WAIT_COMPLETED);
    edo__dormancy_post(&watch->kept->dormancy, 0);
}

/* False if there is nothing to wait for. */
static bool poll_next(const struct keeper *keeper, struct edo__kept *kept) {
    struct edo__watch *watch = &kept->watches[kept->acquired];
    if (edo__socket_acquire(watch->socket, EDO__ANY_USE) < 0) return false;
    kept->acquired++;
    watch->op.complete = poll_complete;
    watch->result = (int)EDO__CALL(
        keeper->self->runtime->providers.network, poll, &watch->op, watch->socket->descriptor,
        edo__nth_waiter(&kept->dormancy.wait, watch->index)->ops->events);
    return watch->result == EDO_PENDING;
}

static void begin_watching(struct keeper *keeper, struct edo__kept *kept) {
    assert(kept->acquired == 0 && !kept->timed);
    kept->watched = true;
    while (kept->acquired < kept->watch_count) {
        if (poll_next(keeper, kept)) continue;
        edo__interrupt(kept->dormancy.task, EDO__WAIT_COMPLETED);
        return;
    }
    kept->timed = kept->dormancy.wait.until != EDO_FOREVER;
    if (kept->timed) edo__pairing_add(&keeper->timers, &kept->timer, kept->dormancy.wait.until);
}

static void stop_timing(struct keeper *keeper, struct edo__kept *kept) {
    if (kept->timed) edo__pairing_remove(&keeper->timers, &kept->timer);
    kept->timed = false;
}

/* False while polls are pending. Each of them will post. */
static bool end_watching(struct keeper *keeper, struct edo__kept *kept) {
    const edo_network_provider *network = &keeper->self->runtime->providers.network;
    bool must_cancel = kept->watched;
    kept->watched = false;
    stop_timing(keeper, kept);
    bool pending = false;
    for (int i = 0; i < kept->acquired; i++) {
        if (kept->watches[i].result != EDO_PENDING) continue;
        pending = true;
        if (must_cancel) EDO__CALL(*network, cancel, &kept->watches[i].op);
    }
    if (pending) return false;
    while (kept->acquired > 0)
        edo__socket_release(kept->watches[--kept->acquired].socket, EDO__ANY_USE);
    return true;
}

static void fire_timers(struct keeper *keeper) {
    for (edo_instant now = edo_now(); keeper->timers && keeper->timers->key <= now;) {
        struct edo__kept *kept = EDO__CONTAINER(keeper->timers, struct edo__kept, timer);
        stop_timing(keeper, kept);
        edo__interrupt(kept->dormancy.task, EDO__WAIT_ELAPSED);
    }
}

/* ---- Starting ---- */

static void start_due(struct keeper *keeper) {
    if (keeper->retry_at != EDO_FOREVER && edo_now() < keeper->retry_at) return;
    keeper->retry_at = EDO_FOREVER;
    for (struct edo__list *link; (link = edo__list_pop(&keeper->due));) {
        if (edo__dormancy_revive(EDO__CONTAINER(link, struct edo__dormancy, link)) < 0) {
            edo__list_push(keeper->due.next, link); /* back to the front */
            keeper->pause = EDO__MIN(EDO__MAX(2 * keeper->pause, FIRST_PAUSE), LONGEST_PAUSE);
            keeper->retry_at = edo_after(keeper->pause);
            return;
        }
        keeper->pause = 0;
    }
}

/* ---- The loop ---- */

/* False if there is none. */
static bool take_news(struct keeper *keeper) {
    edo__lock(&keeper->inbox->lock);
    struct edo__list *link = edo__list_pop(&keeper->inbox->news);
    struct edo__kept *kept = link ? EDO__CONTAINER(link, struct edo__kept, dormancy.link) : NULL;
    bool claimed = kept && kept->dormancy.news & EDO__CLAIMED;
    edo__unlock(&keeper->inbox->lock);
    if (!kept) return false;
    if (!claimed && !kept->watched) begin_watching(keeper, kept);
    if (claimed && end_watching(keeper, kept)) edo__list_push(&keeper->due, link);
    return true;
}

static edo_instant next_due(const struct edo__waiter *waiter) {
    const struct keeper *keeper = waiter->item;
    return EDO__MIN(keeper->timers ? keeper->timers->key : EDO_FOREVER, keeper->retry_at);
}

/* False if the keeper is to end. */
static bool await_news(struct keeper *keeper) {
    static const struct edo__wait_ops ops = {"news of dormant tasks", .due = next_due};
    struct edo__inbox *inbox = keeper->inbox;
    edo__lock(&inbox->lock);
    if (inbox->users > 0 && edo__list_empty(&inbox->news)) {
        (void)edo__wait_queued(
            &EDO__WAITER(&ops, inbox, waiters, .task = keeper->self, .item = keeper));
        return true;
    }
    bool goes_on = inbox->has_keeper = inbox->users > 0;
    edo__unlock(&inbox->lock);
    if (goes_on) (void)edo_yield();
    return goes_on;
}

/* The shield lets it outlast an abort: the tasks that are aborted with it need it to start them. */
static int keep(void *inbox) {
    struct keeper keeper = {.self = edo__self(), .inbox = inbox, .retry_at = EDO_FOREVER};
    edo__list_init(&keeper.due);
    EDO_SHIELD();
    do {
        if (keeper.timers) fire_timers(&keeper);
        for (int i = 0; i < NEWS_PER_ROUND && take_news(&keeper); i++) {
        }
        start_due(&keeper);
    } while (await_news(&keeper));
    assert(!keeper.timers);
    assert(edo__list_empty(&keeper.due));
    return 0;
}

static int keeper_task(void *inbox) {
    return edo__run_own_code(keep, inbox);
}

/* ---- Its users ---- */

void edo__keeper_leave(struct edo__kept *kept) {
    struct edo__inbox *inbox = EDO_STEAL(kept->dormancy.inbox);
    if (!inbox) return;
    edo__lock(&inbox->lock);
    assert(inbox->users > 0);
    if (--inbox->users > 0)
        edo__unlock(&inbox->lock);
    else
        edo__unlock_and_wake(&inbox->lock, &inbox->waiters, 0);
}

/* Only its own worker adds users to an inbox, so nobody comes to rely on a keeper whose spawn
 * fails. */
int edo__keeper_use(struct edo__kept *kept) {
    edo_task *self = kept->dormancy.task = edo__self();
    const struct edo__simulator_ops *simulator = self->runtime->simulator;
    struct edo__inboxes *inboxes = simulator ? simulator->callers_inboxes() : &edo__shard->inboxes;
    struct edo__inbox *inbox = self->migratable ? &inboxes->migratable : &inboxes->pinned;
    if (inbox == kept->dormancy.inbox) return 0;
    edo__keeper_leave(kept);
    edo__lock(&inbox->lock);
    inbox->users++;
    bool had_keeper = inbox->has_keeper;
    if (!had_keeper) {
        inbox->has_keeper = true;
        edo__list_init(&inbox->news);
        edo__list_init(&inbox->waiters);
    }
    edo__unlock(&inbox->lock);
    edo_spawn_options options = {.name = "edo keeper",
                                 .migratable = self->migratable,
                                 .worker = self->migratable ? 0 : EDO_THIS_WORKER,
                                 .high_priority = true};
    int rc = had_keeper ? 0 : edo_spawn(NULL, keeper_task, inbox, &options);
    if (rc == 0) {
        kept->dormancy.inbox = inbox;
        return 0;
    }
    edo__lock(&inbox->lock);
    assert(inbox->users == 1);
    inbox->users = 0;
    inbox->has_keeper = false;
    edo__unlock(&inbox->lock);
    return rc;
}
