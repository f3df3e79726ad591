/* The text trace that EDO_TRACE switches on. */
#ifndef EDO_RUNTIME_TASK_TRACE_H
#define EDO_RUNTIME_TASK_TRACE_H

#include "runtime/task/runtime.h"
#include "runtime/util/log.h"

enum {
    EDO__OFF,   /* only edo_log */
    EDO__INFO,  /* the run's beginning and end, listeners, goals */
    EDO__DEBUG, /* spawns, aborts, results, and every socket and file operation */
    EDO__STEPS, /* every wait, and in the simulator every step and draw */
};

/* The level that a text names, or -EINVAL. */
int edo__trace_level_named(const char *value);
/* The same for EDO_TRACE, and it logs a bad value. */
int edo__trace_level_from_environment(void);

#define EDO__TRACING(runtime, level) EDO__UNLIKELY((runtime)->trace_level >= (level))

/* The arguments are evaluated only when tracing, so they must have no effects. They must not hold
 * an address either: a seed's trace is the same in every process. */
#define EDO__TRACE(runtime, level, ...) \
    (EDO__TRACING(runtime, level) ? edo__trace(runtime, level, __VA_ARGS__) : (void)0)

/* Writes one line: the time since the run began, the calling task and the text. */
EDO__PRINTF(3, 4)
__attribute__((cold)) void edo__trace(const edo_runtime *runtime, int level, const char *format,
                                      ...);

/* How many bytes make up the character at text, or 0 if it is a control or not UTF-8. */
size_t edo__printable_length(const unsigned char *text);

/* As edo__task_label(), with escapes for what could forge a line or drive a terminal. */
enum { EDO__QUOTED_LABEL_SIZE = 4 * EDO_MAX_NAME + 32 };
const char *edo__quoted_label(uint64_t id, const char *name, char buffer[EDO__QUOTED_LABEL_SIZE]);

#endif
