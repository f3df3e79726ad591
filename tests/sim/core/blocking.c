/* A task that blocks in libc holds its worker, and the report of what then fails names the call. */
#include "tests/support/fixtures.h"

#include <edo/insight.h>

#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

static edo_task *spawn_named(const char *name, edo_fn fn, void *arg) {
    edo_task *task = NULL;
    CHECK_OK(edo_spawn(&task, fn, arg, &(edo_spawn_options){.name = name}));
    return task;
}

/* ---- Which calls hold a worker ---- */

static int count_turns(void *turns) {
    for (;; ++*(int *)turns) {
        if (edo_sleep(EDO_US(5)) < 0) return 0;
    }
}

static void sleep_in_libc(void) {
    CHECK_OK(usleep(1000));
}

static void wait_for_descriptors(void) {
    CHECK_OK(poll(NULL, 0, 1));
    CHECK_OK(select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = 1000}));
    int set = epoll_create1(0);
    CHECK_OK(epoll_wait(set, &(struct epoll_event){0}, 1, 1));
    CHECK_OK(close(set));
}

static void use_the_disk(void) {
    int file = open("file", O_RDWR | O_CREAT, 0600);
    CHECK_EQ(write(file, "a", 1), 1);
    CHECK_OK(fsync(file));
    CHECK_EQ(pread(file, &(char){0}, 1, 0), 1);
    CHECK_OK(lockf(file, F_LOCK, 0));
    CHECK_OK(close(file));
    CHECK_OK(rename("file", "other"));
    DIR *directory = opendir(".");
    CHECK(readdir(directory) != NULL);
    CHECK_OK(closedir(directory));
}

static void use_stdio(void) {
    FILE *stream = fopen("stream", "w+");
    CHECK_EQ(fprintf(stream, "%d\n", 7), 2);
    CHECK_OK(fflush_unlocked(stream)); /* which has no hook */
    rewind(stream);
    CHECK_EQ(fgetc(stream), '7');
    CHECK_OK(fclose(stream));
}

static void look_up(const char *name) {
    struct addrinfo *found = NULL;
    if (getaddrinfo(name, "80", NULL, &found) == 0) freeaddrinfo(found);
}

static void look_up_localhost(void) {
    look_up("localhost");
}

static void time_out_on_a_socket(void) {
    int ends[2];
    struct timeval limit = {.tv_usec = 1000};
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    CHECK_OK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit));
    CHECK_EQ(recv(ends[0], &(char){0}, 1, 0), -1);
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
}

static void (*const blocking_calls[])(void) = {sleep_in_libc,     wait_for_descriptors,
                                               use_the_disk,      use_stdio,
                                               look_up_localhost, time_out_on_a_socket};

static int make_call(void *call) {
    (*(void (*const *)(void))call)();
    return 0;
}

TEST(a_blocking_call_holds_the_worker_except_in_place_of_a_job, .workers = 1, .seeds = 3) {
    int turns = 0;
    edo_task *other = spawn(count_turns, &turns);
    for (size_t i = 0; i < COUNT(blocking_calls); i++) {
        int before = turns;
        edo_instant start = edo_now();
        blocking_calls[i]();
        CHECK_GE(edo_now() - start, EDO_US(20));
        CHECK_EQ(turns, before);
        CHECK_OK(edo_block_in_place(make_call, (void *)&blocking_calls[i]));
        CHECK_GE(turns, before + 3);
    }
    edo_abort(other);
    finish(other);
}

static int set_flag(void *flag) {
    *(bool *)flag = true;
    return 0;
}

