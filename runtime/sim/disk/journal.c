/* Inodes and names, the journal of changes to them, and what a power cut does to it all. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/event_log.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/disk/disk.h"
#include "runtime/sim/disk/tree.h"

#include <assert.h>
#include <string.h>

#define DEFAULT_CAPACITY (UINT64_C(16) << 30)
#define KERNEL_TICK EDO_MS(4) /* with HZ at 250 */

/* Beyond this the oldest change reaches the disk by itself, so that memory stays bounded. */
enum { MAX_JOURNAL = 4096 };
/* Likewise the removal of the oldest orphan, once they are more than both of these. */
enum { KEPT_ORPHANS = 4, KEPT_ORPHANED_PAGES = 2048 };
/* The files whose lost content a power cut describes. */
enum { MAX_TRACED_FILES = 64 };

/* A directory entry. `present` and `durable` are its inode now and on the disk, or NULL. */
struct dentry {
    struct edo__entry entry;
    struct edo__list link, alias; /* while it is present: in its directory, and in its inode */
    struct edo__inode *directory, *present, *durable;
    size_t changes;       /* in the journal that mention it */
    struct change *giver; /* the last of those that gave it an inode, or NULL */
    bool needed;          /* in a power cut: a change to it survives */
    size_t length;
    char text[];
};

struct change {
    struct edo__list link;
    struct edo__list removal; /* in the inode `removed` */
    uint64_t number;
    struct edo__inode *inode;
    struct edo__inode *removed; /* what it removes or replaces, if anything */
    struct dentry *from, *to;
    bool forced; /* durable without a sync */
    bool survives;
};

/* ---- Inodes and names ---- */

struct edo__inode *edo__inode_new(struct edo__disk *disk, mode_t mode, const char *target) {
    size_t target_size = target ? strlen(target) + 1 : 0;
    struct edo__inode *inode = edo__sim_new(sizeof *inode + target_size);
    if (target) memcpy(inode->target, target, target_size);
    EDO__COUNT_WORK(INODE, 1);
    inode->id = ++disk->inodes_made;
    inode->type = mode & S_IFMT;
    inode->access.permissions = inode->durable_access.permissions = mode & ALLPERMS;
    inode->accessed = inode->modified = inode->changed = edo__node_wall_clock(disk->node);
    edo__content_init(&inode->content);
    edo__list_init(&inode->names);
    edo__list_init(&inode->aliases);
    edo__list_init(&inode->removals);
    edo__list_push(&disk->inodes, &inode->link);
    return inode;
}

static struct edo__inode *ref(struct edo__inode *inode) {
    if (inode) inode->refs++;
    return inode;
}

static void add_orphan(struct edo__disk *disk, struct edo__inode *inode) {
    if (inode->content.pages.count == 0) return;
    edo__list_push(&disk->orphaned, &inode->orphaned);
    disk->orphans++;
    disk->orphaned_pages += inode->content.pages.count;
}

static void remove_orphan(struct edo__disk *disk, struct edo__inode *inode) {
    if (!edo__list_linked(&inode->orphaned)) return;
    assert(disk->orphaned_pages >= inode->content.pages.count);
    edo__list_remove(&inode->orphaned);
    disk->orphans--;
    disk->orphaned_pages -= inode->content.pages.count;
}

static void unref(struct edo__disk *disk, struct edo__inode *inode) {
    if (!inode) return;
    assert(inode->refs > inode->users);
    if (--inode->refs > 0) return;
    assert(inode->links == 0);
    assert(inode->locks == 0);
    assert(edo__list_empty(&inode->names));
    assert(edo__list_empty(&inode->removals));
    edo__list_remove(&inode->link);
    if (edo__list_linked(&inode->touched)) edo__list_remove(&inode->touched);
    remove_orphan(disk, inode);
    edo__content_destroy(&inode->content);
    edo__sim_free(inode);
}

struct edo__inode *edo__inode_use(struct edo__disk *disk, struct edo__inode *inode) {
    if (inode && inode->users++ == 0) {
        disk->pages_used += inode->content.pages_used;
        remove_orphan(disk, inode);
    }
    return ref(inode);
}

