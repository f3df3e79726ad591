/* Both ends of lease.h. A message's id is a token, and a refusal's value the time left. */
#include "lease.h"

#include "rpc.h"
#include "stable.h"
#include "switch.h"

enum { ACQUIRE, RELEASE, GRANTED, REFUSED };

/* ---- The server ---- */

static EDO_NODE_LOCAL uint64_t token;
static EDO_NODE_LOCAL edo_instant expiry;

static int decide(struct message *message) {
    bool from_holder = message->id != 0 && message->id == token;
    if (message->kind == RELEASE) {
        if (from_holder) expiry = edo_now();
        return 0;
    }
    edo_duration left = expiry - edo_now();
    if (!from_holder && left > 0) {
        *message = (struct message){REFUSED, .value = (uint64_t)left};
        return 0;
    }
    int rc = from_holder ? 0 : stable_replace(&token, &(uint64_t){token + 1}, sizeof token);
    if (rc < 0) return rc;
    expiry = edo_after(LEASE_TERM);
    *message = (struct message){GRANTED, .id = token};
    return 0;
}

int lease_serve(void *arg) {
    if (!stable_load(&token, sizeof token)) return 0;
    /* Renewals are not saved, so the last may have been just before this boot. */
    expiry = edo_after(token ? LEASE_TERM : 0);
    return rpc_serve(decide);
}

/* ---- The client ---- */

static int64_t read_clock(void) {
    return zoo_planted("wall-clock-duration") ? edo_wall_clock() : edo_now();
}

/* This clock may run 5% slow while the server's runs 5% fast. */
static edo_duration trusted_term(void) {
    return zoo_planted("lease-on-slow-clock") ? LEASE_TERM : LEASE_TERM / 10 * 9;
}

int lease_acquire(struct lease *lease) {
    for (;;) {
        struct message message = {ACQUIRE, .id = lease->token};
        int64_t asked = read_clock(); /* the server's term begins no earlier */
        int rc = rpc_call(&lease->link, "locks:7000", &message);
        if (rc == 0 && message.kind == GRANTED) {
            lease->token = message.id;
            lease->good_until = asked + trusted_term();
            return 0;
        }
        /* The holder may also release it early. */
        edo_duration wait = EDO_MS(200);
        if (rc == 0 && (edo_duration)message.value < wait) wait = (edo_duration)message.value;
        rc = edo_sleep(wait);
        if (rc < 0) return rc;
    }
}

bool lease_held(const struct lease *lease) {
    return lease->token != 0 && read_clock() < lease->good_until;
}

void lease_release(struct lease *lease) {
    struct message message = {RELEASE, .id = lease->token};
    lease->token = 0;
    rpc_call(&lease->link, "locks:7000", &message);
}
