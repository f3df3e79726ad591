/* Descriptors that edo did not open, lends out, shares with a child or lacks. */
#include "tests/support/fixtures.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static edo_stream *adopt(int descriptor) {
    edo_stream *stream = NULL;
    CHECK_OK(edo_stream_adopt(&stream, descriptor));
    return stream;
}

static edo_poller *poller_for(int descriptor) {
    edo_poller *poller = NULL;
    CHECK_OK(edo_poller_new(&poller, descriptor));
    return poller;
}

static int read_a_byte(void *stream) {
    return (int)edo_read(stream, &(char){0}, 1);
}

static void check_blocking_pair(int ends[2]) {
    EDO_AUTO(edo_stream) reader = adopt(ends[0]);
    EDO_AUTO(edo_stream) writer = adopt(ends[1]);
    CHECK_EQ(edo_try_read(reader, &(char){0}, 1), -EAGAIN);
    EDO_AUTO(edo_task) aborted = spawn(read_a_byte, reader);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    CHECK_EQ(edo_abort_and_join(aborted), -ECANCELED);
    size_t size = fill(writer); /* ends by its deadline, so the worker was never blocked */
    static char bytes[4 << 20];
    CHECK_OK(edo_read_exact(reader, bytes, size, NULL));
    CHECK_EQ((fcntl(ends[0], F_GETFL) | fcntl(ends[1], F_GETFL)) & O_NONBLOCK, 0);
    CHECK_EQ(fcntl(ends[0], F_GETFD), FD_CLOEXEC);

    edo_task *closed = spawn(read_a_byte, reader);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    edo_stream_close(reader);
    CHECK_EQ(finish(closed), -EBADF);
    CHECK_EQ(edo_write(writer, "x", 1), -EPIPE); /* and no SIGPIPE */
}

TEST(a_blocking_pipe_and_socket_obey_deadlines_and_abort_and_stay_blocking, .workers = 1) {
    int ends[2];
    CHECK_OK(pipe(ends));
    check_blocking_pair(ends);
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    check_blocking_pair(ends);
}

TEST(a_pipe_goes_one_way_and_is_no_socket) {
    int ends[2];
    CHECK_OK(pipe(ends));
    EDO_AUTO(edo_stream) reader = adopt(ends[0]);
    EDO_AUTO(edo_stream) writer = adopt(ends[1]);
    CHECK_EQ(edo_write(reader, "x", 1), -EBADF);
    CHECK_EQ(read_a_byte(writer), -EBADF);
    CHECK_EQ(edo_stream_shutdown(writer), -ENOTSOCK);
    edo_task *waiter = spawn(read_a_byte, reader);
    edo_stream_close(writer);
    CHECK_EQ(finish(waiter), 0);
}

TEST(a_terminal_is_a_stream) {
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(master >= 0 && unlockpt(master) == 0);
    int shells = open(ptsname(master), O_RDWR | O_NOCTTY);
    EDO_AUTO(edo_stream) terminal = adopt(dup(shells));
    EDO_AUTO(edo_stream) keyboard = adopt(master);
    edo_task *waiter = spawn(read_a_byte, terminal);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    CHECK_OK(edo_write_all(keyboard, "x\n", 2, NULL));
    CHECK_EQ(finish(waiter), 1);
    CHECK_GE(fill(terminal), 1); /* ends by its deadline, so the worker was never blocked */
    CHECK_EQ(fcntl(shells, F_GETFL) & O_NONBLOCK, 0);
}

