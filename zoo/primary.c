/* Two replicas, of which only the one that holds the lease serves. */
#include "lease.h"
#include "services.h"
#include "watch.h"

/* ---- The service ---- */

struct replica {
    edo_mutex *lock;
    struct lease lease; /* a copy of the keeper's, whose link is not to be used */
};

static void serve_if_primary(const struct lease *lease);

static int copy_lease(struct replica *replica, struct lease *to, const struct lease *from) {
    int rc = edo_mutex_lock(replica->lock);
    if (rc < 0) return rc;
    *to = *from;
    edo_mutex_unlock(replica->lock);
    return 0;
}

static int keep_lease(void *arg) {
    struct replica *replica = arg;
    struct lease lease = {0};
    while (lease_acquire(&lease) == 0 && copy_lease(replica, &replica->lease, &lease) == 0 &&
           edo_sleep(LEASE_TERM / 3) == 0)
        continue;
    edo_stream_unref(lease.link);
    return 0;
}

static int run_replica(void *arg) {
    EDO_AUTO(edo_mutex) lock = NULL;
    int rc = edo_mutex_new(&lock);
    struct replica replica = {.lock = lock};
    EDO_AUTO(edo_task) keeper = NULL;
    if (rc == 0)
        rc = edo_spawn(&keeper, keep_lease, &replica, &(edo_spawn_options){.name = "keeper"});
    if (rc < 0) return rc;
    for (struct lease lease; rest(EDO_MS(50)) && copy_lease(&replica, &lease, &replica.lease) == 0;)
        serve_if_primary(&lease);
    edo_abort_and_join(keeper);
    return 0;
}

/* ---- The test ---- */

static uint64_t latest_reign, served;

/* A request counts as served when the lease is checked, since no lease can help against a stall
 * after that. */
static void serve_if_primary(const struct lease *lease) {
    uint64_t before = latest_reign;
    if (!lease_held(lease)) return;
    EDO_ALWAYS(lease->token >= before, "no primary serves after its successor has");
    EDO_SOMETIMES(before != 0 && lease->token > before, "a new primary takes over");
    if (lease->token > latest_reign) latest_reign = lease->token;
    served++;
}

int primary_test(void *arg) {
    const edo_node_options processes[] = {{"locks", .main = lease_serve},
                                          {"replica-a", .main = run_replica},
                                          {"replica-b", .main = run_replica},
                                          {0}};
    return watch_progress(processes, "a primary serves", &served);
}
