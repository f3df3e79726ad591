/* The forks of a batch, and the watchdog over them.
 *
 * A child writes its verdict into memory that it shares with the parent, so the verdict survives
 * however the child ends. The parent learns of that end when a pipe hangs up, which leaves SIGCHLD
 * and the program's other children alone. */
#include "runtime/sim/runner/forks.h"

#include "runtime/sim/failure.h"
#include "runtime/sim/runner/backtrace.h"
#include "runtime/sim/runner/text.h"
#include "runtime/sim/spool.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Out of the way, so that the number of jobs does not move the program's own mappings. */
#define SLOTS_ADDRESS ((void *)0x1f0000000000)

/* So many runs may finish while an earlier, slower one holds their verdicts up. */
enum { SLOTS_PER_JOB = 32 };

/* Tells a new process its test, and the descriptor and offset of its slot. */
#define SECOND_RUN "EDO__SECOND_RUN"

#define WATCH_PERIOD EDO_MS(20)
#define SET_UP_LIMIT EDO_SEC(60) /* before the first step and after the last */
#define TIME_TO_ANSWER EDO_SEC(2)

struct slot {
    alignas(4096) struct edo__plan plan;
    bool has_recipe, finished;
    int error; /* that kept the run from starting */
    struct edo__verdict verdict;
    struct edo__verdict second;
    struct edo__recipe recipe;
};

struct child {
    struct slot *slot; /* NULL while there is none */
    pid_t pid;
    pid_t leaving; /* an earlier one that has given its verdict, and may not have ended yet */
    int spool;     /* for the first run's draws, or 0 */
    uint64_t steps;
    enum edo__phase phase;
    edo_duration stalled; /* in that step and phase */
    bool warned;
};

struct forks {
    struct edo__batch *batch;
    int memory; /* the file behind the slots */
    struct slot *slots;
    size_t slot_count;
    uint64_t started, judged;
    struct child children[EDO_SIM_MAX_JOBS];
    struct pollfd pipes[EDO_SIM_MAX_JOBS];
};

static struct edo__verdict *verdict_of(struct slot *slot) {
    return slot->plan.mode == EDO__SECOND_RUN ? &slot->second : &slot->verdict;
}

/* ---- In the child ---- */

static int pipe_to_parent = -1;

/* The parent goes on while the kernel takes this process apart. */
static _Noreturn void leave(const struct edo__plan *plan) {
    (void)fflush(NULL);
    close(pipe_to_parent);
    _exit(0);
}

static _Noreturn void perform(struct slot *slot, struct edo__plan plan) {
    slot->error = edo__sim_execute(&plan, verdict_of(slot));
    leave(&plan);
}

static void silence(int descriptor) {
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), descriptor);
}

/* With address randomisation, which moves code and globals too. Returns if it cannot. */
static void restart(const struct forks *forks, const struct slot *slot, int pipe_end) {
    const int kept[] = {forks->memory, slot->plan.expected, pipe_end};
    for (size_t i = 0; i < EDO__COUNT(kept); i++) fcntl(kept[i], F_SETFD, 0);
    silence(STDOUT_FILENO); /* main would say again what it has said */
    (void)signal(SIGINT, SIG_IGN);
    personality((unsigned)personality(UINT32_MAX) & ~(unsigned)ADDR_NO_RANDOMIZE);
    setenv(SECOND_RUN,
           edo__format("%zu %d %td", forks->batch->test_number, forks->memory,
                       (const char *)slot - (const char *)forks->slots),
           true);
    execv("/proc/self/exe", forks->batch->second_run);
}

static _Noreturn void be_child(const struct forks *forks, struct slot *slot, pid_t parent,
                               int pipe_end) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent) _exit(0);
    struct edo__plan plan = slot->plan;
    plan.failed = leave;
    pipe_to_parent = pipe_end;
    if (plan.silent) silence(STDERR_FILENO);
    if (plan.silent || plan.spares_stdout) dup2(STDERR_FILENO, STDOUT_FILENO);
    if (plan.mode == EDO__SECOND_RUN && forks->batch->second_run) restart(forks, slot, pipe_end);
    perform(slot, plan);
}

/* The parent's addresses mean nothing in the new process, nor its own in the parent. */
static void name_frames_and_leave(const struct edo__plan *plan) {
    edo__name_frames(&edo__world.verdict->failure);
    leave(plan);
}

ssize_t edo__forks_test_to_repeat(void) {
    const char *words = getenv(SECOND_RUN);
    uint64_t test = 0;
    return words && edo__take_number(&words, &test) ? (ssize_t)test : -1;
}

