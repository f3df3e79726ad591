/* Reading and replacing whole files, by way of the public calls. */
#include "runtime/fs/storage.h"
#include "runtime/util/alloc.h"

#include <edo/fs.h>
#include <edo/random.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- Reading ---- */

struct block {
    char *bytes;
    size_t size, capacity;
};

/* The size that was expected is only a hint: the file may be growing, and those in /proc say 0. A
 * block always has a spare byte, which shows that there is more, or else takes the NUL. */
static int read_to_end(edo_file *file, size_t expected, size_t limit, struct block *block) {
    for (;;) {
        if (block->size > limit) return -EFBIG;
        if (block->size == block->capacity) {
            size_t wanted = block->capacity ? 2 * block->capacity : expected ? expected : 4096;
            size_t capacity = EDO__MIN(wanted, limit) + 1;
            char *bytes = realloc(block->bytes, capacity);
            if (!bytes) return -ENOMEM;
            *block = (struct block){bytes, block->size, capacity};
        }
        ssize_t count = edo_file_read_at(file, block->bytes + block->size,
                                         block->capacity - block->size, block->size);
        if (count <= 0) return (int)count;
        block->size += (size_t)count;
        if (block->size == expected && block->size < block->capacity) return 0;
    }
}

/* A file in /sys says that it has a page, whatever it holds, and takes no room. */
static int check_oversized(edo_file *file) {
    edo_stat status;
    int rc = edo_file_stat(file, &status);
    if (rc < 0) return rc;
    if (S_ISDIR(status.mode)) return -EISDIR;
    return status.allocated > 0 || status.size > (64 << 10) ? -EFBIG : 0;
}

int edo_fs_read(char **data, size_t *size, const char *path, size_t limit) {
    EDO_AUTO(edo_file) file = NULL;
    uint64_t expected = 0;
    int rc = data ? edo_file_open(&file, path, O_RDONLY | O_NOCTTY, 0) : -EINVAL;
    if (rc == 0) rc = edo_file_size(file, &expected);
    limit = EDO__MIN(limit, EDO__MAX_ALLOCATION);
    if (rc == 0 && expected > limit) rc = check_oversized(file);
    if (rc < 0) return rc;

    struct block block = {0};
    rc = read_to_end(file, expected, limit, &block);
    if (rc < 0) {
        free(block.bytes);
        return rc;
    }
    assert(block.size < block.capacity);
    assert(block.size <= limit);
    block.bytes[block.size] = '\0';
    *data = block.bytes;
    if (size) *size = block.size;
    return 0;
}

/* ---- Replacing ---- */

enum { MAX_LINKS = 40, AFFIXES = sizeof "..0123456789abcdef.tmp" - 1 };

/* Allocated, since it is too large for the smallest stacks. */
struct replacement {
    char path[PATH_MAX], temporary[PATH_MAX + AFFIXES];
    size_t name_at; /* where the last part of both begins */
    bool exists;
    edo_stat old;
};

/* Leaves in state->path the name that an open of it would make or write to. */
static int resolve(struct replacement *state) {
    for (int links = 0; links <= MAX_LINKS; links++) {
        const char *slash = strrchr(state->path, '/');
        state->name_at = slash ? (size_t)(slash + 1 - state->path) : 0;
        int rc = edo_fs_lstat(state->path, &state->old);
        state->exists = rc == 0;
        if (rc == -ENOENT) return state->path[state->name_at] ? 0 : -EISDIR;
        if (rc < 0 || S_ISREG(state->old.mode)) return rc;
        if (!S_ISLNK(state->old.mode)) return S_ISDIR(state->old.mode) ? -EISDIR : -EINVAL;

        /* The kernel refuses to follow a stranger's link in a directory such as /tmp. */
        rc = edo_fs_stat(state->path, &state->old);
        if (rc < 0 && rc != -ENOENT) return rc;
        ssize_t length = edo_fs_readlink(state->path, state->temporary, PATH_MAX);
        if (length < 0) return (int)length;
        size_t kept = state->temporary[0] == '/' ? 0 : state->name_at;
        if (kept + (size_t)length >= PATH_MAX) return -ENAMETOOLONG;
        memcpy(state->path + kept, state->temporary, (size_t)length + 1);
    }
    return -ELOOP;
}