void edo__inode_release(struct edo__disk *disk, struct edo__inode *inode) {
    if (!inode) return;
    assert(inode->users > 0);
    assert(disk->pages_used >= inode->content.pages_used);
    if (--inode->users == 0) {
        disk->pages_used -= inode->content.pages_used;
        add_orphan(disk, inode);
    }
    unref(disk, inode);
}

void edo__inode_touch(struct edo__disk *disk, struct edo__inode *inode, bool content) {
    inode->changed = edo__node_wall_clock(disk->node);
    /* Linux's timestamps move once a tick, so an overwrite may leave the inode as it is. */
    if (!content || S_ISDIR(inode->type) ||
        inode->changed / KERNEL_TICK != inode->modified / KERNEL_TICK)
        inode->sync_commits = disk->changes;
    if (content) inode->modified = inode->changed;
    if (!edo__list_linked(&inode->touched)) edo__list_push(&disk->touched, &inode->touched);
}

int edo__inode_path(const struct edo__inode *inode, char out[PATH_MAX]) {
    if (inode->links == 0) return -ENOENT;
    char *start = out + PATH_MAX - 1;
    *start = '\0';
    while (!edo__list_empty(&inode->aliases)) {
        const struct dentry *name = EDO__CONTAINER(inode->aliases.next, struct dentry, alias);
        if (name->length >= (size_t)(start - out)) return -ENAMETOOLONG;
        start = memcpy(start - name->length, name->text, name->length);
        *--start = '/';
        inode = name->directory;
    }
    assert(inode->parent == inode); /* only the root has no name */
    if (!*start) *--start = '/';
    memmove(out, start, strlen(start) + 1);
    return 0;
}

static uint64_t key_of(const struct edo__path_lookup *lookup) {
    return edo__text_key(lookup->directory->id, lookup->name, lookup->length);
}

static struct dentry *find_name(const struct edo__disk *disk,
                                const struct edo__path_lookup *lookup) {
    EDO__TABLE_EACH (entry, &disk->names, key_of(lookup)) {
        struct dentry *name = EDO__CONTAINER(entry, struct dentry, entry);
        if (name->directory == lookup->directory && name->length == lookup->length &&
            memcmp(name->text, lookup->name, name->length) == 0)
            return name;
    }
    return NULL;
}

struct edo__inode *edo__disk_child(struct edo__disk *disk, const struct edo__path_lookup *lookup) {
    const struct dentry *name = find_name(disk, lookup);
    assert(!name || name->changes > 0 || name->present == name->durable);
    return name ? name->present : NULL;
}

void edo__inode_each_name(const struct edo__inode *directory,
                          void (*visit)(const char *name, const struct edo__inode *inode,
                                        void *arg),
                          void *arg) {
    EDO__LIST_EACH (link, &directory->names) {
        const struct dentry *name = EDO__CONTAINER(link, struct dentry, link);
        visit(name->text, name->present, arg);
    }
}

static struct dentry *hold_name(struct edo__disk *disk, const struct edo__path_lookup *lookup) {
    if (!lookup) return NULL;
    struct dentry *name = find_name(disk, lookup);
    if (!name) {
        assert(S_ISDIR(lookup->directory->type));
        assert(lookup->length <= NAME_MAX);
        name = edo__sim_new(sizeof *name + lookup->length + 1);
        name->directory = ref(lookup->directory);
        name->length = lookup->length;
        memcpy(name->text, lookup->name, lookup->length);
        edo__table_add(&disk->names, &name->entry, key_of(lookup));
    }
    name->changes++;
    return name;
}

static void count_name(const struct dentry *name, struct edo__inode *inode, int difference) {
    if (!inode) return;
    assert(difference > 0 || inode->links > 0);
    assert(difference > 0 || name->directory->children > 0);
    inode->links += (size_t)difference;
    name->directory->children += (size_t)difference;
    if (S_ISDIR(inode->type)) name->directory->subdirectories += (size_t)difference;
}

static void set_present(struct edo__disk *disk, struct dentry *name, struct edo__inode *inode) {
    struct edo__inode *old = name->present;
    if (inode == old) return;
    if (old) {
        edo__list_remove(&name->link);
        edo__list_remove(&name->alias);
    }
    if (inode) {
        edo__list_push(&name->directory->names, &name->link);
        edo__list_push(&inode->aliases, &name->alias);
    }
    count_name(name, old, -1);
    count_name(name, inode, 1);
    name->present = edo__inode_use(disk, inode);
    if (inode) inode->parent = name->directory;
    edo__inode_release(disk, old);
}

