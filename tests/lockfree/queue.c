/* The queue that can be stolen from, with one owner and two thieves. */
#include "runtime/real/queue.h"

#include "tests/lockfree/host.h"

enum { THIEVES = 2, ITEMS = 12, ROUNDS = 8 };
enum { GREW, REUSED_A_CELL, STOLE_SEVERAL, TOOK_THE_NEWEST, GOALS };

/* Plain fields, so that the race check sees whether the queue hands an item over. */
static struct item { int number, takes; } items[ITEMS];

static struct edo__queue queue;

/* Gives the item's number, or 0 for NULL. */
static int take(struct item *item) {
    if (!item) return 0;
    CHECK_EQ(item->number, item - items + 1);
    CHECK_EQ(item->takes++, 0);
    return item->number;
}

static void *steal(void *arg) {
    for (int attempt = 0, last = 0; attempt < 2 * ITEMS; attempt++) {
        void *loot[EDO__MAX_STOLEN];
        size_t count = edo__queue_steal(&queue, loot, SIZE_MAX);
        if (count > 1) host_meet_goal(STOLE_SEVERAL);
        for (size_t i = 0; i < count; i++) {
            int number = take(loot[i]);
            CHECK(number > last);
            last = number;
        }
    }
    return NULL;
}

static void play_round(void) {
    memset(items, 0, sizeof items);
    CHECK_OK(edo__queue_init(&queue, true));
    /* With only two of its cells in use, a few items make the queue wrap around and grow. */
    edo__queue_own_cells(&queue)->size = 2;
    pthread_t thieves[THIEVES];
    for (int i = 0; i < THIEVES; i++) thieves[i] = start_thread(steal, NULL);
    bool owner_pops = edo_random_bool(0.5); /* without, the queue can grow twice under a thief */
    for (int i = 0; i < ITEMS; i++) {
        items[i].number = i + 1;
        CHECK(edo__queue_push(&queue, &items[i]));
        if (owner_pops && edo_random_bool(0.3)) take(edo__queue_pop(&queue));
        while (edo_random_bool(0.3) && take(edo__queue_pop_newest(&queue))) {
        }
    }
    while (take(edo__queue_pop_newest(&queue))) host_meet_goal(TOOK_THE_NEWEST);
    for (int last = 0, number; (number = take(edo__queue_pop(&queue))); last = number)
        CHECK(number > last);
    for (int i = 0; i < THIEVES; i++) join_thread(thieves[i]);

    for (int i = 0; i < ITEMS; i++) CHECK_EQ(items[i].takes, 1);
    if (edo__queue_own_cells(&queue)->previous) host_meet_goal(GREW);
    if (edo__queue_own_cells(&queue)->size < edo__queue_tail(&queue)) host_meet_goal(REUSED_A_CELL);
    edo__queue_destroy(&queue);
}

GUEST_TEST(each_item_of_a_queue_is_taken_once, .seeds = 60, .goals = GOALS) {
    for (int round = 0; round < ROUNDS; round++) play_round();
}
