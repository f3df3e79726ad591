/* What a node's process is to libc: its user, its log, and the programs that it cannot start. */
#include "tests/support/fixtures.h"

#include <sys/syscall.h>
#include <syslog.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static int act_as_root(void *arg) {
    uid_t ids[3] = {1, 1, 1};
    CHECK(getuid() == 0 && geteuid() == 0 && getgid() == 0 && getegid() == 0);
    CHECK(getresuid(&ids[0], &ids[1], &ids[2]) == 0 && (ids[0] | ids[1] | ids[2]) == 0);
    CHECK_EQ(syscall(SYS_geteuid), 0);
    CHECK(setuid(getuid()) == 0 && setregid((gid_t)-1, 0) == 0);
    EDO_ON_HOST();
    CHECK(geteuid() != 0);
    return 0;
}

/* SQLite calls fchown only as root, so its seeds once differed from user to user. */
PLAIN_TEST(a_node_is_root_whoever_runs_the_test) {
    if (geteuid() == 0 && seteuid(NOBODY) < 0) skip_test("there is no user but root");
    CHECK_OK(edo_run(act_as_root, NULL, NULL));
    CHECK_OK(seteuid(getuid()));
}

static int write_to_the_log(void *arg) {
    openlog("service", LOG_NDELAY, LOG_DAEMON);
    setlogmask(LOG_UPTO(LOG_INFO));
    syslog(LOG_DEBUG, "masked");
    syslog(LOG_LOCAL0 | LOG_INFO, "%d clients\n", 3);
    closelog();
    return 1; /* for the log to be shown */
}

static int run_logger(void *arg) {
    return edo_sim_run(write_to_the_log, NULL, &(edo_sim_options){.seed = 1, .seeds = 1}, NULL);
}

PLAIN_TEST(syslog_writes_to_the_log_of_the_run) {
    const char *said = capture(run_logger, NULL).text;
    CHECK_HAS(said, "syslog: 3 clients\n");
    CHECK(!strstr(said, "masked"));
}

static const char *const starters[] = {"execv", "execl", "execlp", "execle", "vfork"};

static int start_a_program(void *which) {
    static char word[] = "true";
    char *words[] = {word, NULL};
    switch (*(size_t *)which) {
    case 0: return execv("/bin/true", words);
    case 1: return execl("/bin/sh", "sh", "-c", "echo $0 $1 $2 $3", "a", "b", "c", "d", NULL);
    case 2: return execlp("echo", "echo", "found", NULL);
    case 3: return execle("/usr/bin/env", "env", NULL, words);
    default: /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,bugprone-*,cert-*) */
        if (vfork() == 0) _exit(0);
        return 0;
    }
}

PLAIN_TEST(another_program_can_be_started_only_outside_a_run) {
    for (size_t i = 0; i < COUNT(starters); i++)
        expect_failure(start_a_program, &i, (edo_sim_options){.seeds = 1}, EDO_SIM_ESCAPE,
                       starters[i]);
    CHECK_HAS(capture(start_a_program, &(size_t){1}).text, "a b c d");
    CHECK_HAS(capture(start_a_program, &(size_t){2}).text, "found");
    CHECK_HAS(capture(start_a_program, &(size_t){3}).text, "true");
    CHECK_OK(capture(start_a_program, &(size_t){4}).status);
}
