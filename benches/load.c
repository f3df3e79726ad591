/* The clients of the network cases, on one thread. Checks every byte of every answer.
 *
 * Each line of input is "CLIENTS REQUESTS RATE". It connects more clients until there are so many,
 * and runs a slice: in laps if RATE is 0, else at so many requests a second. Then it prints as JSON
 * the requests, their time, the server's CPU time and the 99th percentile of their latency. */
#include "hello.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)

enum { MOST_CLIENTS = 20000, MOST_LATENCIES = 100000 };

struct client {
    int socket;
    bool heavy, waiting;
    size_t received;
    int64_t due; /* when its request should have left, which is what latency counts from */
};

static struct {
    bool echo, reconnect, heavy;
    struct sockaddr_in server;
    int epoll;
    struct client clients[MOST_CLIENTS];
    size_t count;
    int64_t period, end; /* at a rate: of each client's requests, and of the slice */
    int64_t latencies[MOST_LATENCIES];
    size_t requests, measured;
} load;

static char block[ECHO_SIZE];

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    if (clock_gettime(clock, &now) < 0) err(1, "clock");
    return now.tv_sec * SECOND + now.tv_nsec;
}

static void dial(struct client *client) {
    client->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* Closing with a reset leaves no TIME_WAIT to use the ports up. */
    if (setsockopt(client->socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger)) < 0 ||
        setsockopt(client->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        connect(client->socket, (struct sockaddr *)&load.server, sizeof load.server) < 0)
        err(1, "connect");
}

static void add_clients(size_t count) {
    if (count > MOST_CLIENTS) errx(2, "at most %d clients", MOST_CLIENTS);
    for (; load.count < count; load.count++) {
        load.clients[load.count].heavy = load.heavy && load.count % 10 == 9;
        dial(&load.clients[load.count]);
    }
}

static void ask(struct client *client) {
    const char *text = client->heavy ? HEAVY_REQUEST : HELLO_REQUEST;
    size_t size = load.echo ? sizeof block : strlen(text);
    if (send(client->socket, load.echo ? block : text, size, MSG_NOSIGNAL) != (ssize_t)size)
        err(1, "send");
    client->waiting = true;
}

/* Whether the answer is whole. */
static bool receive(struct client *client) {
    char bytes[2 * ECHO_SIZE];
    const char *expected = load.echo ? block : HELLO_RESPONSE;
    size_t size = load.echo ? sizeof block : HELLO_SIZE;
    ssize_t count = recv(client->socket, bytes, sizeof bytes, 0);
    if (count <= 0 || !client->waiting || (size_t)count > size - client->received ||
        memcmp(bytes, expected + client->received, (size_t)count) != 0)
        errx(1, "a wrong answer, or none");
    client->received = (client->received + (size_t)count) % size;
    client->waiting = client->received > 0;
    load.requests += !client->waiting;
    return !client->waiting;
}

static void take_answers(int64_t timeout) {
    struct epoll_event events[256];
    struct timespec span = {timeout / SECOND, timeout % SECOND};
    int count = epoll_pwait2(load.epoll, events, 256, &span, NULL);
    if (count < 0 && errno != EINTR) err(1, "epoll_pwait2");
    for (int i = 0; i < count; i++) {
        struct client *client = events[i].data.ptr;
        if (!receive(client)) continue;
        int64_t now = read_clock(CLOCK_MONOTONIC);
        if (!client->heavy && load.measured < MOST_LATENCIES)
            load.latencies[load.measured++] = now - client->due;
        client->due += load.period;
        if (client->due <= now && client->due < load.end) ask(client);
    }
}

static void await_answers(void) {
    for (size_t i = load.count; i-- > 0;)
        while (load.clients[i].waiting) receive(&load.clients[i]);
}

/* In a lap each client asks once. So how many requests wait for a server does not depend on which
 * of the two sides is faster. */
static void run_in_laps(size_t requests) {
    while (load.requests < requests) {
        for (size_t i = 0; i < load.count; i++) {
            if (load.reconnect) {
                close(load.clients[i].socket);
                dial(&load.clients[i]);
            }
            ask(&load.clients[i]);
        }
        await_answers();
    }
}

