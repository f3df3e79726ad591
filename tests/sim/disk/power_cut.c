/* What a power cut leaves. Most tests list every outcome that the model allows for some history,
 * and fail if another occurs or if one of them never does. */
#include "tests/sim/world.h"

#include <stdio.h>

enum { CUTS = 600, MOST_OUTCOMES = 16 };

static edo_node *node;
static unsigned tally[MOST_OUTCOMES];

/* The outcomes have a blank on each side, as in " ab ba ". */
static size_t position_among(const char *outcomes, const char *outcome) {
    char word[64];
    (void)snprintf(word, sizeof word, " %s ", outcome);
    CHECK_HAS(outcomes, word);
    size_t position = 0;
    for (const char *at = strstr(outcomes, word); at > outcomes; at--) position += at[-1] == ' ';
    return position;
}

/* Plays history on a fresh disk and cuts the power, again and again. Counts into tally. */
static void check_outcomes(void (*history)(void), const char *(*look)(void), const char *outcomes) {
    for (int i = 0; i < CUTS; i++) {
        history();
        edo_sim_power_off(node);
        size_t position = position_among(outcomes, look());
        CHECK_LE(position, MOST_OUTCOMES - 1);
        tally[position]++;
        edo_sim_restart(node);
        edo_sim_power_off(node);
        CHECK_EQ(position_among(outcomes, look()), position); /* what survived once is durable */
        CHECK_OK(edo_sim_wipe(node));
        edo_sim_restart(node);
    }
    size_t position = 0;
    for (const char *at = outcomes; at[1]; at = strchr(at + 1, ' ')) {
        if (tally[position++] == 0) CHECK_LACKS(outcomes, at); /* it starts with the missing one */
    }
}

