/* edo_spawn_when: tasks that wait without a stack. */
#include "tests/support/dormant.h"
#include "tests/support/tasks.h"

#include "runtime/task/task.h"
#include "runtime/util/peek.h"

#include <stdio.h>

#define PAIR(a, b)                  \
    EDO_AUTO(edo_stream)(a) = NULL; \
    EDO_AUTO(edo_stream)(b) = NULL; \
    CHECK_OK(edo_unix_pair(&(a), &(b)))

static edo_task *start_when(edo_case only, edo_when_fn fn, void *arg) {
    edo_task *task = NULL;
    CHECK_OK(edo_spawn_when(&task, &only, 1, fn, arg, NULL));
    return task;
}

static edo_task *dormant(edo_task *task) {
    settle(task);
    CHECK(edo__is_dormant(task));
    /* It counts as waiting before it has linked its waiters, and gives its stack back after. */
    EDO_TIMEOUT(EDO_SEC(20));
    while (edo__peek_pointer((void *)&task->fiber.stack)) CHECK_OK(edo_sleep(EDO_US(20)));
    return task;
}

static int give_winner(void *arg, edo_case *cases, int winner) {
    return winner;
}

static int give_result(void *arg, edo_case *cases, int winner) {
    return winner < 0 ? winner : cases[winner].result;
}

static int again(void *calls, edo_case *cases, int winner) {
    ++*(atomic_int *)calls;
    return EDO_AGAIN;
}

static int echo(void *stream, edo_case *cases, int winner) {
    char byte = 0;
    ssize_t size = winner < 0 ? winner : edo_try_read(stream, &byte, 1);
    if (size <= 0) return (int)size;
    CHECK_OK(edo_write_all(stream, &byte, 1, NULL));
    return EDO_AGAIN;
}

static void ping(edo_stream *stream, char byte) {
    char answer = 0;
    CHECK_OK(edo_write_all(stream, &byte, 1, NULL));
    CHECK_OK(edo_read_exact(stream, &answer, 1, NULL));
    CHECK_EQ(answer, byte);
}

