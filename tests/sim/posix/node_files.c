/* libc's files where only the simulator can look: nodes, crashes, faults and the host. */
#include "tests/sim/cluster.h"
#include "tests/sim/posix/files.h"

#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <wchar.h>

static const char *text_on(edo_node *node, const char *path) {
    static char text[64];
    ssize_t size = edo_sim_get_file(node, path, text, sizeof text - 1);
    text[size < 0 ? 0 : size] = '\0';
    return size < 0 ? "(none)" : text;
}

/* ---- Nodes and crashes ---- */

static int settle_in(void *arg) {
    char path[PATH_MAX];
    CHECK(getcwd(path, sizeof path) && !strcmp(path, "/home") && umask(077) == 022);
    int fd = make("f", edo_sim_node_name(edo_sim_self()));
    CHECK(fd == 256 && chdir("/tmp") == 0 && flock(fd, LOCK_EX | LOCK_NB) == 0);
    CHECK_OK(fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}));
    CHECK_OK(fcntl(fd, F_SETLKW, &(struct flock){.l_type = F_WRLCK}));
    return 1;
}

TEST(each_boot_begins_with_no_descriptor_lock_or_directory_of_another, .seeds = 2) {
    edo_node *nodes[] = {START("a", settle_in), START("b", settle_in)};
    for (int boot = 0; boot < 2; boot++) {
        for (size_t i = 0; i < COUNT(nodes); i++) edo_sim_restart(nodes[i]);
        pass_time(A_WHILE);
        for (size_t i = 0; i < COUNT(nodes); i++) edo_sim_kill(nodes[i]);
    }
    CHECK(!strcmp(text_on(nodes[0], "f"), "a") && !strcmp(text_on(nodes[1], "f"), "b"));
    FAILS(access("f", F_OK), ENOENT);
}

static int write_two_files(void *arg) {
    CHECK_OK(fsync(make("synced", "kept")));
    CHECK_OK(fsync(open(".", O_RDONLY)));
    make("loose", "lost");
    return idle(NULL);
}

static int lose_power(void *losses) {
    edo_node *node = START("a", write_two_files);
    pass_time(A_WHILE);
    edo_sim_power_off(node);
    CHECK_OK(strcmp(text_on(node, "synced"), "kept"));
    *(atomic_int *)losses += strcmp(text_on(node, "loose"), "lost") != 0;
    return 0;
}

PLAIN_TEST(a_power_cut_spares_only_what_was_synced) {
    atomic_int *losses = shared_memory(sizeof *losses);
    sweep(lose_power, losses, 16, 0);
    CHECK_BETWEEN(*losses, 1, 15);
}

static int link_a_synced_file(void *arg) {
    int fd = open(".", O_TMPFILE | O_WRONLY, 0600);
    CHECK(write(fd, "whole", 5) == 5 && fsync(fd) == 0);
    INJECT(DISK_FULL, .moment = EDO_AT_CREATE, .path = "f");
    FAILS(linkat(fd, "", AT_FDCWD, "f", AT_EMPTY_PATH), ENOSPC);
    CHECK_OK(linkat(fd, "", AT_FDCWD, "f", AT_EMPTY_PATH));
    return idle(NULL);
}

static int lose_a_link(void *losses) {
    edo_node *node = START("a", link_a_synced_file);
    pass_time(A_WHILE);
    edo_sim_power_off(node);
    if (strcmp(text_on(node, "f"), "whole") == 0) return 0;
    ++*(atomic_int *)losses;
    return strcmp(text_on(node, "f"), "(none)");
}

PLAIN_TEST(the_link_of_a_descriptor_meets_faults_and_power_cuts_like_any_other) {
    atomic_int *losses = shared_memory(sizeof *losses);
    sweep(lose_a_link, losses, 16, 0);
    CHECK_BETWEEN(*losses, 1, 15);
}

