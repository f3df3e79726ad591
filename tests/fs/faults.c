/* The storage calls under the simulator's faults, crashes and node-local variables. */
#include "tests/fs/support.h"

static edo_node *start(edo_node_options options) {
    edo_node *node = NULL;
    options.name = "node";
    CHECK_OK(edo_sim_node_start(&node, &options));
    return node;
}

static int run_on(edo_node *node, edo_fn fn, void *arg) {
    edo_task *task = NULL;
    CHECK_OK(edo_sim_spawn_on(node, &task, fn, arg, NULL));
    return finish(task);
}

static void inject(edo_fault_kind kind, edo_fault_moment moment) {
    CHECK_OK(edo_sim_inject(&(edo_fault){.kind = kind, .moment = moment, .size = 3}));
}

/* ---- Replacing through power cuts ---- */

enum { WRITERS = 2, VERSIONS = 40, MODE = 0664 };

/* A version's number fills it, and decides its size. */
struct version {
    uint32_t words[1500];
};

static size_t size_of_version(uint32_t number) {
    return (1 + number * 577 % 1500) * sizeof number;
}

static struct {
    int (*replace)(const void *data, size_t size);
    _Atomic uint32_t begun, ticks;
    /* When each began and succeeded, in ticks. */
    uint32_t began_at[VERSIONS + 1], succeeded_at[VERSIONS + 1];
} history;

static int replace_state(const void *data, size_t size) {
    return edo_fs_replace("state", data, size, 0600);
}

/* Or 0 once all have begun. */
static uint32_t next_version(void) {
    uint32_t last = history.begun;
    while (last < VERSIONS && !atomic_compare_exchange_strong(&history.begun, &last, last + 1)) {
    }
    return last < VERSIONS ? last + 1 : 0;
}

static int write_versions(void *arg) {
    struct version version;
    for (uint32_t number; (number = next_version());) {
        for (size_t i = 0; i < COUNT(version.words); i++) version.words[i] = number;
        history.began_at[number] = ++history.ticks;
        if (history.replace(&version, size_of_version(number)) == 0)
            history.succeeded_at[number] = ++history.ticks;
    }
    return 0;
}

static int check_mode(void *arg) {
    edo_stat status;
    if (edo_fs_stat("state", &status) == 0)
        EDO_ALWAYS(status.mode == (S_IFREG | MODE), "the permissions are kept");
    return 0;
}

static int set_mode(void *arg) {
    EDO_AUTO(edo_file) file = opened("state", O_RDONLY);
    CHECK_OK(edo_file_chmod(file, MODE));
    return edo_file_sync(file);
}

static void check_state(edo_node *node) {
    struct version version = {0};
    ssize_t size = edo_sim_get_file(node, "state", &version, sizeof version);
    uint32_t number = version.words[0];
    EDO_ALWAYS(number <= history.begun && size == (ssize_t)size_of_version(number) &&
                   memcmp(version.words, version.words + 1, (size_t)size - sizeof number) == 0,
               "the file is one whole version");
    for (uint32_t other = 1; other <= history.begun; other++) {
        bool came_after = number == 0 || (history.succeeded_at[number] &&
                                          history.began_at[other] > history.succeeded_at[number]);
        EDO_ALWAYS(!(came_after && history.succeeded_at[other]), "no success is undone");
    }
    EDO_SOMETIMES(number > 0 && !history.succeeded_at[number], "an interrupted replace survives");
}

static int replace_through_power_cuts(void *arg) {
    edo_sim_stop_faults();
    edo_node *node = start((edo_node_options){.main = sleep_forever, .may_fail = true});
    CHECK_OK(edo_sim_put_file(node, "state", &(uint32_t){0}, size_of_version(0)));
    CHECK_OK(run_on(node, set_mode, NULL));
    edo_sim_start_faults();
    while (history.begun < VERSIONS) {
        for (int i = 0; i < WRITERS; i++)
            CHECK_OK(edo_sim_spawn_on(node, NULL, write_versions, NULL, NULL));
        CHECK_OK(edo_sleep((edo_duration)edo_random_range(0, EDO_MS(40))));
        edo_sim_power_off(node);
        check_state(node);
        edo_sim_restart(node);
        if (history.replace == replace_state) CHECK_OK(run_on(node, check_mode, NULL));
    }
    return 0;
}

