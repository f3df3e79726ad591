/* Workloads for the buffered reader and writer. */
#include "streams.h"

#include <stdlib.h>
#include <string.h>

enum { PREFIX = 4 };

struct source {
    const struct job *job;
    edo_stream *stream;
};

/* Each item has job->size bytes, with its newline or prefix. Many go in one write. */
static int write_items(void *arg) {
    const struct source *self = arg;
    EDO_AUTO(edo_stream) stream = self->stream;
    size_t size = self->job->size, in_block = CHUNK / size;
    char block[CHUNK];
    memset(block, 'x', sizeof block);
    for (size_t i = 0; i < in_block; i++) {
        if (self->job->framed)
            memcpy(block + i * size, &(uint32_t){htonl((uint32_t)(size - PREFIX))}, PREFIX);
        else
            block[i * size + size - 1] = '\n';
    }
    for (uint64_t left = self->job->count, now; left > 0; left -= now) {
        now = left < in_block ? left : in_block;
        EDO_ALWAYS(edo_write_all(stream, block, now * size, NULL) == 0, "the items are sent");
    }
    return 0;
}

int read_items(void *arg) {
    struct job *job = arg;
    EDO_ALWAYS(job->size > PREFIX && job->size <= CHUNK, "the size is 5 to 65,536");
    struct link link = unix_link();
    EDO_AUTO(edo_stream) stream = link.far.in;
    EDO_AUTO(edo_reader) reader = NULL;
    EDO_ALWAYS(edo_reader_new(&reader, stream, NULL) == 0, "a reader is made");
    struct source source = {job, link.near.out};
    edo_task *writer = start(write_items, &source);
    size_t expected = job->size - (job->framed ? PREFIX : 1);
    uint64_t done = 0;
    edo_view item;
    int rc;
    while ((rc = job->framed ? edo_reader_frame(reader, &item, EDO_PREFIX_BE(PREFIX), CHUNK)
                             : edo_reader_line(reader, &item, CHUNK)) > 0)
        done += item.size == expected && item.data[0] == 'x';
    finish(writer);
    job->done = done;
    return rc;
}

static void write_through_buffer(const struct job *job, edo_stream *stream) {
    EDO_AUTO(edo_writer) writer = NULL;
    unsigned char *item = new_pattern(job->size);
    int rc = edo_writer_new(&writer, stream, NULL);
    for (uint64_t i = 0; i < job->count && rc == 0; i++)
        rc = edo_writer_write(writer, item, job->size);
    EDO_ALWAYS(rc == 0 && edo_writer_flush(writer) == 0, "the items are written");
    free(item);
}

int buffered_writes(void *job) {
    return receive_from(job, write_through_buffer);
}
