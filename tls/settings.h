/* Settings. An edo_tls_client is one set of them, and an edo_tls_server points to its newest. */
#ifndef EDO_TLS_SETTINGS_H
#define EDO_TLS_SETTINGS_H

#include "tls/pem.h"
#include "tls/resumption.h"

#include <pthread.h>
#include <stdatomic.h>

enum { EDO__TLS_PROTOCOLS_SIZE = 1024 };

/* As browsers match a name: among the alternative names only, and a star is one whole label. */
#define EDO__TLS_HOST_RULES \
    (X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT)

struct edo__tls_settings {
    atomic_uint refs;
    SSL_CTX *context;
    BIO_METHOD *bio_method;
    unsigned char
        protocols[EDO__TLS_PROTOCOLS_SIZE]; /* each after its length, as ALPN sends them */
    unsigned protocols_size;

    pthread_mutex_t mutex;                     /* guards these two; the rest never changes */
    struct edo__tls_ticket_key ticket_keys[2]; /* the newest first */
    struct edo__tls_cache cache;

    size_t identity_count;
    struct edo__tls_identity identities[];
};

/* Both give a new reference, or NULL for NULL. */
struct edo__tls_settings *edo__tls_client_settings(edo_tls_client *client);
struct edo__tls_settings *edo__tls_server_settings(edo_tls_server *server);
void edo__tls_settings_unref(struct edo__tls_settings *settings);

#endif
