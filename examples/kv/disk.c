/* One file of checksummed records.
 *
 * A seal at the start of the file says where the records end. A save syncs the new records, and
 * only then moves the seal and syncs that. So what lies beyond the seal was never promised to
 * anyone and is ignored, and any flaw before it is damage. With one sync, a torn last record and a
 * damaged one would look alike.
 *
 * Two syncs over zeros that are already on the disk cost less than one that grows the file. */
#include "disk.h"

#include <endian.h>
#include <fnmatch.h>

enum { VERSION = 2, FIRST_RECORD = 4096 };

/* Little-endian. The file begins with two copies, in one sector so that a power cut cannot tear
 * them. A write that stops short can, but only one. */
struct seal {
    char magic[8];
    uint32_t starts, version;
    uint64_t size;
    uint32_t records_checksum, own_checksum;
};

static uint32_t checksum_of(const struct seal *seal) {
    return htole32(edo_crc32c(0, seal, offsetof(struct seal, own_checksum)));
}

static void make_seals(struct seal copies[2], const struct disk *disk, uint64_t size) {
    struct seal seal = {"edo-kv\n",    htole32(disk->starts),   htole32(VERSION),
                        htole64(size), htole32(disk->checksum), 0};
    seal.own_checksum = checksum_of(&seal);
    copies[0] = copies[1] = seal;
}

/* ---- Writing ---- */

void disk_add(struct disk *disk, edo_view head, edo_view tail) {
    disk->checksum = edo_crc32c(disk->checksum, head.data, head.size);
    disk->checksum = edo_crc32c(disk->checksum, tail.data, tail.size);
    put_number(&disk->unsaved, head.size + tail.size);
    put_bytes(&disk->unsaved, head);
    put_bytes(&disk->unsaved, tail);
    put_number(&disk->unsaved, disk->checksum);
}

struct disk disk_draft(const struct disk *disk) {
    struct disk draft = {disk->directory, disk->path, disk->lock, .growth = disk->growth,
                         .starts = disk->starts};
    memset(put_room(&draft.unsaved, FIRST_RECORD), 0, FIRST_RECORD);
    return draft;
}

/* A sync that failed is never tried again: Linux has dropped the pages, and would now say yes. */
static int write_durably(struct disk *disk, const void *data, size_t size, uint64_t offset) {
    int rc = edo_file_write_all_at(disk->file, data, size, offset);
    return rc < 0 ? rc : edo_file_sync_data(disk->file);
}

/* The seal vouches for the records, and nothing for the seal: if its write went astray, the old one
 * would pass for the latest. */
static int move_seal(struct disk *disk, uint64_t size) {
    struct seal seals[2], found[2];
    make_seals(seals, disk, size);
    int rc = write_durably(disk, seals, sizeof seals, 0);
    if (rc == 0) rc = edo_file_read_exact_at(disk->file, found, sizeof found, 0);
    return rc == 0 && memcmp(seals, found, sizeof seals) != 0 ? -EIO : rc;
}

static int extend_file(struct disk *disk, uint64_t size) {
    int rc = write_durably(disk, disk->unsaved.data, disk->unsaved.size, disk->size);
    return rc < 0 ? rc : move_seal(disk, size);
}

/* Whether to try again. A server that merely lacks a descriptor must not exit. */
static bool waited_for_descriptor(int *rc) {
    return (*rc == -EMFILE || *rc == -ENFILE) && (*rc = edo_sleep(EDO_MS(10))) == 0;
}

static int replace_file(struct disk *disk, uint64_t size) {
    make_seals((struct seal *)disk->unsaved.data, disk, size);
    int rc = 0;
    do rc = edo_fs_replace(disk->path, disk->unsaved.data, disk->unsaved.size, 0600);
    while (waited_for_descriptor(&rc));
    if (rc < 0) return rc;
    do rc = edo_file_open(&disk->file, disk->path, O_RDWR, 0);
    while (waited_for_descriptor(&rc));
    return rc;
}

int disk_save(struct disk *disk) {
    if (disk->unsaved.size == 0) return 0;
    uint64_t size = disk->size + disk->unsaved.size;
    if (size > disk->room) {
        memset(put_room(&disk->unsaved, disk->growth), 0, disk->growth);
        disk->room = size + disk->growth;
    }
    int rc = disk->size == 0 ? replace_file(disk, size) : extend_file(disk, size);
    disk->size = size;
    clear(&disk->unsaved);
    return rc;
}

/* edo_fs_replace can also fail after its rename. */
static bool is_in_place(const struct disk *disk) {
    edo_stat opened, named;
    return edo_file_stat(disk->file, &opened) == 0 && edo_fs_stat(disk->path, &named) == 0 &&
           opened.inode == named.inode;
}

