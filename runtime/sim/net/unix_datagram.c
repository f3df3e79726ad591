/* Unix datagram sockets, after Linux's af_unix.c. They take no time and lose nothing: a sender
 * waits while its own buffer is full, or the receiver's queue. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/net/rights.h"
#include "runtime/sim/net/unix_name.h"

#include <poll.h>

enum {
    MAX_QUEUE = 10, /* net.unix.max_dgram_qlen; a queue is full when it has more */
    HEADROOM = 32,  /* a datagram may have the send buffer's size less this */
    OVERHEAD = 768, /* about what Linux charges for a datagram besides its bytes */
};

struct datagram {
    struct edo__list in_queue, of_sender;
    struct local *sender; /* until that is closed */
    edo_address from;     /* its size is 0 if the sender had no name */
    struct edo__vector_clock *clock;
    struct edo__rights *rights; /* or NULL */
    size_t size;
    char bytes[];
};

struct local {
    struct edo__sim_socket socket;
    struct edo__unix_name name;
    struct local *peer;       /* until that is closed */
    edo_address peer_name;    /* its size is 0 unless it is connected; it outlasts `peer` */
    struct edo__list of_peer; /* in its peer's `clients` */
    struct edo__list clients; /* the sockets whose peer it is */
    struct edo__list queue, sent;
    struct edo__list spent; /* the rights of the datagrams that the present call has dropped */
    size_t queued;          /* datagrams in `queue` */
    size_t charged;         /* for those in `sent`, which nobody has received yet */
    int error;              /* SO_ERROR: the next call returns and clears it */
    bool read_shutdown;
};

static struct local *local_of(const struct edo__sim_socket *socket) {
    return EDO__CONTAINER(socket, struct local, socket);
}

static void local_init(struct edo__sim_socket *socket) {
    edo__list_init(&local_of(socket)->clients);
    edo__list_init(&local_of(socket)->queue);
    edo__list_init(&local_of(socket)->sent);
    edo__list_init(&local_of(socket)->spent);
}

/* ---- The queue ---- */

static struct datagram *first_of(const struct local *local) {
    assert(edo__list_empty(&local->queue) == (local->queued == 0));
    return local->queued ? EDO__CONTAINER(local->queue.next, struct datagram, in_queue) : NULL;
}

static void uncharge(struct local *sender, struct datagram *datagram) {
    assert(datagram->sender == sender);
    assert(sender->charged >= datagram->size + OVERHEAD);
    sender->charged -= datagram->size + OVERHEAD;
    datagram->sender = NULL;
    edo__list_remove(&datagram->of_sender);
}

/* Only polls wait to send, so these wakes change no socket. */
static void drop_first(struct local *local) {
    struct datagram *datagram = first_of(local);
    struct local *sender = datagram->sender;
    edo__list_remove(&datagram->in_queue);
    local->queued--;
    if (sender) uncharge(sender, datagram);
    EDO__RACE_CHECK(drop_snapshot, datagram->clock);
    if (datagram->rights) edo__list_push(&local->spent, &datagram->rights->link);
    edo__sim_free(datagram);
    if (sender) edo__socket_wake_for(&sender->socket, POLLOUT);
    if (local->queued != MAX_QUEUE) return;
    EDO__LIST_EACH (link, &local->clients)
        edo__socket_wake_for(&EDO__CONTAINER(link, struct local, of_peer)->socket, POLLOUT);
}

/* This may close other sockets, so it comes last in a call. */
static void drop_spent(struct local *local) {
    for (struct edo__list *link; (link = edo__list_pop(&local->spent));)
        edo__rights_ops->drop(EDO__CONTAINER(link, struct edo__rights, link));
}

static size_t limit_of(const struct local *local) {
    int size = local->socket.settings.send_buffer;
    return size ? (size_t)size : EDO__DEFAULT_BUFFER;
}

/* A socket's own peer is bounded only by its send buffer. */
static bool is_full_for(const struct local *receiver, const struct local *sender) {
    return receiver->peer != sender && receiver->queued > MAX_QUEUE;
}

/* ---- Connecting ---- */

