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

/* Takes the argument of a %d, %u, %ld, %lu, %zd or %zu, and gives the text's end. */
static char *put_integer(char *to, bool is_signed, bool is_long, va_list *arguments) {
    int64_t value = is_long     ? va_arg(*arguments, int64_t)
                    : is_signed ? va_arg(*arguments, int)
                                : (int64_t)va_arg(*arguments, unsigned);
    if (!is_signed || value >= 0) return edo__put_number(to, (uint64_t)value);
    *to = '-';
    return edo__put_number(to + 1, -(uint64_t)value);
}

/* vsnprintf() costs half as much as the write. This knows only plain strings and decimal integers,
 * and gives NULL for anything else, and when it comes near the limit. */
static char *format_plain(char *to, const char *limit, const char *format, va_list *arguments) {
    for (;;) {
        const char *next = strchrnul(format, '%');
        if (limit - to < next - format + EDO__NUMBER_SIZE) return NULL;
        to = mempcpy(to, format, (size_t)(next - format));
        if (!*next++) return to;
        bool is_long = *next == 'l' || *next == 'z';
        next += is_long;
        format = next + 1;
        if (*next == 'd' || *next == 'u') {
            to = put_integer(to, *next == 'd', is_long, arguments);
            continue;
        }
        const char *text = *next == 's' && !is_long ? va_arg(*arguments, const char *) : NULL;
        if (!text) return NULL;
        size_t length = strlen(text);
        if (length >= (size_t)(limit - to)) return NULL;
        to = mempcpy(to, text, length);
    }
}

size_t edo__line_format(char line[EDO__LINE_SIZE], int start, const char *format,
                        va_list arguments) {
    assert(start >= 0 && start < EDO__LINE_SIZE);
    va_list copy;
    va_copy(copy, arguments);
    char *end = format_plain(line + start, line + EDO__LINE_SIZE, format, &copy);
    va_end(copy);
    if (!end) {
        (void)vsnprintf(line + start, EDO__LINE_SIZE - (size_t)start, format, arguments);
        end = line + strlen(line);
    }
    while (end > line + start && (end[-1] == '\n' || end[-1] == '\r')) end--;
    *end = '\0';
    replace_controls(line, end);
    return (size_t)(end - line);
}

ssize_t (*edo__line_writer)(int descriptor, const void *data, size_t size) = edo__write_nosigpipe;

void edo__line_write(char line[EDO__LINE_SIZE], size_t length) {
    assert(length < EDO__LINE_SIZE);
    line[length++] = '\n';
    (void)edo__line_writer(STDERR_FILENO, line, length);
}

void edo__log(const char *format, ...) {
    int saved_errno = errno;
    char line[EDO__LINE_SIZE] = "edo: ";
    va_list arguments;
    va_start(arguments, format);
    size_t length = edo__line_format(line, (int)strlen(line), format, arguments);
    va_end(arguments);
    edo__line_write(line, length);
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
    char *end = to + 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10) end++;
    *end = '\0';
    for (char *digit = end; digit > to; number /= 10) *--digit = (char)('0' + number % 10);
    return end;
}
