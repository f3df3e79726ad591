/* What the race check keeps for each handle that the program uses.
 *
 * A use of a handle reads its first byte, and the program's last unref writes that byte. Only
 * references that the program can rely on are counted, so a report does not depend on how long edo
 * keeps one of its own. */
#ifndef EDO_RUNTIME_SIM_CALLS_RECORD_H
#define EDO_RUNTIME_SIM_CALLS_RECORD_H

#include "runtime/sim/calls/wrapper.h"
#include "runtime/sim/core/table.h"

struct edo__record {
    struct edo__entry by_handle;
    struct edo__list link; /* in all records */
    const void *handle;    /* NULL once the program has no reference to it */
    size_t refs;           /* 0 if they are not counted, as for a handle from before the run */
    size_t pins;           /* calls under way and holders, for which the record lasts */
    struct edo__record *held[3];
    struct edo__list messages;
    bool closed;

    /* The addresses of these are the names that are released and acquired. */
    struct {
        char unrefs, close;
        char own, second; /* for the kind of handle to use */
    } names;

    union {
        struct { /* how many sends and receives have taken effect */
            uint64_t sends, receives;
            size_t capacity, item_size;
            bool counting;
        } chan;
        struct {
            void (*retain)(void *item); /* the program's, while a wrapper is in its place */
            size_t readers;             /* calls under way */
        } ring;
        edo_view view;  /* that a reader has last given */
        bool locked;    /* a file */
        uint64_t woken; /* how many waiters a notify has served */
    };
};

/* Finds or makes the record of a handle that is alive, and pins it. */
struct edo__record *edo__record_pin(const void *handle);
void edo__record_unpin(struct edo__record *record);
struct edo__record *edo__record_find(const void *handle); /* or NULL */

/* Replaces any record of an earlier handle at that address. It has one reference. */
struct edo__record *edo__record_new(const void *handle);
void edo__record_hold(struct edo__record *holder, struct edo__record *held);
/* The effect's call drops one of the program's references. */
void edo__record_unref(struct edo__record *record, const struct edo__effect *effect);

/* Orders the running task after the close of the handle, and of those that it is built on. */
void edo__acquire_close(const struct edo__record *record);

/* ---- Messages: order that travels with one item, or one member of a JoinSet ---- */

struct edo__message {
    struct edo__entry entry;
    struct edo__list link; /* in its record's */
    const struct edo__record *record;
    uint64_t number;
    /* It owns whichever of these it has. */
    struct edo__vector_clock *clock;
    edo_task *task;
};

struct edo__message *edo__message_new(struct edo__record *record, uint64_t number);
struct edo__message *edo__message_find(const struct edo__record *record, uint64_t number);
/* These two accept NULL. */
void edo__message_acquire(const struct edo__message *message);
void edo__message_free(struct edo__message *message);
void edo__messages_free(struct edo__record *record);

void edo__records_begin(void);
void edo__records_end(void);

#endif
