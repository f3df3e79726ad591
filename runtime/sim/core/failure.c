/* Writes why, where and when a run failed into its verdict. */
#include "runtime/sim/core/failure.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/blocking.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/scheduler.h"
#include "runtime/util/sanitizers.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
EDO__OPTIONAL void _assert_true(void); /* cmocka's */
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static const int fatal_signals[] = {SIGSEGV, SIGBUS,  SIGILL, SIGFPE,
                                    SIGABRT, SIGTRAP, SIGSYS, EDO__WATCHDOG_SIGNAL};
static bool installed[EDO__COUNT(fatal_signals)];

/* Makes a failed cmocka assertion abort, where it would jump out of its task's stack. */
#define CMOCKA_ABORT "CMOCKA_TEST_ABORT"
static bool set_cmocka_abort;

const char *edo__seconds_text(edo_duration duration, char buffer[EDO__NUMBER_SIZE]) {
    uint64_t size = duration < 0 ? -(uint64_t)duration : (uint64_t)duration;
    (void)snprintf(buffer, EDO__NUMBER_SIZE, "%s%" PRIu64 ".%09" PRIu64, duration < 0 ? "-" : "",
                   size / EDO_SEC(1), size % EDO_SEC(1));
    return buffer;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *caller) {
    struct edo__failure *failure = &edo__world.verdict->failure;
    int interrupted = 0;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const char *address = (const char *)_Unwind_GetIPInfo(context, &interrupted);
    if (!address || failure->frame_count == EDO__MAX_FRAMES) return _URC_END_OF_STACK;
    if (interrupted || address == caller) failure->frame_count = 0;
    failure->frames[failure->frame_count++] = interrupted ? address : address - 1;
    return _URC_NO_REASON;
}

static void describe_context(struct edo__failure *failure) {
    const struct edo__sim_task *sim_task = edo__world.sim_task;
    failure->elapsed = edo__world.now - EDO_SIM_BOOT;
    if (!sim_task) return;
    edo__task_label(sim_task->domain_member.task, failure->task);
    stpcpy(failure->node, sim_task->node->name);
}

/* Crashes and escapes at different places are different failures, though their texts are the same.
 * So failure->place is a hash of the innermost `depth` frames that lie in the program, its own
 * libraries or a command. */
static void hash_location(struct edo__failure *failure, unsigned depth) {
    for (size_t i = 0; i < failure->frame_count && depth > 0; i++) {
        const char *address = failure->frames[i];
        Dl_info library;
        struct edo__segment segment = {.base = __ehdr_start};
        if (edo__is_in_executable(address) ||
            (edo__is_program_code(address) && edo__find_segment(address, &segment)))
            failure->place =
                edo__mix(failure->place + depth--, (uint64_t)(address - segment.base)) >> 16;
        else if (_assert_true && dladdr(address, &library) && strstr(library.dli_fname, "cmocka"))
            stpcpy(failure->cause, "a cmocka assertion failed");
    }
}

static void on_damaged_stack(int number) {
    edo__world.plan->failed(edo__world.plan);
}

/* A fault in the unwinder reports the verdict with the frames found so far. The caller may be a
 * handler of SIGSEGV, which has that signal blocked. */
static void walk_stack(const void *caller) {
    struct sigaction ours = {.sa_handler = on_damaged_stack, .sa_flags = SA_ONSTACK};
    struct sigaction before;
    sigset_t fault;
    sigemptyset(&fault);
    sigaddset(&fault, SIGSEGV);
    sigaction(SIGSEGV, &ours, &before);
    pthread_sigmask(SIG_UNBLOCK, &fault, NULL);
    _Unwind_Backtrace(add_frame, (void *)caller);
    sigaction(SIGSEGV, &before, NULL);
}

/* A test that fails just after it has read a node's usage wants to know what that consists of. */
static void describe_resources(struct edo__failure *failure) {
    bool by_test = failure->outcome == EDO_SIM_CHECK || failure->outcome == EDO_SIM_RESULT;
    const edo_node *asked =
        by_test && edo__world.asked_at == edo__world.now ? edo__world.asked_about : NULL;
    edo__descriptors_describe(failure, asked);
    if (asked) edo__account_describe(asked);
}

