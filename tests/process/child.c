/* Child processes. */
#include "tests/support/filter.h"
#include "tests/support/fixtures.h"

#include <pthread.h>
#include <sys/stat.h>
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

static int await_exit(void *child) {
    return status_of(child).code;
}

TEST(an_exit_is_seen_while_the_spawners_worker_is_blocked, .workers = 2) {
    for (int yields = 0; yields < 2; yields++) {
        EDO_AUTO(edo_child) child = shell("sleep 0.02; exit 3", (edo_child_options){0});
        if (yields) CHECK_OK(edo_sleep(EDO_MS(2)));
        edo_task *waiter = NULL;
        CHECK_OK(
            edo_spawn(&waiter, await_exit, child, &(edo_spawn_options){.worker = EDO_WORKER(1)}));
        for (int naps = 0; !edo_task_finished(waiter); CHECK_LE(++naps, 5000)) usleep(1000);
        CHECK_EQ(finish(waiter), 3);
    }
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

/* A child that exits with 3 once its input is closed. */
#define WAITING_CHILD(child, stream)     \
    EDO_AUTO(edo_stream)(stream) = NULL; \
    EDO_AUTO(edo_child)(child) =         \
        shell("read a; exit 3", (edo_child_options){.input.pipe = &(stream)})

static void check_release(edo_child *child, edo_stream *input) {
    edo_stream_close(input);
    CHECK_EQ(status_of(child).code, 3);
}

/* ---- Threads, descriptors and limits ---- */

static long count_threads(void) {
    return strtol(strstr(read_file("/proc/self/status"), "Threads:") + 8, NULL, 10);
}

static void check_many_children(long new_threads) {
    int descriptors = count_descriptors();
    edo_child *children[20];
    long threads = count_threads() + new_threads;
    for (size_t i = 0; i < COUNT(children); i++)
        CHECK_OK(edo_child_spawn(&children[i], (const char *[]){"sleep", "100", NULL}, NULL));
    CHECK_OK(edo_yield());
    CHECK_EQ(count_threads(), threads);
    for (size_t i = 0; i < COUNT(children); i++) {
        CHECK_OK(edo_child_signal(children[i], i % 2 ? SIGKILL : SIGTERM));
        CHECK_EQ(status_of(children[i]).signal, i % 2 ? SIGKILL : SIGTERM);
        edo_child_unref(children[i]);
    }
    CHECK_EQ(count_descriptors(), descriptors);
}

TEST(children_need_no_thread_and_leave_no_descriptor, .workers = 1) {
    check_many_children(0);
}

TEST(with_sigchld_ignored_children_share_one_thread_and_leave_no_descriptor, .workers = 1) {
    CHECK_OK(
        edo_block_in_place(do_nothing, NULL)); /* TSan starts a thread of its own with the first */
    (void)signal(SIGCHLD, SIG_IGN);
    check_many_children(1);
}

/* The limit may leave room for a thread and none for the child. That -EAGAIN was once taken to mean
 * "wait on". */
static int spawn_at_the_limit(void *arg) {
    CHECK_EQ(spawn_true((void *)&(edo_child *){NULL}), -EAGAIN);
    return 0;
}

PLAIN_TEST(a_spawn_at_the_limit_on_processes_gives_eagain) {
    struct sock_filter rules[] = {
        FILTER_LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
        FILTER_LOAD(args),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_VFORK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAGAIN),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(install_filter(rules, COUNT(rules)));
    CHECK(filter_calls(SYS_clone3, SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS));
    CHECK_OK(edo_run(spawn_at_the_limit, NULL, NULL));
}

static int start_and_release(void *arg) {
    WAITING_CHILD(child, input);
    {
        EDO_TIMEOUT(EDO_MS(30));
        CHECK_EQ(edo_child_wait(child, NULL), -ETIME);
    }
    check_release(child, input);
    return 0;
}

PLAIN_TEST(children_need_neither_clone3_nor_a_descriptor_each) {
    CHECK(filter_calls(SYS_clone3, SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS)); /* as Docker does */
    (void)signal(SIGCHLD, SIG_IGN);
    CHECK_OK(edo_run(start_and_release, NULL, NULL));
    CHECK(filter_calls(SYS_pidfd_open, SYS_pidfd_open, SECCOMP_RET_ERRNO | EMFILE));
    CHECK_OK(edo_run(start_and_release, NULL, NULL));
    (void)signal(SIGCHLD, SIG_DFL);
    CHECK_OK(edo_run(start_and_release, NULL, NULL));
}

/* ---- Spawns that meet ---- */

static edo_file *write_script(const char *path) {
    edo_file *file = NULL;
    CHECK_OK(edo_file_open(&file, path, O_WRONLY | O_CREAT | O_EXCL, 0700));
    CHECK_OK(edo_file_write_all_at(file, "#!/bin/true\n", 12, 0));
    return file;
}

static int kill_soon(void *id) {
    CHECK_OK(edo_sleep(EDO_MS(10)));
    return kill(*(pid_t *)id, SIGKILL);
}

TEST(a_closed_file_runs_though_a_starting_process_has_it_open, .workers = 1) {
    EDO_AUTO(edo_file) file = write_script("tool");
    pid_t starting = _Fork();
    if (starting == 0) _exit(pause());
    CHECK_GE(starting, 1);
    CHECK_OK(edo_file_close(file));
    edo_task *killer = spawn(kill_soon, &starting);
    EDO_AUTO(edo_child) child = NULL;
    int rc = edo_child_spawn(&child, (const char *[]){"./tool", NULL}, NULL);
    CHECK_OK(finish(killer));
    CHECK_OK(rc);
    CHECK_OK(status_of(child).code);
}

TEST(a_file_that_stays_open_for_writing_gives_etxtbsy, .workers = 1) {
    EDO_AUTO(edo_file) file = write_script("tool");
    CHECK_EQ(edo_child_spawn(&(edo_child *){NULL}, (const char *[]){"./tool", NULL}, NULL),
             -ETXTBSY);
}

static int copy_from_fifo(void *arg) {
    EDO_AUTO(edo_child) child =
        shell("cat", (edo_child_options){.input.path = "fifo", .output.path = "copy"});
    return status_of(child).code;
}

TEST(a_spawn_that_waits_at_a_fifo_holds_up_no_other) {
    unlink("copy");
    unlink("fifo");
    CHECK_OK(mkfifo("fifo", 0600));
    edo_task *reader = spawn(copy_from_fifo, NULL);
    CHECK_OK(start_and_release(NULL));
    EDO_AUTO(edo_child) writer = shell("echo through", (edo_child_options){.output.path = "fifo"});
    CHECK_OK(finish(reader));
    CHECK_OK(strcmp(read_file("copy"), "through\n"));
}

TEST(dev_stdin_is_the_childs_own_though_ours_is_a_pipe, .workers = 1) {
    int ends[2];
    CHECK(pipe(ends) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
    write_file("in", "");
    EDO_AUTO(edo_child) child =
        shell("echo back", (edo_child_options){.input.path = "in", .output.path = "/dev/stdin"});
    CHECK_OK(status_of(child).code);
    CHECK_OK(strcmp(read_file("in"), "back\n"));
}

TEST(dev_stdin_is_the_childs_own_though_ours_is_a_fifo, .workers = 1) {
    CHECK_OK(mkfifo("ours", 0600));
    CHECK_EQ(dup2(open("ours", O_RDWR | O_CLOEXEC), STDIN_FILENO), STDIN_FILENO);
    write_file("in", "");
    EDO_AUTO(edo_child) child =
        shell("echo back", (edo_child_options){.input.path = "in", .output.path = "/dev/stdin"});
    CHECK_OK(status_of(child).code);
    CHECK_OK(strcmp(read_file("in"), "back\n"));
}

/* ---- Beyond the run ---- */

struct survivor {
    edo_child *child;
    int input;
};

static int start_survivor(void *arg) {
    struct survivor *survivor = arg;
    EDO_AUTO(edo_stream) input = NULL;
    EDO_AUTO(edo_stream) output = NULL;
    const char *argv[] = {"sh", "-c", "echo; read a; exit 3", NULL};
    CHECK_OK(edo_child_spawn(&survivor->child, argv,
                             &(edo_child_options){.input.pipe = &input, .output.pipe = &output}));
    CHECK_EQ(edo_read(output, &(char){0}, 1), 1);
    survivor->input = fcntl(edo_stream_descriptor(input), F_DUPFD_CLOEXEC, 0);
    return 0;
}

static void *run_on_a_thread(void *survivor) {
    CHECK_OK(edo_run(start_survivor, survivor, NULL));
    return NULL;
}

static struct survivor leave_survivor(void) {
    struct survivor survivor = {0};
    pthread_t thread = 0;
    CHECK_OK(pthread_create(&thread, NULL, run_on_a_thread, &survivor));
    CHECK_OK(pthread_join(thread, NULL));
    return survivor;
}

static void check_survivor(struct survivor survivor) {
    CHECK_OK(close(survivor.input));
    CHECK_EQ(status_of(survivor.child).code, 3);
    edo_child_unref(survivor.child);
}

PLAIN_TEST(a_child_outlives_its_run_and_thread_and_a_plain_thread_waits_for_it) {
    check_survivor(leave_survivor());
}

static int start_survivor_and_forbid_threads(void *survivor) {
    CHECK_OK(start_survivor(survivor));
    CHECK(filter_calls(SYS_clone3, SYS_clone3, SECCOMP_RET_ERRNO | EAGAIN));
    return !filter_calls(SYS_clone, SYS_clone, SECCOMP_RET_ERRNO | EAGAIN);
}

PLAIN_TEST(with_no_thread_for_a_child_that_outlives_its_run_a_wait_fails_and_a_signal_works) {
    if (SANITIZED) skip_test("a leak checker needs a thread");
    struct survivor survivor = {0};
    CHECK_OK(edo_run(start_survivor_and_forbid_threads, &survivor, &(edo_options){.workers = 1}));
    CHECK_EQ(edo_child_wait(survivor.child, NULL), -ECHILD);
    CHECK_OK(edo_child_signal(survivor.child, SIGKILL));
    pid_t id = edo_child_pid(survivor.child);
    CHECK_OK(waitid(P_PID, (id_t)id, &(siginfo_t){0}, WEXITED | WNOWAIT));
    edo_child_unref(survivor.child);
    CHECK_EQ(waitpid(id, NULL, WNOHANG), -1);
}

/* A thread that starts every child would have been there before the restriction. */
TEST(a_child_inherits_a_restriction_that_came_after_an_earlier_child, .workers = 1) {
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1) skip_test("the restriction is there already");
    EDO_AUTO(edo_child) earlier = NULL;
    EDO_AUTO(edo_child) later = NULL;
    CHECK_OK(edo_child_spawn(&earlier, (const char *[]){"sleep", "500", NULL}, NULL));
    CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    const char *argv[] = {"grep", "-q", "^NoNewPrivs:.1", "/proc/self/status", NULL};
    CHECK_OK(edo_child_spawn(&later, argv, NULL));
    CHECK_OK(edo_child_signal(earlier, SIGKILL));
    CHECK_EQ(status_of(earlier).signal, SIGKILL);
    CHECK_OK(status_of(later).code);
}

static struct sigaction sigchld_action(void) {
    struct sigaction action;
    CHECK_OK(sigaction(SIGCHLD, NULL, &action));
    return action;
}

static int live_as_a_fork(void *inherited) {
    CHECK(sigchld_action().sa_handler == SIG_IGN);
    CHECK_EQ(edo_child_signal(inherited, SIGKILL), -ECHILD);
    edo_child_unref(inherited);
    return edo_run(start_and_release, NULL, &(edo_options){.workers = 1});
}

PLAIN_TEST(a_fork_has_the_programs_action_and_children_of_its_own) {
    if (SANITIZED) skip_test("a sanitizer allows no thread in the fork of a threaded process");
    (void)signal(SIGCHLD, SIG_IGN);
    struct survivor survivor = leave_survivor();
    int done[2];
    CHECK_OK(pipe2(done, O_CLOEXEC));
    if (fork() == 0) _exit(write(done[1], &(char){(char)live_as_a_fork(survivor.child)}, 1) != 1);
    char result = 1;
    CHECK(close(done[1]) == 0 && read(done[0], &result, 1) == 1);
    CHECK_OK(result);
    check_survivor(survivor);
}

/* ---- SIGCHLD ---- */

static void take_no_notice(int number) {}

TEST(the_status_is_reported_whatever_sigchlds_action_which_is_back_afterwards, .workers = 2) {
    const struct sigaction actions[] = {
        {.sa_handler = SIG_IGN},
        {.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDWAIT},
        {.sa_handler = take_no_notice, .sa_flags = SA_NOCLDWAIT | SA_RESTART},
    };
    for (size_t i = 0; i < COUNT(actions); i++) {
        CHECK_OK(sigaction(SIGCHLD, &actions[i], NULL));
        int flags = sigchld_action().sa_flags;
        EDO_AUTO(edo_child) child = shell("exit 3", (edo_child_options){0});
        EDO_AUTO(edo_child) leader = shell("kill $$", (edo_child_options){.own_group = true});
        CHECK_EQ(status_of(child).code, 3);
        CHECK_EQ(status_of(leader).signal, SIGTERM);
        CHECK_OK(edo_child_signal(leader, 0)); /* its id is still taken */
        CHECK(sigchld_action().sa_handler == actions[i].sa_handler);
        CHECK_EQ(sigchld_action().sa_flags, flags);
    }
}

PLAIN_TEST(the_status_is_reported_with_every_signal_blocked) {
    sigset_t all;
    CHECK(sigfillset(&all) == 0 && pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    CHECK_OK(edo_run(start_and_release, NULL, NULL));
}

TEST(a_handle_for_an_ignored_sigchld_may_overlap_a_child_at_either_end, .workers = 1) {
    (void)signal(SIGCHLD, SIG_IGN);
    EDO_AUTO(edo_signals) early = NULL;
    EDO_AUTO(edo_signals) late = NULL;
    CHECK_OK(edo_signals_new(&early, &(int){SIGCHLD}, 1));
    WAITING_CHILD(first, first_input);
    edo_signals_close(early);
    check_release(first, first_input);

    WAITING_CHILD(second, second_input);
    CHECK_OK(edo_signals_new(&late, &(int){SIGCHLD}, 1));
    check_release(second, second_input);
    CHECK_EQ(edo_signals_wait(late), SIGCHLD);
    edo_signals_close(late);
    CHECK(sigchld_action().sa_handler == SIG_IGN);
}

/* Gives the id of a child of the program's own, once that has ended. */
static pid_t fork_and_exit(void) {
    pid_t id = _Fork();
    if (id == 0) _exit(4);
    CHECK_GE(id, 1);
    (void)waitid(P_PID, (id_t)id, &(siginfo_t){0}, WEXITED | WNOWAIT);
    return id;
}

TEST(a_program_that_ignores_sigchld_is_left_no_zombie_of_its_own, .workers = 1) {
    (void)signal(SIGCHLD, SIG_IGN);
    WAITING_CHILD(child, input);
    EDO_AUTO(edo_child) leader = shell("exit", (edo_child_options){.own_group = true});
    CHECK_OK(status_of(leader).code);
    await_reaping(fork_and_exit());
    pid_t last = fork_and_exit();
    check_release(child, input);
    CHECK_EQ(waitpid(last, NULL, WNOHANG), -1);
    CHECK_OK(edo_child_signal(leader, 0));
}

TEST(an_action_that_the_program_sets_meanwhile_stays_and_so_do_its_children, .workers = 1) {
    (void)signal(SIGCHLD, SIG_IGN);
    WAITING_CHILD(child, input);
    (void)signal(SIGCHLD, SIG_DFL);
    pid_t own = fork_and_exit();
    check_release(child, input);
    CHECK(sigchld_action().sa_handler == SIG_DFL);
    CHECK_EQ(waitpid(own, NULL, WNOHANG), own);
}

TEST(a_child_that_the_program_has_the_kernel_discard_gives_echild, .workers = 1) {
    WAITING_CHILD(child, input);
    (void)signal(SIGCHLD, SIG_IGN);
    edo_stream_close(input);
    CHECK_EQ(edo_child_wait(child, NULL), -ECHILD);
    CHECK_EQ(edo_child_signal(child, 0), -ESRCH);
}
