/* What the process has used. */
#include "workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t status_bytes(const char *field) {
    FILE *status = fopen("/proc/self/status", "r");
    EDO_ALWAYS(status, "/proc/self/status opens");
    bool found = false;
    char line[256];
    while (!found && fgets(line, sizeof line, status))
        found = strncmp(line, field, strlen(field)) == 0;
    fclose(status);
    EDO_ALWAYS(found, "the kernel reports the field");
    return strtoull(line + strlen(field), NULL, 10) * 1024;
}

uint64_t bytes_held(void) {
    return status_bytes("VmRSS:") + status_bytes("VmPTE:");
}

uint64_t peak_bytes(void) {
    return status_bytes("VmHWM:");
}
