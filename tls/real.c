/* Entering OpenSSL, and memory for records, in production. */
#include "tls/openssl.h"

#include <openssl/err.h>
#include <pthread.h>
#include <stdlib.h>

struct edo__tls_scope edo__tls_enter(void) {
    if (ERR_peek_error()) ERR_clear_error();
    return (struct edo__tls_scope){0};
}

void edo__tls_leave(const struct edo__tls_scope *scope) {
    if (ERR_peek_error()) ERR_clear_error();
}

/* Each thread keeps one block. With two coming and going at the top of its heap, glibc would shrink
 * and grow that for every transfer. */
static pthread_key_t spare;
static bool has_key;

__attribute__((constructor)) static void make_key(void) {
    has_key = pthread_key_create(&spare, free) == 0;
}

char *edo__tls_take_block(void) {
    char *block = has_key ? pthread_getspecific(spare) : NULL;
    if (!block) return malloc(EDO__TLS_BLOCK_SIZE);
    (void)pthread_setspecific(spare, NULL);
    return block;
}

void edo__tls_give_block(char *block) {
    if (!has_key || pthread_getspecific(spare) || pthread_setspecific(spare, block) != 0)
        free(block);
}
