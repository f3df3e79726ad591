/* What a generated program is made of. verdicts.py has the overview. */
#ifndef EDO_TESTS_RACES_PROGRAM_H
#define EDO_TESTS_RACES_PROGRAM_H

#include <edo/edo.h>

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_ACTORS = 6, MAX_OBJECTS = 4, MAX_LINKS = 64 };

#define CHECK(condition) ((condition) ? (void)0 : failed(#condition))
#define OK(call) ((call) >= 0 ? (void)0 : failed(#call))
_Noreturn void failed(const char *what);

/* ---- The memory that actors share. model.py has the offsets. ---- */

struct record {
    char bytes[8];
    short halves[2];
    int count;
    long total;
    double ratio;
    struct point {
        int x, y, z;
    } point;
    unsigned low : 4, high : 4;
    char text[16];
};

extern struct record globals[MAX_OBJECTS], *pointers[MAX_OBJECTS];
extern const struct record blank;

/* These keep the compiler from dropping or merging accesses. */
void use(long value);
void escape(const void *memory);

/* ---- Actors: the tasks, jobs and threads ---- */

enum sort { TASK, MIGRATABLE, JOB, THREAD };
enum joining { JOIN, SELECT, POLL, ABORT_AND_JOIN, SET_NEXT, SET_SELECT, SET_UNREF };

struct actor {
    void (*body)(struct actor *self);
    enum sort sort;
    edo_task *task;
    edo_joinset *set;
    pthread_t thread;
    edo_scope shield; /* begun once it has been aborted */
    bool aborted;
    atomic_bool finished;
};

extern struct actor actors[MAX_ACTORS];

void spawn(struct actor *self, int child, void (*body)(struct actor *), enum sort sort,
           enum joining joining);
void join(struct actor *self, int child, enum joining joining);

/* ---- Links: one use of some kind of synchronisation, with objects of its own ---- */

struct link {
    edo_mutex *mutex, *other_mutex;
    edo_cond *cond;
    edo_rwlock *rwlock;
    edo_semaphore *semaphore;
    edo_chan *chan, *other_chan;
    edo_sender *sender;
    edo_broadcast *broadcast;
    edo_subscriber *subscriber;
    edo_watch *watch;
    edo_watcher *watcher;
    edo_notify *notify;
    edo_token *token, *child_token;
    edo_waitgroup *group;
    edo_barrier *barrier;
    edo_once *once;
    edo_listener *listener;
    edo_stream *reader, *writer;
    int fds[2];

    pthread_mutex_t pmutex, other_pmutex;
    pthread_cond_t pcond;
    pthread_rwlock_t prwlock;
    pthread_spinlock_t spinlock;
    pthread_barrier_t pbarrier;
    pthread_once_t ponce;
    sem_t sem;

    atomic_int flag;
    atomic_int gate; /* only ever relaxed: it makes one actor wait, and orders nothing */
    int ready;
    long data, *block;
};

/* What TSan can be told, each of which explains one kind of difference. */
enum hint {
    HINT_FENCES = 1,
    HINT_SEQUENCES = 2,
    HINT_RETURNS = 4,
    HINT_KERNEL = 8,
    HINT_EDO = 16,
    HINT_CELLS = 32,
};

struct kind {
    void (*set_up)(struct link *l, int parties);
    void (*give)(struct actor *self, struct link *l, struct actor *peer);
    void (*take)(struct actor *self, struct link *l, struct actor *peer);
    bool orders;
    unsigned hints; /* with any of these, TSan is told what the link orders */
};

struct program {
    void (*root)(struct actor *self);
    const struct program_link {
        const struct kind *kind;
        int parties;
    } * links;
    int link_count;
};

extern const struct program programs[];

int run_program(void *program);
void give(struct actor *self, int link, int peer);
void take(struct actor *self, int link, int peer);

/* For the kinds. */
#define UNTIL(condition) \
    for (int naps = 0; !(condition); naps++) nap(self, naps)
#define LOAD(order) atomic_load_explicit(&l->flag, memory_order_##order)
#define STORE(value, order) atomic_store_explicit(&l->flag, value, memory_order_##order)
#define UPDATE(how, value, order) atomic_##how##_explicit(&l->flag, value, memory_order_##order)
#define SWAP(from, to, success, failure)                                                        \
    atomic_compare_exchange_strong_explicit(&l->flag, &(int){from}, to, memory_order_##success, \
                                            memory_order_##failure)
#define FENCE(order)                                           \
    do {                                                       \
        hint_release(HINT_FENCES *RELEASES_##order, &l->flag); \
        atomic_thread_fence(memory_order_##order);             \
        hint_acquire(HINT_FENCES *ACQUIRES_##order, &l->flag); \
    } while (0)
enum { RELEASES_acquire, RELEASES_release, RELEASES_acq_rel = 1, RELEASES_seq_cst = 1 };
enum { ACQUIRES_release, ACQUIRES_acquire, ACQUIRES_acq_rel = 1, ACQUIRES_seq_cst = 1 };
#define OPEN(step) atomic_store_explicit(&l->gate, step, memory_order_relaxed)
#define AWAIT(step) UNTIL(atomic_load_explicit(&l->gate, memory_order_relaxed) >= (step))
#define SELECT(index, ...)                             \
    CHECK(edo_select_biased((edo_case[]){__VA_ARGS__}, \
                            sizeof(edo_case[]){__VA_ARGS__} / sizeof(edo_case)) == (index))

/* ---- What real.c and sim.c each define. The simulator is told nothing. ---- */

void nap(struct actor *self, int naps);
/* The parent keeps its worker until its child has started, on another. */
void note_start(struct actor *self);
void await_start(struct actor *self, struct actor *child);
/* Keeps an actor out of edo for a while, so that TSan learns no order from what it does next. */
void linger(void);

/* With HINT_EDO, TSan takes what an actor does between these two for another thread's work. */
void enter_edo(struct actor *self);
void leave_edo(struct actor *self);
/* These do nothing unless one of the hints is on. */
void hint_release(unsigned hints, void *object);
void hint_acquire(unsigned hints, void *object);
void hint_sequence_ends(atomic_int *flag);
void hint_return(struct record *local);
bool hint_skips(void); /* an access that is no part of the race */
struct record *on_stack(struct record *local);

#endif
