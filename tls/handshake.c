/* From a transport to a TLS stream. Only the calling task knows of the session until then. */
#include "tls/session.h"

#include <arpa/inet.h>
#include <assert.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

/* ---- The host that the client expects ---- */

enum { HOST_SIZE = 256 };

/* Drops a port, brackets, a zone and a final dot. To OpenSSL an empty name is any host, and one
 * that begins with a dot any in that domain, so those are refused. */
static bool find_host(char host[static HOST_SIZE], const char *text) {
    text += strspn(text, " \t");
    bool bracketed = *text == '[';
    bool is_v6 = bracketed || strchr(text, ':') != strrchr(text, ':');
    text += bracketed;
    size_t size = strcspn(text, is_v6 ? "]% \t" : ": \t");
    if (size > 0 && text[size - 1] == '.') size--;
    if (size == 0 || size >= HOST_SIZE || *text == '.') return false;
    memcpy(host, text, size);
    host[size] = '\0';
    return !is_v6 || inet_pton(AF_INET6, host, &(struct in6_addr){0}) == 1;
}

static bool expect_host(SSL *ssl, char *host) {
    EDO__IN_OPENSSL();
    X509_VERIFY_PARAM *rules = SSL_get0_param(ssl);
    if (strchr(host, ':') || inet_pton(AF_INET, host, &(struct in_addr){0}) == 1)
        return X509_VERIFY_PARAM_set1_ip_asc(rules, host);
    X509_VERIFY_PARAM_set_hostflags(rules, EDO__TLS_HOST_RULES);
    return X509_VERIFY_PARAM_set1_host(rules, host, 0) && SSL_set_tlsext_host_name(ssl, host);
}

/* ---- The exchange ---- */

/* 0 once OpenSSL is done, -EAGAIN or an error. */
static int advance(struct edo__tls_session *session, int (*side)(SSL *), edo_tls_reason *reason) {
    session->verified_at = edo__tls_now();
    EDO__IN_OPENSSL();
    X509_VERIFY_PARAM_set_time(SSL_get0_param(session->ssl), session->verified_at);
    session->bio.reads = 0;
    if (side(session->ssl) == 1) return 0;
    int rc = edo__tls_diagnose(session);
    if (rc == -EAGAIN) return rc;
    if (!session->error && session->last_alert)
        return edo__tls_explain_alert(reason, -EPROTO, session->last_alert);
    if (rc == 0 || rc == -ECONNABORTED)
        return edo__tls_explain(reason, -ECONNABORTED, "the peer left during the handshake");
    return edo__tls_explain(reason, rc, "%s", edo__tls_failure_text(session));
}

/* The peer may have sent an alert before it closed. A peek goes on with the handshake if need be.
 */
static int explain_send_error(struct edo__tls_session *session, int error, edo_tls_reason *reason) {
    (void)edo__tls_layer.readable(session);
    if (session->last_alert) return edo__tls_explain_alert(reason, -EPROTO, session->last_alert);
    return edo__tls_explain_errno(reason, error);
}

static int await(edo_stream *transport, bool input, bool room) {
    edo_case cases[] = {input ? edo_on_readable(transport) : edo_on_never(),
                        room ? edo_on_writable(transport) : edo_on_never()};
    int winner = edo_select_biased(cases, 2);
    return winner < 0 ? winner : cases[winner].result;
}

static int exchange(struct edo__tls_session *session, int (*side)(SSL *), edo_tls_reason *reason) {
    edo_stream *transport = session->bio.transport;
    int rc = edo_stream_flush(transport); /* fails, as any waiting call, before a byte has moved */
    for (int state = -EAGAIN; rc == 0;) {
        if (state == -EAGAIN) state = advance(session, side, reason);
        rc = edo__tls_bio_flush(&session->bio);
        if (state < 0 && state != -EAGAIN) return state;
        if (state == 0 && rc == 0)
            return edo__tls_explain_errno(reason, edo_stream_flush(transport));
        if (rc < 0 && rc != -EAGAIN) return explain_send_error(session, rc, reason);
        rc = await(transport, state == -EAGAIN, rc == -EAGAIN);
    }
    return edo__tls_explain_errno(reason, rc);
}

