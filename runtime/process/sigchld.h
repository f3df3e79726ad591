/* SIGCHLD's action, which decides whether the kernel keeps a child's exit status. */
#ifndef EDO_RUNTIME_PROCESS_SIGCHLD_H
#define EDO_RUNTIME_PROCESS_SIGCHLD_H

#include <signal.h>
#include <stdbool.h>

/* While there is a hold, an action that would discard statuses (SIG_IGN or SA_NOCLDWAIT) is
 * suspended: a substitute that differs only in that is installed. The first gives whether one is
 * suspended, and the second whether one has come back. */
bool edo__sigchld_hold(void);
bool edo__sigchld_release(void);

/* Whether one is suspended. The program then counts on not having to reap its own children. */
bool edo__sigchld_suspended(void);

/* As sigaction(), but it takes and gives the program's action, never the substitute. */
void edo__set_signal_action(int number, const struct sigaction *action, struct sigaction *before);

#endif
