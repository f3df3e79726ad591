/* Channels and oneshots, by example. */
#include "tests/support/tasks.h"

#include <limits.h>

static const size_t capacities[] = {0, 1, 3};

/* The item, or the error. */
static int receive(void *chan) {
    int item = 0;
    int rc = edo_chan_recv(chan, &item);
    return rc < 0 ? rc : item;
}

static int send_int(edo_chan *chan, int item) {
    return edo_chan_send(chan, &item);
}

static void fill(edo_chan *chan, size_t count) {
    for (int i = 0; i < (int)count; i++) CHECK_OK(edo_chan_try_send(chan, &i));
}

BODY(send_100, send_int(it, 100))
BODY(send_101, send_int(it, 101))
BODY(await_close, edo_chan_wait_closed(it))

TEST(a_large_bounded_channel_keeps_its_order_and_its_limit, .seeds = 2) {
    enum { CAPACITY = 70000 };
    NEW(edo_chan, chan, sizeof(int), CAPACITY);
    int sent = 0;
    int received = 0;
    for (int round = 0; round < 3; round++) {
        while (edo_chan_try_send(chan, &sent) == 0) sent++;
        CHECK_EQ(sent - received, CAPACITY);
        edo_task *sender = start_waiting(send_100, chan);
        while (received < sent) CHECK_EQ(receive(chan), received++);
        CHECK_EQ(receive(chan), 100);
        CHECK_OK(finish(sender));
        for (int i = 0; i < round * 1000; i++) CHECK_OK(send_int(chan, sent++));
    }
}

#ifdef SIM
static uint64_t counted_bytes(void) {
    edo_node_usage usage;
    CHECK_OK(edo_sim_node_usage(edo_sim_self(), &usage));
    return usage.bytes;
}

TEST(a_node_pays_no_more_for_a_drained_channel_than_for_a_new_one, .seeds = 2) {
    enum { COUNT = 70000 };
    for (int bounded = 0; bounded < 2; bounded++) {
        NEW(edo_chan, chan, sizeof(int), bounded ? COUNT : EDO_UNBOUNDED);
        uint64_t fresh = counted_bytes();
        fill(chan, COUNT);
        CHECK_EQ(counted_bytes() > fresh, !bounded);
        for (int i = 0; i < COUNT; i++) CHECK_EQ(receive(chan), i);
        CHECK_EQ(counted_bytes(), fresh);
    }
}
#endif

TEST(channel_calls_refuse_bad_arguments) {
    NEW(edo_chan, chan, sizeof(int), 1);
    int item = 0;
    CHECK_EQ(edo_chan_new(NULL, 1, 1), -EINVAL);
    CHECK_EQ(edo_oneshot_new(NULL, 1), -EINVAL);
    const struct {
        edo_chan *chan;
        int *item;
    } bad[] = {{NULL, &item}, {chan, NULL}};
    for (size_t i = 0; i < COUNT(bad); i++) {
        CHECK_EQ(edo_chan_send(bad[i].chan, bad[i].item), -EINVAL);
        CHECK_EQ(edo_chan_recv(bad[i].chan, bad[i].item), -EINVAL);
        CHECK_EQ(edo_chan_try_send(bad[i].chan, bad[i].item), -EINVAL);
        CHECK_EQ(edo_chan_try_recv(bad[i].chan, bad[i].item), -EINVAL);
        CHECK_EQ(edo_chan_send_many(bad[i].chan, bad[i].item, 1), -EINVAL);
        CHECK_EQ(edo_chan_recv_many(bad[i].chan, bad[i].item, 1), -EINVAL);
        CHECK_BAD_CASE(edo_on_send(bad[i].chan, bad[i].item));
        CHECK_BAD_CASE(edo_on_recv(bad[i].chan, bad[i].item));
    }
    CHECK_EQ(edo_chan_send_many(chan, &item, (size_t)SSIZE_MAX + 1), -EINVAL);
    CHECK_EQ(edo_chan_wait_closed(NULL), -EINVAL);
    CHECK_BAD_CASE(edo_on_closed(NULL));
    CHECK_EQ(edo_chan_size(NULL), 0);
    CHECK(!edo_chan_closed(NULL) && !edo_chan_sender(NULL) && !edo_sender_chan(NULL));
    edo_chan_close(NULL);
    edo_chan_set_destructor(NULL, NULL);
    CHECK_COUNTED(edo_chan, chan);
    CHECK_EQ(edo_chan_size(chan), 0);
}

