/* Failing the run for a race. */
#ifndef EDO_RUNTIME_SIM_RACE_REPORT_H
#define EDO_RUNTIME_SIM_RACE_REPORT_H

#include "runtime/sim/race/shadow.h"

_Noreturn void edo__report_race(uintptr_t address, edo__cell earlier, edo__cell later);

#endif
