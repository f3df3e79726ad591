/* Moves records to and from the transport. */
#include "tls/bio.h"

#include "tls/openssl.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* Both bound a peer that sends only messages with no data in them, and reads no answers. */
enum { MAX_READS = 8, MAX_OUTPUT = 1 << 20 };

static void clear(struct edo__tls_buffer *buffer) {
    if (buffer->capacity == EDO__TLS_BLOCK_SIZE)
        edo__tls_give_block(buffer->bytes);
    else
        free(buffer->bytes);
    *buffer = (struct edo__tls_buffer){0};
}

static void consume(struct edo__tls_buffer *buffer, size_t size) {
    assert(size <= buffer->end - buffer->start);
    buffer->start += size;
    if (buffer->start == buffer->end) clear(buffer);
}

void edo__tls_bio_clear(struct edo__tls_bio *bio) {
    clear(&bio->input);
    clear(&bio->output);
}

/* ---- Input ---- */

bool edo__tls_bio_fill(struct edo__tls_bio *bio) {
    if (bio->input.bytes) return true;
    if (bio->receive_error || bio->reads++ >= MAX_READS) return false;
    char *bytes = edo__tls_take_block();
    ssize_t got = bytes ? edo_try_read(bio->transport, bytes, EDO__TLS_BLOCK_SIZE) : -ENOMEM;
    if (got > 0) {
        bio->input = (struct edo__tls_buffer){bytes, 0, (size_t)got, EDO__TLS_BLOCK_SIZE};
        return true;
    }
    edo__tls_give_block(bytes);
    if (got != -EAGAIN) bio->receive_error = got == 0 ? -ECONNABORTED : (int)got;
    return false;
}

static int bio_read(BIO *handle, char *buffer, size_t size, size_t *done) {
    struct edo__tls_bio *bio = BIO_get_data(handle);
    BIO_clear_retry_flags(handle);
    *done = 0;
    if (!edo__tls_bio_fill(bio)) {
        BIO_set_retry_read(handle);
        return false;
    }
    size_t held = bio->input.end - bio->input.start;
    *done = size < held ? size : held;
    memcpy(buffer, bio->input.bytes + bio->input.start, *done);
    consume(&bio->input, *done);
    return true;
}

/* ---- Output ---- */

void edo__tls_bio_reserve(struct edo__tls_bio *bio, size_t size) {
    struct edo__tls_buffer *output = &bio->output;
    size_t capacity = output->end + size;
    if (bio->send_error || capacity <= output->capacity) return;
    bool takes_block =
        !output->bytes && size > EDO__TLS_BLOCK_SIZE / 2 && size <= EDO__TLS_BLOCK_SIZE;
    if (takes_block) capacity = EDO__TLS_BLOCK_SIZE;
    char *grown = takes_block              ? edo__tls_take_block()
                  : capacity <= MAX_OUTPUT ? realloc(output->bytes, capacity)
                                           : NULL;
    if (!grown) {
        bio->send_error = capacity <= MAX_OUTPUT ? -ENOMEM : -EPROTO;
        return;
    }
    output->bytes = grown;
    output->capacity = capacity;
}

static int bio_write(BIO *handle, const char *bytes, size_t size, size_t *done) {
    struct edo__tls_bio *bio = BIO_get_data(handle);
    BIO_clear_retry_flags(handle);
    edo__tls_bio_reserve(bio, size);
    if (!bio->send_error && size > 0) {
        memcpy(bio->output.bytes + bio->output.end, bytes, size);
        bio->output.end += size;
    }
    *done = size;
    return true;
}

int edo__tls_bio_flush(struct edo__tls_bio *bio) {
    struct edo__tls_buffer *output = &bio->output;
    while (output->start < output->end && !bio->send_error) {
        ssize_t sent = edo_try_write(bio->transport, output->bytes + output->start,
                                     output->end - output->start);
        if (sent == -EAGAIN) return -EAGAIN;
        if (sent < 0)
            bio->send_error = (int)sent;
        else
            consume(output, (size_t)sent);
    }
    if (output->bytes) clear(output);
    return bio->send_error;
}

/* ---- The method ---- */

static long bio_control(BIO *handle, int command, long number, void *pointer) {
    return command == BIO_CTRL_FLUSH;
}

BIO_METHOD *edo__tls_bio_method(void) {
    BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "edo stream");
    if (!method) return NULL;
    BIO_meth_set_read_ex(method, bio_read);
    BIO_meth_set_write_ex(method, bio_write);
    BIO_meth_set_ctrl(method, bio_control);
    return method;
}
