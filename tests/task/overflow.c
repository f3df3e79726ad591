/* Stack overflows, and the faults that must not be taken for one. */
#include "tests/task/run.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) static int recurse(void *depth) {
    volatile char frame[200] = {1};
    return frame[0] ? recurse((void *)frame) + frame[1] : 0;
}

static int leap(void *arg) {
    volatile char frame[900 << 10];
    __asm__ volatile("" : : "r"(frame) : "memory"); /* or clang keeps only the byte that is used */
    frame[0] = 1;
    return frame[0];
}

static edo_fn glutton;

static int overflow(void *arg) {
    edo_task *task = NULL;
    CHECK_OK(edo_spawn(&task, glutton, NULL,
                       &(edo_spawn_options){.name = "glutton", .stack_size = 64 << 10}));
    return finish(task);
}

PLAIN_TEST(an_overflow_by_recursion_or_by_one_frame_names_the_task_and_its_stack) {
    const edo_fn gluttons[] = {recurse, leap};
    for (size_t i = 0; i < COUNT(gluttons); i++) {
        glutton = gluttons[i];
        struct captured run = capture_run(overflow);
        CHECK_HAS(run.text, "stack overflow in task 2 \"glutton\", whose stack is 64 KiB");
        CHECK_EQ(run.status, SIMULATED ? 1 : 128 + SIGABRT);
    }
}

static int overflow_in_a_later_run(void *arg) {
    CHECK_OK(edo_run(do_nothing, NULL, NULL));
    return edo_run(recurse, NULL, NULL);
}

PLAIN_TEST(a_stack_that_an_earlier_run_has_left_still_has_its_guard) {
    CHECK_HAS(capture(overflow_in_a_later_run, NULL).text, "stack overflow in task 1 \"root\"");
}

struct leap {
    size_t stack_size;
    size_t beyond; /* how far past the stack's end the frame reaches, to within a few KiB */
};

/* Does what a function without stack probes does with so large a frame. Its unwind information is
 * wrong meanwhile, so the simulator's backtrace faults too, which must not lose the report. */
static int leap_blindly(void *size) {
#ifdef __x86_64__
    __asm__ volatile("sub %0, %%rsp; movb $1, (%%rsp); add %0, %%rsp" : : "r"(size) : "memory");
#else
    __asm__ volatile("sub sp, sp, %0; strb wzr, [sp]; add sp, sp, %0" : : "r"(size) : "memory");
#endif
    return 0;
}

static struct leap blind;

static int leap_among_neighbours(void *arg) {
    edo_spawn_options options = {.stack_size = blind.stack_size};
    for (int i = 0; i < 10; i++) CHECK_OK(edo_spawn(NULL, sleep_forever, NULL, &options));
    CHECK_OK(edo_sleep(EDO_MS(1)));
    edo_task *task = NULL;
    options.name = "glutton";
    void *size = (void *)(blind.stack_size + blind.beyond); /* NOLINT(performance-no-int-to-ptr) */
    CHECK_OK(edo_spawn(&task, leap_blindly, size, &options));
    return finish(task);
}

PLAIN_TEST(a_frame_without_probes_is_caught_anywhere_in_the_guard) {
    const struct leap leaps[] = {
        {256 << 10, 44 << 10},
        {256 << 10, 248 << 10},
        {16 << 10, 248 << 10},
        {1 << 20, 1016 << 10},
        {4 << 20, 4088 << 10},
        {16 << 10, SIMULATED ? 8184 << 10 : 100 << 10},
        {16 << 10, SIMULATED ? 9000 << 10 : 400 << 10}, /* in the guard of a neighbour */
    };
    for (size_t i = 0; i < COUNT(leaps); i++) {
        blind = leaps[i];
        struct captured run = capture_run(leap_among_neighbours);
        CHECK_HAS(run.text, "stack overflow in task 12 \"glutton\"");
        CHECK_EQ(run.status, SIMULATED ? 1 : 128 + SIGABRT);
    }
}

static int leap_off_a_thread(void *arg) {
    size_t size = 8 << 20;
    pthread_attr_t attributes;
    if (!SIMULATED && pthread_getattr_np(pthread_self(), &attributes) == 0)
        pthread_attr_getstacksize(&attributes, &size);
    return leap_blindly((void *)(size + size / 2)); /* NOLINT(performance-no-int-to-ptr) */
}

static int overflow_in_a_job(void *arg) {
    edo_task *job = NULL;
    CHECK_OK(edo_spawn_blocking(&job, glutton, NULL));
    return finish(job);
}

PLAIN_TEST(an_overflow_in_a_blocking_job_names_it_too) {
    const edo_fn gluttons[] = {recurse, leap_off_a_thread};
    for (size_t i = 0; i < COUNT(gluttons); i++) {
        glutton = gluttons[i];
        CHECK_HAS(capture_run(overflow_in_a_job).text, "stack overflow in task 2");
    }
}

#ifndef SIM
TEST(a_signal_stack_has_a_guard, .workers = 1) {
    stack_t stack;
    int ends[2];
    CHECK(sigaltstack(NULL, &stack) == 0 && pipe(ends) == 0);
    for (size_t below = 1; below < 256 << 10; below += 4096)
        CHECK(write(ends[1], (char *)stack.ss_sp - below, 1) < 0 && errno == EFAULT);
}
#endif

__attribute__((no_sanitize_address)) static int read_past_the_top(void *arg) {
    for (volatile char *at = __builtin_frame_address(0);; at += 4096) (void)*at;
    return 0;
}

static void leave_with_55(int number) {
    _exit(55);
}

static int segfault(void *arg) {
    return raise(SIGSEGV);
}

static int stray_into_a_neighbours_guard(void *arg) {
    CHECK_OK(edo_spawn(NULL, sleep_forever, NULL, NULL));
    CHECK_OK(edo_sleep(EDO_MS(1)));
    return read_past_the_top(NULL);
}

PLAIN_TEST(a_stray_pointer_into_another_guard_is_no_overflow) {
    struct captured run = capture_run(stray_into_a_neighbours_guard);
    CHECK_NE(run.status, 0);
    CHECK_LACKS(run.text, "stack overflow");
}

PLAIN_TEST(another_fault_reaches_the_programs_handler) {
    signal(SIGSEGV, leave_with_55);
    CHECK_EQ(capture_run(segfault).status, 55);
    CHECK_EQ(edo_run(return_42, NULL, NULL), 42);
    CHECK(signal(SIGSEGV, SIG_DFL) == leave_with_55);
}
