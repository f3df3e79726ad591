/* Draws the targets, the size and the duration of an automatic fault. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/kind.h"

#include <string.h>

#define MAX_DURATION EDO_SEC(30)
enum { MAX_DRIFT = 50000, ALL_AT_ONCE_ONE_IN = 8 };

/* ---- Duration and size ---- */

static edo_duration span(edo_duration low, edo_duration high) {
    return edo__choose_magnitude("fault duration", low, EDO__MIN(high, MAX_DURATION));
}

static int64_t size(int64_t low, int64_t high) {
    return edo__choose_magnitude("fault size", low, high);
}

static int64_t either_sign(int64_t magnitude) {
    return edo__choose("fault sign", 2) ? magnitude : -magnitude;
}

/* Half of the draws give MAX_DRIFT, which is what a service must be designed for. */
static int64_t drift(void) {
    int64_t millionths = edo__choose_between("drift", 1, 2 * MAX_DRIFT);
    return EDO__MIN(millionths, MAX_DRIFT);
}

/* From within the call to a few calls later. */
static edo_duration delay_after(edo_fault_moment moment) {
    return moment ? size(EDO_US(8), moment == EDO_AT_SYNC ? EDO_MS(32) : EDO_MS(4)) : 0;
}

void edo__fault_params_draw(edo_fault *fault, edo_duration pace) {
    assert(pace > 0);
    switch (fault->kind) {
    case EDO_INJECT_PARTITION:
    case EDO_INJECT_ONE_WAY: fault->duration = span(pace / 8, 4 * pace); break;
    case EDO_INJECT_CLOG: fault->duration = span(EDO_MS(1), 16 * pace); break;
    case EDO_INJECT_DISK_STALL: fault->duration = span(EDO_MS(4), 4 * pace); break;
    case EDO_INJECT_STALL: /* a walk is too dear to spend on a short one */
        fault->duration = span(fault->size ? EDO_MS(4) : EDO_US(250), EDO_MS(64));
        break;
    case EDO_INJECT_DATAGRAM_DUPLICATED: fault->duration = span(EDO_US(10), 4 * pace); break;
    case EDO_INJECT_DATAGRAM_REORDERED: fault->duration = span(EDO_MS(1), 4 * pace); break;
    case EDO_INJECT_NO_DESCRIPTORS:
    case EDO_INJECT_NO_PORTS: fault->duration = span(EDO_MS(1), pace); break;
    case EDO_INJECT_RESET: fault->size = size(1, 64); break;
    case EDO_INJECT_VANISH:
        fault->duration = delay_after(fault->moment);
        fault->size = edo__choose("fault size", 2) ? size(1, 64) : 0;
        break;
    case EDO_INJECT_CONNECT_DROPPED: /* for good, or until one of the first retransmissions */
        fault->duration = EDO_SEC((1 << edo__choose("fault duration", 4)) - 1);
        break;
    case EDO_INJECT_KILL:
    case EDO_INJECT_POWER_CUT:
    case EDO_INJECT_RESTART:
    case EDO_INJECT_WIPE:
    case EDO_INJECT_PAUSE:
        fault->duration = span(EDO_MS(1), fault->kind == EDO_INJECT_PAUSE ? 16 * pace : 2 * pace);
        fault->size = delay_after(fault->moment);
        break;
    case EDO_INJECT_DRIFT: fault->size = either_sign(drift()); break;
    case EDO_INJECT_CLOCK_STEP: fault->size = either_sign(size(EDO_MS(1), EDO_SEC(3600))); break;
    case EDO_INJECT_LATE_TIMERS:
    case EDO_INJECT_SLOW_CPU:
        fault->duration = span(pace / 4, 4 * pace);
        fault->size = fault->kind == EDO_INJECT_SLOW_CPU ? size(EDO_US(10), EDO_MS(10))
                                                         : size(EDO_MS(2), EDO_MS(64));
        break;
    case EDO_INJECT_SHORT_WRITE:
    case EDO_INJECT_DISK_SHORT_WRITE:
    case EDO_INJECT_BIT_FLIP:
    case EDO_INJECT_WIRE_FLIP:
    case EDO_INJECT_MISDIRECTED_WRITE:
        fault->size = edo__choose_between("fault size", 0, INT32_MAX);
        break;
    default: break;
    }
}

/* ---- Targets ---- */

struct text {
    char *bytes;
    size_t length, capacity;
};

static struct targets {
    struct text sides[2];
    edo_node **nodes;
    size_t count, capacity;
    const edo_node *first_wiped;
} targets;

void edo__fault_params_begin(void) {
    targets = (struct targets){0};
}

static void add_name(struct text *side, const edo_node *node) {
    size_t length = strlen(node->name);
    EDO__MAKE_ROOM(side->bytes, side->capacity, side->length + length + 1);
    if (side->length > 0) side->bytes[side->length++] = ',';
    memcpy(side->bytes + side->length, node->name, length + 1);
    side->length += length;
}

