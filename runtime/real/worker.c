/* One worker's loop, and the task provider on top of it; worker.h has the overview.
 *
 * A task that parks switches straight to the next ready one. It switches to the loop's fiber only
 * when there are events or chores, or when the next task has yet to start. Whoever runs after a
 * migratable task must release it, which a pinned task is spared: the loop runs in between. */
#include "runtime/real/worker.h"

#include "runtime/real/hold.h"
#include "runtime/real/ready.h"
#include "runtime/task/thread.h"

enum { STREAM_OF_TASKS = 4 }; /* so many arrivals at once make more likely */

EDO__THREAD_LOCAL struct edo__worker *edo__this_worker;

/* ---- Events ---- */

static inline void push_pinned(struct edo__worker *worker, edo_task *task) {
    if (EDO__UNLIKELY(task->high_priority) && edo__may_overtake(worker))
        edo__push_urgent(worker, task);
    else
        edo__push_ready(worker, task);
}

/* A task can be queued before it has parked, and it then parks in a moment. */
static void hold_and_adopt(struct edo__worker *worker, edo_task *task) {
    assert(!edo__current);
    for (unsigned attempt = 0; !edo__try_hold(task); attempt++) edo__back_off(attempt);
    edo__worker_adopt(worker, task);
}

static void accept_arrival(struct edo__worker *worker, edo_task *task) {
    if (EDO__UNLIKELY(task->high_priority) && edo__may_overtake(worker)) {
        edo__offer_urgent(worker, task);
    } else if (edo__task_started(task)) {
        edo__push_movable(worker, task);
    } else {
        EDO__SET_HINT(&worker->keeps_near, false);
        worker->nested += worker->nested > 0;
        edo__push_unstarted(worker, task);
    }
}

void edo__worker_take_arrivals(struct edo__worker *worker, struct edo__worker *from) {
    size_t count = 0;
    for (struct edo__mailbox_node *item = edo__mailbox_take(&from->arrivals); item; count++) {
        edo_task *task = edo__task_of(item);
        item = item->next;
        accept_arrival(worker, task);
    }
    if (count == 0) return;
    assert(from->arrival_count >= count);
    atomic_fetch_sub_explicit(&from->arrival_count, count, memory_order_relaxed);
    if (from != worker) EDO__COUNTER_ADD(&worker->counters.steals, count);
    worker->idling.had_arrivals |= count >= STREAM_OF_TASKS;
}

void edo__worker_take_completions(struct edo__worker *from) {
    for (struct edo__mailbox_node *item = edo__mailbox_take(&from->completions); item;) {
        struct edo__request *request = EDO__CONTAINER(item, struct edo__request, mailbox_node);
        item = item->next;
        edo__request_complete(request, request->result);
    }
}

static inline bool has_timers(struct edo__worker *worker) {
    return worker->timers.count > 0 || EDO__HINT(&worker->movable_due) != EDO_FOREVER;
}

bool edo__worker_has_events(struct edo__worker *worker) {
    return edo__worker_has_mail(worker) || edo__driver_has_work(&worker->driver) ||
           (has_timers(worker) && edo__worker_next_timer(worker) <= edo__system_now(NULL));
}

/* A cheap test for !edo__worker_has_events(), with no clock and no call. False may mean either. */
static inline bool surely_no_events(struct edo__worker *worker) {
    return !has_timers(worker) && worker->driver.uses_ring && !edo__worker_has_mail(worker) &&
           !edo__ring_has_work(&worker->driver.ring);
}

/* An operation that is ready beats a deadline that has passed, so everything that was ready at
 * `now` is completed before a timer fires. One poll may not be enough: from Linux 6.13
 * io_uring_enter() runs only about 20 deferred completions, and the process may have been stopped
 * since the last poll. Each poll completes at least one, so the count of operations bounds the
 * loop. */
static void fire_timers(struct edo__worker *worker) {
    edo_instant now = edo__system_now(NULL);
    if (edo__worker_next_timer(worker) <= now) {
        uint64_t polls = edo__worker_operations(worker);
        while (polls-- > 0 && edo__driver_has_work(&worker->driver))
            edo__driver_poll(&worker->driver);
        edo__worker_take_completions(worker);
    }
    edo__worker_fire_timers(worker, now);
}

