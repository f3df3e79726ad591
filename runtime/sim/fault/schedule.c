/* Draws when the automatic faults strike.
 *
 * A seed first draws which families are on, as in swarm testing (Groce et al., ISSTA 2012), and the
 * rate of each. Then calm periods and bursts alternate. Their time scale, the pace, starts between
 * 8 ms and 4 s, and doubles with each burst up to a limit of 1 to 4 s: a short test meets faults
 * early, and a long one gets time to recover.
 *
 * In a burst a timed kind comes due a few times. It then strikes at once, or sets a trigger on a
 * call such as a sync or a rename, since bugs cluster around those. A clog that a send triggers
 * blocks a link that is in use, and so delays a message that its sender has already decided on.
 *
 * The program's goals mark its other rare moments, such as an election. In each seed a third of
 * them can trigger a crash or a partition of the node that has just met them.
 *
 * A disk call or a lookup that a task makes through libc holds up the other tasks of its worker
 * when it is slow. A test may make only a few, so the first of them are often slow, even in a calm.
 *
 * Stalls take no notice of bursts. They go by call site: see core/sampler.h. */
#include "runtime/sim/core/blocking.h"
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/sampler.h"
#include "runtime/sim/fault/kind.h"
#include "runtime/sim/fault/site.h"

enum { LEVELS = 4, MAX_RATE = 1000000, MAX_CALLS_TO_PASS = 4 };
enum { FAVOURED_CALLS = 8 }; /* of each moment; one in so many of them is slow */

/* The automatic faults of one kind. */
struct source {
    struct edo__event event;
    bool is_drawn, on;
    unsigned rate_shift; /* each step halves how often a timed kind strikes, or quarters another */
    double rate;         /* set by the test; negative if not */
    edo_fault aim;
    /* The kind of call that it waits for, or EDO_AT_ONCE for none. */
    edo_fault_moment trigger;
    unsigned calls_to_pass;
};

static struct fault_schedule {
    struct source *sources; /* by kind; NULL while nothing is on */
    struct edo__event burst_event;
    bool bursting;
    edo_duration pace, slowest_pace, burst_length;
    size_t most_down;
    unsigned moments_seen;
    unsigned favoured[EDO__FAULT_MOMENTS];
    struct edo__sampler stall_sampler;
    uint8_t kinds_at[EDO__FAULT_MOMENTS][EDO__FAULT_KINDS]; /* that fit such a call, and then 0 */
    struct {
        struct edo__event event;
        const struct source *source;
        edo_node *node; /* NULL if none is due */
    } after_goal;
} fault_schedule;

uint64_t edo__points_without_stall;

/* The calls that can be triggers, once the run has made one of their kind. */
static const edo_fault_moment trigger_moments[] = {
    EDO_AT_SEND,   EDO_AT_WRITE,  EDO_AT_SYNC,     EDO_AT_CREATE,
    EDO_AT_RENAME, EDO_AT_REMOVE, EDO_AT_TRUNCATE, EDO_AT_DATAGRAM,
};

static edo_fault_kind kind_of(const struct source *source) {
    assert(source > fault_schedule.sources); /* the first stands for EDO_INJECT_ANY */
    assert(source < fault_schedule.sources + EDO__FAULT_KINDS);
    return (edo_fault_kind)(source - fault_schedule.sources);
}

/* ---- Timed kinds ---- */

static void schedule(struct source *source) {
    const struct edo__fault_kind *kind = &edo__fault_kinds[kind_of(source)];
    edo__event_cancel(&source->event);
    edo__points_without_stall = 0;
    if (!kind->timed || edo__faults_stopped) return;
    edo_duration gap = 0;
    if (source->rate > 0)
        gap = (edo_duration)EDO__MIN(1e9 / source->rate, 1e18);
    else if (source->rate < 0 && source->on && fault_schedule.bursting)
        gap = (fault_schedule.burst_length << (source->rate_shift + kind->rarity)) / 3;
    if (gap > 0) edo__event_after(&source->event, edo__choose_between("next fault", 1, 2 * gap));
}

