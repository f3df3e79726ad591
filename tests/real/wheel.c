/* The timer wheel, against a plain array of instants. */
#include "runtime/real/wheel.h"
#include "tests/support/unit.h"

#define TICK ((edo_duration)1 << EDO__TICK_SHIFT)
#define DAY EDO_SEC(86400)

static struct edo__wheel wheel;

static void short_timers_stay_on_time_beside_one_years_ahead_after_weeks_of_uptime(void **state) {
    struct edo__wheel_entry far, near;
    wheel = (struct edo__wheel){0};
    edo__wheel_init(&wheel);
    edo__wheel_add(&wheel, &far, 3650 * DAY);
    for (edo_instant now = 0; now < 400 * DAY; now += 7 * DAY + 12345) {
        assert_null(edo__wheel_take_due(&wheel, now));
        edo_instant at = now + EDO_MS(1);
        edo__wheel_add(&wheel, &near, at);
        edo_instant next = edo__wheel_next(&wheel);
        assert_in_range(next, at, at + TICK - 1);
        assert_null(edo__wheel_take_due(&wheel, at - 1));
        assert_ptr_equal(edo__wheel_take_due(&wheel, next), &near);
        assert_in_range(edo__wheel_next(&wheel), 3650 * DAY, 3650 * DAY + TICK - 1);
    }
}

static void the_extreme_instants_are_never_and_now(void **state) {
    struct edo__wheel_entry last, first;
    wheel = (struct edo__wheel){0};
    edo__wheel_init(&wheel);
    edo__wheel_add(&wheel, &last, INT64_MAX - 1);
    assert_true(edo__wheel_next(&wheel) == EDO_FOREVER);
    edo__wheel_add(&wheel, &first, INT64_MIN);
    assert_ptr_equal(edo__wheel_take_due(&wheel, 0), &first);
    assert_null(edo__wheel_take_due(&wheel, 100000 * DAY));
}

enum { TIMERS = 64 };

struct timer {
    struct edo__wheel_entry entry;
    edo_instant at;
    bool armed;
};

/* Log-uniform, so that every level gets its share. */
static edo_duration any_span(struct edo__chacha *random, unsigned most_bits) {
    return (edo_duration)(edo__chacha_next(random) >> (63 - edo__chacha_next(random) % most_bits));
}

static void fire_and_check(const struct timer *timers, edo_instant now) {
    for (struct edo__wheel_entry *entry; (entry = edo__wheel_take_due(&wheel, now));) {
        struct timer *timer = EDO__CONTAINER(entry, struct timer, entry);
        assert_true(timer->armed);
        assert_true(timer->at <= now);
        timer->armed = false;
    }
    edo_instant next = edo__wheel_next(&wheel);
    assert_true(next > now);
    for (int i = 0; i < TIMERS; i++) assert_true(!timers[i].armed || timers[i].at + TICK > next);
}

static void no_timer_is_early_or_more_than_a_tick_late(void **state) {
    for (uint8_t seed = 0; seed < 20; seed++) {
        struct edo__chacha random = seeded(seed);
        struct timer timers[TIMERS] = {0};
        edo_instant now = any_span(&random, 56);
        wheel = (struct edo__wheel){0};
        edo__wheel_init(&wheel);
        for (int step = 0; step < 5000; step++) {
            struct timer *timer = &timers[edo__chacha_next(&random) % TIMERS];
            if (timer->armed) {
                edo__wheel_remove(&wheel, &timer->entry);
            } else {
                timer->at = now + any_span(&random, 60) - TICK;
                edo__wheel_add(&wheel, &timer->entry, timer->at);
            }
            timer->armed = !timer->armed;
            if (step % 3 == 0) fire_and_check(timers, now += any_span(&random, 30 + seed));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_timers_stay_on_time_beside_one_years_ahead_after_weeks_of_uptime),
        cmocka_unit_test(the_extreme_instants_are_never_and_now),
        cmocka_unit_test(no_timer_is_early_or_more_than_a_tick_late),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
