/* Child processes. Each has a keeper: a small thread that starts it and then waits for its end.
 * So no worker waits for an exec, SIGCHLD stays the program's, and no child is left a zombie. */
#include "runtime/alloc.h"
#include "runtime/case.h"
#include "runtime/host.h"
#include "runtime/launch.h"
#include "runtime/storage.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

struct edo_child {
    edo__refs refs;   /* the program's */
    edo__refs owners; /* the program and the keeper */
    bool own_group, kill_on_unref;
    const struct edo__launch *launch; /* on the spawner's stack, until it is RUNNING */
    pid_t id, parent;

    struct edo__lock lock;
    enum state { STARTING, RUNNING, ENDED } state;
    int error;
    edo_child_status status;
    struct edo__list waiters;

    pthread_mutex_t reaping; /* keeps the id from being freed during a kill */
    bool reaped;
};

static void disown(edo_child *child) {
    if (!edo__unref(&child->owners)) return;
    if (child->id && !child->reaped) waitpid(child->id, NULL, WNOHANG); /* a group's leader */
    pthread_mutex_destroy(&child->reaping);
    edo__free(child);
}

/* ---- The keeper ---- */

static void announce(edo_child *child, enum state state, int error) {
    edo__lock(&child->lock);
    child->state = state;
    child->error = error;
    edo__unlock_and_wake(&child->lock, &child->waiters, -EAGAIN);
}

static int reap(edo_child *child) {
    siginfo_t info = {0};
    int rc = waitid(P_PID, (id_t)child->id, &info, WEXITED | WNOWAIT) < 0 ? -errno : 0;
    pthread_mutex_lock(&child->reaping);
    /* A group may outlive its leader, whose id must not be used again while it can be signalled. */
    child->reaped = rc < 0 || (!child->own_group && waitpid(child->id, NULL, WNOHANG) != 0);
    pthread_mutex_unlock(&child->reaping);
    bool exited = info.si_code == CLD_EXITED;
    child->status =
        exited ? (edo_child_status){.code = info.si_status}
               : (edo_child_status){.code = 128 + info.si_status, .signal = info.si_status};
    return rc;
}

static void *keep(void *arg) {
    edo_child *child = arg;
    pthread_setname_np(pthread_self(), "edo-child");
    pid_t id = edo__launch(child->launch);
    if (id > 0) {
        child->id = id;
        announce(child, RUNNING, 0);
    }
    announce(child, ENDED, id > 0 ? reap(child) : id);
    disown(child);
    return NULL;
}

static int start_keeper(edo_child *child) {
    pthread_attr_t attributes;
    pthread_t keeper = 0;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int rc = pthread_attr_setsigmask_np(&attributes, &all);
    if (rc == 0) rc = pthread_create(&keeper, &attributes, keep, child);
    pthread_attr_destroy(&attributes);
    return -rc;
}

/* ---- Starting ---- */

static int attempt_start(struct edo__waiter *waiter, struct edo__list *woken) {
    const edo_child *child = waiter->object;
    if (child->state == STARTING) return -EAGAIN;
    return child->id ? 0 : child->error;
}

static int start(edo_child **out, const struct edo__launch *launch) {
    static const struct edo__kind kind = {"a child process to start", .attempt = attempt_start};
    edo_child *child = edo__alloc(sizeof *child);
    if (!child) return -ENOMEM;
    *child = (edo_child){.refs = 1,
                         .owners = 2,
                         .own_group = launch->options->own_group,
                         .kill_on_unref = launch->options->kill_on_unref,
                         .launch = launch,
                         .parent = getpid(),
                         .reaping = PTHREAD_MUTEX_INITIALIZER};
    edo__list_init(&child->waiters);
    int rc = start_keeper(child);
    if (rc < 0) {
        edo__free(child);
        return rc;
    }
    EDO_SHIELD();
    rc = EDO__PERFORM(EDO__WAITER(&kind, child, waiters));
    if (rc < 0)
        disown(child);
    else
        *out = child;
    return rc;
}

int edo_child_spawn(edo_child **out, const char *const *argv, const edo_child_options *options) {
    static const edo_child_options defaults;
    struct edo__launch launch = {.argv = argv, .options = options ? options : &defaults};
    if (!out || !edo__launch_valid(&launch)) return -EINVAL;
    edo_task *self = edo__self();
    int rc = edo__host_enter(self, __func__);
    if (rc == 0) rc = edo__storage_enter(self);
    if (rc < 0) return rc;
    rc = edo__launch_begin(&launch);
    if (rc == 0) rc = start(out, &launch);
    edo__launch_end(&launch, rc == 0);
    return rc;
}

/* ---- Waiting and signalling ---- */

static bool has_ended(const struct edo__waiter *waiter) {
    return ((const edo_child *)waiter->object)->state == ENDED;
}

static int attempt_wait(struct edo__waiter *waiter, struct edo__list *woken) {
    const edo_child *child = waiter->object;
    if (!has_ended(waiter)) return -EAGAIN;
    if (waiter->item && !child->error) *(edo_child_status *)waiter->item = child->status;
    return child->error;
}

static struct edo__waiter awaiting(edo_child *child, edo_child_status *status) {
    static const struct edo__kind kind = {"a child process to end", .attempt = attempt_wait,
                                          .ready = has_ended};
    return EDO__WAITER(&kind, child, waiters, .item = status);
}

int edo_child_wait(edo_child *child, edo_child_status *status) {
    return child ? EDO__PERFORM(awaiting(child, status)) : -EINVAL;
}

edo_case edo_on_child_exit(edo_child *child, edo_child_status *status) {
    return child ? edo__case(awaiting(child, status)) : EDO__BAD_CASE;
}

int edo_child_signal(edo_child *child, int number) {
    if (!child) return -EINVAL;
    if (child->parent != getpid()) return -ECHILD; /* a fork has copied the handle */
    pthread_mutex_lock(&child->reaping);
    int rc = -ESRCH;
    if (!child->reaped) rc = kill(child->own_group ? -child->id : child->id, number) ? -errno : 0;
    pthread_mutex_unlock(&child->reaping);
    return rc;
}

pid_t edo_child_pid(const edo_child *child) {
    return child ? child->id : 0;
}

static void let_go(edo_child *child) {
    if (child->kill_on_unref) edo_child_signal(child, SIGKILL);
    disown(child);
}

EDO__DEFINE_HANDLE(edo_child, let_go)
