/* Binaries as nodes: what each boot finds, compared with a process of the kernel's. */
#include "tests/support/harness.h"

#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char subject[] = FOLDER "/subject";

static edo_node *start(const char *name, const char *const *command,
                       const char *const *environment) {
    edo_node *node = NULL;
    edo_node_options options = {name, .command = command, .environment = environment,
                                .may_fail = true};
    CHECK_OK(edo_sim_node_start(&node, &options));
    return node;
}

static int result_of(edo_node *node) {
    int result = 0;
    CHECK_OK(edo_sim_node_wait(node, &result));
    return result;
}

/* ---- The same on the kernel ---- */

struct process {
    const char *const *command, *const *environment;
    const char *notes; /* that its exit handlers and destructors leave */
};

static int execute(void *arg) {
    const struct process *process = arg;
    return execve(subject, (char *const *)process->command, (char *const *)process->environment);
}

/* Two nodes at once, each for two boots. */
static int boot_twice(void *arg) {
    const struct process *process = arg;
    edo_node *nodes[] = {start("a", process->command, process->environment),
                         start("b", process->command, process->environment)};
    for (size_t i = 0; i < 2 * COUNT(nodes); i++) {
        edo_node *node = nodes[i % COUNT(nodes)];
        char notes[200] = "";
        CHECK_EQ(result_of(node), 0);
        CHECK_EQ(edo_sim_get_file(node, "notes", notes, sizeof notes - 1), strlen(process->notes));
        CHECK_HAS(notes, process->notes);
        CHECK_OK(edo_sim_wipe(node));
        if (i < COUNT(nodes)) edo_sim_restart(node);
    }
    return 0;
}

static void compare(struct process process) {
#ifndef EDO_TESTS_EMULATED
    struct captured real = capture(execute, &process);
    CHECK_LACKS(real.text, "not");
    CHECK_EQ(real.status, 0);
    char notes[200] = "";
    int descriptor = open("notes", O_RDONLY | O_CLOEXEC);
    CHECK_EQ(read(descriptor, notes, sizeof notes - 1), strlen(process.notes));
    CHECK_HAS(notes, process.notes);
#else
    (void)execute;
#endif
    expect_pass(boot_twice, &process, (edo_sim_options){.seeds = SLOW ? 1 : 4});
}

#define DESTRUCTORS "destructor;library's destructor;library's handler;"

PLAIN_TEST(each_boot_has_new_variables_and_runs_constructors_and_destructors) {
    compare((struct process){LIST(subject, "new"), LIST("A=1"), "handler;" DESTRUCTORS});
}

PLAIN_TEST(a_library_may_have_packed_relocations_the_old_hash_table_and_tls_descriptors) {
    compare((struct process){LIST(subject, "new"), LIST("LD_LIBRARY_PATH=" FOLDER "/newer"),
                             "handler;" DESTRUCTORS});
}

PLAIN_TEST(a_binarys_copies_of_libcs_variables_work) {
    compare((struct process){LIST(subject, "libc", "-a", "x", "-b", "rest"), LIST("A=1", "TZ=EST5"),
                             DESTRUCTORS});
}

PLAIN_TEST(a_plug_in_is_new_at_each_boot_and_binds_to_the_binary) {
    compare((struct process){LIST(subject, "plug-in"), LIST("A=1"), DESTRUCTORS});
}

PLAIN_TEST(dlopen_waits_for_another_threads_constructors_and_errors_are_a_threads_own) {
    compare((struct process){LIST(subject, "Plug-in"), LIST("A=1"), DESTRUCTORS});
}

PLAIN_TEST(pages_that_a_boot_has_protected_or_replaced_are_ordinary_afterwards) {
    compare((struct process){LIST(subject, "guard"), LIST("A=1"), DESTRUCTORS});
}

PLAIN_TEST(streams_on_cookies_and_memory_belong_to_their_boot) {
    compare((struct process){LIST(subject, "open"), LIST("A=1"),
                             "closed;slept;flushed;" DESTRUCTORS "left;"});
}

#ifndef EDO_TESTS_EMULATED
PLAIN_TEST(cxx_has_its_exceptions_and_destructors) {
    compare(
        (struct process){LIST(subject, "throw"), LIST("A=1"), "thread_local;static;" DESTRUCTORS});
}
#endif

/* ---- Boots ---- */

TEST(a_crash_at_any_point_leaves_nothing_to_the_next_boot, .seeds = 5) {
    edo_node *node = start("server", LIST(subject, "serve"), NULL);
    for (int i = 0; i < 12; i++) {
        CHECK_OK(edo_sleep(EDO_US(100) * i));
        CHECK(edo_sim_node_up(node));
        (i % 2 ? edo_sim_kill : edo_sim_power_off)(node);
        edo_sim_restart(node);
    }
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    CHECK_OK(edo_sim_signal(node, SIGTERM));
    CHECK_EQ(result_of(node), 4); /* the handler has main's thread-locals */
}

