/* Settings, and whom a handshake accepts. */
#include "tests/tls/support.h"

#include <openssl/obj_mac.h>

#define PROTOCOLS(...)              \
    .protocols = (const char *[]) { \
        __VA_ARGS__, NULL           \
    }

/* The client's result, with this in its reason if it fails. */
static int verdict(edo_tls_client *client, edo_tls_server *server, const char *host,
                   const char *reason) {
    LINK(link) = shake(edo_tls_client_ref(client), edo_tls_server_ref(server), host);
    CHECK_HAS(link.client.reason.text, reason);
    CHECK_EQ(link.server.result, link.client.result < 0 ? -EPROTO : 0);
    if (link.client.result < 0) CHECK_HAS(link.server.reason.text, "the peer sent an alert");
    return link.client.result;
}

TLS_TEST(a_chain_is_verified_up_to_the_trust_and_described) {
    struct papers root = ISSUE("root"), middle = ISSUE("middle", .issuer = &root);
    struct papers leaf = ISSUE("leaf", "DNS:a.test", &middle);
    LINK(link) = shake(CLIENT(&root, 0), SERVER(&leaf, 0), "a.test:443");
    edo_tls_info client = describe(link.client.stream), server = describe(link.server.stream);
    CHECK_TEXT(client.version, "TLSv1.3");
    CHECK_HAS(client.cipher, "TLS_");
    CHECK_TEXT(client.peer_subject, "CN=leaf");
    CHECK(*client.peer_certificate);
    CHECK(strstr(leaf.certificate, client.peer_certificate) == leaf.certificate);
    CHECK_TEXT(server.server_name, "a.test");
    CHECK(!*server.peer_subject && !*server.peer_certificate && !*server.protocol &&
          !*server.failure);
    CHECK_EQ(edo_tls_describe(link.client.transport, &client), -EINVAL);
}

TLS_TEST(the_certificate_must_be_for_the_host) {
    struct papers papers = ISSUE("cn.test", "DNS:*.a.test,IP:127.0.0.1,IP:::1");
    EDO_AUTO(edo_tls_client) client = CLIENT(&papers, 0);
    EDO_AUTO(edo_tls_server) server = SERVER(&papers, 0);
    CHECK_OK(verdict(client, server, "WWW.a.test.", ""));
    CHECK_OK(verdict(client, server, "127.0.0.1:1", ""));
    CHECK_OK(verdict(client, server, "[::1]:443", ""));
    CHECK_EQ(verdict(client, server, "x.y.a.test", "hostname mismatch"), -EKEYREJECTED);
    CHECK_EQ(verdict(client, server, "cn.test", "hostname mismatch"), -EKEYREJECTED);
    CHECK_EQ(verdict(client, server, "::2", "IP address mismatch"), -EKEYREJECTED);
    CONNECTED(a, b);
    const char *no_hosts[] = {NULL, "", ".a.test", ":443", "[a.test]:1"};
    for (size_t i = 0; i < COUNT(no_hosts); i++)
        CHECK_EQ(edo_tls_connect(&(edo_stream *){0}, a, client, no_hosts[i], NULL), -EINVAL);
}

TLS_TEST(a_stranger_is_refused_unless_the_client_is_insecure) {
    struct papers root = ISSUE("root"), forger = ISSUE("root");
    struct papers leaf = ISSUE("leaf", "DNS:a.test", &forger);
    EDO_AUTO(edo_tls_server) server = SERVER(&leaf, 0);
    EDO_AUTO(edo_tls_client) wary = CLIENT(&root, 0);
    EDO_AUTO(edo_tls_client) careless = CLIENT(NULL, .insecure = true);
    CHECK_EQ(verdict(wary, server, "a.test", "certificate is refused"), -EKEYREJECTED);
    CHECK_OK(verdict(careless, server, "b.test", ""));
}

TEST(by_default_only_the_systems_authorities_are_trusted, .seeds = 1, .workers = 1) {
    struct papers leaf = ISSUE("leaf", "DNS:a.test");
    EDO_AUTO(edo_tls_server) server = SERVER(&leaf, 0);
    EDO_AUTO(edo_tls_client) client = NULL;
    CHECK_OK(edo_tls_client_new(&client, NULL, NULL));
    CHECK_EQ(verdict(client, server, "a.test", "self-signed"), -EKEYREJECTED);
}

