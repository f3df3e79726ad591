/* The forks of a batch, and the watchdog over them.
 *
 * A child writes its verdict into memory that it shares with the parent, so the verdict survives
 * however the child ends. The parent learns of that end when a pipe hangs up, which leaves SIGCHLD
 * and the program's other children alone. */
#include "runtime/sim/runner/forks.h"

#include "libc-hooks/descriptors.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/host_descriptors.h"
#include "runtime/sim/core/memfile.h"
#include "runtime/sim/runner/slot.h"
#include "runtime/task/trace.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Verdicts are judged in order, so up to 32 for each job may queue behind a slow run. */
enum { SLOTS_PER_JOB = 32 };

#define WATCH_PERIOD EDO_MS(20)
#define SET_UP_LIMIT EDO_SEC(60) /* before the first step and after the last */
#define KILL_DELAY EDO_SEC(2)    /* from EDO__WATCHDOG_SIGNAL to SIGKILL */

/* The state of one job, which has one child process at a time. */
struct child {
    struct edo__slot *slot; /* NULL while the job is idle */
    pid_t pid;
    pid_t unreaped; /* an earlier child, which has closed its pipe; or 0 */
    int memfile;    /* for the first run's draws, or 0 */
    uint64_t steps;
    enum edo__phase phase;
    edo_duration stalled; /* in that step and phase */
    edo_duration age;
    bool warned; /* has been sent EDO__WATCHDOG_SIGNAL */
};

struct forks {
    struct edo__batch *batch;
    unsigned jobs; /* as many of the batch's as there are descriptors for */
    struct edo__slots slots;
    uint64_t started, judged;
    struct child children[EDO_MAX_JOBS];
    struct pollfd pipes[EDO_MAX_JOBS];
};

/* ---- Starting and reaping ---- */

static int fork_run(struct forks *forks, unsigned job) {
    struct child *child = &forks->children[job];
    struct edo__slot *slot = child->slot;
    assert(!slot->finished);
    assert(forks->pipes[job].fd < 0); /* the job has no live child */
    edo__verdict_reset(edo__verdict_of(slot));
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) return edo__cannot("make a pipe for a run", -errno);
    for (size_t i = 0; i < 2; i++) ends[i] = edo__host_descriptor_hide(ends[i]);
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) edo__child_main(forks->batch, &forks->slots, slot, parent, ends[1]);
    int rc = pid < 0 ? -errno : 0;
    close(ends[1]);
    if (rc < 0) {
        close(ends[0]);
        return edo__cannot("fork a run", rc);
    }
    *child = (struct child){
        .slot = slot, .pid = pid, .unreaped = child->unreaped, .memfile = child->memfile};
    forks->pipes[job].fd = ends[0];
    return 0;
}

static int prepare_record(struct child *child, struct edo__plan *plan) {
    if (plan->record_to) return 0;
    int memfile = child->memfile ? child->memfile : edo__memfile_new();
    if (memfile < 0) return memfile;
    plan->record_to = child->memfile = memfile;
    return ftruncate(memfile, 0) < 0 ? edo__cannot("clear a run's record", -errno) : 0;
}

/* An empty recipe, the usual case, is not copied: that would fault in another page of the slot. */
static void copy_recipe(struct edo__slot *slot) {
    static const struct edo__recipe none;
    slot->has_recipe = slot->plan.recipe->length > 0;
    if (slot->has_recipe) slot->recipe = *slot->plan.recipe;
    slot->plan.recipe = slot->has_recipe ? &slot->recipe : &none;
}

static int start_more(struct forks *forks) {
    struct edo__batch *batch = forks->batch;
    for (unsigned job = 0; job < forks->jobs; job++) {
        struct child *child = &forks->children[job];
        if (forks->started - forks->judged == forks->slots.count) break;
        if (child->slot) continue;
        struct edo__slot *slot = &forks->slots.all[forks->started % forks->slots.count];
        if (!batch->plan(batch, forks->started, &slot->plan)) break;
        assert(forks->started < forks->slots.count || slot->finished); /* its last run is over */
        assert(slot->plan.mode != EDO__SECOND_RUN || !batch->check_determinism);
        copy_recipe(slot);
        forks->started++;
        slot->finished = false;
        child->slot = slot;
        int rc = batch->check_determinism ? prepare_record(child, &slot->plan) : 0;
        if (rc == 0) rc = fork_run(forks, job);
        if (rc < 0) return rc;
    }
    return 0;
}

