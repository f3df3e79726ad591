/* The environment, the time zone and rand's state belong to a boot. */
#include "tests/libc-hooks/on_node.h"

#include <time.h>
#include <unistd.h>

static bool has(const char *name, const char *value) {
    const char *found = getenv(name);
    return found && value ? strcmp(found, value) == 0 : found == value;
}

/* Each node changes the environment in a way of its own, while the others run. */
static int change_variables(void *arg) {
    const char *name = edo_sim_node_name(edo_sim_self());
    char entry[] = "PUT=1";
    char *replacement[] = {entry, NULL};
    CHECK(has("OF_PROCESS", "1") && has("OF_TEST", "1") && has("OWN", NULL) && has("PUT", NULL));
    bool keeps = false;
    if (*name == 'a') keeps = putenv(entry) == 0;
    if (*name == 'b') CHECK_OK(unsetenv("OF_PROCESS"));
    if (*name == 'c') CHECK_OK(clearenv());
    if (*name == 'd') environ = replacement;
    CHECK_OK(edo_sleep(EDO_MS(1)));
    for (int i = 0; i < 300; i++) {
        char numbered[16];
        snprintf(numbered, sizeof numbered, "N%d", i);
        CHECK_OK(setenv(numbered, name, true));
    }
    CHECK_OK(setenv("OWN", "first", false));
    CHECK_OK(setenv("OWN", name, true));
    CHECK_OK(setenv("OWN", "last", false));
    CHECK_EQ(setenv("A=B", "", true), -1);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    entry[4] = '2';
    CHECK(has("OWN", name) && has("N0", name) && has("N299", name));
    CHECK(has("OF_PROCESS", keeps ? "1" : NULL));
    CHECK(has("PUT", keeps || *name == 'd' ? "2" : NULL));
    return 0;
}

static int run_four_nodes(void *arg) {
    const char *const names[] = {"a", "b", "c", "d"};
    edo_node *nodes[COUNT(names)];
    CHECK(has("OF_TEST", NULL));
    CHECK_OK(setenv("OF_TEST", "1", true));
    for (size_t i = 0; i < COUNT(names); i++)
        nodes[i] = start_node((edo_node_options){.name = names[i], change_variables});
    for (size_t i = 0; i < COUNT(names); i++) CHECK_OK(result_of(nodes[i]));
    for (size_t i = 0; i < COUNT(names); i++) edo_sim_restart(nodes[i]);
    for (size_t i = 0; i < COUNT(names); i++) CHECK_OK(result_of(nodes[i]));
    CHECK(has("OF_PROCESS", "1") && has("OWN", NULL));
    return 0;
}

PLAIN_TEST(a_boot_starts_with_the_tests_variables_and_keeps_its_changes_to_itself) {
    CHECK_OK(setenv("OF_PROCESS", "1", true));
    expect_pass(run_four_nodes, NULL, (edo_sim_options){.seeds = 4});
    CHECK_OK(edo_run(run_four_nodes, NULL, NULL));
    CHECK(has("OF_PROCESS", "1") && has("OF_TEST", NULL) && has("OWN", NULL));
    CHECK_OK(setenv("AFTER", "1", true));
    CHECK(has("AFTER", "1") && has("OF_PROCESS", "1"));
}

/* As a daemon does that keeps only a few of its variables, or sets one for a while. */
static int go_back_to_the_first_array(void *arg) {
    char **first = environ;
    CHECK_OK(setenv("FOR_A_WHILE", "1", true));
    environ = first;
    CHECK(has("FOR_A_WHILE", NULL));
    CHECK_OK(clearenv());
    for (char **entry = first; *entry; entry++) {
        if (strcmp(*entry, "KEPT=1") == 0) CHECK_OK(putenv(*entry));
    }
    CHECK(has("KEPT", "1") && !environ[1]);
    return 0;
}

