/* The hooks for syslog. glibc's would connect to the host's daemon, which writes to its disk. */
#include "libc-hooks/descriptors.h"
#include "libc-hooks/hook.h"

#include <stdarg.h>
#include <string.h>
#include <syslog.h>

enum { LONGEST_MESSAGE = 1024 };

HOOK(WEAK, void, openlog, const char *name, int options, int facility) {
    if (!edo__io_is_simulated()) REAL(openlog)(name, options, facility);
}

HOOK(WEAK, void, closelog, void) {
    if (!edo__io_is_simulated()) REAL(closelog)();
}

__attribute__((format(printf, 2, 0))) static void add_to_log(int priority, const char *format,
                                                             va_list rest) {
    if (!(setlogmask(0) & LOG_MASK(LOG_PRI(priority)))) return;
    char text[LONGEST_MESSAGE];
    if (vsnprintf(text, sizeof text, format, rest) < 0) return;
    size_t length = strlen(text);
    if (length > 0 && text[length - 1] == '\n') text[length - 1] = '\0';
    edo__hooks->system_log(text);
}

__attribute__((format(printf, 2, 0)))
HOOK(WEAK, void, vsyslog, int priority, const char *format, va_list rest) {
    if (edo__io_is_simulated())
        add_to_log(priority, format, rest);
    else
        REAL(vsyslog)(priority, format, rest);
}

__attribute__((format(printf, 3, 0)))
HOOK(WEAK, void, __vsyslog_chk, int priority, int level, const char *format, va_list rest) {
    if (edo__io_is_simulated())
        add_to_log(priority, format, rest);
    else
        REAL(__vsyslog_chk)(priority, level, format, rest);
}

__attribute__((format(printf, 2, 3)))
HOOK(WEAK, void, syslog, int priority, const char *format, ...) {
    UNHOOKED_FOR_SANITIZERS();
    va_list rest;
    va_start(rest, format);
    edo__hook_vsyslog(priority, format, rest);
    va_end(rest);
}

__attribute__((format(printf, 3, 4)))
HOOK(WEAK, void, __syslog_chk, int priority, int level, const char *format, ...) {
    va_list rest;
    va_start(rest, format);
    edo__hook___vsyslog_chk(priority, level, format, rest);
    va_end(rest);
}

HOOK_FILE(system_log, syslog);
