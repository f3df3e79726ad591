/* The threads that code on a node starts through libc. Each is a task with a blocking job's rules.
 */
#ifndef EDO_RUNTIME_SIM_POSIX_THREADS_H
#define EDO_RUNTIME_SIM_POSIX_THREADS_H

#include "libc-hooks/machine.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/posix/tls_thread.h"

extern const struct edo__thread_hooks edo__sim_thread_hooks;

/* Of the running node's simulated thread with that number; NULL if it has none. */
struct edo__thread_settings *edo__thread_settings_of(int wanted);

/* Before a command boots: its main thread, and each that it starts, gets these thread-locals. */
void edo__threads_begin_main(edo_node *node, const struct edo__tls_image *image);
/* The image has grown from that size. */
void edo__threads_extend_tls(const edo_node *node, size_t from);

/* None of the node's tasks is left. */
void edo__threads_end(edo_node *node);
int64_t edo__thread_task_id(int wanted); /* by its number; -1 once it has ended */

#endif
