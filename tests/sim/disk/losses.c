/* What a failure's last events say about the content that a disk has lost. */
#include "tests/sim/cluster.h"

#include <stdio.h>
#include <unistd.h>

enum { SECTOR = 512, PAGE = 4096 };

static char bytes[4 * PAGE];

static void put(int fd, char letter, size_t size, off_t offset) {
    CHECK_EQ(pwrite(fd, memset(bytes, letter, size), size, offset), size);
}

static int open_old(const char *path, size_t size) {
    CHECK_OK(edo_sim_put_file(edo_sim_self(), path, memset(bytes, 'o', size), size));
    return open(path, O_RDWR);
}

struct story {
    edo_fn history;
    const char *path;
    bool (*is_wanted)(const char *content, ssize_t size);
};

/* Fails once a cut has left what is wanted, and many lines have followed. */
static int cut_until_wanted(void *arg) {
    const struct story *story = arg;
    edo_node *node = START("db", idle);
    CHECK_OK(run_on(node, story->history, NULL));
    edo_sim_power_off(node);
    for (int i = 0; i < 20; i++) edo_log("later");
    ssize_t size = edo_sim_get_file(node, story->path, bytes, sizeof bytes);
    EDO_ALWAYS(!story->is_wanted(bytes, size), "nothing is lost");
    return 0;
}

static int sweep_aloud(void *test) {
    const edo_sim_test *one = test;
    return edo_sim_run(one->fn, one->arg, &one->options, NULL);
}

static const char *last_events(edo_fn test, void *arg) {
    edo_sim_test one = {.fn = test, .arg = arg, .options = {.seed = 1, .seeds = 200}};
    struct captured sweep = capture(sweep_aloud, &one);
    CHECK_EQ(sweep.status, 1);
    CHECK_HAS(sweep.text, "nothing is lost");
    return sweep.text;
}

#define EVENTS_OF(...) last_events(cut_until_wanted, &(struct story){__VA_ARGS__})

static int overwrite_and_append(void *arg) {
    int fd = open_old("data/log", PAGE);
    put(fd, 'a', 3 * SECTOR, 100);
    put(fd, 'b', 10, PAGE);
    return 0;
}

static bool is_as_before(const char *content, ssize_t size) {
    return size == PAGE && !memchr(content, 'a', PAGE);
}

static bool ends_in_zeros(const char *content, ssize_t size) {
    return size > PAGE && content[PAGE] == 0;
}

static bool ends_in_noise(const char *content, ssize_t size) {
    return size > PAGE && content[PAGE] != content[PAGE + 1];
}

PLAIN_TEST(the_last_events_name_the_bytes_that_a_power_cut_lost_and_what_they_hold_now) {
    const char *events = EVENTS_OF(overwrite_and_append, "data/log", is_as_before);
    CHECK_HAS(events,
              "node db loses bytes 100 to 1635 of \"data/log\", now older content: the file "
              "was not synced");
    CHECK_HAS(events, "loses bytes 4096 to 4105 of \"data/log\", whose size is 4096 again");
    CHECK_HAS(EVENTS_OF(overwrite_and_append, "data/log", ends_in_zeros),
              "loses bytes 4096 to 4105 of \"data/log\", now zeros");
    CHECK_HAS(EVENTS_OF(overwrite_and_append, "data/log", ends_in_noise), "now stale bytes");
}

PLAIN_TEST(the_timeline_has_the_losses_as_events_of_their_node) {
    static char text[1 << 16];
    edo_sim_options options = {.seed = 1, .seeds = 200, .quiet = true, .perfetto = "trace"};
    struct story story = {overwrite_and_append, "data/log", is_as_before};
    CHECK_EQ(edo_sim_run(cut_until_wanted, &story, &options, NULL), 1);
    CHECK_GE(read(open("trace", O_RDONLY), text, sizeof text - 1), 1);
    char *loss = strstr(text, "node db loses bytes 100 to 1635 of \\\"data/log\\\"");
    CHECK(loss);
    *loss = '\0';
    CHECK_HAS(strrchr(text, '{'), "\"cat\":\"event\",\"pid\":2,");
}

static int truncate_and_rename(void *arg) {
    CHECK_OK(ftruncate(open_old("/tmp/a", PAGE), 10));
    CHECK_OK(rename("/tmp/a", "/tmp/b"));
    return fsync(open("/tmp", O_RDONLY));
}

PLAIN_TEST(the_last_events_name_a_lost_truncation_by_the_path_that_survives) {
    const char *events = EVENTS_OF(truncate_and_rename, "/tmp/b", is_as_before);
    CHECK_HAS(events, "loses the truncation of \"/tmp/b\", whose size is 4096 again and not 10");
    CHECK_LACKS(events, "loses bytes");
}

static int scatter_and_fail(void *arg) {
    int fd = open_old("f", 4 * PAGE);
    for (off_t at = 0; at < 4 * PAGE; at += 2 * SECTOR) put(fd, 'a', 1, at);
    INJECT(FAILED_SYNC, .path = "f");
    return fsync(fd) == 0;
}

static bool always(const char *content, ssize_t size) {
    return true;
}

PLAIN_TEST(many_lost_ranges_are_summed_up) {
    const char *events = EVENTS_OF(scatter_and_fail, "f", always);
    CHECK_HAS(events, "bytes 2048 to 2048 of \"f\", now older content: their sync had failed");
    CHECK_HAS(events, "loses 13 more bytes of \"f\", up to byte 15360");
}

static int dirty_many_files(void *arg) {
    for (int i = 0; i < 100; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%d", i);
        int fd = open_old(name, PAGE);
        put(fd, 'a', 1, 0);
        INJECT(FAILED_SYNC, .path = NULL);
        CHECK(fsync(fd) < 0 && close(fd) == 0);
    }
    return 0;
}

PLAIN_TEST(many_files_with_losses_are_summed_up) {
    CHECK_HAS(EVENTS_OF(dirty_many_files, "0", always), "loses content of 36 more files");
}

static int read_after_failure(void *arg) {
    int fd = open_old("f", PAGE);
    put(fd, 'a', 3, 5);
    INJECT(FAILED_SYNC, .path = "f");
    CHECK(fsync(fd) < 0 && pread(fd, bytes, 1, 5) == 1);
    EDO_ALWAYS(bytes[0] == 'a', "nothing is lost");
    return 0;
}

PLAIN_TEST(the_last_events_say_when_a_page_reverts) {
    CHECK_HAS(last_events(read_after_failure, NULL),
              "loses bytes 5 to 7 of \"f\", now older content: evicted after a failed sync");
}
