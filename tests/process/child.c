/* Child processes. */
#include "tests/support/fixtures.h"

#include <sys/wait.h>
#include <unistd.h>

static edo_child *shell(const char *script, edo_child_options options) {
    edo_child *child = NULL;
    CHECK_OK(edo_child_spawn(&child, (const char *[]){"sh", "-c", script, NULL}, &options));
    return child;
}

static edo_child_status status_of(edo_child *child) {
    edo_child_status status = {.code = -1, .signal = -1};
    CHECK_OK(edo_child_wait(child, &status));
    return status;
}

/* Good until the next call. */
static const char *rest_of(edo_stream *stream) {
    static char text[256];
    size_t size = 0;
    CHECK_EQ(edo_read_exact(stream, text, sizeof text, &size), -ENODATA);
    text[size] = '\0';
    return text;
}

TEST(a_child_gives_its_exit_code_or_its_signal) {
    EDO_AUTO(edo_child) exits = shell("exit 7", (edo_child_options){0});
    EDO_AUTO(edo_child) dies = shell("kill -USR1 $$", (edo_child_options){0});
    CHECK_EQ(status_of(exits).code, 7);
    CHECK_EQ(status_of(exits).signal, 0);
    CHECK_EQ(status_of(dies).signal, SIGUSR1);
    CHECK_EQ(status_of(dies).code, 128 + SIGUSR1);
    CHECK_EQ(edo_child_signal(exits, SIGKILL), -ESRCH);
}

enum { BULK = 1 << 20 };
static char sent[BULK], received[BULK];

static int feed(void *input) {
    int rc = edo_write_all(input, sent, BULK, NULL);
    edo_stream_close(input);
    return rc;
}

TEST(more_than_a_pipe_holds_goes_through_a_child) {
    EDO_AUTO(edo_stream) input = NULL;
    EDO_AUTO(edo_stream) output = NULL;
    EDO_AUTO(edo_child) child =
        shell("cat", (edo_child_options){.input.pipe = &input, .output.pipe = &output});
    edo_random_bytes(sent, BULK);
    edo_task *feeder = spawn(feed, input);
    CHECK_OK(edo_read_exact(output, received, BULK, NULL));
    CHECK_OK(memcmp(sent, received, BULK));
    CHECK_EQ(edo_read(output, received, 1), 0);
    CHECK_OK(finish(feeder));
    CHECK_OK(status_of(child).code);
}

TEST(arguments_stay_text_and_the_child_gets_its_directory_and_environment) {
    EDO_AUTO(edo_stream) output = NULL;
    EDO_AUTO(edo_child) child = NULL;
    const char *argv[] = {"sh", "-c", "echo \"$0|$ONE|$HOME\"; pwd >&2", "a b; $(c) '", NULL};
    CHECK_OK(edo_child_spawn(&child, argv,
                             &(edo_child_options){.output.pipe = &output,
                                                  .errors_to_output = true,
                                                  .directory = "/",
                                                  .environment = (const char *[]){"ONE=1", NULL}}));
    CHECK_OK(strcmp(rest_of(output), "a b; $(c) '|1|\n/\n"));
}

TEST(streams_can_lead_to_files) {
    write_file("in", "new\n");
    write_file("out", "old\n");
    EDO_AUTO(edo_child) child = shell(
        "cat; echo oops >&2",
        (edo_child_options){
            .input.path = "in", .output.path = "out", .errors.path = "errors", .directory = "/"});
    CHECK_OK(status_of(child).code);
    CHECK_OK(strcmp(read_file("out"), "old\nnew\n"));
    CHECK_OK(strcmp(read_file("errors"), "oops\n"));
}

TEST(a_child_that_cannot_start_is_an_error_and_leaves_nothing) {
    edo_child *child = NULL;
    edo_stream *output = NULL;
    edo_child_options options = {.output.pipe = &output};
    int descriptors = count_descriptors();
    write_file("text", "");
    CHECK_EQ(edo_child_spawn(&child, (const char *[]){"no-such-program", NULL}, &options), -ENOENT);
    CHECK_EQ(edo_child_spawn(&child, (const char *[]){"./text", NULL}, &options), -EACCES);
    CHECK_EQ(edo_child_spawn(&child, (const char *[]){NULL}, &options), -EINVAL);
    options.output.path = "also";
    CHECK_EQ(edo_child_spawn(&child, (const char *[]){"true", NULL}, &options), -EINVAL);
    CHECK(!child && !output);
    CHECK_EQ(count_descriptors(), descriptors);
    CHECK_EQ(waitpid(-1, NULL, WNOHANG), -1);
}