TEST(a_channel_too_large_to_allocate_is_refused) {
    edo_chan *chan = NULL;
    CHECK_EQ(edo_chan_new(&chan, 8, SIZE_MAX / 4), -ENOMEM);
    CHECK_EQ(edo_chan_new(&chan, SIZE_MAX, 0), -ENOMEM);
    CHECK_EQ(edo_chan_new(&chan, SIZE_MAX, EDO_UNBOUNDED), -ENOMEM);
    CHECK(!chan);
}

TEST(a_bounded_channel_holds_exactly_its_capacity) {
    for (size_t i = 0; i < COUNT(capacities); i++) {
        NEW(edo_chan, chan, sizeof(int), capacities[i]);
        int item = -1;
        CHECK_EQ(edo_chan_try_recv(chan, &item), -EAGAIN);
        CHECK_EQ(item, -1);
        fill(chan, capacities[i]);
        CHECK_EQ(edo_chan_try_send(chan, &item), -EAGAIN);
        CHECK_EQ(edo_chan_size(chan), capacities[i]);
    }
}

TEST(an_unbounded_channel_keeps_order_and_bytes_as_it_grows_and_shrinks, .seeds = 2) {
    static const size_t sizes[] = {1, 3, 4, 8, 200, 40000};
    static char sent[40000], got[40001];
    for (size_t i = 0; i < COUNT(sizes); i++) {
        size_t size = sizes[i];
        NEW(edo_chan, chan, size, EDO_UNBOUNDED);
        int in = 0, out = 0, total = size < 1000 ? 3000 : 30;
        while (out < total) {
            if (in < total && (in == out || edo_random_bool(0.7))) {
                CHECK_OK(edo_chan_try_send(chan, memset(sent, in++, size)));
            } else {
                CHECK_OK(edo_chan_try_recv(chan, got));
                CHECK(memcmp(got, memset(sent, out++, size), size) == 0 && got[size] == 0);
            }
            CHECK_EQ(edo_chan_size(chan), in - out);
        }
    }
}

TEST(items_of_no_size_are_counted_and_may_be_null) {
    NEW(edo_chan, bounded, 0, 2);
    NEW(edo_chan, unbounded, 0, EDO_UNBOUNDED);
    CHECK_EQ(edo_chan_send_many(bounded, NULL, 5), 2);
    CHECK_EQ(edo_chan_send_many(unbounded, NULL, 500), 500);
    CHECK_OK(edo_chan_recv(unbounded, NULL));
    CHECK_EQ(edo_chan_recv_many(unbounded, NULL, 1000), 499);
}

TEST(waiting_senders_are_served_in_order_and_not_overtaken) {
    for (size_t i = 0; i < COUNT(capacities); i++) {
        NEW(edo_chan, chan, sizeof(int), capacities[i]);
        fill(chan, capacities[i]);
        edo_task *first = start_waiting(send_100, chan);
        edo_task *second = start_waiting(send_101, chan);
        for (int n = 0; n < (int)capacities[i]; n++) {
            CHECK_EQ(receive(chan), n);
            if (n < 2) CHECK_EQ(edo_chan_try_send(chan, &n), -EAGAIN);
        }
        CHECK_EQ(receive(chan), 100);
        CHECK_EQ(receive(chan), 101);
        CHECK_OK(finish(first) | finish(second));
    }
}

TEST(waiting_receivers_are_served_in_order_and_not_overtaken) {
    NEW(edo_chan, chan, sizeof(int), 0);
    edo_task *first = start_waiting(receive, chan);
    edo_task *second = start_waiting(receive, chan);
    fill(chan, 2);
    CHECK_EQ(edo_chan_try_recv(chan, &(int){0}), -EAGAIN);
    CHECK_EQ(finish(first), 0);
    CHECK_EQ(finish(second), 1);
}

TEST(a_close_fails_waiting_senders_and_leaves_what_was_sent) {
    NEW(edo_chan, chan, sizeof(int), 1);
    CHECK_OK(send_int(chan, 7));
    edo_task *sender = start_waiting(send_100, chan);
    edo_task *close_waiter = start_waiting(await_close, chan);
    CHECK(!edo_chan_closed(chan));
    edo_chan_close(chan);
    edo_chan_close(chan);
    CHECK(edo_chan_closed(chan));
    CHECK_EQ(finish(sender), -EPIPE);
    CHECK_OK(finish(close_waiter));
    CHECK_EQ(receive(chan), 7);
    CHECK_EQ(receive(chan), -EPIPE);
    CHECK_EQ(send_int(chan, 8), -EPIPE);
    CHECK_EQ(edo_chan_try_recv(chan, &(int){0}), -EPIPE);
    CHECK_EQ(edo_chan_recv_many(chan, &(int){0}, 1), -EPIPE);
}

