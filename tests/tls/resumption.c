/* Which sessions are resumed, and replacing a server's settings. */
#include "tests/tls/support.h"

static struct link connect_to(edo_tls_client *client, edo_tls_server *server, const char *host) {
    return shake(edo_tls_client_ref(client), edo_tls_server_ref(server), host);
}

/* The server's first bytes bring the next ticket. */
static bool greet(const struct link *link) {
    CHECK_OK(link->client.result);
    CHECK_OK(link->server.result);
    say(link->server.stream, "hello");
    expect(link->client.stream, "hello");
    CHECK_EQ(describe(link->client.stream).resumed, describe(link->server.stream).resumed);
    return describe(link->client.stream).resumed;
}

static bool resumes(edo_tls_client *client, edo_tls_server *server, const char *host) {
    LINK(link) = connect_to(client, server, host);
    return greet(&link);
}

TLS_TEST(a_resumed_session_knows_its_peers_and_carries_bytes) {
    struct papers own = ISSUE("a", "DNS:a.test"), alice = ISSUE("alice", "DNS:alice.test");
    const char *const protocols[] = {"h2", NULL};
    EDO_AUTO(edo_tls_client) client =
        CLIENT(&own, .identity = identity_of(&alice), .protocols = protocols);
    EDO_AUTO(edo_tls_server) server =
        SERVER(&own, .client_trust.text = alice.certificate, .protocols = protocols);
    for (int i = 0; i < 3; i++) {
        LINK(link) = connect_to(client, server, "a.test");
        CHECK_EQ(greet(&link), i > 0);
        edo_tls_info info = describe(link.server.stream);
        CHECK_TEXT(info.peer_certificate, alice.certificate);
        CHECK_TEXT(info.server_name, "a.test");
        CHECK_TEXT(info.protocol, "h2");
        CHECK_TEXT(describe(link.client.stream).peer_subject, "CN=a");
        edo_stream_close(link.client.transport); /* an end with no close_notify spoils nothing */
    }
}

TLS_TEST(a_session_stays_with_its_host_and_both_its_settings) {
    struct papers own = ISSUE("a", "DNS:a.test,DNS:b.test");
    EDO_AUTO(edo_tls_client) client = CLIENT(&own, 0);
    EDO_AUTO(edo_tls_client) other_client = CLIENT(&own, 0);
    EDO_AUTO(edo_tls_server) server = SERVER(&own, 0);
    EDO_AUTO(edo_tls_server) other_server = SERVER(&own, 0);
    CHECK(!resumes(client, server, "a.test:443"));
    CHECK(!resumes(client, server, "b.test:443"));
    CHECK(!resumes(client, server, "a.test:444"));
    CHECK(!resumes(other_client, server, "a.test:443"));
    LINK(unnamed) = connect_to(client, server, "c.test:443");
    CHECK_EQ(unnamed.client.result, -EKEYREJECTED);
    CHECK(resumes(client, server, "a.test:443"));
    CHECK(!resumes(client, other_server, "a.test:443"));
    CHECK(resumes(client, other_server, "a.test:443"));
}

TLS_TEST(either_side_can_switch_resumption_off) {
    struct papers own = ISSUE("a", "DNS:a.test");
    for (int side = 0; side < 2; side++) {
        EDO_AUTO(edo_tls_client) client = CLIENT(&own, .no_resumption = side == 0);
        EDO_AUTO(edo_tls_server) server = SERVER(&own, .no_resumption = side == 1);
        for (int i = 0; i < 2; i++) CHECK(!resumes(client, server, "a.test"));
    }
}

TLS_TEST(a_ticket_is_used_once_and_comes_with_data_or_the_end) {
    struct papers own = ISSUE("a", "DNS:a.test");
    EDO_AUTO(edo_tls_client) client = CLIENT(&own, 0);
    EDO_AUTO(edo_tls_server) server = SERVER(&own, 0);
    LINK(first) = connect_to(client, server, "a.test");
    CHECK_OK(edo_stream_shutdown(first.server.stream));
    CHECK_EQ(edo_read(first.client.stream, (char[1]){0}, 1), 0);

    LINK(silent) = connect_to(client, server, "a.test");
    CHECK(describe(silent.client.stream).resumed);
    say(silent.client.stream, "upload");
    expect(silent.server.stream, "upload");
    CHECK_OK(edo_stream_shutdown(silent.server.transport));
    CHECK_EQ(edo_read(silent.client.transport, (char[1]){0}, 1), 0);
    CHECK(!resumes(client, server, "a.test"));
}

