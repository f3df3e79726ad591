/* What a failure's report tells of the run that led to it. */
#include "tests/sim/cluster.h"

#include <stdio.h>
#include <stdlib.h>

static int sweep_aloud(void *test) {
    const edo_sim_test *one = test;
    return edo_sim_run(one->fn, one->arg, &one->options, NULL);
}

static const char *report_of(edo_fn test, void *arg) {
    edo_sim_test one = {.fn = test, .arg = arg, .options = {.seed = 1, .seeds = 1, .workers = 2}};
    struct captured run = capture(sweep_aloud, &one);
    CHECK_EQ(run.status, 1);
    CHECK_HAS(run.text, "the report is wanted");
    return strstr(run.text, "edo: seed 1 failed"); /* after the lines that the run has printed */
}

#define ASK_FOR_THE_REPORT() EDO_ALWAYS(false, "the report is wanted")

/* ---- Resets ---- */

enum { WINDOW = 128 << 10, BEYOND_WINDOW = 1000 };

enum ending { ORDERLY, UNREAD_INPUT, LATE_INPUT, LINGER_0 };

static int close_after_writing(void *how) {
    static const char reply[WINDOW + BEYOND_WINDOW];
    enum ending ending = *(enum ending *)how;
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_AUTO(edo_stream) writer = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "0.0.0.0:7", NULL));
    EDO_AUTO(edo_stream) reader = dial("test");
    CHECK_OK(edo_accept(&writer, listener));
    if (ending == UNREAD_INPUT) CHECK_EQ(edo_write(reader, "?", 1), 1);
    if (ending == LINGER_0)
        CHECK_OK(edo_stream_set_option(writer, SOL_SOCKET, SO_LINGER, &(struct linger){true, 0},
                                       sizeof(struct linger)));
    CHECK_OK(edo_write_all(writer, reply, sizeof reply, NULL));
    pass_time(A_WHILE);
    edo_stream_close(writer);
    if (ending == LATE_INPUT) CHECK_EQ(edo_write(reader, "?", 1), 1);
    pass_time(A_WHILE);
    for (int i = 0; i < 20; i++) edo_log("later");
    ASK_FOR_THE_REPORT();
    return 0;
}

PLAIN_TEST(a_reset_that_drops_bytes_says_how_many_and_why) {
    static const char *const reasons[] = {[UNREAD_INPUT] = "it closed with input unread",
                                          [LATE_INPUT] = "input came after it had closed",
                                          [LINGER_0] = "it closed with an SO_LINGER of 0"};
    for (enum ending ending = UNREAD_INPUT; ending <= LINGER_0; ending++) {
        char line[200];
        (void)snprintf(line, sizeof line,
                       "node test loses 1000 bytes written to node test, and sends a reset: %s",
                       reasons[ending]);
        CHECK_HAS(report_of(close_after_writing, &ending), line);
    }
    CHECK(!strstr(report_of(close_after_writing, &(enum ending){ORDERLY}), "loses"));
}

/* ---- Faults ---- */

static int undo_drifts(void *count) {
    START("a", idle);
    edo_log("the clue");
    for (int i = 0; i < *(int *)count; i++) INJECT(DRIFT, .node = "a", .size = 1 + i);
    edo_sim_undo_faults();
    ASK_FOR_THE_REPORT();
    return 0;
}

PLAIN_TEST(faults_that_are_ended_together_take_one_line) {
    const char *report = report_of(undo_drifts, &(int){5});
    CHECK_HAS(report, "the clue");
    CHECK_HAS(report, "5 faults are over");
    CHECK_HAS(report_of(undo_drifts, &(int){1}), "fault over: drift on node a");
}

static int hang_up(const edo_client *client) {
    return 0;
}

static int serve(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "0.0.0.0:7", NULL));
    return edo_serve(listener, hang_up, NULL, NULL);
}

static int stall_a_server(void *arg) {
    START("a", serve);
    pass_time(A_WHILE);
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_STALL, 1));
    EDO_AUTO(edo_stream) stream = dial("a");
    pass_time(EDO_SEC(100));
    ASK_FOR_THE_REPORT();
    return 0;
}

PLAIN_TEST(a_stall_outside_the_programs_code_names_no_function_of_edos) {
    const char *report = report_of(stall_a_server, NULL);
    CHECK_HAS(report, "is stalled in edo's own code\n");
    CHECK(!strstr(report, "is stalled in edo_"));
}

/* ---- Usage ---- */

static void *volatile blocks[3];

enum { HOARD_LINE = __LINE__ + 2 };
static int hoard(void *arg) {
    for (size_t i = 0; i < COUNT(blocks); i++) blocks[i] = malloc(10000);
    EDO_AUTO(edo_chan) chan = NULL;
    CHECK_OK(edo_chan_new(&chan, 1, 1));
    return serve(NULL);
}

static int check_usage(void *budget) {
    edo_node *node = START("a", hoard, .memory_budget = *(uint64_t *)budget);
    pass_time(A_WHILE);
    CHECK_OK(edo_sim_node_usage(node, &(edo_node_usage){0}));
    ASK_FOR_THE_REPORT();
    return 0;
}

PLAIN_TEST(a_check_on_a_nodes_usage_lists_its_memory_with_or_without_a_budget) {
    char first[100];
    (void)snprintf(first, sizeof first,
                   "most:\n    30000 bytes in 3 blocks at hoard (reports.c:%d)", HOARD_LINE);
    for (uint64_t budget = 0; budget <= 1 << 20; budget += 1 << 20) {
        const char *report = report_of(check_usage, &budget);
        CHECK_HAS(report, first);
        const char *second = strstr(report, first) + strlen(first);
        CHECK_HAS(second, " at hoard (reports.c:"); /* the channel */
    }
}

PLAIN_TEST(a_checks_frames_follow_its_task_and_no_list) {
    const char *report = report_of(check_usage, &(uint64_t){0});
    CHECK_HAS(report, "on node test at 0.500000000 s\n    from ");
    const char *list = strstr(report, "node a has these open:");
    CHECK(list && !strstr(list, "from check_usage ("));
}
