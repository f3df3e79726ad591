/* Passing descriptors over Unix sockets. A pipe's writing end shows whether one has leaked: its
 * reader finds the end only when every copy is closed. */
#include "tests/net/support.h"
#include "tests/support/fixtures.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#define PAIR(a, b)                              \
    EDO_AUTO(edo_stream)(a) = NULL, (b) = NULL; \
    CHECK_OK(edo_unix_pair(&(a), &(b)))

/* Sends `count` copies of a new pipe's writing end, and gives its reading end. */
static int send_pipe(edo_stream *stream, const char *text, size_t count) {
    int ends[2], copies[EDO_MAX_PASSED];
    CHECK_OK(pipe2(ends, O_NONBLOCK));
    for (size_t i = 0; i < count; i++) copies[i] = ends[1];
    CHECK_EQ(edo_unix_send_descriptors(stream, text, strlen(text), copies, count), strlen(text));
    CHECK_OK(close(ends[1]));
    return ends[0];
}

static bool has_writer(int reader) {
    return read(reader, &(char){0}, 1) < 0 && errno == EAGAIN;
}

static void check_all_closed(int reader) {
    CHECK(!has_writer(reader));
    CHECK_OK(close(reader));
}

/* Reads up to size bytes, checks them and the number of descriptors, and closes those. */
static void expect_with(edo_stream *stream, size_t size, const char *text, size_t wanted) {
    char got[16] = "";
    int descriptors[EDO_MAX_PASSED];
    size_t count = SIZE_MAX;
    CHECK_EQ(edo_unix_recv_descriptors(stream, got, size, descriptors, wanted, &count),
             strlen(text));
    CHECK_HAS(got, text);
    CHECK_EQ(count, wanted);
    for (size_t i = 0; i < count; i++) {
        CHECK_EQ(fcntl(descriptors[i], F_GETFD), FD_CLOEXEC);
        CHECK_OK(close(descriptors[i]));
    }
}

static int receive_and_close(void *stream) {
    int descriptor = -1;
    size_t count = 0;
    ssize_t size = edo_unix_recv_descriptors(stream, &(char){0}, 1, &descriptor, 1, &count);
    if (count > 0) CHECK_OK(close(descriptor));
    return size < 0 ? (int)size : (int)count;
}

TEST(descriptors_come_with_the_first_of_their_bytes_and_only_once, .seeds = 3) {
    PAIR(a, b);
    CHECK_OK(edo_stream_set_option(b, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)));
    CHECK_OK(edo_write_all(a, "head", 4, NULL));
    int first = send_pipe(a, "one", 1), most = send_pipe(a, "two", EDO_MAX_PASSED);
    CHECK_OK(edo_write_all(a, "tail", 4, NULL));
    CHECK_OK(edo_stream_shutdown(a));
    expect_with(b, 4, "head", 0);
    CHECK(has_writer(first));
    expect_with(b, 15, "one", 1);
    check_all_closed(first);
    expect_with(b, 1, "t", EDO_MAX_PASSED);
    check_all_closed(most);
    expect_with(b, 15, "wotail", 0);
    expect_with(b, 15, "", 0);
}

TEST(descriptors_that_nobody_takes_are_closed, .seeds = 3) {
    PAIR(a, b);
    int reader = send_pipe(a, "x", 2);
    CHECK_EQ(receive_and_close(b), -EMSGSIZE);
    check_all_closed(reader);
    reader = send_pipe(a, "y", 2);
    CHECK_EQ(edo_read(b, (char[2]){0}, 2), 1);
    check_all_closed(reader);
    reader = send_pipe(a, "z", 2);
    edo_stream_close(b);
    check_all_closed(reader);

    EDO_AUTO(edo_listener) listener = NULL;
    EDO_AUTO(edo_stream) client = NULL;
    CHECK_OK(edo_unix_listen(&listener, "never accepts", NULL));
    CHECK_OK(edo_unix_connect(&client, "never accepts"));
    reader = send_pipe(client, "x", 1);
    edo_listener_close(listener);
    check_all_closed(reader);
    CHECK_OK(edo_fs_remove("never accepts"));
}

TEST(a_receiver_at_its_limit_loses_nothing, .seeds = 2, .workers = 1) {
    PAIR(a, b);
    int reader = send_pipe(a, "x", 3);
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, limit.rlim_max}));
    int fillers[64], descriptors[3];
    size_t filled = 0, count = 0;
    while ((fillers[filled] = dup(reader)) >= 0) filled++;
    for (int spare = 0; spare < 3; spare++) {
        CHECK_EQ(edo_unix_try_recv_descriptors(b, &(char){0}, 1, descriptors, 3, &count), -EMFILE);
        CHECK_OK(close(fillers[--filled]));
    }
    expect_with(b, 1, "x", 3);
    while (filled > 0) CHECK_OK(close(fillers[--filled]));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
    check_all_closed(reader);
}