static void poll_events(struct edo__worker *worker) {
    assert(!edo__current);
    unsigned retries = worker->retries;
    edo__driver_poll(&worker->driver);
    edo__worker_take_completions(worker);
    if (has_timers(worker)) fire_timers(worker);
    if (EDO__UNLIKELY(worker->retries > retries) && !edo__worker_has_tasks(worker))
        edo__back_off(worker->retries);
    edo__worker_take_arrivals(worker, worker);
    for (struct edo__mailbox_node *item = edo__mailbox_take(&worker->wakes); item;) {
        edo_task *task = edo__task_of(item);
        item = item->next;
        push_pinned(worker, task);
        worker->idling.contacted_peer = true;
    }
}

/* ---- The loop ---- */

static bool turn_is_over(const struct edo__worker *worker) {
    return worker->steps_left == 0 || (worker->ready && worker->ready == worker->first_yielder);
}

static void begin_turn(struct edo__worker *worker) {
    worker->steps_left = worker->pace.steps_per_turn;
    worker->pace.turns_left -= worker->pace.turns_left > 0;
    worker->first_yielder = NULL;
    EDO__COUNTER_ADD(&worker->counters.turns, 1);
}

static inline void release_previous(struct edo__worker *worker) {
    if (worker->released) edo__release_hold(EDO_STEAL(worker->released));
}

static void leave_for_loop(edo_task *task) {
    struct edo__worker *worker = edo__sched_state_of(task)->worker;
    edo__scheduler_check_process(worker->scheduler);
    worker->finished = task;
    edo__fiber_exit_early(&worker->loop_fiber);
}

static struct edo__fiber *task_body(void *task) {
    edo__task_run(task, leave_for_loop);
    return &edo__sched_state_of(task)->worker->loop_fiber;
}

/* Does what a task could not do on its own stack, as Linux's finish_task_switch() does. */
static inline void after_switch(struct edo__worker *worker) {
    edo__current = NULL;
    edo_task *task = EDO_STEAL(worker->finished);
    if (!task) {
        release_previous(worker);
        return;
    }
    assert(edo__sched_state_of(task)->worker == worker);
    assert(edo__sched_state_of(task)->hold == edo__can_move(task));
    EDO__COUNTER_ADD(&worker->counters.tasks, UINT64_MAX);
    if (worker->has_peers && !edo__can_move(task)) edo__worker_note_finish(worker, task);
    edo__task_finish(task);
}

static inline void launch(struct edo__worker *worker, edo_task *task) {
    assert(!task->on_thread);
    if (EDO__UNLIKELY(edo__can_move(task)))
        EDO__SET_HINT(&edo__sched_state_of(task)->hold, EDO__HELD);
    else if (worker->has_peers && !edo__worker_admit(worker, task))
        return;
    edo__sched_state_of(task)->worker = worker;
    EDO__COUNTER_ADD(&worker->counters.tasks, 1);
    edo__task_launch(task, &worker->loop_fiber, task_body);
    after_switch(worker);
}

static void resume(struct edo__worker *worker, edo_task *task) {
    assert(edo__sched_state_of(task)->worker == worker);
    assert(!edo_task_finished(task));
    edo__current = task;
    edo__fiber_switch(&worker->loop_fiber, &task->fiber);
    after_switch(worker);
}

static inline void run_step(struct edo__worker *worker) {
    assert(!edo__current);
    assert(!worker->finished && !worker->released);
    worker->steps_left--;
    edo_task *task = NULL;
    if (!edo__ready_goes_first(worker)) {
        task = edo__pop_unstarted(worker);
    } else if (EDO__UNLIKELY(edo__task_of(worker->ready) == worker->urgent_marker)) {
        task = edo__pop_urgent(worker);
        if (task && edo__task_started(task)) hold_and_adopt(worker, task);
    } else if (EDO__LIKELY(edo__task_of(worker->ready) != worker->marker)) {
        task = edo__pop_ready(worker);
    } else if ((task = edo__pop_movable(worker))) {
        hold_and_adopt(worker, task);
    }
    if (!task) return; /* a peer has stolen it */
    if (edo__task_started(task))
        resume(worker, task);
    else
        launch(worker, task);
}