static void set_durable(struct edo__disk *disk, struct dentry *name, struct edo__inode *inode) {
    struct edo__inode *old = name->durable;
    name->durable = ref(inode);
    unref(disk, old);
}

/* When the last change to a name leaves the journal, its present inode becomes its durable one. */
static void release_name(struct edo__disk *disk, struct dentry *name) {
    if (!name) return;
    assert(name->changes > 0);
    if (--name->changes > 0) return;
    name->needed = false;
    set_present(disk, name, name->durable);
    if (name->present) return;
    edo__table_remove(&disk->names, &name->entry);
    unref(disk, name->directory);
    edo__sim_free(name);
}

/* ---- The journal ---- */

static bool is_synced(const struct change *change) {
    if (change->forced) return true;
    return (!change->from || change->from->directory->synced >= change->number) &&
           (!change->to || change->to->directory->synced >= change->number);
}

static struct change *oldest(const struct edo__disk *disk) {
    return EDO__CONTAINER(disk->journal.next, struct change, link);
}

static void retire_oldest(struct edo__disk *disk, bool survives) {
    struct change *change = oldest(disk);
    assert(change->number + disk->journal_length == disk->changes + 1);
    assert(survives || !is_synced(change));
    if (edo__list_linked(&change->removal)) edo__list_remove(&change->removal);
    if (survives && change->from && (!change->to || change->from->durable == change->inode))
        set_durable(disk, change->from, NULL);
    if (survives && change->to) set_durable(disk, change->to, change->inode);
    if (change->to && change->to->giver == change) change->to->giver = NULL;
    release_name(disk, change->from);
    release_name(disk, change->to);
    unref(disk, change->inode);
    unref(disk, change->removed);
    edo__list_remove(&change->link);
    edo__sim_free(change);
    disk->journal_length--;
}

/* With its removals durable it cannot come back. Other changes stay as unsynced as they were. */
static void free_oldest_orphan(struct edo__disk *disk) {
    struct edo__inode *inode = EDO__CONTAINER(disk->orphaned.next, struct edo__inode, orphaned);
    assert(inode->users == 0);
    EDO__LIST_EACH (link, &inode->removals)
        EDO__CONTAINER(link, struct change, removal)->forced = true;
    remove_orphan(disk, inode);
    edo__content_destroy(&inode->content);
}

static void write_back(struct edo__disk *disk) {
    while (disk->orphans > KEPT_ORPHANS && disk->orphaned_pages > KEPT_ORPHANED_PAGES)
        free_oldest_orphan(disk);
    while (disk->journal_length > MAX_JOURNAL || (disk->journal_length && is_synced(oldest(disk))))
        retire_oldest(disk, true);
}

void edo__disk_change(struct edo__disk *disk, struct edo__inode *inode,
                      const struct edo__path_lookup *from, const struct edo__path_lookup *to) {
    assert(from || to);
    assert(!to || to->directory->links > 0);
    struct change *change = edo__sim_alloc(sizeof *change);
    struct edo__inode *unlinked = to ? edo__disk_child(disk, to) : inode;
    *change = (struct change){.number = ++disk->changes,
                              .inode = ref(inode),
                              .removed = ref(unlinked),
                              .from = hold_name(disk, from),
                              .to = hold_name(disk, to)};
    assert(!from || change->from->present == inode);
    assert(!to || unlinked != inode);
    assert(!change->removed || change->removed->children == 0);
    edo__inode_touch(disk, inode, false);
    if (unlinked) edo__inode_touch(disk, unlinked, false);
    if (unlinked) edo__list_push(&unlinked->removals, &change->removal);
    if (to) change->to->giver = change;
    if (to) edo__inode_touch(disk, to->directory, true);
    if (from) edo__inode_touch(disk, from->directory, true);
    if (to) set_present(disk, change->to, inode);
    if (from) set_present(disk, change->from, NULL);
    edo__list_push(&disk->journal, &change->link);
    disk->journal_length++;
    write_back(disk);
}

