/* A catalog in memory, whose entries become visible in batches. One task gathers them and another
 * indexes them. A caller that must see its own entries asks for a refresh. */
#include "services.h"
#include "switch.h"

enum { ENTRIES = 64, BATCH = 8, BACKLOG = 4, REFRESH = -1 };

/* ---- The service. A set of entries is a word, with a bit for each. ---- */

struct catalog {
    edo_chan *requests, *batches;
    edo_notify *indexed;
    uint64_t visible;
};

static int gather(void *arg) {
    struct catalog *catalog = arg;
    uint64_t batch = 0;
    for (int request = 0; edo_chan_recv(catalog->requests, &request) == 0;) {
        if (request != REFRESH) batch |= UINT64_C(1) << request;
        if (batch == 0 || (request != REFRESH && __builtin_popcountll(batch) < BATCH)) continue;
        if (edo_chan_send(catalog->batches, &batch) < 0) break;
        batch = 0;
    }
    return 0;
}

static int index_batches(void *arg) {
    struct catalog *catalog = arg;
    for (uint64_t batch = 0; edo_chan_recv(catalog->batches, &batch) == 0;) {
        catalog->visible |= batch;
        edo_notify_all(catalog->indexed);
    }
    return 0;
}

static int add(struct catalog *catalog, int entry) {
    return edo_chan_send(catalog->requests, &entry);
}

static bool is_visible(const struct catalog *catalog, int entry) {
    return catalog->visible >> entry & 1;
}

/* Waits until an entry that was added is visible, and all before it. */
static int refresh(struct catalog *catalog, int entry) {
    for (;;) {
        uint64_t round = edo_notify_round(catalog->indexed);
        if (is_visible(catalog, entry)) return 0;
        int rc = edo_chan_send(catalog->requests, &(int){REFRESH});
        if (rc < 0) return rc;
        rc = zoo_planted("lost-wake-up") ? edo_notify_wait(catalog->indexed)
                                         : edo_notify_wait_since(catalog->indexed, round);
        if (rc < 0) return rc;
    }
}

/* ---- The test. A refresh that never returns ends the run as a deadlock. ---- */

static int add_and_look_up(void *catalog) {
    int rc = 0;
    for (int next = 0; rc == 0 && next < ENTRIES && rest(EDO_MS(20));) {
        int first = next;
        uint64_t more = edo_random_range(0, 2 * BATCH);
        do rc = add(catalog, next++);
        while (rc == 0 && more-- > 0 && next < ENTRIES);
        if (rc == 0) rc = refresh(catalog, next - 1);
        for (int entry = first; rc == 0 && entry < next; entry++)
            EDO_ALWAYS(is_visible(catalog, entry), "a refresh makes every earlier entry visible");
    }
    return rc;
}

static int use_a_catalog(void *arg) {
    EDO_AUTO(edo_chan) requests = NULL;
    EDO_AUTO(edo_chan) batches = NULL;
    EDO_AUTO(edo_notify) indexed = NULL;
    int rc = edo_chan_new(&requests, sizeof(int), BACKLOG);
    if (rc == 0) rc = edo_chan_new(&batches, sizeof(uint64_t), 1);
    if (rc == 0) rc = edo_notify_new(&indexed);
    struct catalog catalog = {requests, batches, indexed, .visible = 0};
    EDO_AUTO(edo_joinset) tasks = NULL;
    if (rc == 0) rc = edo_joinset_new(&tasks);
    if (rc == 0)
        rc = edo_joinset_spawn(tasks, NULL, gather, &catalog,
                               &(edo_spawn_options){.name = "gatherer"});
    if (rc == 0)
        rc = edo_joinset_spawn(tasks, NULL, index_batches, &catalog,
                               &(edo_spawn_options){.name = "indexer"});
    return rc < 0 ? rc : add_and_look_up(&catalog);
}

int catalog_test(void *arg) {
    return edo_sim_scenario(
        &(edo_scenario){.workloads = (edo_workload[]){{"shop", .run = use_a_catalog}, {0}}});
}
