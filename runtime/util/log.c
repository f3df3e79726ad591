/* Each line is written with one system call, so that the lines of several threads never mix. */
#include "runtime/util/log.h"

#include "runtime/util/descriptors.h"

#include <stdio.h>
#include <string.h>

/* A name or a path must not forge a line. */
static void replace_controls(char *text, const char *end) {
    typedef unsigned char bytes __attribute__((vector_size(16)));
    for (bytes some; end - text >= (ptrdiff_t)sizeof some; text += sizeof some) {
        memcpy(&some, text, sizeof some);
        bytes controls = (bytes)((some < ' ') | (some == 0x7f));
        some = (some & ~controls) | ('?' & controls);
        memcpy(text, &some, sizeof some);
    }
    for (; text < end; text++) {
        if ((unsigned char)*text < ' ' || *text == '\x7f') *text = '?';
    }
}

void edo__line_format(char line[EDO__LINE_SIZE], int start, const char *format, va_list arguments) {
    assert(start >= 0 && start < EDO__LINE_SIZE);
    (void)vsnprintf(line + start, EDO__LINE_SIZE - (size_t)start, format, arguments);
    char *end = line + strlen(line);
    while (end > line + start && (end[-1] == '\n' || end[-1] == '\r')) *--end = '\0';
    replace_controls(line, end);
}

void edo__line_write(char line[EDO__LINE_SIZE]) {
    size_t length = strlen(line);
    line[length++] = '\n';
    (void)edo__write_nosigpipe(STDERR_FILENO, line, length);
}

void edo__log(const char *format, ...) {
    int saved_errno = errno;
    char line[EDO__LINE_SIZE] = "edo: ";
    va_list arguments;
    va_start(arguments, format);
    edo__line_format(line, (int)strlen(line), format, arguments);
    va_end(arguments);
    edo__line_write(line);
    errno = saved_errno;
}

int edo__cannot(const char *action, int error) {
    edo__log("cannot %s: %s", action, strerror(-error));
    return error;
}

/* ---- Numbers as text ---- */

const char *edo__result_text(ssize_t result, char buffer[EDO__NUMBER_SIZE]) {
    const char *name = result < 0 ? strerrorname_np((int)-result) : NULL;
    if (name) return name;
    (void)snprintf(buffer, EDO__NUMBER_SIZE, "%zd", result);
    return buffer;
}

char *edo__put_number(char *to, uint64_t number) {
    char digits[EDO__NUMBER_SIZE] = {0};
    char *first = digits + sizeof digits - 1;
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    return stpcpy(to, first);
}
