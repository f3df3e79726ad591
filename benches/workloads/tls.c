/* TLS 1.3 with a chain of P-256 certificates, which the client verifies. */
#include "streams.h"

#include <edo/tls.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

static edo_tls_client *client;
static edo_tls_server *server;

struct party {
    X509 *certificate;
    EVP_PKEY *key;
};

/* With no issuer it signs itself. */
static struct party certify(const char *name, const struct party *issuer, int extension,
                            const char *value) {
    struct party self = {X509_new(), EVP_EC_gen("P-256")};
    X509 *certificate = self.certificate;
    X509_EXTENSION *use = X509V3_EXT_conf_nid(NULL, NULL, extension, value);
    EDO_ALWAYS(certificate && self.key && use, "there is memory");
    if (!issuer) issuer = &self;
    EDO_ALWAYS(X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                          (const unsigned char *)name, -1, -1, 0) &&
                   X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate)) &&
                   X509_set_version(certificate, X509_VERSION_3) &&
                   X509_add_ext(certificate, use, -1) &&
                   X509_gmtime_adj(X509_getm_notBefore(certificate), -60) &&
                   X509_gmtime_adj(X509_getm_notAfter(certificate), 86400) &&
                   X509_set_pubkey(certificate, self.key) &&
                   X509_sign(certificate, issuer->key, EVP_sha256()),
               "a certificate is made");
    X509_EXTENSION_free(use);
    return self;
}

/* Writes the root's certificate, and the server's key and chain, each as PEM with a NUL after it.
 */
static void write_chain(BIO *trust, BIO *identity) {
    struct party root = certify("root", NULL, NID_basic_constraints, "critical,CA:TRUE");
    struct party middle = certify("intermediate", &root, NID_basic_constraints, "critical,CA:TRUE");
    struct party leaf = certify("localhost", &middle, NID_subject_alt_name, "DNS:localhost");
    EDO_ALWAYS(PEM_write_bio_X509(trust, root.certificate) && BIO_write(trust, "", 1) == 1 &&
                   PEM_write_bio_X509(identity, leaf.certificate) &&
                   PEM_write_bio_X509(identity, middle.certificate) &&
                   PEM_write_bio_PrivateKey(identity, leaf.key, NULL, NULL, 0, NULL, NULL) &&
                   BIO_write(identity, "", 1) == 1,
               "the chain is written");
    const struct party all[] = {root, middle, leaf};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        X509_free(all[i].certificate);
        EVP_PKEY_free(all[i].key);
    }
}

static const char *text_of(BIO *pem) {
    char *text = NULL;
    BIO_get_mem_data(pem, &text);
    return text;
}

static void make_settings(bool resumes) {
    BIO *trust = BIO_new(BIO_s_mem()), *chain = BIO_new(BIO_s_mem());
    write_chain(trust, chain);
    edo_tls_identity identity = {.certificate.text = text_of(chain)};
    edo_tls_server_options serving = {
        .identities = &identity, .identity_count = 1, .no_resumption = !resumes};
    edo_tls_client_options calling = {.trust.text = text_of(trust), .no_resumption = !resumes};
    EDO_ALWAYS(edo_tls_server_new(&server, &serving, NULL) == 0 &&
                   edo_tls_client_new(&client, &calling, NULL) == 0,
               "the settings are made");
    BIO_free(trust);
    BIO_free(chain);
}

/* The greeting takes the client past whatever the server sends after the handshake. */
static int accept_and_greet(void *arg) {
    edo_stream **stream = arg;
    EDO_AUTO(edo_stream) transport = *stream;
    int rc = edo_tls_accept(stream, transport, server, NULL);
    return rc < 0 ? rc : edo_write_all(*stream, "!", 1, NULL);
}

static struct link secure(struct link plain) {
    EDO_AUTO(edo_stream) transport = plain.near.in;
    edo_stream *near = NULL, *far = plain.far.in;
    edo_task *acceptor = start(accept_and_greet, (void *)&far);
    char greeting = 0;
    EDO_ALWAYS(edo_tls_connect(&near, transport, client, "localhost", NULL) == 0 &&
                   edo_read(near, &greeting, 1) == 1 && greeting == '!',
               "the server greets");
    finish(acceptor);
    return link_of(near, far);
}

struct link tls_link(void) {
    make_settings(true);
    return secure(tcp_link());
}

/* Returns whether a session was resumed. */
static bool shake_hands(void) {
    struct link link = secure(unix_link());
    edo_tls_info info;
    EDO_ALWAYS(edo_tls_describe(link.near.in, &info) == 0, "it is described");
    close_end(link.near);
    close_end(link.far);
    return info.resumed;
}

int handshakes(void *arg) {
    struct job *job = arg;
    make_settings(job->resumes);
    shake_hands(); /* OpenSSL loads its algorithms */
    restart_clocks();
    for (; job->done < job->count; job->done++)
        EDO_ALWAYS(shake_hands() == job->resumes, "the handshake is of the kind that is timed");
    return 0;
}
