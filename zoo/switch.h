/* The switch that plants a bug: ZOO_BUG=name in the environment. */
#ifndef ZOO_SWITCH_H
#define ZOO_SWITCH_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* True if ZOO_BUG is this name, a string literal. A program that has no switch for the name in
 * ZOO_BUG exits with status 2 before main, since a misspelt bug would pass for one not found. */
#define zoo_planted(name)                                                                    \
    __extension__({                                                                          \
        __attribute__((used, retain, section("zoo_bugs"))) static const char *const listed = \
            "" name;                                                                         \
        zoo_bug &&strcmp(zoo_bug, listed) == 0;                                              \
    })

static const char *zoo_bug;

/* The linker marks the section's ends. */
extern const char *const zoo_first_bug[] __asm__("__start_zoo_bugs") __attribute__((weak));
extern const char *const zoo_end_of_bugs[] __asm__("__stop_zoo_bugs") __attribute__((weak));

__attribute__((constructor)) static void zoo_read_switch(void) {
    const char *name = getenv("ZOO_BUG");
    if (!name || !*name) return;
    for (const char *const *bug = zoo_first_bug; bug != zoo_end_of_bugs; bug++) {
        if (*bug && strcmp(*bug, name) == 0) zoo_bug = name;
    }
    if (zoo_bug) return;
    fprintf(stderr, "ZOO_BUG=\"%s\" is none of this program's bugs\n", name);
    _exit(2);
}

#endif
