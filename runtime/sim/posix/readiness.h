/* How a task or an epoll set learns that a description may have become ready.
 *
 * Whatever changes a description calls edo__notify_ready with the poll(2) events that may have come
 * about, like wake_up_poll in Linux. That is an edge for epoll, but only a hint: the receiver polls
 * again. */
#ifndef EDO_RUNTIME_SIM_POSIX_READINESS_H
#define EDO_RUNTIME_SIM_POSIX_READINESS_H

#include "libc-hooks/sockets.h"
#include "runtime/sim/posix/process.h"

/* A callback in a description's list of observers. It holds no reference. */
struct edo__observer {
    struct edo__list link;
    void (*notified)(struct edo__observer *observer, int events);
    void (*closing)(struct edo__observer *observer); /* the description is about to be closed */
};

/* ---- readiness.c ---- */

int edo__events_of(struct edo__description *description);
void edo__notify_ready(struct edo__description *description, int events);
void edo__observers_detach(struct edo__description *description);

/* Whether a notification with these events wakes a waiter that wants those. */
bool edo__events_match(int events, int wanted);

/* Begins a call that may wait. Other workers and nodes may run first, and a loop of such calls lets
 * time pass. */
void edo__begin_blocking_call(void);

/* When a wait of that many nanoseconds ends; never, if it is negative. */
edo_instant edo__timeout_deadline(int64_t timeout);

/* Parks the task until it should look again. False at `until`, or at once if edo__handler_is_due().
 * `what` names the wait in reports. The second waits for any of the running node's descriptors that
 * are open. */
bool edo__await_ready(const char *what, struct edo__description *description, int events,
                      edo_instant until);
bool edo__await_any_ready(const char *what, const struct pollfd *entries, size_t count,
                          edo_instant until);
/* With no timeout. 0, -EAGAIN or -ERESTART. */
int edo__await_unless_nonblocking(const char *what, struct edo__description *description,
                                  int events);

/* ---- poll.c, epoll.c and eventfd.c ---- */

extern const struct edo__polling_hooks edo__sim_polling_hooks;

int edo__epoll_create(int flags);
int edo__epoll_ctl(int number, int operation, int descriptor, const struct epoll_event *event);
int edo__epoll_wait(int number, struct epoll_event *events, int capacity, int64_t timeout,
                    const sigset_t *mask);
int edo__eventfd(unsigned count, int flags);
bool edo__is_eventfd(const struct edo__description *description); /* accepts NULL */
void edo__eventfd_signal(struct edo__description *description);   /* adds 1, as the kernel does */

/* For the descriptions that are neither files nor sockets. */
int edo__stat_anonymous(struct edo__description *description, struct stat *out);
int edo__no_ioctl(struct edo__description *description, unsigned long request, void *out);

#endif
