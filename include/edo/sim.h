/* The whole of the simulator's API. */
#ifndef EDO_SIM_H
#define EDO_SIM_H

#include <edo/edo.h>
#include <edo/sim/fault.h>
#include <edo/sim/history.h>
#include <edo/sim/libc.h>
#include <edo/sim/main.h>
#include <edo/sim/model.h>
#include <edo/sim/node.h>
#include <edo/sim/run.h>
#include <edo/sim/scenario.h>
#include <edo/sim/sweep.h>

#endif
