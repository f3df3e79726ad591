/* edo-tls against OpenSSL's own client and server, on loopback. The HTTPS example meets curl. */
#include "tests/tls/support.h"

#include <openssl/obj_mac.h>

#define PEER(name, ...)                                                                            \
    __attribute__((cleanup(peer_drop))) struct peer name =                                         \
        peer_start((const char *[]){"openssl", __VA_ARGS__, "-cert", "own.pem", "-key", "own.key", \
                                    "-CAfile", "own.pem", "-verify_return_error", NULL})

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

TEST(a_client_resumes_with_s_server_by_ticket_and_by_session_id, .workers = 1) {
    struct papers papers = save_papers(false);
    EDO_AUTO(edo_tls_client) client = CLIENT(&papers, 0);
    for (size_t i = 0; i < 2 * COUNT(versions); i++) {
        PEER(peer, "s_server", "-accept", "127.0.0.1:0", "-naccept", "3", "-rev",
             versions[i % 2][0], i < 2 ? "-rev" : "-no_ticket");
        struct address address;
        snprintf(address.text, sizeof address.text, "%s", await_line(&peer, "ACCEPT "));
        for (int visit = 0; visit < 3; visit++) {
            EDO_AUTO(edo_stream) socket = NULL;
            EDO_AUTO(edo_stream) stream = NULL;
            CHECK_OK(edo_tcp_connect(&socket, address.text, NULL));
            CHECK_OK(edo_tls_connect(&stream, socket, client, "a.test", NULL));
            CHECK_EQ(describe(stream).resumed, visit > 0);
            say(stream, "on\n");
            expect(stream, "no\n");
        }
    }
}

/* Whether s_client resumed. With `saves` it writes its session to a file, and else offers that. */
static bool resumes(edo_tls_server *server, const char *version, const char *name, bool saves) {
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    struct address address = address_of(listener);
    PEER(peer, "s_client", "-connect", address.text, "-servername", name, version,
         saves ? "-sess_out" : "-sess_in", "session.pem");
    EDO_AUTO(edo_stream) socket = NULL;
    EDO_AUTO(edo_stream) stream = NULL;
    CHECK_OK(edo_accept(&socket, listener));
    CHECK_OK(edo_tls_accept(&stream, socket, server, NULL));
    edo_tls_info info = describe(stream);
    CHECK_TEXT(info.server_name, name);
    CHECK_TEXT(info.peer_subject, "CN=own");
    say(stream, "a pong\n");
    await_line(&peer, info.resumed ? "Reused, " : "New, ");
    await_line(&peer, "a pong");
    return info.resumed;
}

