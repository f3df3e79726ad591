/* A wrapped provider delivers the bytes, since the kernel would choose the pieces itself. */
#include "tests/fuzz/wire.h"

#include <sys/param.h>

static edo_stream *connection;
static edo_view undelivered;
static size_t most_at_once, tries;

static ssize_t read_piece(void *context, edo_op *op, int socket, void *buffer, size_t size) {
    size = MIN(size, MIN(most_at_once, undelivered.size));
    memcpy(buffer, undelivered.data, size);
    undelivered = (edo_view){undelivered.data + size, undelivered.size - size};
    return (ssize_t)size;
}

static ssize_t try_read_piece(void *context, int socket, void *buffer, size_t size) {
    return tries++ % 2 ? -EAGAIN : read_piece(context, NULL, socket, buffer, size);
}

static ssize_t skip_sync(void *context, edo_op *op, int file, bool data_only) {
    return 0;
}

static void wrap(edo_providers *providers, void *arg) {
    providers->network->read = read_piece;
    providers->network->try_read = try_read_piece;
    providers->storage->sync = skip_sync;
}

edo_reader *reader_of(edo_view bytes, size_t piece_size) {
    undelivered = bytes;
    most_at_once = piece_size;
    tries = 0;
    edo_reader *reader = NULL;
    REQUIRE(edo_reader_new(&reader, connection, NULL) == 0);
    return reader;
}

struct job {
    int argc;
    char **argv;
    fuzz_target target;
};

static int run_job(void *arg) {
    const struct job *job = arg;
    EDO_AUTO(edo_stream) other_end = NULL;
    REQUIRE(edo_unix_pair(&connection, &other_end) == 0);
    int status = drive(job->argc, job->argv, job->target);
    edo_stream_unref(connection);
    return status;
}

int drive_in_run(int argc, char **argv, fuzz_target target) {
    edo_options options = {.workers = 1, .stack_size = 8 << 20, .wrap_providers = wrap};
    return edo_run(run_job, &(struct job){argc, argv, target}, &options) != 0;
}
