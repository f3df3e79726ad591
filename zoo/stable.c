/* The record and its checksum are written aside, read back, and renamed into place. */
#include "stable.h"

#include <edo/sim.h>

#include <stdlib.h>
#include <string.h>

/* out may be NULL, to check the file only. */
static int read_record(const char *path, void *out, size_t size) {
    char *data = NULL;
    size_t length = 0;
    int rc = edo_fs_read(&data, &length, path, size + sizeof(uint64_t));
    if (rc < 0) return rc;
    bool whole = length == size + sizeof(uint64_t) &&
                 memcmp(data + size, &(uint64_t){edo_crc32c(0, data, size)}, sizeof(uint64_t)) == 0;
    if (whole && out) memcpy(out, data, size);
    free(data);
    return whole ? 0 : -EBADMSG;
}

static int write_record(const char *path, const void *record, size_t size) {
    EDO_AUTO(edo_file) file = NULL;
    uint64_t sum = edo_crc32c(0, record, size);
    struct iovec parts[] = {{(void *)record, size}, {&sum, sizeof sum}};
    int rc = edo_file_open(&file, path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (rc == 0) rc = edo_file_writev_all_at(file, parts, 2, 0);
    return rc < 0 ? rc : edo_file_sync(file);
}

static bool rotted;

bool stable_has_rotted(void) {
    return rotted;
}

bool stable_load(void *record, size_t size) {
    do {
        /* The last boot may have been killed between its rename and its sync. */
        int rc = edo_fs_sync_dir(".");
        if (rc == 0) rc = read_record("record", record, size);
        if (rc == 0 || rc == -ENOENT) return true;
        if (rc == -EBADMSG) {
            EDO_ALWAYS(edo_sim_fault_count(EDO_INJECT_BIT_FLIP) > 0, "only rot damages a record");
            rotted = true;
            return false;
        }
    } while (edo_sleep(EDO_MS(100)) == 0);
    return false;
}

int stable_replace(void *record, const void *next, size_t size) {
    int rc = write_record("record.new", next, size);
    if (rc == 0) rc = read_record("record.new", NULL, size);
    if (rc == 0) rc = edo_fs_rename("record.new", "record");
    if (rc == 0) rc = edo_fs_sync_dir(".");
    if (rc == 0) memcpy(record, next, size);
    return rc;
}
