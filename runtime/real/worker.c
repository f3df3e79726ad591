/* One worker's loop, and the task provider on top of it; worker.h has the overview.
 *
 * A task that parks switches straight to the next ready one. It switches to the loop's fiber only
 * when the turn is over, or when the next task has yet to start. A migratable task always switches
 * to the loop, because no other worker may learn of it until its registers are saved. */
#include "runtime/real/worker.h"

#include "runtime/task/thread.h"

enum { STEPS_PER_TURN = 64 };

/* A woken task waits for at most this many tasks in `stealable`. After a burst of spawns the early
 * tasks thus finish, and their stacks are reused, before all the others have started. A task that
 * yields waits for all of them. */
enum { MAX_STEALABLE_AHEAD = 256 };

/* A migratable task's `park_state`. Its worker and its waker each exchange in their state, and the
 * second of them queues the task. Acquire and release hand over the saved registers one way and
 * the outcome of the wait the other. */
enum { RUNNING, PARKED, WOKEN };

EDO__THREAD_LOCAL struct edo__worker *edo__this_worker;

/* Whether the other side has been here already, so that the caller must queue the task. */
static bool arrives_second(edo_task *task, uint8_t state) {
    _Atomic uint8_t *park_state = &edo__sched_state_of(task)->park_state;
    uint8_t before = atomic_exchange_explicit(park_state, state, memory_order_acq_rel);
    assert(before != state); /* one wake for each park */
    if (before == RUNNING) return false;
    atomic_store_explicit(park_state, RUNNING,
                          memory_order_relaxed); /* the task is ours alone now */
    return true;
}

static bool may_move(edo_task *task) {
    return task->migratable &&
           atomic_load_explicit(&edo__sched_state_of(task)->pins, memory_order_acquire) == 0;
}

/* Before a migratable task changes its worker, or finishes if `to` is NULL. Relaxed: only reports
 * read the counts. */
static void move_migratable(edo_task *task, struct edo__worker *to) {
    assert(task->migratable);
    struct edo__worker *from = edo__task_started(task) ? edo__sched_state_of(task)->worker : NULL;
    if (from == to) return;
    assert(edo__sched_state_of(task)->pins == 0);
    assert(!from || from->migratable_count > 0);
    if (from) EDO__FETCH(sub, -, &from->migratable_count, 1, memory_order_relaxed);
    if (to) EDO__FETCH(add, +, &to->migratable_count, 1, memory_order_relaxed);
}

/* ---- The queues ---- */

static inline void append_ready(struct edo__worker *worker, edo_task *task, uint64_t ticket) {
    struct edo__sched_state *sched_state = edo__sched_state_of(task);
    assert(worker == edo__this_worker);
    assert(!edo__task_started(task) || sched_state->worker == worker);
    assert(*worker->ready_end == NULL);
    assert(ticket <= edo__queue_pushed(&worker->stealable)); /* or the task would never run */
    sched_state->ticket = ticket;
    sched_state->mailbox_node.next = NULL;
    *worker->ready_end = &sched_state->mailbox_node;
    worker->ready_end = &sched_state->mailbox_node.next;
    EDO__COUNTER_ADD(&worker->counters.ready, 1);
}

static inline void push_ready(struct edo__worker *worker, edo_task *task) {
    uint64_t last = edo__queue_pushed(&worker->stealable);
    uint64_t most = edo__queue_taken(&worker->stealable) + MAX_STEALABLE_AHEAD;
    append_ready(worker, task, EDO__MIN(last, most));
}

static inline edo_task *pop_ready(struct edo__worker *worker) {
    struct edo__mailbox_node *first = worker->ready;
    worker->ready = first->next;
    if (!first->next) worker->ready_end = &worker->ready;
    assert((first->next != NULL) == (worker->counters.ready > 1));
    EDO__COUNTER_ADD(&worker->counters.ready, UINT64_MAX);
    return edo__task_of(first);
}

static bool ready_goes_first(struct edo__worker *worker) {
    return worker->ready && edo__sched_state_of(edo__task_of(worker->ready))->ticket <=
                                edo__queue_taken(&worker->stealable);
}

