/* What is remembered about a stream between waits never hides input, and never invents any. */
#include "tests/support/fixtures.h"

enum link { TCP, UNIX, PIPE, LINKS };

struct ends {
    edo_stream *in, *out;
};

static struct ends make_link(enum link link) {
    struct ends ends = {0};
    if (link == TCP) connect_pair(&ends.in, &ends.out);
    if (link == UNIX) CHECK_OK(edo_unix_pair(&ends.in, &ends.out));
    if (link == PIPE) CHECK_OK(edo_pipe(&ends.in, &ends.out));
    return ends;
}

static void drop(struct ends ends) {
    edo_stream_unref(ends.in);
    edo_stream_unref(ends.out);
}

static int await_input(void *stream) {
    edo_case readable = edo_on_readable(stream);
    int rc = edo_select(&readable, 1);
    return rc < 0 ? rc : readable.result;
}

static int send_soon(void *stream) {
    CHECK_OK(edo_sleep(EDO_US(200)));
    return edo_write_all(stream, "x", 1, NULL);
}

/* Leaves the caller's worker with a stream that it has waited for, and knows to be drained. */
static void wait_and_drain(struct ends ends) {
    EDO_TIMEOUT(EDO_SEC(20));
    edo_task *sender = spawn(send_soon, ends.out);
    CHECK_OK(await_input(ends.in));
    CHECK_EQ(edo_try_read(ends.in, (char[8]){0}, 8), 1);
    CHECK_OK(finish(sender));
}

TEST(a_call_that_does_not_wait_sees_what_has_just_been_written) {
    for (enum link link = UNIX; link < LINKS; link++) {
        struct ends ends = make_link(link);
        EDO_AUTO(edo_token) cancelled = NULL;
        CHECK_OK(edo_token_new(&cancelled, NULL));
        edo_token_cancel(cancelled);
        edo_case rivals[] = {edo_on_instant(0), edo_on_cancelled(cancelled)};
        for (size_t i = 0; i <= COUNT(rivals); i++) {
            wait_and_drain(ends);
            CHECK_EQ(edo_try_write(ends.out, "y", 1), 1);
            if (i < COUNT(rivals))
                CHECK_EQ(edo_select_biased((edo_case[]){edo_on_readable(ends.in), rivals[i]}, 2),
                         0);
            CHECK_EQ(edo_try_read(ends.in, (char[8]){0}, 8), 1);
        }
        drop(ends);
    }
}

TEST(a_stream_that_always_has_input_starves_no_other) {
    struct ends busy = make_link(UNIX), quiet = make_link(UNIX);
    wait_and_drain(busy);
    wait_and_drain(quiet);
    CHECK_EQ(edo_try_write(quiet.out, "y", 1), 1);
    edo_case cases[] = {edo_on_readable(busy.in), edo_on_readable(quiet.in)};
    int rounds = 0;
    for (;; rounds++) {
        CHECK_EQ(edo_try_write(busy.out, "x", 1), 1);
        if (edo_select(cases, COUNT(cases)) == 1) break;
        CHECK_EQ(edo_try_read(busy.in, (char[8]){0}, 8), 1);
        CHECK_LE(rounds, 60);
    }
    drop(busy);
    drop(quiet);
}

TEST(a_reader_that_has_bytes_starves_no_stream) {
    struct ends busy = make_link(UNIX), quiet = make_link(UNIX);
    EDO_AUTO(edo_reader) reader = NULL;
    CHECK_OK(edo_reader_new(&reader, busy.in, NULL));
    CHECK_EQ(edo_try_write(busy.out, "a\nb\n", 4), 4);
    CHECK_GE(edo_reader_line(reader, &(edo_view){0}, 8), 0);
    wait_and_drain(quiet);
    CHECK_EQ(edo_try_write(quiet.out, "y", 1), 1);
    CHECK_EQ(edo_select_biased((edo_case[]){edo_on_readable(quiet.in), edo_on_input(reader)}, 2),
             0);
    drop(busy);
    drop(quiet);
}

TEST(a_biased_select_takes_the_first_of_two_streams_that_have_input) {
    struct ends first = make_link(UNIX), second = make_link(UNIX);
    wait_and_drain(first);
    CHECK_EQ(edo_try_read(second.in, (char[8]){0}, 8), -EAGAIN);
    CHECK_EQ(edo_try_write(first.out, "x", 1), 1);
    CHECK_EQ(edo_try_write(second.out, "y", 1), 1);
    CHECK_EQ(
        edo_select_biased((edo_case[]){edo_on_readable(first.in), edo_on_readable(second.in)}, 2),
        0);
    drop(first);
    drop(second);
}

static int cancel(void *token) {
    edo_token_cancel(token);
    return 0;
}

TEST(a_biased_select_prefers_input_that_it_had_to_what_comes_later, .workers = 1) {
    struct ends ends = make_link(UNIX);
    EDO_AUTO(edo_token) token = NULL;
    CHECK_OK(edo_token_new(&token, NULL));
    wait_and_drain(ends);
    CHECK_EQ(edo_try_write(ends.out, "y", 1), 1);
    edo_task *canceller = spawn(cancel, token);
    CHECK_EQ(edo_select_biased((edo_case[]){edo_on_readable(ends.in), edo_on_cancelled(token)}, 2),
             0);
    CHECK_OK(finish(canceller));
    drop(ends);
}

