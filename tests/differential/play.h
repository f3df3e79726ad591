/* Plays seeded sequences of calls, and prints a line for each call. The program is
 * built once for each backend, and compare.py compares what the two print.
 *
 * What Linux leaves open is never printed, so the transcripts must be equal to the letter. */
#ifndef EDO_TESTS_DIFFERENTIAL_PLAY_H
#define EDO_TESTS_DIFFERENTIAL_PLAY_H

#include <edo/edo.h>

#include <stdio.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ONE_OF(array) ((array)[below(COUNT(array))])
#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))

enum { PORTS = 2, LARGEST_TRANSFER = 10000 };

/* What the machine has, and so what the sequences may use. */
extern bool has_ipv6, has_tmpfile;

extern bool has_root, has_allocate, has_direct;

struct step {
    void (*take)(void);
    unsigned weight;
};

/* ---- play.c ---- */

/* The sequence's own generator: the backends' draws differ. */
uint64_t below(uint64_t limit);
const void *random_bytes(size_t size); /* up to LARGEST_TRANSFER; good until the next call */
uint32_t digest(const void *data, size_t size);

/* Prints "call details -> result". Details are formatted as by printf. Gives the result. */
#define NOTE(result, call, ...)   \
    __extension__({               \
        int64_t noted = (result); \
        printf("%s ", call);      \
        printf(__VA_ARGS__);      \
        print_result(noted);      \
    })
int64_t print_result(int64_t result);

/* Takes some dozens of steps, of a mix that the sequence draws, and calls after_each. */
void take_steps(const struct step *steps, size_t count, void (*after_each)(void));

/* Aborts the task if it still runs, drops it, and gives its result. */
int end_job(edo_task **job);

/* For the machinery of the test, as opposed to the calls that it compares. */
__attribute__((noreturn)) void give_up(const char *file, int line, const char *condition);

/* ---- descriptors.c, files.c and sockets.c: each is the root task of a run ---- */

int play_descriptors(void *ports);
int play_files(void *arg);
int play_sockets(void *arg);

/* ---- sockets.c and datagrams.c ---- */

const char *draw_host(void); /* a loopback address */
/* The case's result, or -EAGAIN if it is not ready. */
int try_case(edo_case wanted);
void play_datagrams(void);

/* ---- Whole sequences, each in a file of its name ---- */

void play_addresses(const uint16_t *held);
void play_buffered(void);
void play_groups(const uint16_t *ports);
void play_mappings(void);
void play_passing(void);
void play_pooled(void);
void play_proxy(void);
void play_sending(void);
void play_signals(void);
void play_unix_datagrams(void);
void play_tls(void); /* only WITH_TLS */

/* ---- locks.c ---- */

void wait_for_lock(void);

/* ---- connection.c ---- */

void connect_on(const char *host, edo_stream **one, edo_stream **other); /* NULL: a Unix pair */
void connect_somehow(edo_stream **one, edo_stream **other);
/* As settle, for a task that makes a dozen calls in a row, and for any number of writes. */
void settle_between(edo_stream *one, edo_stream *other);
void end_somehow(edo_stream *stream, const char *name); /* a shutdown, a close or a reset */
void discard(edo_stream **stream); /* with a reset, which leaves no port in TIME_WAIT */

/* ---- flood.c ---- */

/* Fills the buffers of a new connection on host, or with NULL of a Unix pair, and ends it in one of
 * several ways. */
void flood(const char *host);

/* ---- kernel.c or simulator.c ---- */

/* Runs root on one worker, in an empty directory. Its arg is an array of PORTS ports, which no one
 * else uses on 127.0.0.1, 127.0.0.2 or ::1. */
void run_sequence(edo_fn root, uint64_t number);
/* Returns when every segment has arrived and been answered, and no other task can run. */
void settle(void);
void signal_self(int number); /* which must be caught */

#endif
