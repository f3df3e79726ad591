/* Sequences of calls on Unix datagram sockets, which have a path, an abstract name or none.
 *
 * Left open by Linux, and so not compared: how much a queue holds, and which error comes first for
 * a socket that has one pending. */
#include "tests/differential/play.h"

#include <unistd.h>

enum { SOCKETS = 4, NAMES = 4, LARGEST = 20, MOST_SENT = 10 };

static edo_udp *sockets[SOCKETS];
static edo_address names[NAMES];
static size_t unread; /* at most so many are in all the queues together */

static char name_of(const edo_address *address) {
    for (size_t i = 0; i < NAMES; i++) {
        if (edo_address_compare(&names[i], address) == 0) return (char)('a' + i);
    }
    return address->size ? '-' : '0';
}

static void open_one(void) {
    size_t index = below(SOCKETS);
    size_t other = (index + 1) % SOCKETS;
    const edo_address *name = &ONE_OF(names);
    edo_udp_unref(EDO_STEAL(sockets[index]));
    if (below(5) == 0) {
        edo_udp_unref(EDO_STEAL(sockets[other]));
        NOTE(edo_unix_datagram_pair(&sockets[index], &sockets[other]), "unix_datagram_pair", "%zu",
             index);
        return;
    }
    if (*name->local.sun_path && below(2)) (void)edo_fs_remove(name->local.sun_path);
    if (NOTE(edo_unix_datagram_bind(&sockets[index], EDO_ADDRESS_TEXT(name), NULL),
             "unix_datagram_bind", "%zu to %c", index, name_of(name)) < 0)
        REQUIRE(edo_unix_datagram_bind(&sockets[index], NULL, NULL) == 0);
}

static void connect_one(void) {
    size_t index = below(SOCKETS);
    const edo_address *name = &ONE_OF(names);
    NOTE(edo_udp_connect(sockets[index], EDO_ADDRESS_TEXT(name)), "unix_datagram_connect",
         "%zu to %c", index, name_of(name));
}

static void send_one(void) {
    size_t index = below(SOCKETS);
    const edo_address *to = below(2) ? &ONE_OF(names) : NULL;
    size_t size = below(LARGEST);
    int error = 0;
    if (unread == MOST_SENT) return;
    REQUIRE(edo_udp_get_option(sockets[index], SOL_SOCKET, SO_ERROR, &error,
                               &(socklen_t){sizeof error}) == 0);
    ssize_t result =
        (below(2) ? edo_udp_send : edo_udp_try_send)(sockets[index], random_bytes(size), size, to);
    unread += NOTE(result, "unix_datagram_send", "%zu to %c: %zu, after error %d", index,
                   to ? name_of(to) : '-', size, error) >= 0;
}

static void receive_some(void) {
    size_t index = below(SOCKETS);
    size_t size = below(LARGEST);
    char buffers[2 * LARGEST];
    edo_datagram about[2];
    bool batch = below(2);
    ssize_t result = batch ? edo_udp_try_recv_batch(sockets[index], buffers, size, about, 2)
                           : edo_udp_try_recv(sockets[index], buffers, size, about);
    NOTE(result, "unix_datagram_recv", "%zu: %zu%s", index, size, batch ? ", twice" : "");
    for (ssize_t i = 0; i < (batch ? result : result >= 0); i++, unread--)
        printf("#   %zu from %c to %c, %08x\n", about[i].size, name_of(&about[i].from),
               name_of(&about[i].to),
               digest(&buffers[(size_t)i * size], about[i].truncated ? size : about[i].size));
}

static void inquire(void) {
    size_t index = below(SOCKETS);
    edo_address peer = {0};
    int rc = edo_udp_peer_address(sockets[index], &peer);
    NOTE(rc, "unix_datagram_peer", "%zu: %c, readable %d", index, name_of(&peer),
         try_case(edo_on_udp_readable(sockets[index])));
}

void play_unix_datagrams(void) {
    static const struct step steps[] = {
        {open_one, 2}, {connect_one, 3}, {send_one, 10}, {receive_some, 7}, {inquire, 2}};
    unread = 0;
    for (size_t i = 0; i < SOCKETS; i++) {
        char text[40];
        if (i % 2)
            (void)snprintf(text, sizeof text, "@edo-player-%d-%zu", getpid(), i);
        else
            (void)snprintf(text, sizeof text, "./%zu", i);
        REQUIRE(edo_address_parse(&names[i], text) == 0);
        REQUIRE(edo_unix_datagram_bind(&sockets[i], text, NULL) == 0);
    }
    take_steps(steps, COUNT(steps), NULL);
    for (size_t i = 0; i < SOCKETS; i++) edo_udp_unref(EDO_STEAL(sockets[i]));
}
