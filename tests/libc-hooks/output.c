/* What a node writes to its standard output and error. */
#include "tests/libc-hooks/on_node.h"

#include <edo/sim/libc.h>

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

struct sweep {
    edo_fn test;
    void *arg;
    edo_sim_options options;
};

static int run_sweep(void *arg) {
    struct sweep *sweep = arg;
    sweep->options.seed = 1;
    return edo_sim_run(sweep->test, sweep->arg, &sweep->options, NULL);
}

/* One seed alone prints its log. */
static const char *output_of(edo_fn test, void *arg, uint64_t seeds, int status) {
    struct captured run = capture(run_sweep, &(struct sweep){test, arg, {.seeds = seeds}});
    CHECK_EQ(run.status, status);
    return run.text;
}

static int boot_once(void *fn) {
    return result_of(start_node((edo_node_options){.name = "server", (edo_fn)fn}));
}

static FILE *kept_before_the_run;

static int print_in_every_way(void *arg) {
    CHECK_EQ(write(STDOUT_FILENO, "write\n", 6), 6);
    CHECK_EQ(writev(STDERR_FILENO, (struct iovec[]){{(void *)"wri", 3}, {(void *)"tev\n", 4}}, 2),
             7);
    CHECK_EQ(dprintf(dup(STDERR_FILENO), "duplicate\n"), 10);
    CHECK_EQ(dprintf(open("/dev/stdout", O_WRONLY | O_APPEND), "device\n"), 7);
    FILE *second = fdopen(STDOUT_FILENO, "w");
    CHECK(fputs("fdopen\n", second) >= 0 && fclose(second) == 0);
    CHECK(printf("printf %d\n", 1) == 9 && puts("puts") >= 0);
    errno = EPIPE;
    perror("perror");
    CHECK(fputs("kept", kept_before_the_run) >= 0);
    CHECK(fputs_unlocked(" copy\n", kept_before_the_run) >= 0);
    CHECK_EQ(write(STDOUT_FILENO, "\0\x1b[1m\xff\tcaf\xc3\xa9\r\n", 14), 14);
    {
        EDO_ON_HOST();
        CHECK(fputs("on the host\n", stderr) >= 0);
    }
    CHECK(fputs("no newline", stdout) >= 0);
    return 0;
}

static int print_here_and_there(void *arg) {
    CHECK_OK(boot_once((void *)print_in_every_way));
    return puts("the test's own") < 0;
}

PLAIN_TEST(every_way_to_print_leads_to_the_log_and_not_to_the_sweeps_streams) {
    kept_before_the_run = stdout;
    CHECK_OK(
        strcmp(output_of(print_here_and_there, NULL, 1, 0),
               "   0.000000000 server task 2 \"main\": stdout: write\n"
               "   0.000000000 server task 2 \"main\": stderr: writev\n"
               "   0.000000000 server task 2 \"main\": stderr: duplicate\n"
               "   0.000000000 server task 2 \"main\": stdout: device\n"
               "   0.000000000 server task 2 \"main\": stdout: fdopen\n"
               "   0.000000000 server task 2 \"main\": stdout: printf 1\n"
               "   0.000000000 server task 2 \"main\": stdout: puts\n"
               "   0.000000000 server task 2 \"main\": stderr: perror: Broken pipe\n"
               "   0.000000000 server task 2 \"main\": stdout: kept copy\n"
               "   0.000000000 server task 2 \"main\": stdout: \\x00\\x1b[1m\\xff caf\xc3\xa9\n"
               "on the host\n"
               "   0.000000000 server: stdout: no newline\n"
               "the test's own\n"));
    const char *of_two_seeds = output_of(print_here_and_there, NULL, 2, 0);
    CHECK_HAS(of_two_seeds, "the test's own\n");
    CHECK_LACKS(of_two_seeds, "server");
    CHECK_LACKS(of_two_seeds, "kept");
}

static int spell_name(void *name) {
    for (const char *letter = name; *letter; letter++) {
        CHECK(putchar(*letter) >= 0 && fputc(*letter, stderr) >= 0);
        CHECK_OK(edo_sleep(EDO_MS(1)));
    }
    return putchar('\n') < 0 || fputc('\n', stderr) < 0;
}

static int spell_two_names(void *arg) {
    edo_node *left = start_node((edo_node_options){.name = "a", spell_name, (void *)"left"});
    edo_node *right = start_node((edo_node_options){.name = "b", spell_name, (void *)"right"});
    return result_of(left) || result_of(right);
}

PLAIN_TEST(the_partial_lines_of_two_nodes_do_not_mix) {
    const char *text = output_of(spell_two_names, NULL, 1, 0);
    CHECK_HAS(text, "a task 2 \"main\": stdout: left\n");
    CHECK_HAS(text, "a task 2 \"main\": stderr: left\n");
    CHECK_HAS(text, "b task 3 \"main\": stdout: right\n");
}

enum ending { ABORTS, ASSERTS, EXITS, IS_KILLED, ENDINGS };

static int say_last_words(void *ending) {
    CHECK_OK(setvbuf(stdout, NULL, _IOFBF, 0));
    printf("buffered %d\nlast words", 1);
    switch (*(enum ending *)ending) {
    case ABORTS: abort();
    case ASSERTS: assert(!ending); break;
    case EXITS: _exit(3);
    default: edo_sim_kill(edo_sim_self());
    }
    return 0;
}

static int hear_last_words(void *ending) {
    return result_of(start_node((edo_node_options){.name = "server", say_last_words, ending}));
}

