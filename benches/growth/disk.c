/* Growth in the simulated disks. */
#include "growth.h"

static int scratch_files(void *size) {
    static char data[1 << 20];
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++) {
        EDO_AUTO(edo_file) file = NULL;
        rc = edo_file_open(&file, "scratch", O_RDWR | O_CREAT, 0600);
        if (rc == 0) rc = edo_file_write_all_at(file, data, sizeof data, 0);
        if (rc == 0) rc = edo_fs_remove("scratch");
        if (rc == 0) rc = edo_sleep(EDO_SEC(60));
    }
    return rc;
}

const struct growth_case disk_cases[] = {
    {.name = "disk-scratch-files", .test = scratch_files, .size = 30, .level_memory = true},
    {0},
};
