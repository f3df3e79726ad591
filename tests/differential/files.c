/* Sequences of calls on files and paths.
 *
 * Left to the file system, and so not compared: a directory's size, the largest file, O_DIRECT. */
#include "tests/differential/play.h"

#include <inttypes.h>
#include <limits.h>

enum { SLOTS = 4 };

static struct slot {
    edo_file *file;
    bool is_directory;
} slots[SLOTS];

static char buffer[LARGEST_TRANSFER];

/* ---- Arguments ---- */

struct path {
    char text[2 * PATH_MAX];
    char shown[64];
};

static void append(struct path *path, const char *part, size_t times) {
    char *end = path->text + strlen(path->text);
    for (size_t i = 0; i < times; i++) end = stpcpy(end, part);
    size_t used = strlen(path->shown);
    (void)snprintf(path->shown + used, sizeof path->shown - used, times == 1 ? "%s" : "(%s)*%zu",
                   part, times);
}

/* Returns the depth that the part leads to. No path leaves the sequence's directory. */
static unsigned append_part(struct path *path, unsigned depth) {
    static const char *const names[] = {"a", "b", "c"};
    uint64_t kind = below(40);
    if (kind < 2) {
        append(path, ".", 1);
        return depth;
    }
    if (kind < 6 && depth > 0) {
        append(path, "..", 1);
        return depth - 1;
    }
    if (kind == 6)
        append(path, "n", NAME_MAX + below(2));
    else
        append(path, ONE_OF(names), 1);
    return depth + 1;
}

static void draw_path(struct path *path) {
    static const unsigned lengths[] = {1, 1, 1, 1, 1, 2, 2, 2, 3};
    path->text[0] = path->shown[0] = '\0';
    uint64_t oddity = below(100);
    if (oddity == 0) return;
    if (oddity == 1) append(path, "./", PATH_MAX / 2 - below(3));
    unsigned depth = 0;
    for (unsigned left = ONE_OF(lengths); left > 0; left--) {
        depth = append_part(path, depth);
        if (left > 1 || below(12) == 0) append(path, below(10) ? "/" : "//", 1);
    }
}

static bool ends_in_slash(const struct path *path) {
    const char *slash = strrchr(path->text, '/');
    return slash && !slash[1];
}

static int draw_flags(void) {
    static const int accesses[] = {O_RDWR, O_RDWR, O_RDWR, O_RDWR, O_RDONLY, O_WRONLY};
    static const struct {
        int flag;
        unsigned percent;
    } extras[] = {{O_CREAT, 60},  {O_EXCL, 12}, {O_TRUNC, 12},    {O_APPEND, 12},
                  {O_DSYNC, 2},   {O_SYNC, 1},  {O_DIRECTORY, 8}, {O_NOFOLLOW, 3},
                  {O_ACCMODE, 2}, {O_PATH, 3},  {O_TMPFILE, 3}};
    int flags = ONE_OF(accesses);
    for (size_t i = 0; i < COUNT(extras); i++) {
        bool possible = extras[i].flag != O_TMPFILE || has_tmpfile;
        if (below(100) < extras[i].percent && possible) flags |= extras[i].flag;
    }
    return flags & O_DIRECTORY ? flags & ~O_CREAT : flags; /* Linux 6.4 changed what both mean */
}

static size_t draw_size(void) {
    static const size_t limits[] = {2, 20, 20, 1000, LARGEST_TRANSFER};
    return below(ONE_OF(limits));
}

static uint64_t draw_offset(void) {
    static const uint64_t landmarks[] = {0, 0, 0, 0, 512, 4096, 8192, UINT64_C(1) << 32};
    uint64_t landmark = ONE_OF(landmarks);
    uint64_t distance = draw_size();
    return distance <= landmark && below(2) ? landmark - distance : landmark + distance;
}

/* ---- Steps ---- */

static bool is_directory(const char *path) {
    EDO_AUTO(edo_file) file = NULL;
    return edo_file_open(&file, path, O_PATH | O_DIRECTORY, 0) == 0;
}

static void open_file(void) {
    struct path path;
    draw_path(&path);
    int flags = draw_flags();
    size_t slot = below(SLOTS);
    edo_file *file = NULL;
    if (NOTE(edo_file_open(&file, path.text, flags, 0600), "open", "\"%s\" %#o as %zu", path.shown,
             (unsigned)flags, slot) < 0)
        return;
    bool unnamed = (flags & (O_TMPFILE | O_PATH)) == O_TMPFILE;
    edo_file_unref(slots[slot].file);
    slots[slot] = (struct slot){file, !unnamed && is_directory(path.text)};
}