PLAIN_TEST(a_replaced_file_is_whole_and_recent_after_every_power_cut) {
    history.replace = replace_state;
    expect_pass(replace_through_power_cuts, NULL,
                (edo_sim_options){.seeds = SLOW ? 10 : 100, .faults = EDO_FAULT_DISK});
}

static bool syncs_the_file;

static int replace_with_one_sync(const void *data, size_t size) {
    char name[16];
    (void)snprintf(name, sizeof name, "%u", *(const uint32_t *)data);
    EDO_AUTO(edo_file) file = opened(name, O_WRONLY | O_CREAT);
    CHECK_OK(edo_file_write_all_at(file, data, size, 0));
    if (syncs_the_file) CHECK_OK(edo_file_sync(file));
    CHECK_OK(edo_fs_rename(name, "state"));
    return syncs_the_file ? 0 : edo_fs_sync_dir(".");
}

PLAIN_TEST(the_same_sweep_catches_a_replace_that_lacks_either_sync) {
    edo_sim_options options = {.seeds = 20};
    history.replace = replace_with_one_sync;
    expect_failure(replace_through_power_cuts, NULL, options, EDO_SIM_CHECK, "one whole version");
    syncs_the_file = true;
    expect_failure(replace_through_power_cuts, NULL, options, EDO_SIM_CHECK,
                   "no success is undone");
}

/* ---- Single faults ---- */

TEST(a_replace_that_fails_at_any_step_leaves_no_litter, .seeds = 2) {
    static const edo_fault_moment moments[] = {EDO_AT_OPEN,     EDO_AT_CREATE, EDO_AT_WRITE,
                                               EDO_AT_TRUNCATE, EDO_AT_SYNC,   EDO_AT_RENAME,
                                               EDO_AT_SYNC_DIR};
    create("state", "old");
    CHECK_OK(edo_fs_chmod("state", MODE)); /* so that the chmod is one of the steps */
    for (const edo_fault_moment *at = moments; at < moments + COUNT(moments); at++) {
        inject(*at == EDO_AT_SYNC ? EDO_INJECT_FAILED_SYNC : EDO_INJECT_DISK_ERROR, *at);
        CHECK_EQ(replace_state("new", 3), -EIO);
        CHECK(holds("state", *at == EDO_AT_SYNC_DIR ? "new" : "old"));
        CHECK_EQ(count_entries("."), 1);
    }
}

