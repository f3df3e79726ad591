/* Inodes and names, the journal of changes to them, and what a power cut does to it all. */
#include "runtime/sim/disk/disk.h"
#include "runtime/sim/disk/tree.h"
#include "runtime/sim/draw.h"
#include "runtime/sim/memory.h"

#include <string.h>

#define DEFAULT_CAPACITY (UINT64_C(16) << 30)

/* Beyond this the oldest change reaches the disk by itself, so that memory stays bounded. */
enum { LONGEST_JOURNAL = 4096 };

struct name {
    struct edo__entry entry;
    struct edo__list link; /* in its directory */
    struct edo__inode *directory, *present, *durable;
    size_t changes; /* in the journal that mention it */
    bool needed;    /* in a power cut: a change to it survives */
    size_t length;
    char text[];
};

struct change {
    struct edo__list link;
    uint64_t number;
    struct edo__inode *inode;
    struct name *from, *to;
    bool forced; /* durable without a sync */
    bool survives;
};

/* ---- Inodes and names ---- */

struct edo__inode *edo__inode_new(struct edo__disk *disk, mode_t mode) {
    struct edo__inode *inode = edo__sim_new(sizeof *inode);
    inode->id = ++disk->inodes_made;
    inode->mode = mode;
    edo__content_init(&inode->content);
    edo__list_init(&inode->names);
    edo__list_push(&disk->inodes, &inode->link);
    return inode;
}

static struct edo__inode *ref(struct edo__inode *inode) {
    if (inode) inode->refs++;
    return inode;
}

static void unref(struct edo__inode *inode) {
    if (!inode || --inode->refs > 0) return;
    edo__list_remove(&inode->link);
    edo__content_destroy(&inode->content);
    edo__sim_free(inode);
}

struct edo__inode *edo__inode_use(struct edo__disk *disk, struct edo__inode *inode) {
    if (inode && inode->users++ == 0) disk->pages_used += inode->content.pages_used;
    return ref(inode);
}

void edo__inode_release(struct edo__disk *disk, struct edo__inode *inode) {
    if (inode && --inode->users == 0) disk->pages_used -= inode->content.pages_used;
    unref(inode);
}

static uint64_t key_of(const struct edo__place *place) {
    return edo__text_key(place->directory->id, place->name, place->length);
}

static struct name *find_name(const struct edo__disk *disk, const struct edo__place *place) {
    EDO__TABLE_EACH (entry, &disk->names, key_of(place)) {
        struct name *name = EDO__CONTAINER(entry, struct name, entry);
        if (name->directory == place->directory && name->length == place->length &&
            memcmp(name->text, place->name, name->length) == 0)
            return name;
    }
    return NULL;
}

struct edo__inode *edo__disk_look_up(struct edo__disk *disk, const struct edo__place *place) {
    const struct name *name = find_name(disk, place);
    return name ? name->present : NULL;
}

static struct name *hold_name(struct edo__disk *disk, const struct edo__place *place) {
    if (!place) return NULL;
    struct name *name = find_name(disk, place);
    if (!name) {
        name = edo__sim_new(sizeof *name + place->length + 1);
        name->directory = ref(place->directory);
        name->length = place->length;
        memcpy(name->text, place->name, place->length);
        edo__table_add(&disk->names, &name->entry, key_of(place));
        edo__list_push(&place->directory->names, &name->link);
    }
    name->changes++;
    return name;
}

static void set_present(struct edo__disk *disk, struct name *name, struct edo__inode *inode) {
    struct edo__inode *old = name->present;
    name->directory->children += (size_t)((inode != NULL) - (old != NULL));
    name->present = edo__inode_use(disk, inode);
    if (inode) inode->parent = name->directory;
    edo__inode_release(disk, old);
}

static void set_durable(struct name *name, struct edo__inode *inode) {
    struct edo__inode *old = name->durable;
    name->durable = ref(inode);
    unref(old);
}

/* Once no change to it is left, a name is what it durably is. */
static void let_go_of_name(struct edo__disk *disk, struct name *name) {
    if (!name || --name->changes > 0) return;
    name->needed = false;
    set_present(disk, name, name->durable);
    if (name->present) return;
    edo__table_remove(&disk->names, &name->entry);
    edo__list_remove(&name->link);
    unref(name->directory);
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
    if (survives && change->from && (!change->to || change->from->durable == change->inode))
        set_durable(change->from, NULL);
    if (survives && change->to) set_durable(change->to, change->inode);
    let_go_of_name(disk, change->from);
    let_go_of_name(disk, change->to);
    unref(change->inode);
    edo__list_remove(&change->link);
    edo__sim_free(change);
    disk->journal_length--;
}

static void write_back(struct edo__disk *disk) {
    while (disk->journal_length > LONGEST_JOURNAL ||
           (disk->journal_length && is_synced(oldest(disk))))
        retire_oldest(disk, true);
}

