/* Formats trace and log lines, and writes each with one system call so that they never mix. */
#include "runtime/trace.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_SIZE = 1024 };

int edo__trace_level_from_environment(void) {
    static const char *const names[] = {"off", "info", "debug", "trace"};
    const char *value = getenv("EDO_TRACE");
    char word[8];
    char extra = 0;
    int fields = value ? sscanf(value, "%7s %c", word, &extra) : EOF;
    if (fields == EOF) return EDO__OFF;
    for (int level = 0; fields == 1 && level < (int)EDO__COUNT(names); level++) {
        if (strcasecmp(word, names[level]) == 0 || (word[0] == '0' + level && !word[1]))
            return level;
    }
    edo__log("EDO_TRACE=\"%s\" is not a level: use off, info, debug or trace, or 0 to 3", value);
    return -EINVAL;
}

EDO__PRINTF(3, 0)
static void finish_line(char line[LINE_SIZE], int start, const char *format, va_list arguments) {
    int saved_errno = errno;
    (void)vsnprintf(line + start, LINE_SIZE - (size_t)start, format, arguments);
    size_t length = 0;
    for (; line[length]; length++) { /* a name or a path must not forge a line */
        if ((unsigned char)line[length] < ' ' || line[length] == '\x7f') line[length] = '?';
    }
    line[length++] = '\n';
    (void)TEMP_FAILURE_RETRY(write(STDERR_FILENO, line, length));
    errno = saved_errno;
}

void edo__trace(const edo_runtime *runtime, const char *format, ...) {
    edo_duration elapsed = runtime->backend->stamp() - runtime->began;
    const edo_task *task = edo__self();
    char label[EDO__TASK_LABEL_SIZE];
    char line[LINE_SIZE];
    const char *place = runtime->backend->place ? runtime->backend->place(task) : NULL;
    int start =
        snprintf(line, sizeof line, "%4" PRId64 ".%09" PRId64 " %s%s%s: ", elapsed / EDO_SEC(1),
                 elapsed % EDO_SEC(1), place ? place : "", place ? " " : "",
                 task->id ? edo__task_label(task, label) : "edo");
    va_list arguments;
    va_start(arguments, format);
    finish_line(line, start, format, arguments);
    va_end(arguments);
}

void edo__log(const char *format, ...) {
    char line[LINE_SIZE] = "edo: ";
    va_list arguments;
    va_start(arguments, format);
    finish_line(line, (int)strlen(line), format, arguments);
    va_end(arguments);
}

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
