/* Growth in the simulated disks. */
#include "growth.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096 };

/* Repeats what follows for as many values of i as the case's size. */
#define TIMES(size) for (off_t i = 0; i < (off_t) * (size_t *)(size); i++)
#define MUST(condition) EDO_ALWAYS(condition, "a call does what the case expects")

static char data[1 << 20];

static const char *name_of(off_t i) {
    static char names[2][24];
    snprintf(names[i % 2], sizeof *names, "f%jd", (intmax_t)i);
    return names[i % 2];
}

static int make(const char *path, int flags) {
    int fd = open(path, O_RDWR | O_CREAT | flags, 0600);
    MUST(fd >= 0);
    return fd;
}

static void put(int fd, off_t page) {
    MUST(pwrite(fd, data, PAGE, page * PAGE) == PAGE);
}

/* A file with a dirty page at each multiple of the stride. */
static int filled(void *size, off_t stride) {
    int fd = make("f", 0);
    TIMES (size) put(fd, i * stride);
    return fd;
}

static void fail_to_sync(int fd) {
    MUST(edo_sim_inject(&(edo_fault){.kind = EDO_INJECT_FAILED_SYNC}) == 0 && fsync(fd) < 0);
}

static int in_parallel(void *size, edo_fn fn, void *arg) {
    edo_task **tasks = calloc(*(size_t *)size, sizeof(edo_task *));
    MUST(tasks);
    TIMES (size) MUST(edo_spawn(&tasks[i], fn, arg, NULL) == 0);
    TIMES (size) {
        MUST(edo_join(tasks[i], NULL) == 0);
        edo_task_unref(tasks[i]);
    }
    free((void *)tasks);
    return 0;
}

/* ---- Content ---- */

static int appends(void *size) {
    int fd = make("f", O_APPEND);
    TIMES (size) MUST(write(fd, data, 500) == 500 && fsync(fd) == 0);
    return 0;
}

static int overwrites(void *size) {
    int fd = filled(size, 1);
    TIMES (size) {
        put(fd, (off_t)edo_random_range(0, *(size_t *)size));
        MUST(fsync(fd) == 0);
    }
    return 0;
}

static int versions(void *size) {
    int fd = make("f", 0);
    TIMES (size) put(fd, 0);
    return 0;
}

static int synchronous_writes(void *size) {
    filled(size, 2);
    int fd = make("f", O_DSYNC);
    TIMES (size) put(fd, 2 * i + 1);
    return 0;
}

static int write_and_sync(void *fd) {
    put(*(int *)fd, (off_t)edo_task_id(edo_task_current()));
    return fsync(*(int *)fd);
}

static int concurrent_syncs(void *size) {
    return in_parallel(size, write_and_sync, &(int){make("f", 0)});
}

static int syncs_after_a_failure(void *size) {
    int fd = filled(size, 2);
    fail_to_sync(fd);
    TIMES (size) {
        put(fd, 2 * i + 1);
        MUST(fsync(fd) == 0 && pread(fd, data, 1, 2 * i * PAGE) == 1);
    }
    return 0;
}

static int failed_syncs(void *size) {
    int fd = make("f", 0);
    TIMES (size) {
        put(fd, i);
        fail_to_sync(fd);
    }
    return 0;
}

static int sparse_truncations(void *size) {
    const off_t stride = 1 << 16;
    int fd = filled(size, stride);
    TIMES (size) MUST(ftruncate(fd, ((off_t) * (size_t *)size - 1 - i) * stride * PAGE) == 0);
    return 0;
}

static int scattered_allocations(void *size) {
    int fd = make("f", 0);
    TIMES (size) {
        off_t page = 2 * ((off_t) * (size_t *)size - i);
        MUST(posix_fallocate(fd, page * PAGE, PAGE) == 0 && fsync(fd) == 0);
    }
    return 0;
}

static int growing_allocations(void *size) {
    int fd = make("f", 0);
    TIMES (size) {
        MUST(posix_fallocate(fd, 0, (i + 1) * PAGE) == 0);
        put(fd, i);
    }
    return 0;
}

static int scratch_files(void *size) {
    TIMES (size) {
        int fd = make("scratch", 0);
        MUST(write(fd, data, sizeof data) == sizeof data);
        MUST(unlink("scratch") == 0 && close(fd) == 0);
    }
    return 0;
}

