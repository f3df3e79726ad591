/* The spin lock with its long hold, and the reference count. */
#include "runtime/util/lock.h"

#include "tests/lockfree/host.h"

#include <stdlib.h>

enum { HOLDERS = 3, HOLDS = 6 };
enum { HELD_OFF_A_SLEEPER, GOALS };

struct object {
    struct edo__lock lock;
    edo__refs refs;
    int holds;
};

static atomic_int frees;

static struct object *object_new(uint32_t refs) {
    struct object *object = calloc(1, sizeof *object);
    CHECK(object);
    object->refs = refs;
    return object;
}

/* Each look at the lock is a preemption point. A rival gives up spinning after 64 of its own, so
 * the hold may end at any point of that rival's way into its sleep. */
static void hold_long(struct edo__lock *lock) {
    edo__begin_long_hold(lock);
    for (uint64_t looks = draw_below(128); looks > 0; looks--) {
        if (atomic_load_explicit(&lock->mode, memory_order_relaxed) == EDO__HOLD_LONG_CONTENDED) {
            host_meet_goal(HELD_OFF_A_SLEEPER);
            return;
        }
    }
}

/* Whoever counts the last hold frees the lock, which its last holder may still be unlocking. */
static void *hold_often(void *arg) {
    struct object *object = arg;
    bool last = false;
    for (int i = 0; i < HOLDS; i++) {
        edo__lock(&object->lock);
        if (edo_random_bool(0.7)) hold_long(&object->lock);
        last = ++object->holds == HOLDERS * HOLDS;
        edo__unlock_long(&object->lock);
    }
    frees += last;
    if (last) free(object);
    return NULL;
}

GUEST_TEST(a_lock_excludes_and_the_end_of_a_long_hold_wakes_its_sleepers, .seeds = 40,
           .goals = GOALS) {
    for (int round = 1; round <= 8; round++) {
        struct object *object = object_new(0);
        pthread_t threads[HOLDERS];
        for (int i = 0; i < HOLDERS; i++) threads[i] = start_thread(hold_often, object);
        for (int i = 0; i < HOLDERS; i++) join_thread(threads[i]);
        CHECK_EQ(frees, round);
    }
}

static void *read_and_unref(void *arg) {
    struct object *object = arg;
    CHECK_EQ(object->holds, 0);
    if (!edo__unref(&object->refs)) return NULL;
    free(object);
    frees++;
    return NULL;
}

GUEST_TEST(in_every_schedule_the_last_reference_frees_after_all_uses, .exhaustive = true) {
    struct object *object = object_new(2);
    pthread_t thread = start_thread(read_and_unref, object);
    read_and_unref(object);
    join_thread(thread);
    CHECK_EQ(frees, 1);
}

static void *ref_and_unref(void *arg) {
    struct object *object = arg;
    for (int i = 0; i < HOLDS; i++) edo__ref(&object->refs);
    for (int i = 0; i <= HOLDS; i++) read_and_unref(object);
    return NULL;
}

GUEST_TEST(references_that_come_and_go_free_once, .seeds = 10) {
    struct object *object = object_new(2);
    pthread_t thread = start_thread(ref_and_unref, object);
    ref_and_unref(object);
    join_thread(thread);
    CHECK_EQ(frees, 1);
}
