/* Finds the instructions that enter the kernel, in code that is not running. */
#ifndef EDO_RUNTIME_SIM_COMMAND_INSTRUCTIONS_H
#define EDO_RUNTIME_SIM_COMMAND_INSTRUCTIONS_H

#include "runtime/util/base.h"

/* The next bytes in [at, end) that look like one, or NULL. They may be data, or part of another. */
const uint8_t *edo__system_call_bytes(const uint8_t *at, const uint8_t *end);

enum { EDO__NO_SYSTEM_CALL = -2, EDO__UNKNOWN_SYSTEM_CALL = -1 };

/* Decodes from `start` to such bytes, and returns the call's number if that was set shortly before.
 * Unless `start` is known to begin their function, only such a number shows that they are code. */
long edo__system_call_at(const uint8_t *bytes, const uint8_t *start, bool begins_function);

#endif
