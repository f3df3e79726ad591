/* Performs the faults that change the world for a time, and undoes them when that is over. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/describe.h"
#include "runtime/sim/fault/kind.h"

/* A fault that is in effect, or about to be. For each kind, a node's `active` points to the owner:
 * the effect that will undo it there. A later fault of the kind becomes the owner, and a restart or
 * a resume by hand clears it. */
struct edo__effect {
    struct edo__list link;
    const edo_fault *fault;
    size_t node_count; /* when it began: later nodes are not in "every node" */
    bool begun;
    struct edo__event event;
};

static struct edo__list effects;

void edo__effects_begin(void) {
    edo__list_init(&effects);
}

/* These have no owner: a link or a disk counts them, and stays blocked until the last of its faults
 * is over. */
static bool is_counted(edo_fault_kind kind) {
    return edo__cuts_links(kind) || kind == EDO_INJECT_DISK_STALL;
}

static const struct edo__effect **owner(edo_node *node, edo_fault_kind kind) {
    return &edo__node_faults(node)->active[edo__takes_zone(kind) ? EDO_INJECT_KILL : kind];
}

static void set_owner(edo_node *node, edo_fault_kind kind, const struct edo__effect *effect) {
    *owner(node, kind) = effect;
    edo__census_note(node);
}

const edo_fault *edo__crash_of(const edo_node *node) {
    const struct edo__effect *crash = edo__node_faults(node)->active[EDO_INJECT_KILL];
    return crash ? crash->fault : NULL;
}

void edo__faults_node_exits(edo_node *node) {
    const struct edo__effect *crash = edo__node_faults(node)->active[EDO_INJECT_KILL];
    /* A test that asks for a power cut just after a last call wants it, exit or not. */
    if (crash && !(crash->fault->by_hand && edo__takes_zone(crash->fault->kind)))
        set_owner(node, EDO_INJECT_KILL, NULL);
}

/* Without a list, a fault spares what the automatic ones do. */
static bool changes(const edo_fault *fault, const edo_node *node) {
    if (!fault->node && (edo__is_crash(fault->kind) ? node->options.spared : node->index == 0))
        return false;
    switch (fault->kind) {
    case EDO_INJECT_KILL: return node->state != EDO__DOWN;
    case EDO_INJECT_POWER_CUT: return node->powered;
    case EDO_INJECT_PAUSE: return node->state != EDO__DOWN && !node->paused && !edo__world.ending;
    default: return true;
    }
}

/* With a size of 0 this also undoes a clock fault. */
static void set_clock(edo_node *node, edo_fault_kind kind, int64_t size) {
    if (kind == EDO_INJECT_DRIFT) edo__node_set_drift(node, size);
    if (kind == EDO_INJECT_LATE_TIMERS) edo__node_set_lateness(node, size);
    if (kind == EDO_INJECT_SLOW_CPU) edo__node_set_slowness(node, size);
    if (kind == EDO_INJECT_CLOCK_STEP) edo__node_step_wall_clock(node, size);
}

static void undo(struct edo__effect *effect, bool is_one_of_many) {
    assert(edo__list_linked(&effect->link));
    const edo_fault *fault = effect->fault;
    edo__list_remove(&effect->link);
    edo__event_cancel(&effect->event);
    EDO__CALL_SUBSYSTEMS(fault_ends, fault, effect->node_count);
    EDO__EACH_NAMED (node, fault->node, effect->node_count) {
        if (*owner(node, fault->kind) != effect) continue;
        set_owner(node, fault->kind, NULL);
        if (fault->kind == EDO_INJECT_PAUSE)
            edo__node_resume(node);
        else if (!edo__is_crash(fault->kind))
            set_clock(node, fault->kind, 0);
        else if (effect->begun || node->result == -EOWNERDEAD) /* it took over from a crash */
            edo__node_boot(node);
    }
    edo__event_log_fault_over(fault, is_one_of_many);
    edo__sim_free(effect);
}

static void end_when_due(struct edo__event *event) {
    undo(EDO__CONTAINER(event, struct edo__effect, event), false);
}

