/* Random histories, against models of what POSIX promises. The models share nothing with the
 * simulator: they keep every version of everything, and strike out what a sync has ruled out. */
#include "tests/sim/world.h"

#include <stdio.h>

enum { CUTS = 25, LONGEST_HISTORY = 16 };

static edo_node *node;

static size_t below(size_t limit) {
    return edo_random_range(0, limit);
}

/* ---- One file's bytes ---- */

enum { LARGEST = 3 * PAGE, SECTORS = LARGEST / SECTOR };

/* Version 0 is what the last cut left. Bytes beyond a version's size are zero. */
static struct {
    struct version {
        size_t size;
        char bytes[LARGEST];
    } versions[2 * LONGEST_HISTORY + 1];
    size_t latest;
    size_t oldest[SECTORS], oldest_size; /* the first versions that may still come back */
    size_t least_size;                   /* a synchronous write's end, until a truncation */
    size_t least_size_since;
    bool abandoned[SECTORS]; /* by a failed sync, and not written since */
    bool unreported;         /* that failure, to the synchronous handle */
    bool grown[SECTORS];     /* written beyond a size that may be the disk's, and not synced */
    /* As of the start of the latest call, since a page may be evicted during it. */
    bool was_abandoned[SECTORS];
    size_t was_oldest[SECTORS];
} file;

static struct version *next_version(void) {
    file.versions[file.latest + 1] = file.versions[file.latest];
    return &file.versions[++file.latest];
}

/* Often on or next to the edge of a sector or a page. */
static size_t draw_position(void) {
    static const size_t units[] = {1, SECTOR, PAGE};
    size_t unit = units[below(COUNT(units))];
    size_t position = below(LARGEST / unit + 1) * unit;
    return position > 0 && below(4) == 0 ? position - 1 : position;
}

/* Each of these returns false if the power went during the call. */

static bool completed(int rc) {
    CHECK(rc == 0 || rc == -EBADF);
    return rc == 0;
}

static void make_durable(size_t sector) {
    file.oldest[sector] = file.latest;
    file.grown[sector] = false;
}

static bool write_somewhere(edo_file *handle, bool synchronous) {
    size_t start = draw_position() % LARGEST;
    size_t end = start + 1 + (below(2) ? draw_position() : below(100)) % (LARGEST - start);
    struct version *version = next_version();
    edo_random_bytes(version->bytes + start, end - start);
    if (end > version->size) version->size = end;
    for (size_t i = start / SECTOR; i * SECTOR < end; i++) {
        for (size_t old = file.oldest_size; old < file.latest; old++)
            file.grown[i] |= file.versions[old].size <= i * SECTOR;
    }
    int rc = edo_file_write_all_at(handle, version->bytes + start, end - start, start);
    if (rc == -EBADF) return false;
    CHECK_EQ(rc, synchronous && file.unreported ? -EIO : 0);
    if (synchronous) file.unreported = false;
    for (size_t i = start / PAGE * PAGE / SECTOR; i < (end + PAGE - 1) / PAGE * PAGE / SECTOR; i++)
        file.abandoned[i] = false;
    if (!synchronous || rc < 0) return true;
    for (size_t i = start / SECTOR; i * SECTOR < end; i++) make_durable(i);
    file.least_size = end;
    file.least_size_since = file.latest;
    return true;
}

static bool truncate_somewhere(edo_file *handle) {
    struct version *version = next_version();
    version->size = draw_position();
    memset(version->bytes + version->size, 0, LARGEST - version->size);
    return completed(edo_file_truncate(handle, version->size));
}

static bool sync_file(edo_file *handle) {
    if (!completed(below(2) ? edo_file_sync(handle) : edo_file_sync_data(handle))) return false;
    for (size_t i = 0; i < SECTORS; i++) {
        if (!file.abandoned[i]) make_durable(i);
    }
    file.oldest_size = file.latest;
    return true;
}

static bool fail_to_sync(edo_file *handle) {
    if (!edo_sim_node_up(node)) return false;
    CHECK_OK(edo_sim_inject(&(edo_fault){.kind = EDO_INJECT_FAILED_SYNC, .node = "node"}));
    int rc = edo_file_sync(handle);
    CHECK(rc == -EIO || rc == -EBADF);
    for (size_t i = 0; i < SECTORS; i++) file.abandoned[i] = true;
    file.unreported = true;
    return rc == -EIO;
}

