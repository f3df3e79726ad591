/* The clients of the network cases, on one thread. Checks every byte of every answer, and prints as
 * JSON the requests, the server's CPU time for them, and the 99th percentile of their latency. */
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

enum { PARTS = 9 };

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
    struct client *clients;
    size_t count;
    int64_t period; /* of each client; 0 to ask again at once */
    int64_t *latencies;
    size_t requests, measured, room;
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
        connect(client->socket, (struct sockaddr *)&load.server, sizeof load.server) < 0 ||
        epoll_ctl(load.epoll, EPOLL_CTL_ADD, client->socket,
                  &(struct epoll_event){EPOLLIN, {.ptr = client}}) < 0)
        err(1, "connect");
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
    ssize_t count = recv(client->socket, bytes, sizeof bytes, MSG_DONTWAIT);
    if (count <= 0 || !client->waiting || (size_t)count > size - client->received ||
        memcmp(bytes, expected + client->received, (size_t)count) != 0)
        errx(1, "a wrong answer, or none");
    client->received = (client->received + (size_t)count) % size;
    client->waiting = client->received > 0;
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
        load.requests++;
        if (load.reconnect) {
            close(client->socket);
            dial(client);
        }
        int64_t now = load.period ? read_clock(CLOCK_MONOTONIC) : 0;
        if (load.period && !client->heavy && load.measured < load.room)
            load.latencies[load.measured++] = now - client->due;
        client->due += load.period;
        if (client->due <= now) ask(client);
    }
}

static void run_at_full_speed(int64_t duration) {
    for (int64_t end = read_clock(CLOCK_MONOTONIC) + duration; read_clock(CLOCK_MONOTONIC) < end;)
        take_answers(SECOND / 100);
}

/* A client that is still waiting at its turn asks as soon as it has its answer. */
static void run_at_a_rate(int64_t duration) {
    int64_t start = read_clock(CLOCK_MONOTONIC), gap = load.period / (int64_t)load.count;
    for (size_t i = 0; i < load.count; i++) load.clients[i].due = start + (int64_t)i * gap;
    for (int64_t turn = 0, now = start; now < start + duration; now = read_clock(CLOCK_MONOTONIC)) {
        for (; start + turn * gap <= now; turn++) {
            struct client *client = &load.clients[(size_t)turn % load.count];
            if (!client->waiting && client->due <= now) ask(client);
        }
        take_answers(start + turn * gap - now);
    }
}

static int by_size(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* A virtual machine can stand still for a tenth of a second, which would be all that one percentile
 * of the whole run showed. So each of several equal parts gets its own, and the median counts. */
static int64_t typical_p99(void) {
    int64_t of_parts[PARTS];
    size_t size = load.measured / PARTS;
    for (size_t i = 0; i < PARTS; i++) {
        int64_t *part = load.latencies + i * size;
        qsort(part, size, sizeof *part, by_size);
        of_parts[i] = part[size * 99 / 100];
    }
    qsort(of_parts, PARTS, sizeof *of_parts, by_size);
    return of_parts[PARTS / 2];
}

static int64_t number(const char *text, int64_t low) {
    char *end = NULL;
    int64_t value = strtoll(text, &end, 10);
    if (*end || value < low || value > INT32_MAX) errx(2, "\"%s\" is out of range", text);
    return value;
}

int main(int argc, char **argv) {
    if (argc != 7)
        errx(2, "expected hello|echo|connect|heavy PID PORT CLIENTS MILLISECONDS RATE|0");
    load.echo = strcmp(argv[1], "echo") == 0;
    load.reconnect = strcmp(argv[1], "connect") == 0;
    load.heavy = strcmp(argv[1], "heavy") == 0;
    clockid_t server_cpu = 0;
    if (clock_getcpuclockid((pid_t)number(argv[2], 1), &server_cpu) != 0) errx(1, "no server");
    load.server = (struct sockaddr_in){
        AF_INET, htons((uint16_t)number(argv[3], 1)), {htonl(INADDR_LOOPBACK)}, {0}};
    load.count = (size_t)number(argv[4], 1);
    int64_t duration = number(argv[5], 1) * (SECOND / 1000), rate = number(argv[6], 0);
    load.period = rate ? SECOND / rate * (int64_t)load.count : 0;
    load.room = (size_t)(rate * (duration / SECOND + 1)) + 1;
    load.latencies = calloc(load.room, sizeof *load.latencies);
    load.clients = calloc(load.count, sizeof *load.clients);
    load.epoll = epoll_create1(EPOLL_CLOEXEC);
    if (!load.latencies || !load.clients || load.epoll < 0) err(1, "setting up");
    prctl(PR_SET_TIMERSLACK, 1);
    for (size_t i = 0; i < sizeof block; i++) block[i] = (char)(i * 7 + i / 256);
    for (size_t i = 0; i < load.count; i++) {
        load.clients[i].heavy = load.heavy && i % 10 == 9;
        dial(&load.clients[i]);
    }

    for (size_t i = 0; !rate && i < load.count; i++) ask(&load.clients[i]);
    if (!rate) run_at_full_speed(duration / 4); /* to warm up */
    load.requests = 0;
    int64_t cpu = read_clock(server_cpu);
    (rate ? run_at_a_rate : run_at_full_speed)(duration);
    cpu = read_clock(server_cpu) - cpu;
    printf("{\"requests\": %zu, \"cpu\": %" PRId64 ", \"p99\": %" PRId64 "}\n", load.requests, cpu,
           typical_p99());
    return 0;
}
