/* The hooks for user and group ids. A node acts as root, whoever runs the test: SQLite for one
 * makes more calls as root, so a seed would otherwise replay only for the same user. */
#include "libc-hooks/descriptors.h"
#include "libc-hooks/hook.h"

#include <sys/types.h>

static bool stays_root(id_t id) {
    return id == 0 || id == (id_t)-1;
}

#define GETS(name)                                 \
    HOOK(id_t, name, void) {                       \
        return edo__in_world() ? 0 : REAL(name)(); \
    }

#define GETS_ALL(name)                                                     \
    HOOK(int, name, id_t *real, id_t *effective, id_t *saved) {            \
        if (!edo__in_world()) return REAL(name)(real, effective, saved);   \
        if (!real || !effective || !saved) return edo__hook_fails(EFAULT); \
        *real = *effective = *saved = 0;                                   \
        return 0;                                                          \
    }

/* The real call would change all nodes, and the runner's side of the process. */
#define SETS(name, parameters, arguments, changes_nothing)                              \
    HOOK(int, name, EDO__UNWRAP parameters) {                                           \
        if (!edo__in_world()) return REAL(name)(EDO__UNWRAP arguments);                 \
        if (!(changes_nothing)) edo__hooks->not_simulated(#name " to other than root"); \
        return 0;                                                                       \
    }

/* clang-format off */
GETS(getuid) GETS(geteuid) GETS_ALL(getresuid)
GETS(getgid) GETS(getegid) GETS_ALL(getresgid)

SETS(setuid, (id_t a), (a), a == 0)
SETS(setgid, (id_t a), (a), a == 0)
SETS(seteuid, (id_t a), (a), a == 0)
SETS(setegid, (id_t a), (a), a == 0)
SETS(setreuid, (id_t a, id_t b), (a, b), stays_root(a) && stays_root(b))
SETS(setregid, (id_t a, id_t b), (a, b), stays_root(a) && stays_root(b))
SETS(setresuid, (id_t a, id_t b, id_t c), (a, b, c), stays_root(a) && stays_root(b) && stays_root(c))
SETS(setresgid, (id_t a, id_t b, id_t c), (a, b, c), stays_root(a) && stays_root(b) && stays_root(c))

const void *const edo__users_hook = (const void *)edo__hook_geteuid;
