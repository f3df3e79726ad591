/* A peer on OpenSSL, with its defaults and nothing of edo's. peer.py and peer.go are the same.
 *
 * Each line of input is one connection, which it makes to the test whichever role it has in TLS:
 *
 *     PORT client|server TLSv1.2|TLSv1.3 OWN TRUST STEP...
 *
 * OWN is a file with its certificate and key, TRUST one with the authorities, and "-" none. It ends
 * by closing the socket and printing "done" or "failed: why". The steps:
 *
 *     a number  sends so many bytes of the pattern
 *     receive   reads the pattern up to a close_notify, and prints "received COUNT"
 *     shut      sends a close_notify
 *     wait      prints "waiting", and waits for a line
 *     greet     reads one byte, and prints "resumed" or "full" for the handshake
 *     nap       sleeps a little
 *     update    changes its keys, and asks the other side to; only here
 *
 * If OWN is "again", and TRUST any word, it keeps the last connection's settings and sessions.
 * Only here, the role may be "distant": a server that naps before the client's last message. */
#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

enum { PERIOD = 251, PIECE = 64 * PERIOD };

static unsigned char pattern[PIECE + PERIOD];

static bool nap(void) {
    return usleep(50000) == 0;
}

static void nap_for_round_trip(const SSL *ssl, int event, int value) {
    if (event == SSL_CB_ACCEPT_LOOP && SSL_get_state(ssl) == TLS_ST_EARLY_DATA) nap();
}

static bool send_pattern(SSL *ssl, long size) {
    for (; size > 0; size -= PIECE) {
        if (SSL_write(ssl, pattern, size < PIECE ? (int)size : PIECE) <= 0) return false;
    }
    return true;
}

static bool receive(SSL *ssl) {
    unsigned char piece[PIECE];
    long total = 0;
    for (int size = 0; (size = SSL_read(ssl, piece, sizeof piece)) > 0; total += size) {
        if (memcmp(piece, pattern + total % PERIOD, (size_t)size) != 0) return false;
    }
    return SSL_get_error(ssl, 0) == SSL_ERROR_ZERO_RETURN && printf("received %ld\n", total) > 0;
}

static bool perform(SSL *ssl, const char *step) {
    char line[8];
    if (strcmp(step, "receive") == 0) return receive(ssl);
    if (strcmp(step, "shut") == 0) return SSL_shutdown(ssl) >= 0;
    if (strcmp(step, "wait") == 0) return puts("waiting") >= 0 && fgets(line, sizeof line, stdin);
    if (strcmp(step, "greet") == 0)
        return SSL_read(ssl, line, 1) == 1 &&
               puts(SSL_session_reused(ssl) ? "resumed" : "full") >= 0;
    if (strcmp(step, "nap") == 0) return nap();
    if (strcmp(step, "update") == 0)
        return SSL_key_update(ssl, SSL_KEY_UPDATE_REQUESTED) && SSL_do_handshake(ssl) == 1;
    return send_pattern(ssl, strtol(step, NULL, 10));
}

static const char *next_word(char **line) {
    const char *word = strsep(line, " \n");
    return word ? word : "";
}

static SSL_CTX *context;
static SSL_SESSION *session;

static bool configure(char **line) {
    const char *version = next_word(line), *own = next_word(line), *trust = next_word(line);
    if (strcmp(own, "again") == 0) return true;
    SSL_SESSION_free(session);
    session = NULL;
    SSL_CTX_free(context);
    context = SSL_CTX_new(TLS_method());
    if (strcmp(version, "TLSv1.2") == 0) SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
    if (*own != '-' && !(SSL_CTX_use_certificate_chain_file(context, own) &&
                         SSL_CTX_use_PrivateKey_file(context, own, SSL_FILETYPE_PEM)))
        return false;
    if (*trust == '-') return true;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    return SSL_CTX_set_session_id_context(context, pattern, 1) &&
           SSL_CTX_load_verify_file(context, trust);
}

static bool converse(int transport, char *line) {
    struct sockaddr_in test = {.sin_family = AF_INET,
                               .sin_port = htons((uint16_t)strtol(next_word(&line), NULL, 10)),
                               .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const char *role = next_word(&line);
    if (!configure(&line) || connect(transport, (void *)&test, sizeof test) < 0) return false;
    SSL *ssl = SSL_new(context);
    SSL_set_fd(ssl, transport);
    if (strcmp(role, "client") == 0) SSL_set_session(ssl, session);
    if (strcmp(role, "distant") == 0) SSL_set_info_callback(ssl, nap_for_round_trip);
    bool fine = strcmp(role, "client") == 0 ? SSL_set1_host(ssl, "a.test") && SSL_connect(ssl) == 1
                                            : SSL_accept(ssl) == 1;
    for (const char *step = NULL; fine && *(step = next_word(&line));) fine = perform(ssl, step);
    SSL_SESSION_free(session);
    session = SSL_get1_session(ssl);
    SSL_free(ssl);
    return fine;
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    setlinebuf(stdout);
    for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = (unsigned char)(i % PERIOD);
    for (char line[256]; fgets(line, sizeof line, stdin); ERR_clear_error()) {
        int transport = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        bool fine = converse(transport, line);
        close(transport);
        const char *why = ERR_reason_error_string(ERR_peek_error());
        if (fine)
            puts("done");
        else
            printf("failed: %s\n", why ? why : "the connection broke");
    }
    return 0;
}
