/* The queue that can be stolen from. */
#include "runtime/real/queue.h"
#include "tests/support/unit.h"

#include <pthread.h>
#include <sched.h>

enum { ITEMS = 200000, THIEVES = 3 };

static int times_taken[ITEMS];
static struct edo__queue victim;
static atomic_bool finished;

static void items_keep_their_order_through_growth_and_theft(void **state) {
    void *loot[EDO__MAX_STOLEN];
    assert_int_equal(edo__queue_init(&victim, true), 0);
    for (int i = 0; i < 401; i++) assert_true(edo__queue_push(&victim, &times_taken[i]));
    assert_int_equal(edo__queue_steal(&victim, loot, SIZE_MAX), 201);
    for (int i = 0; i < 401; i++)
        assert_ptr_equal(i < 201 ? loot[i] : edo__queue_pop(&victim), &times_taken[i]);
    assert_null(edo__queue_pop(&victim));
    assert_int_equal(edo__queue_steal(&victim, loot, SIZE_MAX), 0);
    edo__queue_destroy(&victim);
}

static void the_newest_are_taken_only_beyond_the_reach_of_a_thief(void **state) {
    for (int has_thieves = 0; has_thieves < 2; has_thieves++) {
        assert_int_equal(edo__queue_init(&victim, has_thieves), 0);
        for (int i = 0; i < 401; i++) assert_true(edo__queue_push(&victim, &times_taken[i]));
        for (int i = 400; i >= EDO__MAX_STOLEN; i--)
            assert_ptr_equal(edo__queue_pop_newest(&victim), &times_taken[i]);
        assert_null(edo__queue_pop_newest(&victim));
        assert_int_equal(edo__queue_length(&victim), EDO__MAX_STOLEN);
        edo__queue_destroy(&victim);
    }
}

static void *steal_until_finished(void *arg) {
    while (!finished) {
        void *loot[EDO__MAX_STOLEN];
        size_t count = edo__queue_steal(&victim, loot, SIZE_MAX);
        if (count == 0) sched_yield();
        for (size_t i = 0; i < count; i++) ++*(int *)loot[i];
    }
    return NULL;
}

static void drain(void) {
    for (int *item; (item = edo__queue_pop_newest(&victim)) || (item = edo__queue_pop(&victim));)
        ++*item;
}

static void every_item_is_taken_once_among_thieves(void **state) {
    pthread_t thieves[THIEVES];
    assert_int_equal(edo__queue_init(&victim, true), 0);
    for (int i = 0; i < THIEVES; i++)
        assert_int_equal(pthread_create(&thieves[i], NULL, steal_until_finished, NULL), 0);
    struct edo__chacha random = seeded(1);
    for (int i = 0; i < ITEMS; i++) {
        assert_true(edo__queue_push(&victim, &times_taken[i]));
        if (edo__chacha_next(&random) % 500 == 0) drain();
    }
    drain();
    finished = true;
    for (int i = 0; i < THIEVES; i++) pthread_join(thieves[i], NULL);
    edo__queue_destroy(&victim);
    for (int i = 0; i < ITEMS; i++) assert_int_equal(times_taken[i], 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_keep_their_order_through_growth_and_theft),
        cmocka_unit_test(the_newest_are_taken_only_beyond_the_reach_of_a_thief),
        cmocka_unit_test(every_item_is_taken_once_among_thieves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
