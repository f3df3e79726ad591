/* What only the simulator can show: replay, the virtual clock, crashes and strict mode. */
#include "tests/tls/support.h"

#include <openssl/ssl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Every byte that the two sides send. */
static uint32_t *checksum;

static int relay(void *arg) {
    edo_stream **ends = arg;
    char bytes[4096];
    for (ssize_t size = 0; (size = edo_read(ends[0], bytes, sizeof bytes)) > 0;) {
        for (ssize_t i = 0; i < size; i++) *checksum = *checksum * 31 + (unsigned char)bytes[i];
        CHECK_OK(edo_write_all(ends[1], bytes, (size_t)size, NULL));
    }
    return 0;
}

static bool overhear_one(edo_tls_client *ours, edo_tls_server *theirs) {
    CONNECTED(client, near);
    CONNECTED(far, server);
    EDO_AUTO(edo_task) forth = spawn(relay, (edo_stream *[]){near, far});
    EDO_AUTO(edo_task) back = spawn(relay, (edo_stream *[]){far, near});
    LINK(link) = shake_over(EDO_STEAL(client), EDO_STEAL(server), edo_tls_client_ref(ours),
                            edo_tls_server_ref(theirs), "a.test");
    say(link.server.stream, "hello");
    expect(link.client.stream, "hello");
    CHECK_OK(edo_abort_and_join(forth) + edo_abort_and_join(back));
    return describe(link.client.stream).resumed;
}

static int overhear(void *arg) {
    struct papers papers = ISSUE("server", "DNS:a.test");
    EDO_AUTO(edo_tls_client) client = CLIENT(&papers, 0);
    EDO_AUTO(edo_tls_server) server = SERVER(&papers, 0);
    CHECK(!overhear_one(client, server));
    CHECK(overhear_one(client, server));
    return 0;
}

static uint32_t checksum_of(uint64_t seed) {
    *checksum = 0;
    edo_sim_report report;
    CHECK_OK(edo_sim_run(overhear, NULL, &(edo_sim_options){.seed = seed, .seeds = 1}, &report));
    return *checksum;
}

