/* The services for the network's families. */
#include "tests/sim/fault/families.h"

static edo_fn handler_of_all;

static int run_server(void *arg) {
    return accept_all(handler_of_all);
}

static void start_server(const char *name, edo_fn handler) {
    handler_of_all = handler;
    START(name, run_server);
    pass_time(1);
}

/* NULL only in a task that is aborted. */
static edo_stream *dial_until_through(const char *node) {
    edo_stream *stream = NULL;
    while (try_dial(&stream, node) < 0 && !edo_cancelled()) {
    }
    return stream;
}

/* ---- Latency: two connections are trusted to keep an order between them ---- */

static int apply_update(void *arg) {
    static atomic_char version;
    EDO_AUTO(edo_stream) stream = arg;
    for (char update = 0; edo_read(stream, &update, 1) == 1;) {
        if (fixed && update < version) continue;
        PROMISE(update > version);
        version = update;
    }
    return 0;
}

static int send_updates(void *link) {
    start_server("server", apply_update);
    CHECK_OK(edo_sim_set_link(edo_sim_self(), edo_sim_node_named("server"), link));
    EDO_AUTO(edo_stream) odd = dial("server");
    EDO_AUTO(edo_stream) even = dial("server");
    for (char update = 1; update < 10; update++) {
        CHECK_EQ(edo_write(update % 2 ? odd : even, &update, 1), 1);
        pass_time(EDO_US(100));
    }
    return edo_sleep(A_WHILE);
}

PLAIN_TEST(only_drawn_latencies_reorder_two_connections) {
    expect_failure(send_updates, NULL, (edo_sim_options){0}, EDO_SIM_CHECK, "keeps its promise");
    expect_pass(send_updates, &(edo_link_options){.min_latency = EDO_MS(1)}, (edo_sim_options){0});
    fixed = true;
    expect_pass(send_updates, NULL, (edo_sim_options){0});
}

/* ---- Segmentation: one read is taken for one message ---- */

static int read_replies(void *message) {
    size_t size = strlen(message);
    START("server", echo);
    EDO_AUTO(edo_stream) stream = dial("server");
    for (int i = 0; i < 10; i++) {
        char reply[16] = "";
        CHECK_OK(edo_write_all(stream, message, size, NULL));
        CHECK_GE(fixed ? edo_read_exact(stream, reply, size, NULL) : edo_read(stream, reply, size),
                 0);
        PROMISE(strcmp(reply, message) == 0);
    }
    return 0;
}

PLAIN_TEST(only_segmentation_splits_a_message) {
    char message[] = "message";
    expect_failure(read_replies, message, (edo_sim_options){0}, EDO_SIM_CHECK, "keeps its promise");
    expect_pass(read_replies, (char[]){"m"}, (edo_sim_options){0}); /* one byte cannot be split */
    fixed = true;
    expect_pass(read_replies, message, (edo_sim_options){0});
}

/* ---- Partition and clog: a mesh of heartbeats, and two wrong ways to read its silences ---- */

enum { MEMBERS = 7 };
#define BEAT EDO_MS(100)
static const char *const members[MEMBERS] = {"0", "1", "2", "3", "4", "5", "6"};

/* By receiver and sender. A link that was reset has shown its peer alive, and is left out. */
static edo_instant heard[MEMBERS][MEMBERS];

static int own_number(void) {
    return *edo_sim_node_name(edo_sim_self()) - '0';
}

static int take_beats(void *arg) {
    EDO_AUTO(edo_stream) stream = arg;
    unsigned char sender = 0;
    while (edo_read(stream, &sender, 1) == 1) heard[own_number()][sender] = edo_now();
    heard[own_number()][sender] = EDO_FOREVER;
    return 0;
}

static int send_beats(void *peer) {
    EDO_AUTO(edo_stream) stream = dial_until_through(peer);
    while (stream && edo_write(stream, &(char){(char)own_number()}, 1) == 1) edo_sleep(BEAT);
    return 0;
}

static void start_mesh(void) {
    edo_sim_stop_faults();
    for (int i = 0; i < MEMBERS; i++) start_server(members[i], take_beats);
    for (int i = 0; i < MEMBERS * MEMBERS; i++) {
        if (i / MEMBERS == i % MEMBERS) continue;
        CHECK_OK(edo_sim_spawn_on(edo_sim_node_named(members[i / MEMBERS]), NULL, send_beats,
                                  (void *)members[i % MEMBERS], NULL));
    }
    pass_time(A_WHILE);
    edo_sim_start_faults();
}

