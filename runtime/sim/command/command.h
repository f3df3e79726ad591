/* Runs a binary of the host's as a node's process. */
#ifndef EDO_RUNTIME_SIM_COMMAND_COMMAND_H
#define EDO_RUNTIME_SIM_COMMAND_COMMAND_H

#include "runtime/sim/core/subsystem.h"
#include "runtime/sim/posix/recursive_lock.h"

struct edo__object;

extern struct edo__subsystem edo__command_subsystem;

/* ---- For the stand-ins, which a command's code calls ---- */

struct edo__boot {
    struct edo__image *image;
    char **argv;
    struct edo__user_entries *user_entries; /* NULL until it looks one up */
    struct edo__own_stream *streams;        /* the newest first */
    struct edo__recursive_lock streams_lock, loader_lock;
    bool has_openssl; /* whose random bytes now come from the seed */
};

struct edo__boot *edo__running_command(void);
void edo__command_construct(struct edo__object *object);
/* In place of __libc_start_main. */
_Noreturn void edo__command_takes_main(int (*main)(int argc, char **argv, char **environment));

#endif