static edo_fault_moment choose_trigger(edo_fault_kind kind) {
    unsigned moments = edo__fault_kinds[kind].moments;
    if (kind == EDO_INJECT_CLOG || kind == EDO_INJECT_VANISH)
        moments = EDO__MOMENT(EDO_AT_SEND);
    else if (!edo__is_crash(kind) && kind != EDO_INJECT_RESET)
        return EDO_AT_ONCE;
    edo_fault_moment seen[EDO__COUNT(trigger_moments)];
    size_t count = 0;
    for (size_t i = 0; i < EDO__COUNT(trigger_moments); i++) {
        if (fault_schedule.moments_seen & moments & EDO__MOMENT(trigger_moments[i]))
            seen[count++] = trigger_moments[i];
    }
    uint64_t choice = edo__choose("fault moment", 2 * count + (count == 0));
    return choice < count ? seen[choice] : EDO_AT_ONCE;
}

static void strike_at_once(const struct source *source, edo_node *victim) {
    assert(!edo__faults_stopped); /* stopping cancels every event */
    assert(edo__fault_kinds[kind_of(source)].timed);
    edo_fault fault = {.kind = kind_of(source)};
    edo__fault_params_draw(&fault, fault_schedule.pace);
    if (!edo__fault_targets_draw(&fault, &source->aim, victim, fault_schedule.most_down)) return;
    if (edo__world.plan->script)
        edo__script_strike(fault.kind);
    else
        edo__effect_start(&fault);
}

static void come_due(struct edo__event *event) {
    struct source *source = EDO__CONTAINER(event, struct source, event);
    schedule(source);
    edo_fault_moment trigger = choose_trigger(kind_of(source));
    /* If the last trigger is still unused, strike now, or the kind would fall short of its rate. */
    if (!trigger || source->trigger) strike_at_once(source, NULL);
    if (!trigger) return;
    source->trigger = trigger;
    source->calls_to_pass = (unsigned)edo__choose("calls to pass", MAX_CALLS_TO_PASS);
}

/* ---- Goals ---- */

static void strike_after_goal(struct edo__event *event) {
    strike_at_once(fault_schedule.after_goal.source, EDO_STEAL(fault_schedule.after_goal.node));
}

void edo__fault_schedule_goal_met(struct edo__site *goal) {
    static const edo_fault_kind kinds[] = {EDO_INJECT_PARTITION, EDO_INJECT_ONE_WAY,
                                           EDO_INJECT_KILL, EDO_INJECT_POWER_CUT, EDO_INJECT_PAUSE};
    edo_node *node = edo__world.node;
    if (!fault_schedule.sources || edo__faults_stopped || node->options.spared) return;
    const struct source *on[EDO__COUNT(kinds)];
    size_t count = 0;
    for (size_t i = 0; i < EDO__COUNT(kinds); i++) {
        const struct source *source = &fault_schedule.sources[kinds[i]];
        if (source->on && source->rate < 0) on[count++] = source;
    }
    if (count == 0 || fault_schedule.after_goal.node) return;

    /* The odds fall, so a goal that is met all the time draws only a few more than a rare one. */
    if (goal->times_met++ == 0) goal->active = edo__choose("goal draws faults", 3) == 0;
    if (!goal->active || edo__choose("fault after goal", goal->times_met + 7) >= 4) return;
    fault_schedule.after_goal.source = on[edo__choose("fault kind", count)];
    fault_schedule.after_goal.node = node;
    edo__event_after(&fault_schedule.after_goal.event,
                     edo__choose_magnitude("fault delay", EDO_US(32), EDO_MS(32)));
}

/* ---- Bursts and calm ---- */

