/* Moves records to and from the transport. */
#include "tls/wire.h"

#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>

/* Both bound a peer that sends only messages with no data in them, and reads no answers. */
enum { MOST_READS = 32, LARGEST_BACKLOG = 1 << 20 };

static int receive(BIO *bio, char *buffer, size_t size, size_t *done) {
    struct edo__wire *wire = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    bool may_read = !wire->receive_error && wire->reads++ < MOST_READS;
    ssize_t got = may_read ? edo_try_read(wire->transport, buffer, size) : -EAGAIN;
    *done = got > 0 ? (size_t)got : 0;
    if (got > 0) return true;
    if (got != -EAGAIN) wire->receive_error = got == 0 ? -ECONNABORTED : (int)got;
    BIO_set_retry_read(bio);
    return false;
}

/* Gives how many bytes the transport took. */
static size_t transmit(struct edo__wire *wire, const char *bytes, size_t size) {
    size_t done = 0;
    while (done < size && !wire->send_error) {
        ssize_t sent = edo_try_write(wire->transport, bytes + done, size - done);
        if (sent == -EAGAIN) break;
        if (sent < 0)
            wire->send_error = (int)sent;
        else
            done += (size_t)sent;
    }
    return done;
}

static void hold_back(struct edo__wire *wire, const char *bytes, size_t size) {
    bool fits = wire->end + size <= LARGEST_BACKLOG;
    char *grown = fits ? realloc(wire->backlog, wire->end + size) : NULL;
    if (!grown) {
        wire->send_error = fits ? -ENOMEM : -EPROTO;
        return;
    }
    memcpy(grown + wire->end, bytes, size);
    wire->backlog = grown;
    wire->end += size;
}

static int take(BIO *bio, const char *bytes, size_t size, size_t *done) {
    struct edo__wire *wire = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    /* An alert waits for the flush: a transport that is TLS too would clear the error behind it. */
    size_t sent = wire->backlog || ERR_peek_error() ? 0 : transmit(wire, bytes, size);
    if (sent < size && !wire->send_error) hold_back(wire, bytes + sent, size - sent);
    *done = size;
    return true;
}

static long control(BIO *bio, int command, long number, void *pointer) {
    return command == BIO_CTRL_FLUSH;
}

BIO_METHOD *edo__wire_method(void) {
    BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "edo stream");
    if (!method) return NULL;
    BIO_meth_set_read_ex(method, receive);
    BIO_meth_set_write_ex(method, take);
    BIO_meth_set_ctrl(method, control);
    return method;
}

void edo__wire_drop_backlog(struct edo__wire *wire) {
    free(EDO_STEAL(wire->backlog));
    wire->start = wire->end = 0;
}

int edo__wire_flush(struct edo__wire *wire) {
    if (!wire->backlog) return wire->send_error;
    wire->start += transmit(wire, wire->backlog + wire->start, wire->end - wire->start);
    if (wire->start < wire->end && !wire->send_error) return -EAGAIN;
    edo__wire_drop_backlog(wire);
    return wire->send_error;
}
