/* The hooks that say who the process is, and that concern others. A node has just the one. */
#include "libc-hooks/hook.h"

#include "libc-hooks/machine.h"
#include "libc-hooks/signals.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <threads.h>
#include <unistd.h>

enum { PARENT = EDO__SIMULATED_PID - 1 }; /* which leads the group and the session at a boot */

/* ---- Ids. Libraries mix these into seeds and names. ---- */

HOOK(WEAK, pid_t, getpid, void) {
    UNHOOKED_FOR_SANITIZERS();
    return edo__hooks ? EDO__SIMULATED_PID : REAL(getpid)();
}
SYSCALL_EVEN_ON_HOST(getpid)

HOOK_ALIAS(WEAK, __getpid, getpid);

HOOK(WEAK, pid_t, getppid, void) {
    return edo__hooks ? PARENT : REAL(getppid)();
}
SYSCALL_EVEN_ON_HOST(getppid)

unsigned edo__worker_number;

int edo__thread_number(void) {
    return edo__worker_number ? EDO__FIRST_WORKER + (int)edo__worker_number
                              : edo__hooks->threads->number();
}

HOOK(WEAK, pid_t, gettid, void) {
    return edo__hooks ? EDO__SIMULATED_PID + edo__thread_number() : REAL(gettid)();
}
SYSCALL_EVEN_ON_HOST(gettid)

/* The other workers' ids are the addresses of copies of glibc's record of the real thread. So any
 * function that takes a pthread_t finds what it expects there, and acts on the real thread. They
 * lie where address randomisation does not move them, since programs hash a pthread_t. */
enum { COPIES = 2048, COPY_SIZE = 4096 };
#define COPIES_ADDRESS ((void *)0x1e0100000000)
static char *copies;

bool edo__copies_first_worker;

