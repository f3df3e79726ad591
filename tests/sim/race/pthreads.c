/* Each of libc's ways to synchronise orders what POSIX promises, and no more. */
#include "tests/sim/race/static_variable.h"
#include "tests/support/harness.h"

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

/* Two threads. The second begins a second after the first, which orders nothing. */
struct pair {
    void (*first)(void), (*second)(void);
};

static int shared;
static bool wrong; /* the variant with the race */

static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_spinlock_t spin_locks[2];
static pthread_barrier_t barrier;
static mtx_t c11_mutexes[2];
static sem_t semaphore;
static FILE *file;

static void *run_first(void *pair) {
    ((const struct pair *)pair)->first();
    return NULL;
}

static void *run_second(void *pair) {
    CHECK_OK(sleep(1));
    ((const struct pair *)pair)->second();
    return NULL;
}

static int run_pair(void *pair) {
    for (int i = 0; i < 2; i++)
        CHECK_OK(pthread_spin_init(&spin_locks[i], 0) || mtx_init(&c11_mutexes[i], mtx_plain));
    CHECK_OK(sem_init(&semaphore, 0, 0) || pthread_barrier_init(&barrier, NULL, 2));
    CHECK((file = fopen("file", "we")));
    pthread_t first, second;
    CHECK_OK(pthread_create(&first, NULL, run_first, pair));
    CHECK_OK(pthread_create(&second, NULL, run_second, pair));
    CHECK_OK(pthread_join(first, NULL) || pthread_join(second, NULL));
    shared++;
    return fclose(file);
}

static void check_both_variants_of(struct pair pair, const char *part) {
    wrong = false;
    expect_pass(run_pair, &pair, (edo_sim_options){.seeds = 3, .threads = true});
    wrong = true;
    expect_failure(run_pair, &pair, (edo_sim_options){.seeds = 1, .threads = true}, EDO_SIM_RACE,
                   part);
}

