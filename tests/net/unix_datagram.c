/* Unix datagram sockets. */
#include "tests/net/support.h"
#include "tests/support/fixtures.h"

#include <fcntl.h>
#include <unistd.h>

static edo_udp *named(const char *name) {
    edo_udp *udp = NULL;
    CHECK_OK(edo_unix_datagram_bind(&udp, name, NULL));
    return udp;
}

static void converse_at(const char *name) {
    EDO_AUTO(edo_udp) server = named(name), client = named("client"), nameless = named(NULL);
    edo_udp *rival = NULL;
    edo_datagram about;
    CHECK_EQ(edo_unix_datagram_bind(&rival, name, NULL), -EADDRINUSE);
    post(client, "ping", where(server));
    CHECK_EQ(edo_udp_recv(server, (char[2]){0}, 2, &about), 2);
    CHECK(about.truncated && about.size == 4);
    CHECK_ADDRESS(&about.from, "unix:client");
    CHECK_OK(edo_address_compare(&about.to, (edo_address[]){where(server)}));
    CHECK_EQ(edo_udp_reply(server, "pong", 4, &about), 4);
    expect(client, "pong");

    CHECK_EQ(edo_udp_send(nameless, "x", 1, NULL), -EDESTADDRREQ);
    CHECK_OK(edo_udp_connect(nameless, name));
    CHECK_OK(edo_udp_send(nameless, "", 0, NULL));
    CHECK_OK(edo_udp_recv(server, (char[2]){0}, 2, &about));
    CHECK_EQ(about.from.size, 0);
    CHECK_EQ(edo_udp_reply(server, "pong", 4, &about), -EINVAL);
    edo_udp_close(server);
    CHECK_EQ(edo_udp_send(nameless, "x", 1, NULL), -ECONNREFUSED);
    CHECK_EQ(edo_udp_connect(nameless, name), -ECONNREFUSED);
    CHECK_OK(edo_fs_remove("client"));
}

TEST(datagrams_reach_a_path_and_an_abstract_name, .seeds = 2) {
    char abstract[32];
    (void)snprintf(abstract, sizeof abstract, "@edo-datagrams-%d", getpid());
    converse_at(abstract);
    converse_at("server");
    EDO_AUTO(edo_udp) udp = named(NULL);
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(edo_fs_remove("server"));
    CHECK_EQ(edo_udp_connect(udp, "server"), -ENOENT);
    CHECK_OK(edo_unix_listen(&listener, "server", NULL));
    CHECK_EQ(edo_udp_connect(udp, "server"), -EPROTOTYPE);
    CHECK_OK(edo_fs_remove("server"));
}

TEST(a_pair_carries_batches_and_can_be_adopted, .seeds = 2) {
    EDO_AUTO(edo_udp) a = NULL, b = NULL, adopted = NULL;
    CHECK_OK(edo_unix_datagram_pair(&a, &b));
    CHECK_OK(edo_udp_adopt(&adopted, dup(edo_udp_descriptor(b))));
    edo_udp_close(b);
    const edo_packet packets[] = {
        {.data = "ab", 2, .ecn = EDO_ECN_ECT0}, {.data = "cd", 2}, {.data = "ef", 2}};
    CHECK_OK(edo_udp_send_batch(a, packets, COUNT(packets), NULL));
    char got[9] = "";
    edo_datagram about[4];
    CHECK_EQ(edo_udp_recv_batch(adopted, got, 2, about, 4), 3);
    CHECK_HAS(got, "abcdef");
    CHECK_EQ(about[0].ecn, EDO_ECN_NONE);
}

struct flood {
    edo_udp *udp;
    const edo_address *to;
    int count;
};

static int send_numbers(void *arg) {
    const struct flood *flood = arg;
    for (int i = 0; i < flood->count; i++) {
        ssize_t rc = edo_udp_send(flood->udp, &i, sizeof i, flood->to);
        if (rc < 0) return (int)rc;
    }
    return 0;
}

static int fill_queue(const struct flood *flood) {
    int count = 0;
    while (edo_udp_try_send(flood->udp, "x", 1, flood->to) == 1) count++;
    return count;
}

TEST(a_sender_waits_for_room_and_loses_nothing, .seeds = 5) {
    for (int connected = 0; connected < 2; connected++) {
        EDO_AUTO(edo_udp) server = named("server"), client = named(NULL);
        struct flood flood = {client, connected ? NULL : PARSED("./server"), 30};
        if (connected) CHECK_OK(edo_udp_connect(client, "server"));
        int queued = fill_queue(&flood);
        {
            EDO_TIMEOUT(EDO_MS(1));
            CHECK_EQ(send_numbers(&flood), -ETIME);
        }
        edo_task *task = spawn(send_numbers, &flood);
        while (queued-- > 0) CHECK_EQ(recv_one(server), 1);
        for (int i = 0, got = -1; i < flood.count; i++) {
            CHECK_EQ(edo_udp_recv(server, &got, sizeof got, NULL), sizeof got);
            CHECK_EQ(got, i);
        }
        CHECK_OK(finish(task));
        CHECK_OK(edo_fs_remove("server"));
    }
}

