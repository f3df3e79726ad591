/* The stream of draws, and virtual time. */
#include "tests/support/fixtures.h"

#include <sys/random.h>

/* ChaCha8 with a 256-bit key: cases 1 to 3 of draft-strombergson-chacha-test-vectors. */
static const char zero_key[] = "3e00ef2f895f40d67f5bb8e81f09a5a12c840ec3ce9a7f3b181be188ef711a1e"
                               "984ce172b9216f419f445367456d5619314a42a3da86b001387bfdb80e0cfe42"
                               "d2aefa0deaa5c151bf0adb6c01f2a5adc0fd581259f9a2aadcf20f8fd566a26b"
                               "5032ec38bbc5da98ee0c6f568b872a65a08abf251deb21bb4b56e5d8821e68aa";
static const char key_of_one[] = "cf5ee9a0494aa9613e05d5ed725b804b12f4a465ee635acc3a311de8740489ea"
                                 "289d04f43c7518db56eb4433e498a1238cd8464d3763ddbb9222ee3bd8fae3c8";
static const char nonce_of_one[] =
    "2b8f4bb3798306ca5130d47c4f8d4ed13aa0edccc1be6942090faeeca0d7599b"
    "7ff0fe616bb25aa0153ad6fdc88b954903c22426d478b97b22b8f9b1db00cf06";

static void check_word(uint64_t word, const char *vector, uint64_t index) {
    char hex[17];
    snprintf(hex, sizeof hex, "%016llx", (unsigned long long)__builtin_bswap64(word));
    CHECK_OK(strncmp(hex, vector + 16 * index, 16));
}

static int compare_draws(void *vector) {
    CHECK_LE(edo_sim_draws(), 1);
    for (uint64_t index; (index = edo_sim_draws()) < strlen(vector) / 16;)
        check_word(edo_random_u64(), vector, index);
    return 0;
}

static int compare_entropy(void *vector) {
    uint64_t words[8];
    uint64_t draws = edo_sim_draws();
    CHECK_EQ(getrandom(words, sizeof words, 0), sizeof words);
    for (size_t i = 0; i < COUNT(words); i++) check_word(words[i], vector, i);
    CHECK_EQ(edo_sim_draws(), draws);
    return 0;
}

PLAIN_TEST(the_draws_are_chacha8_keyed_by_the_seed) {
    expect_pass(compare_draws, (void *)zero_key, (edo_sim_options){.has_seed = true, .seeds = 1});
    expect_pass(compare_draws, (void *)key_of_one, (edo_sim_options){.seed = 1, .seeds = 1});
}

static int digest_blocks_1_to_11(void *arg) {
    while (edo_sim_draws() < 8) edo_random_u64();
    uint64_t digest = 0;
    while (edo_sim_draws() < 96) digest = digest * 31 + edo_random_u64();
    return digest != 0x1d81366a1d438f47; /* from a plain implementation, one block at a time */
}

PLAIN_TEST(blocks_beyond_the_published_ones_follow_in_order) {
    expect_pass(digest_blocks_1_to_11, NULL, (edo_sim_options){.has_seed = true, .seeds = 1});
}

PLAIN_TEST(entropy_is_a_second_stream_that_costs_no_draw) {
    expect_pass(compare_entropy, (void *)nonce_of_one,
                (edo_sim_options){.has_seed = true, .seeds = 1});
}

TEST(a_coin_costs_one_draw_whatever_its_odds, .seeds = 1) {
    uint64_t before = edo_sim_draws();
    edo_random_bool(0);
    edo_random_bool(1);
    edo_random_bool(0.5);
    CHECK_EQ(edo_sim_draws() - before, 3);
}

static int append_letter(void *letter) {
    return putchar(*(const char *)letter) < 0;
}

static int print_an_order(void *arg) {
    edo_task *tasks[3];
    for (size_t i = 0; i < COUNT(tasks); i++) tasks[i] = spawn(append_letter, (void *)&"abc"[i]);
    for (size_t i = 0; i < COUNT(tasks); i++) CHECK_OK(finish(tasks[i]));
    return putchar(' ') < 0;
}

static int print_orders(void *arg) {
    return edo_sim_run(print_an_order, NULL, &(edo_sim_options){.seed = 1, .seeds = 200}, NULL);
}

PLAIN_TEST(seeds_reach_every_order_of_ready_tasks) {
    const char *const orders[] = {"abc", "acb", "bac", "bca", "cab", "cba"};
    struct captured sweep = capture(print_orders, NULL);
    for (size_t i = 0; i < COUNT(orders); i++) CHECK_HAS(sweep.text, orders[i]);
}

TEST(time_starts_at_fixed_instants_and_jumps, .seeds = 1) {
    CHECK_EQ(edo_now(), EDO_SEC(86400));
    CHECK_EQ(edo_wall_clock(), EDO_SEC(946684800));
    CHECK_OK(edo_sleep(EDO_SEC(23 * 3600)));
    CHECK_EQ(edo_now(), EDO_SEC(47 * 3600));
}

static int note_time_after_a_sleep(void *when) {
    CHECK_OK(edo_sleep(EDO_US(500)));
    *(_Atomic edo_instant *)when = edo_now();
    return 0;
}

TEST(a_busy_loop_creeps_a_millisecond_and_due_tasks_run_after_its_step, .seeds = 2) {
    _Atomic edo_instant woke = 0;
    edo_task *sleeper = spawn(note_time_after_a_sleep, (void *)&woke);
    CHECK_OK(edo_sleep(1));
    edo_instant start = edo_now();
    int reads = 0;
    while (edo_now() == start) reads++;
    CHECK(reads > 9990 && reads <= 10000);
    CHECK_EQ(woke, 0);
    CHECK_OK(finish(sleeper));
    CHECK_EQ(woke, start + EDO_MS(1));
}

PLAIN_TEST(outside_a_run_the_simulators_calls_do_nothing) {
    CHECK(edo_sim_seed() == 0 && edo_sim_draws() == 0 && !edo_sim_set_strict(true));
    CHECK_EQ(edo_sim_reseed_at(5, 5), -EPERM);
    EDO_ALLOW_LIBC();
}