static void attach(struct local *local, struct local *peer) {
    assert(!local->peer);
    local->peer = peer;
    local->peer_name = edo__unix_address(&peer->name);
    edo__list_push(&peer->clients, &local->of_peer);
}

static void detach(struct local *local) {
    if (local->peer) edo__list_remove(&local->of_peer);
    local->peer = NULL;
}

/* What has come from the old peer is dropped, and one that was connected back is told so. */
static void leave_peer(struct local *local) {
    struct local *old = local->peer;
    bool drops = local->peer_name.size && local->queued > 0;
    detach(local);
    local->peer_name.size = 0;
    while (drops && local->queued > 0) drop_first(local);
    if (drops && old && old->peer == local) {
        old->error = ECONNRESET;
        edo__socket_wake(&old->socket);
    }
    edo__socket_wake_for(&local->socket, POLLOUT);
}

static void local_disconnect(struct edo__sim_socket *socket) {
    leave_peer(local_of(socket));
    drop_spent(local_of(socket));
}

static bool hears(const struct local *receiver, const struct local *sender) {
    return !receiver->peer_name.size || receiver->peer == sender;
}

static int find_receiver(struct local **out, const struct local *from, const edo_address *name) {
    struct edo__sim_socket *found = NULL;
    int rc = edo__unix_find(&found, &from->socket, name);
    if (rc == 0) *out = local_of(found);
    return rc;
}

static ssize_t local_connect(struct edo__sim_socket *socket, edo_op *op, const edo_address *name) {
    struct local *local = local_of(socket);
    struct local *peer = NULL;
    int rc = find_receiver(&peer, local, name);
    if (rc != 0) return rc;
    if (!hears(peer, local)) return -EPERM;
    if (peer == local->peer) return 0;
    leave_peer(local);
    attach(local, peer);
    drop_spent(local);
    return 0;
}

void edo__unix_datagram_pair(edo_node *node, int sockets[2]) {
    struct local *a = edo__sim_socket_new(&edo__unix_datagram, node, AF_UNIX);
    struct local *b = edo__sim_socket_new(&edo__unix_datagram, node, AF_UNIX);
    attach(a, b);
    attach(b, a);
    a->socket.peer_credentials = b->socket.peer_credentials = edo__credentials_of(node);
    sockets[0] = edo__sim_socket_open(&a->socket);
    sockets[1] = edo__sim_socket_open(&b->socket);
}

static int local_bind(struct edo__sim_socket *socket, const edo_address *name) {
    return edo__unix_bind(socket, &local_of(socket)->name, name);
}

static int local_address(const struct edo__sim_socket *socket, bool of_peer, edo_address *out) {
    *out = of_peer ? local_of(socket)->peer_name : edo__unix_address(&local_of(socket)->name);
    return out->size ? 0 : -ENOTCONN;
}

/* What it means for the socket itself is in posix/, as for UDP. */
static int local_shutdown(struct edo__sim_socket *socket, int how) {
    local_of(socket)->read_shutdown |= how != SHUT_WR;
    return 0;
}

static void local_close(struct edo__sim_socket *socket) {
    struct local *local = local_of(socket);
    edo__unix_unbind(&local->name);
    detach(local);
    while (!edo__list_empty(&local->sent))
        uncharge(local, EDO__CONTAINER(local->sent.next, struct datagram, of_sender));
    while (local->queued > 0) drop_first(local);
    while (!edo__list_empty(&local->clients)) {
        struct local *client = EDO__CONTAINER(local->clients.next, struct local, of_peer);
        assert(client->peer == local);
        detach(client);
    }
    drop_spent(local);
}

/* ---- Transfers ---- */

static int local_events(const struct edo__sim_socket *socket) {
    const struct local *local = local_of(socket);
    bool writable =
        local->charged <= limit_of(local) / 4 && !(local->peer && is_full_for(local->peer, local));
    return (local->queued ? POLLIN : 0) | (writable ? POLLOUT : 0) | (local->error ? POLLERR : 0);
}

static bool local_ready(const struct edo__sim_socket *socket, size_t events) {
    return local_events(socket) & ((int)events | POLLERR);
}

