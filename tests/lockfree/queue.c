/* The stealable queue, with one owner and two thieves. */
#include "runtime/real/queue.h"

#include "tests/lockfree/host.h"

enum { THIEVES = 2, ITEMS = 12, ROUNDS = 8 };
enum { GREW, REUSED_A_CELL, STOLE_SEVERAL, STOLE_FROM_A_THIEF, GOALS };

/* Plain fields, so that the race check sees whether the queue hands an item over. */
static struct item { int number, takes; } items[ITEMS];

static struct edo__queue queues[1 + THIEVES];

/* Gives the item's number, or 0 if there is none. */
static int pop(struct edo__queue *queue) {
    struct item *item = edo__queue_pop(queue);
    if (!item) return 0;
    CHECK_EQ(item->number, item - items + 1);
    CHECK_EQ(item->takes++, 0);
    return item->number;
}

static void drain(struct edo__queue *queue) {
    for (int last = 0, number; (number = pop(queue)); last = number) CHECK(number > last);
}

static void *steal(void *arg) {
    struct edo__queue *own = arg, *other = own == &queues[1] ? &queues[2] : &queues[1];
    for (int attempt = 0; attempt < 2 * ITEMS; attempt++) {
        if (edo__queue_steal(own, queues) > 1) host_meet_goal(STOLE_SEVERAL);
        drain(own);
        if (edo__queue_steal(own, other) > 0) host_meet_goal(STOLE_FROM_A_THIEF);
        drain(own);
    }
    return NULL;
}

static void play_round(void) {
    memset(items, 0, sizeof items);
    for (size_t i = 0; i < COUNT(queues); i++) CHECK_OK(edo__queue_init(&queues[i]));
    /* With only two of its cells in use, a few items make the queue wrap around and grow. */
    edo__queue_own_cells(queues)->size = 2;
    pthread_t thieves[THIEVES];
    for (int i = 0; i < THIEVES; i++) thieves[i] = start_thread(steal, &queues[1 + i]);
    bool owner_pops = edo_random_bool(0.5); /* without, the queue can grow twice under a thief */
    for (int i = 0; i < ITEMS; i++) {
        items[i].number = i + 1;
        CHECK(edo__queue_push(queues, &items[i]));
        if (owner_pops && edo_random_bool(0.5)) pop(queues);
    }
    drain(queues);
    for (int i = 0; i < THIEVES; i++) join_thread(thieves[i]);

    for (int i = 0; i < ITEMS; i++) CHECK_EQ(items[i].takes, 1);
    if (edo__queue_own_cells(queues)->previous) host_meet_goal(GREW);
    if (edo__queue_own_cells(queues)->size < ITEMS) host_meet_goal(REUSED_A_CELL);
    for (size_t i = 0; i < COUNT(queues); i++) edo__queue_destroy(&queues[i]);
}

GUEST_TEST(each_item_of_a_queue_is_taken_once, .seeds = 60, .goals = GOALS) {
    for (int round = 0; round < ROUNDS; round++) play_round();
}
