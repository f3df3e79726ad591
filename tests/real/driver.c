/* Which driver runs, and why. */
#include "tests/support/filter.h"
#include "tests/support/fixtures.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

static int serve_and_describe(void *info) {
    CONNECTED(client, server);
    EDO_AUTO(edo_file) file = NULL;
    CHECK_OK(edo_file_open(&file, "/dev/null", O_RDWR, 0));
    CHECK_EQ(edo_write(client, "x", 1), 1);
    CHECK_EQ(edo_read(server, &(char){0}, 1), 1);
    return edo_driver_describe(info);
}

static edo_driver_info driver_with(edo_options options) {
    edo_driver_info info;
    CHECK_OK(edo_run(serve_and_describe, &info, &options));
    return info;
}

static void need_io_uring(void) {
    CHECK_OK(unsetenv("EDO_DRIVER"));
    if (driver_with((edo_options){0}).driver != EDO_DRIVER_URING) skip_test("io_uring is refused");
}

PLAIN_TEST(the_variable_overrides_the_option) {
    need_io_uring();
    CHECK_OK(setenv("EDO_DRIVER", " EPoll\r\n", 1));
    edo_driver_info info = driver_with((edo_options){.driver = EDO_DRIVER_URING});
    CHECK(info.driver == EDO_DRIVER_EPOLL && info.error == 0 && strcmp(info.name, "epoll") == 0);
    CHECK_HAS(info.reason, "EDO_DRIVER");
    CHECK_OK(setenv("EDO_DRIVER", "", 1));
    info = driver_with((edo_options){.driver = EDO_DRIVER_URING});
    CHECK(info.driver == EDO_DRIVER_URING && strcmp(info.name, "uring") == 0);
    CHECK_HAS(info.reason, "edo_options");
    CHECK_EQ(edo_driver_describe(&info), -EPERM);
}

static int run_with_variable(void *value) {
    CHECK_OK(setenv("EDO_DRIVER", value, 1));
    return -edo_run(do_nothing, NULL, NULL);
}

PLAIN_TEST(an_unknown_driver_is_named) {
    struct captured run = capture(run_with_variable, (void *)"kqueue");
    CHECK_EQ(run.status, EINVAL);
    CHECK_HAS(run.text, "EDO_DRIVER=\"kqueue\" is not a driver");
}

PLAIN_TEST(epoll_takes_over_whatever_the_error_unless_io_uring_was_forced) {
    static const int errors[] = {EPERM, ENOSYS, EINVAL, ENOMEM, EACCES, EIO};
    CHECK_OK(unsetenv("EDO_DRIVER"));
    for (size_t i = 0; i < COUNT(errors); i++) { /* the newest filter's errno counts */
        CHECK(filter_io_uring(SECCOMP_RET_ERRNO | (unsigned)errors[i]));
        edo_driver_info info = driver_with((edo_options){.workers = 3});
        CHECK_EQ(info.driver, EDO_DRIVER_EPOLL);
        CHECK_EQ(info.error, -errors[i]);
        CHECK_HAS(info.reason, strerrorname_np(errors[i]));
        struct captured forced = capture(run_with_variable, (void *)"uring");
        CHECK_EQ(forced.status, errors[i]);
        CHECK_HAS(forced.text, "io_uring was refused");
    }
}

PLAIN_TEST(epoll_takes_over_where_a_ring_can_be_made_but_not_entered) {
    need_io_uring();
    CHECK(filter_calls(SYS_io_uring_enter, SYS_io_uring_enter, SECCOMP_RET_ERRNO | EPERM));
    CHECK_EQ(driver_with((edo_options){0}).error, -EPERM);
}

static int read_a_byte(void *stream) {
    return (int)edo_read(stream, &(char){0}, 1);
}

static int accept_and_read(void *listener) {
    EDO_AUTO(edo_stream) stream = NULL;
    CHECK_OK(edo_accept(&stream, listener));
    return read_a_byte(stream);
}

/* Sleeps often enough, with only an accept waiting, for the worker to leave its ring. */
static int leave_the_ring_and_return(void *arg) {
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    for (int round = 0; round < 3; round++) {
        edo_task *server = spawn(accept_and_read, listener);
        for (int i = 0; i < 40; i++) {
            CHECK_OK(edo_sleep(1));
            CHECK_OK(edo_block_in_place(do_nothing, NULL));
        }
        EDO_AUTO(edo_stream) client = dial(listener);
        CHECK_OK(edo_block_in_place(do_nothing, NULL));
        CHECK_EQ(edo_write(client, "x", 1), 1);
        CHECK_EQ(finish(server), 1);
    }
    return 0;
}

