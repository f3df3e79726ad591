/* The functions that exit from inside glibc end only their node's boot. */
#include "tests/libc-hooks/on_node.h"

#include <argp.h>
#include <err.h>
#include <error.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WAYS = 9 };

static void say_orderly(void) {
    fputs("atexit\n", stderr);
}

static void say_quick(void) {
    fputs("at_quick_exit\n", stderr);
}

static error_t parse(int key, char *text, struct argp_state *state) {
    int way = *(int *)state->input;
    if (key != ARGP_KEY_END) return ARGP_ERR_UNKNOWN;
    if (way == 6) argp_failure(state, 9, ENOENT, "in %s", "argp");
    if (way == 7) argp_error(state, "in %s", "argp");
    argp_usage(state);
    return 0;
}

static int end_in_one_way(void *way) {
    atexit(say_orderly);
    at_quick_exit(say_quick);
    errno = EPIPE;
    error(0, EIO, "goes on after %m");
    errno = EPIPE;
    switch (*(int *)way) {
    case 0: err(3, "in %s %.1f", "err", 0.5);
    case 1: errx(4, "in %s", "errx");
    case 2: error(5, ENOSPC, "in %s", "error"); break;
    case 3:
        error_one_per_line = true;
        error_at_line(0, 0, "a.conf", 1, "first");
        error_at_line(errno, 0, "a.conf", 1, "repeated");
        error_at_line(6, 0, "a.conf", 2, "line %d", 2);
        break;
    case 4: quick_exit(7);
    case 5: return (int)syscall(SYS_exit_group, 8);
    default:
        argp_parse(&(struct argp){.parser = parse}, 1, (char *[]){(char[]){"x"}, NULL}, 0, NULL,
                   way);
    }
    return 99;
}

static int end_a_node(void *way) {
    return result_of(
        start_node((edo_node_options){.name = "server", end_in_one_way, way, .may_fail = true}));
}

static int outlive_a_node(void *way) {
    setenv("EDO_SEED", "1", true);
    return 100 + edo_run(end_a_node, way, NULL);
}

static const char *without_stamps(const char *log) {
    static char text[1000];
    char *end = text;
    for (const char *line = log; (line = strstr(line, "stderr: "));) {
        line += strlen("stderr: ");
        end = mempcpy(end, line, strcspn(line, "\n") + 1);
    }
    *end = '\0';
    return text;
}

PLAIN_TEST(a_boot_ends_with_the_words_handlers_and_status_that_a_process_would) {
    const int statuses[WAYS] = {3, 4, 5, 6, 7, 8, 9, 64, 64};
    for (int way = 0; way < WAYS; way++) {
        struct captured process = capture(end_in_one_way, &way);
        struct captured node = capture(outlive_a_node, &way);
        CHECK_EQ(process.status, statuses[way]);
        CHECK_EQ(node.status, 100 + statuses[way]);
        node.text = without_stamps(node.text);
        CHECK_HAS(node.text, process.text);
        CHECK_HAS(node.text, "goes on after Broken pipe: Input/output error\n");
        CHECK_EQ(strstr(node.text, "\natexit\n") != NULL, way != 4 && way != 5);
        CHECK_EQ(strstr(node.text, "\nat_quick_exit\n") != NULL, way == 4);
        if (way == 0) CHECK_HAS(node.text, ": in err 0.5: Broken pipe\n");
        if (way == 7) CHECK_HAS(node.text, "x: in argp\nTry `x --help'");
    }
}
