/* Layered streams whose codec, or whose run, lets them down. */
#include "tests/support/fixtures.h"

/* Passes bytes on as they are. */
struct codec {
    edo_stream *transport;
    atomic_int flush_result;
    atomic_bool destroyed;
    bool holds_input;
};

static ssize_t codec_read(void *codec, void *buffer, size_t size) {
    return edo_try_read(((struct codec *)codec)->transport, buffer, size);
}

static bool codec_readable(void *codec) {
    return ((struct codec *)codec)->holds_input;
}

static ssize_t codec_write(void *codec, const void *data, size_t size) {
    return edo_try_write(((struct codec *)codec)->transport, data, size);
}

static int codec_flush(void *codec) {
    return ((struct codec *)codec)->flush_result;
}

static int codec_shutdown(void *codec) {
    return edo_stream_shutdown(((struct codec *)codec)->transport);
}

static void codec_destroy(void *codec) {
    CHECK(!atomic_exchange(&((struct codec *)codec)->destroyed, true));
}

static const edo_layer plain = {codec_read,  codec_readable, codec_write,
                                codec_flush, codec_shutdown, .destroy = codec_destroy};

#define LAYERED(stream, codec, peer)           \
    CONNECTED(peer, under);                    \
    struct codec codec = {.transport = under}; \
    EDO_AUTO(edo_stream)(stream) = NULL;       \
    CHECK_OK(edo_stream_layer(&(stream), under, &plain, &(codec)))

TEST(a_layer_that_is_refused_keeps_its_codec, .seeds = 1, .workers = 1) {
    CONNECTED(peer, transport);
    struct codec codec = {.transport = transport};
    edo_stream *stream = NULL;
    edo_layer bad[] = {plain, plain, plain, plain, plain, plain, plain};
    bad[0].read = NULL;
    bad[1].readable = NULL;
    bad[2].write = NULL;
    bad[3].flush = NULL;
    bad[4].shutdown = NULL;
    bad[5].destroy = NULL;
    bad[6].reserved[0] = 1;
    for (size_t i = 0; i < COUNT(bad); i++)
        CHECK_EQ(edo_stream_layer(&stream, transport, &bad[i], &codec), -EINVAL);
    CHECK_EQ(edo_stream_layer(NULL, transport, &plain, &codec), -EINVAL);
    CHECK_EQ(edo_stream_layer(&stream, NULL, &plain, &codec), -EINVAL);
    CHECK_EQ(edo_stream_layer(&stream, transport, NULL, &codec), -EINVAL);
    CHECK_EQ(edo_stream_flush(NULL), -EINVAL);
    CHECK(!stream && !codec.destroyed && !edo_stream_codec(transport, &plain));
}

TEST(a_flush_that_fails_fails_the_write_and_wakes_a_select, .seeds = 2) {
    LAYERED(stream, codec, peer);
    codec.flush_result = -EIO;
    CHECK_EQ(edo_write(stream, "x", 1), -EIO);
    CHECK_EQ(edo_stream_flush(stream), -EIO);
    edo_case writable = edo_on_writable(stream);
    CHECK(edo_select(&writable, 1) == 0 && writable.result == 0);
    edo_stream_close(stream);
    CHECK_EQ(edo_stream_flush(stream), -EBADF);
    edo_stream_unref(EDO_STEAL(stream));
    CHECK(codec.destroyed);
}

TEST(a_read_into_parts_waits_past_empty_ones_and_keeps_what_came_first, .seeds = 2) {
    LAYERED(stream, codec, peer);
    char text[3] = "";
    const struct iovec parts[] = {{NULL, 0}, {text, 1}, {NULL, 0}, {text + 1, 1}};
    {
        EDO_TIMEOUT(EDO_MS(1));
        CHECK_EQ(edo_readv(stream, parts, COUNT(parts)), -ETIME);
    }
    CHECK_EQ(edo_write(peer, "a", 1), 1);
    CHECK(edo_readv(stream, parts, COUNT(parts)) == 1 && strcmp(text, "a") == 0);
}

