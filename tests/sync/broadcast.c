/* Broadcasts and watches, by example. */
#include "tests/support/tasks.h"

#include <string.h>

static edo_subscriber *subscriber_of(edo_broadcast *broadcast) {
    edo_subscriber *subscriber = NULL;
    CHECK_OK(edo_broadcast_subscribe(&subscriber, broadcast));
    return subscriber;
}

static edo_watcher *watcher_of(edo_watch *watch) {
    edo_watcher *watcher = NULL;
    CHECK_OK(edo_watch_subscribe(&watcher, watch));
    return watcher;
}

/* Both give the item, or the error. */
static int next_item(void *subscriber) {
    int item = 0;
    int rc = edo_subscriber_recv(subscriber, &item);
    return rc < 0 ? rc : item;
}

static int next_value(void *watcher) {
    int value = 0;
    int rc = edo_watcher_recv(watcher, &value);
    return rc < 0 ? rc : value;
}

static void retain(void *item) {
    ++**(int **)item;
}

static void release(void *item) {
    --**(int **)item;
}

static const edo_share_options counted = {retain, release, {0}};

TEST(broadcast_calls_refuse_bad_arguments) {
    NEW(edo_broadcast, broadcast, sizeof(int), 1, NULL);
    EDO_AUTO(edo_subscriber) subscriber = subscriber_of(broadcast);
    edo_broadcast *none = NULL;
    int item = 0;
    CHECK_EQ(edo_broadcast_new(NULL, 1, 1, NULL), -EINVAL);
    CHECK_EQ(edo_broadcast_new(&none, 1, 0, NULL), -EINVAL);
    CHECK_EQ(edo_broadcast_new(&none, 1, 1, &(edo_share_options){.reserved[3] = 1}), -EINVAL);
    CHECK_EQ(edo_broadcast_new(&none, EDO_MAX_SHARED_ITEM + 1, 1, &counted), -EINVAL);
    CHECK_EQ(edo_broadcast_new(&none, 2, EDO_UNBOUNDED, NULL), -ENOMEM);
    CHECK(!none);
    CHECK_EQ(edo_broadcast_send(NULL, &item), -EINVAL);
    CHECK_EQ(edo_broadcast_send(broadcast, NULL), -EINVAL);
    CHECK_EQ(edo_broadcast_subscribe(NULL, broadcast), -EINVAL);
    CHECK_EQ(edo_broadcast_subscribe(&subscriber, NULL), -EINVAL);
    CHECK_EQ(edo_subscriber_recv(NULL, &item), -EINVAL);
    CHECK_EQ(edo_subscriber_recv(subscriber, NULL), -EINVAL);
    CHECK_EQ(edo_subscriber_try_recv(NULL, &item), -EINVAL);
    CHECK_EQ(edo_subscriber_try_recv(subscriber, NULL), -EINVAL);
    CHECK_BAD_CASE(edo_on_broadcast(NULL, &item));
    CHECK_BAD_CASE(edo_on_broadcast(subscriber, NULL));
    CHECK_EQ(edo_subscriber_missed(NULL), 0);
    edo_broadcast_close(NULL);
    CHECK_COUNTED(edo_broadcast, broadcast);
    CHECK_COUNTED(edo_subscriber, subscriber);
    CHECK_EQ(edo_broadcast_send(broadcast, &item), 1);
}

TEST(each_subscriber_gets_what_was_sent_since_it_subscribed) {
    NEW(edo_broadcast, broadcast, sizeof(int), 4, NULL);
    CHECK_EQ(edo_broadcast_send(broadcast, &(int){1}), -ENOTCONN);
    EDO_AUTO(edo_subscriber) early = subscriber_of(broadcast);
    CHECK_EQ(edo_broadcast_send(broadcast, &(int){2}), 1);
    EDO_AUTO(edo_subscriber) late = subscriber_of(broadcast);
    CHECK_EQ(edo_subscriber_try_recv(late, &(int){0}), -EAGAIN);
    edo_task *waiter = start_waiting(next_item, late);
    CHECK_EQ(edo_broadcast_send(broadcast, &(int){3}), 2);
    CHECK_EQ(finish(waiter), 3);
    CHECK_EQ(next_item(early), 2);
    CHECK_EQ(next_item(early), 3);
    edo_subscriber_unref(EDO_STEAL(late));
    CHECK_EQ(edo_broadcast_send(broadcast, &(int){4}), 1);
}

