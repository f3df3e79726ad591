/* What keeps a command in the simulation: refusals, the fence, its users, and replaced calls. */
#include "tests/support/harness.h"

#include <edo/sim/libc.h>

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char wayward[] = FOLDER "/wayward";

static int result_of(const char *const *command, const char *users, const char *groups) {
    char name[24];
    (void)snprintf(name, sizeof name, "node-%d", (int)edo_random_range(0, 1000000000));
    edo_node *node = NULL;
    edo_node_options options = {name, .command = command, .may_fail = true, .starts_down = true};
    CHECK_OK(edo_sim_node_start(&node, &options));
    if (users) CHECK_OK(edo_sim_put_file(node, "/etc/passwd", users, strlen(users)));
    if (groups) CHECK_OK(edo_sim_put_file(node, "/etc/group", groups, strlen(groups)));
    edo_sim_restart(node);
    int result = 0;
    CHECK_OK(edo_sim_node_wait(node, &result));
    return result;
}

static int run(void *command) {
    return result_of(command, NULL, NULL);
}

static void expect_escape(const char *const *command, const char *part) {
    expect_failure(run, (void *)command, (edo_sim_options){.seeds = 1}, EDO_SIM_ESCAPE, part);
    CHECK_EQ(access("escaped", F_OK), -1);
}

/* ---- Files that are refused ---- */

static struct {
    union {
        Elf64_Ehdr header;
        char bytes[1 << 20];
    };
    size_t size;
} file;

static void load_wayward(void) {
    int descriptor = open(wayward, O_RDONLY | O_CLOEXEC);
    file.size = (size_t)read(descriptor, file.bytes, sizeof file.bytes);
    CHECK_OK(close(descriptor));
}

static Elf64_Phdr *segment(uint32_t type) {
    Elf64_Phdr *each = (Elf64_Phdr *)(void *)(file.bytes + file.header.e_phoff);
    while (each->p_type != type) each++;
    return each;
}

static void overwrite(const char *text, const char *other) {
    char *place = memmem(file.bytes, file.size, text, strlen(text));
    CHECK(place);
    memcpy(place, other, strlen(other) + 1);
}

/* Then starts again from the original. */
static void expect_change_refused(const char *part) {
    int descriptor = creat("changed", 0700);
    CHECK_EQ(write(descriptor, file.bytes, file.size), file.size);
    CHECK_OK(close(descriptor));
    expect_escape(LIST("./changed", "i"), part);
    load_wayward();
}

PLAIN_TEST(what_is_no_program_for_this_machine_is_refused) {
    expect_escape(LIST("./missing"), "./missing cannot be read (No such file");
    expect_escape(LIST("true -v"), "give each argument as a string of its own");
    expect_escape(LIST("/bin/true -v"), "give each argument as a string of its own");
    expect_escape(LIST("/"), "Is a directory");
    expect_escape(LIST(FOLDER "/libwayward.so"), "is a shared library");
    expect_change_refused("is not a Linux program");
    stpcpy(file.bytes, "#!/bin/sh\n");
    expect_change_refused("changed is a script");
    file.header.e_machine = EM_RISCV;
    expect_change_refused("is for another CPU");
    file.header.e_ident[EI_CLASS] = ELFCLASS32;
    expect_change_refused("is for another CPU");
    overwrite("/ld-linux-", "/ld-musl");
    expect_change_refused("is for another libc");
}

PLAIN_TEST(a_command_is_given_advice_that_needs_no_source) {
    expect_escape(LIST(wayward, "y"), "is not simulated: turn off the feature that needs it");
}

TEST(a_command_needs_a_name, .seeds = 1) {
    const edo_node_options options = {"server", .command = LIST("")};
    CHECK_EQ(edo_sim_node_start(NULL, &options), -EINVAL);
}

static int listen_on_loopback(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "127.0.0.1:80", NULL));
    return edo_sleep(EDO_SEC(10));
}

