/* TLS 1.3 with OpenSSL's default cipher, and a P-256 certificate that the client verifies. */
#include "streams.h"

#include <edo/tls.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

static edo_tls_client *client;
static edo_tls_server *server;

/* A self-signed certificate for localhost and its key, as PEM with a NUL after it. */
static BIO *new_identity(void) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    BIO *pem = BIO_new(BIO_s_mem());
    X509_EXTENSION *host = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, "DNS:localhost");
    EDO_ALWAYS(key && certificate && pem && host, "there is memory");
    X509_NAME *name = X509_get_subject_name(certificate);
    EDO_ALWAYS(X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                                          (const unsigned char *)"localhost", -1, -1, 0) &&
                   X509_set_issuer_name(certificate, name) &&
                   X509_set_version(certificate, X509_VERSION_3) &&
                   X509_add_ext(certificate, host, -1) &&
                   X509_gmtime_adj(X509_getm_notBefore(certificate), -60) &&
                   X509_gmtime_adj(X509_getm_notAfter(certificate), 86400) &&
                   X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256()) &&
                   PEM_write_bio_X509(pem, certificate) &&
                   PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL) &&
                   BIO_write(pem, "", 1) == 1,
               "a certificate is made");
    X509_EXTENSION_free(host);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return pem;
}

static void make_settings(bool resumes) {
    BIO *pem = new_identity();
    char *text = NULL;
    BIO_get_mem_data(pem, &text);
    edo_tls_identity identity = {.certificate.text = text};
    edo_tls_server_options serving = {
        .identities = &identity, .identity_count = 1, .no_resumption = !resumes};
    edo_tls_client_options calling = {.trust.text = text, .no_resumption = !resumes};
    EDO_ALWAYS(edo_tls_server_new(&server, &serving, NULL) == 0 &&
                   edo_tls_client_new(&client, &calling, NULL) == 0,
               "the settings are made");
    BIO_free(pem);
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
