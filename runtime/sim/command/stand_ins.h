/* What a command gets in place of the parts of glibc that would speak of the real process, and in
 * place of jemalloc. */
#ifndef EDO_RUNTIME_SIM_COMMAND_STAND_INS_H
#define EDO_RUNTIME_SIM_COMMAND_STAND_INS_H

#include "runtime/sim/command/image.h"

struct edo__stand_in {
    const char *name;
    void *address;
};

/* Each gives the address of a function or a variable, or NULL. */
void *edo__stand_in_among(const struct edo__stand_in *list, const char *name); /* ended by {0} */
void *edo__stand_in_for_libc(struct edo__image *image, const char *name);

/* ---- allocator.c ---- */

void *edo__stand_in_for_jemalloc(const char *name);
size_t edo__size_asked_for(void *block);
/* Whether it is one of the functions that no library of a command may replace. */
bool edo__is_malloc_or_kin(const char *name);

/* ---- plug_ins.c ---- */

extern const struct edo__stand_in edo__plug_in_calls[];

/* ---- streams.c ---- */

extern const struct edo__stand_in edo__stream_calls[];
int edo__own_streams_flush(void); /* as fflush */

/* ---- users.c ---- */

extern const struct edo__stand_in edo__user_calls[];
/* For the lookups that have no stand-in: glibc is to read the host's files, and ask no daemon. It
 * cannot be undone. */
void edo__keep_tables_in_files(void);

#endif
