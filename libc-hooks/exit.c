/* The hooks that end a process. On any node but the test's, they end only that node's process. */
#include "libc-hooks/hook.h"

#include "libc-hooks/threads.h"

#include <argp.h>
#include <err.h>
#include <error.h>
#include <stdlib.h>

static bool on_service_node(void) {
    return edo__hooks && edo__hooks->threads->boot();
}

HOOK(WEAK, void, exit, int status) {
    if (on_service_node()) edo__hooks->threads->exit(status, EDO__EXIT_ORDERLY);
    assert(!on_service_node()); /* a node never ends the real process */
    REAL(exit)(status);
}

HOOK(STRONG, void, _exit, int status) {
    if (on_service_node()) edo__hooks->threads->exit(status, EDO__EXIT_AT_ONCE);
    assert(!on_service_node()); /* a node never ends the real process */
    REAL(_exit)(status);
}

HOOK_ALIAS(WEAK, _Exit, _exit);

static int raw_exit_group(int status) {
    edo__hook__exit(status);
    __builtin_unreachable();
}
SYSCALL_AS(exit_group, int, raw_exit_group)

HOOK(WEAK, void, quick_exit, int status) {
    if (on_service_node()) edo__hooks->threads->exit(status, EDO__EXIT_QUICKLY);
    assert(!on_service_node()); /* a node never ends the real process */
    REAL(quick_exit)(status);
}

/* ---- Handlers ---- */

HOOK(WEAK, int, __cxa_at_quick_exit, void (*fn)(void *), void *library) {
    if (!on_service_node()) return REAL(__cxa_at_quick_exit)(fn, library);
    edo__hooks->threads->at_quick_exit((struct edo__exit_handler){.fn = fn});
    return 0;
}

/* A library's atexit comes here, and so do the destructors of C++'s static objects. What all nodes
 * share, such as OpenSSL, must stay up until the real process ends. */
HOOK(STRONG, int, __cxa_atexit, void (*fn)(void *), void *arg, void *library) {
    UNHOOKED_FOR_SANITIZERS();
    const struct edo__thread_hooks *threads = on_service_node() ? edo__hooks->threads : NULL;
    if (!threads || !(threads->is_per_node(library) || threads->is_per_node(arg)))
        return REAL(__cxa_atexit)(fn, arg, library);
    threads->at_exit((struct edo__exit_handler){.fn = fn, .arg = arg});
    return 0;
}

static void call_without_argument(void *fn) {
    ((void (*)(void))fn)();
}

/* Only the program's own calls come here: libc links a copy of its atexit into each library. */
HOOK(STRONG, int, atexit, void (*fn)(void)) {
    UNHOOKED_FOR_SANITIZERS();
    if (!on_service_node()) return edo__hook___cxa_atexit(call_without_argument, (void *)fn, NULL);
    edo__hooks->threads->at_exit(
        (struct edo__exit_handler){.fn = call_without_argument, .arg = (void *)fn});
    return 0;
}

HOOK(STRONG, int, on_exit, void (*fn)(int, void *), void *arg) {
    if (!on_service_node()) return REAL(on_exit)(fn, arg);
    edo__hooks->threads->at_exit((struct edo__exit_handler){.with_status = fn, .arg = arg});
    return 0;
}

/* ---- Those that complain and then exit, which inside glibc would pass no hook ---- */

/* NOLINTBEGIN(concurrency-mt-unsafe) */

/* `err` and `error` are also common names for a library's own functions, whose calls come here.
 * Those get the arguments that travel in general registers. */
#define AS_NAMESAKE(name) ((long (*)(long, ...))(void (*)(void))REAL(name))

__attribute__((format(printf, 2, 0)))
HOOK(WEAK, void, verr, int status, const char *format, va_list rest) {
    vwarn(format, rest);
    edo__hook_exit(status);
}

__attribute__((format(printf, 2, 0)))
HOOK(WEAK, void, verrx, int status, const char *format, va_list rest) {
    vwarnx(format, rest);
    edo__hook_exit(status);
}