TEST(calls_take_time_and_meet_faults, .seeds = 2) {
    FILE *stream = fopen("log", "w");
    CHECK_GE(elapsed(), EDO_US(20));
    INJECT(DISK_SHORT_WRITE, .size = 2, .path = "log");
    CHECK(fputs("whole", stream) >= 0 && fflush(stream) == 0);
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_DISK_SHORT_WRITE), 1);
    CHECK_TEXT("log", "whole");
    INJECT(FAILED_SYNC, .path = "log");
    FAILS(fsync(fileno(stream)), EIO);
    int copy = make("copy", ""), log = open("log", O_RDONLY);
    INJECT(DISK_ERROR, .moment = EDO_AT_READ, .path = "log");
    FAILS(sendfile(copy, log, NULL, 5), EIO);
    INJECT(DISK_FULL, .path = "log");
    CHECK(fputs("more", stream) >= 0);
    FAILS(fclose(stream), ENOSPC);
}

static int read_to_the_end(void *fd) {
    char text[8] = "";
    CHECK(read(*(int *)fd, text, sizeof text) == 3 && !strcmp(text, "old"));
    return 0;
}

TEST(a_read_keeps_its_file_though_its_number_is_closed_and_used_again, .seeds = 4) {
    int other = make("g", "new"), fd = make("f", "old");
    CHECK_EQ(lseek(fd, 0, SEEK_SET), 0);
    EDO_AUTO(edo_task) reader = NULL;
    CHECK_OK(edo_spawn(&reader, read_to_the_end, &fd, NULL));
    pass_time(EDO_US(1));
    CHECK(close(fd) == 0 && dup(other) == fd && lseek(fd, 1, SEEK_SET) == 1);
    CHECK_OK(edo_join(reader, NULL));
    CHECK_EQ(lseek(fd, 0, SEEK_CUR), 1);
}

static FILE *kept;

static int print_for_ever(void *arg) {
    for (;;) fprintf(kept, "%s\n", "line");
    return 0;
}

static int crowd_a_stream(void *arg) {
    CHECK((kept = fopen("log", "w")) && setvbuf(kept, NULL, _IOLBF, 0) == 0);
    CHECK_OK(edo_spawn(NULL, print_for_ever, NULL, NULL));
    return print_for_ever(NULL);
}

static int use_the_dead_stream(void *arg) {
    CHECK_EQ(make("new", ""), fileno(kept));
    CHECK(fputs("stale\n", kept) == EOF && fflush(NULL) == 0);
    FAILS(fclose(kept), EBADF);
    CHECK_EQ(write(256, "own", 3), 3);
    jmp_buf back; /* longjmp walks a list that fprintf links its frame into */
    if (!setjmp(back)) longjmp(back, 1);
    return 0;
}

static int crowd_then_use(void *arg) {
    return kept ? use_the_dead_stream(NULL) : crowd_a_stream(NULL);
}

TEST(a_stream_cut_in_mid_call_touches_nothing_in_the_next_boot, .seeds = 4) {
    edo_node *node = START("a", crowd_then_use);
    pass_time(EDO_MS(10));
    edo_sim_kill(node);
    edo_sim_restart(node);
    CHECK_OK(edo_sim_node_wait(node, NULL));
    CHECK_OK(strcmp(text_on(node, "new"), "own"));
}

static int shared_file;

static int churn(void *arg) {
    struct flock whole = {.l_type = F_WRLCK};
    for (;;) {
        int fd = open("f", O_RDWR);
        CHECK_OK(fcntl(fd, F_OFD_SETLKW, &whole));
        CHECK(mkdir("d", 0700) == 0 || errno == EEXIST);
        DIR *directory = opendir("d");
        CHECK(directory && readdir(directory) && closedir(directory) == 0);
        CHECK(rmdir("d") == 0 && close(fd) == 0);
        CHECK_EQ(write(shared_file, "x", 1), 1);
        char name[] = "XXXXXX", path[PATH_MAX];
        CHECK((fd = mkstemp(name)) >= 0 && flock(fd, LOCK_EX) == 0 && truncate(name, 9) == 0);
        CHECK(realpath(name, path) && fsync(fd) == 0 && rename(name, "g") == 0 && close(fd) == 0);
        FILE *stream = tmpfile();
        CHECK(stream && fputs("text", stream) >= 0 && fclose(stream) == 0);
    }
    return 0;
}

