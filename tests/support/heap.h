/* Counts edo's allocations and fails chosen ones. The program links the `heap` dependency. */
#ifndef EDO_TESTS_HEAP_H
#define EDO_TESTS_HEAP_H

#include <stdatomic.h>

extern atomic_long heap_blocks; /* that are not freed */
/* Counts down with each allocation. The one that takes it to 0 fails, and so do heap_outage more.
 */
extern atomic_long heap_countdown;
extern atomic_long heap_outage;

#endif
