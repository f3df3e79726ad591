/* flock(2), which is the provider's lock, and the record locks of fcntl(2).
 *
 * A node has one process, so its POSIX locks never conflict with each other. They do conflict with
 * open file description (OFD) locks, as those do among themselves. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/blocked_nodes.h"
#include "runtime/sim/posix/file.h"
#include "runtime/sim/posix/handlers.h"

#include <edo/random.h>

#include <sys/file.h>
#include <unistd.h>

static void pause_for(edo_duration duration) {
    int saved_errno = errno;
    EDO_SHIELD();
    EDO__IDLE_IN_LIBC();
    edo__wait(edo__caller(), "a lock on a file", edo_after(duration));
    errno = saved_errno;
}

/* ---- flock ---- */

static int try_flock(const struct edo__file *file, int kind) {
    if (!file->opened) return (int)EDO__HOST_CALL(flock(file->number, kind | LOCK_NB));
    if (kind == LOCK_UN)
        return EDO__CALL(edo__world.runtime->providers.storage, unlock, file->number);
    return (int)EDO__DISK("locks", file->path, try_lock, file->number, kind == LOCK_EX);
}

/* The provider cannot wait for a lock, so this tries again as edo_file_lock does. */
static int lock_whole_file(int descriptor, int operation) {
    int kind = operation & ~LOCK_NB;
    if (kind != LOCK_SH && kind != LOCK_EX && kind != LOCK_UN) return -EINVAL;
    EDO__DESCRIPTION(description, descriptor);
    if (!description) return -EBADF;
    const struct edo__file *file = edo__file_of(description);
    if (!file) edo__not_simulated("flock of a socket or a pipe");
    for (uint64_t longest = EDO_US(250);; longest = EDO__MIN(2 * longest, EDO_MS(32))) {
        int rc = try_flock(file, kind);
        if (rc != -EAGAIN || (operation & LOCK_NB)) return rc;
        if (edo__handler_is_due()) return -ERESTART;
        pause_for((edo_duration)edo_random_range(longest / 2, longest));
    }
}

int edo__file_flock(int descriptor, int operation) {
    return EDO__INTERRUPTIBLE(lock_whole_file(descriptor, operation));
}

/* ---- Record locks ---- */

struct record {
    uint64_t device, inode;
    const struct edo__file *owner; /* NULL for the process */
    uint64_t start, end;
    short type;
};

/* The ranges of one owner in one file do not overlap, and those of one type do not touch. */
struct held {
    struct edo__range of_owner, of_type;
    struct record record;
};

/* A file's locks of one owner, or of one type whoever owns them. It exists while it has any. */
struct lock_set {
    struct edo__entry entry;
    struct set_name {
        uint64_t device, inode;
        uintptr_t owner_or_type;
    } name;
    struct edo__range_tree ranges;
};

#define NO_END ((uint64_t)INT64_MAX + 1)

struct edo__record_locks {
    struct edo__table sets;
    struct edo__lock lock;
    struct edo__list waiters;
};

static struct edo__record_locks *locks_of(struct edo__process *process) {
    if (process->record_locks) return process->record_locks;
    struct edo__record_locks *locks = process->record_locks = edo__sim_new(sizeof *locks);
    edo__list_init(&locks->waiters);
    return locks;
}

void edo__record_locks_free(struct edo__record_locks *locks) {
    if (locks) edo__table_destroy(&locks->sets);
    edo__sim_free(locks);
}

static struct set_name same_owner(const struct record *record) {
    return (struct set_name){record->device, record->inode, (uintptr_t)record->owner};
}

static struct set_name of_type(const struct record *record, int type) {
    return (struct set_name){record->device, record->inode, type == F_RDLCK ? 1 : 2};
}

static uint64_t key_of(struct set_name name) {
    return edo__mix(edo__mix(name.device, name.inode), name.owner_or_type);
}

static struct lock_set *find_set(const struct edo__record_locks *locks, struct set_name name) {
    EDO__TABLE_EACH (entry, &locks->sets, key_of(name)) {
        struct lock_set *set = (struct lock_set *)entry;
        if (memcmp(&set->name, &name, sizeof name) == 0) return set;
    }
    return NULL;
}

