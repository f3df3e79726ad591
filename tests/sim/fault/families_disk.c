/* The services for the disk's families, and for corruption. */
#include "tests/sim/fault/families.h"

#include <stdio.h>
#include <stdlib.h>

/* A mark that no digit can be mistaken for, a number and its checksum. Damage to a record shows,
 * and an old one in place of a new one does not. */
struct record {
    char text[16];
};

static struct record record_of(unsigned number) {
    struct record record;
    (void)snprintf(record.text, sizeof record.text, "#%06u:%07u", number % 1000000,
                   number * 2654435761U % 10000000);
    return record;
}

static bool same(struct record a, struct record b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

/* Makes the file "f" of this node's, with two records of 0. */
static edo_file *open_records(void) {
    const struct record records[] = {record_of(0), record_of(0)};
    edo_file *file = NULL;
    CHECK_OK(edo_sim_put_file(edo_sim_self(), "f", records, sizeof records));
    while (edo_file_open(&file, "f", O_RDWR, 0) < 0 && !edo_cancelled()) {
    }
    return file;
}

static struct record on_disk(edo_node *node, size_t index) {
    struct record records[2];
    CHECK_EQ(edo_sim_get_file(node, "f", records, sizeof records), sizeof records);
    return records[index];
}

static int put(edo_file *file, size_t index, struct record record) {
    return edo_file_write_all_at(file, &record, sizeof record, index * sizeof record);
}

static void put_until_done(edo_file *file, size_t index, struct record record) {
    while (put(file, index, record) < 0 && !edo_cancelled()) {
    }
}

static struct record get(edo_file *file, size_t index) {
    struct record record = {""};
    edo_file_read_exact_at(file, &record, sizeof record, index * sizeof record);
    return record;
}

/* Calls the step with the numbers 1, 2, ... for as long as the service has. */
static int repeat(void (*step)(edo_file *file, unsigned number)) {
    EDO_AUTO(edo_file) file = open_records();
    for (unsigned number = 1; edo_sleep(EDO_MS(20)) == 0 && in_service(); number++)
        step(file, number);
    return 0;
}

#define DISK_PROOF(name, step, group, first, last) \
    static int repeat_##step(void *arg) {          \
        return repeat(step);                       \
    }                                              \
    PROOF(name, repeat_##step, group, first, last)

/* ---- Stall: the heartbeat waits for the log ---- */

static int log_heartbeat(void *arg) {
    EDO_AUTO(edo_file) file = arg;
    return put(file, 0, record_of(1));
}

static void beat(edo_file *file, unsigned number) {
    edo_instant start = edo_now();
    if (fixed)
        CHECK_OK(edo_spawn(NULL, log_heartbeat, edo_file_ref(file), NULL));
    else
        log_heartbeat(edo_file_ref(file));
    PROMISE(edo_now() - start < EDO_MS(100));
}

DISK_PROOF(only_a_stall_delays_a_heartbeat, beat, DISK, DISK_STALL, DISK_STALL)

/* ---- EIO: a read's result is ignored ---- */

static void look_up(edo_file *file, unsigned number) {
    struct record record = {""};
    int rc = edo_file_read_exact_at(file, &record, sizeof record, 0);
    if (rc == 0 || !fixed) PROMISE(same(record, record_of(0)));
}

DISK_PROOF(only_a_disk_error_fails_a_read, look_up, DISK, DISK_ERROR, DISK_ERROR)

/* ---- ENOSPC: only EIO is thought of ---- */

static void retry_after_eio(edo_file *file, unsigned number) {
    for (int rc = -EIO; fixed ? rc < 0 : rc == -EIO;) rc = put(file, 0, record_of(number));
    PROMISE(same(on_disk(edo_sim_self(), 0), record_of(number)));
}

DISK_PROOF(only_a_full_disk_gives_another_error, retry_after_eio, DISK, DISK_FULL, DISK_FULL)

/* ---- Short write: any count is taken for success ---- */

static void write_once(edo_file *file, unsigned number) {
    struct record record = record_of(number);
    ssize_t enough = fixed ? sizeof record : 1;
    while (edo_file_write_at(file, &record, sizeof record, 0) < enough) {
    }
    PROMISE(same(on_disk(edo_sim_self(), 0), record));
}

DISK_PROOF(only_a_short_write_leaves_half_a_record, write_once, DISK, DISK_SHORT_WRITE,
           DISK_SHORT_WRITE)

/* ---- Failed sync: it is retried and then trusted ---- */

static int commit(void *number) {
    EDO_AUTO(edo_file) file = NULL;
    while (edo_file_open(&file, "f", O_RDWR, 0) < 0) {
    }
    put_until_done(file, 0, record_of(*(unsigned *)number));
    while (edo_file_sync(file) < 0) {
        if (fixed) put_until_done(file, 0, record_of(*(unsigned *)number));
    }
    return 0;
}

static int commit_and_cut_power(void *arg) {
    const struct record records[2] = {0};
    unsigned number = 0;
    edo_node *node = START("server", commit, &number, .starts_down = true);
    CHECK_OK(edo_sim_put_file(node, "f", records, sizeof records));
    for (; edo_sleep(EDO_MS(50)) == 0 && in_service(); number++) {
        edo_sim_restart(node);
        CHECK_OK(edo_sim_node_wait(node, NULL));
        edo_sim_power_off(node);
        PROMISE(same(on_disk(node, 0), record_of(number)));
    }
    return 0;
}

PROOF(only_a_failed_sync_loses_a_synced_write, commit_and_cut_power, DISK, FAILED_SYNC, FAILED_SYNC)

/* ---- Failed sync: a write with O_DSYNC that fails is taken to have had no effect ---- */

static void write_synchronously(edo_file *file, unsigned number) {
    EDO_AUTO(edo_file) log = NULL;
    if (edo_file_open(&log, "f", O_RDWR | O_DSYNC, 0) < 0) return;
    struct record record = record_of(number), before = on_disk(edo_sim_self(), 0);
    if (edo_file_write_at(log, &record, sizeof record, 0) != -EIO) return;
    if (fixed) put_until_done(log, 0, before);
    PROMISE(same(on_disk(edo_sim_self(), 0), before));
}

DISK_PROOF(a_synchronous_write_that_fails_may_be_there, write_synchronously, DISK, DISK_ERROR,
           FAILED_SYNC)

/* ---- Failed sync: the pages are read back from the cache, to be written again ---- */

static void rewrite_after_failure(edo_file *file, unsigned number) {
    struct record record = record_of(number);
    put_until_done(file, 0, record);
    while (edo_file_sync(file) < 0 && !edo_cancelled()) {
        if (!fixed) record = on_disk(edo_sim_self(), 0);
        put_until_done(file, 0, record);
    }
    PROMISE(same(on_disk(edo_sim_self(), 0), record_of(number)));
}

DISK_PROOF(only_a_failed_sync_lets_a_page_revert, rewrite_after_failure, DISK, FAILED_SYNC,
           FAILED_SYNC)

/* ---- Failed sync: two writers share a handle, so only one of them hears of it ---- */

static void commit_beside_another(edo_file *shared, unsigned number) {
    EDO_AUTO(edo_file) own = NULL;
    if (fixed && edo_file_open(&own, "f", O_RDWR, 0) < 0) return;
    put_until_done(own ? own : shared, 0, record_of(number));
    edo_file_sync(shared); /* the other writer's */
    if (edo_file_sync(own ? own : shared) < 0) return;
    CHECK_OK(edo_sleep(EDO_MS(100)));
    PROMISE(same(on_disk(edo_sim_self(), 0), record_of(number)));
}

DISK_PROOF(only_a_handle_of_its_own_tells_a_writer_of_a_failed_sync, commit_beside_another, DISK,
           FAILED_SYNC, FAILED_SYNC)

/* ---- Short write: with O_DIRECT it is taken to be impossible ---- */

static void write_directly(edo_file *file, unsigned number) {
    static _Alignas(512) char block[4096], found[sizeof block];
    EDO_AUTO(edo_file) direct = NULL;
    if (edo_file_open(&direct, "g", O_RDWR | O_CREAT | O_DIRECT, 0600) < 0) return;
    memset(block, (char)number, sizeof block);
    ssize_t rc = fixed ? edo_file_write_all_at(direct, block, sizeof block, 0)
                       : edo_file_write_at(direct, block, sizeof block, 0);
    CHECK(rc != -EINVAL);
    edo_sim_get_file(edo_sim_self(), "g", found, sizeof found);
    PROMISE(rc < 0 || memcmp(block, found, sizeof block) == 0);
}

DISK_PROOF(a_direct_write_may_be_short_too, write_directly, DISK, DISK_SHORT_WRITE,
           DISK_SHORT_WRITE)

/* ---- Power cut: whatever is not zero at the end of a log is taken for a record ---- */

static bool is_whole(struct record record) {
    return !record.text[15] &&
           same(record, record_of((unsigned)strtoul(record.text + 1, NULL, 10)));
}

static int recover_and_append(void *arg) {
    struct {
        struct record record;
        char padding[512 - sizeof(struct record)];
    } entry;
    EDO_AUTO(edo_file) file = NULL;
    CHECK_OK(edo_file_open(&file, "log", O_RDWR | O_CREAT, 0600));
    unsigned count = 0;
    while (edo_file_read_exact_at(file, &entry, sizeof entry, count * sizeof entry) == 0 &&
           (fixed ? is_whole(entry.record) : entry.record.text[0] != 0))
        PROMISE(same(entry.record, record_of(count++)));
    for (; edo_sleep(EDO_MS(20)) == 0; count++) {
        entry.record = record_of(count);
        if (edo_file_write_all_at(file, &entry, sizeof entry, count * sizeof entry) < 0) break;
        if (edo_file_sync(file) < 0) break;
    }
    return 0;
}

static int keep_a_log(void *arg) {
    return serve(recover_and_append);
}

PROOF(only_a_power_cut_leaves_stale_bytes, keep_a_log, CRASH, POWER_CUT, POWER_CUT)

/* ---- Bit flip: what is only ever read is not checked ---- */

static void read_settings(edo_file *file, unsigned number) {
    struct record record = get(file, 0);
    if (!fixed || is_whole(record)) PROMISE(same(record, record_of(0)));
}

DISK_PROOF(only_a_bit_flip_damages_what_is_never_written, read_settings, CORRUPT, BIT_FLIP,
           WIRE_FLIP)

/* ---- Misdirected write: the written place is checked, and its neighbour is not ---- */

static void put_and_verify(edo_file *file, size_t index, struct record record) {
    while (!same(get(file, index), record)) CHECK_OK(put(file, index, record));
}

static void update_beside_header(edo_file *file, unsigned number) {
    do {
        if (fixed) put_and_verify(file, 0, record_of(0));
        put_and_verify(file, 1, record_of(number));
    } while (fixed && !same(get(file, 0), record_of(0)));
    PROMISE(same(on_disk(edo_sim_self(), 0), record_of(0)));
}

DISK_PROOF(only_a_misdirected_write_damages_a_neighbour, update_beside_header, CORRUPT,
           MISDIRECTED_WRITE, MISDIRECTED_WRITE)

/* ---- Phantom write: a record that is whole is taken to be the latest ---- */

static void update_in_place(edo_file *file, unsigned number) {
    struct record got;
    CHECK_OK(edo_file_truncate(file, sizeof got)); /* so that a stray write tears this record */
    do {
        CHECK_OK(put(file, 0, record_of(number)));
        got = get(file, 0);
    } while (fixed ? !same(got, record_of(number)) : !is_whole(got));
    PROMISE(same(got, record_of(number)));
}

DISK_PROOF(only_a_phantom_write_leaves_an_old_record_whole, update_in_place, CORRUPT, PHANTOM_WRITE,
           PHANTOM_WRITE)