void edo__disk_change(struct edo__disk *disk, struct edo__inode *inode,
                      const struct edo__place *from, const struct edo__place *to) {
    struct change *change = edo__sim_alloc(sizeof *change);
    *change = (struct change){.number = ++disk->changes,
                              .inode = ref(inode),
                              .from = hold_name(disk, from),
                              .to = hold_name(disk, to)};
    if (to) set_present(disk, change->to, inode);
    if (from) set_present(disk, change->from, NULL);
    edo__list_push(&disk->journal, &change->link);
    disk->journal_length++;
    write_back(disk);
}

void edo__disk_sync_directory(struct edo__disk *disk, struct edo__inode *directory, uint64_t mark) {
    directory->synced = EDO__MAX(directory->synced, mark);
    write_back(disk);
}

void edo__disk_sync_name(struct edo__disk *disk, const struct edo__place *place) {
    const struct name *name = place->special ? NULL : find_name(disk, place);
    if (!name || name->changes == 0) return;
    struct edo__list *link = disk->journal.prev;
    while (link != &disk->journal && EDO__CONTAINER(link, struct change, link)->to != name)
        link = link->prev;
    if (link != &disk->journal) EDO__CONTAINER(link, struct change, link)->forced = true;
    write_back(disk);
}

/* ---- Power cuts ---- */

/* A change takes along the earlier renames that it builds on. Without them a file could end up
 * under both of its names or under neither, and a directory inside itself. */
static void choose_survivors(struct edo__disk *disk, enum edo__survival survival) {
    bool directory_moved = false;
    for (struct edo__list *link = disk->journal.prev; link != &disk->journal; link = link->prev) {
        struct change *change = EDO__CONTAINER(link, struct change, link);
        bool is_rename = change->from && change->to;
        bool moves_directory = is_rename && S_ISDIR(change->inode->mode);
        change->survives = is_synced(change) || survival == EDO__ALL_SURVIVE ||
                           (is_rename && (change->from->needed || change->to->needed)) ||
                           (moves_directory && directory_moved) ||
                           (survival == EDO__SOME_SURVIVE && edo__choose("surviving name", 2));
        if (!change->survives) continue;
        directory_moved |= moves_directory;
        if (change->from) change->from->needed = true;
        if (change->to) change->to->needed = true;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the directories, which a path's length bounds. */
static uint64_t pages_under(struct edo__inode *directory) {
    uint64_t pages = 0;
    EDO__LIST_EACH (link, &directory->names) {
        struct edo__inode *inode = EDO__CONTAINER(link, struct name, link)->present;
        inode->parent = directory;
        pages += S_ISDIR(inode->mode) ? pages_under(inode) : inode->content.pages_used;
    }
    return pages;
}

void edo__disk_cut_power(edo_node *node) {
    struct edo__disk *disk = node->disk;
    if (!disk) return;
    uint64_t choice = edo__choose("what survives", 4);
    enum edo__survival survival = (enum edo__survival)EDO__MIN(choice, EDO__SOME_SURVIVE);
    choose_survivors(disk, survival);
    while (disk->journal_length > 0) retire_oldest(disk, oldest(disk)->survives);
    EDO__LIST_EACH (link, &disk->inodes)
        edo__content_cut_power(&EDO__CONTAINER(link, struct edo__inode, link)->content, survival);
    disk->pages_used = pages_under(disk->root);
}

/* ---- Whole disks ---- */

static struct edo__disk *format(edo_node *node, uint64_t inodes_made) {
    struct edo__disk *disk = node->disk = edo__sim_new(sizeof *disk);
    disk->inodes_made = inodes_made;
    uint64_t capacity = node->options.disk_capacity;
    disk->capacity = (capacity ? capacity : DEFAULT_CAPACITY) / EDO__PAGE_SIZE;
    edo__list_init(&disk->inodes);
    edo__list_init(&disk->journal);
    disk->home = disk->root = edo__inode_use(disk, edo__inode_new(disk, S_IFDIR));
    disk->root->parent = disk->root;
    edo__disk_mkdir(disk, "/tmp");
    edo__disk_mkdir(disk, "/home");
    edo__disk_open(disk, "/home", O_RDONLY, &disk->home);
    edo__disk_sync_directory(disk, disk->root, disk->changes);
    return disk;
}

/* Each node has a range of inode numbers to itself. */
struct edo__disk *edo__disk_of(edo_node *node) {
    return node->disk ? node->disk : format(node, (uint64_t)node->index << 40);
}

void edo__disk_wipe(edo_node *node) {
    struct edo__disk *disk = EDO_STEAL(node->disk);
    if (!disk) return;
    while (disk->journal_length > 0) retire_oldest(disk, true);
    for (struct edo__list *link; (link = edo__list_pop(&disk->inodes));) {
        struct edo__inode *inode = EDO__CONTAINER(link, struct edo__inode, link);
        for (struct edo__list *name; (name = edo__list_pop(&inode->names));)
            edo__sim_free(EDO__CONTAINER(name, struct name, link));
        edo__content_destroy(&inode->content);
        edo__sim_free(inode);
    }
    edo__table_destroy(&disk->names);
    format(node, disk->inodes_made);
    edo__sim_free(disk);
}