static int return_seven(void *arg) {
    return 7;
}

TEST(nodes_run_two_versions_of_a_library_and_come_back_as_another, .seeds = 3) {
    const char *const *version = LIST(subject, "version");
    const char *const *newer = LIST("LD_LIBRARY_PATH=/nowhere:" FOLDER "/newer");
    edo_node *old = start("old", version, NULL), *upgraded = start("new", version, newer);
    CHECK_OK(edo_sim_node_set_command(old, version, newer)); /* its boot has yet to take a step */
    CHECK_OK(edo_sim_node_set_command(upgraded, version, NULL));
    CHECK_EQ(result_of(old), 10);
    CHECK_EQ(result_of(upgraded), 21);
    edo_sim_restart(old);
    edo_sim_restart(upgraded);
    CHECK_EQ(result_of(old), 21);
    CHECK_EQ(result_of(upgraded), 10);

    edo_node *ported = NULL;
    edo_node_options options = {"ported", return_seven, .may_fail = true};
    CHECK_OK(edo_sim_node_start(&ported, &options));
    CHECK_OK(edo_sim_node_set_command(ported, version, NULL));
    CHECK_EQ(result_of(ported), 7);
    edo_sim_restart(ported);
    CHECK_EQ(result_of(ported), 10);
}

TEST(jemallocs_calls_take_mallocs_blocks, .seeds = 2) {
    CHECK_EQ(result_of(start("server", LIST(subject, "jemalloc"), NULL)), 0);
}