TEST(an_aborted_receive_takes_the_descriptors_or_leaves_them, .seeds = 10) {
    PAIR(a, b);
    for (int round = 0; round < 20; round++) {
        EDO_AUTO(edo_task) task = spawn(receive_and_close, b);
        CHECK_OK(edo_yield());
        int reader = send_pipe(a, "x", 1);
        if (round % 2) CHECK_OK(edo_yield());
        int rc = edo_abort_and_join(task);
        CHECK_EQ(rc == -ECANCELED ? receive_and_close(b) : rc, 1);
        check_all_closed(reader);
    }
    edo_task *task = spawn(receive_and_close, b);
    CHECK_OK(edo_yield());
    edo_stream_close(b);
    CHECK_EQ(finish(task), -EBADF);
}

struct sending {
    edo_stream *stream;
    int descriptor;
};

static int send_one(void *arg) {
    const struct sending *sending = arg;
    return (int)edo_unix_send_descriptors(sending->stream, "x", 1, &sending->descriptor, 1);
}

TEST(a_send_waits_for_room_and_keeps_nothing_if_it_fails, .seeds = 3, .workers = 1) {
    for (int ending = 0; ending < 3; ending++) {
        PAIR(a, b);
        int ends[2];
        CHECK_OK(pipe2(ends, O_NONBLOCK));
        size_t unread = fill(a);
        CHECK_EQ(edo_unix_try_send_descriptors(a, "x", 1, &ends[1], 1), -EAGAIN);
        struct sending sending = {a, ends[1]};
        edo_task *task = spawn(send_one, &sending);
        CHECK_OK(edo_yield());
        static char drained[1 << 16];
        if (ending == 0) edo_abort(task);
        if (ending == 1) CHECK_OK(edo_stream_shutdown(a));
        while (ending == 2 && unread > 0)
            unread -=
                (size_t)edo_read(b, drained, unread < sizeof drained ? unread : sizeof drained);
        CHECK_EQ(finish(task), ending == 0 ? -ECANCELED : ending == 1 ? -EPIPE : 1);
        CHECK_OK(close(ends[1]));
        if (ending == 2) CHECK_EQ(receive_and_close(b), 1);
        check_all_closed(ends[0]);
    }
}

TEST(only_a_unix_stream_carries_descriptors, .seeds = 1) {
    PAIR(a, b);
    EDO_AUTO(edo_stream) client = NULL, server = NULL, reader = NULL, writer = NULL;
    connect_pair(&client, &server);
    CHECK_OK(edo_pipe(&reader, &writer));
    int descriptors[EDO_MAX_PASSED + 1] = {STDIN_FILENO, -1};
    size_t count = 0;
    char byte = 0;
    CHECK_EQ(edo_unix_send_descriptors(client, "x", 1, descriptors, 1), -EOPNOTSUPP);
    CHECK_EQ(receive_and_close(server), -EOPNOTSUPP);
    CHECK_EQ(edo_unix_send_descriptors(writer, "x", 1, descriptors, 1), -ENOTSOCK);
    CHECK_EQ(edo_unix_send_descriptors(a, "x", 1, descriptors, 2), -EBADF);
    const ssize_t results[] = {
        edo_unix_send_descriptors(NULL, "x", 1, descriptors, 1),
        edo_unix_send_descriptors(a, NULL, 1, descriptors, 1),
        edo_unix_send_descriptors(a, "", 0, descriptors, 1),
        edo_unix_send_descriptors(a, "x", 1, NULL, 1),
        edo_unix_send_descriptors(a, "x", 1, descriptors, COUNT(descriptors)),
        edo_unix_recv_descriptors(NULL, &byte, 1, descriptors, 1, &count),
        edo_unix_recv_descriptors(b, NULL, 1, descriptors, 1, &count),
        edo_unix_recv_descriptors(b, &byte, 0, descriptors, 1, &count),
        edo_unix_recv_descriptors(b, &byte, 1, NULL, 1, &count),
        edo_unix_recv_descriptors(b, &byte, 1, descriptors, 1, NULL),
    };
    for (size_t i = 0; i < COUNT(results); i++) CHECK_EQ(results[i], -EINVAL);
    CHECK_EQ(edo_unix_try_recv_descriptors(b, &byte, 1, descriptors, 1, &count), -EAGAIN);
}

/* ---- Handing a listener over ---- */

static int answer_until_closed(void *listener) {
    for (;;) {
        EDO_AUTO(edo_stream) stream = NULL;
        int rc = edo_accept(&stream, listener);
        if (rc < 0) return rc;
        CHECK_OK(edo_write_all(stream, "x", 1, NULL));
    }
}