/* Nearly always one that is in use. */
static size_t draw_slot(void) {
    for (int tries = 0; tries < 8; tries++) {
        size_t start = below(SLOTS);
        for (size_t i = start; i < start + SLOTS; i++) {
            if (slots[i % SLOTS].file) return i % SLOTS;
        }
        open_file();
    }
    return 0;
}

static void read_file(void) {
    size_t slot = draw_slot();
    size_t size = draw_size();
    uint64_t offset = draw_offset();
    bool exact = below(4) == 0;
    memset(buffer, '?', size);
    ssize_t result = exact ? edo_file_read_exact_at(slots[slot].file, buffer, size, offset)
                           : edo_file_read_at(slots[slot].file, buffer, size, offset);
    NOTE(result, exact ? "read_exact_at" : "read_at", "%zu: %zu at %" PRIu64 ", %08x", slot, size,
         offset, digest(buffer, size));
}

static void write_file(void) {
    size_t slot = draw_slot();
    size_t size = draw_size();
    uint64_t offset = draw_offset();
    bool all = below(4) == 0;
    const void *data = random_bytes(size);
    NOTE(all ? edo_file_write_all_at(slots[slot].file, data, size, offset)
             : edo_file_write_at(slots[slot].file, data, size, offset),
         all ? "write_all_at" : "write_at", "%zu: %zu at %" PRIu64, slot, size, offset);
}

static void measure_file(void) {
    size_t slot = draw_slot();
    uint64_t size = 0;
    int rc = edo_file_size(slots[slot].file, &size);
    NOTE(rc < 0 || slots[slot].is_directory ? rc : (int64_t)size, "size", "%zu", slot);
}

static void truncate_file(void) {
    size_t slot = draw_slot();
    uint64_t size = draw_offset();
    NOTE(edo_file_truncate(slots[slot].file, size), "truncate", "%zu to %" PRIu64, slot, size);
}

static void sync_file(void) {
    size_t slot = draw_slot();
    if (below(2))
        NOTE(edo_file_sync(slots[slot].file), "sync", "%zu", slot);
    else
        NOTE(edo_file_sync_data(slots[slot].file), "sync_data", "%zu", slot);
}

static void close_file(void) {
    size_t slot = draw_slot();
    NOTE(edo_file_close(slots[slot].file), "file_close", "%zu", slot);
    if (below(4)) edo_file_unref(EDO_STEAL(slots[slot].file));
}

static void rename_path(void) {
    struct path from;
    struct path to;
    draw_path(&from);
    draw_path(&to);
    int rc = edo_fs_rename(from.text, to.text);
    /* Both fit a file moved onto its own directory as "d/", and kernels differ on which wins. */
    if (rc == -ENOTEMPTY && (ends_in_slash(&from) || ends_in_slash(&to))) rc = -ENOTDIR;
    NOTE(rc, "rename", "\"%s\" \"%s\"", from.shown, to.shown);
}

static void call_on_path(const char *name, int (*call)(const char *path)) {
    struct path path;
    draw_path(&path);
    NOTE(call(path.text), name, "\"%s\"", path.shown);
}

static int make_private_directory(const char *path) {
    return edo_fs_mkdir(path, 0700);
}

static void make_directory(void) {
    call_on_path("mkdir", make_private_directory);
}

static void remove_path(void) {
    call_on_path("remove", edo_fs_remove);
}

static void sync_directory(void) {
    call_on_path("sync_dir", edo_fs_sync_dir);
}

/* ---- What is left at the end ---- */

static void inspect(const char *path) {
    EDO_AUTO(edo_file) file = NULL;
    if (edo_file_open(&file, path, O_RDONLY, 0) < 0) return;
    uint64_t size = 0;
    ssize_t count = edo_file_read_at(file, buffer, sizeof buffer, 0);
    if (count >= 0) REQUIRE(edo_file_size(file, &size) == 0);
    NOTE(count, "inspect", "\"%s\": %" PRIu64 " bytes, %08x", path, size,
         digest(buffer, count < 0 ? 0 : (size_t)count));
}

int play_files(void *arg) {
    static const struct step steps[] = {{open_file, 7},    {read_file, 8},     {write_file, 8},
                                        {measure_file, 3}, {truncate_file, 3}, {sync_file, 1},
                                        {close_file, 1},   {rename_path, 8},   {make_directory, 4},
                                        {remove_path, 3},  {sync_directory, 1}};
    static const char *const paths[] = {"a",   "b",   "c",   "a/a", "a/b", "a/c",
                                        "b/a", "b/b", "b/c", "c/a", "c/b", "c/c"};
    take_steps(steps, COUNT(steps), NULL);
    for (size_t i = 0; i < COUNT(paths); i++) inspect(paths[i]);
    for (size_t i = 0; i < SLOTS; i++) edo_file_unref(EDO_STEAL(slots[i].file));
    return 0;
}
