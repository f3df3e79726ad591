/* The wrappers of sockets, servers, pollers and signals. runtime/sim/net/ orders what crosses a
 * socket. */
#include "runtime/net/serve.h"
#include "runtime/sim/calls/record.h"
#include "runtime/sim/core/scheduler.h"
#include "runtime/task/joinset.h"

/* ---- Cases ---- */

static void after_accepting(struct edo__effect *effect, int64_t result) {
    edo__makes.after(effect, result);
}

static const struct edo__effect_kind accepts = {.after = after_accepting};

/* A layered stream's case waits on the socket at the bottom, and has the stream as its item. */
static void find_stream(struct edo__effect *effect, struct edo__waiter *waiter) {
    if (waiter->item) effect->handle = waiter->item;
}

static const struct edo__effect_kind polls_stream = {.from_waiter = find_stream};

/* ---- Addresses and options ---- */

static void write_addresses(struct edo__effect *effect, int64_t result) {
    if (result > 0)
        edo__effect_writes(effect, effect->memory, (size_t)result * sizeof(edo_address));
}

static const struct edo__effect_kind stores_addresses = {.no_handle = true,
                                                         .after = write_addresses};

/* The next effect has the place of its size. */
static void write_option(struct edo__effect *effect, int64_t result) {
    assert(effect[1].kind == &edo__stores);
    const socklen_t *size = effect[1].memory;
    if (result >= 0) edo__effect_writes(effect, effect->memory, *size);
}

static const struct edo__effect_kind stores_option = {.no_handle = true, .after = write_option};

