/* Workloads on whole files and names, in a folder that they make in the current directory. */
#include "streams.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { PATH_SIZE = 64 };

static char folder[PATH_SIZE / 2], path[PATH_SIZE];

static void write_file(const char *name, const void *data, size_t size) {
    EDO_AUTO(edo_file) file = NULL;
    EDO_ALWAYS(edo_file_open(&file, name, O_WRONLY | O_CREAT, 0600) == 0 &&
                   edo_file_write_all_at(file, data, size, 0) == 0,
               "the file is written");
}

/* Makes the folder, with a file of job->size bytes at `path`, and returns its content. */
static unsigned char *set_up(const struct job *job) {
    snprintf(folder, sizeof folder, "bench-%" PRIx64 ".tmp", edo_random_u64());
    snprintf(path, sizeof path, "%s/file", folder);
    EDO_ALWAYS(edo_fs_mkdir(folder, 0700) == 0, "a folder is made");
    unsigned char *content = new_pattern(job->size);
    write_file(path, content, job->size);
    restart_clocks();
    return content;
}

static int tear_down(const struct job *job, unsigned char *content) {
    stop_clocks();
    free(content);
    edo_stat status;
    EDO_ALWAYS(edo_fs_stat(path, &status) == 0 && status.size == job->size, "the file is whole");
    int rc = edo_fs_remove(path);
    return rc < 0 ? rc : edo_fs_rmdir(folder);
}

int read_whole_files(void *arg) {
    struct job *job = arg;
    unsigned char *content = set_up(job);
    for (; job->done < job->count; job->done++) {
        char *data = NULL;
        size_t size = 0;
        EDO_ALWAYS(edo_fs_read(&data, &size, path, job->size) == 0 && size == job->size &&
                       (unsigned char)data[size - 1] == content[size - 1],
                   "the file is read");
        free(data);
    }
    return tear_down(job, content);
}

int write_whole_files(void *arg) {
    struct job *job = arg;
    unsigned char *content = set_up(job);
    for (; job->done < job->count; job->done++) write_file(path, content, job->size);
    return tear_down(job, content);
}

int replace_files(void *arg) {
    struct job *job = arg;
    unsigned char *content = set_up(job);
    for (; job->done < job->count; job->done++)
        EDO_ALWAYS(edo_fs_replace(path, content, job->size, 0600) == 0, "the file is replaced");
    return tear_down(job, content);
}

int stat_files(void *arg) {
    struct job *job = arg;
    unsigned char *content = set_up(job);
    for (edo_stat status; job->done < job->count; job->done++)
        EDO_ALWAYS(edo_fs_stat(path, &status) == 0 && status.size == job->size, "it has its size");
    return tear_down(job, content);
}

int create_files(void *arg) {
    struct job *job = arg;
    unsigned char *content = set_up(job);
    char name[PATH_SIZE];
    snprintf(name, sizeof name, "%s/new", folder);
    for (; job->done < job->count; job->done++) {
        edo_file *file = NULL;
        EDO_ALWAYS(edo_file_open(&file, name, O_WRONLY | O_CREAT | O_EXCL, 0600) == 0,
                   "a file is made");
        edo_file_unref(file);
        EDO_ALWAYS(edo_fs_remove(name) == 0, "the file is removed");
    }
    return tear_down(job, content);
}

int rename_files(void *arg) {
    struct job *job = arg;
    unsigned char *content = set_up(job);
    char name[PATH_SIZE];
    snprintf(name, sizeof name, "%s/new", folder);
    for (; job->done < job->count; job->done++)
        EDO_ALWAYS(edo_fs_rename(path, name) == 0 && edo_fs_rename(name, path) == 0,
                   "the file is renamed");
    return tear_down(job, content);
}

/* job->size is the number of entries. */
int list_folders(void *arg) {
    struct job *job = arg;
    unsigned char *content = set_up(job);
    char name[PATH_SIZE];
    for (size_t i = 1; i < job->size; i++) {
        snprintf(name, sizeof name, "%s/%zu", folder, i);
        EDO_ALWAYS(edo_fs_link(path, name) == 0, "a name is made");
    }
    restart_clocks();
    for (; job->done < job->count; job->done++) {
        EDO_AUTO(edo_dir) dir = NULL;
        EDO_ALWAYS(edo_dir_open(&dir, folder) == 0, "the folder opens");
        size_t found = 0;
        for (edo_dir_entry entry; edo_dir_next(dir, &entry) == 1;) found++;
        EDO_ALWAYS(found == job->size, "each entry comes");
    }
    stop_clocks();
    for (size_t i = 1; i < job->size; i++) {
        snprintf(name, sizeof name, "%s/%zu", folder, i);
        EDO_ALWAYS(edo_fs_remove(name) == 0, "the name is removed");
    }
    return tear_down(job, content);
}

static void send_file(const struct job *job, edo_stream *stream) {
    EDO_AUTO(edo_file) file = NULL;
    EDO_ALWAYS(edo_file_open(&file, path, O_RDONLY, 0) == 0, "the file opens");
    for (uint64_t i = 0; i < job->count; i++)
        EDO_ALWAYS(edo_send_file(stream, file, 0, job->size, NULL) == 0, "the file is sent");
}

int send_files(void *job) {
    unsigned char *content = set_up(job);
    int rc = receive_from(job, send_file);
    return rc < 0 ? rc : tear_down(job, content);
}