TEST(s_client_resumes_only_for_the_same_name_and_until_a_reload, .workers = 1) {
    struct papers papers = save_papers(false);
    edo_tls_identity identity = identity_of(&papers);
    edo_tls_server_options options = {&identity, 1, .client_trust.path = "own.pem"};
    EDO_AUTO(edo_tls_server) server = new_server(NULL, options);
    for (size_t i = 0; i < COUNT(versions); i++) {
        CHECK(!resumes(server, versions[i][0], "a.test", true));
        CHECK(!resumes(server, versions[i][0], "b.test", false));
        CHECK(resumes(server, versions[i][0], "a.test", false));
        CHECK_OK(edo_tls_server_reload(server, &options, NULL));
        CHECK(!resumes(server, versions[i][0], "a.test", false));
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

/* Runs s_client with up to three more arguments, and gives it once the handshake has succeeded. */
static struct peer visit(edo_tls_server *server, const char *const more[static 3]) {
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    struct address address = address_of(listener);
    struct peer peer = peer_start((const char *[]){
        "openssl", "s_client", "-connect", address.text, "-no-CAfile", "-no-CApath", "-no-CAstore",
        "-servername", "a.test", more[0], more[1], more[2], NULL});
    EDO_AUTO(edo_stream) socket = NULL;
    EDO_AUTO(edo_stream) stream = NULL;
    CHECK_OK(edo_accept(&socket, listener));
    CHECK_OK(edo_tls_accept(&stream, socket, server, NULL));
    return peer;
}

#define VISIT(name, server, ...) \
    __attribute__((cleanup(peer_drop))) struct peer name = visit(server, __VA_ARGS__)

TEST(each_client_gets_the_first_certificate_for_its_name_that_it_can_use, .workers = 1) {
    struct papers papers[] = {ISSUE("other", "DNS:b.test"),
                              ISSUE("p384", "DNS:a.test", .curve = "P-384"),
                              ISSUE("p256", "DNS:a.test"), ISSUE("rsa", "DNS:a.test", .rsa = true)};
    edo_tls_identity identities[COUNT(papers)];
    for (size_t i = 0; i < COUNT(papers); i++) identities[i] = identity_of(&papers[i]);
    EDO_AUTO(edo_tls_server) server = SERVER(NULL, .identities = identities, COUNT(identities));
    const char *cases[][4] = {
        {"p384", "-tls1_3", "-sigalgs", "RSA-PSS+SHA256:ECDSA+SHA256:ECDSA+SHA384"},
        {"p256", "-tls1_3", "-sigalgs", "ECDSA+SHA256"},
        {"rsa", "-tls1_3", "-sigalgs", "RSA-PSS+SHA256"},
        {"p384", "-tls1_2"},
        {"p256", "-tls1_2", "-groups", "P-256"},
        {"rsa", "-tls1_2", "-sigalgs", "RSA+SHA256"},
        {"rsa", "-tls1_2", "-cipher", "aRSA"},
        {"rsa", "-servername", "unknown.test", "-sigalgs=RSA-PSS+SHA256"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        VISIT(peer, server, &cases[i][1]);
        CHECK_HAS(await_line(&peer, "subject="), cases[i][0]);
    }
}

/* Gives the next line. */
static const char *next_line(const struct peer *peer) {
    return await_line(peer, "");
}

TEST(a_server_names_whom_a_clients_certificate_may_come_from, .workers = 1) {
    struct papers own = ISSUE("own", "DNS:a.test"), first = ISSUE("first"),
                  second = ISSUE("second");
    struct papers pinned = ISSUE("pinned", "DNS:b.test", &second);
    struct papers banned = limit_trust((struct papers[]){ISSUE("banned")}, NID_client_auth, true);
    *(strstr(pinned.certificate, "-\n-") + 2) = '\0'; /* without its issuer */
    static char trust[4 * sizeof own.certificate];
    snprintf(trust, sizeof trust, "%s%s%s%s", first.certificate, banned.certificate,
             first.certificate, pinned.certificate);
    EDO_AUTO(edo_tls_server) server =
        SERVER(&own, .client_trust.text = trust, .client_optional = true);
    for (size_t i = 0; i < COUNT(versions); i++) {
        VISIT(peer, server, (const char *[3]){versions[i][0]});
        await_line(&peer, "Acceptable client certificate CA names");
        CHECK_HAS(next_line(&peer), "first");
        CHECK_HAS(next_line(&peer), "second");
        CHECK_LACKS(next_line(&peer), "CN");
    }
}

TEST(more_authorities_than_a_request_can_name_are_not_named, .workers = 1) {
    enum { AUTHORITIES = 40 };
    static char trust[AUTHORITIES * sizeof(struct papers)];
    struct papers root = ISSUE("root");
    char *end = trust;
    for (int i = 0; i < AUTHORITIES; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        struct papers authority = ISSUE(name, .issuer = &root, .departments = 25);
        end = stpcpy(end, authority.certificate);
    }
    struct papers own = ISSUE("own", "DNS:a.test");
    EDO_AUTO(edo_tls_server) server =
        SERVER(&own, .client_trust.text = trust, .client_optional = true);
    VISIT(peer, server, (const char *[3]){0});
    CHECK_HAS(await_line(&peer, "client certificate CA names"), " sent");
}
