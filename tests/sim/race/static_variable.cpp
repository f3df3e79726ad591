/* What pthreads.c needs of C++. */
#include "tests/sim/race/static_variable.h"

int static_from(int (*initialiser)()) {
    static const int value = initialiser();
    return value;
}
