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

enum { MARK = -0xed0, CHUNK = 4096 };

/* It reads all records at its first use, which lets seekdir go back. */
struct directory {
    int mark; /* where glibc's has its descriptor */
    int descriptor;
    pthread_mutex_t lock; /* held while a read waits */
    bool loaded;
    char *records;
    size_t next, size;
};

static bool is_ours(const struct directory *directory) {
    return directory && directory->mark == MARK;
}

/* Closes the descriptor if it fails. */
static struct directory *wrap(int descriptor) {
    struct directory *directory = descriptor < 0 ? NULL : malloc(sizeof *directory);
    if (!directory) {
        if (descriptor >= 0) close(descriptor);
        return NULL;
    }
    *directory = (struct directory){.mark = MARK, .descriptor = descriptor};
    pthread_mutex_init(&directory->lock, NULL);
    return directory;
}

static struct directory *open_at(int at, const char *path) {
    return wrap(openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

HOOK(void *, opendir, const char *path) {
    return edo__in_world() ? open_at(AT_FDCWD, path) : REAL(opendir)(path);
}

const void *const edo__directories_hook = (const void *)edo__hook_opendir;

HOOK(void *, fdopendir, int descriptor) {
    if (!edo__is_simulated(descriptor)) return REAL(fdopendir)(descriptor);
    struct stat status;
    if (fstat(descriptor, &status) < 0) return NULL;
    if (S_ISDIR(status.st_mode)) return wrap(descriptor);
    errno = ENOTDIR;
    return NULL;
}

HOOK(int, closedir, struct directory *directory) {
    if (!is_ours(directory)) return REAL(closedir)(directory);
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

static int take(struct directory *directory, struct dirent **out) {
    int rc = load(directory);
    *out = NULL;
    if (rc < 0 || directory->next >= directory->size) return rc;
    *out = (struct dirent *)(void *)(directory->records + directory->next);
    directory->next += (*out)->d_reclen;
    (*out)->d_off = (off_t)directory->next;
    return 0;
}

HOOK(struct dirent *, readdir, struct directory *directory) {
    if (!is_ours(directory)) return REAL(readdir)(directory);
    struct dirent *entry = NULL;
    return RESULT(take(directory, &entry)) < 0 ? NULL : entry;
}

HOOK(int, readdir_r, struct directory *directory, struct dirent *room, struct dirent **out) {
    if (!is_ours(directory)) return REAL(readdir_r)(directory, room, out);
    int rc = take(directory, out);
    if (*out)
        *out = memcpy(room, *out, offsetof(struct dirent, d_name) + strlen((*out)->d_name) + 1);
    return -rc;
}

HOOK(int, dirfd, struct directory *directory) {
    return is_ours(directory) ? directory->descriptor : REAL(dirfd)(directory);
}

HOOK(long, telldir, struct directory *directory) {
    return is_ours(directory) ? (long)directory->next : REAL(telldir)(directory);
}

HOOK(void, seekdir, struct directory *directory, long position) {
    if (is_ours(directory))
        directory->next = (size_t)position;
    else
        REAL(seekdir)(directory, position);
}

HOOK(void, rewinddir, struct directory *directory) {
    if (!is_ours(directory)) {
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
    size_t most = directory->size / offsetof(struct dirent, d_name) + 1;
    struct dirent **entries = (struct dirent **)calloc(most, sizeof(struct dirent *));
    if (!entries) return -ENOMEM;
    int count = 0;
    for (struct dirent *entry = NULL; take(directory, &entry) == 0 && entry;) {
        if (filter && !filter(entry)) continue;
        struct dirent *copy = malloc(entry->d_reclen);
        if (!copy) {
            while (count > 0) free(entries[--count]);
            free((void *)entries);
            return -ENOMEM;
        }
        entries[count++] = memcpy(copy, entry, entry->d_reclen);
    }
    if (count == 0) free((void *)entries);
    *out = count > 0 ? entries : NULL;
    return count;
}

HOOK(int, scandirat, int at, const char *path, struct dirent ***out, filter_fn *filter,
     compare_fn *compare) {
    if (!edo__in_world()) return REAL(scandirat)(at, path, out, filter, compare);
    struct directory *directory = open_at(at, path);
    if (!directory) return -1;
    int count = collect(directory, out, filter);
    edo__hook_closedir(directory);
    if (count > 0 && compare) qsort((void *)*out, (size_t)count, sizeof(struct dirent *), compare);
    return RESULT(count);
}

HOOK(int, scandir, const char *path, struct dirent ***out, filter_fn *filter, compare_fn *compare) {
    return edo__in_world() ? edo__hook_scandirat(AT_FDCWD, path, out, filter, compare)
                           : REAL(scandir)(path, out, filter, compare);
}

static void close_for_glob(void *directory) {
    edo__hook_closedir(directory);
}

static struct dirent *read_for_glob(void *directory) {
    return edo__hook_readdir(directory);
}

HOOK(int, glob, const char *pattern, int flags, int (*failed)(const char *, int), glob_t *paths) {
    if (!edo__in_world() || !paths || (flags & GLOB_ALTDIRFUNC))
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

HOOK_ALIAS(readdir64, readdir);
HOOK_ALIAS(readdir64_r, readdir_r);
HOOK_ALIAS(scandir64, scandir);
HOOK_ALIAS(scandirat64, scandirat);
HOOK_ALIAS(glob64, glob);