EDO__INLINE void push_stealable(struct edo__worker *worker, edo_task *task) {
    assert(worker == edo__this_worker); /* the queue has one producer */
    assert(!edo__task_started(task) || may_move(task));
    /* Waking a peer is no use for a task that the loop is about to run itself. */
    bool must_wait = edo__current || worker->ready || !edo__queue_empty(&worker->stealable);
    if (EDO__UNLIKELY(!edo__queue_push(&worker->stealable, task))) {
        if (edo__task_started(task)) move_migratable(task, worker);
        edo__sched_state_of(task)->worker = worker; /* without memory it just cannot be stolen */
        push_ready(worker, task);
    } else if (must_wait && worker->scheduler->worker_count > 1) {
        edo__worker_wake_peer(worker);
    }
}

static void requeue(struct edo__worker *worker, edo_task *task) {
    if (EDO__UNLIKELY(may_move(task)))
        push_stealable(worker, task);
    else
        push_ready(worker, task);
}

/* ---- Turns ---- */

static bool turn_is_over(const struct edo__worker *worker) {
    return worker->steps_left == 0 || (worker->ready && worker->ready == worker->first_yielder);
}

static void begin_turn(struct edo__worker *worker) {
    worker->steps_left = STEPS_PER_TURN;
    worker->first_yielder = NULL;
    worker->trim.turns_left--;
    EDO__COUNTER_ADD(&worker->counters.turns, 1);
}

bool edo__worker_has_events(struct edo__worker *worker) {
    return edo__worker_has_mail(worker) || edo__driver_has_work(&worker->driver) ||
           (worker->timers.count > 0 && edo__wheel_next(&worker->timers) <= edo__system_now(NULL));
}

/* A cheap test for !edo__worker_has_events(), with no clock and no call. False may mean either. */
static inline bool surely_no_events(struct edo__worker *worker) {
    return worker->timers.count == 0 && worker->driver.has_ring && !edo__worker_has_mail(worker) &&
           !edo__ring_has_work(&worker->driver.ring);
}

void edo__worker_take_new_tasks(struct edo__worker *worker, struct edo__worker *from) {
    size_t count = 0;
    for (struct edo__mailbox_node *item = edo__mailbox_take(&from->new_tasks); item; count++) {
        edo_task *task = edo__task_of(item);
        item = item->next;
        assert(!edo__task_started(task));
        push_stealable(worker, task);
    }
    if (count == 0) return;
    assert(from->new_task_count >= count);
    atomic_fetch_sub_explicit(&from->new_task_count, count, memory_order_relaxed);
    if (from != worker) EDO__COUNTER_ADD(&worker->counters.steals, count);
}

static void take_completions(struct edo__worker *worker) {
    for (struct edo__mailbox_node *item = edo__mailbox_take(&worker->completions); item;) {
        struct edo__request *request = EDO__CONTAINER(item, struct edo__request, mailbox_node);
        item = item->next;
        edo__request_complete(request, request->result);
    }
}

/* An operation that is ready beats a deadline that has passed, so everything that was ready at
 * `now` is completed before a timer fires. One poll may not be enough: from Linux 6.13
 * io_uring_enter() runs only about 20 deferred completions, and the process may have been stopped
 * since the last poll. Each poll completes at least one, so the count of operations bounds the
 * loop. */
static void fire_timers(struct edo__worker *worker) {
    edo_instant now = edo__system_now(NULL);
    if (edo__wheel_next(&worker->timers) <= now) {
        /* Relaxed: only this thread writes it. */
        uint64_t polls = atomic_load_explicit(&worker->counters.operations, memory_order_relaxed);
        while (polls-- > 0 && edo__driver_has_work(&worker->driver))
            edo__driver_poll(&worker->driver);
        take_completions(worker);
    }
    edo__worker_fire_timers(worker, now);
}

/* `wakes` comes last, since a completion or a timer wakes a migratable task through it. */
static void poll_events(struct edo__worker *worker) {
    assert(!edo__current);
    edo__driver_poll(&worker->driver);
    take_completions(worker);
    if (worker->timers.count > 0) fire_timers(worker);
    edo__worker_take_new_tasks(worker, worker);
    for (struct edo__mailbox_node *item = edo__mailbox_take(&worker->wakes); item;) {
        edo_task *task = edo__task_of(item);
        item = item->next;
        assert(edo__task_started(task));
        assert(edo__sched_state_of(task)->worker == worker);
        requeue(worker, task);
    }
}

