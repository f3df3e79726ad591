/* What subject.c opens with dlopen. */
#include "part.h"

#include <unistd.h>

_Thread_local int plug_in_local = 9;
static int constructed;

__attribute__((constructor)) static void construct(void) {
    usleep(1000);
    constructed++;
}

int plug_in_run(void);
int plug_in_run(void) {
    REQUIRE(constructed == 1 && plug_in_local++ == 9);
    return subject_export();
}