TEST(the_last_sender_closes_the_channel) {
    NEW(edo_chan, chan, sizeof(int), 1);
    edo_sender *first = edo_chan_sender(chan);
    edo_sender *second = edo_sender_ref(first);
    CHECK(edo_sender_chan(second) == chan);
    CHECK_COUNTED(edo_sender, first);
    edo_task *receiver = start_waiting(receive, chan);
    edo_sender_unref(first);
    CHECK(is_waiting(receiver));
    edo_sender_unref(second);
    CHECK_EQ(finish(receiver), -EPIPE);
}

TEST(a_sender_keeps_its_channel_alive) {
    NEW(edo_chan, chan, sizeof(int), 1);
    EDO_AUTO(edo_sender) sender = edo_chan_sender(chan);
    edo_chan_unref(EDO_STEAL(chan));
    CHECK_OK(send_int(edo_sender_chan(sender), 3));
    CHECK_EQ(receive(edo_sender_chan(sender)), 3);
}

static int next_destroyed;

static void destroy_in_order(void *item) {
    CHECK_EQ(read_int(item), next_destroyed++);
}

TEST(the_last_reference_destroys_unreceived_items_oldest_first) {
    for (int unbounded = 0; unbounded < 2; unbounded++) {
        NEW(edo_chan, chan, sizeof(int), unbounded ? EDO_UNBOUNDED : 100);
        edo_chan_set_destructor(chan, destroy_in_order);
        fill(chan, 100);
        CHECK_EQ(receive(chan), 0);
        CHECK_OK(send_int(chan, 100));
        next_destroyed = 1;
        edo_chan_close(chan);
        CHECK_EQ(next_destroyed, 1);
        edo_chan_unref(EDO_STEAL(chan));
        CHECK_EQ(next_destroyed, 101);
    }
}

TEST(a_batch_moves_what_it_can_without_waiting_again) {
    NEW(edo_chan, chan, sizeof(int), 3);
    const int items[] = {1, 2, 3, 4, 5};
    int got[5] = {0};
    CHECK_EQ(edo_chan_recv_many(chan, got, 0), 0);
    edo_task *receiver = start_waiting(receive, chan);
    CHECK_EQ(edo_chan_send_many(chan, items, 5), 4);
    CHECK_EQ(edo_chan_send_many(chan, items, 0), 0);
    CHECK_EQ(finish(receiver), 1);
    edo_task *sender = start_waiting(send_100, chan);
    CHECK_EQ(edo_chan_recv_many(chan, got, 5), 4);
    CHECK(memcmp(got, (int[]){2, 3, 4, 100, 0}, sizeof got) == 0);
    CHECK_OK(finish(sender));
}

TEST(a_oneshot_takes_one_item_and_gives_it_once) {
    EDO_AUTO(edo_chan) early = NULL;
    EDO_AUTO(edo_chan) late = NULL;
    CHECK_OK(edo_oneshot_new(&early, sizeof(int)));
    CHECK_OK(edo_oneshot_new(&late, sizeof(int)));
    CHECK_EQ(edo_chan_send_many(early, (int[]){5, 6}, 2), 1);
    CHECK_EQ(receive(early), 5);
    CHECK_EQ(send_int(early, 6), -EPIPE);
    CHECK_EQ(receive(early), -EPIPE);

    edo_task *first = start_waiting(receive, late);
    edo_task *second = start_waiting(receive, late);
    CHECK_OK(send_int(late, 9));
    CHECK_EQ(finish(first), 9);
    CHECK_EQ(finish(second), -EPIPE);
}

TEST(a_oneshot_whose_sender_gives_up_fails_its_receiver) {
    EDO_AUTO(edo_chan) reply = NULL;
    CHECK_OK(edo_oneshot_new(&reply, sizeof(int)));
    edo_sender *sender = edo_chan_sender(reply);
    edo_task *receiver = start_waiting(receive, reply);
    edo_sender_unref(sender);
    CHECK_EQ(finish(receiver), -EPIPE);
}
