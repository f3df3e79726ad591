/* A select in steps, between which its task may be dormant. */
#include "runtime/io/dormant_select.h"

#include "runtime/io/select.h"
#include "runtime/task/random.h"
#include "runtime/util/alloc.h"

int edo__dormant_select_set(struct edo__dormant_select *select, const edo_case *cases, size_t count,
                            size_t extra) {
    assert(!select->begun);
    if (!cases || count == 0 || count > EDO__MAX_CASES - extra) return -EINVAL;
    for (size_t i = 0; i < count; i++) {
        if (!edo__waiter_of((edo_case *)&cases[i])->ops) return -EINVAL;
    }
    int total = (int)(count + extra);
    if (total > select->capacity) {
        edo_case *room = edo__alloc((size_t)total * sizeof *room);
        if (!room) return -ENOMEM;
        edo__free(select->cases);
        select->cases = room;
        select->capacity = total;
    }
    memcpy(select->cases, cases, count * sizeof *cases);
    select->count = total;
    return 0;
}

void edo__dormant_select_destroy(struct edo__dormant_select *select) {
    assert(!select->begun);
    edo__keeper_leave(&select->kept);
    edo__free(select->kept.watches);
    edo__free(select->cases);
}

/* Whether the cases are one poll of a socket, and otherwise only such as the wait finds ready by
 * itself. That poll then takes the place of the attempts before and after the wait, each of which
 * would be a system call. */
static bool can_trust_poll(struct edo__dormant_select *select) {
    if (select->kept.watch_count != 1) return false;
    for (int i = 0; i < select->count; i++) {
        const struct edo__waiter *waiter = edo__waiter_of(&select->cases[i]);
        const struct edo__wait_ops *ops = waiter->ops;
        if (ops->attempt != edo__socket_attempt_poll && !ops->only_waits) return false;
        if (ops->due && ops->due(waiter) <= edo_now()) return false;
    }
    return true;
}

static int begin(struct edo__dormant_select *select, edo_task *self) {
    select->begun = true;
    self->deadline = EDO_FOREVER; /* the program's function may have left a scope open */
    self->shielded = false;
    if (self->runtime->simulator)
        self->runtime->simulator->select_begins(select->cases, (size_t)select->count, select->code);
    int sockets = edo__select_prepare(self, select->cases, select->count);
    if (sockets < 0) return sockets;
    select->kept.watch_count = sockets;
    select->trusts_poll = can_trust_poll(select);
    select->offset = select->biased ? 0
                                    : (int)edo__random_below(&self->runtime->providers.random,
                                                             (size_t)select->count, "edo_select");
    return -EAGAIN;
}

/* False if the task has to keep its stack, for lack of memory or of a keeper. */
static bool prepare_for_keeper(struct edo__dormant_select *select) {
    struct edo__kept *kept = &select->kept;
    if (kept->watch_count > select->watch_capacity) {
        edo__free(kept->watches);
        kept->watches = edo__alloc((size_t)kept->watch_count * sizeof *kept->watches);
        select->watch_capacity = kept->watches ? kept->watch_count : 0;
        if (!kept->watches) return false;
    }
    int count = 0;
    for (int i = 0; i < select->count; i++) {
        const struct edo__waiter *waiter = edo__waiter_of(&select->cases[i]);
        for (struct edo__socket *at = NULL; (at = edo__socket_after(waiter, at)); count++) {
            assert(count < kept->watch_count);
            struct edo__watch *watch = &kept->watches[count];
            watch->kept = kept;
            watch->socket = at;
            watch->index = i;
            watch->result = -ECANCELED;
        }
    }
    assert(count == kept->watch_count);
    kept->dormancy.polls = count > 0;
    return edo__keeper_use(kept) == 0;
}

/* As in any select, a poll that failed is its case's result. */
static int resume(struct edo__dormant_select *select) {
    int outcome = edo__wait_revived(&select->kept.dormancy);
    int winner = edo__select_winner(select->cases, select->count, outcome);
    for (int i = 0; winner == -EAGAIN && i < select->kept.watch_count; i++) {
        const struct edo__watch *watch = &select->kept.watches[i];
        int result = watch->result;
        assert(result != EDO_PENDING);
        bool failed = result < 0 && result != -ECANCELED && result != -EINTR && result != -EAGAIN;
        if (!failed && !(result > 0 && select->trusts_poll)) continue;
        winner = watch->index;
        edo__waiter_of(&select->cases[winner])->result = EDO__MIN(result, 0);
    }
    return winner;
}

/* Gives the select's result, or -EAGAIN when the task is to become dormant. */
static int advance(void *arg) {
    struct edo__dormant_select *select = arg;
    edo_task *self = edo__self();
    bool is_first = !select->begun;
    int winner = is_first                                ? begin(select, self)
                 : edo__task_phase(self) == EDO__REVIVED ? resume(select)
                                                         : -EAGAIN;
    for (; winner == -EAGAIN; is_first = false) {
        winner = edo__enter(self);
        if (winner < 0) break;
        winner = is_first && select->trusts_poll
                     ? -EAGAIN
                     : edo__select_scan(select->cases, select->count, select->offset);
        if (winner != -EAGAIN) break;
        if (prepare_for_keeper(select)) return -EAGAIN;
        winner = edo__select_await(self, select->cases, select->count, select->offset,
                                   select->kept.watch_count);
    }
    if (winner >= 0) select->cases[winner].result = edo__waiter_of(&select->cases[winner])->result;
    if (self->runtime->simulator) self->runtime->simulator->select_ends(select->cases, winner);
    select->begun = false;
    return winner;
}

/* The wait begins outside edo__run_own_code(), whose end may preempt the task. */
int edo__dormant_select_run(struct edo__dormant_select *select) {
    for (;;) {
        int winner = edo__run_own_code(advance, select);
        if (winner != -EAGAIN) return winner;
        if (edo__wait_dormant(&select->kept.dormancy, select->cases, select->count))
            return EDO_AGAIN;
    }
}
