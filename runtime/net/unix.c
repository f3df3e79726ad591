/* Making Unix sockets and pipes. */
#include "runtime/net/unix.h"

#include "runtime/net/address.h"
#include "runtime/net/listener.h"
#include "runtime/net/sockopt.h"
#include "runtime/net/udp.h"
#include "runtime/task/trace.h"
#include "runtime/util/alloc.h"

#include <edo/fs.h>
#include <edo/unix.h>

#define FIRST_PAUSE EDO_US(100)
#define LONGEST_PAUSE EDO_MS(50)

/* ---- Listening ---- */

static bool has_only_backlog(const edo_listen_options *options) {
    return options->backlog >= 0 && EDO__RESERVED_IS_ZERO(options) && !options->keepalive &&
           !options->keepalive_interval && !options->keepalive_probes && !options->user_timeout &&
           !options->send_buffer && !options->receive_buffer && !options->nagle &&
           !options->reuse_port && !options->v6_only;
}

/* Otherwise the next attempt would find the path in use. */
static void undo_bind(const edo_address *address) {
    EDO_SHIELD();
    if (address->local.sun_path[0]) (void)edo_fs_remove(address->local.sun_path);
}

static int start_listening(edo_listener *listener, edo_runtime *runtime, const edo_address *address,
                           int backlog) {
    const edo_network_provider *network = &runtime->providers.network;
    int socket = EDO__CALL(*network, open, AF_UNIX, SOCK_STREAM);
    if (socket < 0) return socket;
    int rc = EDO__CALL(*network, bind, socket, &address->any, address->size);
    bool bound = rc == 0;
    if (rc == 0) rc = EDO__CALL(*network, listen, socket, backlog);
    if (rc == 0) rc = edo__socket_set_add(&listener->set, runtime, socket, true);
    if (rc < 0) EDO__CALL(*network, close, socket);
    if (rc < 0 && bound) undo_bind(address);
    return rc < 0 ? rc : socket;
}

int edo_unix_listen(edo_listener **out, const char *name, const edo_listen_options *options) {
    static const edo_listen_options defaults;
    if (!options) options = &defaults;
    if (!out || !name || !has_only_backlog(options)) return -EINVAL;
    edo_task *self = edo__self();
    edo_address address;
    int rc = edo__unix_address_parse(&address, name);
    if (rc < 0 || self->blocking) return rc < 0 ? rc : -EPERM;
    edo_listener *listener = edo__alloc_zeroed(sizeof *listener); /* before there is a path */
    if (!listener) return -ENOMEM;
    rc = start_listening(listener, self->runtime, &address, edo__backlog_of(options));
    EDO__TRACE(self->runtime, EDO__INFO, "listens on %s: %s", EDO_ADDRESS_TEXT(&address),
               EDO__RESULT(rc));
    if (rc < 0) {
        edo__free(listener);
        return rc;
    }
    *out = listener;
    return 0;
}

/* ---- Connecting ---- */

int edo__unix_back_off(const char *what, edo_duration *pause) {
    assert(*pause <= LONGEST_PAUSE);
    *pause = *pause ? EDO__MIN(2 * *pause, LONGEST_PAUSE) : FIRST_PAUSE;
    int outcome = edo__wait(edo__self(), what, edo_after(*pause));
    return EDO__MIN(outcome, 0);
}

static int connect_socket(edo_task *self, const edo_address *address) {
    const edo_network_provider *network = &self->runtime->providers.network;
    int socket = EDO__CALL(*network, open, AF_UNIX, SOCK_STREAM);
    if (socket < 0) return socket;
    int rc = 0;
    for (edo_duration pause = 0; rc == 0;) {
        rc = EDO__CALL(*network, try_connect, socket, &address->any, address->size);
        if (rc == 0) return socket;
        if (rc == -EAGAIN) rc = edo__unix_back_off("room in a listener's backlog", &pause);
    }
    EDO__CALL(*network, close, socket);
    return rc;
}

int edo_unix_connect(edo_stream **out, const char *name) {
    if (!out || !name) return -EINVAL;
    edo_task *self = edo__self();
    edo_address address;
    int rc = edo__unix_address_parse(&address, name);
    if (rc == 0) rc = edo__network_enter(self);
    if (rc < 0) return rc;
    edo_stream *stream = edo__alloc(sizeof *stream);
    if (!stream) return -ENOMEM;
    int socket = connect_socket(self, &address);
    EDO__TRACE(self->runtime, EDO__DEBUG, "connects to %s: %s", EDO_ADDRESS_TEXT(&address),
               EDO__RESULT(socket));
    return edo__stream_finish(out, stream, self->runtime, socket);
}

