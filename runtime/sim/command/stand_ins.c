/* The start of a program, its thread-locals, its crashes and libc's variables.
 *
 * A binary has its own copy of each variable of libc's that it names, such as optarg, and ld.so
 * would make libc use that. Here libc goes on with the process's. So the two are made equal around
 * each call that reads or writes one. */
#include "runtime/sim/command/stand_ins.h"

#include "runtime/sim/command/command.h"

#include <getopt.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* ---- Copied variables ---- */

/* Each node has its own value of these, so the binary's may replace it. */
static bool is_nodes_own(const void *variable) {
    return variable == (void *)&environ || variable == (void *)&optarg || variable == &optind ||
           variable == &opterr || variable == &optopt;
}

static bool is_time_zones(const void *variable) {
    return variable == (void *)tzname || variable == &timezone || variable == &daylight;
}

static void reconcile(void) {
    const struct edo__image *image = edo__running_command()->image;
    for (struct edo__copy *copy = image->copies; copy < image->copies + image->copy_count; copy++) {
        if (!copy->is_shared) continue;
        if (is_time_zones(copy->original)) memcpy(copy->own, copy->original, copy->size);
        if (!is_nodes_own(copy->original)) continue;
        assert(copy->size <= sizeof copy->agreed);
        if (memcmp(copy->own, &copy->agreed, copy->size) != 0)
            memcpy(copy->original, copy->own, copy->size);
        memcpy(copy->own, copy->original, copy->size);
        memcpy(&copy->agreed, copy->own, copy->size);
    }
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __posix_getopt(int argc, char *const *argv, const char *options);

#define EACH_RECONCILED(action)                                                                  \
    action(getopt) action(__posix_getopt) action(getopt_long) action(getopt_long_only)           \
        action(secure_getenv) action(setenv) action(unsetenv) action(putenv) action(clearenv)    \
            action(setlocale) action(tzset) action(localtime) action(localtime_r) action(mktime) \
                action(ctime) action(ctime_r) action(strftime)

/* All of them take at most five arguments, and return their result, in general registers. */
static long call_reconciled(void (*function)(void), long a, long b, long c, long d, long e) {
    reconcile();
    long result = ((long (*)(long, long, long, long, long))function)(a, b, c, d, e);
    reconcile();
    return result;
}

#define DEFINE(name)                                                        \
    static long reconciled_##name(long a, long b, long c, long d, long e) { \
        void (*volatile function)(void) = (void (*)(void))(name);           \
        return call_reconciled(function, a, b, c, d, e);                    \
    }
EACH_RECONCILED(DEFINE)

/* ---- Handlers of crashes ----
 *
 * They would be set on the host, take every node's crashes and hide their causes. */

static bool is_crash(int number) {
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGTRAP || number == SIGABRT;
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old) {
    if (!is_crash(number)) return sigaction(number, action, old);
    if (old) *old = (struct sigaction){.sa_handler = SIG_DFL};
    return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler) {
    return is_crash(number) ? SIG_DFL : signal(number, handler);
}

static sighandler_t set_one_shot_handler(int number, sighandler_t handler) {
    return is_crash(number) ? SIG_DFL : __sysv_signal(number, handler);
}

/* ---- The rest ---- */

/* relocate.c says what a module's number is. */
static void *thread_local_at(const intptr_t module_and_offset[2]) {
    return (char *)__builtin_thread_pointer() + module_and_offset[0] + module_and_offset[1];
}

/* A command cannot fork, and its handlers must not run when the test does. */
static int ignore_fork_handlers(void) {
    return 0;
}

#define LIST(name) {#name, (void *)reconciled_##name},
static const struct edo__stand_in functions[] = {
    {"__libc_start_main", (void *)edo__command_takes_main},
    {"getenv", (void *)reconciled_secure_getenv},
    {"__tls_get_addr", (void *)thread_local_at},
    {"__register_atfork", (void *)ignore_fork_handlers},
    {"pthread_atfork", (void *)ignore_fork_handlers},
    {"sigaction", (void *)set_action},
    {"signal", (void *)set_handler},
    {"__sysv_signal", (void *)set_one_shot_handler},
    {"malloc_usable_size", (void *)edo__size_asked_for},
    EACH_RECONCILED(LIST){0},
};

void *edo__stand_in_among(const struct edo__stand_in *list, const char *name) {
    while (list->name && (*list->name != *name || strcmp(list->name, name) != 0)) list++;
    return list->address;
}

void *edo__stand_in_for_libc(struct edo__image *image, const char *name) {
    const struct edo__stand_in variables[] = {
        {"program_invocation_name", (void *)&image->invocation_name},
        {"__progname_full", (void *)&image->invocation_name},
        {"program_invocation_short_name", (void *)&image->short_name},
        {"__progname", (void *)&image->short_name},
        {0},
    };
    void *found = edo__stand_in_among(functions, name);
    if (!found) found = edo__stand_in_among(edo__plug_in_calls, name);
    if (!found) found = edo__stand_in_among(edo__stream_calls, name);
    if (!found) found = edo__stand_in_among(edo__user_calls, name);
    return found ? found : edo__stand_in_among(variables, name);
}