TEST(closing_an_adopted_socket_leaves_its_other_holders_alone) {
    int ends[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    EDO_AUTO(edo_stream) stream = adopt(dup(ends[0]));
    edo_task *waiter = spawn(read_a_byte, stream);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    edo_stream_close(stream);
    CHECK_EQ(finish(waiter), -EBADF);
    CHECK_EQ(send(ends[0], "x", 1, MSG_NOSIGNAL), 1);
}

static int bound_socket(int type) {
    edo_address address;
    int descriptor = socket(AF_INET, type, 0);
    CHECK_OK(edo_address_parse(&address, "127.0.0.1:0"));
    CHECK_OK(bind(descriptor, &address.any, address.size));
    return descriptor;
}

static int accept_one(void *listener) {
    EDO_AUTO(edo_stream) stream = NULL;
    return edo_accept(&stream, listener);
}

TEST(a_service_managers_listener_serves_one_adopter_after_another) {
    int managers = bound_socket(SOCK_STREAM);
    CHECK_EQ(edo_listener_adopt(&(edo_listener *){NULL}, managers), -EINVAL);
    CHECK_OK(listen(managers, 8));
    CHECK_EQ(edo_udp_adopt(&(edo_udp *){NULL}, managers), -EINVAL);
    CHECK_EQ(edo_stream_adopt(&(edo_stream *){NULL}, managers), -EINVAL);
    for (int i = 0; i < 2; i++) {
        EDO_AUTO(edo_listener) listener = NULL;
        CHECK_OK(edo_listener_adopt(&listener, dup(managers)));
        CHECK_EQ(edo_try_accept(&(edo_stream *){NULL}, listener), -EAGAIN);
        EDO_AUTO(edo_stream) client = dial(listener);
        CHECK_OK(accept_one(listener));
        edo_task *waiter = spawn(accept_one, listener);
        CHECK_OK(edo_sleep(EDO_MS(1)));
        edo_listener_close(listener);
        CHECK_EQ(finish(waiter), -EBADF);
    }
}

TEST(a_blocking_udp_socket_can_be_adopted, .workers = 1) {
    EDO_AUTO(edo_udp) udp = NULL;
    edo_address self;
    char byte = 0;
    CHECK_OK(edo_udp_adopt(&udp, bound_socket(SOCK_DGRAM)));
    CHECK_OK(edo_udp_local_address(udp, &self));
    CHECK_EQ(edo_udp_try_recv(udp, &byte, 1, NULL), -EAGAIN);
    CHECK_EQ(edo_udp_set_option(udp, IPPROTO_IP, IP_RECVERR, &(int){1}, sizeof(int)), -EOPNOTSUPP);
    CHECK_EQ(edo_udp_send(udp, "x", 1, &self), 1);
    CHECK_EQ(edo_udp_recv(udp, &byte, 1, NULL), 1);
    EDO_TIMEOUT(EDO_MS(1));
    CHECK_EQ(edo_udp_recv(udp, &byte, 1, NULL), -ETIME);
}

TEST(what_cannot_be_adopted_stays_the_callers) {
    edo_stream *stream = NULL;
    int datagrams = socket(AF_UNIX, SOCK_DGRAM, 0);
    CHECK_EQ(edo_stream_adopt(&stream, datagrams), -EINVAL);
    CHECK_OK(close(datagrams));
    CHECK_EQ(edo_stream_adopt(&stream, datagrams), -EBADF);
    CHECK_EQ(edo_stream_adopt(&stream, -1), -EBADF);
    CHECK_EQ(edo_poller_new(&(edo_poller *){NULL}, -1), -EBADF);
}

static int copy_input_to_both(void *arg) {
    EDO_AUTO(edo_stream) input = NULL;
    EDO_AUTO(edo_stream) output = NULL;
    EDO_AUTO(edo_stream) errors = NULL;
    CHECK(edo_stdin(&input) == 0 && edo_stdout(&output) == 0 && edo_stderr(&errors) == 0);
    char text[16];
    size_t size = 0;
    CHECK_EQ(edo_read_exact(input, text, sizeof text, &size), -ENODATA);
    CHECK_OK(edo_write_all(output, text, size, NULL));
    return edo_write_all(errors, text, size, NULL);
}

static int run_with_a_file_as_input(void *arg) {
    CHECK(freopen("input", "r", stdin));
    CHECK_OK(edo_run(copy_input_to_both, NULL, NULL));
    return (int)write(STDOUT_FILENO, "open", 4);
}

PLAIN_TEST(the_standard_streams_work_on_files_and_stay_open) {
    write_file("input", "text;");
    struct captured run = capture(run_with_a_file_as_input, NULL);
    CHECK_OK(strcmp(run.text, "text;text;open"));
}

/* ---- edo's own descriptors ---- */

TEST(a_handle_lends_its_descriptor_until_it_is_closed) {
    CONNECTED(client, server);
    CHECK_EQ(write(edo_stream_descriptor(client), "x", 1), 1);
    CHECK_EQ(read_a_byte(server), 1);
    edo_stream_close(client);
    CHECK_EQ(edo_stream_descriptor(client), -EBADF);
    CHECK_EQ(edo_stream_descriptor(NULL), -EINVAL);

    EDO_AUTO(edo_udp) udp = NULL;
    int descriptor = bound_socket(SOCK_DGRAM);
    CHECK_OK(edo_udp_adopt(&udp, descriptor));
    CHECK_EQ(edo_udp_descriptor(udp), descriptor);
    edo_udp_close(udp);
    CHECK_EQ(edo_udp_descriptor(udp), -EBADF);
}

TEST(a_copy_of_a_listeners_descriptor_outlasts_it) {
    EDO_AUTO(edo_listener) first = listen_on_loopback();
    EDO_AUTO(edo_listener) second = NULL;
    CHECK_OK(edo_listener_adopt(&second, dup(edo_listener_descriptor(first))));
    edo_listener_close(first);
    CHECK_EQ(edo_listener_descriptor(first), -EBADF);
    EDO_AUTO(edo_stream) client = dial(second);
    CHECK_OK(accept_one(second));
}

/* The child stands for one that edo_child_spawn has made and that has yet to exec. */
TEST(a_close_frees_the_port_though_a_child_has_a_copy) {
    EDO_AUTO(edo_listener) first = listen_on_loopback();
    EDO_AUTO(edo_listener) second = NULL;
    pid_t child = _Fork(); /* as posix_spawn does it, with no fork handlers */
    if (child == 0) _exit(pause());
    CHECK_GE(child, 1);
    edo_listener_close(first);
    int rc = edo_tcp_listen(&second, address_of(first).text, NULL);
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
    CHECK_OK(rc);
}

static int make_listener(void *out) {
    *(edo_listener **)out = listen_on_loopback();
    return 0;
}

static int close_under_an_accept(void *listener) {
    edo_task *waiter = spawn(accept_one, listener);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    edo_listener_close(listener);
    return finish(waiter) != -EBADF;
}

static int run_and_close(void *listener) {
    return edo_run(close_under_an_accept, listener, NULL);
}

static int drop(void *listener) {
    edo_listener_unref(listener);
    return 0;
}

static int serve_one(void *listener) {
    EDO_AUTO(edo_stream) client = dial(listener);
    return accept_one(listener);
}

PLAIN_TEST(a_fork_that_closes_an_inherited_listener_leaves_the_parents_alone) {
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(edo_run(make_listener, (void *)&listener, NULL));
    CHECK_OK(capture(drop, listener).status);
    CHECK_OK(capture(run_and_close, listener).status);
    CHECK_OK(edo_run(serve_one, listener, NULL));
}

/* glibc calls the name unknown when it cannot read its configuration. */
TEST(a_first_lookup_without_a_free_descriptor_says_so, .workers = 1) {
    struct rlimit limit;
    edo_address address;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}));
    int rc = edo_resolve(&address, 1, "localhost");
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
    CHECK_EQ(rc, -EMFILE);
    CHECK_EQ(edo_resolve(&address, 1, "localhost"), 1);
}