static int churn_together(void *arg) {
    CHECK_OK(chdir("/tmp"));
    shared_file = make("f", "");
    for (int i = 0; i < 2; i++) CHECK_OK(edo_spawn_blocking(NULL, churn, NULL));
    return churn(NULL);
}

TEST(a_crash_can_cut_any_call, .seeds = 4) {
    edo_node *node = START("a", churn_together);
    for (int i = 0; i < 30; i++) {
        pass_time((edo_duration)edo_random_range(0, EDO_MS(5)));
        (i % 2 ? edo_sim_kill : edo_sim_power_off)(node);
        edo_sim_restart(node);
    }
    pass_time(EDO_MS(50));
    edo_sim_kill(node);
    CHECK_GE(edo_sim_get_file(node, "/tmp/f", NULL, 0), 3);
}

static int leave_text_in_a_buffer(void *stays) {
    CHECK((kept = fopen("log", "w")) && fputs("buffered", kept) >= 0);
    return stays ? idle(NULL) : 0;
}

TEST(an_exit_flushes_its_streams_and_a_kill_or_another_node_does_not, .seeds = 2) {
    edo_node *exits = START("a", leave_text_in_a_buffer);
    edo_node *killed = START("b", leave_text_in_a_buffer, .arg = &kept);
    pass_time(A_WHILE);
    CHECK_OK(fflush(NULL));
    edo_sim_kill(killed);
    CHECK(!strcmp(text_on(exits, "log"), "buffered") && !strcmp(text_on(killed, "log"), ""));
}

static int try_to_lock(void *stream) {
    if (ftrylockfile(stream) != 0) return 1;
    funlockfile(stream);
    return 0;
}

static bool is_locked(FILE *stream) {
    EDO_AUTO(edo_task) task = NULL;
    int busy = 0;
    CHECK(edo_spawn(&task, try_to_lock, stream, NULL) == 0 && edo_join(task, &busy) == 0);
    return busy;
}

TEST(a_stream_has_the_same_lock_on_the_host, .seeds = 1) {
    FILE *stream = fopen("f", "w");
    EDO_ON_HOST();
    CHECK(ftrylockfile(stream) == 0 && is_locked(stream));
    funlockfile(stream);
    CHECK(!is_locked(stream) && fclose(stream) == 0);
}

static int use_a_stream_of_another_node(void *arg) {
    START("a", leave_text_in_a_buffer, .arg = &kept);
    pass_time(A_WHILE);
    return fputs("mine", kept);
}

PLAIN_TEST(a_stream_belongs_to_its_node) {
    expect_failure(use_a_stream_of_another_node, NULL, (edo_sim_options){.seeds = 1},
                   EDO_SIM_ESCAPE, "stdio stream was used on another node");
}

/* ---- The host ---- */

static char readable[PATH_MAX], writable[PATH_MAX];

static const char *within(const char *directory, const char *name) {
    static char paths[2][2 * PATH_MAX];
    static int turn;
    sprintf(paths[turn ^= 1], "%s/%s", directory, name);
    return paths[turn];
}

static void prepare_host(void) {
    CHECK(mkdir("r", 0700) == 0 && mkdir("w", 0700) == 0);
    write_file("r/f", "host");
    write_file("rest", "secret");
    CHECK(realpath("r", readable) && realpath("w", writable));
    CHECK_OK(edo_sim_allow_host_path(readable, EDO_HOST_READ));
    CHECK_OK(edo_sim_allow_host_path(writable, EDO_HOST_WRITE));
}

