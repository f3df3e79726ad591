/* Turns options into an OpenSSL context. */
#include "tls/settings.h"

#include "tls/bio.h"

#include <assert.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_IDENTITIES = 1 << 16 };

struct edo_tls_server {
    atomic_uint refs;
    pthread_mutex_t mutex;              /* guards the pointer */
    struct edo__tls_settings *settings; /* referenced */
};

static struct edo__tls_settings *settings_ref(struct edo__tls_settings *settings) {
    /* Relaxed: the caller has a reference already. */
    if (settings) atomic_fetch_add_explicit(&settings->refs, 1, memory_order_relaxed);
    return settings;
}

void edo__tls_settings_unref(struct edo__tls_settings *settings) {
    /* Acquire and release: every holder's accesses come before the free. */
    if (!settings || atomic_fetch_sub_explicit(&settings->refs, 1, memory_order_acq_rel) > 1)
        return;
    EDO__IN_OPENSSL();
    for (size_t i = 0; i < settings->identity_count; i++)
        edo__tls_identity_clear(&settings->identities[i]);
    OPENSSL_cleanse(settings->ticket_keys, sizeof settings->ticket_keys);
    edo__tls_cache_clear(&settings->cache);
    pthread_mutex_destroy(&settings->mutex);
    SSL_CTX_free(settings->context);
    BIO_meth_free(settings->bio_method);
    free(settings);
}

static int check_reserved(const uint64_t *reserved, size_t size, edo_tls_reason *reason) {
    static const uint64_t zeros[8];
    assert(size <= sizeof zeros);
    if (memcmp(reserved, zeros, size) == 0) return 0;
    return edo__tls_explain(reason, -EINVAL, "the reserved words must be zero");
}

#define CHECK_RESERVED(options, reason) \
    check_reserved((options)->reserved, sizeof(options)->reserved, reason)

static struct edo__tls_settings *settings_new(const SSL_METHOD *method, size_t identity_count,
                                              bool tls13_only) {
    EDO__IN_OPENSSL();
    struct edo__tls_settings *settings =
        calloc(1, sizeof *settings + identity_count * sizeof *settings->identities);
    if (!settings) return NULL;
    atomic_init(&settings->refs, 1);
    settings->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    settings->identity_count = identity_count;
    settings->bio_method = edo__tls_bio_method();
    SSL_CTX *context = settings->context = SSL_CTX_new(method);
    if (!settings->bio_method || !context) {
        edo__tls_settings_unref(settings);
        return NULL;
    }
    int oldest = tls13_only ? TLS1_3_VERSION : TLS1_2_VERSION;
    if (SSL_CTX_get_min_proto_version(context) < oldest) /* the system may ask for more */
        SSL_CTX_set_min_proto_version(context, oldest);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0); /* see edo__tls_queue_ticket() */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    return settings;
}

static int list_protocols(struct edo__tls_settings *settings, const char *const *protocols,
                          edo_tls_reason *reason) {
    for (; protocols && *protocols; protocols++) {
        size_t size = strlen(*protocols);
        if (size == 0 || size > UINT8_MAX ||
            size >= sizeof settings->protocols - settings->protocols_size)
            return edo__tls_explain(reason, -EINVAL,
                                    "a protocol takes 1 to 255 bytes, and all of them under %d",
                                    EDO__TLS_PROTOCOLS_SIZE);
        settings->protocols[settings->protocols_size++] = (unsigned char)size;
        memcpy(settings->protocols + settings->protocols_size, *protocols, size);
        settings->protocols_size += (unsigned)size;
    }
    return 0;
}

/* ---- Clients ---- */

static int finish_client(const struct edo__tls_settings *settings,
                         const edo_tls_client_options *options, edo_tls_reason *reason) {
    EDO__IN_OPENSSL();
    SSL_CTX *context = settings->context;
    SSL_CTX_set_verify(context, options->insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, NULL);
    if (!options->no_resumption) edo__tls_enable_cache(context);
    bool by_system = !options->insecure && !edo__pem_given(options->trust);
    if ((by_system && !SSL_CTX_set_default_verify_paths(context)) ||
        SSL_CTX_set_alpn_protos(context, settings->protocols, settings->protocols_size) != 0)
        return edo__tls_explain_errno(reason, -ENOMEM);
    return 0;
}