static void toggle_burst(struct edo__event *event) {
    assert(!edo__faults_stopped);
    assert(fault_schedule.pace <= fault_schedule.slowest_pace);
    fault_schedule.bursting = !fault_schedule.bursting;
    edo_duration pace = fault_schedule.pace;
    if (fault_schedule.bursting) {
        fault_schedule.burst_length = edo__choose_between("burst", pace / 2, pace);
        edo__event_after(event, fault_schedule.burst_length);
    } else {
        edo__event_after(event, edo__choose_between("calm", pace, 4 * pace));
        fault_schedule.pace = EDO__MIN(2 * pace, fault_schedule.slowest_pace);
    }
    for (int kind = 1; kind < EDO__FAULT_KINDS; kind++) {
        if (fault_schedule.sources[kind].rate < 0) schedule(&fault_schedule.sources[kind]);
    }
}

void edo__fault_schedule_start(void) {
    assert(!fault_schedule.bursting);
    assert(!fault_schedule.burst_event.heap_index);
    if (!fault_schedule.sources) return;
    fault_schedule.slowest_pace = edo__choose_magnitude("slowest pace", EDO_SEC(1), EDO_SEC(4));
    fault_schedule.pace = edo__choose_magnitude("pace", EDO_MS(8), fault_schedule.slowest_pace);
    edo_duration calm = edo__choose_between("calm", -fault_schedule.pace, fault_schedule.pace);
    edo__event_after(&fault_schedule.burst_event, EDO__MAX(calm, 0));
    for (int kind = 1; kind < EDO__FAULT_KINDS; kind++) schedule(&fault_schedule.sources[kind]);
}

void edo__fault_schedule_stop(void) {
    fault_schedule.bursting = false;
    edo__event_cancel(&fault_schedule.burst_event);
    edo__event_cancel(&fault_schedule.after_goal.event);
    fault_schedule.after_goal.node = NULL;
    for (int kind = 1; fault_schedule.sources && kind < EDO__FAULT_KINDS; kind++) {
        edo__event_cancel(&fault_schedule.sources[kind].event);
        fault_schedule.sources[kind].trigger = EDO_AT_ONCE;
    }
}

static void make_sources(void) {
    if (fault_schedule.sources) return;
    fault_schedule.sources = edo__sim_new(EDO__FAULT_KINDS * sizeof *fault_schedule.sources);
    for (int kind = 0; kind < EDO__FAULT_KINDS; kind++)
        fault_schedule.sources[kind] = (struct source){
            .event = {come_due, .background = true}, .rate = -1, .aim.kind = (edo_fault_kind)kind};
    size_t counts[EDO__FAULT_MOMENTS] = {0};
    for (int kind = 1; kind < EDO__FAULT_KINDS; kind++) {
        for (unsigned left = edo__fault_kinds[kind].moments; left; left &= left - 1) {
            int moment = __builtin_ctz(left);
            fault_schedule.kinds_at[moment][counts[moment]++] = (uint8_t)kind;
        }
    }
    edo__faults_watching = true;
}

static void draw_source(struct source *source) {
    const struct edo__fault_kind *about = &edo__fault_kinds[kind_of(source)];
    assert(!source->is_drawn);
    source->is_drawn = true;
    if (!(edo__world.plan->faults & about->group)) return;
    uint64_t choice = edo__choose(about->name, 2 * LEVELS);
    source->on = about->family == kind_of(source) ? choice >= LEVELS
                                                  : fault_schedule.sources[about->family].on;
    source->rate_shift = choice % LEVELS;
}

/* These are drawn when they first could strike, so that other runs spend no draws on them. */
static bool is_drawn_late(edo_fault_kind family) {
    return family == EDO_INJECT_DATAGRAM_LOST || family == EDO_INJECT_STALL ||
           family == EDO_INJECT_RESTART || family == EDO_INJECT_WIPE;
}

void edo__fault_schedule_admit(edo_fault_kind family) {
    assert(is_drawn_late(family));
    if (!fault_schedule.sources || fault_schedule.sources[family].is_drawn) return;
    for (int kind = (int)family; kind < EDO__FAULT_KINDS; kind++) {
        struct source *source = &fault_schedule.sources[kind];
        if (edo__fault_kinds[kind].family != family) continue;
        draw_source(source);
        if (edo__fault_kinds[kind].timed && source->rate < 0) schedule(source);
    }
}

