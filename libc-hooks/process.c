/* The hooks that say who and where the process is. Libraries mix these into seeds and names. */
#include "libc-hooks/hook.h"

#include "libc-hooks/signals.h"

#include <string.h>

HOOK(WEAK, pid_t, getpid, void) {
    UNHOOKED_FOR_SANITIZERS();
    return edo__hooks ? EDO__SIMULATED_PID : REAL(getpid)();
}
SYSCALL_EVEN_ON_HOST(getpid)

HOOK(WEAK, pid_t, gettid, void) {
    return edo__hooks ? EDO__SIMULATED_PID + edo__hooks->threads->number() : REAL(gettid)();
}
SYSCALL_EVEN_ON_HOST(gettid)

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
