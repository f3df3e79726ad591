/* edo-tls against OpenSSL, Python and Go, in both roles and both versions. peer.c has the steps. */
#include "tests/tls/support.h"

#include <unistd.h>

/* An upload fits the sockets' buffers, and not the receiver's alone. */
enum { BIG = 3000000, UPLOAD = 300000 };

static const char *const openssl[] = {OPENSSL_PEER, NULL};
static const char *const python[] = {"python3", "-I", PYTHON_PEER, NULL};

/* The peer, and edo's side of its present connection. */
struct stage {
    struct peer peer;
    edo_listener *listener;
    edo_tls_client *client;
    edo_tls_server *server;
    bool serves; /* edo does */
    const char *version;
    struct end end;
};

static void save(const char *path, const struct papers *papers) {
    char both[sizeof *papers];
    snprintf(both, sizeof both, "%s%s", papers->certificate, papers->key);
    write_file(path, both);
}

/* Each side demands a certificate from the root. */
static struct stage stage_new(struct peer peer) {
    struct papers root = ISSUE("root"), ours = ISSUE("edo", "DNS:a.test", &root);
    struct papers theirs = ISSUE("peer", "DNS:a.test", &root);
    struct papers stranger = ISSUE("stranger", "DNS:a.test");
    save("root.pem", &root);
    save("peer.pem", &theirs);
    save("stranger.pem", &stranger);
    return (struct stage){.peer = peer,
                          .listener = listen_on_loopback(),
                          .client = CLIENT(&root, .identity = identity_of(&ours)),
                          .server = SERVER(&ours, .client_trust.text = root.certificate),
                          .version = "TLSv1.3"};
}

static void hang_up(struct stage *stage) {
    edo_stream_unref(stage->end.stream);
    edo_stream_unref(stage->end.transport);
    stage->end = (struct end){0};
}

static void stage_drop(struct stage *stage) {
    hang_up(stage);
    edo_tls_client_unref(stage->client);
    edo_tls_server_unref(stage->server);
    edo_listener_unref(stage->listener);
    peer_drop(&stage->peer);
}

#define STAGE(name, peer) __attribute__((cleanup(stage_drop))) struct stage name = stage_new(peer)

/* Gives the result of edo's handshake. */
static int meet_as(struct stage *stage, const char *role, const char *script) {
    char line[256];
    hang_up(stage);
    snprintf(line, sizeof line, "%d %s %s %s\n", edo_listener_port(stage->listener), role,
             stage->version, script);
    say(stage->peer.input, line);
    struct end *end = &stage->end;
    CHECK_OK(edo_accept(&end->transport, stage->listener));
    if (stage->serves)
        return edo_tls_accept(&end->stream, end->transport, stage->server, &end->reason);
    return edo_tls_connect(&end->stream, end->transport, stage->client, "a.test", &end->reason);
}

static int meet(struct stage *stage, const char *script) {
    return meet_as(stage, stage->serves ? "client" : "server", script);
}

static void hear(const struct stage *stage, const char *text) {
    edo_view line;
    CHECK_EQ(edo_reader_line(stage->peer.lines, &line, 4096), 1);
    CHECK_HAS(line.data, text);
}

static void hear_receipt(const struct stage *stage, size_t size) {
    char text[32];
    snprintf(text, sizeof text, "received %zu", size);
    hear(stage, text);
    hear(stage, "done");
}

static char pattern[BIG];

__attribute__((constructor)) static void make_pattern(void) {
    for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = (char)(i % 251);
}

static void send_pattern(edo_stream *stream, size_t size) {
    CHECK_OK(edo_write_all(stream, pattern, size, NULL));
}

static void receive_pattern(edo_stream *stream, size_t size) {
    static char got[BIG + 1];
    size_t done = 0;
    CHECK_EQ(edo_read_exact(stream, got, sizeof got, &done), -ENODATA);
    CHECK_EQ(done, size);
    CHECK_OK(memcmp(got, pattern, size));
}

/* ---- With each peer ---- */