static void perform(void *arg) {
    struct edo__effect *effect = arg;
    const edo_fault *fault = effect->fault;
    assert(!effect->begun);
    assert(!effect->event.heap_index); /* it is overwritten below */
    effect->begun = true;
    EDO__CALL_SUBSYSTEMS(fault_begins, fault, effect->node_count);
    EDO__EACH_NAMED (node, fault->node, effect->node_count) {
        if (*owner(node, fault->kind) != effect) continue;
        if (fault->kind == EDO_INJECT_KILL) edo__node_kill(node);
        if (edo__takes_zone(fault->kind)) edo__node_cut_power(node);
        if (fault->kind == EDO_INJECT_WIPE) EDO__CALL_SUBSYSTEMS(disk_lost, node);
        if (fault->kind == EDO_INJECT_PAUSE) node->paused = changes(fault, node) || node->paused;
        set_clock(node, fault->kind, fault->size);
        edo__census_note(node);
    }
    if (fault->kind == EDO_INJECT_VANISH) {
        edo__list_remove(&effect->link);
        edo__sim_free(effect);
        return;
    }
    /* Only the return of a node or a disk can end a deadlock. A wait on a link has a timer. */
    bool awaited = edo__is_crash(fault->kind) || fault->kind == EDO_INJECT_DISK_STALL;
    effect->event = (struct edo__event){end_when_due, .background = !awaited};
    if (fault->duration > 0) edo__event_after(&effect->event, fault->duration);
}

static void perform_when_due(struct edo__event *event) {
    perform(EDO__CONTAINER(event, struct edo__effect, event));
}

void edo__effect_start(const edo_fault *fault) {
    assert(edo__fault_kinds[fault->kind].timed || edo__is_spell(fault->kind));
    if (fault->kind == EDO_INJECT_RESTART) {
        edo__restart_begin(fault);
        return;
    }
    bool vanishes = fault->kind == EDO_INJECT_VANISH;
    if (fault->kind == EDO_INJECT_RESET || (vanishes && !fault->moment)) {
        edo__fault_record(fault);
        EDO__CALL_SUBSYSTEMS(fault_begins, fault, edo__node_count());
        return;
    }
    struct edo__effect *effect = edo__sim_new(sizeof *effect);
    bool matters = is_counted(fault->kind) || vanishes;
    bool hits_caller = false;
    EDO__EACH_NAMED (node, fault->node, EDO_MAX_NODES) {
        if (is_counted(fault->kind) || vanishes || !changes(fault, node)) continue;
        set_owner(node, fault->kind, effect);
        matters = true;
        hits_caller |= node == edo__world.node;
    }
    if (!matters) {
        edo__sim_free(effect);
        return;
    }
    effect->fault = edo__fault_record(fault);
    effect->node_count = edo__node_count();
    edo__list_push(&effects, &effect->link);
    if (vanishes || (edo__is_crash(fault->kind) && (fault->moment || fault->size > 0))) {
        effect->event.fire = perform_when_due;
        edo__event_after(&effect->event, vanishes ? fault->duration : fault->size);
    } else if (edo__is_crash(fault->kind) && hits_caller) {
        edo__scheduler_defer(perform, effect);
    } else {
        perform(effect);
    }
}

static void undo_if(bool (*condition)(const struct edo__effect *effect, bool value), bool value) {
    size_t count = 0;
    EDO__LIST_EACH (link, &effects)
        count += condition(EDO__CONTAINER(link, struct edo__effect, link), value);
    if (count > 1) EDO__SIM_TRACE(EDO__INFO, "%zu faults are over", count);
    for (struct edo__list *link = effects.next; link != &effects;) {
        struct edo__effect *effect = EDO__CONTAINER(link, struct edo__effect, link);
        link = link->next;
        if (condition(effect, value)) undo(effect, count > 1);
    }
}

static bool is_by_hand(const struct edo__effect *effect, bool by_hand) {
    return effect->fault->by_hand == by_hand;
}

void edo__effects_undo(bool by_hand) {
    undo_if(is_by_hand, by_hand);
}

/* ---- The calls that inject one by hand ---- */

static bool is_on_links(const struct edo__effect *effect, bool wanted) {
    return edo__cuts_links(effect->fault->kind) == wanted;
}

void edo_sim_heal(void) {
    if (edo__simulating) undo_if(is_on_links, true);
}

static void inject(edo_fault_kind kind, const edo_node *node, const edo_node *peer) {
    if (edo__simulating && node)
        edo__effect_start(&(edo_fault){
            .kind = kind, .node = node->name, .peer = peer ? peer->name : NULL, .by_hand = true});
}

void edo_sim_kill(edo_node *node) {
    inject(EDO_INJECT_KILL, node, NULL);
}

void edo_sim_power_off(edo_node *node) {
    inject(EDO_INJECT_POWER_CUT, node, NULL);
}

void edo_sim_pause(edo_node *node) {
    inject(EDO_INJECT_PAUSE, node, NULL);
}

void edo_sim_partition(edo_node *a, edo_node *b) {
    if (b && a != b) inject(EDO_INJECT_PARTITION, a, b);
}

void edo_sim_partition_one_way(edo_node *from, edo_node *to) {
    if (to && from != to) inject(EDO_INJECT_ONE_WAY, from, to);
}
