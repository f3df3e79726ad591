/* edo-kv on a disk that is slow for its heartbeat. */
#include "examples/kv/server.h"
#include "tests/faults/cluster.h"

static int serve(void *arg) {
    struct replica_options options = {"data", .heartbeat = EDO_US(250), .batch_size = 4096,
                                      .compact_after = 1 << 16};
    snprintf(options.name.address, NAME_SIZE, "%s:7", edo_sim_node_name(edo_sim_self()));
    CHECK(members_parse(&options.founders, text_view("a:7,b:7,c:7")));
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(server_listen(&listener, "0.0.0.0:7"));
    struct replica replica;
    int rc = replica_open(&replica, &options);
    if (rc == 0) rc = server_run(&replica, listener, SIZE_MAX);
    replica_close(&replica);
    return rc;
}

/* Every term was cut short by the next before its leader had saved an entry. */
TEST(writes_succeed_though_a_save_takes_longer_than_an_election_timeout, .seeds = 5) {
    START("a", serve);
    START("b", serve);
    START("c", serve);
    EDO_AUTO(edo_stream) stream = dial("a");
    EDO_AUTO(edo_reader) reader = NULL;
    CHECK_OK(edo_reader_new(&reader, stream, NULL));
    int acknowledged = 0;
    for (int i = 0; i < 20; i++) {
        edo_view reply;
        CHECK_OK(edo_write_all(stream, "INCR n\n", 7, NULL));
        CHECK_EQ(edo_reader_line(reader, &reply, 256), 1);
        acknowledged += reply.data[0] == ':';
    }
    CHECK_GE(acknowledged, 15);
}
