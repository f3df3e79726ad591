/* With edo-sim-race a sweep has nothing to own up to, and is not taken for a program with TSan. */
#include "tests/support/harness.h"

static int draw_a_coin(void *arg) {
    return edo_random_range(0, 2) > 1;
}

static int search(void *arg) {
    const edo_sim_test test = {"a", draw_a_coin,
                               .options = {.seed = 1, .search = EDO_SEARCH_EXHAUSTIVE}};
    return edo_sim_main(2, (char *[]){(char[]){"p"}, (char[]){"--json=-"}, NULL}, &test, 1);
}

PLAIN_TEST(the_race_build_leaves_nothing_unchecked) {
    struct captured run = capture(search, NULL);
    CHECK_OK(run.status);
    CHECK_HAS(run.text, "\"not_checked\": []");
    CHECK_HAS(run.text, "which is every path");
    CHECK_LACKS(run.text, "at calls only");
    CHECK_LACKS(run.text, "not checked");
}
