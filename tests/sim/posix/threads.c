/* Threads that a run starts through libc. On the real backend they are the kernel's. */
#include "tests/support/harness.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>
#include <unistd.h>

#define THREADED .workers = 1, .seeds = 4, .threads = true

enum { THREADS = 3 };

static pthread_t start(void *(*routine)(void *), void *arg) {
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, routine, arg));
    return thread;
}

static void *join(pthread_t thread) {
    void *result = NULL;
    CHECK_OK(pthread_join(thread, &result));
    return result;
}

static _Thread_local int own = 7;
static pthread_key_t key;
static pthread_barrier_t barrier;

static struct visitor {
    pthread_t self;
    pid_t id;
    int *own;
    int destroyed;
} visitors[THREADS];

static void destroy_twice(void *value) {
    struct visitor *visitor = value;
    CHECK(pthread_equal(visitor->self, pthread_self()));
    CHECK(!pthread_getspecific(key));
    usleep(100);
    if (++visitor->destroyed == 1) CHECK_OK(pthread_setspecific(key, visitor));
}

static void *visit(void *arg) {
    struct visitor *visitor = arg;
    int number = (int)(visitor - visitors);
    CHECK(own == 7 && !pthread_getspecific(key));
    *visitor = (struct visitor){pthread_self(), gettid(), &own, 0};
    CHECK_OK(pthread_setspecific(key, visitor));
    own = errno = 100 + number;
    pthread_barrier_wait(&barrier);
    CHECK_EQ(errno, 100 + number);
    CHECK(pthread_getspecific(key) == visitor);
    for (int i = 0; i < THREADS; i++) {
        CHECK_EQ(*visitors[i].own, 100 + i); /* a pointer to one works on other threads */
        CHECK_EQ(visitors[i].id == gettid(), i == number);
    }
    CHECK_NE(gettid(), getpid());
    pthread_barrier_wait(&barrier);
    return visitor;
}

TEST(each_has_its_own_variables_errno_keys_and_identity, THREADED) {
    CHECK_OK(pthread_key_create(&key, destroy_twice));
    CHECK_OK(pthread_barrier_init(&barrier, NULL, THREADS));
    own = 8;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) threads[i] = start(visit, &visitors[i]);
    for (int i = 0; i < THREADS; i++) {
        CHECK(join(threads[i]) == &visitors[i]);
        CHECK(pthread_equal(threads[i], visitors[i].self));
        CHECK_EQ(visitors[i].destroyed, 2);
    }
    CHECK_EQ(own, 8);
}

static char cleanups[4];

static void record_cleanup(void *letter) {
    usleep(100);
    cleanups[strlen(cleanups)] = *(const char *)letter;
}

static void leave_from_within(void) {
    pthread_cleanup_push(record_cleanup, (void *)"a");
    pthread_exit(cleanups);
    pthread_cleanup_pop(false);
}

static void *leave_early(void *arg) {
    CHECK_OK(pthread_setspecific(key, "c"));
    pthread_cleanup_push(record_cleanup, (void *)"b");
    leave_from_within();
    pthread_cleanup_pop(false);
    return NULL;
}

TEST(pthread_exit_runs_cleanup_handlers_and_then_destructors, THREADED) {
    CHECK_OK(pthread_key_create(&key, record_cleanup));
    CHECK(join(start(leave_early, NULL)) == cleanups);
    CHECK_HAS(cleanups, "abc");
}

static sem_t go, done;

static void *wait_to_go(void *arg) {
    CHECK_OK(sem_wait(&go));
    CHECK_OK(sem_post(&done));
    return arg;
}

TEST(a_join_gives_the_errors_that_glibc_does, THREADED) {
    if (SANITIZED && !SIMULATED) skip_test("TSan stops at a misuse");
    CHECK_OK(sem_init(&go, 0, 0) || sem_init(&done, 0, 0));
    CHECK_EQ(pthread_join(pthread_self(), NULL), EDEADLK);
    pthread_t thread = start(wait_to_go, NULL);
    CHECK_EQ(pthread_tryjoin_np(thread, NULL), EBUSY);
    CHECK_EQ(pthread_timedjoin_np(thread, NULL, &(struct timespec){1, 0}), ETIMEDOUT);
    CHECK_OK(pthread_kill(thread, 0));
    CHECK_OK(pthread_detach(thread));
    CHECK_EQ(pthread_detach(thread), EINVAL);
    CHECK_EQ(pthread_join(thread, NULL), EINVAL);
    CHECK_OK(sem_post(&go) || sem_wait(&done));
}

enum { BIG_STACK = 20 << 20 };

