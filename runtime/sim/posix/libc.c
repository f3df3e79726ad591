/* Answers libc's calls from the simulation, or in strict mode fails the run for them. */
#include "runtime/sim/posix/libc.h"

#include "runtime/sim/core/blocking.h"
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/preempt.h"
#include "runtime/sim/posix/blocked_nodes.h"
#include "runtime/sim/posix/file.h"
#include "runtime/sim/posix/getopt.h"
#include "runtime/sim/posix/handlers.h"
#include "runtime/sim/posix/locks.h"
#include "runtime/sim/posix/mappings.h"
#include "runtime/sim/posix/process.h"
#include "runtime/sim/posix/readiness.h"
#include "runtime/sim/posix/socket.h"
#include "runtime/sim/posix/subsystem.h"
#include "runtime/sim/posix/threads.h"
#include "runtime/sim/posix/timers.h"
#include "runtime/task/wait.h"

#include <edo/sim/libc.h>

static void check_strict(const void *caller, const char *call, const char *instead) {
    const struct edo__sim_task *sim_task = edo__world.sim_task;
    if (EDO__UNLIKELY(edo__world.strict) && call && !(sim_task && sim_task->libc_allowed))
        edo__fail(caller, EDO_SIM_ESCAPE, "strict mode forbids %s: use %s", call, instead);
}

struct libc_call {
    struct edo__program_call program;
    struct edo__blocking_call blocking;
    bool has_points;
} __attribute__((may_alias));

_Static_assert(sizeof(struct libc_call) <= sizeof((struct edo__libc_call){0}).simulators,
               "a hook has room for the call");

/* As for locks, the calls of edo and of a library whose state all nodes share do not count. */
static bool is_programs(const void *caller) {
    return edo__is_program_code(caller) || edo__is_cxx_runtime(caller);
}

static void call_begins(struct edo__libc_call *room, const char *name, const void *caller) {
    struct libc_call *call = (struct libc_call *)(void *)room->simulators;
    *call = (struct libc_call){{name, .caller = caller}, {name, .caller = caller}, false};
    struct edo__sim_task *sim_task = edo__world.sim_task;
    call->has_points = name && is_programs(caller);
    if (call->has_points) {
        edo__call_begins(&call->program);
    } else if (edo__simulating && sim_task && !sim_task->call) {
        call->program.sim_task = sim_task;
        sim_task->call = &call->program;
    }
    if (name) edo__blocking_begins(&call->blocking);
}

static void call_ends(struct edo__libc_call *room) {
    struct libc_call *call = (struct libc_call *)(void *)room->simulators;
    edo__blocking_ends(&call->blocking);
    if (call->has_points)
        edo__call_ends(&call->program);
    else if (call->program.sim_task)
        call->program.sim_task->call = NULL;
}

void edo__libc_accesses(const void *address, size_t size, bool writes) {
    if (EDO__LIKELY(!edo__race_check) || !edo__world.sim_task || !address || size == 0) return;
    const struct edo__blocking_call *call = edo__world.sim_task->blocks_worker;
    if (call && is_programs(call->caller))
        (writes ? edo__race_check->write : edo__race_check->read)(address, size, call->name,
                                                                  call->caller);
}

void edo__libc_accesses_parts(const struct iovec *parts, size_t count, size_t size, bool writes) {
    for (size_t i = 0; EDO__UNLIKELY(edo__race_check) && i < count && size > 0; i++) {
        edo__libc_accesses(parts[i].iov_base, EDO__MIN(parts[i].iov_len, size), writes);
        size -= EDO__MIN(parts[i].iov_len, size);
    }
}

static void prints(const char *format, va_list arguments) {
    if (EDO__LIKELY(!edo__race_check) || !edo__world.sim_task) return;
    const struct edo__program_call *call = edo__world.sim_task->call;
    if (call && is_programs(call->caller))
        edo__race_check->read_format(format, arguments, "fprintf", call->caller);
}

static int64_t read_clock(const char *call, enum edo__hooked_clock clock) {
    check_strict(__builtin_return_address(0), call,
                 clock == EDO__WALL ? "edo_wall_clock, or edo_now for durations" : "edo_now");
    if (clock == EDO__WALL) return edo_wall_clock();
    return edo_now() -
           (clock == EDO__CPU_TIME ? edo__node_posix(edo__world.node)->settings.began : 0);
}

