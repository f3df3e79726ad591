/* Finds thread-locals, constants and other nodes' variables, and keeps the deliberate races. */
#include "runtime/sim/race/exempt.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/node.h"

#include <link.h>
#include <stdlib.h>

struct edo__thread_locals edo__thread_locals;

/* The blocks of the libraries that came with the program lie side by side, from edo's downwards on
 * x86-64 and upwards on aarch64. Those of a later dlopen are on the heap. */
static int add_library(struct dl_phdr_info *library, size_t size, void *arg) {
    enum { LARGEST_GAP = 4096 };
    uintptr_t *bounds = arg;
    for (size_t i = 0; library->dlpi_tls_data && i < library->dlpi_phnum; i++) {
        uintptr_t start = (uintptr_t)library->dlpi_tls_data;
        uintptr_t end = start + library->dlpi_phdr[i].p_memsz;
        if (library->dlpi_phdr[i].p_type != PT_TLS || end + LARGEST_GAP < bounds[0] ||
            start > bounds[1] + LARGEST_GAP)
            continue;
        bounds[0] = EDO__MIN(bounds[0], start);
        bounds[1] = EDO__MAX(bounds[1], end);
    }
    return 0;
}

void edo__find_thread_locals(void) {
    uintptr_t anchor = (uintptr_t)&edo__simulating;
    uintptr_t bounds[2] = {anchor, anchor};
    dl_iterate_phdr(add_library, bounds);
    edo__thread_locals = (struct edo__thread_locals){anchor - bounds[0], bounds[1] - bounds[0]};
}

struct edo__constants edo__constants;

/* The executable comes first. Its constants are all that lies before its first variable. */
static int add_executable(struct dl_phdr_info *program, size_t size, void *arg) {
    uintptr_t start = UINTPTR_MAX, end = UINTPTR_MAX, relro_start = 0, relro_size = 0;
    for (const ElfW(Phdr) *part = program->dlpi_phdr;
         part < program->dlpi_phdr + program->dlpi_phnum; part++) {
        if (part->p_type == PT_GNU_RELRO) relro_start = part->p_vaddr, relro_size = part->p_memsz;
        if (part->p_type != PT_LOAD) continue;
        start = EDO__MIN(start, part->p_vaddr);
        if (part->p_flags & PF_W) end = EDO__MIN(end, part->p_vaddr);
    }
    assert(end != UINTPTR_MAX);
    if (relro_start == end) end += relro_size;
    edo__constants = (struct edo__constants){program->dlpi_addr + start, end - start};
    return 1;
}

void edo__find_constants(void) {
    dl_iterate_phdr(add_executable, NULL);
}

static _Atomic(struct allowed *) newest_allowed;
struct allowed {
    const struct allowed *older;
    uintptr_t address;
    size_t size;
};

void edo__allow_races(uintptr_t address, size_t size) {
    /* No node is to pay for it. Volatile, since compilers assume that malloc reads no variable. */
    void *(*volatile allocate)(size_t size) = malloc;
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    struct allowed *allowed = allocate(sizeof *allowed);
    edo__hooks = hooks;
    if (!allowed) abort();
    *allowed = (struct allowed){NULL, address, size};
    allowed->older = atomic_exchange(&newest_allowed, allowed);
}

static bool is_stored_variable(const edo_node *node, uintptr_t address) {
    for (const struct edo__span *span = node->domain.locals; node->own_locals && span->size;
         span++) {
        if (address - (uintptr_t)node->own_locals - span->offset < span->size) return true;
    }
    return false;
}

bool edo__may_race(uintptr_t address) {
    for (const struct allowed *allowed = newest_allowed; allowed; allowed = allowed->older) {
        if (address - allowed->address < allowed->size) return true;
    }
    for (size_t i = 0; i < edo__node_count(); i++) {
        if (is_stored_variable(edo_sim_node_at(i), address)) return true;
    }
    return false;
}