void edo__forks_second_run(struct edo__plan plan) {
    const char *words = getenv(SECOND_RUN);
    uint64_t numbers[3] = {0};
    for (size_t i = 0; words && i < EDO__COUNT(numbers); i++) edo__take_number(&words, &numbers[i]);
    char *slots = mmap(SLOTS_ADDRESS, numbers[2] + sizeof(struct slot), PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_NORESERVE, (int)numbers[1], 0);
    if (slots == MAP_FAILED) _exit(2);
    struct slot *slot = (struct slot *)(void *)(slots + numbers[2]);
    plan.seed = slot->plan.seed;
    plan.recipe = slot->has_recipe ? &slot->recipe : NULL;
    plan.mode = EDO__SECOND_RUN;
    plan.record_to = 0;
    plan.expected = slot->plan.expected;
    plan.prints_log = false;
    plan.failed = name_frames_and_leave;
    perform(slot, plan);
}

/* ---- Starting and reaping ---- */

static int launch(struct forks *forks, unsigned job) {
    struct child *child = &forks->children[job];
    struct slot *slot = child->slot;
    edo__verdict_reset(verdict_of(slot));
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) return -errno;
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) be_child(forks, slot, parent, ends[1]);
    int rc = pid < 0 ? -errno : 0;
    close(ends[1]);
    if (rc < 0) {
        close(ends[0]);
        return rc;
    }
    *child =
        (struct child){.slot = slot, .pid = pid, .leaving = child->leaving, .spool = child->spool};
    forks->pipes[job].fd = ends[0];
    return 0;
}

static int prepare_record(struct child *child, struct edo__plan *plan) {
    if (plan->record_to) return 0;
    int spool = child->spool ? child->spool : edo__spool_new();
    if (spool < 0) return spool;
    plan->record_to = child->spool = spool;
    return ftruncate(spool, 0) < 0 ? -errno : 0;
}

/* Most have no breakpoints, and then touch no further page. */
static void keep_recipe(struct slot *slot) {
    static const struct edo__recipe none;
    slot->has_recipe = slot->plan.recipe->length > 0;
    if (slot->has_recipe) slot->recipe = *slot->plan.recipe;
    slot->plan.recipe = slot->has_recipe ? &slot->recipe : &none;
}

static int start_more(struct forks *forks) {
    struct edo__batch *batch = forks->batch;
    for (unsigned job = 0; job < batch->jobs; job++) {
        struct child *child = &forks->children[job];
        if (forks->started - forks->judged == forks->slot_count) break;
        if (child->slot) continue;
        struct slot *slot = &forks->slots[forks->started % forks->slot_count];
        if (!batch->plan(batch, forks->started, &slot->plan)) break;
        keep_recipe(slot);
        forks->started++;
        slot->finished = false;
        child->slot = slot;
        int rc = batch->twice ? prepare_record(child, &slot->plan) : 0;
        if (rc == 0) rc = launch(forks, job);
        if (rc < 0) return rc;
    }
    return 0;
}

/* The status is 0 if the program ignores SIGCHLD. */
static int reap(struct child *child) {
    int status = 0;
    if (child->leaving) (void)TEMP_FAILURE_RETRY(waitpid(child->leaving, &status, 0));
    child->leaving = 0;
    return status;
}

static void let_go(struct forks *forks, unsigned job) {
    struct child *child = &forks->children[job];
    reap(child);
    child->leaving = child->pid;
    close(forks->pipes[job].fd);
    forks->pipes[job].fd = -1;
}

static void conclude_for(const struct child *child, int status) {
    struct edo__failure *failure = &verdict_of(child->slot)->failure;
    failure->outcome = child->warned ? EDO_SIM_LIMIT : EDO_SIM_CRASH;
    failure->needs_real_time = child->warned;
    const char *signal_name = WIFSIGNALED(status) ? sigabbrev_np(WTERMSIG(status)) : NULL;
    if (child->warned)
        edo__describe_hang(failure->cause, sizeof failure->cause, &child->slot->plan, child->phase);
    else if (WIFSIGNALED(status))
        (void)snprintf(failure->cause, sizeof failure->cause, "signal SIG%s",
                       signal_name ? signal_name : "RT");
    else
        (void)snprintf(failure->cause, sizeof failure->cause, "the process exited with status %d",
                       WEXITSTATUS(status));
}

static int collect(struct forks *forks, unsigned job) {
    struct child *child = &forks->children[job];
    struct slot *slot = child->slot;
    struct edo__plan *plan = &slot->plan;
    struct edo__failure *failure = &verdict_of(slot)->failure;
    let_go(forks, job);
    if (slot->error) return slot->error;
    if (!verdict_of(slot)->concluded) conclude_for(child, reap(child));
    if (forks->batch->twice && plan->mode == EDO__FRESH && failure->outcome == EDO_SIM_PASSED) {
        plan->mode = EDO__SECOND_RUN;
        plan->expected = plan->record_to;
        plan->record_to = 0;
        plan->prints_log = false;
        return launch(forks, job);
    }
    if (plan->mode == EDO__SECOND_RUN && failure->outcome != EDO_SIM_PASSED) {
        if (failure->outcome != EDO_SIM_DIVERGED)
            edo__failure_add(failure,
                             "only in check_determinism's second run, which has other addresses");
        slot->verdict.failure = *failure;
    }
    slot->finished = true;
    child->slot = NULL;
    return 0;
}

/* ---- The watchdog ---- */