static int peers_silent(int member, edo_duration least) {
    int silent = 0;
    for (int peer = 0; peer < MEMBERS; peer++)
        silent += peer != member && edo_now() - heard[member][peer] > least;
    return silent;
}

/* Member 0 leads. One that hears nobody takes itself for the last alive, with no majority. */
static int take_over_when_alone(void *arg) {
    start_mesh();
    while (edo_sleep(BEAT) == 0 && elapsed() < EDO_SEC(4)) {
        for (int member = 1; member < MEMBERS; member++) {
            bool leads = peers_silent(member, 2 * BEAT) == MEMBERS - 1 && !fixed;
            PROMISE(!leads);
        }
    }
    return 0;
}

PROOF(only_a_partition_cuts_a_node_off, take_over_when_alone, NETWORK, PARTITION, ONE_WAY)

static int links_silent(edo_duration least) {
    int silent = 0;
    for (int member = 0; member < MEMBERS; member++) silent += peers_silent(member, least);
    return silent;
}

/* Routes are only repaired once a second link confirms the trouble. */
static int repair_on_two_reports(void *arg) {
    start_mesh();
    for (int unrepaired = 0; edo_sleep(BEAT) == 0 && elapsed() < EDO_SEC(4);) {
        bool repairs = links_silent(2 * BEAT) >= (fixed ? 1 : 2);
        unrepaired = links_silent(3 * BEAT) > 0 && !repairs ? unrepaired + 1 : 0;
        PROMISE(unrepaired < 3);
    }
    return 0;
}

PROOF(only_a_clog_silences_a_single_link, repair_on_two_reports, NETWORK, CLOG, CLOG)

/* ---- Reset: a retry is not idempotent ---- */

static int count_requests(void *arg) {
    static atomic_uchar count;
    EDO_AUTO(edo_stream) stream = arg;
    for (unsigned char number = 0; edo_read(stream, &number, 1) == 1;) {
        if (!fixed || number > count) count++;
        edo_write(stream, &(unsigned char){count}, 1);
    }
    return 0;
}

static int retry_requests(void *arg) {
    start_server("server", count_requests);
    EDO_AUTO(edo_stream) stream = dial_until_through("server");
    for (unsigned char number = 1, count = 0; number < 200; number++) {
        while (edo_write(stream, &number, 1) != 1 || edo_read(stream, &count, 1) != 1) {
            edo_stream_unref(stream);
            stream = dial_until_through("server");
        }
        PROMISE(count == number);
        pass_time(EDO_MS(20));
    }
    return 0;
}

PROOF(only_a_reset_loses_a_reply, retry_requests, NETWORK, RESET, RESET)

/* ---- Failed connect: a server that is up is trusted to take the first attempt ---- */

static int connect_again_and_again(void *arg) {
    START("server", echo);
    while (edo_sleep(EDO_MS(100)) == 0 && in_service()) {
        EDO_AUTO(edo_stream) stream = fixed ? dial_until_through("server") : NULL;
        PROMISE(stream || try_dial(&stream, "server") == 0);
    }
    return 0;
}

PROOF(only_a_failed_connect_needs_a_second_attempt, connect_again_and_again, NETWORK,
      CONNECT_REFUSED, FAILED_LOOKUP)

/* ---- Short write: a write is trusted to take all ---- */

static const char record[] = "0123456789";

static int check_records(void *arg) {
    EDO_AUTO(edo_stream) stream = arg;
    for (char got[sizeof record]; edo_read_exact(stream, got, sizeof got, NULL) == 0;)
        PROMISE(memcmp(got, record, sizeof got) == 0);
    return 0;
}

static int write_records(void *arg) {
    start_server("server", check_records);
    EDO_AUTO(edo_stream) stream = dial_until_through("server");
    for (ssize_t rc = 0; rc >= 0 && edo_sleep(EDO_MS(50)) == 0 && in_service();)
        rc = fixed ? edo_write_all(stream, record, sizeof record, NULL)
                   : edo_write(stream, record, sizeof record);
    return 0;
}

PROOF(only_a_short_write_cuts_a_record, write_records, NETWORK, SHORT_WRITE, SHORT_WRITE)
