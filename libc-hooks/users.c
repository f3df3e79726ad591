/* The hooks for user and group ids and for capabilities, with the rules of Linux's kernel/sys.c and
 * security/commoncap.c. A boot begins as root, whoever runs the test: SQLite for one makes more
 * calls as root, so a seed would otherwise replay only for the same user. */
#include "libc-hooks/descriptors.h"
#include "libc-hooks/hook.h"
#include "libc-hooks/machine.h"

#include <linux/capability.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>

#define UNCHANGED ((id_t)-1)
#define BIT(capability) (UINT64_C(1) << (capability))
/* No node may raise a hard limit. */
#define AT_BOOT ((BIT(EDO__LAST_CAPABILITY + 1) - 1) & ~BIT(CAP_SYS_RESOURCE))
#define OVER_FILES                                                                        \
    (BIT(CAP_CHOWN) | BIT(CAP_MKNOD) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_DAC_READ_SEARCH) | \
     BIT(CAP_FOWNER) | BIT(CAP_FSETID) | BIT(CAP_MAC_OVERRIDE) | BIT(CAP_LINUX_IMMUTABLE))

static struct edo__credentials *own(void) {
    return edo__hooks->machine->credentials();
}

/* ---- Changing ids. `kind` is the capability that lifts the rules. ---- */

enum kind { USER = CAP_SETUID, GROUP = CAP_SETGID };

static struct edo__ids *ids_of(enum kind kind) {
    return kind == USER ? &own()->user : &own()->group;
}

static bool is_privileged(enum kind kind) {
    return !(own()->not_effective & BIT(kind));
}

static bool has(const struct edo__ids *ids, id_t id) {
    return id == ids->real || id == ids->effective || id == ids->saved;
}

static bool may_take(enum kind kind, id_t id) {
    return id == UNCHANGED || has(ids_of(kind), id) || is_privileged(kind);
}

static void follow_user(const struct edo__ids *before, const struct edo__ids *after) {
    struct edo__credentials *credentials = own();
    if (has(before, 0) && !has(after, 0) &&
        !edo__hooks->machine->process()->controls[EDO__KEEPCAPS].value)
        credentials->not_permitted = credentials->not_effective = UINT64_MAX;
    if ((before->effective == 0) != (after->effective == 0))
        credentials->not_effective = after->effective ? UINT64_MAX : credentials->not_permitted;
    assert(!(credentials->not_permitted & ~credentials->not_effective));
}

static void commit(struct edo__ids *ids, struct edo__ids after) {
    if (after.effective != ids->effective || after.of_files != ids->of_files)
        edo__hooks->machine->process()->controls[EDO__DUMPABLE] = (struct edo__control){true, 0};
    *ids = after;
}

static int set_three(enum kind kind, id_t real, id_t effective, id_t saved) {
    if (!may_take(kind, real) || !may_take(kind, effective) || !may_take(kind, saved))
        return -EPERM;
    struct edo__ids *ids = ids_of(kind), after = *ids;
    if (real != UNCHANGED) after.real = real;
    if (effective != UNCHANGED) after.effective = effective;
    if (saved != UNCHANGED) after.saved = saved;
    after.of_files = after.effective;
    if (kind == USER) follow_user(ids, &after);
    commit(ids, after);
    return 0;
}

static int set_two(enum kind kind, id_t real, id_t effective) {
    const struct edo__ids *ids = ids_of(kind);
    if (real != UNCHANGED && real != ids->real && real != ids->effective && !is_privileged(kind))
        return -EPERM;
    bool saves = real != UNCHANGED || (effective != UNCHANGED && effective != ids->real);
    if (effective == UNCHANGED) effective = ids->effective;
    return set_three(kind, real, effective, saves ? effective : UNCHANGED);
}

static int set_effective(enum kind kind, id_t id) {
    return id == UNCHANGED ? -EINVAL : set_three(kind, UNCHANGED, id, UNCHANGED);
}

static int set_one(enum kind kind, id_t id) {
    if (id == UNCHANGED) return -EINVAL;
    if (is_privileged(kind)) return set_three(kind, id, id, id);
    return id == ids_of(kind)->real || id == ids_of(kind)->saved ? set_effective(kind, id) : -EPERM;
}

