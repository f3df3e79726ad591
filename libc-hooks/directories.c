/* The hooks that list directories. glibc's DIR reads without passing the hooks, so a run has its
 * own. */
#include "libc-hooks/files.h"
#include "libc-hooks/hook.h"

#include <dirent.h>
#include <glob.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAGIC = -0xed0, CHUNK = 4096 };

/* Stands in for DIR. It reads all of getdents64's records at its first use, which lets seekdir go
 * back. It can outlive its run, and then gives EBADF. */
struct directory {
    int magic; /* negative, at the offset where glibc's DIR has its descriptor */
    int descriptor;
    pthread_mutex_t lock; /* held while a read waits */
    bool loaded;
    char *records;
    size_t next, size;
};

static bool is_simulated(const struct directory *directory) {
    return directory && directory->magic == MAGIC;
}

/* Closes the descriptor if it fails. */
static struct directory *directory_new(int descriptor) {
    struct directory *directory = descriptor < 0 ? NULL : malloc(sizeof *directory);
    if (!directory) {
        if (descriptor >= 0) close(descriptor);
        return NULL;
    }
    *directory = (struct directory){.magic = MAGIC, .descriptor = descriptor};
    pthread_mutex_init(&directory->lock, NULL);
    return directory;
}

static struct directory *open_at(int at, const char *path) {
    return directory_new(openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

HOOK(STRONG, void *, opendir, const char *path) {
    LIBC_CALL(edo__io_is_simulated());
    return edo__io_is_simulated() ? open_at(AT_FDCWD, path) : REAL(opendir)(path);
}

HOOK(WEAK, void *, fdopendir, int descriptor) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!edo__is_simulated(descriptor)) return REAL(fdopendir)(descriptor);
    struct stat status;
    if (fstat(descriptor, &status) < 0) return NULL;
    if (S_ISDIR(status.st_mode)) return directory_new(descriptor);
    errno = ENOTDIR;
    return NULL;
}

HOOK(STRONG, int, closedir, struct directory *directory) {
    if (!is_simulated(directory)) return REAL(closedir)(directory);
    int rc = edo__hooks ? edo__hooks->descriptors->close(directory->descriptor) : -EBADF;
    free(directory->records);
    free(directory);
    return RESULT(rc);
}

/* After an error the next call goes on from there. */
static int read_records(struct directory *directory) {
    while (!directory->loaded) {
        if (!edo__hooks) return -EBADF;
        /* The room that is left at the end lets callers copy a whole struct dirent. */
        char *records = realloc(directory->records, directory->size + CHUNK);
        if (!records) return -ENOMEM;
        directory->records = records;
        ssize_t size = EDO__FILES->list(directory->descriptor, records + directory->size, CHUNK);
        if (size < 0 && size != -ENOENT) return (int)size; /* one that was removed is empty */
        assert(size <= CHUNK);
        directory->loaded = size <= 0;
        if (size > 0) directory->size += (size_t)size;
    }
    return 0;
}

static int load(struct directory *directory) {
    if (directory->loaded) return 0;
    pthread_mutex_lock(&directory->lock);
    int rc = read_records(directory);
    pthread_mutex_unlock(&directory->lock);
    return rc;
}

static int next_entry(struct directory *directory, struct dirent **out) {
    int rc = load(directory);
    *out = NULL;
    assert(rc < 0 || directory->loaded);
    if (rc < 0 || directory->next >= directory->size) return rc;
    *out = (struct dirent *)(void *)(directory->records + directory->next);
    directory->next += (*out)->d_reclen;
    (*out)->d_off = (off_t)directory->next;
    return 0;
}

HOOK(STRONG, struct dirent *, readdir, struct directory *directory) {
    LIBC_CALL(is_simulated(directory) && !directory->loaded);
    if (!is_simulated(directory)) return REAL(readdir)(directory);
    struct dirent *entry = NULL;
    return RESULT(next_entry(directory, &entry)) < 0 ? NULL : entry;
}

HOOK(STRONG, int, readdir_r, struct directory *directory, struct dirent *storage,
     struct dirent **out) {
    LIBC_CALL(is_simulated(directory) && !directory->loaded);
    if (!is_simulated(directory)) return REAL(readdir_r)(directory, storage, out);
    int rc = next_entry(directory, out);
    if (*out)
        *out = memcpy(storage, *out, offsetof(struct dirent, d_name) + strlen((*out)->d_name) + 1);
    return -rc;
}