TEST(a_subscriber_that_lags_is_told_once_how_many_it_missed) {
    NEW(edo_broadcast, broadcast, sizeof(int), 3, NULL);
    EDO_AUTO(edo_subscriber) subscriber = subscriber_of(broadcast);
    for (int i = 0; i < 10; i++) CHECK_EQ(edo_broadcast_send(broadcast, &i), 1);
    int untouched = -1;
    CHECK_EQ(edo_subscriber_try_recv(subscriber, &untouched), -EOVERFLOW);
    CHECK_EQ(untouched, -1);
    CHECK_EQ(edo_subscriber_missed(subscriber), 7);
    for (int i = 7; i < 10; i++) CHECK_EQ(next_item(subscriber), i);
}

TEST(the_last_sender_closes_a_broadcast_and_its_items_remain) {
    NEW(edo_broadcast, broadcast, sizeof(int), 2, NULL);
    EDO_AUTO(edo_subscriber) behind = subscriber_of(broadcast);
    CHECK_EQ(edo_broadcast_send(broadcast, &(int){5}), 1);
    EDO_AUTO(edo_subscriber) caught_up = subscriber_of(broadcast);
    edo_task *waiter = start_waiting(next_item, caught_up);
    edo_broadcast_unref(EDO_STEAL(broadcast));
    CHECK_EQ(finish(waiter), -EPIPE);
    CHECK_EQ(next_item(behind), 5);
    CHECK_EQ(next_item(behind), -EPIPE);
}

TEST(a_broadcast_of_empty_items_counts_them_until_it_is_closed) {
    NEW(edo_broadcast, broadcast, 0, 2, NULL);
    EDO_AUTO(edo_subscriber) subscriber = subscriber_of(broadcast);
    CHECK_EQ(edo_broadcast_send(broadcast, NULL), 1);
    edo_broadcast_close(broadcast);
    CHECK_EQ(edo_broadcast_send(broadcast, NULL), -EPIPE);
    CHECK_OK(edo_subscriber_recv(subscriber, NULL));
    CHECK_EQ(edo_subscriber_recv(subscriber, NULL), -EPIPE);
}

TEST(a_broadcast_retains_for_receivers_and_destroys_its_own_copy) {
    int owners[] = {1, 1};
    int *item = &owners[0];
    NEW(edo_broadcast, broadcast, sizeof item, 1, &counted);
    CHECK_EQ(edo_broadcast_send(broadcast, &item), -ENOTCONN);
    EDO_AUTO(edo_subscriber) subscriber = subscriber_of(broadcast);
    CHECK_EQ(edo_broadcast_send(broadcast, &item), 1);
    CHECK_OK(edo_subscriber_recv(subscriber, &item));
    CHECK_EQ(owners[0], 2);
    CHECK_EQ(edo_broadcast_send(broadcast, &(int *){&owners[1]}), 1);
    edo_broadcast_unref(EDO_STEAL(broadcast));
    CHECK(owners[0] == 1 && owners[1] == 1);
    edo_subscriber_unref(EDO_STEAL(subscriber));
    CHECK(owners[0] == 1 && owners[1] == 0);
}

