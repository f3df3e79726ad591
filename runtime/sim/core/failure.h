/* Ending a run as failed. */
#ifndef EDO_RUNTIME_SIM_CORE_FAILURE_H
#define EDO_RUNTIME_SIM_CORE_FAILURE_H

#include "runtime/sim/core/world.h"

/* The backtrace begins at the caller of the function in which this stands. */
#define EDO__FAIL(outcome, ...) edo__fail(__builtin_return_address(0), outcome, __VA_ARGS__)
EDO__PRINTF(3, 4)
__attribute__((cold)) _Noreturn void edo__fail(const void *caller, edo_sim_outcome outcome,
                                               const char *format, ...);

/* Before EDO__FAIL: adds a line to the failure's details. False if it did not fit. */
EDO__PRINTF(1, 2) bool edo__failure_detail(const char *format, ...);

/* The same for a failure that has been recorded. The line has no newline. */
bool edo__failure_add(struct edo__failure *failure, const char *line);

/* Adds a line that ends with the place's function and line, which are looked up after the run. */
EDO__PRINTF(3, 4)
bool edo__failure_add_at(struct edo__failure *failure, struct edo__place place, const char *format,
                         ...);
/* From a return address. One that is NULL or outside the program names no place. */
struct edo__place edo__place_of_call(const void *caller);

/* The cause of a run that the watchdog has stopped. */
void edo__describe_hang(char *text, size_t size, const struct edo__plan *plan,
                        enum edo__phase phase);

/* From here to the unwatch, a crash, an exit or the watchdog's signal fails the run. */
void edo__failure_watch(void);
void edo__failure_unwatch(void);

/* The backend's stack_overflowed. */
void edo__fail_overflow(const char *message);

/* Says where, and raises SIGTRAP. */
void edo__stop_in_debugger(const char *where);

#endif
