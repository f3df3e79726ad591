/* Keeps the run's blocks in a list, so that its end frees them whatever state it was in. */
#include "runtime/sim/core/memory.h"

#include "runtime/sim/core/failure.h"
#include "runtime/util/alloc.h"

#include <stdlib.h>
#include <string.h>

static struct edo__list run_blocks, runner_blocks;

static struct edo__list *blocks(void) {
    return edo__simulating ? &run_blocks : &runner_blocks;
}

static _Noreturn void out_of_memory(void) {
    if (edo__simulating) EDO__FAIL(EDO_SIM_LIMIT, "the simulator ran out of memory");
    edo__log("the runner ran out of memory");
    abort();
}

void edo__sim_memory_begin(void) {
    edo__list_init(blocks());
}

void edo__sim_memory_end(void) {
    for (struct edo__list *block; (block = edo__list_pop(blocks()));) edo__free_uncounted(block);
}

void *edo__sim_alloc(size_t size) {
    struct edo__list *block =
        size <= EDO__MAX_ALLOCATION ? edo__alloc_uncounted(sizeof *block + size) : NULL;
    if (!block) out_of_memory();
    edo__list_push(blocks(), block);
    return block + 1;
}

void *edo__sim_new(size_t size) {
    return memset(edo__sim_alloc(size), 0, size);
}

char *edo__sim_copy_text(const char *text) {
    size_t size = text ? strlen(text) + 1 : 0;
    return text ? memcpy(edo__sim_alloc(size), text, size) : NULL;
}

void edo__sim_free(void *block) {
    if (!block) return;
    struct edo__list *header = (struct edo__list *)block - 1;
    edo__list_remove(header);
    edo__free_uncounted(header);
}

void *edo__sim_grow(void *array, size_t *capacity, size_t index, size_t element_size) {
    assert(index >= *capacity);
    size_t larger = EDO__MAX(2 * *capacity, index + 8);
    void *grown = edo__sim_new(larger * element_size);
    if (array) memcpy(grown, array, *capacity * element_size);
    edo__sim_free(array);
    *capacity = larger;
    return grown;
}
