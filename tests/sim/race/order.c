/* What each of edo's calls orders: a right program passes, and its nearest wrong one is reported.
 */
#include "runtime/debug/symbols.h"
#include "tests/support/harness.h"

#include <sys/socket.h>
#include <unistd.h>

#define MOMENT EDO_MS(100)

/* Which program of a pair runs. With `waits`, the reader gets to its call first. */
static bool right, waits;

static volatile int shared;
static char bytes[8];

/* One of each, for whichever test wants it. */
static edo_chan *chan, *rendezvous, *full, *unbounded, *oneshot;
static edo_broadcast *broadcast;
static edo_subscriber *subscriber;
static edo_watch *watch;
static edo_watcher *watcher;
static edo_mutex *mutex;
static edo_cond *cond;
static edo_rwlock *rwlock;
static edo_semaphore *semaphore;
static edo_notify *notify;
static edo_token *parent, *token;
static edo_barrier *barrier;
static edo_waitgroup *group;
static edo_once *once;
static edo_joinset *set;
static edo_listener *listener;
static edo_stream *near, *far;
static edo_udp *udp;
static edo_task *second_task;

#define ITEM (&(int){0})

static void make_objects(void) {
    CHECK_OK(edo_chan_new(&chan, sizeof(int), 4));
    CHECK_OK(edo_chan_new(&rendezvous, sizeof(int), 0));
    CHECK_OK(edo_chan_new(&full, sizeof(int), 1));
    CHECK_OK(edo_chan_send(full, ITEM));
    CHECK_OK(edo_chan_new(&unbounded, sizeof(int), EDO_UNBOUNDED));
    CHECK_OK(edo_oneshot_new(&oneshot, sizeof(int)));
    CHECK_OK(edo_broadcast_new(&broadcast, sizeof(int), 4, NULL));
    CHECK_OK(edo_broadcast_subscribe(&subscriber, broadcast));
    CHECK_OK(edo_watch_new(&watch, sizeof(int), ITEM, NULL));
    CHECK_OK(edo_watch_subscribe(&watcher, watch));
    CHECK_OK(edo_mutex_new(&mutex));
    CHECK_OK(edo_cond_new(&cond));
    CHECK_OK(edo_rwlock_new(&rwlock));
    CHECK_OK(edo_semaphore_new(&semaphore, 0));
    CHECK_OK(edo_notify_new(&notify));
    CHECK_OK(edo_token_new(&parent, NULL));
    CHECK_OK(edo_token_new(&token, parent));
    CHECK_OK(edo_barrier_new(&barrier, 2));
    CHECK_OK(edo_waitgroup_new(&group));
    CHECK_OK(edo_waitgroup_add(group, 1));
    CHECK_OK(edo_once_new(&once));
    CHECK_OK(edo_joinset_new(&set));
}

/* Time orders nothing. */
static void pause_for(int moments) {
    EDO_SHIELD();
    CHECK_OK(edo_sleep(moments * MOMENT));
}

static int call(void *fn) {
    ((void (*)(void))fn)();
    return 0;
}

static edo_task *spawn(void (*fn)(void)) {
    edo_task *task = NULL;
    CHECK_OK(edo_spawn(&task, call, (void *)fn, NULL));
    return task;
}

static int select_one(edo_case only) {
    edo_case cases[] = {edo_on_never(), only};
    CHECK_EQ(edo_select(cases, COUNT(cases)), 1);
    return cases[1].result;
}

static int give_result(void *arg, edo_case *cases, int winner) {
    return winner < 0 ? winner : cases[winner].result;
}

/* The same in a dormant task, which it joins. */
static void select_dormant(edo_case only) {
    edo_task *task = NULL;
    CHECK_OK(edo_spawn_when(&task, &only, 1, give_result, NULL, NULL));
    CHECK_OK(edo_join(task, NULL));
}

struct pair {
    void (*prepare)(void);
    void (*first)(void);
    void (*second)(void);
};

static int run_pair(void *arg) {
    const struct pair *pair = arg;
    make_objects();
    pair->prepare();
    second_task = spawn(pair->second);
    edo_task *first_task = spawn(pair->first);
    CHECK_OK(edo_join(first_task, NULL));
    return edo_join(second_task, NULL);
}

