/* The text of dumps and warnings: whole lines on a descriptor, backtraces and tasks' names. */
#ifndef EDO_RUNTIME_PRINTER_H
#define EDO_RUNTIME_PRINTER_H

#include "runtime/runtime.h"
#include "runtime/unwind.h"

enum { EDO__LONGEST_LINE = 4096 }; /* what a pipe with any room takes at once */

/* Starts zeroed, but for the runtime and the descriptor. After an error it writes no more. */
struct edo__printer {
    edo_runtime *runtime;
    int descriptor, error;
    size_t used;
    char text[16 * EDO__LONGEST_LINE];
};

EDO__PRINTF(2, 3) void edo__print_line(struct edo__printer *printer, const char *format, ...);
void edo__print_backtrace(struct edo__printer *printer, const struct edo__backtrace *backtrace);
void edo__printer_flush(struct edo__printer *printer);

/* As edo__task_label(), with escapes for what could forge a line or drive a terminal. */
enum { EDO__QUOTED_LABEL_SIZE = 4 * EDO_MAX_NAME + 32 };
const char *edo__quoted_label(uint64_t id, const char *name, char buffer[EDO__QUOTED_LABEL_SIZE]);

#endif