static void add_to_set(struct edo__record_locks *locks, struct set_name name,
                       struct edo__range *range, uint64_t start, uint64_t end) {
    struct lock_set *set = find_set(locks, name);
    if (!set) {
        set = edo__sim_new(sizeof *set);
        set->name = name;
        edo__table_add(&locks->sets, &set->entry, key_of(name));
    }
    edo__range_add(&set->ranges, range, start, end);
}

static void remove_from_set(struct edo__record_locks *locks, struct set_name name,
                            struct edo__range *range) {
    struct lock_set *set = find_set(locks, name);
    edo__range_remove(&set->ranges, range);
    if (set->ranges.count > 0) return;
    edo__table_remove(&locks->sets, &set->entry);
    edo__sim_free(set);
}

/* The first of another owner's locks of that type that overlaps. */
static const struct record *find_overlap(const struct edo__record_locks *locks,
                                         const struct record *wanted, int type) {
    const struct lock_set *set = find_set(locks, of_type(wanted, type));
    if (!set) return NULL;
    EDO__RANGE_EACH (range, &set->ranges, wanted->start, wanted->end) {
        const struct record *held = &EDO__CONTAINER(range, struct held, of_type)->record;
        if (held->owner != wanted->owner) return held;
    }
    return NULL;
}

static const struct record *find_conflict(const struct edo__record_locks *locks,
                                          const struct record *wanted) {
    if (wanted->type == F_UNLCK) return NULL;
    const struct record *writer = find_overlap(locks, wanted, F_WRLCK);
    const struct record *reader =
        wanted->type == F_WRLCK ? find_overlap(locks, wanted, F_RDLCK) : NULL;
    return reader && (!writer || reader->start < writer->start) ? reader : writer;
}

static void hold(struct edo__record_locks *locks, struct record record, uint64_t start,
                 uint64_t end) {
    if (start >= end || record.type == F_UNLCK) return;
    struct held *held = edo__sim_alloc(sizeof *held);
    held->record = record;
    held->record.start = start;
    held->record.end = end;
    add_to_set(locks, same_owner(&record), &held->of_owner, start, end);
    add_to_set(locks, of_type(&record, record.type), &held->of_type, start, end);
}

/* Removes the first of the owner's locks that overlaps or touches. False if there is none. */
static bool take_neighbour(struct edo__record_locks *locks, const struct record *wanted,
                           struct record *out) {
    const struct lock_set *set = find_set(locks, same_owner(wanted));
    uint64_t start = wanted->start - (wanted->start > 0);
    struct held *held =
        set ? (struct held *)edo__range_first(&set->ranges, start, wanted->end + 1) : NULL;
    if (!held) return false;
    *out = held->record;
    remove_from_set(locks, same_owner(out), &held->of_owner);
    remove_from_set(locks, of_type(out, out->type), &held->of_type);
    edo__sim_free(held);
    return true;
}

/* Replaces what its owner holds in that range, splitting and merging as Linux's posix_lock_inode
 * does. */
static void apply(struct edo__record_locks *locks, struct record wanted) {
    assert(wanted.start < wanted.end);
    assert(wanted.end <= NO_END);
    struct record before = wanted, after = wanted;
    bool releases = false;
    for (struct record held; take_neighbour(locks, &wanted, &held);) {
        if (held.start < wanted.start) before = held;
        if (held.end > wanted.end) after = held;
        releases |= held.type != wanted.type;
    }
    uint64_t start = before.type == wanted.type ? before.start : wanted.start;
    uint64_t end = after.type == wanted.type ? after.end : wanted.end;
    hold(locks, before, before.start, start);
    hold(locks, wanted, start, end);
    hold(locks, after, end, after.end);
    if (!releases) return;
    EDO__WOKEN(woken);
    edo__claim_all(&locks->waiters, 0, &woken);
    edo__wake_all(&woken);
}

