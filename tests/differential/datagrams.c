/* Sequences of calls on UDP sockets, over loopback. Every datagram is for a port that the sequence
 * holds; one whose socket is connected elsewhere counts as closed.
 *
 * Left open by Linux, and so not compared: which port is free, how much a buffer holds, and which
 * datagrams are coalesced. */
#include "tests/differential/play.h"

enum { SOCKETS = 4, LARGEST_DATAGRAM = 1000 }; /* a whole sequence's fit in one buffer */
enum { LONGEST_BATCH = 6 };

static struct socket {
    edo_udp *handle;
    const char *host;
    edo_address address;
    const struct socket *peer;
    /* Of the receive that is under way. */
    edo_task *task;
    char buffer[LARGEST_DATAGRAM];
    size_t size;
    edo_datagram about;
} sockets[SOCKETS];

static size_t draw_size(void) {
    static const size_t limits[] = {2, 20, LARGEST_DATAGRAM};
    return below(ONE_OF(limits));
}

static char name_of(const struct socket *socket) {
    return (char)('a' + (socket - sockets));
}

static char owner_of(const edo_address *address) {
    for (const struct socket *socket = sockets; socket < sockets + SOCKETS; socket++) {
        if (edo_address_compare(&socket->address, address) == 0) return name_of(socket);
    }
    return '?';
}

static const char *text_of(const char *host, const edo_address *port_of, char text[40]) {
    (void)snprintf(text, 40, "%s:%u", host, edo_address_port(port_of));
    return text;
}

/* ---- Receiving ---- */

static void report_receive(struct socket *socket, const char *call, ssize_t count) {
    if (count < 0)
        NOTE(count, call, "%c: %zu", name_of(socket), socket->size);
    else
        NOTE(count, call, "%c: %zu of %zu from %c to %c, %08x%s", name_of(socket), socket->size,
             socket->about.size, owner_of(&socket->about.from), owner_of(&socket->about.to),
             digest(socket->buffer, (size_t)count), socket->about.truncated ? ", cut" : "");
}

static int receive_job(void *arg) {
    struct socket *socket = arg;
    return (int)edo_udp_recv(socket->handle, socket->buffer, socket->size, &socket->about);
}

static void finish_job(struct socket *socket) {
    if (socket->task) report_receive(socket, "udp_recv", end_job(&socket->task));
}

static void report_jobs(void) {
    settle();
    for (struct socket *socket = sockets; socket < sockets + SOCKETS; socket++) {
        if (edo_task_finished(socket->task)) finish_job(socket);
    }
}

static void receive_somehow(void) {
    struct socket *socket = &ONE_OF(sockets);
    finish_job(socket);
    socket->size = draw_size();
    if (below(3) == 0)
        REQUIRE(edo_spawn(&socket->task, receive_job, socket, NULL) == 0);
    else
        report_receive(
            socket, "udp_try_recv",
            edo_udp_try_recv(socket->handle, socket->buffer, socket->size, &socket->about));
}

static void receive_batch(void) {
    static char buffers[LONGEST_BATCH * LARGEST_DATAGRAM];
    struct socket *socket = &ONE_OF(sockets);
    finish_job(socket);
    size_t size = draw_size();
    size_t most = 1 + below(LONGEST_BATCH);
    edo_datagram about[LONGEST_BATCH];
    int64_t count = NOTE(edo_udp_try_recv_batch(socket->handle, buffers, size, about, most),
                         "udp_try_recv_batch", "%c: %zu times %zu", name_of(socket), most, size);
    for (int i = 0; i < count; i++)
        printf("#   %zu and %zu from %c to %c, ECN %u, %08x\n", about[i].size,
               about[i].segment_size, owner_of(&about[i].from), owner_of(&about[i].to),
               about[i].ecn,
               digest(&buffers[(size_t)i * size], about[i].truncated ? size : about[i].size));
}

static void poll_socket(void) {
    const struct socket *socket = &ONE_OF(sockets);
    NOTE(try_case(edo_on_udp_readable(socket->handle)), "on_udp_readable", "%c", name_of(socket));
    NOTE(try_case(edo_on_udp_writable(socket->handle)), "on_udp_writable", "%c", name_of(socket));
}

/* ---- Sending ---- */

/* Linux lets a socket with an IPv4-mapped address send IPv6, from an address that is not its own.
 */
static const struct socket *draw_target(const struct socket *from) {
    const struct socket *to = &ONE_OF(sockets);
    return strstr(from->host, "ffff") && to->address.any.sa_family == AF_INET6 ? from : to;
}

static void send_somewhere(void) {
    static const char oversized[70000];
    const struct socket *from = &ONE_OF(sockets);
    const struct socket *to = below(from->peer ? 2 : 8) ? draw_target(from) : NULL;
    bool too_big = below(20) == 0 && (to || from->peer);
    size_t size = too_big ? 65528 : draw_size();
    const void *data = too_big ? oversized : random_bytes(size);
    const edo_address *address = to ? &to->address : NULL;
    bool waits = below(2);
    bool replies = to && !from->task && edo_address_compare(&from->about.from, address) == 0;
    NOTE(replies
             ? (waits ? edo_udp_reply : edo_udp_try_reply)(from->handle, data, size, &from->about)
             : (waits ? edo_udp_send : edo_udp_try_send)(from->handle, data, size, address),
         waits ? "udp_send" : "udp_try_send", "%c to %c: %zu", name_of(from),
         to ? name_of(to) : '-', size);
}

