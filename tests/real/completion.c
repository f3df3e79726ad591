/* What each answer of the kernel means, for every kind of request and every error number. */
#include "runtime/real/completion.h"
#include "tests/support/unit.h"

enum { LAST_ERROR = 4095, RESTART_CODES = 512 };

static const int passing[] = {EAGAIN,
                              EINTR,
                              ECANCELED,
                              RESTART_CODES,
                              RESTART_CODES + 1,
                              RESTART_CODES + 2,
                              RESTART_CODES + 3,
                              RESTART_CODES + 4};

static bool is_passing(ssize_t answer) {
    for (size_t i = 0; i < EDO__COUNT(passing); i++) {
        if (answer == -passing[i]) return true;
    }
    return false;
}

static bool is_connect_state(enum edo__request_kind kind, ssize_t answer) {
    return kind == EDO__CONNECT &&
           (answer == -EINPROGRESS || answer == -EALREADY || answer == -EISCONN);
}

/* Only a socket's request can be cancelled. */
#define EACH_REQUEST(kind, cancelled)                                                         \
    for (enum edo__request_kind kind = EDO__CONNECT; (kind) < EDO__FIRST_POOL_KIND; (kind)++) \
        for (int(cancelled) = 0; (cancelled) <= ((kind) < EDO__FIRST_FILE_KIND); (cancelled)++)

static void counts_and_real_errors_reach_the_caller_even_after_a_cancel(void **state) {
    EACH_REQUEST(kind, cancelled) {
        assert_int_equal(edo__completion_result(kind, cancelled, INT32_MAX), INT32_MAX);
        for (ssize_t answer = -LAST_ERROR; answer <= LAST_ERROR; answer++) {
            if (!is_passing(answer) && !is_connect_state(kind, answer))
                assert_int_equal(edo__completion_result(kind, cancelled, answer), answer);
        }
    }
}

static void no_passing_error_reaches_the_caller_but_the_cancel_that_it_asked_for(void **state) {
    EACH_REQUEST(kind, cancelled) {
        for (ssize_t answer = -LAST_ERROR; answer < 0; answer++) {
            ssize_t result = edo__completion_result(kind, cancelled, answer);
            assert_true(!is_passing(result) || (cancelled && result == -ECANCELED));
            assert_false(cancelled && result == EDO_PENDING);
        }
    }
}

static void a_request_that_had_no_effect_is_made_again(void **state) {
    EACH_REQUEST(kind, cancelled) {
        for (size_t i = 0; i < EDO__COUNT(passing); i++) {
            bool is_sync = kind == EDO__SYNC || kind == EDO__SYNC_DATA;
            if (passing[i] == EAGAIN && (kind == EDO__CONNECT || is_sync)) continue;
            if (passing[i] != ECANCELED && kind == EDO__CLOSE) continue;
            assert_int_equal(edo__completion_result(kind, cancelled, -passing[i]),
                             cancelled ? -ECANCELED : EDO_PENDING);
        }
    }
}

static void a_connect_is_asked_again_until_it_has_an_outcome(void **state) {
    assert_int_equal(edo__completion_result(EDO__CONNECT, false, -EINPROGRESS), EDO_PENDING);
    assert_int_equal(edo__completion_result(EDO__CONNECT, false, -EALREADY), EDO_PENDING);
    assert_int_equal(edo__completion_result(EDO__CONNECT, true, -EALREADY), -ECANCELED);
    assert_int_equal(edo__completion_result(EDO__CONNECT, true, -EISCONN), 0);
    assert_int_equal(edo__completion_result(EDO__CONNECT, false, -EAGAIN), -EADDRNOTAVAIL);
}

static void a_sync_or_close_that_ran_and_failed_is_never_repeated(void **state) {
    assert_int_equal(edo__completion_result(EDO__SYNC, false, -EAGAIN), -EIO);
    assert_int_equal(edo__completion_result(EDO__SYNC_DATA, false, -EAGAIN), -EIO);
    assert_int_equal(edo__completion_result(EDO__CLOSE, false, -EAGAIN), -EIO);
    assert_int_equal(edo__completion_result(EDO__CLOSE, false, -EINTR), 0);
    assert_int_equal(edo__completion_result(EDO__CLOSE, false, -RESTART_CODES), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_and_real_errors_reach_the_caller_even_after_a_cancel),
        cmocka_unit_test(no_passing_error_reaches_the_caller_but_the_cancel_that_it_asked_for),
        cmocka_unit_test(a_request_that_had_no_effect_is_made_again),
        cmocka_unit_test(a_connect_is_asked_again_until_it_has_an_outcome),
        cmocka_unit_test(a_sync_or_close_that_ran_and_failed_is_never_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