#define OUTCOMES(...) OUTCOMES_ON(start_node, __VA_ARGS__)
#define ORDERED_OUTCOMES(...) OUTCOMES_ON(start_node_with_ordered_names, __VA_ARGS__)
#define OUTCOMES_ON(start, name, look, outcomes)                \
    static void name##_history(void);                           \
    TEST(name, .seeds = 1) {                                    \
        node = start("node");                                   \
        check_outcomes(name##_history, look, " " outcomes " "); \
    }                                                           \
    static void name##_history(void)

/* ---- Data and size ---- */

/* Opens a durable file with so many sectors of 'o'. */
static edo_file *old_file(size_t sectors, int flags) {
    static char bytes[2 * PAGE];
    memset(bytes, 'o', sizeof bytes);
    CHECK_OK(edo_sim_put_file(node, "data", bytes, sectors * SECTOR));
    return must_open(node, "data", O_RDWR | flags);
}

static const char *data(void) {
    const char *sectors = sectors_of(node, "data");
    return *sectors ? sectors : "empty";
}

OUTCOMES(a_sync_keeps_data_and_size, data, "oaa") {
    EDO_AUTO(edo_file) file = old_file(2, 0);
    write_sectors(file, 'a', 1, 2);
    CHECK_OK(edo_random_bool(0.5) ? edo_file_sync(file) : edo_file_sync_data(file));
}

OUTCOMES(a_sync_covers_what_other_handles_and_earlier_boots_wrote, data, "aa") {
    EDO_AUTO(edo_file) file = old_file(1, 0);
    write_sectors(file, 'a', 0, 2);
    kill_and_boot(node);
    EDO_AUTO(edo_file) other = must_open(node, "data", O_RDONLY);
    CHECK_OK(edo_file_sync(other));
}

OUTCOMES(a_synchronous_write_keeps_itself_and_no_other, data, "obb abb") {
    EDO_AUTO(edo_file) plain = old_file(2, 0);
    EDO_AUTO(edo_file) file = old_file(2, edo_random_bool(0.5) ? O_SYNC : O_DSYNC);
    write_sectors(plain, 'a', 0, 1);
    write_sectors(file, 'b', 1, 2);
}

OUTCOMES(each_sector_survives_on_its_own, data, "ooo ooa oao oaa aoo aoa aao aaa") {
    EDO_AUTO(edo_file) file = old_file(3, 0);
    write_sectors(file, 'a', 0, 3);
}

OUTCOMES(a_sector_may_hold_any_version_since_the_sync, data, "b c d e") {
    EDO_AUTO(edo_file) file = old_file(1, 0);
    for (const char *letter = "abcde"; *letter; letter++) {
        write_sectors(file, *letter, 0, 1);
        if (*letter == 'b') CHECK_OK(edo_file_sync(file));
    }
}

OUTCOMES(an_append_may_leave_any_size_it_had_and_zeros_or_stale_bytes, data,
         "o o0 o? oa o00 o?? o0b o?b oa0 oa? oab") {
    EDO_AUTO(edo_file) file = old_file(1, 0);
    write_sectors(file, 'a', 1, 1);
    write_sectors(file, 'b', 2, 1);
}

OUTCOMES(a_hole_never_holds_stale_bytes, data, "o o00 o0? o0a") {
    EDO_AUTO(edo_file) file = old_file(1, 0);
    write_sectors(file, 'a', 2, 1);
}

OUTCOMES(room_that_was_allocated_never_holds_stale_bytes, data, "empty 0 a") {
    EDO_AUTO(edo_file) file = old_file(0, 0);
    CHECK_OK(edo_file_allocate(file, 0, SECTOR));
    write_sectors(file, 'a', 0, 1);
}

OUTCOMES(a_truncation_may_be_lost, data, "ooo o") {
    EDO_AUTO(edo_file) file = old_file(3, 0);
    CHECK_OK(edo_file_truncate(file, SECTOR));
}

OUTCOMES(what_a_synced_truncation_cut_off_never_comes_back, data, "o o00") {
    EDO_AUTO(edo_file) file = old_file(3, 0);
    CHECK_OK(edo_file_truncate(file, SECTOR));
    CHECK_OK(edo_file_sync_data(file));
    CHECK_OK(edo_file_truncate(file, 3 * SECTOR));
}

OUTCOMES(rewriting_a_file_in_place_may_leave_it_empty, data, "o empty 0 ? a") {
    EDO_AUTO(edo_file) file = old_file(1, O_TRUNC);
    write_sectors(file, 'a', 0, 1);
}

OUTCOMES(closing_waiting_a_kill_and_other_syncs_make_no_data_durable, data, "o a") {
    EDO_AUTO(edo_file) file = old_file(1, 0);
    write_sectors(file, 'a', 0, 1);
    CHECK_OK(edo_file_close(file));
    create_synced(node, "other", "x");
    CHECK_OK(sync_dir_on(node, "."));
    CHECK_OK(edo_sleep(EDO_SEC(60)));
    edo_sim_kill(node);
}

static int sync_file(void *file) {
    return edo_file_sync(file);
}

/* The sync has begun, and takes at least another 0.9 ms. */
static edo_task *start_sync(edo_file *file) {
    edo_task *task = NULL;
    CHECK_OK(edo_spawn(&task, sync_file, file, NULL));
    CHECK_OK(edo_sleep(EDO_US(10)));
    return task;
}

OUTCOMES(a_sync_covers_only_what_came_before_it, data, "a b a0 b0 a? b? ab bb") {
    EDO_AUTO(edo_file) file = old_file(0, 0);
    write_sectors(file, 'a', 0, 1);
    edo_task *sync = start_sync(file);
    write_sectors(file, 'b', 0, 2);
    CHECK_OK(result_of(sync));
}

OUTCOMES(a_sync_that_has_not_returned_promises_nothing, data, "oo oa ao aa") {
    EDO_AUTO(edo_file) file = old_file(2, 0);
    write_sectors(file, 'a', 0, 2);
    edo_task *sync = start_sync(file);
    edo_sim_power_off(node);
    CHECK_EQ(result_of(sync), -EBADF);
}

/* ---- Names ---- */

static const char *first_bytes(const char *one, const char *other) {
    static char text[3];
    text[0] = first_byte(node, one);
    text[1] = first_byte(node, other);
    return text;
}

static const char *a_and_b(void) {
    return first_bytes("a", "b");
}

static const char *a_and_one_below(void) {
    return first_bytes("a", "dir/b");
}

OUTCOMES(each_new_name_may_be_lost_though_its_file_was_synced, a_and_b, "-- 1- -2 12") {
    create_synced(node, "a", "1");
    create_synced(node, "b", "2");
}

OUTCOMES(each_removal_may_be_lost, a_and_b, "12 -2 1- --") {
    put_text(node, "a", "1");
    put_text(node, "b", "2");
    CHECK_OK(remove_on(node, "a"));
    CHECK_OK(remove_on(node, "b"));
}

OUTCOMES(a_directorys_sync_keeps_the_changes_before_it, a_and_b, "-2 32") {
    put_text(node, "a", "1");
    CHECK_OK(remove_on(node, "a"));
    create_synced(node, "c", "2");
    CHECK_OK(rename_on(node, "c", "b"));
    CHECK_OK(sync_dir_on(node, "."));
    create_synced(node, "a", "3");
}

OUTCOMES(a_rename_is_atomic_and_may_be_lost, a_and_b, "12 -1") {
    put_text(node, "a", "1");
    put_text(node, "b", "2");
    CHECK_OK(rename_on(node, "a", "b"));
}

OUTCOMES(removing_the_target_before_a_rename_may_leave_none, a_and_b, "12 1- -1") {
    put_text(node, "a", "1");
    put_text(node, "b", "2");
    CHECK_OK(remove_on(node, "b"));
    CHECK_OK(rename_on(node, "a", "b"));
}

OUTCOMES(a_file_that_is_renamed_into_place_unsynced_may_be_empty, data, "empty 0 ? a") {
    put_text(node, "data", "old");
    EDO_AUTO(edo_file) file = must_open(node, "new", O_WRONLY | O_CREAT);
    write_sectors(file, 'a', 0, 1);
    CHECK_OK(rename_on(node, "new", "data"));
    CHECK_OK(sync_dir_on(node, "."));
}

OUTCOMES(a_rotated_file_is_never_lost_to_its_successor, a_and_b, "1- -1 21") {
    put_text(node, "a", "1");
    CHECK_OK(rename_on(node, "a", "b"));
    create_synced(node, "a", "2");
}

static void rename_across_directories(void) {
    put_text(node, "a", "1");
    put_text(node, "dir/b", "2");
    CHECK_OK(rename_on(node, "a", "dir/b"));
}

OUTCOMES(one_sync_does_not_keep_a_rename_across_directories, a_and_one_below, "12 -1") {
    rename_across_directories();
    CHECK_OK(sync_dir_on(node, edo_random_bool(0.5) ? "." : "dir"));
}

OUTCOMES(both_syncs_keep_a_rename_across_directories, a_and_one_below, "-1") {
    rename_across_directories();
    CHECK_OK(sync_dir_on(node, "."));
    CHECK_OK(sync_dir_on(node, "dir"));
}

OUTCOMES(a_new_directory_may_be_lost_with_all_that_was_synced_in_it, a_and_one_below, "-- -2") {
    CHECK_OK(mkdir_on(node, "dir"));
    create_synced(node, "dir/b", "2");
    CHECK_OK(sync_dir_on(node, "dir"));
}

OUTCOMES(a_sync_of_the_parent_keeps_a_directory_but_not_its_names, a_and_one_below, "-- -2") {
    CHECK_OK(mkdir_on(node, "dir"));
    create_synced(node, "dir/b", "2");
    CHECK_OK(sync_dir_on(node, "."));
    cut_power_and_boot(node);
    CHECK_EQ(mkdir_on(node, "dir"), -EEXIST);
}

static int link_a_to(void *path) {
    return edo_fs_link("a", path);
}

static int point_b_to(void *target) {
    return edo_fs_symlink(target, "b");
}

static int remove_directory(void *path) {
    return edo_fs_rmdir(path);
}

OUTCOMES(a_link_and_a_removal_are_no_rename, a_and_b, "1- 11 -1 --") {
    put_text(node, "a", "1");
    CHECK_OK(run_on(node, link_a_to, (void *)"b"));
    CHECK_OK(remove_on(node, "a"));
}

OUTCOMES(a_symbolic_link_is_whole_or_lost, a_and_b, "1- 11") {
    put_text(node, "a", "1");
    CHECK_OK(run_on(node, point_b_to, (void *)"a"));
}

OUTCOMES(a_directorys_sync_keeps_both_kinds_of_link, a_and_b, "-1") {
    put_text(node, "a", "1");
    CHECK_OK(run_on(node, link_a_to, (void *)"c"));
    CHECK_OK(run_on(node, point_b_to, (void *)"c"));
    CHECK_OK(remove_on(node, "a"));
    CHECK_OK(sync_dir_on(node, "."));
}

OUTCOMES(a_removed_directory_takes_no_file_along_that_had_left_it, a_and_one_below, "-2 2-") {
    put_text(node, "dir/b", "2");
    CHECK_OK(rename_on(node, "dir/b", "a"));
    CHECK_OK(run_on(node, remove_directory, (void *)"dir"));
}

TEST(the_oldest_of_thousands_of_changes_reach_the_disk_unasked, .seeds = 4) {
    node = start_node("node");
    create_synced(node, "a", "1");
    for (int i = 0; i < 2048; i++) {
        CHECK_OK(rename_on(node, "a", "b"));
        CHECK_OK(rename_on(node, "b", "a"));
    }
    cut_power_and_boot(node);
    position_among(" 1- -1 ", a_and_b());
}

/* Otherwise each removed file would stay in memory, since a power cut could bring it back. */
TEST(the_oldest_removals_of_many_megabytes_reach_the_disk_unasked_and_no_other_change, .seeds = 1) {
    static char megabyte[1 << 20];
    static const char *const names[] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};
    node = start_node("node");
    bool newest_came_back = false, older_name_lost = false;
    while (!newest_came_back || !older_name_lost) {
        CHECK_LE(edo_sim_node_boots(node), 60);
        for (size_t i = 0; i < COUNT(names); i++)
            CHECK_OK(edo_sim_put_file(node, names[i], megabyte, sizeof megabyte));
        create_synced(node, "a", "1");
        CHECK_OK(rename_on(node, "0", "moved"));
        CHECK_OK(rename_on(node, "1", "moved"));
        CHECK_OK(remove_on(node, "moved"));
        for (size_t i = 2; i < COUNT(names); i++) CHECK_OK(remove_on(node, names[i]));
        edo_sim_power_off(node);
        CHECK(first_byte(node, "0") == '-' && first_byte(node, "1") == '-');
        CHECK(first_byte(node, "moved") == '-');
        ssize_t size = edo_sim_get_file(node, "9", NULL, 0);
        CHECK(size == -ENOENT || size == sizeof megabyte);
        newest_came_back |= size > 0;
        older_name_lost |= first_byte(node, "a") == '-';
        CHECK_OK(edo_sim_wipe(node));
        edo_sim_restart(node);
    }
}

