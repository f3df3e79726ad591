/* Workloads whose tasks talk, through channels or a mutex. */
#include "workload.h"

enum { SENDERS = 4, CLIENTS = 64, STAGES = 8, BATCH = 64, BACKLOG = 1000 };

struct party {
    const struct job *job;
    edo_chan *in, *out;
    uint64_t first;
};

static int receive(const struct job *job, edo_chan *chan, uint64_t *number) {
    if (!job->timed) return edo_chan_recv(chan, number);
    EDO_TIMEOUT(EDO_SEC(10));
    return edo_chan_recv(chan, number);
}

static int answer(void *arg) {
    struct party *self = arg;
    const struct job job = *self->job; /* or it would share a cache line with the count */
    edo_chan *in = self->in, *out = self->out;
    for (uint64_t number; receive(&job, in, &number) == 0 && edo_chan_send(out, &number) == 0;) {
    }
    return 0;
}

static int sleep_long(void *arg) {
    return edo_sleep((edo_duration)edo_random_range(EDO_SEC(10), EDO_SEC(100)));
}

int ping(void *arg) {
    struct job *job = arg;
    for (unsigned i = 0; i < job->idle_timers; i++) start_detached(sleep_long, NULL);
    if (job->idle_timers) {
        /* Or the partner would be one of their burst, and go to another worker with them. */
        edo_yield();
        edo_sleep(EDO_MS(20));
        restart_clocks();
    }
    EDO_AUTO(edo_chan) questions = NULL;
    EDO_AUTO(edo_chan) answers = NULL;
    struct party partner = {.job = job};
    EDO_AUTO(edo_joinset) tasks = NULL;
    EDO_ALWAYS(edo_chan_new(&questions, sizeof(uint64_t), 1) == 0 &&
                   edo_chan_new(&answers, sizeof(uint64_t), 1) == 0 && edo_joinset_new(&tasks) == 0,
               "all is made");
    partner.in = questions;
    partner.out = answers;
    start_in(tasks, answer, &partner);
    uint64_t done = 0;
    for (uint64_t echo = 0; done < job->count; done++)
        EDO_ALWAYS(edo_chan_send(questions, &done) == 0 && receive(job, answers, &echo) == 0 &&
                       echo == done,
                   "the number comes back");
    if (job->idle_timers) stop_clocks();
    edo_chan_close(questions);
    edo_joinset_next(tasks, NULL);
    job->done = done;
    return 0;
}

static int send_share(void *arg) {
    struct party *self = arg;
    edo_chan *out = self->out;
    for (uint64_t number = self->first, end = self->job->count; number < end; number += SENDERS)
        EDO_ALWAYS(edo_chan_send(out, &number) == 0, "the number is sent");
    return 0;
}

int fan_in(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_chan) chan = NULL;
    struct party senders[SENDERS];
    EDO_AUTO(edo_joinset) tasks = NULL;
    EDO_ALWAYS(edo_chan_new(&chan, sizeof(uint64_t), 1024) == 0 && edo_joinset_new(&tasks) == 0,
               "all is made");
    for (unsigned i = 0; i < SENDERS; i++) {
        senders[i] = (struct party){.job = job, .out = chan, .first = i};
        start_in(tasks, send_share, &senders[i]);
    }
    uint64_t done = 0, sum = 0;
    for (uint64_t number; done < job->count && edo_chan_recv(chan, &number) == 0; done++)
        sum += number;
    EDO_ALWAYS(sum == job->count * (job->count - 1) / 2, "each number arrives once");
    job->done = done;
    return 0;
}

struct guarded {
    edo_mutex *mutex;
    uint64_t count;
};

/* Without the yield, a task would never find the mutex held on one worker. */
static int take_turns(void *arg) {
    struct job *job = arg;
    struct guarded *guarded = job->shared;
    for (; job->done < job->count; job->done++) {
        EDO_ALWAYS(edo_mutex_lock(guarded->mutex) == 0, "the mutex is locked");
        uint64_t before = guarded->count;
        edo_yield();
        guarded->count = before + 1;
        edo_mutex_unlock(guarded->mutex);
    }
    return 0;
}

int contend(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_mutex) mutex = NULL;
    int rc = edo_mutex_new(&mutex);
    struct guarded guarded = {mutex, 0};
    job->shared = &guarded;
    if (rc == 0) rc = share_out(job, 64, take_turns);
    job->shared = NULL;
    job->done = guarded.count;
    return rc;
}

struct request {
    uint64_t number;
    edo_chan *reply;
};

