/* A client's end of a connection that is forgotten without a word. */
#include "tests/sim/world.h"

static void vanish(const char *peer, int64_t nth) {
    CHECK_OK(edo_sim_inject(
        &(edo_fault){EDO_INJECT_VANISH, .node = "client", .peer = peer, .size = nth}));
}

static void stay_quiet_for(edo_stream *stream, edo_duration duration) {
    EDO_TIMEOUT(duration);
    CHECK_EQ(read_byte(stream), -ETIME);
}

TEST(its_own_calls_fail_and_the_peer_hears_nothing_even_of_a_close_or_a_boot, .seeds = 4) {
    PAIR(pair);
    edo_task *reader = keep_reading(pair.near);
    CHECK_OK(edo_sleep(SETTLED));
    CHECK_EQ(edo_try_write(pair.near, "x", 1), 1);
    vanish(NULL, 0);
    CHECK_EQ(result_of(reader), -ECONNRESET);
    CHECK_EQ(edo_write(pair.near, "x", 1), -EPIPE);
    edo_stream_close(pair.near);
    cut_power_and_boot(pair.client);
    stay_quiet_for(pair.far, EDO_SEC(36000));
}

TEST(what_the_peer_sends_is_never_answered, .seeds = 4) {
    PAIR(pair);
    vanish("server", 1);
    edo_instant start = edo_now();
    say(pair.far, "anyone there?");
    stay_quiet_for(pair.far, EDO_SEC(1));
    edo_sim_partition(pair.client, pair.server);
    edo_sim_heal();
    CHECK_EQ(read_byte(pair.far), -ETIMEDOUT);
    CHECK_BETWEEN(edo_now() - start, EDO_SEC(900), EDO_SEC(900) + SETTLED);
}

TEST(a_peer_that_waits_for_room_times_out, .seeds = 4) {
    PAIR(pair);
    edo_task *writer = keep_writing(pair.far);
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    vanish(NULL, 0);
    edo_instant start = edo_now();
    CHECK_EQ(result_of(writer), -ETIMEDOUT);
    CHECK_BETWEEN(edo_now() - start, EDO_SEC(900), EDO_SEC(900) + SETTLED);
}

TEST(keepalive_finds_it, .seeds = 4) {
    PAIR(pair);
    CHECK_OK(edo_stream_set_keepalive(pair.far, EDO_SEC(60), EDO_SEC(10), 3));
    edo_instant start = edo_now();
    vanish(NULL, 0);
    CHECK_EQ(read_byte(pair.far), -ETIMEDOUT);
    CHECK_EQ(edo_now() - start, EDO_SEC(90));
}

TEST(only_the_chosen_connection_is_forgotten, .seeds = 4) {
    PAIR(pair);
    EDO_AUTO(edo_stream) second = NULL;
    EDO_AUTO(edo_stream) third = NULL;
    CHECK_OK(connect_from(pair.client, &second, "server:80"));
    CHECK_OK(connect_from(pair.client, &third, "server:80"));
    vanish("test", 0);
    vanish("test,server", 5);
    CHECK_EQ(try_read_byte(second), -ECONNRESET);
    CHECK_EQ(try_read_byte(third), -EAGAIN);
    say(pair.near, "still here");
    hear(pair.far, "still here");
}

/* ---- A sweep finds a server that has no timeout ---- */

enum defence { NONE, DEADLINE, KEEPALIVE };

static atomic_int open_connections;

static int echo(const edo_client *client) {
    char byte = 0;
    open_connections++;
    for (bool open = true; open;) {
        EDO_TIMEOUT(*(enum defence *)client->arg == DEADLINE ? EDO_SEC(10) : EDO_FOREVER);
        open = edo_read(client->stream, &byte, 1) == 1 && edo_write(client->stream, &byte, 1) == 1;
    }
    open_connections--;
    return 0;
}

static int serve(void *defence) {
    EDO_AUTO(edo_listener) listener = NULL;
    edo_listen_options options = {.keepalive =
                                      *(enum defence *)defence == KEEPALIVE ? EDO_SEC(10) : 0};
    CHECK_OK(edo_tcp_listen(&listener, "0.0.0.0:80", &options));
    return edo_serve(listener, echo, defence, NULL);
}

static int make_requests(void *arg) {
    for (int i = 0; i < 50; i++) {
        EDO_TIMEOUT(EDO_SEC(5));
        EDO_AUTO(edo_stream) stream = NULL;
        if (edo_tcp_connect(&stream, "server:80", NULL) < 0) continue;
        for (int j = 0; j < 3 && edo_write(stream, "x", 1) == 1 && read_byte(stream) == 1; j++)
            CHECK_OK(edo_sleep(EDO_MS(100)));
    }
    return 0;
}

static int check_that_all_are_closed(void *arg) {
    CHECK_OK(edo_sleep(EDO_SEC(1000)));
    EDO_ALWAYS(open_connections == 0, "the server has let go of every client");
    return 0;
}

static int serve_clients(void *defence) {
    open_connections = 0;
    return edo_sim_scenario(&(edo_scenario){
        .processes = (edo_node_options[]){{.name = "server", .main = serve, .arg = defence}, {0}},
        .workloads = (edo_workload[]){
            {.name = "client", .run = make_requests, .check = check_that_all_are_closed}, {0}}});
}

PLAIN_TEST(a_sweep_finds_a_server_without_a_timeout) {
    expect_failure(serve_clients, &(enum defence){NONE},
                   (edo_sim_options){.seeds = 30, .faults = EDO_FAULT_RESOURCE}, EDO_SIM_CHECK,
                   "has let go of every client");
}

PLAIN_TEST(a_deadline_or_keepalive_keeps_it_green) {
    for (enum defence defence = DEADLINE; defence <= KEEPALIVE; defence++)
        expect_pass(serve_clients, &defence,
                    (edo_sim_options){.seeds = 30, .faults = EDO_FAULT_RESOURCE});
}