/* ---- Attributes ---- */

/* As "size in pages/pages taken/permissions". */
static const char *attributes(void) {
    static char text[64];
    edo_sim_restart(node);
    EDO_AUTO(edo_file) file = must_open(node, "data", O_RDONLY);
    edo_stat status;
    CHECK_OK(edo_file_stat(file, &status));
    edo_sim_kill(node);
    (void)snprintf(text, sizeof text, "%d/%d/%o", (int)(status.size / PAGE),
                   (int)(status.allocated / PAGE), status.mode & ALLPERMS);
    return text;
}

OUTCOMES(an_allocation_may_be_lost, attributes, "1/1/644 3/3/644") {
    EDO_AUTO(edo_file) file = old_file(8, 0);
    CHECK_OK(edo_file_allocate(file, 0, 3 * PAGE));
}

OUTCOMES(a_sync_keeps_an_allocation_and_a_lost_truncation_does_not_release_it, attributes,
         "3/3/644 1/1/644") {
    EDO_AUTO(edo_file) file = old_file(8, 0);
    CHECK_OK(edo_file_allocate(file, 0, 3 * PAGE));
    CHECK_OK(edo_file_sync_data(file));
    CHECK_OK(edo_file_truncate(file, PAGE));
}

OUTCOMES(only_a_full_sync_keeps_permissions, attributes, "0/0/640 0/0/600") {
    EDO_AUTO(edo_file) file = old_file(0, 0);
    CHECK_OK(edo_file_chmod(file, 0640));
    CHECK_OK(edo_file_sync(file));
    CHECK_OK(edo_file_chmod(file, 0600));
    CHECK_OK(edo_file_sync_data(file));
}

