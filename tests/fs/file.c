/* Files and directories. */
#include "tests/support/fixtures.h"

static edo_file *create(const char *path, const char *text) {
    edo_file *file = NULL;
    CHECK_OK(edo_file_open(&file, path, O_RDWR | O_CREAT | O_EXCL, 0600));
    CHECK_OK(edo_file_write_all_at(file, text, strlen(text), 0));
    return file;
}

static int try_open(const char *path, int flags) {
    EDO_AUTO(edo_file) file = NULL;
    return edo_file_open(&file, path, flags, 0600);
}

static uint64_t size_of(edo_file *file) {
    uint64_t size = 0;
    CHECK_OK(edo_file_size(file, &size));
    return size;
}

static void check_holds(const char *path, const char *text) {
    EDO_AUTO(edo_file) file = NULL;
    char found[32] = {0};
    CHECK_OK(edo_file_open(&file, path, O_RDONLY, 0));
    CHECK_EQ(edo_file_read_at(file, found, sizeof found, 0), strlen(text));
    CHECK_OK(strcmp(found, text));
}

TEST(what_is_written_is_read_back) {
    EDO_AUTO(edo_file) file = create("a", "hello");
    CHECK_EQ(edo_file_write_at(file, "LLO!", 4, 2), 4);
    CHECK_OK(edo_file_sync(file));
    CHECK_OK(edo_file_sync_data(file));
    CHECK_OK(edo_file_close(file));
    check_holds("a", "heLLO!");
}

TEST(a_read_ends_with_the_file) {
    EDO_AUTO(edo_file) file = create("a", "hello");
    char text[8];
    CHECK_EQ(edo_file_read_at(file, text, sizeof text, 3), 2);
    CHECK_EQ(edo_file_read_at(file, text, sizeof text, 500), 0);
    CHECK_EQ(edo_file_read_exact_at(file, text, 6, 0), -ENODATA);
}

TEST(holes_and_regrown_space_read_as_zeros) {
    EDO_AUTO(edo_file) file = create("a", "hello");
    CHECK_OK(edo_file_truncate(file, 2));
    CHECK_EQ(size_of(file), 2);
    CHECK_EQ(edo_file_write_at(file, "!", 1, UINT64_C(5) << 30), 1);
    CHECK_EQ(size_of(file), (UINT64_C(5) << 30) + 1);
    char text[5];
    CHECK_OK(edo_file_read_exact_at(file, text, sizeof text, 0));
    CHECK_OK(memcmp(text, "he\0\0", sizeof text));
}

TEST(open_follows_its_flags) {
    CHECK_EQ(try_open("a", O_RDWR), -ENOENT);
    CHECK_EQ(try_open("none/a", O_RDWR | O_CREAT), -ENOENT);
    edo_file_unref(create("a", "old"));
    CHECK_EQ(try_open("a", O_RDWR | O_CREAT | O_EXCL), -EEXIST);
    CHECK_EQ(try_open("a/b", O_RDONLY), -ENOTDIR);
    CHECK_EQ(try_open(".", O_WRONLY), -EISDIR);
    EDO_AUTO(edo_file) reader = NULL;
    CHECK_OK(edo_file_open(&reader, "a", O_RDONLY, 0));
    CHECK_EQ(edo_file_write_at(reader, "x", 1, 0), -EBADF);
    CHECK_OK(try_open("a", O_WRONLY | O_TRUNC));
    CHECK_EQ(size_of(reader), 0);
}

TEST(rename_replaces_and_remove_spares_an_open_file) {
    EDO_AUTO(edo_file) old = create("a", "old");
    CHECK_OK(edo_fs_mkdir("d", 0700));
    edo_file_unref(create("d/b", "newer"));
    CHECK_OK(edo_fs_rename("d/b", "a"));
    CHECK_OK(edo_fs_sync_dir("d"));
    check_holds("a", "newer");
    CHECK_OK(edo_fs_remove("a"));
    CHECK_EQ(try_open("a", O_RDONLY), -ENOENT);
    CHECK_EQ(size_of(old), 3);
}

TEST(directory_calls_name_what_is_wrong) {
    CHECK_OK(edo_fs_mkdir("d", 0700));
    edo_file_unref(create("a", ""));
    CHECK_EQ(edo_fs_mkdir("d", 0700), -EEXIST);
    CHECK_EQ(edo_fs_remove("d"), -EISDIR);
    CHECK_EQ(edo_fs_remove("none"), -ENOENT);
    CHECK_EQ(edo_fs_rename("none", "b"), -ENOENT);
    CHECK_EQ(edo_fs_sync_dir("none"), -ENOENT);
    CHECK_EQ(edo_fs_sync_dir("a"), -ENOTDIR);
    char long_name[5000] = {0};
    memset(long_name, 'x', sizeof long_name - 1);
    CHECK_EQ(try_open(long_name, O_RDONLY), -ENAMETOOLONG);
}