int edo_stream_peer_credentials(edo_stream *stream, edo_credentials *out) {
    if (!out) return -EINVAL;
    struct ucred peer = {0};
    int rc =
        edo_stream_get_option(stream, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    if (rc < 0) return rc;
    if (peer.uid == (uid_t)-1) return -EOPNOTSUPP; /* Linux's answer for a socket that has none */
    *out = (edo_credentials){.pid = peer.pid, .user = peer.uid, .group = peer.gid};
    return 0;
}

/* ---- Pairs ---- */

static int make_two(edo_stream **first, edo_stream **second, bool is_pipe) {
    if (!first || !second || first == second) return -EINVAL;
    edo_task *self = edo__self();
    if (self->blocking) return -EPERM;
    const edo_network_provider *network = &self->runtime->providers.network;
    edo_stream *streams[] = {edo__alloc(sizeof(edo_stream)), edo__alloc(sizeof(edo_stream))};
    int ends[2] = {0};
    int rc = -ENOMEM;
    if (streams[0] && streams[1])
        rc = is_pipe ? EDO__CALL(*network, pipe, ends) : EDO__CALL(*network, pair, ends);
    for (int i = 0; i < 2; i++) {
        edo__stream_finish(i ? second : first, streams[i], self->runtime, rc < 0 ? rc : ends[i]);
        if (rc == 0) streams[i]->socket.nonsocket = is_pipe;
    }
    if (rc == 0)
        EDO__TRACE(self->runtime, EDO__DEBUG, "makes a %s: %d and %d", is_pipe ? "pipe" : "pair",
                   ends[0], ends[1]);
    return rc;
}

int edo_unix_pair(edo_stream **a, edo_stream **b) {
    return make_two(a, b, false);
}

int edo_pipe(edo_stream **reader, edo_stream **writer) {
    return make_two(reader, writer, true);
}

/* ---- Datagrams ---- */

static bool has_only_buffers(const edo_udp_options *options) {
    return options->send_buffer >= 0 && options->receive_buffer >= 0 &&
           EDO__RESERVED_IS_ZERO(options) && !options->v6_only && !options->reuse_port &&
           !options->reuse_address && !options->broadcast && !options->coalesce;
}

/* An address of size 0 leaves it without a name. */
static int bind_datagrams(edo_udp **out, edo_runtime *runtime, const edo_address *address,
                          const edo_udp_options *options) {
    const edo_network_provider *network = &runtime->providers.network;
    int socket = EDO__CALL(*network, open, AF_UNIX, SOCK_DGRAM);
    if (socket < 0) return socket;
    int rc = edo__set_buffers(network, socket, options->send_buffer, options->receive_buffer);
    if (rc == 0 && address->size)
        rc = EDO__CALL(*network, bind, socket, &address->any, address->size);
    bool bound = rc == 0;
    if (rc == 0) rc = edo__udp_new(out, runtime, socket);
    if (rc < 0) EDO__CALL(*network, close, socket);
    if (rc < 0 && bound) undo_bind(address);
    return rc < 0 ? rc : socket;
}

int edo_unix_datagram_bind(edo_udp **out, const char *name, const edo_udp_options *options) {
    static const edo_udp_options defaults;
    if (!options) options = &defaults;
    if (!out || !has_only_buffers(options)) return -EINVAL;
    edo_task *self = edo__self();
    edo_address address = {0};
    int rc = name ? edo__unix_address_parse(&address, name) : 0;
    if (rc < 0 || self->blocking) return rc < 0 ? rc : -EPERM;
    rc = bind_datagrams(out, self->runtime, &address, options);
    EDO__TRACE(self->runtime, EDO__INFO, "binds datagrams to %s: %s",
               name ? EDO_ADDRESS_TEXT(&address) : "no name", EDO__RESULT(rc));
    return EDO__MIN(rc, 0);
}

int edo_unix_datagram_pair(edo_udp **a, edo_udp **b) {
    if (!a || !b || a == b) return -EINVAL;
    edo_task *self = edo__self();
    if (self->blocking) return -EPERM;
    const edo_network_provider *network = &self->runtime->providers.network;
    int ends[2] = {0};
    int rc = EDO__CALL(*network, datagram_pair, ends);
    if (rc < 0) return rc;
    EDO_AUTO(edo_udp) first = NULL;
    rc = edo__udp_new(&first, self->runtime, ends[0]);
    if (rc == 0) rc = edo__udp_new(b, self->runtime, ends[1]);
    if (!first) EDO__CALL(*network, close, ends[0]);
    if (rc < 0) {
        EDO__CALL(*network, close, ends[1]);
        return rc;
    }
    EDO__TRACE(self->runtime, EDO__DEBUG, "makes a pair: %d and %d", ends[0], ends[1]);
    *a = EDO_STEAL(first);
    return 0;
}
