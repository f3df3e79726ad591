/* Writes a race into the verdict. The runner gives the addresses their names. */
#include "runtime/sim/race/report.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/race/heap.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#define DESCRIBE(part, ...) (void)snprintf((part)->text, sizeof(part)->text, __VA_ARGS__)

#define LABEL(task) label_of(task, (char[EDO__TASK_LABEL_SIZE]){0})
static const char *label_of(const struct edo__race_task *task, char *buffer) {
    (void)snprintf(buffer, EDO__TASK_LABEL_SIZE,
                   *task->name ? "task %" PRIu64 " \"%s\"" : "task %" PRIu64 "%s", task->id,
                   task->name);
    return buffer;
}

static void add_frames(struct edo__race_part *part, uint32_t number) {
    for (const struct edo__race_site *site = edo__race_site_at(number);
         site->pc && part->frame_count < EDO__COUNT(part->frames);
         site = edo__race_site_at(site->parent))
        part->frames[part->frame_count++] = (const char *)site->pc - 1;
}

static void describe_access(struct edo__race_part *part, const char *lead, edo__cell cell) {
    const struct edo__race_site *site = edo__race_site_at(edo__cell_site(cell));
    const char *task = LABEL(edo__race_tasks.all[edo__epoch_block_of(edo__cell_epoch(cell)).task]);
    if (site->size == 0)
        DESCRIBE(part, "%s%s %s", lead, task, site->what ? site->what : "used it");
    else
        DESCRIBE(part, "%s%s %s %" PRIu32 " byte%s%s%s%s", lead, task,
                 cell & EDO__WRITE ? "wrote" : "read", site->size, site->size == 1 ? "" : "s",
                 cell & EDO__ATOMIC ? " atomically" : "", site->what ? " in " : "",
                 site->what ? site->what : "");
    add_frames(part, edo__cell_site(cell));
}

static bool describe_stack(struct edo__race_part *part, uintptr_t address) {
    for (size_t i = 0; i < edo__race_tasks.count; i++) {
        const struct edo__race_task *task = edo__race_tasks.all[i];
        if (address < task->stack_bottom || address >= task->stack_top) continue;
        DESCRIBE(part, "the memory is on the stack of %s", LABEL(task));
        return true;
    }
    return false;
}

static bool describe_block(struct edo__race_part *part, uintptr_t address) {
    size_t offset = 0;
    const struct edo__heap_block *block = edo__heap_block_at(address, &offset);
    if (!block) return false;
    DESCRIBE(part, "the memory is at offset %zu in a block of %zu bytes, which %s allocated",
             offset, block->size, LABEL(edo__race_tasks.all[block->task]));
    add_frames(part, block->site);
    return true;
}

static bool was_written_in(const char *pattern, edo__cell cell) {
    const char *call = edo__race_site_at(edo__cell_site(cell))->what;
    return cell & EDO__WRITE && call && fnmatch(pattern, call, 0) == 0;
}

/* edo's own blocks have no records, but the call that wrote one tells what it is. */
static const char *other_memory(edo__cell earlier, edo__cell later) {
    static const char *const by_call[][2] = {
        {"edo_*_unref", "is a handle's, which its last unref frees: each task needs a reference"},
        {"edo_writer_*", "is a writer's, which serves one task at a time"},
        {"edo_reader_*", "may be a reader's, which serves one task at a time, and whose next read "
                         "ends its last view"},
    };
    for (size_t i = 0; i < EDO__COUNT(by_call); i++) {
        if (was_written_in(by_call[i][0], earlier) || was_written_in(by_call[i][0], later))
            return by_call[i][1];
    }
    return "was mapped, or is edo's, or was allocated earlier";
}

static void describe_memory(struct edo__race *race, uintptr_t address, const char *otherwise) {
    const void *pointer = (const void *)address; /* NOLINT(performance-no-int-to-ptr) */
    if (dladdr(pointer, &(Dl_info){0}))
        race->variable = pointer;
    else if (!describe_stack(&race->memory, address) && !describe_block(&race->memory, address))
        DESCRIBE(&race->memory, "the memory %s", otherwise);
}

/* The same wherever its program or library is loaded. */
static uint64_t place_of(const struct edo__race_part *part) {
    Dl_info library = {0};
    dladdr(part->frames[0], &library);
    return (uintptr_t)part->frames[0] - (uintptr_t)library.dli_fbase;
}

void edo__report_race(uintptr_t address, edo__cell earlier, edo__cell later) {
    edo__hooks = NULL;
    edo__race_tasks.running = NULL;
    struct edo__failure *failure = &edo__world.verdict->failure;
    struct edo__race *race = &failure->race;
    describe_memory(race, address, other_memory(earlier, later));
    describe_access(&race->accesses[0], "", earlier);
    describe_access(&race->accesses[1], "then, with nothing to order the two, ", later);
    uint64_t first = place_of(&race->accesses[0]), second = place_of(&race->accesses[1]);
    failure->place = edo__mix(edo__mix(0, EDO__MIN(first, second)), EDO__MAX(first, second)) >> 16;
    edo__fail(edo__race_site_at(edo__cell_site(later))->pc, EDO_SIM_RACE, "a data race");
}
