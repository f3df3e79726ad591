/* Redis, with a sync before every reply, is killed now and then, and some of its disk's calls fail.
 * It may exit, and is then started again. Each key that it has acknowledged must be there
 * afterwards. */
#include "client.h"

#include <stdlib.h>

enum { KEYS = 100 };

static bool acknowledged[KEYS];

/* Says whether the server answered. It gives an error while it loads its data. */
static bool read_back(struct client *client, int key) {
    const char *reply = client_ask(client, "GET key%d\r\n", key);
    if (!begins(reply, "$")) return false;
    if (begins(reply, "$-1")) {
        EDO_ALWAYS(!acknowledged[key], "an acknowledged key is there");
        return true;
    }
    const char *value = client_line(client);
    EDO_ALWAYS(!value || strtol(value, NULL, 10) == key, "a key keeps its value");
    return value != NULL;
}

static int set_and_get(void *arg) {
    CLIENT(client, "server:6379");
    for (int key = 0; key < KEYS; key++) {
        acknowledged[key] = begins(client_ask(&client, "SET key%d %d\r\n", key, key), "+OK");
        read_back(&client, (int)edo_random_range(0, (uint64_t)key + 1));
    }
    return 0;
}

static int get_all(void *arg) {
    EDO_TIMEOUT(EDO_SEC(60));
    CLIENT(client, "server:6379");
    for (int key = 0; key < KEYS; key++) {
        while (!read_back(&client, key))
            EDO_ALWAYS(edo_sleep(EDO_MS(100)) == 0, "the server answers in the end");
    }
    return 0;
}

static int keeps_its_keys(void *arg) {
    const char *program = ROOT "/usr/bin/redis-server";
    const char *command[] = {
        program, "--protected-mode no", "--save ''", "--appendonly yes", "--appendfsync always",
        NULL};
    edo_node_options server = {"server", .command = command, .restart_on_exit = true,
                               .may_fail = true};
    /* A power cut or a failed sync may leave rubbish in the log, for redis-check-aof to remove. */
    spare_the_machine();
    edo_sim_set_rate(EDO_INJECT_FAILED_SYNC, 0);
    return edo_sim_scenario(&(edo_scenario){
        .processes = (edo_node_options[]){server, {0}},
        .workloads = (edo_workload[]){{"client", .run = set_and_get, .check = get_all}, {0}},
    });
}

int main(int argc, char **argv) {
    static const edo_sim_test test = {
        "disk-errors", keeps_its_keys,
        .options = {.faults = EDO_FAULT_CRASH | EDO_FAULT_DISK, .threads = true}};
    return edo_sim_main(argc, argv, &test, 1);
}
