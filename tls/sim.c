/* Entering OpenSSL under the simulator. */
#include "tls/openssl.h"

#include <edo/sim/libc.h>
#include <edo/sim/run.h>

#include <openssl/err.h>

struct edo__tls_visit edo__tls_enter(void) {
    struct edo__tls_visit visit = {edo_sim_allow_libc(), edo_sim_on_host()};
    ERR_clear_error();
    return visit;
}

void edo__tls_leave(const struct edo__tls_visit *visit) {
    ERR_clear_error();
    edo_sim_on_host_end(&visit->was_on_host);
    edo_sim_allow_libc_end(&visit->was_allowed);
}
