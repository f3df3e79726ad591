/* The system's hiredis, with its blocking calls, against three nodes of edo-kv under partitions.
 *
 *     hiredis-sim careful --seeds 1000    passes
 *     hiredis-sim resend                  finds an INCR that took effect twice */
#include "../kv/server.h"

#include <edo/sim.h>
#include <edo/sim/history.h>

#include <hiredis.h>
#include <signal.h>

enum { SERVERS = 3, CLIENTS = 3, REQUESTS = 40, PORT = 6379 };

static const char *const names[SERVERS] = {"s1", "s2", "s3"};
static edo_history *history;
static bool resends;

static int serve(void *arg) {
    struct replica_options options = {"data", .heartbeat = EDO_MS(50), .batch_size = 4096,
                                      .compact_after = 8192};
    snprintf(options.name.address, NAME_SIZE, "%s:%d", edo_sim_node_name(edo_sim_self()), PORT);
    members_parse(&options.founders, text_view("s1:6379,s2:6379,s3:6379"));
    EDO_AUTO(edo_listener) listener = NULL;
    int rc = server_listen(&listener, "0.0.0.0:6379");
    if (rc < 0) return rc;
    struct replica replica;
    rc = replica_open(&replica, &options);
    if (rc == 0) rc = server_run(&replica, listener, SIZE_MAX);
    replica_close(&replica);
    return rc;
}

/* ---- The client ---- */

static redisContext *connect_to_any(void) {
    const struct timeval patience = {.tv_usec = 500000};
    for (;; edo_sleep(EDO_MS(10))) {
        const char *host = names[edo_random_range(0, SERVERS)];
        redisContext *redis = redisConnectWithTimeout(host, PORT, patience);
        if (redis && !redis->err && redisSetTimeout(redis, patience) == REDIS_OK) return redis;
        redisFree(redis);
    }
}

/* NULL if the outcome is unknown. The connection is then of no more use, and is replaced. */
static redisReply *ask(redisContext **redis, const char *command) {
    redisReply *reply = redisCommand(*redis, "%s counter", command);
    if (reply && (reply->type != REDIS_REPLY_ERROR || !strncmp(reply->str, "TRYAGAIN", 8)))
        return reply;
    EDO_REACHABLE("a request's outcome is unknown");
    freeReplyObject(reply);
    redisFree(*redis);
    *redis = connect_to_any();
    return NULL;
}

/* Records one GET or INCR, and says whether it was answered. */
static bool perform(redisContext **redis, uint32_t client, int kind) {
    int64_t operation =
        edo_history_invoke(history, client, &(edo_call){kind, .key = {"counter", 7}});
    redisReply *reply = NULL;
    do reply = ask(redis, kind == EDO_MAP_GET ? "GET" : "INCR");
    while (!reply && resends);
    if (!reply) return false;
    bool answered = reply->type != REDIS_REPLY_ERROR;
    edo_reply seen = {reply->type == REDIS_REPLY_INTEGER  ? EDO_REPLY_NUMBER
                      : reply->type == REDIS_REPLY_STRING ? EDO_REPLY_VALUE
                                                          : EDO_REPLY_NIL,
                      .number = reply->integer, .value = {reply->str, reply->len}};
    if (answered)
        edo_history_reply(history, operation, &seen);
    else
        edo_history_no_effect(history, operation);
    freeReplyObject(reply);
    return answered;
}

static int count(void *id) {
    redisContext *redis = connect_to_any();
    for (int i = 0; i < REQUESTS; i++) {
        perform(&redis, *(uint32_t *)id, edo_random_bool(0.5) ? EDO_MAP_GET : EDO_MAP_INCR);
        edo_sleep((edo_duration)edo_random_range(0, EDO_MS(200)));
    }
    redisFree(redis);
    return 0;
}

/* ---- The test ---- */

/* Cuts a server off from its peers, and half the time from the first client too. */
static int partition_repeatedly(void *arg) {
    while (edo_sleep((edo_duration)edo_random_range(0, EDO_SEC(1))) == 0) {
        edo_sim_heal();
        edo_node *victim = edo_sim_node_named(names[edo_random_range(0, SERVERS)]);
        for (int i = 0; i < SERVERS; i++) edo_sim_partition(victim, edo_sim_node_named(names[i]));
        if (edo_random_bool(0.5)) edo_sim_partition(victim, edo_sim_node_named("c1"));
    }
    return 0;
}

static int judge(void *id) {
    EDO_TIMEOUT(EDO_SEC(60));
    redisContext *redis = connect_to_any();
    while (!perform(&redis, *(uint32_t *)id, EDO_MAP_GET))
        EDO_ALWAYS(edo_sleep(EDO_MS(100)) == 0, "a healed cluster answers");
    redisFree(redis);
    return edo_sim_check_history(history);
}

static int count_through_partitions(void *resend) {
    static uint32_t ids[CLIENTS] = {1, 2, 3};
    edo_node_options servers[SERVERS + 1] = {0};
    edo_workload clients[CLIENTS + 1] = {{"c1", .run = count, .check = judge, .arg = &ids[0]},
                                         {"c2", .run = count, .check = judge, .arg = &ids[1]},
                                         {"c3", .run = count, .check = judge, .arg = &ids[2]}};
    edo_injector injectors[2] = {{.run = partition_repeatedly}};
    for (int i = 0; i < SERVERS; i++) servers[i] = (edo_node_options){names[i], .main = serve};
    resends = resend;
    int rc = edo_history_new(&history, &edo_map_model, NULL);
    return rc < 0 ? rc
                  : edo_sim_scenario(&(edo_scenario){servers, clients, .injectors = injectors});
}

int main(int argc, char **argv) {
    static const edo_sim_test tests[] = {
        {"careful", count_through_partitions, .options = {.faults = EDO_FAULT_NETWORK}},
        {"resend", count_through_partitions, &resends, .options = {.faults = EDO_FAULT_NETWORK}},
    };
    signal(SIGPIPE, SIG_IGN); /* hiredis sends with write() */
    return edo_sim_main(argc, argv, tests, sizeof tests / sizeof *tests);
}
