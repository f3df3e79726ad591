/* One connection's state, and the codec that makes a stream of it. */
#ifndef EDO_TLS_SESSION_H
#define EDO_TLS_SESSION_H

#include "tls/bio.h"
#include "tls/settings.h"

/* Written once, and read by any thread. */
struct edo__tls_failure {
    edo_tls_reason reason;
    atomic_bool known;
};

struct edo__tls_session {
    SSL *ssl;
    struct edo__tls_settings *settings; /* referenced */
    struct edo__tls_bio bio;
    int error;      /* the fatal error from OpenSSL, or 0 */
    int last_alert; /* the last that the peer sent, other than close_notify; or 0 */
    bool close_notify_queued;
    bool only_close_notify_left; /* all data had been sent when it was queued */
    bool keeps_up;               /* the transport has taken a full record, and all since, at once */
    bool transport_shut;
    bool closed; /* edo discards the input from then on */

    char *host;                         /* a client's key in the cache */
    int64_t verified_at;                /* the time by which the handshake judges certificates */
    struct edo__tls_validity inherited; /* from the session that was offered */
    bool ticket_queued;

    edo_tls_info info; /* written by the handshake, and read by any thread */
    char *texts;       /* that info points into */
    struct edo__tls_failure tls_failure, transport_failure;
};

extern const edo_layer edo__tls_layer;

/* NULL without memory. It takes over the reference to settings, and takes none to transport. */
struct edo__tls_session *edo__tls_session_new(struct edo__tls_settings *settings,
                                              edo_stream *transport);
/* Once the peer has been verified, or its session resumed. */
struct edo__tls_validity edo__tls_validity_of(const struct edo__tls_session *session);
/* Why the call to OpenSSL just made has failed: 0 for a close_notify, -EAGAIN or an error. */
int edo__tls_diagnose(struct edo__tls_session *session);
/* Why TLS has failed, else why the transport has, else "". Any thread may call. */
const char *edo__tls_failure_text(const struct edo__tls_session *session);

#endif
