/* The wait word: two objects, a timer, an abort and a dump's pin go for one wait at one instant. */
#include "runtime/task/wait.h"

#include "tests/lockfree/host.h"

enum { ROUNDS = 24 };
enum rival { FIRST_SENDER, SECOND_SENDER, ABORTER, PINNER, THREADS, TIMER = THREADS };
enum { GOALS = TIMER + 1 }; /* each rival has its way in some round */

static edo_chan *chans[2];
static pthread_barrier_t barrier;

static struct round {
    unsigned rivals; /* a bit for each; none ends the test */
    edo_instant at;  /* on a tick, so that the timer is due with the others */
    bool begins_late, selects;
    edo_task *waiter;
    /* Plain, so that the race check sees whether the waiter may read them. */
    int gifts[2], reason;
    bool sent[2], received[2];
} contest;

static bool takes_part(enum rival rival) {
    return contest.rivals >> rival & 1;
}

static int receive(int **gift) {
    EDO_DEADLINE(takes_part(TIMER) ? contest.at : EDO_FOREVER);
    if (!contest.selects) return edo_chan_recv(chans[0], (void *)gift);
    edo_case cases[] = {edo_on_recv(chans[0], (void *)gift), edo_on_recv(chans[1], (void *)gift)};
    return edo_select_biased(cases, COUNT(cases));
}

static int wait_once(void *arg) {
    if (contest.begins_late) {
        EDO_SHIELD();
        CHECK_OK(edo_sleep_until(contest.at));
    }
    int *gift = NULL;
    int rc = receive(&gift);
    if (rc >= 0) {
        CHECK(gift == &contest.gifts[rc]);
        CHECK_EQ(*gift, 1);
        contest.received[rc] = true;
        host_meet_goal((unsigned)rc);
    } else if (rc == -ECANCELED) {
        CHECK_EQ(contest.reason, 1);
        host_meet_goal(ABORTER);
    } else {
        CHECK_EQ(rc, -ETIME);
        host_meet_goal(TIMER);
    }
    CHECK((rc >= 0) == (gift != NULL));
    /* No loser may end the next wait instead. */
    EDO_SHIELD();
    edo_instant until = edo_after(TICK);
    CHECK_OK(edo_sleep_until(until));
    CHECK_GE(edo_now(), until);
    return 0;
}

/* A sender that finds no receiver waits for one, until the wait is surely over. */
static void send_gift(enum rival sender) {
    EDO_TIMEOUT(EDO_MS(50));
    int *gift = &contest.gifts[sender];
    *gift = 1;
    int rc = edo_chan_send(chans[sender], (void *)&gift);
    CHECK(rc == 0 || rc == -ETIME);
    contest.sent[sender] = rc == 0;
}

/* Passes preemption points, and no time. */
static void dawdle(void) {
    for (uint64_t points = draw_below(64); points > 0; points--)
        atomic_signal_fence(memory_order_seq_cst);
}

static void pin_as_a_dump_does(void) {
    for (int attempt = 0; attempt < 16; attempt++) {
        if (!edo__wait_pin(contest.waiter)) continue;
        if (attempt % 4 == 0) dawdle();
        char what[160];
        CHECK(*edo__wait_describe(contest.waiter, what, sizeof what));
        CHECK(edo__is_waiting(contest.waiter));
        edo__wait_unpin(contest.waiter);
        host_meet_goal(PINNER);
    }
}

static void act(enum rival rival) {
    CHECK_OK(edo_sleep_until(contest.at));
    dawdle(); /* a task takes longer to wake than a thread */
    if (rival == PINNER) {
        pin_as_a_dump_does();
    } else if (rival == ABORTER) {
        contest.reason = 1;
        edo_abort(contest.waiter);
    } else {
        send_gift(rival);
    }
}

static void *compete(void *arg) {
    enum rival rival = *(const enum rival *)arg;
    for (pthread_barrier_wait(&barrier); contest.rivals; pthread_barrier_wait(&barrier)) {
        if (takes_part(rival)) act(rival);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

/* Where only one rival can end the wait, a claim that it loses to a pin is a deadlock. */
static void draw_contest(void) {
    static const enum rival enders[] = {FIRST_SENDER, ABORTER, TIMER};
    contest = (struct round){.rivals = (unsigned)draw_below(1 << GOALS),
                             .at = (edo_now() / TICK + 2) * TICK,
                             .begins_late = edo_random_bool(0.5),
                             .selects = edo_random_bool(0.5)};
    contest.rivals |= 1U << enders[draw_below(COUNT(enders))];
}

static void play_round(edo_runtime *runtime) {
    draw_contest();
    uint64_t kind = draw_below(4);
    edo_spawn_options options = {.migratable = kind == 1};
    CHECK_OK(kind == 0 ? edo_runtime_spawn_blocking(runtime, &contest.waiter, wait_once, NULL)
                       : edo_runtime_spawn(runtime, &contest.waiter, wait_once, NULL, &options));
    pthread_barrier_wait(&barrier);
    CHECK_OK(edo_join(contest.waiter, NULL));
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 2; i++) CHECK_EQ(contest.sent[i], contest.received[i]);
    edo_task_unref(contest.waiter);
}

/* A job, since it blocks at the barrier. */
static int play_rounds(void *arg) {
    EDO_AUTO(edo_runtime) runtime = NULL;
    CHECK_OK(edo_runtime_get(&runtime));
    for (int round = 0; round < ROUNDS; round++) play_round(runtime);
    contest.rivals = 0;
    pthread_barrier_wait(&barrier);
    return 0;
}

static int await_rounds(void *arg) {
    EDO_AUTO(edo_task) job = NULL;
    CHECK_OK(edo_spawn_blocking(&job, play_rounds, NULL));
    return edo_join(job, NULL);
}

GUEST_TEST(exactly_one_rival_ends_a_wait, .seeds = 50, .goals = GOALS) {
    static enum rival rivals[THREADS] = {FIRST_SENDER, SECOND_SENDER, ABORTER, PINNER};
    pthread_t threads[THREADS];
    CHECK_OK(pthread_barrier_init(&barrier, NULL, THREADS + 1));
    for (int i = 0; i < 2; i++) CHECK_OK(edo_chan_new(&chans[i], sizeof(int *), 0));
    for (int i = 0; i < THREADS; i++) threads[i] = start_thread(compete, &rivals[i]);
    run_workers(await_rounds, (edo_options){.workers = 2});
    for (int i = 0; i < THREADS; i++) join_thread(threads[i]);
    for (int i = 0; i < 2; i++) edo_chan_unref(chans[i]);
}
