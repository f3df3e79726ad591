/* Stops the running task between two instructions of the program's code.
 *
 * A walk executes one instruction at a time under a handler of SIGTRAP, and counts the accesses to
 * memory outside the task's stack. A call of other code runs at full speed, up to a breakpoint at
 * its return address, and counts as one access. So the count depends neither on the CPU that libc
 * finds nor on edo. */
#ifndef EDO_RUNTIME_SIM_CORE_STEPPING_H
#define EDO_RUNTIME_SIM_CORE_STEPPING_H

#include "runtime/util/base.h"

#include <ucontext.h>

/* Called on the task's stack, where it may suspend the task. Like a return address, `where` lies
 * just past the start of the instruction that comes next. */
typedef void edo__stop_fn(const void *where);

/* Once the task gets to `from`, lets it make so many accesses and then calls `stop`. The walk ends
 * without that if it leaves the program's code for good. */
void edo__walk_start(const void *from, uint64_t accesses, edo__stop_fn *stop);

/* From another signal's handler: calls `stop` if the interrupted code is a loop that only another
 * thread can end, or with `anyway` if it is the program's at all. */
void edo__walk_if_spinning(ucontext_t *context, bool anyway, edo__stop_fn *stop);

/* Ends any walk. It must be called before the task's step ends. */
void edo__walk_cancel(void);

void edo__stepping_end(void); /* gives SIGTRAP back */

/* Makes gdb hand a walk's traps on without stopping, and no others. */
extern const char edo__gdb_script[];

#endif
