/* The handler of SIGTRAP that makes a walk. */
#include "runtime/sim/core/stepping.h"

#include "libc-hooks/signals.h"
#include "runtime/sim/core/breakpoint.h"
#include "runtime/sim/core/cpu.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/scheduler.h"
#include "runtime/util/futex.h"
#include "runtime/util/sanitizers.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A trap costs about 5 µs, so a walk stops early in code that hardly touches memory. */
enum { SPARE_INSTRUCTIONS = 48, INSTRUCTIONS_PER_ACCESS = 12, LONGEST_SPIN_LOOP = 256 };
/* What the simulator may need of the task's stack to switch away from it. */
enum { STACK_TO_STOP = 4 << 10 };

static struct walk {
    enum {
        APPROACHING, /* through the C++ runtime, which starts a std::thread */
        COUNTING,
        BINDING, /* in the loader, since whether a stub is bound yet is no part of the run */
        BOUND,   /* there still, with the symbol found */
        SPLITTING,
    } phase;
    edo__stop_fn *stop;
    uint64_t accesses, instructions; /* that are left */
    bool looks_for_spin;
    uint64_t first_registers;
    bool awaits_step;
    const char *returns_at; /* the stack pointer in the call that runs at full speed, or NULL */
    struct edo__instruction last;
    const char *last_pc;
    uint64_t loaded; /* by the update that is being split */
} walk;

static bool is_walking, has_signal, has_warned;

/* Not into the run's log, which must be the same everywhere. */
static void say(const char *line) {
    edo__raw_syscall(SYS_write, STDERR_FILENO, (long)line, (long)strlen(line), 0, 0, 0);
}

/* The preemption then comes at the next point instead. */
static void warn(const char *reason) {
    if (has_warned) return;
    has_warned = true;
    char line[300];
    (void)snprintf(line, sizeof line,
                   "edo: this seed preempts between instructions, but %s, so the run may "
                   "differ from the seed's own; even seeds never do that\n",
                   reason);
    say(line);
}

static void end_walk(void) {
    edo__breakpoint_clear();
    is_walking = false;
}

static void warn_of_debugger(void) {
    if (edo__world.plan->in_place) warn("a debugger's breakpoint is in the way");
}

static void run_to(const void *address) {
    int rc = edo__breakpoint_set((char *)address);
    if (rc == -EEXIST) warn_of_debugger();
    if (rc < 0 && rc != -EEXIST) warn("the system does not let a process write to its code");
    if (rc < 0) end_walk();
}

/* ---- Stopping ---- */

/* Without a sanitizer: the program's own access has been checked. Both CPUs are little-endian. */
__attribute__((no_sanitize("address", "undefined"))) static void
copy_bytes(volatile void *to, const volatile void *from, size_t size) {
    for (size_t i = 0; i < size; i++) ((volatile char *)to)[i] = ((const volatile char *)from)[i];
}

/* The store of an update is taken back, and made again when the task goes on. */
static void diverted(void) {
    const struct walk own = walk;
    size_t size = own.phase == SPLITTING ? own.last.size : 0;
    uint64_t stored = 0;
    int saved_errno = errno;
    copy_bytes(&stored, own.last.address, size);
    copy_bytes(own.last.address, &own.loaded, size);
    own.stop(own.last_pc + 1);
    copy_bytes(own.last.address, &stored, size);
    edo__signal_unblock(SIGTRAP);
    errno = saved_errno;
}

static void stop(ucontext_t *context) {
    struct edo__sim_task *sim_task = edo__world.sim_task;
    const struct edo__stack *stack = sim_task->domain_member.task->fiber.stack;
    size_t room = (uintptr_t)edo__cpu_sp(context) - (uintptr_t)stack->bottom;
    end_walk();
    bool on_signal_stack =
        (uintptr_t)context - (uintptr_t)context->uc_stack.ss_sp < context->uc_stack.ss_size;
    if (room < STACK_TO_STOP || room > stack->size || !on_signal_stack) return;
    assert(!sim_task->registers);
    sim_task->registers = edo__cpu_save(context);
    if (sim_task->registers) edo__cpu_divert(context, diverted);
}

static void resume(ucontext_t *context) {
    struct edo__sim_task *sim_task = edo__world.sim_task;
    edo__cpu_restore(context, sim_task->registers);
    edo__sim_free(EDO_STEAL(sim_task->registers));
}

/* ---- Walking ---- */

static bool may_stop(void) {
    const struct edo__sim_task *sim_task = edo__world.sim_task;
    return edo__hooks && sim_task && !sim_task->call && !sim_task->on_host &&
           edo__spin_locks_held() == 0;
}

static bool is_on_own_stack(const char *address) {
    const struct edo__stack *stack = edo__world.sim_task->domain_member.task->fiber.stack;
    return (uintptr_t)address - (uintptr_t)stack->bottom < stack->size;
}