TEST(a_client_keeps_sixteen_sessions_for_a_host, .seeds = 1, .workers = 1) {
    struct papers own = ISSUE("a", "DNS:a.test");
    EDO_AUTO(edo_tls_client) client = CLIENT(&own, 0);
    EDO_AUTO(edo_tls_server) server = SERVER(&own, 0);
    struct link links[17];
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT(links); i++) links[i] = connect_to(client, server, "a.test");
        for (size_t i = 0; i < COUNT(links); i++) {
            CHECK_EQ(greet(&links[i]), round == 1 && i < 16);
            link_drop(&links[i]);
        }
    }
}

/* ---- Reloading ---- */

static int reload(edo_tls_server *server, const struct papers *papers,
                  edo_tls_server_options options, edo_tls_reason *reason) {
    edo_tls_identity identity = identity_of(papers);
    options.identities = &identity;
    options.identity_count = 1;
    return edo_tls_server_reload(server, &options, reason);
}
#define RELOAD(server, papers, reason, ...) \
    reload(server, papers, (edo_tls_server_options){__VA_ARGS__}, reason)

TLS_TEST(a_reload_serves_new_clients_and_leaves_the_old) {
    struct papers root = ISSUE("root"), old = ISSUE("old", "DNS:a.test", &root);
    struct papers new = ISSUE("new", "DNS:a.test", &root);
    EDO_AUTO(edo_tls_client) client = CLIENT(&root, 0);
    EDO_AUTO(edo_tls_server) server = SERVER(&old, 0);
    LINK(before) = connect_to(client, server, "a.test");
    CHECK_OK(RELOAD(server, &new, NULL, 0));
    CHECK(!greet(&before));
    LINK(after) = connect_to(client, server, "a.test");
    CHECK(!greet(&after));
    CHECK_TEXT(describe(after.client.stream).peer_subject, "CN=new");
    CHECK(resumes(client, server, "a.test"));
}

TLS_TEST(a_ticket_does_not_get_past_a_new_policy) {
    struct papers own = ISSUE("a", "DNS:a.test"), alice = ISSUE("alice", "DNS:alice.test");
    for (int known = 0; known < 2; known++) {
        EDO_AUTO(edo_tls_client) client =
            known ? CLIENT(&own, .identity = identity_of(&alice)) : CLIENT(&own, 0);
        EDO_AUTO(edo_tls_server) server =
            SERVER(&own, .client_trust.text = alice.certificate, .client_optional = true);
        CHECK(!resumes(client, server, "a.test"));
        CHECK_OK(
            RELOAD(server, &own, NULL, .client_trust.text = (known ? &own : &alice)->certificate));
        LINK(link) = connect_to(client, server, "a.test");
        CHECK_EQ(link.server.result, -EKEYREJECTED);
    }
}

TLS_TEST(a_reload_that_fails_changes_nothing) {
    struct papers own = ISSUE("a", "DNS:a.test"), odd = ISSUE("odd", "DNS:a.test");
    EDO_AUTO(edo_tls_client) client = CLIENT(&own, 0);
    EDO_AUTO(edo_tls_server) server = SERVER(&own, 0);
    CHECK(!resumes(client, server, "a.test"));
    edo_tls_reason reason;
    CHECK_EQ(RELOAD(server, &odd, &reason, .client_trust.path = "none.pem"), -ENOENT);
    CHECK_HAS(reason.text, "none.pem");
    memcpy(odd.key, own.key, sizeof odd.key);
    CHECK_EQ(RELOAD(server, &odd, &reason, 0), -EINVAL);
    CHECK_HAS(reason.text, "does not go with its key");
    CHECK_EQ(edo_tls_server_reload(server, NULL, NULL), -EINVAL);
    CHECK_EQ(RELOAD(NULL, &own, NULL, 0), -EINVAL);
    CHECK(resumes(client, server, "a.test"));
    CHECK(!resumes(client, server, "a.test:1"));
}

struct renewal {
    struct papers papers[2];
    edo_tls_client *client;
    edo_tls_server *server;
};

static int reload_often(void *arg) {
    const struct renewal *renewal = arg;
    for (int i = 0; i < 4; i++) {
        CHECK_OK(edo_sleep(EDO_MS(3)));
        CHECK_OK(RELOAD(renewal->server, &renewal->papers[i % 2], NULL, 0));
    }
    return 0;
}