void edo__fault_schedule_begin(void) {
    fault_schedule =
        (struct fault_schedule){.burst_event = {toggle_burst, .background = true},
                                .after_goal.event = {strike_after_goal, .background = true},
                                .pace = EDO_SEC(1),
                                .most_down = SIZE_MAX};
    edo__points_without_stall = 0;
    edo__fault_params_begin();
    if (!edo__world.plan->faults) return;
    make_sources();
    for (int kind = 1; kind < EDO__FAULT_KINDS; kind++) {
        if (!is_drawn_late(edo__fault_kinds[kind].family))
            draw_source(&fault_schedule.sources[kind]);
    }
    edo__fault_schedule_start();
}

/* ---- Calls ---- */

static bool triggers(struct source *source, const struct edo__call *call) {
    edo_fault_kind kind = kind_of(source);
    if (source->trigger != call->moment || !edo__fault_fits(&source->aim, call) ||
        (edo__is_crash(kind) &&
         !edo__can_strike_down(kind, call->node, fault_schedule.most_down)) ||
        source->calls_to_pass-- > 0)
        return false;
    source->trigger = EDO_AT_ONCE;
    return true;
}

/* Out of 2^32. */
static uint64_t odds_of(const struct source *source, bool favoured) {
    if (source->rate >= 0) return (uint64_t)(source->rate * 0x1p32);
    bool slows =
        kind_of(source) == EDO_INJECT_DISK_STALL || kind_of(source) == EDO_INJECT_FAILED_LOOKUP;
    if (source->on && favoured && slows) return (UINT64_C(1) << 32) / FAVOURED_CALLS;
    if (!source->on || !fault_schedule.bursting) return 0;
    return UINT64_C(1) << (30 - edo__fault_kinds[kind_of(source)].rarity - 2 * source->rate_shift);
}

/* One draw serves all the kinds that could strike. */
static edo_fault_kind kind_for(const struct edo__call *call, bool favoured) {
    uint64_t odds = 0;
    uint64_t bits = 0;
    for (const uint8_t *each = fault_schedule.kinds_at[call->moment]; *each; each++) {
        int kind = *each;
        struct source *source = &fault_schedule.sources[kind];
        if (edo__fault_kinds[kind].timed) {
            if (triggers(source, call)) return (edo_fault_kind)kind;
            continue;
        }
        uint64_t own = call->starts_up && source->rate < 0 ? 0 : odds_of(source, favoured);
        if (own == 0 || !edo__fault_fits(&source->aim, call)) continue;
        if (odds == 0) bits = edo__draw("fault", 0) >> 32;
        odds += own;
        if (bits < odds) return (edo_fault_kind)kind;
    }
    return EDO_INJECT_ANY;
}

bool edo__fault_schedule_at_call(const struct edo__call *call, edo_fault *fault) {
    if (!fault_schedule.sources || edo__faults_stopped) return false;
    if (!call->node->options.spared || call->moment == EDO_AT_SEND)
        fault_schedule.moments_seen |= EDO__MOMENT(call->moment);
    if (call->moment == EDO_AT_DATAGRAM) edo__fault_schedule_admit(EDO_INJECT_DATAGRAM_LOST);
    bool favoured =
        fault_schedule.favoured[call->moment] < FAVOURED_CALLS && edo__blocking_may_delay_others();
    fault_schedule.favoured[call->moment] += favoured;
    fault->kind = kind_for(call, favoured);
    fault->moment = call->moment;
    if (fault->kind == EDO_INJECT_CLOG) {
        assert(call->moment == EDO_AT_SEND); /* so it has a peer */
        fault->node = call->node->name;
        fault->peer = call->peer->name;
    }
    if (edo__takes_zone(fault->kind))
        fault->node = edo__fault_targets_with(fault->kind, call->node);
    bool stalls_long = favoured && fault->kind == EDO_INJECT_DISK_STALL;
    if (fault->kind)
        edo__fault_params_draw(fault, stalls_long ? EDO__MAX(fault_schedule.pace, EDO_SEC(2))
                                                  : fault_schedule.pace);
    return fault->kind != EDO_INJECT_ANY;
}

