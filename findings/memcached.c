/* Three clients share two keys of a memcached with four threads, while the network fails and
 * threads stall. What they see must be linearizable. A cache promises nothing about crashes. */
#include "client.h"

#include <edo/sim/history.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { REQUESTS = 40 };

static edo_history *history;

/* These give false if the outcome is unknown. */

static bool get(struct client *client, const char *key, edo_reply *reply) {
    const char *line = client_ask(client, "mg %s v\r\n", key);
    if (!line) return false;
    reply->kind = EDO_REPLY_NIL;
    if (begins(line, "EN")) return true;
    EDO_ALWAYS(begins(line, "VA "), "a get finds a value or none");
    if (!(line = client_line(client))) return false;
    *reply = (edo_reply){EDO_REPLY_VALUE, .value = {line, strlen(line)}};
    return true;
}

static bool store(struct client *client, const char *verb, const edo_call *call, edo_reply *reply) {
    const char *line =
        client_ask(client, "%s %s 0 0 %zu\r\n%s\r\n", verb, (const char *)call->key.data,
                   call->value.size, (const char *)call->value.data);
    reply->kind = begins(line, "STORED")       ? EDO_REPLY_OK
                  : begins(line, "NOT_STORED") ? EDO_REPLY_NIL
                                               : EDO_REPLY_ERROR;
    return line != NULL;
}

static bool delete (struct client *client, const char *key, edo_reply *reply) {
    const char *line = client_ask(client, "delete %s\r\n", key);
    *reply = (edo_reply){EDO_REPLY_NUMBER, .number = begins(line, "DELETED")};
    return line != NULL;
}

static bool perform(struct client *client, const edo_call *call, edo_reply *reply) {
    switch (call->kind) {
    case EDO_MAP_GET: return get(client, call->key.data, reply);
    case EDO_MAP_SET: return store(client, "set", call, reply);
    case EDO_MAP_SET_NX: return store(client, "add", call, reply);
    default: return delete (client, call->key.data, reply);
    }
}

static int use_the_cache(void *arg) {
    static const int kinds[] = {EDO_MAP_GET, EDO_MAP_GET, EDO_MAP_SET, EDO_MAP_SET_NX, EDO_MAP_DEL};
    static uint32_t clients, values;
    uint32_t id = ++clients;
    CLIENT(client, "server:11211");
    for (int i = 0; i < REQUESTS; i++) {
        char value[16];
        snprintf(value, sizeof value, "v%u", ++values);
        edo_call call = {kinds[edo_random_range(0, sizeof kinds / sizeof *kinds)],
                         .key = {edo_random_bool(0.5) ? "a" : "b", 1},
                         .value = {value, strlen(value)}};
        edo_reply reply = {0};
        int64_t operation = edo_history_invoke(history, id, &call);
        if (perform(&client, &call, &reply)) edo_history_reply(history, operation, &reply);
    }
    return 0;
}

static int is_linearizable(void *arg) {
    const char *program = ROOT "/usr/bin/memcached";
    const char *command[] = {program, "-u", "root", "-t", "4", NULL};
    edo_scenario scenario = {
        .processes = (edo_node_options[]){{"server", .command = command}, {0}},
        .workloads = (edo_workload[]){{"c1", .run = use_the_cache},
                                      {"c2", .run = use_the_cache},
                                      {"c3", .run = use_the_cache},
                                      {0}},
    };
    int rc = edo_history_new(&history, &edo_map_model, NULL);
    if (rc == 0) rc = edo_sim_scenario(&scenario);
    return rc == 0 ? edo_sim_check_history(history) : rc;
}

int main(int argc, char **argv) {
    static const edo_sim_test test = {
        "linearizable", is_linearizable,
        .options = {.faults = EDO_FAULT_NETWORK | EDO_FAULT_CLOCK, .threads = true}};
    return edo_sim_main(argc, argv, &test, 1);
}
