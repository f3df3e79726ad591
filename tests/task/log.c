/* edo_log. */
#include "tests/support/filter.h"
#include "tests/support/fixtures.h"

#include <fnmatch.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static int log_a_line(void *arg) {
    edo_sleep(EDO_MS(2));
    errno = ENOENT;
    edo_log("%d\napples: %m\n", 3);
    return errno != ENOENT;
}

static int run_logging(void *arg) {
    setenv("EDO_SEED", "1", true);
    return edo_run(log_a_line, NULL, NULL);
}

#define DATE "2[0-9][0-9][0-9]-[01]?-[0-3]?T??:??:??.??????Z"

PLAIN_TEST(a_line_is_stamped_with_time_and_task_and_stays_one_line) {
    struct captured run = capture(run_logging, NULL);
    CHECK_OK(run.status);
    CHECK_OK(
        fnmatch(SIMULATED ? "   0.002000000 test task 1 \"root\": *" : DATE " task 1 \"root\": *",
                run.text, 0));
    CHECK_HAS(run.text, ": 3?apples: No such file or directory\n");
}

PLAIN_TEST(it_works_outside_a_run) {
    CHECK_OK(fnmatch(DATE ": 3\\?apples: *y\n", capture(log_a_line, NULL).text, 0));
}

static int log_too_much(void *arg) {
    edo_log("%5000d", 1);
    return 0;
}

PLAIN_TEST(a_long_line_is_cut) {
    CHECK_EQ(strlen(capture(log_too_much, NULL).text), 1024);
}

static void log_and_exit(int number) {
    edo_log("crashed"); /* NOLINT(bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp) */
    _exit(0);
}

/* A channel copies the item under its spin lock. */
static int fault_in_a_send(void *arg) {
    EDO_AUTO(edo_chan) chan = NULL;
    CHECK_OK(edo_chan_new(&chan, sizeof(int), 1));
    void *unreadable = mmap(NULL, sizeof(int), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(unreadable != MAP_FAILED);
    CHECK_OK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = log_and_exit}, NULL));
    return edo_chan_try_send(chan, unreadable);
}

PLAIN_TEST(a_crash_handler_can_log_a_fault_inside_edo) {
    struct captured run = capture(fault_in_a_send, NULL);
    CHECK_HAS(run.text, ": crashed\n");
    CHECK_OK(run.status);
}

static int log_controls(void *arg) {
    edo_log("a\x1b[2J\x7f\xc3\xa4 and sixteen more\tbytes\rup to\x01");
    return 0;
}

PLAIN_TEST(controls_are_replaced_anywhere_in_a_line_and_utf8_stays) {
    CHECK_HAS(capture(log_controls, NULL).text, ": a?[2J?\xc3\xa4 and sixteen more?bytes?up to?\n");
}

/* Logs it, and then prints it as libc would. */
#define BOTH(...) (edo_log("|" __VA_ARGS__), fprintf(stderr, "|" __VA_ARGS__), fputc('\n', stderr))

static int log_conversions(void *arg) {
    BOTH("%d %d %d %u %u", 0, INT32_MIN, INT32_MAX, 10U, UINT32_MAX);
    BOTH("%ld%lu %zd %zu.", INT64_MIN, UINT64_MAX, (ssize_t)-1, (size_t)99);
    BOTH("%s%s and %s", "", "one", "%d");
    BOTH("%d %s, then %5.1f%% %x %lld %ls", 1, "two", 3.0, 44U, 5LL, L"six");
    return 0;
}

PLAIN_TEST(conversions_are_those_of_printf) {
    int pairs = 0;
    for (const char *ours = capture(log_conversions, NULL).text; (ours = strchr(ours, '|'));
         pairs++) {
        size_t size = strcspn(ours, "\n") + 1;
        CHECK_OK(strncmp(ours, ours + size, size));
        ours += 2 * size;
    }
    CHECK_EQ(pairs, 4);
}

static int log_a_string_and_a_number(void *text) {
    edo_log("%s%ld", (const char *)text, INT64_MIN);
    return 0;
}

PLAIN_TEST(a_line_is_cut_inside_a_string_or_a_number) {
    for (size_t size = 960; size < 1010; size += 7) {
        char text[1024] = "";
        size_t length = strlen(capture(log_a_string_and_a_number, memset(text, 'x', size)).text);
        size_t whole = sizeof "1970-01-01T00:00:00.000000Z: -9223372036854775808" + size;
        CHECK_EQ(length, whole < 1024 ? whole : 1024);
    }
}

static int64_t set_time;

static int64_t tell_set_time(void *context) {
    return set_time;
}

static void set_the_clock(edo_providers *providers, void *arg) {
    providers->time->wall_clock = tell_set_time;
}

/* Each line's text is the stamp that libc would give it. */
static int log_dates(void *arg) {
    for (time_t second = 0; second < INT64_MAX / EDO_SEC(1); second += 86399) {
        char date[32];
        set_time = EDO_SEC(second) + EDO_US(second % 1000000) + 999;
        CHECK(strftime(date, sizeof date, "%FT%T", gmtime_r(&second, &(struct tm){0})));
        edo_log("%s.%06dZ", date, (int)(second % 1000000));
    }
    return 0;
}

static int run_logging_dates(void *arg) {
    return edo_run(log_dates, NULL, &(edo_options){.workers = 1, .wrap_providers = set_the_clock});
}

PLAIN_TEST(the_date_is_right_on_each_day_that_the_clock_can_tell) {
    if (SIMULATED) skip_test("the stamp is the virtual time");
    enum { WIDTH = sizeof "1970-01-01T00:00:00.000000Z" - 1 };
    struct captured run = capture(run_logging_dates, NULL);
    CHECK_OK(run.status);
    int lines = 0;
    for (const char *line = run.text, *end; (end = strchr(line, '\n')); line = end + 1, lines++)
        CHECK_OK(memcmp(line, end - WIDTH, WIDTH));
    CHECK_GE(lines, 100000);
}

static bool has_sigpipe(int (*get)(sigset_t *)) {
    sigset_t set;
    CHECK_OK(get(&set));
    return sigismember(&set, SIGPIPE);
}

static int get_mask(sigset_t *set) {
    return sigprocmask(SIG_BLOCK, NULL, set);
}

static int log_to_no_reader(void *refuses_the_flag) {
    if (refuses_the_flag)
        CHECK(filter_calls(SYS_pwritev2, SYS_pwritev2, SECCOMP_RET_ERRNO | EOPNOTSUPP));
    int ends[2];
    sigset_t only;
    CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR && sigemptyset(&only) == 0);
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    edo_log("lost");
    CHECK(!has_sigpipe(get_mask));
    CHECK(sigaddset(&only, SIGPIPE) == 0 && sigprocmask(SIG_BLOCK, &only, NULL) == 0);
    edo_log("lost");
    CHECK(has_sigpipe(get_mask) && !has_sigpipe(sigpending));
    CHECK_OK(raise(SIGPIPE));
    edo_log("lost");
    CHECK(has_sigpipe(sigpending)); /* the program's own was once consumed with edo's */
    return 0;
}

PLAIN_TEST(a_broken_pipe_leaves_the_programs_signals_as_they_were) {
    CHECK_OK(capture(log_to_no_reader, NULL).status);
    CHECK_OK(capture(log_to_no_reader, &(bool){true}).status); /* as before Linux 6.18 */
}
