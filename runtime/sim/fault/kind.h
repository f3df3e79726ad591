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

/* A call that a fault might strike. */
struct edo__call {
    edo_fault_moment moment;
    edo_node *node;
    const edo_node *peer;
    const char *path;
    size_t extent;
    bool unstoppable; /* a knob: it holds for the whole run, whenever it is first read */
    const struct edo__point_site *place; /* for a stall */
};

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
/* Undoes the faults that the test injected, or with false the automatic ones. */
void edo__effects_undo(bool by_hand);
/* Counts the nodes that are down or paused, or about to be, except those that have exited for good.
 */
size_t edo__nodes_struck_down(void);

/* ---- schedule.c: drawing automatic faults ---- */

void edo__fault_schedule_begin(void);
void edo__fault_schedule_start(void);
void edo__fault_schedule_stop(void);
/* Whether an automatic fault strikes the call; if so, its kind, duration and size. */
bool edo__fault_schedule_at_call(const struct edo__call *call, edo_fault *fault);

bool edo__fault_schedule_stall(const struct edo__call *call, edo_fault *fault); /* the same */
/* How many more preemption points need not ask that. */
extern uint64_t edo__points_without_stall;

/* The rate that the test has set for a kind, or a negative number. */
double edo__fault_schedule_rate(edo_fault_kind kind);
bool edo__fault_schedule_enables(edo_fault_kind kind);
bool edo__fault_schedule_aims_at(edo_fault_kind kind, const struct edo__call *call);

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
bool edo__can_strike_down(edo_fault_kind kind, const edo_node *node, size_t most_down);
void edo__fault_params_begin(void);

#endif
