/* The program's heap. */
#ifndef EDO_RUNTIME_SIM_RACE_HEAP_H
#define EDO_RUNTIME_SIM_RACE_HEAP_H

#include "runtime/sim/race/access.h"

/* It is kept after the block is freed, until the memory is used again. */
struct edo__heap_block {
    size_t size;
    uint32_t task; /* its index in the race check */
    uint32_t site;
};

/* The block that holds the address, and how far into it that is; or NULL. Slow. */
const struct edo__heap_block *edo__heap_block_at(uintptr_t address, size_t *offset);

/* The entries `fresh` and `allocated` of struct edo__race_check. */
void edo__race_fresh(const void *address, size_t size);
void edo__heap_add(const void *block, size_t size);

/* Follows that for a block that rebuilt code has allocated. Returns it. */
void *edo__heap_allocated(void *block, size_t size, struct edo__caller caller);

/* Call it before the block is freed. Accepts NULL. */
void edo__heap_freed(void *block, bool from_malloc, struct edo__caller caller);

/* The caller ends the life of this memory, as `what` says. */
void edo__race_end(void *address, size_t size, const char *what, struct edo__caller caller);

#endif