void edo__disk_sync_directory(struct edo__disk *disk, struct edo__inode *directory, uint64_t mark) {
    assert(S_ISDIR(directory->type));
    assert(mark <= disk->changes);
    directory->synced = EDO__MAX(directory->synced, mark);
    write_back(disk);
}

void edo__disk_commit(struct edo__disk *disk, uint64_t mark) {
    assert(mark <= disk->changes);
    if (!disk->node->options.ordered_names) return;
    while (disk->journal_length > 0 && oldest(disk)->number <= mark) retire_oldest(disk, true);
}

void edo__disk_sync_name(struct edo__disk *disk, const struct edo__path_lookup *lookup) {
    const struct dentry *name = lookup->is_dot_or_root ? NULL : find_name(disk, lookup);
    if (!name || !name->giver) return;
    name->giver->forced = true;
    write_back(disk);
}

/* ---- Power cuts ---- */

/* A change that survives makes the earlier renames that it builds on survive too. Otherwise a file
 * could end up under both of its names or under neither, and a directory inside itself. Likewise a
 * directory's removal needs the changes that emptied it. */
static void choose_survivors(struct edo__disk *disk, enum edo__survival survival) {
    bool directory_moved = false;
    for (struct edo__list *link = disk->journal.prev; link != &disk->journal; link = link->prev) {
        struct change *change = EDO__CONTAINER(link, struct change, link);
        bool is_rename = change->from && change->to;
        bool moves_directory = is_rename && S_ISDIR(change->inode->type);
        change->survives = is_synced(change) || survival == EDO__ALL_SURVIVE ||
                           (is_rename && (change->from->needed || change->to->needed)) ||
                           (moves_directory && directory_moved) ||
                           (change->from && change->from->directory->emptied) ||
                           (survival >= EDO__SOME_SURVIVE && edo__choose("surviving name", 2));
        if (!change->survives) continue;
        directory_moved |= moves_directory;
        if (change->removed) change->removed->emptied = true;
        if (change->from) change->from->needed = true;
        if (change->to) change->to->needed = true;
    }
}

/* With ordered_names. It reaches at least to the last change that is durable. */
static void choose_prefix(struct edo__disk *disk, enum edo__survival survival) {
    uint64_t last = disk->changes - disk->journal_length;
    EDO__LIST_EACH (link, &disk->journal) {
        const struct change *change = EDO__CONTAINER(link, struct change, link);
        if (is_synced(change) || survival == EDO__ALL_SURVIVE) last = change->number;
    }
    if (survival >= EDO__SOME_SURVIVE)
        last += edo__choose("surviving names", disk->changes - last + 1);
    EDO__LIST_EACH (link, &disk->journal) {
        struct change *change = EDO__CONTAINER(link, struct change, link);
        change->survives = change->number <= last;
    }
}

/* As fsck would, removes the entries of directories that have lost their names, so that they hold
 * no link or space. */
static void drop_lost_names(struct edo__disk *disk) {
    struct edo__list lost;
    edo__list_init(&lost);
    EDO__LIST_EACH (link, &disk->touched) {
        struct edo__inode *inode = EDO__CONTAINER(link, struct edo__inode, touched);
        assert(!S_ISDIR(inode->type) || inode->links <= 1);
        inode->emptied = false;
        if (inode->links == 0) edo__list_splice(&lost, &inode->names);
    }
    while (!edo__list_empty(&lost)) {
        struct dentry *name = EDO__CONTAINER(lost.next, struct dentry, link);
        edo__list_splice(&lost, &name->present->names);
        set_durable(disk, name, NULL);
        name->changes = 1;
        release_name(disk, name);
    }
}

static void restore_access(struct edo__inode *inode, enum edo__survival survival) {
    if (memcmp(&inode->access, &inode->durable_access, sizeof inode->access) == 0) return;
    if (survival == EDO__ALL_SURVIVE ||
        (survival >= EDO__SOME_SURVIVE && edo__choose("surviving permissions", 2)))
        inode->durable_access = inode->access;
    else
        inode->access = inode->durable_access;
}

static void trace_loss(const struct edo__disk *disk, const struct change *change) {
    const struct dentry *name = change->to ? change->to : change->from;
    assert(name);
    const char *what = change->from ? "removal of" : "creation of";
    if (change->from && change->to) what = "rename to";
    EDO__TRACE_LOSS(EDO__DISK_LOSSES, disk->node, "the %s \"%.*s\": a directory was not synced",
                    what, (int)name->length, name->text);
}