static void end_first_and_be_answered(struct stage *stage) {
    CHECK_OK(meet(stage, "peer.pem root.pem receive 3000000 shut"));
    CHECK_TEXT(describe(stage->end.stream).version, stage->version);
    CHECK_TEXT(describe(stage->end.stream).peer_subject, "CN=peer");
    send_pattern(stage->end.stream, BIG);
    CHECK_OK(edo_stream_shutdown(stage->end.stream));
    receive_pattern(stage->end.stream, BIG);
    hear_receipt(stage, BIG);
}

static void answer_after_the_peers_end(struct stage *stage) {
    CHECK_OK(meet(stage, "peer.pem root.pem 1000 shut wait receive"));
    receive_pattern(stage->end.stream, 1000);
    hear(stage, "waiting");
    say(stage->peer.input, "\n");
    send_pattern(stage->end.stream, UPLOAD);
    hang_up(stage);
    hear_receipt(stage, UPLOAD);
}

/* The peer's byte used to reset the closed socket, which dropped most of the upload. */
static void close_before_the_peer_speaks(struct stage *stage) {
    CHECK_OK(meet(stage, "peer.pem root.pem wait 1 receive"));
    hear(stage, "waiting");
    send_pattern(stage->end.stream, UPLOAD);
    hang_up(stage);
    say(stage->peer.input, "\n");
    hear_receipt(stage, UPLOAD);
}

static void refuse_the_peer(struct stage *stage) {
    CHECK_EQ(meet(stage, "stranger.pem root.pem receive"), -EKEYREJECTED);
    hear(stage, "failed: ");
}

/* A client of TLS 1.3 is past its handshake by then. Its write used to tell only of the reset. */
static void be_refused(struct stage *stage) {
    int rc = meet(stage, "peer.pem stranger.pem receive");
    hear(stage, "failed: ");
    edo_stream *stream = stage->end.stream;
    while (rc == 0) rc = edo_write_all(stream, pattern, UPLOAD, NULL);
    CHECK_EQ(rc, -EPROTO);
    CHECK_HAS(stream ? describe(stream).failure : stage->end.reason.text, "the peer sent an alert");
}

/* New settings at the peer have new ticket keys, and no sessions. */
static void resume(struct stage *stage) {
    for (int i = 0; i < 3; i++) {
        CHECK_OK(
            meet(stage, i ? "again - greet shut receive" : "peer.pem root.pem greet shut receive"));
        say(stage->end.stream, "!");
        hear(stage, i ? "resumed" : "full");
        receive_pattern(stage->end.stream, 0);
        edo_tls_info info = describe(stage->end.stream);
        CHECK_EQ(info.resumed, i > 0);
        CHECK_TEXT(info.peer_subject, "CN=peer");
        hang_up(stage);
        hear_receipt(stage, 0);
    }
}

/* A ticket that it left unread would make its close a reset. */
static void receive_from_a_client_that_never_reads(struct stage *stage) {
    CHECK_OK(meet(stage, "peer.pem root.pem 1000 wait"));
    hear(stage, "waiting");
    say(stage->peer.input, "\n");
    hear(stage, "done");
    size_t size = 0;
    CHECK_EQ(edo_read_exact(stage->end.stream, (char[1001]){0}, 1001, &size), -ECONNABORTED);
    CHECK_EQ(size, 1000);
}

static void play_every_scene(const char *const *argv) {
    STAGE(stage, peer_start(argv));
    for (int i = 0; i < 4; i++) {
        stage.serves = i % 2;
        stage.version = i < 2 ? "TLSv1.3" : "TLSv1.2";
        end_first_and_be_answered(&stage);
        answer_after_the_peers_end(&stage);
        close_before_the_peer_speaks(&stage);
        resume(&stage);
        if (stage.serves) receive_from_a_client_that_never_reads(&stage);
        refuse_the_peer(&stage);
        be_refused(&stage);
    }
}

TEST(openssl_is_a_peer_in_both_roles, .workers = 2) {
    play_every_scene(openssl);
}

TEST(python_is_a_peer_in_both_roles, .workers = 2) {
    play_every_scene(python);
}

