/* The hooks that say who and where the process is. Libraries mix these into seeds and names. */
#include "libc-hooks/hook.h"

#include "libc-hooks/signals.h"

#include <string.h>

HOOK(pid_t, getpid, void) {
    return edo__hooks ? EDO__SIMULATED_PID : REAL(getpid)();
}

const void *const edo__process_hook = (const void *)edo__hook_getpid;

HOOK(pid_t, gettid, void) {
    return edo__hooks ? EDO__SIMULATED_PID + edo__hooks->threads->number() : REAL(gettid)();
}

HOOK(pid_t, getppid, void) {
    return edo__hooks ? EDO__SIMULATED_PID - 1 : REAL(getppid)();
}

HOOK(int, kill, pid_t pid, int number) {
    if (pid == EDO__SIMULATED_PID && edo__is_nodes_signal(number)) return HOOK_OF(raise)(number);
    return REAL(kill)(pid == EDO__SIMULATED_PID ? REAL(getpid)() : pid, number);
}

HOOK(int, gethostname, char *buffer, size_t size) {
    if (!edo__hooks) return REAL(gethostname)(buffer, size);
    const char *name = edo__hooks->host_name();
    return memccpy(buffer, name, '\0', size) ? 0 : edo__hook_fails(ENAMETOOLONG);
}

HOOK(int, __gethostname_chk, char *buffer, size_t size, size_t room) {
    return size <= room ? edo__hook_gethostname(buffer, size)
                        : REAL(__gethostname_chk)(buffer, size, room);
}