TEST(a_close_at_either_end_frees_a_sender_that_waits, .seeds = 5) {
    for (int round = 0; round < 4; round++) {
        EDO_AUTO(edo_udp) server = named("server"), client = named(NULL);
        struct flood flood = {client, round % 2 ? NULL : PARSED("./server"), 1};
        if (round % 2) CHECK_OK(edo_udp_connect(client, "server"));
        CHECK_GE(fill_queue(&flood), 1);
        edo_task *task = spawn(send_numbers, &flood);
        CHECK_OK(edo_yield());
        edo_udp_close(round < 2 ? client : server);
        CHECK_EQ(finish(task), round < 2 ? -EBADF : -ECONNREFUSED);
        CHECK_OK(edo_fs_remove("server"));
    }
}

static int receive_through_libc(void *descriptor) {
    for (int i = 0, got = -1; i < 30; i++) {
        CHECK_EQ(recv(*(const int *)descriptor, &got, sizeof got, 0), sizeof got);
        CHECK_EQ(got, i);
    }
    return 0;
}

static int send_through_libc(void *descriptor) {
    const edo_address to = parsed("./log");
    for (int i = 0; i < 30; i++)
        CHECK_EQ(sendto(*(const int *)descriptor, &i, sizeof i, 0, &to.any, to.size), sizeof i);
    return 0;
}

TEST(libcs_blocking_sockets_are_peers, .seeds = 3, .workers = 2) {
    int ends[2];
    EDO_AUTO(edo_udp) adopted = NULL, log = named("log");
    edo_task *job = NULL;
    CHECK_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    CHECK_OK(edo_udp_adopt(&adopted, ends[0]));
    CHECK_OK(edo_spawn_blocking(&job, receive_through_libc, &ends[1]));
    CHECK_OK(send_numbers(&(struct flood){adopted, NULL, 30}));
    CHECK_OK(finish(job));
    CHECK_OK(edo_spawn_blocking(&job, send_through_libc, &ends[1]));
    CHECK_OK(edo_sleep(EDO_MS(1)));
    for (int i = 0; i < 30; i++) CHECK_EQ(recv_one(log), sizeof i);
    CHECK_OK(finish(job));
    CHECK_OK(close(ends[1]));
    CHECK_OK(edo_fs_remove("log"));
}

TEST(bad_arguments_for_datagrams_are_refused, .seeds = 1) {
    EDO_AUTO(edo_udp) udp = named(NULL), other = NULL;
    const ssize_t results[] = {
        edo_unix_datagram_bind(NULL, "x", NULL),
        edo_unix_datagram_bind(&other, "", NULL),
        edo_unix_datagram_bind(&other, "x", &(edo_udp_options){.coalesce = true}),
        edo_unix_datagram_bind(&other, "x", &(edo_udp_options){.send_buffer = -1}),
        edo_unix_datagram_pair(&other, NULL),
        edo_unix_datagram_pair(&other, &other),
        edo_udp_connect(udp, ""),
        edo_udp_send(udp, "x", 1, PARSED("127.0.0.1:9")),
    };
    for (size_t i = 0; i < COUNT(results); i++) CHECK_EQ(results[i], -EINVAL);
    static char large[8193];
    CHECK_OK(edo_unix_datagram_bind(&other, "small", &(edo_udp_options){.send_buffer = 4096}));
    CHECK_EQ(edo_udp_send(other, large, sizeof large, PARSED("./small")), -EMSGSIZE);
    CHECK_OK(edo_fs_remove("small"));
}

/* Linux would open them for any receive that had room for control data. */
TEST(descriptors_that_come_with_a_datagram_are_closed, .workers = 1) {
    EDO_AUTO(edo_udp) a = NULL, b = NULL;
    int ends[2];
    CHECK_OK(edo_unix_datagram_pair(&a, &b));
    CHECK_OK(pipe2(ends, O_NONBLOCK));
    union {
        struct cmsghdr head;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(control.bytes + CMSG_LEN(0), &ends[1], sizeof(int));
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    for (int i = 0; i < 2; i++) CHECK_OK(sendmsg(edo_udp_descriptor(a), &message, 0));
    CHECK_OK(close(ends[1]));
    expect(b, "");
    CHECK_EQ(edo_udp_recv_batch(b, &(char){0}, 1, &(edo_datagram){0}, 1), 1);
    CHECK_OK(read(ends[0], &(char){0}, 1));
    CHECK_OK(close(ends[0]));
}