/* Or every test's process would read the debug information for its report. */
__attribute__((constructor)) static void read_symbols(void) {
    edo__symbolize((uintptr_t)run_pair, (struct edo__location[EDO__MAX_INLINED]){0});
    edo__symbolize((uintptr_t)edo_run, (struct edo__location[EDO__MAX_INLINED]){0});
}

/* The wrong program fails its first seed, whatever the schedule. */
static void check_pair(const struct pair *pair, const char *part) {
    right = true;
    expect_pass(run_pair, (void *)pair, (edo_sim_options){.seeds = 3, .workers = 3});
    right = false;
    edo_sim_report report =
        expect_failure(run_pair, (void *)pair, (edo_sim_options){.workers = 3}, EDO_SIM_RACE, part);
    CHECK_EQ(report.seeds_run, 1);
}

/* The statements of a preparation and of two tasks. They differ by `right`, and the report of the
 * wrong ones has `part` in it. */
#define PAIR(name, part, preparation, first, second, both_timings)        \
    FUNCTION(prepare_, preparation)                                       \
    FUNCTION(first_, first)                                               \
    FUNCTION(second_, second)                                             \
    PLAIN_TEST(name) {                                                    \
        struct pair pair = {HERE(prepare_), HERE(first_), HERE(second_)}; \
        for (int timing = 0; timing <= (both_timings); timing++) {        \
            waits = timing == 0;                                          \
            check_pair(&pair, part);                                      \
        }                                                                 \
    }
#define HERE(prefix) EDO__NAME(prefix, __LINE__)
#define FUNCTION(prefix, statements) \
    static void HERE(prefix)(void) { \
        STATEMENTS statements;       \
    }
#define STATEMENTS(...) __VA_ARGS__
#define RACE(name, part, preparation, first, second) PAIR(name, part, preparation, first, second, 0)

/* One task writes and then signals, or wrongly signals and then writes. The other awaits that and
 * reads. Either may come first, except for an EDGE_TO_WAITER. */
#define EDGE_WITH(name, preparation, signal, await, both_timings)                              \
    PAIR(name, "variable shared", preparation,                                                 \
         (pause_for(waits); if (right) shared = 1; STATEMENTS signal; if (!right) shared = 1), \
         (pause_for(!waits); STATEMENTS await; pause_for(5); CHECK_EQ(shared, 1)), both_timings)
#define EDGE(name, preparation, signal, await) EDGE_WITH(name, preparation, signal, await, 1)
#define EDGE_TO_WAITER(name, preparation, signal, await) \
    EDGE_WITH(name, preparation, signal, await, 0)
/* For a call that only asks. */
#define UNTIL(condition) \
    while (!(condition)) pause_for(1)

static void connect_tcp(void) {
    CHECK_OK(edo_tcp_listen(&listener, "127.0.0.1:80", NULL));
    CHECK_OK(edo_tcp_connect(&near, "127.0.0.1:80", NULL));
    CHECK_OK(edo_accept(&far, listener));
}

static void put(edo_stream *stream) {
    CHECK_OK(edo_write_all(stream, "x", 1, NULL));
}

static ssize_t get(edo_stream *stream) {
    return edo_read(stream, (char[1]){0}, 1);
}

static void nothing(void) {}

static int write_shared(void *arg) {
    shared = 1;
    return 0;
}

static int write_shared_and_fail(void *arg) {
    shared++;
    return -EIO;
}

/* clang-format off */

/* ---- Channels ---- */

EDGE(a_receive_comes_after_the_send, (), (edo_chan_send(chan, ITEM)), (edo_chan_recv(chan, ITEM)))
EDGE(so_it_does_in_an_unbounded_channel_and_without_waiting, (),
     (edo_chan_try_send(unbounded, ITEM)), (UNTIL(edo_chan_try_recv(unbounded, ITEM) == 0)))
EDGE(and_in_a_select, (), (select_one(edo_on_send(rendezvous, ITEM))),
     (select_one(edo_on_recv(rendezvous, ITEM))))
EDGE(and_in_a_dormant_task, (), (select_dormant(edo_on_send(rendezvous, ITEM))),
     (select_dormant(edo_on_recv(rendezvous, ITEM))))
RACE(a_keeper_orders_nothing_between_its_tasks, "variable shared", (),
     (shared = 1; select_dormant(edo_on_instant(edo_after(MOMENT))); if (right) edo_notify_one(notify)),
     (select_dormant(edo_on_instant(edo_after(2 * MOMENT))); if (right) edo_notify_wait(notify);
      (void)shared))
