/* The process's standard descriptors. */
#ifndef EDO_RUNTIME_DESCRIPTORS_H
#define EDO_RUNTIME_DESCRIPTORS_H

#include <fcntl.h>
#include <unistd.h>

/* Otherwise a socket or a pipe could become descriptor 2, and receive the program's log. */
static inline void edo__fill_standard_descriptors(void) {
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0) (void)open("/dev/null", O_RDWR); /* takes the lowest */
    }
}

#endif
