/* One simulated run, from building its world to taking it down. */
#include "runtime/sim/run.h"

#include "runtime/sim/calls/calls.h"
#include "runtime/sim/command/command.h"
#include "runtime/sim/core/blocking.h"
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/event_log.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/insight.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/pending.h"
#include "runtime/sim/core/perturb_memory.h"
#include "runtime/sim/core/property.h"
#include "runtime/sim/disk/disk.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/net/net.h"
#include "runtime/sim/posix/file.h"
#include "runtime/sim/posix/libc.h"
#include "runtime/sim/posix/signals.h"
#include "runtime/sim/posix/socket.h"
#include "runtime/sim/posix/subsystem.h"
#include "runtime/task/overflow.h"
#include "runtime/util/descriptors.h"
#include "runtime/util/sanitizers.h"

#include <unistd.h>

const char edo_compiled_with_DSIM_so_link_edo_sim_not_edo = 0;

/* Lowest layer first. */
static struct edo__subsystem *const subsystems[] = {&edo__fault_subsystem,
                                                    &edo__disk_subsystem,
                                                    &edo__net_subsystem,
                                                    &edo__posix_subsystem,
                                                    &edo__command_subsystem,
                                                    &edo__calls_subsystem,
                                                    NULL};

static edo_instant trace_clock(void) {
    return edo__world.now;
}

static void ended(edo_runtime *runtime) {
    edo__world.ended = true;
}

static const char *node_name(const edo_task *task) {
    return task->in_domain ? edo__sim_task_of(task)->node->name : NULL;
}

static void check_failed(const edo_check_site *site) {
    EDO__FAIL(EDO_SIM_CHECK, "%s(\"%s\") failed at %s:%d",
              site->kind == EDO_CHECK_ALWAYS ? "EDO_ALWAYS" : "EDO_UNREACHABLE", site->name,
              site->file, site->line);
}

static void describe_driver(const edo_runtime *runtime, edo_driver_info *info) {
    *info = (edo_driver_info){.driver = EDO_DRIVER_SIMULATOR,
                              .name = "simulator",
                              .reason = "the program was built with -DSIM"};
}

static void refuse(const char *call) {
    EDO__FAIL(EDO_SIM_ESCAPE, "%s cannot be simulated: it reaches outside the run", call);
}

static void refuse_host_descriptor(const char *call, int descriptor) {
    if (!edo__is_simulated(descriptor)) refuse(call);
}

static int on_host(int (*fn)(void *arg, int descriptor), void *arg, int descriptor) {
    if (descriptor > STDERR_FILENO && edo__is_simulated(descriptor))
        descriptor = edo__file_host_descriptor(descriptor);
    if (descriptor == -ENODEV) edo__not_simulated("a dump to a simulated file or socket");
    EDO_ON_HOST();
    return descriptor < 0 ? descriptor : fn(arg, descriptor);
}

static const struct edo__simulator_ops simulator = {
    .job_stack_size = (size_t)8 << 20, /* as a pool thread has */
    .blocking_changed = edo__scheduler_blocking_changed,
    .count_workers = edo__scheduler_count_workers,
    .callers_worker = edo__scheduler_callers_worker,
    .slice_is_over = edo__scheduler_slice_is_over,
    .unlocked_for = edo__deadlock_note_hand_over,
    .announce_coin = edo__draws_announce_coin,
    .run_unpreempted = edo__wrap_own_code,
    .callers_inboxes = edo__scheduler_callers_inboxes,
    .select_begins = edo__dormant_select_begins,
    .select_ends = edo__dormant_select_ends,
    .dormant_woken = edo__dormant_woken,
    .refuse = refuse,
    .refuse_host_descriptor = refuse_host_descriptor,
    .on_host = on_host,
    .node_name = node_name,
    .record_line = edo__event_log_line,
    .check_failed = check_failed,
    .stack_overflowed = edo__fail_overflow,
};

static edo_network_provider network; /* from both net/ and posix/ */

static const struct edo__backend backend = {
    .time = &edo__sim_time,
    .task = &edo__sim_task_provider,
    .random = &edo__sim_random,
    .network = &network,
    .storage = &edo__sim_storage,
    .inspector = &edo__sim_inspector,
    .simulator = &simulator,
    .trace_clock = trace_clock,
    .ended = ended,
    .describe_driver = describe_driver,
    .catch_signals = edo__sim_catch_signals,
    .release_signals = edo__sim_release_signals,
};

