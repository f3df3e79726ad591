/* Draws when the automatic faults strike.
 *
 * A seed first draws which families are on and how fierce each is. Then calm and bursts take turns.
 * Their time scale, the pace, starts anywhere from milliseconds to seconds and doubles with each
 * burst up to a few seconds: a short test meets faults early, and a long one gets time to recover.
 *
 * In a burst a timed kind comes due a few times. It then strikes at once, or lies in wait for a
 * call such as a sync or a rename, around which the interesting windows are. A clog that waits for
 * a send holds up a link that is in use, and with it a message that its sender has decided on.
 *
 * The program's goals mark its other rare moments, such as an election. In each seed some of them
 * draw a crash or a partition to the node that has just met them. */
#include "runtime/sim/draw.h"
#include "runtime/sim/fault/kind.h"
#include "runtime/sim/memory.h"
#include "runtime/sim/site.h"

enum { LEVELS = 4, MAX_RATE = 1000000, LONGEST_AMBUSH = 4 };

struct source {
    struct edo__event event;
    bool on;
    unsigned mildness; /* each step halves how often a timed kind strikes, or quarters another */
    double rate;       /* set by the test; negative if not */
    edo_fault aim;
    /* In wait for a call. */
    edo_fault_moment ambush;
    unsigned calls_to_pass;
};

static struct weather {
    struct source *sources; /* by kind; NULL while nothing is on */
    struct edo__event change;
    bool bursting;
    edo_duration pace, slowest_pace, burst_length;
    size_t most_down;
    unsigned moments_seen;
    bool datagrams_drawn;
    uint32_t kinds_at[EDO_AT_DATAGRAM + 1]; /* a bit for each kind that fits such a call */
    struct {
        struct edo__event event;
        const struct source *source;
        edo_node *node; /* NULL if none is due */
    } after_goal;
} weather;

/* Those at which a crash may lie in wait, once the run has shown that it makes such calls. */
static const edo_fault_moment ambushes[] = {
    EDO_AT_SEND,   EDO_AT_WRITE,  EDO_AT_SYNC,     EDO_AT_CREATE,
    EDO_AT_RENAME, EDO_AT_REMOVE, EDO_AT_TRUNCATE, EDO_AT_DATAGRAM,
};

static edo_fault_kind kind_of(const struct source *source) {
    return (edo_fault_kind)(source - weather.sources);
}

/* ---- Timed kinds ---- */

static void schedule(struct source *source) {
    const struct edo__fault_kind *kind = &edo__fault_kinds[kind_of(source)];
    edo__event_cancel(&source->event);
    if (!kind->timed || edo__faults_stopped) return;
    edo_duration gap = 0;
    if (source->rate > 0)
        gap = (edo_duration)EDO__MIN(1e9 / source->rate, 1e18);
    else if (source->rate < 0 && source->on && weather.bursting)
        gap = (weather.burst_length << (source->mildness + kind->rarity)) / 3;
    if (gap > 0) edo__event_after(&source->event, edo__choose_between("next fault", 1, 2 * gap));
}

static edo_fault_moment choose_ambush(edo_fault_kind kind) {
    unsigned moments = edo__fault_kinds[kind].moments;
    if (kind == EDO_INJECT_CLOG)
        moments = EDO__MOMENT(EDO_AT_SEND);
    else if (!edo__is_crash(kind) && kind != EDO_INJECT_RESET)
        return EDO_AT_ONCE;
    edo_fault_moment seen[EDO__COUNT(ambushes)];
    size_t count = 0;
    for (size_t i = 0; i < EDO__COUNT(ambushes); i++) {
        if (weather.moments_seen & moments & EDO__MOMENT(ambushes[i])) seen[count++] = ambushes[i];
    }
    uint64_t choice = edo__choose("fault moment", 2 * count + (count == 0));
    return choice < count ? seen[choice] : EDO_AT_ONCE;
}

static void strike_at_once(const struct source *source, edo_node *victim) {
    edo_fault fault = {.kind = kind_of(source)};
    edo__shape_measures(&fault, weather.pace);
    if (!edo__shape_targets(&fault, &source->aim, victim, weather.most_down)) return;
    if (edo__world.plan->script)
        edo__script_strike(fault.kind);
    else
        edo__effect_start(&fault);
}

static void come_due(struct edo__event *event) {
    struct source *source = EDO__CONTAINER(event, struct source, event);
    schedule(source);
    edo_fault_moment ambush = choose_ambush(kind_of(source));
    /* One whose call has not come gives up waiting, or the kind would fall short of its rate. */
    if (!ambush || source->ambush) strike_at_once(source, NULL);
    if (!ambush) return;
    source->ambush = ambush;
    source->calls_to_pass = (unsigned)edo__choose("calls to pass", LONGEST_AMBUSH);
}

