/* Fibers (stackful coroutines): starting a function on its own stack, and switching stacks. */
#ifndef EDO_RUNTIME_FIBER_FIBER_H
#define EDO_RUNTIME_FIBER_FIBER_H

#include "runtime/util/base.h"

/* Describes a stack. A pooled stack's description lies at its top, just above the first frame. */
struct edo__stack {
    alignas(16) char *bottom;
    size_t size;
    void *owner; /* the task that runs on it */
    union {
        void *tsan_fiber;
        struct edo__stack *next_free; /* in the pool */
    };
    unsigned shallow_at; /* see edo__stacks_suspect() */
};

struct edo__fiber {
    void *sp; /* while suspended; first, for arch/ */
    struct edo__stack *stack;
};

/* Runs on the new stack, and returns the fiber to resume when it is done. */
typedef struct edo__fiber *(*edo__fiber_body)(void *arg);

/* Makes fiber stand for the calling thread's own stack, described in *stack. */
void edo__fiber_adopt_thread(struct edo__fiber *fiber, struct edo__stack *stack);

/* In arch/. */
void edo__context_switch(void **save, void *resume);
void edo__context_start(void **save, void *top, edo__fiber_body body, void *arg);
_Noreturn void edo__context_resume(void *resume);

/* Whether the program has ASan or TSan, with or without edo itself being built for them. */
extern __attribute__((visibility("hidden"))) bool edo__sanitized;
void edo__fiber_end_sanitized(struct edo__fiber *fiber);

/* Whether a sanitizer or the C++ runtime must be told of each switch, by the two calls below. */
extern __attribute__((visibility("hidden"))) bool edo__fiber_annotated;
void edo__fiber_start_annotated(struct edo__fiber *from, struct edo__fiber *fiber,
                                edo__fiber_body body, void *arg);
void edo__fiber_switch_annotated(struct edo__fiber *from, struct edo__fiber *to);

/* Suspends from, and runs body on fiber's stack. */
static inline void edo__fiber_start(struct edo__fiber *from, struct edo__fiber *fiber,
                                    edo__fiber_body body, void *arg) {
    assert(from != fiber);
    assert((uintptr_t)fiber->stack % 16 == 0); /* it becomes the stack pointer */
    if (EDO__UNLIKELY(edo__fiber_annotated))
        edo__fiber_start_annotated(from, fiber, body, arg);
    else
        edo__context_start(&from->sp, fiber->stack, body, arg);
}

/* Ends the running fiber as if its body had returned `next`. Once a fiber has waited, the CPU would
 * mispredict each return on the way there. Under a sanitizer, which must see them, it does nothing.
 */
static inline void edo__fiber_exit_early(const struct edo__fiber *next) {
    if (EDO__LIKELY(!edo__sanitized)) edo__context_resume(next->sp);
}

/* Makes the stack of a started fiber fit for reuse, whether its body returned or was left behind.
 * Called from another stack. */
static inline void edo__fiber_end(struct edo__fiber *fiber) {
    if (EDO__UNLIKELY(edo__sanitized)) edo__fiber_end_sanitized(fiber);
}

/* Suspends from and resumes to. May return on another thread. */
static inline void edo__fiber_switch(struct edo__fiber *from, struct edo__fiber *to) {
    assert(from != to);
    if (EDO__UNLIKELY(edo__fiber_annotated))
        edo__fiber_switch_annotated(from, to);
    else
        edo__context_switch(&from->sp, to->sp);
}

#endif