EDGE(and_in_a_batch, (), (edo_chan_send_many(chan, (int[3]){0}, 3)),
     (CHECK_GE(edo_chan_recv_many(chan, (int[4]){0}, 4), 1)))
EDGE(a_rendezvous_orders_the_receiver_before_the_sender_too, (), (edo_chan_recv(rendezvous, ITEM)),
     (edo_chan_send(rendezvous, ITEM)))
EDGE(a_send_comes_after_the_receive_that_made_its_room, (), (edo_chan_recv(full, ITEM)),
     (edo_chan_send(full, ITEM)))
EDGE(the_end_of_a_channel_comes_after_its_close, (), (edo_chan_close(chan)),
     (CHECK_EQ(edo_chan_recv(chan, ITEM), -EPIPE)))
EDGE(a_oneshot_is_closed_by_its_send, (), (edo_chan_send(oneshot, ITEM)),
     (edo_chan_wait_closed(oneshot)))
EDGE(a_channel_that_says_it_is_closed_comes_after_the_close, (), (edo_chan_close(chan)),
     (UNTIL(edo_chan_closed(chan))))

static edo_sender *senders[2];
EDGE(the_close_by_the_last_sender_comes_after_all_of_them,
     (senders[0] = edo_chan_sender(chan); senders[1] = edo_chan_sender(chan)),
     (edo_sender_unref(senders[0])),
     (pause_for(2); edo_sender_unref(senders[1]); select_one(edo_on_closed(chan))))

RACE(a_later_send_does_not_hide_a_use_after_send, "variable shared", (),
     (edo_chan_send(chan, ITEM); shared = 1; edo_chan_send(chan, ITEM)),
     (pause_for(1); edo_chan_recv(chan, ITEM); if (right) edo_chan_recv(chan, ITEM); (void)shared))
RACE(a_send_with_room_to_spare_comes_after_no_receive, "variable shared",
     (edo_chan_send(chan, ITEM)),
     (shared = 1; edo_chan_recv(chan, ITEM)),
     (pause_for(1); edo_chan_send_many(chan, (int[4]){0}, right ? 4 : 3); (void)shared))
RACE(a_send_that_fails_orders_nothing, "variable shared", (),
     (shared = 1; CHECK_EQ(edo_chan_try_send(right ? chan : full, ITEM), right ? 0 : -EAGAIN)),
     (pause_for(1); edo_chan_recv(right ? chan : full, ITEM); (void)shared))
RACE(a_select_is_ordered_only_by_the_case_that_won, "variable shared",
     (edo_chan_send(unbounded, ITEM)),
     (shared = 1; edo_chan_send(chan, ITEM)),
     (pause_for(1);
      edo_case cases[] = {edo_on_recv(right ? chan : unbounded, ITEM), edo_on_recv(chan, ITEM)};
      edo_select_biased(cases, COUNT(cases));
      (void)shared))

static void write_and_send(void) {
    pause_for(1);
    shared = 1;
    edo_chan_send(rendezvous, ITEM);
}

RACE(waiting_senders_keep_their_own_order, "variable shared", (spawn(write_and_send)),
     (edo_chan_send(rendezvous, ITEM)),
     (pause_for(2); edo_chan_recv_many(rendezvous, (int[2]){0}, right ? 2 : 1); (void)shared))

/* ---- Broadcasts and watches ---- */

EDGE(a_subscriber_comes_after_the_send, (), (edo_broadcast_send(broadcast, ITEM)),
     (select_one(edo_on_broadcast(subscriber, ITEM))))
EDGE(a_watcher_comes_after_the_send, (), (edo_watch_send(watch, ITEM)),
     (edo_watcher_recv(watcher, ITEM)))
EDGE(a_watched_value_comes_after_its_send, (), (edo_watch_send(watch, &(int){7})),
     (for (int value = 0; edo_watch_get(watch, &value) == 0 && value != 7;) pause_for(1)))
EDGE(the_end_of_a_broadcast_comes_after_its_last_unref, (), (edo_broadcast_unref(broadcast)),
     (CHECK_EQ(edo_subscriber_recv(subscriber, ITEM), -EPIPE)))
