/* Stack high-water marks. */
#include "tests/debug/support.h"

#include <sys/resource.h>

enum { KIB = 1024, SLACK = (SANITIZED ? 16 : 6) * KIB };

struct dig {
    size_t depth;
    char filler;
    bool stays;
};

__attribute__((no_sanitize("address", "thread", "undefined"))) FRAME void use_stack(size_t depth,
                                                                                    char filler) {
    volatile char *bytes = __builtin_alloca(depth);
    for (size_t i = 0; i < depth; i++) bytes[i] = filler;
}

static int dig(void *arg) {
    const struct dig *how = arg;
    use_stack(how->depth, how->filler);
    return how->stays ? sleep_forever(NULL) : 0;
}

static size_t mark_of(edo_task *task) {
    edo_stack_mark mark;
    CHECK_OK(edo_task_stack_mark(task, &mark));
    CHECK_EQ(mark.task_id, edo_task_id(task));
    return mark.used;
}

static void check_digging(const char *name, size_t stack_size, struct dig how) {
    EDO_AUTO(edo_task) task =
        spawn_with(dig, &how, (edo_spawn_options){name, .stack_size = stack_size});
    CHECK_OK(edo_join(task, NULL));
    CHECK_GE(mark_of(task), how.depth);
    CHECK_LE(mark_of(task), how.depth + SLACK);
}

/* In the simulator this includes the canary's second run. */
static void run_marked(edo_fn root, void *arg) {
    set_variable("EDO_STACK_MARKS", "on");
#ifdef SIM
    expect_pass(root, arg, (edo_sim_options){.seeds = 2, .workers = 1});
#else
    CHECK_OK(edo_run(root, arg, &(edo_options){.workers = 1}));
#endif
}

static int dig_in_turn(void *arg) {
    check_digging("deep", 0, (struct dig){.depth = 100 * KIB, .filler = 1});
    check_digging("shallow", 0, (struct dig){.depth = 1 * KIB, .filler = 1});
    check_digging("middling", 0, (struct dig){.depth = 30 * KIB, .filler = 1});
    if (!arg) check_digging("zeros", 0, (struct dig){.depth = 50 * KIB});
    return 0;
}

PLAIN_TEST(a_reused_stack_tells_only_of_its_present_task) {
    run_marked(dig_in_turn, NULL);
}

static int dig_in_locked_memory(void *arg) {
    char *top = __builtin_frame_address(0);
    CHECK_OK(mlock(top - 200 * KIB, 200 * KIB));
    use_stack(*(size_t *)arg, 1);
    return 0;
}

static int lock_and_dig(void *arg) {
    CHECK_OK(finish(spawn(dig_in_locked_memory, &(size_t){150 * KIB})));
    return dig_in_turn(&arg);
}

PLAIN_TEST(a_stack_whose_pages_are_locked_is_wiped_too) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit.rlim_cur < 1024 * KIB)
        skip_test("too little memory may be locked");
    run_marked(lock_and_dig, NULL);
}

static int find_the_worst(void *arg) {
    static struct dig how = {.depth = 100 * KIB, .filler = 1, .stays = true};
    edo_stack_mark worst;
    check_digging("roomy", 1024 * KIB, (struct dig){.depth = 200 * KIB, .filler = 1});
    check_digging("tight", 128 * KIB, (struct dig){.depth = 64 * KIB, .filler = 1});
    CHECK_OK(edo_runtime_stack_mark(this_run(), &worst));
    CHECK(strcmp(worst.name, "tight") == 0 && worst.task_id == 3 && worst.size == 128 * KIB);

    EDO_AUTO(edo_task) living =
        spawn_with(dig, &how, (edo_spawn_options){"living", .stack_size = 128 * KIB});
    CHECK_EQ(mark_of(living), 0);
    CHECK_HAS(LINE_OF(dump_with("1 waiting"), "\"living\""), " of 131072 bytes]");
    CHECK_OK(edo_runtime_stack_mark(this_run(), &worst));
    CHECK(strcmp(worst.name, "living") == 0 && worst.used == mark_of(living));
    CHECK_GE(worst.used, how.depth);
    return 0;
}

PLAIN_TEST(the_worst_is_the_fullest_stack_living_or_finished) {
    run_marked(find_the_worst, NULL);
}

static int measure_a_huge_stack(void *arg) {
    enum { PAGES = 2000 };
    size_t page = (size_t)getpagesize();
    char *top = __builtin_frame_address(0);
    CHECK_LE(mark_of(edo_task_current()), SLACK);
    static unsigned char present[PAGES];
    CHECK_OK(mincore(top - (uintptr_t)top % page - (PAGES + 8) * page, PAGES * page, present));
    for (size_t i = 0; i < PAGES; i++) CHECK_EQ(present[i] & 1, 0);
    return 0;
}

static int use_a_huge_stack_twice(void *arg) {
    edo_spawn_options huge = {.stack_size = EDO_MAX_STACK_SIZE};
    return finish(spawn_with(measure_a_huge_stack, NULL, huge)) +
           finish(spawn_with(measure_a_huge_stack, NULL, huge));
}

PLAIN_TEST(measuring_brings_no_page_into_memory) {
    run_marked(use_a_huge_stack_twice, NULL);
}

static edo_runtime *kept_run;
static edo_task *kept_task, *kept_job;

static int leave_handles(void *arg) {
    static struct dig how = {.depth = 40 * KIB, .filler = 1, .stays = true};
    kept_task = spawn_with(dig, &how, (edo_spawn_options){.name = "kept"});
    return edo_runtime_get(&kept_run) + edo_spawn_blocking(&kept_job, do_nothing, NULL);
}

PLAIN_TEST(marks_outlast_the_run) {
    edo_stack_mark worst;
    CHECK_OK(edo_run(leave_handles, NULL, &(edo_options){.stack_marks = true}));
    CHECK_OK(edo_runtime_stack_mark(kept_run, &worst));
    CHECK(strcmp(worst.name, "kept") == 0 && worst.used == mark_of(kept_task));
    CHECK_EQ(edo_task_stack_mark(kept_job, &worst), -EOPNOTSUPP);
    edo_runtime_unref(kept_run);
    CHECK_GE(mark_of(kept_task), 40 * KIB);
    edo_task_unref(kept_task);
    edo_task_unref(kept_job);
}

TEST(without_the_option_there_are_no_marks, .workers = 1, .seeds = 1) {
    edo_stack_mark mark;
    CHECK_EQ(edo_task_stack_mark(edo_task_current(), &mark), -EOPNOTSUPP);
    CHECK_EQ(edo_runtime_stack_mark(this_run(), &mark), -EOPNOTSUPP);
    CHECK_EQ(edo_task_stack_mark(NULL, &mark), -EINVAL);
    CHECK_EQ(edo_runtime_stack_mark(this_run(), NULL), -EINVAL);
}
