/* Calls on paths. */
#include "runtime/storage.h"
#include "runtime/trace.h"

#include <edo/file.h>

static int begin(edo_task *self, const char *path) {
    return path ? edo__storage_enter(self) : -EINVAL;
}

static int traced(const edo_task *self, const char *verb, const char *path, ssize_t result) {
    EDO__TRACE(self->runtime, EDO__DEBUG, "%s %s: %s", verb, path, EDO__RESULT(result));
    return (int)result;
}

int edo_fs_rename(const char *from, const char *to) {
    edo_task *self = edo__self();
    int rc = to ? begin(self, from) : -EINVAL;
    if (rc < 0) return rc;
    rc = (int)EDO__STORAGE(self, rename, from, to);
    EDO__TRACE(self->runtime, EDO__DEBUG, "renames %s to %s: %s", from, to, EDO__RESULT(rc));
    return rc;
}

int edo_fs_remove(const char *path) {
    edo_task *self = edo__self();
    int rc = begin(self, path);
    return rc < 0 ? rc : traced(self, "removes", path, EDO__STORAGE(self, remove, path));
}

int edo_fs_mkdir(const char *path, mode_t mode) {
    edo_task *self = edo__self();
    int rc = begin(self, path);
    return rc < 0 ? rc
                  : traced(self, "makes directory", path, EDO__STORAGE(self, mkdir, path, mode));
}

int edo_fs_sync_dir(const char *path) {
    EDO_AUTO(edo_file) directory = NULL;
    int rc = edo_file_open(&directory, path, O_RDONLY | O_DIRECTORY, 0);
    if (rc < 0) return rc;
    EDO_SHIELD();
    return edo_file_sync(directory);
}
