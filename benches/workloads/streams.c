/* Round trips and bulk transfers, over each kind of stream. As on tokio, a read has room to spare:
 * one that fills its buffer does not show that the stream is drained. */
#include "streams.h"

#include <stdlib.h>
#include <string.h>

enum { SELECTED = 16, PARTS = 16 };

struct link link_of(edo_stream *near, edo_stream *far) {
    return (struct link){.near = {near, near}, .far = {far, far}};
}

struct link pipe_link(void) {
    struct link link = {0};
    EDO_ALWAYS(edo_pipe(&link.far.in, &link.near.out) == 0 &&
                   edo_pipe(&link.near.in, &link.far.out) == 0,
               "pipes are made");
    return link;
}

struct link unix_link(void) {
    edo_stream *near = NULL, *far = NULL;
    EDO_ALWAYS(edo_unix_pair(&near, &far) == 0, "a pair is made");
    return link_of(near, far);
}

struct link connect_through(edo_listener *listener) {
    edo_stream *near = NULL, *far = NULL;
    edo_address address;
    EDO_ALWAYS(edo_listener_local_address(listener, &address) == 0 &&
                   edo_tcp_connect_to(&near, &address, 1, NULL) == 0 &&
                   edo_accept(&far, listener) == 0,
               "a connection is made");
    return link_of(near, far);
}

struct link tcp_link(void) {
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_ALWAYS(edo_tcp_listen(&listener, "127.0.0.1:0", NULL) == 0, "a port is free");
    return connect_through(listener);
}

static int forward(void *arg) {
    const struct end *between = arg;
    int rc = edo_copy_both(between->in, between->out, NULL, NULL);
    close_end(*between);
    return rc;
}

static int forward_one_way(void *arg) {
    const struct end *between = arg;
    int rc = edo_copy(between->in, between->out, EDO_UNTIL_END, NULL, NULL);
    close_end(*between);
    return rc;
}

static struct link link_through(edo_fn proxy) {
    struct link front = tcp_link(), back = tcp_link();
    struct link link = link_of(front.near.in, back.far.in);
    struct end between = {front.far.in, back.near.in};
    EDO_ALWAYS(edo_spawn(&link.proxy, proxy, &between,
                         &(edo_spawn_options){.arg_size = sizeof between}) == 0,
               "task is spawned");
    return link;
}

struct link proxy_link(void) {
    return link_through(forward);
}

struct link copy_link(void) {
    return link_through(forward_one_way);
}

void close_end(struct end end) {
    if (end.out != end.in) edo_stream_unref(end.out);
    edo_stream_unref(end.in);
}

unsigned char *new_pattern(size_t size) {
    unsigned char *block = malloc(size);
    EDO_ALWAYS(block, "there is memory");
    for (size_t i = 0; i < size; i++) block[i] = pattern_at(i);
    return block;
}

/* ---- Round trips ---- */

struct talker {
    struct end end;
    edo_token *stop; /* if not NULL, each read is a select beside it */
};

static ssize_t hear(const struct talker *self, void *buffer, size_t size) {
    if (!self->stop) return edo_read(self->end.in, buffer, size);
    for (;;) {
        edo_case cases[] = {edo_on_readable(self->end.in), edo_on_cancelled(self->stop)};
        EDO_ALWAYS(edo_select(cases, 2) == 0, "the stream is readable");
        ssize_t got = edo_try_read(self->end.in, buffer, size);
        if (got != -EAGAIN) return got;
    }
}

static int echo(void *arg) {
    const struct talker self = *(struct talker *)arg;
    char buffer[CHUNK + SPARE];
    ssize_t size;
    while ((size = hear(&self, buffer, sizeof buffer)) > 0)
        EDO_ALWAYS(edo_write_all(self.end.out, buffer, (size_t)size, NULL) == 0, "echo is sent");
    close_end(self.end);
    return (int)size;
}

static int echo_pooled(void *arg) {
    const struct talker self = *(struct talker *)arg;
    EDO_AUTO(edo_buffer_pool) pool = NULL;
    EDO_ALWAYS(edo_buffer_pool_new(&pool, NULL) == 0, "a pool is made");
    ssize_t size;
    for (edo_buffer *buffer; (size = edo_read_pooled(&buffer, self.end.in, pool)) > 0;
         edo_buffer_unref(buffer))
        EDO_ALWAYS(edo_write_all(self.end.out, edo_buffer_data(buffer), (size_t)size, NULL) == 0,
                   "echo is sent");
    close_end(self.end);
    return (int)size;
}

