/* C++'s threads. */
#include "tests/posix/cxx_threads.h"
#include "tests/support/harness.h"

TEST(threads_pass_futures_and_destroy_their_thread_locals, .seeds = 4, .threads = true) {
    edo_instant start = edo_now();
    CHECK_EQ(sum_on_threads(4), 1 + 2 + 3 + 4);
    CHECK_EQ(edo_now() - start, EDO_SEC(4));
}

TEST(each_thread_has_its_own_exception_in_flight, .seeds = 4, .threads = true) {
    CHECK(rethrow_on_threads());
}

/* It left the routine's lock held, so the second call waited for ever. */
TEST(a_once_only_routine_that_throws_is_run_again, .seeds = 1) {
    CHECK_EQ(call_once_until_it_returns(), 2);
}
