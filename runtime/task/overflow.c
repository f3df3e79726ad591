/* The SIGSEGV handler that recognises a stack overflow. */
#include "runtime/task/overflow.h"

#include "runtime/task/trace.h"
#include "runtime/util/forks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

/* The handler that we pass faults on to runs here too, and may well print a backtrace. */
#define SIGNAL_STACK_SIZE EDO__DEFAULT_STACK_SIZE
#define SIGNAL_GUARD_SIZE EDO__DEFAULT_STACK_SIZE

/* An upper bound on the stack that a signal frame uses, or a switch to another task. */
enum { SIGNAL_FRAME_SIZE = 12 << 10 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned watchers;
/* A handler that was installed during an earlier run may pass faults back to ours. They then go to
 * `before_that`, the handler that ours replaced in that run. */
static struct sigaction previous, before_that;
static EDO__THREAD_LOCAL uintptr_t passing_from;
static EDO__THREAD_LOCAL const void *passing_context;

static void *spares[4]; /* signal stacks */
static size_t spare_count;

static pthread_key_t thread_exit;
static bool has_thread_exit;
static EDO__THREAD_LOCAL struct {
    struct edo__overflow_watch watch;
    struct edo__stack stack;
    size_t guard_size;
} thread;

EDO__HOLD_ACROSS_FORKS(lock)

static uintptr_t stack_pointer(const ucontext_t *context) {
#ifdef __x86_64__
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
#else
    return context->uc_mcontext.sp;
#endif
}

/* The pooled stack that has overflowed, or NULL. */
static const struct edo__stack *overflowed_stack(uintptr_t address, uintptr_t sp) {
    const struct edo__stack *hit = edo__stack_guarded_at(&edo__shard->runtime->stacks, address);
    const struct edo__stack *own = edo__current ? edo__current->fiber.stack : NULL;
    if (!hit || !own || hit == own) return hit;
    /* In a switch, the next task is current while the last one's stack is still in use. */
    if (sp - ((uintptr_t)hit->bottom - SIGNAL_FRAME_SIZE) < 2 * SIGNAL_FRAME_SIZE) return hit;
    /* A frame has stepped over its own guard, or else it is a stray pointer. */
    return sp < (uintptr_t)own->bottom ? own : NULL;
}

static void report(const edo_task *task, const struct edo__stack *stack) {
    const edo_runtime *runtime = task->runtime;
    static const char prefix[] = "edo: ";
    /* The task may have overflowed under a lock, and the simulator's report traces. */
    edo__count_spin_lock(-edo__spin_locks_held());
    char label[EDO__TASK_LABEL_SIZE];
    char line[EDO__TASK_LABEL_SIZE + 160];
    char *end = stpcpy(stpcpy(line, prefix), "stack overflow in ");
    end = stpcpy(stpcpy(end, edo__task_label(task, label)), ", whose stack is ");
    end = stpcpy(edo__put_number(end, stack->size >> 10), " KiB (");
    end = stpcpy(edo__put_number(end, stack->size), " bytes); raise ");
    end = stpcpy(end, task->on_thread ? "ulimit -s" : "its stack_size");
    if (runtime->simulator) runtime->simulator->stack_overflowed(line + strlen(prefix));
    *end++ = '\n';
    (void)!write(STDERR_FILENO, line, (size_t)(end - line));
    abort();
}

static void pass_on(int number, siginfo_t *info, void *context) {
    /* Detect re-entry from the next handler. A flag would stay set if that handler calls longjmp,
     * so compare frames: a new fault has its context at another address, or is exactly as deep. */
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    bool came_back = context == passing_context && frame < passing_from;
    const struct sigaction next = came_back ? before_that : previous;
    if (!came_back) passing_from = frame;
    passing_context = context;
    if (next.sa_flags & (int)SA_RESETHAND) (void)signal(number, SIG_DFL);
    if (next.sa_handler == SIG_DFL || next.sa_handler == SIG_IGN) {
        (void)signal(number, SIG_DFL);
        (void)raise(number); /* delivered when we return, with the faulting frame on top */
    } else if (next.sa_flags & SA_SIGINFO) {
        next.sa_sigaction(number, info, context);
    } else {
        next.sa_handler(number);
    }
    passing_from = 0;
}

static void on_fault(int number, siginfo_t *info, void *context) {
    uintptr_t sp = stack_pointer(context);
    /* The kernel gives no address when it is another signal's frame that did not fit. */
    uintptr_t address =
        info->si_code == SI_KERNEL ? sp - SIGNAL_FRAME_SIZE : (uintptr_t)info->si_addr;
    if (info->si_code > 0 && edo__shard) {
        const struct edo__stack *stack = overflowed_stack(address, sp);
        if (stack && stack->owner) report(stack->owner, stack);
    } else if (info->si_code > 0 && edo__current &&
               (uintptr_t)thread.stack.bottom - address - 1 < thread.guard_size) {
        report(edo__current, &thread.stack);
    }
    pass_on(number, info, context);
}

static void unmap_signal_stack(char *bottom) {
    munmap(bottom - SIGNAL_GUARD_SIZE, SIGNAL_GUARD_SIZE + SIGNAL_STACK_SIZE);
}

static char *map_signal_stack(void) {
    char *guard = mmap(NULL, SIGNAL_GUARD_SIZE + SIGNAL_STACK_SIZE, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED) return NULL;
    char *bottom = guard + SIGNAL_GUARD_SIZE;
    if (mprotect(bottom, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE) == 0) return bottom;
    unmap_signal_stack(bottom);
    return NULL;
}

int edo__overflow_init(struct edo__overflow_watch *watch) {
    pthread_mutex_lock(&lock);
    watch->signal_stack = watch->recycles && spare_count > 0 ? spares[--spare_count] : NULL;
    pthread_mutex_unlock(&lock);
    if (!watch->signal_stack) watch->signal_stack = map_signal_stack();
    return watch->signal_stack ? 0 : -ENOMEM;
}

void edo__overflow_destroy(struct edo__overflow_watch *watch) {
    if (!watch->signal_stack) return;
    pthread_mutex_lock(&lock);
    if (watch->recycles && spare_count < EDO__COUNT(spares))
        spares[spare_count++] = EDO_STEAL(watch->signal_stack);
    pthread_mutex_unlock(&lock);
    if (watch->signal_stack) unmap_signal_stack(EDO_STEAL(watch->signal_stack));
}

void edo__overflow_watch(struct edo__overflow_watch *watch) {
    assert(watch->signal_stack);
    sigaltstack(&(stack_t){.ss_sp = watch->signal_stack, .ss_size = SIGNAL_STACK_SIZE},
                &watch->previous);

    pthread_mutex_lock(&lock);
    struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    struct sigaction found;
    if (watchers++ == 0 && sigaction(SIGSEGV, &ours, &found) == 0 && found.sa_sigaction != on_fault)
        previous = found;
    pthread_mutex_unlock(&lock);
}

void edo__overflow_unwatch(struct edo__overflow_watch *watch) {
    pthread_mutex_lock(&lock);
    struct sigaction now;
    assert(watchers > 0);
    /* A handler that the program has installed meanwhile stays. */
    if (--watchers == 0 && sigaction(SIGSEGV, NULL, &now) == 0) {
        if (now.sa_sigaction == on_fault)
            sigaction(SIGSEGV, &previous, NULL);
        else
            before_that = previous;
    }
    pthread_mutex_unlock(&lock);

    sigaltstack(&watch->previous, NULL);
}

static void unwatch_thread(void *watch) {
    edo__overflow_unwatch(watch);
    edo__overflow_destroy(watch);
}

void edo__overflow_watch_thread(const struct edo__stack *stack, size_t guard_size) {
    pthread_mutex_lock(&lock);
    if (!has_thread_exit) has_thread_exit = pthread_key_create(&thread_exit, unwatch_thread) == 0;
    bool can_unwatch = has_thread_exit;
    pthread_mutex_unlock(&lock);
    if (!can_unwatch || edo__overflow_init(&thread.watch) < 0) return;
    edo__overflow_watch(&thread.watch);
    thread.stack = *stack;
    thread.guard_size = guard_size;
    if (pthread_setspecific(thread_exit, &thread.watch) != 0) unwatch_thread(&thread.watch);
}