static struct record whole_file(const struct edo__file *file, const struct edo__file *owner) {
    return (struct record){.device = file->device,
                           .inode = file->inode,
                           .owner = owner,
                           .end = NO_END,
                           .type = F_UNLCK};
}

void edo__record_locks_release(const struct edo__file *file, const struct edo__file *owner) {
    if (file->process->record_locks) apply(file->process->record_locks, whole_file(file, owner));
}

static off_t whence_offset(const struct edo__file *file, int whence) {
    struct stat status = {0};
    switch (whence) {
    case SEEK_SET: return 0;
    case SEEK_CUR:
        return file->opened ? (off_t)file->position
                            : EDO__HOST_CALL(lseek(file->number, 0, SEEK_CUR));
    case SEEK_END:
        if (file->opened) return (off_t)file->opened->inode->content.size;
        edo__host_stat(file->number, "", AT_EMPTY_PATH, &status);
        return status.st_size;
    default: return -EINVAL;
    }
}

static int read_range(const struct edo__file *file, const struct flock *request,
                      struct record *out) {
    off_t start = whence_offset(file, request->l_whence);
    off_t length = request->l_len;
    if (start < 0) return (int)start;
    if (request->l_start > INT64_MAX - start) return -EOVERFLOW;
    start += request->l_start;
    if (start < 0 || (length < 0 && start + length < 0)) return -EINVAL;
    if (length > 0 && length - 1 > INT64_MAX - start) return -EOVERFLOW;
    out->start = (uint64_t)(length < 0 ? start + length : start);
    out->end = length == 0 ? NO_END : (uint64_t)start + (uint64_t)EDO__MAX(length, 0);
    out->type = request->l_type;
    return out->type == F_RDLCK || out->type == F_WRLCK || out->type == F_UNLCK ? 0 : -EINVAL;
}

static int report(const struct record *held, struct flock *out) {
    out->l_type = F_UNLCK;
    if (!held) return 0;
    assert(held->type != F_UNLCK);
    *out = (struct flock){.l_type = held->type,
                          .l_whence = SEEK_SET,
                          .l_start = (off_t)held->start,
                          .l_len = held->end == NO_END ? 0 : (off_t)(held->end - held->start),
                          .l_pid = held->owner ? -1 : getpid()};
    return 0;
}

static int acquire(const struct edo__file *file, const struct record *wanted, bool waits) {
    static const struct edo__wait_ops kind = {.what = "a lock on a part of a file"};
    struct edo__record_locks *locks = locks_of(file->process);
    int mode = file->description.flags & O_ACCMODE;
    if ((wanted->type == F_RDLCK && mode == O_WRONLY) ||
        (wanted->type == F_WRLCK && mode == O_RDONLY))
        return -EBADF;
    while (find_conflict(locks, wanted)) {
        if (!waits) return -EAGAIN;
        if (edo__handler_is_due()) return -ERESTART;
        EDO__WAKE_FOR_SIGNALS();
        edo__wait_as_libc(EDO__WAITER(&kind, locks, waiters));
    }
    apply(locks, *wanted);
    return 0;
}

int edo__record_lock(struct edo__file *file, int command, struct flock *request) {
    bool is_ofd = command == F_OFD_GETLK || command == F_OFD_SETLK || command == F_OFD_SETLKW;
    if (!is_ofd && command != F_GETLK && command != F_SETLK && command != F_SETLKW) return -ENOSYS;
    if (file->description.flags & O_PATH) return -EBADF;
    if (!request) return -EFAULT;
    struct record wanted = whole_file(file, is_ofd ? file : NULL);
    int rc = read_range(file, request, &wanted);
    if (rc < 0) return rc;
    if (is_ofd && request->l_pid != 0) return -EINVAL;
    if (file->opened) pause_for(EDO_US(1)); /* so that a caller who spins lets the holder run */
    if (command != F_GETLK && command != F_OFD_GETLK)
        return acquire(file, &wanted, command == F_SETLKW || command == F_OFD_SETLKW);
    if (wanted.type == F_UNLCK) return -EINVAL;
    return report(find_conflict(locks_of(file->process), &wanted), request);
}