/* Only for a rate: a server would pay for the callbacks that its sends make. */
static void watch_clients(void) {
    load.epoll = epoll_create1(EPOLL_CLOEXEC);
    for (size_t i = 0; i < load.count; i++) {
        struct epoll_event event = {EPOLLIN, {.ptr = &load.clients[i]}};
        if (epoll_ctl(load.epoll, EPOLL_CTL_ADD, load.clients[i].socket, &event) < 0)
            err(1, "epoll");
    }
}

/* A client that is still waiting at its turn asks as soon as it has its answer. */
static void run_at_a_rate(size_t requests, int64_t rate) {
    if (load.epoll < 0) watch_clients();
    if (load.count == 0) errx(2, "a rate needs clients");
    int64_t start = read_clock(CLOCK_MONOTONIC), gap = SECOND / rate;
    load.period = gap * (int64_t)load.count;
    load.end = start + gap * (int64_t)requests;
    for (size_t i = 0; i < load.count; i++) load.clients[i].due = start + (int64_t)i * gap;
    for (int64_t turn = 0; load.requests < requests;) {
        int64_t now = read_clock(CLOCK_MONOTONIC);
        for (; turn < (int64_t)requests && start + turn * gap <= now; turn++) {
            struct client *client = &load.clients[(size_t)turn % load.count];
            if (!client->waiting && client->due <= now && client->due < load.end) ask(client);
        }
        take_answers(turn < (int64_t)requests ? start + turn * gap - now : SECOND);
    }
}

static int by_size(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static int64_t p99(void) {
    qsort(load.latencies, load.measured, sizeof *load.latencies, by_size);
    return load.latencies[load.measured * 99 / 100];
}

/* Linux brings another process's clock up to date only at a tick, or when it goes to sleep. */
static int64_t cpu_once_asleep(clockid_t server) {
    nanosleep(&(struct timespec){.tv_nsec = SECOND / 2000}, NULL);
    return read_clock(server);
}

static int64_t number(const char *text, int64_t low) {
    char *end = NULL;
    int64_t value = strtoll(text, &end, 10);
    if (*end || value < low || value > INT32_MAX) errx(2, "\"%s\" is out of range", text);
    return value;
}

static void run_slice(clockid_t server, size_t requests, int64_t rate) {
    load.requests = load.measured = 0;
    int64_t cpu = read_clock(server), start = read_clock(CLOCK_MONOTONIC);
    if (rate)
        run_at_a_rate(requests, rate);
    else
        run_in_laps(requests);
    int64_t elapsed = read_clock(CLOCK_MONOTONIC) - start;
    cpu = cpu_once_asleep(server) - cpu;
    printf("{\"requests\": %zu, \"nanoseconds\": %" PRId64 ", \"cpu\": %" PRId64
           ", \"p99\": %" PRId64 "}\n",
           load.requests, elapsed, cpu, p99());
    fflush(stdout);
}

int main(int argc, char **argv) {
    if (argc != 4) errx(2, "expected hello|echo|connect|heavy PID PORT");
    load.echo = strcmp(argv[1], "echo") == 0;
    load.reconnect = strcmp(argv[1], "connect") == 0;
    load.heavy = strcmp(argv[1], "heavy") == 0;
    clockid_t server_cpu = 0;
    if (clock_getcpuclockid((pid_t)number(argv[2], 1), &server_cpu) != 0) errx(1, "no server");
    load.server = (struct sockaddr_in){
        AF_INET, htons((uint16_t)number(argv[3], 1)), {htonl(INADDR_LOOPBACK)}, {0}};
    load.epoll = -1;
    prctl(PR_SET_TIMERSLACK, 1);
    for (size_t i = 0; i < sizeof block; i++) block[i] = (char)(i * 7 + i / 256);
    for (char clients[16], requests[16], rate[16];
         scanf("%15s %15s %15s", clients, requests, rate) == 3;) {
        add_clients((size_t)number(clients, 1));
        run_slice(server_cpu, (size_t)number(requests, 0), number(rate, 0));
    }
    return 0;
}
