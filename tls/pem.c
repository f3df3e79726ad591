/* Reads files through edo, so that they are the node's and hold no worker up, and parses them. */
#include "tls/pem.h"

#include <edo/fs.h>
#include <edo/task.h>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_SIZE = 16 << 20 };
/* Java's clients take a message of 32 KiB, and this leaves room for the rest of the request. */
enum { MAX_NAME_LIST_SIZE = 30 << 10 };

struct source {
    const char *name; /* for reasons */
    const char *text;
    char *content; /* of its file */
    size_t size;
};

static void source_close(struct source *source) {
    if (source->content) explicit_bzero(source->content, source->size);
    free(source->content);
}

#define SOURCE(variable) __attribute__((cleanup(source_close))) struct source variable = {0}

static int source_open(struct source *source, edo_pem pem, const char *role,
                       edo_tls_reason *reason) {
    *source = (struct source){.name = pem.path ? pem.path : role, .text = pem.text};
    if (!pem.text == !pem.path)
        return edo__tls_explain(reason, -EINVAL, "%s needs either a text or a path", role);
    int rc = pem.path ? edo_fs_read(&source->content, &source->size, pem.path, MAX_FILE_SIZE) : 0;
    if (rc < 0)
        return edo__tls_explain(reason, rc, "cannot read %s: %s", pem.path,
                                rc == -EPERM && !edo_task_current() ? "only a task can"
                                                                    : strerrordesc_np(-rc));
    if (pem.path) source->text = source->content;
    return 0;
}

/* OpenSSL would otherwise ask at the terminal. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int no_password(char *buffer, int size, int writing, void *asked) {
    if (asked) *(bool *)asked = true;
    return -1;
}

/* OpenSSL takes an incomplete BEGIN line for a comment. A whole line of dashes is one. */
static bool ends_in_begin_line(const char *text) {
    static const char begin[] = "-----BEGIN ";
    const char *newline = strrchr(text, '\n'), *line = newline ? newline + 1 : text;
    size_t size = strnlen(line, sizeof begin - 1);
    return size > 0 && memcmp(line, begin, size) == 0;
}

/* Adds at least one to the list. A TRUSTED CERTIFICATE keeps the uses that it is limited to. */
static int parse_certificates(STACK_OF(X509) * list, const struct source *source,
                              edo_tls_reason *reason) {
    BIO *input = list ? BIO_new_mem_buf(source->text, -1) : NULL;
    if (!input) return edo__tls_explain_errno(reason, -ENOMEM);
    X509 *next = NULL;
    do {
        next = PEM_read_bio_X509_AUX(input, NULL, no_password, NULL);
    } while (next && sk_X509_push(list, next) > 0);
    X509_free(next);
    BIO_free(input);
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        return edo__tls_explain(reason, -EINVAL, "%s has a damaged certificate: %s", source->name,
                                edo__tls_error_text());
    ERR_clear_error();
    if (ends_in_begin_line(source->text))
        return edo__tls_explain(reason, -EINVAL, "%s is cut short in a BEGIN line", source->name);
    if (sk_X509_num(list) > 0) return 0;
    return edo__tls_explain(reason, -EINVAL, "%s holds no certificate in PEM", source->name);
}

static int parse_key(EVP_PKEY **out, const struct source *source, edo_tls_reason *reason) {
    BIO *input = BIO_new_mem_buf(source->text, -1);
    if (!input) return edo__tls_explain_errno(reason, -ENOMEM);
    bool encrypted = false;
    *out = PEM_read_bio_PrivateKey(input, NULL, no_password, &encrypted);
    BIO_free(input);
    if (*out) return 0;
    return edo__tls_explain(reason, -EINVAL, "%s holds %s", source->name,
                            encrypted ? "an encrypted key" : "no private key in PEM");
}