/* Gives the id as it was, whether or not it changes. */
static int set_for_files(enum kind kind, id_t id) {
    struct edo__ids *ids = ids_of(kind), after = *ids;
    id_t before = ids->of_files;
    if (id == UNCHANGED || !may_take(kind, id)) return (int)before;
    if (kind == USER && (before == 0) != (id == 0)) {
        own()->not_effective &= ~OVER_FILES;
        own()->not_effective |= OVER_FILES & (id ? UINT64_MAX : own()->not_permitted);
    }
    after.of_files = id;
    commit(ids, after);
    return (int)before;
}

#define GETS(name, which)                                            \
    HOOK(WEAK, id_t, name, void) {                                   \
        UNHOOKED_FOR_SANITIZERS();                                   \
        return edo__io_is_simulated() ? own()->which : REAL(name)(); \
    }

#define GETS_ALL(name, kind)                                                    \
    HOOK(STRONG, int, name, id_t *real, id_t *effective, id_t *saved) {         \
        if (!edo__io_is_simulated()) return REAL(name)(real, effective, saved); \
        if (!real || !effective || !saved) return edo__hook_fails(EFAULT);      \
        *real = ids_of(kind)->real;                                             \
        *effective = ids_of(kind)->effective;                                   \
        *saved = ids_of(kind)->saved;                                           \
        return 0;                                                               \
    }

#define SETS(name, parameters, arguments, simulated)                                     \
    HOOK(WEAK, int, name, EDO__UNWRAP parameters) {                                      \
        return edo__io_is_simulated() ? (simulated) : REAL(name)(EDO__UNWRAP arguments); \
    }

/* ---- Its other groups, and its name ---- */

static int compare_groups(const void *a, const void *b) {
    return (*(const gid_t *)a > *(const gid_t *)b) - (*(const gid_t *)a < *(const gid_t *)b);
}

HOOK(WEAK, int, setgroups, size_t count, const gid_t *groups) {
    if (!edo__io_is_simulated()) return REAL(setgroups)(count, groups);
    if (!is_privileged(GROUP)) return edo__hook_fails(EPERM);
    if (count > NGROUPS_MAX) return edo__hook_fails(EINVAL);
    if (count > 0 && !groups) return edo__hook_fails(EFAULT);
    for (size_t i = 0; i < count; i++) {
        if (groups[i] == UNCHANGED) return edo__hook_fails(EINVAL);
    }
    edo__hooks->machine->store_groups(groups, count);
    if (count > 1) qsort(own()->groups, count, sizeof *groups, compare_groups);
    return 0;
}
SYSCALL(setgroups)

/* The host's table of groups would make a seed depend on the host. */
HOOK(STRONG, int, initgroups, const char *user, gid_t group) {
    return edo__io_is_simulated() ? edo__hook_setgroups(1, &group) : REAL(initgroups)(user, group);
}

HOOK(STRONG, int, getgroups, int capacity, gid_t *out) {
    if (!edo__io_is_simulated()) return REAL(getgroups)(capacity, out);
    int count = (int)own()->group_count;
    if (capacity != 0 && capacity < count) return edo__hook_fails(EINVAL);
    if (capacity == 0 || count == 0) return count;
    if (!out) return edo__hook_fails(EFAULT);
    memcpy(out, own()->groups, own()->group_count * sizeof *out);
    return count;
}
SYSCALL(getgroups)

HOOK(WEAK, int, __getgroups_chk, int capacity, gid_t *out, size_t size) {
    return capacity <= 0 || (size_t)capacity <= size / sizeof *out
               ? edo__hook_getgroups(capacity, out)
               : REAL(__getgroups_chk)(capacity, out, size);
}

