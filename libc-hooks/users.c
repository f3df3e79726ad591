/* The hooks for user and group ids. A node acts as root, whoever runs the test: SQLite for one
 * makes more calls as root, so a seed would otherwise replay only for the same user. */
#include "libc-hooks/descriptors.h"
#include "libc-hooks/hook.h"

#include <sys/types.h>

static bool stays_root(id_t id) {
    return id == 0 || id == (id_t)-1;
}

#define GETS(binding, name)                               \
    HOOK(binding, id_t, name, void) {                     \
        UNHOOKED_FOR_SANITIZERS();                        \
        return edo__io_is_simulated() ? 0 : REAL(name)(); \
    }

#define GETS_ALL(binding, name)                                                 \
    HOOK(binding, int, name, id_t *real, id_t *effective, id_t *saved) {        \
        if (!edo__io_is_simulated()) return REAL(name)(real, effective, saved); \
        if (!real || !effective || !saved) return edo__hook_fails(EFAULT);      \
        *real = *effective = *saved = 0;                                        \
        return 0;                                                               \
    }

/* The real call would change all nodes, and the runner's side of the process. */
#define SETS(binding, name, parameters, arguments, changes_nothing)                     \
    HOOK(binding, int, name, EDO__UNWRAP parameters) {                                  \
        if (!edo__io_is_simulated()) return REAL(name)(EDO__UNWRAP arguments);          \
        if (!(changes_nothing)) edo__hooks->not_simulated(#name " to other than root"); \
        return 0;                                                                       \
    }

/* clang-format off */
GETS(WEAK, getuid)
SYSCALL(getuid)
GETS(WEAK, geteuid)
SYSCALL(geteuid)
GETS(WEAK, getgid)
SYSCALL(getgid)
GETS(WEAK, getegid)
SYSCALL(getegid)
GETS_ALL(STRONG, getresuid)
SYSCALL(getresuid)
GETS_ALL(STRONG, getresgid)
SYSCALL(getresgid)

SETS(WEAK, setuid, (id_t a), (a), a == 0)
SYSCALL(setuid)
SETS(WEAK, setgid, (id_t a), (a), a == 0)
SYSCALL(setgid)
SETS(WEAK, seteuid, (id_t a), (a), a == 0)
SETS(WEAK, setegid, (id_t a), (a), a == 0)
SETS(WEAK, setreuid, (id_t a, id_t b), (a, b), stays_root(a) && stays_root(b))
SYSCALL(setreuid)
SETS(WEAK, setregid, (id_t a, id_t b), (a, b), stays_root(a) && stays_root(b))
SYSCALL(setregid)
SETS(WEAK, setresuid, (id_t a, id_t b, id_t c), (a, b, c),
     stays_root(a) && stays_root(b) && stays_root(c))
SYSCALL(setresuid)
SETS(WEAK, setresgid, (id_t a, id_t b, id_t c), (a, b, c),
     stays_root(a) && stays_root(b) && stays_root(c))
SYSCALL(setresgid)

HOOK_FILE(users, geteuid);