/* ---- Pollers ---- */

static int await_readable(void *poller) {
    return edo_poller_wait(poller, POLLIN);
}

static int await_writable(void *poller) {
    return edo_poller_wait(poller, POLLOUT);
}

TEST(a_descriptor_is_awaited_for_reading_and_writing_at_once) {
    int ends[2];
    static char bytes[1 << 20];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
    EDO_AUTO(edo_poller) poller = poller_for(ends[0]);
    CHECK_EQ(edo_poller_wait(poller, POLLIN | POLLOUT), POLLOUT);
    while (write(ends[0], bytes, sizeof bytes) > 0) {
    }
    edo_task *readers[] = {spawn(await_readable, poller), spawn(await_readable, poller)};
    edo_task *writer = spawn(await_writable, poller);
    {
        EDO_TIMEOUT(EDO_MS(5));
        CHECK_EQ(edo_poller_wait(poller, POLLIN | POLLOUT), -ETIME);
    }
    CHECK_EQ(write(ends[1], "x", 1), 1);
    CHECK_EQ(finish(readers[0]), POLLIN);
    CHECK_EQ(finish(readers[1]), POLLIN);
    CHECK(!edo_task_finished(writer));
    while (read(ends[1], bytes, sizeof bytes) > 0) {
    }
    CHECK_EQ(finish(writer), POLLOUT);
    close(ends[1]);
    CHECK_EQ(await_readable(poller), POLLIN | POLLHUP);
    CHECK_EQ(edo_poller_wait(poller, 0), -EINVAL);
}

static int write_soon(void *descriptor) {
    CHECK_OK(edo_sleep(EDO_MS(1)));
    return (int)write(*(int *)descriptor, "x", 1);
}

/* The new holder of the number waits before the old waiter has run again. */
TEST(a_closed_pollers_number_can_be_used_again_at_once, .workers = 1) {
    int old = eventfd(0, 0);
    EDO_AUTO(edo_poller) first = poller_for(old);
    edo_task *stale = spawn(await_readable, first);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    int ends[2];
    CHECK_OK(pipe(ends));
    edo_poller_close(first);
    CHECK_GE(fcntl(old, F_GETFD), 0);
    CHECK_EQ(dup2(ends[0], old), old);
    EDO_AUTO(edo_poller) second = poller_for(old);
    edo_task *writer = spawn(write_soon, &ends[1]);
    CHECK_EQ(await_readable(second), POLLIN);
    CHECK_EQ(finish(writer), 1);
    CHECK_EQ(finish(stale), -EBADF);
}
