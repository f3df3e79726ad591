/* Finds tasks that wait for each other in a cycle, and says who waits for what, and where. */
#ifndef EDO_RUNTIME_SIM_CORE_DEADLOCK_H
#define EDO_RUNTIME_SIM_CORE_DEADLOCK_H

#include "runtime/sim/core/table.h"
#include "runtime/sim/core/world.h"

/* What the search keeps in each task. */
struct edo__deadlock_marks {
    uint64_t search; /* the last that reached it, for which the next three hold */
    bool stuck, by_worker;
    struct edo__sim_task *earlier; /* among those that are taken to be stuck */
    /* It has spawned or woken a task, which might therefore unlock for it. */
    bool has_passed_on;
};

void edo__deadlock_begin(void);

/* After each step of the task. Fails the run if it has closed a cycle. */
void edo__deadlock_check(struct edo__sim_task *sim_task);
void edo__deadlock_note_wake(const struct edo__sim_task *woken);

/* The backend's unlocked_for. */
void edo__deadlock_note_hand_over(uint64_t holder);
/* Before the node's tasks vanish. */
void edo__deadlock_note_crash(const edo_node *node);

/* Before the run ends in another way. If a cycle has formed and no other task's unlock has broken
 * it since, fails the run for that. */
void edo__deadlock_confirm(void);

/* Nothing can run and nothing is due. */
_Noreturn void edo__deadlock_report(void);

/* Before EDO__FAIL: adds to the details what the task, which is not running, waits for and where.
 */
void edo__describe_waiting(const struct edo__sim_task *sim_task);

#endif
