/* Finds the variables of a domain's tasks, and takes the tasks out of the run. */
#include "runtime/task/domain.h"

#include "runtime/task/wait.h"

void *edo__member_locate(const struct edo__domain_member *member, const void *address) {
    void *place = edo__domain_locate(member->domain, (void *)address);
    return member->thread ? edo__locate(member->thread->spans, member->thread->stored, place)
                          : place;
}

bool edo__member_swaps(const struct edo__domain_member *member, const void *address) {
    return edo__domain_span(member->domain, address) ||
           (member->thread && edo__span_at(member->thread->spans, address));
}

static edo_task *task_at(struct edo__list *link) {
    return EDO__CONTAINER(link, struct edo__domain_member, link)->task;
}

void edo__domain_note_unlock(uint64_t holder) {
    const edo_task *self = edo__self();
    if (!self->in_domain) return;
    struct edo__domain_member *member = self->backend[0];
    assert(self->id != holder || member->locks_held > 0);
    if (self->id == holder)
        member->locks_held--;
    else
        self->runtime->simulator->unlocked_for(holder);
}

void edo__domain_crash(struct edo__domain *domain,
                       void (*forget)(struct edo__domain_member *member)) {
    /* Claim every wait before withdrawing any, or what one task gives up could go to another. */
    EDO__LIST_EACH (link, &domain->tasks) edo__wait_claim_dead(task_at(link));
    EDO__LIST_EACH (link, &domain->tasks) edo__wait_withdraw_dead(task_at(link));
    for (struct edo__list *link; (link = edo__list_pop(&domain->held_locks));) {
        struct edo__held_lock *held = EDO__CONTAINER(link, struct edo__held_lock, link);
        held->orphan(held);
    }
    for (struct edo__list *link; (link = edo__list_pop(&domain->tasks));) {
        edo_task *task = task_at(link);
        assert(edo__domain_of(task) == domain);
        assert(!task->killed);
        task->in_domain = false; /* a handle may outlive the member */
        task->killed = true;
        task->result = -EOWNERDEAD;
        edo__task_finish(task);
        forget(EDO__CONTAINER(link, struct edo__domain_member, link));
    }
}
