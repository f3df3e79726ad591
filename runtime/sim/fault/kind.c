/* The kinds of fault, and which calls and nodes a record means. */
#include "runtime/sim/fault/kind.h"

#include <fnmatch.h>
#include <string.h>

#define AT(moment) EDO__MOMENT(EDO_AT_##moment)
#define NAME_CHANGES (AT(CREATE) | AT(RENAME) | AT(REMOVE))
#define ALL_BUT_FILE_SYNC \
    (AT(OPEN) | AT(READ) | AT(WRITE) | AT(TRUNCATE) | NAME_CHANGES | AT(SYNC_DIR))
#define DISK (ALL_BUT_FILE_SYNC | AT(SYNC))
#define ANY_CALL (DISK | AT(LOOKUP) | AT(CONNECT) | AT(SEND) | AT(DATAGRAM))

#define KIND(kind, name, group, family, moments, timed, rarity) \
    [EDO_INJECT_##kind] = {name, EDO_FAULT_##group, EDO_INJECT_##family, moments, timed, rarity}

const struct edo__fault_kind edo__fault_kinds[EDO__FAULT_KINDS] = {
    [EDO_INJECT_ANY] = {.name = "any"},
    KIND(PARTITION, "partition", NETWORK, PARTITION, ANY_CALL, true, 1),
    KIND(ONE_WAY, "one-way", NETWORK, PARTITION, ANY_CALL, true, 2),
    KIND(CLOG, "clog", NETWORK, CLOG, ANY_CALL, true, 0),
    KIND(RESET, "reset", NETWORK, RESET, AT(SEND), true, 0),
    KIND(CONNECT_REFUSED, "connect-refused", NETWORK, CONNECT_REFUSED, AT(CONNECT), false, 1),
    KIND(CONNECT_UNREACHABLE, "connect-unreachable", NETWORK, CONNECT_REFUSED, AT(CONNECT), false,
         1),
    KIND(CONNECT_DROPPED, "connect-dropped", NETWORK, CONNECT_REFUSED, AT(CONNECT), false, 1),
    KIND(FAILED_LOOKUP, "failed-lookup", NETWORK, CONNECT_REFUSED, AT(LOOKUP), false, 1),
    KIND(SHORT_WRITE, "short-write", NETWORK, SHORT_WRITE, AT(SEND), false, 0),
    KIND(KILL, "kill", CRASH, KILL, ANY_CALL, true, 0),
    KIND(POWER_CUT, "power-cut", CRASH, POWER_CUT, ANY_CALL, true, 0),
    KIND(PAUSE, "pause", CRASH, PAUSE, ANY_CALL, true, 1),
    KIND(DRIFT, "drift", CLOCK, DRIFT, 0, true, 0),
    KIND(CLOCK_STEP, "clock-step", CLOCK, CLOCK_STEP, 0, true, 0),
    KIND(LATE_TIMERS, "late-timers", CLOCK, LATE_TIMERS, 0, true, 0),
    KIND(SLOW_CPU, "slow-cpu", CLOCK, SLOW_CPU, 0, true, 1),
    KIND(BUGGIFY, "buggify", BUGGIFY, BUGGIFY, AT(BUGGIFY), false, 0),
    KIND(DISK_STALL, "disk-stall", DISK, DISK_STALL, DISK, false, 3),
    KIND(DISK_ERROR, "disk-error", DISK, DISK_ERROR, ALL_BUT_FILE_SYNC, false, 2),
    KIND(DISK_FULL, "disk-full", DISK, DISK_FULL, AT(WRITE) | AT(CREATE) | AT(RENAME), false, 2),
    KIND(DISK_SHORT_WRITE, "disk-short-write", DISK, DISK_SHORT_WRITE, AT(WRITE), false, 0),
    KIND(FAILED_SYNC, "failed-sync", DISK, FAILED_SYNC, AT(SYNC), false, 1),
    KIND(BIT_FLIP, "bit-flip", CORRUPT, BIT_FLIP, AT(READ) | AT(WRITE), false, 3),
    KIND(WIRE_FLIP, "wire-flip", CORRUPT, BIT_FLIP, AT(SEND) | AT(DATAGRAM), false, 3),
    KIND(MISDIRECTED_WRITE, "misdirected-write", CORRUPT, MISDIRECTED_WRITE, AT(WRITE), false, 3),
    KIND(PHANTOM_WRITE, "phantom-write", CORRUPT, PHANTOM_WRITE, AT(WRITE), false, 3),
    KIND(DATAGRAM_LOST, "datagram-lost", NETWORK, DATAGRAM_LOST, AT(DATAGRAM), false, 0),
    KIND(DATAGRAM_DUPLICATED, "datagram-duplicated", NETWORK, DATAGRAM_LOST, AT(DATAGRAM), false,
         1),
    KIND(DATAGRAM_REORDERED, "datagram-reordered", NETWORK, DATAGRAM_LOST, AT(DATAGRAM), false, 1),
    KIND(STALL, "stall", CLOCK, STALL, AT(CALL) | AT(RETURN), false, 0),
    KIND(NO_DESCRIPTORS, "no-descriptors", RESOURCE, NO_DESCRIPTORS, AT(DESCRIPTOR), false, 1),
    KIND(NO_PORTS, "no-ports", RESOURCE, NO_PORTS, AT(PORT), false, 1),
    KIND(FAILED_SPAWN, "failed-spawn", RESOURCE, FAILED_SPAWN, AT(SPAWN), false, 0),
    KIND(FAILED_ALLOCATION, "failed-allocation", ALLOCATION, FAILED_ALLOCATION, AT(ALLOCATION),
         false, 2),
    KIND(VANISH, "vanish", RESOURCE, VANISH, AT(SEND), true, 0),
    KIND(RESTART, "restart", CRASH, RESTART, 0, true, 0),
    KIND(WIPE, "wipe", CRASH, WIPE, 0, true, 1),
};

const char *edo_sim_fault_name(edo_fault_kind kind) {
    return (unsigned)kind < EDO__FAULT_KINDS ? edo__fault_kinds[kind].name : NULL;
}

bool edo__fault_valid(const edo_fault *fault) {
    edo_fault_kind kind = fault->kind;
    if (kind == EDO_INJECT_ANY || (unsigned)kind >= EDO__FAULT_KINDS ||
        (unsigned)fault->moment >= EDO__FAULT_MOMENTS || fault->duration < 0 ||
        !EDO__RESERVED_IS_ZERO(fault))
        return false;
    if (fault->moment && !(edo__fault_kinds[kind].moments & EDO__MOMENT(fault->moment)))
        return false;
    if (kind == EDO_INJECT_STALL && fault->size > 0 && fault->moment == EDO_AT_CALL) return false;
    if (kind == EDO_INJECT_DRIFT) return fault->size >= -500000 && fault->size <= 500000;
    return fault->size >= 0 || kind == EDO_INJECT_CLOCK_STEP;
}

/* The fewest bytes that a call must have for the kind to mean anything. */
static size_t least_extent(edo_fault_kind kind, size_t alignment) {
    if (kind == EDO_INJECT_SHORT_WRITE || kind == EDO_INJECT_DISK_SHORT_WRITE)
        return 2 * EDO__MAX(alignment, 1);
    return edo__fault_kinds[kind].group == EDO_FAULT_CORRUPT;
}

static bool path_fits(const char *pattern, const struct edo__call *call) {
    if (call->place && strchr(pattern, '@')) return edo__is_site(pattern, call->place);
    return call->path && (strcmp(pattern, call->path) == 0 || fnmatch(pattern, call->path, 0) == 0);
}

bool edo__fault_fits(const edo_fault *fault, const struct edo__call *call) {
    const struct edo__fault_kind *kind = &edo__fault_kinds[fault->kind];
    unsigned moments = fault->moment ? EDO__MOMENT(fault->moment) : kind->moments;
    if (!(moments & EDO__MOMENT(call->moment)) ||
        call->extent < least_extent(fault->kind, call->alignment))
        return false;
    if (call->moment == EDO_AT_CALL && fault->size > 0) return false; /* no code comes between */
    /* Loopback has no wire to fail. */
    if (call->peer == call->node && fault->kind != EDO_INJECT_SHORT_WRITE &&
        !edo__is_crash(fault->kind))
        return false;
    if (!fault->node && (edo__is_crash(fault->kind) || edo__is_shortage(fault->kind)) &&
        call->node->options.spared)
        return false;
    if (!fault->node && fault->kind == EDO_INJECT_VANISH && !call->node->is_workload) return false;
    /* A test that has started no node is itself the system under test. */
    if (!fault->node && call->place && call->node->index == 0 && edo__node_count() > 1)
        return false;
    return edo__names_include(fault->node, call->node) &&
           (!call->peer || edo__names_include(fault->peer, call->peer)) &&
           (!fault->path || path_fits(fault->path, call));
}

/* A name may have blanks of its own, so those after a comma are dropped only if it has none. */
static edo_node *find_listed(const char *name, size_t length) {
    edo_node *node = edo__node_find(name, length);
    size_t blanks = strspn(name, " ");
    return node || blanks >= length ? node : edo__node_find(name + blanks, length - blanks);
}

edo_node *edo__names_next(struct edo__names *names) {
    if (!names->rest) return names->index < names->count ? edo_sim_node_at(names->index++) : NULL;
    while (*names->rest) {
        size_t length = strcspn(names->rest, ",");
        edo_node *node = find_listed(names->rest, length);
        names->rest += length + (names->rest[length] == ',');
        if (node && node->index < names->count) return node;
    }
    return NULL;
}

bool edo__names_include(const char *names, const edo_node *node) {
    if (!names) return true;
    EDO__EACH_NAMED (named, names, EDO_MAX_NODES) {
        if (named == node) return true;
    }
    return false;
}
