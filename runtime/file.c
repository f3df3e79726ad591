/* Open files. */
#include "runtime/alloc.h"
#include "runtime/storage.h"
#include "runtime/trace.h"

#include <edo/file.h>

struct edo_file {
    edo__refs refs;
    int descriptor;
    edo_runtime *runtime; /* referenced */
    struct edo__lock lock;
    bool closed;
    uint32_t users;
    struct edo__list closer; /* waits for the users to leave */
};

int edo_file_open(edo_file **out, const char *path, int flags, mode_t mode) {
    if (!out || !path) return -EINVAL;
    edo_task *self = edo__self();
    int rc = edo__storage_enter(self);
    if (rc < 0) return rc;
    edo_file *file = edo__alloc(sizeof *file); /* first, since the open may create or truncate */
    if (!file) return -ENOMEM;

    int descriptor = (int)EDO__STORAGE(self, open, path, flags | O_CLOEXEC, mode);
    EDO__TRACE(self->runtime, EDO__DEBUG, "opens %s: %s", path, EDO__RESULT(descriptor));
    if (descriptor < 0) {
        edo__free(file);
        return descriptor;
    }
    *file =
        (edo_file){.refs = 1, .descriptor = descriptor, .runtime = edo_runtime_ref(self->runtime)};
    edo__list_init(&file->closer);
    *out = file;
    return 0;
}

static bool is_gone(const edo_file *file) {
    return file->closed || file->runtime->descriptors_gone;
}

static int begin_use(edo_task *self, edo_file *file) {
    if (!file) return -EINVAL;
    int rc = edo__storage_enter(self);
    if (rc < 0) return rc;
    edo__lock(&file->lock);
    bool closed = is_gone(file);
    if (!closed) file->users++;
    edo__unlock(&file->lock);
    return closed ? -EBADF : 0;
}

static ssize_t end_use(edo_task *self, edo_file *file, const char *verb, ssize_t result) {
    EDO__TRACE(self->runtime, EDO__DEBUG, "%s file %d: %s", verb, file->descriptor,
               EDO__RESULT(result));
    EDO__WOKEN(woken);
    edo__lock(&file->lock);
    if (--file->users == 0) edo__claim_all(&file->closer, 0, &woken);
    edo__unlock(&file->lock);
    edo__wake_all(&woken);
    return result;
}

/* ---- Reading and writing ---- */

enum direction { READ, WRITE };

/* The bytes of a write are never written to. */
static ssize_t transfer(edo_task *self, const edo_file *file, enum direction direction,
                        const char *bytes, size_t size, uint64_t offset) {
    size = EDO__MIN(size, EDO__MAX_TRANSFER);
    if (offset > INT64_MAX - size) return -EINVAL;
    return direction == READ
               ? EDO__STORAGE(self, read, file->descriptor, (char *)bytes, size, offset)
               : EDO__STORAGE(self, write, file->descriptor, bytes, size, offset);
}

/* Makes one transfer and returns its count, or with `all` as many as it takes and returns 0. */
static ssize_t transfer_at(edo_file *file, enum direction direction, bool all, const char *bytes,
                           size_t size, uint64_t offset) {
    if (!bytes || offset > INT64_MAX) return -EINVAL;
    edo_task *self = edo__self();
    int rc = begin_use(self, file);
    if (rc < 0) return rc;
    size_t done = 0;
    ssize_t moved = 0;
    do {
        moved = transfer(self, file, direction, bytes + done, size - done, offset + done);
        if (moved > 0) done += (size_t)moved;
    } while (all && moved > 0 && done < size);
    moved = end_use(self, file, direction == READ ? "reads" : "writes",
                    moved < 0 ? moved : (ssize_t)done);
    if (moved < 0 || !all) return moved;
    return done < size ? -ENODATA : 0;
}

ssize_t edo_file_read_at(edo_file *file, void *buffer, size_t size, uint64_t offset) {
    return transfer_at(file, READ, false, buffer, size, offset);
}

ssize_t edo_file_write_at(edo_file *file, const void *data, size_t size, uint64_t offset) {
    return transfer_at(file, WRITE, false, data, size, offset);
}

int edo_file_read_exact_at(edo_file *file, void *buffer, size_t size, uint64_t offset) {
    return (int)transfer_at(file, READ, true, buffer, size, offset);
}

int edo_file_write_all_at(edo_file *file, const void *data, size_t size, uint64_t offset) {
    return (int)transfer_at(file, WRITE, true, data, size, offset);
}

/* ---- Syncing and sizing ---- */

static int sync_file(edo_file *file, bool data_only) {
    edo_task *self = edo__self();
    int rc = begin_use(self, file);
    if (rc < 0) return rc;
    return (int)end_use(self, file, "syncs", EDO__STORAGE(self, sync, file->descriptor, data_only));
}

int edo_file_sync(edo_file *file) {
    return sync_file(file, false);
}

int edo_file_sync_data(edo_file *file) {
    return sync_file(file, true);
}

int edo_file_size(edo_file *file, uint64_t *size) {
    edo_task *self = edo__self();
    int rc = size ? begin_use(self, file) : -EINVAL;
    if (rc < 0) return rc;
    ssize_t length = end_use(self, file, "measures", EDO__STORAGE(self, length, file->descriptor));
    if (length < 0) return (int)length;
    *size = (uint64_t)length;
    return 0;
}

int edo_file_truncate(edo_file *file, uint64_t size) {
    edo_task *self = edo__self();
    int rc = size <= INT64_MAX ? begin_use(self, file) : -EINVAL;
    if (rc < 0) return rc;
    return (int)end_use(self, file, "truncates",
                        EDO__STORAGE(self, truncate, file->descriptor, size));
}

/* ---- Closing ---- */

int edo_file_close(edo_file *file) {
    edo_task *self = edo__self();
    int rc = file ? edo__storage_enter(self) : -EINVAL;
    if (rc < 0) return rc;

    EDO_SHIELD();
    edo__lock(&file->lock);
    bool was_closed = is_gone(file);
    file->closed = true;
    if (!was_closed && file->users > 0) {
        static const struct edo__kind kind = {.what = "the calls on a file to finish"};
        edo__wait_in_line(&EDO__WAITER(&kind, file, closer, .task = self));
    } else {
        edo__unlock(&file->lock);
    }
    if (was_closed) return -EBADF;
    /* The descriptor is gone even if a signal interrupts the close. */
    rc = (int)EDO__STORAGE_ONCE(self, close, file->descriptor);
    EDO__TRACE(self->runtime, EDO__DEBUG, "closes file %d: %s", file->descriptor, EDO__RESULT(rc));
    return rc == -EINTR ? 0 : rc;
}

edo_file *edo_file_ref(edo_file *file) {
    if (file) edo__ref(&file->refs);
    return file;
}

void edo_file_unref(edo_file *file) {
    if (!file || !edo__unref(&file->refs)) return;
    if (!is_gone(file)) EDO__CALL(file->runtime->providers.storage, drop, file->descriptor);
    edo_runtime_unref(file->runtime);
    edo__free(file);
}
