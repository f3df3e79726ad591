/* The strings that a format of printf's reads. */
#ifndef EDO_RUNTIME_SIM_RACE_FORMAT_H
#define EDO_RUNTIME_SIM_RACE_FORMAT_H

#include "runtime/sim/race/access.h"

#include <stdarg.h>

/* The function `call` reads the argument of each %s for its caller. Leaves `arguments` as it is. */
void edo__race_format(const char *format, va_list arguments, const char *call,
                      struct edo__caller caller);

#endif