HOOK(WEAK, int, group_member, gid_t group) {
    if (!edo__io_is_simulated()) return REAL(group_member)(group);
    return own()->group_count > 0 &&
           bsearch(&group, own()->groups, own()->group_count, sizeof group, compare_groups);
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

/* ---- Capabilities ---- */

/* How many words each set has in the caller's version, or an error. */
static int words_of(cap_user_header_t header) {
    if (!header) return -EFAULT;
    if (header->version == _LINUX_CAPABILITY_VERSION_1) return 1;
    if (header->version == _LINUX_CAPABILITY_VERSION_2) return 2;
    if (header->version == _LINUX_CAPABILITY_VERSION_3) return 2;
    header->version = _LINUX_CAPABILITY_VERSION_3;
    return -EINVAL;
}

static bool names_self(const struct __user_cap_header_struct *header) {
    return header->pid == 0 || header->pid == EDO__SIMULATED_PID + edo__thread_number() ||
           header->pid == EDO__SIMULATED_PID;
}

HOOK(STRONG, int, capget, cap_user_header_t header, cap_user_data_t out) {
    if (!edo__io_is_simulated()) return REAL(capget)(header, out);
    int words = words_of(header);
    if (header && !out) return 0; /* it asks for the version */
    if (words < 0) return edo__hook_fails(-words);
    if (!names_self(header)) return edo__hook_fails(header->pid < 0 ? EINVAL : ESRCH);
    for (int i = 0; i < words; i++) {
        out[i].effective = (uint32_t)((AT_BOOT & ~own()->not_effective) >> 32 * i);
        out[i].permitted = (uint32_t)((AT_BOOT & ~own()->not_permitted) >> 32 * i);
        out[i].inheritable = (uint32_t)(own()->inheritable >> 32 * i);
    }
    return 0;
}
SYSCALL(capget)

HOOK(STRONG, int, capset, cap_user_header_t header, cap_user_data_t sets) {
    if (!edo__io_is_simulated()) return REAL(capset)(header, sets);
    int words = words_of(header);
    if (words < 0 || !sets) return edo__hook_fails(words < 0 ? -words : EFAULT);
    uint64_t effective = 0, permitted = 0, inheritable = 0;
    for (int i = 0; i < words; i++) {
        effective |= (uint64_t)sets[i].effective << 32 * i;
        permitted |= (uint64_t)sets[i].permitted << 32 * i;
        inheritable |= (uint64_t)sets[i].inheritable << 32 * i;
    }
    const uint64_t known = BIT(EDO__LAST_CAPABILITY + 1) - 1;
    struct edo__credentials *credentials = own();
    uint64_t held = AT_BOOT & ~credentials->not_permitted;
    uint64_t may_inherit =
        credentials->not_effective & BIT(CAP_SETPCAP) ? held | credentials->inheritable : known;
    if (!names_self(header) ||
        known & ((permitted & ~held) | (effective & ~permitted) | (inheritable & ~may_inherit)))
        return edo__hook_fails(EPERM);
    credentials->not_permitted = ~(permitted & known);
    credentials->not_effective = ~(effective & known);
    credentials->inheritable = inheritable & known;
    return 0;
}
SYSCALL(capset)

/* ---- Its ids ---- */

/* clang-format off */
GETS(getuid, user.real) SYSCALL(getuid)
GETS(geteuid, user.effective) SYSCALL(geteuid)
GETS(getgid, group.real) SYSCALL(getgid)
GETS(getegid, group.effective) SYSCALL(getegid)
GETS_ALL(getresuid, USER) SYSCALL(getresuid)
GETS_ALL(getresgid, GROUP) SYSCALL(getresgid)

SETS(setuid, (id_t a), (a), RESULT(set_one(USER, a))) SYSCALL(setuid)
SETS(setgid, (id_t a), (a), RESULT(set_one(GROUP, a))) SYSCALL(setgid)
SETS(seteuid, (id_t a), (a), RESULT(set_effective(USER, a)))
SETS(setegid, (id_t a), (a), RESULT(set_effective(GROUP, a)))
SETS(setreuid, (id_t a, id_t b), (a, b), RESULT(set_two(USER, a, b))) SYSCALL(setreuid)
SETS(setregid, (id_t a, id_t b), (a, b), RESULT(set_two(GROUP, a, b))) SYSCALL(setregid)
SETS(setresuid, (id_t a, id_t b, id_t c), (a, b, c), RESULT(set_three(USER, a, b, c)))
SYSCALL(setresuid)
SETS(setresgid, (id_t a, id_t b, id_t c), (a, b, c), RESULT(set_three(GROUP, a, b, c)))
SYSCALL(setresgid)
SETS(setfsuid, (id_t a), (a), set_for_files(USER, a)) SYSCALL(setfsuid)
SETS(setfsgid, (id_t a), (a), set_for_files(GROUP, a)) SYSCALL(setfsgid)

HOOK_FILE(users, geteuid);
