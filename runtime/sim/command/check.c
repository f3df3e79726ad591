/* Refuses a file that has no dynamic linker, and so makes its own system calls. */
#include "runtime/sim/command/check.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

int edo__command_check(const char *path, char *reason, size_t size) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    Elf64_Ehdr header = {0};
    Elf64_Phdr segment = {0};
    bool readable = pread(descriptor, &header, sizeof header, 0) > 0;
    for (size_t i = 0; readable && i < header.e_phnum && segment.p_type != PT_INTERP; i++)
        readable = pread(descriptor, &segment, sizeof segment,
                         (off_t)(header.e_phoff + i * sizeof segment)) > 0;
    close(descriptor);
    if (segment.p_type == PT_INTERP) return 0;
    (void)snprintf(reason, size, "%s is not a dynamically linked program", path);
    return -ENOEXEC;
}
