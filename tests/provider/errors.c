/* Providers that fail. The call gives their error, and leaves nothing behind. */
#include "tests/fs/support.h"

/* ---- The network ---- */

static edo_network_provider network;
static atomic_int countdown, open_sockets;

#define UNLESS_DUE(entry, ...) (--countdown == 0 ? -ENOBUFS : network.entry(context, __VA_ARGS__))

static int open_socket(void *context, int family, int type) {
    int socket = UNLESS_DUE(open, family, type);
    open_sockets += socket >= 0;
    return socket;
}

static int open_pair(void *context, int sockets[2]) {
    int rc = UNLESS_DUE(pair, sockets);
    open_sockets += rc == 0 ? 2 : 0;
    return rc;
}

static int open_datagram_pair(void *context, int sockets[2]) {
    int rc = UNLESS_DUE(datagram_pair, sockets);
    open_sockets += rc == 0 ? 2 : 0;
    return rc;
}

static void close_socket(void *context, int socket) {
    open_sockets--;
    network.close(context, socket);
}

static int set_option(void *context, int socket, int level, int name, const void *value,
                      socklen_t size) {
    return UNLESS_DUE(set_option, socket, level, name, value, size);
}

static int bind_socket(void *context, int socket, const struct sockaddr *address, socklen_t size) {
    return UNLESS_DUE(bind, socket, address, size);
}

static int listen_on(void *context, int socket, int backlog) {
    return UNLESS_DUE(listen, socket, backlog);
}

static int local_address(void *context, int socket, struct sockaddr *address, socklen_t *size) {
    return UNLESS_DUE(local_address, socket, address, size);
}

static void wrap_network(edo_providers *providers, void *arg) {
    network = *providers->network;
    providers->network->open = open_socket;
    providers->network->pair = open_pair;
    providers->network->datagram_pair = open_datagram_pair;
    providers->network->close = close_socket;
    providers->network->set_option = set_option;
    providers->network->bind = bind_socket;
    providers->network->listen = listen_on;
    providers->network->local_address = local_address;
}

/* Fails each of the call's requests to the provider in turn, and at last none. */
#define FAIL_IN_TURN(call, handle, ...)                \
    for (int nth = 1, before = open_sockets;; nth++) { \
        countdown = nth;                               \
        int rc = call(&(handle), __VA_ARGS__);         \
        if (atomic_exchange(&countdown, 0) > 0) {      \
            CHECK(rc == 0 && nth > 1);                 \
            break;                                     \
        }                                              \
        CHECK_EQ(rc, -ENOBUFS);                        \
        CHECK(!(handle) && open_sockets == before);    \
    }

static int make_sockets(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL, named = NULL, local = NULL;
    EDO_AUTO(edo_stream) client = NULL, local_client = NULL, a = NULL, b = NULL;
    EDO_AUTO(edo_udp) udp = NULL, named_udp = NULL, local_udp = NULL, c = NULL, d = NULL;
    edo_address from;
    CHECK_OK(edo_address_parse(&from, "127.0.0.1"));
    FAIL_IN_TURN(edo_tcp_listen, listener, "127.0.0.1:0",
                 &(edo_listen_options){.keepalive = EDO_SEC(9), .reuse_port = true})
    FAIL_IN_TURN(
        edo_tcp_connect, client, address_of(listener).text,
        &(edo_connect_options){.send_buffer = 9999, .reuse_port = true, .local_address = &from})
    FAIL_IN_TURN(edo_udp_bind, udp, "127.0.0.1:0", &(edo_udp_options){.receive_buffer = 9999})
    FAIL_IN_TURN(edo_tcp_listen, named, "localhost:0", NULL)
    FAIL_IN_TURN(edo_udp_bind, named_udp, "localhost:0", NULL)
    FAIL_IN_TURN(edo_unix_listen, local, "socket", NULL) /* a path that was left would be in use */
    FAIL_IN_TURN(edo_unix_connect, local_client, "socket")
    FAIL_IN_TURN(edo_unix_pair, a, &b)
    FAIL_IN_TURN(edo_unix_datagram_bind, local_udp, "datagrams",
                 &(edo_udp_options){.send_buffer = 9999})
    FAIL_IN_TURN(edo_unix_datagram_pair, c, &d)
    return 0;
}

