/* Session resumption: the server's ticket keys (tickets.c) and the client's cache (cache.c).
 *
 * Both belong to one set of settings, so no session outlives the trust and the policy under which
 * its peer was verified. */
#ifndef EDO_TLS_RESUMPTION_H
#define EDO_TLS_RESUMPTION_H

#include "tls/openssl.h"

#include <edo/time.h>

struct edo__tls_session;

/* When the verdict of a full handshake holds, in seconds of edo_wall_clock. Resumed sessions
 * inherit it, so a chain of them cannot extend it. */
struct edo__tls_validity {
    int64_t from, until;
};

static inline int64_t edo__tls_now(void) {
    return edo_wall_clock() / EDO_SEC(1);
}

static inline bool edo__tls_is_valid(struct edo__tls_validity validity, int64_t now) {
    return validity.from <= now && now < validity.until;
}

/* ---- Servers ---- */

struct edo__tls_ticket_key {
    unsigned char name[16], cipher[32], mac[32];
    struct edo__tls_validity validity; /* for decrypting; all 0 if there is no key */
};

void edo__tls_enable_tickets(SSL_CTX *context);
/* Has the next write or handshake call send the session's TLS 1.3 ticket, if it is still due. */
bool edo__tls_queue_ticket(struct edo__tls_session *session);

/* ---- Clients ---- */

enum { EDO__TLS_CACHE_SIZE = 256 };

struct edo__tls_cache {
    struct edo__tls_cached *entries[EDO__TLS_CACHE_SIZE]; /* the oldest first */
    size_t count;
};

void edo__tls_enable_cache(SSL_CTX *context);
void edo__tls_cache_clear(struct edo__tls_cache *cache);
/* Before a handshake with host, as the program wrote it: offers a cached session, if there is one.
 * False without memory. */
bool edo__tls_offer_session(struct edo__tls_session *session, const char *host);
/* After it: puts back a session that may be used again. */
void edo__tls_return_session(struct edo__tls_session *session);

#endif
