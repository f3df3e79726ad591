/* The hooks for user and group ids. A node acts as root, whoever runs the test: SQLite for one
 * makes more calls as root, so a seed would otherwise replay only for the same user. */
#include "libc-hooks/descriptors.h"
#include "libc-hooks/hook.h"

#include <string.h>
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

/* ---- Its other groups, of which it has none, and its name ---- */

HOOK(STRONG, int, getgroups, int capacity, gid_t *out) {
    if (!edo__io_is_simulated()) return REAL(getgroups)(capacity, out);
    return capacity < 0 ? edo__hook_fails(EINVAL) : 0;
}
SYSCALL(getgroups)

HOOK(WEAK, int, __getgroups_chk, int capacity, gid_t *out, size_t size) {
    return capacity <= 0 || (size_t)capacity <= size / sizeof *out
               ? edo__hook_getgroups(capacity, out)
               : REAL(__getgroups_chk)(capacity, out, size);
}

HOOK(WEAK, int, group_member, gid_t group) {
    return edo__io_is_simulated() ? group == 0 : REAL(group_member)(group);
}

static char root[] = "root";

HOOK(WEAK, char *, getlogin, void) {
    return edo__io_is_simulated() ? root : REAL(getlogin)();
}

HOOK(WEAK, int, getlogin_r, char *buffer, size_t size) {
    if (!edo__io_is_simulated()) return REAL(getlogin_r)(buffer, size);
    return memccpy(buffer, root, '\0', size) ? 0 : ERANGE;
}

HOOK(WEAK, int, __getlogin_r_chk, char *buffer, size_t size, size_t buffer_size) {
    return size <= buffer_size ? edo__hook_getlogin_r(buffer, size)
                               : REAL(__getlogin_r_chk)(buffer, size, buffer_size);
}

HOOK(WEAK, char *, cuserid, char *buffer) {
    if (!edo__io_is_simulated()) return REAL(cuserid)(buffer);
    return buffer ? memcpy(buffer, root, sizeof root) : root;
}

/* ---- Its ids ---- */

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
SETS(WEAK, setfsuid, (id_t a), (a), stays_root(a))
SYSCALL(setfsuid)
SETS(WEAK, setfsgid, (id_t a), (a), stays_root(a))
SYSCALL(setfsgid)
SETS(WEAK, setgroups, (size_t a, const gid_t *b), (a, b), a == 0 || (a == 1 && b && *b == 0))
SYSCALL(setgroups)
SETS(STRONG, initgroups, (const char *a, gid_t b), (a, b), b == 0 && strcmp(a, root) == 0)

HOOK_FILE(users, geteuid);
