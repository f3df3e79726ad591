/* Files on a real machine: other processes, special files, privileges and thread pools. */
#include "tests/fs/support.h"

#include <dirent.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool types_unknown;

/* As on a file system that keeps no types in its directories. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t getdents64(int directory, void *buffer, size_t size) {
    ssize_t used = syscall(SYS_getdents64, directory, buffer, size);
    for (ssize_t at = 0; types_unknown && at < used;) {
        struct dirent64 *entry = (void *)((char *)buffer + at);
        entry->d_type = DT_UNKNOWN;
        at += entry->d_reclen;
    }
    return used;
}

TEST(a_listing_looks_up_the_types_that_the_file_system_leaves_out, .workers = 1) {
    types_unknown = true;
    CHECK_OK(edo_fs_symlink(".", "link"));
    EDO_AUTO(edo_dir) dir = NULL;
    edo_dir_entry entry;
    CHECK_OK(edo_dir_open(&dir, "."));
    CHECK_EQ(edo_dir_next(dir, &entry), 1);
    CHECK(S_ISLNK(entry.type));
}

static int lists;
static ssize_t (*built_in_list)(void *, edo_op *, int, void *, size_t);

static ssize_t count_list(void *context, edo_op *op, int directory, void *buffer, size_t size) {
    lists++;
    return built_in_list(context, op, directory, buffer, size);
}

static void count_lists(edo_providers *providers, void *arg) {
    built_in_list = providers->storage->list;
    providers->storage->list = count_list;
}

static int list_small_directories(void *arg) {
    create("file", "");
    CHECK_EQ(count_entries("."), 1);
    CHECK_GE(count_entries("/proc/self/ns"), 4); /* which marks no end itself */
    return lists;
}

PLAIN_TEST(a_small_directory_takes_one_call_of_the_provider) {
    CHECK_EQ(edo_run(list_small_directories, NULL, &(edo_options){.wrap_providers = count_lists}),
             2);
}

TEST(locks_are_those_that_other_programs_take_with_flock, .workers = 1) {
    EDO_AUTO(edo_file) file = opened("lock", O_RDONLY | O_CREAT);
    int theirs = open("lock", O_RDONLY | O_CLOEXEC);
    CHECK_OK(flock(theirs, LOCK_SH));
    CHECK_EQ(edo_file_try_lock(file, EDO_LOCK_EXCLUSIVE), -EAGAIN);
    CHECK_OK(edo_file_try_lock(file, EDO_LOCK_SHARED));
    CHECK_EQ(flock(theirs, LOCK_EX | LOCK_NB), -1);
    close(theirs);
}

TEST(a_file_that_does_not_know_its_size_is_read_to_its_end_or_the_limit, .workers = 1) {
    char *data = NULL;
    size_t size = 0;
    CHECK_OK(edo_fs_read(&data, &size, "/proc/self/smaps", 64 << 20));
    CHECK_GE(size, 2 * PAGE);
    CHECK(strlen(data) == size && data[size - 1] == '\n');
    free(data);
    CHECK_EQ(edo_fs_read(&data, &size, "/dev/zero", 1 << 20), -EFBIG);
}

TEST(a_fifo_is_neither_opened_nor_read_whole_nor_replaced, .workers = 1) {
    CHECK_OK(mkfifo("fifo", 0600));
    /* To follow a link whose access time is stale, the ring uses a thread, which could wait. */
    CHECK_OK(symlink("fifo", "link"));
    CHECK_OK(utimensat(AT_FDCWD, "link", (struct timespec[2]){0}, AT_SYMLINK_NOFOLLOW));
    edo_file *file = NULL;
    for (int creating = 0; creating <= O_CREAT; creating += O_CREAT) {
        CHECK_EQ(edo_file_open(&file, "fifo", O_RDONLY | creating, 0), -ESPIPE);
        CHECK_EQ(edo_file_open(&file, "fifo", O_WRONLY | creating, 0), -ENXIO);
        CHECK_EQ(edo_file_open(&file, "link", O_RDONLY | creating, 0), -ESPIPE);
        CHECK_EQ(edo_file_open(&file, "link", O_WRONLY | creating, 0), -ENXIO);
    }
    char *data = NULL;
    CHECK_EQ(edo_fs_read(&data, NULL, "fifo", 100), -ESPIPE);
    CHECK_EQ(edo_fs_replace("fifo", "x", 1, 0600), -EINVAL);
    CHECK(S_ISFIFO(stat_of("fifo").mode));
}

static int replace_a_strangers_file(void *arg) {
    CHECK_OK(edo_fs_replace("file", "new", 3, 0600));
    CHECK(holds("file", "new"));
    CHECK_EQ(stat_of("file").mode, S_IFREG | 0744);
    return 0;
}

PLAIN_TEST(an_owner_and_a_group_that_cannot_be_kept_pass_on_no_rights) {
    write_file("file", "old");
    if (chown("file", 12, 34) < 0) skip_test("only root can make a stranger's file");
    CHECK(chmod("file", 06774) == 0 && chmod(".", 0777) == 0);
    CHECK(setgroups(0, NULL) == 0 && setegid(56) == 0 && seteuid(78) == 0);
    CHECK_OK(edo_run(replace_a_strangers_file, NULL, &(edo_options){.workers = 1}));
    CHECK(seteuid(getuid()) == 0 && setegid(getgid()) == 0);
}

static atomic_int jobs_begun;

static int hold_a_thread(void *arg) {
    jobs_begun++;
    return sleep_forever(arg);
}

static int use_files_while_jobs_fill_their_pool(void *arg) {
    edo_task *jobs[40];
    for (size_t i = 0; i < COUNT(jobs); i++)
        CHECK_OK(edo_spawn_blocking(&jobs[i], hold_a_thread, NULL));
    while (jobs_begun < 32) CHECK_OK(edo_sleep(EDO_MS(1)));
    CHECK_OK(edo_fs_replace("file", "text", 4, 0600));
    CHECK(holds("file", "text") && count_entries(".") == 1);
    CHECK_EQ(jobs_begun, 32);
    for (size_t i = 0; i < COUNT(jobs); i++) edo_abort(jobs[i]);
    for (size_t i = 0; i < COUNT(jobs); i++) CHECK_EQ(finish(jobs[i]), -ECANCELED);
    return 0;
}

PLAIN_TEST(long_jobs_that_fill_their_pool_hold_up_no_file_call) {
    CHECK_OK(edo_run(use_files_while_jobs_fill_their_pool, NULL,
                     &(edo_options){.workers = 2, .blocking_threads = 32}));
}
