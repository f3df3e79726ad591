/* libc's own sockets, pipes, eventfds and epoll sets. None of them blocks. */
#include "tests/differential/play.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <unistd.h>

#define CALL(call, name, ...) NOTE(result_of(call), name, __VA_ARGS__)

enum { SLOTS = 5, LONGEST = 40 };
enum sort { EMPTY, PIPE, UNIX, TCP, LISTENER, UDP, COUNTER };

static struct slot {
    enum sort sort;
    int descriptor;
} slots[SLOTS];

static int set;
static bool has_edges;
static uint16_t closed_port;
static struct sockaddr_in deaf; /* a UDP socket that takes datagrams only from itself */

static int64_t result_of(int64_t result) {
    return result < 0 ? -errno : result;
}

static struct sockaddr_in loopback(uint16_t port) {
    return (struct sockaddr_in){AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static struct sockaddr_in address_of(int descriptor) {
    struct sockaddr_in address;
    REQUIRE(getsockname(descriptor, (void *)&address, &(socklen_t){sizeof address}) == 0);
    return address;
}

static int peer_of(int descriptor) {
    struct sockaddr_storage peer;
    return getpeername(descriptor, (void *)&peer, &(socklen_t){sizeof peer});
}

static int connect_to(int descriptor, struct sockaddr_in address) {
    return connect(descriptor, (void *)&address, sizeof address);
}

static int bound(int type) {
    struct sockaddr_in address = loopback(0);
    int descriptor = socket(AF_INET, type | SOCK_NONBLOCK, 0);
    REQUIRE(bind(descriptor, (void *)&address, sizeof address) == 0);
    return descriptor;
}

/* ---- Slots ---- */

static void clear(struct slot *slot) {
    if (slot->sort != EMPTY) REQUIRE(close(slot->descriptor) == 0);
    slot->sort = EMPTY;
}

/* With Nagle's algorithm a write would wait for a timer. */
static void keep(size_t index, enum sort sort, int descriptor) {
    REQUIRE(descriptor >= 0);
    if (sort == TCP) (void)setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    clear(&slots[index]);
    slots[index] = (struct slot){sort, descriptor};
}

/* Declares an open one, or ends the step. */
#define DRAW(index, descriptor)             \
    size_t index = below(SLOTS);            \
    if (slots[index].sort == EMPTY) return; \
    int(descriptor) = slots[index].descriptor

/* ---- Opening and closing ---- */

static void connect_pair(int ends[2]) {
    int listener = bound(SOCK_STREAM);
    REQUIRE(listen(listener, 1) == 0);
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(connect_to(ends[0], address_of(listener)) == 0);
    REQUIRE(fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0);
    settle();
    ends[1] = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
    REQUIRE(close(listener) == 0);
}

static void open_pair(void) {
    static const enum sort sorts[] = {PIPE, UNIX, TCP};
    enum sort sort = ONE_OF(sorts);
    size_t index = below(SLOTS - 1);
    int ends[2] = {-1, -1};
    if (sort == PIPE) REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
    if (sort == UNIX) REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    if (sort == TCP) connect_pair(ends);
    printf("%zu and the next are of sort %d\n", index, sort);
    keep(index, sort, ends[0]);
    settle();
    keep(index + 1, sort, ends[1]);
}

static void open_one(void) {
    static const enum sort sorts[] = {TCP, LISTENER, UDP, COUNTER};
    enum sort sort = ONE_OF(sorts);
    size_t index = below(SLOTS);
    int descriptor = sort == COUNTER ? eventfd(0, EFD_NONBLOCK | (below(2) ? EFD_SEMAPHORE : 0))
                     : sort == TCP   ? socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)
                                     : bound(sort == UDP ? SOCK_DGRAM : SOCK_STREAM);
    if (sort == LISTENER) REQUIRE(listen(descriptor, 100) == 0);
    printf("%zu is of sort %d\n", index, sort);
    keep(index, sort, descriptor);
}

static void duplicate(void) {
    DRAW(index, descriptor);
    size_t to = below(SLOTS);
    printf("%zu is a copy of %zu\n", to, index);
    keep(to, slots[index].sort, dup(descriptor));
}

static void close_one(void) {
    DRAW(index, descriptor);
    bool resets = slots[index].sort == TCP && below(3) == 0;
    struct linger linger = {.l_onoff = resets};
    if (resets) REQUIRE(setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &linger, sizeof linger) == 0);
    printf("%zu is closed%s\n", index, resets ? " with a reset" : "");
    clear(&slots[index]);
}

/* ---- Connections. Every peer is a socket that the sequence holds. ---- */

static void connect_one(void) {
    DRAW(index, descriptor);
    if (slots[index].sort == UDP) {
        bool to_itself = below(2);
        CALL(connect_to(descriptor, to_itself ? address_of(descriptor) : deaf), "connect()",
             "%zu to %s", index, to_itself ? "itself" : "a deaf one");
    } else if (slots[index].sort == TCP) {
        size_t to = below(SLOTS);
        for (int i = 0; i < SLOTS && slots[to].sort != LISTENER; i++) to = (to + 1) % SLOTS;
        bool listens = slots[to].sort == LISTENER && below(4) > 0;
        CALL(connect_to(descriptor,
                        listens ? address_of(slots[to].descriptor) : loopback(closed_port)),
             "connect()", "%zu to %d", index, listens ? (int)to : -1);
    }
}

static void accept_one(void) {
    DRAW(index, descriptor);
    size_t to = below(SLOTS);
    int accepted = accept4(descriptor, NULL, NULL, SOCK_NONBLOCK);
    CALL(accepted < 0 ? -1 : 0, "accept()", "%zu as %zu", index, to);
    if (accepted >= 0) keep(to, TCP, accepted);
}