/* ---- What was agreed ---- */

/* Writes the protocol, the peer's subject and its certificate, each with a NUL after it. */
static bool print_texts(BIO *texts, const SSL *ssl) {
    const unsigned char *protocol = NULL;
    unsigned size = 0;
    SSL_get0_alpn_selected(ssl, &protocol, &size);
    const X509 *peer = SSL_get0_peer_certificate(ssl);
    return BIO_printf(texts, "%.*s", (int)size, size ? (const char *)protocol : "") >= 0 &&
           BIO_write(texts, "", 1) == 1 &&
           (!peer ||
            X509_NAME_print_ex(texts, X509_get_subject_name(peer), 0, XN_FLAG_RFC2253) >= 0) &&
           BIO_write(texts, "", 1) == 1 && (!peer || PEM_write_bio_X509(texts, peer)) &&
           BIO_write(texts, "", 1) == 1;
}

static int record_info(struct edo__tls_session *session) {
    EDO__IN_OPENSSL();
    assert(!session->texts);
    assert(!session->bio.output.bytes); /* the handshake has been sent */
    const SSL *ssl = session->ssl;
    BIO *texts = BIO_new(BIO_s_mem());
    char *printed = NULL;
    long size = texts && print_texts(texts, ssl) ? BIO_get_mem_data(texts, &printed) : 0;
    session->texts = printed ? malloc((size_t)size) : NULL;
    if (session->texts) memcpy(session->texts, printed, (size_t)size);
    BIO_free(texts);
    if (!session->texts) return -ENOMEM;
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    const char *subject = strchr(session->texts, '\0') + 1;
    session->info = (edo_tls_info){.version = SSL_get_version(ssl),
                                   .cipher = SSL_CIPHER_standard_name(SSL_get_current_cipher(ssl)),
                                   .protocol = session->texts,
                                   .server_name = name ? name : "",
                                   .peer_subject = subject,
                                   .peer_certificate = strchr(subject, '\0') + 1,
                                   .resumed = SSL_session_reused(ssl)};
    return 0;
}

/* ---- The calls ---- */

/* Takes over the session, which may be NULL for lack of memory. */
static int handshake(edo_stream **out, struct edo__tls_session *session, int (*side)(SSL *),
                     edo_tls_reason *reason) {
    if (!session) return edo__tls_explain_errno(reason, -ENOMEM);
    edo_stream *transport = session->bio.transport;
    int rc = exchange(session, side, reason);
    if (rc == 0 && session->host) edo__tls_return_session(session);
    if (rc == 0) rc = edo__tls_explain_errno(reason, record_info(session));
    if (rc == 0)
        rc = edo__tls_explain_errno(reason,
                                    edo_stream_layer(out, transport, &edo__tls_layer, session));
    if (rc < 0) edo__tls_layer.destroy(session);
    return rc;
}

int edo_tls_connect(edo_stream **out, edo_stream *transport, edo_tls_client *client,
                    const char *host, edo_tls_reason *reason) {
    char bare[HOST_SIZE];
    if (!host || !find_host(bare, host))
        return edo__tls_explain(reason, -EINVAL, "the host must be a name or an IP address");
    if (!out || !transport || !client) return edo__tls_explain_errno(reason, -EINVAL);
    struct edo__tls_session *session =
        edo__tls_session_new(edo__tls_client_settings(client), transport);
    if (session && !(expect_host(session->ssl, bare) && edo__tls_offer_session(session, host)))
        edo__tls_layer.destroy(EDO_STEAL(session));
    return handshake(out, session, SSL_connect, reason);
}

int edo_tls_accept(edo_stream **out, edo_stream *transport, edo_tls_server *server,
                   edo_tls_reason *reason) {
    if (!out || !transport || !server) return edo__tls_explain_errno(reason, -EINVAL);
    struct edo__tls_session *session =
        edo__tls_session_new(edo__tls_server_settings(server), transport);
    return handshake(out, session, SSL_accept, reason);
}
