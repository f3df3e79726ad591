/* The services for shortages, graceful restarts, wipes and zones. */
#include "runtime/sim/core/account.h"
#include "tests/sim/fault/families.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>

/* ---- No descriptors: any error of an accept ends the server ---- */

static int accept_and_close(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "0.0.0.0:7", NULL));
    while (in_service()) {
        EDO_AUTO(edo_stream) stream = NULL;
        int rc = edo_accept(&stream, listener);
        if (rc == -EMFILE && fixed)
            edo_sleep(EDO_MS(10));
        else
            PROMISE(rc == 0 || edo_cancelled());
    }
    return 0;
}

static int keep_dialling(void *arg) {
    START("server", accept_and_close);
    while (in_service()) {
        EDO_AUTO(edo_stream) stream = dial("server");
        pass_time(EDO_MS(100));
    }
    return 0;
}

PROOF(only_a_lack_of_descriptors_ends_an_accept_loop, keep_dialling, RESOURCE, NO_DESCRIPTORS,
      NO_DESCRIPTORS)

/* ---- No ports: a connect that fails is blamed on the peer ---- */

static int check_health(void *arg) {
    while (edo_sleep(EDO_MS(100)) == 0) {
        EDO_AUTO(edo_stream) stream = NULL;
        int rc = try_dial(&stream, "peer");
        bool is_own_trouble = rc == -EMFILE || rc == -ENOMEM || (fixed && rc == -EADDRNOTAVAIL);
        PROMISE(rc == 0 || is_own_trouble || edo_cancelled());
    }
    return 0;
}

static int watch_a_healthy_peer(void *arg) {
    START("peer", echo, .spared = true);
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_NO_DESCRIPTORS, 0)); /* the lookup would fail */
    return serve(check_health);
}

PROOF(only_a_lack_of_ports_condemns_a_healthy_peer, watch_a_healthy_peer, RESOURCE, NO_PORTS,
      NO_PORTS)

/* ---- Failed spawn: the result is ignored ---- */

static int count_one(void *counter) {
    ++*(atomic_int *)counter;
    return 0;
}

static int hand_out_work(void *arg) {
    static atomic_int done;
    for (int given = 1; in_service(); given++) {
        int rc = edo_spawn(NULL, count_one, &done, NULL);
        if (rc < 0 && fixed) count_one(&done);
        if (edo_sleep(EDO_MS(50)) == 0) PROMISE(done == given);
    }
    return 0;
}

static int run_dispatcher(void *arg) {
    return serve(hand_out_work);
}

PROOF(only_a_failed_spawn_drops_work, run_dispatcher, RESOURCE, FAILED_SPAWN, FAILED_SPAWN)

/* ---- Restart: the shutdown marks the state as clean before it has saved it ---- */

static int count_until_signal(void *arg) {
    static int counted;
    EDO_AUTO(edo_signals) signals = NULL;
    CHECK_OK(edo_signals_new(&signals, (int[]){SIGTERM}, 1));
    int saved[2] = {0};
    if (edo_sim_get_file(edo_sim_self(), "clean", saved, sizeof saved) == sizeof saved && saved[0])
        PROMISE(saved[1] == counted);
    CHECK_OK(edo_sim_put_file(edo_sim_self(), "clean", "", 0));
    int checkpoint = counted;
    while (edo_select((edo_case[]){edo_on_signal(signals), edo_on_instant(edo_now() + EDO_MS(50))},
                      2) == 1)
        counted++;
    return edo_sim_put_file(edo_sim_self(), "clean", (int[]){1, fixed ? counted : checkpoint},
                            sizeof saved);
}

static int run_counter(void *arg) {
    START("server", count_until_signal, .graceful_restarts = true);
    return edo_sleep(EDO_SEC(10));
}

PROOF(only_a_graceful_restart_runs_the_shutdown_path, run_counter, CRASH, RESTART, RESTART)

/* ---- Wipe: a node with no state takes itself for the first ---- */

static int take_next_term(void *arg) {
    static int highest; /* that its peers remember */
    int term = 0;
    if (edo_sim_get_file(edo_sim_self(), "term", &term, sizeof term) < 0 && fixed) term = highest;
    PROMISE(++term > highest);
    highest = term;
    CHECK_OK(edo_sim_put_file(edo_sim_self(), "term", &term, sizeof term));
    return idle(NULL);
}

static int run_voter(void *arg) {
    START("server", take_next_term, .may_be_wiped = true);
    return edo_sleep(EDO_SEC(10));
}

PROOF(only_a_wipe_makes_a_voter_forget_its_term, run_voter, CRASH, WIPE, WIPE)

/* ---- Failed allocation: a write is acknowledged though its copy was never made ---- */

static int store_values(void *arg) {
    EDO_AUTO(edo_chan) queue = NULL;
    while (edo_chan_new(&queue, sizeof(char *), 1) < 0) {
    }
    while (in_service() && edo_sleep(EDO_MS(20)) == 0) {
        char *copy = malloc(16), *stored = NULL;
        if (fixed && !copy) continue;
        CHECK_OK(edo_chan_try_send(queue, (void *)&copy));
        CHECK_OK(edo_chan_try_recv(queue, (void *)&stored));
        PROMISE(stored != NULL);
        free(stored);
    }
    return 0;
}

static int run_store(void *arg) {
    return serve(store_values);
}

PLAIN_TEST(only_a_failed_allocation_shows_an_ignored_null) {
    if (!edo__malloc_is_hooked()) skip_test("clang's ASan has taken the place of the hooks");
    prove(run_store, EDO_FAULT_ALLOCATION, EDO_INJECT_FAILED_ALLOCATION,
          EDO_INJECT_FAILED_ALLOCATION);
}