PLAIN_TEST(the_seed_decides_every_byte_on_the_wire) {
    checksum =
        mmap(NULL, sizeof *checksum, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint32_t first = checksum_of(1);
    CHECK_NE(checksum_of(2), first);
    (void)ISSUE("moves OpenSSL's heap and its own generator on");
    CHECK_EQ(checksum_of(1), first);
}

TLS_TEST(a_certificate_expires_by_the_virtual_clock) {
    struct papers papers = ISSUE("a", "DNS:a.test", .ends_in = EDO_SEC(100));
    EDO_AUTO(edo_tls_client) client = CLIENT(&papers, 0);
    EDO_AUTO(edo_tls_server) server = SERVER(&papers, 0);
    CHECK_OK(edo_sleep(EDO_SEC(99)));
    LINK(before) = shake(edo_tls_client_ref(client), edo_tls_server_ref(server), "a.test");
    CHECK_OK(edo_sleep(EDO_SEC(2)));
    LINK(after) = shake(edo_tls_client_ref(client), edo_tls_server_ref(server), "a.test");
    CHECK_EQ(after.client.result, -EKEYEXPIRED);
    say(before.client.stream, "goes on");
    expect(before.server.stream, "goes on");
}

TLS_TEST(strict_mode_lets_it_pass) {
    struct papers papers = ISSUE("a", "DNS:a.test");
    edo_sim_set_strict(true);
    LINK(link) = shake(CLIENT(&papers, 0), SERVER(&papers, 0), "a.test");
    say(link.client.stream, "hello");
    expect(link.server.stream, "hello");
    CHECK(!edo_sim_allow_libc());
}

TLS_TEST(a_close_gives_up_on_a_peer_that_never_reads) {
    LINK(link) = secure();
    static const char bytes[16 << 10];
    do { /* not with fill(), whose last write is cut short */
        CHECK_OK(edo_sleep(EDO_MS(100)));
    } while (edo_try_write(link.client.stream, bytes, sizeof bytes) > 0);
    edo_stream_close(link.client.stream);
    edo_address address;
    CHECK_OK(edo_sleep(EDO_LAYER_LINGER - EDO_SEC(1)));
    CHECK_OK(edo_stream_local_address(link.client.transport, &address));
    CHECK_OK(edo_sleep(EDO_SEC(2)));
    CHECK_EQ(edo_stream_local_address(link.client.transport, &address), -EBADF);
}

static bool is_open(edo_stream *stream) {
    return edo_stream_local_address(stream, &(edo_address){0}) == 0;
}

static int chatter(void *stream) {
    int rc = 0;
    while (rc == 0 && (rc = edo_sleep(EDO_MS(10))) == 0) rc = edo_write_all(stream, "x", 1, NULL);
    return rc;
}

TLS_TEST(a_close_waits_a_second_for_a_peer_that_has_all_and_no_longer_than_its_end) {
    enum { SILENT, TALKING, CLOSING };
    for (int peer = SILENT; peer <= CLOSING; peer++) {
        LINK(link) = secure();
        edo_task *talker = spawn(peer == TALKING ? chatter : do_nothing, link.server.stream);
        say(link.client.stream, "all");
        edo_stream_close(link.client.stream);
        if (peer == CLOSING) edo_stream_close(link.server.stream);
        CHECK_OK(edo_sleep(EDO_MS(900)));
        CHECK_EQ(is_open(link.client.transport), peer != CLOSING);
        CHECK_OK(edo_sleep(EDO_MS(200)));
        CHECK(!is_open(link.client.transport));
        CHECK_EQ(finish(talker) < 0, peer == TALKING);
    }
}

enum { UPLOAD = 200000 };
static struct papers papers;

static int upload_and_return(void *arg) {
    static const char bytes[UPLOAD];
    EDO_AUTO(edo_tls_client) client = CLIENT(&papers, 0);
    EDO_AUTO(edo_stream) socket = NULL;
    EDO_AUTO(edo_stream) stream = NULL;
    CHECK_OK(edo_tcp_connect(&socket, "test:443", &(edo_connect_options){.send_buffer = UPLOAD}));
    CHECK_OK(edo_tls_connect(&stream, socket, client, "test", NULL));
    CHECK_OK(edo_write_all(stream, bytes, sizeof bytes, NULL));
    return arg ? edo_sleep(*(edo_duration *)arg) : 0;
}

static int return_while_the_uploader_idles(void *arg) {
    static edo_duration pause = EDO_SEC(3600);
    CHECK_OK(edo_spawn(NULL, upload_and_return, &pause, NULL));
    return edo_sleep(EDO_SEC(2));
}

static void receive_upload_late(edo_fn client, int end) {
    static char bytes[UPLOAD + 1];
    papers = ISSUE("test", "DNS:test");
    EDO_AUTO(edo_tls_server) server = SERVER(&papers, 0);
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_AUTO(edo_stream) socket = NULL;
    EDO_AUTO(edo_stream) stream = NULL;
    edo_node *node = NULL;
    CHECK_OK(
        edo_tcp_listen(&listener, "0.0.0.0:443", &(edo_listen_options){.receive_buffer = 20000}));
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){.name = "client", .main = client}));
    CHECK_OK(edo_accept(&socket, listener));
    CHECK_OK(edo_tls_accept(&stream, socket, server, NULL));
    for (int i = 0; i < 3; i++) {
        say(stream, "unasked");
        CHECK_OK(edo_sleep(EDO_SEC(5)));
    }
    size_t size = 0;
    CHECK_EQ(edo_read_exact(stream, bytes, sizeof bytes, &size), end);
    CHECK_EQ(size, UPLOAD);
}

TEST(a_node_whose_main_has_returned_stays_until_its_upload_has_arrived, .seeds = 4) {
    receive_upload_late(upload_and_return, -ENODATA);
}

TEST(so_it_does_for_a_task_that_had_written_all_and_was_aborted_by_that, .seeds = 4) {
    receive_upload_late(return_while_the_uploader_idles, -ECONNABORTED);
}

/* ---- Session tickets that reach a client after its close ---- */

static int connect_on_loopback(edo_listener *listener) {
    edo_address address;
    int descriptor = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_OK(edo_listener_local_address(listener, &address));
    CHECK_OK(connect(descriptor, &address.any, address.size));
    return descriptor;
}

static SSL *new_ssl(void) {
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    SSL *ssl = SSL_new(context);
    SSL_CTX_free(context);
    return ssl;
}

