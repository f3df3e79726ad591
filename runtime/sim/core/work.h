/* Counts what a run does, as a measure of its CPU time that is the same on every machine. Nothing
 * that depends on the host, on real time or on the trace level may be counted. */
#ifndef EDO_RUNTIME_SIM_CORE_WORK_H
#define EDO_RUNTIME_SIM_CORE_WORK_H

#include "runtime/sim/core/plan.h"

enum edo__work {
    EDO__WORK_STEP,
    EDO__WORK_DRAW,
    EDO__WORK_CLOCK_READ,
    EDO__WORK_CALL,         /* a preemption point at a call or an atomic */
    EDO__WORK_ACCESS_POINT, /* one that stands for some hundred instrumented accesses */
    EDO__WORK_BLOCK,        /* of instrumented code, or a check site */
    EDO__WORK_WALKED,       /* an access that a stop is to come after, in several traps */
    EDO__WORK_STACK,        /* that is touched for the first time */
    EDO__WORK_NODE,
    EDO__WORK_THREAD,
    EDO__WORK_CONDITION,  /* that is checked between steps */
    EDO__WORK_POLLED,     /* a descriptor that poll or select looks at */
    EDO__WORK_UNWOUND,    /* a search of the stack for who opens a descriptor */
    EDO__WORK_ALLOCATION, /* that a node pays for, with its free */
    EDO__WORK_FRAME,      /* in a walk of the stack for an allocation */
    EDO__WORK_MAPPING,
    EDO__WORK_FAULT,   /* that strikes, and is recorded */
    EDO__WORK_BUGGIFY, /* a pass of a site, while faults are on */
    EDO__WORK_INODE,   /* that is made, with its name and its removal */
    EDO__WORK_LOADED,  /* a command's binary, or one of its libraries */
    EDO__WORK_COMMAND_BOOT,
    EDO__WORK_LINE,        /* of a node's output */
    EDO__WORK_BYTE_MOVED,  /* to or from a socket or a file */
    EDO__WORK_BYTE_STORED, /* in a file, besides that */
    EDO__WORK_BYTE_DRAWN,
    EDO__WORK_BYTE_SWAPPED,  /* of a node's variables */
    EDO__WORK_BYTE_SHADOWED, /* by the race check, for a call such as memcpy */
    EDO__WORK_KINDS,
};

extern __attribute__((visibility("hidden"))) uint64_t edo__work_done[EDO__WORK_KINDS];

#define EDO__COUNT_WORK(kind, amount) ((void)(edo__work_done[EDO__WORK_##kind] += (amount)))

void edo__work_begin(void);
void edo__work_end(void); /* sums it up in the verdict */

/* The nominal CPU time of a run, with its fork, however it ended. */
edo_duration edo__work_of(const struct edo__plan *plan, const struct edo__verdict *verdict);

#endif
