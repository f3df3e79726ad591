/* Real descriptors that the simulator and its runner keep for themselves. Use them only while the
 * hooks are off or inside EDO_ON_HOST(), since their numbers are also those of a node's. */
#ifndef EDO_RUNTIME_SIM_CORE_HOST_DESCRIPTORS_H
#define EDO_RUNTIME_SIM_CORE_HOST_DESCRIPTORS_H

#include "runtime/util/base.h"

/* Moves it, if the host's limit allows, to a number that no call of a node's passes on to the host.
 * Returns its number. It closes on exec. */
int edo__host_descriptor_hide(int descriptor);

/* How many more the process could open from that number on, up to `enough`. */
size_t edo__host_descriptors_free(int from, size_t enough);

/* Raises the process's soft limit to the hard one. False if that gains nothing. */
bool edo__host_descriptors_raise_limit(void);

/* Before the program executes itself: main will open its files again, beside those that it
 * inherits. Raises the limit if they might not fit. */
void edo__host_descriptors_prepare_restart(void);

#endif
