/* The wrappers that stand between a simulated program and edo: see include/edo/redirects.inc.
 *
 * A wrapper has the call's two preemption points. It also lists the call's effects, from which the
 * race check learns what the call orders and which memory it touches. No task runs between the
 * change that a call makes and its return, unless the call waits. */
#ifndef EDO_RUNTIME_SIM_CALLS_WRAPPER_H
#define EDO_RUNTIME_SIM_CALLS_WRAPPER_H

#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/preempt.h"
#include "runtime/task/operation.h"

#include <edo/edo.h>

/* ---- Effects ---- */

/* The arguments' meaning depends on the kind. An effect on a NULL handle is left out. */
struct edo__effect {
    const struct edo__effect_kind *kind;
    const void *handle;
    const void *memory;
    size_t size;

    /* For as long as the call lasts. */
    const struct edo__effects *call;
    struct edo__record *record;      /* of the handle */
    struct edo__vector_clock *clock; /* dropped at the end, unless it is stolen */
    bool served;                     /* by another task, while it waited */
    union {
        uint64_t number;
        edo_joined joined;
    };
};

/* All are optional. */
struct edo__effect_kind {
    bool no_handle;
    void (*before)(struct edo__effect *effect);
    void (*after)(struct edo__effect *effect, int64_t result);
    /* Called by the task that has ended the call's wait, and has done its work for it. */
    void (*serve)(struct edo__effect *effect);
    /* Called by a task that aborts the caller. */
    void (*abort)(struct edo__effect *effect);
    /* For a case of a select: fills in the arguments, if the handle is not the waiter's object. */
    void (*from_waiter)(struct edo__effect *effect, struct edo__waiter *waiter);
};

/* A call's first effect is the one that waits, or in a select there is one for each case. The
 * `before`s run from last to first and the `after`s from first to last. So what a call reads comes
 * before the first effect's release, and what it writes after its acquire. */
struct edo__effects {
    const char *name;
    const void *caller;
    struct edo__effect *list;
    size_t count;
    bool is_select;
    struct edo__effects *outer; /* the call from whose callback this one is made */
};

static inline bool edo__tracks_effects(void) {
    return EDO__UNLIKELY(edo__race_check) && edo__simulating;
}

void edo__before_effects(struct edo__effects *call);
void edo__after_effects(struct edo__effects *call, int64_t result);

/* Accesses that the effect's call makes. Both accept NULL. */
void edo__effect_reads(const struct edo__effect *effect, const void *memory, size_t size);
void edo__effect_writes(const struct edo__effect *effect, const void *memory, size_t size);

/* In tasks.c. The first is told of each task that makes a call. The second orders the running task
 * after whoever has aborted it, if anybody has. */
void edo__note_caller(const struct edo__sim_task *sim_task);
void edo__acquire_abort(void);

#define EDO__EFFECT(its_kind, ...) \
    { .kind = &(its_kind), __VA_ARGS__ }
#define NO_EFFECT \
    { .kind = NULL }

/* ---- Effects on memory, in memory.c ---- */

extern const struct edo__effect_kind edo__reads, edo__reads_text, edo__stores, edo__always_stores,
    edo__reads_parts, edo__sends_some, edo__sends_parts, edo__fills, edo__fills_all,
    edo__fills_parts, edo__fills_all_parts;

#define ON_MEMORY(kind, pointer, its_size) \
    EDO__EFFECT(kind, .memory = (pointer), .size = (its_size))
#define READS(pointer, size) ON_MEMORY(edo__reads, pointer, size)
#define IN(pointer) READS(pointer, sizeof(__typeof__(*(pointer))))
#define TEXT(text) ON_MEMORY(edo__reads_text, text, 0)
#define READS_CASES(cases, count) \
    READS(cases, (count) <= INT32_MAX / 2 ? (count) * sizeof(edo_case) : 0)
#define READS_PARTS(parts, count) ON_MEMORY(edo__reads_parts, parts, count)
/* The first only if the call succeeds. */
#define OUT(pointer) ON_MEMORY(edo__stores, pointer, sizeof(__typeof__(*(pointer))))
#define ALWAYS_OUT(pointer) ON_MEMORY(edo__always_stores, pointer, sizeof *(pointer))
/* Transfers. The result of a FILLS is the count of bytes, and a FILLS_ALL fills all or fails. */
#define SENDS_SOME(data, size) ON_MEMORY(edo__sends_some, data, size)
#define SENDS_PARTS(parts, count) ON_MEMORY(edo__sends_parts, parts, count)
#define FILLS(buffer, size) ON_MEMORY(edo__fills, buffer, size)
#define FILLS_ALL(buffer, size) ON_MEMORY(edo__fills_all, buffer, size)
#define FILLS_PARTS(parts, count) ON_MEMORY(edo__fills_parts, parts, count)
#define FILLS_ALL_PARTS(parts, count) ON_MEMORY(edo__fills_all_parts, parts, count)

