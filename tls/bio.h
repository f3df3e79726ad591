/* The BIO between OpenSSL and a transport. It never waits.
 *
 * OpenSSL reads and writes a record at a time, and the transport gets fewer and larger calls: reads
 * are served from `input`, and writes gather in `output` until a flush. Every write is accepted, so
 * OpenSSL is never left in the middle of a record. The BIO also hides the transport's end and
 * errors from OpenSSL, which would give up both directions for the failure of one. */
#ifndef EDO_TLS_BIO_H
#define EDO_TLS_BIO_H

#include <edo/net.h>

#include <openssl/bio.h>

/* It has memory only while it has bytes, which lie from start to end. */
struct edo__tls_buffer {
    char *bytes;
    size_t start, end, capacity;
};

struct edo__tls_bio {
    edo_stream *transport;
    int receive_error, send_error; /* the transport's end is -ECONNABORTED */
    int reads; /* of the transport, since its user last set this to 0; they are limited */
    struct edo__tls_buffer input, output;
};

BIO_METHOD *
edo__tls_bio_method(void); /* for a BIO whose data is this struct; NULL without memory */
/* Reads the transport unless there is input. Gives whether there is some now. */
bool edo__tls_bio_fill(struct edo__tls_bio *bio);
/* Makes room for so many more bytes of output, which must follow, or sets the send_error. */
void edo__tls_bio_reserve(struct edo__tls_bio *bio, size_t size);
/* 0 once no output is left, -EAGAIN, or the send_error. */
int edo__tls_bio_flush(struct edo__tls_bio *bio);
void edo__tls_bio_clear(struct edo__tls_bio *bio);

#endif
