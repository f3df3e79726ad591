/* Reads and writes records. edo makes these calls one at a time, and none of them waits. */
#include "tls/session.h"

#include <assert.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <time.h>

/* Bounds how long a call keeps the other direction and the worker's other tasks waiting. */
enum { RECORD_SIZE = SSL3_RT_MAX_PLAIN_LENGTH, MAX_TRANSFER = 4 * RECORD_SIZE };

enum { MAX_OVERHEAD = 4 * (SSL3_RT_HEADER_LENGTH + SSL3_RT_SEND_MAX_ENCRYPTED_OVERHEAD) };
enum { DAY = 24 * 3600 };

static void destroy(void *codec) {
    struct edo__tls_session *session = codec;
    EDO__IN_OPENSSL();
    SSL_free(session->ssl);
    edo__tls_settings_unref(session->settings);
    edo__tls_bio_clear(&session->bio);
    free(session->host);
    free(session->texts);
    free(session);
}

/* OpenSSL ignores a warning alert, which may be all that a peer sends before it closes. */
static void note_alert(const SSL *ssl, int event, int value) {
    struct edo__tls_session *session = SSL_get_app_data(ssl);
    int alert = value & UINT8_MAX;
    if (event == SSL_CB_READ_ALERT && alert != SSL_AD_CLOSE_NOTIFY) session->last_alert = alert;
}

struct edo__tls_session *edo__tls_session_new(struct edo__tls_settings *settings,
                                              edo_stream *transport) {
    EDO__IN_OPENSSL();
    struct edo__tls_session *session = calloc(1, sizeof *session);
    if (!session) {
        edo__tls_settings_unref(settings);
        return NULL;
    }
    session->settings = settings;
    session->bio.transport = transport;
    session->ssl = SSL_new(settings->context);
    BIO *handle = session->ssl && SSL_set_app_data(session->ssl, session)
                      ? BIO_new(settings->bio_method)
                      : NULL;
    if (!handle) {
        destroy(session);
        return NULL;
    }
    SSL_set_info_callback(session->ssl, note_alert);
    BIO_set_data(handle, &session->bio);
    BIO_set_init(handle, true);
    SSL_set_bio(session->ssl, handle, handle);
    return session;
}

/* A day, or until a certificate in the peer's chain expires. */
struct edo__tls_validity edo__tls_validity_of(const struct edo__tls_session *session) {
    if (SSL_session_reused(session->ssl)) return session->inherited;
    struct edo__tls_validity validity = {session->verified_at, session->verified_at + DAY};
    const STACK_OF(X509) *chain = SSL_get0_verified_chain(session->ssl);
    for (int i = 0; i < sk_X509_num(chain); i++) {
        struct tm date;
        const ASN1_TIME *expiry = X509_get0_notAfter(sk_X509_value(chain, i));
        int64_t until = ASN1_TIME_to_tm(expiry, &date) ? timegm(&date) : 0;
        if (until < validity.until) validity.until = until;
    }
    return validity;
}

/* ---- Failures ---- */

static int record_failure(struct edo__tls_failure *failure, int error,
                          const edo_tls_reason *reason) {
    /* Relaxed: only the codec's calls write it. */
    if (atomic_load_explicit(&failure->known, memory_order_relaxed)) return error;
    assert(error < 0);
    failure->reason = *reason;
    /* Release: publishes the reason. Pairs with edo__tls_failure_text(). */
    atomic_store_explicit(&failure->known, true, memory_order_release);
    return error;
}

const char *edo__tls_failure_text(const struct edo__tls_session *session) {
    /* Acquire, twice: pairs with record_failure(). */
    if (atomic_load_explicit(&session->tls_failure.known, memory_order_acquire))
        return session->tls_failure.reason.text;
    bool failed = atomic_load_explicit(&session->transport_failure.known, memory_order_acquire);
    return failed ? session->transport_failure.reason.text : "";
}