static int read_the_host(void *arg) {
    int fd = open(within(readable, "f"), O_RDONLY);
    CHECK_EQ(fd, 256);
    CHECK_TEXT(within(readable, "./f"), "host");
    char *mapped = mmap(NULL, 4, PROT_READ, MAP_PRIVATE, fd, 0);
    CHECK(mapped != MAP_FAILED && !memcmp(mapped, "host", 4));
    DIR *directory = opendir(readable);
    CHECK(directory && readdir(directory) && faccessat(dirfd(directory), "f", R_OK, 0) == 0);
    CHECK_EQ(write(open("/dev/null", O_WRONLY | O_CREAT | O_TRUNC, 0600), "x", 1), 1);
    CHECK_EQ(elapsed(), 0);

    FAILS(open(within(readable, "f"), O_RDWR), EROFS);
    FAILS(access(within(readable, "f"), W_OK), EROFS);
    FAILS(unlinkat(dirfd(directory), "f", 0), EROFS);
    FAILS(fchmod(fd, 0), EROFS);
    FAILS(mkdir(within(readable, "d"), 0700), EROFS);
    FAILS(mkdir(readable, 0700), EEXIST);
    FAILS(truncate(within(readable, "f"), 0), EROFS);
    FAILS(ftruncate(fd, 0), EINVAL);
    FAILS(futimens(fd, NULL), EROFS);
    FAILS(chown(within(readable, "f"), 0, 0), EROFS);
    FAILS(symlink("f", within(readable, "l")), EROFS);
    FAILS(link(within(readable, "f"), within(writable, "f")), EXDEV);
    FAILS(open(within(readable, "../rest"), O_RDONLY), ENOENT);
    FAILS(openat(dirfd(directory), "../rest", O_RDONLY), ENOENT);
    CHECK_OK(closedir(directory));

    CHECK_OK(edo_sim_put_file(edo_sim_self(), within(readable, "f"), "node", 4));
    CHECK_TEXT(within(readable, "f"), "node");
    CHECK_EQ(edo_sim_allow_host_path("/srv", EDO_HOST_READ), -EBUSY);
    return 0;
}

PLAIN_TEST(a_listed_path_is_read_at_once_and_never_changed) {
    prepare_host();
    CHECK_EQ(edo_sim_allow_host_path("r", EDO_HOST_READ), -EINVAL);
    CHECK_EQ(edo_sim_allow_host_path("/", EDO_HOST_READ), -EINVAL);
    CHECK_EQ(edo_sim_allow_host_path("/srv/../etc", EDO_HOST_READ), -EINVAL);
    CHECK_EQ(edo_sim_allow_host_path("/srv", 0), -EINVAL);
    expect_pass(read_the_host, NULL, (edo_sim_options){.seeds = 1});
    CHECK_TEXT("r/f", "host");
    for (int listed = 2; listed <= 64; listed++) {
        char path[32];
        (void)snprintf(path, sizeof path, "/none/%d", listed);
        CHECK_EQ(edo_sim_allow_host_path(path, EDO_HOST_READ), listed < 64 ? 0 : -E2BIG);
    }
}

static int write_everywhere(void *arg) {
    write_file("rest", "simulated");
    write_file(within(writable, "draft"), "allowed");
    CHECK_OK(rename(within(writable, "draft"), within(writable, "f")));
    FAILS(rename(within(writable, "f"), "f"), EXDEV);
    CHECK(freopen("log", "w", stdout) == stdout && fclose(stdout) == 0 && puts("still real") >= 0);
    CHECK(fputs("unclosed", fopen(within(writable, "g"), "w")) >= 0);
    EDO_ON_HOST();
    write_file("scoped", "on host");
    return 0;
}

static int run_writer(void *arg) {
    return edo_sim_run(write_everywhere, NULL, &(edo_sim_options){.seed = 1, .seeds = 1}, NULL);
}

PLAIN_TEST(a_run_writes_to_the_host_only_where_it_is_allowed) {
    prepare_host();
    struct captured run = capture(run_writer, NULL);
    CHECK_HAS(run.text, "still real");
    CHECK_OK(run.status);
    CHECK_TEXT("w/f", "allowed");
    CHECK_TEXT("w/g", "unclosed");
    CHECK_TEXT("scoped", "on host");
    CHECK_TEXT("rest", "secret");
    FAILS(access("log", F_OK), ENOENT);
}

static int count_real_descriptors(void) {
    EDO_ON_HOST();
    return count_descriptors();
}

static int hold_a_host_file(void *arg) {
    CHECK(fopen(within(writable, "f"), "w"));
    return idle(NULL);
}

