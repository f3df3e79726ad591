/* Workloads on files in the current directory. */
#include "workload.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { BLOCK = 4096, BLOCKS = 256, WRITERS = 16 };

static edo_file *scratch_file(void) {
    char path[40];
    edo_file *file = NULL;
    snprintf(path, sizeof path, "bench-%" PRIx64 ".tmp", edo_random_u64());
    EDO_ALWAYS(edo_file_open(&file, path, O_RDWR | O_CREAT | O_EXCL, 0600) == 0 &&
                   edo_fs_remove(path) == 0,
               "a file is made");
    return file;
}

int cached_reads(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_file) file = scratch_file();
    unsigned char block[BLOCK];
    for (unsigned i = 0; i < BLOCKS; i++)
        EDO_ALWAYS(edo_file_write_all_at(file, memset(block, (int)i, BLOCK), BLOCK, i * BLOCK) == 0,
                   "the file is filled");
    for (; job->done < job->count; job->done++) {
        uint64_t number = job->done * 7 % BLOCKS;
        EDO_ALWAYS(edo_file_read_exact_at(file, block, BLOCK, number * BLOCK) == 0 &&
                       block[BLOCK - 1] == number,
                   "the block is read");
    }
    return 0;
}

int cached_writes(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_file) file = scratch_file();
    char block[BLOCK];
    memset(block, 1, BLOCK);
    for (; job->done < job->count; job->done++)
        EDO_ALWAYS(edo_file_write_all_at(file, block, BLOCK, job->done * 7 % BLOCKS * BLOCK) == 0,
                   "the block is written");
    return 0;
}

static int append(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_file) file = scratch_file();
    char block[BLOCK];
    memset(block, 1, BLOCK);
    for (uint64_t i = 0; i < job->count; i++)
        EDO_ALWAYS(edo_file_write_all_at(file, block, BLOCK, i * BLOCK) == 0 &&
                       edo_file_sync_data(file) == 0,
                   "the block is durable");
    uint64_t size = 0;
    int rc = edo_file_size(file, &size);
    job->done = size / BLOCK;
    return rc;
}

int appends(void *job) {
    return share_out(job, WRITERS, append);
}
