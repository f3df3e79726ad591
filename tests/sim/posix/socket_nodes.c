/* What only the simulator has of libc's sockets: names, partitions, crashes and refusals. */
#include "tests/sim/posix/sockets.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <netdb.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/syscall.h>

static edo_node *boot(const char *name, edo_fn main) {
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){name, main, .may_fail = true}));
    return node;
}

static struct sockaddr_in port_80_of(const char *name) {
    struct addrinfo *found = NULL;
    struct sockaddr_in address;
    CHECK_OK(getaddrinfo(name, "80", &(struct addrinfo){.ai_family = AF_INET}, &found));
    memcpy(&address, found->ai_addr, sizeof address);
    freeaddrinfo(found);
    return address;
}

static int listen_on_80(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "0.0.0.0:80", NULL));
    return sleep_forever(NULL);
}

TEST(nodes_are_found_by_name_and_by_address, .seeds = 2) {
    edo_node *node = boot("web", do_nothing);
    edo_instant start = edo_now();
    struct sockaddr_in address = port_80_of("web");
    CHECK(edo_now() > start);
    CHECK_EQ(address.sin_addr.s_addr, inet_addr(edo_sim_node_address(node)));
    CHECK_OK(memcmp(gethostbyname("web")->h_addr, &address.sin_addr, 4));
    CHECK_HAS(gethostbyaddr(&address.sin_addr, 4, AF_INET)->h_name, "web");
    CHECK(!gethostbyname("nobody") && h_errno == HOST_NOT_FOUND);
    CHECK(!gethostbyname2("web", AF_INET6) && h_errno == NO_DATA);

    char buffer[8];
    struct hostent entry, *found = NULL;
    CHECK_EQ(gethostbyname_r("web", &entry, buffer, sizeof buffer, &found, &(int){0}), ERANGE);
    CHECK_EQ(getnameinfo((void *)&address, sizeof address, buffer, 3, NULL, 0, 0), EAI_OVERFLOW);
}

static int begin_connecting(void *descriptor) {
    struct sockaddr_in address = port_80_of("web");
    CHECK_FAILS(connect(*(int *)descriptor, (void *)&address, sizeof address), EINPROGRESS);
    CHECK_FAILS(connect(*(int *)descriptor, (void *)&address, sizeof address), EALREADY);
    return 0;
}

TEST(a_connect_outlasts_its_task_and_a_partition_or_times_out, .seeds = 4) {
    edo_sim_partition(edo_sim_self(), boot("web", listen_on_80));
    int clients[3];
    for (size_t i = 0; i < COUNT(clients); i++) {
        clients[i] = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
        CHECK_OK(finish(spawn(begin_connecting, &clients[i])));
        CHECK_FAILS(send(clients[i], "x", 1, 0), EAGAIN);
        if (i == 0) CHECK(events_soon(clients[0], POLLOUT) & POLLERR);
    }
    CHECK_GE(edo_now() - EDO_SIM_BOOT, EDO_SEC(127));
    CHECK_EQ(option_of(clients[0], SOL_SOCKET, SO_ERROR), ETIMEDOUT);
    CHECK_OK(close(clients[1]));
    edo_sim_heal();
    CHECK_EQ(events_soon(clients[2], POLLOUT), POLLOUT);
}

TEST(a_loop_of_calls_that_do_not_wait_lets_time_pass, .seeds = 1) {
    int ends[2];
    connect_ends(ends);
    CHECK_EQ(write(ends[0], "x", 1), 1);
    ssize_t size = -1;
    while (size < 0) size = recv(ends[1], (char[1]){0}, 1, MSG_DONTWAIT);
    CHECK_EQ(size, 1);
}

TEST(a_deadline_ends_no_call_of_a_task, .seeds = 2) {
    edo_sim_partition(edo_sim_self(), boot("web", listen_on_80));
    EDO_TIMEOUT(1);
    struct sockaddr_in address = port_80_of("web");
    struct pollfd entry = {eventfd(0, 0), POLLIN, 0};
    edo_instant start = edo_now();
    CHECK_OK(poll(&entry, 1, 1000));
    CHECK_OK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 1000));
    CHECK_FAILS(connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof address),
                ETIMEDOUT);
    CHECK_EQ((edo_now() - start) / EDO_MS(1), 129000);
}

/* ---- Crashes ---- */

static int greet_and_listen(void *arg) {
    struct sockaddr_in address = {AF_INET, .sin_port = htons(80)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 1) == 0);
    int client = accept(listener, NULL, NULL);
    CHECK_EQ(write(client, "x", 1), 1);
    CHECK(read(client, &address, 1) > 1); /* it never returns */
    return 0;
}

static int greet_in_a_job(void *arg) {
    CHECK_OK(edo_spawn_blocking(NULL, greet_and_listen, NULL));
    return sleep_forever(NULL);
}

