/* Two replicas, of which only the one that holds the lease serves. */
#include "lease.h"
#include "services.h"
#include "watch.h"

/* ---- The service ---- */

static void serve_request(uint64_t reign);

static int keep_lease(void *lease) {
    while (lease_acquire(lease) == 0 && edo_sleep(LEASE_TERM / 3) == 0) continue;
    return 0;
}

static int run_replica(void *arg) {
    struct lease lease = {0};
    EDO_AUTO(edo_task) keeper = NULL;
    int rc = edo_spawn(&keeper, keep_lease, &lease, &(edo_spawn_options){.name = "keeper"});
    if (rc < 0) return rc;
    while (rest(EDO_MS(50))) {
        if (lease_held(&lease)) serve_request(lease.token);
    }
    edo_abort_and_join(keeper);
    edo_stream_unref(lease.link);
    return 0;
}

/* ---- The test ---- */

static uint64_t latest_reign, served;

static void serve_request(uint64_t reign) {
    EDO_ALWAYS(reign >= latest_reign, "no primary serves after its successor has");
    EDO_SOMETIMES(latest_reign != 0 && reign > latest_reign, "a new primary takes over");
    latest_reign = reign;
    served++;
}

int primary_test(void *arg) {
    const edo_node_options processes[] = {{"locks", .main = lease_serve},
                                          {"replica-a", .main = run_replica},
                                          {"replica-b", .main = run_replica},
                                          {0}};
    return watch_progress(processes, "a primary serves", &served);
}