/* Returns whether it has lost anything. */
static bool restore_content(struct edo__disk *disk, struct edo__inode *inode,
                            enum edo__survival survival, bool traces) {
    struct edo__content *content = &inode->content;
    struct edo__loss loss = {0};
    uint64_t size_before = content->size;
    disk->pages_used -= content->pages_used;
    edo__content_cut_power(content, survival, &loss);
    disk->pages_used += content->pages_used;
    if (traces) {
        edo__loss_trace(disk, inode, &loss);
        edo__loss_trace_size(disk, inode, size_before);
    }
    content->errors = 0;
    return loss.ranges > 0 || content->size != size_before;
}

void edo__disk_cut_power(edo_node *node) {
    struct edo__disk *disk = edo__node_disk(node)->disk;
    if (!disk) return;
    enum edo__survival survival = (enum edo__survival)edo__choose("what survives", EDO__SURVIVALS);
    (node->options.ordered_names ? choose_prefix : choose_survivors)(disk, survival);
    while (disk->journal_length > 0) {
        const struct change *change = oldest(disk);
        if (!change->survives) trace_loss(disk, change);
        retire_oldest(disk, change->survives);
    }
    assert(edo__list_empty(&disk->journal));
    drop_lost_names(disk);
    assert(disk->orphans == 0);
    size_t losers = 0;
    for (struct edo__list *link; (link = edo__list_pop(&disk->touched));) {
        struct edo__inode *inode = EDO__CONTAINER(link, struct edo__inode, touched);
        assert(inode->users > 0); /* so it counts towards pages_used */
        losers += restore_content(disk, inode, survival, losers < MAX_TRACED_FILES);
        restore_access(inode, survival);
    }
    if (losers > MAX_TRACED_FILES)
        EDO__TRACE_LOSS(EDO__DISK_LOSSES, node, "content of %zu more files",
                        losers - MAX_TRACED_FILES);
}

/* ---- Whole disks ---- */

static struct edo__disk *format(edo_node *node, uint64_t inodes_made) {
    struct edo__disk *disk = edo__node_disk(node)->disk = edo__sim_new(sizeof *disk);
    disk->node = node;
    disk->umask = EDO__UMASK;
    disk->inodes_made = inodes_made;
    uint64_t capacity = node->options.disk_capacity;
    disk->capacity = (capacity ? capacity : DEFAULT_CAPACITY) / EDO__PAGE_SIZE;
    edo__list_init(&disk->inodes);
    edo__list_init(&disk->journal);
    edo__list_init(&disk->touched);
    edo__list_init(&disk->orphaned);
    disk->home = disk->root = edo__inode_use(disk, edo__inode_new(disk, S_IFDIR | 0755, NULL));
    disk->root->parent = disk->root;
    disk->root->links = 1;
    edo__disk_mkdir(disk, "/tmp", ACCESSPERMS);
    edo__disk_mkdir(disk, "/home", ACCESSPERMS);
    edo__disk_open(disk, "/home", O_RDONLY, 0, &disk->home);
    edo__disk_sync_directory(disk, disk->root, disk->changes);
    return disk;
}

/* Each node has a range of inode numbers to itself. */
struct edo__disk *edo__disk_of(edo_node *node) {
    return edo__node_disk(node)->disk ? edo__node_disk(node)->disk
                                      : format(node, (uint64_t)node->index << 40);
}

void edo__disk_wipe(edo_node *node) {
    struct edo__disk *disk = EDO_STEAL(edo__node_disk(node)->disk);
    if (!disk) return;
    while (disk->journal_length > 0) retire_oldest(disk, true);
    for (struct edo__list *link; (link = edo__list_pop(&disk->inodes));) {
        struct edo__inode *inode = EDO__CONTAINER(link, struct edo__inode, link);
        for (struct edo__list *name; (name = edo__list_pop(&inode->names));)
            edo__sim_free(EDO__CONTAINER(name, struct dentry, link));
        edo__content_destroy(&inode->content);
        edo__sim_free(inode);
    }
    edo__table_destroy(&disk->names);
    format(node, disk->inodes_made);
    edo__sim_free(disk);
}
