/* The set of ready tasks, and the choice of the next. */
#include "runtime/sim/draw.h"
#include "runtime/sim/memory.h"
#include "runtime/sim/scheduler.h"

static struct ready {
    struct edo__actor **actors; /* from 1 */
    size_t count, capacity;
} ready;

void edo__ready_begin(void) {
    ready = (struct ready){0};
}

void edo__ready_add(struct edo__actor *actor) {
    actor->place = ++ready.count;
    EDO__MAKE_ROOM(ready.actors, ready.capacity, ready.count);
    ready.actors[actor->place] = actor;
}

void edo__ready_remove(struct edo__actor *actor) {
    struct edo__actor *last = ready.actors[ready.count--];
    ready.actors[actor->place] = last;
    last->place = actor->place;
    actor->place = 0;
}

bool edo__ready_any(void) {
    return ready.count > 0;
}

struct edo__actor *edo__ready_choose(void) {
    return ready.actors[1 + edo__choose("next task", ready.count)];
}