RACE(a_later_broadcast_does_not_hide_a_use_after_send, "variable shared", (),
     (edo_broadcast_send(broadcast, ITEM); shared = 1; edo_broadcast_send(broadcast, ITEM)),
     (pause_for(1);
      for (int i = 0; i <= right; i++) edo_subscriber_recv(subscriber, ITEM);
      (void)shared))

static void count_up(void *item) {
    shared++;
}

static void get_watched(void) {
    edo_watch_get(watch, ITEM);
}

RACE(retain_and_destroy_are_ordered_by_the_channel, "variable shared",
     (edo_watch_new(&watch, sizeof(int), ITEM,
                    &(edo_share_options){.retain = count_up, .destroy = count_up});
      spawn(get_watched)),
     (pause_for(1); get_watched(); if (!right) shared++),
     (pause_for(2); edo_watch_send(watch, ITEM)))

/* ---- Locks ---- */

EDGE(a_lock_comes_after_the_unlock, (CHECK_OK(edo_mutex_lock(mutex))), (edo_mutex_unlock(mutex)),
     (EDO_AUTO(edo_mutex_guard) guard = NULL; CHECK_OK(edo_mutex_hold(&guard, mutex))))
EDGE(also_in_a_select, (CHECK_OK(edo_mutex_lock(mutex))), (edo_mutex_unlock(mutex)),
     (select_one(edo_on_lock(mutex))))
RACE(a_lock_that_fails_orders_nothing, "variable shared", (CHECK_OK(edo_mutex_lock(mutex))),
     (shared = 1; edo_mutex_unlock(mutex); if (!right) CHECK_OK(edo_mutex_lock(mutex))),
     (pause_for(1); CHECK_EQ(edo_mutex_try_lock(mutex), right ? 0 : -EAGAIN); (void)shared))
EDGE_TO_WAITER(a_wait_on_a_condition_comes_after_its_signal, (), (edo_cond_signal(cond)),
     (CHECK_OK(edo_mutex_lock(mutex)); edo_cond_wait(cond, mutex)))
RACE(and_gives_up_and_takes_back_its_mutex, "variable shared", (),
     (CHECK_OK(edo_mutex_lock(mutex)); shared++; EDO_TIMEOUT(2 * MOMENT);
      CHECK_EQ(edo_cond_wait(cond, mutex), -ETIME); shared++),
     (pause_for(1); if (right) CHECK_OK(edo_mutex_lock(mutex)); shared++; edo_mutex_unlock(mutex)))
EDGE(a_reader_comes_after_a_writer, (CHECK_OK(edo_rwlock_write(rwlock))),
     (edo_rwlock_unlock(rwlock)), (CHECK_OK(edo_rwlock_read(rwlock))))
EDGE(and_after_a_downgrade, (CHECK_OK(edo_rwlock_write(rwlock))), (edo_rwlock_downgrade(rwlock)),
     (select_one(edo_on_read_lock(rwlock))))
RACE(a_writer_comes_after_a_reader_and_a_reader_does_not, "variable shared", (),
     (CHECK_OK(edo_rwlock_read(rwlock)); shared++; edo_rwlock_unlock(rwlock)),
     (pause_for(1); CHECK_OK((right ? edo_rwlock_write : edo_rwlock_read)(rwlock)); shared++))

static edo_file *files[2];
EDGE(a_file_lock_comes_after_the_unlock,
     (for (int i = 0; i < 2; i++) CHECK_OK(edo_file_open(&files[i], "f", O_CREAT | O_RDWR, 0600));
      CHECK_OK(edo_file_lock(files[0], EDO_LOCK_EXCLUSIVE))),
     (edo_file_unref(files[0])), (CHECK_OK(edo_file_lock(files[1], EDO_LOCK_EXCLUSIVE))))

/* ---- Other ways to coordinate ---- */

EDGE(permits_come_after_their_release, (), (edo_semaphore_release(semaphore, 1)),
     (CHECK_OK(edo_semaphore_acquire(semaphore, 1))))
EDGE(a_closed_semaphore_comes_after_its_close, (), (edo_semaphore_close(semaphore)),
     (CHECK_EQ(edo_semaphore_acquire(semaphore, 1), -EPIPE)))
EDGE(a_notified_task_comes_after_the_notifier, (), (edo_notify_one(notify)),
     (edo_notify_wait(notify)))
EDGE(a_round_comes_after_its_notification, (), (edo_notify_all(notify)),
     (edo_notify_wait_since(notify, 0)))
