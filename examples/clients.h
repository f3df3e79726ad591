/* Clients of the counter that check its answers, in a real run or a simulated one. */
#ifndef CLIENTS_H
#define CLIENTS_H

#include <edo/edo.h>

enum { MAX_CLIENTS = 64, MAX_PIPELINE = 64 };

struct load {
    const char *address;
    unsigned clients;
    unsigned pipeline;      /* lines that a client sends before it reads their answers */
    unsigned rounds;        /* a client stops after doing that so many times, */
    edo_duration duration;  /* or after this long */
    edo_duration max_pause; /* before each round it waits a random time, up to this */
    uint64_t answers;       /* out */
};

/* A task that puts a struct load on a counter that has no other clients. A count that is repeated
 * or skipped fails a check; trouble with a connection is returned. */
int clients_run(void *arg);

#endif
