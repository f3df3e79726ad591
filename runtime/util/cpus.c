/* Reads the affinity mask and the cgroup CPU quota, version 1 or 2. */
#include "runtime/util/cpus.h"

#include "runtime/util/base.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The positive number in the given blank-separated field of directory/name, else 0. */
static unsigned long read_number(const char *directory, const char *name, int field) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", directory, name) >= (int)sizeof path) return 0;
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    char line[64];
    const char *text = fgets(line, sizeof line, file);
    (void)fclose(file);
    if (text && field == 1) text = strchr(text, ' ');
    long number = text ? strtol(text, NULL, 10) : 0;
    return number > 0 ? (unsigned long)number : 0;
}

static unsigned quota_of(const char *directory, bool unified) {
    unsigned long quota = read_number(directory, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (!quota) return UINT_MAX;
    unsigned long period =
        read_number(directory, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
    return period ? (unsigned)EDO__MIN((quota + period - 1) / period, UINT_MAX) : UINT_MAX;
}

/* Going up also reaches a container's own group, which is mounted as the root. */
static unsigned tightest_quota(const char *root, bool unified, const char *group) {
    char directory[PATH_MAX];
    (void)snprintf(directory, sizeof directory, "%s%s%s", root, unified ? "" : "/cpu", group);
    unsigned least = UINT_MAX;
    for (;;) {
        unsigned quota = quota_of(directory, unified);
        least = EDO__MIN(least, quota);
        char *slash = strrchr(directory + strlen(root), '/');
        if (!slash) return least;
        *slash = '\0';
    }
}

static bool lists_cpu(char *controllers) {
    for (const char *name; (name = strsep(&controllers, ","));) {
        if (strcmp(name, "cpu") == 0) return true;
    }
    return false;
}

unsigned edo__cgroup_cpus(const char *membership, const char *root) {
    FILE *file = fopen(membership, "re");
    if (!file) return UINT_MAX;
    unsigned least = UINT_MAX;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) { /* id:controllers:group */
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
        if (!group) continue;
        bool unified = !*controllers;
        if (!unified && !lists_cpu(controllers)) continue;
        unsigned quota = tightest_quota(root, unified, group);
        least = EDO__MIN(least, quota);
    }
    (void)fclose(file);
    return least;
}

unsigned edo__allowed_cpus(void) {
    edo__cpu_mask allowed = {0};
    if (sched_getaffinity(0, sizeof allowed, allowed) < 0) return 1;
    return (unsigned)CPU_COUNT_S(sizeof allowed, allowed);
}

unsigned edo__usable_cpus(void) {
    unsigned count = edo__allowed_cpus();
    unsigned quota = edo__cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup");
    return EDO__MIN(count, quota);
}
