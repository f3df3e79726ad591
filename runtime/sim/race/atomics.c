/* The calls that compilers make in place of atomic operations and fences. They order what C11 says
 * that they do, and no more. A load always gives the latest value. */
#include "runtime/sim/core/preempt.h"
#include "runtime/sim/race/access.h"
#include "runtime/sim/race/order.h"

enum operation { LOAD, STORE, UPDATE };

/* gcc keeps flags of its own above the order. */
static bool acquires(int order) {
    return (order & 0xff) != memory_order_relaxed && (order & 0xff) != memory_order_release;
}

static bool releases(int order) {
    return (order & 0xff) >= memory_order_release;
}

static void order_load(struct edo__race_task *task, const void *address, int order) {
    const struct edo__sync_object *object = edo__sync_object_at(task, address, false);
    if (task->has_only_worker) edo__race_rely_on_worker(task);
    if (object && acquires(order))
        edo__race_acquire_clock(task, object->clock);
    else if (object)
        edo__vector_clock_join(&task->loaded, object->clock, (struct edo__epoch){0});
}

/* A release sequence goes on through any task's updates, and through its own task's stores. */
static void order_store(struct edo__race_task *task, const void *address, enum operation operation,
                        int order) {
    const struct edo__vector_clock *clock =
        releases(order) ? edo__race_publish(task) : task->fenced;
    struct edo__sync_object *object = edo__sync_object_at(task, address, clock != NULL);
    if (!object) return;
    if (operation == STORE && object->releaser != task)
        edo__vector_clock_unref(EDO_STEAL(object->clock));
    edo__vector_clock_join(&object->clock, clock, (struct edo__epoch){0});
    if (operation == STORE || clock) object->releaser = task;
}

static void record(const void *address, size_t size, enum operation operation, int order,
                   const void *pc) {
    struct edo__race_task *task = edo__race_self();
    if (!task) return;
    if (operation != LOAD) edo__share_frames(task); /* it may store an address */
    if (operation != STORE) order_load(task, address, order);
    if (!task->ignoring)
        edo__shadow_access(task, (uintptr_t)address, size,
                           EDO__ATOMIC | (operation == LOAD ? EDO__READ : EDO__WRITE),
                           edo__race_site_of(task, pc, NULL, size));
    if (operation != LOAD) order_store(task, address, operation, order);
}

/* ---- The operations, which threads outside the run make too ---- */

typedef uint8_t atomic8;
typedef uint16_t atomic16;
typedef uint32_t atomic32;
typedef uint64_t atomic64;
__extension__ typedef unsigned __int128 atomic128;

#define NATIVE(bits)                                                                       \
    static atomic##bits load##bits(const atomic##bits *at) {                               \
        return __atomic_load_n(at, __ATOMIC_SEQ_CST);                                      \
    }                                                                                      \
    static bool swap##bits(atomic##bits *at, atomic##bits *expected, atomic##bits value) { \
        return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST,   \
                                           __ATOMIC_SEQ_CST);                              \
    }

NATIVE(8)
NATIVE(16)
NATIVE(32)
NATIVE(64)

/* A lock, so that the program needs no libatomic. */
static struct edo__lock wide_lock;

static atomic128 load128(const atomic128 *at) {
    edo__lock(&wide_lock);
    atomic128 value = *at;
    edo__unlock(&wide_lock);
    return value;
}

static bool swap128(atomic128 *at, atomic128 *expected, atomic128 value) {
    edo__lock(&wide_lock);
    bool equal = *at == *expected;
    *(equal ? at : expected) = equal ? value : *at;
    edo__unlock(&wide_lock);
    return equal;
}

#define POINT() edo__preemption_point(EDO__AT_ATOMIC, __builtin_return_address(0))
#define RECORD(operation, order) \
    record(at, sizeof *at, operation, order, __builtin_return_address(0))

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define CHANGE(bits, name, operation, result)                                     \
    EDO__RACE_ENTRY(atomic##bits, __tsan_atomic##bits##_##name, atomic##bits *at, \
                    atomic##bits value, int order) {                              \
        POINT();                                                                  \
        atomic##bits old = load##bits(at);                                        \
        while (!swap##bits(at, &old, (atomic##bits)(result))) {                   \
        }                                                                         \
        RECORD(operation, order);                                                 \
        return old;                                                               \
    }

#define COMPARE_EXCHANGE(bits, name)                                                            \
    EDO__RACE_ENTRY(int, __tsan_atomic##bits##_compare_exchange_##name, atomic##bits *at,       \
                    atomic##bits *expected, atomic##bits value, int order, int failure_order) { \
        POINT();                                                                                \
        bool swapped = swap##bits(at, expected, value);                                         \
        RECORD(swapped ? UPDATE : LOAD, swapped ? order : failure_order);                       \
        return swapped;                                                                         \
    }

#define OPERATIONS(bits)                                                                           \
    EDO__RACE_ENTRY(atomic##bits, __tsan_atomic##bits##_load, const atomic##bits *at, int order) { \
        POINT();                                                                                   \
        RECORD(LOAD, order);                                                                       \
        return load##bits(at);                                                                     \
    }                                                                                              \
    CHANGE(bits, store, STORE, value)                                                              \
    CHANGE(bits, exchange, UPDATE, value)                                                          \
    CHANGE(bits, fetch_add, UPDATE, old + value)                                                   \
    CHANGE(bits, fetch_sub, UPDATE, old - value)                                                   \
    CHANGE(bits, fetch_and, UPDATE, old &value)                                                    \
    CHANGE(bits, fetch_or, UPDATE, old | value)                                                    \
    CHANGE(bits, fetch_xor, UPDATE, old ^ value)                                                   \
    CHANGE(bits, fetch_nand, UPDATE, ~(old & value))                                               \
    COMPARE_EXCHANGE(bits, strong)                                                                 \
    COMPARE_EXCHANGE(bits, weak)                                                                   \
    EDO__RACE_ENTRY(atomic##bits, __tsan_atomic##bits##_compare_exchange_val, atomic##bits *at,    \
                    atomic##bits expected, atomic##bits value, int order, int failure_order) {     \
        POINT();                                                                                   \
        bool swapped = swap##bits(at, &expected, value);                                           \
        RECORD(swapped ? UPDATE : LOAD, swapped ? order : failure_order);                          \
        return expected;                                                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

OPERATIONS(8)
OPERATIONS(16)
OPERATIONS(32)
OPERATIONS(64)
OPERATIONS(128)

EDO__RACE_ENTRY(void, __tsan_atomic_thread_fence, int order) {
    POINT();
    atomic_thread_fence(memory_order_seq_cst);
    struct edo__race_task *task = edo__race_self();
    if (task && acquires(order)) edo__race_acquire_clock(task, task->loaded);
    if (task && releases(order)) {
        edo__vector_clock_unref(task->fenced);
        task->fenced = edo__race_snapshot();
    }
}

EDO__RACE_ENTRY(void, __tsan_atomic_signal_fence, int order) {
    POINT();
}
