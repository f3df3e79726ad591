/* The hooks that say who and where the process is. Libraries mix these into seeds and names. */
#include "libc-hooks/hook.h"

#include "libc-hooks/signals.h"
#include "libc-hooks/threads.h"

#include <string.h>
#include <threads.h>

HOOK(WEAK, pid_t, getpid, void) {
    UNHOOKED_FOR_SANITIZERS();
    return edo__hooks ? EDO__SIMULATED_PID : REAL(getpid)();
}
SYSCALL_EVEN_ON_HOST(getpid)

unsigned edo__worker_number;

HOOK(WEAK, pid_t, gettid, void) {
    enum { FIRST_WORKER = 1 << 24 }; /* above the simulated threads */
    if (!edo__hooks) return REAL(gettid)();
    return EDO__SIMULATED_PID + (edo__worker_number ? FIRST_WORKER + (int)edo__worker_number
                                                    : edo__hooks->threads->number());
}
SYSCALL_EVEN_ON_HOST(gettid)

/* The other workers' ids are the addresses of copies of glibc's record of the real thread. So any
 * function that takes a pthread_t finds what it expects there, and acts on the real thread. */
HOOK(WEAK, pthread_t, pthread_self, void) {
    UNHOOKED_FOR_SANITIZERS();
    pthread_t real = REAL(pthread_self)();
    if (!edo__hooks || edo__worker_number == 0) return real;
    static _Alignas(64) char copies[2048][4096]; /* untouched pages cost nothing */
    static const uint32_t *size;                 /* which glibc publishes for debuggers */
    if (!size) size = edo__hooks_find_real("", "_thread_db_sizeof_pthread");
    if (!size || *size > sizeof *copies) return real;
    char *copy = copies[edo__worker_number % (sizeof copies / sizeof *copies)];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (pthread_t)memcpy(copy, (const void *)real, *size);
}

HOOK_ALIAS(WEAK, thrd_current, pthread_self);

HOOK(WEAK, pid_t, getppid, void) {
    return edo__hooks ? EDO__SIMULATED_PID - 1 : REAL(getppid)();
}

HOOK(STRONG, int, kill, pid_t pid, int number) {
    if (pid == EDO__SIMULATED_PID && edo__signal_is_simulated(number))
        return HOOK_OF(raise)(number);
    return REAL(kill)(pid == EDO__SIMULATED_PID ? REAL(getpid)() : pid, number);
}

HOOK(WEAK, int, gethostname, char *buffer, size_t size) {
    if (!edo__hooks) return REAL(gethostname)(buffer, size);
    const char *name = edo__hooks->host_name();
    return memccpy(buffer, name, '\0', size) ? 0 : edo__hook_fails(ENAMETOOLONG);
}

HOOK(WEAK, int, __gethostname_chk, char *buffer, size_t size, size_t buffer_size) {
    return size <= buffer_size ? edo__hook_gethostname(buffer, size)
                               : REAL(__gethostname_chk)(buffer, size, buffer_size);
}

HOOK_FILE(process, getpid);
