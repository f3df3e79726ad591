/* A client's sessions. An offer takes one out, since a ticket that is used twice lets an onlooker
 * link the connections. */
#include "tls/session.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PER_HOST = 16 };

struct edo__tls_cached {
    SSL_SESSION *state;
    struct edo__tls_validity validity;
    char host[];
};

static void entry_free(struct edo__tls_cached *entry) {
    if (entry) SSL_SESSION_free(entry->state);
    free(entry);
}

void edo__tls_cache_clear(struct edo__tls_cache *cache) {
    while (cache->count > 0) entry_free(cache->entries[--cache->count]);
}

static struct edo__tls_cached *take_at(struct edo__tls_cache *cache, size_t index) {
    assert(index < cache->count);
    struct edo__tls_cached *entry = cache->entries[index];
    cache->count--;
    for (size_t i = index; i < cache->count; i++) cache->entries[i] = cache->entries[i + 1];
    return entry;
}

/* Takes out the host's newest entry but `skip`, if it has that many. */
static struct edo__tls_cached *take(struct edo__tls_cache *cache, const char *host, size_t skip) {
    for (size_t i = cache->count; i-- > 0;) {
        if (strcmp(cache->entries[i]->host, host) == 0 && skip-- == 0) return take_at(cache, i);
    }
    return NULL;
}

/* It stores a copy: OpenSSL spoils the original if its connection ends with no close_notify. */
static int store(SSL *ssl, SSL_SESSION *state) {
    const struct edo__tls_session *session = SSL_get_app_data(ssl);
    assert(session->host);
    size_t size = strlen(session->host) + 1;
    struct edo__tls_cached *entry = malloc(sizeof *entry + size);
    if (entry) entry->state = SSL_SESSION_dup(state);
    if (!entry || !entry->state) {
        entry_free(entry);
        return false;
    }
    entry->validity = edo__tls_validity_of(session);
    memcpy(entry->host, session->host, size);

    struct edo__tls_cache *cache = &session->settings->cache;
    pthread_mutex_lock(&session->settings->mutex);
    struct edo__tls_cached *evicted = take(cache, entry->host, MAX_PER_HOST - 1);
    if (cache->count == EDO__TLS_CACHE_SIZE) evicted = take_at(cache, 0);
    cache->entries[cache->count++] = entry;
    pthread_mutex_unlock(&session->settings->mutex);
    entry_free(evicted);
    return false; /* `state` is still the caller's */
}

void edo__tls_enable_cache(SSL_CTX *context) {
    SSL_CTX_clear_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL |
                                                SSL_SESS_CACHE_NO_AUTO_CLEAR);
    SSL_CTX_sess_set_new_cb(context, store);
}

/* OpenSSL itself leaves out a ticket that is past the lifetime which its server gave it. */
bool edo__tls_offer_session(struct edo__tls_session *session, const char *host) {
    int64_t now = edo__tls_now();
    EDO__IN_OPENSSL();
    assert(!session->host);
    session->host = strdup(host);
    if (!session->host) return false;
    pthread_mutex_lock(&session->settings->mutex);
    struct edo__tls_cached *entry = take(&session->settings->cache, host, 0);
    pthread_mutex_unlock(&session->settings->mutex);
    if (entry && edo__tls_is_valid(entry->validity, now) &&
        SSL_set_session(session->ssl, entry->state))
        session->inherited = entry->validity;
    entry_free(entry);
    return true;
}

/* A server of TLS 1.2 need not send a new ticket, and OpenSSL does not tell of one. */
void edo__tls_return_session(struct edo__tls_session *session) {
    EDO__IN_OPENSSL();
    SSL *ssl = session->ssl;
    if (SSL_session_reused(ssl) && SSL_version(ssl) < TLS1_3_VERSION)
        (void)store(ssl, SSL_get_session(ssl));
}