int edo__tls_identity_load(struct edo__tls_identity *out, const edo_tls_identity *given,
                           SSL_CTX *context, edo_tls_reason *reason) {
    SOURCE(chain);
    SOURCE(key);
    bool separate_key = edo__pem_given(given->key);
    int rc = source_open(&chain, given->certificate, "the certificate", reason);
    if (rc == 0 && separate_key) rc = source_open(&key, given->key, "the key", reason);
    if (rc < 0) return rc;

    EDO__IN_OPENSSL();
    out->intermediates = sk_X509_new_null();
    rc = parse_certificates(out->intermediates, &chain, reason);
    if (rc == 0) rc = parse_key(&out->key, separate_key ? &key : &chain, reason);
    if (rc < 0) return rc;
    out->certificate = sk_X509_shift(out->intermediates);
    ERR_clear_error();
    if (!X509_check_private_key(out->certificate, out->key))
        return edo__tls_explain(reason, -EINVAL, "%s does not go with its key", chain.name);
    if (SSL_CTX_use_cert_and_key(context, out->certificate, out->key, out->intermediates, true))
        return 0;
    return edo__tls_explain(reason, -EINVAL, "cannot use %s: %s", chain.name,
                            edo__tls_error_text());
}

void edo__tls_identity_clear(struct edo__tls_identity *identity) {
    X509_free(identity->certificate);
    sk_X509_pop_free(identity->intermediates, X509_free);
    EVP_PKEY_free(identity->key);
}

static bool has_name(const STACK_OF(X509_NAME) * names, const X509_NAME *name) {
    for (int i = 0; i < sk_X509_NAME_num(names); i++) {
        if (X509_NAME_cmp(sk_X509_NAME_value(names, i), name) == 0) return true;
    }
    return false;
}

/* A client looks for a certificate by its issuer, also one that is trusted by itself. A list that
 * is too long is left empty, which asks for any: part of it would turn good clients away. */
static bool name_authorities(SSL_CTX *context, const STACK_OF(X509) * trusted) {
    STACK_OF(X509_NAME) *names = sk_X509_NAME_new_null();
    if (!names) return false;
    SSL_CTX_set_client_CA_list(context, names);
    for (int i = 0, size = 0; i < sk_X509_num(trusted); i++) {
        X509 *certificate = sk_X509_value(trusted, i);
        const X509_NAME *name = X509_check_ca(certificate) ? X509_get_subject_name(certificate)
                                                           : X509_get_issuer_name(certificate);
        if (X509_check_trust(certificate, X509_TRUST_SSL_CLIENT, 0) == X509_TRUST_REJECTED ||
            has_name(names, name))
            continue;
        size += 2 + i2d_X509_NAME(name, NULL);
        if (size > MAX_NAME_LIST_SIZE) {
            SSL_CTX_set_client_CA_list(context, NULL);
            break;
        }
        X509_NAME *copy = X509_NAME_dup(name);
        if (copy && sk_X509_NAME_push(names, copy) > 0) continue;
        X509_NAME_free(copy);
        return false;
    }
    return true;
}

int edo__tls_trust(SSL_CTX *context, edo_pem pem, bool of_clients, edo_tls_reason *reason) {
    SOURCE(source);
    int rc = source_open(&source, pem, "the trust", reason);
    if (rc < 0) return rc;

    EDO__IN_OPENSSL();
    STACK_OF(X509) *list = sk_X509_new_null();
    X509_STORE *store = SSL_CTX_get_cert_store(context);
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN); /* they need not be roots */
    rc = parse_certificates(list, &source, reason);
    for (int i = 0; rc == 0 && i < sk_X509_num(list); i++) {
        if (!X509_STORE_add_cert(store, sk_X509_value(list, i)))
            rc = edo__tls_explain_errno(reason, -ENOMEM);
    }
    if (rc == 0 && of_clients && !name_authorities(context, list))
        rc = edo__tls_explain_errno(reason, -ENOMEM);
    sk_X509_pop_free(list, X509_free);
    return rc;
}
