/* Sequences of reads into a pool's buffers, while others hold some or all of them.
 *
 * How much one read returns is open, so a read is reported together with all that follows it. */
#include "tests/differential/play.h"

#include <edo/buffer.h>

enum { MOST_BUFFERS = 3, MOST_WRITES = 16, LARGEST_WRITE = 1000 };

static struct pooling {
    edo_buffer_pool *pool;
    edo_stream *sender, *receiver;
    unsigned writes;
    edo_buffer *held[MOST_BUFFERS];
    edo_task *task;
    edo_buffer *buffer; /* the task's */
} pooling;

static void read_on(const char *call, ssize_t first, edo_buffer *buffer) {
    static char bytes[MOST_WRITES * LARGEST_WRITE];
    size_t done = 0;
    ssize_t count = first;
    while (count > 0) {
        REQUIRE(edo_buffer_size(buffer) == (size_t)count && done + (size_t)count <= sizeof bytes);
        memcpy(bytes + done, edo_buffer_data(buffer), (size_t)count);
        done += (size_t)count;
        edo_buffer_unref(EDO_STEAL(buffer));
        count = edo_try_read_pooled(&buffer, pooling.receiver, pooling.pool);
    }
    NOTE(first > 0 ? (ssize_t)done : first, call, "%08x, then %zd, %zu in use", digest(bytes, done),
         count, edo_buffer_pool_in_use(pooling.pool));
}

static int read_job(void *arg) {
    return (int)edo_read_pooled(&pooling.buffer, pooling.receiver, pooling.pool);
}

static void finish_job(void) {
    if (!pooling.task) return;
    int rc = end_job(&pooling.task);
    read_on("read_pooled", rc, EDO_STEAL(pooling.buffer));
}

static void report_job(void) {
    settle_between(pooling.sender, pooling.receiver);
    if (edo_task_finished(pooling.task)) finish_job();
}

static void read_somehow(void) {
    finish_job();
    if (below(2)) {
        REQUIRE(edo_spawn(&pooling.task, read_job, NULL, NULL) == 0);
        return;
    }
    edo_buffer *buffer = NULL;
    ssize_t count = edo_try_read_pooled(&buffer, pooling.receiver, pooling.pool);
    read_on("try_read_pooled", count, buffer);
}

static void write_some(void) {
    if (pooling.writes++ >= MOST_WRITES) return;
    size_t size = below(LARGEST_WRITE);
    NOTE(edo_write(pooling.sender, random_bytes(size), size), "write", "%zu", size);
}

static void hold_or_give_back(void) {
    edo_buffer **place = &ONE_OF(pooling.held);
    if (*place) {
        printf("# giving a buffer back\n");
        edo_buffer_unref(EDO_STEAL(*place));
        return;
    }
    EDO_AUTO(edo_stream) from = NULL;
    EDO_AUTO(edo_stream) to = NULL;
    connect_on(NULL, &from, &to);
    REQUIRE(edo_write(from, "x", 1) == 1);
    settle();
    NOTE(edo_try_read_pooled(place, to, pooling.pool), "try_read_pooled", "to hold");
}

static void end_a_side(void) {
    if (below(3)) return;
    if (below(4))
        end_somehow(pooling.sender, "the sender");
    else
        end_somehow(pooling.receiver, "the receiver");
}

void play_pooled(void) {
    static const struct step steps[] = {
        {write_some, 4}, {read_somehow, 4}, {hold_or_give_back, 3}, {end_a_side, 1}};
    static const size_t buffer_sizes[] = {0, 16, 500};
    pooling = (struct pooling){0};
    edo_buffer_pool_options options = {.buffer_size = ONE_OF(buffer_sizes)};
    options.limit = below(MOST_BUFFERS + 1);
    REQUIRE(edo_buffer_pool_new(&pooling.pool, &options) == 0);
    connect_somehow(&pooling.sender, &pooling.receiver);
    take_steps(steps, COUNT(steps), report_job);
    finish_job();
    for (size_t i = 0; i < MOST_BUFFERS; i++) edo_buffer_unref(pooling.held[i]);
    edo_buffer_pool_unref(pooling.pool);
    discard(&pooling.sender);
    discard(&pooling.receiver);
}