TLS_TEST(a_certificate_outside_its_time_is_refused) {
    struct papers root = ISSUE("root");
    struct papers old = ISSUE("old", "DNS:a.test", &root, .ends_in = -EDO_SEC(5));
    struct papers early = ISSUE("early", "DNS:a.test", &root, .starts_in = EDO_SEC(3600));
    EDO_AUTO(edo_tls_client) client = CLIENT(&root, 0);
    EDO_AUTO(edo_tls_server) first = SERVER(&old, 0);
    EDO_AUTO(edo_tls_server) second = SERVER(&early, 0);
    CHECK_EQ(verdict(client, first, "a.test", "has expired"), -EKEYEXPIRED);
    CHECK_EQ(verdict(client, second, "a.test", "not yet valid"), -EKEYEXPIRED);
}

TLS_TEST(the_server_chooses_its_certificate_by_name) {
    struct papers a = ISSUE("a", "DNS:a.test"), b = ISSUE("b", "DNS:*.b.test");
    edo_tls_identity identities[] = {identity_of(&a), identity_of(&b)};
    EDO_AUTO(edo_tls_server) server = SERVER(NULL, .identities = identities, COUNT(identities));
    EDO_AUTO(edo_tls_client) client = CLIENT(NULL, .insecure = true);
    const char *cases[][3] = {
        {"x.b.test", "CN=b", "x.b.test"}, {"c.test", "CN=a", "c.test"}, {"127.0.0.1", "CN=a", ""}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        LINK(link) = shake(edo_tls_client_ref(client), edo_tls_server_ref(server), cases[i][0]);
        CHECK_TEXT(describe(link.client.stream).peer_subject, cases[i][1]);
        CHECK_TEXT(describe(link.server.stream).server_name, cases[i][2]);
    }
}

TLS_TEST(alpn_gives_the_servers_favourite_or_fails) {
    struct papers papers = ISSUE("a", "DNS:a.test");
    EDO_AUTO(edo_tls_server) server = SERVER(&papers, PROTOCOLS("h2", "http/1.1"));
    LINK(agreed) = shake(CLIENT(&papers, PROTOCOLS("x", "http/1.1", "h2")),
                         edo_tls_server_ref(server), "a.test");
    CHECK_TEXT(describe(agreed.client.stream).protocol, "h2");
    CHECK_TEXT(describe(agreed.server.stream).protocol, "h2");
    LINK(refused) = shake(CLIENT(&papers, PROTOCOLS("x")), edo_tls_server_ref(server), "a.test");
    CHECK_EQ(refused.client.result, -EPROTO);
    CHECK_HAS(refused.client.reason.text, "no application protocol");
}

TLS_TEST(a_server_can_demand_or_invite_a_clients_certificate) {
    struct papers own = ISSUE("a", "DNS:a.test"), alice = ISSUE("alice", "DNS:alice.test");
    EDO_AUTO(edo_tls_server) strict = SERVER(&own, .client_trust.text = alice.certificate);
    EDO_AUTO(edo_tls_server) mild =
        SERVER(&own, .client_trust.text = alice.certificate, .client_optional = true);
    LINK(known) =
        shake(CLIENT(&own, .identity = identity_of(&alice)), edo_tls_server_ref(strict), "a.test");
    CHECK_TEXT(describe(known.server.stream).peer_subject, "CN=alice");

    LINK(nameless) = shake(CLIENT(&own, 0), edo_tls_server_ref(strict), "a.test");
    CHECK_EQ(nameless.server.result, -EKEYREJECTED);
    CHECK_EQ(edo_read(nameless.client.stream, (char[1]){0}, 1), -EPROTO);
    CHECK_HAS(describe(nameless.client.stream).failure, "certificate required");

    LINK(guest) = shake(CLIENT(&own, 0), edo_tls_server_ref(mild), "a.test");
    CHECK_TEXT(describe(guest.server.stream).peer_subject, "");
    LINK(impostor) =
        shake(CLIENT(&own, .identity = identity_of(&own)), edo_tls_server_ref(mild), "a.test");
    CHECK_EQ(impostor.server.result, -EKEYREJECTED);
}

TLS_TEST(pem_comes_from_files_too) {
    struct papers papers = ISSUE("a", "DNS:a.test");
    char both[sizeof papers];
    int size = snprintf(both, sizeof both, "%s%s", papers.key, papers.certificate);
    CHECK_OK(edo_fs_replace("both.pem", both, (size_t)size, 0600));
    edo_tls_identity identity = {.certificate.path = "both.pem"};
    LINK(link) = shake(CLIENT(NULL, .trust.path = "both.pem"),
                       SERVER(NULL, .identities = &identity, 1), "a.test");
    CHECK_TEXT(describe(link.client.stream).peer_subject, "CN=a");
}

