/* What the kernel keeps for a node's process, for code that calls libc: its descriptors.
 *
 * A descriptor refers to a description, POSIX's "open file description" and Linux's struct file,
 * which dup lets several descriptors share. It holds one of the providers' sockets or files, or is
 * an object of its own such as an epoll set. */
#ifndef EDO_RUNTIME_SIM_POSIX_PROCESS_H
#define EDO_RUNTIME_SIM_POSIX_PROCESS_H

#include "libc-hooks/descriptors.h"
#include "runtime/sim/core/node.h"

/* The start of a block from edo__sim_new(), which is freed after its kind's close. */
struct edo__description {
    const struct edo__description_ops *kind;
    struct edo__list link;               /* in its process's list */
    unsigned refs;                       /* its descriptors and mappings, and the calls under way */
    int flags;                           /* as F_GETFL gives them */
    struct edo__list waiters, observers; /* see readiness.h */
};

/* Each gives a result or a negative errno. All but close and stat are optional. */
struct edo__description_ops {
    /* Never waits. After a crash it is called between steps and in no particular order, so it must
     * not use another description; `crashed` of its process is then set. */
    void (*close)(struct edo__description *description);
    int (*stat)(struct edo__description *description, struct stat *out); /* out is zeroed */
    /* The parts and the access mode have been checked. The offset may be EDO__AT_POSITION. */
    ssize_t (*read)(struct edo__description *description, const struct iovec *parts, size_t count,
                    off_t offset);
    ssize_t (*write)(struct edo__description *description, const struct iovec *parts, size_t count,
                     off_t offset);
    /* For what is particular to the kind. -ENOSYS fails the run, as not simulated. */
    int (*fcntl)(struct edo__description *description, int command, void *argument);
    int (*ioctl)(struct edo__description *description, unsigned long request, void *argument);
    /* All that poll(2) would report. Without it, as for a file, it is always ready. */
    int (*events)(struct edo__description *description);
    /* One of its descriptors has been closed. */
    void (*descriptor_closed)(struct edo__description *description);
};

/* From its first use until its node goes down. */
struct edo__process {
    struct edo__fd_slot {
        struct edo__description *description;
        int ticket; /* see core/descriptors.h */
        bool closes_on_exec;
    } * slots;
    size_t capacity;
    struct edo__number_set numbers; /* that are open */
    bool has_low_numbers;           /* those below EDO__FIRST_SIMULATED are no longer the host's */
    struct rlimit *limits;          /* NULL until one is asked for */
    struct edo__list descriptions, aio_contexts;
    struct edo__list pieces; /* that calls such as sendfile hold; each begins with its link */
    struct edo__list mappings, writers; /* of files; the second are those that can change one */
    uint64_t samples;                   /* steps that have ended while it had writers */
    size_t in_flight; /* descriptors that it has sent, and that nobody has received yet */
    struct edo__record_locks *record_locks; /* NULL until the first is used */
    bool crashed;
    void *host_entry; /* gethostbyname's answer */
    struct edo__getopt_state *getopt;
    struct edo__handlers *handlers;
    struct edo__signal_timer **timers; /* by place, with gaps */
    size_t timer_capacity;
};

extern const struct edo__descriptor_hooks edo__sim_descriptor_hooks;

struct edo__process *edo__process_of(edo_node *node);

/* None of the node's tasks is left. */
void edo__process_end(edo_node *node);

/* Takes a ticket for a descriptor that the running task asks for, or gives -EMFILE. */
int edo__ticket_for(const char *kind);

/* Passes a result on. After -EMFILE it lets others run, so that a loop of retries can end. */
int edo__yield_if_refused(int result);

/* Gives the lowest free descriptor of the running node, which takes the ticket over, to a new
 * description, whose kind is set. Of the flags it takes the access mode, the status flags and
 * O_CLOEXEC. */
int edo__description_open(struct edo__description *description, int flags, int ticket);

/* Gives an open description one more descriptor, of at least `minimum`, or gives -EMFILE. `kind` is
 * as for edo__ticket_take(). */
int edo__description_install(struct edo__description *description, int minimum, bool closes_on_exec,
                             const char *kind);

/* In limits.c: prlimit(2) for the running node. */
int edo__prlimit(int resource, const struct rlimit *wanted, struct rlimit *old);

/* A new reference to the description of one of the running node's descriptors, or NULL. */
struct edo__description *edo__description_get(int descriptor);
/* The same for a copy of the descriptor. The test's standard streams are real, but not their
 * copies. */
struct edo__description *edo__description_share(int descriptor);
void edo__description_put(struct edo__description **description); /* accepts a NULL in it */

/* Declares such a reference for the rest of the block. A call holds one while it waits. */
#define EDO__DESCRIPTION(name, descriptor)                                           \
    __attribute__((cleanup(edo__description_put))) struct edo__description *(name) = \
        edo__description_get(descriptor)

/* 0, or the error that readv(2) gives for them. */
int edo__check_parts(const struct iovec *parts, int count);

/* The stream of the node's log to which the descriptor's writes go, or 0. */
int edo__log_stream_of(const edo_node *node, int descriptor);

/* The running task, for a call that may wait. Between steps it fails the run. */
edo_task *edo__caller(void);

/* Fails the run. `what` reads like "dup2 with one of the host's descriptors". */
__attribute__((noreturn)) void edo__not_simulated(const char *what);

#endif
