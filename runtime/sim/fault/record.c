/* The faults that are yet to strike, and the list of those that have. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/property.h"
#include "runtime/sim/fault/describe.h"
#include "runtime/sim/fault/kind.h"
#include "runtime/task/wait.h"

#include <string.h>

/* A fault that waits for its time, and then perhaps for a call. */
struct pending {
    struct edo__list link;
    struct edo__event event;
    edo_fault fault;
    uint64_t nth_call; /* counts down from the plan's */
};

static struct records {
    const edo_fault **struck;
    size_t count, capacity;
    struct edo__list by_clock;
    size_t waiting_at[EDO__FAULT_MOMENTS]; /* of those by call, how many could strike at each */
} records;

struct edo__list edo__faults_by_call;

bool edo__faults_watching, edo__faults_stopped;

static void copy_fault(edo_fault *to, const edo_fault *from) {
    *to = *from;
    to->node = edo__sim_copy_text(from->node);
    to->peer = edo__sim_copy_text(from->peer);
    to->path = edo__sim_copy_text(from->path);
}

const edo_fault *edo__fault_record(const edo_fault *fault) {
    return edo__fault_record_at(fault, NULL);
}

const edo_fault *edo__fault_record_at(const edo_fault *fault, const void *where) {
    assert(fault->kind != EDO_INJECT_ANY);
    edo_fault *record = edo__sim_alloc(sizeof *record);
    copy_fault(record, fault);
    record->at = edo__world.now;
    EDO__MAKE_ROOM(records.struck, records.capacity, records.count);
    records.struck[records.count++] = record;
    edo__world.verdict->fault_counts[fault->kind]++;
    edo__world.verdict->fault_counts[EDO_INJECT_ANY]++;
    edo__event_log_fault(record, where);
    return record;
}

const edo_fault *edo_sim_fault_at(size_t index) {
    return edo__simulating && index < records.count ? records.struck[index] : NULL;
}

uint64_t edo_sim_fault_count(edo_fault_kind kind) {
    bool known = edo__simulating && (unsigned)kind < EDO__FAULT_KINDS;
    return known ? edo__world.verdict->fault_counts[kind] : 0;
}

/* ---- Waiting ---- */

static bool goes_by_clock(const edo_fault *fault) {
    return edo__fault_kinds[fault->kind].timed && !fault->moment;
}

static void count_waiting(const edo_fault *fault, int change) {
    if (goes_by_clock(fault)) return;
    unsigned left =
        fault->moment ? EDO__MOMENT(fault->moment) : edo__fault_kinds[fault->kind].moments;
    for (; left; left &= left - 1) records.waiting_at[__builtin_ctz(left)] += (size_t)change;
}

/* Its strings are not freed: they are few, and the effect may still use them. */
static void discard(struct pending *pending) {
    count_waiting(&pending->fault, -1);
    edo__list_remove(&pending->link);
    edo__event_cancel(&pending->event);
    edo__sim_free(pending);
}

static void strike_by_clock(struct edo__event *event) {
    struct pending *pending = EDO__CONTAINER(event, struct pending, event);
    assert(pending->fault.at <= edo__world.now);
    edo_fault fault = pending->fault;
    discard(pending);
    if (fault.by_hand || !edo__faults_stopped) edo__effect_start(&fault);
}

/* A replay needs the record to strike exactly where the automatic fault did, among the draws and
 * events of that instant. So schedule.c goes first and calls edo__script_strike, and this requeues
 * the event for the records that it leaves. */
static void run_after_schedule(struct edo__event *event) {
    event->fire = strike_by_clock;
    edo__event_after(event, 0);
}

void edo__script_strike(edo_fault_kind kind) {
    assert(edo__fault_kinds[kind].timed);
    EDO__LIST_EACH (link, &records.by_clock) {
        struct pending *pending = EDO__CONTAINER(link, struct pending, link);
        const edo_fault *fault = &pending->fault;
        if (fault->by_hand || fault->kind != kind || fault->at != edo__world.now) continue;
        strike_by_clock(&pending->event);
        return;
    }
}

