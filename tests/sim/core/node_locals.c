/* Node-local variables. */
#include "tests/sim/cluster.h"

#include <stdalign.h>
#include <stdio.h>

static EDO_NODE_LOCAL int ticks = 100;
static EDO_NODE_LOCAL alignas(64) char text[16];

TEST(each_node_has_its_own_copy_from_the_initial_value) {
    ticks = -1;
    edo_node *early = START("early", tick, .arg = &ticks);
    pass_time(EDO_US(2500));
    edo_node *late = START("late", tick, .arg = &ticks);
    pass_time(EDO_US(1200));
    CHECK_EQ(EDO_ON_NODE(early, ticks), 103);
    CHECK_EQ(EDO_ON_NODE(late, ticks), 101);
    CHECK_EQ(ticks, -1);
    CHECK(&EDO_ON_NODE(edo_sim_self(), ticks) == &ticks);
    CHECK_EQ((uintptr_t)EDO_ON_NODE(late, text) % 64, 0);
}

TEST(a_crashed_node_shows_its_last_values_until_it_boots) {
    edo_node *node = START("a", tick, .arg = &ticks);
    pass_time(EDO_US(2500));
    edo_sim_kill(node);
    CHECK_EQ(EDO_ON_NODE(node, ticks), 102);
    edo_sim_restart(node);
    CHECK_EQ(EDO_ON_NODE(node, ticks), 100);
}

static int expect_fresh_values(void *arg) {
    CHECK_EQ(ticks++, 100);
    return 0;
}

TEST(a_reboot_resets_variables_that_are_still_in_place) {
    edo_node *node = START("a", expect_fresh_values, .restart_on_exit = true);
    pass_time(EDO_SEC(5));
    CHECK_GE(edo_sim_node_boots(node), 5);
}

static int get_ticks(void *arg) {
    return ticks;
}

TEST(a_test_can_set_another_nodes_copy) {
    static int ordinary;
    edo_node *node = START("a", idle);
    EDO_ON_NODE(node, ticks) = 5;
    CHECK_EQ(run_on(node, get_ticks, NULL), 5);
    CHECK_EQ(ticks, 100);
    CHECK(&EDO_ON_NODE(node, ordinary) == &ordinary);
}

/* ---- As the buffers of calls that complete in another node's turn ---- */

static int receive_ticks(void *chan) {
    CHECK_OK(edo_chan_recv(chan, &ticks));
    CHECK_EQ(ticks, 7);
    ticks = 8;
    return edo_chan_send(chan, &ticks);
}

static int select_ticks(void *chan) {
    static EDO_NODE_LOCAL edo_case cases[2];
    cases[0] = edo_on_never();
    cases[1] = edo_on_recv(chan, &ticks);
    CHECK_EQ(edo_select(cases, 2), 1);
    CHECK(cases[1].result == 0 && ticks == 7);
    ticks = 8;
    cases[0] = edo_on_send(chan, &ticks);
    return edo_select(cases, 1);
}

static void trade_with(edo_fn main) {
    EDO_AUTO(edo_chan) chan = NULL;
    int got = 0;
    CHECK_OK(edo_chan_new(&chan, sizeof(int), 0));
    edo_node *node = START("a", main, .arg = chan);
    pass_time(EDO_MS(1));
    CHECK_OK(edo_chan_try_send(chan, &(int){7}));
    pass_time(EDO_MS(1));
    CHECK_OK(edo_chan_try_recv(chan, &got));
    CHECK_OK(edo_sim_node_wait(node, NULL));
    CHECK_EQ(got, 8);
    CHECK_EQ(ticks, 100);
}

TEST(a_channel_moves_items_to_and_from_the_waiters_copy) {
    trade_with(receive_ticks);
}

TEST(the_cases_of_a_select_may_be_node_local) {
    trade_with(select_ticks);
}

static int await_member(void *set) {
    static EDO_NODE_LOCAL edo_joined joined;
    CHECK_OK(edo_joinset_next(set, &joined));
    return joined.result;
}

static int sleep_and_get_ticks(void *arg) {
    pass_time(EDO_MS(1));
    return ticks;
}

TEST(a_joinset_reports_into_the_waiters_copy) {
    EDO_AUTO(edo_joinset) set = NULL;
    CHECK_OK(edo_joinset_new(&set));
    CHECK_OK(edo_joinset_spawn(set, NULL, sleep_and_get_ticks, NULL, NULL));
    CHECK_EQ(run_on(START("a", idle), await_member, set), 100);
}