TEST(a_peer_hears_of_a_kill_and_not_of_a_power_cut, .seeds = 4) {
    edo_node *node = boot("web", greet_in_a_job);
    for (int cuts_power = 0; cuts_power < 2; cuts_power++) {
        edo_sim_restart(node);
        struct sockaddr_in address = port_80_of("web");
        int client = socket(AF_INET, SOCK_STREAM, 0);
        CHECK_OK(edo_sleep(EDO_SEC(1)));
        CHECK_OK(connect(client, (void *)&address, sizeof address));
        CHECK_EQ(read(client, &address, 1), 1);
        (cuts_power ? edo_sim_power_off : edo_sim_kill)(node);
        CHECK_EQ(poll(&(struct pollfd){client, POLLIN, 0}, 1, 60000), !cuts_power);
    }
}

/* Each of these stays in one call, with other descriptions that would notify it. */
static int get_stuck(void *how) {
    int ends[2];
    struct sockaddr_in address;
    struct pollfd entries[6];
    EDO_AUTO(edo_poller) poller = NULL;
    int set = epoll_create1(0);
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    CHECK_OK(epoll_ctl(set, EPOLL_CTL_ADD, ends[1], &(struct epoll_event){.events = EPOLLIN}));
    for (size_t i = 0; i < COUNT(entries); i++)
        entries[i] = (struct pollfd){ends[i % 2], POLLIN, 0};
    switch (*(const char *)how) {
    case 'r': return (int)read(ends[1], entries, 1);
    case 'p': return poll(entries, COUNT(entries), -1);
    case 'e': return epoll_wait(set, &(struct epoll_event){0}, 1, -1);
    case 'a': return accept(listening(&address), NULL, NULL);
    case 'w': return edo_poller_new(&poller, set) || edo_poller_wait(poller, POLLIN);
    default:
        address = port_80_of("web");
        return connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof address);
    }
}

static int get_stuck_everywhere(void *arg) {
    CHECK_EQ(eventfd(0, 0), 256); /* nothing is left of the boot before */
    for (const char *how = "rpeawc"; *how; how++)
        CHECK_OK(edo_spawn_blocking(NULL, get_stuck, (void *)how));
    return sleep_forever(NULL);
}

TEST(a_crash_cuts_every_call_that_waits, .seeds = 10) {
    edo_node *node = boot("stuck", get_stuck_everywhere);
    edo_sim_partition(node, boot("web", listen_on_80));
    for (int crash = 0; crash < 6; crash++) {
        edo_sim_restart(node);
        CHECK_OK(edo_sleep((edo_duration)edo_random_range(0, EDO_MS(1))));
        (crash % 2 ? edo_sim_kill : edo_sim_power_off)(node);
    }
    edo_sim_heal();
    CHECK_OK(edo_sleep(EDO_SEC(200)));
    CHECK_EQ(edo_sim_node_boots(node), 6);
}

/* ---- The end of a run ---- */

static int poll_for_ever(void *arg) {
    CHECK_EQ(edo_sleep(EDO_FOREVER), -ECANCELED);
    while (poll(NULL, 0, 300) == 0) {
    }
    return 1;
}

static int tidy_up_late(void *arg) {
    CHECK_OK(poll(NULL, 0, 900));
    EDO_SHIELD();
    CHECK_OK(edo_sleep(EDO_SEC(2)));
    EDO_ON_HOST();
    return puts("tidied up") < 0 || fflush(stdout);
}

static int leave_waiters_behind(void *arg) {
    boot("web", greet_in_a_job);
    boot("late", poll_for_ever);
    boot("tidy", tidy_up_late);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    return edo_spawn(NULL, get_stuck, (void *)"e", NULL); /* last, since it may hold this worker */
}

static int sweep_with_waiters(void *arg) {
    expect_pass(leave_waiters_behind, NULL, (edo_sim_options){.seeds = 2});
    return 0;
}

/* A server that never leaves its loop once made every run end as a deadlock. */
PLAIN_TEST(after_the_test_a_node_is_killed_only_if_it_keeps_waiting) {
    struct captured sweep = capture(sweep_with_waiters, NULL);
    CHECK_HAS(sweep.text, "tidied up");
    CHECK_OK(sweep.status);
}

/* ---- SIGPIPE ---- */

static int write_to_nobody(void *arg) {
    int ends[2];
    if (edo_sim_node_boots(edo_sim_self()) == 1) CHECK(signal(SIGPIPE, SIG_IGN) == SIG_DFL);
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
    return write(ends[1], "x", 1) < 0 ? errno : 0;
}

