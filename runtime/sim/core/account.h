/* Counts the memory that each boot holds, against its node's budget, and lets faults refuse it.
 *
 * A block counts with the size that was asked for, and for the boot that allocated it, whoever
 * frees it. Call all of this only while edo__simulating. */
#ifndef EDO_RUNTIME_SIM_CORE_ACCOUNT_H
#define EDO_RUNTIME_SIM_CORE_ACCOUNT_H

#include "runtime/sim/core/world.h"
#include "runtime/util/list.h"

/* A node's, for its present boot. */
struct edo__account {
    uint64_t *bytes; /* each boot has its own, since its blocks may outlive it */
    struct edo__list mappings;
    struct edo__list blocks;         /* only under a sanitizer */
    struct edo__call_count requests; /* that a fault could refuse */
};

/* Who tells the accounts of malloc's blocks. Nobody does if the program has its own malloc. The
 * hooks do only during a run. */
enum edo__malloc_watch { EDO__BY_NOBODY, EDO__BY_HOOKS, EDO__BY_SANITIZER };
extern __attribute__((visibility("hidden"))) enum edo__malloc_watch edo__malloc_watch;

/* While it is set, a sanitizer's malloc serves edo__alloc or the simulator. Volatile, since
 * compilers assume that malloc reads no variable of the program's. */
extern volatile bool edo__in_own_malloc;

void edo__accounts_begin(void);
void edo__accounts_end(void);
void edo__account_open(edo_node *node); /* when it is made */
/* Unmaps what a boot has left. One that is fixed took the place of other memory, so zeroed pages
 * take its own. */
void edo__release_mapping(void *address, size_t size, bool is_fixed);
/* Before the close: frees what a command has allocated, to which no other node can point. */
void edo__account_free_commands(edo_node *node);
void edo__account_close(edo_node *node); /* when it has gone down: it starts again at 0 */

/* Before this, no fault is asked about an allocation. */
void edo__accounts_allow_refusals(void);

/* Until it is called with NULL, this node pays for what is allocated, and nothing is refused. */
void edo__account_charge_to(edo_node *node);

/* ---- Blocks ----
 *
 * Ask first. Unless the answer is a refusal, allocate, and pass the answer on with the block, which
 * may be NULL. `caller` is the allocator's return address. */

enum edo__charge { EDO__UNCOUNTED, EDO__COUNTED, EDO__REFUSED };

/* `old` is the block that is to be resized, or NULL. Both may draw. */
enum edo__charge edo__account_ask(const void *old, size_t size);
enum edo__charge edo__account_ask_malloc(const void *old, size_t size, const void *caller);

/* Fails the run if that passes the budget. */
void edo__account_add(enum edo__charge charge, const void *block, size_t size, const void *caller);
void edo__account_remove(const void *block); /* accepts any address */

/* For a wrapper of an allocator, which would else pass for the block's caller. */
void edo__account_name_caller(const void *block, const void *caller);

/* A task's stack. Remove it by the same name. */
void edo__account_add_stack(edo_node *node, const void *name);

/* ---- Anonymous mappings, after the kernel has made the change ---- */

/* False if a fault refuses it: then unmap it. */
bool edo__account_map(const void *address, size_t size, int protection, int flags,
                      const void *caller);
/* Returns whether any of it was counted. */
bool edo__account_unmap(const void *address, size_t size);
void edo__account_remap(const void *old, size_t old_size, const void *address, size_t size,
                        const void *caller);

/* Ends a failure's details with the places that hold the most of the node's memory. Nothing is
 * counted afterwards. */
void edo__account_describe(const edo_node *node);

/* For a leak checker: each block that the boot has allocated, counted or not. */
void edo__account_visit(const edo_node *node, void (*visit)(const void *block, bool by_thread));

/* In malloc.c: whether the program's malloc and free are the hooks. */
bool edo__malloc_is_hooked(void);

#endif
