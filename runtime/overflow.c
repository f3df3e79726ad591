/* The SIGSEGV handler that recognises a stack overflow. */
#include "runtime/overflow.h"

#include "runtime/forks.h"
#include "runtime/trace.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

/* The handler that we pass faults on to runs here too, and may well print a backtrace. */
#define SIGNAL_STACK_SIZE ((size_t)256 << 10)

/* More than a signal's frame takes, and less than a guard. */
enum { SIGNAL_FRAME_SIZE = 12 << 10 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned watchers;
/* A handler that was installed during an earlier run may pass faults back to ours. They then go to
 * the one that ours had before it. */
static struct sigaction previous, before_that;
static EDO__THREAD_LOCAL uintptr_t passing_from;

EDO__HOLD_ACROSS_FORKS(lock)

static uintptr_t faulting_address(const siginfo_t *info, const ucontext_t *context) {
    if (info->si_code != SI_KERNEL) return (uintptr_t)info->si_addr;
        /* The kernel gives no address when it is another signal's frame that did not fit. */
#ifdef __x86_64__
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP] - SIGNAL_FRAME_SIZE;
#else
    return context->uc_mcontext.sp - SIGNAL_FRAME_SIZE;
#endif
}

static void report(const edo_runtime *runtime, const struct edo__stack *stack) {
    static const char prefix[] = "edo: ";
    char label[EDO__TASK_LABEL_SIZE];
    char line[EDO__TASK_LABEL_SIZE + 160];
    char *end = stpcpy(stpcpy(line, prefix), "stack overflow in ");
    end = stpcpy(stpcpy(end, edo__task_label(stack->owner, label)), ", whose stack is ");
    end = stpcpy(edo__put_number(end, stack->size >> 10), " KiB (");
    end = stpcpy(edo__put_number(end, stack->size), " bytes); raise its stack_size");
    if (runtime->backend->overflowed) runtime->backend->overflowed(line + strlen(prefix));
    *end++ = '\n';
    (void)!write(STDERR_FILENO, line, (size_t)(end - line));
    abort();
}

static void pass_on(int number, siginfo_t *info, void *context) {
    /* By depth, since a handler that jumps away would leave a flag set. */
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    bool came_back = frame < passing_from && passing_from - frame < SIGNAL_STACK_SIZE;
    const struct sigaction next = came_back ? before_that : previous;
    if (!came_back) passing_from = frame;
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
    if (edo__lane && info->si_code > 0) {
        edo_runtime *runtime = edo__lane->runtime;
        const struct edo__stack *stack =
            edo__stack_guarded_at(&runtime->stacks, faulting_address(info, context));
        if (stack && stack->owner) report(runtime, stack);
    }
    pass_on(number, info, context);
}

int edo__overflow_watch(struct edo__overflow_watch *watch) {
    watch->signal_stack = mmap(NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (watch->signal_stack == MAP_FAILED) return -ENOMEM;
    sigaltstack(&(stack_t){.ss_sp = watch->signal_stack, .ss_size = SIGNAL_STACK_SIZE},
                &watch->previous);

    pthread_mutex_lock(&lock);
    struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    struct sigaction found;
    if (watchers++ == 0 && sigaction(SIGSEGV, &ours, &found) == 0 && found.sa_sigaction != on_fault)
        previous = found;
    pthread_mutex_unlock(&lock);
    return 0;
}

void edo__overflow_unwatch(struct edo__overflow_watch *watch) {
    pthread_mutex_lock(&lock);
    struct sigaction now;
    /* A handler that the program has installed meanwhile stays. */
    if (--watchers == 0 && sigaction(SIGSEGV, NULL, &now) == 0) {
        if (now.sa_sigaction == on_fault)
            sigaction(SIGSEGV, &previous, NULL);
        else
            before_that = previous;
    }
    pthread_mutex_unlock(&lock);

    sigaltstack(&watch->previous, NULL);
    munmap(watch->signal_stack, SIGNAL_STACK_SIZE);
}
