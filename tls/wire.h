/* The BIO between OpenSSL and a transport. It never waits.
 *
 * It takes every write, and holds back what the transport does not, so OpenSSL is never left in the
 * middle of a record. It also keeps the transport's end and errors to itself, since OpenSSL would
 * give up both directions for the failure of one. */
#ifndef EDO_TLS_WIRE_H
#define EDO_TLS_WIRE_H

#include <edo/net.h>

#include <openssl/bio.h>

struct edo__wire {
    edo_stream *transport;
    int receive_error, send_error; /* the transport's end is -ECONNABORTED */
    int reads; /* since its user last set this to 0; after a few, OpenSSL is told to come back */
    char *backlog;
    size_t start, end;
};

BIO_METHOD *edo__wire_method(void); /* for a BIO whose data is a wire; NULL without memory */
/* 0 once nothing is held back, -EAGAIN, or the send_error. */
int edo__wire_flush(struct edo__wire *wire);
void edo__wire_drop_backlog(struct edo__wire *wire);

#endif
