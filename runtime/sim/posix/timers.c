/* Timers that repeat, and on them setitimer's and timer_create's, which send signals. */
#include "runtime/sim/posix/timers.h"

#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/handlers.h"
#include "runtime/sim/posix/process.h"
#include "runtime/sim/posix/subsystem.h"

#include <limits.h>
#include <sys/time.h>

/* ---- Interval timers ---- */

static int64_t now_for(const struct edo__node_timer *base) {
    return base->on_wall_clock ? edo__node_wall_clock(base->node) : edo__node_now(base->node);
}

static void expire(struct edo__node_timer *base) {
    struct edo__interval_timer *timer = EDO__CONTAINER(base, struct edo__interval_timer, base);
    assert(timer->state == EDO__ARMED);
    timer->state = EDO__EXPIRED;
    timer->expired(timer);
}

/* Setting the wall clock moves only the timers that were given a time of day. */
void edo__interval_timer_set(struct edo__interval_timer *timer, enum edo__hooked_clock clock,
                             const struct edo__timer_setting *setting) {
    assert(setting->value >= 0);
    assert(setting->interval >= 0);
    struct edo__node_timer *base = &timer->base;
    edo__node_timer_stop(base);
    base->node = edo__world.node;
    base->fire = expire;
    base->on_wall_clock = setting->is_absolute && clock == EDO__WALL;
    edo_instant zero = !setting->is_absolute    ? edo__node_now(base->node)
                       : clock == EDO__CPU_TIME ? edo__node_posix(base->node)->settings.began
                                                : 0;
    base->at = setting->value ? edo__add_saturating(zero, setting->value) : EDO_FOREVER;
    timer->interval = setting->interval;
    timer->state = setting->value ? EDO__ARMED : EDO__DISARMED;
    if (setting->value || base->clock_was_set) edo__node_timer_start(base);
}

/* Of a timer that has expired and repeats. The wall clock may have gone back since. */
static uint64_t expiries_of(const struct edo__interval_timer *timer, int64_t *next) {
    assert(timer->interval > 0);
    edo_duration late = EDO__MAX(now_for(&timer->base) - timer->base.at, 0);
    *next = edo__add_saturating(timer->base.at + late - late % timer->interval, timer->interval);
    return 1 + (uint64_t)(late / timer->interval);
}

struct edo__timer_setting edo__interval_timer_get(const struct edo__interval_timer *timer) {
    struct edo__timer_setting setting = {.interval = timer->interval};
    int64_t next = timer->base.at;
    if (timer->state == EDO__DISARMED || (timer->state == EDO__EXPIRED && !timer->interval))
        return setting;
    if (timer->state == EDO__EXPIRED) expiries_of(timer, &next);
    setting.value = EDO__MAX(next - now_for(&timer->base), 1); /* a fault may make it late */
    return setting;
}

uint64_t edo__interval_timer_collect(struct edo__interval_timer *timer) {
    if (timer->state != EDO__EXPIRED) return 0;
    timer->state = timer->interval ? EDO__ARMED : EDO__DISARMED;
    if (!timer->interval) return 1;
    uint64_t count = expiries_of(timer, &timer->base.at);
    edo__node_timer_start(&timer->base);
    return count;
}

/* ---- Timers that send signals ---- */

/* setitimer's three have the first places, and timer_create's ids count from there. */
enum { FIRST_CREATED = ITIMER_PROF + 1, MAX_CREATED = 1024 };

struct edo__signal_timer {
    struct edo__interval_timer base;
    enum edo__hooked_clock clock;
    uint64_t task;  /* as for edo__signal_send */
    siginfo_t info; /* of number 0 if it sends none */
    int overrun;
};

static void send_signal(struct edo__interval_timer *base) {
    const struct edo__signal_timer *timer = EDO__CONTAINER(base, struct edo__signal_timer, base);
    siginfo_t info = timer->info; /* the signal may end the node, and the timer with it */
    if (info.si_signo) edo__signal_send(base->base.node, timer->task, &info);
}

static struct edo__signal_timer *timer_at(edo_node *node, int64_t place) {
    const struct edo__process *process = edo__process_of(node);
    return (uint64_t)place < process->timer_capacity ? process->timers[place] : NULL;
}

