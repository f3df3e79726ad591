/* Watches the heap's surplus, and purges it.
 *
 * mi_collect() alone is no way to purge. It gives back everything in one call, which takes 30 ms or
 * more for a gigabyte, and mimalloc 2.0 leaves out the free part of each 32 MiB segment that has a
 * block in use. So a thread inflates a balloon: it allocates the free memory piece by piece, has
 * the kernel drop each piece's pages, and then frees the pieces. Halfway it does collect, since
 * only that returns the pages whose blocks other threads have freed.
 *
 * All atomics are relaxed: a stale value only makes a purge come a window early or late. */
#include "runtime/real/surplus.h"

#include "runtime/real/trim.h"
#include "runtime/task/thread.h"
#include "runtime/util/mimalloc.h"

#include <sys/mman.h>
#include <unistd.h>

#define LOAD(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define STORE(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)
#define REPLACE(object, expected, value)                                                      \
    atomic_compare_exchange_strong_explicit(&(object), expected, value, memory_order_relaxed, \
                                            memory_order_relaxed)

enum { WORTH_A_PURGE = 4 << 20 };
/* A piece keeps one page, which links it to the next. mimalloc 3 packs small ones too loosely. */
enum { PIECE_BYTES = (MI_MALLOC_VERSION >= 300 ? 1984 : 256) << 10, SMALLEST_PAGE = 4096 };
/* Two segments in a row with nothing to drop show that the balloon has reached fresh memory, unless
 * they come from another thread's balloon. */
enum { MOST_ABSENT = 64 << 20 };

static struct {
    alignas(EDO__CACHE_LINE) _Atomic ptrdiff_t in_use;
    _Atomic ptrdiff_t peak, window_peak; /* since the last purge, and since the window began */
    /* Seldom written, and read by each worker that falls asleep. */
    alignas(EDO__CACHE_LINE) _Atomic edo_instant window_end;
    _Atomic unsigned purges;
    _Atomic ptrdiff_t purge_size, deflated; /* of the latest purge */
    atomic_bool sweeps; /* at the end of this window, what the balloons have left */
} heap;

EDO__THREAD_LOCAL ptrdiff_t edo__unreported_bytes;

static EDO__THREAD_LOCAL struct {
    enum { RESTING, INFLATING, INFLATING_AGAIN, DEFLATING } phase;
    unsigned purges; /* that this thread has seen */
    bool takes_part; /* in the next one */
    ptrdiff_t room, absent;
    struct piece {
        struct piece *next;
    } * pieces;
} balloon;

/* mimalloc 3 purges everything at once, 2.5 s after a page was freed. The balloon must come first.
 */
static void postpone_own_purge(void) {
#if MI_MALLOC_VERSION >= 300
    static atomic_flag done = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set_explicit(&done, memory_order_relaxed))
        EDO__MI(option_set_default)(mi_option_purge_delay, 4 * EDO__TRIM_WINDOW / EDO_MS(1));
#endif
}

/* ---- Watching ---- */

static void raise_to(_Atomic ptrdiff_t *peak, ptrdiff_t bytes) {
    for (ptrdiff_t seen = LOAD(*peak); seen < bytes && !REPLACE(*peak, &seen, bytes);) {
    }
}

static bool open_window(ptrdiff_t in_use) {
    if (LOAD(heap.window_end)) return false;
    if (LOAD(heap.peak) - in_use < WORTH_A_PURGE && !LOAD(heap.sweeps)) return false;
    STORE(heap.window_peak, in_use);
    return REPLACE(heap.window_end, &(edo_instant){0}, edo__system_now(NULL) + EDO__TRIM_WINDOW);
}

