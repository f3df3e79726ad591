/* The stack pool: guards of both kinds, and reservations that always hold. */
#include "runtime/fiber/stack.h"
#include "tests/support/filter.h"
#include "tests/support/unit.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void sizes_round_up_to_a_power_of_two(void **state) {
    assert_int_equal(edo__stack_class_of(1), 0);
    assert_int_equal(edo__stack_class_of(16 << 10), 0);
    assert_int_equal(edo__stack_class_of((16 << 10) + 1), 1);
    assert_int_equal(edo__stack_class_of(256 << 10), 4);
    assert_int_equal(edo__stack_class_of(1 << 30), EDO__STACK_CLASSES - 1);
}

static void leave_at_once(int number) {
    _exit(1);
}

static bool write_faults(char *address) {
    pid_t child = fork();
    if (child == 0) {
        (void)signal(SIGSEGV, leave_at_once);
        *(volatile char *)address = 1;
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status != 0;
}

static void check_guard(struct edo__stacks *stacks, uint8_t size_class, size_t guard_size) {
    assert_int_equal(edo__stack_reserve(stacks, NULL, size_class), 0);
    struct edo__stack *stack = edo__stack_bind(stacks, NULL, size_class);
    char *bottom = stack->bottom;
    assert_false(write_faults(bottom));
    assert_true(write_faults(bottom - 1));
    assert_true(write_faults(bottom - guard_size));
    assert_ptr_equal(edo__stack_guarded_at(stacks, (uintptr_t)bottom - 1), stack);
    assert_ptr_equal(edo__stack_guarded_at(stacks, (uintptr_t)bottom - guard_size), stack);
    assert_null(edo__stack_guarded_at(stacks, (uintptr_t)bottom));
}

static void check_guards(struct edo__stacks *stacks) {
    for (int i = 0; i < 6; i++) /* more than the first mapping holds */
        check_guard(stacks, 0, 256 << 10);
    for (size_t size = 1 << 20; size <= 64 << 20; size *= 64) {
        for (int i = 0; i < 2; i++) check_guard(stacks, edo__stack_class_of(size), size);
    }
    edo__stacks_destroy(stacks);
}

static void early_stacks_have_wider_guards_and_later_ones_the_usual(void **state) {
    struct edo__stacks stacks;
    edo__stacks_init(&stacks, 1, 8 << 20);
    for (int i = 1; i < EDO__EARLY_STACKS; i++) {
        assert_int_equal(edo__stack_reserve(&stacks, NULL, 0), 0);
        edo__stack_bind(&stacks, NULL, 0);
    }
    check_guard(&stacks, 0, 8 << 20);
    for (int i = 0; i < 200; i++) { /* to the end of that mapping */
        assert_int_equal(edo__stack_reserve(&stacks, NULL, 0), 0);
        edo__stack_bind(&stacks, NULL, 0);
    }
    assert_int_equal(edo__stack_reserve(&stacks, NULL, 0), 0);
    const struct edo__stack *late = edo__stack_bind(&stacks, NULL, 0);
    assert_ptr_not_equal(edo__stack_guarded_at(&stacks, (uintptr_t)late->bottom - (1 << 20)), late);
    check_guards(&stacks);
}

static void every_stack_has_a_guard(void **state) {
    struct edo__stacks stacks;
    edo__stacks_init(&stacks, 1, 0);
    check_guards(&stacks);
}

static void mprotect_guards_work_alike(void **state) {
    struct edo__stacks stacks;
    edo__stacks_init(&stacks, 1, 0);
    stacks.guards = EDO__GUARDS_MPROTECT;
    check_guards(&stacks);
}

static void stacks_reserved_before_memory_is_locked_get_guards_too(void **state) {
    struct edo__stacks stacks;
    edo__stacks_init(&stacks, 1, 0);
    assert_int_equal(edo__stack_reserve(&stacks, NULL, 0), 0);
    char *first = edo__stack_bind(&stacks, NULL, 0)->bottom;
    size_t slot = EDO__DEFAULT_STACK_SIZE + stacks.page_size + edo__stack_size(stacks.page_size, 0);
    /* Locking matters only to guard regions, and an emulator has neither. */
    if (stacks.guards == EDO__GUARDS_MADVISE)
        assert_int_equal(syscall(SYS_mlock2, first, 2 * slot, MLOCK_ONFAULT), 0);
    check_guards(&stacks);
}

static void once_regions_are_refused_stacks_are_guarded_before_they_are_offered(void **state) {
    struct edo__stacks stacks;
    edo__stacks_init(&stacks, 1, 0);
    assert_int_equal(edo__stack_reserve(&stacks, NULL, 0), 0);
    pid_t child = fork();
    if (child == 0) {
        if (!filter_guard_advice()) stacks.guards = EDO__GUARDS_MPROTECT; /* as under an emulator */
        for (int i = 0; i < 5; i++) (void)edo__stack_reserve(&stacks, NULL, 0);
        _exit(stacks.classes[0].total != 6);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    edo__stacks_destroy(&stacks);
}

static bool is_present(const struct edo__stack *stack, size_t page_size) {
    unsigned char present = 0;
    assert_int_equal(mincore((char *)(stack + 1) - page_size, page_size, &present), 0);
    return present & 1;
}

static void end_window(struct edo__stacks *stacks) {
    for (bool more = edo__stacks_age(stacks); more;) more = edo__stacks_trim(stacks);
}

static void check_trimming(struct edo__stacks *stacks) {
    enum { COUNT = 200, BOUND = 50, REUSED = 150 };
    struct edo__stack *all[COUNT];
    for (int i = 0; i < COUNT; i++) {
        assert_int_equal(edo__stack_reserve(stacks, NULL, 0), 0);
        all[i] = edo__stack_bind(stacks, NULL, 0);
    }
    size_t total = stacks->classes[0].total;
    all[BOUND]->bottom[0] = 1;
    for (int i = 0; i < COUNT; i++) {
        int scattered = i * 7 % COUNT;
        if (scattered != BOUND && scattered != REUSED)
            edo__stack_release(stacks, NULL, all[scattered], 0);
    }
    for (int i = 0; i < EDO__STACK_AGES - 2; i++) end_window(stacks);
    for (int i = 0; i < COUNT; i++) assert_true(is_present(all[i], stacks->page_size));
    edo__stack_release(stacks, NULL, all[REUSED], 0);
    end_window(stacks);
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(is_present(all[i], stacks->page_size), i == BOUND || i == REUSED);
    assert_int_equal(all[BOUND]->bottom[0], 1);
    assert_true(write_faults(all[BOUND]->bottom - 1));
    for (int i = 1; i < COUNT; i++) check_guard(stacks, 0, 256 << 10);
    assert_int_equal(stacks->classes[0].total, total);
    edo__stacks_destroy(stacks);
}

static void stale_stacks_lose_their_pages_and_come_back_guarded(void **state) {
    struct edo__stacks stacks;
    edo__stacks_init(&stacks, 1, 0);
    check_trimming(&stacks);
    edo__stacks_init(&stacks, 1, 0);
    stacks.guards = EDO__GUARDS_MPROTECT;
    check_trimming(&stacks);
}

/* Spawns, first runs and ends happen on any worker, in any order. */
static void bind_at_random(bool trims) {
    enum { WORKERS = 3, MOST_ALIVE = 300, STEPS = 200000, PHASE = 5000 };
    struct edo__stacks stacks;
    struct edo__stack_cache caches[WORKERS] = {0};
    struct edo__stack *bound[MOST_ALIVE];
    size_t bound_count = 0, reserved = 0, touched = 0;
    struct edo__chacha random = seeded(1);
    edo__stacks_init(&stacks, 1, 0);

    for (int step = 0; step < STEPS; step++) {
        uint64_t worker = edo__chacha_next(&random) % (WORKERS + 1);
        struct edo__stack_cache *cache = worker < WORKERS ? &caches[worker] : NULL;
        uint64_t action = edo__chacha_next(&random) % 4;
        if (action == 3) action = step / PHASE % 2 ? 0 : 2; /* grow and shrink by turns */
        if (trims && step % 400 == 0) edo__stacks_age(&stacks);
        if (trims && step % 100 == 0) edo__stacks_trim(&stacks);

        if (action == 0 && reserved + bound_count < MOST_ALIVE) {
            assert_int_equal(edo__stack_reserve(&stacks, cache, 0), 0);
            reserved++;
        } else if (action == 1 && reserved > 0) {
            struct edo__stack *stack = edo__stack_bind(&stacks, cache, 0);
            assert_int_equal(stack->bottom[0], 0);
            touched += !stack->bottom[1];
            stack->bottom[0] = stack->bottom[1] = 1;
            bound[bound_count++] = stack;
            reserved--;
        } else if (action == 2 && bound_count > 0) {
            struct edo__stack *stack = bound[--bound_count];
            assert_int_equal(stack->bottom[0], 1);
            stack->bottom[0] = 0;
            edo__stack_release(&stacks, cache, stack, 0);
        }
    }
    assert_int_equal(touched > MOST_ALIVE + WORKERS * EDO__STACK_CACHED, trims);
    assert_true(touched > 0);
    size_t most_claimed = MOST_ALIVE + WORKERS * (EDO__STACK_CACHED + EDO__STACK_MAX_CREDITS);
    assert_in_range(stacks.classes[0].total, MOST_ALIVE, 2 * most_claimed); /* it doubles */
    edo__stacks_destroy(&stacks);
}

static void no_stack_is_bound_twice_and_the_pool_stays_small(void **state) {
    bind_at_random(false);
    bind_at_random(true);
}

/* At even strides, the CPU prefetched the stacks of other workers. */
static void fresh_stacks_seldom_follow_one_another_at_even_strides(void **state) {
    enum { COUNT = 256 };
    struct edo__stacks stacks;
    edo__stacks_init(&stacks, 1, 0);
    for (int i = 0; i < COUNT; i++) assert_int_equal(edo__stack_reserve(&stacks, NULL, 0), 0);
    uintptr_t last = 0, stride = 0;
    unsigned repeats = 0;
    for (int i = 0; i < COUNT; i++) {
        uintptr_t address = (uintptr_t)edo__stack_bind(&stacks, NULL, 0);
        repeats += address - last == stride;
        stride = address - last;
        last = address;
    }
    assert_in_range(repeats, 0, COUNT / 4);
    edo__stacks_destroy(&stacks);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_round_up_to_a_power_of_two),
        cmocka_unit_test(every_stack_has_a_guard),
        cmocka_unit_test(early_stacks_have_wider_guards_and_later_ones_the_usual),
        cmocka_unit_test(mprotect_guards_work_alike),
        cmocka_unit_test(once_regions_are_refused_stacks_are_guarded_before_they_are_offered),
        cmocka_unit_test(stacks_reserved_before_memory_is_locked_get_guards_too),
        cmocka_unit_test(stale_stacks_lose_their_pages_and_come_back_guarded),
        cmocka_unit_test(no_stack_is_bound_twice_and_the_pool_stays_small),
        cmocka_unit_test(fresh_stacks_seldom_follow_one_another_at_even_strides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