TEST(go_is_a_peer_in_both_roles, .workers = 2) {
#ifdef GO_PEER
    play_every_scene((const char *[]){GO_PEER, NULL});
#else
    skip_test("Go was not found");
#endif
}

/* ---- What OpenSSL sends unasked ---- */

TEST(an_upload_outlasts_tickets_and_key_updates_however_it_is_ended, .workers = 2) {
    STAGE(stage, peer_start(openssl));
    for (int way = 0; way < 4; way++) {
        stage.serves = way == 3;
        CHECK_OK(way < 2 ? meet_as(&stage, "distant", "peer.pem - receive")
                         : meet(&stage, "peer.pem root.pem wait update receive"));
        if (way >= 2) hear(&stage, "waiting");
        send_pattern(stage.end.stream, UPLOAD);
        if (way == 0) CHECK_OK(edo_stream_shutdown(stage.end.stream));
        if (way == 0) CHECK_OK(edo_stream_flush(stage.end.stream));
        edo_stream_close(stage.end.stream);
        edo_stream_close(stage.end.transport);
        if (way >= 2) say(stage.peer.input, "\n");
        hear_receipt(&stage, UPLOAD);
    }
}

TEST(a_key_update_after_a_shutdown_does_not_cut_the_answer, .workers = 1) {
    STAGE(stage, peer_start(openssl));
    CHECK_OK(meet(&stage, "peer.pem - wait update 1000 receive shut"));
    CHECK_OK(edo_stream_shutdown(stage.end.stream));
    hear(&stage, "waiting");
    say(stage.peer.input, "\n");
    receive_pattern(stage.end.stream, 1000);
    hear_receipt(&stage, 0);
}

/* ---- A process that is soon gone ---- */

enum exit_way { RETURN, EXIT, EXIT_FROM_JOB, SHUT_AND_RETURN, UNREF_AFTER_RUN, EXIT_WAYS };

static edo_stream *survivor;
static int receipts[2]; /* a pipe */

static int leave(void *arg) {
    exit(0); /* NOLINT(concurrency-mt-unsafe) */
}

/* The peer outlives the process, and prints into the pipe. */
static int upload(void *way) {
    static struct stage stage; /* for the leak checker, at an exit */
    struct peer peer = {0};
    CHECK_GE(dup2(receipts[1], STDOUT_FILENO), 0);
    CHECK_OK(
        edo_child_spawn(&peer.child, openssl, &(edo_child_options){.input.pipe = &peer.input}));
    stage = stage_new(peer);
    CHECK_OK(meet_as(&stage, "distant", "peer.pem - receive"));
    send_pattern(stage.end.stream, UPLOAD);
    enum exit_way chosen = *(enum exit_way *)way;
    if (chosen == SHUT_AND_RETURN || chosen == UNREF_AFTER_RUN) {
        survivor = edo_stream_ref(stage.end.stream);
        CHECK_OK(edo_stream_shutdown(survivor));
        CHECK_OK(edo_stream_flush(survivor));
    }
    stage_drop(&stage);
    return chosen == EXIT            ? leave(NULL)
           : chosen == EXIT_FROM_JOB ? edo_block_in_place(leave, NULL)
                                     : 0;
}

static int upload_and_exit(void *way) {
    CHECK_OK(edo_run(upload, way, &(edo_options){.workers = 1}));
    if (*(enum exit_way *)way == SHUT_AND_RETURN) leave(NULL);
    edo_stream_unref(survivor);
    _exit(0);
}

PLAIN_TEST(an_upload_outlasts_the_run_and_the_process) {
    for (enum exit_way way = RETURN; way < EXIT_WAYS; way++) {
        CHECK_OK(pipe(receipts));
        CHECK_OK(capture(upload_and_exit, &way).status);
        close(receipts[1]);
        char receipt[64] = "";
        FILE *lines = fdopen(receipts[0], "r");
        CHECK(lines && fread(receipt, 1, sizeof receipt - 1, lines) > 0 && fclose(lines) == 0);
        CHECK_HAS(receipt, "received 300000\n");
    }
}
