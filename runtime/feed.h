/* What a broadcast and a watch both are: the latest items of a numbered sequence, and readers that
 * each have a position in it. */
#ifndef EDO_RUNTIME_FEED_H
#define EDO_RUNTIME_FEED_H

#include "runtime/case.h"

#include <edo/broadcast.h>

struct edo__feed {
    edo__refs refs;  /* the senders' */
    edo__refs holds; /* on the memory: one for all senders, and one for each reader */
    struct edo__lock lock;
    bool closed;
    bool latest_only; /* a watch: it needs no reader, and a reader that lags is not told */
    int readers;
    uint64_t sent;
    size_t item_size, capacity;
    void (*retain)(void *item);
    void (*destroy)(void *item);
    struct edo__list waiters;
    char *items;
};

struct edo__reader {
    edo__refs refs;
    struct edo__feed *feed;
    uint64_t next, missed; /* under the feed's lock */
};

/* All of these check their arguments, and accept a NULL feed or reader. */
int edo__feed_new(struct edo__feed **out, size_t item_size, size_t capacity, bool latest_only,
                  const edo_share_options *options);
int edo__feed_send(struct edo__feed *feed, const void *item); /* returns the number of readers */
void edo__feed_close(struct edo__feed *feed);
struct edo__feed *edo__feed_ref(struct edo__feed *handle);
void edo__feed_unref(struct edo__feed *handle);

/* Copies the latest item. If there is a reader, it has now seen it. */
int edo__feed_latest(struct edo__feed *feed, struct edo__reader *reader, void *item);

int edo__reader_new(struct edo__reader **out, struct edo__feed *feed);
int edo__reader_recv(struct edo__reader *reader, void *item);
int edo__reader_try_recv(struct edo__reader *reader, void *item);
edo_case edo__reader_case(struct edo__reader *reader, void *item);
struct edo__reader *edo__reader_ref(struct edo__reader *handle);
void edo__reader_unref(struct edo__reader *handle);

#endif