static struct version *read_back(void) {
    static struct version found;
    memset(&found, 0, sizeof found);
    ssize_t size = edo_sim_get_file(node, "data", found.bytes, LARGEST);
    CHECK_BETWEEN(size, 0, LARGEST);
    found.size = (size_t)size;
    return &found;
}

static bool change_file(edo_file *plain, edo_file *synchronous) {
    switch (below(10)) {
    case 0: return write_somewhere(synchronous, true);
    case 1:
    case 2: return truncate_somewhere(plain);
    case 3:
    case 4: return sync_file(plain);
    case 5: return fail_to_sync(plain);
    default: return write_somewhere(plain, false);
    }
}

static bool may_have_size(size_t size) {
    for (size_t i = file.oldest_size; i <= file.latest; i++) {
        bool outgrown = i < file.least_size_since && size < file.least_size;
        if (file.versions[i].size == size && !outgrown) return true;
    }
    return false;
}

/* An evicted page reverts to an old version, which a write may then cover in part. */
static bool may_have_reverted(const struct version *found, size_t sector) {
    if (!file.abandoned[sector] && !file.was_abandoned[sector]) return false;
    for (size_t old = file.was_oldest[sector]; old <= file.latest; old++) {
        size_t at = sector * SECTOR;
        while (at < (sector + 1) * SECTOR &&
               (at >= found->size || found->bytes[at] == file.versions[old].bytes[at] ||
                found->bytes[at] == file.versions[file.latest].bytes[at]))
            at++;
        if (at == (sector + 1) * SECTOR) return true;
    }
    return false;
}

static void check_what_reads_back(void) {
    const struct version *found = read_back();
    const struct version *latest = &file.versions[file.latest];
    CHECK_EQ(found->size, latest->size);
    for (size_t i = 0; i < SECTORS; i++) {
        if (memcmp(found->bytes + i * SECTOR, latest->bytes + i * SECTOR, SECTOR) != 0)
            CHECK(may_have_reverted(found, i));
    }
    if (memcmp(found, latest, sizeof *found) != 0) *next_version() = *found;
    memcpy(file.was_abandoned, file.abandoned, sizeof file.abandoned);
    memcpy(file.was_oldest, file.oldest, sizeof file.oldest);
}

static bool may_hold(const struct version *found, size_t sector) {
    size_t start = sector * SECTOR;
    size_t length = found->size - start < SECTOR ? found->size - start : SECTOR;
    for (size_t i = file.oldest[sector]; i <= file.latest; i++) {
        if (memcmp(file.versions[i].bytes + start, found->bytes + start, length) == 0) return true;
    }
    return file.grown[sector] || may_have_reverted(found, sector);
}

/* The power goes between two calls, or during one. */
static void play_history_of_file(void) {
    EDO_AUTO(edo_file) plain = must_open(node, "data", O_RDWR);
    EDO_AUTO(edo_file) synchronous = must_open(node, "data", O_RDWR | O_DSYNC);
    CHECK_OK(edo_sim_inject(&(edo_fault){.kind = EDO_INJECT_POWER_CUT,
                                         .node = "node",
                                         .at = edo_after((edo_duration)below(EDO_MS(80)))}));
    for (size_t left = 1 + below(LONGEST_HISTORY); left > 0; left--) {
        if (!change_file(plain, synchronous) || !edo_sim_node_up(node)) break;
        check_what_reads_back();
    }
    CHECK_OK(edo_sim_node_wait(node, NULL));
}

TEST(a_power_cut_leaves_a_file_only_what_posix_allows, .seeds = 100) {
    node = start_node("node");
    put_text(node, "data", "");
    for (int cut = 0; cut < CUTS; cut++) {
        play_history_of_file();
        const struct version *found = read_back();
        CHECK(may_have_size(found->size));
        for (size_t i = 0; i * SECTOR < found->size; i++) CHECK(may_hold(found, i));
        memset(&file, 0, sizeof file);
        file.versions[0] = *found;
        edo_sim_restart(node);
    }
}

