/* The lingering close of RFC 9112, section 9.6. */
#include "runtime/net/linger.h"

#include "runtime/net/sockopt.h"

#include <linux/tcp.h>

/* No event tells of an acknowledgement, so TCP_INFO is polled. */
#define POLL_INTERVAL EDO_MS(500)
#define QUICK_POLL_INTERVAL EDO_MS(20)
enum { DISCARD_SIZE = 4096, MAX_DISCARDS = 256 };

/* Leaves the value alone if the socket has no such option. */
static void get_option(struct edo__socket *socket, int level, int name, void *value,
                       socklen_t size) {
    if (edo__socket_acquire(socket, EDO__ANY_USE) < 0) return;
    (void)EDO__CALL(*edo__network_of(socket), get_option, socket->descriptor, level, name, value,
                    &size);
    edo__socket_release(socket, EDO__ANY_USE);
}

bool edo__in_flight(struct edo__socket *socket) {
    struct tcp_info info = {0};
    get_option(socket, IPPROTO_TCP, TCP_INFO, &info, sizeof info);
    return info.tcpi_unacked > 0 || info.tcpi_notsent_bytes > 0;
}

static bool wants_reset(struct edo__socket *socket) {
    struct linger linger = {0};
    get_option(socket, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
    return linger.l_onoff && linger.l_linger == 0;
}

void edo__reset_at_close(struct edo__socket *socket) {
    if (edo__socket_acquire(socket, EDO__ANY_USE) < 0) return;
    (void)EDO__CALL(*edo__network_of(socket), set_option, socket->descriptor, SOL_SOCKET, SO_LINGER,
                    &(struct linger){.l_onoff = true}, sizeof(struct linger));
    edo__socket_release(socket, EDO__ANY_USE);
}

static ssize_t discard(edo_stream *stream) {
    char bytes[DISCARD_SIZE];
    return edo_try_read(stream, bytes, sizeof bytes);
}

bool edo__discard_input(edo_stream *stream) {
    ssize_t size = discard(stream);
    return size > 0 || size == -EAGAIN;
}

/* False if the stream ended or failed sooner. It reads before it waits: a peer's last bytes, such
 * as close_notify, mostly come with its end. */
static bool discard_for(edo_stream *stream, edo_duration duration) {
    EDO_TIMEOUT(duration);
    for (;;) {
        ssize_t size = discard(stream);
        if (size <= 0 && size != -EAGAIN) return false;
        edo_case readable = edo_on_readable(stream);
        int rc = size > 0 ? edo__enter(edo__self()) : edo_select_biased(&readable, 1);
        if (rc < 0) return rc == -ETIME;
        if (size < 0 && readable.result < 0) return false;
    }
}

/* One more interval follows the acknowledgement. The peer's program may not have read the bytes
 * yet, and some systems drop them at a reset. */
void edo__linger(edo_stream *stream) {
    assert(!stream->socket.nonsocket);
    if (wants_reset(&stream->socket)) return;
    if (!EDO__READ_LOCKED(&stream->socket, sending_ended)) (void)edo_stream_shutdown(stream);
    bool acknowledged = false;
    while (discard_for(stream, POLL_INTERVAL) && !acknowledged && edo_now() < edo_deadline())
        acknowledged = !edo__in_flight(&stream->socket);
}

void edo__linger_until_acknowledged(edo_stream *stream) {
    while (edo__in_flight(&stream->socket) && edo_now() < edo_deadline())
        if (!discard_for(stream, QUICK_POLL_INTERVAL)) (void)edo_sleep(QUICK_POLL_INTERVAL);
}

bool edo__linger_without_task(struct edo__socket *socket) {
    assert(!socket->layered);
    if (socket->nonsocket || wants_reset(socket) || edo__socket_acquire(socket, EDO__ANY_USE) < 0)
        return false;
    char bytes[DISCARD_SIZE];
    ssize_t size = 1;
    for (int i = 0; i < MAX_DISCARDS && size > 0; i++)
        size =
            EDO__CALL(*edo__network_of(socket), try_read, socket->descriptor, bytes, sizeof bytes);
    edo__socket_release(socket, EDO__ANY_USE);
    return (size > 0 || size == -EAGAIN) && edo__in_flight(socket);
}
