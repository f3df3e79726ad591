/* The reaper lives while any child does, and sleeps on their pidfds. So no handler is needed for
 * SIGCHLD, and a child is reaped even after its run.
 *
 * The spawner's own thread starts the child. A child inherits seccomp filters, Landlock rules,
 * namespaces and affinity from the thread that starts it, and a shared thread could lack them. */
#include "runtime/process/reaper.h"

#include "runtime/process/sigchld.h"
#include "runtime/task/operation.h"
#include "runtime/task/thread.h"
#include "runtime/util/alloc.h"
#include "runtime/util/pinning.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* How often it looks at children that have no pidfd, and for the program's own. */
enum { POLL_MS = 20, FOREIGN_MS = 1000 };

/* Guards these five, and keeps a pid from being reaped and reused during a kill. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct edo__list queue = {&queue, &queue};
static struct edo__list unreaped = {&unreaped, &unreaped};
static size_t starting;      /* spawns whose id is not yet in `unreaped` */
static int epoll = -1;       /* open while there is a reaper */
static int queue_event = -1; /* an eventfd that counts the queue */

struct reaper {
    size_t running;
    size_t taken; /* children whose edo__sigchld_keep_statuses() it has yet to undo */
    struct edo__list polled, ended;
    edo_instant polled_at;
};

static void set_state(edo_child *child, enum edo__child_state state) {
    edo__lock(&child->lock);
    assert(state > child->state);
    child->state = state;
    edo__unlock_and_wake(&child->lock, &child->waiters, -EAGAIN);
}

/* ---- Reaping ---- */

/* Does not reap the process. Gives its id if it has ended, 0 if it has not, or an error. */
static pid_t peek(idtype_t type, pid_t id, siginfo_t *info) {
    info->si_pid = 0;
    return waitid(type, (id_t)id, info, WEXITED | WNOHANG | WNOWAIT) < 0 ? -errno : info->si_pid;
}

static void reap(edo_child *child) {
    pthread_mutex_lock(&lock);
    assert(child->id > 0); /* or waitpid would take any child */
    if (!child->error) waitpid(child->id, NULL, WNOHANG);
    edo__list_remove(&child->unreaped);
    pthread_mutex_unlock(&lock);
}

/* Moves a child that is not watched through a pidfd to `ended` or to `polled`. */
static void check_exit(struct reaper *reaper, edo_child *child) {
    assert(child->id > 0);
    siginfo_t info = {0};
    pid_t found = peek(P_PID, child->id, &info);
    edo__list_push(found ? &reaper->ended : &reaper->polled, &child->link);
    if (!found) return;
    assert(reaper->running > 0);
    reaper->running--;
    child->error = EDO__MIN(found, 0);
    child->status = info.si_code == CLD_EXITED ? (edo_child_status){.code = info.si_status}
                                               : (edo_child_status){.code = 128 + info.si_status,
                                                                    .signal = info.si_status};
    /* A group may outlive its leader, whose id must not be used again while it can be signalled. */
    if (child->error || !child->own_group) reap(child);
}

void edo__child_disown(edo_child *child) {
    if (!edo__unref(&child->owners)) return;
    if (child->own_group && child->id && !child->error && child->parent == getpid()) reap(child);
    edo__free(child);
}

int edo__reaper_signal(edo_child *child, int number) {
    pthread_mutex_lock(&lock);
    assert(child->id > 0); /* or kill would signal our own group */
    int rc = -ESRCH;
    if (edo__list_linked(&child->unreaped))
        rc = kill(child->own_group ? -child->id : child->id, number) < 0 ? -errno : 0;
    pthread_mutex_unlock(&lock);
    return rc;
}

/* ---- Foreign children: the program's own, which it counts on SIG_IGN to reap ---- */

/* False if the process is one of ours, or may be. */
static bool reap_foreign_child(pid_t id) {
    pthread_mutex_lock(&lock);
    bool ours = starting > 0;
    EDO__LIST_EACH (link, &unreaped) ours |= EDO__CONTAINER(link, edo_child, unreaped)->id == id;
    if (!ours) waitpid(id, NULL, WNOHANG);
    pthread_mutex_unlock(&lock);
    return !ours;
}

static void reap_foreign_children(void) {
    siginfo_t info;
    pid_t id = 0;
    do id = peek(P_ALL, 0, &info);
    while (id > 0 && reap_foreign_child(id));
    /* The kernel shows only the first zombie, so a group's leader hides the rest. */
    DIR *processes = id > 0 ? opendir("/proc") : NULL;
    if (!processes) return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0 && peek(P_PID, id, &info) > 0) reap_foreign_child(id);
    }
    closedir(processes);
}

/* ---- The thread ---- */

static int watch(int descriptor, edo_child *child) {
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = child};
    return epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &event) < 0 ? -errno : 0;
}

/* A child whose end a debugger has yet to see looks alive, and is polled from here on. */
static void unwatch(struct reaper *reaper, edo_child *child) {
    epoll_ctl(epoll, EPOLL_CTL_DEL, child->pidfd, NULL); /* a fork may have a copy */
    close(child->pidfd);
    check_exit(reaper, child);
}

