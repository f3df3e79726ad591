/* What all workers must know about a descriptor's number, since any thread may close it and the
 * kernel then gives the number to another file.
 *
 * The table has a fixed size, and numbers past it share entries with lower ones. That only makes a
 * worker register a descriptor again. Most accesses are relaxed: the kernel orders a close before
 * the number's next use, and a handle's lock orders the rest. */
#ifndef EDO_RUNTIME_REAL_DESCRIPTOR_H
#define EDO_RUNTIME_REAL_DESCRIPTOR_H

#include "runtime/util/base.h"

enum { EDO__DESCRIPTORS = 1 << 16 };

/* A short read drains the last two. On others it may stop at a boundary: a terminal has one after
 * each line, and a Unix socket after bytes that came with descriptors. */
enum edo__file_type {
    EDO__ANY_FILE,
    EDO__WATCHED,    /* any file that one poller has borrowed, and that no handle has had since */
    EDO__TCP_SOCKET, /* that edo made and has not lent, or a listener */
    EDO__OWN_PIPE,   /* edo made it and has not lent it, so it has O_NONBLOCK */
};

extern struct edo__descriptor {
    _Atomic uint32_t generation; /* moves on whenever the number may come to mean another file */
    _Atomic uint32_t pollers;    /* the program may close it before these have let go */
    _Atomic uint8_t type;
} edo__descriptors[EDO__DESCRIPTORS];

static inline struct edo__descriptor *edo__descriptor(int number) {
    assert(number >= 0);
    return &edo__descriptors[number % EDO__DESCRIPTORS];
}

static inline enum edo__file_type edo__type_of(int number) {
    if (number >= EDO__DESCRIPTORS) return EDO__ANY_FILE;
    return atomic_load_explicit(&edo__descriptor(number)->type, memory_order_relaxed);
}

/* Gives the number, which may be an error. */
static inline int edo__set_type(int number, enum edo__file_type type) {
    if (number >= 0 && number < EDO__DESCRIPTORS)
        atomic_store_explicit(&edo__descriptor(number)->type, (uint8_t)type, memory_order_relaxed);
    return number;
}

/* Acquire: whoever finds none also sees the generation that the last one left. */
static inline bool edo__has_pollers(int number) {
    return atomic_load_explicit(&edo__descriptor(number)->pollers, memory_order_acquire) > 0;
}

static inline void edo__forget_descriptor(int number) {
    edo__set_type(number, EDO__ANY_FILE);
    atomic_fetch_add_explicit(&edo__descriptor(number)->generation, 1, memory_order_relaxed);
}

#endif
