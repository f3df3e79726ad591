/* Entering OpenSSL, and memory for records, under the simulator. */
#include "tls/openssl.h"

#include <edo/sim/libc.h>
#include <edo/sim/run.h>

#include <openssl/err.h>
#include <stdlib.h>

struct edo__tls_scope edo__tls_enter(void) {
    struct edo__tls_scope scope = {edo_sim_allow_libc(), edo_sim_on_host()};
    ERR_clear_error();
    return scope;
}

void edo__tls_leave(const struct edo__tls_scope *scope) {
    ERR_clear_error();
    edo_sim_on_host_end(&scope->was_on_host);
    edo_sim_allow_libc_end(&scope->was_allowed);
}

char *edo__tls_take_block(void) {
    return malloc(EDO__TLS_BLOCK_SIZE);
}

void edo__tls_give_block(char *block) {
    free(block);
}
