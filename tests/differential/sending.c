/* Sequences that send parts of a file to one connection, and copy them on to another. */
#include "tests/differential/play.h"

enum { LARGEST_FILE = 400000 };

static struct sending {
    edo_file *file;
    edo_stream *source, *a, *b, *sink;
    uint64_t offset, size, done;
    edo_copied copied;
} sending;

/* Small, or large enough for the kernel to send it without a copy. */
static uint64_t draw_size(void) {
    return below(2) ? below(LARGEST_TRANSFER) : LARGEST_FILE - below(LARGEST_FILE / 3);
}

static void write_some(void) {
    size_t size = below(LARGEST_TRANSFER);
    uint64_t offset = draw_size();
    NOTE(edo_file_write_all_at(sending.file, random_bytes(size), size, offset), "write_all_at",
         "%zu at %zu", size, (size_t)offset);
}

static void resize(void) {
    uint64_t size = draw_size();
    NOTE(edo_file_truncate(sending.file, size), "truncate", "%zu", (size_t)size);
}

static int send_part(void *arg) {
    int rc =
        edo_send_file(sending.source, sending.file, sending.offset, sending.size, &sending.done);
    REQUIRE(edo_stream_shutdown(sending.source) == 0);
    return rc;
}

/* It drains its source, or the sender could be left waiting. */
static int copy_part(void *size) {
    int rc = edo_copy(sending.a, sending.b, *(uint64_t *)size, NULL, &sending.copied);
    REQUIRE(edo_stream_shutdown(sending.b) == 0);
    for (char rest[4096]; edo_read(sending.a, rest, sizeof rest) > 0;) continue;
    return rc;
}

static int result_of(edo_task *task) {
    int result = 0;
    REQUIRE(edo_join(task, &result) == 0);
    edo_task_unref(task);
    return result;
}

static void send_and_copy(void) {
    static char got[LARGEST_FILE + 1];
    connect_somehow(&sending.source, &sending.a);
    connect_somehow(&sending.b, &sending.sink);
    sending.offset = below(2) * below(LARGEST_TRANSFER);
    sending.size = draw_size();
    uint64_t limit = below(2) ? EDO_UNTIL_END : draw_size();
    edo_task *sender = NULL, *copier = NULL;
    REQUIRE(edo_spawn(&sender, send_part, NULL, NULL) == 0);
    REQUIRE(edo_spawn(&copier, copy_part, &limit, NULL) == 0);
    size_t size = 0;
    REQUIRE(edo_read_exact(sending.sink, got, sizeof got, &size) == -ENODATA);
    NOTE(result_of(sender), "send_file", "%zu at %zu: %zu", (size_t)sending.size,
         (size_t)sending.offset, (size_t)sending.done);
    NOTE(result_of(copier), "copy", "%zu: %zu, and %zu came, %08x", (size_t)limit,
         (size_t)sending.copied.a_to_b, size, digest(got, size));
    discard(&sending.source);
    discard(&sending.a);
    discard(&sending.b);
    discard(&sending.sink);
}

static void send_to_nobody(void) {
    connect_on(NULL, &sending.source, &sending.a);
    end_somehow(below(2) ? sending.source : sending.a, "an end");
    if (edo_stream_shutdown(sending.source) == 0) printf("# shut down\n");
    NOTE(edo_send_file(sending.source, sending.file, 0, draw_size(), &sending.done), "send_file",
         "to nobody: %zu", (size_t)sending.done);
    discard(&sending.source);
    discard(&sending.a);
}

void play_sending(void) {
    static const struct step steps[] = {
        {write_some, 4}, {resize, 1}, {send_and_copy, 2}, {send_to_nobody, 1}};
    sending = (struct sending){0};
    REQUIRE(edo_file_open(&sending.file, "file", O_RDWR | O_CREAT, 0600) == 0);
    take_steps(steps, COUNT(steps), NULL);
    edo_file_unref(sending.file);
}