static size_t allocated(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

TEST(a_boots_memory_counts_and_ends_with_it, .seeds = 2) {
    edo_node *node = start("server", LIST(subject, "hold"), NULL);
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    edo_node_usage usage;
    CHECK_OK(edo_sim_node_usage(node, &usage));
    CHECK_GE(usage.bytes, 2 << 20);
    void *held[2];
    unsigned char resident = 0;
    CHECK_EQ(edo_sim_get_file(node, "held", (void *)held, sizeof held), sizeof held);
    CHECK_OK(mincore(held[1], 1, &resident));
    size_t before = allocated();
    edo_sim_kill(node);
    CHECK_EQ(mincore(held[1], 1, &resident), -1);
    if (!SANITIZED) CHECK_LE(allocated() + (1 << 19), before);
}

static int run_to_end(void *command) {
    edo_node *node = NULL;
    int rc = edo_sim_node_start(&node, &(edo_node_options){"server", .command = command});
    return rc < 0 ? rc : edo_sim_node_wait(node, NULL);
}

static void expect_command_to_fail(const char *const *command, uint64_t seeds,
                                   edo_sim_outcome outcome, const char *part) {
    expect_failure(run_to_end, (void *)command, (edo_sim_options){.seeds = seeds}, outcome, part);
}

PLAIN_TEST(a_binary_is_preempted_between_instructions) {
    expect_command_to_fail(LIST(subject, "update"), 2000, EDO_SIM_RESULT, "exited with 3");
}

PLAIN_TEST(a_crash_is_reported_with_the_binarys_frames_whatever_its_handlers) {
    expect_command_to_fail(LIST(subject, "crash"), 1, EDO_SIM_CRASH, "from crash_here");
}

#ifndef EDO_TESTS_SANITIZED /* which reports the crashes itself */
static int crash_in_either_place(void *arg) {
    return run_to_end((void *)LIST(subject, edo_random_bool(0.5) ? "crash" : "Crash"));
}

static int sweep_crashes(void *arg) {
    edo_sim_options options = {.seed = 1, .seeds = 6, .keep_going = true};
    return edo_sim_run(crash_in_either_place, NULL, &options, NULL);
}

PLAIN_TEST(crashes_at_two_places_of_a_binary_are_two_findings) {
    const char *text = capture(sweep_crashes, NULL).text;
    int findings = 0;
    while ((text = strstr(text + 1, "replay: "))) findings++;
    CHECK_EQ(findings, 2);
}
#endif

/* A sweep's fingerprint is the sum of its seeds'. */
PLAIN_TEST(a_seed_is_the_same_alone_and_in_a_sweep) {
    void *command = (void *)LIST(subject, "new");
    uint64_t sum = 0;
    for (uint64_t seed = 1; seed <= 2; seed++)
        sum += expect_pass(run_to_end, command, (edo_sim_options){.seed = seed, .seeds = 1})
                   .fingerprint;
    CHECK_EQ(expect_pass(run_to_end, command, (edo_sim_options){.seeds = 2}).fingerprint, sum);
}

static int sweep_and_shrink(void *command) {
    edo_sim_options options = {.seed = 1, .seeds = 2000, .jobs = 1, .shrink = "story"};
    return edo_sim_run(run_to_end, command, &options, NULL);
}

PLAIN_TEST(a_binarys_output_is_in_the_report) {
    const char *report = capture(sweep_and_shrink, (void *)LIST(subject, "words")).text;
    CHECK_HAS(report, "\"main\": stdout: out\n");
    CHECK_HAS(report, "\"main\": stderr: error\n");
}

#ifndef EDO_TESTS_EMULATED
static int run_addr2line(void *offset) {
    return execlp("addr2line", "addr2line", "-f", "-e", subject, (char *)offset, NULL);
}

/* The stripped binary has the subject's code at the same offsets. */
static void check_frame(const char *text, const char *before, const char *function) {
    char offset[20] = "";
    CHECK_HAS(text, before);
    CHECK_EQ(sscanf(strstr(text, before) + strlen(before), "%19[0-9a-fx]", offset), 1);
    CHECK_HAS(capture(run_addr2line, offset).text, function);
}

PLAIN_TEST(a_stripped_binarys_frames_have_offsets_for_addr2line_and_only_true_names) {
    const char *report = capture(sweep_and_shrink, (void *)LIST(FOLDER "/stripped", "update")).text;
    const char *place = " in an unnamed function (stripped+";
    CHECK_HAS(strstr(report, "last events:"), place);
    check_frame(strstr(report, "shrunk to:"), place, "add_without_lock");
    if (SANITIZED) return; /* the sanitizer reports a crash */
    report = capture(sweep_and_shrink, (void *)LIST(FOLDER "/stripped", "crash")).text;
    check_frame(report, "from an unnamed function (" FOLDER "/stripped+", "crash_here");
}
#endif

static int find_subject(struct dl_phdr_info *library, size_t size, void *arg) {
    return strstr(library->dlpi_name, "/subject") || strstr(library->dlpi_name, "/libpart");
}

PLAIN_TEST(a_run_in_the_tests_own_process_unloads_its_commands) {
    CHECK_OK(setenv("EDO_SEED", "1", true));
    void *command = (void *)LIST(subject, "new");
    for (int i = 0; i < 2; i++) CHECK_OK(edo_run(run_to_end, command, NULL));
    CHECK(!dl_iterate_phdr(find_subject, NULL));
}

static int wait_for_server(void *arg) {
    return result_of(edo_sim_node_named("server"));
}

PLAIN_TEST(a_scenarios_process_may_be_a_command_from_the_path) {
    CHECK_OK(setenv("PATH", "/nowhere:" FOLDER, true));
    edo_scenario scenario = {
        .processes = (edo_node_options[]){{"server", .command = LIST("subject", "new")}, {0}},
        .workloads = (edo_workload[]){{"client", .run = wait_for_server}, {0}},
    };
    expect_pass(edo_sim_scenario, &scenario, (edo_sim_options){.seeds = 2});
}

/* ---- Mistakes ---- */

TEST(a_node_has_either_a_main_or_a_command, .seeds = 1) {
    const char *const *command = LIST(subject, "new"), *const empty[] = {NULL};
    const edo_node_options wrong[] = {
        {"a", return_seven, .command = command},
        {"a", return_seven, .environment = command},
        {"a", .command = empty},
    };
    for (size_t i = 0; i < COUNT(wrong); i++)
        CHECK_EQ(edo_sim_node_start(NULL, &wrong[i]), -EINVAL);
    CHECK_EQ(edo_sim_node_set_command(edo_sim_self(), command, NULL), -EINVAL);
    CHECK_EQ(edo_sim_node_set_command(NULL, command, NULL), -EINVAL);
    CHECK_EQ(edo_sim_node_set_command(start("a", command, NULL), empty, NULL), -EINVAL);
}

static void copy_file(const char *from, const char *to, size_t most) {
    static char bytes[1 << 20];
    int source = open(from, O_RDONLY | O_CLOEXEC), copy = creat(to, 0700);
    ssize_t size = read(source, bytes, most < sizeof bytes ? most : sizeof bytes);
    CHECK(size > 0 && write(copy, bytes, (size_t)size) == size);
    CHECK_OK(close(source) + close(copy));
}

PLAIN_TEST(what_cannot_be_loaded_fails_the_run_with_the_reason) {
    const char *const *moved = LIST("./subject", "new");
    expect_command_to_fail(LIST("no-such-program"), 1, EDO_SIM_ESCAPE,
                           "no-such-program is in none of the folders of PATH");
    copy_file(subject, "subject", SIZE_MAX);
    expect_command_to_fail(moved, 1, EDO_SIM_ESCAPE, "needs libpart.so, which was not found");
    copy_file(FOLDER "/libjemalloc.so.2", "libpart.so", SIZE_MAX);
    expect_command_to_fail(moved, 1, EDO_SIM_ESCAPE, "needs the symbol part_");
    copy_file(FOLDER "/libpart.so", "libpart.so", 5000);
    expect_command_to_fail(moved, 1, EDO_SIM_ESCAPE, "cut short");
}
