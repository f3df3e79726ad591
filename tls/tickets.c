/* A server's session tickets. It keeps nothing for a client, only two keys. */
#include "tls/session.h"

#include <assert.h>
#include <openssl/core_names.h>
#include <openssl/rand.h>
#include <string.h>

/* In seconds. A key encrypts for one period, and decrypts for two. */
enum { KEY_PERIOD = 3600, KEY_LIFETIME = 2 * KEY_PERIOD };
/* A ticket holds the client's certificate, and OpenSSL's clients fail on one of 16 KiB. */
enum { MAX_CERTIFICATE_SIZE = 8 << 10 };

/* ---- Keys ---- */

static bool rotate_keys(struct edo__tls_ticket_key keys[static 2], int64_t now) {
    if (!edo__tls_is_valid(keys[0].validity, now) || now >= keys[0].validity.from + KEY_PERIOD) {
        struct edo__tls_ticket_key key;
        if (RAND_priv_bytes((unsigned char *)&key, sizeof key) <= 0) return false;
        key.validity = (struct edo__tls_validity){now, now + KEY_LIFETIME};
        keys[1] = keys[0];
        keys[0] = key;
        OPENSSL_cleanse(&key, sizeof key);
    }
    if (!edo__tls_is_valid(keys[1].validity, now)) OPENSSL_cleanse(&keys[1], sizeof keys[1]);
    return true;
}

/* Copies the key of that name, or with NULL the newest. Gives its age in rotations, or -1. */
static int find_key(struct edo__tls_ticket_key *out, struct edo__tls_settings *settings,
                    const unsigned char *name) {
    int found = -1;
    pthread_mutex_lock(&settings->mutex);
    int64_t now = edo__tls_now(); /* under the lock, or it could lie before the newest key */
    const struct edo__tls_ticket_key *keys = settings->ticket_keys;
    int count = rotate_keys(settings->ticket_keys, now) ? 2 : 0;
    for (int i = 0; i < count && found < 0; i++) {
        if (edo__tls_is_valid(keys[i].validity, now) &&
            (!name || memcmp(name, keys[i].name, sizeof keys[i].name) == 0))
            found = i;
    }
    if (found >= 0) *out = keys[found];
    pthread_mutex_unlock(&settings->mutex);
    assert(name || found <= 0);
    return found;
}

static bool fits_ticket(const SSL *ssl) {
    const X509 *peer = SSL_get0_peer_certificate(ssl);
    return !peer || i2d_X509(peer, NULL) <= MAX_CERTIFICATE_SIZE;
}

/* Gives 0 for no ticket, 1, or 2 if the client is to get a new one. */
static int use_key(SSL *ssl, unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher,
                   EVP_MAC_CTX *mac, int encrypts) {
    const struct edo__tls_session *session = SSL_get_app_data(ssl);
    if (encrypts && (!fits_ticket(ssl) || RAND_bytes(iv, EVP_MAX_IV_LENGTH) <= 0)) return 0;
    struct edo__tls_ticket_key key;
    int age = find_key(&key, session->settings, encrypts ? NULL : name);
    if (age < 0) return 0;
    if (encrypts) memcpy(name, key.name, sizeof key.name);
    const OSSL_PARAM digest[] = {
        OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, (char[]){"SHA256"}, 6), OSSL_PARAM_END};
    bool ready = EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), NULL, key.cipher, iv, encrypts) &&
                 EVP_MAC_init(mac, key.mac, sizeof key.mac, digest);
    OPENSSL_cleanse(&key, sizeof key);
    return ready ? 1 + age : -1;
}

/* ---- What a ticket is good for ---- */

/* OpenSSL resumes a session only in the context that it came from, and would do so for any name. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int bind_to_name(SSL *ssl, int *alert, void *arg) {
    const unsigned char *name = NULL;
    size_t size = 0;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    (void)SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &name, &size);
    return SHA256(name, size, digest) && SSL_set_session_id_context(ssl, digest, sizeof digest);
}

/* A session of TLS 1.2 remembers its name only if that was acknowledged. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int acknowledge_name(SSL *ssl, int *alert, void *arg) {
    return SSL_TLSEXT_ERR_OK;
}

static int fill_ticket(SSL *ssl, void *arg) {
    struct edo__tls_validity validity = edo__tls_validity_of(SSL_get_app_data(ssl));
    return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), &validity, sizeof validity);
}

static SSL_TICKET_RETURN judge_ticket(SSL *ssl, SSL_SESSION *offered, const unsigned char *name,
                                      size_t name_size, SSL_TICKET_STATUS status, void *arg) {
    struct edo__tls_session *session = SSL_get_app_data(ssl);
    void *data = NULL;
    size_t size = 0;
    if (status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW)
        (void)SSL_SESSION_get0_ticket_appdata(offered, &data, &size);
    if (size != sizeof session->inherited) return SSL_TICKET_RETURN_IGNORE_RENEW;
    memcpy(&session->inherited, data, size);
    if (!edo__tls_is_valid(session->inherited, edo__tls_now()))
        return SSL_TICKET_RETURN_IGNORE_RENEW;
    return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

void edo__tls_enable_tickets(SSL_CTX *context) {
    SSL_CTX_clear_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_timeout(context, KEY_LIFETIME);
    SSL_CTX_set_client_hello_cb(context, bind_to_name, NULL);
    SSL_CTX_set_tlsext_servername_callback(context, acknowledge_name);
    SSL_CTX_set_tlsext_ticket_key_evp_cb(context, use_key);
    SSL_CTX_set_session_ticket_cb(context, fill_ticket, judge_ticket, NULL);
}

/* In TLS 1.3 a ticket follows the handshake. A client that only uploads would close with it unread,
 * which resets the connection and cuts the upload. So it waits for bytes that are sent anyway. */
bool edo__tls_queue_ticket(struct edo__tls_session *session) {
    if (session->ticket_queued) return false;
    session->ticket_queued = true;
    SSL *ssl = session->ssl;
    return SSL_is_server(ssl) && !(SSL_get_options(ssl) & SSL_OP_NO_TICKET) && fits_ticket(ssl) &&
           SSL_new_session_ticket(ssl);
}