EDGE(also_if_it_is_only_read, (), (edo_notify_all(notify)), (UNTIL(edo_notify_round(notify))))
RACE(a_later_notification_does_not_order_the_task_that_was_woken, "variable shared", (),
     (pause_for(1); edo_notify_one(notify); shared = 1; edo_notify_one(notify)),
     (for (int i = 0; i <= right; i++) edo_notify_wait(notify); pause_for(1); (void)shared))
EDGE(a_token_comes_after_the_cancel_of_its_parent, (), (edo_token_cancel(parent)),
     (edo_token_wait(token)))
EDGE(also_if_it_is_only_asked, (), (edo_token_cancel(token)), (UNTIL(edo_token_cancelled(token))))
RACE(a_second_cancel_orders_nothing, "variable shared", (if (!right) edo_token_cancel(token)),
     (shared = 1; edo_token_cancel(parent); edo_token_cancel(token)),
     (pause_for(1); edo_token_wait(token); (void)shared))
EDGE(a_barrier_orders_all_arrivals_before_all_departures, (), (edo_barrier_wait(barrier)),
     (edo_barrier_wait(barrier)))
RACE(the_next_round_of_a_barrier_does_not_order_this_one, "variable shared", (),
     (pause_for(1); edo_barrier_wait(barrier); shared = 1; edo_barrier_wait(barrier)),
     (edo_barrier_wait(barrier); if (!right) (void)shared; edo_barrier_wait(barrier); (void)shared))
RACE(an_aborted_wait_that_the_barrier_has_counted_is_ordered_too, "variable shared", (),
     (pause_for(1); edo_abort(second_task); if (!right) pause_for(1); EDO_TIMEOUT(MOMENT);
      if (edo_barrier_wait(barrier) == 1 || !right) (void)shared),
     (shared = 1; edo_barrier_wait(barrier)))
EDGE(a_wait_group_comes_after_all_its_work, (), (edo_waitgroup_done(group)),
     (edo_waitgroup_wait(group)))
EDGE(also_if_it_is_only_counted, (), (edo_waitgroup_done(group)),
     (UNTIL(edo_waitgroup_count(group) == 0)))
RACE(a_once_comes_after_its_function, "variable shared", (),
     (edo_once_call(once, write_shared, NULL); if (!right) shared = 2),
     (pause_for(1); edo_once_call(once, write_shared, NULL); (void)shared))
RACE(and_after_those_that_failed, "variable shared", (),
     (edo_once_call(once, write_shared_and_fail, NULL)),
     (pause_for(1); if (right) edo_once_call(once, write_shared, NULL);
      CHECK_EQ(edo_once_finished(once), right); (void)shared))

/* ---- Tasks ---- */

static void write_soon(void) {
    pause_for(1);
    shared = 1;
}

static edo_task *writing;
RACE(a_join_comes_after_the_task, "variable shared", (writing = spawn(write_soon)), (),
     (pause_for(2); if (right) edo_join(writing, NULL); (void)shared))
RACE(so_does_a_select_on_its_end, "variable shared", (writing = spawn(write_soon)), (),
     (if (right) select_one(edo_on_finished(writing)); pause_for(2); (void)shared))
RACE(and_seeing_that_it_has_finished, "variable shared", (writing = spawn(write_soon)), (),
     (pause_for(2 * right); CHECK_EQ(edo_task_finished(writing), right); pause_for(2); (void)shared))
RACE(the_last_unref_of_a_task_is_no_join, "variable shared", (writing = spawn(write_soon)), (),
     (pause_for(2); if (right) edo_abort_and_join(writing); edo_task_unref(writing); (void)shared))
EDGE(a_cancelled_call_comes_after_the_abort, (), (edo_abort(second_task)),
     (CHECK_EQ(edo_sleep(EDO_FOREVER), -ECANCELED)))
EDGE(so_does_asking_for_it, (), (edo_abort(second_task)), (UNTIL(edo_cancelled())))

static void read_once_aborted(void) {
    CHECK_EQ(edo_sleep(EDO_FOREVER), -ECANCELED);
    (void)shared;
}

RACE(the_end_of_main_comes_before_the_aborts_that_it_makes, "variable shared",
     (spawn(read_once_aborted); if (!right) spawn(write_soon)), (pause_for(2)),
     (if (right) shared = 1))