TEST(an_aborted_call_leaves_the_disk_alone) {
    EDO_AUTO(edo_file) file = create("a", "old");
    edo_abort(edo_task_current());
    CHECK_EQ(edo_file_write_at(file, "new", 3, 0), -ECANCELED);
    CHECK_EQ(edo_fs_remove("a"), -ECANCELED);
    EDO_SHIELD();
    check_holds("a", "old");
}

static int append_until_stopped(void *file) {
    int written = 0;
    for (ssize_t rc; (rc = edo_file_write_at(file, "x", 1, (uint64_t)written)) != 1 || ++written;) {
        if (rc == -ECANCELED || rc == -EBADF) break;
        CHECK_EQ(rc, 1);
    }
    return written;
}

TEST(a_write_that_is_aborted_or_closed_midway_tells_the_truth) {
    for (int round = 0; round < 10; round++) {
        EDO_AUTO(edo_file) file = create("a", "");
        edo_task *writer = spawn(append_until_stopped, file);
        CHECK_OK(edo_sleep((edo_duration)edo_random_range(0, EDO_MS(1))));
        if (round % 2)
            edo_abort(writer);
        else
            CHECK_OK(edo_file_close(file));
        int written = finish(writer);
        EDO_AUTO(edo_file) again = NULL;
        CHECK_OK(edo_file_open(&again, "a", O_RDONLY, 0));
        CHECK_EQ(size_of(again), written);
        CHECK_OK(edo_fs_remove("a"));
    }
}

TEST(a_closed_file_gives_ebadf, .seeds = 1) {
    EDO_AUTO(edo_file) file = create("a", "x");
    CHECK_OK(edo_file_close(file));
    CHECK_EQ(edo_file_read_at(file, &(char){0}, 1, 0), -EBADF);
    CHECK_EQ(edo_file_sync(file), -EBADF);
    CHECK_EQ(edo_file_close(file), -EBADF);
}

TEST(bad_arguments_are_refused, .seeds = 1) {
    EDO_AUTO(edo_file) file = create("a", "x");
    char byte = 0;
    const ssize_t results[] = {
        edo_file_open(NULL, "a", O_RDONLY, 0),
        try_open(NULL, O_RDONLY),
        edo_file_read_at(NULL, &byte, 1, 0),
        edo_file_read_at(file, NULL, 1, 0),
        edo_file_read_at(file, &byte, 1, UINT64_MAX), /* which the ring takes for "the position" */
        edo_file_write_at(file, &byte, 1, UINT64_MAX),
        edo_file_write_at(file, &byte, 1, INT64_MAX),
        edo_file_write_all_at(file, NULL, 1, 0),
        edo_file_truncate(file, UINT64_MAX),
        edo_file_size(file, NULL),
        edo_file_sync(NULL),
        edo_file_close(NULL),
        edo_fs_rename("a", NULL),
        edo_fs_remove(NULL),
        edo_fs_mkdir(NULL, 0),
        edo_fs_sync_dir(NULL),
    };
    for (size_t i = 0; i < COUNT(results); i++) CHECK_EQ(results[i], -EINVAL);
    check_holds("a", "x");
}

static int count_turns(void *turns) {
    while (edo_yield() == 0) ++*(int *)turns;
    return 0;
}

static int use_a_file(void *turns) {
    EDO_AUTO(edo_file) file = NULL;
    char found[4] = "";
    CHECK_OK(edo_file_open(&file, "file", O_RDWR | O_CREAT, 0600));
    CHECK_OK(edo_yield());
    int before = *(int *)turns;
    CHECK_OK(edo_file_write_all_at(file, "abc", 3, 0));
    CHECK_OK(edo_file_sync_data(file));
    CHECK_EQ(edo_file_readv_at(file, &(struct iovec){found, 4}, 1, 1), 2);
    CHECK(strcmp(found, "bc") == 0);
    CHECK_EQ(*(int *)turns, before);

    EDO_AUTO(edo_file) unwritable = NULL;
    CHECK_OK(edo_file_open(&unwritable, "file", O_RDONLY, 0));
    CHECK_EQ(edo_file_write_at(unwritable, "x", 1, 0), -EBADF);
    return 0;
}

TEST(a_task_with_inline_files_keeps_its_worker, .workers = 1, .seeds = 2) {
    int turns = 0;
    edo_task *other = spawn(count_turns, &turns);
    edo_task *task = NULL;
    CHECK_OK(edo_spawn(&task, use_a_file, &turns, &(edo_spawn_options){.inline_files = true}));
    CHECK_OK(finish(task));
    CHECK_OK(edo_abort_and_join(other));
    edo_task_unref(other);
}