static int ask_often(void *address) {
    for (int i = 0; i < 20; i++) {
        EDO_AUTO(edo_stream) stream = NULL;
        CHECK_OK(edo_tcp_connect_to(&stream, address, 1, NULL));
        CHECK_OK(edo_read_exact(stream, &(char){0}, 1, NULL));
    }
    return 0;
}

static edo_listener *take_over(edo_stream *stream) {
    edo_listener *listener = NULL;
    int descriptor = -1;
    size_t count = 0;
    CHECK_EQ(edo_unix_recv_descriptors(stream, &(char){0}, 1, &descriptor, 1, &count), 1);
    CHECK_OK(edo_listener_adopt(&listener, descriptor));
    CHECK_EQ(edo_listener_descriptor(listener), descriptor);
    return listener;
}

/* The old handle closes after the new one is made, or while the socket is in flight. */
TEST(no_client_is_lost_while_a_listener_changes_hands, .seeds = 10) {
    PAIR(a, b);
    edo_listener *listener = listen_on_loopback();
    edo_address address;
    CHECK_OK(edo_listener_local_address(listener, &address));
    edo_task *clients[] = {spawn(ask_often, &address), spawn(ask_often, &address)};
    edo_task *server = spawn(answer_until_closed, listener);
    for (int turn = 0; turn < 6; turn++) {
        EDO_AUTO(edo_listener) old = listener;
        CHECK_OK(edo_sleep(EDO_US(200)));
        CHECK_EQ(send_one(&(struct sending){a, edo_listener_descriptor(old)}), 1);
        if (turn % 3 == 2) edo_listener_close(old);
        listener = take_over(b);
        edo_task *next = spawn(answer_until_closed, listener);
        edo_listener_close(old);
        CHECK_EQ(finish(server), -EBADF);
        server = next;
    }
    for (size_t i = 0; i < COUNT(clients); i++) CHECK_OK(finish(clients[i]));
    edo_listener_close(listener);
    CHECK_EQ(finish(server), -EBADF);
    edo_listener_unref(listener);
    CHECK_OK(edo_tcp_listen(&listener, EDO_ADDRESS_TEXT(&address), NULL)); /* no copy is left */
    edo_listener_unref(listener);
}

#ifdef SIM

static int hold_descriptors_in_flight(void *arg) {
    PAIR(a, b);
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    CHECK_EQ(send_one(&(struct sending){a, edo_listener_descriptor(listener)}), 1);
    EDO_AUTO(edo_listener) second = take_over(b);
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 100}));
    struct sending cycle = {a, edo_stream_descriptor(b)};
    for (int i = 0; i <= 100; i++) CHECK_EQ(send_one(&cycle), 1);
    CHECK_EQ(send_one(&cycle), -ETOOMANYREFS);
    return edo_sleep(EDO_SEC(1000));
}

TEST(descriptors_in_flight_are_limited_and_go_with_their_node, .seeds = 3) {
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(
        &node, &(edo_node_options){.name = "holder", .main = hold_descriptors_in_flight}));
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    edo_sim_kill(node);
    edo_sim_restart(node);
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    edo_sim_kill(node);
}

#else

static const char python_successor[] =
    "import socket\n"
    "with socket.socket(socket.AF_UNIX) as control:\n"
    "    control.connect('control')\n"
    "    _, descriptors, _, _ = socket.recv_fds(control, 1, 1)\n"
    "    socket.socket(fileno=socket.dup(descriptors[0])).accept()[0].send(b'python')\n"
    "    socket.send_fds(control, [b'x'], descriptors)\n";

TEST(python_takes_a_listener_with_its_backlog_and_hands_it_back, .workers = 1) {
    EDO_AUTO(edo_listener) control = NULL, listener = listen_on_loopback();
    EDO_AUTO(edo_stream) first = dial(listener), second = dial(listener), peer = NULL;
    EDO_AUTO(edo_child) child = NULL;
    CHECK_OK(edo_unix_listen(&control, "control", NULL));
    CHECK_OK(edo_child_spawn(
        &child, (const char *[]){"python3", "-I", "-c", python_successor, NULL}, NULL));
    CHECK_OK(edo_accept(&peer, control));
    CHECK_EQ(send_one(&(struct sending){peer, edo_listener_descriptor(listener)}), 1);
    edo_listener_close(listener);
    char answer[7] = "";
    CHECK_OK(edo_read_exact(first, answer, 6, NULL));
    CHECK_HAS(answer, "python");
    EDO_AUTO(edo_listener) again = take_over(peer);
    edo_task *server = spawn(answer_until_closed, again);
    CHECK_OK(edo_read_exact(second, answer, 1, NULL));
    edo_listener_close(again);
    CHECK_EQ(finish(server), -EBADF);
    edo_child_status status;
    CHECK_OK(edo_child_wait(child, &status));
    CHECK_OK(status.code);
}

#endif