#define CHECK_STRUCK(kind, moment, call, error) \
    do {                                        \
        inject(EDO_INJECT_##kind, moment);      \
        CHECK_EQ(call, error);                  \
        CHECK_GE(call, 0);                      \
    } while (0)

TEST(each_call_meets_a_fault_at_its_moment_and_works_the_next_time, .seeds = 2) {
    EDO_AUTO(edo_file) file = opened("file", O_RDWR | O_CREAT);
    EDO_AUTO(edo_dir) dir = NULL;
    CHECK_OK(edo_fs_mkdir("directory", 0700));
    CHECK_OK(edo_dir_open(&dir, "."));
    char text[8] = "";
    const struct iovec parts[] = {{text, 1}, {text, 2}};
    edo_stat status;
    edo_dir_entry entry;
    CHECK_STRUCK(DISK_FULL, EDO_AT_CREATE, edo_fs_link("file", "hard"), -ENOSPC);
    CHECK_STRUCK(DISK_FULL, EDO_AT_CREATE, edo_fs_symlink("file", "soft"), -ENOSPC);
    CHECK_STRUCK(DISK_FULL, EDO_AT_WRITE, edo_file_allocate(file, 0, 10), -ENOSPC);
    CHECK_STRUCK(DISK_FULL, EDO_AT_WRITE, edo_file_writev_at(file, parts, 2, 0), -ENOSPC);
    CHECK_STRUCK(DISK_ERROR, EDO_AT_READ, edo_file_readv_at(file, parts, 2, 0), -EIO);
    CHECK_STRUCK(DISK_ERROR, EDO_AT_READ, edo_dir_next(dir, &entry), -EIO);
    CHECK_STRUCK(DISK_ERROR, EDO_AT_OPEN, edo_fs_stat("file", &status), -EIO);
    CHECK_STRUCK(DISK_ERROR, EDO_AT_OPEN, edo_file_stat(file, &status), -EIO);
    CHECK_STRUCK(DISK_ERROR, EDO_AT_OPEN, edo_fs_readlink("soft", text, sizeof text), -EIO);
    CHECK_STRUCK(DISK_ERROR, EDO_AT_OPEN, edo_file_lock(file, EDO_LOCK_SHARED), -EIO);
    CHECK_STRUCK(DISK_ERROR, EDO_AT_TRUNCATE, edo_file_chown(file, 1, 1), -EIO);
    CHECK_STRUCK(DISK_ERROR, EDO_AT_REMOVE, edo_fs_rmdir("directory"), -EIO);
}

TEST(a_vectored_write_goes_on_from_the_middle_of_a_part, .seeds = 2) {
    EDO_AUTO(edo_file) file = opened("file", O_RDWR | O_CREAT);
    char text[] = "ghcdefab";
    inject(EDO_INJECT_DISK_SHORT_WRITE, EDO_AT_WRITE);
    const struct iovec parts[] = {{text + 6, 2}, {text + 2, 4}, {text, 2}};
    CHECK_OK(edo_file_writev_all_at(file, parts, COUNT(parts), 0));
    CHECK(holds("file", "abcdefgh") && edo_sim_fault_count(EDO_INJECT_DISK_SHORT_WRITE) == 1);
}

/* ---- Crashes ---- */

static int hold_lock(void *locked) {
    EDO_AUTO(edo_file) file = opened("lock", O_RDONLY | O_CREAT);
    EDO_AUTO(edo_dir) dir = NULL;
    CHECK_OK(edo_file_try_lock(file, EDO_LOCK_EXCLUSIVE));
    ++*(int *)locked;
    CHECK_OK(edo_dir_open(&dir, "."));
    while (edo_dir_next(dir, &(edo_dir_entry){0}) >= 0) edo_sleep(EDO_MS(1));
    return 0;
}

TEST(a_crash_releases_the_nodes_locks, .seeds = 4) {
    static int locked;
    edo_node *node = start((edo_node_options){.main = hold_lock, .arg = &locked});
    for (int boots = 1; boots <= 6; boots++) {
        edo_sim_restart(node);
        while (locked < boots) CHECK_OK(edo_sleep(EDO_US(300)));
        (boots % 2 ? edo_sim_kill : edo_sim_power_off)(node);
    }
}

enum { CAPACITY = 64, MOST_NAMES = 256 };

static const char *some_path(void) {
    static const char *const paths[] = {"a",   "b",   "c",     "a/a",  "a/b",
                                        "b/a", "b/b", "a/a/a", "b/a/a"};
    return paths[edo_random_range(0, COUNT(paths))];
}

static void change_content(uint64_t kind) {
    static char bytes[2 * PAGE];
    EDO_AUTO(edo_file) file = NULL;
    if (edo_file_open(&file, some_path(), O_WRONLY | O_CREAT, 0600) < 0) return;
    uint64_t offset = edo_random_range(0, 8 * PAGE);
    uint64_t size = edo_random_range(1, sizeof bytes);
    if (kind == 0) edo_file_write_at(file, bytes, size, offset);
    if (kind == 1) edo_file_allocate(file, offset, size);
    if (kind == 2) edo_file_truncate(file, offset);
    if (edo_random_bool(0.3)) CHECK_OK(edo_file_sync(file));
}

static int change_at_random(void *arg) {
    for (int i = 0; i < 60; i++) {
        const char *path = some_path();
        uint64_t kind = edo_random_range(0, 16);
        if (kind < 3) change_content(kind);
        if (kind == 3) edo_fs_symlink(some_path(), path);
        if (kind == 4 && edo_random_bool(0.3)) edo_fs_sync_dir(edo_random_bool(0.5) ? "." : path);
        if (kind / 2 == 3) edo_fs_mkdir(path, 0700);
        if (kind / 2 == 4) edo_fs_link(some_path(), path);
        if (kind / 2 == 5) edo_fs_rename(some_path(), path);
        if (kind >= 12 && edo_fs_remove(path) == -EISDIR) edo_fs_rmdir(path);
    }
    return 0;
}

struct inventory {
    edo_stat files[MOST_NAMES]; /* one for each name */
    size_t count;
};

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the test's directories. */
static void collect_files(const char *path, struct inventory *inventory) {
    EDO_AUTO(edo_dir) dir = NULL;
    CHECK_OK(edo_dir_open(&dir, path));
    unsigned subdirectories = 0;
    for (edo_dir_entry entry; edo_dir_next(dir, &entry) == 1;) {
        char below[128];
        CHECK_LE(snprintf(below, sizeof below, "%s/%s", path, entry.name), sizeof below - 1);
        CHECK_LE(inventory->count, MOST_NAMES - 1);
        subdirectories += S_ISDIR(entry.type);
        if (S_ISDIR(entry.type))
            collect_files(below, inventory);
        else
            inventory->files[inventory->count++] = stat_of(below);
    }
    CHECK_EQ(stat_of(path).links, 2 + subdirectories);
}

static int check_like_fsck(void *arg) {
    static struct inventory inventory;
    inventory.count = 0;
    collect_files(".", &inventory);
    uint64_t room = CAPACITY * PAGE;
    for (size_t i = 0; i < inventory.count; i++) {
        unsigned names = 0;
        for (size_t j = 0; j < inventory.count; j++) {
            if (inventory.files[j].inode == inventory.files[i].inode && names++ == 0 && j == i)
                room -= inventory.files[i].allocated;
        }
        CHECK_EQ(inventory.files[i].links, names);
        CHECK_LE(inventory.files[i].allocated, inventory.files[i].size + PAGE - 1);
    }
    EDO_AUTO(edo_file) rest = opened(".", O_WRONLY | O_TMPFILE);
    CHECK_EQ(edo_file_allocate(rest, 0, room + 1), -ENOSPC);
    return room > 0 ? edo_file_allocate(rest, 0, room) : 0;
}

TEST(link_counts_and_free_room_add_up_before_and_after_power_cuts, .seeds = 40) {
    edo_node *node = start((edo_node_options){
        .main = sleep_forever, .may_fail = true, .disk_capacity = CAPACITY * PAGE});
    for (int i = 0; i < 8; i++) {
        CHECK_OK(run_on(node, change_at_random, NULL));
        CHECK_OK(run_on(node, check_like_fsck, NULL));
        edo_sim_power_off(node);
        edo_sim_restart(node);
        CHECK_OK(run_on(node, check_like_fsck, NULL));
    }
}

/* ---- Node-local variables, and order ---- */

static EDO_NODE_LOCAL struct {
    char path[8], first[4], second[4], target[8];
    struct iovec parts[2];
    edo_stat status;
} local;

static int use_local_variables(void *letter) {
    memset(local.path, *(char *)letter, 3);
    memset(local.first, *(char *)letter, 3);
    local.parts[0] = (struct iovec){local.first, 3};
    local.parts[1] = (struct iovec){local.path, 1};
    EDO_AUTO(edo_file) file = opened(local.path, O_RDWR | O_CREAT);
    CHECK_EQ(edo_file_writev_at(file, local.parts, 2, 0), 4);
    local.parts[0].iov_base = local.second;
    CHECK_EQ(edo_file_readv_at(file, local.parts, 2, 1), 3);
    CHECK_OK(edo_fs_symlink(local.path, "link"));
    CHECK_OK(edo_fs_stat("link", &local.status));
    CHECK_EQ(edo_fs_readlink("link", local.target, sizeof local.target), 3);
    CHECK(local.status.size == 4 && !strcmp(local.target, local.path));
    return strcmp(local.second, local.path);
}

TEST(parts_paths_and_results_may_be_node_local, .seeds = 10) {
    edo_node *node = start((edo_node_options){.main = use_local_variables, .arg = (void *)"a"});
    CHECK_OK(use_local_variables((void *)"b"));
    CHECK_OK(edo_sim_node_wait(node, NULL));
}

TEST(listings_come_in_every_order, .seeds = 2) {
    create("0", "");
    create("1", "");
    create("2", "");
    unsigned seen = 0;
    for (int i = 0; i < 100; i++) {
        EDO_AUTO(edo_dir) dir = NULL;
        edo_dir_entry first;
        edo_dir_entry second;
        CHECK_OK(edo_dir_open(&dir, "."));
        CHECK(edo_dir_next(dir, &first) == 1 && edo_dir_next(dir, &second) == 1);
        seen |= 1U << (3 * (*first.name - '0') + *second.name - '0');
    }
    CHECK_EQ(__builtin_popcount(seen), 6);
}