/* The caller has already written failure.cause. */
static void record(const void *caller, edo_sim_outcome outcome) {
    edo__hooks = NULL;
    struct edo__verdict *verdict = edo__world.verdict;
    verdict->failure.outcome = outcome;
    describe_context(&verdict->failure);
    if (edo__simulating) edo__blocking_describe(&verdict->failure);
    if (edo__simulating) edo__moves_describe(&verdict->failure);
    if (edo__simulating) describe_resources(&verdict->failure);
    verdict->failure.frame_count = 0;
    edo__sim_conclude(); /* first, in case the stack is too damaged to walk */
    if (edo__world.sim_task) walk_stack(caller);
}

void edo__fail(const void *caller, edo_sim_outcome outcome, const char *format, ...) {
    struct edo__failure *failure = &edo__world.verdict->failure;
    bool may_follow_from_a_cycle =
        outcome == EDO_SIM_CHECK || outcome == EDO_SIM_RESULT || outcome == EDO_SIM_LIMIT;
    if (edo__simulating && may_follow_from_a_cycle) edo__deadlock_confirm();
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(failure->cause, sizeof failure->cause, format, arguments);
    va_end(arguments);
    record(edo__simulating ? caller : NULL, outcome);
    if (outcome == EDO_SIM_ESCAPE) hash_location(failure, 3); /* up to two are the hook's */
    if (edo__world.plan->break_at) edo__stop_in_debugger("the failure");
    if (edo__simulating) edo__scheduler_escape(); /* a task's stack may be too small to report on */
    edo__world.plan->failed(edo__world.plan);
    abort();
}

bool edo__failure_add(struct edo__failure *failure, const char *line) {
    size_t used = strlen(failure->details);
    bool fits = used + strlen(line) + sizeof "\n" <= sizeof failure->details;
    if (fits) stpcpy(stpcpy(failure->details + used, line), "\n");
    return fits;
}

bool edo__failure_detail(const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    return edo__failure_add(&edo__world.verdict->failure, line);
}

bool edo__failure_add_at(struct edo__failure *failure, struct edo__place place, const char *format,
                         ...) {
    enum { ROOM_FOR_A_PLACE = 48 };
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    struct edo__places *places = &failure->places;
    size_t end = strlen(failure->details) + strlen(line);
    if (places->count == EDO__COUNT(places->all) ||
        end + (places->count + 1) * ROOM_FOR_A_PLACE >= sizeof failure->details ||
        !edo__failure_add(failure, line))
        return false;
    if (!place.frames[0]) return true;
    places->all[places->count].offset = end;
    places->all[places->count++].place = place;
    return true;
}

struct edo__place edo__place_of_call(const void *caller) {
    return (struct edo__place){{edo__is_program_code(caller) ? (const char *)caller - 1 : NULL}};
}

/* ---- Signals, exit() and sanitizer reports ---- */

/* Stays on the stack that it is called on, which may be the signal stack. */
static void crash(edo_sim_outcome outcome, bool by_signal, const char *cause, const char *more) {
    struct edo__verdict *verdict = edo__world.verdict;
    if (!verdict->concluded) {
        (void)snprintf(verdict->failure.cause, sizeof verdict->failure.cause, "%s%s", cause, more);
        record(NULL, outcome);
        if (outcome == EDO_SIM_CRASH && by_signal) hash_location(&verdict->failure, 1);
    }
    edo__world.plan->failed(edo__world.plan);
}

void edo__fail_overflow(const char *message) {
    crash(EDO_SIM_CRASH, false, message, "");
}

void edo__describe_hang(char *text, size_t size, const struct edo__plan *plan,
                        enum edo__phase phase) {
    bool in_job = phase == EDO__IN_JOB;
    (void)snprintf(text, size, "%s of %s s of real time",
                   in_job ? "a blocking job passed its job_limit" : "a step passed the wall_limit",
                   EDO__SECONDS(in_job ? plan->job_limit : plan->wall_limit));
}