/* ---- Shares ---- */

static void change_much(void) {
    EDO_AUTO(edo_file) file = old_file(16, 0);
    write_sectors(file, 'a', 0, 32);
    create_synced(node, "a", "1");
    create_synced(node, "b", "2");
}

static const char *how_much_survived(void) {
    char all[64];
    (void)snprintf(all, sizeof all, "%s%s", a_and_b(), data());
    if (strspn(all, "12a") == 2 + 32) return "everything";
    return strcmp(all, "--oooooooooooooooo") == 0 ? "nothing" : "some";
}

TEST(everything_and_nothing_each_survive_a_quarter_of_the_cuts, .seeds = 2) {
    node = start_node("node");
    check_outcomes(change_much, how_much_survived, " everything nothing some ");
    CHECK_BETWEEN(tally[0], CUTS / 6, CUTS / 3);
    CHECK_BETWEEN(tally[1], CUTS / 6, CUTS / 3);
}

/* ---- Failed syncs ---- */

static void fail_next(edo_fault_kind kind) {
    CHECK_OK(edo_sim_inject(&(edo_fault){.kind = kind, .node = "node"}));
}

/* Writes 'a' to the first sector of each of two pages, and fails to sync that. */
static edo_file *file_after_a_failed_sync(void) {
    edo_file *file = old_file(9, 0);
    write_sectors(file, 'a', 0, 1);
    write_sectors(file, 'a', 8, 1);
    fail_next(EDO_INJECT_FAILED_SYNC);
    CHECK_EQ(edo_file_sync(file), -EIO);
    return file;
}