static ssize_t local_unread(struct edo__sim_socket *socket) {
    const struct datagram *datagram = first_of(local_of(socket));
    return datagram ? (ssize_t)datagram->size : 0;
}

static int local_take_error(struct edo__sim_socket *socket) {
    int error = local_of(socket)->error;
    local_of(socket)->error = 0;
    return -error;
}

static ssize_t local_receive(struct edo__sim_socket *socket, const struct edo__buffers *into) {
    struct local *local = local_of(socket);
    if (local->error) return local_take_error(socket);
    const struct datagram *datagram = first_of(local);
    if (!datagram) return -EAGAIN;
    size_t whole = datagram->size;
    size_t size = EDO__MIN(whole, into->size);
    edo__buffers_scatter(into, 0, datagram->bytes, size);
    edo__buffers_name(into, &datagram->from);
    edo__rights_store(into, datagram->rights);
    if (datagram->clock && into->sim_task)
        edo__race_check->acquire_for(into->sim_task, datagram->clock);
    if (!(into->flags & MSG_PEEK)) drop_first(local);
    drop_spent(local);
    return (ssize_t)(into->flags & MSG_TRUNC ? whole : size);
}

/* A socket learns only here that its peer has gone, and is then unconnected. */
static int destination_of(struct local **out, struct local *local, const struct msghdr *message) {
    if (message && message->msg_name) {
        edo_address name;
        if (edo_address_from_sockaddr(&name, message->msg_name, message->msg_namelen) < 0)
            return -EINVAL;
        return find_receiver(out, local, &name);
    }
    if (!local->peer_name.size) return -ENOTCONN;
    *out = local->peer;
    if (local->peer) return 0;
    local_disconnect(&local->socket);
    return -ECONNREFUSED;
}

/* Takes *rights, which may be NULL, if it sends. */
static ssize_t send_with(struct edo__sim_socket *socket, const struct edo__buffers *from,
                         struct edo__rights **rights) {
    struct local *local = local_of(socket);
    if (from->size > limit_of(local) - HEADROOM) return -EMSGSIZE;
    if (local->error) return local_take_error(socket);
    if (local->charged >= limit_of(local)) return -EAGAIN;
    struct local *receiver = NULL;
    int rc = destination_of(&receiver, local, from->message);
    if (rc != 0) return rc;
    if (!hears(receiver, local)) return -EPERM;
    if (receiver->read_shutdown) return -EPIPE;
    if (receiver != local && is_full_for(receiver, local)) return -EAGAIN;

    struct datagram *datagram = edo__sim_alloc(sizeof *datagram + from->size);
    *datagram = (struct datagram){.sender = local, .from = local->name.address, .size = from->size};
    if (EDO__UNLIKELY(edo__race_check)) datagram->clock = edo__race_check->snapshot();
    datagram->rights = EDO_STEAL(*rights);
    edo__buffers_gather(from, datagram->bytes, from->size);
    edo__list_push(&local->sent, &datagram->of_sender);
    local->charged += from->size + OVERHEAD;
    edo__list_push(&receiver->queue, &datagram->in_queue);
    receiver->queued++;
    edo__buffers_sent(from, from->size, "sent a Unix datagram");
    EDO__COUNT_WORK(BYTE_MOVED, from->size);
    edo__socket_wake_for(&receiver->socket, POLLIN);
    return (ssize_t)from->size;
}

static ssize_t local_send(struct edo__sim_socket *socket, const struct edo__buffers *from) {
    struct edo__rights *rights = NULL;
    ssize_t result = edo__rights_pack(&rights, socket, from);
    if (result == 0) result = send_with(socket, from, &rights);
    if (rights) edo__rights_ops->drop(rights);
    return result;
}

const struct edo__protocol edo__unix_datagram = {
    .type = SOCK_DGRAM,
    .size = sizeof(struct local),
    .ready = local_ready,
    .events = local_events,
    .unread = local_unread,
    .receive = local_receive,
    .send = local_send,
    .close = local_close,
    .bind = local_bind,
    .connect = local_connect,
    .address = local_address,
    .shutdown = local_shutdown,
    .take_error = local_take_error,
    .init = local_init,
    .disconnect = local_disconnect,
    .settings_changed = edo__socket_wake,
};
