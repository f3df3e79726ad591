/* The counter service. A process has one counter. */
#ifndef COUNTER_H
#define COUNTER_H

#include <edo/edo.h>

#define COUNTER_FILE "counter.dat"

/* Opens COUNTER_FILE in the current directory, or creates it. -EBADMSG if it is damaged.
 * plant_race leaves out the mutex, to give the simulator a bug to find. */
int counter_open(bool plant_race);

/* A task that serves an edo_listener's clients until it is aborted or the listener is closed. */
int counter_serve(void *listener);

#endif