/* PAIR(name, (the first thread's expressions), (the second's)) */
#define PAIR(name, first, second) PAIR_ON("variable shared", name, first, second)
#define PAIR_ON(part, name, first, second)                                        \
    static void name##_first(void) {                                              \
        (void)(first);                                                            \
    }                                                                             \
    static void name##_second(void) {                                             \
        (void)(second);                                                           \
    }                                                                             \
    PLAIN_TEST(name) {                                                            \
        check_both_variants_of((struct pair){name##_first, name##_second}, part); \
    }

#define UNDER(lock, unlock, object, access) \
    (CHECK_OK(lock(object)), (void)(access), CHECK_OK(unlock(object)))
#define WITH_MUTEX(i, access) UNDER(pthread_mutex_lock, pthread_mutex_unlock, &mutexes[i], access)
#define READING(access) UNDER(pthread_rwlock_rdlock, pthread_rwlock_unlock, &rwlock, access)
#define WRITING(access) UNDER(pthread_rwlock_wrlock, pthread_rwlock_unlock, &rwlock, access)
#define IF_WRONG(expression) (wrong ? (void)(expression) : (void)0)
#define READ_SHARED CHECK_GE(shared, 0)

/* ---- Locks ---- */

PAIR(only_the_same_mutex_orders, WITH_MUTEX(0, shared++), WITH_MUTEX(wrong, shared++))

PAIR(only_the_same_c11_mutex_orders, UNDER(mtx_lock, mtx_unlock, &c11_mutexes[0], shared++),
     UNDER(mtx_trylock, mtx_unlock, &c11_mutexes[wrong], shared++))

PAIR(only_the_same_spin_lock_orders,
     UNDER(pthread_spin_lock, pthread_spin_unlock, &spin_locks[0], shared++),
     UNDER(pthread_spin_trylock, pthread_spin_unlock, &spin_locks[wrong], shared++))

PAIR(a_trylock_that_fails_orders_nothing, (WITH_MUTEX(0, shared++), WITH_MUTEX(0, sleep(2))),
     (wrong ? (CHECK_EQ(pthread_mutex_trylock(&mutexes[0]), EBUSY), (void)shared++)
            : WITH_MUTEX(0, shared++)))

PAIR(a_reader_comes_after_a_writer_and_not_after_a_reader,
     (wrong ? READING(shared++) : WRITING(shared++)), READING(READ_SHARED))

PAIR(a_writer_comes_after_a_reader, READING(READ_SHARED),
     (wrong ? READING(shared++) : WRITING(shared++)))

static void renew_mutex(void) {
    CHECK_OK(pthread_mutex_destroy(&mutexes[0]) || pthread_mutex_init(&mutexes[0], NULL));
}

PAIR_ON("variable mutexes", destroying_a_mutex_races_with_its_use,
        (WITH_MUTEX(0, 0), sem_post(&semaphore)), (wrong ? 0 : sem_wait(&semaphore), renew_mutex()))

static void add_with_the_file_locked(void) {
    flockfile(file);
    shared++;
    funlockfile(file);
}

PAIR(flockfile_orders, add_with_the_file_locked(),
     wrong ? (void)shared++ : add_with_the_file_locked())

/* ---- Waits ---- */

static void await_signal(void) {
    CHECK_OK(pthread_cond_wait(&condition, &mutexes[0]));
}

PAIR(a_signal_orders_only_through_its_mutex, WITH_MUTEX(0, (await_signal(), shared++)),
     (wrong ? (void)shared++ : WITH_MUTEX(0, shared++), pthread_cond_signal(&condition)))

static void add_around(int (*call)(sem_t *semaphore), bool before) {
    if (before) shared++;
    CHECK_OK(call(&semaphore));
    if (!before) shared++;
}

PAIR(a_post_orders_what_came_before_it, add_around(sem_post, !wrong),
     add_around(sem_trywait, false))
PAIR(a_semaphore_that_is_made_anew_has_no_past, add_around(sem_post, true),
     (IF_WRONG(sem_init(&semaphore, 0, 1)), add_around(sem_wait, false)))
PAIR(a_post_orders_a_waiter, add_around(sem_wait, false), add_around(sem_post, !wrong))

static void meet(void) {
    CHECK_LE(pthread_barrier_wait(&barrier), 0);
}

PAIR(a_barrier_orders_the_last_after_the_first, (shared++, meet()),
     (IF_WRONG(shared++), meet(), shared++))

/* The second is back at the barrier before or after the first has left it, as the seed says. */
PAIR(a_barrier_orders_one_round_at_a_time, (meet(), READ_SHARED, meet()),
     (shared++, meet(), IF_WRONG(shared++), meet(), shared++))

static atomic_uint word;

static void wake_at_word(memory_order order) {
    atomic_store_explicit(&word, 1, order);
    CHECK_EQ(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1), 1);
}

PAIR(a_futex_orders_only_through_its_word,
     (syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL), CHECK(atomic_load(&word)), shared++),
     (shared++, wrong ? wake_at_word(memory_order_relaxed) : wake_at_word(memory_order_release)))

/* ---- Once ---- */

static int add(void) {
    return ++shared;
}

static void initialise(void) {
    add();
}

static void initialise_slowly(void) {
    CHECK_OK(sleep(2));
    add();
}

PAIR(a_once_that_is_done_orders_its_routine, (pthread_once(&once, initialise), IF_WRONG(add())),
     (pthread_once(&once, initialise), READ_SHARED))

PAIR(a_once_orders_those_that_wait_for_it,
     (pthread_once(&once, initialise_slowly), IF_WRONG(add())),
     (pthread_once(&once, initialise), READ_SHARED))

PAIR(a_static_orders_its_initialiser, (static_from(add), IF_WRONG(add())),
     (static_from(add), READ_SHARED))

/* ---- Threads ---- */

static void *add_on_a_thread(void *arg) {
    add();
    return NULL;
}

static void start_and_await(void) {
    pthread_t thread;
    add();
    CHECK_OK(pthread_create(&thread, NULL, add_on_a_thread, NULL) || sleep(1));
    CHECK_OK(wrong ? pthread_detach(thread) : pthread_tryjoin_np(thread, NULL));
    add();
}

PAIR(a_join_orders_and_a_detach_does_not, (start_and_await()), (0))