static void read_entropy(const char *call, void *buffer, size_t size) {
    check_strict(__builtin_return_address(0), call, "edo_random_bytes");
    edo__entropy_fill(buffer, size);
}

static int64_t await_time(int64_t nanoseconds) {
    int saved_errno = errno;
    EDO_SHIELD(); /* libc's sleeps know nothing of edo's aborts and deadlines */
    EDO__IDLE_IN_LIBC();
    edo_instant until = edo_after(nanoseconds);
    const char *what = until == EDO_FOREVER ? "the end of an endless sleep" : "the end of a sleep";
    int outcome = edo__enter(edo__caller());
    while (outcome != EDO__WAIT_ELAPSED && !edo__handler_is_due()) {
        EDO__WAKE_FOR_SIGNALS();
        outcome = edo__wait(edo__caller(), what, until);
    }
    errno = saved_errno;
    return outcome == EDO__WAIT_ELAPSED ? 0 : EDO__MAX(until - edo__node_now(edo__world.node), 0);
}

static int64_t sleep_for(int64_t nanoseconds) {
    assert(nanoseconds >= 0);
    if (nanoseconds > 0) return EDO__INTERRUPTIBLE(await_time(nanoseconds));
    int saved_errno = errno;
    EDO_SHIELD();
    edo__clock_spin(EDO__SYSTEM_CALL_TICKS);
    edo_yield();
    errno = saved_errno;
    return 0;
}

static void system_log(const char *text) {
    edo__trace(edo__world.runtime, EDO__OFF, "syslog: %s", text);
}

static void escape(const char *call, const char *advice) {
    EDO__FAIL(EDO_SIM_ESCAPE, "%s would leave the simulation: %s", call, advice);
}

static bool *on_host_flag(void) {
    return edo__world.sim_task ? &edo__world.sim_task->on_host : &edo__world.scheduler_task_on_host;
}

static bool on_host(void) {
    return *on_host_flag();
}

const struct edo__hooks edo__sim_hooks = {
    .clock = read_clock,
    .entropy = read_entropy,
    .call_begins = call_begins,
    .call_ends = call_ends,
    .accesses = edo__libc_accesses,
    .prints = prints,
    .sleep = sleep_for,
    .system_log = system_log,
    .escape = escape,
    .not_simulated = edo__not_simulated,
    .on_host = on_host,
    .getopt = edo__getopt,
    .machine = &edo__sim_machine_hooks,
    .environment = &edo__sim_environment_hooks,
    .signals = &edo__sim_signal_hooks,
    .timers = &edo__sim_timer_hooks,
    .descriptors = &edo__sim_descriptor_hooks,
    .locks = &edo__sim_lock_hooks,
    .threads = &edo__sim_thread_hooks,
    .files = &edo__sim_file_hooks,
    .mappings = &edo__sim_mapping_hooks,
    .sockets = &edo__sim_socket_hooks,
    .polling = &edo__sim_polling_hooks,
    .resolver = &edo__sim_resolver_hooks,
};

bool edo_sim_set_strict(bool strict) {
    if (!edo__simulating) return false;
    bool before = edo__world.strict;
    edo__world.strict = strict;
    return before;
}

bool edo_sim_on_host(void) {
    if (!edo__simulating) return false;
    bool before = on_host();
    *on_host_flag() = true;
    return before;
}

void edo_sim_on_host_end(const bool *was_on_host) {
    if (edo__simulating && was_on_host) *on_host_flag() = *was_on_host;
}

int edo_sim_replace_libc(const char *name, edo_libc_fn replacement) {
    if (!name) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    return edo__hook_replace(name, replacement) ? 0 : -ENOENT;
}

edo_libc_fn edo_sim_libc(const char *name) {
    return name ? edo__hook_named(name) : NULL;
}

bool edo_sim_allow_libc(void) {
    if (!edo__simulating || !edo__world.sim_task) return false;
    bool before = edo__world.sim_task->libc_allowed;
    edo__world.sim_task->libc_allowed = true;
    return before;
}

void edo_sim_allow_libc_end(const bool *was_allowed) {
    if (edo__simulating && edo__world.sim_task && was_allowed)
        edo__world.sim_task->libc_allowed = *was_allowed;
}
