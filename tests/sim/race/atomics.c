/* Atomics and fences order what C11 says that they do. */
#include "tests/sim/race/pair.h"

static int data;
static atomic_int flag;

#define STORE(order) atomic_store_explicit(&flag, 1, memory_order_##order)
#define LOAD(order) CHECK(atomic_load_explicit(&flag, memory_order_##order))
#define ADD(order) atomic_fetch_add_explicit(&flag, 1, memory_order_##order)
#define FENCE(order) __atomic_thread_fence(memory_order_##order)

ACT(publish_relaxed, data = 1; STORE(relaxed))
ACT(publish, data = 1; STORE(release))
ACT(publish_too_early, STORE(release); data = 1)
ACT(publish_by_fence, data = 1; FENCE(release); STORE(relaxed))
ACT(publish_after_fence, FENCE(release); data = 1; STORE(relaxed))
ACT(consume_relaxed, LOAD(relaxed); KEEP(data))
ACT(consume, LOAD(acquire); KEEP(data))
ACT(consume_by_fence, LOAD(relaxed); FENCE(acquire); KEEP(data))
ACT(consume_after_fence, FENCE(acquire); LOAD(relaxed); KEEP(data))

PLAIN_TEST(only_a_release_and_an_acquire_together_order) {
    EXPECT_NO_RACE(publish, consume);
    EXPECT_RACE("variable data", publish_relaxed, consume);
    EXPECT_RACE("variable data", publish, consume_relaxed);
    EXPECT_RACE("variable data", publish_too_early, consume);
}

PLAIN_TEST(a_fence_lends_its_order_to_relaxed_operations_on_its_right_side) {
    EXPECT_NO_RACE(publish_by_fence, consume_by_fence);
    EXPECT_NO_RACE(publish_by_fence, consume);
    EXPECT_NO_RACE(publish, consume_by_fence);
    EXPECT_RACE("variable data", publish_after_fence, consume);
    EXPECT_RACE("variable data", publish, consume_after_fence);
}

static int interfere(void *stores) {
    CHECK_OK(edo_sleep(EDO_MS(500)));
    if (stores)
        STORE(relaxed);
    else
        ADD(relaxed);
    return 0;
}

ACT(add_between, CHECK_OK(edo_spawn(NULL, interfere, NULL, NULL)))
ACT(store_between, CHECK_OK(edo_spawn(NULL, interfere, &flag, NULL)))
ACT(publish_and_store, publish(); STORE(relaxed))

PLAIN_TEST(a_release_sequence_ends_at_another_tasks_store) {
    EXPECT_NO_RACE(publish, consume, .before = add_between);
    EXPECT_NO_RACE(publish_and_store, consume);
    EXPECT_RACE("variable data", publish, consume, .before = store_between);
}

#define EXCHANGE(expected, success, failure)                                                    \
    atomic_compare_exchange_strong_explicit(&flag, &(int){expected}, 1, memory_order_##success, \
                                            memory_order_##failure)

ACT(consume_by_exchange, CHECK(EXCHANGE(1, acquire, relaxed)); KEEP(data))
ACT(consume_by_failure, CHECK(!EXCHANGE(7, acquire, relaxed)); KEEP(data))

PLAIN_TEST(an_exchange_that_fails_has_its_own_order) {
    EXPECT_NO_RACE(publish, consume_by_exchange);
    EXPECT_RACE("variable data", publish, consume_by_failure);
}

ACT(add_atomically, __atomic_fetch_add(&data, 1, __ATOMIC_RELAXED))
ACT(load_atomically, KEEP(__atomic_load_n(&data, __ATOMIC_RELAXED)))
ACT(read_plainly, KEEP(data))

PLAIN_TEST(atomic_accesses_race_only_with_plain_ones) {
    EXPECT_NO_RACE(add_atomically, add_atomically);
    EXPECT_NO_RACE(load_atomically, read_plainly);
    EXPECT_RACE("wrote 4 bytes atomically", add_atomically, read_plainly);
    EXPECT_RACE("read 4 bytes atomically", publish, load_atomically);
}

#define CHECK_OPERATIONS(type)                                                            \
    do {                                                                                  \
        static type value;                                                                \
        const type top = (type)((type)1 << (8 * sizeof value - 1));                       \
        type expected = 0;                                                                \
        __atomic_store_n(&value, top | 12, __ATOMIC_SEQ_CST);                             \
        CHECK(__atomic_fetch_add(&value, 3, __ATOMIC_SEQ_CST) == (top | 12));             \
        CHECK(__atomic_fetch_sub(&value, 1, __ATOMIC_SEQ_CST) == (top | 15));             \
        CHECK(__atomic_fetch_and(&value, 7, __ATOMIC_SEQ_CST) == (top | 14));             \
        CHECK(__atomic_fetch_or(&value, 3, __ATOMIC_SEQ_CST) == 6);                       \
        CHECK(__atomic_fetch_xor(&value, 9, __ATOMIC_SEQ_CST) == 7);                      \
        CHECK(__atomic_fetch_nand(&value, 3, __ATOMIC_SEQ_CST) == 14);                    \
        CHECK(__atomic_exchange_n(&value, top, __ATOMIC_SEQ_CST) == (type) ~(type)2);     \
        CHECK(!__atomic_compare_exchange_n(&value, &expected, 5, false, __ATOMIC_SEQ_CST, \
                                           __ATOMIC_SEQ_CST));                            \
        CHECK(__sync_val_compare_and_swap(&value, expected, 5) == top);                   \
        CHECK(__atomic_load_n(&value, __ATOMIC_SEQ_CST) == 5);                            \
    } while (0)

TEST(every_operation_gives_its_result_in_every_size, .seeds = 1) {
    CHECK_OPERATIONS(uint8_t);
    CHECK_OPERATIONS(uint16_t);
    CHECK_OPERATIONS(uint32_t);
    CHECK_OPERATIONS(uint64_t);
#ifndef __clang__ /* which calls libatomic without -mcx16 */
    CHECK_OPERATIONS(__uint128_t);
#endif
}

/* ---- Preemption ---- */

static int add_in_two_steps(void *arg) {
    atomic_store(&flag, atomic_load(&flag) + 1);
    return 0;
}

static int add_in_two_tasks(void *arg) {
    EDO_AUTO(edo_task) other = NULL;
    CHECK_OK(edo_spawn(&other, add_in_two_steps, NULL, NULL));
    add_in_two_steps(NULL);
    CHECK_OK(edo_join(other, NULL));
    return flag != 2;
}

PLAIN_TEST(a_task_can_be_preempted_between_two_atomics) {
    expect_failure(add_in_two_tasks, NULL, (edo_sim_options){.seeds = 300}, EDO_SIM_RESULT, "");
}

static int set_later(void *variable) {
    CHECK_OK(edo_sleep(EDO_US(10)));
    *(volatile int *)variable = 1;
    return 0;
}

static int spin_on_own_stack(void *arg) {
    volatile int done = 0;
    CHECK_OK(edo_spawn_blocking(NULL, set_later, (void *)&done));
    while (!done) {
    }
    return 0;
}

PLAIN_TEST(a_loop_that_spins_on_a_volatile_lets_its_writer_run) {
    expect_failure(spin_on_own_stack, NULL, (edo_sim_options){.seeds = 1}, EDO_SIM_RACE,
                   "on the stack of task 1");
}