/* ---- The room that one file takes ---- */

enum { ROOM_PAGES = 64 };

static uint64_t pages_between(size_t first, size_t end) {
    return (end < ROOM_PAGES ? UINT64_C(1) << end : 0) - (UINT64_C(1) << first);
}

static int64_t pages_taken(void) {
    EDO_AUTO(edo_file) handle = must_open(node, "data", O_RDONLY);
    edo_stat status;
    CHECK_OK(edo_file_stat(handle, &status));
    return (int64_t)(status.allocated / PAGE);
}

/* Only allocations are left unsynced, so a cut keeps all of them or none. */
TEST(a_file_takes_the_pages_that_were_written_or_allocated, .seeds = 10) {
    node = start_node("node");
    put_text(node, "data", "");
    uint64_t taken = 0, durable = 0;
    for (int step = 0; step < 200; step++) {
        EDO_AUTO(edo_file) handle = must_open(node, "data", O_RDWR);
        size_t first = below(ROOM_PAGES - 6), count = 1 + below(6), choice = below(8);
        if (choice == 0) {
            cut_power_and_boot(node);
            if (pages_taken() != __builtin_popcountll(taken)) taken = durable;
        } else if (choice == 1) {
            CHECK_OK(edo_file_truncate(handle, first * PAGE));
            CHECK_OK(edo_file_truncate(handle, ROOM_PAGES * PAGE));
            taken &= pages_between(0, first);
        } else if (choice == 2) {
            CHECK_OK(edo_file_write_all_at(handle, "x", 1, first * PAGE));
            taken |= pages_between(first, first + 1);
        } else {
            CHECK_OK(edo_file_allocate(handle, first * PAGE, count * PAGE));
            taken |= pages_between(first, first + count);
        }
        if (choice == 1 || choice == 2) CHECK_OK(edo_file_sync(handle));
        if (choice <= 2) durable = taken;
        CHECK_EQ(pages_taken(), __builtin_popcountll(taken));
    }
}

/* ---- The names of files, in two directories. Each file holds a letter of its own. ---- */

static const char *const paths[] = {"x/a", "x/b", "x/c", "y/a", "y/b", "y/c"};
static const char *const directories[] = {"x", "y"};

enum { NAMES = COUNT(paths), NONE = '-' };

static struct {
    struct state {
        char letters[NAMES + 1];
        unsigned touched;  /* the names that the change to this state concerned */
        unsigned unsynced; /* the directories that it still waits for */
    } states[LONGEST_HISTORY + 1];
    size_t latest;
    size_t committed; /* with ordered_names: the first state that may still come back */
} tree;

static struct state *next_state(size_t one, size_t other) {
    struct state *state = &tree.states[++tree.latest];
    *state = state[-1];
    state->touched = 1U << one | 1U << other;
    state->unsynced = 1U << one / 3 | 1U << other / 3;
    return state;
}

static char unused_letter(void) {
    for (char letter = 'A';; letter++) {
        bool used = false;
        for (size_t i = 0; i <= tree.latest; i++) used |= !!strchr(tree.states[i].letters, letter);
        if (!used) return letter;
    }
}

static void change_names(void) {
    size_t name = below(NAMES);
    size_t other = below(NAMES);
    char letter = tree.states[tree.latest].letters[name];
    if (below(5) == 0) {
        CHECK_OK(sync_dir_on(node, directories[name / 3]));
        for (size_t i = 0; i <= tree.latest; i++) {
            if ((tree.states[i].unsynced >> name / 3 & 1) && i > tree.committed) tree.committed = i;
            tree.states[i].unsynced &= ~(1U << name / 3);
        }
    } else if (letter == NONE) {
        const char text[] = {unused_letter(), 0};
        create_synced(node, paths[name], text);
        next_state(name, name)->letters[name] = text[0];
        tree.committed = tree.latest;
    } else if (other == name) {
        CHECK_OK(remove_on(node, paths[name]));
        next_state(name, name)->letters[name] = NONE;
    } else {
        CHECK_OK(rename_on(node, paths[name], paths[other]));
        struct state *state = next_state(name, other);
        state->letters[other] = letter;
        state->letters[name] = NONE;
    }
}