int edo_tls_client_new(edo_tls_client **out, const edo_tls_client_options *options,
                       edo_tls_reason *reason) {
    static const edo_tls_client_options defaults;
    if (!options) options = &defaults;
    if (!out) return edo__tls_explain_errno(reason, -EINVAL);
    if (CHECK_RESERVED(options, reason) < 0) return -EINVAL;
    if (CHECK_RESERVED(&options->identity, reason) < 0) return -EINVAL;
    if (options->insecure && edo__pem_given(options->trust))
        return edo__tls_explain(reason, -EINVAL, "an insecure client would ignore its trust");
    const edo_tls_identity *identity = &options->identity;
    bool has_identity = edo__pem_given(identity->certificate) || edo__pem_given(identity->key);
    struct edo__tls_settings *settings =
        settings_new(TLS_client_method(), has_identity, options->tls13_only);
    if (!settings) return edo__tls_explain_errno(reason, -ENOMEM);

    int rc = list_protocols(settings, options->protocols, reason);
    if (rc == 0 && has_identity)
        rc = edo__tls_identity_load(settings->identities, identity, settings->context, reason);
    if (rc == 0 && edo__pem_given(options->trust))
        rc = edo__tls_trust(settings->context, options->trust, false, reason);
    if (rc == 0) rc = finish_client(settings, options, reason);
    if (rc == 0)
        *out = (edo_tls_client *)settings;
    else
        edo__tls_settings_unref(settings);
    return rc;
}

struct edo__tls_settings *edo__tls_client_settings(edo_tls_client *client) {
    return settings_ref((struct edo__tls_settings *)client);
}

edo_tls_client *edo_tls_client_ref(edo_tls_client *client) {
    return (edo_tls_client *)edo__tls_client_settings(client);
}

void edo_tls_client_unref(edo_tls_client *client) {
    edo__tls_settings_unref((struct edo__tls_settings *)client);
}

/* ---- Servers ---- */

/* In TLS 1.2 the cipher says what kind of key signs. */
static bool shares_cipher_for(const SSL *ssl, const EVP_PKEY *key) {
    int kind =
        EVP_PKEY_is_a(key, "RSA") || EVP_PKEY_is_a(key, "RSA-PSS") ? NID_auth_rsa : NID_auth_ecdsa;
    const STACK_OF(SSL_CIPHER) *offered = SSL_get_client_ciphers(ssl), *own = SSL_get_ciphers(ssl);
    for (int i = 0; i < sk_SSL_CIPHER_num(offered); i++) {
        const SSL_CIPHER *cipher = sk_SSL_CIPHER_value(offered, i);
        /* Without DH parameters, which edo does not set, that exchange is never agreed on. */
        int exchange = SSL_CIPHER_get_kx_nid(cipher);
        if (SSL_CIPHER_get_auth_nid(cipher) != kind ||
            (exchange != NID_kx_ecdhe && exchange != NID_kx_rsa))
            continue;
        for (int j = 0; j < sk_SSL_CIPHER_num(own); j++) {
            if (sk_SSL_CIPHER_value(own, j) == cipher) return true;
        }
    }
    return false;
}

/* Whether the client can verify a signature by its key. Who signed the chain is for the client
 * to judge. For TLS 1.3, OpenSSL gives the answer under the flag of the certificate's signature. */
static bool can_use(SSL *ssl, const struct edo__tls_identity *identity) {
    int found = SSL_check_chain(ssl, identity->certificate, identity->key, NULL);
    if (SSL_version(ssl) >= TLS1_3_VERSION) return found & CERT_PKEY_EE_SIGNATURE;
    return found & CERT_PKEY_SIGN && found & CERT_PKEY_EE_PARAM &&
           shares_cipher_for(ssl, identity->key);
}

/* Of the identities that match name, or of all if it is NULL: the first that the client can use,
 * else the first. NULL if none matches. */
static const struct edo__tls_identity *identity_for(const struct edo__tls_settings *settings,
                                                    SSL *ssl, const char *name) {
    const struct edo__tls_identity *first = NULL;
    for (size_t i = 0; i < settings->identity_count; i++) {
        const struct edo__tls_identity *identity = &settings->identities[i];
        if (name && X509_check_host(identity->certificate, name, 0, EDO__TLS_HOST_RULES, NULL) != 1)
            continue;
        if (can_use(ssl, identity)) return identity;
        if (!first) first = identity;
    }
    return first;
}

static int choose_identity(SSL *ssl, void *settings) {
    const struct edo__tls_identity *chosen =
        identity_for(settings, ssl, SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name));
    if (!chosen) chosen = identity_for(settings, ssl, NULL);
    if (!chosen) return false;
    SSL_certs_clear(ssl);
    return SSL_use_cert_and_key(ssl, chosen->certificate, chosen->key, chosen->intermediates, true);
}

