/* Sends lines to the counter from many tasks, and ticks off the counts that come back. */
#include "clients.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define PATIENCE EDO_SEC(30)

struct tally {
    const struct load *load;
    edo_instant end;
    uint64_t first; /* the count that the load's first line must get */
    size_t capacity;
    atomic_bool *seen; /* indexed by count - first */
    _Atomic uint64_t answers;
};

static int exchange(edo_stream *stream, unsigned lines, uint64_t *counts) {
    EDO_TIMEOUT(PATIENCE);
    char buffer[1024];
    memset(buffer, '\n', lines);
    int rc = edo_write_all(stream, buffer, lines, NULL);
    if (rc < 0) return rc;
    uint64_t number = 0;
    for (unsigned answered = 0; answered < lines;) {
        ssize_t size = edo_read(stream, buffer, sizeof buffer);
        if (size <= 0) return size == 0 ? -ECONNRESET : (int)size;
        for (ssize_t i = 0; i < size; i++) {
            if (answered == lines) return -EPROTO;
            if (buffer[i] == '\n') {
                counts[answered++] = number;
                number = 0;
            } else if (buffer[i] >= '0' && buffer[i] <= '9') {
                number = number * 10 + (uint64_t)(buffer[i] - '0');
            } else {
                return -EPROTO;
            }
        }
    }
    return 0;
}

static void tick_off(struct tally *tally, uint64_t count) {
    EDO_ALWAYS(count >= tally->first, "the count never goes back");
    EDO_ALWAYS(count - tally->first < tally->capacity, "the count never runs ahead");
    EDO_ALWAYS(!atomic_exchange(&tally->seen[count - tally->first], true),
               "no count is handed out twice");
    tally->answers++;
}

static int client(void *arg) {
    struct tally *tally = arg;
    const struct load *load = tally->load;
    EDO_AUTO(edo_stream) stream = NULL;
    int rc = edo_tcp_connect(&stream, load->address, NULL);
    for (unsigned round = 0; rc == 0 && round < load->rounds && edo_now() < tally->end; round++) {
        uint64_t counts[MAX_PIPELINE] = {0};
        if (load->max_pause > 0)
            rc = edo_sleep((edo_duration)edo_random_range(0, (uint64_t)load->max_pause));
        if (rc == 0) rc = exchange(stream, load->pipeline, counts);
        for (unsigned i = 0; rc == 0 && i < load->pipeline; i++) tick_off(tally, counts[i]);
    }
    return rc;
}

/* Returns the first error, but only when every client has ended, since they all use tally. */
static int run_all(struct tally *tally) {
    edo_task *tasks[MAX_CLIENTS] = {0};
    int rc = 0;
    for (unsigned i = 0; rc == 0 && i < tally->load->clients; i++)
        rc = edo_spawn(&tasks[i], client, tally, &(edo_spawn_options){.name = "client"});
    for (unsigned i = 0; i < MAX_CLIENTS && tasks[i]; i++) {
        if (rc == 0) rc = edo_join(tasks[i], NULL);
        int result = edo_abort_and_join(tasks[i]);
        if (rc == 0) rc = result;
        edo_task_unref(tasks[i]);
    }
    return rc;
}

static int next_count(const char *address, uint64_t *count) {
    EDO_AUTO(edo_stream) stream = NULL;
    int rc = edo_tcp_connect(&stream, address, NULL);
    return rc < 0 ? rc : exchange(stream, 1, count);
}

int clients_run(void *arg) {
    struct load *load = arg;
    size_t capacity = (size_t)load->clients * load->rounds * load->pipeline;
    if (capacity == 0 || load->clients > MAX_CLIENTS || load->pipeline > MAX_PIPELINE)
        return -EINVAL;
    uint64_t before = 0, after = 0;
    int rc = next_count(load->address, &before);
    if (rc < 0) return rc;

    struct tally tally = {
        .load = load,
        .end = edo_after(load->duration),
        .first = before + 1,
        .capacity = capacity,
        .seen = calloc(capacity, sizeof *tally.seen),
    };
    if (!tally.seen) return -ENOMEM;
    rc = run_all(&tally);
    load->answers = tally.answers;
    for (uint64_t i = 0; rc == 0 && i < load->answers; i++)
        EDO_ALWAYS(tally.seen[i], "no count is skipped");
    free(tally.seen);

    if (rc == 0) rc = next_count(load->address, &after);
    if (rc == 0) EDO_ALWAYS(after == tally.first + load->answers, "every line is counted");
    return rc;
}
