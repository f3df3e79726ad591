/* edo-tls against OpenSSL's own client and server, on loopback. The HTTPS example meets curl. */
#include "tests/tls/support.h"

struct peer {
    edo_child *child;
    edo_stream *input, *output;
    edo_reader *lines;
};

static void peer_drop(struct peer *peer) {
    edo_reader_unref(peer->lines);
    edo_stream_unref(peer->input);
    edo_stream_unref(peer->output);
    edo_child_unref(peer->child);
}

#define PEER(name, ...)                                                                       \
    __attribute__((cleanup(peer_drop))) struct peer name =                                    \
        start((const char *[]){"openssl", __VA_ARGS__, "-cert", "own.pem", "-key", "own.key", \
                               "-CAfile", "own.pem", "-verify_return_error", NULL})

static struct peer start(const char *const *argv) {
    struct peer peer = {0};
    CHECK_OK(edo_child_spawn(&peer.child, argv,
                             &(edo_child_options){.input.pipe = &peer.input,
                                                  .output.pipe = &peer.output,
                                                  .errors_to_output = true,
                                                  .kill_on_unref = true}));
    CHECK_OK(edo_reader_new(&peer.lines, peer.output, NULL));
    return peer;
}

/* Gives what follows the text in the next line that has it. */
static const char *await_line(const struct peer *peer, const char *text) {
    for (edo_view line;;) {
        CHECK_EQ(edo_reader_line(peer->lines, &line, 4096), 1);
        if (strstr(line.data, text)) return strstr(line.data, text) + strlen(text);
    }
}

/* Both sides use them. */
static struct papers save_papers(bool rsa) {
    struct papers papers = ISSUE("own", "DNS:a.test", .rsa = rsa);
    write_file("own.pem", papers.certificate);
    write_file("own.key", papers.key);
    return papers;
}

static const char *const protocols[] = {"two", NULL};
static const char *const versions[][2] = {{"-tls1_3", "TLSv1.3"}, {"-tls1_2", "TLSv1.2"}};

static void check_agreement(edo_stream *stream, const char *version) {
    edo_tls_info info = describe(stream);
    CHECK_TEXT(info.version, version);
    CHECK_TEXT(info.protocol, "two");
    CHECK_TEXT(info.server_name, "a.test");
    CHECK_TEXT(info.peer_subject, "CN=own");
}

TEST(a_client_talks_to_s_server, .workers = 2) {
    struct papers papers = save_papers(true);
    EDO_AUTO(edo_tls_client) client =
        CLIENT(&papers, .identity = identity_of(&papers), .protocols = protocols);
    for (size_t i = 0; i < COUNT(versions); i++) {
        PEER(peer, "s_server", "-accept", "127.0.0.1:0", "-naccept", "1", "-rev", "-Verify", "1",
             "-alpn", "one,two", versions[i][0]);
        EDO_AUTO(edo_stream) socket = NULL;
        EDO_AUTO(edo_stream) stream = NULL;
        CHECK_OK(edo_tcp_connect(&socket, await_line(&peer, "ACCEPT "), NULL));
        CHECK_OK(edo_tls_connect(&stream, socket, client, "a.test", NULL));
        check_agreement(stream, versions[i][1]);
        say(stream, "stressed\n");
        expect(stream, "desserts\n");
        CHECK_OK(edo_stream_shutdown(stream));
        CHECK_EQ(edo_read(stream, (char[1]){0}, 1), 0);
    }
}

TEST(a_server_talks_to_s_client, .workers = 2) {
    struct papers papers = save_papers(false);
    EDO_AUTO(edo_tls_server) server =
        SERVER(&papers, .client_trust.path = "own.pem", .protocols = protocols);
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    struct address address = address_of(listener);
    for (size_t i = 0; i < COUNT(versions); i++) {
        PEER(peer, "s_client", "-connect", address.text, "-servername", "a.test", "-alpn",
             "one,two", versions[i][0]);
        EDO_AUTO(edo_stream) socket = NULL;
        EDO_AUTO(edo_stream) stream = NULL;
        CHECK_OK(edo_accept(&socket, listener));
        CHECK_OK(edo_tls_accept(&stream, socket, server, NULL));
        check_agreement(stream, versions[i][1]);
        if (i == 0) {
            say(peer.input, "K\n"); /* changes its keys, and asks us to */
            await_line(&peer, "KEYUPDATE");
        }
        say(peer.input, "ping\n");
        expect(stream, "ping\n");
        say(stream, "a pong\n");
        await_line(&peer, "a pong");
        edo_stream_close(peer.input);
        CHECK_EQ(edo_read(stream, (char[1]){0}, 1), 0);
    }
}

TEST(a_server_can_refuse_the_older_version, .workers = 1) {
    struct papers papers = save_papers(false);
    EDO_AUTO(edo_tls_server) server = SERVER(&papers, .tls13_only = true);
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    struct address address = address_of(listener);
    PEER(peer, "s_client", "-connect", address.text, "-tls1_2");
    EDO_AUTO(edo_stream) socket = NULL;
    CHECK_OK(edo_accept(&socket, listener));
    edo_tls_reason reason;
    CHECK_EQ(edo_tls_accept(&(edo_stream *){0}, socket, server, &reason), -EPROTO);
    CHECK_HAS(reason.text, "unsupported protocol");
    await_line(&peer, "alert protocol version");
}
