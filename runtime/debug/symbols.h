/* Names for code addresses. */
#ifndef EDO_RUNTIME_DEBUG_SYMBOLS_H
#define EDO_RUNTIME_DEBUG_SYMBOLS_H

#include "runtime/util/base.h"

enum { EDO__MAX_INLINED = 16 };

/* The texts last as long as the process, or the library that holds the code. */
struct edo__location {
    const char *function; /* NULL without symbols */
    const char *file;     /* the source, or if line is 0 the program or library; may be NULL */
    int line;
    uintptr_t offset; /* in that program or library */
};

/* Gives the functions that address lies in, the innermost inlined one first, and returns how many:
 * at least one. The first call reads the program's debug information. */
size_t edo__symbolize(uintptr_t address, struct edo__location locations[EDO__MAX_INLINED]);

/* The program or library, the offset, and the exported function that contains the address if there
 * is one. It reads no file. */
struct edo__location edo__place_in_library(uintptr_t address);

/* Writes "function (file:line)", or without a line "function (program+offset)", where the offset
 * is for addr2line. Returns what snprintf() does. */
int edo__format_location(char *buffer, size_t size, const struct edo__location *location);

/* Whether it is in one of the simulator's wrappers of edo's calls, which backtraces leave out. */
bool edo__is_wrapper(const struct edo__location *location);

/* Whether it is in edo__task_run(), which calls a task's function. A backtrace ends before that. */
bool edo__is_task_entry(const struct edo__location *location);

#endif