__attribute__((format(printf, 2, 3))) HOOK(WEAK, void, errx, int status, const char *format, ...) {
    va_list rest;
    va_start(rest, format);
    edo__hook_verrx(status, format, rest);
    va_end(rest);
}

__attribute__((format(printf, 2, 3), no_sanitize_address))
HOOK(WEAK, long, err, long status, const char *format, ...) {
    va_list rest;
    va_start(rest, format);
    if (!edo__hooks_library_defines("err")) edo__hook_verr((int)status, format, rest);
    long c = va_arg(rest, long), d = va_arg(rest, long), e = va_arg(rest, long),
         f = va_arg(rest, long);
    va_end(rest);
    return AS_NAMESAKE(err)(status, format, c, d, e, f);
}

static void free_text(char **text) {
    free(*text);
}

/* Declares the hook's formatted message, for a function that has no form with a va_list. It is
 * NULL if there is no format or no memory. */
#define MESSAGE(text)                                                  \
    __attribute__((cleanup(free_text))) char *(text) = NULL;           \
    va_list rest;                                                      \
    va_start(rest, format);                                            \
    if (format && vasprintf(&(text), format, rest) < 0) (text) = NULL; \
    va_end(rest)

__attribute__((format(printf, 3, 4), no_sanitize_address))
HOOK(WEAK, long, error, long status, long number, const char *format, ...) {
    if (edo__hooks_library_defines("error")) {
        va_list more;
        va_start(more, format);
        long d = va_arg(more, long), e = va_arg(more, long), f = va_arg(more, long);
        va_end(more);
        return AS_NAMESAKE(error)(status, number, format, d, e, f);
    }
    {
        MESSAGE(text);
        REAL(error)(0, number, "%s", text ? text : format);
    }
    if ((int)status) edo__hook_exit((int)status);
    return 0;
}

/* glibc neither prints nor exits for a repeat that error_one_per_line suppresses. */
__attribute__((format(printf, 5, 6)))
HOOK(WEAK, void, error_at_line, int status, int number, const char *file, unsigned line,
     const char *format, ...) {
    unsigned printed = error_message_count;
    {
        MESSAGE(text);
        REAL(error_at_line)(0, number, file, line, "%s", text ? text : format);
    }
    if (status && error_message_count != printed) edo__hook_exit(status);
}

static bool argp_may_exit(const struct argp_state *state, const FILE *stream) {
    return stream && !(state && state->flags & (ARGP_NO_ERRS | ARGP_NO_EXIT));
}

__attribute__((format(printf, 4, 5))) HOOK(WEAK, void, argp_failure, const struct argp_state *state,
                                           int status, int number, const char *format, ...) {
    {
        MESSAGE(text);
        REAL(argp_failure)(state, 0, number, format ? "%s" : NULL, text ? text : format);
    }
    if (status && argp_may_exit(state, state ? state->err_stream : stderr)) edo__hook_exit(status);
}

HOOK(WEAK, void, argp_state_help, const struct argp_state *state, FILE *stream, unsigned flags) {
    const unsigned exits = ARGP_HELP_EXIT_ERR | ARGP_HELP_EXIT_OK;
    REAL(argp_state_help)(state, stream, flags & ~exits);
    if (flags & exits && argp_may_exit(state, stream))
        edo__hook_exit(flags & ARGP_HELP_EXIT_ERR ? argp_err_exit_status : 0);
}

HOOK(WEAK, void, argp_usage, const struct argp_state *state) {
    edo__hook_argp_state_help(state, stderr, ARGP_HELP_STD_USAGE);
}

__attribute__((format(printf, 2, 3)))
HOOK(WEAK, void, argp_error, const struct argp_state *state, const char *format, ...) {
    {
        MESSAGE(text);
        REAL(argp_failure)(state, 0, 0, "%s", text ? text : format);
    }
    edo__hook_argp_state_help(state, state ? state->err_stream : stderr, ARGP_HELP_STD_ERR);
}

/* NOLINTEND(concurrency-mt-unsafe) */

HOOK_FILE(exit, exit);