static struct edo__signal_timer *timer_new(int place, int number, int code) {
    struct edo__process *process = edo__process_of(edo__world.node);
    struct edo__signal_timer *timer = edo__sim_new(sizeof *timer);
    *timer = (struct edo__signal_timer){.base.expired = send_signal,
                                        .info = {.si_signo = number, .si_code = code}};
    EDO__MAKE_ROOM(process->timers, process->timer_capacity, (size_t)place);
    assert(!process->timers[place]);
    return process->timers[place] = timer;
}

static void timer_free(struct edo__signal_timer **timer) {
    if (*timer) edo__node_timer_stop(&(*timer)->base.base);
    edo__sim_free(EDO_STEAL(*timer));
}

void edo__timers_end(edo_node *node) {
    struct edo__process *process = edo__process_of(node);
    for (size_t i = 0; i < process->timer_capacity; i++) timer_free(&process->timers[i]);
    edo__sim_free((void *)process->timers);
}

void edo__timers_signal_taken(edo_node *node, siginfo_t *info) {
    for (int place = 0; place < FIRST_CREATED; place++) {
        struct edo__signal_timer *timer = timer_at(node, place);
        if (timer && timer->info.si_signo == info->si_signo)
            edo__interval_timer_collect(&timer->base);
    }
    struct edo__signal_timer *timer =
        info->si_code == SI_TIMER ? timer_at(node, FIRST_CREATED + info->si_timerid) : NULL;
    uint64_t count = timer ? edo__interval_timer_collect(&timer->base) : 0;
    if (count > 0) info->si_overrun = timer->overrun = (int)EDO__MIN(count - 1, INT_MAX);
}

void edo__timers_resume(edo_node *node, int number) {
    for (size_t place = 0; place < edo__process_of(node)->timer_capacity; place++) {
        struct edo__signal_timer *timer = timer_at(node, (int64_t)place);
        if (timer && timer->info.si_signo == number) edo__interval_timer_collect(&timer->base);
    }
}

/* ---- The calls ---- */

static void exchange(struct edo__signal_timer *timer, const struct edo__timer_setting *setting,
                     struct edo__timer_setting *old) {
    *old = edo__interval_timer_get(&timer->base);
    if (!setting) return;
    timer->overrun = 0;
    edo__interval_timer_set(&timer->base, timer->clock, setting);
}

/* A node's CPU time is all the time since its boot, so the three differ only in their signals. */
static void set_itimer(int which, const struct edo__timer_setting *setting,
                       struct edo__timer_setting *old) {
    static const int numbers[FIRST_CREATED] = {
        [ITIMER_REAL] = SIGALRM, [ITIMER_VIRTUAL] = SIGVTALRM, [ITIMER_PROF] = SIGPROF};
    assert(which >= 0);
    assert(which < FIRST_CREATED);
    struct edo__signal_timer *timer = timer_at(edo__world.node, which);
    exchange(timer ? timer : timer_new(which, numbers[which], SI_KERNEL), setting, old);
}

static int create_timer(enum edo__hooked_clock clock, int number, const union sigval *value,
                        int thread) {
    int64_t task = edo__task_for_thread(thread);
    if (task < 0) return -EINVAL;
    int id = 0;
    while (timer_at(edo__world.node, FIRST_CREATED + id)) id++;
    if (id == MAX_CREATED) return -EAGAIN;
    struct edo__signal_timer *timer = timer_new(FIRST_CREATED + id, number, SI_TIMER);
    timer->clock = clock;
    timer->task = (uint64_t)task;
    timer->info.si_timerid = id;
    timer->info.si_value = value ? *value : (union sigval){id};
    return id;
}

static struct edo__signal_timer *created(intptr_t id) {
    return id >= 0 && id < MAX_CREATED ? timer_at(edo__world.node, FIRST_CREATED + id) : NULL;
}

static int set_timer(intptr_t id, const struct edo__timer_setting *setting,
                     struct edo__timer_setting *old) {
    if (!created(id)) return -EINVAL;
    exchange(created(id), setting, old);
    return 0;
}

static int overrun_of(intptr_t id) {
    return created(id) ? created(id)->overrun : -EINVAL;
}

static int delete_timer(intptr_t id) {
    if (!created(id)) return -EINVAL;
    timer_free(&edo__process_of(edo__world.node)->timers[FIRST_CREATED + id]);
    return 0;
}

const struct edo__timer_hooks edo__sim_timer_hooks = {
    .set_itimer = set_itimer,
    .create = create_timer,
    .set = set_timer,
    .overrun = overrun_of,
    .destroy = delete_timer,
    .timerfd_create = edo__timerfd_create,
    .timerfd_set = edo__timerfd_set,
};
