/* Stamps the lines of the trace and of edo_log with their time and their task. */
#include "runtime/task/trace.h"

#include "runtime/util/parse.h"

#include <edo/log.h>

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int edo__trace_level_named(const char *value) {
    static const char *const names[] = {"off", "info", "debug", "trace"};
    char word[8];
    char extra = 0;
    int fields = value ? sscanf(value, "%7s %c", word, &extra) : EOF;
    if (fields == EOF) return EDO__OFF;
    for (int level = 0; fields == 1 && level < (int)EDO__COUNT(names); level++) {
        if (strcasecmp(word, names[level]) == 0 || (word[0] == '0' + level && !word[1]))
            return level;
    }
    return -EINVAL;
}

int edo__trace_level_from_environment(void) {
    const char *value = secure_getenv("EDO_TRACE");
    int level = edo__trace_level_named(value);
    if (level < 0)
        edo__log("EDO_TRACE=\"%s\" is not a level: use off, info, debug or trace, or 0 to 3",
                 value);
    return level;
}

/* ---- Lines ---- */

static int stamp_run_time(char line[EDO__LINE_SIZE], const edo_runtime *runtime) {
    edo_duration elapsed = runtime->backend->trace_clock() - runtime->began;
    const edo_task *task = edo__self();
    char label[EDO__TASK_LABEL_SIZE];
    const char *place = runtime->simulator ? runtime->simulator->node_name(task) : NULL;
    return snprintf(line, EDO__LINE_SIZE,
                    "%4" PRId64 ".%09" PRId64 " %s%s%s: ", elapsed / EDO_SEC(1),
                    elapsed % EDO_SEC(1), place ? place : "", place ? " " : "",
                    task->id ? edo__task_label(task, label) : "edo");
}

EDO__INLINE char *put_digits(char *to, uint32_t number, int width, char after) {
#pragma GCC unroll 6
    for (int i = width - 1; i >= 0; i--, number /= 10) to[i] = (char)('0' + number % 10);
    to[width] = after;
    return to + width + 1;
}

/* gmtime_r() takes a lock that all threads share, and with strftime() costs as much as the write.
 * Here years begin in March, so that a leap day is a year's last, and count from the year 0. */
static char *put_date(char *to, uint32_t days_since_1970) {
    enum { DAYS_BEFORE_1970 = 719468, DAYS_IN_400_YEARS = 146097, DAYS_IN_4_YEARS = 1461 };
    uint32_t quarter_days = 4 * (days_since_1970 + DAYS_BEFORE_1970) + 3;
    uint32_t century = quarter_days / DAYS_IN_400_YEARS;
    uint32_t in_century = quarter_days % DAYS_IN_400_YEARS | 3;
    uint32_t year = 100 * century + in_century / DAYS_IN_4_YEARS;
    uint32_t fifths = 5 * (in_century % DAYS_IN_4_YEARS / 4) + 2;
    uint32_t month = fifths / 153; /* five months have 153 days */
    assert(month < 12);
    to = put_digits(to, year + (month >= 10), 4, '-');
    to = put_digits(to, (month + 2) % 12 + 1, 2, '-');
    return put_digits(to, fifths % 153 / 5 + 1, 2, 'T');
}

static int stamp_date(char line[EDO__LINE_SIZE], const edo_task *task) {
    int64_t now = edo_wall_clock();
    uint64_t microseconds = (uint64_t)EDO__MAX(now, 0) / 1000, seconds = microseconds / 1000000;
    uint32_t of_day = (uint32_t)(seconds % 86400);
    char *end = put_date(line, (uint32_t)(seconds / 86400));
    end = put_digits(end, of_day / 3600, 2, ':');
    end = put_digits(end, of_day / 60 % 60, 2, ':');
    end = put_digits(end, of_day % 60, 2, '.');
    end = put_digits(end, (uint32_t)(microseconds % 1000000), 6, 'Z');
    if (task->id) {
        *end++ = ' ';
        end += strlen(edo__task_label(task, end));
    }
    return (int)(stpcpy(end, ": ") - line);
}

EDO__PRINTF(3, 0)
static void trace(const edo_runtime *runtime, int level, const char *format, va_list arguments) {
    /* It may write to stderr. A program's signal handler may call edo_log() under any lock. */
    assert(level == EDO__OFF || edo__spin_locks_held() == 0);
    int saved_errno = errno;
    char line[EDO__LINE_SIZE];
    const struct edo__simulator_ops *simulator = runtime->simulator;
    int start = runtime->backend && (level || simulator) ? stamp_run_time(line, runtime)
                                                         : stamp_date(line, edo__self());
    errno = saved_errno; /* for %m */
    size_t length = edo__line_format(line, start, format, arguments);
    bool wanted = !simulator || simulator->record_line(level, line, line + start);
    if (level ? level <= runtime->print_level : wanted) edo__line_write(line, length);
    errno = saved_errno;
}

void edo__trace(const edo_runtime *runtime, int level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    trace(runtime, level, format, arguments);
    va_end(arguments);
}

void edo_log(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (format) trace(edo__self()->runtime, EDO__OFF, format, arguments);
    va_end(arguments);
}

size_t edo__printable_length(const unsigned char *text) {
    if (*text < 0x80) return *text >= ' ' && *text != 0x7f;
    if (*text < 0xc2 || *text > 0xf4 || (*text == 0xc2 && text[1] < 0xa0)) return 0;
    size_t length = 2 + (size_t)(*text >= 0xe0) + (size_t)(*text >= 0xf0);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
    }
    return length;
}

const char *edo__quoted_label(uint64_t id, const char *name, char buffer[EDO__QUOTED_LABEL_SIZE]) {
    char *end = edo__put_number(stpcpy(buffer, "task "), id);
    if (!*name) return buffer;
    end = stpcpy(end, " \"");
    for (const unsigned char *at = (const unsigned char *)name; *at;) {
        size_t length = edo__printable_length(at);
        if (*at == '"' || *at == '\\') *end++ = '\\';
        if (length == 0) end += sprintf(end, "\\x%02x", *at++);
        end = mempcpy(end, at, length);
        at += length;
    }
    stpcpy(end, "\"");
    return buffer;
}
