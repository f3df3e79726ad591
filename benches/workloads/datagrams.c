/* Workloads on two datagram sockets. */
#include "streams.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST = 1472, BURST = 32 };

static edo_udp *bound(const struct job *job, edo_address *address, const edo_udp_options *options) {
    edo_udp *udp = NULL;
    EDO_ALWAYS(job->size >= sizeof job->done && job->size <= LARGEST, "the size is 8 to 1,472");
    EDO_ALWAYS(edo_udp_bind(&udp, "127.0.0.1:0", options) == 0 &&
                   edo_udp_local_address(udp, address) == 0,
               "a port is free");
    return udp;
}

/* Until an empty one comes. */
static int answer_datagrams(void *udp) {
    char buffer[LARGEST];
    edo_datagram about;
    ssize_t size;
    while ((size = edo_udp_recv(udp, buffer, sizeof buffer, &about)) > 0)
        EDO_ALWAYS(edo_udp_reply(udp, buffer, (size_t)size, &about) == size, "echo is sent");
    return (int)size;
}

static void send_numbered(edo_udp *udp, unsigned char *message, size_t size, uint64_t number,
                          const edo_address *to) {
    memcpy(message, &number, sizeof number);
    EDO_ALWAYS(edo_udp_send(udp, message, size, to) == (ssize_t)size, "the datagram is sent");
}

static void receive_numbered(edo_udp *udp, size_t size, uint64_t number) {
    char buffer[LARGEST];
    edo_datagram about;
    EDO_ALWAYS(edo_udp_recv(udp, buffer, sizeof buffer, &about) == (ssize_t)size &&
                   memcmp(buffer, &number, sizeof number) == 0,
               "each datagram arrives in its turn");
}

int datagram_round_trips(void *arg) {
    struct job *job = arg;
    edo_address from, to;
    EDO_AUTO(edo_udp) near = bound(job, &from, NULL);
    EDO_AUTO(edo_udp) far = bound(job, &to, NULL);
    unsigned char *message = new_pattern(job->size);
    edo_task *partner = start(answer_datagrams, far);
    for (; job->done < job->count; job->done++) {
        send_numbered(near, message, job->size, job->done, &to);
        receive_numbered(near, job->size, job->done);
    }
    EDO_ALWAYS(edo_udp_send(near, "", 0, &to) == 0, "the end is sent");
    finish(partner);
    free(message);
    return 0;
}

/* One task both sends and receives, so that no burst overflows the socket. */
int datagram_bursts(void *arg) {
    struct job *job = arg;
    edo_address from, to;
    EDO_AUTO(edo_udp) near = bound(job, &from, NULL);
    EDO_AUTO(edo_udp) far = bound(job, &to, NULL);
    unsigned char *message = new_pattern(job->size);
    for (; job->done < job->count; job->done += BURST) {
        for (unsigned i = 0; i < BURST; i++)
            send_numbered(near, message, job->size, job->done + i, &to);
        for (unsigned i = 0; i < BURST; i++) receive_numbered(far, job->size, job->done + i);
    }
    free(message);
    return 0;
}

int datagram_batches(void *arg) {
    struct job *job = arg;
    edo_address from, to;
    EDO_AUTO(edo_udp) near = bound(job, &from, NULL);
    EDO_AUTO(edo_udp) far = bound(job, &to, &(edo_udp_options){.coalesce = true});
    unsigned char *sent = new_pattern(BURST * job->size), buffer[EDO_COALESCED_SIZE];
    edo_packet packets[BURST];
    for (size_t i = 0; i < BURST; i++)
        packets[i] = (edo_packet){.data = sent + i * job->size, .size = job->size, .to = &to};
    while (job->done < job->count) {
        uint64_t end = job->done + BURST;
        for (size_t i = 0; i < BURST; i++)
            memcpy(sent + i * job->size, &(uint64_t){job->done + i}, sizeof job->done);
        EDO_ALWAYS(edo_udp_send_batch(near, packets, BURST, NULL) == 0, "the batch is sent");
        for (edo_datagram about; job->done < end;) {
            EDO_ALWAYS(edo_udp_recv_batch(far, buffer, sizeof buffer, &about, 1) == 1 &&
                           about.segment_size == job->size,
                       "datagrams come");
            for (size_t at = 0; at < about.size; at += job->size, job->done++)
                EDO_ALWAYS(memcmp(buffer + at, &job->done, sizeof job->done) == 0,
                           "each datagram arrives in its turn");
        }
    }
    free(sent);
    return 0;
}

static int answer_peer(void *udp) {
    char buffer[LARGEST];
    ssize_t size;
    while ((size = edo_udp_recv(udp, buffer, sizeof buffer, NULL)) > 0)
        EDO_ALWAYS(edo_udp_send(udp, buffer, (size_t)size, NULL) == size, "echo is sent");
    return (int)size;
}

int unix_datagrams(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_udp) near = NULL;
    EDO_AUTO(edo_udp) far = NULL;
    EDO_ALWAYS(edo_unix_datagram_pair(&near, &far) == 0, "a pair is made");
    edo_task *partner = start(answer_peer, far);
    for (uint64_t echo[2]; job->done < job->count; job->done++)
        EDO_ALWAYS(edo_udp_send(near, &job->done, sizeof *echo, NULL) == sizeof *echo &&
                       edo_udp_recv(near, echo, sizeof echo, NULL) == sizeof *echo &&
                       *echo == job->done,
                   "the number comes back");
    EDO_ALWAYS(edo_udp_send(near, "", 0, NULL) == 0, "the end is sent");
    finish(partner);
    return 0;
}
