/* The set of ready tasks, and the choice of the next.
 *
 * A schedule can also be told as its departures from the plain one, in which a task goes on for as
 * long as it can, and is followed by the one that has been ready longest. The choice costs one draw
 * however it is made, so the other draws stay where they are. */
#include "runtime/sim/chronicle.h"
#include "runtime/sim/draw.h"
#include "runtime/sim/memory.h"
#include "runtime/sim/scheduler.h"

/* In the plain schedule; or a loop that yields until another task has run would never end. */
enum { MOST_TURNS_IN_A_ROW = 1000 };

struct forced {
    struct edo__entry entry;
    const struct edo__switch *order;
};

static struct ready {
    struct edo__actor **actors; /* from 1 */
    size_t count, capacity;

    bool follows_plain; /* the rest is kept only then */
    struct edo__list line;
    struct edo__actor *yielder; /* the last to be chosen, if it is ready again */
    struct edo__switch last;
    unsigned turns_in_a_row;
    struct edo__table forced;
} ready;

static uint64_t key_of(const struct edo__switch *order) {
    return edo__mix(edo__mix(1, order->after), order->turn);
}

void edo__ready_begin(void) {
    const struct edo__plan *plan = edo__world.plan;
    ready = (struct ready){.follows_plain = plan->switches || plan->chronicle};
    edo__list_init(&ready.line);
    edo__strategy_begin();
    for (size_t i = 0; plan->switches && i < plan->switch_count; i++) {
        struct forced *forced = edo__sim_alloc(sizeof *forced);
        forced->order = &plan->switches[i];
        edo__table_add(&ready.forced, &forced->entry, key_of(forced->order));
    }
}

void edo__ready_add(struct edo__actor *actor) {
    actor->place = ++ready.count;
    EDO__MAKE_ROOM(ready.actors, ready.capacity, ready.count);
    ready.actors[actor->place] = actor;
    if (EDO__LIKELY(!ready.follows_plain)) return;
    edo__list_push(&ready.line, &actor->line);
    if (actor == edo__world.actor) ready.yielder = actor;
}

void edo__ready_remove(struct edo__actor *actor) {
    struct edo__actor *last = ready.actors[ready.count--];
    ready.actors[actor->place] = last;
    last->place = actor->place;
    actor->place = 0;
    if (EDO__LIKELY(!ready.follows_plain)) return;
    edo__list_remove(&actor->line);
    if (actor == ready.yielder) ready.yielder = NULL;
}

bool edo__ready_any(void) {
    return ready.count > 0;
}

static struct edo__actor *forced_or(struct edo__actor *plain) {
    const struct edo__entry *entry = edo__table_find(&ready.forced, key_of(&ready.last));
    for (size_t i = 1; entry && i <= ready.count; i++) {
        if (ready.actors[i]->resident.task->id ==
            EDO__CONTAINER(entry, struct forced, entry)->order->to)
            return ready.actors[i];
    }
    return plain;
}

static struct edo__actor *compare_with_plain(struct edo__actor *chosen) {
    bool goes_on = ready.yielder && ready.turns_in_a_row < MOST_TURNS_IN_A_ROW;
    struct edo__actor *plain =
        goes_on ? ready.yielder : EDO__CONTAINER(ready.line.next, struct edo__actor, line);
    if (edo__world.plan->switches) chosen = forced_or(plain);
    ready.last.to = chosen->resident.task->id;
    if (chosen != plain) edo__chronicle_switch(&ready.last, plain, chosen, goes_on);
    ready.turns_in_a_row = chosen == ready.yielder ? ready.turns_in_a_row + 1 : 0;
    ready.yielder = NULL;
    ready.last = (struct edo__switch){.after = ready.last.to, .turn = ++chosen->turns};
    return chosen;
}

struct edo__actor *edo__ready_choose(void) {
    uint64_t bits = edo__draw("next task", ready.count);
    struct edo__actor *chosen = ready.actors[1 + edo__part_of(bits, ready.count)];
    if (ready.count > 1) chosen = edo__strategy_choose(ready.actors + 1, ready.count, chosen, bits);
    return EDO__UNLIKELY(ready.follows_plain) ? compare_with_plain(chosen) : chosen;
}
