/* Runs a call's effects, and those of a select's cases. */
#include "runtime/sim/calls/calls.h"
#include "runtime/sim/calls/record.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/scheduler.h"

#include <limits.h>

/* ---- Hand-overs ---- */

static void (*provider_wake)(void *context, edo_task *task);

/* A task that has served a waiter wakes it, so the wakes show who was served, by whom, and in what
 * order. */
static void note_served(const edo_task *task) {
    const struct edo__effects *call = task->in_domain ? edo__sim_task_of(task)->effects : NULL;
    const struct edo__wait *wait = task->wait;
    if (call && wait && task->outcome >= 0 && task->outcome < wait->count) {
        size_t index = (size_t)task->outcome;
        const struct edo__waiter *waiter =
            (void *)((char *)wait->waiter + index * sizeof(edo_case));
        struct edo__effect *effect = &call->list[call->is_select ? index : 0];
        if (waiter->result == 0 && effect->kind && effect->kind->serve && !effect->served) {
            effect->served = true;
            effect->kind->serve(effect);
        }
    }
}

static void edo__wrap_wake(void *context, edo_task *task) {
    note_served(task);
    provider_wake(context, task);
}

void edo__dormant_woken(edo_task *task) {
    edo__scheduler_note_wake(task);
    note_served(task);
}

static void watch_wakes(void) {
    edo_task_provider *provider = &edo__world.runtime->providers.task;
    if (provider->wake == edo__wrap_wake) return;
    provider_wake = provider->wake;
    provider->wake = edo__wrap_wake;
}

/* ---- Calls ---- */

void edo__before_effects(struct edo__effects *call) {
    assert(edo__tracks_effects());
    assert(call->count > 0);
    struct edo__sim_task *sim_task = edo__world.sim_task;
    if (sim_task) {
        watch_wakes();
        edo__note_caller(sim_task);
        call->outer = sim_task->effects;
        sim_task->effects = call;
    }
    for (struct edo__effect *effect = call->list; effect < call->list + call->count; effect++) {
        effect->call = call;
        if (!effect->kind || effect->kind->no_handle) continue;
        if (effect->handle) {
            effect->record = edo__record_pin(effect->handle);
            edo__effect_reads(effect, effect->handle, 1);
        } else {
            effect->kind = NULL;
        }
    }
    for (struct edo__effect *effect = call->list + call->count; effect-- > call->list;) {
        if (effect->kind && effect->kind->before) effect->kind->before(effect);
    }
}

static void end_effect(struct edo__effect *effect, int64_t result) {
    if (!effect->kind) return;
    if (effect->record && (result == -EBADF || result == -EPIPE))
        edo__acquire_close(effect->record);
    if (effect->kind->after) effect->kind->after(effect, result);
    if (effect->clock) edo__race_check->drop_snapshot(effect->clock);
    edo__record_unpin(effect->record);
}

static void end_call(const struct edo__effects *call) {
    if (!edo__world.sim_task) return;
    assert(edo__world.sim_task->effects == call);
    edo__world.sim_task->effects = call->outer;
}

void edo__after_effects(struct edo__effects *call, int64_t result) {
    if (result == -ECANCELED) edo__acquire_abort();
    for (size_t i = 0; i < call->count; i++) end_effect(&call->list[i], result);
    end_call(call);
}

/* ---- Select ---- */

static void read_case(struct edo__effect *effect, edo_case *a_case) {
    struct edo__waiter *waiter = edo__waiter_of(a_case);
    *effect = (struct edo__effect){.kind = waiter->ops ? *edo__kind_of_case(a_case) : NULL,
                                   .handle = waiter->object,
                                   .memory = waiter->item,
                                   .size = 1};
    if (effect->kind && effect->kind->from_waiter) effect->kind->from_waiter(effect, waiter);
}

/* A select writes all of each case, and the result stands for that. */
static void write_cases(const struct edo__effects *call, const edo_case *cases) {
    for (size_t i = 0; i < call->count; i++)
        edo__race_check->write(&cases[i].result, sizeof cases->result, call->name, call->caller);
}

static struct edo__effects effects_of_cases(edo_case *cases, size_t count, const char *name,
                                            const void *caller) {
    struct edo__effects call = {.name = name,
                                .caller = caller,
                                .list = edo__sim_alloc(count * sizeof *call.list),
                                .count = count,
                                .is_select = true};
    for (size_t i = 0; i < count; i++) read_case(&call.list[i], &cases[i]);
    return call;
}

/* To its effect, a case that did not win is a try_ call that gave -EAGAIN. */
static void end_cases(const struct edo__effects *call, edo_case *cases, int winner) {
    if (winner == -ECANCELED) edo__acquire_abort();
    for (size_t i = 0; i < call->count; i++) {
        struct edo__waiter *waiter = edo__waiter_of(&cases[i]);
        if (waiter->item == &call->list[i].joined) waiter->item = NULL; /* it was only lent */
        end_effect(&call->list[i], (int)i == winner ? cases[i].result : -EAGAIN);
    }
    end_call(call);
    edo__sim_free(call->list);
}

EDO__INLINE int edo__wrap_cases(int (*select)(edo_case *cases, size_t count),
                                const struct edo__program_call *program_call, edo_case *cases,
                                size_t count) {
    if (!edo__tracks_effects() || !cases || count == 0 || count > INT_MAX / 2)
        return select(cases, count);
    struct edo__effects call =
        effects_of_cases(cases, count, program_call->name, program_call->caller);
    write_cases(&call, cases);
    edo__before_effects(&call);
    int winner = select(cases, count);
    end_cases(&call, cases, winner);
    write_cases(&call, cases);
    return winner;
}

/* The call outlasts the task's stack. Its cases are the task's own, and cannot be raced for. */
void edo__dormant_select_begins(edo_case *cases, size_t count, const void *code) {
    if (!edo__tracks_effects()) return;
    struct edo__effects *call = edo__sim_alloc(sizeof *call);
    *call = effects_of_cases(cases, count, "a dormant task's select", (const char *)code + 1);
    edo__before_effects(call);
}

void edo__dormant_select_ends(edo_case *cases, int winner) {
    if (!edo__tracks_effects()) return;
    struct edo__effects *call = edo__world.sim_task->effects;
    assert(call->is_select && !call->outer);
    end_cases(call, cases, winner);
    edo__sim_free(call);
}

WRAPPER(int, select, (edo_case * cases, size_t count)) {
    EDO__PROGRAM_CALL("edo_select");
    return edo__wrap_cases(edo_select, &edo__call, cases, count);
}

WRAPPER(int, select_biased, (edo_case * cases, size_t count)) {
    EDO__PROGRAM_CALL("edo_select_biased");
    return edo__wrap_cases(edo_select_biased, &edo__call, cases, count);
}
