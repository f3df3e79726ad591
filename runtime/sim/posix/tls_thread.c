/* Starts and stops the sleeping threads, and swaps the thread pointer. */
#include "runtime/sim/posix/tls_thread.h"

#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/number_set.h"
#include "runtime/sim/core/worker_locals.h"
#include "runtime/util/futex.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* ---- What must touch no thread-local, not even errno ---- */

#ifdef __x86_64__

static void *thread_pointer(void) {
    void *pointer = NULL;
    __asm__ volatile("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

static void set_thread_pointer(void *pointer) {
    enum { HAS_FSGSBASE = 2, SET_FS = 0x1002 }; /* Linux allows the instruction from 5.9 */
    if (getauxval(AT_HWCAP2) & HAS_FSGSBASE)
        __asm__ volatile("wrfsbase %0" : : "r"(pointer) : "memory");
    else
        edo__raw_syscall(SYS_arch_prctl, SET_FS, (long)pointer, 0, 0, 0, 0);
}

#else

static void *thread_pointer(void) {
    void *pointer = NULL;
    __asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

static void set_thread_pointer(void *pointer) {
    __asm__ volatile("msr tpidr_el0, %0" : : "r"(pointer) : "memory");
}

#endif

enum { STARTING, ASLEEP, STOPPING };

/* Sequentially consistent: each change of state hands the thread-locals over. */
static void set_state(struct edo__tls_thread *tls_thread, unsigned state) {
    tls_thread->state = state;
    edo__futex_wake(&tls_thread->state);
}

static void await_change(struct edo__tls_thread *tls_thread, unsigned state) {
    while (tls_thread->state == state) edo__futex_wait(&tls_thread->state, state);
}

/* ---- The sleeping thread ---- */

/* glibc aligns the thread pointer as strictly as any thread-local of the program's. */
static alignas(EDO__TLS_ALIGNMENT) EDO__THREAD_LOCAL volatile char aligner;

static void *thread_main(void *arg) {
    struct edo__tls_thread *tls_thread = arg;
    void *volatile block = malloc(1); /* the allocators adopt the thread now */
    free(block);
    edo__sim_heap_adopt_thread();
    edo__keys_in_use(&tls_thread->own_keys);
    tls_thread->pointer = thread_pointer();
    assert(((uintptr_t)tls_thread->pointer | (uintptr_t)&aligner) % EDO__TLS_ALIGNMENT == 0);
    tls_thread->has_room = (char *)tls_thread->pointer - (char *)__builtin_frame_address(0) <
                           EDO__TLS_DISTANCE - 2 * EDO__TLS_ROOM;
    aligner = 0;
    set_state(tls_thread, ASLEEP);
    await_change(tls_thread, ASLEEP);
    assert(tls_thread->state == STOPPING);
    edo__keys_drop_values(&tls_thread->own_keys);
    return NULL;
}

void edo__tls_thread_fill(const struct edo__tls_thread *tls_thread,
                          const struct edo__tls_image *image, size_t from) {
    assert(image->size <= EDO__TLS_ROOM);
    if (from == image->size) return;
    if (!tls_thread->has_room)
        EDO__FAIL(EDO_SIM_LIMIT, "a test that runs a command may have 3 MiB of thread-locals");
    memcpy((char *)tls_thread->pointer - EDO__TLS_DISTANCE + from, image->bytes + from,
           image->size - from);
}

/* A pthread_t is an address in the thread's stack, and programs hash it or seed a generator with
 * it. So the stacks lie where address randomisation does not move them. */
enum { STACK_SPACING = 128 << 20 };
#define TOP_OF_STACKS ((uintptr_t)0x1e0000000000)

static struct edo__number_set stacks;

void edo__tls_threads_begin(void) {
    stacks = (struct edo__number_set){0};
}

static int create_on_stack(struct edo__tls_thread *tls_thread) {
    pthread_attr_t on_stack;
    size_t size = 0;
    pthread_attr_init(&on_stack);
    pthread_attr_getstacksize(&on_stack, &size); /* the default, which holds the thread-locals */
    size = tls_thread->stack_size = EDO__MAX(size, EDO__TLS_DISTANCE + EDO__TLS_ROOM);
    tls_thread->place = edo__number_set_first_absent(&stacks, 0);
    uintptr_t top = TOP_OF_STACKS - tls_thread->place * STACK_SPACING;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    void *stack = mmap((void *)(top - EDO__MIN(size, top)), size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    int error = stack == MAP_FAILED ? EAGAIN : pthread_attr_setstack(&on_stack, stack, size);
    if (!error) madvise(stack, size, MADV_NOHUGEPAGE);
    if (!error) error = pthread_create(&tls_thread->id, &on_stack, thread_main, tls_thread);
    pthread_attr_destroy(&on_stack);
    if (error && stack != MAP_FAILED) munmap(stack, size);
    if (error) return error;
    tls_thread->stack = stack;
    edo__number_set_add(&stacks, tls_thread->place);
    return 0;
}

int edo__tls_thread_start(struct edo__tls_thread *tls_thread, const struct edo__tls_image *image) {
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    tls_thread->state = STARTING;
    int error = create_on_stack(tls_thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error) await_change(tls_thread, STARTING);
    edo__hooks = hooks;
    if (error || !image) return error;
    edo__tls_thread_fill(tls_thread, image, 0);
    if (image->fixed)
        memcpy((char *)tls_thread->pointer - image->fixed_size, image->fixed, image->fixed_size);
    return 0;
}

void edo__tls_thread_stop(struct edo__tls_thread *tls_thread) {
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    assert(thread_pointer() != tls_thread->pointer); /* a thread cannot join itself */
    set_state(tls_thread, STOPPING);
    pthread_join(tls_thread->id, NULL);
    munmap(tls_thread->stack, tls_thread->stack_size);
    edo__number_set_remove(&stacks, tls_thread->place);
    edo__hooks = hooks;
}

/* ---- Running with its thread-locals ---- */

/* Not inlined: the compiler takes a thread-local's address to be the same throughout a function. */
__attribute__((noinline)) static void exchange(struct edo__run_locals *other) {
    struct edo__run_locals own = edo__run_locals_get();
    edo__run_locals_set(*other);
    *other = own;
}

static void move_to(void *pointer) {
    struct edo__run_locals carried = {0};
    exchange(&carried);
    set_thread_pointer(pointer);
    exchange(&carried);
}

void edo__tls_thread_run(const struct edo__tls_thread *tls_thread, void (*fn)(void *arg),
                         void *arg) {
    void *own = thread_pointer();
    assert(tls_thread->state == ASLEEP); /* so only one thread uses these thread-locals */
    assert(own != tls_thread->pointer);
    move_to(tls_thread->pointer);
    fn(arg);
    move_to(own);
}
