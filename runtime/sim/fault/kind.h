/* What the files of fault/ share: the table of kinds, and each other's entry points. */
#ifndef EDO_RUNTIME_SIM_FAULT_KIND_H
#define EDO_RUNTIME_SIM_FAULT_KIND_H

#include "runtime/sim/core/node.h"
#include "runtime/sim/fault/fault.h"

#define EDO__MOMENT(moment) (1U << (moment))

struct edo__fault_kind {
    const char *name;
    unsigned group;
    edo_fault_kind family; /* the kinds of one family are on or off together */
    unsigned moments;      /* that it can wait for */
    bool timed;            /* it can also strike by the clock alone */
    /* At the highest rate, a timed one strikes 2^-rarity as often as the commonest, and another
     * strikes one call in 4 * 2^rarity. */
    unsigned rarity;
};

extern const struct edo__fault_kind edo__fault_kinds[EDO__FAULT_KINDS];

static inline bool edo__is_crash(edo_fault_kind kind) {
    return edo__fault_kinds[kind].group == EDO_FAULT_CRASH;
}

static inline bool edo__is_shortage(edo_fault_kind kind) {
    return kind >= EDO_INJECT_NO_DESCRIPTORS && kind <= EDO_INJECT_FAILED_ALLOCATION;
}

/* A spell begins at a call, and also strikes those after it. */
static inline bool edo__is_spell(edo_fault_kind kind) {
    return kind == EDO_INJECT_DISK_STALL || kind == EDO_INJECT_NO_DESCRIPTORS ||
           kind == EDO_INJECT_NO_PORTS;
}

static inline bool edo__takes_zone(edo_fault_kind kind) {
    return kind == EDO_INJECT_POWER_CUT || kind == EDO_INJECT_WIPE;
}

/* A call that a fault might strike. */
struct edo__call {
    edo_fault_moment moment;
    edo_node *node;
    const edo_node *peer;
    const char *path;
    size_t extent;
    size_t alignment; /* of a short write's size, or 0 */
    bool unstoppable; /* a knob: it holds for the whole run, whenever it is first read */
    bool starts_up;   /* only a rate that the test has set draws a fault for it */
    const struct edo__point_site *place; /* for a stall */
};

static inline struct edo__call_count *edo__count_of(const struct edo__call *call) {
    struct edo__node_faults *state = edo__node_faults(call->node);
    if (call->moment == EDO_AT_ALLOCATION) return &call->node->account.requests;
    if (call->moment >= EDO_AT_DESCRIPTOR) return &state->requests;
    return call->place ? &state->points : &state->calls;
}

/* Whether a fault of this kind, with these targets, could strike the call. */
bool edo__fault_fits(const edo_fault *fault, const struct edo__call *call);
bool edo__fault_valid(const edo_fault *fault);

/* ---- record.c ---- */

void edo__faults_begin(void);

/* Copies a fault that is striking now into the run's list. */
const edo_fault *edo__fault_record(const edo_fault *fault);
const edo_fault *edo__fault_record_at(const edo_fault *fault, const void *where); /* a stall */

/* Whether a stall that was injected or scripted is to strike the call. It is not recorded yet. */
bool edo__fault_take_stall(const struct edo__call *call, edo_fault *fault);
extern struct edo__list edo__faults_by_call; /* that wait for one, by rising `at` */

/* Strikes the call, which has been counted, with a fault that was waiting for it. */
const edo_fault *edo__fault_strike_pending(const struct edo__call *call);

/* The same, or else with an automatic one. Returns NULL for one that lasts. */
const edo_fault *edo__fault_strike_call(const struct edo__call *call);

/* Strikes with a script's record of this kind that is due now by the clock, if there is one. */
void edo__script_strike(edo_fault_kind kind);

/* Whether the automatic faults are stopped. A script's count as automatic. */
extern bool edo__faults_stopped;

/* ---- effect.c: the kinds that change the world for a time ---- */

