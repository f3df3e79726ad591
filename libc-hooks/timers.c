/* The hooks for timers. A real one would let real time into the run, so where none is simulated
 * they fail it: inside EDO_ON_HOST(), and for those that send signals on the node "test". */
#include "libc-hooks/timers.h"

#include "libc-hooks/hook.h"
#include "libc-hooks/timespec.h"

#include <sys/time.h>
#include <sys/timerfd.h>

enum { MICROSECOND = 1000, MILLION = 1000000 };

static void refuse_unless(bool is_simulated, const char *call) {
    if (!is_simulated)
        edo__hooks->escape(call,
                           "use edo_sleep, edo_interval_tick or EDO_TIMEOUT, or make the call "
                           "on a node other than \"test\", outside EDO_ON_HOST()");
}

/* ---- setitimer ---- */

static bool read_timeval(struct timeval span, int64_t *out) {
    if (span.tv_sec < 0 || span.tv_usec < 0 || span.tv_usec >= MILLION) return false;
    *out = edo__nanoseconds_of(&(struct timespec){span.tv_sec, span.tv_usec * MICROSECOND});
    return true;
}

static struct timeval timeval_of(int64_t span) {
    if (span > 0 && span < MICROSECOND) span = MICROSECOND; /* 0 would say that it has stopped */
    return (struct timeval){span / SECOND, span % SECOND / MICROSECOND};
}

static int exchange_itimer(const char *call, int which, const struct itimerval *wanted,
                           struct itimerval *old) {
    struct edo__timer_setting setting = {0}, before = {0};
    if (which < ITIMER_REAL || which > ITIMER_PROF ||
        (wanted && !(read_timeval(wanted->it_value, &setting.value) &&
                     read_timeval(wanted->it_interval, &setting.interval))))
        return edo__hook_fails(EINVAL);
    if (setting.value == 0) setting.interval = 0;
    refuse_unless(setting.value == 0 || edo__node_has_signals(), call);
    if (edo__node_has_signals())
        edo__hooks->timers->set_itimer(which, wanted ? &setting : NULL, &before);
    if (old) *old = (struct itimerval){timeval_of(before.interval), timeval_of(before.value)};
    return 0;
}

HOOK(STRONG, int, setitimer, int which, const struct itimerval *wanted, struct itimerval *old) {
    static const struct itimerval stopped;
    if (!edo__hooks) return REAL(setitimer)(which, wanted, old);
    return exchange_itimer("setitimer", which, wanted ? wanted : &stopped, old);
}
SYSCALL(setitimer)

HOOK(STRONG, int, getitimer, int which, struct itimerval *out) {
    if (!edo__hooks) return REAL(getitimer)(which, out);
    return out ? exchange_itimer("getitimer", which, NULL, out) : edo__hook_fails(EFAULT);
}
SYSCALL(getitimer)

HOOK(WEAK, unsigned, alarm, unsigned seconds) {
    if (!edo__hooks) return REAL(alarm)(seconds);
    struct itimerval old = {0};
    exchange_itimer("alarm", ITIMER_REAL, &(struct itimerval){.it_value = {seconds, 0}}, &old);
    struct timeval left = old.it_value;
    return (unsigned)left.tv_sec + (left.tv_usec >= MILLION / 2 || (!left.tv_sec && left.tv_usec));
}
X86_64_ONLY(SYSCALL(alarm))

HOOK(WEAK, unsigned, ualarm, unsigned first, unsigned interval) {
    if (!edo__hooks) return REAL(ualarm)(first, interval);
    struct itimerval old = {0}, wanted = {{0, interval}, {0, first}};
    if (exchange_itimer("ualarm", ITIMER_REAL, &wanted, &old) < 0) return UINT_MAX;
    return (unsigned)(old.it_value.tv_sec * MILLION + old.it_value.tv_usec);
}

/* ---- Settings in nanoseconds ---- */

static int read_setting(const struct itimerspec *wanted, int flags,
                        struct edo__timer_setting *out) {
    _Static_assert(TIMER_ABSTIME == TFD_TIMER_ABSTIME, "one flag serves both calls");
    if (!edo__is_valid_duration(&wanted->it_value) || !edo__is_valid_duration(&wanted->it_interval))
        return -EINVAL;
    *out = (struct edo__timer_setting){edo__nanoseconds_of(&wanted->it_value),
                                       edo__nanoseconds_of(&wanted->it_interval),
                                       flags & TIMER_ABSTIME, flags & TFD_TIMER_CANCEL_ON_SET};
    return 0;
}

static int report(int rc, const struct edo__timer_setting *setting, struct itimerspec *out) {
    if (rc == 0 && out)
        *out = (struct itimerspec){edo__to_timespec(setting->interval),
                                   edo__to_timespec(setting->value)};
    return RESULT(rc);
}

static bool is_only_read(clockid_t id) {
    return id == CLOCK_REALTIME_COARSE || id == CLOCK_MONOTONIC_COARSE || id == CLOCK_MONOTONIC_RAW;
}

