/* Finds a command's binary and its libraries among the host's files. */
#ifndef EDO_RUNTIME_SIM_COMMAND_SEARCH_H
#define EDO_RUNTIME_SIM_COMMAND_SEARCH_H

#include "runtime/sim/command/object.h"

#include <limits.h>

/* As execvp would, in `folders`, which are as in PATH. A name with a slash is taken as it is. */
bool edo__find_program(const char *name, const char *folders, char path[PATH_MAX]);

struct edo__library_search {
    const struct edo__object *needer, *binary;
    const char *folders; /* the command's LD_LIBRARY_PATH, or NULL */
};

/* In ld.so's order. Returns a descriptor, or -1. */
int edo__open_library(const char *name, const struct edo__library_search *search,
                      char path[PATH_MAX]);

#endif