static void add_member(void (*fn)(void)) {
    CHECK_OK(edo_joinset_spawn(set, NULL, call, (void *)fn, NULL));
}

RACE(a_joinset_orders_only_the_member_that_is_taken, "variable shared",
     (add_member(nothing); add_member(write_soon)), (),
     (pause_for(2); edo_joinset_next(set, NULL);
      if (right) select_one(edo_on_joined(set, NULL));
      (void)shared))
RACE(the_last_unref_of_a_joinset_comes_after_its_members, "variable shared",
     (add_member(write_soon)), (),
     (if (!right) edo_joinset_ref(set); edo_joinset_unref(set); pause_for(2); (void)shared))
RACE(and_before_they_see_its_abort, "variable shared", (add_member(read_once_aborted)),
     (if (right) shared = 1; edo_joinset_abort_all(set); if (!right) shared = 1), ())

static void spawn_a_sibling_late(void) {
    pause_for(1);
    add_member(nothing);
}

RACE(members_may_use_their_set_until_they_end, "edo_joinset_unref",
     (if (right) add_member(spawn_a_sibling_late)),
     (if (!right) edo_joinset_size(set); else edo_joinset_unref(set)),
     (pause_for(2); if (!right) edo_joinset_unref(set)))

static void copy_own_handle(void) {
    pause_for(1);
    edo_task_unref(edo_task_ref(edo_task_current()));
}

RACE(a_task_may_use_its_own_handle_after_the_last_unref, "edo_task_unref",
     (writing = spawn(copy_own_handle)),
     (edo_task_unref(writing)), (if (!right) edo_task_finished(writing)))

/* ---- Sockets ---- */

EDGE(tcp_bytes_come_after_their_write, (connect_tcp()), (put(near)), (get(far)))
EDGE(so_do_those_of_a_pipe, (edo_pipe(&far, &near)), (put(near)), (get(far)))
EDGE(and_of_a_unix_socket_that_is_only_polled, (edo_unix_pair(&near, &far)), (put(near)),
     (select_one(edo_on_readable(far))))
EDGE(the_end_of_a_stream_comes_after_the_shutdown, (connect_tcp()), (edo_stream_shutdown(near)),
     (CHECK_OK(get(far))))
EDGE(and_after_the_close_of_a_pipe, (edo_pipe(&far, &near)), (edo_stream_unref(near)),
     (CHECK_OK(get(far))))
EDGE(a_closed_stream_comes_after_its_close, (connect_tcp()), (edo_stream_close(far)),
     (CHECK_EQ(get(far), -EBADF)))
EDGE(an_accept_comes_after_the_connect, (edo_tcp_listen(&listener, "127.0.0.1:80", NULL)),
     (edo_tcp_connect(&near, "127.0.0.1:80", NULL)), (select_one(edo_on_accept(&far, listener))))
EDGE(also_on_a_unix_socket, (edo_unix_listen(&listener, "@a", NULL)),
     (edo_unix_connect(&near, "@a")), (edo_accept(&far, listener)))
EDGE(a_datagram_comes_after_its_send,
     (edo_udp_bind(&udp, "127.0.0.1:53", NULL); edo_udp_connect(udp, "127.0.0.1:53")),
     (edo_udp_send(udp, "x", 1, NULL)), (edo_udp_recv(udp, (char[1]){0}, 1, NULL)))

static int descriptors[2];
EDGE(libcs_calls_order_as_edos_do, (CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, descriptors));
      CHECK_OK(edo_stream_adopt(&far, descriptors[1]))),
     (CHECK_EQ(write(descriptors[0], "x", 1), 1)), (get(far)))
RACE(later_bytes_do_not_order_the_reader_of_earlier_ones, "variable shared", (connect_tcp()),
     (put(near); shared = 1; put(near)),
     (pause_for(1); edo_read_exact(far, (char[2]){0}, right ? 2 : 1, NULL); (void)shared))

static char flood[(64 << 10) + 1];
RACE(a_write_that_had_to_wait_is_ordered_too, "variable shared",
     (edo_pipe(&far, &near); edo_write_all(near, flood, sizeof flood - 1, NULL)),
     (shared = 1; put(near)),
     (pause_for(1); edo_read_exact(far, flood, sizeof flood - !right, NULL); (void)shared))

/* ---- Servers ---- */

static int write_for_client(const edo_client *client) {
    shared = 1;
    return (int)get(client->stream);
}

