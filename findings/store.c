/* A node overwrites a few keys in turn while it is killed and loses power. Each boot first reads
 * them all. */
#include "store.h"

#include <edo/sim.h>

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { KEYS = 16, WRITES = 120, LARGEST = 6000 };

/* The program's own variables survive a node's crash. The library's do not. */
static const struct store *store;
static unsigned acknowledged; /* writes are numbered from 1, and write n goes to key n % KEYS */

struct entry {
    char key[16];
    unsigned char value[LARGEST];
    size_t size;
};

static void make_entry(struct entry *entry, unsigned write) {
    (void)snprintf(entry->key, sizeof entry->key, "key %u", write % KEYS);
    entry->size = 4 + write * 2654435761U % (LARGEST - 4);
    for (size_t i = 0; i < entry->size; i++) entry->value[i] = (unsigned char)(write + i * i / 7);
}

static bool has_write(unsigned write) {
    struct entry expected;
    unsigned char found[LARGEST];
    make_entry(&expected, write);
    return store->get(expected.key, found, sizeof found) == (long)expected.size &&
           memcmp(found, expected.value, expected.size) == 0;
}

/* The write that a crash cut off may have replaced an acknowledged one. */
static void check_keys(void) {
    for (unsigned write = acknowledged; write > 0 && write + KEYS > acknowledged; write--) {
        bool replaced = write + KEYS == acknowledged + 1 && has_write(acknowledged + 1);
        EDO_ALWAYS(replaced || has_write(write), "no acknowledged write is lost");
    }
}

/* As an installer would, so that the test is of a store that exists. */
static void sync_directory(void) {
    int directory = open(".", O_RDONLY);
    EDO_ALWAYS(fsync(directory) == 0 && close(directory) == 0, "the directory is synced");
}

static int boot(void *arg) {
    EDO_ALWAYS(store->open(), "the store opens");
    check_keys();
    EDO_SOMETIMES(acknowledged > 0, "a boot finds earlier writes");
    for (struct entry entry; acknowledged < WRITES;) {
        make_entry(&entry, acknowledged + 1);
        EDO_ALWAYS(store->put(entry.key, entry.value, entry.size), "a write succeeds");
        if (acknowledged == 0) sync_directory();
        acknowledged++;
        edo_sleep((edo_duration)edo_random_range(0, EDO_MS(100)));
    }
    store->close();
    return 0;
}

static int await_writes(unsigned count) {
    while (acknowledged < count) edo_sleep(EDO_MS(10));
    return 0;
}

static int await_first(void *arg) {
    return await_writes(1);
}

static int await_all(void *arg) {
    return await_writes(WRITES);
}

int store_main(int argc, char **argv, const struct store *tested) {
    const edo_workload waiter[] = {{.name = "waiter", .set_up = await_first, .run = await_all},
                                   {0}};
    const edo_node_options strict[] = {{.name = "db", .main = boot}, {0}};
    const edo_node_options ordered[] = {{.name = "db", .main = boot, .ordered_names = true}, {0}};
    edo_scenario scenarios[] = {{.processes = strict, .workloads = waiter},
                                {.processes = ordered, .workloads = waiter}};
    const edo_sim_options options = {.threads = true, .faults = EDO_FAULT_CRASH};
    const edo_sim_test tests[] = {
        {.name = "crashes", .fn = edo_sim_scenario, .arg = &scenarios[0], .options = options},
        {.name = "ordered", .fn = edo_sim_scenario, .arg = &scenarios[1], .options = options},
    };
    store = tested;
    return edo_sim_main(argc, argv, tests, sizeof tests / sizeof *tests);
}
