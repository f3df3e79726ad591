/* One breakpoint, written into this process's own code. */
#ifndef EDO_RUNTIME_SIM_CORE_BREAKPOINT_H
#define EDO_RUNTIME_SIM_CORE_BREAKPOINT_H

#include "runtime/util/base.h"

/* 0, -EEXIST if a debugger has one there, or mprotect's error. */
int edo__breakpoint_set(char *address);

/* Gives where it was, or NULL. */
char *edo__breakpoint_clear(void);

extern char *edo__breakpoint_address; /* or NULL; gdb reads it too */

/* Makes the code read-only again. */
void edo__breakpoints_end(void);

#endif
