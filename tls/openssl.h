/* What surrounds each use of OpenSSL, and what else depends on the backend. */
#ifndef EDO_TLS_OPENSSL_H
#define EDO_TLS_OPENSSL_H

#include <edo/tls.h>

#include <openssl/ssl.h>

/* For the rest of a block, which must not wait: the error queue belongs to the thread. The queue is
 * empty at both ends. In a simulated run, OpenSSL's own files are the host's, so that no task
 * sleeps or crashes with a lock that all nodes share, and strict mode lets its reads pass. */
#define EDO__IN_OPENSSL()                                                                \
    __attribute__((cleanup(edo__tls_leave), unused)) const struct edo__tls_scope scope = \
        edo__tls_enter()

struct edo__tls_scope {
    bool was_allowed, was_on_host;
};

/* Each backend's file defines these. */
struct edo__tls_scope edo__tls_enter(void);
void edo__tls_leave(const struct edo__tls_scope *scope);

enum { EDO__TLS_BLOCK_SIZE = 66 << 10 }; /* four full records */

/* These two as well. They are malloc and free for that size. */
char *edo__tls_take_block(void);
void edo__tls_give_block(char *block);

/* Stores the text, if there is a place for it, and gives error. */
__attribute__((format(printf, 3, 4))) int edo__tls_explain(edo_tls_reason *reason, int error,
                                                           const char *format, ...);
/* The same with the error's own text, for an error; other results just pass. */
int edo__tls_explain_errno(edo_tls_reason *reason, int result);
/* The same with the name of an alert that the peer has sent. */
int edo__tls_explain_alert(edo_tls_reason *reason, int error, int alert);
/* The text of the oldest error in OpenSSL's queue. */
const char *edo__tls_error_text(void);

#endif