TEST(a_wait_for_a_node_reports_into_the_waiters_copy) {
    edo_node *node = START("a", sleep_and_get_ticks, .may_fail = true);
    ticks = 0;
    CHECK_OK(edo_sim_node_wait(node, &ticks));
    CHECK_EQ(ticks, 100);
}

static void set_text_to_name(void) {
    (void)snprintf(text, sizeof text, "%s", edo_sim_node_name(edo_sim_self()));
}

static void expect_name_in_text(void) {
    CHECK_OK(strcmp(text, edo_sim_node_name(edo_sim_self())));
}

static int echo_own_name(void *arg) {
    EDO_AUTO(edo_stream) stream = dial("echo");
    set_text_to_name();
    CHECK_OK(edo_write_all(stream, text, sizeof text, NULL));
    memset(text, 0, sizeof text);
    CHECK_OK(edo_read_exact(stream, text, sizeof text, NULL));
    expect_name_in_text();
    return 0;
}

static int store_own_name(void *arg) {
    static EDO_NODE_LOCAL char other_path[8];
    EDO_AUTO(edo_file) file = NULL;
    set_text_to_name();
    CHECK_OK(edo_file_open(&file, text, O_CREAT | O_RDWR, 0600));
    CHECK_OK(edo_file_write_all_at(file, text, sizeof text, 0));
    memset(text, 0, sizeof text);
    CHECK_OK(edo_file_read_exact_at(file, text, sizeof text, 0));
    expect_name_in_text();
    (void)snprintf(other_path, sizeof other_path, "%c.old", text[0]);
    CHECK_OK(edo_fs_rename(text, other_path));
    CHECK_EQ(edo_sim_get_file(edo_sim_self(), other_path, text, sizeof text), sizeof text);
    return edo_fs_remove(other_path);
}

static void run_on_three_nodes(edo_fn main) {
    edo_node *nodes[] = {START("x", main), START("y", main), START("z", main)};
    for (size_t i = 0; i < COUNT(nodes); i++) CHECK_OK(edo_sim_node_wait(nodes[i], NULL));
    CHECK_EQ(text[0], 0);
}

TEST(sockets_use_the_callers_copy) {
    START("echo", echo);
    run_on_three_nodes(echo_own_name);
}

TEST(files_and_paths_use_the_callers_copy) {
    run_on_three_nodes(store_own_name);
}

/* ---- So many that their pages move ---- */

enum { MIDDLE = 200 << 10, STRIDE = 37 << 10 };
static EDO_NODE_LOCAL char large[2 * MIDDLE] = {[MIDDLE] = 1};

static int fill_large(void *chan) {
    char own = edo_sim_node_name(edo_sim_self())[0];
    for (size_t at = 0; at < sizeof large; at += STRIDE) {
        CHECK_EQ(large[at], 0);
        large[at] = own;
        pass_time(EDO_US(10));
    }
    CHECK_EQ(large[MIDDLE], 1);
    CHECK_OK(edo_chan_recv(chan, &large[MIDDLE]));
    CHECK_EQ(large[MIDDLE], 2);
    for (size_t at = 0; at < sizeof large; at += STRIDE) CHECK_EQ(large[at], own);
    return 0;
}

TEST(a_large_span_is_swapped_and_reset_like_a_small_one, .seeds = 4) {
    EDO_AUTO(edo_chan) chan = NULL;
    CHECK_OK(edo_chan_new(&chan, 1, 0));
    large[STRIDE] = 't';
    edo_node *nodes[] = {START("a", fill_large, .arg = chan), START("b", fill_large, .arg = chan)};
    for (int boot = 0; boot < 2; boot++) {
        pass_time(A_WHILE);
        CHECK_EQ(EDO_ON_NODE(nodes[1], large)[STRIDE], 'b');
        for (size_t i = 0; i < COUNT(nodes); i++) CHECK_OK(edo_chan_send(chan, &(char){2}));
        for (size_t i = 0; i < COUNT(nodes); i++) CHECK_OK(edo_sim_node_wait(nodes[i], NULL));
        for (size_t i = 0; boot == 0 && i < COUNT(nodes); i++) edo_sim_restart(nodes[i]);
    }
    CHECK(large[0] == 0 && large[STRIDE] == 't' && large[MIDDLE] == 1);
}

static int dirty_large(void *arg) {
    CHECK(large[STRIDE]++ == 0 && large[MIDDLE]++ == 1);
    return 0;
}

TEST(a_reboot_resets_a_large_span_that_is_still_in_place, .seeds = 4) {
    edo_node *node = START("a", dirty_large, .restart_on_exit = true);
    pass_time(EDO_SEC(5));
    CHECK_GE(edo_sim_node_boots(node), 5);
}
