/* Waiting for a Unix socket that is not the caller's peer. */
#ifndef EDO_RUNTIME_NET_UNIX_H
#define EDO_RUNTIME_NET_UNIX_H

#include "runtime/task/wait.h"

/* No poll tells when such a socket has room again, so a call tries at growing intervals. This waits
 * out the next, which starts as 0. Gives 0 or an error. */
int edo__unix_back_off(const char *what, edo_duration *pause);

#endif
