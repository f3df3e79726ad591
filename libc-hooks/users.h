/* Who a boot is. All zero is root, with no further groups and with every capability. */
#ifndef EDO_LIBC_HOOKS_USERS_H
#define EDO_LIBC_HOOKS_USERS_H

#include <stdint.h>
#include <sys/types.h>

struct edo__ids {
    id_t real, effective, saved, of_files;
};

struct edo__credentials {
    struct edo__ids user, group;
    gid_t *groups; /* sorted */
    size_t group_count;
    uint64_t not_permitted, not_effective, inheritable; /* sets of capabilities */
};

#endif