bool edo__can_strike_down(edo_fault_kind kind, const edo_node *node, size_t most_down) {
    assert(edo__is_crash(kind));
    if (node->options.spared || node->state != EDO__UP ||
        edo__node_faults(node)->active[EDO_INJECT_KILL])
        return false;
    /* Nobody can tell when a replica has its data back, so only one zone of a run loses any. */
    if (kind == EDO_INJECT_WIPE &&
        (!node->options.may_be_wiped ||
         (targets.first_wiped && !edo__fail_together(node, targets.first_wiped))))
        return false;
    bool is_down = edo__node_faults(node)->active[EDO_INJECT_PAUSE];
    bool restarts = edo__node_faults(node)->restart;
    if (kind == EDO_INJECT_RESTART &&
        (!node->options.graceful_restarts || restarts || node->paused))
        return false;
    if (is_down || restarts) return kind != EDO_INJECT_PAUSE;
    return most_down == SIZE_MAX || edo__nodes_struck_down() < most_down;
}

/* Adds the node, and those of its zone that the kind can strike. */
static void add_zone(struct text *side, edo_fault_kind kind, const edo_node *node) {
    add_name(side, node);
    const struct edo__zone *zone = edo__node_faults(node)->zone;
    for (size_t i = 0; zone && edo__takes_zone(kind) && i < zone->count; i++) {
        const edo_node *mate = zone->nodes[i];
        const edo_fault *crash = edo__crash_of(mate);
        /* The power's return would boot one that is meant to stay down. */
        bool stays_down =
            crash ? crash->by_hand : mate->state != EDO__UP && !mate->reboot.heap_index;
        if (mate != node && !mate->options.spared && !stays_down &&
            (kind != EDO_INJECT_WIPE || mate->options.may_be_wiped))
            add_name(side, mate);
    }
}

const char *edo__fault_targets_with(edo_fault_kind kind, const edo_node *node) {
    targets.sides[0].length = 0;
    add_zone(&targets.sides[0], kind, node);
    return targets.sides[0].bytes;
}

static edo_node *reset_peer(edo_node *node, const char *peers, uint64_t nth) {
    EDO__EACH_SUBSYSTEM (each, reset_peer) {
        edo_node *peer = (*each)->reset_peer(node, peers, nth);
        if (peer) return peer;
    }
    return NULL;
}

static bool is_candidate(edo_fault_kind kind, const char *names, edo_node *node) {
    if (edo__is_crash(kind)) return edo__can_strike_down(kind, node, SIZE_MAX);
    if (edo__fault_kinds[kind].group == EDO_FAULT_CLOCK) return node->index > 0;
    if (kind == EDO_INJECT_VANISH && !names && !node->is_workload) return false;
    if (kind == EDO_INJECT_RESET || kind == EDO_INJECT_VANISH)
        return reset_peer(node, NULL, 1) != NULL;
    return true;
}

static void find_candidates(edo_fault_kind kind, const char *names, const edo_node *but) {
    targets.count = 0;
    EDO__EACH_NAMED (node, names, EDO_MAX_NODES) {
        if (node == but || !is_candidate(kind, names, node)) continue;
        EDO__MAKE_ROOM(targets.nodes, targets.capacity, targets.count);
        targets.nodes[targets.count++] = node;
    }
}

/* Removes a random candidate and returns it, or NULL if none is left. */
static edo_node *take_any(void) {
    if (targets.count == 0) return NULL;
    edo_node **place = &targets.nodes[edo__choose("fault target", targets.count)];
    edo_node *node = *place;
    *place = targets.nodes[--targets.count];
    return node;
}

/* Any node except `but`, which may be NULL. */
static edo_node *draw_node(const edo_node *but) {
    size_t count = edo__node_count() - (but != NULL);
    if (count == 0) return NULL;
    size_t index = edo__choose("fault target", count);
    return edo_sim_node_at(index + (but && index >= but->index));
}

/* Draws as take_any does, but lists the candidates only if it must. */
static edo_node *draw_candidate(edo_fault_kind kind, const char *names, const edo_node *but) {
    assert(!but || edo__cuts_links(kind));
    if (!names && edo__cuts_links(kind)) return draw_node(but);
    if (!names && edo__fault_kinds[kind].group == EDO_FAULT_CLOCK)
        return draw_node(edo_sim_node_at(0));
    if (!names && edo__is_crash(kind) && kind != EDO_INJECT_WIPE) return edo__census_draw(kind);
    if (!names && kind == EDO_INJECT_WIPE && targets.first_wiped) {
        const char *zone = targets.first_wiped->options.zone;
        names = zone ? edo_sim_zone_nodes(zone) : targets.first_wiped->name;
    }
    find_candidates(kind, names, but);
    return take_any();
}