TEST(bad_arguments_spawn_nothing) {
    NEW(edo_joinset, set);
    edo_task *task = NULL;
    edo_case good = edo_on_never(), bad[] = {good, edo_on_readable(NULL)};
    CHECK_EQ(edo_spawn_when(&task, NULL, 1, give_winner, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_spawn_when(&task, &good, 0, give_winner, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_spawn_when(&task, &good, SIZE_MAX, give_winner, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_spawn_when(&task, bad, 2, give_winner, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_spawn_when(&task, &good, 1, NULL, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_joinset_spawn_when(NULL, &task, &good, 1, give_winner, NULL, NULL), -EINVAL);
    edo_spawn_options options[] = {{.arg_size = 1}, {.reserved = {1}}};
    for (size_t i = 0; i < COUNT(options); i++)
        CHECK_EQ(edo_joinset_spawn_when(set, &task, &good, 1, give_winner, NULL, &options[i]),
                 -EINVAL);
    CHECK(!task && edo_joinset_size(set) == 0);
}

TEST(each_kind_of_case_starts_the_task_which_learns_which) {
    enum { INPUT, ITEM, TOKEN, CLIENT, INSTANT, KINDS };
    for (int kind = 0; kind < KINDS; kind++) {
        PAIR(near, far);
        NEW(edo_chan, chan, sizeof(int), 0);
        NEW(edo_token, token, NULL);
        EDO_AUTO(edo_listener) listener = NULL;
        EDO_AUTO(edo_stream) accepted = NULL;
        EDO_AUTO(edo_stream) client = NULL;
        CHECK_OK(edo_tcp_listen(&listener, "127.0.0.1:0", NULL));
        int item = 0;
        edo_instant due = edo_after(kind == INSTANT ? EDO_MS(5) : EDO_SEC(1000));
        edo_case cases[] = {edo_on_readable(far), edo_on_recv(chan, &item), edo_on_cancelled(token),
                            edo_on_accept(&accepted, listener), edo_on_instant(due)};
        edo_task *task = NULL;
        CHECK_OK(edo_spawn_when(&task, cases, KINDS, give_winner, NULL, NULL));
        memset(cases, 0, sizeof cases);
        if (kind != INSTANT) dormant(task);

        char address[32];
        snprintf(address, sizeof address, "127.0.0.1:%d", edo_listener_port(listener));
        if (kind == INPUT) CHECK_OK(edo_write_all(near, "x", 1, NULL));
        if (kind == ITEM) CHECK_OK(edo_chan_try_send(chan, &(int){7}));
        if (kind == TOKEN) edo_token_cancel(token);
        if (kind == CLIENT) CHECK_OK(edo_tcp_connect(&client, address, NULL));
        CHECK_EQ(finish(task), kind);
        CHECK_EQ(item, kind == ITEM ? 7 : 0);
        CHECK_EQ(accepted != NULL, kind == CLIENT);
        CHECK_EQ(edo_now() >= due, kind == INSTANT);
        CHECK_EQ(edo_chan_try_send(chan, &item), -EAGAIN);
    }
}

TEST(a_case_that_is_ready_already_or_fails_starts_it_too) {
    PAIR(near, far);
    NEW(edo_chan, chan, 0, 0);
    CHECK_OK(finish(start_when(edo_on_instant(0), give_result, NULL)));
    CHECK_OK(finish(start_when(edo_on_writable(far), give_result, NULL)));
    edo_task *reading = dormant(start_when(edo_on_readable(far), give_result, NULL));
    edo_task *receiving = dormant(start_when(edo_on_recv(chan, NULL), give_result, NULL));
    edo_stream_close(far);
    edo_chan_close(chan);
    CHECK_EQ(finish(reading), -EBADF);
    CHECK_EQ(finish(receiving), -EPIPE);
    CHECK_EQ(finish(start_when(edo_on_readable(far), give_result, NULL)), -EBADF);
    CHECK_EQ(edo_read(near, (char[1]){0}, 1), 0);
}

TEST(many_hold_no_stack_before_or_between_their_calls, .seeds = 5) {
    edo_stream *near[64], *far[64];
    NEW(edo_joinset, set);
    for (size_t i = 0; i < COUNT(near); i++) {
        CHECK_OK(edo_unix_pair(&near[i], &far[i]));
        edo_case input = edo_on_readable(far[i]);
        edo_spawn_options options = {.migratable = i % 2, .stack_size = i % 3 ? 0 : 64 << 10};
        CHECK_OK(edo_joinset_spawn_when(set, NULL, &input, 1, echo, far[i], &options));
    }
    for (char round = 0; round < 3; round++) {
        await_stacks(1 + (uint64_t)edo_worker_count()); /* the migratable ones have their keepers */
        for (size_t i = 0; i < COUNT(near); i++) ping(near[i], round);
    }
    CHECK_EQ(edo_joinset_size(set), COUNT(near));
    CHECK_EQ(edo_joinset_try_next(set, NULL), -EAGAIN);
    for (size_t i = 0; i < COUNT(near); i++) {
        edo_joined joined;
        edo_stream_unref(near[i]);
        CHECK_OK(edo_joinset_next(set, &joined));
        CHECK_OK(joined.result);
        edo_stream_unref(far[i]);
    }
}

struct ticker {
    uint64_t id;
    edo_instant due;
    int calls;
    atomic_int *destroyed;
};

static void count_destruction(void *ticker) {
    CHECK_EQ(((struct ticker *)ticker)->calls, 4);
    ++*((struct ticker *)ticker)->destroyed;
}

static int tick(void *arg, edo_case *cases, int winner) {
    static const edo_local key = {.destroy = count_destruction};
    struct ticker *ticker = arg;
    CHECK_OK(winner);
    CHECK_GE(edo_now(), ticker->due);
    CHECK_EQ(edo_deadline(), EDO_FOREVER);
    if (ticker->calls++ == 0) {
        ticker->id = edo_task_id(edo_task_current());
        CHECK_OK(edo_local_set(&key, ticker));
    }
    CHECK_EQ(edo_task_id(edo_task_current()), ticker->id);
    CHECK(edo_local_get(&key) == ticker);
    ticker->due = edo_after((edo_duration)edo_random_range(0, 3) * EDO_MS(1));
    cases[0] = edo_on_instant(ticker->due);
    (void)edo_scope_deadline(ticker->due);
    return ticker->calls < 4 ? EDO_AGAIN : 9;
}

TEST(it_stays_one_task_with_its_locals_and_its_copy_of_arg_and_may_change_its_cases) {
    atomic_int destroyed = 0;
    edo_task *tasks[20];
    for (size_t i = 0; i < COUNT(tasks); i++) {
        struct ticker ticker = {.due = edo_after(EDO_US(100)), .destroyed = &destroyed};
        edo_case first = edo_on_instant(ticker.due);
        CHECK_OK(edo_spawn_when(&tasks[i], &first, 1, tick, &ticker,
                                &(edo_spawn_options){.arg_size = sizeof ticker}));
    }
    for (size_t i = 0; i < COUNT(tasks); i++) CHECK_EQ(finish(tasks[i]), 9);
    CHECK_EQ(destroyed, COUNT(tasks));
}

TEST(an_early_instant_is_not_kept_waiting_by_a_late_one) {
    edo_task *late =
        dormant(start_when(edo_on_instant(edo_after(EDO_SEC(1000))), give_winner, NULL));
    CHECK_OK(finish(start_when(edo_on_instant(edo_after(EDO_MS(2))), give_winner, NULL)));
    CHECK_EQ(cancel(late), -ECANCELED);
}

TEST(an_abort_at_any_moment_gives_one_last_call_and_consumes_nothing, .seeds = 100) {
    PAIR(near, far);
    NEW(edo_chan, chan, 0, 1);
    for (int turns = 0; turns < 8; turns++) {
        atomic_int calls = 0;
        edo_task *task = NULL;
        edo_case cases[] = {edo_on_readable(far), edo_on_recv(chan, NULL)};
        CHECK_OK(edo_spawn_when(&task, cases, 1 + (size_t)turns % 2, again, &calls, NULL));
        for (int i = 0; i < turns; i++) CHECK_OK(edo_yield());
        CHECK_EQ(cancel(task), -ECANCELED);
        CHECK_EQ(calls, 1);
        CHECK_OK(edo_chan_try_send(chan, NULL));
        CHECK_OK(edo_chan_try_recv(chan, NULL));
    }
}

struct sum {
    int item;
    long total;
    edo_stream *stream;
};

static int add_up(void *arg, edo_case *cases, int winner) {
    struct sum *sum = arg;
    if (winner == 0 && cases[0].result == -EPIPE) return 0;
    if (winner == 0) sum->total += sum->item;
    if (winner == 1) CHECK_EQ(echo(sum->stream, cases, winner), EDO_AGAIN);
    if (winner == 2) cases[2] = edo_on_instant(edo_after(EDO_US(30)));
    return EDO_AGAIN;
}

enum { ITEMS = SIMULATED ? 30 : 3000 };

static int send_items(void *chan) {
    for (int i = 1; i <= ITEMS; i++) CHECK_OK(edo_chan_send(chan, &i));
    return 0;
}

TEST(nothing_is_lost_when_tasks_jobs_sockets_and_timers_compete_to_start_it) {
    PAIR(near, far);
    NEW(edo_chan, chan, sizeof(int), 0);
    struct sum sum = {.stream = far};
    edo_case cases[] = {edo_on_recv(chan, &sum.item), edo_on_readable(far), edo_on_instant(0)};
    edo_task *task = NULL, *senders[RUNNERS];
    CHECK_OK(edo_spawn_when(&task, cases, COUNT(cases), add_up, &sum, NULL));
    for (int i = 0; i < RUNNERS; i++) senders[i] = start_as((enum runner)i, send_items, chan);
    for (int i = 0; i < ITEMS; i++) ping(near, (char)i);
    for (int i = 0; i < RUNNERS; i++) CHECK_OK(finish(senders[i]));
    edo_chan_close(chan);
    CHECK_OK(finish(task));
    CHECK_EQ(sum.total, (long)RUNNERS * ITEMS * (ITEMS + 1) / 2);
}

static int until_all_have_won(void *seen, edo_case *cases, int winner) {
    CHECK_GE(winner, 0);
    *(unsigned *)seen |= 1U << winner;
    return *(unsigned *)seen == 3 ? 0 : EDO_AGAIN;
}

TEST(a_case_that_is_always_ready_starves_no_other) {
    PAIR(near, far);
    NEW(edo_token, token, NULL);
    edo_token_cancel(token);
    edo_case others[] = {edo_on_writable(near), edo_on_cancelled(token), edo_on_instant(0)};
    for (size_t i = 0; i < COUNT(others); i++) {
        edo_case cases[] = {edo_on_writable(far), others[i]};
        edo_task *task = NULL;
        unsigned seen = 0;
        CHECK_OK(edo_spawn_when(&task, cases, 2, until_all_have_won, &seen, NULL));
        EDO_TIMEOUT(EDO_SEC(10));
        CHECK_OK(edo_join(task, NULL));
        edo_task_unref(task);
    }
}

static int unlock(void *mutex, edo_case *cases, int winner) {
    CHECK_OK(winner);
    edo_mutex_unlock(mutex);
    return cases->result;
}

TEST(it_is_given_a_lock_in_its_turn) {
    NEW(edo_mutex, mutex);
    CHECK_OK(edo_mutex_lock(mutex));
    edo_task *task = dormant(start_when(edo_on_lock(mutex), unlock, mutex));
    edo_mutex_unlock(mutex);
    CHECK_OK(edo_mutex_lock(mutex));
    CHECK_OK(finish(task));
    edo_mutex_unlock(mutex);
}

static int stay(void *index, edo_case *cases, int winner) {
    CHECK_EQ(edo_worker_index(), *(int *)index);
    return winner < 0 ? winner : cases->result < 0 ? 0 : EDO_AGAIN;
}

TEST(each_call_is_on_the_worker_that_the_options_name) {
    NEW(edo_chan, chan, 0, 0);
    NEW(edo_joinset, set);
    edo_case item = edo_on_recv(chan, NULL);
    for (int i = 0; i < edo_worker_count(); i++) {
        edo_spawn_options options = {.arg_size = sizeof i, .worker = EDO_WORKER(i)};
        CHECK_OK(edo_joinset_spawn_when(set, NULL, &item, 1, stay, &i, &options));
    }
    for (int i = 0; i < 40; i++) CHECK_OK(edo_chan_send(chan, NULL));
    edo_chan_close(chan);
    for (edo_joined joined; edo_joinset_next(set, &joined) == 0;) CHECK_OK(joined.result);
}

/* ---- Whole runs ---- */

static int compete(void *arg) {
    nothing_is_lost_when_tasks_jobs_sockets_and_timers_compete_to_start_it();
    return 0;
}

PLAIN_TEST(nothing_is_lost_in_a_run_whose_tasks_are_migratable) {
    CHECK_OK(edo_run(compete, NULL, &(edo_options){.workers = 3, .migratable = true}));
}

static atomic_int last_calls;

static int clean_up(void *stream, edo_case *cases, int winner) {
    CHECK_EQ(winner, -ECANCELED);
    edo_stream_unref(stream);
    last_calls++;
    return 0;
}

static int leave_some_behind(void *arg) {
    for (int i = 0; i < 8; i++) {
        edo_stream *ends[2];
        CHECK_OK(edo_unix_pair(&ends[0], &ends[1]));
        CHECK_OK(edo_stream_set_buffers(ends[0], 1, 1));
        while (edo_try_write(ends[0], (char[1024]){0}, 1024) > 0) {
        }
        edo_task *task = start_when(edo_on_writable(ends[0]), clean_up, ends[0]);
        edo_task_unref(i < 4 ? dormant(task) : task);
        ((edo_stream **)arg)[i] = ends[1];
    }
    return 0;
}

PLAIN_TEST(the_end_of_the_run_calls_each_once) {
    edo_stream *peers[8];
    CHECK_OK(edo_run(leave_some_behind, (void *)peers, &(edo_options){.workers = 2}));
    CHECK_EQ(last_calls, COUNT(peers));
    for (size_t i = 0; i < COUNT(peers); i++) edo_stream_unref(peers[i]);
}

static edo_task_provider scheduler;
static edo_network_provider network;
static atomic_bool refuses_starts, fails_polls;
static atomic_int refusals;

static int start_or_refuse(void *context, edo_task *task) {
    if (!refuses_starts) return scheduler.start(scheduler.context, task);
    refusals++;
    return -ENOMEM;
}

static ssize_t poll_or_fail(void *context, edo_op *op, int socket, short events) {
    return fails_polls ? -ENOSPC : network.poll(network.context, op, socket, events);
}

static void wrap(edo_providers *providers, void *arg) {
    scheduler = *providers->task;
    network = *providers->network;
    providers->task->start = start_or_refuse;
    providers->network->poll = poll_or_fail;
}

static int run_short(void *arg) {
    NEW(edo_token, token, NULL);
    edo_task *tasks[3];
    /* No keeper can be started for the first, which therefore keeps its stack. */
    tasks[0] = start_when(edo_on_cancelled(token), give_winner, NULL);
    refuses_starts = true;
    settle(tasks[0]);
    CHECK(refusals == 1 && !edo__is_dormant(tasks[0]));
    refuses_starts = false;
    for (int i = 1; i < 3; i++)
        tasks[i] = dormant(start_when(edo_on_cancelled(token), give_winner, NULL));
    refuses_starts = true;
    edo_token_cancel(token);
    CHECK_OK(finish(tasks[0]));
    while (refusals < 4) CHECK_OK(edo_sleep(EDO_MS(1)));
    CHECK(!edo_task_finished(tasks[1]) && !edo_task_finished(tasks[2]));
    refuses_starts = false;
    for (int i = 1; i < 3; i++) CHECK_OK(finish(tasks[i]));

    PAIR(near, far);
    fails_polls = true;
    CHECK_EQ(finish(start_when(edo_on_readable(far), give_result, NULL)), -ENOSPC);
    return 0;
}

PLAIN_TEST(a_shortage_only_puts_the_call_off_and_a_poll_that_fails_is_the_result) {
    CHECK_OK(edo_run(run_short, NULL, &(edo_options){.workers = 1, .wrap_providers = wrap}));
}

static int go_deep(void *calls, edo_case *cases, int winner) {
    volatile char frame[40000];
    for (size_t i = 0; *(int *)calls == 0 && i < sizeof frame; i++) frame[i] = 1;
    cases[0] = edo_on_never();
    return ++*(int *)calls == 1 ? EDO_AGAIN : frame[0];
}

static int measure(void *arg) {
    int calls = 0;
    edo_task *task = dormant(start_when(edo_on_instant(0), go_deep, &calls));
    EDO_AUTO(edo_runtime) runtime = NULL;
    edo_stack_mark mark;
    CHECK_OK(edo_runtime_get(&runtime));
    CHECK_OK(edo_runtime_stack_mark(runtime, &mark));
    CHECK_EQ(mark.task_id, edo_task_id(task));
    CHECK_GE(mark.used, 40000);
    (void)cancel(task);
    return 0;
}

PLAIN_TEST(a_stack_that_was_given_back_counts_for_the_runs_mark) {
    CHECK_OK(edo_run(measure, NULL, &(edo_options){.workers = 1, .stack_marks = true}));
}

#ifdef SIM
struct shared {
    edo_chan *chan;
    edo_task *task;
};

static int lie_in_wait(void *arg) {
    struct shared *shared = arg;
    PAIR(near, far);
    edo_case cases[] = {edo_on_recv(shared->chan, NULL), edo_on_readable(far),
                        edo_on_instant(edo_after(EDO_SEC(5)))};
    CHECK_OK(edo_spawn_when(&shared->task, cases, 3, give_winner, NULL, NULL));
    return edo_join(shared->task, NULL);
}

TEST(a_crash_takes_it_at_any_stage_and_the_next_boot_has_a_keeper_of_its_own, .seeds = 100) {
    NEW(edo_chan, chan, 0, 0);
    struct shared shared = {.chan = chan};
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(
        &node, &(edo_node_options){.name = "host", .main = lie_in_wait, .arg = &shared}));
    for (int turns = -1; turns < 4; turns++) {
        CHECK_OK(edo_sleep(EDO_SEC(1)));
        CHECK(edo__is_dormant(shared.task));
        if (turns >= 0) CHECK_OK(edo_chan_try_send(chan, NULL));
        for (int i = 0; i < turns; i++) CHECK_OK(edo_yield());
        bool had_finished = edo_task_finished(shared.task);
        edo_sim_kill(node);
        if (!had_finished) CHECK(edo_task_finished(shared.task));
        if (turns < 0) CHECK_EQ(edo_join(shared.task, NULL), -EOWNERDEAD);
        edo_task_unref(shared.task);
        CHECK_EQ(edo_chan_try_send(chan, NULL), -EAGAIN);
        edo_sim_restart(node);
    }
    int result = 1;
    CHECK_OK(edo_sim_node_wait(node, &result));
    CHECK_OK(result);
    CHECK_EQ(finish(shared.task), 2);
}

static int await_the_end_of(void *task, edo_case *cases, int winner) {
    *cases = edo_on_finished(task);
    return EDO_AGAIN;
}

/* The dormant task is the one that closes the cycle. */
static int join_what_waits_for_me(void *arg) {
    edo_task *task = NULL;
    edo_case later = edo_on_instant(edo_after(EDO_SEC(1)));
    CHECK_OK(edo_spawn_when(&task, &later, 1, await_the_end_of, edo_task_current(),
                            &(edo_spawn_options){.name = "heir"}));
    edo_task_unref(start(sleep_forever, NULL));
    return finish(task);
}

static int join_what_never_starts(void *arg) {
    return finish(start_when(edo_on_never(), give_winner, NULL));
}

PLAIN_TEST(a_deadlock_report_has_it) {
    edo_sim_options options = {.seeds = 5};
    expect_failure(join_what_waits_for_me, NULL, options, EDO_SIM_DEADLOCK, "a cycle of waits");
    expect_failure(join_what_waits_for_me, NULL, options, EDO_SIM_DEADLOCK,
                   "task 2 \"heir\" on node test waits for the end of task 1");
    expect_failure(join_what_never_starts, NULL, options, EDO_SIM_DEADLOCK,
                   "task 2 on node test waits for a select with every case off");
}
#endif