/* OpenSSL's server sends its tickets after the handshake, unasked. */
static int count_upload(void *descriptor) {
    static char bytes[16 << 10];
    SSL *ssl = new_ssl();
    CHECK_EQ(SSL_set_fd(ssl, *(int *)descriptor), 1);
    BIO *certificate = BIO_new_mem_buf(papers.certificate, -1),
        *key = BIO_new_mem_buf(papers.key, -1);
    X509 *x509 = PEM_read_bio_X509(certificate, NULL, NULL, NULL);
    EVP_PKEY *pkey = PEM_read_bio_PrivateKey(key, NULL, NULL, NULL);
    CHECK_EQ(SSL_use_cert_and_key(ssl, x509, pkey, NULL, 1), 1);
    X509_free(x509);
    EVP_PKEY_free(pkey);
    BIO_free(certificate);
    BIO_free(key);
    CHECK_EQ(SSL_accept(ssl), 1);
    CHECK_OK(edo_sleep(EDO_MS(200)));
    int total = 0;
    for (int size = 0; (size = SSL_read(ssl, bytes, sizeof bytes)) > 0;) total += size;
    SSL_free(ssl);
    CHECK_OK(close(*(int *)descriptor));
    return total;
}

static void flush_to(edo_stream *socket, BIO *output) {
    char *bytes = NULL;
    long size = BIO_get_mem_data(output, &bytes);
    if (size > 0) CHECK_OK(edo_write_all(socket, bytes, (size_t)size, NULL));
    CHECK_EQ(BIO_reset(output), 1);
}

/* Every call succeeds. */
static void upload_without_lingering(edo_stream *socket, const char *upload) {
    SSL *ssl = new_ssl();
    BIO *input = BIO_new(BIO_s_mem()), *output = BIO_new(BIO_s_mem());
    SSL_set_bio(ssl, input, output);
    while (SSL_connect(ssl) != 1) {
        char bytes[4096];
        flush_to(socket, output);
        ssize_t size = edo_read(socket, bytes, sizeof bytes);
        CHECK_GE(size, 1);
        CHECK_EQ(BIO_write(input, bytes, (int)size), size);
    }
    CHECK_EQ(SSL_write(ssl, upload, UPLOAD), UPLOAD);
    CHECK_OK(SSL_shutdown(ssl));
    flush_to(socket, output);
    SSL_free(ssl);
    edo_stream_close(socket);
}

static int upload_to_openssl(void *with_edo) {
    static const char bytes[UPLOAD];
    papers = ISSUE("test", "DNS:test");
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_AUTO(edo_task) server = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "127.0.0.1:0", NULL));
    int far = connect_on_loopback(listener);
    EDO_AUTO(edo_stream) socket = NULL;
    CHECK_OK(edo_accept(&socket, listener));
    CHECK_OK(edo_spawn_blocking(&server, count_upload, &far));
    if (with_edo) {
        EDO_AUTO(edo_tls_client) client = CLIENT(&papers, 0);
        EDO_AUTO(edo_stream) stream = NULL;
        CHECK_OK(edo_tls_connect(&stream, socket, client, "test", NULL));
        CHECK_OK(edo_write_all(stream, bytes, sizeof bytes, NULL));
        edo_stream_close(stream);
    } else {
        upload_without_lingering(socket, bytes);
    }
    int received = 0;
    CHECK_OK(edo_join(server, &received));
    EDO_ALWAYS(received == UPLOAD, "the whole upload arrives");
    return 0;
}

PLAIN_TEST(a_sweep_finds_that_late_tickets_cut_an_upload_unless_the_close_lingers) {
    expect_failure(upload_to_openssl, NULL, (edo_sim_options){.seeds = 4}, EDO_SIM_CHECK,
                   "the whole upload arrives");
    expect_pass(upload_to_openssl, &(bool){true}, (edo_sim_options){.seeds = 6});
}

/* ---- Crashes ---- */

static const char story[] = "once upon a time";

static int tell_stories(void *arg) {
    EDO_AUTO(edo_tls_server) server = SERVER(&papers, 0);
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "0.0.0.0:443", NULL));
    for (;;) {
        EDO_AUTO(edo_stream) socket = NULL;
        EDO_AUTO(edo_stream) stream = NULL;
        int rc = edo_accept(&socket, listener);
        if (rc == -ECANCELED) return 0;
        EDO_TIMEOUT(EDO_SEC(1));
        if (rc == 0) rc = edo_tls_accept(&stream, socket, server, NULL);
        for (size_t i = 0; rc == 0 && i < sizeof story; i++) {
            rc = edo_write_all(stream, &story[i], 1, NULL);
            if (rc == 0) rc = edo_sleep(EDO_US(100));
        }
        if (rc < 0) edo_stream_close(socket);
    }
}

