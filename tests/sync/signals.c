/* Notify, barriers, wait groups, once and cancellation tokens, by example. */
#include "tests/sync/support.h"

static int at_once(edo_fn wait, void *arg) {
    EDO_TIMEOUT(0);
    return wait(arg);
}

/* ---- Notify ---- */

BODY(await_notice, edo_notify_wait(it))

TEST(notify_calls_refuse_bad_arguments) {
    NEW(edo_notify, notify);
    CHECK_EQ(edo_notify_new(NULL), -EINVAL);
    CHECK_EQ(edo_notify_wait(NULL), -EINVAL);
    CHECK_EQ(edo_notify_wait_since(NULL, 0), -EINVAL);
    CHECK_BAD_CASE(edo_on_notified(NULL));
    CHECK_BAD_CASE(edo_on_notified_since(NULL, 0));
    CHECK_EQ(edo_notify_round(NULL), 0);
    edo_notify_one(NULL);
    edo_notify_all(NULL);
    CHECK_COUNTED(edo_notify, notify);
}

TEST(notify_one_stores_one_permit_and_notify_all_none) {
    NEW(edo_notify, notify);
    edo_notify_all(notify);
    CHECK_EQ(at_once(await_notice, notify), -ETIME);
    edo_notify_one(notify);
    edo_notify_one(notify);
    edo_notify_all(notify);
    CHECK_OK(edo_notify_wait(notify));
    CHECK_EQ(at_once(await_notice, notify), -ETIME);
}

TEST(notify_one_wakes_the_longest_waiter_and_notify_all_the_rest) {
    NEW(edo_notify, notify);
    edo_task *waiters[3];
    for (int i = 0; i < 3; i++) waiters[i] = start_waiting(await_notice, notify);
    edo_notify_one(notify);
    CHECK_OK(finish(waiters[0]));
    CHECK(is_waiting(waiters[1]) && is_waiting(waiters[2]));
    edo_notify_all(notify);
    CHECK_OK(finish(waiters[1]) | finish(waiters[2]));
    CHECK_EQ(at_once(await_notice, notify), -ETIME);
}

TEST(a_round_catches_a_notify_all_before_the_wait_and_spares_the_permit) {
    NEW(edo_notify, notify);
    uint64_t round = edo_notify_round(notify);
    edo_notify_all(notify);
    edo_notify_one(notify);
    CHECK_OK(edo_notify_wait_since(notify, round));
    CHECK_OK(select_one(edo_on_notified_since(notify, round)));
    EDO_TIMEOUT(0);
    CHECK_OK(edo_notify_wait_since(notify, edo_notify_round(notify)));
    CHECK_EQ(edo_notify_wait_since(notify, edo_notify_round(notify)), -ETIME);
}

static int notify_everyone(void *notify) {
    edo_notify_all(notify);
    return 0;
}

/* The yield that a long run of ready calls earns once came before the wait counted as begun. */
TEST(a_wait_that_must_yield_first_still_hears_notify_all, .workers = 1) {
    NEW(edo_notify, notify);
    NEW(edo_waitgroup, idle);
    CHECK_OK(edo_sleep(1));
    for (int i = 0; i < 128; i++) CHECK_OK(edo_waitgroup_wait(idle));
    edo_task *notifier = start(notify_everyone, notify);
    EDO_TIMEOUT(EDO_SEC(10));
    CHECK_OK(edo_notify_wait(notify));
    CHECK_OK(finish(notifier));
}

/* ---- Barrier ---- */

BODY(arrive, edo_barrier_wait(it))

TEST(barrier_calls_refuse_bad_arguments) {
    NEW(edo_barrier, barrier, 1);
    CHECK_EQ(edo_barrier_new(NULL, 1), -EINVAL);
    CHECK_EQ(edo_barrier_wait(NULL), -EINVAL);
    CHECK_COUNTED(edo_barrier, barrier);
}

TEST(a_barrier_of_none_or_one_never_waits) {
    for (size_t count = 0; count < 2; count++) {
        NEW(edo_barrier, barrier, count);
        CHECK_EQ(edo_barrier_wait(barrier) + edo_barrier_wait(barrier), 2);
    }
}

TEST(a_barrier_opens_for_each_full_group_and_forgets_those_who_left) {
    NEW(edo_barrier, barrier, 3);
    for (int round = 0; round < 2; round++) {
        edo_task *first = start_waiting(arrive, barrier);
        CHECK_EQ(at_once(arrive, barrier), -ETIME);
        edo_task *second = start_waiting(arrive, barrier);
        CHECK_EQ(edo_barrier_wait(barrier), 1);
        CHECK_OK(finish(first) | finish(second));
    }
}

/* ---- Wait group ---- */

BODY(await_group, edo_waitgroup_wait(it))

