/* Runs poll_server.c as a node, under network faults and crashes. The build renames its main.
 *
 *     poll-server-sim --seeds 1000 */
#include <edo/sim.h>

#include <string.h>

enum { ROUNDS = 10, LONGEST = 8000 };

int poll_server_main(int argc, char **argv);

static int boot(void *arg) {
    return poll_server_main(
        3, (char *[]){(char[]){"poll-server"}, (char[]){"0.0.0.0"}, (char[]){"7"}, NULL});
}

/* A fault may end it early, but not change what has come by then. */
static int echo_once(void) {
    char sent[LONGEST], received[LONGEST + 1];
    size_t size = edo_random_range(1, LONGEST), count = 0;
    edo_random_bytes(sent, size);
    EDO_TIMEOUT(EDO_SEC(5));
    EDO_AUTO(edo_stream) stream = NULL;
    int rc = edo_tcp_connect(&stream, "echo:7", NULL);
    if (rc == 0) rc = edo_write_all(stream, sent, size, NULL);
    if (rc == 0) rc = edo_stream_shutdown(stream);
    if (rc == 0) rc = edo_read_exact(stream, received, size + 1, &count);
    EDO_ALWAYS(count <= size && memcmp(sent, received, count) == 0,
               "only what was sent comes back");
    return rc == -ENODATA && count == size ? 0 : -EIO;
}

static int echo_under_faults(void *arg) {
    for (int round = 0; round < ROUNDS; round++) {
        bool whole = echo_once() == 0;
        EDO_SOMETIMES(!whole, "a fault cuts an echo short");
        EDO_SOMETIMES(whole && edo_sim_node_boots(edo_sim_node_named("echo")) > 1,
                      "the server answers after a crash");
        edo_sleep((edo_duration)edo_random_range(0, EDO_MS(20)));
    }
    return 0;
}

static int echo_in_calm(void *arg) {
    edo_sleep(EDO_SEC(1)); /* the server may have only just booted */
    EDO_ALWAYS(echo_once() == 0, "all comes back once the faults have stopped");
    return 0;
}

int main(int argc, char **argv) {
    static const edo_node_options servers[2] = {{"echo", .main = boot}};
    static const edo_workload clients[4] = {{"a", .run = echo_under_faults, .check = echo_in_calm},
                                            {"b", .run = echo_under_faults, .check = echo_in_calm},
                                            {"c", .run = echo_under_faults, .check = echo_in_calm}};
    static edo_scenario scenario = {servers, .workloads = clients};
    static const edo_sim_test test = {"echo", edo_sim_scenario, &scenario,
                                      .options = {.faults = EDO_FAULT_NETWORK | EDO_FAULT_CRASH}};
    return edo_sim_main(argc, argv, &test, 1);
}