PLAIN_TEST(any_step_of_making_a_socket_may_fail) {
    CHECK_OK(edo_run(make_sockets, NULL, &(edo_options){.wrap_providers = wrap_network}));
    CHECK_EQ(open_sockets, 0);
}

/* ---- Storage ---- */

static edo_storage_provider storage;

static bool hides_length;

static ssize_t length(void *context, edo_op *op, int file) {
    return hides_length ? -EIO : storage.length(context, op, file);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static ssize_t no_target(void *context, edo_op *op, const char *path, char *buffer, size_t size) {
    return -EIO;
}

static ssize_t no_mode(void *context, edo_op *op, int file, mode_t mode) {
    return -EIO;
}

static ssize_t interrupt_close(void *context, edo_op *op, int file) {
    storage.drop(context, file);
    return -EINTR;
}

static void wrap_storage(edo_providers *providers, void *arg) {
    storage = *providers->storage;
    providers->storage->length = length;
    providers->storage->readlink = no_target;
    providers->storage->chmod = no_mode;
    providers->storage->close = interrupt_close;
}

static int use_files(void *arg) {
    create("file", "old");
    CHECK_OK(edo_fs_chmod("file", 0640)); /* which a new file does not begin with */
    CHECK_OK(edo_fs_symlink("file", "link"));
    CHECK_EQ(edo_fs_replace("link", "new", 3, 0600), -EIO);
    CHECK_EQ(edo_fs_replace("file", "new", 3, 0600), -EIO);
    CHECK(holds("link", "old") && count_entries(".") == 2);

    EDO_AUTO(edo_file) file = opened("file", O_RDONLY);
    uint64_t size = 7;
    hides_length = true;
    CHECK(edo_file_size(file, &size) == -EIO && size == 7);
    CHECK_OK(edo_file_close(file));
    CHECK_EQ(edo_file_close(file), -EBADF);
    return 0;
}

PLAIN_TEST(a_failing_disk_leaves_the_old_file_and_an_interrupted_close_has_closed) {
    CHECK_OK(edo_run(use_files, NULL, &(edo_options){.wrap_providers = wrap_storage}));
}

static mode_t created_with;

static ssize_t note_mode(void *context, edo_op *op, const char *path, int flags, mode_t mode) {
    if (flags & O_CREAT) created_with = mode;
    return storage.open(context, op, path, flags, mode);
}

static void watch_opens(edo_providers *providers, void *arg) {
    storage = *providers->storage;
    providers->storage->open = note_mode;
}

static int replace_with_each_mode(void *arg) {
    static const mode_t modes[][2] = {{0600, 0600}, {0640, 0600}, {0604, 0600}, {0644, 0644},
                                      {0444, 0644}, {0666, 0644}, {04777, 0644}};
    create("file", "old");
    for (size_t i = 0; i < 2 * (sizeof modes / sizeof *modes); i++) {
        umask(i % 2 ? 077 : 022);
        CHECK_OK(edo_fs_chmod("file", modes[i / 2][0]));
        CHECK_OK(edo_fs_replace("file", "new", 3, 0600));
        CHECK_EQ(created_with, modes[i / 2][1]);
        CHECK_EQ(stat_of("file").mode, S_IFREG | modes[i / 2][0]);
    }
    return 0;
}

PLAIN_TEST(others_can_at_most_read_a_replacement_early_and_only_if_all_could_read_the_old_file) {
    CHECK_OK(edo_run(replace_with_each_mode, NULL, &(edo_options){.wrap_providers = watch_opens}));
}
