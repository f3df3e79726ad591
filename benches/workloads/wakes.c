/* Workloads whose tasks wake each other by other means than a channel or a mutex. */
#include "workload.h"

#include "../hello.h"

enum { CHILDREN = 100, SUBSCRIBERS = 64, BACKLOG = 16 };

struct rally {
    edo_notify *there, *back;
    uint64_t count;
    uint64_t served, returned;
};

static int serve_ball(void *arg) {
    struct rally *rally = arg;
    const struct rally own = *rally;
    uint64_t done = 0;
    for (; done < own.count; done++) {
        edo_notify_one(own.there);
        if (edo_notify_wait(own.back) < 0) break;
    }
    rally->served = done;
    return 0;
}

static int return_ball(void *arg) {
    struct rally *rally = arg;
    const struct rally own = *rally;
    uint64_t done = 0;
    for (; done < own.count && edo_notify_wait(own.there) == 0; done++) edo_notify_one(own.back);
    rally->returned = done;
    return 0;
}

int notify_in_turn(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_notify) there = NULL;
    EDO_AUTO(edo_notify) back = NULL;
    EDO_ALWAYS(edo_notify_new(&there) == 0 && edo_notify_new(&back) == 0, "all is made");
    struct rally rally = {.there = there, .back = back, .count = job->count};
    edo_task *returner = job->split ? start(return_ball, &rally) : NULL;
    volatile uint64_t state = 0;
    for (int i = 0; i < 5; i++) state = compute(state);
    if (!returner) returner = start(return_ball, &rally);
    finish(start(serve_ball, &rally));
    finish(returner);
    EDO_ALWAYS(rally.served == rally.returned, "each notification is answered");
    job->done = rally.served;
    return 0;
}

static int await_token(void *arg) {
    EDO_AUTO(edo_token) token = arg;
    return edo_token_wait(token);
}

static int release_token(void *token, edo_case *cases, int winner) {
    edo_token_unref(token);
    return winner;
}

static edo_task *start_dormant(edo_token *token) {
    edo_task *task = NULL;
    edo_case cancelled = edo_on_cancelled(token);
    EDO_ALWAYS(edo_spawn_when(&task, &cancelled, 1, release_token, token, NULL) == 0,
               "task is spawned");
    return task;
}

int cancel_waiters(void *arg) {
    struct job *job = arg;
    for (edo_task *tasks[CHILDREN]; job->done < job->count; job->done += CHILDREN) {
        EDO_AUTO(edo_token) parent = NULL;
        EDO_ALWAYS(edo_token_new(&parent, NULL) == 0, "a token is made");
        for (int i = 0; i < CHILDREN; i++) {
            edo_token *child = NULL;
            EDO_ALWAYS(edo_token_new(&child, parent) == 0, "a token is made");
            tasks[i] = job->idles ? start_dormant(child) : start(await_token, child);
        }
        edo_yield();
        edo_token_cancel(parent);
        for (int i = 0; i < CHILDREN; i++) finish(tasks[i]);
    }
    return 0;
}

int cancel_alone(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_token) parent = NULL;
    EDO_ALWAYS(edo_token_new(&parent, NULL) == 0, "a token is made");
    for (; job->done < job->count; job->done++) {
        EDO_AUTO(edo_token) child = NULL;
        EDO_ALWAYS(edo_token_new(&child, parent) == 0, "a token is made");
        edo_token_cancel(child);
        EDO_ALWAYS(edo_token_wait(child) == 0, "the token is cancelled");
    }
    return 0;
}

struct reader {
    edo_subscriber *subscriber;
    edo_semaphore *caught_up;
};

static int read_broadcast(void *arg) {
    const struct reader *self = arg;
    EDO_AUTO(edo_subscriber) subscriber = self->subscriber;
    for (uint64_t number, expected = 0; edo_subscriber_recv(subscriber, &number) == 0;) {
        EDO_ALWAYS(number == expected, "each number arrives in its turn");
        if (++expected % BACKLOG == 0) edo_semaphore_release(self->caught_up, 1);
    }
    return 0;
}

/* A broadcast never makes its sender wait, so a semaphore keeps the subscribers from lagging. */
int broadcast_to_all(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_broadcast) broadcast = NULL;
    EDO_AUTO(edo_semaphore) caught_up = NULL;
    struct reader readers[SUBSCRIBERS];
    EDO_AUTO(edo_joinset) tasks = NULL;
    EDO_ALWAYS(edo_broadcast_new(&broadcast, sizeof(uint64_t), BACKLOG, NULL) == 0 &&
                   edo_semaphore_new(&caught_up, 0) == 0 && edo_joinset_new(&tasks) == 0,
               "all is made");
    for (int i = 0; i < SUBSCRIBERS; i++) {
        readers[i].caught_up = caught_up;
        EDO_ALWAYS(edo_broadcast_subscribe(&readers[i].subscriber, broadcast) == 0, "subscribed");
        start_in(tasks, read_broadcast, &readers[i]);
    }
    for (uint64_t number = 0; job->done < job->count; job->done += BACKLOG * SUBSCRIBERS) {
        for (int i = 0; i < BACKLOG; i++, number++)
            EDO_ALWAYS(edo_broadcast_send(broadcast, &number) == SUBSCRIBERS, "the number is sent");
        EDO_ALWAYS(edo_semaphore_acquire(caught_up, SUBSCRIBERS) == 0, "all catch up");
    }
    return 0;
}