static int connect_often(void *arg) {
    const struct renewal *renewal = arg;
    for (int i = 0; i < 5; i++) (void)resumes(renewal->client, renewal->server, "a.test");
    return 0;
}

TEST(handshakes_succeed_while_other_workers_reload, .seeds = 2, .workers = 4) {
    struct papers root = ISSUE("root");
    struct renewal renewal = {
        .papers = {ISSUE("one", "DNS:a.test", &root), ISSUE("two", "DNS:a.test", &root)}};
    EDO_AUTO(edo_tls_client) client = renewal.client = CLIENT(&root, 0);
    EDO_AUTO(edo_tls_server) server = renewal.server = SERVER(renewal.papers, 0);
    edo_task *tasks[4];
    for (size_t i = 0; i < COUNT(tasks); i++)
        CHECK_OK(edo_spawn(&tasks[i], i % 2 ? reload_often : connect_often, &renewal,
                           &(edo_spawn_options){.migratable = true}));
    for (size_t i = 0; i < COUNT(tasks); i++) CHECK_OK(finish(tasks[i]));
    LINK(link) = connect_to(client, server, "a.test");
    CHECK_TEXT(describe(link.client.stream).peer_subject, "CN=two");
}

#ifdef SIM
/* ---- By the clock ---- */

#define MINUTES(count) EDO_SEC(INT64_C(60) * (count))
#define YEAR MINUTES(60 * 24 * 365)

TEST(ticket_keys_last_two_hours_and_a_verdict_a_day, .seeds = 1) {
    struct papers own = ISSUE("a", "DNS:a.test", .ends_in = YEAR);
    EDO_AUTO(edo_tls_client) client = CLIENT(&own, 0);
    EDO_AUTO(edo_tls_server) server = SERVER(&own, 0);
    CHECK(!resumes(client, server, "a.test:1"));
    CHECK_OK(edo_sleep(MINUTES(59)));
    CHECK(!resumes(client, server, "a.test:2"));
    CHECK_OK(edo_sleep(MINUTES(60)));
    CHECK(resumes(client, server, "a.test:1"));
    CHECK_OK(edo_sleep(MINUTES(2)));
    CHECK(!resumes(client, server, "a.test:2")); /* a newer ticket, but under the same key */
    for (int age = 100; age < 26 * 60; age += 100) {
        edo_sim_set_wall_clock(edo_wall_clock() + MINUTES(100));
        CHECK_EQ(resumes(client, server, "a.test:2"), age < 24 * 60);
    }
}

TLS_TEST(no_session_outlasts_a_certificate_in_either_chain) {
    for (int side = 0; side < 2; side++) {
        struct papers root = ISSUE("root");
        struct papers brief = ISSUE("brief", .issuer = &root, .ends_in = MINUTES(10));
        struct papers own = ISSUE("a", "DNS:a.test", side ? &root : &brief);
        struct papers alice = ISSUE("alice", "DNS:alice.test", side ? &brief : &root);
        EDO_AUTO(edo_tls_client) client = CLIENT(&root, .identity = identity_of(&alice));
        EDO_AUTO(edo_tls_server) server = SERVER(&own, .client_trust.text = root.certificate);
        CHECK(!resumes(client, server, "a.test"));
        CHECK_OK(edo_sleep(MINUTES(9)));
        CHECK(resumes(client, server, "a.test"));
        CHECK_OK(edo_sleep(MINUTES(2)));
        LINK(link) = connect_to(client, server, "a.test");
        CHECK_EQ(side ? link.server.result : link.client.result, -EKEYEXPIRED);
    }
}
#else
/* Too long to repeat under the canary. */
TEST(a_full_cache_forgets_its_oldest_session, .workers = 1) {
    struct papers own = ISSUE("a", "DNS:a.test");
    EDO_AUTO(edo_tls_client) client = CLIENT(NULL, .insecure = true);
    EDO_AUTO(edo_tls_server) server = SERVER(&own, 0);
    for (int port = 0; port <= 256; port++) {
        char host[32];
        snprintf(host, sizeof host, "a.test:%d", port);
        CHECK(!resumes(client, server, host));
    }
    CHECK(resumes(client, server, "a.test:1"));
    CHECK(!resumes(client, server, "a.test:0"));
}
#endif