static int replaced_files(void *size) {
    TIMES (size) {
        int fd = make("new", 0);
        MUST(write(fd, data, sizeof data) == sizeof data && fsync(fd) == 0);
        MUST(close(fd) == 0 && rename("new", "f") == 0);
    }
    return 0;
}

/* ---- Names ---- */

static int files(void *size) {
    TIMES (size) MUST(close(make(name_of(i), 0)) == 0);
    return 0;
}

static int directory_syncs(void *size) {
    int directory = open(".", O_RDONLY);
    MUST(mkdir("/tmp/unsynced", 0700) == 0);
    TIMES (size) MUST(close(make(name_of(i), 0)) == 0 && fsync(directory) == 0);
    return 0;
}

static int depth(void *size) {
    TIMES (size) MUST(mkdir("d", 0700) == 0 && chdir("d") == 0);
    TIMES (size) MUST(chdir("..") == 0 && rmdir("d") == 0);
    return 0;
}

static int working_directories(void *size) {
    char path[64];
    TIMES (size) {
        MUST(mkdir(name_of(i), 0700) == 0 && chdir(name_of(i)) == 0);
        MUST(getcwd(path, sizeof path) && chdir("..") == 0);
    }
    return 0;
}

static int renames(void *size) {
    make(name_of(0), 0);
    TIMES (size) MUST(rename(name_of(i), name_of(i + 1)) == 0);
    return 0;
}

static int links(void *size) {
    make("f", 0);
    TIMES (size) MUST(link("f", name_of(i)) == 0);
    TIMES (size) MUST(unlink(name_of(i)) == 0);
    return 0;
}

static size_t list(void) {
    size_t count = 0;
    DIR *directory = opendir(".");
    MUST(directory);
    while (readdir(directory)) count++;
    closedir(directory);
    return count;
}

static int long_listing(void *size) {
    return files(size) || list() != *(size_t *)size + 2;
}

static int short_listings(void *size) {
    TIMES (size) MUST(close(make(name_of(i), 0)) == 0 && list() == 3 && unlink(name_of(i)) == 0);
    return 0;
}

/* ---- Handles, locks and mappings ---- */

/* Both a lock and a failed sync concern every handle. */
static int handles(void *size) {
    int first = make("f", 0);
    TIMES (size) MUST(flock(make("f", 0), LOCK_SH) == 0);
    fail_to_sync(first);
    TIMES (size) MUST(fsync(first + 1 + (int)i) < 0 && close(first + 1 + (int)i) == 0);
    return 0;
}

static void lock(int fd, int command, short type, off_t byte) {
    MUST(fcntl(fd, command, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1}) == 0);
}

static int record_locks(void *size) {
    int fd = make("f", 0);
    TIMES (size) lock(fd, F_SETLK, F_WRLCK, 2 * i);
    TIMES (size) lock(fd, F_SETLK, F_UNLCK, 2 * i);
    return 0;
}

static int lock_owners(void *size) {
    int first = make("f", 0);
    TIMES (size) {
        int fd = make("f", 0);
        lock(fd, F_OFD_SETLK, F_RDLCK, 0);
        lock(fd, F_OFD_SETLK, F_WRLCK, i + 1);
    }
    TIMES (size) MUST(close(first + 1 + (int)i) == 0);
    return 0;
}

static int mappings(void *size) {
    int fd = make("f", 0);
    put(fd, 0);
    void **all = calloc(*(size_t *)size, sizeof *all);
    MUST(all);
    TIMES (size) MUST((all[i] = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0)) != MAP_FAILED);
    TIMES (size) MUST(munmap(all[i], PAGE) == 0);
    free((void *)all);
    return 0;
}

static int examine(void *arg) {
    return access(".", F_OK);
}

static int stalled_calls(void *size) {
    MUST(edo_sim_inject(&(edo_fault){.kind = EDO_INJECT_DISK_STALL, .duration = EDO_SEC(1)}) == 0);
    return in_parallel(size, examine, NULL);
}

/* ---- Power cuts and wipes ---- */