static bool is_refusal(int rc) {
    return rc == -EPERM || rc == -EINVAL; /* the second, for an id that a container lacks */
}

static int copy_access(edo_file *file, const edo_stat *old) {
    edo_stat made;
    int rc = edo_file_stat(file, &made);
    if (rc < 0) return rc;
    mode_t mode = old->mode & ALLPERMS;
    if (made.group != old->group && is_refusal(rc = edo_file_chown(file, (uid_t)-1, old->group)))
        mode &= ~(mode_t)(S_ISGID | S_IRWXG) | (mode & S_IRWXO) << 3;
    if (rc < 0 && !is_refusal(rc)) return rc;
    if (made.user != old->user && is_refusal(rc = edo_file_chown(file, old->user, (gid_t)-1)))
        mode &= ~(mode_t)S_ISUID;
    if (rc < 0 && !is_refusal(rc)) return rc;
    return (made.mode & ALLPERMS) == mode ? 0 : edo_file_chmod(file, mode);
}

/* Until it has the old file's owner and group, no one else may write to the new one, or read it
 * unless everyone could read the old. The usual modes then need no chmod, which takes a thread. */
static mode_t initial_mode(const edo_stat *old) {
    const mode_t everyone = S_IRGRP | S_IROTH;
    return S_IRUSR | S_IWUSR | ((old->mode & everyone) == everyone ? everyone : 0);
}

static int write_and_rename(struct replacement *state, const void *data, size_t size, mode_t mode) {
    assert(state->name_at < PATH_MAX);
    (void)snprintf(state->temporary, sizeof state->temporary, "%.*s.%.*s.%016" PRIx64 ".tmp",
                   (int)state->name_at, state->path, NAME_MAX - AFFIXES,
                   state->path + state->name_at, edo_random_u64());
    EDO_AUTO(edo_file) file = NULL;
    int rc = edo_file_open(&file, state->temporary, O_WRONLY | O_CREAT | O_EXCL,
                           state->exists ? initial_mode(&state->old) : mode);
    if (rc < 0) return rc;
    if (size > 0) rc = edo_file_write_all_at(file, data, size, 0);
    if (rc == 0 && state->exists)
        rc = copy_access(file, &state->old); /* a write clears set-id bits */
    if (rc == 0) rc = edo_file_sync(file);
    int closed = edo_file_close(file);
    if (rc == 0) rc = closed;
    if (rc == 0) rc = edo_fs_rename(state->temporary, state->path);
    if (rc < 0) edo_fs_remove(state->temporary);
    return rc;
}

static int replace(struct replacement *state, const void *data, size_t size, mode_t mode) {
    int rc = resolve(state);
    if (rc < 0) return rc;
    /* Opened first, so that a lack of descriptors or of permission changes nothing. */
    EDO_AUTO(edo_file) directory = NULL;
    *(char *)mempcpy(state->temporary, state->path, state->name_at) = '\0';
    rc = edo_file_open(&directory, state->name_at ? state->temporary : ".", O_RDONLY | O_DIRECTORY,
                       0);
    if (rc == 0) rc = write_and_rename(state, data, size, mode);
    return rc < 0 ? rc : edo_file_sync(directory);
}

int edo_fs_replace(const char *path, const void *data, size_t size, mode_t mode) {
    if (!path || (!data && size > 0) || size > INT64_MAX) return -EINVAL;
    int rc = edo__storage_enter(edo__self());
    if (rc == 0) rc = edo__check_path(path);
    if (rc < 0) return rc;
    struct replacement *state = edo__alloc(sizeof *state);
    if (!state) return -ENOMEM;
    memcpy(state->path, path, strlen(path) + 1);
    EDO_SHIELD();
    rc = replace(state, data, size, mode);
    edo__free(state);
    return rc;
}
