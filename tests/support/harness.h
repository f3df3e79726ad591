/* Declares tests whose one body runs on whichever backend the file is built for.
 *
 *     TEST(a_sleep_takes_at_least_its_duration, .seeds = 100) {
 *         edo_instant start = edo_now();
 *         CHECK_OK(edo_sleep(EDO_MS(1)));
 *         CHECK_GE(edo_now() - start, EDO_MS(1));
 *     }
 *
 * Every test has a process of its own, in an empty directory. The harness supplies main, whose one
 * optional argument is a pattern such as 'a_sleep_*'. */
#ifndef EDO_TESTS_HARNESS_H
#define EDO_TESTS_HARNESS_H

#include <edo/edo.h>
#ifdef SIM
#include <edo/sim.h>
#define SIMULATED true
#else
#define SIMULATED false
#endif

#include <stdatomic.h>
#include <string.h>

#ifdef EDO_TESTS_SANITIZED
#define SANITIZED true
#else
#define SANITIZED false
#endif

/* Whether `./dev race` has built a test of edo-sim for edo-sim-race. */
#ifdef EDO_TESTS_REBUILT
#define REBUILT true
#else
#define REBUILT false
#endif

/* Whether a seed costs many times the usual. */
#if defined EDO_TESTS_EMULATED || defined EDO_TESTS_REBUILT
#define SLOW true
#else
#define SLOW SANITIZED
#endif

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct test {
    const char *name;
    void (*body)(void);
    bool plain;
    /* The body runs only on this many. Default: on 1, 2 and 8 real ones, and on as many simulated
     * ones as the seed says. */
    unsigned workers;
    /* Simulated: the body runs under the canary for seeds 1 to this many; default: 20. A SLOW build
     * gets a twentieth of them, and at least 2, or 6 if it is REBUILT. */
    unsigned seeds;
    unsigned faults;
    bool threads;
    struct test *next;
};

/* The body is the root task of a run. The options are fields of struct test. */
#define TEST(name, ...) DECLARE_TEST(name, .plain = false, __VA_ARGS__)
/* The body runs outside any run, and starts its own. */
#define PLAIN_TEST(name) DECLARE_TEST(name, .plain = true)

#define DECLARE_TEST(function, ...)                                                   \
    static void function(void);                                                       \
    __attribute__((constructor)) static void add_##function(void) {                   \
        static struct test test = {.name = #function, .body = function, __VA_ARGS__}; \
        add_test(&test);                                                              \
    }                                                                                 \
    static void function(void)

void add_test(struct test *test);

/* ---- Checks. They work in any task or thread, and end the test. ---- */

#define CHECK(condition) ((condition) ? (void)0 : check_failed(CHECK_SITE(#condition)))
#define CHECK_OK(call) CHECK_COMPARE(call, ==, 0, #call " == 0")
#define CHECK_EQ(a, b) CHECK_COMPARE(a, ==, b, #a " == " #b)
#define CHECK_NE(a, b) CHECK_COMPARE(a, !=, b, #a " != " #b)
#define CHECK_GE(a, b) CHECK_COMPARE(a, >=, b, #a " >= " #b)
#define CHECK_LE(a, b) CHECK_COMPARE(a, <=, b, #a " <= " #b)
#define CHECK_HAS(text, part) check_text(CHECK_SITE(#text " has " #part), text, part, true)
#define CHECK_LACKS(text, part) check_text(CHECK_SITE(#text " lacks " #part), text, part, false)

#define CHECK_SITE(name) EDO__SITE(ALWAYS, name)
#define CHECK_COMPARE(a, relation, b, name)                               \
    __extension__({                                                       \
        int64_t check_left = (int64_t)(a);                                \
        int64_t check_right = (int64_t)(b);                               \
        if (!(check_left relation check_right))                           \
            comparison_failed(CHECK_SITE(name), check_left, check_right); \
    })

__attribute__((noreturn)) void check_failed(const edo_check_site *site);
__attribute__((noreturn)) void comparison_failed(const edo_check_site *site, int64_t left,
                                                 int64_t right);
void check_text(const edo_check_site *site, const char *text, const char *part, bool wanted);

/* For a test that this machine cannot run. Not from inside a simulated run. */
__attribute__((noreturn)) void skip_test(const char *why);

/* ---- Other processes ---- */

struct captured {
    int status;       /* as a shell gives it: 128 and the number for a signal */
    const char *text; /* stdout and stderr; lasts as long as the test */
};

/* Calls fn in a fork, whose exit status is fn's result. */
struct captured capture(edo_fn fn, void *arg);

#ifdef SIM
/* ---- Sweeps, for a PLAIN_TEST ---- */

/* Both start at seed 1 unless told otherwise. The first runs under the canary, and checks that
 * every seed passes. The second checks that one fails, with this outcome and this in its text. */
edo_sim_report expect_pass(edo_fn test, void *arg, edo_sim_options options);
edo_sim_report expect_failure(edo_fn test, void *arg, edo_sim_options options,
                              edo_sim_outcome outcome, const char *part);
#endif

/* Each backend's file defines it. */
void run_on_backend(const struct test *test);

#endif
