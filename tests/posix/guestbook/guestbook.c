#include "guestbook.h"

#include <stdlib.h>

static int zeroed, initialised = 100;
static _Thread_local int of_thread;
static int *volatile on_heap;
static long margin;

int guestbook_sign(void) {
    if (!on_heap) on_heap = calloc(1, sizeof *on_heap);
    int visits = ++zeroed;
    return ++initialised == 100 + visits && ++of_thread == visits && ++*on_heap == visits ? visits
                                                                                          : -1;
}

long *guestbook_margin(void) {
    return &margin;
}
