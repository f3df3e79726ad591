/* Files through libc, for tests. */
#ifndef EDO_TESTS_LIBC_FILES_H
#define EDO_TESTS_LIBC_FILES_H

#include "tests/support/harness.h"

#include <dirent.h>
#include <stdio.h>

/* Of the process, so inside a simulated run only on the host. */
static inline int count_descriptors(void) {
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory);
    int count = 0;
    while (readdir(directory)) count++;
    closedir(directory);
    return count;
}

static inline void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* Of up to 64 KiB; good until the next call. */
static inline char *read_file(const char *path) {
    static char text[64 << 10];
    FILE *file = fopen(path, "re");
    CHECK(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    CHECK_OK(fclose(file));
    return text;
}

#endif