/* ---- timer_create ---- */

HOOK(WEAK, int, timer_create, clockid_t id, struct sigevent *event, timer_t *out) {
    if (!edo__hooks) return REAL(timer_create)(id, event, out);
    refuse_unless(edo__node_has_signals(), "timer_create");
    enum edo__hooked_clock clock = EDO__WALL;
    if (!edo__classify_clock(id, &clock)) return edo__hook_fails(EINVAL);
    if (is_only_read(id)) return edo__hook_fails(EOPNOTSUPP);
    int how = event ? event->sigev_notify : SIGEV_SIGNAL, thread = EDO__ANY_THREAD;
    int number = how == SIGEV_NONE ? 0 : event ? event->sigev_signo : SIGALRM;
    if (how == SIGEV_THREAD) edo__hooks->not_simulated("timer_create with SIGEV_THREAD");
    if (how != SIGEV_NONE &&
        ((how != SIGEV_SIGNAL && how != SIGEV_THREAD_ID) || number <= 0 || number >= NSIG))
        return edo__hook_fails(EINVAL);
    if (how == SIGEV_THREAD_ID) {
        if (event->_sigev_un._tid < EDO__SIMULATED_PID) return edo__hook_fails(EINVAL);
        thread = event->_sigev_un._tid - EDO__SIMULATED_PID;
    }
    int made =
        edo__hooks->timers->create(clock, number, event ? &event->sigev_value : NULL, thread);
    if (made < 0) return edo__hook_fails(-made);
    *out = (timer_t)(intptr_t)made; /* NOLINT(performance-no-int-to-ptr) */
    return 0;
}

HOOK(WEAK, int, timer_settime, timer_t timer, int flags, const struct itimerspec *wanted,
     struct itimerspec *old) {
    if (!edo__hooks) return REAL(timer_settime)(timer, flags, wanted, old);
    refuse_unless(edo__node_has_signals(), "timer_settime");
    struct edo__timer_setting setting = {0}, before = {0};
    int rc = wanted ? read_setting(wanted, flags, &setting) : -EINVAL;
    if (setting.value == 0) setting.interval = 0;
    if (rc == 0) rc = edo__hooks->timers->set((intptr_t)timer, &setting, &before);
    return report(rc, &before, old);
}

HOOK(WEAK, int, timer_gettime, timer_t timer, struct itimerspec *out) {
    if (!edo__io_is_simulated()) return REAL(timer_gettime)(timer, out);
    struct edo__timer_setting left = {0};
    return report(out ? edo__hooks->timers->set((intptr_t)timer, NULL, &left) : -EFAULT, &left,
                  out);
}

HOOK(WEAK, int, timer_getoverrun, timer_t timer) {
    if (!edo__io_is_simulated()) return REAL(timer_getoverrun)(timer);
    return RESULT(edo__hooks->timers->overrun((intptr_t)timer));
}

HOOK(WEAK, int, timer_delete, timer_t timer) {
    if (!edo__io_is_simulated()) return REAL(timer_delete)(timer);
    return RESULT(edo__hooks->timers->destroy((intptr_t)timer));
}

/* ---- timerfd ---- */

HOOK(WEAK, int, timerfd_create, clockid_t id, int flags) {
    if (!edo__hooks) return REAL(timerfd_create)(id, flags);
    refuse_unless(edo__io_is_simulated(), "timerfd_create");
    enum edo__hooked_clock clock = EDO__WALL;
    if (!edo__classify_clock(id, &clock) || clock == EDO__CPU_TIME || is_only_read(id) ||
        id == CLOCK_TAI)
        return edo__hook_fails(EINVAL);
    return RESULT(edo__hooks->timers->timerfd_create(clock, flags));
}
SYSCALL(timerfd_create)

HOOK(STRONG, int, timerfd_settime, int descriptor, int flags, const struct itimerspec *wanted,
     struct itimerspec *old) {
    if (!edo__hooks) return REAL(timerfd_settime)(descriptor, flags, wanted, old);
    refuse_unless(edo__is_simulated(descriptor) || descriptor < 0, "timerfd_settime");
    struct edo__timer_setting setting = {0}, before = {0};
    int rc = wanted ? read_setting(wanted, flags, &setting) : -EFAULT;
    if (rc == 0 && flags & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET)) rc = -EINVAL;
    if (rc == 0) rc = edo__hooks->timers->timerfd_set(descriptor, &setting, &before);
    return report(rc, &before, old);
}
SYSCALL(timerfd_settime)

HOOK(STRONG, int, timerfd_gettime, int descriptor, struct itimerspec *out) {
    if (!edo__io_is_simulated()) return REAL(timerfd_gettime)(descriptor, out);
    struct edo__timer_setting left = {0};
    return report(out ? edo__hooks->timers->timerfd_set(descriptor, NULL, &left) : -EFAULT, &left,
                  out);
}
SYSCALL(timerfd_gettime)

HOOK_FILE(timers, alarm);