static int read_once_stopping(const edo_client *client) {
    edo_token_wait(client->stopping);
    pause_for(1);
    return shared;
}

static void listen_and_connect(void) {
    CHECK_OK(edo_tcp_listen(&listener, "127.0.0.1:80", NULL));
    CHECK_OK(edo_tcp_connect(&near, "127.0.0.1:80", NULL));
}

RACE(a_server_returns_after_its_handlers, "variable shared", (listen_and_connect()),
     (pause_for(1); edo_listener_close(listener); if (!right) (void)shared),
     (CHECK_OK(edo_serve(listener, write_for_client, NULL, NULL)); (void)shared))
RACE(a_handler_sees_what_came_before_the_close, "variable shared", (listen_and_connect()),
     (pause_for(1); if (right) shared = 1; edo_listener_close(listener); if (!right) shared = 1),
     (CHECK_OK(edo_serve(listener, read_once_stopping, NULL, NULL))))
RACE(and_before_the_abort_of_the_server, "variable shared", (listen_and_connect()),
     (pause_for(1); if (right) shared = 1; edo_abort(second_task); if (!right) shared = 1),
     (CHECK_EQ(edo_serve(listener, read_once_stopping, NULL, NULL), -ECANCELED)))

static void greet(void) {
    put(far);
    edo_notify_one(notify);
}

static int lend_the_stream(const edo_client *client) {
    far = client->stream;
    spawn(greet);
    pause_for(1);
    if (right) edo_notify_wait(notify);
    edo_listener_close(listener);
    return 0;
}

RACE(a_handlers_stream_is_only_lent_until_it_returns, "edo_serve's unref", (listen_and_connect()),
     (), (CHECK_OK(edo_serve(listener, lend_the_stream, NULL, NULL))))

static void write_at_release(void *state) {
    shared = 1;
}

static int idle_until_closed(const edo_client *client) {
    CHECK_OK(edo_client_keep(client, NULL, write_at_release));
    return edo_client_idle(client, NULL, 0);
}

RACE(an_idle_clients_release_comes_before_the_servers_return, "variable shared",
     (listen_and_connect()),
     (pause_for(1); edo_listener_close(listener); if (!right) (void)shared),
     (CHECK_OK(edo_serve(listener, idle_until_closed, NULL, NULL)); (void)shared))

/* ---- The memory that calls use ---- */

static int item;
RACE(a_send_reads_its_item, "edo_chan_send", (),
     (edo_chan_send(rendezvous, &item)),
     (pause_for(1); if (!right) item = 1; edo_chan_recv(rendezvous, ITEM); item = 2))
RACE(a_receive_writes_its_item_also_in_a_select, "edo_select", (),
     (select_one(edo_on_recv(chan, &item))),
     (pause_for(1); item = 1; edo_chan_send(chan, ITEM); if (!right) item = 2))
static edo_case common_case;
RACE(a_select_writes_its_cases, "edo_select", (common_case = edo_on_instant(0)),
     (edo_case own = common_case; edo_select(&own, 1)),
     (pause_for(1); edo_case own = common_case; edo_select(right ? &own : &common_case, 1)))
RACE(a_read_has_its_buffer_even_if_nothing_comes, "edo_read", (connect_tcp()),
     (EDO_TIMEOUT(2 * MOMENT); CHECK_EQ(edo_read(far, bytes, 4), -ETIME)),
     (pause_for(1); bytes[right ? 4 : 3] = 1))
RACE(a_write_reads_all_its_parts, "edo_writev_all", (connect_tcp()),
     (edo_writev_all(near, (struct iovec[]){{bytes, 2}, {bytes + 4, 2}}, 2, NULL)),
     (pause_for(1); bytes[right ? 3 : 5] = 1))
RACE(a_read_of_a_file_writes_its_buffer, "edo_file_read_at",
     (edo_fs_replace("f", "abcd", 4, 0600); edo_file_open(&files[0], "f", O_RDONLY, 0)),
     (CHECK_EQ(edo_file_read_at(files[0], bytes, 4, 0), 4)),
     (CHECK_EQ(edo_file_read_at(files[0], bytes + (right ? 4 : 0), 4, 0), 4)))

static void read_own_handle(void) {
    if (!right) edo_task_finished(writing);
}

