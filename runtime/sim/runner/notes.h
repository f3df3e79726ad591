/* Reading a run's chronicle. */
#ifndef EDO_RUNTIME_SIM_RUNNER_NOTES_H
#define EDO_RUNTIME_SIM_RUNNER_NOTES_H

#include "runtime/sim/chronicle.h"
#include "runtime/sim/spool.h"

struct edo__notes {
    struct edo__spool spool;
    struct edo__note note;
    const char *texts[EDO__NOTE_TEXTS]; /* until the next note; any may be NULL */
    char *room;
    size_t capacity;
};

/* notes starts zeroed, and may be begun again. */
static inline void edo__notes_begin(struct edo__notes *notes, int chronicle) {
    edo__spool_begin(&notes->spool, chronicle);
}

bool edo__notes_next(struct edo__notes *notes);

#endif
