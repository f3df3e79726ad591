/* Some of jemalloc's own calls. */
#ifndef EDO_TESTS_SIM_COMMAND_JEMALLOC_H
#define EDO_TESTS_SIM_COMMAND_JEMALLOC_H

#include <stddef.h>

enum { ALIGNED_TO_256 = 8, ZEROED = 0x40 };

void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
size_t sallocx(const void *block, int flags);
void sdallocx(void *block, size_t size, int flags);
int mallctl(const char *name, void *old, size_t *old_size, void *value, size_t size);

#endif