/* A trap while SIGTRAP is blocked would end the process. */
static bool may_block_traps(const void *function) {
    return function == (const void *)pthread_sigmask || function == (const void *)sigprocmask;
}

static void run_call(const ucontext_t *context) {
    char *back = edo__cpu_return_address(context);
    walk.returns_at = edo__cpu_sp(context);
    bool comes_back = walk.phase != COUNTING || edo__is_program_code(back);
    if (walk.last.kind != EDO__RETURNS && comes_back && !may_block_traps(edo__cpu_pc(context)))
        run_to(back);
    else
        end_walk();
}

/* Each of these gives whether to execute the instruction. */

static bool pass_binding(const ucontext_t *context) {
    if (walk.last.kind != EDO__CALLS) return true;
    walk.phase = BOUND;
    run_call(context);
    return false;
}

static bool pass_if_no_spin(ucontext_t *context, const struct edo__instruction *next) {
    uint64_t registers = edo__cpu_hash_registers(context);
    if (next->kind == EDO__SPIN_HINT || registers == walk.first_registers || walk.accesses == 0)
        stop(context);
    else if (walk.instructions-- == 0)
        end_walk();
    else if (!walk.first_registers)
        walk.first_registers = registers;
    return is_walking;
}

static bool pass_and_count(ucontext_t *context, const struct edo__instruction *next,
                           bool after_call) {
    bool accesses =
        (next->kind == EDO__ACCESS || next->kind == EDO__UPDATE) && !is_on_own_stack(next->address);
    if (after_call && walk.accesses > 0) walk.accesses--;
    if (walk.instructions-- == 0 || (walk.accesses == 0 && (accesses || after_call))) {
        stop(context);
        return false;
    }
    if (accesses && next->kind == EDO__UPDATE && --walk.accesses == 0) {
        walk.phase = SPLITTING;
        copy_bytes(&walk.loaded, next->address, next->size);
    } else {
        walk.accesses -= accesses;
    }
    return true;
}

static bool pass(ucontext_t *context, const struct edo__instruction *next, bool after_call) {
    const char *pc = edo__cpu_pc(context);
    bool jumped = walk.last.kind == EDO__JUMPS_BY_GOT || walk.last.kind == EDO__JUMPS_BY_REGISTER;
    bool follows_last = (uintptr_t)pc - (uintptr_t)walk.last_pc < 16;
    bool is_program = edo__is_program_code(pc) && !next->is_opaque &&
                      (follows_last || !edo__is_linked_in_runtime(pc));
    if (walk.last.kind == EDO__JUMPS_BY_GOT && next->may_bind)
        walk.phase = BINDING;
    else if ((walk.phase == BOUND && jumped) || (walk.phase == APPROACHING && is_program))
        walk.phase = COUNTING;
    walk.last_pc = pc;
    if (walk.phase == BINDING || walk.phase == BOUND) return pass_binding(context);
    if (walk.phase == APPROACHING) {
        if (!edo__is_cxx_runtime(pc) || walk.instructions-- == 0) end_walk();
        return is_walking;
    }
    if (is_program)
        return walk.looks_for_spin ? pass_if_no_spin(context, next)
                                   : pass_and_count(context, next, after_call);
    run_call(context);
    return false;
}

/* Goes on until the CPU has to execute something. */
static void advance(ucontext_t *context) {
    for (bool after_call = walk.returns_at && walk.phase == COUNTING;; after_call = false) {
        walk.returns_at = NULL;
        struct edo__instruction next = edo__cpu_decode(context);
        if (next.kind == EDO__BREAKS) warn_of_debugger();
        if (next.kind == EDO__BREAKS) end_walk();
        bool executes = is_walking && pass(context, &next, after_call);
        walk.last = executes ? next : (struct edo__instruction){0};
        if (!executes) return;
        if (next.ends_at) {
            run_to(next.ends_at);
            return;
        }
        enum edo__step how = edo__cpu_step(context);
        walk.awaits_step = how == EDO__TRAPS;
        if (how == EDO__FALLS_THROUGH) run_to(walk.last_pc + edo__breakpoint_code.size);
        if (how != EDO__EMULATED) return;
    }
}

static void on_own_trap(ucontext_t *context) {
    edo__cpu_run(context);
    walk.awaits_step = false;
    /* Deeper in the stack, the call has called the program back. */
    if (!may_stop() || edo__cpu_sp(context) < walk.returns_at)
        end_walk();
    else if (walk.phase == SPLITTING)
        stop(context);
    else
        advance(context);
}

/* Another thread may meet the breakpoint. It then tries again, until that has gone. */
static bool met_breakpoint(const ucontext_t *context, const char *address) {
    if (address == edo__breakpoint_address) return true;
    if (edo__simulating) return false;
    ucontext_t before = *context;
    edo__cpu_set_pc(&before, address);
    return edo__cpu_decode(&before).kind != EDO__BREAKS || address == edo__breakpoint_address;
}

