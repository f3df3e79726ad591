/* What the workloads on streams share: a link between two tasks, and the bytes that cross it. */
#ifndef STREAMS_H
#define STREAMS_H

#include "workload.h"

enum { CHUNK = 65536, SPARE = 64 };

/* Only for pipes are these two different streams. */
struct end {
    edo_stream *in, *out;
};

struct link {
    struct end near, far;
    edo_task *proxy; /* between them, if there is one */
};

struct link pipe_link(void);
struct link unix_link(void);
struct link tcp_link(void);
struct link proxy_link(void);
struct link copy_link(void); /* only from near to far */
struct link tls_link(void);
struct link link_of(edo_stream *near, edo_stream *far);
struct link connect_through(edo_listener *listener);
void close_end(struct end end);

/* A block of that size, to be freed, whose byte i is pattern_at(i). */
unsigned char *new_pattern(size_t size);

static inline unsigned char pattern_at(size_t i) {
    return (unsigned char)(i * 7 + i / 256);
}

/* Has `send` write to the near end in a task, and counts the patterns of job->size that come. */
int receive_from(struct job *job, void (*send)(const struct job *job, edo_stream *stream));

#endif