TLS_TEST(a_trusted_certificate_counts_for_the_uses_that_it_names) {
    struct papers root = ISSUE("root"), leaf = ISSUE("leaf", "DNS:a.test", &root);
    EDO_AUTO(edo_tls_server) server = SERVER(&leaf, 0);
    struct papers trusts[] = {limit_trust(&root, NID_server_auth, false),
                              limit_trust(&root, NID_server_auth, true),
                              limit_trust(&root, NID_email_protect, false)};
    for (size_t i = 0; i < COUNT(trusts); i++) {
        CHECK_HAS(trusts[i].certificate, "BEGIN TRUSTED CERTIFICATE");
        EDO_AUTO(edo_tls_client) client = CLIENT(&trusts[i], 0);
        CHECK_EQ(verdict(client, server, "a.test", i ? "rejected" : ""), i ? -EKEYREJECTED : 0);
    }
}

static int write_until_failure(edo_stream *stream) {
    int rc = 0;
    while (rc == 0 && (rc = edo_sleep(EDO_MS(1))) == 0) rc = edo_write_all(stream, "x", 1, NULL);
    return rc;
}

TLS_TEST(a_client_that_only_sends_learns_why_it_was_refused) {
    struct papers own = ISSUE("a", "DNS:a.test");
    for (int shuts_down = 0; shuts_down < 2; shuts_down++) {
        LINK(link) =
            shake(CLIENT(&own, 0), SERVER(&own, .client_trust.text = own.certificate), "a.test");
        edo_stream_close(link.server.transport);
        CHECK_OK(edo_select((edo_case[]){edo_on_readable(link.client.transport)}, 1));
        if (shuts_down) CHECK_OK(edo_sleep(SIMULATED ? EDO_SEC(1) : 0)); /* for all of the alert */
        CHECK_EQ((shuts_down ? edo_stream_shutdown : write_until_failure)(link.client.stream),
                 -EPROTO);
        CHECK_HAS(describe(link.client.stream).failure, "certificate required");
    }
}

/* In every second round the server has gone before the hello is written, so that write fails. */
TLS_TEST(an_alert_is_the_reason_for_a_handshake_that_a_closed_socket_ends) {
    static const struct {
        char level, number;
        const char *name;
    } alerts[] = {{2, 49, "access denied"}, {1, 112, "unrecognized name"}, {2, 99, "number 99"}};
    EDO_AUTO(edo_tls_client) client = CLIENT(NULL, .insecure = true);
    for (size_t i = 0; i < 2 * COUNT(alerts); i++) {
        EDO_AUTO(edo_stream) a = NULL;
        EDO_AUTO(edo_stream) b = NULL;
        CHECK_OK(edo_unix_pair(&a, &b));
        const char record[] = {21, 3, 3, 0, 2, alerts[i / 2].level, alerts[i / 2].number};
        CHECK_OK(edo_write_all(b, record, sizeof record, NULL));
        if (i % 2)
            edo_stream_close(b);
        else
            CHECK_OK(edo_stream_shutdown(b));
        edo_tls_reason reason;
        CHECK_EQ(edo_tls_connect(&(edo_stream *){0}, a, client, "a.test", &reason), -EPROTO);
        CHECK_HAS(reason.text, alerts[i / 2].name);
    }
}

static void refuse(edo_tls_client_options options, int error, const char *why) {
    edo_tls_client *client = NULL;
    edo_tls_reason reason;
    CHECK_EQ(edo_tls_client_new(&client, &options, &reason), error);
    CHECK_HAS(reason.text, why);
    CHECK(!client);
}
#define REFUSE(error, why, ...) refuse((edo_tls_client_options){__VA_ARGS__}, error, why)

TLS_TEST(bad_settings_are_explained) {
    struct papers a = ISSUE("a"), b = ISSUE("b");
    REFUSE(-ENOENT, "cannot read none.pem", .trust.path = "none.pem");
    REFUSE(-EINVAL, "holds no certificate", .trust.text = a.key);
    REFUSE(-EINVAL, "either a text or a path", .trust = {"a", "b"});
    REFUSE(-EINVAL, "either a text or a path", .identity.key.text = a.key);
    REFUSE(-EINVAL, "no private key", .identity.certificate.text = a.certificate);
    REFUSE(-EINVAL, "does not go with",
           .identity = {.certificate.text = a.certificate, .key.text = b.key});
    b = ISSUE("b", .password = "secret");
    REFUSE(-EINVAL, "an encrypted key", .identity = identity_of(&b));
    REFUSE(-EINVAL, "would ignore", .trust.text = a.certificate, .insecure = true);
    REFUSE(-EINVAL, "1 to 255", PROTOCOLS(""));
    REFUSE(-EINVAL, "reserved", .reserved[6] = 1);
    REFUSE(-EINVAL, "reserved", .identity.reserved[7] = 1);
    a.certificate[30] = '!';
    REFUSE(-EINVAL, "damaged certificate", .trust.text = a.certificate);
    CHECK_EQ(edo_tls_server_new(&(edo_tls_server *){0}, NULL, NULL), -EINVAL);
}

