/* edo's own messages on stderr. They need no run and no task. */
#ifndef EDO_RUNTIME_UTIL_LOG_H
#define EDO_RUNTIME_UTIL_LOG_H

#include "runtime/util/base.h"

#include <stdarg.h>

enum { EDO__LINE_SIZE = 1024 };

/* Formats the text into line from `start` on, and replaces the whole line's control characters.
 * Gives its length. */
EDO__PRINTF(3, 0)
size_t edo__line_format(char line[EDO__LINE_SIZE], int start, const char *format,
                        va_list arguments);
/* Writes those lines. The simulator has its own, since a node's stderr is not the real one. */
extern ssize_t (*edo__line_writer)(int descriptor, const void *data, size_t size);
/* Adds a newline, and writes the line to stderr. */
void edo__line_write(char line[EDO__LINE_SIZE], size_t length);

/* Writes "edo: " and the text as one line, at any level. */
EDO__PRINTF(1, 2) __attribute__((cold)) void edo__log(const char *format, ...);
/* Logs "cannot ACTION: " and the text of a negative errno, which it returns. */
__attribute__((cold)) int edo__cannot(const char *action, int error);

/* A result in words: the number, or an error's name. Use it only as an argument of EDO__TRACE. */
enum { EDO__NUMBER_SIZE = 24 };
const char *edo__result_text(ssize_t result, char buffer[EDO__NUMBER_SIZE]);
#define EDO__RESULT(result) edo__result_text(result, (char[EDO__NUMBER_SIZE]){0})

/* Like stpcpy for a decimal number; safe in a signal handler. */
char *edo__put_number(char *to, uint64_t number);

#endif