TEST(input_that_a_codec_holds_starves_no_other_stream, .seeds = 2) {
    LAYERED(stream, codec, peer);
    EDO_AUTO(edo_stream) in = NULL;
    EDO_AUTO(edo_stream) out = NULL;
    CHECK_OK(edo_unix_pair(&in, &out));
    CHECK_EQ(edo_try_read(stream, &(char){0}, 1), -EAGAIN);
    CHECK_EQ(edo_try_read(in, &(char){0}, 1), -EAGAIN);
    codec.holds_input = true;
    CHECK_EQ(edo_try_write(out, "x", 1), 1);
    CHECK_EQ(edo_select_biased((edo_case[]){edo_on_readable(in), edo_on_readable(stream)}, 2), 0);
}

static edo_task_provider tasks;
static bool refuses_tasks;

static int start(void *context, edo_task *task) {
    return refuses_tasks ? -ENOMEM : tasks.start(context, task);
}

static void wrap_tasks(edo_providers *providers, void *arg) {
    tasks = *providers->task;
    providers->task->start = start;
}

static int hold_output_back(void *arg) {
    LAYERED(stream, codec, peer);
    char byte = 0;
    codec.flush_result = -EAGAIN;
    refuses_tasks = true;
    CHECK_EQ(edo_try_write(stream, "x", 1), 1);
    CHECK_EQ(edo_write(stream, "y", 1), -ENOMEM);
    CHECK_EQ(edo_read(peer, &byte, 1), 1);
    CHECK_EQ(edo_read(peer, &byte, 1), 0);
    edo_stream_unref(EDO_STEAL(stream));
    CHECK(codec.destroyed);
    return 0;
}

PLAIN_TEST(held_output_that_no_task_can_send_ends_the_connection) {
    CHECK_OK(edo_run(hold_output_back, NULL, &(edo_options){.wrap_providers = wrap_tasks}));
}

/* A codec that holds one byte back until the transport has room. */
static ssize_t hold_a_byte(void *codec, const void *data, size_t size) {
    ((struct codec *)codec)->flush_result = -EAGAIN;
    return 1;
}

static int send_the_held_byte(void *arg) {
    struct codec *codec = arg;
    if (codec->flush_result && edo_try_write(codec->transport, "!", 1) == 1)
        codec->flush_result = 0;
    return codec->flush_result;
}

static int await_the_held_byte(void *written) {
    static struct codec codec;
    static char buffer[64 << 10];
    static edo_layer holding;
    holding = plain;
    holding.write = hold_a_byte;
    holding.flush = send_the_held_byte;
    CONNECTED(peer, under);
    EDO_AUTO(edo_stream) stream = NULL;
    codec.transport = under;
    fill(under);
    while (edo_try_write(under, buffer, 1) == 1) {
    }
    CHECK_OK(edo_stream_layer(&stream, under, &holding, &codec));
    CHECK_EQ(edo_try_write(stream, "!", 1), 1);
    CHECK_OK(edo_semaphore_release(written, 1));
    CHECK_EQ(edo_sleep(EDO_FOREVER), -ECANCELED);
    EDO_SHIELD();
    EDO_TIMEOUT(EDO_SEC(30));
    CHECK_OK(edo_sleep(EDO_MS(5))); /* edo's task has been aborted too */
    ssize_t size = 0;
    do CHECK_GE(size = edo_read(peer, buffer, sizeof buffer), 1);
    while (buffer[size - 1] != '!');
    return 0;
}

TEST(held_output_is_sent_while_the_run_ends, .workers = 1, .seeds = 2) {
    EDO_AUTO(edo_semaphore) written = NULL;
    CHECK_OK(edo_semaphore_new(&written, 0));
    CHECK_OK(edo_spawn(NULL, await_the_held_byte, written, NULL));
    CHECK_OK(edo_semaphore_acquire(written, 1));
}