static void exchange(const struct talker *self, unsigned char *message, size_t size,
                     uint64_t number) {
    unsigned char answer[CHUNK + SPARE];
    memcpy(message, &number, sizeof number);
    EDO_ALWAYS(edo_write_all(self->end.out, message, size, NULL) == 0, "the message is sent");
    for (size_t got = 0; got < size;) {
        ssize_t more = hear(self, answer + got, sizeof answer - got);
        EDO_ALWAYS(more > 0, "an answer comes");
        got += (size_t)more;
    }
    EDO_ALWAYS(memcmp(answer, message, size) == 0, "the message comes back");
}

int round_trips(void *arg) {
    struct job *job = arg;
    EDO_ALWAYS(job->size >= sizeof job->done && job->size <= CHUNK, "the size is 8 to 65,536");
    EDO_AUTO(edo_token) stop = NULL;
    EDO_ALWAYS(!job->selects || edo_token_new(&stop, NULL) == 0, "a token is made");
    struct link link = job->link();
    struct talker near = {link.near, stop}, far = {link.far, stop};
    unsigned char *message = new_pattern(job->size);
    restart_clocks();
    edo_task *partner = start(job->pooled ? echo_pooled : echo, &far);
    for (; job->done < job->count; job->done++) exchange(&near, message, job->size, job->done);
    close_end(link.near);
    finish(partner);
    if (link.proxy) finish(link.proxy);
    free(message);
    return 0;
}

static int echo_on_any(void *arg) {
    const struct link *links = arg;
    edo_case cases[SELECTED];
    for (int i = 0; i < SELECTED; i++) cases[i] = edo_on_readable(links[i].far.in);
    for (char buffer[SPARE];;) {
        int ready = edo_select(cases, SELECTED);
        if (ready < 0) return ready;
        ssize_t size = edo_try_read(links[ready].far.in, buffer, sizeof buffer);
        if (size == -EAGAIN) continue;
        if (size <= 0) return (int)size;
        EDO_ALWAYS(edo_write_all(links[ready].far.out, buffer, (size_t)size, NULL) == 0,
                   "echo is sent");
    }
}

int select_among_many(void *arg) {
    struct job *job = arg;
    struct link links[SELECTED];
    for (int i = 0; i < SELECTED; i++) links[i] = tcp_link();
    restart_clocks();
    edo_task *partner = start(echo_on_any, links);
    for (unsigned char message[8]; job->done < job->count; job->done++)
        exchange(&(struct talker){.end = links[job->done % SELECTED].near}, message, sizeof message,
                 job->done);
    for (int i = 0; i < SELECTED; i++) close_end(links[i].near);
    finish(partner);
    for (int i = 0; i < SELECTED; i++) close_end(links[i].far);
    return 0;
}

/* ---- Bulk ---- */

struct sender {
    const struct job *job;
    struct end end;
    void (*send)(const struct job *job, edo_stream *stream);
};

static int send_and_close(void *arg) {
    const struct sender *self = arg;
    self->send(self->job, self->end.out);
    close_end(self->end);
    return 0;
}

int receive_from(struct job *job, void (*send)(const struct job *job, edo_stream *stream)) {
    struct link link = job->link();
    restart_clocks();
    struct sender sender = {job, link.near, send};
    edo_task *task = start(send_and_close, &sender);
    unsigned char buffer[CHUNK + SPARE];
    uint64_t total = 0;
    ssize_t size;
    while ((size = edo_read(link.far.in, buffer, sizeof buffer)) > 0) {
        total += (size_t)size;
        EDO_ALWAYS(buffer[size - 1] == pattern_at((total - 1) % job->size), "bytes keep order");
    }
    close_end(link.far);
    finish(task);
    if (link.proxy) finish(link.proxy);
    job->done = total / job->size;
    return (int)size;
}

static void write_blocks(const struct job *job, edo_stream *stream) {
    unsigned char *block = new_pattern(job->size);
    for (uint64_t i = 0; i < job->count; i++)
        EDO_ALWAYS(edo_write_all(stream, block, job->size, NULL) == 0, "the block is sent");
    free(block);
}

int bulk(void *job) {
    return receive_from(job, write_blocks);
}

static void write_parts(const struct job *job, edo_stream *stream) {
    EDO_ALWAYS(job->size % PARTS == 0, "the size is a multiple of 16");
    unsigned char *block = new_pattern(job->size);
    struct iovec parts[PARTS];
    for (size_t i = 0, size = job->size / PARTS; i < PARTS; i++)
        parts[i] = (struct iovec){block + i * size, size};
    for (uint64_t i = 0; i < job->count; i++)
        EDO_ALWAYS(edo_writev_all(stream, parts, PARTS, NULL) == 0, "the parts are sent");
    free(block);
}

int vectored_writes(void *job) {
    return receive_from(job, write_parts);
}
