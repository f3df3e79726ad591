/* The hooks for terminals. A node has none, and glibc would ask the host about its descriptors. */
#include "libc-hooks/descriptors.h"
#include "libc-hooks/hook.h"

#include <unistd.h>

/* As isatty does, sets errno to ENOTTY or EBADF. Gives that. */
static int no_terminal(int descriptor) {
    int is_one = HOOK_OF(isatty)(descriptor);
    assert(!is_one);
    (void)is_one;
    return errno;
}

/* A program may ask about the host's terminal, to colour its output, and so reach it. */
#define ASKS(binding, type, name, failure)                                          \
    HOOK(binding, type, name, int descriptor, long b, long c, long d) {             \
        if (!edo__is_simulated(descriptor)) return REAL(name)(descriptor, b, c, d); \
        no_terminal(descriptor);                                                    \
        return failure;                                                             \
    }

#define CHANGES(name)                                                                       \
    HOOK(WEAK, int, name, int descriptor, long b, long c) {                                 \
        if (edo__is_simulated(descriptor)) return edo__hook_fails(no_terminal(descriptor)); \
        if (edo__io_is_simulated() && isatty(descriptor))                                   \
            edo__hooks->not_simulated(#name " on the host's terminal");                     \
        return REAL(name)(descriptor, b, c);                                                \
    }

/* clang-format off */
ASKS(STRONG, int, tcgetattr, -1) ASKS(WEAK, int, tcgetpgrp, -1) ASKS(WEAK, int, tcgetsid, -1)
ASKS(STRONG, char *, ttyname, NULL) ASKS(STRONG, int, ttyname_r, errno)
ASKS(WEAK, int, __ttyname_r_chk, errno)
ASKS(STRONG, char *, ptsname, NULL) ASKS(STRONG, int, ptsname_r, errno)
ASKS(WEAK, int, __ptsname_r_chk, errno)

CHANGES(tcsetattr) CHANGES(tcsetpgrp) CHANGES(tcdrain) CHANGES(tcflow) CHANGES(tcflush)
CHANGES(tcsendbreak)

HOOK_FILE(terminal, tcgetattr);