PLAIN_TEST(no_wake_up_is_lost_when_a_worker_leaves_its_ring_or_returns) {
    CHECK_OK(edo_run(leave_the_ring_and_return, NULL, &(edo_options){.workers = 1}));
}

static int count_rings(void) {
    int rings = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++) {
        char path[32], target[32] = "";
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
        rings += readlink(path, target, sizeof target - 1) > 0 && strstr(target, "io_uring");
    }
    return rings;
}

/* The accept is waiting in epoll when the connect opens the ring. */
static int open_a_ring_late(void *expected) {
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    edo_task *server = spawn(accept_and_read, listener);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    CHECK_EQ(count_rings(), 0);
    EDO_AUTO(edo_stream) client = dial(listener);
    CHECK_EQ(count_rings(), *(int *)expected);
    CHECK_EQ(edo_write(client, "x", 1), 1);
    CHECK_EQ(finish(server), 1);
    return edo_block_in_place(do_nothing, NULL); /* whose end must wake the worker */
}

PLAIN_TEST(a_later_run_opens_its_ring_when_it_needs_one_or_does_without) {
    need_io_uring();
    CHECK_OK(edo_run(open_a_ring_late, &(int){1}, &(edo_options){.workers = 1}));
    CHECK(filter_io_uring(SECCOMP_RET_ERRNO | EPERM));
    CHECK_OK(edo_run(open_a_ring_late, &(int){0}, &(edo_options){.workers = 1}));
}

PLAIN_TEST(forced_epoll_makes_no_io_uring_call) {
    CHECK_OK(unsetenv("EDO_DRIVER"));
    CHECK(filter_io_uring(SECCOMP_RET_KILL_PROCESS));
    CHECK_EQ(driver_with((edo_options){.driver = EDO_DRIVER_EPOLL}).driver, EDO_DRIVER_EPOLL);
    CHECK_OK(capture(run_with_variable, (void *)"epoll").status);
    CHECK_EQ(capture(run_with_variable, (void *)"auto").status, 128 + SIGSYS);
}

PLAIN_TEST(a_run_starts_with_little_lockable_memory) {
    if (getuid() != 0) skip_test("the limit is shared by all of a user's processes");
    CHECK_OK(unsetenv("EDO_DRIVER"));
    CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){64 << 10, 64 << 10}));
    CHECK_OK(setuid(2000000000U + (uid_t)getpid())); /* a user who has nothing locked */
    CHECK_NE(driver_with((edo_options){.workers = 32}).driver, EDO_DRIVER_AUTO);
    _exit(0); /* a leak checker could not attach to the process now */
}

/* Not every kernel counts rings as locked memory, so a filter stands in for the limit. */
PLAIN_TEST(where_a_large_ring_is_refused_a_small_one_serves) {
    need_io_uring();
    CHECK(filter_argument(SYS_io_uring_setup, 0, 5, ENOMEM));
    CHECK_EQ(driver_with((edo_options){.workers = 2}).driver, EDO_DRIVER_URING);
}

enum { IDLERS = 64 };

static int count_waiting_for_io(void *arg) {
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    long fewest = IDLERS;
    for (int i = 0; i < 100 && fewest >= IDLERS / 2; i++) { /* the count is the whole machine's */
        EDO_TIMEOUT(EDO_MS(20));
        CHECK_EQ(edo_accept(&(edo_stream *){NULL}, listener), -ETIME);
        const char *line = strstr(read_file("/proc/stat"), "procs_blocked ");
        CHECK(line);
        fewest = strtol(strchr(line, ' '), NULL, 10);
    }
    return (int)fewest;
}

PLAIN_TEST(idle_workers_do_not_count_as_waiting_for_io) {
    struct utsname system;
    CHECK_OK(uname(&system));
    if (strverscmp(system.release, "6.15") < 0) skip_test("the flag came with Linux 6.15");
    CHECK_LE(edo_run(count_waiting_for_io, NULL, &(edo_options){.workers = IDLERS}),
             IDLERS / 2 - 1);
}
