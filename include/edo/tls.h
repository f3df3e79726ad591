/* TLS 1.2 and 1.3 over any stream. This is the library edo-tls, or edo-tls-sim under -DSIM.
 *
 * A connection is an edo_stream. Besides its transport's errors, its calls and the handshakes give:
 *
 *   -EKEYEXPIRED    the peer's certificate has expired, or is not valid yet, by edo_wall_clock
 *   -EKEYREJECTED   it is not trusted, is for another host, or is missing
 *   -ECONNABORTED   the transport ended with no close_notify, so bytes may have been cut off
 *   -EPROTO         the peer broke the protocol or sent an alert, such as a refusal of us
 *
 * A read gives 0 only after the peer's close_notify, which edo_stream_shutdown sends, and so does
 * a close unless the stream is cut off. A close never waits, and what was written is still
 * delivered. edo_stream_layer describes both. */
#ifndef EDO_TLS_H
#define EDO_TLS_H

#include <edo/layer.h>

/* Settings, which serve any number of connections at once.
 *
 * They also resume sessions, which spares a later handshake the certificates. A client keeps up to
 * 256 sessions, and a server only its ticket keys, which it replaces every hour. A session is
 * resumed only with the settings and for the host that it began with, for at most a day, and never
 * once a certificate of the peer's has expired. */
typedef struct edo_tls_client edo_tls_client;
typedef struct edo_tls_server edo_tls_server;

/* Why a call failed, for a person. It is the one out-parameter that a failure writes, and may be
 * NULL. */
typedef struct {
    char text[256];
} edo_tls_reason;

/* PEM, as text or as a file's path. Set at most one of them. A path is read with edo_fs_read, so
 * only in a task. OpenSSL's TRUSTED CERTIFICATE is a certificate too, which vouches only for the
 * uses that it names. */
typedef struct {
    const char *text, *path;
} edo_pem;

/* What one side shows to prove who it is. */
typedef struct {
    edo_pem certificate; /* followed by its intermediates */
    edo_pem key;         /* not encrypted; default: it is in the certificate's PEM */
    uint64_t reserved[8];
} edo_tls_identity;

typedef struct {
    edo_pem trust;                /* certificates that vouch for servers; default: the system's */
    edo_tls_identity identity;    /* for a server that asks; default: none */
    const char *const *protocols; /* to offer by ALPN, up to a NULL */
    bool tls13_only;
    bool insecure; /* takes any certificate, so anyone on the path can read and change the bytes */
    EDO__NEW_WORD bool no_resumption;
    uint64_t reserved[7];
} edo_tls_client_options;

typedef struct {
    /* At least one. A client gets the first that matches the name it asks for (SNI) and has a type
     * of key that it can verify. If none matches the name, all are candidates. */
    const edo_tls_identity *identities;
    size_t identity_count;
    /* For ALPN, best first, up to a NULL. A client that offers only others is refused. */
    const char *const *protocols;
    /* If given, each client must show a certificate that these vouch for. It is told their names,
     * unless those take more than 30 KiB. */
    edo_pem client_trust;
    bool client_optional; /* a client may also show no certificate */
    bool tls13_only;
    EDO__NEW_WORD bool no_resumption;
    uint64_t reserved[7];
} edo_tls_server_options;

/* These wait if given a path, and copy all that they need. -EINVAL for PEM that they cannot use,
 * such as `trust` for an insecure client. */
EDO_API int edo_tls_client_new(edo_tls_client **out, const edo_tls_client_options *options,
                               edo_tls_reason *reason);
EDO_API edo_tls_client *edo_tls_client_ref(edo_tls_client *client);
EDO_API void edo_tls_client_unref(edo_tls_client *client);
EDO_DEFINE_AUTO(edo_tls_client, edo_tls_client_unref)

EDO_API int edo_tls_server_new(edo_tls_server **out, const edo_tls_server_options *options,
                               edo_tls_reason *reason);
EDO_API edo_tls_server *edo_tls_server_ref(edo_tls_server *server);
EDO_API void edo_tls_server_unref(edo_tls_server *server);
EDO_DEFINE_AUTO(edo_tls_server, edo_tls_server_unref)

/* Replaces all of a server's settings, as edo_tls_server_new would make them, while others may be
 * using it. A failure changes nothing. Connections and handshakes that have begun go on as they
 * were, and none of their sessions will be resumed. */
EDO_API int edo_tls_server_reload(edo_tls_server *server, const edo_tls_server_options *options,
                                  edo_tls_reason *reason);

/* These wait for the handshake. The new stream has a reference to transport, and closing the stream
 * closes transport. A handshake that fails or is cancelled cannot be retried, and leaves transport
 * open.
 *
 * host is the name or IP address that the certificate must be valid for. A name is also sent by
 * SNI. A port after it is ignored, so the address that edo_tcp_connect took will do. The same
 * text, port included, finds a session to resume. */
EDO_API int edo_tls_connect(edo_stream **out, edo_stream *transport, edo_tls_client *client,
                            const char *host, edo_tls_reason *reason);
EDO_API int edo_tls_accept(edo_stream **out, edo_stream *transport, edo_tls_server *server,
                           edo_tls_reason *reason);

/* The texts last as long as the stream. Each is "" if there is no such thing. */
typedef struct {
    const char *version;          /* as in "TLSv1.3" */
    const char *cipher;           /* as in "TLS_AES_256_GCM_SHA384" */
    const char *protocol;         /* that ALPN agreed on */
    const char *server_name;      /* that the client asked for */
    const char *peer_subject;     /* as in "CN=alice,O=Example" */
    const char *peer_certificate; /* as PEM */
    const char *failure;          /* why TLS has failed so far, or else why the transport has */
    bool resumed;                 /* the peer's certificate is then that of the earlier handshake */
    uint64_t reserved[7];
} edo_tls_info;

/* -EINVAL for a stream that is not TLS. Works after a close too. */
EDO_API int edo_tls_describe(edo_stream *stream, edo_tls_info *out);

#endif
