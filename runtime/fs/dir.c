/* Listings of directories, read a buffer at a time. */
#include "runtime/fs/storage.h"
#include "runtime/util/alloc.h"

#include <edo/fs.h>

#include <dirent.h>

struct edo_dir {
    edo__refs refs;
    edo_file *file;
    atomic_bool busy; /* the task that set it owns the rest */
    bool ended;       /* the last entry has been taken */
    size_t next, end;
    alignas(struct dirent64) char records[(16 << 10) - 64];
};

int edo_dir_open(edo_dir **out, const char *path) {
    EDO_AUTO(edo_file) file = NULL;
    int rc = out ? edo_file_open(&file, path, O_RDONLY | O_DIRECTORY, 0) : -EINVAL;
    if (rc < 0) return rc;
    edo_dir *dir = edo__alloc_zeroed(sizeof *dir);
    if (!dir) return -ENOMEM;
    atomic_init(&dir->refs, 1);
    dir->file = EDO_STEAL(file);
    *out = dir;
    return 0;
}

static int refill(edo_task *self, edo_dir *dir) {
    ssize_t size =
        EDO__STORAGE(self, list, dir->file->descriptor, dir->records, sizeof dir->records);
    if (size < 0) return size == -ENOENT ? 0 : (int)size; /* it was removed, so it is empty */
    dir->next = 0;
    dir->end = (size_t)size;
    return size > 0;
}

static int take_entry(edo_task *self, edo_dir *dir, edo_dir_entry *entry) {
    for (;;) {
        int rc = dir->next < dir->end ? 1 : dir->ended ? 0 : refill(self, dir);
        if (rc <= 0) return rc;
        struct dirent64 head; /* a record is shorter than its type */
        const char *name = dir->records + dir->next + offsetof(struct dirent64, d_name);
        memcpy(&head, dir->records + dir->next, offsetof(struct dirent64, d_name));
        dir->next += head.d_reclen;
        dir->ended = head.d_off == INT64_MAX;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) continue;
        size_t size = strlen(name) + 1;
        if (size > sizeof entry->name)
            return -ENAMETOOLONG; /* some foreign file systems have such */
        *entry = (edo_dir_entry){.inode = head.d_ino, .type = (uint32_t)DTTOIF(head.d_type)};
        memcpy(entry->name, name, size);
        return 1;
    }
}

int edo_dir_next(edo_dir *dir, edo_dir_entry *entry) {
    edo_task *self = edo__self();
    int rc = dir && entry ? edo__file_begin(self, dir->file) : -EINVAL;
    if (rc < 0) return rc;
    rc = -EBUSY;
    /* Acquire and release hand the buffer from one caller to the next. */
    if (!atomic_exchange_explicit(&dir->busy, true, memory_order_acquire)) {
        rc = take_entry(self, dir, entry);
        atomic_store_explicit(&dir->busy, false, memory_order_release);
    }
    return (int)edo__file_end(self, dir->file, "lists", rc);
}

edo_dir *edo_dir_ref(edo_dir *dir) {
    if (dir) edo__ref(&dir->refs);
    return dir;
}

void edo_dir_unref(edo_dir *dir) {
    if (!dir || !edo__unref(&dir->refs)) return;
    edo_file_unref(dir->file);
    edo__free(dir);
}