PLAIN_TEST(the_report_has_a_nodes_last_words_however_it_ends) {
    for (enum ending ending = 0; ending < ENDINGS; ending++) {
        const char *events = strstr(output_of(hear_last_words, &ending, 2, 1), "last events:\n");
        CHECK(events);
        CHECK_HAS(events, ": stdout: buffered 1\n");
        CHECK_HAS(events, ": stdout: last words\n");
        if (ending == ASSERTS) CHECK_HAS(events, "Assertion `!ending' failed.\n");
    }
}

static int flood(void *arg) {
    static char text[100010];
    CHECK_EQ(write(STDOUT_FILENO, memset(text, 'x', 1000), 1000), 1000);
    CHECK_EQ(write(STDOUT_FILENO, memset(text, '\n', sizeof text), sizeof text), sizeof text);
    return puts("the end") >= 0;
}

PLAIN_TEST(a_flood_is_cut_short_but_the_report_has_its_end) {
    struct sweep sweep = {boot_once, (void *)flood, {.seeds = 2, .perfetto = "timeline"}};
    const char *report = capture(run_sweep, &sweep).text;
    CHECK_HAS(report, "node server boots\n");
    CHECK_HAS(report, "stdout: the end\n");
    FILE *timeline = fopen("timeline", "r");
    int lines = 0, pieces = 0, remarks = 0;
    for (char line[2000]; fgets(line, sizeof line, timeline);) {
        lines += strstr(line, "\"name\":\"stdout: ") != NULL;
        pieces += strstr(line, "\"name\":\"stdout: xxx") != NULL;
        remarks += strstr(line, "the rest are left out") != NULL;
    }
    CHECK_OK(fclose(timeline));
    CHECK(lines == 100001 && pieces == 2 && remarks == 1);
}

static int become_a_daemon(void *arg) {
    printf("boot %d\n", (int)edo_sim_node_boots(edo_sim_self()));
    int null = open("/dev/null", O_RDWR), file = open("out", O_WRONLY | O_CREAT | O_APPEND, 0600);
    CHECK(dup2(null, STDIN_FILENO) == 0 && dup2(null, STDOUT_FILENO) == 1 && puts("lost") >= 0);
    CHECK(dup2(file, STDOUT_FILENO) == 1 && close(file) == 0 && printf("a%d\n", 1) == 3);
    CHECK(write(STDOUT_FILENO, "b\n", 2) == 2 && fputs("c", kept_before_the_run) >= 0);
    CHECK(freopen("errors", "a", stderr) == stderr && fileno(stderr) == STDERR_FILENO);
    return fputs("d", stderr) < 0;
}

static int boot_a_daemon_twice(void *arg) {
    boot_twice((edo_node_options){.name = "server", become_a_daemon});
    char out[16] = "", errors[16] = "";
    CHECK_EQ(edo_sim_get_file(edo_sim_node_at(1), "out", out, sizeof out), 12);
    CHECK_EQ(edo_sim_get_file(edo_sim_node_at(1), "errors", errors, sizeof errors), 2);
    return strcmp(out, "a1\nb\nca1\nb\nc") != 0 || strcmp(errors, "dd") != 0;
}

PLAIN_TEST(a_daemon_redirects_its_streams_until_its_boot_ends) {
    kept_before_the_run = stdout;
    const char *text = output_of(boot_a_daemon_twice, NULL, 1, 0);
    CHECK_HAS(text, "stdout: boot 2\n");
    CHECK_LACKS(text, "lost");
}

static int print_lines(void *arg) {
    for (int i = 0; i < 5; i++) CHECK_EQ(printf("%d23\n", 1), 4);
    return 0;
}

static int share_a_redirected_stream(void *arg) {
    CHECK_EQ(dup2(open("out", O_WRONLY | O_CREAT, 0600), STDOUT_FILENO), STDOUT_FILENO);
    EDO_AUTO(edo_task) job = NULL;
    CHECK_OK(edo_spawn_blocking(&job, print_lines, NULL));
    CHECK(print_lines(NULL) == 0 && edo_join(job, NULL) == 0);
    CHECK_EQ(edo_sim_get_file(edo_sim_self(), "out", NULL, 0), 40);
    return 0;
}

TEST(tasks_that_print_to_a_file_take_turns, .seeds = 10) {
    CHECK_OK(boot_once((void *)share_a_redirected_stream));
}

static int look_for_a_terminal(void *arg) {
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) {
        struct stat status;
        CHECK(!isatty(descriptor) && errno == ENOTTY);
        CHECK(fstat(descriptor, &status) == 0 && S_ISCHR(status.st_mode));
    }
    return getchar() != EOF;
}

PLAIN_TEST(a_node_has_no_terminal_and_no_input_whatever_the_sweep_has) {
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(dup2(terminal, STDIN_FILENO) == 0 && dup2(terminal, STDOUT_FILENO) == 1 && isatty(1));
    expect_pass(boot_once, (void *)look_for_a_terminal, (edo_sim_options){.seeds = 1});
}

static int work(void *prints) {
    for (int i = 0; i < 5; i++) {
        if (prints) CHECK(print_lines(NULL) == 0 && dprintf(STDERR_FILENO, "%d\n", i) == 2);
        if (prints) CHECK(write(STDERR_FILENO, "x\n", 2) == 2 && fflush(stdout) == 0);
        CHECK_OK(edo_sleep(EDO_MS(1)));
    }
    return 0;
}

static int work_on_a_node(void *prints) {
    CHECK_OK(edo_sim_spawn_on(start_node((edo_node_options){.name = "a", work, prints}), NULL, work,
                              prints, NULL));
    return edo_sleep(EDO_SEC(1));
}

PLAIN_TEST(printing_does_not_change_a_run) {
    edo_sim_options options = {.seeds = 2, .workers = 4};
    CHECK_EQ(expect_pass(work_on_a_node, NULL, options).fingerprint,
             expect_pass(work_on_a_node, &options, options).fingerprint);
}