static void *look_at_itself(void *arg) {
    volatile char deep[BIG_STACK / 2];
    deep[0] = 1;
    pthread_attr_t how;
    void *stack = NULL;
    size_t size = 0;
    int state = 0;
    CHECK_OK(pthread_getattr_np(pthread_self(), &how));
    CHECK_OK(pthread_attr_getstack(&how, &stack, &size) ||
             pthread_attr_getdetachstate(&how, &state));
    CHECK_OK(pthread_attr_destroy(&how));
    CHECK_EQ(state, PTHREAD_CREATE_DETACHED);
    CHECK_GE(size, BIG_STACK);
    CHECK((uintptr_t)deep - (uintptr_t)stack < size);

    sigset_t blocked;
    CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &blocked));
    CHECK(sigismember(&blocked, SIGUSR1) && !sigismember(&blocked, SIGUSR2));
    sigfillset(&blocked);
    CHECK_OK(sigprocmask(SIG_BLOCK, &blocked, NULL));

    char name[16];
    CHECK_EQ(pthread_setname_np(pthread_self(), "sixteen letters!"), ERANGE);
    CHECK_OK(pthread_setname_np(pthread_self(), "fifteen letters"));
    CHECK_OK(pthread_getname_np(pthread_self(), name, sizeof name));
    CHECK_HAS(name, "fifteen letters");
    CHECK_OK(sem_post(&done));
    return NULL;
}

TEST(attributes_a_name_and_the_signal_mask_are_its_own, THREADED) {
    pthread_attr_t how;
    sigset_t one, mask;
    CHECK_OK(sem_init(&done, 0, 0) || sigemptyset(&one) || sigaddset(&one, SIGUSR1));
    CHECK_OK(pthread_attr_init(&how) || pthread_attr_setstacksize(&how, BIG_STACK));
    CHECK_OK(pthread_attr_setdetachstate(&how, PTHREAD_CREATE_DETACHED));
    CHECK_OK(pthread_sigmask(SIG_SETMASK, &one, NULL));
    CHECK_OK(pthread_create(&(pthread_t){0}, &how, look_at_itself, NULL));
    CHECK_OK(sem_wait(&done) || pthread_attr_destroy(&how));
    CHECK_OK(pthread_sigmask(SIG_UNBLOCK, &one, &mask));
    CHECK(sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2));
}

static void *use_a_signal_stack(void *arg) {
    enum { SIZE = 1 << 16 };
    stack_t mine = {.ss_sp = malloc(SIZE), .ss_size = SIZE}, before, seen;
    CHECK_OK(sigaltstack(&mine, &before));
    pthread_barrier_wait(&barrier);
    CHECK(sigaltstack(&(stack_t){.ss_sp = mine.ss_sp, .ss_size = 1}, NULL) < 0 && errno == ENOMEM);
    CHECK(sigaltstack(&(stack_t){.ss_flags = 64}, NULL) < 0 && errno == EINVAL);
    CHECK_OK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &seen));
    CHECK(seen.ss_sp == mine.ss_sp && seen.ss_size == SIZE && seen.ss_flags == 0);
    CHECK_OK(sigaltstack(&before, &seen));
    CHECK_EQ(seen.ss_flags, SS_DISABLE);
    free(mine.ss_sp);
    return NULL;
}

/* With one for all, the last to be restored was another's, and gone. A trap then crashed. */
TEST(a_signal_stack_is_its_own, THREADED) {
    CHECK_OK(pthread_barrier_init(&barrier, NULL, 2));
    pthread_t first = start(use_a_signal_stack, NULL);
    join(start(use_a_signal_stack, NULL));
    join(first);
    CHECK_OK(pthread_barrier_destroy(&barrier));
}

static atomic_int lines_begun; /* for TSan, which does not see a stream's lock */

static void *print_slowly(void *arg) {
    flockfile(stderr);
    int mine = ++lines_begun;
    usleep(100);
    CHECK_EQ(lines_begun, mine);
    funlockfile(stderr);
    return NULL;
}

TEST(a_standard_stream_can_be_locked_across_a_wait, THREADED) {
    pthread_t first = start(print_slowly, NULL);
    join(start(print_slowly, NULL));
    join(first);
    CHECK_EQ(lines_begun, 2);
}

#ifdef SIM /* glibc starts these where the sanitizers cannot see it */

static int answer(void *early) {
    CHECK_EQ(tss_set(key, (void *)"x"), thrd_success);
    if (early) thrd_exit(-2);
    return -1;
}

TEST(c11_threads_return_numbers, THREADED) {
    thrd_t threads[2];
    CHECK_EQ(tss_create(&key, record_cleanup), thrd_success);
    for (int i = 0; i < 2; i++) {
        int result = 0;
        CHECK_EQ(thrd_create(&threads[i], answer, i ? threads : NULL), thrd_success);
        CHECK_EQ(thrd_join(threads[i], &result), thrd_success);
        CHECK_EQ(result, -1 - i);
    }
    CHECK_HAS(cleanups, "xx");
}

#endif
