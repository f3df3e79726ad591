/* A feed of numbered events. A subscriber names the first that it wants, and is sent a frame for
 * each: a length, and then that many bytes with a checksum in front. */
#include "services.h"
#include "switch.h"

#include <inttypes.h>

enum { EVENTS = 100, MOST_TEXT = 200, QUIET_TICKS = 20 };

#define TICK EDO_MS(50)

struct frame {
    uint32_t length;
    struct __attribute__((packed)) {
        uint64_t sum, number;
        char text[MOST_TEXT];
    } body;
};

/* The frame of an event, as the application behind the feed would fill it. */
static struct frame frame_of(uint64_t number) {
    struct frame frame = {.body.number = number};
    int size = snprintf(frame.body.text, MOST_TEXT, "event %0*" PRIu64,
                        (int)(edo_crc32c(0, &number, sizeof number) % 150), number);
    frame.length = (uint32_t)(2 * sizeof(uint64_t)) + (uint32_t)size;
    return frame;
}

static uint64_t sum_of(const struct frame *frame) {
    return edo_crc32c(0, (const char *)&frame->body + sizeof(uint64_t),
                      frame->length - sizeof(uint64_t));
}

/* ---- The publisher ---- */

static int publish(const edo_client *client) {
    edo_stream *stream = client->stream;
    uint64_t number = 0;
    int rc = edo_read_exact(stream, &number, sizeof number, NULL);
    while (rc == 0 && rest(2 * TICK)) {
        struct frame frame = frame_of(number++);
        frame.body.sum = sum_of(&frame);
        rc = edo_write_all(stream, &frame, sizeof frame.length + frame.length, NULL);
    }
    return 0; /* the subscriber comes back */
}

static int run_publisher(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    int rc = edo_tcp_listen(&listener, "0.0.0.0:7000", NULL);
    if (rc == 0) rc = edo_serve(listener, publish, NULL, NULL);
    return edo_cancelled() ? 0 : rc;
}

/* ---- The subscriber ---- */

struct inbox {
    edo_stream *stream;
    struct frame frame;
    size_t filled;
};

static int fill(struct inbox *inbox, size_t size) {
    if (inbox->filled >= size) return 0;
    size_t done = 0;
    int rc = edo_read_exact(inbox->stream, (char *)&inbox->frame + inbox->filled,
                            size - inbox->filled, &done);
    inbox->filled += done;
    return rc;
}

/* Takes whatever one read gives for the whole length. */
static int fill_length_at_once(struct inbox *inbox) {
    if (inbox->filled > 0) return 0;
    ssize_t size = edo_read(inbox->stream, &inbox->frame.length, sizeof inbox->frame.length);
    if (size <= 0) return size < 0 ? (int)size : -ENODATA;
    inbox->filled = sizeof inbox->frame.length;
    return 0;
}

/* Gives -ETIME after a tick, so that the caller can see to other things. */
static int poll_frame(struct inbox *inbox) {
    EDO_TIMEOUT(TICK);
    const struct frame *frame = &inbox->frame;
    int rc = zoo_planted("split-message") ? fill_length_at_once(inbox)
                                          : fill(inbox, sizeof frame->length);
    if (rc == 0 && (frame->length < 2 * sizeof(uint64_t) || frame->length > sizeof frame->body))
        return -EBADMSG;
    if (rc == 0) rc = fill(inbox, sizeof frame->length + frame->length);
    if (rc == 0 || zoo_planted("timeout-drops-frame")) inbox->filled = 0;
    return rc == 0 && frame->body.sum != sum_of(frame) ? -EBADMSG : rc;
}

static int subscribe(edo_stream **out, uint64_t first) {
    EDO_TIMEOUT(QUIET_TICKS * TICK);
    int rc = edo_tcp_connect(out, "publisher:7000", NULL);
    return rc < 0 ? rc : edo_write_all(*out, &first, sizeof first, NULL);
}

/* Delivers the events from *next to the last, for as long as one connection lasts. */
static int follow(uint64_t *next, void (*deliver)(const struct frame *frame)) {
    EDO_AUTO(edo_stream) stream = NULL;
    int rc = subscribe(&stream, *next);
    struct inbox inbox = {.stream = stream};
    for (int quiet = 0; rc == 0 && *next < EVENTS;) {
        rc = poll_frame(&inbox);
        if (rc == -ETIME && ++quiet < QUIET_TICKS) {
            rc = 0;
        } else if (rc == 0) {
            if (inbox.frame.body.number != *next) return -EBADMSG;
            deliver(&inbox.frame);
            ++*next;
            quiet = 0;
        }
    }
    return rc;
}

/* ---- The test ---- */

static uint64_t delivered;

static void check_event(const struct frame *frame) {
    struct frame sent = frame_of(delivered++);
    sent.body.sum = sum_of(&sent);
    EDO_ALWAYS(memcmp(frame, &sent, sizeof sent.length + sent.length) == 0,
               "events arrive whole, once and in order");
}

static int follow_to_the_end(void *arg) {
    uint64_t rejected = 0;
    for (uint64_t next = 0; next < EVENTS && rest(EDO_MS(200));) {
        rejected += follow(&next, check_event) == -EBADMSG;
        EDO_ALWAYS(rejected <= edo_sim_fault_count(EDO_INJECT_WIRE_FLIP),
                   "only a damaged frame is rejected");
    }
    return 0;
}

int feed_test(void *arg) {
    return edo_sim_scenario(&(edo_scenario){
        .processes = (edo_node_options[]){{"publisher", .main = run_publisher}, {0}},
        .workloads = (edo_workload[]){{"subscriber", .run = follow_to_the_end}, {0}}});
}