TEST(watch_calls_refuse_bad_arguments) {
    int value = 0;
    NEW(edo_watch, watch, sizeof value, &value, NULL);
    EDO_AUTO(edo_watcher) watcher = watcher_of(watch);
    CHECK_EQ(edo_watch_new(NULL, sizeof value, &value, NULL), -EINVAL);
    CHECK_EQ(edo_watch_new(&watch, sizeof value, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_watch_subscribe(NULL, watch), -EINVAL);
    CHECK_EQ(edo_watch_subscribe(&watcher, NULL), -EINVAL);
    const struct {
        edo_watch *watch;
        edo_watcher *watcher;
        int *item;
    } bad[] = {{NULL, NULL, &value}, {watch, watcher, NULL}};
    for (size_t i = 0; i < COUNT(bad); i++) {
        CHECK_EQ(edo_watch_send(bad[i].watch, bad[i].item), -EINVAL);
        CHECK_EQ(edo_watch_get(bad[i].watch, bad[i].item), -EINVAL);
        CHECK_EQ(edo_watcher_get(bad[i].watcher, bad[i].item), -EINVAL);
        CHECK_EQ(edo_watcher_recv(bad[i].watcher, bad[i].item), -EINVAL);
        CHECK_EQ(edo_watcher_try_recv(bad[i].watcher, bad[i].item), -EINVAL);
        CHECK_BAD_CASE(edo_on_changed(bad[i].watcher, bad[i].item));
    }
    edo_watch_close(NULL);
    CHECK_COUNTED(edo_watch, watch);
    CHECK_COUNTED(edo_watcher, watcher);
    CHECK_OK(edo_watch_send(watch, &value));
}

TEST(a_watcher_gets_only_the_latest_value_that_it_has_not_seen) {
    int value = 1;
    NEW(edo_watch, watch, sizeof value, &value, NULL);
    CHECK_OK(edo_watch_send(watch, &(int){2}));
    EDO_AUTO(edo_watcher) watcher = watcher_of(watch);
    CHECK_EQ(edo_watcher_try_recv(watcher, &value), -EAGAIN);
    for (int i = 3; i <= 5; i++) CHECK_OK(edo_watch_send(watch, &i));
    CHECK_OK(edo_watch_get(watch, &value));
    CHECK_EQ(value, 5);
    CHECK_EQ(next_value(watcher), 5);
    CHECK_OK(edo_watch_send(watch, &(int){6}));
    CHECK_OK(edo_watcher_get(watcher, &value));
    CHECK_EQ(value, 6);
    edo_task *waiter = start_waiting(next_value, watcher);
    CHECK_OK(edo_watch_send(watch, &value));
    CHECK_EQ(finish(waiter), 6);
}

TEST(a_closed_watch_still_gives_its_last_value) {
    NEW(edo_watch, watch, sizeof(int), &(int){1}, NULL);
    EDO_AUTO(edo_watcher) watcher = watcher_of(watch);
    CHECK_OK(edo_watch_send(watch, &(int){2}));
    edo_watch_close(watch);
    CHECK_EQ(edo_watch_send(watch, &(int){3}), -EPIPE);
    edo_watch_unref(EDO_STEAL(watch));
    CHECK_EQ(next_value(watcher), 2);
    CHECK_EQ(next_value(watcher), -EPIPE);
    int value = 0;
    CHECK_OK(edo_watcher_get(watcher, &value));
    CHECK_EQ(value, 2);
}

TEST(a_watch_owns_its_initial_value_until_that_is_replaced) {
    int owners[] = {1, 1};
    int *value = &owners[0];
    NEW(edo_watch, watch, sizeof value, &value, &counted);
    CHECK_OK(edo_watch_get(watch, &value));
    CHECK_EQ(owners[0], 2);
    CHECK_OK(edo_watch_send(watch, &(int *){&owners[1]}));
    edo_watch_unref(EDO_STEAL(watch));
    CHECK(owners[0] == 1 && owners[1] == 0);
}

TEST(an_item_of_any_size_arrives_whole_and_no_longer) {
    for (size_t size = 0; size <= 140; size++) {
        NEW(edo_broadcast, broadcast, size, 3, NULL);
        EDO_AUTO(edo_subscriber) subscriber = NULL;
        CHECK_OK(edo_broadcast_subscribe(&subscriber, broadcast));
        unsigned char bytes[160];
        for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (unsigned char)(i + 1);
        for (int first = 0; first < 3; first++)
            CHECK_EQ(edo_broadcast_send(broadcast, bytes + first), 1);
        for (int first = 0; first < 3; first++) {
            unsigned char got[sizeof bytes];
            memset(got, 0xff, sizeof got);
            CHECK_OK(edo_subscriber_recv(subscriber, got));
            CHECK(memcmp(got, bytes + first, size) == 0 && got[size] == 0xff);
        }
    }
}
