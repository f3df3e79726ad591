/* A wait for a condition variable may end with no signal. */
#include "tests/support/fixtures.h"

#include <pthread.h>
#include <threads.h>
#include <unistd.h>

enum way { UNTIMED, TIMED, C11, WAYS };

struct consumer {
    enum way way;
    bool loops;
};

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t filled;
    mtx_t c11_mutex;
    cnd_t c11_filled;
    int items;
} queue = {.mutex = PTHREAD_MUTEX_INITIALIZER, .filled = PTHREAD_COND_INITIALIZER};

static int consume(void *arg) {
    const struct consumer *consumer = arg;
    struct timespec far = {time(NULL) + 3600, 0};
    CHECK_OK(consumer->way == C11 ? mtx_lock(&queue.c11_mutex) : pthread_mutex_lock(&queue.mutex));
    while (queue.items == 0) {
        if (consumer->way == UNTIMED) CHECK_OK(pthread_cond_wait(&queue.filled, &queue.mutex));
        if (consumer->way == TIMED)
            CHECK_OK(pthread_cond_timedwait(&queue.filled, &queue.mutex, &far));
        if (consumer->way == C11) CHECK_OK(cnd_wait(&queue.c11_filled, &queue.c11_mutex));
        if (!consumer->loops) break;
    }
    EDO_ALWAYS(queue.items-- > 0, "there is an item");
    return consumer->way == C11 ? mtx_unlock(&queue.c11_mutex) : pthread_mutex_unlock(&queue.mutex);
}

static int hand_over_one(void *consumer) {
    thrd_t thread;
    CHECK_OK(mtx_init(&queue.c11_mutex, mtx_plain));
    CHECK_OK(cnd_init(&queue.c11_filled));
    CHECK_OK(thrd_create(&thread, consume, consumer));
    sleep(1);
    CHECK_OK(pthread_mutex_lock(&queue.mutex) | mtx_lock(&queue.c11_mutex));
    queue.items++;
    CHECK_OK(pthread_cond_signal(&queue.filled) | cnd_signal(&queue.c11_filled));
    CHECK_OK(mtx_unlock(&queue.c11_mutex) | pthread_mutex_unlock(&queue.mutex));
    return thrd_join(thread, NULL);
}

PLAIN_TEST(an_if_in_place_of_while_is_found_and_a_loop_passes) {
    edo_sim_options options = {.seeds = 40, .threads = true, .faults = EDO_FAULT_BUGGIFY};
    for (enum way way = 0; way < WAYS; way++) {
        expect_failure(hand_over_one, &(struct consumer){way, false}, options, EDO_SIM_CHECK,
                       "there is an item");
        expect_pass(hand_over_one, &(struct consumer){way, true}, options);
    }
    options.faults = EDO_FAULT_ALL & ~(unsigned)EDO_FAULT_BUGGIFY & ~(unsigned)EDO_FAULT_CLOCK;
    expect_pass(hand_over_one, &(struct consumer){UNTIMED, false}, options);
}

static int wake_at_every_chance(void *consumer) {
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_BUGGIFY, 1));
    CHECK_OK(hand_over_one(consumer));
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_BUGGIFY), 1);
    return 0;
}

PLAIN_TEST(a_loop_still_sleeps_at_the_highest_rate) {
    expect_pass(wake_at_every_chance, &(struct consumer){UNTIMED, true},
                (edo_sim_options){.seeds = 2, .threads = true});
}

static int sweep_and_shrink(void *arg) {
    edo_sim_options options = {
        .seed = 1, .seeds = 100, .threads = true, .faults = EDO_FAULT_ALL, .shrink = "story"};
    return edo_sim_run(hand_over_one, &(struct consumer){UNTIMED, false}, &options, NULL);
}

PLAIN_TEST(the_story_names_the_wakeup) {
    char story[4096] = "";
    CHECK_NE(capture(sweep_and_shrink, NULL).status, 0);
    FILE *file = fopen("story", "r");
    CHECK(file && fread(story, 1, sizeof story - 1, file) > 0);
    fclose(file);
    CHECK_HAS(story, "pthread_cond_wait:spurious-wakeup");
}