/* ---- Goals ---- */

static void strike_after_goal(struct edo__event *event) {
    strike_at_once(weather.after_goal.source, EDO_STEAL(weather.after_goal.node));
}

void edo__weather_goal_met(struct edo__site *goal) {
    static const edo_fault_kind kinds[] = {EDO_INJECT_PARTITION, EDO_INJECT_ONE_WAY,
                                           EDO_INJECT_KILL, EDO_INJECT_POWER_CUT, EDO_INJECT_PAUSE};
    edo_node *node = edo__world.node;
    if (!weather.sources || edo__faults_stopped || node->options.spared) return;
    const struct source *on[EDO__COUNT(kinds)];
    size_t count = 0;
    for (size_t i = 0; i < EDO__COUNT(kinds); i++) {
        const struct source *source = &weather.sources[kinds[i]];
        if (source->on && source->rate < 0) on[count++] = source;
    }
    if (count == 0 || weather.after_goal.node) return;

    /* The odds fall, so a goal that is met all the time draws only a few more than a rare one. */
    if (goal->times_met++ == 0) goal->active = edo__choose("goal draws faults", 3) == 0;
    if (!goal->active || edo__choose("fault after goal", goal->times_met + 7) >= 4) return;
    weather.after_goal.source = on[edo__choose("fault kind", count)];
    weather.after_goal.node = node;
    edo__event_after(&weather.after_goal.event,
                     edo__choose_magnitude("fault delay", EDO_US(32), EDO_MS(32)));
}

/* ---- Bursts and calm ---- */

static void change(struct edo__event *event) {
    weather.bursting = !weather.bursting;
    edo_duration pace = weather.pace;
    if (weather.bursting) {
        weather.burst_length = edo__choose_between("burst", pace / 2, pace);
        edo__event_after(event, weather.burst_length);
    } else {
        edo__event_after(event, edo__choose_between("calm", pace, 4 * pace));
        weather.pace = EDO__MIN(2 * pace, weather.slowest_pace);
    }
    for (int kind = 1; kind < EDO__FAULT_KINDS; kind++) {
        if (weather.sources[kind].rate < 0) schedule(&weather.sources[kind]);
    }
}

void edo__weather_start(void) {
    if (!weather.sources) return;
    weather.slowest_pace = edo__choose_magnitude("slowest pace", EDO_SEC(1), EDO_SEC(4));
    weather.pace = edo__choose_magnitude("pace", EDO_MS(8), weather.slowest_pace);
    edo_duration calm = edo__choose_between("calm", -weather.pace, weather.pace);
    edo__event_after(&weather.change, EDO__MAX(calm, 0));
    for (int kind = 1; kind < EDO__FAULT_KINDS; kind++) schedule(&weather.sources[kind]);
}

void edo__weather_stop(void) {
    weather.bursting = false;
    edo__event_cancel(&weather.change);
    edo__event_cancel(&weather.after_goal.event);
    weather.after_goal.node = NULL;
    for (int kind = 1; weather.sources && kind < EDO__FAULT_KINDS; kind++) {
        edo__event_cancel(&weather.sources[kind].event);
        weather.sources[kind].ambush = EDO_AT_ONCE;
    }
}

static void make_sources(void) {
    if (weather.sources) return;
    weather.sources = edo__sim_new(EDO__FAULT_KINDS * sizeof *weather.sources);
    for (int kind = 0; kind < EDO__FAULT_KINDS; kind++)
        weather.sources[kind] = (struct source){
            .event = {come_due, .background = true}, .rate = -1, .aim.kind = (edo_fault_kind)kind};
    static_assert(EDO__FAULT_KINDS <= 32, "each has a bit");
    for (int kind = 1; kind < EDO__FAULT_KINDS; kind++) {
        for (unsigned left = edo__fault_kinds[kind].moments; left; left &= left - 1)
            weather.kinds_at[__builtin_ctz(left)] |= 1U << kind;
    }
    edo__faults_watching = true;
}

/* The datagrams' family is drawn at the first of them, so that other runs spend no draws on it. */
static void draw_families(bool of_datagrams) {
    for (int kind = 1; kind < EDO__FAULT_KINDS; kind++) {
        const struct edo__fault_kind *about = &edo__fault_kinds[kind];
        struct source *source = &weather.sources[kind];
        if (!(edo__world.plan->faults & about->group) ||
            (about->family == EDO_INJECT_DATAGRAM_LOST) != of_datagrams)
            continue;
        uint64_t choice = edo__choose(about->name, 2 * LEVELS);
        source->on = about->family == (edo_fault_kind)kind ? choice >= LEVELS
                                                           : weather.sources[about->family].on;
        source->mildness = choice % LEVELS;
    }
    weather.datagrams_drawn = of_datagrams;
}

