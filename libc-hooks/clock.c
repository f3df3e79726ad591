/* The hooks that read the time and let it pass. */
#include "libc-hooks/descriptors.h"
#include "libc-hooks/hook.h"
#include "libc-hooks/timers.h"
#include "libc-hooks/timespec.h"

#include <sys/time.h>
#include <sys/timex.h>

bool edo__classify_clock(clockid_t id, enum edo__hooked_clock *clock) {
    switch (id) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_REALTIME_ALARM:
    case CLOCK_TAI: *clock = EDO__WALL; return true;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_BOOTTIME:
    case CLOCK_BOOTTIME_ALARM: *clock = EDO__MONOTONIC; return true;
    default: /* a negative id names the CPU clock of some process or thread */
        *clock = EDO__CPU_TIME;
        return id < 0 || id == CLOCK_PROCESS_CPUTIME_ID || id == CLOCK_THREAD_CPUTIME_ID;
    }
}

HOOK(STRONG, int, clock_gettime, clockid_t id, struct timespec *out) {
    UNHOOKED_FOR_SANITIZERS();
    if (!edo__hooks) return REAL(clock_gettime)(id, out);
    enum edo__hooked_clock clock = EDO__WALL;
    if (!edo__classify_clock(id, &clock)) return edo__hook_fails(EINVAL);
    if (!out) return edo__hook_fails(EFAULT);
    *out = edo__to_timespec(edo__hooks->clock("clock_gettime", clock));
    return 0;
}
SYSCALL_EVEN_ON_HOST(clock_gettime)

HOOK(STRONG, int, clock_getres, clockid_t id, struct timespec *out) {
    if (!edo__hooks) return REAL(clock_getres)(id, out);
    enum edo__hooked_clock clock = EDO__WALL;
    if (!edo__classify_clock(id, &clock)) return edo__hook_fails(EINVAL);
    if (out) *out = edo__to_timespec(1);
    return 0;
}
SYSCALL_EVEN_ON_HOST(clock_getres)

HOOK(WEAK, int, timespec_getres, struct timespec *out, int base) {
    if (!edo__hooks) return REAL(timespec_getres)(out, base);
    return base == TIME_UTC && edo__hook_clock_getres(CLOCK_REALTIME, out) == 0 ? base : 0;
}

/* The real ids are made from those of the host's threads. */
HOOK(STRONG, int, clock_getcpuclockid, pid_t pid, clockid_t *out) {
    if (!edo__hooks) return REAL(clock_getcpuclockid)(pid, out);
    if (pid != 0 && pid != EDO__SIMULATED_PID) return ESRCH;
    *out = CLOCK_PROCESS_CPUTIME_ID;
    return 0;
}

HOOK(STRONG, int, pthread_getcpuclockid, pthread_t thread, clockid_t *out) {
    if (!edo__hooks) return REAL(pthread_getcpuclockid)(thread, out);
    *out = CLOCK_THREAD_CPUTIME_ID;
    return 0;
}

HOOK(STRONG, int, gettimeofday, struct timeval *out, struct timezone *zone) {
    if (!edo__hooks) return REAL(gettimeofday)(out, zone);
    struct timespec now = edo__to_timespec(edo__hooks->clock("gettimeofday", EDO__WALL));
    if (out) *out = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    if (zone) *zone = (struct timezone){0};
    return 0;
}
SYSCALL_EVEN_ON_HOST(gettimeofday)

/* struct timeb, whose header is deprecated. */
struct milliseconds {
    time_t seconds;
    unsigned short fraction;
    short zone, is_summer;
};

HOOK(STRONG, int, ftime, struct milliseconds *out) {
    if (!edo__hooks) return REAL(ftime)(out);
    struct timespec now = edo__to_timespec(edo__hooks->clock("ftime", EDO__WALL));
    *out = (struct milliseconds){now.tv_sec, .fraction = (unsigned short)(now.tv_nsec / 1000000)};
    return 0;
}

HOOK(STRONG, time_t, time, time_t *out) {
    if (!edo__hooks) return REAL(time)(out);
    time_t now = edo__hooks->clock("time", EDO__WALL) / SECOND;
    if (out) *out = now;
    return now;
}
X86_64_ONLY(SYSCALL_EVEN_ON_HOST(time))

HOOK(WEAK, clock_t, clock, void) {
    if (!edo__hooks) return REAL(clock)();
    return edo__hooks->clock("clock", EDO__CPU_TIME) / (SECOND / CLOCKS_PER_SEC);
}

HOOK(WEAK, int, timespec_get, struct timespec *out, int base) {
    if (!edo__hooks) return REAL(timespec_get)(out, base);
    if (base != TIME_UTC) return 0;
    *out = edo__to_timespec(edo__hooks->clock("timespec_get", EDO__WALL));
    return base;
}

/* ---- NTP's view, in which the clock is always right ---- */