TEST(input_beats_an_instant_that_passes_as_the_select_begins, .seeds = 2) {
    struct ends ends = make_link(UNIX);
    wait_and_drain(ends);
    for (edo_duration soon = 0; soon < EDO_US(4); soon += 10) {
        CHECK_EQ(edo_try_write(ends.out, "y", 1), 1);
        edo_case cases[] = {edo_on_readable(ends.in), edo_on_instant(edo_after(soon))};
        CHECK_EQ(edo_select_biased(cases, COUNT(cases)), 0);
        CHECK_EQ(edo_try_read(ends.in, (char[8]){0}, 8), 1);
    }
    drop(ends);
}

static int take_one(void *stream) {
    CHECK_OK(await_input(stream));
    return (int)edo_try_read(stream, &(char){0}, 1);
}

TEST(of_two_that_wait_for_a_byte_the_one_that_comes_second_waits_on, .workers = 1) {
    for (enum link link = TCP; link < LINKS; link++) {
        struct ends ends = make_link(link);
        edo_task *takers[] = {spawn(take_one, ends.in), spawn(take_one, ends.in)};
        for (size_t i = 0; i < COUNT(takers); i++) {
            CHECK_OK(edo_sleep(EDO_MS(2)));
            CHECK_EQ(edo_write(ends.out, "x", 1), 1);
        }
        for (size_t i = 0; i < COUNT(takers); i++) CHECK_EQ(finish(takers[i]), 1);
        drop(ends);
    }
}

static int send_and_close(void *stream) {
    CHECK_OK(send_soon(stream));
    edo_stream_close(stream);
    return 0;
}

TEST(an_end_that_came_with_the_last_bytes_is_seen, .workers = 1) {
    for (enum link link = TCP; link < LINKS; link++) {
        EDO_TIMEOUT(EDO_SEC(20));
        struct ends ends = make_link(link);
        edo_task *sender = spawn(send_and_close, ends.out);
        for (int size = 1; size >= 0; size--) {
            CHECK_OK(await_input(ends.in));
            CHECK_EQ(edo_try_read(ends.in, (char[8]){0}, 8), size);
        }
        CHECK_OK(finish(sender));
        drop(ends);
    }
}

TEST(a_select_on_a_drained_stream_finds_it_closed) {
    struct ends ends = make_link(UNIX);
    wait_and_drain(ends);
    edo_stream_close(ends.in);
    CHECK_EQ(await_input(ends.in), -EBADF);
    drop(ends);
}

static int drop_there(void *ends) {
    drop(*(struct ends *)ends);
    return 0;
}

static int run_on(int worker, edo_fn fn, void *arg) {
    edo_task *task = NULL;
    CHECK_OK(edo_spawn(&task, fn, arg, &(edo_spawn_options){.worker = EDO_WORKER(worker)}));
    return finish(task);
}

TEST(a_number_that_another_worker_has_closed_is_a_new_stream_here) {
    for (int i = 0; i < 2 * LINKS; i++) {
        struct ends ends = make_link((enum link)(i / 2));
        wait_and_drain(ends);
        CHECK_OK(run_on(edo_worker_count() - 1, drop_there, &ends));
    }
}

/* ---- Any mix of ways to read ---- */

enum { TOTAL = 6000, LARGEST = 40 };

struct reading {
    edo_stream *stream;
    size_t done;
};

static int write_in_pieces(void *stream) {
    for (size_t done = 0; done < TOTAL;) {
        unsigned char piece[LARGEST];
        size_t size = 1 + edo_random_range(0, LARGEST);
        if (size > TOTAL - done) size = TOTAL - done;
        for (size_t i = 0; i < size; i++) piece[i] = (unsigned char)(done + i);
        CHECK_OK(edo_write_all(stream, piece, size, NULL));
        done += size;
        if (edo_random_range(0, 2)) CHECK_OK(edo_sleep(EDO_US(50)));
    }
    return 0;
}

static int read_for_a_while(void *arg) {
    struct reading *reading = arg;
    EDO_TIMEOUT(EDO_SEC(20));
    for (uint64_t left = 1 + edo_random_range(0, 20); left > 0 && reading->done < TOTAL; left--) {
        unsigned char got[2 * LARGEST];
        size_t room = 1 + edo_random_range(0, sizeof got);
        uint64_t way = edo_random_range(0, 3);
        if (way > 0) CHECK_OK(await_input(reading->stream));
        ssize_t size = (way == 2 ? edo_try_read : edo_read)(reading->stream, got, room);
        CHECK_GE(size, 1);
        for (ssize_t i = 0; i < size; i++) CHECK_EQ(got[i], (unsigned char)reading->done++);
    }
    return 0;
}

/* The writer's end stays open, so that no later event makes up for a lost one. */
TEST(a_stream_that_passes_between_workers_and_ways_of_reading_gives_every_byte, .seeds = 5) {
    for (enum link link = TCP; link < LINKS; link++) {
        struct ends ends = make_link(link);
        edo_task *writer = spawn(write_in_pieces, ends.out);
        for (struct reading reading = {ends.in, 0}; reading.done < TOTAL;) {
            uint64_t count = (uint64_t)edo_worker_count();
            uint64_t worker = edo_random_range(0, count + 1);
            edo_spawn_options options = {.worker = worker < count ? EDO_WORKER(worker) : 0,
                                         .migratable = worker == count};
            edo_task *reader = NULL;
            CHECK_OK(edo_spawn(&reader, read_for_a_while, &reading, &options));
            CHECK_OK(finish(reader));
        }
        CHECK_OK(finish(writer));
        drop(ends);
    }
}