/* ---- Effects on any handle, in record.c ---- */

extern const struct edo__effect_kind edo__uses, edo__makes, edo__holds, edo__refs_handle,
    edo__unrefs_handle, edo__closes, edo__may_close, edo__sees_closed, edo__awaits_close,
    edo__releases, edo__layers;

#define ON(kind, its_handle) EDO__EFFECT(kind, .handle = (its_handle))
/* Every effect on a handle is a use. One that gives -EBADF or -EPIPE comes after the close. */
#define USES(handle) ON(edo__uses, handle)
#define MAKES(out) ON_MEMORY(edo__makes, out, sizeof(void *))
/* Follows a MAKES: the new handle has a reference to the other. */
#define HOLDS(out, held) EDO__EFFECT(edo__holds, .handle = (held), .memory = (out))
/* The same for a layered stream and its transport. */
#define LAYERS(out, transport) EDO__EFFECT(edo__layers, .handle = (transport), .memory = (out))
#define REFS(handle) ON(edo__refs_handle, handle)
#define UNREFS(handle) ON(edo__unrefs_handle, handle)
#define CLOSES(handle) ON(edo__closes, handle)
/* It is one of several calls that together close the handle. */
#define MAY_CLOSE(handle) ON(edo__may_close, handle)
#define RELEASES(handle) ON(edo__releases, handle)

/* ---- Defining wrappers ---- */

/* Begins the definition of the wrapper of edo_NAME, which must have that call's type. */
#define WRAPPER(type, name, parameters)              \
    EDO_API __typeof__(edo_##name) edo__wrap_##name; \
    type edo__wrap_##name parameters

#define BEGIN_EFFECTS(its_name, ...)                                           \
    struct edo__effect edo__list[] = {__VA_ARGS__};                            \
    struct edo__effects edo__effects = {.name = "edo_" #its_name,              \
                                        .caller = __builtin_return_address(0), \
                                        .list = edo__list,                     \
                                        .count = EDO__COUNT(edo__list)};       \
    edo__before_effects(&edo__effects)

/* The rest of a wrapper: makes the call, with these effects. */
#define RETURN_WITH_EFFECTS(name, arguments, ...)             \
    if (!edo__tracks_effects()) return edo_##name arguments;  \
    BEGIN_EFFECTS(name, __VA_ARGS__);                         \
    __auto_type edo__result = edo_##name arguments;           \
    edo__after_effects(&edo__effects, (intptr_t)edo__result); \
    return edo__result

#define FINISH_WITH_EFFECTS(name, arguments, ...) \
    if (!edo__tracks_effects()) {                 \
        edo_##name arguments;                     \
        return;                                   \
    }                                             \
    BEGIN_EFFECTS(name, __VA_ARGS__);             \
    edo_##name arguments;                         \
    edo__after_effects(&edo__effects, 0)

#define CALL(type, name, parameters, arguments, ...)       \
    WRAPPER(type, name, parameters) {                      \
        EDO__PROGRAM_CALL("edo_" #name);                   \
        RETURN_WITH_EFFECTS(name, arguments, __VA_ARGS__); \
    }

#define VOID_CALL(name, parameters, arguments, ...)        \
    WRAPPER(void, name, parameters) {                      \
        EDO__PROGRAM_CALL("edo_" #name);                   \
        FINISH_WITH_EFFECTS(name, arguments, __VA_ARGS__); \
    }

/* Without preemption points, for a call that no other task can notice. */
#define QUIET(type, name, parameters, arguments, ...)      \
    WRAPPER(type, name, parameters) {                      \
        RETURN_WITH_EFFECTS(name, arguments, __VA_ARGS__); \
    }

/* edo_NAME(handle), which does nothing with NULL, as at the end of most blocks with an EDO_AUTO. */
#define RELEASE(name, type, ...)                          \
    WRAPPER(void, name, (edo_##type * handle)) {          \
        if (!handle) return;                              \
        EDO__PROGRAM_CALL("edo_" #name);                  \
        FINISH_WITH_EFFECTS(name, (handle), __VA_ARGS__); \
    }

#define REF(type) QUIET(edo_##type *, type##_ref, (edo_##type * handle), (handle), REFS(handle))
#define REF_AND_UNREF(type) REF(type) RELEASE(type##_unref, type, UNREFS(handle))

/* A case carries the kind of its effect in the word that its waiter leaves free. */
static inline const struct edo__effect_kind **edo__kind_of_case(edo_case *a_case) {
    enum { LAST = EDO__COUNT(a_case->internal) - 1 };
    static_assert(sizeof(struct edo__waiter) <= LAST * sizeof(void *), "the last word is free");
    return (const struct edo__effect_kind **)&a_case->internal[LAST];
}

#define CASE(name, parameters, arguments, kind) \
    WRAPPER(edo_case, name, parameters) {       \
        edo_case made = edo_##name arguments;   \
        *edo__kind_of_case(&made) = &(kind);    \
        return made;                            \
    }

#endif
