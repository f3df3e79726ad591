/* Fails each of a workload's allocations in turn. The call that needed it must give -ENOMEM and
 * have no effect, so that making it again completes the workload, and nothing may be left over. */
#include "tests/support/allocating.h"
#include "tests/support/fixtures.h"
#include "tests/support/heap.h"

#include <unistd.h>

/* A name's lookup may outlive its run by a moment. */
static void await_empty_heap(void) {
    for (int i = 0; i < 10000 && heap_blocks != 0; i++) usleep(1000);
    CHECK_EQ(heap_blocks, 0);
}

/* Each fails alone, and then with the three after it, which hits the paths that clean up. */
void fail_allocations_of(edo_fn workload) {
    const edo_options options = {
        .workers = 2, .dump_signal = SIGQUIT, .stall_warning = EDO_SEC(100), .stack_marks = true};
    int descriptors = count_descriptors();
    for (long outage = 0; outage <= 3; outage += 3) {
        for (long nth = 1; heap_countdown <= 0; nth++) {
            heap_countdown = nth;
            heap_outage = outage;
            MUST(edo_run(workload, NULL, &options));
            await_empty_heap();
            CHECK_EQ(count_descriptors(), descriptors);
        }
        heap_countdown = 0;
    }
    CHECK_GE(refusals, 20);
}

static long blocks_after_clients;

static void count_blocks(void) {
    blocks_after_clients = heap_blocks;
}

TEST(a_server_keeps_nothing_of_the_clients_that_have_left, .workers = 1) {
    serve_one_by_one(2, count_blocks);
    long few = blocks_after_clients;
    serve_one_by_one(500, count_blocks);
    CHECK_LE(blocks_after_clients, few + 10);
}

TEST(a_large_bounded_channel_needs_no_more_memory_than_it_got, .workers = 1) {
    enum { CAPACITY = 100000 };
    EDO_AUTO(edo_chan) chan = NULL;
    CHECK_OK(edo_chan_new(&chan, sizeof(int), CAPACITY));
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < CAPACITY; i++) {
            heap_outage = i > 1000;
            CHECK_OK(edo_chan_try_send(chan, &i));
        }
        heap_outage = 0;
        for (int i = 0, item = -1; i < CAPACITY; i++) {
            CHECK_OK(edo_chan_try_recv(chan, &item));
            CHECK_EQ(item, i);
        }
    }
}

WORKLOAD(the_process) {
    EDO_AUTO(edo_stream) output = NULL;
    MAKE(edo_signals, signals, edo_signals_new, &(int){SIGUSR1}, 1);
    MAKE(edo_stream, errors, edo_stderr);
    MAKE(edo_poller, poller, edo_poller_new, STDERR_FILENO);
    MAKE(edo_child, child, edo_child_spawn, (const char *[]){"echo", NULL},
         &(edo_child_options){.output.pipe = &output});
    CHECK_EQ(INSIST(edo_read(output, &(char){0}, 1)), 1);
    MUST(edo_child_wait(child, NULL));
}

WORKLOAD(a_dump) {
    MAKE(edo_joinset, set, edo_joinset_new);
    for (int i = 0; i < 3; i++) MUST(edo_joinset_spawn(set, NULL, sleep_forever, NULL, NULL));
    int file = open("dump", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    MUST(edo_dump(file));
    CHECK_OK(close(file));
    CHECK_HAS(read_file("dump"), "end of dump");
}