/* At the first point that could have one, so that a run on one core spends no draw. A seed that
 * steps nearly always stalls too: tasks that wake at different times meet only then. */
static void draw_stalls(struct source *source) {
    source->is_drawn = true;
    if (!(edo__world.plan->faults & EDO_FAULT_CLOCK)) return;
    uint64_t choice = edo__part_of(edo__draw("stall", 0), 2 * LEVELS);
    source->on = choice >= (edo__world.style.steps ? 1 : LEVELS);
    source->rate_shift = edo__world.style.steps ? choice % 2 : choice % LEVELS;
}

bool edo__fault_schedule_stall(const struct edo__call *call, edo_fault *fault) {
    edo__points_without_stall = UINT64_MAX; /* until schedule() hears of a change */
    if (!fault_schedule.sources || edo__faults_stopped) return false;
    struct source *source = &fault_schedule.sources[EDO_INJECT_STALL];
    struct edo__sampler *sampler = &fault_schedule.stall_sampler;
    if (source->is_drawn && !source->on && source->rate < 0) return false;
    if (source->rate == 0) return false;
    edo__points_without_stall = 0;
    if (!edo__fault_fits(&source->aim, call)) return false;
    if (!source->is_drawn) draw_stalls(source);
    bool strikes =
        source->rate > 0
            ? edo__draw("stall", 0) >> 32 < odds_of(source, false)
            : source->on && edo__sample(sampler, call->place,
                                        source->rate_shift + !edo__world.style.steps, "stall");
    if (source->rate < 0) edo__points_without_stall = sampler->gap;
    if (!strikes) return false;
    *fault = (edo_fault){.kind = EDO_INJECT_STALL};
    if (source->rate < 0) fault->size = (int64_t)edo__sample_accesses(sampler, call->place);
    edo__fault_params_draw(fault, fault_schedule.pace);
    return true;
}

double edo__fault_schedule_rate(edo_fault_kind kind) {
    return fault_schedule.sources ? fault_schedule.sources[kind].rate : -1;
}

bool edo__fault_schedule_enables(edo_fault_kind kind) {
    return fault_schedule.sources && fault_schedule.sources[kind].on;
}

bool edo__fault_schedule_aims_at(edo_fault_kind kind, const struct edo__call *call) {
    return edo__fault_fits(&fault_schedule.sources[kind].aim, call);
}

/* ---- Steering ---- */

static bool is_selected(int kind, edo_fault_kind given) {
    return given == EDO_INJECT_ANY || (edo_fault_kind)kind == given;
}

int edo_sim_set_rate(edo_fault_kind given, double rate) {
    if ((unsigned)given >= EDO__FAULT_KINDS) return -EINVAL;
    if (!(rate >= 0 && rate <= (edo__fault_kinds[given].timed ? MAX_RATE : 1))) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    make_sources();
    if (given == EDO_INJECT_FAILED_ALLOCATION) edo__accounts_allow_refusals();
    for (int kind = 1; kind < EDO__FAULT_KINDS; kind++) {
        if (!is_selected(kind, given) ||
            (!given && rate > 0 && kind == EDO_INJECT_FAILED_ALLOCATION))
            continue;
        fault_schedule.sources[kind].rate = rate;
        fault_schedule.sources[kind].trigger = EDO_AT_ONCE;
        schedule(&fault_schedule.sources[kind]);
    }
    return 0;
}

int edo_sim_aim(edo_fault_kind given, const char *node, const char *peer, const char *path) {
    if ((unsigned)given >= EDO__FAULT_KINDS) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    make_sources();
    for (int kind = 1; kind < EDO__FAULT_KINDS; kind++) {
        if (!is_selected(kind, given)) continue;
        edo_fault *aim = &fault_schedule.sources[kind].aim;
        aim->node = edo__sim_copy_text(node);
        aim->peer = edo__sim_copy_text(peer);
        aim->path = edo__sim_copy_text(path);
    }
    return 0;
}

void edo_sim_limit_down(size_t nodes) {
    if (edo__simulating) fault_schedule.most_down = nodes;
}