static void take_next(struct reaper *reaper) {
    pthread_mutex_lock(&lock);
    assert(!edo__list_empty(&queue));
    eventfd_read(queue_event, &(eventfd_t){0});
    edo_child *child = EDO__CONTAINER(edo__list_pop(&queue), edo_child, link);
    pthread_mutex_unlock(&lock);

    reaper->taken++;
    if (child->error) {
        edo__list_push(&reaper->ended, &child->link);
        return;
    }
    reaper->running++;
    /* It runs already, so it is too late to fail for want of a descriptor. */
    child->pidfd = (int)syscall(SYS_pidfd_open, child->id, 0);
    if (child->pidfd < 0)
        check_exit(reaper, child);
    else if (watch(child->pidfd, child) < 0)
        unwatch(reaper, child);
    set_state(child, EDO__CHILD_RUNNING);
}

/* Polls the children that have no pidfd, if that is due. Gives the next timeout for epoll_wait. */
static int poll_children(struct reaper *reaper) {
    bool reap_foreign = edo__sigchld_suspended();
    if (!reap_foreign && edo__list_empty(&reaper->polled)) return -1;
    int period = edo__list_empty(&reaper->polled) ? FOREIGN_MS : POLL_MS;
    edo_instant now = edo__system_now(NULL);
    if (now - reaper->polled_at < EDO_MS(period)) return period;
    reaper->polled_at = now;
    struct edo__list polled = {&polled, &polled};
    edo__list_splice(&polled, &reaper->polled);
    for (struct edo__list *link; (link = edo__list_pop(&polled));)
        check_exit(reaper, EDO__CONTAINER(link, edo_child, link));
    if (reap_foreign) reap_foreign_children();
    return period;
}

static void close_descriptors(void) {
    if (epoll >= 0) close(epoll);
    if (queue_event >= 0) close(queue_event);
    epoll = queue_event = -1;
}

/* No child is running. False if another is about to start. */
static bool try_stop(struct reaper *reaper) {
    assert(reaper->running == 0);
    assert(edo__list_empty(&reaper->polled));
    bool reap_foreign = edo__sigchld_suspended();
    for (; reaper->taken > 0; reaper->taken--) edo__sigchld_keep_statuses(false);
    if (reap_foreign) reap_foreign_children();
    pthread_mutex_lock(&lock);
    bool idle = starting == 0 && edo__list_empty(&queue);
    if (idle) close_descriptors();
    pthread_mutex_unlock(&lock);
    return idle;
}

static void *reaper_main(void *arg) {
    pthread_setname_np(pthread_self(), "edo-child");
    struct reaper reaper = {.polled_at = edo__system_now(NULL)};
    edo__list_init(&reaper.polled);
    edo__list_init(&reaper.ended);
    int limit = -1;
    for (bool stopped = false; !stopped;) {
        struct epoll_event events[64];
        int count = epoll_wait(epoll, events, EDO__COUNT(events), limit);
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr)
                unwatch(&reaper, events[i].data.ptr);
            else
                take_next(&reaper);
        }
        limit = poll_children(&reaper);
        /* First, so that whoever hears of the last end finds the process as it was. */
        stopped = reaper.running == 0 && try_stop(&reaper);
        for (struct edo__list *link; (link = edo__list_pop(&reaper.ended));) {
            edo_child *child = EDO__CONTAINER(link, edo_child, link);
            set_state(child, EDO__CHILD_ENDED);
            edo__child_disown(child);
        }
    }
    return NULL;
}

static int start_thread(void) {
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int error = pthread_attr_setsigmask_np(&attributes, &all);
    if (!error) error = edo__create_thread(&(pthread_t){0}, &attributes, reaper_main, NULL);
    pthread_attr_destroy(&attributes);
    return -error;
}

static int start_reaper(void) {
    assert(queue_event < 0);
    assert(edo__list_empty(&queue));
    epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll >= 0) queue_event = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
    int rc = queue_event < 0 ? -errno : watch(queue_event, NULL);
    if (rc == 0) rc = start_thread();
    if (rc < 0) close_descriptors();
    return rc;
}

int edo__reaper_spawn(edo_child *child, const struct edo__exec *exec) {
    pthread_mutex_lock(&lock);
    int rc = epoll < 0 ? start_reaper() : 0;
    starting += rc == 0;
    pthread_mutex_unlock(&lock);
    if (rc < 0) return rc;

    edo__sigchld_keep_statuses(true);
    edo__suspend_pinning();
    pid_t id = edo__exec(exec);
    edo__resume_pinning();
    child->id = EDO__MAX(id, 0);
    child->error = EDO__MIN(id, 0);
    pthread_mutex_lock(&lock);
    assert(starting > 0);
    assert(queue_event >= 0); /* the reaper stays while a child is starting */
    starting--;
    if (id > 0) edo__list_push(&unreaped, &child->unreaped);
    edo__list_push(&queue, &child->link);
    eventfd_write(queue_event, 1);
    pthread_mutex_unlock(&lock);
    return 0;
}

/* ---- Forks. The new process has neither the reaper nor the children, and starts afresh. ---- */

static void before_fork(void) {
    pthread_mutex_lock(&lock);
}

static void after_fork(void) {
    pthread_mutex_unlock(&lock);
}

static void after_fork_in_child(void) {
    edo__list_init(&queue);
    edo__list_init(&unreaped);
    starting = 0;
    close_descriptors();
    after_fork();
}

__attribute__((constructor(101))) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