void edo__worker_run(struct edo__worker *worker) {
    assert(worker == edo__this_worker);
    edo_instant now = edo__system_now(NULL);
    EDO__SET_HINT(&worker->load.at, now);
    edo__worker_toggle_busy(worker, now);
    EDO__SET_HINT(&worker->counters.working, edo__worker_has_tasks(worker));
    bool skips_poll = false;
    /* Relaxed: the thread's exit and its join order the teardown. */
    while (!atomic_load_explicit(&worker->scheduler->stopping, memory_order_relaxed)) {
        bool was_idle = !edo__worker_has_tasks(worker);
        /* A select that has cancelled its polls goes on without a system call, every other time. */
        skips_poll = !skips_poll && was_idle && !edo__mailbox_empty(&worker->completions);
        if (was_idle) edo__worker_idle(worker);
        if (skips_poll)
            edo__worker_take_completions(worker);
        else
            poll_events(worker);
        if (!edo__worker_has_tasks(worker)) continue;
        if (was_idle) edo__worker_end_idling(worker);
        if (worker->pace.turns_left == 0) edo__worker_check_pace(worker);
        begin_turn(worker);
        while (!turn_is_over(worker) && edo__worker_has_tasks(worker)) run_step(worker);
    }
    edo__trim_stop(worker);
}

/* ---- Switching from a task ---- */

static bool may_skip_loop(struct edo__worker *worker) {
    if (!turn_is_over(worker)) return true;
    if (worker->pace.turns_left == 0 || edo__worker_has_events(worker)) return false;
    begin_turn(worker);
    return true;
}

/* The next task, held and adopted, if it is migratable and may be switched to. It may be self. */
EDO__INLINE edo_task *next_movable(struct edo__worker *worker, edo_task *self) {
    if (!edo__ready_goes_first(worker) || edo__task_of(worker->ready) != worker->marker ||
        !may_skip_loop(worker))
        return NULL;
    worker->steps_left--;
    edo_task *next = edo__pop_movable(worker);
    if (!next || next == self) return next;
    if (EDO__UNLIKELY(!edo__try_hold(next))) { /* its holder may be waiting for self */
        edo__push_movable(worker, next);
        return NULL;
    }
    edo__worker_adopt(worker, next);
    return next;
}

EDO__INLINE void switch_to(struct edo__worker *worker, edo_task *self, edo_task *next) {
    if (next) edo__current = next;
    edo__fiber_switch(&self->fiber, next ? &next->fiber : &worker->loop_fiber);
}

EDO__OUTLINED void switch_from_migratable(struct edo__worker *worker, edo_task *self) {
    assert(worker == edo__this_worker);
    assert(!worker->released);
    edo_task *next = next_movable(worker, self);
    if (next == self) return;
    worker->released = self;
    switch_to(worker, self, next);
    release_previous(edo__sched_state_of(self)->worker);
}

EDO__OUTLINED void switch_to_marker(struct edo__worker *worker, edo_task *self) {
    switch_to(worker, self, next_movable(worker, self));
}

EDO__INLINE void switch_to_ready(struct edo__worker *worker, edo_task *self) {
    assert(worker->steps_left > 0);
    assert(!edo__can_move(self));
    worker->steps_left--;
    edo_task *next = edo__pop_ready(worker);
    if (next == self) return;
    assert(edo__task_started(next));
    assert(edo__sched_state_of(next)->worker == worker);
    const char *sp = worker->ready ? edo__task_of(worker->ready)->fiber.sp : NULL;
    if (sp) { /* with many tasks, the stack of the task after next has left the cache */
        __builtin_prefetch(sp);
        __builtin_prefetch(sp + EDO__CACHE_LINE);
    }
    switch_to(worker, self, next);
}

EDO__OUTLINED void switch_between_turns(struct edo__worker *worker, edo_task *self) {
    if (may_skip_loop(worker))
        switch_to_ready(worker, self);
    else
        switch_to(worker, self, NULL);
}

/* Makes only tail calls, and so saves no registers. */
EDO__INLINE void switch_from_pinned(struct edo__worker *worker, edo_task *self) {
    assert(worker == edo__this_worker);
    if (!edo__ready_goes_first(worker)) {
        switch_to(worker, self, NULL);
    } else if (!edo__task_started(edo__task_of(worker->ready))) { /* nor has a marker */
        switch_to_marker(worker, self);
    } else if (!turn_is_over(worker)) {
        switch_to_ready(worker, self);
    } else if (worker->pace.turns_left > 0 && surely_no_events(worker)) {
        begin_turn(worker);
        switch_to_ready(worker, self);
    } else {
        switch_between_turns(worker, self);
    }
}

/* ---- The task provider ---- */

static void park(void *context, edo_task *self) {
    assert(self == edo__current);
    struct edo__worker *worker = edo__sched_state_of(self)->worker;
    if (EDO__UNLIKELY(self->on_thread))
        edo__thread_park(context, self);
    else if (EDO__UNLIKELY(edo__can_move(self)))
        switch_from_migratable(worker, self);
    else
        switch_from_pinned(worker, self);
}