static void await(const edo_fault *fault) {
    struct pending *pending = edo__sim_new(sizeof *pending);
    copy_fault(&pending->fault, fault);
    if (!fault->by_hand) pending->nth_call = edo__world.plan->nth_call;
    edo_instant at = pending->fault.at = EDO__MAX(fault->at, edo__world.now);
    if (goes_by_clock(fault)) {
        pending->event = fault->by_hand
                             ? (struct edo__event){.fire = strike_by_clock}
                             : (struct edo__event){run_after_schedule, .background = true};
        edo__event_at(&pending->event, at);
        edo__list_push(&records.by_clock, &pending->link);
        return;
    }
    struct edo__list *later = &edo__faults_by_call;
    while (later->prev != &edo__faults_by_call &&
           EDO__CONTAINER(later->prev, struct pending, link)->fault.at > at)
        later = later->prev;
    edo__list_push(later, &pending->link);
    count_waiting(fault, 1);
    edo__faults_watching = true;
    if (fault->kind == EDO_INJECT_FAILED_ALLOCATION) edo__accounts_allow_refusals();
}

static void discard_those_by_hand(struct edo__list *list) {
    for (struct edo__list *link = list->next; link != list;) {
        struct pending *pending = EDO__CONTAINER(link, struct pending, link);
        link = link->next;
        if (pending->fault.by_hand) discard(pending);
    }
}

/* ---- Striking a call ---- */

/* The record of an outage that struck a zone at a call names the caller first. */
static bool is_led_by(const edo_fault *fault, const edo_node *node) {
    size_t length = strlen(node->name);
    return strncasecmp(fault->node, node->name, length) == 0 &&
           (fault->node[length] == ',' || !fault->node[length]);
}

static bool lists_zone(const edo_fault *fault, const edo_node *node) {
    return edo__takes_zone(fault->kind) && !fault->by_hand && fault->node &&
           edo__node_faults(node)->zone;
}

/* A fault that the shrinker has moved spares a boot's start, as the automatic ones do. */
static bool has_come(struct pending *pending, const struct edo__call *call) {
    return pending->nth_call == 0 || (!call->starts_up && --pending->nth_call == 0);
}

static struct pending *waiting_for(const struct edo__call *call) {
    if (records.waiting_at[call->moment] == 0) return NULL;
    bool stopped = edo__faults_stopped && !call->unstoppable;
    uint64_t count = edo__count_of(call)->count;
    EDO__LIST_EACH (link, &edo__faults_by_call) {
        struct pending *pending = EDO__CONTAINER(link, struct pending, link);
        const edo_fault *fault = &pending->fault;
        if (fault->at > edo__world.now) break;
        if ((fault->at < edo__world.now || fault->skip < count) && (fault->by_hand || !stopped) &&
            edo__fault_fits(fault, call) &&
            (!lists_zone(fault, call->node) || is_led_by(fault, call->node)) &&
            has_come(pending, call))
            return pending;
    }
    return NULL;
}

static void fit_size(edo_fault *fault, const struct edo__call *call) {
    size_t extent = call->extent, unit = EDO__MAX(call->alignment, 1);
    uint64_t size = (uint64_t)fault->size;
    if (fault->kind == EDO_INJECT_SHORT_WRITE || fault->kind == EDO_INJECT_DISK_SHORT_WRITE)
        fault->size = (int64_t)(unit * (1 + (EDO__MAX(size / unit, 1) - 1) % (extent / unit - 1)));
    if (fault->kind == EDO_INJECT_BIT_FLIP || fault->kind == EDO_INJECT_WIRE_FLIP)
        fault->size = (int64_t)(size % (8 * extent));
}

/* The record then says exactly which call it was, so that a script strikes the same one. */
static const edo_fault *strike(edo_fault fault, const struct edo__call *call) {
    bool cuts_links = edo__cuts_links(fault.kind);
    fault.moment = call->moment;
    fault.path = call->path;
    assert(edo__count_of(call)->at == edo__world.now); /* the call has been counted */
    assert(edo__count_of(call)->count > 0);
    assert(edo__fault_kinds[fault.kind].moments & EDO__MOMENT(call->moment));
    fault.skip = edo__count_of(call)->count - 1;
    if (!cuts_links) {
        if (!lists_zone(&fault, call->node)) fault.node = call->node->name;
        fault.peer = call->peer ? call->peer->name : NULL;
    }
    fit_size(&fault, call);
    bool lasts = cuts_links || edo__is_crash(fault.kind) || edo__is_spell(fault.kind) ||
                 fault.kind == EDO_INJECT_VANISH;
    if (!lasts) return edo__fault_record(&fault);
    edo__effect_start(&fault);
    return NULL;
}

