/* Signals to nodes, and the calls that cannot be simulated. */
#include "tests/support/fixtures.h"

/* Catches SIGTERM in its first boot only. */
static int serve(void *arg) {
    if (edo_sim_node_boots(edo_sim_self()) > 1)
        return edo_sleep(EDO_SEC(3600)) == -ECANCELED ? 0 : 1;
    EDO_AUTO(edo_signals) signals = NULL;
    CHECK_OK(edo_signals_new(&signals, &(int){SIGTERM}, 1));
    return edo_signals_wait(signals);
}

static edo_node *boot(const char *name) {
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){name, serve, .may_fail = true}));
    CHECK_OK(edo_sleep(EDO_MS(1)));
    return node;
}

static int result_of(edo_node *node) {
    int result = 0;
    CHECK_OK(edo_sim_node_wait(node, &result));
    return result;
}

TEST(a_signal_reaches_only_its_node_and_kills_one_that_does_not_catch_it) {
    edo_node *a = boot("a");
    edo_node *b = boot("b");
    CHECK_OK(edo_sim_signal(a, SIGTERM));
    CHECK_EQ(result_of(a), SIGTERM);
    CHECK_EQ(edo_sim_signal(a, SIGTERM), -ESRCH);
    CHECK_EQ(edo_sim_signal(b, 0), -EINVAL);
    CHECK_OK(edo_sim_signal(b, SIGWINCH));
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    CHECK(edo_sim_node_up(b));
    CHECK_OK(edo_sim_signal(b, SIGINT));
    CHECK_EQ(result_of(b), -EOWNERDEAD);
}

TEST(a_crash_ends_the_handles_of_that_boot) {
    edo_node *node = boot("a");
    CHECK_OK(edo_sim_signal(node, SIGKILL));
    edo_sim_restart(node);
    CHECK_OK(edo_sim_signal(node, SIGTERM));
    CHECK(!edo_sim_node_up(node));
}

TEST(a_stopped_node_takes_its_signal_when_it_continues) {
    edo_node *node = boot("a");
    CHECK_OK(edo_sim_signal(node, SIGSTOP));
    CHECK_OK(edo_sim_signal(node, SIGTERM));
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    CHECK(edo_sim_node_up(node));
    CHECK_OK(edo_sim_signal(node, SIGCONT));
    CHECK_EQ(result_of(node), SIGTERM);
}

static const char *const calls[] = {"edo_child_spawn",    "edo_poller_new", "edo_stream_adopt",
                                    "edo_stdin",          "edo_stdout",     "edo_stderr",
                                    "edo_listener_adopt", "edo_udp_adopt"};

static int make_call(void *name) {
    edo_stream *stream = NULL;
    edo_udp *udp = NULL;
    switch ((const char *const *)name - calls) {
    case 0: return edo_child_spawn(&(edo_child *){NULL}, (const char *[]){"true", NULL}, NULL);
    case 1: return edo_poller_new(&(edo_poller *){NULL}, 0);
    case 2: return edo_stream_adopt(&stream, 0);
    case 3: return edo_stdin(&stream);
    case 4: return edo_stdout(&stream);
    case 5: return edo_stderr(&stream);
    case 6: return edo_listener_adopt(&(edo_listener *){NULL}, 3);
    default: return edo_udp_adopt(&udp, 3);
    }
}

PLAIN_TEST(a_call_that_cannot_be_simulated_fails_the_run_and_says_so) {
    for (size_t i = 0; i < COUNT(calls); i++) {
        char text[64];
        snprintf(text, sizeof text, "%s cannot be simulated", calls[i]);
        expect_failure(make_call, (void *)&calls[i], (edo_sim_options){.seeds = 1}, EDO_SIM_ESCAPE,
                       text);
    }
}

TEST(the_driver_is_the_simulator, .seeds = 1) {
    edo_driver_info info;
    CHECK_OK(edo_driver_describe(&info));
    CHECK_EQ(info.driver, EDO_DRIVER_SIMULATOR);
    CHECK_HAS(info.reason, "-DSIM");
}
