/* beanstalkd, with a sync after every write, is killed now and then. Each job that it has
 * acknowledged, and that nobody has asked it to delete, must be there afterwards. */
#include "client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { REQUESTS = 200, MAX_JOBS = 8, BODY_SIZE = 16 };

static struct job {
    long id; /* 0 while the slot is free */
    char body[BODY_SIZE + 1];
} jobs[MAX_JOBS];

static void put(struct client *client, struct job *job, int number) {
    snprintf(job->body, sizeof job->body, "job %012d", number);
    const char *reply = client_ask(client, "put 0 0 60 %d\r\n%s\r\n", BODY_SIZE, job->body);
    if (begins(reply, "INSERTED ")) job->id = strtol(reply + strlen("INSERTED "), NULL, 10);
}

/* Says whether the server answered. */
static bool peek(struct client *client, const struct job *job) {
    const char *reply = client_ask(client, "peek %ld\r\n", job->id);
    if (!reply) return false;
    EDO_ALWAYS(begins(reply, "FOUND "), "an acknowledged job is there");
    const char *body = client_read(client, BODY_SIZE + 2);
    EDO_ALWAYS(!body || memcmp(body, job->body, BODY_SIZE) == 0, "a job keeps its body");
    return body != NULL;
}

static int put_and_delete(void *arg) {
    CLIENT(client, "server:11300");
    for (int i = 0; i < REQUESTS; i++) {
        /* As in any queue, most jobs are soon done, and some wait for long. */
        struct job *job = &jobs[edo_random_bool(0.7) ? 0 : edo_random_range(0, MAX_JOBS)];
        if (!job->id) {
            put(&client, job, i);
        } else if (peek(&client, job)) {
            client_ask(&client, "delete %ld\r\n", job->id);
            job->id = 0;
        }
    }
    return 0;
}

static int peek_at_all(void *arg) {
    CLIENT(client, "server:11300");
    for (const struct job *job = jobs; job < jobs + MAX_JOBS; job++)
        EDO_ALWAYS(!job->id || peek(&client, job), "the server answers in the end");
    return 0;
}

static int keeps_its_jobs(void *arg) {
    /* The log's files are small, so that a short test fills many. */
    const char *program = ROOT "/usr/bin/beanstalkd";
    const char *command[] = {program, "-b", ".", "-f0", "-s", "1024", NULL};
    spare_the_machine();
    return edo_sim_scenario(&(edo_scenario){
        .processes = (edo_node_options[]){{"server", .command = command}, {0}},
        .workloads = (edo_workload[]){{"client", .run = put_and_delete, .check = peek_at_all}, {0}},
    });
}

int main(int argc, char **argv) {
    static const edo_sim_test test = {"kills", keeps_its_jobs, .options.faults = EDO_FAULT_CRASH};
    return edo_sim_main(argc, argv, &test, 1);
}
