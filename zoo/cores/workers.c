/* Tasks that take their worker for their own: they block it, or keep data in it. */
#include "../switch.h"
#include "cores.h"

#include <fcntl.h>
#include <netdb.h>

/* ---- A keep-alive, beside which other tasks call libc ---- */

enum { CALLERS = 2 };

#define BEAT EDO_MS(50)
#define PATIENCE (4 * BEAT) /* of the peer */

static int keep_alive(void *arg) {
    for (edo_instant last = edo_now(); edo_sleep(BEAT) == 0; last = edo_now())
        EDO_ALWAYS(edo_now() - last < PATIENCE, "the keep-alive is on time");
    return 0;
}

static int run_beside_keep_alive(edo_fn caller, void *arg) {
    EDO_AUTO(edo_joinset) background = NULL;
    MUST(edo_joinset_new(&background));
    spawn_many(background, 1, keep_alive, NULL);
    int rc = run_many(CALLERS, caller, arg);
    return rc < 0 ? rc : edo_sleep(BEAT);
}

/* ---- Reading from a helper's pipe ---- */

static int read_answer(void *arg) {
    const int *ends = arg;
    char answer = 0;
    return read(ends[0], &answer, 1) == 1 ? 0 : -EIO;
}

static int answer_slowly(void *arg) {
    const int *ends = arg;
    usleep(300000);
    return write(ends[1], "y", 1) == 1 ? 0 : -EIO;
}

static int ask_helper(void *arg) {
    int ends[2];
    MUST(pipe(ends));
    EDO_AUTO(edo_task) helper = NULL;
    MUST(edo_spawn_blocking(&helper, answer_slowly, ends));
    int rc =
        zoo_planted("blocking-read") ? read_answer(ends) : edo_block_in_place(read_answer, ends);
    MUST(edo_join(helper, NULL));
    close(ends[0]);
    close(ends[1]);
    return rc;
}

int helper_test(void *arg) {
    return run_beside_keep_alive(ask_helper, NULL);
}

/* ---- Appending to a journal. An entry that the disk refuses is left out. ---- */

enum { ENTRIES = 20 };

static int append_entry(void *arg) {
    const int *journal = arg;
    return write(*journal, "entry\n", 6) < 0 || fsync(*journal) < 0 ? -errno : 0;
}

static int keep_journal(void *journal) {
    for (int i = 0; i < ENTRIES; i++) {
        int rc = zoo_planted("blocking-sync") ? append_entry(journal)
                                              : edo_block_in_place(append_entry, journal);
        EDO_SOMETIMES(rc == 0, "an entry is durable");
        MUST(edo_sleep(EDO_MS(250)));
    }
    return 0;
}

int journal_test(void *arg) {
    int journal = open("journal", O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (journal < 0) return 0;
    int rc = run_beside_keep_alive(keep_journal, &journal);
    close(journal);
    return rc;
}

/* ---- Looking up a backend's address again and again, in case it has moved ---- */

enum { LOOKUPS = 20 };

static int look_up(void *name) {
    struct addrinfo *addresses = NULL;
    if (getaddrinfo(name, "5432", NULL, &addresses) != 0) return -EHOSTUNREACH;
    freeaddrinfo(addresses);
    return 0;
}

static int track_backend(void *name) {
    for (int i = 0; i < LOOKUPS; i++) {
        int rc = zoo_planted("blocking-lookup") ? look_up(name) : edo_block_in_place(look_up, name);
        EDO_SOMETIMES(rc == 0, "the backend has an address");
        MUST(edo_sleep(EDO_MS(250)));
    }
    return 0;
}

int resolver_test(void *arg) {
    char name[] = "backend";
    MUST(edo_sim_node_start(NULL, &(edo_node_options){name, keep_alive, .starts_down = true}));
    return run_beside_keep_alive(track_backend, name);
}

/* ---- A formatter whose unit is set once, at start-up ---- */

static const char *unit = "";
static _Thread_local const char *unit_of_thread = "";

static const char **current_unit(void) {
    return zoo_planted("thread-local-setting") ? &unit_of_thread : &unit;
}

static int format_price(void *arg) {
    char text[16];
    snprintf(text, sizeof text, "%d%s", 12, *current_unit());
    EDO_ALWAYS(strcmp(text, "12 EUR") == 0, "a price has its unit");
    return 0;
}

int formatter_test(void *arg) {
    *current_unit() = " EUR";
    return run_many(2, format_price, NULL);
}
