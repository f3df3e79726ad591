/* Connections that are ready for use, and the ways in which one ends. */
#include "tests/differential/play.h"

#include <netinet/tcp.h>

void connect_on(const char *host, edo_stream **one, edo_stream **other) {
    if (!host) {
        REQUIRE(edo_unix_pair(one, other) == 0);
        return;
    }
    char address[32];
    (void)snprintf(address, sizeof address, "%s:0", host);
    EDO_AUTO(edo_listener) listener = NULL;
    REQUIRE(edo_tcp_listen(&listener, address, NULL) == 0);
    (void)snprintf(address, sizeof address, "%s:%u", host, edo_listener_port(listener));
    REQUIRE(edo_tcp_connect(one, address, NULL) == 0 && edo_accept(other, listener) == 0);
}

void connect_somehow(edo_stream **one, edo_stream **other) {
    const char *host = below(3) ? draw_host() : NULL;
    printf("# a connection on %s\n", host ? host : "a Unix pair");
    connect_on(host, one, other);
}

/* A delayed acknowledgement would hold writes up, by the clock, once they fill TCP's first window.
 * A stream that is closed, or not TCP's, refuses the option and has no need of it. */
void settle_between(edo_stream *one, edo_stream *other) {
    for (int i = 0; i < 3; i++) {
        settle();
        (void)edo_stream_set_option(one, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
        (void)edo_stream_set_option(other, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    }
}

static void reset(edo_stream *stream) {
    (void)edo_stream_set_option(stream, SOL_SOCKET, SO_LINGER, &(struct linger){true, 0},
                                sizeof(struct linger));
    edo_stream_close(stream);
}

void end_somehow(edo_stream *stream, const char *name) {
    uint64_t how = below(3);
    if (how == 0) {
        NOTE(edo_stream_shutdown(stream), "shutdown", "%s", name);
        return;
    }
    printf("# %s %s\n", how == 1 ? "closing" : "resetting", name);
    (how == 1 ? edo_stream_close : reset)(stream);
}

void discard(edo_stream **stream) {
    reset(*stream);
    edo_stream_unref(EDO_STEAL(*stream));
}