OUTCOMES(a_failed_sync_reports_once_and_its_pages_are_lost, data, "ooooooooo") {
    EDO_AUTO(edo_file) file = file_after_a_failed_sync();
    CHECK_OK(edo_file_sync(file));
}

OUTCOMES(the_damage_of_a_failed_sync_outlasts_a_kill, data, "ooooooooo") {
    edo_file_unref(file_after_a_failed_sync());
    kill_and_boot(node);
    EDO_AUTO(edo_file) file = must_open(node, "data", O_RDWR);
    CHECK_OK(edo_file_sync(file));
}

OUTCOMES(writing_to_a_lost_page_makes_all_of_it_dirty_again_unless_it_was_evicted, data,
         "aoboooooo ooboooooo") {
    EDO_AUTO(edo_file) file = file_after_a_failed_sync();
    write_sectors(file, 'b', 2, 1);
    CHECK_OK(edo_file_sync(file));
}

OUTCOMES(a_sync_that_reports_anothers_failure_makes_nothing_durable, data, "o b") {
    EDO_AUTO(edo_file) file = old_file(1, 0);
    EDO_AUTO(edo_file) other = must_open(node, "data", O_RDWR);
    fail_next(EDO_INJECT_FAILED_SYNC);
    CHECK_EQ(edo_file_sync(file), -EIO);
    write_sectors(other, 'b', 0, 1);
    CHECK_EQ(edo_file_sync(other), -EIO);
}

OUTCOMES(a_synchronous_write_that_failed_may_leave_its_data, data, "o a") {
    static char sector[SECTOR];
    EDO_AUTO(edo_file) file = old_file(1, O_DSYNC);
    fail_next(EDO_INJECT_FAILED_SYNC);
    CHECK_EQ(edo_file_write_at(file, memset(sector, 'a', SECTOR), SECTOR, 0), -EIO);
}

OUTCOMES(a_lost_page_that_is_dirty_again_may_survive_unsynced, data,
         "ooooooooo ooooooooa oooooooob") {
    EDO_AUTO(edo_file) file = file_after_a_failed_sync();
    write_sectors(file, 'b', 8, 1);
}

OUTCOMES(an_append_that_failed_to_sync_leaves_zeros_or_stale_bytes, data, "o0000000b o???????b") {
    EDO_AUTO(edo_file) file = old_file(1, 0);
    write_sectors(file, 'a', 1, 7);
    fail_next(EDO_INJECT_FAILED_SYNC);
    CHECK_EQ(edo_file_sync_data(file), -EIO);
    write_sectors(file, 'b', 8, 1);
    CHECK_OK(edo_file_sync_data(file));
}

/* In these two, the failure used to take the data of the call that succeeded. */

OUTCOMES(a_sync_that_succeeds_is_not_undone_by_one_that_fails_meanwhile, data, "a") {
    EDO_AUTO(edo_file) file = old_file(1, 0);
    write_sectors(file, 'a', 0, 1);
    edo_task *sync = start_sync(file);
    fail_next(EDO_INJECT_FAILED_SYNC);
    CHECK_EQ(edo_file_sync(file), -EIO);
    CHECK_OK(result_of(sync));
}

static int write_a_sector(void *file) {
    write_sectors(file, 'a', 0, 1);
    return 0;
}