/* Returns result, and records it as the transport's failure if it is an error. */
static int note_transport_result(struct edo__tls_session *session, int result) {
    if (result >= 0 || result == -EAGAIN) return result;
    edo_tls_reason reason;
    return record_failure(&session->transport_failure, edo__tls_explain_errno(&reason, result),
                          &reason);
}

static int explain_rejection(const SSL *ssl, edo_tls_reason *reason) {
    long verdict = SSL_get_verify_result(ssl);
    bool by_time =
        verdict == X509_V_ERR_CERT_HAS_EXPIRED || verdict == X509_V_ERR_CERT_NOT_YET_VALID;
    return edo__tls_explain(reason, by_time ? -EKEYEXPIRED : -EKEYREJECTED,
                            "the peer's certificate is refused: %s",
                            X509_verify_cert_error_string(verdict));
}

static int explain_failure(const SSL *ssl, edo_tls_reason *reason) {
    unsigned long last = ERR_peek_last_error();
    int code = ERR_GET_LIB(last) == ERR_LIB_SSL ? ERR_GET_REASON(last) : 0;
    if (code == SSL_R_CERTIFICATE_VERIFY_FAILED) return explain_rejection(ssl, reason);
    if (code == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE)
        return edo__tls_explain(reason, -EKEYREJECTED, "the peer showed no certificate");
    if (code == ERR_R_MALLOC_FAILURE) return edo__tls_explain_errno(reason, -ENOMEM);
    if (code >= SSL_AD_REASON_OFFSET && code <= SSL_AD_REASON_OFFSET + UINT8_MAX)
        return edo__tls_explain_alert(reason, -EPROTO, code - SSL_AD_REASON_OFFSET);
    return edo__tls_explain(reason, -EPROTO, "TLS failed: %s", edo__tls_error_text());
}

int edo__tls_diagnose(struct edo__tls_session *session) {
    int kind = SSL_get_error(session->ssl, 0);
    if (kind == SSL_ERROR_ZERO_RETURN) return 0;
    int lost = session->bio.receive_error;
    if (kind == SSL_ERROR_WANT_READ) return lost ? note_transport_result(session, lost) : -EAGAIN;
    edo_tls_reason reason;
    session->error = explain_failure(session->ssl, &reason);
    return record_failure(&session->tls_failure, session->error, &reason);
}

/* ---- The codec ---- */

/* OpenSSL does not read ahead, so what else it may hold is part of a record. */
static bool has_input(const struct edo__tls_session *session) {
    return session->bio.input.bytes || SSL_pending(session->ssl) > 0;
}

static ssize_t receive(struct edo__tls_session *session, void *buffer, size_t size,
                       int (*call)(SSL *, void *, size_t, size_t *)) {
    if (session->error) return session->error;
    session->bio.reads = 0;
    if (!has_input(session) && !edo__tls_bio_fill(&session->bio) && !session->bio.receive_error &&
        !(SSL_get_shutdown(session->ssl) & SSL_RECEIVED_SHUTDOWN))
        return -EAGAIN;
    EDO__IN_OPENSSL();
    size_t got = 0;
    return call(session->ssl, buffer, size, &got) ? (ssize_t)got : edo__tls_diagnose(session);
}

/* OpenSSL gives one record at most. An end or an error after the first comes again at the next
 * call. */
static ssize_t read_some(void *codec, void *buffer, size_t size) {
    size_t done = 0;
    do {
        ssize_t got = receive(codec, (char *)buffer + done, size - done, SSL_read_ex);
        if (got <= 0) return done > 0 ? (ssize_t)done : got;
        done += (size_t)got;
    } while (done < size && done < MAX_TRANSFER && has_input(codec));
    return (ssize_t)done;
}

static bool readable(void *codec) {
    char byte = 0;
    return receive(codec, &byte, 1, SSL_peek_ex) != -EAGAIN;
}

