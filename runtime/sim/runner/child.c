/* A run's own process: a fork, or for a second run the program started anew. */
#include "runtime/sim/core/host_descriptors.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/world.h"
#include "runtime/sim/run.h"
#include "runtime/sim/runner/backtrace.h"
#include "runtime/sim/runner/slot.h"
#include "runtime/sim/runner/text.h"
#include "runtime/task/trace.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Tells a new process its test, and the descriptor and offset of its slot. */
#define SECOND_RUN "EDO__SECOND_RUN"

static int pipe_to_parent = -1;

/* Closes the pipe first, so that the parent need not wait for the kernel to free this process. */
static _Noreturn void exit_child(const struct edo__plan *plan) {
    (void)fflush(NULL);
    close(pipe_to_parent);
    _exit(0);
}

/* The parent cannot name the frames of a command or a plug-in, which it has not loaded. Nor does a
 * second run's parent have its addresses. */
static void format_backtrace_and_exit(const struct edo__plan *plan) {
    edo__format_backtrace(&edo__world.verdict->failure);
    exit_child(plan);
}

/* Naming frames is slow, and nobody reads a silent run's, but a race's cause is made of them. */
static void exit_failed_child(const struct edo__plan *plan) {
    bool is_read = !plan->silent || edo__world.verdict->failure.outcome == EDO_SIM_RACE;
    if (plan->transcript || (is_read && edo__has_new_libraries())) format_backtrace_and_exit(plan);
    exit_child(plan);
}

static _Noreturn void execute(struct edo__slot *slot, struct edo__plan plan) {
    slot->error = edo__sim_execute(&plan, edo__verdict_of(slot));
    exit_child(&plan);
}

static void discard_output(int descriptor) {
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(null, descriptor);
    close(null);
}

/* Executes the program anew with ASLR on, which moves code and globals too. Returns on failure. */
static void exec_second_run(const struct edo__batch *batch, const struct edo__slots *slots,
                            const struct edo__slot *slot, int pipe_end) {
    assert(slot->plan.expected > 0);
    const int kept[] = {slots->memory, slot->plan.expected, pipe_end};
    for (size_t i = 0; i < EDO__COUNT(kept); i++) fcntl(kept[i], F_SETFD, 0);
    if (slot->plan.transcript) fcntl(slot->plan.transcript, F_SETFD, 0);
    discard_output(STDOUT_FILENO); /* or main's output would appear twice */
    edo__host_descriptors_prepare_restart();
    (void)signal(SIGINT, SIG_IGN);
    personality((unsigned)personality(UINT32_MAX) & ~(unsigned)ADDR_NO_RANDOMIZE);
    setenv(SECOND_RUN,
           edo__format("%zu %d %td", batch->test_number, slots->memory,
                       (const char *)slot - (const char *)slots->all),
           true);
    execv("/proc/self/exe", batch->second_run_argv);
}

void edo__child_main(const struct edo__batch *batch, const struct edo__slots *slots,
                     struct edo__slot *slot, pid_t parent, int pipe_end) {
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* a sandbox may forbid it */
    if (getppid() != parent) _exit(0);
    assert((size_t)(slot - slots->all) < slots->count);
    assert(!edo__simulating);
    struct edo__plan plan = slot->plan;
    plan.failed = exit_failed_child;
    pipe_to_parent = pipe_end;
    if (plan.silent) discard_output(STDERR_FILENO);
    if (plan.silent || plan.spares_stdout) dup2(STDERR_FILENO, STDOUT_FILENO);
    if (plan.mode == EDO__SECOND_RUN && batch->second_run_argv)
        exec_second_run(batch, slots, slot, pipe_end);
    execute(slot, plan);
}

ssize_t edo__forks_test_to_repeat(void) {
    const char *words = secure_getenv(SECOND_RUN);
    uint64_t test = 0;
    return words && edo__take_number(&words, &test) ? (ssize_t)test : -1;
}

void edo__forks_second_run(struct edo__plan plan) {
    const char *words = secure_getenv(SECOND_RUN);
    uint64_t numbers[3] = {0};
    for (size_t i = 0; words && i < EDO__COUNT(numbers); i++) edo__take_number(&words, &numbers[i]);
    char *slots = mmap(EDO__SLOTS_ADDRESS, numbers[2] + sizeof(struct edo__slot),
                       PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, (int)numbers[1], 0);
    if (slots == MAP_FAILED) {
        edo__cannot("map memory for the second run's verdict", -errno);
        _exit(2);
    }
    struct edo__slot *slot = (struct edo__slot *)(void *)(slots + numbers[2]);
    plan.seed = slot->plan.seed;
    plan.recipe = slot->has_recipe ? &slot->recipe : NULL;
    plan.mode = EDO__SECOND_RUN;
    plan.record_to = 0;
    plan.expected = slot->plan.expected;
    plan.perturbs = slot->plan.perturbs;
    plan.diverge_at = slot->plan.diverge_at;
    plan.transcript = slot->plan.transcript;
    plan.prints_log = false;
    plan.failed = format_backtrace_and_exit;
    execute(slot, plan);
}
