/* The simulator's wrappers of TLS's calls, as runtime/sim/calls/ has them for the rest. */
#include "runtime/sim/calls/wrapper.h"

#include <edo/tls.h>

static void write_if_failed(struct edo__effect *effect, int64_t result) {
    if (result < 0) edo__effect_writes(effect, effect->memory, effect->size);
}

static const struct edo__effect_kind explains = {.no_handle = true, .after = write_if_failed};

#define EXPLAINS(reason) ON_MEMORY(explains, reason, sizeof *(reason))

/* clang-format off */
CALL(int, tls_client_new,
     (edo_tls_client **out, const edo_tls_client_options *options, edo_tls_reason *reason),
     (out, options, reason), MAKES(out), IN(options), EXPLAINS(reason))
REF_AND_UNREF(tls_client)
CALL(int, tls_server_new,
     (edo_tls_server **out, const edo_tls_server_options *options, edo_tls_reason *reason),
     (out, options, reason), MAKES(out), IN(options), EXPLAINS(reason))
CALL(int, tls_server_reload,
     (edo_tls_server *server, const edo_tls_server_options *options, edo_tls_reason *reason),
     (server, options, reason), USES(server), IN(options), EXPLAINS(reason))
REF_AND_UNREF(tls_server)
CALL(int, tls_connect,
     (edo_stream **out, edo_stream *transport, edo_tls_client *client, const char *host,
      edo_tls_reason *reason),
     (out, transport, client, host, reason),
     MAKES(out), LAYERS(out, transport), USES(client), TEXT(host), EXPLAINS(reason))
CALL(int, tls_accept,
     (edo_stream **out, edo_stream *transport, edo_tls_server *server, edo_tls_reason *reason),
     (out, transport, server, reason),
     MAKES(out), LAYERS(out, transport), USES(server), EXPLAINS(reason))
CALL(int, tls_describe, (edo_stream *stream, edo_tls_info *out), (stream, out),
     USES(stream), OUT(out))
/* clang-format on */