/* ---- The loop ---- */

static struct edo__fiber *task_body(void *arg) {
    edo_task *task = arg;
    edo__task_run(task);
    struct edo__worker *worker = edo__sched_state_of(task)->worker;
    edo__scheduler_check_process(worker->scheduler);
    worker->prev_task = task;
    worker->switch_reason = EDO__FINISHED;
    return &worker->loop_fiber;
}

/* Does what a task could not do on its own stack, as Linux's finish_task_switch() does. */
static void after_switch(struct edo__worker *worker, edo_task *task) {
    assert(edo__sched_state_of(task)->worker == worker);
    assert(task->migratable || worker->switch_reason == EDO__FINISHED);
    assert(task->migratable || worker->bound_count > 0);
    worker->prev_task = NULL;
    if (worker->switch_reason == EDO__FINISHED) {
        if (EDO__UNLIKELY(task->migratable))
            move_migratable(task, NULL);
        else
            EDO__COUNTER_ADD(&worker->bound_count, (size_t)-1);
        edo__task_finish(task);
    } else if (worker->switch_reason == EDO__YIELDED || arrives_second(task, PARKED)) {
        requeue(worker, task);
    }
}

static void run_task(struct edo__worker *worker, edo_task *task) {
    assert(!edo__current);
    assert(!worker->prev_task);
    assert(!task->on_thread);
    assert(!edo_task_finished(task));
    if (edo__task_started(task)) {
        if (EDO__UNLIKELY(task->migratable)) {
            move_migratable(task, worker);
            edo__sched_state_of(task)->worker = worker;
        }
        assert(edo__sched_state_of(task)->worker == worker);
        edo__current = task;
        edo__fiber_switch(&worker->loop_fiber, &task->fiber);
    } else {
        if (worker->scheduler->worker_count > 1 && edo__worker_try_forward(worker, task)) return;
        edo__sched_state_of(task)->worker = worker;
        if (EDO__UNLIKELY(task->migratable))
            move_migratable(task, worker);
        else
            EDO__COUNTER_ADD(&worker->bound_count, 1);
        edo__task_launch(task, &worker->loop_fiber, task_body);
    }
    edo__current = NULL;
    if (worker->prev_task) after_switch(worker, worker->prev_task);
}

static edo_task *next_task(struct edo__worker *worker) {
    edo_task *task = ready_goes_first(worker) ? NULL : edo__queue_pop(&worker->stealable);
    return !task && worker->ready ? pop_ready(worker) : task;
}

void edo__worker_run(struct edo__worker *worker) {
    assert(worker == edo__this_worker);
    edo__worker_toggle_busy(worker, edo__system_now(NULL));
    /* Relaxed: the thread's exit and its join order the teardown. */
    while (!atomic_load_explicit(&worker->scheduler->stopping, memory_order_relaxed)) {
        if (!worker->ready && edo__queue_empty(&worker->stealable)) edo__worker_idle(worker);
        if (worker->trim.turns_left <= 0) edo__trim_between_turns(worker);
        poll_events(worker);
        begin_turn(worker);
        EDO__COUNTER_ADD(&worker->progress, 1);
        for (edo_task *task; !turn_is_over(worker) && (task = next_task(worker));) {
            worker->steps_left--;
            run_task(worker, task);
        }
    }
    edo__trim_stop(worker);
}

/* ---- The task provider ---- */

EDO__INLINE void switch_to_next(struct edo__worker *worker, edo_task *self) {
    assert(worker->steps_left > 0);
    assert(!self->migratable);
    worker->steps_left--;
    edo_task *next = pop_ready(worker);
    if (next == self) return;
    assert(edo__task_started(next));
    assert(edo__sched_state_of(next)->worker == worker);
    const char *sp = worker->ready ? edo__task_of(worker->ready)->fiber.sp : NULL;
    if (sp) { /* with many tasks, the stack of the task after next has left the cache */
        __builtin_prefetch(sp);
        __builtin_prefetch(sp + EDO__CACHE_LINE);
    }
    edo__current = next;
    edo__fiber_switch(&self->fiber, &next->fiber);
}

EDO__OUTLINED void switch_between_turns(struct edo__worker *worker, edo_task *self) {
    if (worker->trim.turns_left <= 0 || edo__worker_has_events(worker)) {
        edo__fiber_switch(&self->fiber, &worker->loop_fiber);
        return;
    }
    begin_turn(worker);
    switch_to_next(worker, self);
}

