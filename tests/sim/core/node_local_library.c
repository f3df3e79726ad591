/* A static library that edo-node-local has rewritten. */
#include "tests/sim/cluster.h"
#include "tests/sim/core/tally/tally.h"

static const char *const names[] = {"a", "b", "c", "d", "e"};

static void expect_reply(edo_stream *stream, char amount, struct tally_reply expected) {
    struct tally_reply reply;
    CHECK_OK(edo_write_all(stream, &amount, 1, NULL));
    CHECK_OK(edo_read_exact(stream, &reply, sizeof reply, NULL));
    CHECK_OK(memcmp(&reply, &expected, sizeof reply));
}

static int add_own_number(void *name) {
    EDO_AUTO(edo_stream) stream = dial(name);
    char amount = (char)(*(char *)name - 'a' + 1);
    for (int i = 1; i <= 10; i++)
        expect_reply(stream, amount, (struct tally_reply){1000 + i * amount, i, 1, amount});
    return 0;
}

TEST(a_server_written_with_globals_runs_as_five_nodes) {
    EDO_AUTO(edo_joinset) clients = NULL;
    CHECK_OK(edo_joinset_new(&clients));
    for (size_t i = 0; i < COUNT(names); i++) {
        START(names[i], tally_serve);
        CHECK_OK(edo_joinset_spawn(clients, NULL, add_own_number, (void *)names[i], NULL));
    }
    for (size_t i = 0; i < COUNT(names); i++) CHECK_OK(edo_joinset_next(clients, NULL));
    CHECK_EQ(EDO_ON_NODE(edo_sim_node_named("d"), tally_largest), 4);
    CHECK_EQ(tally_largest, -1);
}

TEST(a_reboot_resets_a_librarys_globals_and_thread_locals) {
    edo_node *node = START("c", tally_serve);
    for (int i = 0; i < 3; i++) {
        edo_sim_restart(node);
        add_own_number((void *)"c");
        edo_sim_kill(node);
    }
    CHECK_EQ(EDO_ON_NODE(node, tally_boots_on_this_thread), 1);
    CHECK_EQ(tally_boots_on_this_thread, 0);
    CHECK(&EDO_ON_NODE(node, tally_names[0]) == &tally_names[0]);
}