TEST(wait_group_calls_refuse_bad_arguments) {
    NEW(edo_waitgroup, group);
    CHECK_EQ(edo_waitgroup_new(NULL), -EINVAL);
    CHECK_EQ(edo_waitgroup_add(NULL, 1), -EINVAL);
    CHECK_EQ(edo_waitgroup_done(NULL), -EINVAL);
    CHECK_EQ(edo_waitgroup_wait(NULL), -EINVAL);
    CHECK_BAD_CASE(edo_on_done(NULL));
    CHECK_EQ(edo_waitgroup_count(NULL), 0);
    CHECK_EQ(edo_waitgroup_done(group), -EINVAL);
    CHECK_OK(edo_waitgroup_add(group, 1));
    CHECK_EQ(edo_waitgroup_add(group, SIZE_MAX), -EOVERFLOW);
    CHECK_EQ(edo_waitgroup_count(group), 1);
    CHECK_COUNTED(edo_waitgroup, group);
}

TEST(a_wait_group_frees_its_waiters_at_zero_even_if_used_again_at_once) {
    NEW(edo_waitgroup, group);
    CHECK_OK(edo_waitgroup_wait(group));
    CHECK_OK(edo_waitgroup_add(group, 2));
    edo_task *waiter = start_waiting(await_group, group);
    CHECK_OK(edo_waitgroup_done(group));
    CHECK(is_waiting(waiter));
    CHECK_OK(edo_waitgroup_done(group));
    CHECK_OK(edo_waitgroup_add(group, 1));
    CHECK_OK(finish(waiter));
    CHECK_EQ(at_once(await_group, group), -ETIME);
}

/* ---- Once ---- */

BODY(initialise_forever, edo_once_call(it, sleep_forever, NULL))
BODY(initialise_well, edo_once_call(it, read_int, &(int){0}))

TEST(once_calls_refuse_bad_arguments) {
    NEW(edo_once, once);
    CHECK_EQ(edo_once_new(NULL), -EINVAL);
    CHECK_EQ(edo_once_call(NULL, sleep_forever, NULL), -EINVAL);
    CHECK_EQ(edo_once_call(once, NULL, NULL), -EINVAL);
    CHECK(!edo_once_finished(NULL));
    CHECK_COUNTED(edo_once, once);
}

TEST(a_once_runs_functions_until_one_succeeds) {
    NEW(edo_once, once);
    CHECK_EQ(edo_once_call(once, read_int, &(int){-EIO}), -EIO);
    CHECK_EQ(edo_once_call(once, initialise_well, once), -EDEADLK);
    CHECK(!edo_once_finished(once));
    CHECK_OK(initialise_well(once));
    CHECK(edo_once_finished(once));
    CHECK_OK(edo_once_call(once, read_int, &(int){-EIO}));
}

TEST(the_next_caller_takes_over_from_an_aborted_initialiser) {
    NEW(edo_once, once);
    edo_task *first = start_waiting(initialise_forever, once);
    edo_task *second = start_waiting(initialise_well, once);
    edo_task *third = start_waiting(initialise_forever, once);
    CHECK_EQ(cancel(first), -ECANCELED);
    CHECK_OK(finish(second) | finish(third));
}

/* ---- Token ---- */

BODY(await_token, edo_token_wait(it))

TEST(token_calls_refuse_bad_arguments) {
    NEW(edo_token, token, NULL);
    CHECK_EQ(edo_token_new(NULL, token), -EINVAL);
    CHECK_EQ(edo_token_wait(NULL), -EINVAL);
    CHECK_BAD_CASE(edo_on_cancelled(NULL));
    CHECK(!edo_token_cancelled(NULL));
    edo_token_cancel(NULL);
    CHECK_COUNTED(edo_token, token);
}

TEST(a_cancel_reaches_descendants_and_nobody_else) {
    NEW(edo_token, root, NULL);
    NEW(edo_token, child, root);
    NEW(edo_token, sibling, root);
    NEW(edo_token, grandchild, child);
    edo_task *waiter = start_waiting(await_token, grandchild);
    edo_token_cancel(child);
    edo_token_cancel(child);
    CHECK_OK(finish(waiter));
    CHECK(!edo_token_cancelled(root) && !edo_token_cancelled(sibling));
    NEW(edo_token, latecomer, grandchild);
    CHECK_OK(edo_token_wait(latecomer));
}

TEST(a_cancel_passes_down_a_long_chain_of_released_tokens, .seeds = 2) {
    NEW(edo_token, root, NULL);
    EDO_AUTO(edo_token) leaf = edo_token_ref(root);
    for (int depth = 0; depth < 50000; depth++) {
        EDO_AUTO(edo_token) parent = leaf;
        CHECK_OK(edo_token_new(&leaf, parent));
    }
    CHECK(!edo_token_cancelled(leaf));
    edo_token_cancel(root);
    CHECK(edo_token_cancelled(leaf));
}