static int spawn_true(void *out) {
    return edo_child_spawn(out, (const char *[]){"true", NULL}, NULL);
}

TEST(a_call_that_is_refused_leaves_the_child_running, .workers = 1) {
    edo_child *none = NULL;
    CHECK_EQ(edo_block_in_place(spawn_true, (void *)&none), -EPERM);
    CHECK_EQ(edo_child_wait(none, NULL), -EINVAL);
    CHECK_EQ(edo_child_signal(none, SIGTERM), -EINVAL);
    CHECK_EQ(edo_select((edo_case[]){edo_on_child_exit(none, NULL)}, 1), -EINVAL);

    EDO_AUTO(edo_stream) input = NULL;
    EDO_AUTO(edo_child) child =
        shell("read line; exit 3", (edo_child_options){.input.pipe = &input});
    CHECK_EQ(edo_child_signal(child, 1000), -EINVAL);
    edo_stream_close(input);
    CHECK_EQ(status_of(child).code, 3);
}

TEST(a_wait_obeys_its_deadline_and_a_signal_reaches_the_whole_group) {
    EDO_AUTO(edo_stream) output = NULL;
    EDO_AUTO(edo_child) child = shell(
        "sleep 100 & echo; wait", (edo_child_options){.output.pipe = &output, .own_group = true});
    CHECK_EQ(edo_read(output, &(char){0}, 1), 1);
    {
        EDO_TIMEOUT(EDO_MS(5));
        CHECK_EQ(edo_child_wait(child, NULL), -ETIME);
    }
    CHECK_OK(edo_child_signal(child, SIGTERM));
    edo_child_status status = {0};
    edo_case cases[] = {edo_on_never(), edo_on_child_exit(child, &status)};
    CHECK_EQ(edo_select(cases, 2), 1);
    CHECK_EQ(status.signal, SIGTERM);
    EDO_TIMEOUT(EDO_SEC(50));
    CHECK_OK(strcmp(rest_of(output), "")); /* the sleep had the pipe too */
}

static void await_reaping(pid_t id) {
    EDO_TIMEOUT(EDO_SEC(50));
    while (waitid(P_PID, (id_t)id, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0)
        CHECK_OK(edo_sleep(EDO_MS(1)));
}

TEST(a_dropped_child_runs_on_unless_told_otherwise_and_is_reaped) {
    EDO_AUTO(edo_stream) input = NULL;
    edo_child *runs = shell("cat >left", (edo_child_options){.input.pipe = &input});
    edo_child *dies = shell("exec sleep 100", (edo_child_options){.kill_on_unref = true});
    pid_t ids[] = {edo_child_pid(runs), edo_child_pid(dies)};
    edo_child_unref(runs);
    edo_child_unref(dies);
    await_reaping(ids[1]);
    CHECK_OK(edo_write_all(input, "alive", 5, NULL));
    edo_stream_close(input);
    await_reaping(ids[0]);
    CHECK_OK(strcmp(read_file("left"), "alive"));
}

TEST(dropping_a_group_kills_what_its_leader_left_behind) {
    EDO_AUTO(edo_stream) output = NULL;
    edo_child *child = shell(
        "sleep 100 &",
        (edo_child_options){.output.pipe = &output, .own_group = true, .kill_on_unref = true});
    pid_t id = edo_child_pid(child);
    CHECK_OK(status_of(child).code);
    edo_child_unref(child);
    await_reaping(id);
    EDO_TIMEOUT(EDO_SEC(50));
    CHECK_OK(strcmp(rest_of(output), ""));
}

TEST(a_child_inherits_neither_sockets_nor_an_ignored_sigpipe) {
    (void)signal(SIGPIPE, SIG_IGN);
    CONNECTED(client, server);
    EDO_AUTO(edo_stream) input = NULL;
    EDO_AUTO(edo_child) child =
        shell("read a; kill -PIPE $$", (edo_child_options){.input.pipe = &input});
    edo_stream_close(client);
    CHECK_EQ(edo_read(server, &(char){0}, 1), 0);
    edo_stream_close(input);
    CHECK_EQ(status_of(child).signal, SIGPIPE);
}

TEST(a_program_that_ignores_sigchld_is_told_that_there_is_no_status) {
    (void)signal(SIGCHLD, SIG_IGN);
    EDO_AUTO(edo_child) child = shell("exit 3", (edo_child_options){0});
    CHECK_EQ(edo_child_wait(child, NULL), -ECHILD);
}