RACE(a_spawn_stores_the_handle_after_the_task_has_started, "edo_spawn", (),
     (edo_spawn(&writing, call, (void *)read_own_handle, NULL)), ())

/* ---- Handles ---- */

RACE(a_handle_needs_a_reference_for_as_long_as_it_is_used, "edo_chan_unref",
     (if (right) edo_chan_ref(chan)),
     (edo_chan_send(chan, ITEM); if (right) edo_chan_unref(chan)),
     (pause_for(1); edo_chan_unref(chan)))
RACE(or_a_call_that_orders_the_use, "its last unref frees", (),
     (edo_waitgroup_done(group)),
     (pause_for(1); if (right) edo_waitgroup_wait(group); edo_waitgroup_unref(group)))
RACE(a_destructor_comes_after_every_unref, "variable shared",
     (edo_chan_set_destructor(full, count_up); edo_chan_ref(full)),
     (if (right) shared = 1; edo_chan_unref(full); if (!right) shared = 1),
     (pause_for(1); edo_chan_unref(full)))

static edo_reader *reader;
static edo_writer *writer;
static edo_buffer_pool *pool;

static void make_buffered(void) {
    connect_tcp();
    CHECK_OK(edo_write_all(near, "one\ntwo\n", 8, NULL));
    CHECK_OK(edo_reader_new(&reader, far, NULL));
    CHECK_OK(edo_writer_new(&writer, near, NULL));
    CHECK_OK(edo_buffer_pool_new(&pool, &(edo_buffer_pool_options){.buffer_size = 1, .limit = 1}));
}

static void say_hello(void) {
    if (right) CHECK_OK(edo_mutex_lock(mutex));
    CHECK_OK(edo_writer_printf(writer, "hello"));
    edo_mutex_unlock(mutex);
}

RACE(a_readers_reference_keeps_its_stream, "edo_stream_unref", (make_buffered()),
     (if (!right) edo_reader_unref(reader); put(far); if (right) edo_reader_unref(reader)),
     (pause_for(1); edo_stream_unref(far)))
RACE(a_shared_writer_needs_a_lock, "is a writer's", (make_buffered()), (say_hello()),
     (pause_for(1); say_hello()))

static edo_view line;
RACE(a_view_lasts_until_the_next_read, "ends its last view",
     (make_buffered(); CHECK_EQ(edo_reader_line(reader, &line, 9), 1)),
     (CHECK_EQ(*line.data, 'o'); edo_notify_one(notify)),
     (pause_for(1); if (right) edo_notify_wait(notify); edo_reader_line(reader, &(edo_view){0}, 9)))

static void change_a_pooled_byte(void) {
    EDO_AUTO(edo_buffer) buffer = NULL;
    CHECK_EQ(edo_read_pooled(&buffer, far, pool), 1);
    ++*edo_buffer_data(buffer);
}

static edo_buffer *pooled;
RACE(a_pooled_buffer_passes_from_task_to_task, "edo_buffer_unref",
     (make_buffered(); CHECK_EQ(edo_read_pooled(&pooled, far, pool), 1);
      spawn(change_a_pooled_byte)),
     (if (!right) ++*edo_buffer_data(pooled)),
     (pause_for(1); if (right) ++*edo_buffer_data(pooled); edo_buffer_unref(pooled); pause_for(1)))

/* clang-format on */

/* A codec that only counts its calls, in `shared`. */
static ssize_t counting_read(void *transport, void *buffer, size_t size) {
    shared++;
    return edo_try_read(transport, buffer, size);
}

static ssize_t counting_write(void *transport, const void *data, size_t size) {
    shared++;
    return edo_try_write(transport, data, size);
}

static bool never_readable(void *transport) {
    return false;
}

static int counting_flush(void *transport) {
    shared++;
    return 0;
}

static const edo_layer counting = {counting_read,  never_readable, counting_write,
                                   counting_flush, counting_flush, .destroy = count_up};
static edo_stream *layered;

/* clang-format off */
RACE(a_layer_orders_the_calls_of_its_codec, "variable shared",
     (connect_tcp(); CHECK_OK(edo_stream_layer(&layered, near, &counting, near));
      edo_stream_unref(near); edo_stream_ref(layered)),
     (put(far); CHECK_EQ(get(layered), 1); edo_stream_unref(layered)),
     (put(layered); if (!right) shared++; edo_stream_unref(layered)))
/* clang-format on */