static bool map_copies(void) {
    if (copies) return true;
    const struct edo__hooks *hooks = edo__hooks;
    int saved_errno = errno;
    edo__hooks = NULL;
    char *mapped = mmap(COPIES_ADDRESS, (size_t)COPIES * COPY_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    edo__hooks = hooks;
    errno = saved_errno;
    if (mapped != MAP_FAILED) copies = mapped;
    return copies;
}

HOOK(WEAK, pthread_t, pthread_self, void) {
    UNHOOKED_FOR_SANITIZERS();
    pthread_t real = REAL(pthread_self)();
    if (!edo__hooks) return real;
    if (edo__worker_number == 0 &&
        (!edo__copies_first_worker || edo__hooks->threads->get_info(real, NULL)))
        return real;
    static const uint32_t *size; /* which glibc publishes for debuggers */
    if (!size) size = edo__hooks_find_real("", "_thread_db_sizeof_pthread");
    if (!size || *size > COPY_SIZE || !map_copies()) return real;
    char *copy = copies + (size_t)(edo__worker_number % COPIES) * COPY_SIZE;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (pthread_t)memcpy(copy, (const void *)real, *size);
}

HOOK_ALIAS(WEAK, thrd_current, pthread_self);

int edo__thread_number_of(pthread_t thread) {
    uintptr_t offset = (uintptr_t)thread - (uintptr_t)copies;
    if (!copies || offset >= (uintptr_t)COPIES * COPY_SIZE)
        return edo__hooks->threads->number_of(thread);
    return offset < COPY_SIZE ? 0 : EDO__FIRST_WORKER + (int)(offset / COPY_SIZE);
}

/* ---- Its group and its session ---- */

static struct edo__process_settings *settings(void) {
    return edo__hooks->machine->process();
}

static bool is_self(pid_t pid) {
    return pid == 0 || pid == EDO__SIMULATED_PID;
}

static pid_t leader(pid_t asked_of, bool leads) {
    if (asked_of == PARENT) return PARENT;
    return !is_self(asked_of) ? edo__hook_fails(ESRCH) : leads ? EDO__SIMULATED_PID : PARENT;
}

HOOK(WEAK, pid_t, getpgid, pid_t pid) {
    return edo__io_is_simulated() ? leader(pid, settings()->leads_group) : REAL(getpgid)(pid);
}
SYSCALL(getpgid)

HOOK(WEAK, pid_t, getpgrp, void) {
    return edo__hook_getpgid(0);
}
X86_64_ONLY(SYSCALL(getpgrp))

HOOK(WEAK, pid_t, getsid, pid_t pid) {
    return edo__io_is_simulated() ? leader(pid, settings()->leads_session) : REAL(getsid)(pid);
}
SYSCALL(getsid)

HOOK(WEAK, int, setpgid, pid_t pid, pid_t group) {
    if (!edo__io_is_simulated()) return REAL(setpgid)(pid, group);
    if (group < 0) return edo__hook_fails(EINVAL);
    if (!is_self(pid)) return edo__hook_fails(ESRCH);
    if (settings()->leads_session || (!is_self(group) && group != PARENT))
        return edo__hook_fails(EPERM);
    settings()->leads_group = is_self(group);
    return 0;
}
SYSCALL(setpgid)

HOOK(WEAK, int, setpgrp, void) {
    return edo__hook_setpgid(0, 0);
}

HOOK(WEAK, pid_t, setsid, void) {
    if (!edo__io_is_simulated()) return REAL(setsid)();
    if (settings()->leads_group) return edo__hook_fails(EPERM);
    settings()->leads_group = settings()->leads_session = true;
    return EDO__SIMULATED_PID;
}
SYSCALL(setsid)

HOOK_ALIAS(WEAK, __getpgid, getpgid);
HOOK_ALIAS(WEAK, __bsd_getpgrp, getpgid);
HOOK_ALIAS(WEAK, __setpgid, setpgid);

/* ---- Signals by id ---- */

HOOK(STRONG, int, kill, pid_t pid, int number) {
    if (edo__io_is_simulated() && !is_self(pid) && pid != -edo__hook_getpgrp()) {
        if (number != 0) edo__hooks->not_simulated("a signal to another process");
        return pid == PARENT ? 0 : edo__hook_fails(ESRCH);
    }
    if (edo__signal_is_simulated(number)) return edo__send_signal(EDO__ANY_THREAD, number, SI_USER);
    bool is_own = pid == EDO__SIMULATED_PID || edo__io_is_simulated();
    return REAL(kill)(is_own ? REAL(getpid)() : pid, number);
}
SYSCALL(kill)

HOOK(WEAK, int, sigqueue, pid_t pid, int number, union sigval value) {
    if (!edo__io_is_simulated()) return REAL(sigqueue)(pid, number, value);
    if (pid <= 0) return edo__hook_fails(ESRCH);
    if (pid != EDO__SIMULATED_PID || number == 0) return edo__hook_kill(pid, number);
    if (!edo__signal_is_simulated(number)) return REAL(sigqueue)(REAL(getpid)(), number, value);
    return RESULT(edo__hooks->signals->send(EDO__ANY_THREAD, number, SI_QUEUE, value));
}

HOOK(WEAK, int, killpg, pid_t group, int number) {
    return group < 0 ? edo__hook_fails(EINVAL) : edo__hook_kill(-group, number);
}

HOOK(WEAK, int, tgkill, pid_t pid, pid_t thread, int number) {
    if (!edo__io_is_simulated()) return REAL(tgkill)(pid, thread, number);
    if (pid <= 0 || thread <= 0) return edo__hook_fails(EINVAL);
    if (pid != EDO__SIMULATED_PID || thread < pid || !edo__hooks->machine->thread(thread - pid))
        return edo__hook_fails(ESRCH);
    if (number == 0) return 0;
    if (edo__signal_is_simulated(number))
        return RESULT(edo__send_signal(thread - pid, number, SI_TKILL));
    if (thread != edo__hook_gettid())
        edo__hooks->not_simulated("tgkill of another thread with one of the host's signals");
    return HOOK_OF(raise)(number);
}
SYSCALL(tgkill)

/* ---- Children, of which it has none ---- */

#define WAITS(binding, name)                                                              \
    HOOK(binding, int, name, long a, long b, long c, long d) {                            \
        return edo__io_is_simulated() ? edo__hook_fails(ECHILD) : REAL(name)(a, b, c, d); \
    }

/* clang-format off */
WAITS(STRONG, wait) WAITS(STRONG, waitpid) WAITS(STRONG, wait3)
WAITS(STRONG, wait4) SYSCALL(wait4) WAITS(STRONG, waitid) SYSCALL(waitid)
HOOK_ALIAS(WEAK, __wait, wait);
HOOK_ALIAS(WEAK, __waitpid, waitpid);
/* clang-format on */

/* ---- prctl ---- */

static const struct control {
    int set, get;
    long at_boot;
    bool by_pointer; /* `get` stores the value, and does not return it */
} controls[] = {
    [EDO__DUMPABLE] = {PR_SET_DUMPABLE, PR_GET_DUMPABLE, 1, false},
    [EDO__KEEPCAPS] = {PR_SET_KEEPCAPS, PR_GET_KEEPCAPS, 0, false},
    {PR_SET_NO_NEW_PRIVS, PR_GET_NO_NEW_PRIVS, 0, false},
    {PR_SET_THP_DISABLE, PR_GET_THP_DISABLE, 0, false},
    {PR_SET_TIMERSLACK, PR_GET_TIMERSLACK, 50000, false},
    {PR_SET_PDEATHSIG, PR_GET_PDEATHSIG, 0, true},
    {PR_SET_CHILD_SUBREAPER, PR_GET_CHILD_SUBREAPER, 0, true},
};

_Static_assert(sizeof controls / sizeof *controls == EDO__RECORDED_CONTROLS, "each has its room");

static int control_name(int option, char *name) {
    char cut[EDO__THREAD_NAME_SIZE] = "";
    if (!name) return -EFAULT;
    pthread_t self = edo__hook_pthread_self();
    if (option == PR_GET_NAME) return -HOOK_OF(pthread_getname_np)(self, name, sizeof cut);
    memccpy(cut, name, '\0', sizeof cut - 1);
    return -HOOK_OF(pthread_setname_np)(self, cut);
}

static int control(int option, long argument) {
    enum { SET_VMA = 0x53564d41 };
    void *pointer = (void *)argument; /* NOLINT(performance-no-int-to-ptr) */
    if (option == PR_SET_NAME || option == PR_GET_NAME) return control_name(option, pointer);
    if (option == PR_SET_PTRACER || option == PR_GET_SECCOMP) return 0;
    if (option == PR_CAPBSET_READ) return (unsigned)argument <= EDO__LAST_CAPABILITY ? 1 : -EINVAL;
    if (option == SET_VMA) return -EINVAL; /* as in a kernel that does not name mappings */
    for (size_t i = 0; i < EDO__RECORDED_CONTROLS; i++) {
        __auto_type recorded = &settings()->controls[i];
        if (option == controls[i].set) {
            recorded->is_set = true;
            recorded->value = argument;
            return 0;
        }
        if (option != controls[i].get) continue;
        int value = (int)(recorded->is_set ? recorded->value : controls[i].at_boot);
        if (!controls[i].by_pointer) return value;
        if (!pointer) return -EFAULT;
        *(int *)pointer = value;
        return 0;
    }
    char what[32];
    (void)snprintf(what, sizeof what, "prctl with option %d", option);
    edo__hooks->not_simulated(what);
    return -EINVAL;
}

HOOK(STRONG, int, prctl, int option, long a, long b, long c, long d) {
    return edo__io_is_simulated() ? RESULT(control(option, a)) : REAL(prctl)(option, a, b, c, d);
}
SYSCALL(prctl)

HOOK_FILE(process, getpid);
