/* Runs each test in a process and a directory of its own, and reports in TAP. */
#include "tests/support/harness.h"

#include <fnmatch.h>
#include <ftw.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SKIPPED = 77, HUNG = -1, PATIENCE_MS = 240 * 1000 };

static struct test *first_test, **last_link = &first_test;

void add_test(struct test *test) {
    *last_link = test;
    last_link = &test->next;
}

/* ---- Checks ---- */

void check_failed(const edo_check_site *site) {
    edo_check_failed(site);
    abort();
}

void comparison_failed(const edo_check_site *site, int64_t left, int64_t right) {
    const char *error = left < 0 && left > -4096 ? strerrorname_np((int)-left) : NULL;
    fprintf(stderr, "%s:%d: the left side is %" PRId64 "%s%s, and the right side %" PRId64 "\n",
            site->file, site->line, left, error ? ", or -" : "", error ? error : "", right);
    check_failed(site);
}

void check_text(const edo_check_site *site, const char *text, const char *part, bool wanted) {
    if (text && (strstr(text, part) != NULL) == wanted) return;
    fprintf(stderr, "%s:%d: looked for \"%s\" in:\n%.4000s\n", site->file, site->line, part,
            text ? text : "NULL");
    check_failed(site);
}

void skip_test(const char *why) {
    fprintf(stderr, "skipped: %s\n", why);
    _exit(SKIPPED);
}

/* ---- Processes ---- */

/* With an output descriptor, the child writes there. */
static int call_in_fork(edo_fn fn, void *arg, int output) {
    int ends[2];
    CHECK_OK(pipe2(ends, O_CLOEXEC));
    (void)fflush(NULL);
    pid_t child = fork();
    CHECK_GE(child, 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (output >= 0)
            CHECK(dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0);
        exit(fn(arg));
    }
    close(ends[1]);
    bool hung = TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = ends[0]}, 1, PATIENCE_MS)) == 0;
    close(ends[0]);
    if (hung) kill(child, SIGKILL);
    int status = 0;
    CHECK_EQ(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
    if (hung) return HUNG;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

struct captured capture(edo_fn fn, void *arg) {
    int output = memfd_create("captured", MFD_CLOEXEC);
    CHECK_OK(fcntl(output, F_SETFL, O_APPEND));
    int status = call_in_fork(fn, arg, output);
    CHECK_EQ(write(output, "", 1), 1);
    char *text = mmap(NULL, (size_t)lseek(output, 0, SEEK_END), PROT_READ, MAP_PRIVATE, output, 0);
    CHECK(text != MAP_FAILED);
    close(output);
    return (struct captured){status, text};
}

/* ---- Running ---- */

struct attempt {
    const struct test *test;
    char directory[32];
};

static int perform(void *arg) {
    const struct attempt *attempt = arg;
    CHECK_OK(chdir(attempt->directory));
    CHECK_GE(dup2(STDERR_FILENO, STDOUT_FILENO), 0); /* stdout is for the report */
    if (attempt->test->plain)
        attempt->test->body();
    else
        run_on_backend(attempt->test);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    return remove(path);
}

static int run_isolated(const struct test *test) {
    struct attempt attempt = {test, "/var/tmp/edo-test.XXXXXX"};
    CHECK(mkdtemp(attempt.directory));
    int status = call_in_fork(perform, &attempt, -1);
    CHECK_OK(nftw(attempt.directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS));
    return status;
}

/* cmocka 1.1.5 reports a skipped test in a way that meson takes for a failure. */
int main(int argc, char **argv) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    int count = 0, failures = 0;
    for (const struct test *test = first_test; test; test = test->next) {
        if (argc > 1 && fnmatch(argv[1], test->name, 0) != 0) continue;
        int status = run_isolated(test);
        bool failed = status != 0 && status != SKIPPED;
        printf("%s %d - %s%s\n", failed ? "not ok" : "ok", ++count, test->name,
               status == SKIPPED ? " # SKIP" : "");
        if (status == HUNG)
            puts("# it hung");
        else if (failed)
            printf("# it ended with status %d\n", status);
        failures += failed;
    }
    printf("1..%d\n", count);
    return failures > 0 || count == 0;
}