/* A peer that refuses us sends an alert and closes, so a writer meets the reset first. Gives the
 * error of an alert that is next to be read, and else `result`. */
static int explain_send_result(struct edo__tls_session *session, int result) {
    if (result >= 0 || result == -EAGAIN) return result;
    (void)note_transport_result(session, result);
    if (!session->closed) (void)readable(session);
    return session->error ? session->error : result;
}

/* A peer that has read all and closed would not have noticed TCP's FIN either, so it is no failure
 * if only close_notify cannot be sent. */
static int flush(void *codec) {
    struct edo__tls_session *session = codec;
    int rc = edo__tls_bio_flush(&session->bio);
    if (rc == 0 && session->close_notify_queued && !session->transport_shut) {
        session->transport_shut = true;
        (void)edo_stream_shutdown(session->bio.transport);
    }
    if (!session->only_close_notify_left || rc == 0 || rc == -EAGAIN)
        return explain_send_result(session, rc);
    if (!session->closed) (void)readable(session);
    return session->error;
}

static int make_records(struct edo__tls_session *session, const char *bytes, size_t size) {
    assert(!session->bio.output.bytes);
    assert(!session->close_notify_queued);
    assert(size <= MAX_TRANSFER);
    EDO__IN_OPENSSL();
    (void)edo__tls_queue_ticket(session);
    if (size > RECORD_SIZE) edo__tls_bio_reserve(&session->bio, size + MAX_OVERHEAD);
    size_t taken = 0;
    if (SSL_write_ex(session->ssl, bytes, size, &taken)) return 0;
    (void)edo__tls_diagnose(session);
    if (!session->error) session->error = -EPROTO;
    return session->error;
}

/* What is encrypted must be sent, so records are made only while no output is left, and for a
 * transport that was full only one. */
static ssize_t write_some(void *codec, const void *data, size_t size) {
    struct edo__tls_session *session = codec;
    int rc = session->error                 ? session->error
             : session->close_notify_queued ? -EPIPE
                                            : flush(session);
    size_t done = 0;
    while (rc == 0 && done < size && done < MAX_TRANSFER) {
        size_t limit = session->keeps_up ? MAX_TRANSFER - done : RECORD_SIZE;
        size_t part = size - done < limit ? size - done : limit;
        rc = make_records(session, (const char *)data + done, part);
        if (rc == 0) rc = flush(session);
        if (rc == 0 || rc == -EAGAIN) done += part;
        session->keeps_up = rc == 0 && (session->keeps_up || part == RECORD_SIZE);
    }
    return done > 0 ? (ssize_t)done : rc;
}

static int queue_close_notify(void *codec) {
    struct edo__tls_session *session = codec;
    if (!session->close_notify_queued) (void)readable(session); /* a refusal may have come */
    if (session->error || session->close_notify_queued) return session->error;
    int rc = flush(session);
    if (rc < 0 && rc != -EAGAIN) return rc;
    EDO__IN_OPENSSL();
    assert(!session->transport_shut);
    session->close_notify_queued = true;
    session->only_close_notify_left = rc == 0;
    if (edo__tls_queue_ticket(session)) (void)SSL_do_handshake(session->ssl);
    (void)SSL_shutdown(session->ssl);
    return 0;
}

static void close_session(void *codec) {
    (void)queue_close_notify(codec);
    ((struct edo__tls_session *)codec)->closed = true;
}

const edo_layer edo__tls_layer = {
    .read = read_some,
    .readable = readable,
    .write = write_some,
    .flush = flush,
    .shutdown = queue_close_notify,
    .close = close_session,
    .destroy = destroy,
};

int edo_tls_describe(edo_stream *stream, edo_tls_info *out) {
    struct edo__tls_session *session = edo_stream_codec(stream, &edo__tls_layer);
    if (!session || !out) return -EINVAL;
    *out = session->info;
    out->failure = edo__tls_failure_text(session);
    return 0;
}
