/* A task on the spawner's worker waits for each child's pidfd, so no handler is needed for SIGCHLD.
 * One thread, for all runs, takes over the children that outlive their run, and lives while they
 * do. It also takes those of a program that ignores SIGCHLD, whose other children it must reap too.
 *
 * The spawner's own thread starts the child. A child inherits seccomp filters, Landlock rules,
 * namespaces and affinity from the thread that starts it, and a shared thread could lack them. */
#include "runtime/process/reaper.h"

#include "runtime/io/io.h"
#include "runtime/process/sigchld.h"
#include "runtime/task/operation.h"
#include "runtime/task/thread.h"
#include "runtime/util/alloc.h"
#include "runtime/util/pinning.h"

#include <dirent.h>
#include <poll.h>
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
static int epoll = -1;       /* open while there is a thread */
static int queue_event = -1; /* an eventfd that counts the queue */

/* ---- Reaping ---- */

/* Gives the process's id if it has ended, 0 if it has not, or an error. */
static pid_t try_wait(idtype_t type, pid_t id, siginfo_t *info, int flags) {
    info->si_pid = 0;
    return waitid(type, (id_t)id, info, WEXITED | WNOHANG | flags) < 0 ? -errno : info->si_pid;
}

static pid_t peek(idtype_t type, pid_t id, siginfo_t *info) {
    return try_wait(type, id, info, WNOWAIT);
}

/* Takes the child's status if it has ended. A group may outlive its leader, whose id must not be
 * used again while it can be signalled. */
EDO__OUTLINED bool collect(edo_child *child) {
    siginfo_t info = {0};
    pthread_mutex_lock(&lock);
    assert(child->id > 0);
    assert(edo__list_linked(&child->unreaped));
    pid_t found = try_wait(P_PID, child->id, &info, child->own_group ? WNOWAIT : 0);
    child->keeps_id = found > 0 && child->own_group;
    if (found && !child->keeps_id) edo__list_remove(&child->unreaped);
    pthread_mutex_unlock(&lock);
    if (!found) return false;
    child->error = EDO__MIN(found, 0);
    child->status = info.si_code == CLD_EXITED ? (edo_child_status){.code = info.si_status}
                                               : (edo_child_status){.code = 128 + info.si_status,
                                                                    .signal = info.si_status};
    return true;
}

void edo__child_disown(edo_child *child) {
    if (!edo__unref(&child->owners)) return;
    if (child->keeps_id && child->parent == getpid()) {
        pthread_mutex_lock(&lock);
        assert(child->id > 0); /* or waitpid would take any child */
        waitpid(child->id, NULL, WNOHANG);
        edo__list_remove(&child->unreaped);
        pthread_mutex_unlock(&lock);
    }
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

static void release_sigchld(void) {
    if (edo__sigchld_release()) reap_foreign_children();
}

/* Whoever hears of the last end finds the process as it was. */
static void announce_end(edo_child *child) {
    release_sigchld();
    edo__lock(&child->lock);
    assert(!child->ended);
    child->ended = true;
    edo__unlock_and_wake(&child->lock, &child->waiters, -EAGAIN);
    edo__child_disown(child);
}

/* ---- The thread ---- */

struct reaper {
    size_t running;
    struct edo__list polled, ended;
    edo_instant polled_at;
};

/* Moves a child that is not watched through a pidfd to `ended` or to `polled`. */
static void check_exit(struct reaper *reaper, edo_child *child) {
    assert(reaper->running > 0);
    bool ended = collect(child);
    edo__list_push(ended ? &reaper->ended : &reaper->polled, &child->link);
    reaper->running -= ended;
}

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

    reaper->running++;
    /* It runs already, so it is too late to fail for want of a descriptor. */
    child->pidfd = (int)syscall(SYS_pidfd_open, child->id, 0);
    if (child->pidfd < 0)
        check_exit(reaper, child);
    else if (watch(child->pidfd, child) < 0)
        unwatch(reaper, child);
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

/* No child is running. False if another has come. */
static bool try_stop(struct reaper *reaper) {
    assert(reaper->running == 0);
    assert(edo__list_empty(&reaper->polled));
    pthread_mutex_lock(&lock);
    bool idle = edo__list_empty(&queue);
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
        stopped = reaper.running == 0 && try_stop(&reaper);
        for (struct edo__list *link; (link = edo__list_pop(&reaper.ended));)
            announce_end(EDO__CONTAINER(link, edo_child, link));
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

static int hand_to_thread(edo_child *child) {
    pthread_mutex_lock(&lock);
    int rc = epoll < 0 ? start_reaper() : 0;
    if (rc == 0) {
        edo__list_push(&queue, &child->link);
        eventfd_write(queue_event, 1);
    }
    pthread_mutex_unlock(&lock);
    return rc;
}

/* With neither a task nor a thread for it, its waiters get an error. It can still be signalled. */
EDO__OUTLINED void hand_over_or_abandon(edo_child *child) {
    if (hand_to_thread(child) == 0) return;
    child->error = -ECHILD;
    child->keeps_id = true;
    announce_end(child);
}

/* ---- A child's task ---- */

/* Returns early if the task is aborted, or there is no descriptor or memory to wait with. */
static void await_pidfd(pid_t id) {
    int pidfd = (int)syscall(SYS_pidfd_open, id, 0);
    if (pidfd < 0) return;
    edo_task *self = edo__self();
    const edo_network_provider *network = &self->runtime->providers.network;
    int watched = EDO__CALL(*network, watch, pidfd);
    if (watched >= 0) {
        struct edo__io io;
        if (EDO__CALL(*network, poll, edo__io_begin(&io, self), watched, POLLIN) == EDO_PENDING)
            edo__io_await_or_cancel(&io, "a child process to end");
        EDO__CALL(*network, unwatch, watched);
    }
    close(pidfd);
}

/* It is migratable, so that a blocked worker hides no exit. What it calls after a wait and that
 * uses errno must therefore not be inlined. */
static int attend(void *arg) {
    edo_child *child = arg;
    await_pidfd(child->id);
    while (!collect(child)) {
        if (edo_sleep(EDO_MS(POLL_MS)) == 0) continue;
        hand_over_or_abandon(child);
        return 0;
    }
    announce_end(child);
    return 0;
}

int edo__reaper_spawn(edo_child *child, const struct edo__exec *exec) {
    pthread_mutex_lock(&lock);
    starting++;
    pthread_mutex_unlock(&lock);
    bool ignores_sigchld = edo__sigchld_hold();
    edo__suspend_pinning();
    pid_t id = edo__exec(exec);
    edo__resume_pinning();
    child->id = id;
    pthread_mutex_lock(&lock);
    assert(starting > 0);
    starting--;
    if (id > 0) edo__list_push(&unreaped, &child->unreaped);
    pthread_mutex_unlock(&lock);
    if (id < 0) {
        release_sigchld();
        return id;
    }

    if (ignores_sigchld && hand_to_thread(child) == 0) return 0;
    static const edo_spawn_options options = {.name = "edo child", .migratable = true};
    if (edo_spawn(NULL, attend, child, &options) < 0) hand_over_or_abandon(child);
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
