/* The hooks that read a command line, of which each boot has its own. */
#include "libc-hooks/getopt.h"

#include "libc-hooks/hook.h"

#define GETOPT(name, has_longs)                                                                   \
    HOOK(int, name, int count, char **words, const char *letters, const struct option *longs,     \
         int *index) {                                                                            \
        if (!edo__hooks) return REAL(name)(count, words, letters, longs, index);                  \
        return edo__hooks->getopt(&(struct edo__getopt_call){REAL(name), count, words, letters,   \
                                                             (has_longs) ? longs : NULL, index}); \
    }

GETOPT(getopt, false)
GETOPT(__posix_getopt, false)
GETOPT(getopt_long, true)
GETOPT(getopt_long_only, true)

const void *const edo__getopt_hook = (const void *)edo__hook_getopt;