EDO__OUTLINED void yield_migratable(struct edo__worker *worker, edo_task *self) {
    worker->movable_yielded = true;
    EDO__SET_HINT(&worker->movable_yields, EDO__HINT(&worker->movable_yields) + 1);
    edo__push_movable(worker, self);
    switch_from_migratable(worker, self);
}

/* A task that yields may compute for long between yields, so I/O and timers get their chance before
 * it runs again. It waits for all the unstarted tasks, whatever its priority. */
static void yield(void *context, edo_task *self) {
    if (EDO__UNLIKELY(self->on_thread)) return;
    struct edo__worker *worker = edo__sched_state_of(self)->worker;
    if (EDO__UNLIKELY(edo__can_move(self))) {
        yield_migratable(worker, self);
        return;
    }
    edo__append_ready(worker, self, edo__tickets_issued(worker));
    if (!worker->first_yielder) {
        worker->first_yielder = &edo__sched_state_of(self)->mailbox_node;
        worker->placing.last_yield = EDO__HINT(&worker->counters.turns);
    }
    switch_from_pinned(worker, self);
}

/* The calling thread's worker, if it belongs to the task's run. */
static struct edo__worker *local_worker(const edo_task *task) {
    struct edo__worker *worker = edo__this_worker;
    return worker && worker->scheduler == task->runtime->state ? worker : NULL;
}

/* It follows its waker, which has just touched what it will need. */
EDO__OUTLINED void wake_migratable(edo_task *task) {
    struct edo__worker *worker = local_worker(task);
    if (EDO__UNLIKELY(!worker))
        edo__worker_send(edo__sched_state_of(task)->worker, task);
    else if (EDO__UNLIKELY(task->high_priority) && edo__may_overtake(worker))
        edo__offer_urgent(worker, task);
    else
        edo__push_movable(worker, task);
}

static void wake(void *context, edo_task *task) {
    struct edo__sched_state *sched_state = edo__sched_state_of(task);
    if (EDO__UNLIKELY(task->on_thread))
        edo__thread_wake(context, task);
    else if (EDO__UNLIKELY(edo__can_move(task)))
        wake_migratable(task);
    else if (EDO__LIKELY(sched_state->worker == edo__this_worker))
        push_pinned(sched_state->worker, task);
    else
        edo__worker_post(sched_state->worker, &sched_state->worker->wakes,
                         &sched_state->mailbox_node);
}

/* For a task that has no choice of worker, has a high priority, or comes from outside. */
EDO__OUTLINED void start_specially(struct edo__worker *local, edo_task *task) {
    struct edo__scheduler *scheduler = task->runtime->state;
    struct edo__sched_state *sched_state = edo__sched_state_of(task);
    if (task->asked_worker || task->id == EDO__ROOT_ID) {
        assert(task->asked_worker <= scheduler->worker_count);
        /* The root stays on the thread that called edo_run. */
        struct edo__worker *worker = &scheduler->workers[EDO__MAX(task->asked_worker, 1) - 1];
        sched_state->placed = true;
        if (local && worker == local)
            push_pinned(worker, task);
        else
            edo__worker_post(worker, &worker->wakes, &sched_state->mailbox_node);
    } else if (local) {
        sched_state->placed = true;
        if (edo__may_overtake(local))
            edo__offer_urgent(local, task);
        else
            edo__push_unstarted(local, task);
    } else {
        sched_state->placed = task->high_priority;
        edo__worker_send(&scheduler->workers[EDO__HINT(&scheduler->entrance)], task);
    }
}

static int start(void *context, edo_task *task) {
    if (EDO__UNLIKELY(task->on_thread)) return edo__job_start(task);
    if (EDO__UNLIKELY(task->migratable))
        edo__sched_state_of(task)->can_move = task->runtime->shard_count > 1;
    struct edo__worker *worker = local_worker(task);
    if (EDO__UNLIKELY(!worker || task->asked_worker || task->high_priority ||
                      task->id == EDO__ROOT_ID)) {
        start_specially(worker, task);
        return 0;
    }
    edo_task *spawner = edo__current;
    if (EDO__LIKELY(spawner)) {
        worker->nested += worker->nested > 0 || edo__sched_state_of(spawner)->from_backlog;
        if (worker->has_peers) edo__worker_note_spawn(worker, spawner, task);
    }
    edo__push_unstarted(worker, task);
    return 0;
}

const edo_task_provider edo__real_task = {
    .size = sizeof(edo_task_provider),
    .start = start,
    .park = park,
    .wake = wake,
    .yield = yield,
};