static void on_signal(int number, siginfo_t *info, void *context) {
    const char *stale =
        number == SIGSEGV && info->si_code > 0 ? edo__stale_address_cause(info->si_addr) : NULL;
    char hang[100];
    edo__world.verdict->failure.needs_real_time = number == EDO__WATCHDOG_SIGNAL;
    edo__describe_hang(hang, sizeof hang, edo__world.plan, edo__world.verdict->phase);
    if (number == EDO__WATCHDOG_SIGNAL && edo__world.verdict->phase == EDO__IN_STEP)
        edo__failure_add(&edo__world.verdict->failure,
                         "no other task runs during a loop that makes no call: if this one waits "
                         "for another task, give it one that waits, such as edo_sleep");
    if (number == EDO__WATCHDOG_SIGNAL)
        crash(EDO_SIM_LIMIT, true, hang, "");
    else if (stale)
        crash(EDO_SIM_CRASH, true, stale, "");
    else if (number == SIGBUS && info->si_code > 0 && edo__world.mapped_files)
        crash(EDO_SIM_CRASH, true, "signal SIGBUS",
              edo__world.mapped_files->bus_error_cause(info->si_addr));
    else if (number == SIGABRT)
        crash(EDO_SIM_CRASH, true, "abort() was called, or an assertion failed: signal SIG",
              "ABRT");
    else
        crash(EDO_SIM_CRASH, true, "signal SIG", sigabbrev_np(number));
}

static void on_exit_call(int status, void *arg) {
    char text[2 * EDO__NUMBER_SIZE];
    (void)snprintf(text, sizeof text, "exit(%d) was called", status);
    crash(EDO_SIM_CRASH, false, text, "");
}

static void on_sanitizer_report(void) {
    const char *kind = __asan_get_report_description ? __asan_get_report_description() : NULL;
    crash(EDO_SIM_CRASH, false, "a sanitizer reported ", kind && *kind ? kind : "an error");
}

/* In a fork nothing of the parent's may handle a crash: a test framework's handler would go on to
 * run the parent's other tests. In place, the program's own handlers and its exit are respected. */
void edo__failure_watch(void) {
    bool forked = !edo__world.plan->in_place;
    struct sigaction ours = {.sa_sigaction = on_signal,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < EDO__COUNT(fatal_signals); i++) {
        int number = fatal_signals[i];
        sigaddset(&signals, number);
        struct sigaction present;
        installed[i] =
            forked || (number != SIGTRAP && number != EDO__WATCHDOG_SIGNAL &&
                       sigaction(number, NULL, &present) == 0 && present.sa_handler == SIG_DFL);
        if (installed[i]) sigaction(number, &ours, NULL);
    }
    if (forked) {
        pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
        on_exit(on_exit_call, NULL);
    }
    set_cmocka_abort =
        _assert_true && !secure_getenv(CMOCKA_ABORT) && setenv(CMOCKA_ABORT, "1", false) == 0;
    if (__sanitizer_set_death_callback) __sanitizer_set_death_callback(on_sanitizer_report);
}

void edo__failure_unwatch(void) {
    for (size_t i = 0; i < EDO__COUNT(fatal_signals); i++) {
        struct sigaction present;
        if (installed[i] && sigaction(fatal_signals[i], NULL, &present) == 0 &&
            present.sa_sigaction == on_signal)
            (void)signal(fatal_signals[i], SIG_DFL);
    }
    if (set_cmocka_abort) unsetenv(CMOCKA_ABORT);
    if (__sanitizer_set_death_callback) __sanitizer_set_death_callback(NULL);
}

void edo__stop_in_debugger(const char *where) {
    const struct edo__verdict *verdict = edo__world.verdict;
    if (verdict->concluded) edo__log("%s", verdict->failure.cause);
    edo__log("stopped at %s, draw %" PRIu64 "; without a debugger this ends the program", where,
             edo_sim_draws());
    (void)raise(SIGTRAP);
}
