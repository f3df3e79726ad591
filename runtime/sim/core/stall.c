/* The stalls that are under way. */
#include "runtime/sim/core/stall.h"

#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"

/* It lasts until its task runs again. */
struct edo__stall {
    struct edo__list link;
    struct edo__event end;
    edo_instant until;
    struct edo__sim_task *sim_task;
    bool gives_way, by_hand, is_over;
};

static struct edo__list stalls;

static struct edo__stall *stall_at(struct edo__list *link) {
    return EDO__CONTAINER(link, struct edo__stall, link);
}

void edo__stalls_begin(void) {
    edo__list_init(&stalls);
}

static void end(struct edo__event *event) {
    struct edo__stall *stall = EDO__CONTAINER(event, struct edo__stall, end);
    edo__event_cancel(event);
    if (!stall->is_over) edo__ready_add(stall->sim_task);
    stall->is_over = true;
}

void edo__stall_forget(struct edo__sim_task *sim_task) {
    struct edo__stall *stall = EDO_STEAL(sim_task->stall);
    if (!stall) return;
    edo__world.stalls_to_give_way -= stall->gives_way;
    edo__list_remove(&stall->link);
    edo__event_cancel(&stall->end);
    edo__sim_free(stall);
}

void edo__stall(edo_instant until, bool gives_way, const edo_fault *fault) {
    struct edo__sim_task *sim_task = edo__world.sim_task;
    assert(!sim_task->stall);
    assert(!sim_task->preempted);
    assert(edo__spin_locks_held() == 0);
    int saved_errno = errno;
    edo_instant began = edo__world.now;
    struct edo__stall *stall = sim_task->stall = edo__sim_alloc(sizeof *stall);
    *stall = (struct edo__stall){.end.fire = end,
                                 .until = until,
                                 .sim_task = sim_task,
                                 .gives_way = gives_way,
                                 .by_hand = fault && fault->by_hand};
    edo__list_push(&stalls, &stall->link);
    edo__event_at(&stall->end, until);
    edo__world.stalls_to_give_way += gives_way;
    sim_task->preempted = true;
    edo__world.preempted++;
    edo__scheduler_suspend();
    assert(stall->is_over);
    edo__stall_forget(sim_task);
    sim_task->step_began += edo__world.now - began; /* it has not been spinning */
    errno = saved_errno;
}

edo_node *edo__stalls_give_way(void) {
    EDO__LIST_EACH (link, &stalls) {
        struct edo__stall *stall = stall_at(link);
        edo_node *node = stall->sim_task->node;
        if (!stall->gives_way || node->paused || edo__ready_count() == node->ready_count) continue;
        end(&stall->end);
        edo__node_set_slowness(node, node->slowness);
        assert(node->preempted_ready > 0);
        return node;
    }
    return NULL;
}

edo_instant edo__stalls_first_end(const edo_node *node) {
    edo_instant first = EDO_FOREVER;
    EDO__LIST_EACH (link, &stalls) {
        const struct edo__stall *stall = stall_at(link);
        if (stall->sim_task->node == node && !stall->is_over) first = EDO__MIN(first, stall->until);
    }
    return first;
}

void edo__stalls_end(bool by_hand) {
    EDO__LIST_EACH (link, &stalls) {
        if (stall_at(link)->by_hand == by_hand) end(&stall_at(link)->end);
    }
}
