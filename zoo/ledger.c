/* A ledger that books each deposit once, however often a teller has to send it. */
#include "rpc.h"
#include "services.h"
#include "stable.h"
#include "switch.h"

enum { TELLERS = 2 };

/* ---- The service. A request's kind is the teller, and its id that teller's count. ---- */

static EDO_NODE_LOCAL struct books {
    uint64_t balance;
    uint64_t last_booked[TELLERS];
} books;

static int book(struct message *message) {
    if (message->kind >= TELLERS) return -EINVAL;
    int rc = 0;
    if (message->id > books.last_booked[message->kind] || zoo_planted("retry-not-idempotent")) {
        struct books next = books;
        next.balance += message->value;
        next.last_booked[message->kind] = message->id;
        rc = stable_replace(&books, &next, sizeof books);
    }
    message->value = books.balance;
    return rc;
}

static int run_ledger(void *arg) {
    return stable_load(&books, sizeof books) ? rpc_serve(book) : 0;
}

struct teller {
    uint64_t number, deposits;
};

/* Tries for five minutes to have the deposit booked, and gives the balance. */
static int deposit(edo_stream **link, struct teller *teller, uint64_t amount, uint64_t *balance) {
    EDO_TIMEOUT(EDO_SEC(300));
    struct message message = {teller->number, ++teller->deposits, amount};
    while (rpc_call(link, "ledger:7000", &message) < 0) {
        if (!rest(EDO_MS(200))) return -ETIME;
    }
    *balance = message.value;
    return 0;
}

/* ---- The test ---- */

static uint64_t deposited;

static int make_deposits(void *teller) {
    EDO_AUTO(edo_stream) link = NULL;
    int rc = 0;
    for (int i = 0; rc == 0 && i < 20 && rest(EDO_MS(400)); i++) {
        uint64_t amount = edo_random_range(1, 100), balance = 0;
        deposited += amount;
        rc = deposit(&link, teller, amount, &balance);
    }
    return stable_has_rotted() ? 0 : rc;
}

static int audit(void *teller) {
    EDO_AUTO(edo_stream) link = NULL;
    uint64_t balance = 0;
    int rc = deposit(&link, teller, 0, &balance);
    if (rc < 0) return stable_has_rotted() ? 0 : rc;
    EDO_ALWAYS(balance == deposited, "the balance is the sum of the deposits");
    return 0;
}

int ledger_test(void *arg) {
    struct teller tellers[TELLERS] = {{.number = 0}, {.number = 1}};
    return edo_sim_scenario(&(edo_scenario){
        .processes = (edo_node_options[]){{"ledger", .main = run_ledger}, {0}},
        .workloads =
            (edo_workload[]){{"teller-a", .run = make_deposits, .check = audit, .arg = &tellers[0]},
                             {"teller-b", .run = make_deposits, .arg = &tellers[1]},
                             {0}}});
}