static int act(void *mailbox) {
    for (struct request request; edo_chan_recv(mailbox, &request) == 0;) {
        uint64_t next = request.number + 1;
        EDO_ALWAYS(edo_chan_send(request.reply, &next) == 0, "the reply is sent");
        edo_chan_unref(request.reply);
    }
    return 0;
}

static int ask_actor(void *arg) {
    struct job *job = arg;
    while (job->done < job->count) {
        EDO_AUTO(edo_chan) reply = NULL;
        EDO_ALWAYS(edo_oneshot_new(&reply, sizeof(uint64_t)) == 0, "a oneshot is made");
        struct request request = {job->done, edo_chan_ref(reply)};
        EDO_ALWAYS(edo_chan_send(job->shared, &request) == 0 &&
                       edo_chan_recv(reply, &job->done) == 0 && job->done == request.number + 1,
                   "the next number comes back");
    }
    return 0;
}

int actor(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_chan) mailbox = NULL;
    EDO_ALWAYS(edo_chan_new(&mailbox, sizeof(struct request), CLIENTS) == 0, "a channel is made");
    edo_task *task = start(act, mailbox);
    job->shared = mailbox;
    int rc = share_out(job, CLIENTS, ask_actor);
    edo_chan_close(mailbox);
    finish(task);
    return rc;
}

static int produce(void *arg) {
    const struct party *self = arg;
    for (uint64_t number = 0, end = self->job->count; number < end; number++)
        EDO_ALWAYS(edo_chan_send(self->out, &number) == 0, "the number is sent");
    edo_chan_close(self->out);
    return 0;
}

static int add_one(void *arg) {
    const struct party self = *(const struct party *)arg;
    for (uint64_t number; edo_chan_recv(self.in, &number) == 0;) {
        number++;
        EDO_ALWAYS(edo_chan_send(self.out, &number) == 0, "the number is sent");
    }
    edo_chan_close(self.out);
    return 0;
}

int pipeline(void *arg) {
    struct job *job = arg;
    struct party stages[1 + STAGES];
    edo_task *tasks[1 + STAGES];
    edo_chan *last = NULL;
    for (int i = 0; i <= STAGES; i++) {
        stages[i] = (struct party){.job = job, .in = last};
        EDO_ALWAYS(edo_chan_new(&last, sizeof(uint64_t), 16) == 0, "a channel is made");
        stages[i].out = last;
        tasks[i] = start(i ? add_one : produce, &stages[i]);
    }
    uint64_t done = 0;
    for (uint64_t number; edo_chan_recv(last, &number) == 0; done++)
        EDO_ALWAYS(number == done + STAGES, "each number has passed each stage");
    for (int i = 0; i <= STAGES; i++) finish(tasks[i]);
    for (int i = 0; i <= STAGES; i++) edo_chan_unref(stages[i].out);
    job->done = done;
    return 0;
}

static int send_batches(void *arg) {
    const struct party self = *(struct party *)arg;
    for (uint64_t next = 0, end = self.job->count, numbers[BATCH]; next < end;) {
        size_t count = end - next < BATCH ? end - next : BATCH;
        for (size_t i = 0; i < count; i++) numbers[i] = next + i;
        ssize_t sent = edo_chan_send_many(self.out, numbers, count);
        EDO_ALWAYS(sent > 0, "numbers are sent");
        next += (uint64_t)sent;
    }
    return 0;
}

int pass_batches(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_chan) chan = NULL;
    EDO_ALWAYS(edo_chan_new(&chan, sizeof(uint64_t), 1024) == 0, "a channel is made");
    edo_task *sender = start(send_batches, &(struct party){.job = job, .out = chan});
    uint64_t done = 0;
    for (uint64_t numbers[BATCH]; done < job->count;) {
        ssize_t count = edo_chan_recv_many(chan, numbers, BATCH);
        EDO_ALWAYS(count > 0 && numbers[0] == done, "the numbers arrive in order");
        done += (uint64_t)count;
    }
    finish(sender);
    job->done = done;
    return 0;
}

int fill_and_drain(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_chan) chan = NULL;
    EDO_ALWAYS(edo_chan_new(&chan, sizeof(uint64_t), EDO_UNBOUNDED) == 0, "a channel is made");
    for (uint64_t sent = 0, number; job->done < job->count;) {
        for (; sent < job->done + BACKLOG; sent++)
            EDO_ALWAYS(edo_chan_send(chan, &sent) == 0, "the number is sent");
        for (; job->done < sent; job->done++)
            EDO_ALWAYS(edo_chan_recv(chan, &number) == 0 && number == job->done,
                       "each number arrives in its turn");
    }
    return 0;
}