static int connect_from_afar(void *arg) {
    EDO_AUTO(edo_stream) stream = NULL;
    const edo_node_options options = {"server", .main = listen_on_loopback};
    CHECK_OK(edo_sim_node_start(NULL, &options));
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    return edo_tcp_connect(&stream, "server:80", NULL);
}

static int report_connect(void *arg) {
    const edo_sim_test test = {"connect", connect_from_afar, .options.seeds = 1};
    return edo_sim_main(1, (char *[]){(char[]){"test"}, NULL}, &test, 1);
}

PLAIN_TEST(the_report_says_that_a_server_listens_only_on_loopback) {
    struct captured report = capture(report_connect, NULL);
    CHECK_HAS(report.text, "node server refuses a connection: it listens only on loopback");
}

PLAIN_TEST(a_damaged_program_is_refused) {
    const size_t sizes[] = {20, 100, 5000};
    load_wayward();
    for (size_t i = 0; i < COUNT(sizes); i++) {
        file.size = sizes[i];
        expect_change_refused("is cut short or damaged");
    }
    file.header.e_phoff = UINT64_MAX - 7;
    expect_change_refused("damaged");
    file.header.e_entry = 0;
    expect_change_refused("damaged");
    segment(PT_DYNAMIC)->p_vaddr += 1 << 30;
    expect_change_refused("damaged");
    ((Elf64_Dyn *)(void *)(file.bytes + segment(PT_DYNAMIC)->p_offset))->d_un.d_val = 1 << 30;
    expect_change_refused("damaged");
}

PLAIN_TEST(a_build_that_cannot_work_is_refused_with_advice) {
    expect_escape(LIST(FOLDER "/wayward-tls", "i"), "has thread-local variables at fixed offsets");
    expect_escape(LIST(FOLDER "/wayward-inline", "i"), "makes system calls inline (mkdirat at +0x");
    load_wayward();
    file.header.e_type = ET_EXEC;
    expect_change_refused("build it with -fPIE -pie");
    segment(PT_INTERP)->p_type = PT_NULL;
    expect_change_refused("is linked statically");
    overwrite("ngx_spawn_process", "__asan_init");
    expect_change_refused("without -fsanitize");
    memcpy(file.bytes + segment(PT_NOTE)->p_offset + 8, "\4\0\0\0Go\0", 8);
    expect_change_refused("is written in Go");
}

TEST(a_library_that_makes_system_calls_inline_is_not_loaded, .seeds = 1) {
    CHECK_EQ(result_of(LIST(wayward, "p", FOLDER "/libwayward-inline.so"), NULL, NULL), 2);
}

/* ---- The fence ---- */

#ifndef EDO_TESTS_EMULATED /* qemu has no seccomp */
static int execute(void *command) {
    return execv(wayward, command);
}

PLAIN_TEST(a_system_call_that_the_scan_missed_fails_the_run_and_has_no_effect) {
    const struct {
        const char *const *command, *place;
    } ways[] = {
        {LIST(wayward, "i"), "mkdirat would leave the simulation, since wayward+0x"},
        {LIST(wayward, "p", FOLDER "/libwayward.so"), "since libwayward.so+0x"},
        {LIST(wayward, "g"), "since generated code makes it inline"},
    };
    for (size_t i = 0; i < COUNT(ways); i++) {
        expect_escape(ways[i].command, ways[i].place);
        CHECK_EQ(capture(execute, (void *)ways[i].command).status, 0);
        CHECK_OK(rmdir("escaped")); /* which the kernel has made */
    }
}

static int run_in_place_and_go_on(void *arg) {
    CHECK_OK(setenv("EDO_SEED", "1", true));
    for (int i = 0; i < 2; i++) CHECK_EQ(edo_run(run, (void *)LIST(wayward, "u", "root"), NULL), 0);
    CHECK_EQ(capture(execute, (void *)LIST(wayward, "i")).status, 0);
    CHECK_OK(rmdir("escaped"));
    return edo_run(run, (void *)LIST(wayward, "i"), NULL);
}

PLAIN_TEST(the_fence_holds_in_the_tests_own_process_and_spares_its_children) {
    CHECK_HAS(capture(run_in_place_and_go_on, NULL).text, "mkdirat would leave the simulation");
    CHECK_EQ(access("escaped", F_OK), -1);
}
#endif