int disk_replace(struct disk *disk, struct disk *draft) {
    int rc = disk_save(draft);
    bool no_room = (rc == -ENOSPC || rc == -EDQUOT || rc == -EFBIG) && is_in_place(disk);
    struct disk *ended = no_room ? draft : disk;
    edo_file_unref(ended->file);
    free(ended->unsaved.data);
    if (no_room) return 0;
    *disk = *draft;
    return rc < 0 ? rc : 1;
}

/* ---- Opening ---- */

static int read_records(struct disk *disk, edo_view file, bool (*replay)(void *, edo_view),
                        void *context) {
    struct seal seal;
    if (file.size < FIRST_RECORD) return -EBADMSG;
    memcpy(&seal, file.data, sizeof seal);
    if (seal.own_checksum != checksum_of(&seal))
        memcpy(&seal, file.data + sizeof seal, sizeof seal);
    if (seal.own_checksum != checksum_of(&seal)) return -EBADMSG;
    if (le32toh(seal.version) > VERSION) return -EPROTONOSUPPORT;
    disk->starts = le32toh(seal.starts);
    disk->size = le64toh(seal.size);
    disk->room = file.size;
    if (disk->size < FIRST_RECORD || disk->size > file.size) return -EBADMSG;

    struct cursor rest = {{file.data + FIRST_RECORD, disk->size - FIRST_RECORD}, false};
    while (rest.rest.size > 0) {
        edo_view record = take_field(&rest);
        uint32_t checksum = edo_crc32c(disk->checksum, record.data, record.size);
        if (take_number(&rest) != checksum || rest.failed) return -EBADMSG;
        if (!replay(context, record)) return -EBADMSG;
        disk->checksum = checksum;
    }
    return disk->checksum == le32toh(seal.records_checksum) ? 0 : -EBADMSG;
}

static char *path_in(const char *directory, const char *name) {
    char *path = allocate(NULL, strlen(directory) + strlen(name) + 2);
    sprintf(path, "%s/%s", directory, name);
    return path;
}

/* One that exists may be from a start that ended before the sync. */
static int make_directory(const char *directory) {
    int made = edo_fs_mkdir(directory, 0700);
    if (made < 0 && made != -EEXIST) return made;
    char *parent = path_in(directory, "..");
    int rc = edo_fs_sync_dir(parent);
    free(parent);
    return rc == -EACCES && made < 0 ? 0 : rc; /* someone else's, who made this one for us */
}

/* A crash in edo_fs_replace leaves these, and they can be large. */
static int remove_leftovers(const char *directory) {
    EDO_AUTO(edo_dir) listing = NULL;
    int rc = edo_dir_open(&listing, directory);
    for (edo_dir_entry entry; rc == 0 && (rc = edo_dir_next(listing, &entry)) == 1;) {
        char *path = path_in(directory, entry.name);
        rc = fnmatch("." DISK_FILE ".*.tmp", entry.name, 0) == 0 ? edo_fs_remove(path) : 0;
        free(path);
    }
    return rc;
}

int disk_open(struct disk *disk, const char *directory, size_t growth,
              bool (*replay)(void *, edo_view), void *context) {
    *disk = (struct disk){directory, path_in(directory, DISK_FILE), .growth = growth};
    int rc = make_directory(directory);
    if (rc == 0) rc = edo_file_open(&disk->lock, directory, O_RDONLY | O_DIRECTORY, 0);
    if (rc == 0) rc = edo_file_try_lock(disk->lock, EDO_LOCK_EXCLUSIVE);
    if (rc == 0) rc = remove_leftovers(directory);
    if (rc < 0) return rc;

    struct buffer file = {0};
    rc = edo_fs_read(&file.data, &file.size, disk->path, SIZE_MAX);
    if (rc == -ENOENT) *disk = disk_draft(disk);
    if (rc < 0) return rc == -ENOENT ? 0 : rc;
    rc = read_records(disk, view_of(&file), replay, context);
    free(file.data);

    /* After a kill or a failed sync, the name and the seal may be in the kernel's cache alone. The
     * first write mends a torn copy. The second differs, so reading it back shows that it landed.
     */
    if (rc == 0) rc = edo_file_sync(disk->lock);
    if (rc == 0) rc = edo_file_open(&disk->file, disk->path, O_RDWR, 0);
    if (rc == 0) rc = move_seal(disk, disk->size);
    disk->starts++;
    return rc < 0 ? rc : move_seal(disk, disk->size);
}

void disk_close(struct disk *disk) {
    edo_file_unref(disk->file);
    edo_file_unref(disk->lock);
    free(disk->path);
    free(disk->unsaved.data);
}
