/* Tells whether a file of the host's can run as a node's command, without running any of it. */
#ifndef EDO_RUNTIME_SIM_COMMAND_CHECK_H
#define EDO_RUNTIME_SIM_COMMAND_CHECK_H

#include <stddef.h>

/* Returns 0, or -ENOEXEC or the error from opening the file. `reason` then has one line that names
 * the file, and says what is wrong and what to do. */
int edo__command_check(const char *path, char *reason, size_t size);

/* The same for a library that a command needs. */
int edo__library_check(const char *path, char *reason, size_t size);

#endif