static edo_node *run_node(edo_fn main, void *arg) {
    edo_node *node = NULL;
    MUST(edo_sim_node_start(&node, &(edo_node_options){.name = "n", .main = main, .arg = arg}) ==
         0);
    MUST(edo_sim_node_wait(node, NULL) == 0);
    return node;
}

static int dirty_everything(void *size) {
    filled(size, 1);
    TIMES (size) {
        int fd = make(name_of(i), 0);
        put(fd, 0);
        MUST(close(fd) == 0);
    }
    return 0;
}

static int cut_with_much_dirty(void *size) {
    edo_sim_power_off(run_node(dirty_everything, size));
    return 0;
}

/* Each boot adds a file, and a page to a log. */
static int add_a_little(void *arg) {
    int log = make("log", O_APPEND);
    put(log, 0);
    make(name_of((off_t)edo_sim_node_boots(edo_sim_self())), 0);
    MUST(fsync(log) == 0 && fsync(open(".", O_RDONLY)) == 0);
    put(log, 0);
    return 0;
}

static int cuts_with_little_dirty(void *size) {
    edo_node *node = run_node(add_a_little, NULL);
    TIMES (size) {
        edo_sim_power_off(node);
        edo_sim_restart(node);
        MUST(edo_sim_node_wait(node, NULL) == 0);
    }
    return 0;
}

static int puts_and_a_wipe(void *size) {
    edo_node *node = run_node(files, size);
    TIMES (size) MUST(edo_sim_put_file(node, name_of(i), data, 100) == 0);
    return edo_sim_wipe(node);
}

static int wipes(void *size) {
    edo_node *node = run_node(examine, NULL);
    TIMES (size) MUST(edo_sim_put_file(node, "d/f", data, 100) == 0 && edo_sim_wipe(node) == 0);
    return 0;
}

const struct growth_case disk_cases[] = {
    {.name = "disk-appends", .test = appends, .size = 5000},
    {.name = "disk-overwrites", .test = overwrites, .size = 1000},
    {.name = "disk-versions", .test = versions, .size = 10000, .level_memory = true},
    {.name = "disk-synchronous-writes", .test = synchronous_writes, .size = 1000},
    {.name = "disk-concurrent-syncs", .test = concurrent_syncs, .size = 1000},
    {.name = "disk-syncs-after-failure", .test = syncs_after_a_failure, .size = 1000},
    {.name = "disk-failed-syncs", .test = failed_syncs, .size = 1000},
    {.name = "disk-sparse-truncations", .test = sparse_truncations, .size = 1000},
    {.name = "disk-scattered-room", .test = scattered_allocations, .size = 5000},
    {.name = "disk-growing-room", .test = growing_allocations, .size = 1000},
    {.name = "disk-scratch-files", .test = scratch_files, .size = 30, .level_memory = true},
    {.name = "disk-replaced-files", .test = replaced_files, .size = 30, .level_memory = true},
    {.name = "disk-files", .test = files, .size = 5000},
    {.name = "disk-directory-syncs", .test = directory_syncs, .size = 5000},
    {.name = "disk-depth", .test = depth, .size = 3000},
    {.name = "disk-getcwd", .test = working_directories, .size = 3000},
    {.name = "disk-renames", .test = renames, .size = 10000, .level_memory = true},
    {.name = "disk-links", .test = links, .size = 5000},
    {.name = "disk-long-listing", .test = long_listing, .size = 5000},
    {.name = "disk-short-listings", .test = short_listings, .size = 2000},
    {.name = "disk-handles", .test = handles, .size = 3000},
    {.name = "disk-record-locks", .test = record_locks, .size = 5000},
    {.name = "disk-lock-owners", .test = lock_owners, .size = 3000},
    {.name = "disk-mappings", .test = mappings, .size = 2000},
    {.name = "disk-stalled-calls", .test = stalled_calls, .size = 1000},
    {.name = "disk-cut-much-dirty", .test = cut_with_much_dirty, .size = 500},
    {.name = "disk-cuts-little-dirty", .test = cuts_with_little_dirty, .size = 1000},
    {.name = "disk-puts", .test = puts_and_a_wipe, .size = 1000},
    {.name = "disk-wipes", .test = wipes, .size = 3000, .level_memory = true},
    {0},
};