#define OPTIONS(type)                                                                          \
    CALL(int, type##_set_option,                                                               \
         (edo_##type * handle, int level, int name, const void *value, socklen_t size),        \
         (handle, level, name, value, size), USES(handle), READS(value, size))                 \
    CALL(int, type##_get_option,                                                               \
         (edo_##type * handle, int level, int name, void *value, socklen_t *size),             \
         (handle, level, name, value, size), USES(handle), ON_MEMORY(stores_option, value, 0), \
         OUT(size))

/* ---- Batches of datagrams ---- */

static void read_packets(struct edo__effect *effect) {
    const edo_packet *packets = effect->memory;
    if (!packets || effect->size > EDO__MAX_TRANSFER / sizeof *packets) return;
    edo__effect_reads(effect, packets, effect->size * sizeof *packets);
    for (const edo_packet *packet = packets; packet < packets + effect->size; packet++) {
        /* A larger one is refused unread. */
        if (packet->size <= UINT16_MAX) edo__effect_reads(effect, packet->data, packet->size);
        edo__effect_reads(effect, packet->to, sizeof *packet->to);
        edo__effect_reads(effect, packet->from, sizeof *packet->from);
    }
}

static const struct edo__effect_kind sends_packets = {.no_handle = true, .before = read_packets};

/* The next effect has the place of the descriptions. */
static void write_datagrams(struct edo__effect *effect, int64_t result) {
    assert(effect[1].kind == &edo__fills);
    const edo_datagram *about = effect[1].memory;
    for (int64_t i = 0; i < result; i++) {
        edo__effect_writes(effect, &about[i], sizeof *about);
        edo__effect_writes(effect, (const char *)effect->memory + (size_t)i * effect->size,
                           EDO__MIN(about[i].size, effect->size));
    }
}

static const struct edo__effect_kind fills_datagrams = {.no_handle = true,
                                                        .after = write_datagrams};

#define BATCHES(send, receive)                                                                     \
    CALL(int, send, (edo_udp * udp, const edo_packet *packets, size_t count, size_t *done),        \
         (udp, packets, count, done), USES(udp), ON_MEMORY(sends_packets, packets, count),         \
         ALWAYS_OUT(done))                                                                         \
    CALL(int, receive,                                                                             \
         (edo_udp * udp, void *buffers, size_t size, edo_datagram *about, size_t count),           \
         (udp, buffers, size, about, count), USES(udp), ON_MEMORY(fills_datagrams, buffers, size), \
         FILLS(about, count ? sizeof *about : 0))

/* ---- Passing descriptors ---- */

/* The next effect has the place of their number. */
static void write_descriptors(struct edo__effect *effect, int64_t result) {
    assert(effect[1].kind == &edo__stores);
    const size_t *count = effect[1].memory;
    if (result >= 0) edo__effect_writes(effect, effect->memory, *count * sizeof(int));
}

static const struct edo__effect_kind stores_descriptors = {.no_handle = true,
                                                           .after = write_descriptors};

#define PASSING(send, receive)                                                                    \
    CALL(ssize_t, send,                                                                           \
         (edo_stream * stream, const void *data, size_t size, const int *descriptors,             \
          size_t count),                                                                          \
         (stream, data, size, descriptors, count), USES(stream), SENDS_SOME(data, size),          \
         READS(descriptors, count <= EDO_MAX_PASSED ? count * sizeof(int) : 0))                   \
    CALL(ssize_t, receive,                                                                        \
         (edo_stream * stream, void *buffer, size_t size, int *descriptors, size_t capacity,      \
          size_t *count),                                                                         \
         (stream, buffer, size, descriptors, capacity, count), USES(stream), FILLS(buffer, size), \
         ON_MEMORY(stores_descriptors, descriptors, 0), OUT(count))

/* ---- Serving ----
 *
 * Whatever stops a server counts as its listener's close. The handlers come after that once they
 * see `stopping` cancelled, or an abort. */

struct server {
    struct edo__serve_observer observer;
    edo_handler handler;
    struct edo__effect *effect;
    const edo_joinset *handlers;
};

static void begin_client(struct edo__serve_observer *observer, const edo_client *client) {
    struct server *server = EDO__CONTAINER(observer, struct server, observer);
    struct edo__sim_task *sim_task = edo__world.sim_task;
    struct edo__record *listener = server->effect->record;
    assert(listener);
    if (!server->handlers) {
        struct edo__record *stopping = edo__record_new(client->stopping);
        stopping->refs = 0;           /* the server's is not counted */
        stopping->held[0] = listener; /* for its close, and without a reference */
        listener->pins++;
        server->handlers = edo__joinset_of(sim_task->domain_member.task);
    }
    assert(server->handlers == edo__joinset_of(sim_task->domain_member.task));
    if (!sim_task->abort_name) sim_task->abort_name = &listener->names.close;
    edo__record_new(client->stream);
}

static void end_client(struct edo__serve_observer *observer, const edo_client *client) {
    const struct server *server = EDO__CONTAINER(observer, struct server, observer);
    struct edo__record *stream = edo__record_pin(client->stream);
    bool is_last = stream->refs == 1;
    edo__record_unref(stream, server->effect);
    if (is_last)
        edo__race_check->write_after(client->stream, 1, "edo_serve's unref of the client's stream",
                                     (const void *)server->handler);
    edo__record_unpin(stream);
}

static void abort_server(struct edo__effect *effect) {
    edo__may_close.before(effect);
}

static void after_serving(struct edo__effect *effect, int64_t result) {
    const struct server *server = effect->memory;
    if (result == 0) edo__acquire_close(effect->record);
    if (server->handlers) edo__race_check->acquire(server->handlers);
}

static const struct edo__effect_kind serves = {.abort = abort_server, .after = after_serving};

WRAPPER(int, serve,
        (edo_listener * listener, edo_handler handler, void *arg,
         const edo_serve_options *options)) {
    EDO__PROGRAM_CALL("edo_serve");
    if (!edo__tracks_effects() || !handler) return edo_serve(listener, handler, arg, options);
    struct server server = {.observer = {begin_client, end_client}, .handler = handler};
    BEGIN_EFFECTS(serve, EDO__EFFECT(serves, .handle = listener, .memory = &server), IN(options),
                  USES(options ? options->signals : NULL));
    server.effect = edo__list;
    int result = edo__serve(listener, handler, arg, options, &server.observer);
    edo__after_effects(&edo__effects, result);
    return result;
}

/* clang-format off */
QUIET(int, client_idle, (const edo_client *client, const edo_case *cases, size_t count),
      (client, cases, count), READS_CASES(cases, count))
CALL(ssize_t, client_read,
     (const edo_client *client, edo_stream *stream, void *buffer, size_t size),
     (client, stream, buffer, size), USES(stream), FILLS(buffer, size))

CALL(int, resolve, (edo_address *out, size_t capacity, const char *text), (out, capacity, text),
     ON_MEMORY(stores_addresses, out, 0), TEXT(text))
CALL(int, tcp_listen, (edo_listener **out, const char *address, const edo_listen_options *options),
     (out, address, options), MAKES(out), TEXT(address), IN(options))
CALL(int, unix_listen, (edo_listener **out, const char *name, const edo_listen_options *options),
     (out, name, options), MAKES(out), TEXT(name), IN(options))
CALL(int, listener_adopt, (edo_listener **out, int descriptor), (out, descriptor), MAKES(out))
CALL(int, accept, (edo_stream **out, edo_listener *listener), (out, listener),
     USES(listener), MAKES(out))
CALL(int, try_accept, (edo_stream **out, edo_listener *listener), (out, listener),
     USES(listener), MAKES(out))
CASE(on_accept, (edo_stream **out, edo_listener *listener), (out, listener), accepts)
QUIET(uint16_t, listener_port, (const edo_listener *listener), (listener), USES(listener))
CALL(int, listener_local_address, (edo_listener *listener, edo_address *out), (listener, out),
     USES(listener), OUT(out))
CALL(int, listener_descriptor, (edo_listener *listener), (listener), USES(listener))
OPTIONS(listener)
RELEASE(listener_close, listener, CLOSES(handle))
REF_AND_UNREF(listener)

CALL(int, tcp_connect, (edo_stream **out, const char *address, const edo_connect_options *options),
     (out, address, options), MAKES(out), TEXT(address), IN(options))
CALL(int, tcp_connect_to,
     (edo_stream **out, const edo_address *addresses, size_t count,
      const edo_connect_options *options),
     (out, addresses, count, options),
     MAKES(out), READS(addresses, EDO__MIN(count, EDO_MAX_ADDRESSES) * sizeof *addresses),
     IN(options))
CALL(int, unix_connect, (edo_stream **out, const char *name), (out, name), MAKES(out), TEXT(name))
CALL(int, unix_pair, (edo_stream **a, edo_stream **b), (a, b), MAKES(a), MAKES(b))
CALL(int, pipe, (edo_stream **reader, edo_stream **writer), (reader, writer),
     MAKES(reader), MAKES(writer))
CALL(int, stream_adopt, (edo_stream **out, int descriptor), (out, descriptor), MAKES(out))
CALL(int, stdin, (edo_stream **out), (out), MAKES(out))
CALL(int, stdout, (edo_stream **out), (out), MAKES(out))
CALL(int, stderr, (edo_stream **out), (out), MAKES(out))
CALL(int, stream_layer,
     (edo_stream **out, edo_stream *transport, const edo_layer *layer, void *codec),
     (out, transport, layer, codec), MAKES(out), LAYERS(out, transport))

CALL(ssize_t, read, (edo_stream *stream, void *buffer, size_t size), (stream, buffer, size),
     USES(stream), FILLS(buffer, size))
CALL(ssize_t, try_read, (edo_stream *stream, void *buffer, size_t size), (stream, buffer, size),
     USES(stream), FILLS(buffer, size))
CALL(int, read_exact, (edo_stream *stream, void *buffer, size_t size, size_t *done),
     (stream, buffer, size, done), USES(stream), FILLS_ALL(buffer, size), ALWAYS_OUT(done))
CALL(ssize_t, readv, (edo_stream *stream, const struct iovec *parts, size_t count),
     (stream, parts, count), USES(stream), FILLS_PARTS(parts, count))
CALL(ssize_t, try_readv, (edo_stream *stream, const struct iovec *parts, size_t count),
     (stream, parts, count), USES(stream), FILLS_PARTS(parts, count))
CALL(ssize_t, write, (edo_stream *stream, const void *data, size_t size), (stream, data, size),
     USES(stream), SENDS_SOME(data, size))
CALL(ssize_t, try_write, (edo_stream *stream, const void *data, size_t size), (stream, data, size),
     USES(stream), SENDS_SOME(data, size))
CALL(int, write_all, (edo_stream *stream, const void *data, size_t size, size_t *done),
     (stream, data, size, done), USES(stream), READS(data, size), ALWAYS_OUT(done))
CALL(ssize_t, writev, (edo_stream *stream, const struct iovec *parts, size_t count),
     (stream, parts, count), USES(stream), SENDS_PARTS(parts, count))
CALL(ssize_t, try_writev, (edo_stream *stream, const struct iovec *parts, size_t count),
     (stream, parts, count), USES(stream), SENDS_PARTS(parts, count))
CALL(int, writev_all, (edo_stream *stream, const struct iovec *parts, size_t count, size_t *done),
     (stream, parts, count, done), USES(stream), READS_PARTS(parts, count), ALWAYS_OUT(done))
PASSING(unix_send_descriptors, unix_recv_descriptors)
PASSING(unix_try_send_descriptors, unix_try_recv_descriptors)
CASE(on_readable, (edo_stream *stream), (stream), polls_stream)
CASE(on_writable, (edo_stream *stream), (stream), polls_stream)
CALL(int, stream_flush, (edo_stream *stream), (stream), USES(stream))
CALL(int, stream_local_address, (edo_stream *stream, edo_address *out), (stream, out),
     USES(stream), OUT(out))
CALL(int, stream_peer_address, (edo_stream *stream, edo_address *out), (stream, out),
     USES(stream), OUT(out))
CALL(int, stream_peer_credentials, (edo_stream *stream, edo_credentials *out), (stream, out),
     USES(stream), OUT(out))
CALL(int, stream_descriptor, (edo_stream *stream), (stream), USES(stream))
CALL(int, stream_set_nagle, (edo_stream *stream, bool on), (stream, on), USES(stream))
CALL(int, stream_set_keepalive,
     (edo_stream *stream, edo_duration idle, edo_duration interval, int probes),
     (stream, idle, interval, probes), USES(stream))
CALL(int, stream_set_user_timeout, (edo_stream *stream, edo_duration timeout), (stream, timeout),
     USES(stream))
CALL(int, stream_set_buffers, (edo_stream *stream, int send, int receive), (stream, send, receive),
     USES(stream))
OPTIONS(stream)
CALL(int, stream_shutdown, (edo_stream *stream), (stream), MAY_CLOSE(stream))
RELEASE(stream_close, stream, CLOSES(handle))
REF_AND_UNREF(stream)

CALL(int, udp_bind, (edo_udp **out, const char *address, const edo_udp_options *options),
     (out, address, options), MAKES(out), TEXT(address), IN(options))
CALL(int, unix_datagram_bind, (edo_udp **out, const char *name, const edo_udp_options *options),
     (out, name, options), MAKES(out), TEXT(name), IN(options))
CALL(int, unix_datagram_pair, (edo_udp **a, edo_udp **b), (a, b), MAKES(a), MAKES(b))
CALL(int, udp_adopt, (edo_udp **out, int descriptor), (out, descriptor), MAKES(out))
CALL(int, udp_connect, (edo_udp *udp, const char *address), (udp, address),
     USES(udp), TEXT(address))
CALL(ssize_t, udp_send, (edo_udp *udp, const void *data, size_t size, const edo_address *to),
     (udp, data, size, to), USES(udp), SENDS_SOME(data, size), IN(to))
CALL(ssize_t, udp_try_send, (edo_udp *udp, const void *data, size_t size, const edo_address *to),
     (udp, data, size, to), USES(udp), SENDS_SOME(data, size), IN(to))
CALL(ssize_t, udp_reply, (edo_udp *udp, const void *data, size_t size, const edo_datagram *request),
     (udp, data, size, request), USES(udp), SENDS_SOME(data, size), IN(request))
CALL(ssize_t, udp_try_reply,
     (edo_udp *udp, const void *data, size_t size, const edo_datagram *request),
     (udp, data, size, request), USES(udp), SENDS_SOME(data, size), IN(request))
CALL(ssize_t, udp_recv, (edo_udp *udp, void *buffer, size_t size, edo_datagram *about),
     (udp, buffer, size, about), USES(udp), FILLS(buffer, size), OUT(about))
CALL(ssize_t, udp_try_recv, (edo_udp *udp, void *buffer, size_t size, edo_datagram *about),
     (udp, buffer, size, about), USES(udp), FILLS(buffer, size), OUT(about))
BATCHES(udp_send_batch, udp_recv_batch)
BATCHES(udp_try_send_batch, udp_try_recv_batch)
CASE(on_udp_readable, (edo_udp *udp), (udp), edo__uses)
CASE(on_udp_writable, (edo_udp *udp), (udp), edo__uses)
CALL(int, udp_local_address, (edo_udp *udp, edo_address *out), (udp, out), USES(udp), OUT(out))
CALL(int, udp_peer_address, (edo_udp *udp, edo_address *out), (udp, out), USES(udp), OUT(out))
CALL(int, udp_descriptor, (edo_udp *udp), (udp), USES(udp))
CALL(int, udp_join, (edo_udp *udp, const edo_address *group, const char *interface),
     (udp, group, interface), USES(udp), IN(group), TEXT(interface))
CALL(int, udp_leave, (edo_udp *udp, const edo_address *group, const char *interface),
     (udp, group, interface), USES(udp), IN(group), TEXT(interface))
OPTIONS(udp)
RELEASE(udp_close, udp, CLOSES(handle))
REF_AND_UNREF(udp)

CALL(int, poller_new, (edo_poller **out, int descriptor), (out, descriptor), MAKES(out))
CALL(int, poller_wait, (edo_poller *poller, int events), (poller, events), USES(poller))
CASE(on_ready, (edo_poller *poller, int events), (poller, events), edo__uses)
RELEASE(poller_close, poller, CLOSES(handle))
REF_AND_UNREF(poller)

CALL(int, signals_new, (edo_signals **out, const int *numbers, size_t count), (out, numbers, count),
     MAKES(out), READS(numbers, EDO__MIN(count, NSIG) * sizeof *numbers))
CALL(int, signals_wait, (edo_signals *signals), (signals), USES(signals))
CALL(int, signals_try_wait, (edo_signals *signals), (signals), USES(signals))
CASE(on_signal, (edo_signals *signals), (signals), edo__uses)
RELEASE(signals_close, signals, CLOSES(handle))
REF_AND_UNREF(signals)
/* clang-format on */