HOOK(WEAK, int, dirfd, struct directory *directory) {
    return is_simulated(directory) ? directory->descriptor : REAL(dirfd)(directory);
}

HOOK(WEAK, long, telldir, struct directory *directory) {
    return is_simulated(directory) ? (long)directory->next : REAL(telldir)(directory);
}

HOOK(WEAK, void, seekdir, struct directory *directory, long position) {
    if (is_simulated(directory))
        directory->next = (size_t)position;
    else
        REAL(seekdir)(directory, position);
}

HOOK(WEAK, void, rewinddir, struct directory *directory) {
    if (!is_simulated(directory)) {
        REAL(rewinddir)(directory);
        return;
    }
    pthread_mutex_lock(&directory->lock);
    if (edo__hooks) EDO__FILES->seek(directory->descriptor, 0, SEEK_SET);
    directory->loaded = false;
    directory->next = directory->size = 0;
    pthread_mutex_unlock(&directory->lock);
}

/* ---- Whole listings ---- */

typedef int filter_fn(const struct dirent *entry);
typedef int compare_fn(const void *a, const void *b);

static int collect(struct directory *directory, struct dirent ***out, filter_fn *filter) {
    int rc = load(directory);
    if (rc < 0) return rc;
    size_t max_entries = directory->size / offsetof(struct dirent, d_name) + 1;
    struct dirent **entries = (struct dirent **)calloc(max_entries, sizeof(struct dirent *));
    if (!entries) return -ENOMEM;
    int count = 0;
    for (struct dirent *entry = NULL; next_entry(directory, &entry) == 0 && entry;) {
        if (filter && !filter(entry)) continue;
        struct dirent *copy = malloc(entry->d_reclen);
        if (!copy) {
            while (count > 0) free(entries[--count]);
            free((void *)entries);
            return -ENOMEM;
        }
        assert((size_t)count < max_entries); /* no record is shorter than its header */
        entries[count++] = memcpy(copy, entry, entry->d_reclen);
    }
    if (count == 0) free((void *)entries);
    *out = count > 0 ? entries : NULL;
    return count;
}

HOOK(WEAK, int, scandirat, int at, const char *path, struct dirent ***out, filter_fn *filter,
     compare_fn *compare) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(scandirat)(at, path, out, filter, compare);
    struct directory *directory = open_at(at, path);
    if (!directory) return -1;
    int count = collect(directory, out, filter);
    edo__hook_closedir(directory);
    if (count > 0 && compare) qsort((void *)*out, (size_t)count, sizeof(struct dirent *), compare);
    return RESULT(count);
}

HOOK(STRONG, int, scandir, const char *path, struct dirent ***out, filter_fn *filter,
     compare_fn *compare) {
    LIBC_CALL(edo__io_is_simulated());
    return edo__io_is_simulated() ? edo__hook_scandirat(AT_FDCWD, path, out, filter, compare)
                                  : REAL(scandir)(path, out, filter, compare);
}

static void close_for_glob(void *directory) {
    edo__hook_closedir(directory);
}

static struct dirent *read_for_glob(void *directory) {
    return edo__hook_readdir(directory);
}

HOOK(STRONG, int, glob, const char *pattern, int flags, int (*failed)(const char *, int),
     glob_t *paths) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated() || !paths || (flags & GLOB_ALTDIRFUNC))
        return REAL(glob)(pattern, flags, failed, paths);
    paths->gl_opendir = edo__hook_opendir;
    paths->gl_readdir = read_for_glob;
    paths->gl_closedir = close_for_glob;
    paths->gl_stat = stat;
    paths->gl_lstat = lstat;
    int rc = REAL(glob)(pattern, flags | GLOB_ALTDIRFUNC, failed, paths);
    if (rc == 0) paths->gl_flags &= ~GLOB_ALTDIRFUNC;
    return rc;
}

HOOK_ALIAS(STRONG, readdir64, readdir);
HOOK_ALIAS(STRONG, readdir64_r, readdir_r);
HOOK_ALIAS(STRONG, scandir64, scandir);
HOOK_ALIAS(WEAK, scandirat64, scandirat);
HOOK_ALIAS(STRONG, glob64, glob);

HOOK_FILE(directories, opendir);