static void drop_candidate(const edo_node *node) {
    size_t i = 0;
    while (i < targets.count && targets.nodes[i] != node) i++;
    assert(i < targets.count);
    targets.nodes[i] = targets.nodes[--targets.count];
}

/* Moves the candidates that are in the node's zone to that side, or with NULL drops them. */
static void take_zone(struct text *side, const edo_node *node) {
    for (size_t i = edo__node_faults(node)->zone ? targets.count : 0; i-- > 0;) {
        if (!edo__fail_together(node, targets.nodes[i])) continue;
        if (side) add_name(side, targets.nodes[i]);
        targets.nodes[i] = targets.nodes[--targets.count];
    }
}

/* One node or zone cut off, two sides, or two sides and a bridge that is on neither. */
static void choose_sides(const edo_node *first) {
    assert(targets.sides[0].length == 0);
    assert(targets.sides[1].length == 0);
    enum { ALONE, SIDES, BRIDGE };
    uint64_t shape = edo__choose("partition shape", 3);
    add_name(&targets.sides[1], first);
    if (shape == ALONE && edo__node_faults(first)->zone && edo__choose("whole zone", 4))
        take_zone(&targets.sides[1], first);
    if (shape == BRIDGE && targets.count > 1) take_any();
    for (const edo_node *node; (node = take_any());) {
        bool beside = shape != ALONE && targets.sides[0].length > 0 && edo__choose("side", 2);
        add_name(&targets.sides[beside], node);
    }
}

static void choose_links(edo_fault *fault, const edo_fault *aim, const edo_node *node) {
    /* An aim that has the same nodes on both sides leaves the shape and the direction open. */
    bool directed =
        aim->node && aim->peer ? strcmp(aim->node, aim->peer) != 0 : aim->node || aim->peer;
    if (fault->kind == EDO_INJECT_CLOG) {
        const edo_node *peer = draw_candidate(fault->kind, aim->peer, node);
        add_name(&targets.sides[0], node);
        if (peer) add_name(&targets.sides[1], peer);
    } else if (directed) {
        find_candidates(fault->kind, aim->peer, node);
        add_name(&targets.sides[0], node);
        for (const edo_node *peer; (peer = take_any());) add_name(&targets.sides[1], peer);
    } else {
        find_candidates(fault->kind, aim->peer, node);
        choose_sides(node);
    }
    bool reversed = fault->kind == EDO_INJECT_ONE_WAY && !directed && edo__choose("direction", 2);
    fault->node = targets.sides[reversed].bytes;
    fault->peer = targets.sides[!reversed].bytes;
}

/* Extends a power cut from the node's zone to as many others as the cap allows. */
static void add_rest_of_site(const char *names, const edo_node *node, size_t most_down) {
    size_t down = edo__nodes_struck_down() + 1;
    if (down >= most_down) return;
    find_candidates(EDO_INJECT_POWER_CUT, names, NULL);
    drop_candidate(node);
    take_zone(NULL, node);
    for (; down < most_down && (node = take_any()); down++) {
        add_zone(&targets.sides[0], EDO_INJECT_POWER_CUT, node);
        take_zone(NULL, node);
    }
}

bool edo__fault_targets_draw(edo_fault *fault, const edo_fault *aim, edo_node *victim,
                             size_t most_down) {
    targets.sides[0].length = targets.sides[1].length = 0;
    if (victim &&
        !(edo__names_include(aim->node, victim) && is_candidate(fault->kind, aim->node, victim)))
        return false;
    edo_node *node = victim ? victim : draw_candidate(fault->kind, aim->node, NULL);
    if (!node || aim->path) return false;
    fault->node = node->name;
    if (edo__cuts_links(fault->kind)) {
        choose_links(fault, aim, node);
        return targets.sides[0].length > 0 && targets.sides[1].length > 0;
    }
    if (fault->kind == EDO_INJECT_RESET || fault->kind == EDO_INJECT_VANISH) {
        const edo_node *peer = reset_peer(node, aim->peer, (uint64_t)EDO__MAX(fault->size, 1));
        fault->peer = peer ? peer->name : NULL;
        return peer != NULL;
    }
    if (!edo__is_crash(fault->kind)) return true;
    if (!edo__can_strike_down(fault->kind, node, most_down)) return false;

    if (fault->kind == EDO_INJECT_WIPE && !targets.first_wiped) targets.first_wiped = node;
    bool whole_site = fault->kind == EDO_INJECT_POWER_CUT && !victim &&
                      edo__choose("outage", ALL_AT_ONCE_ONE_IN) == 0;
    add_zone(&targets.sides[0], fault->kind, node);
    if (whole_site) add_rest_of_site(aim->node, node, most_down);
    fault->node = targets.sides[0].bytes;
    return true;
}