TEST(a_call_that_does_not_block_lets_no_task_of_its_worker_run, .workers = 1) {
    bool ran = false;
    int ends[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
    edo_task *other = spawn(set_flag, &ran);
    CHECK_EQ(send(ends[0], "a", 1, 0), 1);
    CHECK_OK(sched_yield());
    CHECK_EQ(recv(ends[0], &(char){0}, 1, 0), -1);
    CHECK(!ran);
    finish(other);
}

static int check_then_yield(void *owners) {
    if (*(atomic_int *)owners > 0) return 0;
    sched_yield();
    EDO_ALWAYS(++*(atomic_int *)owners == 1, "there is one owner");
    return 0;
}

static int contend(void *arg) {
    atomic_int owners = 0;
    edo_task *other = spawn(check_then_yield, &owners);
    check_then_yield(&owners);
    return finish(other);
}

PLAIN_TEST(another_worker_can_run_around_a_call) {
    expect_failure(contend, NULL, (edo_sim_options){.workers = 2}, EDO_SIM_CHECK, "one owner");
    expect_pass(contend, NULL, (edo_sim_options){.workers = 1, .seeds = 10});
}

/* ---- Mistakes, and their reports ---- */

struct mistake {
    edo_fn call;
    bool in_job;
    atomic_bool done;
};

static int keep_alive(void *arg) {
    const struct mistake *mistake = arg;
    while (!mistake->done) {
        edo_instant last = edo_now();
        CHECK_OK(edo_sleep(EDO_MS(20)));
        EDO_ALWAYS(edo_now() - last < EDO_MS(500), "the keep-alive is on time");
    }
    return 0;
}

static int work_beside_a_keep_alive(void *arg) {
    struct mistake *mistake = arg;
    mistake->done = false;
    edo_task *keeper = spawn_named("keeper", keep_alive, mistake);
    for (int i = 0; i < 20; i++) {
        CHECK_OK(edo_sleep(EDO_MS(10)));
        CHECK_OK(mistake->in_job ? edo_block_in_place(mistake->call, NULL) : mistake->call(NULL));
    }
    mistake->done = true;
    return finish(keeper);
}

static edo_sim_report find(edo_fn call, unsigned faults) {
    expect_pass(work_beside_a_keep_alive, &(struct mistake){call, .in_job = true},
                (edo_sim_options){.faults = faults, .seeds = SLOW ? 2 : 20});
    return expect_failure(work_beside_a_keep_alive, &(struct mistake){.call = call},
                          (edo_sim_options){.faults = faults, .seeds = 100}, EDO_SIM_CHECK,
                          "on time");
}

enum { LINE_OF_SLEEP = __LINE__ + 2 };
static int sleep_a_second(void *arg) {
    CHECK_OK(sleep(1));
    return 0;
}

PLAIN_TEST(a_sleep_beside_a_keep_alive_is_named_with_its_line) {
    edo_sim_report report = find(sleep_a_second, 0);
    char place[64];
    snprintf(place, sizeof place, "blocking.c:%d)", LINE_OF_SLEEP);
    CHECK_HAS(report.failure, "of node test for 1.000000000 s in sleep");
    CHECK_HAS(report.failure, place);
    CHECK_HAS(report.failure, "kept task 2 \"keeper\" waiting for 0.990000000 s");
    CHECK_HAS(report.failure, "use edo_sleep, or make the call in edo_spawn_blocking");
}

static int append_and_sync(void *arg) {
    int file = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (file < 0) return 0;
    if (write(file, "a", 1) == 1) fsync(file);
    return close(file);
}

PLAIN_TEST(a_sync_beside_a_keep_alive_fails_under_disk_faults) {
    CHECK_HAS(find(append_and_sync, EDO_FAULT_DISK).failure, "held worker");
}

static int look_up_a_peer(void *arg) {
    look_up("peer.example");
    return 0;
}

PLAIN_TEST(a_lookup_beside_a_keep_alive_fails_under_network_faults) {
    CHECK_HAS(find(look_up_a_peer, EDO_FAULT_NETWORK).failure, "s in getaddrinfo");
}

static int write_later(void *pipe) {
    CHECK_OK(edo_sleep(EDO_MS(1)));
    CHECK_EQ(write(*(int *)pipe, "a", 1), 1);
    return 0;
}

static int read_a_byte(void *pipe) {
    CHECK_EQ(read(*(int *)pipe, &(char){0}, 1), 1);
    return 0;
}

static int read_from_a_task(void *in_job) {
    int ends[2];
    CHECK_OK(pipe(ends));
    edo_task *writer = spawn_named("writer", write_later, &ends[1]);
    CHECK_OK(in_job ? edo_block_in_place(read_a_byte, ends) : read_a_byte(ends));
    return finish(writer);
}

PLAIN_TEST(a_read_that_keeps_its_writer_from_running_is_named) {
    expect_pass(read_from_a_task, &(bool){true}, (edo_sim_options){.seeds = SLOW ? 2 : 20});
    edo_sim_report report =
        expect_failure(read_from_a_task, NULL, (edo_sim_options){0}, EDO_SIM_DEADLOCK, "s in read");
    CHECK_HAS(report.failure, "kept task 2 \"writer\" waiting");
}

static int fail_long_after_a_sleep(void *arg) {
    edo_task *other = spawn(do_nothing, NULL);
    CHECK_OK(usleep(1000));
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    finish(other);
    return -EIO;
}

PLAIN_TEST(a_short_delay_is_not_blamed_for_a_failure_long_after) {
    edo_sim_report report = expect_failure(fail_long_after_a_sleep, NULL,
                                           (edo_sim_options){.workers = 1}, EDO_SIM_RESULT, "EIO");
    CHECK_LACKS(report.failure, "usleep");
}

/* ---- Warnings, dumps and statistics ---- */

static int dump_soon(void *arg) {
    CHECK_OK(edo_sleep(EDO_MS(500)));
    return edo_dump(STDERR_FILENO);
}

static int sleep_while_a_job_dumps(void *arg) {
    CHECK_OK(edo_spawn_blocking(NULL, dump_soon, NULL));
    CHECK_OK(usleep(99000));
    CHECK_OK(edo_yield());
    return sleep_a_second(NULL);
}

static int run_with_a_stall_warning(void *arg) {
    return edo_run(sleep_while_a_job_dumps, NULL,
                   &(edo_options){.workers = 1, .stall_warning = EDO_MS(100)});
}

PLAIN_TEST(a_stall_warning_and_a_dump_show_a_task_that_blocks) {
    struct captured run = capture(run_with_a_stall_warning, NULL);
    CHECK_EQ(run.status, 0);
    const char *warning = strstr(run.text, "has run for 100 ms without letting other tasks run");
    CHECK(warning != NULL);
    CHECK_LACKS(warning + 1, "has run for");
    CHECK_HAS(strndupa(warning, (size_t)(strstr(warning, "dump of") - warning)), "sleep_a_second");
    CHECK_HAS(run.text, "[holds worker 0 in sleep]");
}

TEST(statistics_count_the_time_for_which_each_worker_was_held, .workers = 3, .seeds = 5) {
    CHECK_OK(finish(spawn(sleep_a_second, NULL)));
    CHECK_OK(edo_sleep(EDO_SEC(5)));
    edo_worker_stats stats[3];
    EDO_AUTO(edo_runtime) runtime = NULL;
    CHECK_OK(edo_runtime_get(&runtime));
    CHECK_EQ(edo_runtime_stats(runtime, stats, 3), 3);
    CHECK_EQ(stats[0].busy + stats[1].busy + stats[2].busy, EDO_SEC(1));
    CHECK(stats[0].tasks == 1 && stats[1].tasks == 0 && stats[2].tasks == 0);
}
