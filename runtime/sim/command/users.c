/* Looks a command's users and groups up in its node's /etc/passwd and /etc/group. glibc would ask
 * the host's daemons, such as nscd or LDAP's, and its answers would differ from host to host. */
#include "runtime/sim/command/command.h"
#include "runtime/sim/command/stand_ins.h"
#include "runtime/sim/core/memory.h"

#include <fcntl.h>
#include <grp.h>
#include <nss.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* For a node whose disk has no such file. Debian calls the last group nogroup, and Fedora nobody.
 */
static const char default_users[] = "root:x:0:0:root:/root:/bin/sh\n"
                                    "daemon:x:1:1:daemon:/usr/sbin:/usr/sbin/nologin\n"
                                    "www-data:x:33:33:www-data:/var/www:/usr/sbin/nologin\n"
                                    "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n";
static const char default_groups[] =
    "root:x:0:\ndaemon:x:1:\nwww-data:x:33:\nnogroup:x:65534:\nnobody:x:65534:\n";

enum { ENTRY_SIZE = 4096 };

/* What the calls without _r point to. */
struct edo__user_entries {
    struct passwd user;
    struct group group;
    char user_texts[ENTRY_SIZE], group_texts[ENTRY_SIZE];
};

static struct edo__user_entries *entries(void) {
    struct edo__boot *boot = edo__running_command();
    if (!boot->user_entries) boot->user_entries = edo__sim_new(sizeof *boot->user_entries);
    return boot->user_entries;
}

/* Gives a stream in memory, since glibc's parser holds a real lock that must not meet a wait. */
static FILE *open_table(const char *path, const char *fallback) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno == ENOENT ? fmemopen((void *)fallback, strlen(fallback), "r") : NULL;
    struct stat status;
    char *text = fstat(descriptor, &status) == 0 ? malloc((size_t)status.st_size + 1) : NULL;
    ssize_t size = 0, got = text ? 1 : -1;
    while (got > 0 && size < status.st_size) {
        got = read(descriptor, text + size, (size_t)(status.st_size - size));
        size += got;
    }
    int error = errno;
    close(descriptor);
    errno = error;
    FILE *table = got < 0 ? NULL : fmemopen(NULL, (size_t)size + 1, "w+");
    if (table) (void)fwrite(text, 1, (size_t)size, table);
    if (table) (void)fseek(table, 0, SEEK_SET);
    free(text);
    return table;
}

/* By the name, or without one by the id. Not to find it is no error. */
#define DEFINE_LOOKUPS(type, prefix, id_field, path, fallback, kept)                            \
    static int find_##kept(const char *name, id_t id, struct type *entry, char *texts,          \
                           size_t size, struct type **found) {                                  \
        *found = NULL;                                                                          \
        int saved_errno = errno, rc = 0;                                                        \
        FILE *table = open_table(path, fallback);                                               \
        if (!table) return errno;                                                               \
        do rc = fget##prefix##ent_r(table, entry, texts, size, found);                          \
        while (rc == 0 &&                                                                       \
               (name ? strcmp(entry->prefix##_name, name) != 0 : entry->id_field != id));       \
        (void)fclose(table);                                                                    \
        if (rc == ENOENT) rc = 0;                                                               \
        errno = rc ? rc : saved_errno;                                                          \
        return rc;                                                                              \
    }                                                                                           \
    static int kept##_by_name_r(const char *name, struct type *entry, char *texts, size_t size, \
                                struct type **found) {                                          \
        return find_##kept(name, 0, entry, texts, size, found);                                 \
    }                                                                                           \
    static int kept##_by_id_r(id_t id, struct type *entry, char *texts, size_t size,            \
                              struct type **found) {                                            \
        return find_##kept(NULL, id, entry, texts, size, found);                                \
    }                                                                                           \
    static struct type *kept##_by_name(const char *name) {                                      \
        struct type *found = NULL;                                                              \
        find_##kept(name, 0, &entries()->kept, entries()->kept##_texts, ENTRY_SIZE, &found);    \
        return found;                                                                           \
    }                                                                                           \
    static struct type *kept##_by_id(id_t id) {                                                 \
        struct type *found = NULL;                                                              \
        find_##kept(NULL, id, &entries()->kept, entries()->kept##_texts, ENTRY_SIZE, &found);   \
        return found;                                                                           \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses) */
DEFINE_LOOKUPS(passwd, pw, pw_uid, "/etc/passwd", default_users, user)
DEFINE_LOOKUPS(group, gr, gr_gid, "/etc/group", default_groups, group)
/* NOLINTEND(bugprone-macro-parentheses) */

/* As for initgroups, a user has no other group than the one given. */
static int list_groups(const char *user, gid_t group, gid_t *groups, int *count) {
    bool fits = *count > 0;
    if (fits) groups[0] = group;
    *count = 1;
    return fits ? 1 : -1;
}

const struct edo__stand_in edo__user_calls[] = {
    {"getpwnam", (void *)user_by_name},    {"getpwnam_r", (void *)user_by_name_r},
    {"getpwuid", (void *)user_by_id},      {"getpwuid_r", (void *)user_by_id_r},
    {"getgrnam", (void *)group_by_name},   {"getgrnam_r", (void *)group_by_name_r},
    {"getgrgid", (void *)group_by_id},     {"getgrgid_r", (void *)group_by_id_r},
    {"getgrouplist", (void *)list_groups}, {0},
};

void edo__keep_tables_in_files(void) {
    static const char *const tables[] = {"aliases", "ethers",    "group", "gshadow",  "netgroup",
                                         "passwd",  "protocols", "rpc",   "services", "shadow"};
    for (size_t i = 0; i < EDO__COUNT(tables); i++) __nss_configure_lookup(tables[i], "files");
}