/* ---- Other processes ---- */

PLAIN_TEST(the_advice_on_another_process_fits_its_caller) {
    expect_escape(LIST(wayward, "d"), "simulation: run it in the foreground");
    expect_escape(LIST(wayward, "r"), "--save ''");
    expect_escape(LIST(wayward, "n"), "master_process off;");
    expect_escape(LIST(wayward, "f"), "a node has one process");
    expect_escape(LIST(wayward, "s"), "EDO_REPLACE_LIBC");
    expect_escape(LIST(wayward, "e"), "edo_sim_node_set_command");
}

/* ---- Users ---- */

TEST(a_commands_users_are_its_nodes, .seeds = 2) {
    const char *users = "root:x:0:0::/:/bin/sh\nstore:x:40:50::/:/bin/sh",
               *groups = "store:x:50:\n";
    CHECK_EQ(result_of(LIST(wayward, "u", "www-data"), NULL, NULL), 33 + 33);
    CHECK_EQ(result_of(LIST(wayward, "u", "bin"), NULL, NULL), 255); /* which hosts have */
    CHECK_EQ(result_of(LIST(wayward, "u", "store"), users, groups), 40 + 50);
    CHECK_EQ(result_of(LIST(wayward, "u", "www-data"), users, groups), 255);
}

/* ---- Replacing a call ---- */

static atomic_int stats;

static int fail_second_stat(const char *path, struct stat *out) {
    if (++stats != 2) return EDO_LIBC(stat)(path, out);
    errno = EIO;
    return -1;
}

static ssize_t forbid_read(int descriptor, void *buffer, size_t size) {
    if (descriptor >= 0) return EDO_LIBC(read)(descriptor, buffer, size);
    errno = EACCES;
    return -1;
}

TEST(a_replacement_takes_a_commands_calls_and_goes_on_to_the_nodes_disk, .seeds = 2) {
    const char *const *command = LIST(wayward, "look", "/etc/passwd");
    CHECK_OK(EDO_REPLACE_LIBC(stat, fail_second_stat));
    CHECK_EQ(result_of(command, NULL, NULL), ENOENT);
    CHECK_EQ(result_of(command, "", NULL), EIO);
    CHECK_EQ(result_of(command, "", NULL), 100 + EBADF);
    CHECK_OK(EDO_REPLACE_LIBC(read, forbid_read));
    CHECK_OK(EDO_REPLACE_LIBC(stat, NULL));
    CHECK_EQ(result_of(command, "", NULL), 100 + EACCES);
    CHECK_EQ(stats, 3);
}

/* A definition of the program's own. */
int access(const char *name, int type) {
    return EDO_LIBC(access)(strcmp(name, "alias") == 0 ? "target" : name, type);
}

TEST(a_programs_own_function_goes_on_to_the_simulated_one, .seeds = 2) {
    CHECK_EQ(access("alias", F_OK), -1);
    CHECK_OK(edo_sim_put_file(edo_sim_self(), "target", "", 0));
    CHECK_OK(access("alias", F_OK));
    CHECK_EQ(EDO_LIBC(strlen)("abc"), 3);
    CHECK(!edo_sim_libc("no such function"));
    CHECK_EQ(EDO_REPLACE_LIBC(strlen, NULL), -ENOENT);
}

static int replace_and_stat(void *arg) {
    CHECK_OK(EDO_REPLACE_LIBC(stat, fail_second_stat));
    return stat("/", &(struct stat){0});
}

PLAIN_TEST(a_replacement_ends_with_its_run) {
    CHECK_EQ(EDO_REPLACE_LIBC(stat, fail_second_stat), -EPERM);
    CHECK_OK(setenv("EDO_SEED", "1", true));
    CHECK_OK(edo_run(replace_and_stat, NULL, NULL));
    CHECK_EQ(edo_run(run, (void *)LIST(wayward, "look", "/"), NULL), 100 + EBADF);
    CHECK_EQ(stats, 1);
}