/* Makes only tail calls, and so saves no registers. */
EDO__INLINE void switch_away(struct edo__worker *worker, edo_task *self) {
    assert(worker == edo__this_worker);
    if (!ready_goes_first(worker) || !edo__task_started(edo__task_of(worker->ready))) {
        edo__fiber_switch(&self->fiber, &worker->loop_fiber);
    } else if (!turn_is_over(worker)) {
        switch_to_next(worker, self);
    } else if (worker->trim.turns_left > 0 && surely_no_events(worker)) {
        begin_turn(worker);
        switch_to_next(worker, self);
    } else {
        switch_between_turns(worker, self);
    }
}

static void switch_to_loop(struct edo__worker *worker, edo_task *self,
                           enum edo__switch_reason reason) {
    assert(worker == edo__this_worker);
    assert(!worker->prev_task);
    worker->prev_task = self;
    worker->switch_reason = reason;
    edo__fiber_switch(&self->fiber, &worker->loop_fiber);
}

static void park(void *context, edo_task *self) {
    assert(self == edo__current);
    struct edo__worker *worker = edo__sched_state_of(self)->worker;
    if (EDO__UNLIKELY(self->on_thread))
        edo__thread_park(context, self);
    else if (EDO__UNLIKELY(self->migratable))
        switch_to_loop(worker, self, EDO__PARKED);
    else
        switch_away(worker, self);
}

/* A task that yields may compute for long between yields, so I/O and timers get their chance before
 * it runs again. */
static void yield(void *context, edo_task *self) {
    if (EDO__UNLIKELY(self->on_thread)) return;
    struct edo__worker *worker = edo__sched_state_of(self)->worker;
    if (EDO__UNLIKELY(self->migratable)) {
        worker->steps_left = 0;
        switch_to_loop(worker, self, EDO__YIELDED);
        return;
    }
    append_ready(worker, self, edo__queue_pushed(&worker->stealable));
    if (!worker->first_yielder) worker->first_yielder = &edo__sched_state_of(self)->mailbox_node;
    switch_away(worker, self);
}

/* The calling thread's worker, if it belongs to the task's run. */
static struct edo__worker *local_worker(const edo_task *task) {
    struct edo__worker *worker = edo__this_worker;
    return worker && worker->scheduler == task->runtime->state ? worker : NULL;
}

EDO__OUTLINED void wake_migratable(edo_task *task) {
    struct edo__sched_state *sched_state = edo__sched_state_of(task);
    if (!arrives_second(task, WOKEN)) return;
    if (may_move(task) && local_worker(task))
        push_stealable(edo__this_worker, task);
    else
        edo__worker_post(sched_state->worker, &sched_state->worker->wakes,
                         &sched_state->mailbox_node);
}

static void wake(void *context, edo_task *task) {
    struct edo__sched_state *sched_state = edo__sched_state_of(task);
    if (EDO__UNLIKELY(task->on_thread))
        edo__thread_wake(context, task);
    else if (EDO__UNLIKELY(task->migratable))
        wake_migratable(task);
    else if (EDO__LIKELY(sched_state->worker == edo__this_worker))
        push_ready(sched_state->worker, task);
    else
        edo__worker_post(sched_state->worker, &sched_state->worker->wakes,
                         &sched_state->mailbox_node);
}

static int start(void *context, edo_task *task) {
    if (EDO__UNLIKELY(task->on_thread)) return edo__job_start(task);
    struct edo__worker *worker = local_worker(task);
    if (EDO__UNLIKELY(!worker)) {
        edo__scheduler_inject(task->runtime->state, task);
        return 0;
    }
    if (EDO__UNLIKELY(!edo__current)) { /* the root stays on the thread that called edo_run */
        edo__sched_state_of(task)->placed = true;
        push_ready(worker, task);
        return 0;
    }
    EDO__COUNTER_ADD(&worker->progress, 1); /* a burst of spawns is not a stall */
    push_stealable(worker, task);
    return 0;
}

const edo_task_provider edo__real_task = {
    .size = sizeof(edo_task_provider),
    .start = start,
    .park = park,
    .wake = wake,
    .yield = yield,
};
