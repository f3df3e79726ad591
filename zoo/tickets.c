/* Sellers that take ticket numbers from a shared register, under a lock. */
#include "lease.h"
#include "rpc.h"
#include "services.h"
#include "stable.h"
#include "switch.h"
#include "watch.h"

/* ---- The register. A request's id is the seller's token. ---- */

enum { READ, WRITE };

static EDO_NODE_LOCAL struct cell { uint64_t value, highest_token; } cell;

static int access_register(struct message *message) {
    if (message->id < cell.highest_token && !zoo_planted("no-fencing-token")) return -ESTALE;
    /* A read fences too, or an older write could land between it and its own write. */
    struct cell next = {message->kind == WRITE ? message->value : cell.value, message->id};
    message->value = next.value;
    return stable_replace(&cell, &next, sizeof cell);
}

static int run_register(void *arg) {
    return stable_load(&cell, sizeof cell) ? rpc_serve(access_register) : 0;
}

/* ---- A seller ---- */

static void hand_out(uint64_t ticket);

static void sell_one(edo_stream **link, const struct lease *lease) {
    struct message message = {READ, .id = lease->token};
    if (rpc_call(link, "register:7000", &message) < 0) return;
    if (!rest(EDO_MS(100)) || !lease_held(lease)) return; /* the customer pays meanwhile */
    message = (struct message){WRITE, lease->token, message.value + 1};
    if (rpc_call(link, "register:7000", &message) == 0) hand_out(message.value);
}

static int run_seller(void *arg) {
    EDO_AUTO(edo_stream) link = NULL;
    struct lease lease = {0};
    while (rest(EDO_MS(800)) && lease_acquire(&lease) == 0) {
        sell_one(&link, &lease);
        lease_release(&lease);
    }
    edo_stream_unref(lease.link);
    return 0;
}

/* ---- The test ---- */

enum { MOST_TICKETS = 4096 };

static bool is_sold[MOST_TICKETS];
static uint64_t sold;

static void hand_out(uint64_t ticket) {
    EDO_ALWAYS(ticket < MOST_TICKETS && !is_sold[ticket], "no ticket is sold twice");
    is_sold[ticket] = true;
    sold++;
}

int tickets_test(void *arg) {
    const edo_node_options processes[] = {{"locks", .main = lease_serve},
                                          {"register", .main = run_register},
                                          {"seller-a", .main = run_seller},
                                          {"seller-b", .main = run_seller},
                                          {0}};
    return watch_progress(processes, "a ticket is sold", &sold);
}