static const edo_fault *strike_with(struct pending *pending, const struct edo__call *call) {
    edo_fault fault = pending->fault;
    discard(pending);
    return strike(fault, call);
}

const edo_fault *edo__fault_strike_pending(const struct edo__call *call) {
    struct pending *pending = waiting_for(call);
    return pending ? strike_with(pending, call) : NULL;
}

const edo_fault *edo__fault_strike_call(const struct edo__call *call) {
    /* Under a script schedule.c still draws, so that the run's other draws stay in place. */
    edo_fault drawn = {0};
    bool automatic = edo__fault_schedule_at_call(call, &drawn) && !edo__world.plan->script;
    struct pending *pending = waiting_for(call);
    if (pending) return strike_with(pending, call);
    return automatic ? strike(drawn, call) : NULL;
}

const edo_fault *edo__fault_point_slow(edo_fault_moment moment, edo_node *node,
                                       const edo_node *peer, const char *path, size_t extent) {
    return edo__fault_strike_call(&(struct edo__call){moment, node, peer, path, .extent = extent});
}

bool edo__fault_take_stall(const struct edo__call *call, edo_fault *fault) {
    struct pending *pending = waiting_for(call);
    if (!pending) return false;
    *fault = pending->fault;
    discard(pending);
    return true;
}

/* ---- Beginning, stopping and injecting ---- */

void edo__faults_begin(void) {
    records = (struct records){0};
    edo__list_init(&records.by_clock);
    edo__list_init(&edo__faults_by_call);
    edo__faults_watching = edo__faults_stopped = false;
    if (edo__world.plan->faults & EDO_FAULT_ALLOCATION) edo__accounts_allow_refusals();
    edo__effects_begin();
    edo__preemption_use_stalls(&edo__stall_faults);
    edo__fault_schedule_begin();
    for (const edo_fault *fault = edo__world.plan->script; fault && fault->kind; fault++) {
        if (!fault->by_hand) await(fault);
    }
}

void edo_sim_stop_faults(void) {
    if (!edo__simulating || edo__faults_stopped) return;
    edo__faults_stopped = true;
    edo__fault_schedule_stop();
    edo__effects_undo(false);
    edo__restarts_hurry(false);
    edo__stall_faults_undo(false);
}

void edo_sim_start_faults(void) {
    if (!edo__simulating || !edo__faults_stopped || edo__world.ending) return;
    edo__faults_stopped = false;
    edo__fault_schedule_start();
}

void edo_sim_undo_faults(void) {
    if (!edo__simulating) return;
    discard_those_by_hand(&records.by_clock);
    discard_those_by_hand(&edo__faults_by_call);
    edo__effects_undo(true);
    edo__restarts_hurry(true);
    edo__stall_faults_undo(true);
}

int edo_sim_liveness(const char *name, edo_condition holds, void *arg, edo_duration within) {
    if (!name || !holds || within < 0) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    int rc = edo__enter(edo__self());
    if (rc < 0) return rc;
    edo_sim_stop_faults();
    return edo__liveness_wait(name, holds, arg, within);
}

static bool all_exist(const char *names) {
    size_t listed = 1;
    size_t found = 0;
    if (!names) return true;
    for (const char *comma = names; (comma = strchr(comma, ',')); comma++) listed++;
    EDO__EACH_NAMED (node, names, EDO_MAX_NODES) found++;
    return found == listed;
}

int edo_sim_inject(const edo_fault *fault) {
    if (!fault || !edo__fault_valid(fault)) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    if (!all_exist(fault->node) || !all_exist(fault->peer)) return -ENXIO;
    edo_fault own = *fault;
    own.by_hand = true;
    if (goes_by_clock(&own) && own.at <= edo__world.now)
        edo__effect_start(&own);
    else
        await(&own);
    return 0;
}
