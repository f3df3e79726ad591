/* The timer, and its handler. */
#include "runtime/sim/core/spin_watch.h"

#include "libc-hooks/signals.h"
#include "runtime/sim/core/node.h"
#include "runtime/util/futex.h"

#include <unistd.h>

/* Debuggers pass this signal on without a word. */
#define SIGNAL SIGVTALRM
#define PERIOD EDO_MS(1) /* or the kernel's tick */
/* A loop that counts its turns looks like work. Then only its length gives it away. */
enum { PERIODS_OF_WORK = 256 };
enum { OFTEN = 8 }; /* a walk would slow real work down by a quarter */

static struct spin_watch {
    edo__stop_fn *stop;
    int timer;
    uint64_t steps, points; /* at the last signal */
    unsigned periods;       /* since they changed */
} watch;

static void on_timer(int number, siginfo_t *info, void *context) {
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &watch) {
        edo__signal_pass_on(number, info, context);
        return;
    }
    const struct edo__sim_task *sim_task = edo__simulating ? edo__world.sim_task : NULL;
    if (!sim_task || edo__world.preempted == 0) return;
    uint64_t steps = edo__world.verdict->steps;
    watch.periods =
        steps == watch.steps && sim_task->points == watch.points ? watch.periods + 1 : 0;
    watch.steps = steps;
    watch.points = sim_task->points;
    int saved_errno = errno;
    if (watch.periods > 0 && (watch.periods < OFTEN || watch.periods % OFTEN == 0))
        edo__walk_if_spinning(context, watch.periods > PERIODS_OF_WORK, watch.stop);
    errno = saved_errno;
}

/* If a sandbox refuses the timer, such a task runs into the wall_limit. */
void edo__spin_watch(edo__stop_fn *stop) {
    if (EDO__LIKELY(watch.stop)) return;
    watch = (struct spin_watch){stop, .timer = -1};
    edo__signal_claim(SIGNAL, on_timer);
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    struct sigevent event = {.sigev_value.sival_ptr = &watch,
                             .sigev_signo = SIGNAL,
                             .sigev_notify = SIGEV_THREAD_ID,
                             ._sigev_un._tid = gettid()};
    edo__hooks = hooks;
    const struct itimerspec every = {edo__timespec_of(PERIOD), edo__timespec_of(PERIOD)};
    edo__raw_syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, (long)&event, (long)&watch.timer, 0,
                     0, 0);
    edo__raw_syscall(SYS_timer_settime, watch.timer, 0, (long)&every, 0, 0, 0);
}

void edo__spin_unwatch(void) {
    if (!EDO_STEAL(watch.stop)) return;
    edo__raw_syscall(SYS_timer_delete, watch.timer, 0, 0, 0, 0, 0);
    edo__signal_release(SIGNAL);
}