static struct state look_at_names(void) {
    struct state found = {0};
    for (size_t i = 0; i < NAMES; i++) found.letters[i] = first_byte(node, paths[i]);
    return found;
}

/* What it stood for at its last durable change, or at any time since. */
static bool may_stand_for(size_t name, char letter) {
    for (const struct state *state = &tree.states[tree.latest];; state--) {
        if (state->letters[name] == letter) return true;
        if (state == tree.states || ((state->touched >> name & 1) && !state->unsynced))
            return false;
    }
}

static void check_names(const char *found) {
    for (size_t i = 0; i < NAMES; i++) {
        CHECK(may_stand_for(i, found[i]));
        CHECK(found[i] == NONE || !strchr(found + i + 1, found[i]));
        /* However it was renamed, a durable file that nothing removed or replaced has a name. */
        char old = tree.states[0].letters[i];
        if (old != NONE && strchr(tree.states[tree.latest].letters, old)) CHECK(strchr(found, old));
    }
}

TEST(a_power_cut_leaves_names_only_what_posix_allows, .seeds = 100) {
    node = start_node("node");
    put_text(node, "x/a", "A");
    put_text(node, "y/a", "B");
    for (int cut = 0; cut < CUTS; cut++) {
        tree.states[tree.latest = 0] = look_at_names();
        for (size_t left = 1 + below(LONGEST_HISTORY); left > 0; left--) change_names();
        CHECK_HAS(look_at_names().letters, tree.states[tree.latest].letters);
        cut_power_and_boot(node);
        check_names(look_at_names().letters);
    }
}

TEST(a_power_cut_leaves_ordered_names_as_they_once_were, .seeds = 30) {
    node = start_node_with_ordered_names("node");
    put_text(node, "x/a", "A");
    put_text(node, "y/a", "B");
    for (int cut = 0; cut < CUTS; cut++) {
        tree.states[tree.latest = tree.committed = 0] = look_at_names();
        for (size_t left = 1 + below(LONGEST_HISTORY); left > 0; left--) change_names();
        cut_power_and_boot(node);
        const struct state found = look_at_names();
        for (size_t i = tree.committed; strcmp(tree.states[i].letters, found.letters) != 0;)
            CHECK_LE(++i, tree.latest);
    }
}

/* ---- Directories that move into each other. Each holds a file "is" with its own name. ---- */

enum { MOVERS = 3, PATH_SIZE = 32 };

/* Finds each, and fails unless it is in exactly one place. */
static void locate(char places[MOVERS][PATH_SIZE]) {
    memset(places, 0, MOVERS * PATH_SIZE);
    const char *found[MOVERS + 1] = {"."};
    size_t count = 1;
    for (size_t parent = 0; parent < count; parent++) {
        for (int i = 0; i < MOVERS; i++) {
            char path[PATH_SIZE];
            int length = snprintf(path, sizeof path, "%s/%c/is", found[parent], 'p' + i);
            if (first_byte(node, path) == NONE) continue;
            CHECK(first_byte(node, path) == 'p' + i && !places[i][0]);
            found[count++] = memcpy(places[i], path, (size_t)length - strlen("/is"));
        }
    }
    CHECK_EQ(count, MOVERS + 1);
}

TEST(a_power_cut_never_loses_doubles_or_loops_a_directory_that_moved, .seeds = 60) {
    node = start_node("node");
    put_text(node, "p/is", "p");
    put_text(node, "q/is", "q");
    put_text(node, "r/is", "r");
    for (int step = 0; step < CUTS * 8; step++) {
        char places[MOVERS][PATH_SIZE];
        locate(places);
        int mover = (int)below(MOVERS);
        const char *parent = below(3) ? places[below(MOVERS)] : ".";
        char target[2 * PATH_SIZE];
        (void)snprintf(target, sizeof target, "%s/%c", parent, 'p' + mover);
        CHECK_EQ(rename_on(node, places[mover], target), strchr(parent, 'p' + mover) ? -EINVAL : 0);
        if (below(6) == 0) CHECK_OK(sync_dir_on(node, "."));
        if (below(8) == 0) cut_power_and_boot(node);
    }
}
