/* Sequences of TLS connections between a few clients and a server that is reloaded. */
#include "tests/differential/play.h"

#include <edo/tls.h>

#include <openssl/pem.h>
#include <openssl/x509v3.h>

enum { IDENTITIES = 2, CLIENTS = 2 };

static struct tls {
    char identities[IDENTITIES][1024]; /* PEM of a certificate and its key */
    edo_tls_client *clients[CLIENTS];  /* each shows the identity of its number */
    edo_tls_server *server;
} tls;

/* For *.a.test, and valid by both backends' clocks. */
static void make_identity(char *pem, size_t size, const char *subject) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_NAME *name = X509_get_subject_name(certificate);
    X509_EXTENSION *hosts = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, "DNS:*.a.test");
    BIO *text = BIO_new(BIO_s_mem());
    REQUIRE(
        X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const void *)subject, -1, -1, 0) &&
        X509_set_issuer_name(certificate, name) && X509_add_ext(certificate, hosts, -1) &&
        X509_set_version(certificate, X509_VERSION_3) && X509_set_pubkey(certificate, key));
    REQUIRE(X509_gmtime_adj(X509_getm_notBefore(certificate), -60) &&
            X509_gmtime_adj(X509_getm_notAfter(certificate), 86400));
    REQUIRE(X509_sign(certificate, key, EVP_sha256()) && PEM_write_bio_X509(text, certificate) &&
            PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL) &&
            BIO_read(text, pem, (int)size - 1) > 0);
    BIO_free(text);
    X509_EXTENSION_free(hosts);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

static void reload(void) {
    size_t own = below(IDENTITIES), key = below(4) ? own : 1 - own;
    bool demands = below(3) == 0;
    edo_tls_identity identity = {.certificate.text = tls.identities[own],
                                 .key.text = tls.identities[key]};
    edo_tls_server_options options = {.identities = &identity,
                                      .identity_count = 1,
                                      .client_trust.text = demands ? tls.identities[0] : NULL,
                                      .no_resumption = below(6) == 0};
    NOTE(edo_tls_server_reload(tls.server, &options, NULL), "tls_server_reload",
         "certificate %zu, key %zu, demands %d, no resumption %d", own, key, demands,
         options.no_resumption);
}

static int accept_one(void *streams) {
    edo_stream **pair = (edo_stream **)streams;
    return edo_tls_accept(&pair[1], pair[0], tls.server, NULL);
}

static void describe(const char *call, int result, edo_stream *stream) {
    edo_tls_info info = {.peer_subject = "", .server_name = ""};
    (void)edo_tls_describe(stream, &info);
    NOTE(result, call, "%s for %s, resumed %d", info.peer_subject, info.server_name, info.resumed);
}

static void visit(void) {
    static const char *const hosts[] = {"x.a.test", "x.a.test", "y.a.test", "b.test"};
    edo_stream *near[2] = {NULL}, *far[2] = {NULL}; /* a transport and its stream */
    connect_somehow(&near[0], &far[0]);
    edo_task *acceptor = NULL;
    int accepted = 0;
    REQUIRE(edo_spawn(&acceptor, accept_one, (void *)far, NULL) == 0);
    edo_tls_client *client = ONE_OF(tls.clients);
    int connected = edo_tls_connect(&near[1], near[0], client, ONE_OF(hosts), NULL);
    REQUIRE(edo_join(acceptor, &accepted) == 0);
    edo_task_unref(acceptor);
    describe("tls_connect", connected, near[1]);
    describe("tls_accept", accepted, far[1]);
    if (connected == 0 && accepted == 0 && below(4)) {
        static char got[LARGEST_TRANSFER];
        size_t size = 1 + below(sizeof got);
        NOTE(edo_write_all(far[1], random_bytes(size), size, NULL), "tls_write", "%zu", size);
        NOTE(edo_read_exact(near[1], got, size, NULL), "tls_read", "%08x", digest(got, size));
    }
    for (size_t i = 0; i < 2; i++) {
        discard(&near[i]);
        discard(&far[i]);
    }
}

void play_tls(void) {
    static const struct step steps[] = {{visit, 8}, {reload, 1}};
    tls = (struct tls){0};
    make_identity(tls.identities[0], sizeof tls.identities[0], "zero");
    make_identity(tls.identities[1], sizeof tls.identities[1], "one");
    char trust[sizeof tls.identities];
    (void)snprintf(trust, sizeof trust, "%s%s", tls.identities[0], tls.identities[1]);
    for (size_t i = 0; i < CLIENTS; i++) {
        edo_tls_client_options options = {.trust.text = trust,
                                          .identity.certificate.text = tls.identities[i]};
        REQUIRE(edo_tls_client_new(&tls.clients[i], &options, NULL) == 0);
    }
    edo_tls_identity identity = {.certificate.text = tls.identities[0]};
    edo_tls_server_options options = {.identities = &identity, .identity_count = 1};
    REQUIRE(edo_tls_server_new(&tls.server, &options, NULL) == 0);
    take_steps(steps, COUNT(steps), NULL);
    edo_tls_server_unref(tls.server);
    for (size_t i = 0; i < CLIENTS; i++) edo_tls_client_unref(tls.clients[i]);
}