static int go_back_on_each_node(void *arg) {
    boot_twice((edo_node_options){.name = "server", go_back_to_the_first_array});
    return go_back_to_the_first_array(NULL);
}

PLAIN_TEST(the_array_that_a_boot_starts_with_lasts_as_it_is) {
    CHECK_OK(setenv("KEPT", "1", true));
    expect_pass(go_back_on_each_node, NULL, (edo_sim_options){.seeds = 2});
}

static int hour_at_the_epoch(void) {
    return localtime_r(&(time_t){0}, &(struct tm){0})->tm_hour;
}

static int move_east(void *hours) {
    char zone[16];
    CHECK_EQ(hour_at_the_epoch(), 1);
    snprintf(zone, sizeof zone, "XXX-%d", *(int *)hours);
    CHECK_OK(setenv("TZ", zone, true));
    tzset();
    CHECK_OK(edo_sleep(EDO_MS(2)));
    CHECK_EQ(hour_at_the_epoch(), *(int *)hours);
    return 0;
}

static int run_in_three_zones(void *arg) {
    edo_node *other = start_node((edo_node_options){.name = "other", move_east, &(int){9}});
    boot_twice((edo_node_options){.name = "server", move_east, &(int){5}});
    CHECK_OK(result_of(other));
    return move_east(&(int){3});
}

PLAIN_TEST(the_time_zone_goes_with_the_environment) {
    CHECK_OK(setenv("TZ", "XXX-1", true));
    tzset();
    expect_pass(run_in_three_zones, NULL, (edo_sim_options){.seeds = 2});
    CHECK_OK(edo_run(run_in_three_zones, NULL, NULL));
    CHECK_EQ(hour_at_the_epoch(), 1);
}

/* NOLINTBEGIN(cert-msc30-c,cert-msc50-cpp,cert-msc32-c,cert-msc51-cpp) */

/* Mixes what every call gives. In a run, other nodes draw between any two. */
static uint64_t use_generators(void) {
    int32_t table[16];
    uint64_t sum = 0;
#define ADD(value) (sum = sum * 31 + (uint64_t)(int64_t)(value), usleep(1))
    ADD(rand());
    ADD(random());
    ADD(lrand48());
    ADD(drand48() * 1e9);
    char *first = initstate(3, (char *)table, sizeof table);
    ADD(random());
    CHECK(setstate(first) == (char *)table);
    ADD(rand());
    ADD(seed48((unsigned short[]){1, 2, 3})[1]);
    ADD(mrand48());
    lcong48((unsigned short[]){1, 2, 3, 4, 5, 6, 7});
    ADD(jrand48((unsigned short[]){9, 8, 7}));
    if (!edo_sim_self()) return sum;
    srand(99);
    srand48(99);
    return sum;
}

static int compare_generators(void *expected) {
    CHECK_EQ(use_generators(), *(uint64_t *)expected);
    return 0;
}

static int draw_on_three_nodes(void *expected) {
    edo_node *other = start_node((edo_node_options){.name = "other", compare_generators, expected});
    boot_twice((edo_node_options){.name = "server", compare_generators, expected});
    return result_of(other) | compare_generators(expected);
}

PLAIN_TEST(each_boot_draws_what_glibc_gives_a_process_with_the_programs_seeds) {
    srand(42);
    srand48(43);
    uint64_t expected = use_generators();
    srand(42);
    srand48(43);
    expect_pass(draw_on_three_nodes, &expected, (edo_sim_options){.seeds = 2});
    CHECK_OK(edo_run(draw_on_three_nodes, &expected, NULL));
    CHECK_EQ(use_generators(), expected);
}

TEST(unseeded_generators_start_as_in_a_new_process, .seeds = 1) {
    CHECK_EQ(rand(), 1804289383);
    CHECK_EQ(lrand48(), 0);
    CHECK_EQ(lrand48(), 2116118);
}

/* NOLINTEND(cert-msc30-c,cert-msc50-cpp,cert-msc32-c,cert-msc51-cpp) */