TEST(a_chain_that_is_cut_in_a_later_begin_line_is_not_reloaded, .seeds = 1, .workers = 1) {
    struct papers root = ISSUE("root"), whole = ISSUE("a", "DNS:a.test", .issuer = &root);
    EDO_AUTO(edo_tls_server) server = SERVER(&whole, 0);
    struct papers cut = whole;
    edo_tls_identity identity = identity_of(&cut);
    const edo_tls_server_options options = {.identities = &identity, .identity_count = 1};
    char *second = strstr(cut.certificate + 1, "-----BEGIN");
    CHECK(second);
    for (size_t size = strlen("-----BEGIN CERTIFICATE-----\n"); size > 0; size--) {
        second[size] = '\0';
        CHECK_EQ(edo_tls_server_reload(server, &options, NULL), -EINVAL);
    }
    memcpy(second, "---\n", sizeof "---\n"); /* as openssl s_client prints */
    CHECK_OK(edo_tls_server_reload(server, &options, NULL));
}

PLAIN_TEST(outside_a_task_pem_cannot_come_from_a_file) {
    REFUSE(-EPERM, "only a task can", .trust.path = "trust.pem");
}

TLS_TEST(bad_arguments_are_refused_before_a_byte_is_sent) {
    struct papers papers = ISSUE("a", "DNS:a.test");
    edo_tls_identity identity = identity_of(&papers);
    edo_tls_server_options options = {&identity, 1, .client_optional = true};
    EDO_AUTO(edo_tls_server) server = NULL;
    edo_tls_reason reason;
    CHECK_EQ(edo_tls_server_new(&server, &options, &reason), -EINVAL);
    CHECK_HAS(reason.text, "needs client_trust");
    options.client_optional = false;
    CHECK_EQ(edo_tls_server_new(NULL, &options, NULL), -EINVAL);
    CHECK_EQ(edo_tls_client_new(NULL, NULL, NULL), -EINVAL);
    identity.reserved[0] = 1;
    CHECK_EQ(edo_tls_server_new(&server, &options, &reason), -EINVAL);
    CHECK_HAS(reason.text, "reserved");

    EDO_AUTO(edo_tls_client) client = CLIENT(&papers, 0);
    edo_stream *stream = NULL;
    CONNECTED(a, b);
    CHECK_EQ(edo_tls_connect(NULL, a, client, "a.test", NULL), -EINVAL);
    CHECK_EQ(edo_tls_connect(&stream, NULL, client, "a.test", NULL), -EINVAL);
    CHECK_EQ(edo_tls_accept(&stream, a, NULL, NULL), -EINVAL);
    CHECK(!stream && !server);
    say(a, "plain");
    expect(b, "plain");
}

TLS_TEST(a_handshake_ends_with_its_deadline_its_peer_or_other_bytes) {
    struct papers papers = ISSUE("a", "DNS:a.test");
    EDO_AUTO(edo_tls_server) server = SERVER(&papers, 0);
    edo_stream *stream = NULL;
    edo_tls_reason reason;
    CONNECTED(a, b);
    {
        EDO_TIMEOUT(EDO_MS(1));
        CHECK_EQ(edo_tls_accept(&stream, b, server, &reason), -ETIME);
    }
    CONNECTED(browser, from_browser); /* how much of that is left unread is OpenSSL's affair */
    say(browser, "GET / HTTP/1.1\r\n\r\n");
    CHECK_EQ(edo_tls_accept(&stream, from_browser, server, &reason), -EPROTO);
    CHECK_HAS(reason.text, "http request");
    CHECK_OK(edo_stream_shutdown(a));
    CHECK_EQ(edo_tls_accept(&stream, b, server, &reason), -ECONNABORTED);
    edo_abort(edo_task_current());
    CHECK_EQ(edo_tls_accept(&stream, b, server, &reason), -ECANCELED);
    CHECK(!stream);
}
