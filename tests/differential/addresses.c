/* Sequences of lookups, and of connects to lists of addresses. No text here goes to a name server.
 *
 * Left to the machine, and so not compared: whether localhost has ::1 too, and in which order. */
#include "tests/differential/play.h"

static const uint16_t *ports; /* nothing listens on the first */

static void resolve_number(void) {
    static const char *const hosts[] = {"127.0.0.1", "127.0.0.2",    "0.0.0.0",
                                        "[::1]",     "[fe80::1%lo]", "[::ffff:127.0.0.1]",
                                        "[::]",      "[::1",         "[::1%no-such]"};
    static const char *const endings[] = {"", ":0", ":80", ":65535", ":80 ", ":65536", ":-1"};
    const char *host = ONE_OF(hosts);
    char text[40];
    (void)snprintf(text, sizeof text, "%s%s", host, ONE_OF(endings));
    edo_address found[2] = {0};
    size_t capacity = below(10) ? 1 + below(2) : 0;
    NOTE(edo_resolve(found, capacity, text), "resolve", "\"%s\" into %zu: %s", text, capacity,
         EDO_ADDRESS_TEXT(found));
}

static void resolve_localhost(void) {
    edo_address found[EDO_MAX_ADDRESSES];
    bool has_port = below(2);
    int count = edo_resolve(found, COUNT(found), has_port ? "localhost:80" : "localhost");
    edo_address v4;
    edo_address v6;
    REQUIRE(edo_address_parse(&v4, has_port ? "127.0.0.1:80" : "127.0.0.1") == 0);
    REQUIRE(edo_address_parse(&v6, has_port ? "[::1]:80" : "[::1]") == 0);
    bool has_v4 = false;
    int others = 0;
    for (int i = 0; i < count; i++) {
        bool is_v4 = edo_address_compare(&found[i], &v4) == 0;
        has_v4 |= is_v4;
        others += !is_v4 && edo_address_compare(&found[i], &v6) != 0;
    }
    NOTE(count < 0 ? count : has_v4, "resolve", "localhost: %d that are not loopback", others);
}

static edo_address address_on(const char *host, uint16_t port) {
    edo_address address;
    REQUIRE(edo_address_parse(&address, host) == 0 && edo_address_set_port(&address, port) == 0);
    return address;
}

/* At most one address answers, so the winner does not depend on the head starts. */
static void connect_to_list(void) {
    const char *host = draw_host();
    edo_address answering = address_on(host, ports[1]);
    EDO_AUTO(edo_listener) listener = NULL;
    REQUIRE(edo_tcp_listen(&listener, EDO_ADDRESS_TEXT(&answering), NULL) == 0);

    edo_address list[EDO_MAX_ADDRESSES + 1];
    size_t count = below(8) ? below(5) : EDO_MAX_ADDRESSES + below(2);
    for (size_t i = 0; i < COUNT(list); i++) list[i] = address_on(draw_host(), ports[0]);
    size_t place = below(count + 1);
    if (place < count) list[place] = answering;
    if (below(20) == 0) list[0] = (edo_address){0};
    edo_address source = address_on("127.0.0.3", 0);
    edo_connect_options options = {.local_address = below(4) ? NULL : &source};

    edo_stream *stream = NULL;
    edo_stream *accepted = NULL;
    NOTE(edo_tcp_connect_to(&stream, list, count, &options), "connect_to", "%s, %zu of %zu%s", host,
         place, count, options.local_address ? ", bound" : "");
    settle();
    int rc = edo_try_accept(&accepted, listener);
    edo_address peer = {0};
    if (rc == 0)
        REQUIRE(edo_stream_peer_address(accepted, &peer) == 0 &&
                edo_address_set_port(&peer, 0) == 0);
    NOTE(rc, "try_accept", "from %s", EDO_ADDRESS_TEXT(&peer));
    discard(&stream);
    discard(&accepted);
}

void play_addresses(const uint16_t *held) {
    static const struct step steps[] = {
        {resolve_number, 4}, {resolve_localhost, 1}, {connect_to_list, 3}};
    ports = held;
    take_steps(steps, COUNT(steps), settle);
}
