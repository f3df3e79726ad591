/* Counts the writes that would take a cache line from another core, if each thread had a core with
 * a boundless cache. It stands in for ThreadSanitizer's library, and so sees each access of the
 * code that was compiled with -fsanitize=thread. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { LINE = 64, SLOT_BITS = 20, SLOTS = 1 << SLOT_BITS };
enum { NOBODY, SEVERAL, FIRST_THREAD };

static struct line {
    _Atomic uintptr_t number;
    _Atomic unsigned holder;
} lines[SLOTS];
static _Atomic uint64_t shared_writes;

static struct line *find_line(uintptr_t number) {
    size_t first = number * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS);
    for (size_t i = 0; i < SLOTS; i++) {
        struct line *line = &lines[(first + i) % SLOTS];
        uintptr_t found = line->number;
        if (!found && atomic_compare_exchange_strong(&line->number, &found, number)) return line;
        if (found == number) return line;
    }
    fputs("too many cache lines to follow\n", stderr);
    abort();
}

static void touch(const volatile void *start, size_t size, bool writes) {
    static _Atomic unsigned next_thread = FIRST_THREAD;
    static _Thread_local unsigned self;
    if (!self) self = next_thread++;
    for (uintptr_t at = (uintptr_t)start / LINE; at * LINE < (uintptr_t)start + size; at++) {
        struct line *line = find_line(at);
        unsigned holder = line->holder;
        if (holder == self) continue;
        line->holder = writes || holder == NOBODY ? self : SEVERAL;
        if (writes && holder != NOBODY) shared_writes++;
    }
}

__attribute__((destructor)) static void report(void) {
    printf("{\"shared_writes\": %" PRIu64 "}\n", (uint64_t)shared_writes);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses) */
#define HOOK(type, name, ...)        \
    type __tsan_##name(__VA_ARGS__); \
    type __tsan_##name(__VA_ARGS__)

#define PLAIN(size)                          \
    HOOK(void, read##size, const void *at) { \
        touch(at, size, false);              \
    }                                        \
    HOOK(void, write##size, void *at) {      \
        touch(at, size, true);               \
    }

#define CHANGE(bits, T, name, builtin)                          \
    HOOK(T, atomic##bits##_##name, T *at, T value, int order) { \
        touch(at, sizeof *at, true);                            \
        return builtin(at, value, __ATOMIC_SEQ_CST);            \
    }

#define COMPARE(bits, T, name)                                                                 \
    HOOK(bool, atomic##bits##_##name, T *at, T *expected, T value, int order, int otherwise) { \
        touch(at, sizeof *at, true);                                                           \
        return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST,       \
                                           __ATOMIC_SEQ_CST);                                  \
    }

#define ATOMIC(bits, T)                                    \
    HOOK(T, atomic##bits##_load, const T *at, int order) { \
        touch(at, sizeof *at, false);                      \
        return __atomic_load_n(at, __ATOMIC_SEQ_CST);      \
    }                                                      \
    CHANGE(bits, T, store, __atomic_exchange_n)            \
    CHANGE(bits, T, exchange, __atomic_exchange_n)         \
    CHANGE(bits, T, fetch_add, __atomic_fetch_add)         \
    CHANGE(bits, T, fetch_sub, __atomic_fetch_sub)         \
    CHANGE(bits, T, fetch_and, __atomic_fetch_and)         \
    CHANGE(bits, T, fetch_or, __atomic_fetch_or)           \
    CHANGE(bits, T, fetch_xor, __atomic_fetch_xor)         \
    COMPARE(bits, T, compare_exchange_strong)              \
    COMPARE(bits, T, compare_exchange_weak)

PLAIN(1)
PLAIN(2)
PLAIN(4)
PLAIN(8)
PLAIN(16)
ATOMIC(8, uint8_t)
ATOMIC(16, uint16_t)
ATOMIC(32, uint32_t)
ATOMIC(64, uint64_t)

HOOK(void, read_range, const void *at, size_t size) {
    touch(at, size, false);
}
HOOK(void, write_range, void *at, size_t size) {
    touch(at, size, true);
}
HOOK(void, atomic_thread_fence, int order) {
    atomic_thread_fence(memory_order_seq_cst);
}
HOOK(void, atomic_signal_fence, int order) {}
HOOK(void, func_entry, void *caller) {}
HOOK(void, func_exit, void) {}
HOOK(void, init, void) {}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
