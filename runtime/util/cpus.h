/* How many CPUs this process may keep busy. */
#ifndef EDO_RUNTIME_UTIL_CPUS_H
#define EDO_RUNTIME_UTIL_CPUS_H

#include <sched.h>

/* 8,192 CPUs, the most that Linux can be built for. */
typedef cpu_set_t edo__cpu_mask[8];

/* The count of the calling thread's affinity mask. */
unsigned edo__allowed_cpus(void);

/* That count, or the cgroup quota rounded up if that is less. At least 1. */
unsigned edo__usable_cpus(void);

/* The tightest quota, in whole CPUs, on the groups that the file `membership` (in the format of
 * /proc/self/cgroup) names and on their ancestors, with the hierarchies mounted under `root`.
 * UINT_MAX if there is none. */
unsigned edo__cgroup_cpus(const char *membership, const char *root);

#endif