static void on_trap(int number, siginfo_t *info, void *raw) {
    ucontext_t *context = raw;
    int saved_errno = errno;
    char *broke_at = edo__cpu_pc(context) - edo__breakpoint_code.trap_offset;
    bool by_breakpoint = info->si_code == SI_KERNEL || info->si_code == TRAP_BRKPT;
    if (info->si_code > 0 && info->si_code != SI_KERNEL && edo__simulating && walk.awaits_step) {
        on_own_trap(context);
    } else if (by_breakpoint && broke_at == edo__cpu_diversion_end) {
        resume(context);
    } else if (by_breakpoint && met_breakpoint(context, broke_at)) {
        edo__cpu_set_pc(context, broke_at);
        if (edo__simulating && edo__breakpoint_clear()) on_own_trap(context);
    } else {
        edo__signal_pass_on(number, info, context);
    }
    errno = saved_errno;
}

/* ---- Starting ---- */

/* gdb moves %rip back to a breakpoint, and version 13 loses its name $pc at an exec. */
#ifdef __x86_64__
#define STEPPED "($eflags & 0x100) || "
#define BROKE_AT "(char *)$rip"
#define AS_IT_TRAPPED "set $rip += !($eflags & 0x100)\n"
#else
#define STEPPED ""
#define BROKE_AT "(char *)$pc"
#define AS_IT_TRAPPED ""
#endif

/* "handle SIGTRAP pass" would hand on the traps of gdb's own breakpoints too. */
__attribute__((used, retain)) const char edo__gdb_script[] =
    "catch signal SIGTRAP\n"
    "condition $bpnum " STEPPED BROKE_AT " == *(char **)&edo__breakpoint_address || " BROKE_AT
    " == (char *)&edo__cpu_diversion_end\n"
    "commands\n"
    "silent\n" AS_IT_TRAPPED "signal SIGTRAP\n"
    "end\n"
    "catch signal SIGTRAP\n"
    "condition $bpnum $_siginfo.si_code <= 0\n";

static bool is_traced(void) {
    char text[4096] = "";
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    FILE *status = fopen("/proc/self/status", "re");
    if (status) (void)!fread(text, 1, sizeof text - 1, status);
    if (status) (void)fclose(status);
    edo__hooks = hooks;
    return strstr(text, "TracerPid:") && !strstr(text, "TracerPid:\t0");
}

static bool begin_walk(struct walk fresh) {
    assert(!is_walking);
    if (edo__under_valgrind() || __tsan_get_current_fiber) {
        warn(edo__under_valgrind() ? "Valgrind cannot do that" : "ThreadSanitizer cannot do that");
        return false;
    }
    if (!has_signal) edo__signal_claim(SIGTRAP, on_trap);
    is_walking = has_signal = edo__world.stop_is_planned = true;
    walk = fresh;
    return true;
}

void edo__walk_start(const void *from, uint64_t accesses, edo__stop_fn *stop_fn) {
    assert(accesses > 0);
    int saved_errno = errno;
    if (!has_signal && edo__world.plan->in_place && !edo__world.plan->break_at && is_traced())
        say("edo: this seed preempts between instructions, so a debugger has to pass SIGTRAP on: "
            "use --debug, or \"edo traps\" from edo_gdb.py\n");
    uint64_t capped = EDO__MIN(accesses, UINT32_MAX);
    if (begin_walk(
            (struct walk){.phase = edo__is_program_code(from) ? COUNTING : APPROACHING,
                          .stop = stop_fn,
                          .accesses = accesses,
                          .instructions = SPARE_INSTRUCTIONS + INSTRUCTIONS_PER_ACCESS * capped})) {
        edo__signal_unblock(SIGTRAP);
        run_to(from);
    }
    errno = saved_errno;
}

void edo__walk_if_spinning(ucontext_t *context, bool anyway, edo__stop_fn *stop_fn) {
    const char *pc = edo__cpu_pc(context);
    if (is_walking || !may_stop() || !edo__is_program_code(pc) || edo__world.sim_task->registers ||
        sigismember(&context->uc_sigmask, SIGTRAP))
        return;
    if (begin_walk((struct walk){.phase = COUNTING,
                                 .stop = stop_fn,
                                 .accesses = !anyway,
                                 .instructions = LONGEST_SPIN_LOOP,
                                 .looks_for_spin = true}))
        advance(context);
}

void edo__walk_cancel(void) {
    if (is_walking && walk.awaits_step) warn("this machine does not trap after each one");
    walk.awaits_step = false;
    end_walk();
}

void edo__stepping_end(void) {
    assert(!is_walking);
    edo__breakpoints_end();
    if (has_signal) edo__signal_release(SIGTRAP);
    has_signal = has_warned = false;
}