HOOK(WEAK, int, clock_adjtime, clockid_t id, struct timex *state) {
    enum { MICROSECONDS_PER_TICK = 10000 };
    if (!edo__io_is_simulated()) return REAL(clock_adjtime)(id, state);
    if (!state) return edo__hook_fails(EFAULT);
    if (id != CLOCK_REALTIME) return edo__hook_fails(EOPNOTSUPP);
    if (state->modes != 0 && state->modes != ADJ_OFFSET_SS_READ)
        edo__hooks->not_simulated("adjusting the clock");
    *state = (struct timex){.modes = state->modes, .precision = 1, .tick = MICROSECONDS_PER_TICK};
    edo__hook_gettimeofday(&state->time, NULL);
    return TIME_OK;
}
SYSCALL(clock_adjtime)

HOOK(WEAK, int, adjtimex, struct timex *state) {
    return edo__hook_clock_adjtime(CLOCK_REALTIME, state);
}
SYSCALL(adjtimex)

HOOK_ALIAS(WEAK, __adjtimex, adjtimex);
HOOK_ALIAS(WEAK, ntp_adjtime, adjtimex);

HOOK(WEAK, int, ntp_gettimex, struct ntptimeval *out) {
    if (!edo__io_is_simulated()) return REAL(ntp_gettimex)(out);
    *out = (struct ntptimeval){0};
    edo__hook_gettimeofday(&out->time, NULL);
    return TIME_OK;
}

/* ---- Sleeping ---- */

/* Returns an error number. */
static int sleep_on(clockid_t id, int flags, const struct timespec *span, struct timespec *left) {
    enum edo__hooked_clock clock = EDO__WALL;
    if (!span) return EFAULT;
    if (!edo__classify_clock(id, &clock) || !edo__is_valid_duration(span)) return EINVAL;
    int64_t length = edo__nanoseconds_of(span);
    assert(length >= 0); /* so the subtraction cannot overflow */
    if (flags & TIMER_ABSTIME) length -= edo__hooks->clock(NULL, clock);
    length = edo__hooks->sleep(length > 0 ? length : 0);
    if (length > 0 && left && !(flags & TIMER_ABSTIME)) *left = edo__to_timespec(length);
    return length > 0 ? EINTR : 0;
}

HOOK(WEAK, int, clock_nanosleep, clockid_t id, int flags, const struct timespec *span,
     struct timespec *left) {
    LIBC_CALL(true);
    return edo__hooks ? sleep_on(id, flags, span, left)
                      : REAL(clock_nanosleep)(id, flags, span, left);
}

static int raw_clock_nanosleep(clockid_t id, int flags, const struct timespec *span,
                               struct timespec *left) {
    return RESULT(-sleep_on(id, flags, span, left));
}
SYSCALL_AS(clock_nanosleep, int, raw_clock_nanosleep)

HOOK(STRONG, int, nanosleep, const struct timespec *span, struct timespec *left) {
    LIBC_CALL(true);
    if (!edo__hooks) return REAL(nanosleep)(span, left);
    int error = sleep_on(CLOCK_MONOTONIC, 0, span, left);
    return error ? edo__hook_fails(error) : 0;
}
SYSCALL(nanosleep)

HOOK(WEAK, int, thrd_sleep, const struct timespec *span, struct timespec *left) {
    LIBC_CALL(true);
    if (!edo__hooks) return REAL(thrd_sleep)(span, left);
    int error = sleep_on(CLOCK_MONOTONIC, 0, span, left);
    return error == EINTR ? -1 : error ? -2 : 0;
}

HOOK(STRONG, unsigned, sleep, unsigned seconds) {
    LIBC_CALL(true);
    if (!edo__hooks) return REAL(sleep)(seconds);
    int64_t left = edo__hooks->sleep(seconds * SECOND);
    if (left > 0) errno = EINTR;
    return (unsigned)(left / SECOND);
}

HOOK(STRONG, int, usleep, unsigned microseconds) {
    LIBC_CALL(true);
    if (!edo__hooks) return REAL(usleep)(microseconds);
    return edo__hooks->sleep(microseconds * INT64_C(1000)) > 0 ? edo__hook_fails(EINTR) : 0;
}

HOOK(WEAK, int, sched_yield, void) {
    UNHOOKED_FOR_SANITIZERS();
    LIBC_CALL(true);
    if (!edo__hooks) return REAL(sched_yield)();
    edo__hooks->sleep(0);
    return 0;
}
SYSCALL(sched_yield)

/* The leak checker yields with malloc locked, where looking up the real function would hang. */
__attribute__((constructor)) static void find_sched_yield_early(void) {
    edo__hook_sched_yield();
}

HOOK(WEAK, void, thrd_yield, void) {
    LIBC_CALL(true);
    edo__hook_sched_yield();
}

HOOK_ALIAS(WEAK, __gettimeofday, gettimeofday);
HOOK_ALIAS(WEAK, __nanosleep, nanosleep);
HOOK_ALIAS(WEAK, __sched_yield, sched_yield);
HOOK_ALIAS(WEAK, pthread_yield, sched_yield);

HOOK_FILE(clock, clock_gettime);
