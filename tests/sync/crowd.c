/* The crowd's actors. */
#include "tests/sync/crowd.h"

struct actor {
    crowd_step step;
    int index, round;
};

int roll(int sides) {
    return (int)edo_random_range(0, (uint64_t)sides);
}

/* Few different ones, so that simulated timers often fall on the same instant. */
static edo_duration moment(void) {
    return EDO_US(10) * roll(4);
}

void dawdle(void) {
    EDO_SHIELD();
    int choice = roll(SIMULATED ? 3 : 12); /* a real sleep takes a whole tick of the wheel */
    if (choice == 0) CHECK_OK(edo_sleep(moment()));
    if (choice % 2 == 1) CHECK_OK(edo_yield());
}

static int take_step(void *arg) {
    const struct actor *actor = arg;
    return actor->step(actor->index, actor->round);
}

static int try_under_deadline(struct actor *actor) {
    EDO_TIMEOUT(moment());
    int rc = take_step(actor);
    CHECK(rc != -ETIME || edo_now() >= edo_deadline());
    return rc == -ETIME ? -EAGAIN : rc;
}

static int try_and_abort(struct actor *actor) {
    edo_task *task = start_as((enum runner)roll(RUNNERS), take_step, actor);
    if (roll(2)) settle(task);
    dawdle();
    int rc = cancel(task);
    return rc == -ECANCELED ? -EAGAIN : rc;
}

static int try_round(struct actor *actor) {
    dawdle();
    switch (roll(3)) {
    case 0: return try_under_deadline(actor);
    case 1: return try_and_abort(actor);
    default: return take_step(actor);
    }
}

static int act(void *arg) {
    struct actor *actor = arg;
    while (actor->round < ROUNDS) {
        int rc = try_round(actor);
        if (rc == -EAGAIN) continue;
        CHECK_OK(rc);
        actor->round++;
    }
    return 0;
}

void run_crowd(crowd_step step) {
    struct actor actors[ACTORS];
    edo_task *tasks[ACTORS];
    for (int i = 0; i < ACTORS; i++) {
        actors[i] = (struct actor){.step = step, .index = i};
        tasks[i] = start_as(i % 2 ? MIGRANT : TASK, act, &actors[i]);
    }
    for (int i = 0; i < ACTORS; i++) CHECK_OK(finish(tasks[i]));
}