void edo__effects_begin(void);
/* Records and performs it, unless it would change nothing. */
void edo__effect_start(const edo_fault *fault);
/* Calls off a crash that has not landed yet, whose reboot would run a finished main again. */
void edo__faults_node_exits(edo_node *node);
/* The crash that has the node down, or is about to take it down, or NULL. */
const edo_fault *edo__crash_of(const edo_node *node);
/* Undoes the faults that the test injected, or with false the automatic ones. */
void edo__effects_undo(bool by_hand);

/* ---- census.c ---- */

void edo__census_begin(void);
/* Call it with each change to a node's state, or to its crash, pause or restart. */
void edo__census_note(edo_node *node);
/* Any node that the crash, which is no wipe, can strike if there is no cap, or NULL. */
edo_node *edo__census_draw(edo_fault_kind kind);
/* Counts the nodes that are down or paused, or about to be, except those that have exited for good.
 * A zone counts once. */
size_t edo__nodes_struck_down(void);

/* ---- schedule.c: drawing automatic faults ---- */

void edo__fault_schedule_begin(void);
void edo__fault_schedule_start(void);
void edo__fault_schedule_stop(void);
/* For a family that few runs can have: draws whether it is on, unless that has been done. */
void edo__fault_schedule_admit(edo_fault_kind family);
/* Whether an automatic fault strikes the call; if so, its kind, duration and size. */
bool edo__fault_schedule_at_call(const struct edo__call *call, edo_fault *fault);

bool edo__fault_schedule_stall(const struct edo__call *call, edo_fault *fault); /* the same */
/* How many more preemption points need not ask that. */
extern uint64_t edo__points_without_stall;

/* The rate that the test has set for a kind, or a negative number. */
double edo__fault_schedule_rate(edo_fault_kind kind);
bool edo__fault_schedule_enables(edo_fault_kind kind);
bool edo__fault_schedule_aims_at(edo_fault_kind kind, const struct edo__call *call);

/* ---- shortage.c ---- */

bool edo__shortage_strikes(edo_node *node, enum edo__scarce what);

/* ---- restart.c ---- */

void edo__restart_begin(const edo_fault *fault);
void edo__restart_node_down(edo_node *node);
void edo__restart_node_boots(edo_node *node);
/* Boots the nodes that wait for it after a restart by hand, or with false an automatic one. */
void edo__restarts_hurry(bool by_hand);

/* ---- zone.c ---- */

struct edo__zone {
    struct edo__entry by_name;
    edo_node **nodes;
    size_t count, capacity;
    const char *names;  /* of them all, or NULL until it is needed */
    size_t struck_down; /* of its nodes, as census.c last counted */
};

void edo__zones_begin(void);
void edo__zone_join(edo_node *node); /* if its options name one */

static inline bool edo__fail_together(const edo_node *a, const edo_node *b) {
    const struct edo__zone *zone = edo__node_faults(a)->zone;
    return a == b || (zone && zone == edo__node_faults(b)->zone);
}

/* ---- stall.c ---- */

extern const struct edo__stall_source edo__stall_faults;
void edo__stall_faults_undo(bool by_hand);

/* A site's name is the running task's id and the place's address, as in "3@libz.so.1+0x2f41". */
bool edo__is_site(const char *name, const struct edo__point_site *place);

/* ---- params.c: drawing a fault's targets, duration and size ---- */

/* Fills in duration and size. `pace` is the time scale of the present burst. */
void edo__fault_params_draw(edo_fault *fault, edo_duration pace);
/* Fills in node and peer within the aim, and gives false if there is no target. `victim` must be
 * among them, or is NULL. The texts last until the next call. */
bool edo__fault_targets_draw(edo_fault *fault, const edo_fault *aim, edo_node *victim,
                             size_t most_down);
/* The node's name, and then those of its zone that the kind takes with it. */
const char *edo__fault_targets_with(edo_fault_kind kind, const edo_node *node);
bool edo__can_strike_down(edo_fault_kind kind, const edo_node *node, size_t most_down);
void edo__fault_params_begin(void);

#endif
