/* Installs seccomp filters that raise SIGSYS for a system call from certain addresses.
 *
 * A filter cannot be removed, and children inherit it. So it names the code to be stopped and not
 * the code to be trusted, which has other addresses in another program. */
#include "runtime/sim/command/fence.h"

#include "libc-hooks/lookup.h"
#include "libc-hooks/signals.h"
#include "runtime/sim/core/cpu.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/libraries.h"

#include <linux/filter.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

/* The kernel gives the address that follows the instruction. */
#ifdef __x86_64__
enum { INSTRUCTION_SIZE = 2 };
#else
enum { INSTRUCTION_SIZE = 4 };
#endif

enum { BY_SECCOMP = 1, MARK = 0xed0, RANGES_IN_A_FILTER = 64, RULE_LENGTH = 6 };

struct range {
    uintptr_t start, end;
};

/* The kernel limits the length of a thread's filters, and runs in place reuse their addresses. */
static struct fenced {
    long thread;
    size_t count;
    struct range all[1024];
} fenced;

static struct fence {
    bool has_signal, has_warned;
    size_t length;
    struct sock_filter rules[RANGES_IN_A_FILTER * RULE_LENGTH + 1]; /* not yet installed */
    const char *escaped_at;
    long escaped_number;
} fence;

static long ask_kernel(long number, long a, long b, const void *c) {
    static long (*libc_syscall)(long number, ...);
    if (!libc_syscall) libc_syscall = (long (*)(long, ...))edo__hooks_find_in_libc("syscall");
    return libc_syscall(number, a, b, c, 0L, 0L);
}

/* ---- An escape ---- */

static void fail(void) {
    struct edo__segment segment = {.path = "generated code"};
    edo__find_segment(fence.escaped_at, &segment);
    char number[32], offset[32] = "";
    const char *name = edo__syscall_name(fence.escaped_number);
    (void)snprintf(number, sizeof number, "%ld", fence.escaped_number);
    if (segment.base)
        (void)snprintf(offset, sizeof offset, "+%#zx", (size_t)(fence.escaped_at - segment.base));
    EDO__FAIL(EDO_SIM_ESCAPE,
              "the system call %s would leave the simulation, since %s%s makes it inline: use a "
              "build that makes it through libc",
              name ? name : number, basename(segment.path), offset);
}

/* The run fails on the task's stack, as if the instruction had been a call of `fail`. */
static void on_system_call(int number, siginfo_t *info, void *context) {
    if (info->si_code != BY_SECCOMP || info->si_errno != MARK) {
        edo__signal_pass_on(number, info, context);
        return;
    }
    fence.escaped_at = edo__cpu_pc(context) - INSTRUCTION_SIZE;
    fence.escaped_number = info->si_syscall;
    edo__cpu_set_pc(context, fence.escaped_at);
    edo__cpu_divert(context, fail);
}

/* ---- Filters ---- */

static void install(void) {
    if (fence.length == 0) return;
    fence.rules[fence.length++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {(unsigned short)fence.length, fence.rules};
    fence.length = 0;
    /* Without the flag, older kernels would slow the thread down to guard against Spectre. */
    if (ask_kernel(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, NULL) == 0 &&
        ask_kernel(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                   &program) == 0)
        return;
    fenced.count = 0;
    if (!fence.has_warned) /* not into the run's log, which must be the same everywhere */
        (void)fprintf(stderr,
                      "edo: the system refuses a seccomp filter (%s), so a system call that a "
                      "command makes inline could reach the host\n",
                      strerrordesc_np(errno));
    fence.has_warned = true;
}

/* A filter has only words of 32 bits, so both addresses must have the same upper one. */
static void add_rule(uintptr_t first, uintptr_t last) {
    assert(first >> 32 == last >> 32);
    const uint32_t lower = offsetof(struct seccomp_data, instruction_pointer), upper = lower + 4;
    const struct sock_filter rule[RULE_LENGTH] = {
        BPF_STMT(BPF_LD | BPF_ABS, upper),
        BPF_JUMP(BPF_JMP | BPF_JEQ, (uint32_t)(first >> 32), 0, 4),
        BPF_STMT(BPF_LD | BPF_ABS, lower),
        BPF_JUMP(BPF_JMP | BPF_JGE, (uint32_t)first, 0, 2),
        BPF_JUMP(BPF_JMP | BPF_JGT, (uint32_t)last, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_TRAP | MARK),
    };
    if (fence.length + RULE_LENGTH >= EDO__COUNT(fence.rules)) install();
    memcpy(&fence.rules[fence.length], rule, sizeof rule);
    fence.length += RULE_LENGTH;
}

static void add_range(const void *start, size_t size) {
    struct range range = {(uintptr_t)start, (uintptr_t)start + size};
    for (size_t i = 0; i < fenced.count; i++) {
        if (fenced.all[i].start <= range.start && range.end <= fenced.all[i].end) return;
    }
    if (fenced.count < EDO__COUNT(fenced.all)) fenced.all[fenced.count++] = range;
    for (uintptr_t first = range.start + 1; first <= range.end; first = (first | UINT32_MAX) + 1)
        add_rule(first, EDO__MIN(range.end, first | UINT32_MAX));
}

static void begin(void) {
    assert(!edo__hooks);
    if (fence.has_signal) return;
    long thread = ask_kernel(SYS_gettid, 0, 0, NULL);
    if (fenced.thread != thread) fenced.count = 0;
    fenced.thread = thread;
    edo__signal_claim(SIGSYS, on_system_call);
    edo__signal_unblock(SIGSYS);
    fence.has_signal = true;
}

void edo__fence_objects(const struct edo__objects *objects) {
    begin();
    for (size_t i = 0; i < objects->count; i++) {
        const struct edo__object *object = objects->all[i];
        for (size_t k = 0; !object->is_shared && k < object->segment_count; k++) {
            const ElfW(Phdr) *segment = &object->segments[k];
            if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
                add_range(object->base + segment->p_vaddr, segment->p_memsz);
        }
    }
    install();
}

void edo__fence_code(const void *start, size_t size) {
    begin();
    add_range(start, size);
    install();
}

void edo__fence_end(void) {
    assert(fence.length == 0);
    if (fence.has_signal) edo__signal_release(SIGSYS);
    fence.has_signal = fence.has_warned = false;
}