edo_instant edo__real_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return EDO_SEC(now.tv_sec) + now.tv_nsec;
}

static edo_duration limit_of(const struct child *child) {
    const struct edo__plan *plan = &child->slot->plan;
    if (child->warned) return TIME_TO_ANSWER;
    if (child->phase == EDO__IN_JOB) return plan->job_limit;
    return child->phase == EDO__IN_STEP ? plan->wall_limit
                                        : EDO__MAX(plan->wall_limit, SET_UP_LIMIT);
}

/* The signal lets the child say where it hangs. One that has it blocked is killed. */
static void watch(struct child *child, edo_duration passed) {
    const struct edo__verdict *verdict = verdict_of(child->slot);
    uint64_t steps = verdict->steps;
    enum edo__phase phase = verdict->phase;
    if (!child->warned && (steps != child->steps || phase != child->phase)) {
        child->steps = steps;
        child->phase = phase;
        child->stalled = 0;
    } else if ((child->stalled += passed) > limit_of(child)) {
        kill(child->pid, child->warned ? SIGKILL : EDO__WATCHDOG_SIGNAL);
        child->warned = true;
        child->stalled = 0;
    }
}

static int await(struct forks *forks) {
    unsigned jobs = forks->batch->jobs;
    edo_instant before = edo__real_now();
    int ready = poll(forks->pipes, jobs, (int)(WATCH_PERIOD / EDO_MS(1)));
    if (ready < 0 && errno != EINTR) return -errno;
    /* Time for which all were stopped, as by Ctrl-Z, is nobody's hang. */
    edo_duration passed = edo__real_now() - before;
    passed = EDO__MIN(passed, 2 * WATCH_PERIOD);
    int rc = 0;
    for (unsigned job = 0; job < jobs && rc == 0; job++) {
        if (ready > 0 && forks->pipes[job].revents)
            rc = collect(forks, job);
        else if (forks->children[job].slot)
            watch(&forks->children[job], passed);
    }
    return rc;
}

/* ---- The batch ---- */

static int run_all(struct forks *forks) {
    for (;;) {
        if (edo__interruption()) return -EINTR;
        if (forks->batch->tick && !forks->batch->tick(forks->batch)) return 0;
        for (; forks->judged < forks->started; forks->judged++) {
            struct slot *slot = &forks->slots[forks->judged % forks->slot_count];
            if (!slot->finished) break;
            if (!forks->batch->judge(forks->batch, &slot->plan, &slot->verdict)) return 0;
        }
        int rc = start_more(forks);
        if (rc == 0 && forks->judged == forks->started) return 0;
        if (rc == 0) rc = await(forks);
        if (rc < 0) return rc;
    }
}

static int map_slots(struct forks *forks, size_t size) {
    forks->memory = edo__spool_new();
    if (forks->memory < 0) return forks->memory;
    if (ftruncate(forks->memory, (off_t)size) == 0) {
        forks->slots = mmap(SLOTS_ADDRESS, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
                            forks->memory, 0);
        if (forks->slots != MAP_FAILED) return 0;
    }
    int rc = -errno;
    close(forks->memory);
    return rc;
}

int edo__forks_run(struct edo__batch *batch) {
    struct forks forks = {.batch = batch, .slot_count = (size_t)batch->jobs * SLOTS_PER_JOB};
    size_t size = forks.slot_count * sizeof *forks.slots;
    int rc = map_slots(&forks, size);
    if (rc < 0) return rc;
    for (unsigned job = 0; job < batch->jobs; job++) forks.pipes[job].fd = -1;
    (void)fflush(NULL); /* or every child would write what is buffered */

    rc = run_all(&forks);
    for (unsigned job = 0; job < batch->jobs; job++) {
        struct child *child = &forks.children[job];
        if (child->spool) close(child->spool);
        if (forks.pipes[job].fd >= 0) {
            kill(child->pid, SIGKILL);
            let_go(&forks, job);
        }
        reap(child);
    }
    munmap(forks.slots, size);
    close(forks.memory);
    return rc;
}

/* ---- A batch of one ---- */

struct single {
    struct edo__batch batch;
    const struct edo__plan *plan;
    struct edo__outcome *outcome;
};

static bool plan_single(struct edo__batch *batch, uint64_t index, struct edo__plan *plan) {
    *plan = *EDO__CONTAINER(batch, struct single, batch)->plan;
    return index == 0;
}

static bool judge_single(struct edo__batch *batch, const struct edo__plan *plan,
                         const struct edo__verdict *verdict) {
    struct edo__outcome *outcome = EDO__CONTAINER(batch, struct single, batch)->outcome;
    *outcome = (struct edo__outcome){verdict->steps, verdict->failure};
    outcome->failure.elapsed = verdict->elapsed;
    return true;
}

int edo__forks_run_one(const struct edo__plan *plan, struct edo__outcome *outcome) {
    struct single single = {{.jobs = 1, .plan = plan_single, .judge = judge_single}, plan, outcome};
    return edo__forks_run(&single.batch);
}