void edo__surplus_report(void) {
    ptrdiff_t bytes = edo__unreported_bytes;
    edo__unreported_bytes = 0;
    ptrdiff_t in_use = atomic_fetch_add_explicit(&heap.in_use, bytes, memory_order_relaxed) + bytes;
    if (bytes > 0) {
        if (!balloon.takes_part) postpone_own_purge();
        balloon.takes_part = true;
        raise_to(&heap.peak, in_use);
        raise_to(&heap.window_peak, in_use);
    } else if (open_window(in_use)) {
        edo__trim_alert();
    }
}

edo_instant edo__surplus_due(void) {
    return LOAD(heap.window_end);
}

bool edo__surplus_review(edo_instant now) {
    edo_instant end = LOAD(heap.window_end);
    if (!end || now < end || !REPLACE(heap.window_end, &end, now + EDO__TRIM_WINDOW)) return false;
    ptrdiff_t peak = LOAD(heap.peak);
    bool purges = peak - LOAD(heap.window_peak) >= WORTH_A_PURGE;
    /* Unforced, mimalloc 3 would wait for its postponed purge. */
    if (LOAD(heap.sweeps) && !purges) EDO__MI(collect)(MI_MALLOC_VERSION >= 300);
    STORE(heap.sweeps, purges);
    if (purges) {
        STORE(heap.deflated, 0);
        STORE(heap.peak, LOAD(heap.in_use));
        STORE(heap.purge_size, peak - LOAD(heap.in_use));
        atomic_fetch_add_explicit(&heap.purges, 1, memory_order_relaxed);
        balloon.takes_part = true; /* for what threads that have exited left behind */
    }
    STORE(heap.window_end, 0);
    open_window(LOAD(heap.in_use));
    return purges;
}

/* ---- Purging ---- */

static void begin_inflating(void) {
    balloon.phase++;
    balloon.room = 2 * LOAD(heap.purge_size); /* some of the pieces will be absent already */
    balloon.absent = 0;
}

bool edo__purge_pending(void) {
    if (balloon.phase != RESTING) return true;
    unsigned purges = LOAD(heap.purges);
    if (balloon.purges == purges) return false;
    balloon.purges = purges;
    if (!balloon.takes_part) return false;
    balloon.takes_part = false;
    begin_inflating();
    return true;
}

/* False when there is no more to gain. */
static bool inflate(void) {
    size_t page_size = (size_t)getpagesize();
    if (balloon.room <= 0 || balloon.absent >= MOST_ABSENT + LOAD(heap.deflated)) return false;
    struct piece *piece = EDO__MI(malloc)(PIECE_BYTES);
    if (!piece) return false;
    piece->next = balloon.pieces;
    balloon.pieces = piece;
    balloon.room -= PIECE_BYTES;

    char *start = (char *)(piece + 1) + -(uintptr_t)(piece + 1) % page_size;
    size_t pages = (size_t)((char *)piece + PIECE_BYTES - start) / page_size;
    unsigned char present[PIECE_BYTES / SMALLEST_PAGE];
    bool any = mincore(start, pages * page_size, present) < 0;
    for (size_t i = 0; !any && i < pages; i++) any = present[i] & 1;
    balloon.absent = any ? 0 : balloon.absent + PIECE_BYTES;
    return madvise(start, pages * page_size, MADV_DONTNEED) == 0; /* not if memory is locked */
}

static void deflate(void) {
    struct piece *piece = balloon.pieces;
    if (!piece) {
        balloon.phase = RESTING;
        return;
    }
    balloon.pieces = piece->next;
    atomic_fetch_add_explicit(&heap.deflated, PIECE_BYTES, memory_order_relaxed);
    EDO__MI(free)(piece);
}

void edo__purge_step(void) {
    assert(balloon.phase != RESTING);
    if (balloon.phase == DEFLATING) {
        deflate();
    } else if (inflate()) {
        return;
    } else if (balloon.phase == INFLATING) {
        EDO__MI(collect)(false);
        begin_inflating();
    } else {
        balloon.phase = DEFLATING;
    }
}

void edo__purge_cancel(void) {
    while (balloon.phase != RESTING) deflate();
}
