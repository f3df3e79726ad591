/* Starts and stops the sleeping threads, and swaps the thread pointer. */
#include "runtime/sim/posix/tls_thread.h"

#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/worker_locals.h"
#include "runtime/util/futex.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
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

int edo__tls_thread_start(struct edo__tls_thread *tls_thread, const struct edo__tls_image *image) {
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    pthread_attr_t with_room;
    pthread_attr_init(&with_room);
    pthread_attr_setstacksize(&with_room, EDO__TLS_DISTANCE + EDO__TLS_ROOM);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    tls_thread->state = STARTING;
    int error = pthread_create(&tls_thread->id, image ? &with_room : NULL, thread_main, tls_thread);
    pthread_attr_destroy(&with_room);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error) await_change(tls_thread, STARTING);
    edo__hooks = hooks;
    if (!error && image) edo__tls_thread_fill(tls_thread, image, 0);
    return error;
}

void edo__tls_thread_stop(struct edo__tls_thread *tls_thread) {
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    assert(thread_pointer() != tls_thread->pointer); /* a thread cannot join itself */
    set_state(tls_thread, STOPPING);
    pthread_join(tls_thread->id, NULL);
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