static ssize_t write_unhooked(int descriptor, const void *data, size_t size) {
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    ssize_t result = edo__write_nosigpipe(descriptor, data, size);
    edo__hooks = hooks;
    return result;
}

int edo__sim_prepare(void) {
    edo__line_writer = write_unhooked;
    int rc = edo__check_sanitizers();
    if (rc < 0) return rc;
    const char *problem = edo__hooks_link_error();
    if (!problem && edo__race_check) problem = edo__race_check->build_error();
    if (problem) edo__log("%s", problem);
    /* A hook looks libc's function up at its first call, and every fork makes these. */
    sigaction(SIGSEGV, NULL, &(struct sigaction){0});
    getppid();
    pthread_sigmask(SIG_BLOCK, NULL, NULL);
    close(-1);
    edo__find_program_code();
    return problem ? -ENOEXEC : edo__sim_heap_prepare();
}

static void build_world(void) {
    edo__sim_memory_begin();
    EDO__RACE_CHECK(run_begins);
    edo_task *scheduler_task = edo__sim_new(sizeof *scheduler_task + 1);
    scheduler_task->runtime = edo__world.runtime;
    scheduler_task->deadline = EDO_FOREVER;
    scheduler_task->blocking = true;
    edo__current = edo__world.scheduler_task = scheduler_task;
    edo__list_init(&edo__properties);
    edo__clock_begin();
    edo__world.runtime->began = edo__world.now;
    edo__event_log_begin();
    edo__draws_begin();
    edo__scheduler_begin();
    edo__blocking_begin();
    edo__sim_insight_begin();
    edo__resources_begin();
    edo__nodes_begin();
    if (edo__world.plan->perturbs) edo__perturb_memory();
    EDO__CALL_SUBSYSTEMS(run_begins);
}

static int run_test(const struct edo__plan *plan) {
    build_world();
    edo__hooks_take_openssl();
    int rc = edo__runtime_start(edo__world.runtime, plan->test, plan->arg);
    edo__hooks = &edo__sim_hooks;
    if (rc == 0) edo__scheduler_run();
    edo__hooks = NULL;
    edo__world.verdict->phase = EDO__NO_STEPS;
    if (rc < 0) return rc;
    assert(edo__world.ending); /* the run cannot end before its test */
    assert(!edo__ready_any());
    edo__draws_check_end();
    if (!plan->in_place && __lsan_do_recoverable_leak_check && __lsan_do_recoverable_leak_check())
        EDO__FAIL(EDO_SIM_CRASH, "a sanitizer reported a memory leak");
    edo__sim_conclude();
    return 0;
}

static void tear_down(struct edo__overflow_watch *watch) {
    edo__hooks_restore();
    edo__hooks_release_openssl();
    edo__preemption_end();
    edo__nodes_end();
    EDO__RACE_CHECK(run_ends);
    edo__sim_memory_end();
    edo__overflow_unwatch(watch);
    edo__overflow_destroy(watch);
    edo__failure_unwatch();
    edo__world.runtime->descriptors_gone = true;
    edo__current = NULL;
    edo__shard = NULL;
}

static int watch_and_run(const struct edo__plan *plan) {
    struct edo__overflow_watch watch = {0};
    int rc = edo__overflow_init(&watch);
    if (rc < 0) return rc;
    edo__failure_watch(); /* first, so that a fault which is no overflow is passed on to it */
    edo__overflow_watch(&watch);
    edo__shard = edo__world.runtime->shards;
    rc = run_test(plan);
    if (plan->in_place) tear_down(&watch); /* a fork is about to exit */
    return rc;
}

int edo__sim_execute(const struct edo__plan *plan, struct edo__verdict *verdict) {
    edo__world = (struct edo__world){.plan = plan,
                                     .verdict = verdict,
                                     .subsystems = subsystems,
                                     .style = edo__style_of(plan->seed),
                                     .strict = plan->strict};
    edo__simulating = true;
    network = edo__sim_network;
    edo__sim_add_descriptor_entries(&network);
    int rc = edo__runtime_new(&edo__world.runtime, &backend, 1, plan->runtime_options);
    if (rc == 0) {
        rc = watch_and_run(plan);
        if (plan->in_place) edo__runtime_close(edo__world.runtime);
    }
    edo__simulating = false;
    return rc;
}
