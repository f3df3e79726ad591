/* What a library tells ThreadSanitizer by hand, as in <sanitizer/tsan_interface.h> and Valgrind's
 * dynamic annotations. The functions for fibers are missing on purpose: by those edo recognises the
 * real ThreadSanitizer. */
#include "runtime/sim/race/exempt.h"
#include "runtime/sim/race/heap.h"
#include "runtime/sim/race/order.h"

#include <string.h>

static void ignore(void) {
    edo__race_ignore(true);
}

static void heed(void) {
    edo__race_ignore(false);
}

/* Readers release on a second object, which only a writer acquires. */
static void locked(const char *lock, bool shared) {
    edo__race_acquire(lock);
    if (!shared) edo__race_acquire(lock + 1);
}

static void unlocks(const char *lock, bool shared) {
    edo__race_release(lock + shared);
}

static void forget_lock(const char *lock) {
    edo__race_forget(lock);
    edo__race_forget(lock + 1);
}

#define DEFINE(name, statement, ...)           \
    EDO__RACE_ENTRY(void, name, __VA_ARGS__) { \
        statement;                             \
    }

/* ---- ThreadSanitizer's own ---- */

enum { READ_LOCK = 1 << 3, TRY_LOCK_FAILED = 1 << 5 };

DEFINE(__tsan_acquire, edo__race_acquire(object), const void *object)
DEFINE(__tsan_release, edo__race_release(object), const void *object)
DEFINE(__tsan_ignore_thread_begin, ignore(), void)
DEFINE(__tsan_ignore_thread_end, heed(), void)
DEFINE(__tsan_flush_memory, , void)
DEFINE(__tsan_check_no_mutexes_held, , void)

DEFINE(__tsan_mutex_create, , void)
DEFINE(__tsan_mutex_destroy, forget_lock(lock), const char *lock)
DEFINE(__tsan_mutex_pre_lock, ignore(), void)
DEFINE(__tsan_mutex_post_unlock, heed(), void)
DEFINE(__tsan_mutex_pre_signal, ignore(), void)
DEFINE(__tsan_mutex_post_signal, heed(), void)
DEFINE(__tsan_mutex_pre_divert, heed(), void)
DEFINE(__tsan_mutex_post_divert, ignore(), void)

EDO__RACE_ENTRY(void, __tsan_mutex_post_lock, const char *lock, unsigned flags) {
    heed();
    if (!(flags & TRY_LOCK_FAILED)) locked(lock, flags & READ_LOCK);
}

/* Returns how many levels of a recursive lock it has given up, which only comes back to us. */
EDO__RACE_ENTRY(int, __tsan_mutex_pre_unlock, const char *lock, unsigned flags) {
    unlocks(lock, flags & READ_LOCK);
    ignore();
    return 1;
}

/* A library that was not rebuilt may report each use of one of its objects. */
static void use_object(const void *object, unsigned kind, const void *pc, const char *type) {
    struct edo__race_task *task = edo__race_self();
    if (task && !task->ignoring)
        edo__shadow_access(task, (uintptr_t)object, 1, kind, edo__race_site_of(task, pc, type, 1));
}

EDO__RACE_ENTRY(const char *, __tsan_external_register_tag, const char *type) {
    return type;
}
DEFINE(__tsan_external_register_header, , void)
DEFINE(__tsan_external_assign_tag, , void)
DEFINE(__tsan_external_read, use_object(object, EDO__READ, pc, tag), const void *object,
       const void *pc, const char *tag)
DEFINE(__tsan_external_write, use_object(object, EDO__WRITE, pc, tag), const void *object,
       const void *pc, const char *tag)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define UNALIGNED(bits)                                                                        \
    EDO__RACE_ENTRY(uint##bits##_t, __sanitizer_unaligned_load##bits, const void *at) {        \
        uint##bits##_t value = 0;                                                              \
        edo__race_touch(at, sizeof value, EDO__READ, NULL, EDO__CALLER);                       \
        memcpy(&value, at, sizeof value);                                                      \
        return value;                                                                          \
    }                                                                                          \
    EDO__RACE_ENTRY(void, __sanitizer_unaligned_store##bits, void *at, uint##bits##_t value) { \
        edo__race_touch(at, sizeof value, EDO__WRITE, NULL, EDO__CALLER);                      \
        memcpy(at, &value, sizeof value);                                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

UNALIGNED(16)
UNALIGNED(32)
UNALIGNED(64)

/* ---- Dynamic annotations ---- */

#define PLACE const char *file, int line

DEFINE(AnnotateHappensBefore, edo__race_release(object), PLACE, const void *object)
DEFINE(AnnotateHappensAfter, edo__race_acquire(object), PLACE, const void *object)
DEFINE(WTFAnnotateHappensBefore, edo__race_release(object), PLACE, const void *object)
DEFINE(WTFAnnotateHappensAfter, edo__race_acquire(object), PLACE, const void *object)
DEFINE(AnnotateRWLockAcquired, locked(lock, !writes), PLACE, const char *lock, long writes)
DEFINE(AnnotateRWLockReleased, unlocks(lock, !writes), PLACE, const char *lock, long writes)
DEFINE(AnnotateRWLockDestroy, forget_lock(lock), PLACE, const char *lock)
DEFINE(AnnotateNewMemory, edo__race_fresh(at, size), PLACE, const void *at, size_t size)
DEFINE(AnnotateBenignRace, edo__allow_races(at, 1), PLACE, uintptr_t at)
DEFINE(AnnotateBenignRaceSized, edo__allow_races(at, size), PLACE, uintptr_t at, size_t size)
DEFINE(WTFAnnotateBenignRaceSized, edo__allow_races(at, size), PLACE, uintptr_t at, size_t size)
DEFINE(AnnotateIgnoreReadsBegin, ignore(), void)
DEFINE(AnnotateIgnoreReadsEnd, heed(), void)
DEFINE(AnnotateIgnoreWritesBegin, ignore(), void)
DEFINE(AnnotateIgnoreWritesEnd, heed(), void)

/* Hints that ThreadSanitizer needs no more, or that could only add reports. */
DEFINE(AnnotateCondVarSignal, , void)
DEFINE(AnnotateCondVarSignalAll, , void)
DEFINE(AnnotateCondVarWait, , void)
DEFINE(AnnotateEnableRaceDetection, , void)
DEFINE(AnnotateExpectRace, , void)
DEFINE(AnnotateFlushExpectedRaces, , void)
DEFINE(AnnotateFlushState, , void)
DEFINE(AnnotateIgnoreSyncBegin, , void)
DEFINE(AnnotateIgnoreSyncEnd, , void)
DEFINE(AnnotateMemoryIsInitialized, , void)
DEFINE(AnnotateMemoryIsUninitialized, , void)
DEFINE(AnnotateMutexIsNotPHB, , void)
DEFINE(AnnotateMutexIsUsedAsCondVar, , void)
DEFINE(AnnotateNoOp, , void)
DEFINE(AnnotatePCQCreate, , void)
DEFINE(AnnotatePCQDestroy, , void)
DEFINE(AnnotatePCQGet, , void)
DEFINE(AnnotatePCQPut, , void)
DEFINE(AnnotatePublishMemoryRange, , void)
DEFINE(AnnotateRWLockCreate, , void)
DEFINE(AnnotateRWLockCreateStatic, , void)
DEFINE(AnnotateThreadName, , void)
DEFINE(AnnotateTraceMemory, , void)
DEFINE(AnnotateUnpublishMemoryRange, , void)

EDO__RACE_ENTRY(int, RunningOnValgrind, void) {
    return 0;
}
