/* Whole pages of anonymous memory, which move through the page table and are not copied.
 *
 * No hook or sanitizer sees these calls, and they leave errno alone. */
#ifndef EDO_RUNTIME_SIM_CORE_PAGES_H
#define EDO_RUNTIME_SIM_CORE_PAGES_H

#include "runtime/util/base.h"

/* Zeroed. They take the place of what is at `start`, unless that is NULL. If there are none, the
 * run fails. */
char *edo__pages_map(char *start, size_t size);
void edo__pages_unmap(char *start, size_t size);

void edo__pages_clear(char *start, size_t size);

/* `from` stays mapped, with no certain content. */
void edo__pages_move(char *to, char *from, size_t size);

#endif