/* The status is 0 if the program ignores SIGCHLD. */
static int reap(struct child *child) {
    int status = 0;
    if (child->unreaped) (void)TEMP_FAILURE_RETRY(waitpid(child->unreaped, &status, 0));
    child->unreaped = 0;
    return status;
}

static void release_child(struct forks *forks, unsigned job) {
    struct child *child = &forks->children[job];
    assert(child->pid > 0); /* or waitpid could reap a child of the program */
    assert(forks->pipes[job].fd >= 0);
    reap(child);
    child->unreaped = child->pid;
    close(forks->pipes[job].fd);
    forks->pipes[job].fd = -1;
}

/* For a child that died without a verdict. */
static void failure_from_status(const struct child *child, int status) {
    struct edo__failure *failure = &edo__verdict_of(child->slot)->failure;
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
    struct edo__slot *slot = child->slot;
    assert(!slot->finished);
    struct edo__plan *plan = &slot->plan;
    struct edo__failure *failure = &edo__verdict_of(slot)->failure;
    release_child(forks, job);
    if (slot->error) return edo__cannot("start a run", slot->error);
    if (!edo__verdict_of(slot)->concluded) failure_from_status(child, reap(child));
    if (forks->batch->check_determinism && plan->mode == EDO__FRESH &&
        failure->outcome == EDO_SIM_PASSED) {
        assert(plan->record_to > 0);
        plan->mode = EDO__SECOND_RUN;
        plan->perturbs = EDO__GARBAGE | EDO__HEAP_ORDER | EDO__MAPPINGS;
        plan->expected = plan->record_to;
        plan->record_to = 0;
        plan->prints_log = false;
        return fork_run(forks, job);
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

static edo_duration stall_limit(const struct child *child) {
    const struct edo__plan *plan = &child->slot->plan;
    if (child->warned) return KILL_DELAY;
    if (child->phase == EDO__IN_JOB) return plan->job_limit;
    return child->phase == EDO__IN_STEP ? plan->wall_limit
                                        : EDO__MAX(plan->wall_limit, SET_UP_LIMIT);
}

/* The signal lets the child say where it hangs. One that has it blocked is killed. */
static void watch(struct child *child, edo_duration elapsed) {
    assert(child->pid > 0); /* or kill would signal a process group */
    const struct edo__verdict *verdict = edo__verdict_of(child->slot);
    uint64_t steps = verdict->steps;
    enum edo__phase phase = verdict->phase;
    child->age += elapsed;
    if (!child->warned && (steps != child->steps || phase != child->phase)) {
        child->steps = steps;
        child->phase = phase;
        child->stalled = 0;
    } else if ((child->stalled += elapsed) > stall_limit(child)) {
        kill(child->pid, child->warned ? SIGKILL : EDO__WATCHDOG_SIGNAL);
        child->warned = true;
        child->stalled = 0;
    }
}

static int poll_children(struct forks *forks) {
    unsigned jobs = forks->jobs;
    edo_instant before = edo__real_now();
    int ready = poll(forks->pipes, jobs, (int)(WATCH_PERIOD / EDO_MS(1)));
    if (ready < 0 && errno != EINTR) return edo__cannot("wait for a run", -errno);
    /* Capped, so that time for which the process group was stopped (Ctrl-Z) is not a hang. */
    edo_duration elapsed = edo__real_now() - before;
    elapsed = EDO__MIN(elapsed, 2 * WATCH_PERIOD);
    int rc = 0;
    struct edo__progress *oldest = &forks->batch->oldest;
    *oldest = (struct edo__progress){0};
    for (unsigned job = 0; job < jobs && rc == 0; job++) {
        const struct child *child = &forks->children[job];
        if (ready > 0 && forks->pipes[job].revents)
            rc = collect(forks, job);
        else if (forks->children[job].slot)
            watch(&forks->children[job], elapsed);
        if (child->slot && child->age > oldest->age)
            *oldest = (struct edo__progress){child->slot->plan.seed, child->steps, child->age,
                                             child->stalled};
    }
    return rc;
}

/* ---- The batch ---- */

static int run_all(struct forks *forks) {
    for (;;) {
        assert(forks->judged <= forks->started);
        assert(forks->started - forks->judged <= forks->slots.count);
        if (edo__interruption()) return -EINTR;
        if (forks->batch->tick && !forks->batch->tick(forks->batch)) return 0;
        for (; forks->judged < forks->started; forks->judged++) {
            struct edo__slot *slot = &forks->slots.all[forks->judged % forks->slots.count];
            if (!slot->finished) break;
            if (!forks->batch->judge(forks->batch, &slot->plan, &slot->verdict)) return 0;
        }
        int rc = start_more(forks);
        if (rc == 0 && forks->judged == forks->started) return 0;
        if (rc == 0) rc = poll_children(forks);
        if (rc < 0) return rc;
    }
}

static int map_slots(struct forks *forks, size_t size) {
    forks->slots.memory = edo__memfile_new();
    if (forks->slots.memory < 0) return forks->slots.memory;
    if (ftruncate(forks->slots.memory, (off_t)size) == 0) {
        forks->slots.all = mmap(EDO__SLOTS_ADDRESS, size, PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_NORESERVE, forks->slots.memory, 0);
        if (forks->slots.all != MAP_FAILED) return 0;
    }
    int rc = edo__cannot("map memory for the runs' verdicts", -errno);
    close(forks->slots.memory);
    return rc;
}

/* A job takes a pipe's end, and under the canary a memfile. Half of the free descriptors stay free,
 * for the runs and their judge. With fewer jobs a batch is only slower. */
static unsigned affordable_jobs(const struct edo__batch *batch) {
    enum { SPARE_JOBS = 8 };
    size_t share = batch->check_determinism ? 4 : 2;
    size_t wanted = share * (batch->jobs + SPARE_JOBS);
    if (edo__host_descriptors_free(EDO__FIRST_SIMULATED, wanted) == wanted) return batch->jobs;
    edo__host_descriptors_raise_limit();
    size_t jobs = edo__host_descriptors_free(0, wanted) / share;
    return jobs > SPARE_JOBS ? (unsigned)jobs - SPARE_JOBS : 1;
}

static int run_batch(struct edo__batch *batch, unsigned jobs) {
    assert(jobs > 0);
    assert(jobs <= batch->jobs);
    struct forks forks = {batch, jobs, .slots.count = (size_t)batch->jobs * SLOTS_PER_JOB};
    size_t size = forks.slots.count * sizeof *forks.slots.all;
    int rc = map_slots(&forks, size);
    if (rc < 0) return rc;
    for (unsigned job = 0; job < jobs; job++) forks.pipes[job].fd = -1;
    (void)fflush(NULL); /* or every child would write what is buffered */

    rc = run_all(&forks);
    for (unsigned job = 0; job < jobs; job++) {
        struct child *child = &forks.children[job];
        if (child->memfile) close(child->memfile);
        if (forks.pipes[job].fd >= 0) {
            kill(child->pid, SIGKILL);
            release_child(&forks, job);
        }
        reap(child);
    }
    munmap(forks.slots.all, size);
    close(forks.slots.memory);
    return rc;
}

int edo__forks_run(struct edo__batch *batch) {
    assert(batch->jobs <= EDO_MAX_JOBS);
    struct rlimit before, after;
    getrlimit(RLIMIT_NOFILE, &before);
    int rc = run_batch(batch, affordable_jobs(batch));
    if (getrlimit(RLIMIT_NOFILE, &after) == 0 && after.rlim_cur != before.rlim_cur)
        setrlimit(RLIMIT_NOFILE, &before);
    return rc;
}

/* ---- A batch of one ---- */

struct single {
    struct edo__batch batch;
    const struct edo__plan *plan;
    struct edo__run_result *outcome;
};

static bool plan_single(struct edo__batch *batch, uint64_t index, struct edo__plan *plan) {
    assert(plan);
    *plan = *EDO__CONTAINER(batch, struct single, batch)->plan;
    return index == 0;
}

static bool judge_single(struct edo__batch *batch, const struct edo__plan *plan,
                         const struct edo__verdict *verdict) {
    struct edo__run_result *outcome = EDO__CONTAINER(batch, struct single, batch)->outcome;
    *outcome = (struct edo__run_result){verdict->steps, verdict->failure};
    if (plan->mode != EDO__SECOND_RUN) outcome->failure.elapsed = verdict->elapsed;
    return true;
}

int edo__forks_run_anew(const struct edo__plan *plan, char *const *argv, size_t test_number,
                        struct edo__run_result *outcome) {
    struct single single = {{.jobs = 1,
                             .second_run_argv = argv,
                             .test_number = test_number,
                             .plan = plan_single,
                             .judge = judge_single},
                            plan,
                            outcome};
    return edo__forks_run(&single.batch);
}

int edo__forks_run_one(const struct edo__plan *plan, struct edo__run_result *outcome) {
    return edo__forks_run_anew(plan, NULL, 0, outcome);
}