/* Mostly alike, so that they make runs. */
static size_t draw_batch(edo_packet packets[LONGEST_BATCH], const edo_address *to) {
    const char *bytes = random_bytes(LARGEST_DATAGRAM);
    edo_packet next = {.to = to, .size = draw_size() / LONGEST_BATCH};
    size_t count = 1 + below(LONGEST_BATCH);
    for (size_t i = 0; i < count; i++) {
        if (below(4) == 0) next.size = draw_size() / LONGEST_BATCH;
        if (below(4) == 0) next.ecn = (edo_ecn)below(4);
        next.data = bytes + i * next.size;
        packets[i] = next;
    }
    return count;
}

/* Only where it is heard: whether a refusal comes back before the batch is out is left open. */
static void send_batch(void) {
    const struct socket *from = &ONE_OF(sockets);
    const struct socket *to = draw_target(from);
    if (to->peer || to->task) return;
    edo_packet packets[LONGEST_BATCH];
    size_t count = draw_batch(packets, from->peer == to && below(2) ? NULL : &to->address);
    size_t done = 0;
    int rc = (below(2) ? edo_udp_send_batch : edo_udp_try_send_batch)(from->handle, packets, count,
                                                                      &done);
    NOTE(rc, "udp_send_batch", "%c to %c: %zu of %zu", name_of(from), name_of(to), done, count);
}

/* Prints each segment, so that it does not matter which were coalesced. */
static void send_to_coalescer(void) {
    static char buffer[EDO_COALESCED_SIZE];
    EDO_AUTO(edo_udp) udp = NULL;
    edo_address address;
    char text[40];
    REQUIRE(edo_udp_bind(&udp, text_of(draw_host(), NULL, text),
                         &(edo_udp_options){.coalesce = true}) == 0);
    REQUIRE(edo_udp_local_address(udp, &address) == 0);
    edo_packet packets[LONGEST_BATCH];
    size_t count = draw_batch(packets, &address);
    NOTE(edo_udp_send_batch(udp, packets, count, NULL), "udp_send_batch", "%zu to coalesce", count);
    settle();
    for (edo_datagram about; edo_udp_try_recv_batch(udp, buffer, sizeof buffer, &about, 1) == 1;) {
        size_t at = 0;
        do {
            size_t size =
                about.size - at < about.segment_size ? about.size - at : about.segment_size;
            printf("#   %zu, ECN %u, %08x\n", size, about.ecn, digest(buffer + at, size));
            at += size;
        } while (at < about.size);
    }
}

static void connect_somewhere(void) {
    struct socket *from = &ONE_OF(sockets);
    const struct socket *to = draw_target(from);
    char text[40];
    if (NOTE(edo_udp_connect(from->handle, text_of(to->host, &to->address, text)), "udp_connect",
             "%c to %c", name_of(from), name_of(to)) == 0)
        from->peer = to;
    edo_address peer = {0};
    int rc = edo_udp_peer_address(from->handle, &peer);
    NOTE(rc, "udp_peer_address", "%c: %c", name_of(from), owner_of(&peer));
}

/* ---- Binding ---- */

/* The holder shares only meanwhile: given port 0, Linux would give such sockets the same one. */
static void bind_a_rival(void) {
    const struct socket *holder = &ONE_OF(sockets);
    int option = below(2) ? SO_REUSEPORT : SO_REUSEADDR;
    edo_udp_options options = {0};
    options.reuse_port = below(2);
    options.reuse_address = below(2);
    options.v6_only = below(4) == 0;
    EDO_AUTO(edo_udp) rival = NULL;
    char text[40];
    REQUIRE(edo_udp_set_option(holder->handle, SOL_SOCKET, option, &(int){1}, sizeof(int)) == 0);
    NOTE(edo_udp_bind(&rival, text_of(holder->host, &holder->address, text), &options), "udp_bind",
         "beside %c with %d: %d%d%d", name_of(holder), option, options.reuse_port,
         options.reuse_address, options.v6_only);
    REQUIRE(edo_udp_set_option(holder->handle, SOL_SOCKET, option, &(int){0}, sizeof(int)) == 0);
}

void play_datagrams(void) {
    static const struct step steps[] = {
        {send_somewhere, 8},    {receive_somehow, 6}, {send_batch, 2},        {receive_batch, 3},
        {send_to_coalescer, 1}, {poll_socket, 1},     {connect_somewhere, 1}, {bind_a_rival, 1}};
    for (struct socket *socket = sockets; socket < sockets + SOCKETS; socket++) {
        char text[40];
        *socket = (struct socket){.host = draw_host()};
        printf("# %c is on %s\n", name_of(socket), socket->host);
        REQUIRE(edo_udp_bind(&socket->handle, text_of(socket->host, NULL, text), NULL) == 0);
        REQUIRE(edo_udp_local_address(socket->handle, &socket->address) == 0);
    }
    take_steps(steps, COUNT(steps), report_jobs);
    for (struct socket *socket = sockets; socket < sockets + SOCKETS; socket++) {
        edo_udp_close(socket->handle);
        report_jobs();
        edo_udp_unref(socket->handle);
    }
}