/* A listener would give its port up. On other TCP sockets without a peer Linux refuses the call and
 * yet half does it. */
static void shut_down(void) {
    DRAW(index, descriptor);
    /* The acknowledgement of a FIN is an edge, and Linux delays it by a timer. */
    int how = has_edges && slots[index].sort == TCP ? SHUT_RD : (int)below(3);
    if ((slots[index].sort != LISTENER && slots[index].sort != TCP) || peer_of(descriptor) == 0)
        CALL(shutdown(descriptor, how), "shutdown()", "%zu, %d", index, how);
}

static void inquire(void) {
    DRAW(index, descriptor);
    int error = 0;
    CALL(peer_of(descriptor), "getpeername()", "%zu", index);
    if (getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) == 0)
        NOTE(-error, "SO_ERROR", "%zu", index);
}

/* ---- Transfers ---- */

static void write_some(void) {
    DRAW(index, descriptor);
    if (slots[index].sort == COUNTER) {
        eventfd_t value = below(8) ? below(3) : UINT64_MAX - 2;
        CALL(eventfd_write(descriptor, value), "eventfd_write()", "%zu, %d", index, (int)value);
        return;
    }
    size_t size = below(8) ? 1 + below(LONGEST) : 0;
    CALL(write(descriptor, random_bytes(size), size), "write()", "%zu, %zu bytes", index, size);
}

static void read_some(void) {
    DRAW(index, descriptor);
    char bytes[2 * LONGEST] = "";
    size_t size = below(8) ? 1 + below(sizeof bytes) : 0;
    int unread = 0;
    bool peeks = below(4) == 0;
    /* After this the simulator cuts no read short. */
    CALL(ioctl(descriptor, FIONREAD, &unread) < 0 ? -1 : unread, "FIONREAD", "%zu", index);
    CALL(peeks ? recv(descriptor, bytes, size, MSG_PEEK) : read(descriptor, bytes, size),
         peeks ? "recv()" : "read()", "%zu, %zu bytes, with digest %x", index, size,
         digest(bytes, sizeof bytes));
}

/* ---- Readiness ---- */

static void control(void) {
    static const int operations[] = {EPOLL_CTL_ADD, EPOLL_CTL_ADD, EPOLL_CTL_MOD, EPOLL_CTL_DEL};
    static const uint32_t modes[] = {0, EPOLLET, EPOLLET, EPOLLONESHOT};
    static const uint32_t interests[] = {0, EPOLLIN, EPOLLOUT, EPOLLIN | EPOLLOUT | EPOLLRDHUP};
    DRAW(index, descriptor);
    int operation = ONE_OF(operations);
    struct epoll_event event = {ONE_OF(modes), {.u64 = index}};
    event.events |= ONE_OF(interests);
    if (!has_edges) event.events &= ~(uint32_t)EPOLLET;
    /* Which of the peer's reads are edges depends on how Linux has packed the bytes. */
    if (slots[index].sort == UNIX && event.events & EPOLLET) event.events &= ~(uint32_t)EPOLLOUT;
    CALL(epoll_ctl(set, operation, descriptor, &event), "epoll_ctl()", "%d, %zu, %#x", operation,
         index, event.events);
}

static void harvest(void) {
    struct epoll_event events[64];
    uint32_t found[SLOTS] = {0};
    int count = (int)CALL(epoll_wait(set, events, COUNT(events), 0), "epoll_wait()", "for all");
    for (int i = 0; i < count; i++) found[events[i].data.u64] |= events[i].events;
    for (size_t i = 0; i < SLOTS; i++) {
        if (found[i]) printf("epoll has %#x for %zu\n", found[i], i);
    }
}

static void select_one(void) {
    DRAW(index, descriptor);
    fd_set sets[3] = {0};
    for (size_t i = 0; i < COUNT(sets); i++) FD_SET(descriptor, &sets[i]);
    CALL(select(descriptor + 1, &sets[0], &sets[1], &sets[2], &(struct timeval){0}), "select()",
         "%zu, readable %d", index, FD_ISSET(descriptor, &sets[0]));
}

static void poll_all(void) {
    struct pollfd entries[SLOTS];
    settle();
    for (size_t i = 0; i < SLOTS; i++)
        entries[i] = (struct pollfd){slots[i].sort == EMPTY ? -1 : slots[i].descriptor,
                                     POLLIN | POLLOUT | POLLRDHUP, 0};
    REQUIRE(poll(entries, SLOTS, 0) >= 0);
    printf("poll has");
    for (size_t i = 0; i < SLOTS; i++) printf(" %#x", entries[i].revents);
    putchar('\n');
}

int play_descriptors(void *ports) {
    static const struct step steps[] = {
        {open_pair, 2},  {open_one, 2},  {duplicate, 1},  {close_one, 1},  {connect_one, 4},
        {accept_one, 2}, {shut_down, 1}, {inquire, 1},    {write_some, 6}, {read_some, 5},
        {control, 4},    {harvest, 4},   {select_one, 1},
    };
    sighandler_t before = signal(SIGPIPE, SIG_IGN);
    int held = bound(SOCK_DGRAM);
    deaf = address_of(held);
    REQUIRE(connect_to(held, deaf) == 0);
    closed_port = *(const uint16_t *)ports;
    has_edges = below(2);
    set = epoll_create1(0);
    open_pair();
    take_steps(steps, COUNT(steps), poll_all);
    for (size_t i = 0; i < SLOTS; i++) clear(&slots[i]);
    REQUIRE(signal(SIGPIPE, before) == SIG_IGN);
    return close(set) | close(held);
}
