/* The threads of a node's process, and its end. A call gives 0 or an error number. */
#ifndef EDO_LIBC_HOOKS_THREADS_H
#define EDO_LIBC_HOOKS_THREADS_H

#include "libc-hooks/locks.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

struct edo__thread_params {
    const char *call; /* the libc function, for messages */
    void *(*routine)(void *arg);
    int (*c11_routine)(void *arg); /* instead of routine */
    void *arg;
    size_t stack_size; /* or 0 */
    bool detached;
    const sigset_t *blocked;            /* or NULL, for the caller's */
    const cpu_set_t *affinity;          /* the same */
    const struct sched_param *priority; /* the same, and with it `policy` */
    int policy;
};

enum { EDO__THREAD_NAME_SIZE = 16 };

struct edo__thread_info {
    void *stack; /* NULL once it has ended */
    size_t stack_size;
    bool detached;
    char *name; /* may be rewritten, within EDO__THREAD_NAME_SIZE */
};

/* One of fn and with_status is set. */
struct edo__exit_handler {
    void (*fn)(void *arg);
    void (*with_status)(int status, void *arg);
    void *arg;
};

enum edo__exit_kind { EDO__EXIT_ORDERLY, EDO__EXIT_QUICKLY, EDO__EXIT_AT_ONCE };

struct edo__thread_hooks {
    int (*create)(pthread_t *out, const struct edo__thread_params *params);
    /* The deadline is as for a lock. */
    int (*join)(const struct edo__sync_call *call, pthread_t thread, void **result,
                int64_t deadline);
    int (*detach)(pthread_t thread);
    /* Before pthread_exit unwinds the caller's stack. Returns only on a thread. */
    void (*before_thread_exit)(void *result, const void *caller);
    /* False unless the caller's boot started it. With out, it first lets the thread begin. */
    bool (*get_info)(pthread_t thread, struct edo__thread_info *out);
    int (*number)(void); /* of the calling thread among its boot's, from 1; 0 for a task */
    int (*number_of)(pthread_t thread); /* the same for another */
    stack_t *(*signal_stack)(void); /* the calling thread's or worker's; of size 0 if it has none */
    bool (*at_thread_exit)(struct edo__exit_handler handler); /* false for a task */

    /* Whether each node has its own copy of this variable, or of this library's. */
    bool (*is_per_node)(const void *address);
    /* An opaque id of the calling node's process. NULL on the test's node, which never goes down.
     */
    const void *(*boot)(void);
    /* Only where boot() is not NULL. exit does not return. */
    void (*at_exit)(struct edo__exit_handler handler);
    void (*at_quick_exit)(struct edo__exit_handler handler);
    void (*exit)(int status, enum edo__exit_kind kind);
};

/* ---- keys.c. glibc keeps the keys and their values, and the simulator ends them. ---- */

struct edo__key_set {
    bool has[PTHREAD_KEYS_MAX];
};

/* Those that have a destructor, and a value on this thread. */
void edo__keys_in_use(struct edo__key_set *out);
/* Both clear this thread's values, but for the keys in `except`. Only the first calls destructors.
 */
void edo__keys_destroy_values(const struct edo__key_set *except);
void edo__keys_drop_values(const struct edo__key_set *except);
/* Deletes the keys that the boot made for variables which end with it. */
void edo__keys_delete_of(const void *boot);

struct edo__key {
    pthread_key_t key;
    unsigned serial; /* from 1, in order of creation */
    const void *variable, *destructor;
};

/* Rises when a key is made or deleted. A key's serial is its value once that key was made. */
extern atomic_uint edo__key_changes;
void edo__keys_each(void (*found)(const struct edo__key *key));

/* ---- process.c ---- */

/* Of the worker or pool thread whose thread-locals are in place. The first, 0, has the real
 * thread's pthread_t and the process's id. */
extern unsigned edo__worker_number;
/* For the canary: gives each node's first worker another pthread_t than the real thread's. */
extern bool edo__copies_first_worker;

/* How far a thread's id is from the process's: 0 for the first worker, a simulated thread's own
 * number, or EDO__FIRST_WORKER more than another worker's. Only in a run. */
enum { EDO__FIRST_WORKER = 1 << 24 };
int edo__thread_number(void);
int edo__thread_number_of(pthread_t thread);

#endif