static int lose_a_reader_twice(void *arg) {
    int result = 0;
    edo_node *node = boot("writer", write_to_nobody);
    CHECK(edo_sim_node_wait(node, &result) == 0 && result == EPIPE);
    edo_sim_restart(node);
    CHECK(edo_sim_node_wait(node, &result) == 0 && result == -EOWNERDEAD);
    return 0;
}

PLAIN_TEST(sigpipe_kills_a_node_unless_that_boot_ignores_it) {
    /* Past the hooks, as if the parent process had set it. That once reached the nodes. */
    sighandler_t (*unhooked)(int, sighandler_t) = NULL;
    *(void **)&unhooked = dlsym(RTLD_NEXT, "signal");
    CHECK(unhooked(SIGPIPE, SIG_IGN) != SIG_ERR);
    expect_pass(lose_a_reader_twice, NULL, (edo_sim_options){.seeds = 1});
}

static int write_unprepared(void *arg) {
    int ends[2];
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
    return write(ends[1], "x", 1) != -1;
}

PLAIN_TEST(sigpipe_fails_the_run_unless_the_program_ignores_it) {
    expect_failure(write_unprepared, NULL, (edo_sim_options){.seeds = 1}, EDO_SIM_RESULT,
                   "node test died of SIGPIPE");
    CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    expect_pass(write_unprepared, NULL, (edo_sim_options){.seeds = 1});
}

/* ---- What leaves the simulation ---- */

static const char *const refusals[] = {"a socket of family 1, type 5",
                                       "setsockopt with level 1 and option 18",
                                       "the MSG_ flags 0x1",
                                       "getnetbyname",
                                       "syscall(SYS_ppoll)",
                                       "connect on a descriptor of the host",
                                       "poll or select for a descriptor of the host",
                                       "sendmsg with control data",
                                       "recvmmsg with a timeout",
                                       "MSG_MORE on a UDP socket",
                                       "connect with AF_UNSPEC",
                                       "a pipe with O_DIRECT",
                                       "sockatmark",
                                       "a call for files on a socket",
                                       "dup2 with one of the host's descriptors",
                                       "adopting what is neither a socket nor a pipe",
                                       "adopting a descriptor that another handle has",
                                       "flock of a socket",
                                       "epoll with a descriptor of the host"};

static int make_refused_call(void *refusal) {
    int own = socket(AF_INET, SOCK_STREAM, 0);
    int of_host = -1;
    edo_stream *stream = NULL;
    struct cmsghdr control = {.cmsg_len = sizeof control};
    struct sockaddr_in address;
    {
        EDO_ON_HOST();
        of_host = bound(SOCK_DGRAM, &address);
        CHECK(of_host < 256);
    }
    switch ((const char *const *)refusal - refusals) {
    case 0: return socket(AF_UNIX, SOCK_SEQPACKET, 0);
    case 1: return setsockopt(own, SOL_SOCKET, SO_RCVLOWAT, &(int){2}, sizeof(int));
    case 2: return (int)send(own, "x", 1, MSG_OOB);
    case 3: return getnetbyname("loopback") != NULL;
    case 4: return (int)syscall(SYS_ppoll, NULL, 0, &(struct timespec){0}, NULL, 0);
    case 5: return connect(of_host, (void *)&address, sizeof address);
    case 6: return poll(&(struct pollfd){of_host, POLLIN, 0}, 1, 1);
    case 7:
        return (int)sendmsg(
            own, &(struct msghdr){.msg_control = &control, .msg_controllen = sizeof control}, 0);
    case 8: return recvmmsg(own, &(struct mmsghdr){0}, 1, 0, &(struct timespec){0});
    case 9: return (int)send(socket(AF_INET, SOCK_DGRAM, 0), "x", 1, MSG_MORE);
    case 10:
        return connect(own, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
    case 11: return pipe2((int[2]){0}, O_DIRECT);
    case 12: return sockatmark(own);
    case 13: return fchmod(own, 0);
    case 14: return dup2(own, of_host);
    case 15: return edo_stream_adopt(&stream, eventfd(0, 0));
    case 16: CHECK_OK(edo_stream_adopt(&stream, own)); return edo_stream_adopt(&stream, own);
    case 17: return flock(own, LOCK_EX);
    default: return epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, of_host, &(struct epoll_event){0});
    }
}

PLAIN_TEST(what_is_not_simulated_fails_the_run_and_is_named) {
    for (size_t i = 0; i < COUNT(refusals); i++)
        expect_failure(make_refused_call, (void *)&refusals[i], (edo_sim_options){.seeds = 1},
                       EDO_SIM_ESCAPE, refusals[i]);
}

PLAIN_TEST(a_deadlock_names_the_call) {
    expect_failure(get_stuck, (void *)"a", (edo_sim_options){.seeds = 1}, EDO_SIM_DEADLOCK,
                   "waits for a connection in accept at ");
}