static int choose_protocol(SSL *ssl, const unsigned char **out, unsigned char *size,
                           const unsigned char *offer, unsigned offer_size, void *arg) {
    const struct edo__tls_settings *settings = arg;
    int found = SSL_select_next_proto((unsigned char **)out, size, settings->protocols,
                                      settings->protocols_size, offer, offer_size);
    return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static void finish_server(struct edo__tls_settings *settings,
                          const edo_tls_server_options *options) {
    SSL_CTX *context = settings->context;
    if (settings->identity_count > 1) SSL_CTX_set_cert_cb(context, choose_identity, settings);
    if (settings->protocols_size) SSL_CTX_set_alpn_select_cb(context, choose_protocol, settings);
    if (!options->no_resumption) edo__tls_enable_tickets(context);
    int required = options->client_optional ? 0 : SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
    if (edo__pem_given(options->client_trust))
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | required, NULL);
}

static int check_server(const edo_tls_server_options *options, edo_tls_reason *reason) {
    if (!options || !options->identities || options->identity_count == 0 ||
        options->identity_count > MAX_IDENTITIES)
        return edo__tls_explain(reason, -EINVAL, "a server needs 1 to %d identities",
                                MAX_IDENTITIES);
    if (options->client_optional && !edo__pem_given(options->client_trust))
        return edo__tls_explain(reason, -EINVAL, "client_optional needs client_trust");
    for (size_t i = 0; i < options->identity_count; i++) {
        if (CHECK_RESERVED(&options->identities[i], reason) < 0) return -EINVAL;
    }
    return CHECK_RESERVED(options, reason);
}

static int load_server(struct edo__tls_settings **out, const edo_tls_server_options *options,
                       edo_tls_reason *reason) {
    if (check_server(options, reason) < 0 || !options) return -EINVAL;
    struct edo__tls_settings *settings =
        settings_new(TLS_server_method(), options->identity_count, options->tls13_only);
    if (!settings) return edo__tls_explain_errno(reason, -ENOMEM);

    int rc = list_protocols(settings, options->protocols, reason);
    for (size_t i = 0; rc == 0 && i < options->identity_count; i++)
        rc = edo__tls_identity_load(&settings->identities[i], &options->identities[i],
                                    settings->context, reason);
    if (rc == 0 && edo__pem_given(options->client_trust))
        rc = edo__tls_trust(settings->context, options->client_trust, true, reason);
    if (rc < 0) {
        edo__tls_settings_unref(settings);
        return rc;
    }
    finish_server(settings, options);
    *out = settings;
    return 0;
}

int edo_tls_server_new(edo_tls_server **out, const edo_tls_server_options *options,
                       edo_tls_reason *reason) {
    if (!out) return edo__tls_explain_errno(reason, -EINVAL);
    struct edo__tls_settings *settings = NULL;
    int rc = load_server(&settings, options, reason);
    if (rc < 0) return rc;
    EDO__IN_OPENSSL();
    edo_tls_server *server = malloc(sizeof *server);
    if (!server) {
        edo__tls_settings_unref(settings);
        return edo__tls_explain_errno(reason, -ENOMEM);
    }
    *server = (edo_tls_server){1, PTHREAD_MUTEX_INITIALIZER, settings};
    *out = server;
    return 0;
}

int edo_tls_server_reload(edo_tls_server *server, const edo_tls_server_options *options,
                          edo_tls_reason *reason) {
    if (!server) return edo__tls_explain_errno(reason, -EINVAL);
    struct edo__tls_settings *settings = NULL;
    int rc = load_server(&settings, options, reason);
    if (rc < 0) return rc;
    EDO__IN_OPENSSL();
    pthread_mutex_lock(&server->mutex);
    struct edo__tls_settings *old = server->settings;
    server->settings = settings;
    pthread_mutex_unlock(&server->mutex);
    edo__tls_settings_unref(old);
    return 0;
}

struct edo__tls_settings *edo__tls_server_settings(edo_tls_server *server) {
    if (!server) return NULL;
    EDO__IN_OPENSSL();
    pthread_mutex_lock(&server->mutex);
    assert(server->settings);
    struct edo__tls_settings *settings = settings_ref(server->settings);
    pthread_mutex_unlock(&server->mutex);
    return settings;
}

edo_tls_server *edo_tls_server_ref(edo_tls_server *server) {
    /* Relaxed: the caller has a reference already. */
    if (server) atomic_fetch_add_explicit(&server->refs, 1, memory_order_relaxed);
    return server;
}

void edo_tls_server_unref(edo_tls_server *server) {
    /* Acquire and release: every holder's accesses come before the free. */
    if (!server || atomic_fetch_sub_explicit(&server->refs, 1, memory_order_acq_rel) > 1) return;
    EDO__IN_OPENSSL();
    edo__tls_settings_unref(server->settings);
    pthread_mutex_destroy(&server->mutex);
    free(server);
}