/* A clean end comes only after the whole story. */
static int hear_story(edo_tls_client *client) {
    EDO_TIMEOUT(EDO_SEC(2));
    EDO_AUTO(edo_stream) socket = NULL;
    EDO_AUTO(edo_stream) stream = NULL;
    char heard[sizeof story + 1];
    size_t size = 0;
    int rc = edo_tcp_connect(&socket, "teller:443", NULL);
    if (rc == 0) rc = edo_tls_connect(&stream, socket, client, "teller:443", NULL);
    if (rc == 0) rc = edo_read_exact(stream, heard, sizeof heard, &size);
    CHECK(rc < 0 && rc != -EPROTO && memcmp(heard, story, size) == 0);
    if (rc == -ENODATA) CHECK_EQ(size, sizeof story);
    return rc == -ENODATA ? 0 : rc;
}

static int crash_soon(void *node) {
    CHECK_OK(edo_sleep(EDO_US(edo_random_u64() % 5000)));
    (edo_random_bool(0.7) ? edo_sim_kill : edo_sim_power_off)(node);
    edo_sim_restart(node);
    return 0;
}

static int listen_through_crashes(void *arg) {
    papers = ISSUE("teller", "DNS:teller");
    EDO_AUTO(edo_tls_client) client = CLIENT(&papers, 0);
    edo_node *node = NULL;
    CHECK_OK(
        edo_sim_node_start(&node, &(edo_node_options){.name = "teller", .main = tell_stories}));
    for (int i = 0; i < 2; i++) {
        edo_task *crasher = spawn(crash_soon, node);
        EDO_SOMETIMES(hear_story(client) == -ECONNABORTED, "a crash cuts a connection");
        finish(crasher);
    }
    while (hear_story(client) < 0) CHECK_OK(edo_sleep(EDO_SEC(1)));
    return 0;
}

PLAIN_TEST(a_crash_at_any_moment_never_looks_like_a_clean_end) {
    expect_pass(listen_through_crashes, NULL,
                (edo_sim_options){.seeds = 15, .faults = EDO_FAULT_NETWORK});
}

/* ---- Failed allocations ---- */

struct side {
    edo_stream *transport;
    edo_tls_client *client;
    edo_tls_server *server;
};

static int exchange_a_byte(void *arg) {
    const struct side *side = arg;
    EDO_AUTO(edo_stream) stream = NULL;
    char byte = 0;
    int rc = side->client ? edo_tls_connect(&stream, side->transport, side->client, "a.test", NULL)
                          : edo_tls_accept(&stream, side->transport, side->server, NULL);
    if (rc == 0) rc = edo_write_all(stream, "x", 1, NULL);
    if (rc == 0) rc = (int)edo_read(stream, &byte, 1);
    if (rc == 1)
        CHECK_EQ(byte, 'x');
    else
        edo_stream_close(side->transport);
    return rc;
}

TLS_TEST(a_connection_ends_in_enomem_if_an_allocation_fails) {
    papers = ISSUE("a", "DNS:a.test");
    EDO_AUTO(edo_tls_client) client = CLIENT(&papers, 0);
    EDO_AUTO(edo_tls_server) server = SERVER(&papers, 0);
    CHECK_OK(edo_sim_aim(EDO_INJECT_FAILED_ALLOCATION, "test", NULL, NULL));
    for (int refused = 0, passed = 0; refused < 8 || passed == 0;) {
        CONNECTED(near, far);
        struct side connecting = {near, .client = client}, accepting = {far, .server = server};
        edo_task *task = spawn(exchange_a_byte, &accepting);
        CHECK_OK(edo_sim_set_rate(EDO_INJECT_FAILED_ALLOCATION, 0.15));
        int ours = exchange_a_byte(&connecting), theirs = finish(task);
        CHECK_OK(edo_sim_set_rate(EDO_INJECT_FAILED_ALLOCATION, 0));
        if (ours == 1 && theirs == 1) {
            passed++;
        } else {
            CHECK(ours == -ENOMEM || theirs == -ENOMEM);
            refused++;
        }
    }
}
