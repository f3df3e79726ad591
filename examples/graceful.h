/* A service that shuts down gracefully. */
#ifndef GRACEFUL_H
#define GRACEFUL_H

#include <edo/edo.h>

/* Each line is a number of milliseconds to work for, and is answered with "done".
 *
 * At the first signal it closes the listener and the idle connections, and gives the requests under
 * way until `grace` has passed or a second signal comes. Then it aborts the rest.
 * Returns how many connections it had to abort, or an error. */
int graceful_serve(edo_listener *listener, edo_signals *signals, edo_duration grace);

#endif
