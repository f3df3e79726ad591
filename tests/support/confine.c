/* Runs a command as a container on an old kernel would: without io_uring or madvise guards. */
#include "tests/support/filter.h"

#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc > 1 && filter_io_uring(SECCOMP_RET_ERRNO | EPERM) && filter_guard_advice())
        execvp(argv[1], argv + 1);
    perror("confine COMMAND");
    return 2;
}