void edo__weather_begin(void) {
    weather = (struct weather){.change = {change, .background = true},
                               .after_goal.event = {strike_after_goal, .background = true},
                               .pace = EDO_SEC(1),
                               .most_down = SIZE_MAX};
    edo__shapes_begin();
    if (!edo__world.plan->faults) return;
    make_sources();
    draw_families(false);
    edo__weather_start();
}

/* ---- Calls ---- */

static bool springs(struct source *source, const struct edo__call *call) {
    edo_fault_kind kind = kind_of(source);
    if (source->ambush != call->moment || !edo__fault_fits(&source->aim, call) ||
        (edo__is_crash(kind) && !edo__can_strike_down(kind, call->node, weather.most_down)) ||
        source->calls_to_pass-- > 0)
        return false;
    source->ambush = EDO_AT_ONCE;
    return true;
}

/* Out of 2^32. */
static uint64_t odds_of(const struct source *source) {
    if (source->rate >= 0) return (uint64_t)(source->rate * 0x1p32);
    if (!source->on || !weather.bursting) return 0;
    return UINT64_C(1) << (30 - edo__fault_kinds[kind_of(source)].rarity - 2 * source->mildness);
}

/* One draw serves all the kinds that could strike. */
static edo_fault_kind kind_for(const struct edo__call *call) {
    uint64_t odds = 0;
    uint64_t luck = 0;
    for (uint32_t left = weather.kinds_at[call->moment]; left; left &= left - 1) {
        int kind = __builtin_ctz(left);
        struct source *source = &weather.sources[kind];
        if (edo__fault_kinds[kind].timed) {
            if (springs(source, call)) return (edo_fault_kind)kind;
            continue;
        }
        uint64_t own = odds_of(source);
        if (own == 0 || !edo__fault_fits(&source->aim, call)) continue;
        if (odds == 0) luck = edo__draw("fault", 0) >> 32;
        odds += own;
        if (luck < odds) return (edo_fault_kind)kind;
    }
    return EDO_INJECT_ANY;
}

bool edo__weather_meet(const struct edo__call *call, edo_fault *fault) {
    if (!weather.sources || edo__faults_stopped) return false;
    if (!call->node->options.spared || call->moment == EDO_AT_SEND)
        weather.moments_seen |= EDO__MOMENT(call->moment);
    if (call->moment == EDO_AT_DATAGRAM && !weather.datagrams_drawn) draw_families(true);
    fault->kind = kind_for(call);
    fault->moment = call->moment;
    if (fault->kind == EDO_INJECT_CLOG) {
        fault->node = call->node->name;
        fault->peer = call->peer->name;
    }
    if (fault->kind) edo__shape_measures(fault, weather.pace);
    return fault->kind != EDO_INJECT_ANY;
}

double edo__weather_rate(edo_fault_kind kind) {
    return weather.sources ? weather.sources[kind].rate : -1;
}

bool edo__weather_enables(edo_fault_kind kind) {
    return weather.sources && weather.sources[kind].on;
}

bool edo__weather_aims_at(edo_fault_kind kind, const struct edo__call *call) {
    return edo__fault_fits(&weather.sources[kind].aim, call);
}

/* ---- Steering ---- */

static bool is_meant(int kind, edo_fault_kind given) {
    return given == EDO_INJECT_ANY || (edo_fault_kind)kind == given;
}

int edo_sim_set_rate(edo_fault_kind given, double rate) {
    if ((unsigned)given >= EDO__FAULT_KINDS) return -EINVAL;
    if (!(rate >= 0 && rate <= (edo__fault_kinds[given].timed ? MAX_RATE : 1))) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    make_sources();
    for (int kind = 1; kind < EDO__FAULT_KINDS; kind++) {
        if (!is_meant(kind, given)) continue;
        weather.sources[kind].rate = rate;
        weather.sources[kind].ambush = EDO_AT_ONCE;
        schedule(&weather.sources[kind]);
    }
    return 0;
}

int edo_sim_aim(edo_fault_kind given, const char *node, const char *peer, const char *path) {
    if ((unsigned)given >= EDO__FAULT_KINDS) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    make_sources();
    for (int kind = 1; kind < EDO__FAULT_KINDS; kind++) {
        if (!is_meant(kind, given)) continue;
        edo_fault *aim = &weather.sources[kind].aim;
        aim->node = edo__sim_copy_text(node);
        aim->peer = edo__sim_copy_text(peer);
        aim->path = edo__sim_copy_text(path);
    }
    return 0;
}

void edo_sim_limit_down(size_t nodes) {
    if (edo__simulating) weather.most_down = nodes;
}
