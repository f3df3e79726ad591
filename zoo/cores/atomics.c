/* All that tasks share here is atomic and sequentially consistent. So there is no data race, and
 * only the right schedule shows a bug. */
#include "../switch.h"
#include "cores.h"

#include <stdatomic.h>

/* ---- A limit on the requests that are served at once ---- */

enum { CLIENTS = 4, MOST_SERVED = 2 };

static bool try_admit(atomic_int *served) {
    int count = *served;
    if (zoo_planted("atomic-check-then-act")) {
        if (count < MOST_SERVED) ++*served;
    } else {
        while (count < MOST_SERVED && !atomic_compare_exchange_weak(served, &count, count + 1)) {
        }
    }
    return count < MOST_SERVED;
}

static int ask_for_service(void *arg) {
    atomic_int *served = arg;
    if (!try_admit(served)) return 0;
    EDO_ALWAYS(*served <= MOST_SERVED, "no more are served than the limit");
    int rc = edo_sleep(EDO_MS(10));
    --*served;
    return rc;
}

int admission_test(void *arg) {
    atomic_int served = 0;
    return run_many(CLIENTS, ask_for_service, &served);
}

/* ---- A pool of buffers, as Treiber's lock-free stack of their indexes ---- */

enum { COPIERS = 3, BUFFERS = 2 * COPIERS, COPIES = 4 };

struct pool {
    /* The index in the low half. The high half counts changes, so that a pop which was overtaken
     * fails even if the same buffer is on top again. */
    _Atomic uint64_t top;
    _Atomic uint32_t below[BUFFERS];
    atomic_bool in_use[BUFFERS];
};

static bool replace_top(struct pool *pool, uint64_t top, uint32_t index) {
    uint64_t changes = zoo_planted("aba-stack") ? 0 : (top >> 32) + 1;
    return atomic_compare_exchange_weak(&pool->top, &top, changes << 32 | index);
}

static void push(struct pool *pool, uint32_t index) {
    for (;;) {
        uint64_t top = pool->top;
        pool->below[index] = (uint32_t)top;
        if (replace_top(pool, top, index)) return;
    }
}

/* The pool has enough for all, so it is never empty. */
static uint32_t pop(struct pool *pool) {
    for (;;) {
        uint64_t top = pool->top;
        if (replace_top(pool, top, pool->below[(uint32_t)top])) return (uint32_t)top;
    }
}

static uint32_t take_buffer(struct pool *pool) {
    uint32_t index = pop(pool);
    EDO_ALWAYS(!atomic_exchange(&pool->in_use[index], true), "a buffer has one user");
    return index;
}

static void return_buffer(struct pool *pool, uint32_t index) {
    pool->in_use[index] = false;
    push(pool, index);
}

static int copy_through_buffers(void *pool) {
    for (int i = 0; i < COPIES; i++) {
        uint32_t input = take_buffer(pool);
        uint32_t output = take_buffer(pool);
        return_buffer(pool, input);
        return_buffer(pool, output);
    }
    return 0;
}

int buffers_test(void *arg) {
    struct pool pool = {0};
    for (uint32_t index = 0; index < BUFFERS; index++) push(&pool, index);
    return run_many(COPIERS, copy_through_buffers, &pool);
}

/* ---- Nine peers each tell who leads, and a tenth task routes a request. It has to look after the
 * first store of some peer, and before the second store of any. ---- */

enum { PEERS = 9, LEADER_PORT = 7000 };

struct leader {
    atomic_int port;
    atomic_bool known;
};

static int announce(void *arg) {
    struct leader *leader = arg;
    if (zoo_planted("reordered-stores")) {
        leader->known = true;
        leader->port = LEADER_PORT;
    } else {
        leader->port = LEADER_PORT;
        leader->known = true;
    }
    return 0;
}

static int route(void *arg) {
    struct leader *leader = arg;
    EDO_ALWAYS(!leader->known || leader->port == LEADER_PORT, "a known leader has a port");
    return 0;
}

int discovery_test(void *arg) {
    struct leader leader = {0};
    EDO_AUTO(edo_joinset) tasks = NULL;
    MUST(edo_joinset_new(&tasks));
    spawn_many(tasks, PEERS, announce, &leader);
    spawn_many(tasks, 1, route, &leader);
    return join_all(tasks);
}
