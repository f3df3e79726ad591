/* Makes the addresses of thread-locals stale when their task moves, and reports the use of one. */
#include "runtime/sim/core/moves.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/scheduler.h"

#include <netdb.h>
#include <sys/mman.h>

/* Workers whose indices differ by a multiple of this share their stale addresses. */
enum { IMAGES = 16 };
/* The thread-locals of a library that dlopen has loaded may lie further from the thread pointer. */
enum { LONGEST_REACH = 16 << 20 };

static struct moves {
    const struct edo__spans *spans;
    uintptr_t thread_pointer, error, host_error;
    uintptr_t start, size; /* of the range that holds them all */
    char *images;          /* of that range, one for each worker; mapped at the first move */
} moves;

static void cover(uintptr_t start, size_t size) {
    if (start - moves.thread_pointer + LONGEST_REACH > 2 * (uintptr_t)LONGEST_REACH) return;
    uintptr_t end = EDO__MAX(moves.start + moves.size, start + size + 1);
    moves.start = EDO__MIN(moves.start, start);
    moves.size = end - moves.start;
}

void edo__moves_begin(const struct edo__spans *spans) {
    uintptr_t thread_pointer = (uintptr_t)__builtin_thread_pointer();
    moves = (struct moves){
        spans,    thread_pointer, (uintptr_t)&errno, (uintptr_t)&h_errno, .start = thread_pointer,
        .size = 1};
    cover(moves.error, sizeof errno);
    cover(moves.host_error, sizeof h_errno);
    for (size_t i = 0; i < spans->count; i++)
        cover((uintptr_t)spans->all[i].start, spans->all[i].size);
    /* A stale address is as aligned as the true one. */
    enum { ALIGNMENT = 4096 };
    moves.size += -moves.size % ALIGNMENT + ALIGNMENT;
    moves.start -= moves.start % ALIGNMENT;
}

void edo__moves_end(void) {
    if (moves.images) munmap(EDO_STEAL(moves.images), IMAGES * moves.size);
}

/* With the hooks off, so that no node pays for it. */
EDO__OUTLINED bool map_images(void) {
    int saved_errno = errno;
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    char *images = mmap(NULL, IMAGES * moves.size, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    edo__hooks = hooks;
    errno = saved_errno;
    if (images != MAP_FAILED) moves.images = images;
    return moves.images;
}

/* Not libc's other thread-locals: a kept pointer to its table for isdigit, say, does no harm. */
static bool is_workers_own(uintptr_t address) {
#ifdef __x86_64__
    if (address == moves.thread_pointer) return false; /* it is also a pthread_t */
#else
    if (address == moves.thread_pointer) return true;
#endif
    if (address == moves.error || address == moves.host_error) return true;
    for (size_t i = 0; i < moves.spans->count; i++) {
        const struct edo__span *span = &moves.spans->all[i];
        if (address - (uintptr_t)span->start <= span->size) return true; /* or an array's end */
    }
    return false;
}

static uintptr_t image_of(unsigned worker) {
    return (uintptr_t)moves.images + worker % IMAGES * moves.size;
}

/* It begins at its caller's frame, since its own holds the very addresses that it looks for. */
__attribute__((noinline, no_sanitize("address", "thread"))) static void
replace_on_stack(const struct edo__stack *stack, const struct edo__move *move) {
    volatile uintptr_t *word = __builtin_dwarf_cfa();
    uintptr_t top = (uintptr_t)stack->bottom + stack->size;
    if ((uintptr_t)word - (uintptr_t)stack->bottom >= stack->size) return; /* a coroutine's */
    const uintptr_t left = image_of(move->from), reached = image_of(move->to);
    for (; (uintptr_t)(word + 1) <= top; word++) {
        uintptr_t value = *word;
        if (value - moves.start < moves.size && is_workers_own(value))
            *word = left + (value - moves.start);
        else if (value - reached < moves.size)
            *word = moves.start + (value - reached);
    }
}

/* The registers that its callers keep are on the stack while it runs, and come back from there. */
__attribute__((noinline)) static void replace_everywhere(const struct edo__sim_task *sim_task) {
    __builtin_unwind_init();
    replace_on_stack(sim_task->domain_member.task->fiber.stack, &sim_task->last_move);
    __asm__ volatile("" : : : "memory"); /* prevents a tail call */
}

void edo__task_has_moved(struct edo__move move) {
    struct edo__sim_task *sim_task = edo__world.sim_task;
    assert(sim_task->domain_member.task->migratable);
    assert(move.from != move.to);
    sim_task->last_move = move;
    /* Valgrind would report each word of the stack that was never written. */
    if (move.from % IMAGES != move.to % IMAGES && !edo__under_valgrind() &&
        (moves.images || map_images()))
        replace_everywhere(sim_task);
}

/* ---- Reporting ---- */

#define USES(what)                                                                                 \
    "a migratable task uses " what " of a worker that it has left: its code has kept the address " \
    "across a wait"

const char *edo__stale_address_cause(const void *address) {
    uintptr_t offset = (uintptr_t)address - (uintptr_t)moves.images;
    if (!moves.images || offset >= IMAGES * moves.size) return NULL;
    uintptr_t original = moves.start + offset % moves.size;
    if (original == moves.error) return USES("the errno");
    return original == moves.host_error ? USES("the h_errno") : USES("a thread-local");
}

void edo__moves_describe(struct edo__failure *failure) {
    const struct edo__move *move = edo__world.sim_task ? &edo__world.sim_task->last_move : NULL;
    if (!move || !move->call ||
        (failure->outcome != EDO_SIM_CHECK && failure->outcome != EDO_SIM_CRASH))
        return;
    edo__failure_add_at(failure, edo__place_of_call(move->caller),
                        "the task is migratable, and last moved from worker %u to %u in %s",
                        move->from, move->to, move->call);
    edo__failure_add(failure,
                     "  errno and thread-locals do not move with it: if it uses one before "
                     "and after a wait, use an edo_local, or spawn it on one worker");
}