static int crash_with_a_host_file(void *arg) {
    int before = count_real_descriptors();
    edo_node *node = START("a", hold_a_host_file);
    pass_time(A_WHILE);
    CHECK_EQ(count_real_descriptors(), before + 1);
    edo_sim_power_off(node);
    CHECK_EQ(count_real_descriptors(), before);
    return 0;
}

PLAIN_TEST(a_crash_closes_the_real_descriptor) {
    prepare_host();
    expect_pass(crash_with_a_host_file, NULL, (edo_sim_options){.seeds = 1});
}

static int new_real_descriptor(void) {
    EDO_ON_HOST();
    return dup(STDERR_FILENO);
}

static int close_everything(void *arg) {
    for (int fd = 0; fd < 300; fd++) close(fd);
    return 0;
}

/* As a daemon does. It once closed the runner's descriptors, and those of other nodes' files. */
TEST(a_node_cannot_close_the_descriptors_of_the_host, .seeds = 1) {
    int null = open("/dev/null", O_WRONLY), real = new_real_descriptor();
    int before = count_real_descriptors();
    CHECK_OK(edo_sim_node_wait(START("a", close_everything), NULL));
    CHECK(count_real_descriptors() == before && write(null, "x", 1) == 1);
    CHECK(close(real) == 0 && count_real_descriptors() == before - 1);
}

static int leave_a_host_stream_open(void *arg) {
    CHECK((kept = fopen(within(writable, "f"), "w")));
    return 0;
}

PLAIN_TEST(a_stream_that_outlives_its_run_touches_nothing) {
    prepare_host();
    int before = count_descriptors();
    CHECK_OK(edo_run(leave_a_host_stream_open, NULL, NULL));
    CHECK_EQ(count_descriptors(), before);
    CHECK_EQ(fputs("late", kept), EOF);
    FAILS(fclose(kept), EBADF);
    CHECK_TEXT("w/f", "");
}

TEST(a_system_call_newer_than_the_hooks_is_unknown, .seeds = 1) {
    enum { FCHMODAT2 = 452 };
    FAILS(syscall(FCHMODAT2, AT_FDCWD, "none", 0, 0), ENOSYS);
}

static const char *const refused[] = {
    "memfd_create",
    "sendfile with one of the host's",
    "setxattr",
    "mkfifo",
    "inotify_init1",
    "nftw",
    "syscall(SYS_mknodat)",
    "fwprintf",
    "a path that starts at one of the host's descriptors",
    "pathconf of this limit",
    "fcntl with command",
    "ioctl with command",
    "chdir to one of the host's directories",
    "a dump to a simulated file",
};

static int visit(const char *path, const struct stat *status, int type, struct FTW *place) {
    return 0;
}

static int make_refused_call(void *which) {
    int fd = make("f", "text");
    switch (*(size_t *)which) {
    case 0: return memfd_create("m", 0);
    case 1: return (int)sendfile(fd, STDIN_FILENO, NULL, 1);
    case 2: return setxattr("f", "user.a", "", 0, 0);
    case 3: return mkfifo("p", 0600);
    case 4: return inotify_init1(0);
    case 5: return nftw(".", visit, 4, 0);
    case 6: return (int)syscall(SYS_mknodat, AT_FDCWD, "p", S_IFIFO, 0);
    case 7: return fwprintf(fdopen(fd, "w"), L"%f", 1.0);
    case 8: return linkat(STDIN_FILENO, "", AT_FDCWD, "p", AT_EMPTY_PATH);
    case 9: return (int)pathconf("f", _PC_LINK_MAX);
    case 10: return fcntl(fd, F_SETLEASE, F_RDLCK);
    case 11: return ioctl(fd, TIOCOUTQ, &(int){0});
    case 12: return chdir(readable);
    default: return edo_dump(fd);
    }
}

PLAIN_TEST(a_call_that_is_not_simulated_is_named) {
    prepare_host();
    for (size_t i = 0; i < COUNT(refused); i++)
        expect_failure(make_refused_call, &i, (edo_sim_options){.seeds = 1}, EDO_SIM_ESCAPE,
                       refused[i]);
    FAILS(access("p", F_OK), ENOENT);
}