OUTCOMES(a_synchronous_write_is_not_undone_by_a_sync_that_fails_meanwhile, data, "a") {
    EDO_AUTO(edo_file) file = old_file(1, O_DSYNC);
    edo_task *write = NULL;
    CHECK_OK(edo_spawn(&write, write_a_sector, file, NULL));
    CHECK_OK(edo_sleep(EDO_MS(2)));
    fail_next(EDO_INJECT_FAILED_SYNC);
    CHECK_EQ(edo_file_sync(file), -EIO);
    CHECK_OK(result_of(write));
}

OUTCOMES(a_directorys_sync_can_be_retried_and_trusted, a_and_b, "1-") {
    create_synced(node, "a", "1");
    CHECK_OK(edo_sim_inject(
        &(edo_fault){.kind = EDO_INJECT_DISK_ERROR, .moment = EDO_AT_SYNC_DIR, .node = "node"}));
    CHECK_EQ(sync_dir_on(node, "."), -EIO);
    CHECK_OK(sync_dir_on(node, "."));
}

/* ---- Names in order ---- */

/* Two durable files, for remove_a and remove_b. */
static void put_a_and_b(void) {
    put_text(node, "a", "1");
    put_text(node, "dir/b", "2");
}

static void remove_a(void) {
    CHECK_OK(remove_on(node, "a"));
}

static void remove_b(void) {
    CHECK_OK(remove_on(node, "dir/b"));
}

ORDERED_OUTCOMES(ordered_changes_survive_up_to_some_point, a_and_one_below, "12 -2 -- 3-") {
    put_text(node, "c", "3");
    put_a_and_b();
    remove_a();
    remove_b();
    CHECK_OK(rename_on(node, "c", "a"));
}

ORDERED_OUTCOMES(a_directorys_sync_commits_up_to_its_last_change, a_and_one_below, "-2 --") {
    put_text(node, "other/c", "3");
    put_a_and_b();
    remove_a();
    CHECK_OK(remove_on(node, "other/c"));
    remove_b();
    CHECK_OK(sync_dir_on(node, "other"));
}

ORDERED_OUTCOMES(a_new_files_sync_commits_its_name_and_its_directorys, a_and_one_below, "12 -2") {
    put_text(node, "a", "1");
    CHECK_OK(mkdir_on(node, "dir"));
    EDO_AUTO(edo_file) file = must_open(node, "dir/b", O_WRONLY | O_CREAT);
    write_sectors(file, '2', 0, 1);
    remove_a();
    CHECK_OK(edo_random_bool(0.5) ? edo_file_sync(file) : edo_file_sync_data(file));
}

ORDERED_OUTCOMES(a_synced_append_commits_what_came_before_it, a_and_one_below, "-2 --") {
    bool synchronous = edo_random_bool(0.5);
    EDO_AUTO(edo_file) file = old_file(1, synchronous ? O_DSYNC : 0);
    put_a_and_b();
    remove_a();
    write_sectors(file, 'a', 1, 1);
    remove_b();
    if (!synchronous) CHECK_OK(edo_file_sync_data(file));
}

ORDERED_OUTCOMES(an_overwrite_commits_only_with_its_timestamp, a_and_one_below, "-2 --") {
    EDO_AUTO(edo_file) file = old_file(1, 0);
    put_a_and_b();
    remove_a();
    CHECK_OK(edo_sleep(EDO_MS(4)));
    write_sectors(file, 'a', 0, 1);
    CHECK_OK(edo_file_sync(file));
    remove_b();
    CHECK_OK(edo_sleep(EDO_MS(4)));
    write_sectors(file, 'b', 0, 1);
    CHECK_OK(edo_file_sync_data(file));
}

ORDERED_OUTCOMES(only_a_full_sync_commits_a_files_rename, a_and_b, "-1 --") {
    put_text(node, "a", "1");
    EDO_AUTO(edo_file) file = must_open(node, "a", O_RDONLY);
    CHECK_OK(rename_on(node, "a", "b"));
    CHECK_OK(edo_file_sync(file));
    CHECK_OK(rename_on(node, "b", "c"));
    CHECK_OK(edo_file_sync_data(file));
}

ORDERED_OUTCOMES(a_failed_sync_commits_nothing, a_and_b, "1- --") {
    put_text(node, "a", "1");
    remove_a();
    EDO_AUTO(edo_file) file = must_open(node, "c", O_WRONLY | O_CREAT);
    CHECK_OK(edo_sim_inject(&(edo_fault){.kind = EDO_INJECT_FAILED_SYNC, .node = "node"}));
    CHECK_EQ(edo_file_sync(file), -EIO);
}
