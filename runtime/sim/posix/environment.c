/* `environ` is swapped with the running node, so getenv and glibc's own reads need no hook. glibc
 * caches the time zone, and is made to read it again whenever TZ changes. */
#include "runtime/sim/posix/environment.h"

#include "runtime/sim/core/leaks.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/subsystem.h"

#include <string.h>
#include <time.h>

bool edo__zones_may_differ;

static char **of_process; /* which no node changes */

static struct edo__environment *environment_of(const edo_node *node) {
    return &edo__node_posix(node)->environment;
}

static size_t count_of(char *const *entries) {
    size_t count = 0;
    while (entries && entries[count]) count++;
    return count;
}

/* `name` ends at its '=', if it has one. */
static bool has_name(const char *entry, const char *name) {
    size_t length = strcspn(name, "=");
    return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

/* ---- The time zone ---- */

static const char *zone_in(char *const *entries) {
    while (entries && *entries && !has_name(*entries, "TZ")) entries++;
    return entries && *entries ? *entries : "";
}

static void read_zone(void) {
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    int saved_errno = errno;
    edo__zones_may_differ = true;
    tzset();
    errno = saved_errno;
    edo__hooks = hooks;
}

void edo__environment_load_with_zone(char **entries) {
    bool differs = strcmp(zone_in(environ), zone_in(entries)) != 0;
    environ = entries;
    if (differs) read_zone();
}

/* ---- A boot's life ---- */

static void install(edo_node *node, char **entries) {
    environment_of(node)->entries = environment_of(node)->known = entries;
    if (node == edo__world.node) environ = entries;
}

/* Makes a copy of the entries the node's, with room for one more. An array that the program has put
 * aside may come back, so only the one that is replaced is freed. */
static void copy_for(edo_node *node, char **entries) {
    struct edo__environment *environment = environment_of(node);
    size_t count = count_of(entries), capacity = count + count / 2 + 2;
    char **array = (char **)edo__sim_new(capacity * sizeof *array);
    if (entries) memcpy((void *)array, (const void *)entries, count * sizeof *array);
    if (entries == environment->array) edo__sim_free((void *)entries);
    environment->array = array;
    environment->capacity = capacity;
    install(node, array);
}

static char **entries_of(const edo_node *node) {
    return node == edo__world.node ? environ : environment_of(node)->entries;
}

void edo__environment_make(edo_node *node) {
    if (node->index == 0) {
        of_process = environ;
        edo__zones_may_differ = false;
    }
    install(node, of_process);
}

void edo__environment_inherit(edo_node *node) {
    assert(node->index > 0);
    struct edo__environment *environment = environment_of(node);
    assert(!environment->first);
    copy_for(node, entries_of(edo_sim_node_at(0)));
    environment->first = EDO_STEAL(environment->array);
    if (node == edo__world.node && edo__zones_may_differ) read_zone();
}

void edo__environment_replace(char **entries) {
    edo__environment_load_with_zone(entries);
    install(edo__world.node, entries);
}

const char *edo__process_variable(const char *name) {
    char *const *entry = of_process;
    while (entry && *entry && !has_name(*entry, name)) entry++;
    return entry && *entry ? *entry + strlen(name) + 1 : NULL;
}

void edo__environment_drop(edo_node *node) {
    struct edo__environment *environment = environment_of(node);
    bool was_assigned = entries_of(node) != environment->known;
    if (was_assigned) edo__leaks_ignore((const void *)entries_of(node));
    install(node, of_process);
    if (node == edo__world.node && (edo__zones_may_differ || was_assigned)) read_zone();
    edo__sim_free((void *)EDO_STEAL(environment->array));
    edo__sim_free((void *)EDO_STEAL(environment->first));
    edo__sim_free(EDO_STEAL(environment->generators));
}

void edo__environments_end(void) {
    edo__environment_drop(edo_sim_node_at(0));
    edo__environment_drop(edo__world.node);
    assert(environ == of_process);
}

/* ---- Changes ---- */

/* Makes `environ` an array of the boot's own, with room for one more entry. */
static void prepare_change(void) {
    const struct edo__environment *environment = environment_of(edo__world.node);
    if (environ != environment->known) edo__zones_may_differ = true;
    if (!environ || environ != environment->array || count_of(environ) + 2 > environment->capacity)
        copy_for(edo__world.node, environ);
}

static void put(char *entry, bool replaces) {
    prepare_change();
    char **place = environ;
    while (*place && !has_name(*place, entry)) place++;
    edo__leaks_ignore(entry);
    if (*place && !replaces) return;
    if (!*place) place[1] = NULL;
    *place = entry;
    if (has_name(entry, "TZ")) read_zone();
}

static void unset(const char *name) {
    prepare_change();
    char **kept = environ;
    for (char **entry = environ; *entry; entry++) {
        if (!has_name(*entry, name)) *kept++ = *entry;
    }
    *kept = NULL;
    if (strcmp(name, "TZ") == 0) read_zone();
}

static void clear(void) {
    struct edo__environment *environment = environment_of(edo__world.node);
    if (environ == environment->array) edo__sim_free((void *)EDO_STEAL(environment->array));
    install(edo__world.node, NULL);
    read_zone();
}

static struct edo__generators *generators(void) {
    struct edo__environment *environment = environment_of(edo__world.node);
    if (!environment->generators)
        environment->generators = edo__sim_new(sizeof *environment->generators);
    return environment->generators;
}

const struct edo__environment_hooks edo__sim_environment_hooks = {
    .put = put,
    .unset = unset,
    .clear = clear,
    .generators = generators,
};
