/* Child processes, as tasks see them. The reaper does the work. */
#include "runtime/fs/storage.h"
#include "runtime/process/reaper.h"
#include "runtime/task/host.h"
#include "runtime/task/operation.h"
#include "runtime/util/alloc.h"

#include <signal.h>
#include <unistd.h>

/* ---- Starting ---- */

static int start(edo_child **out, const struct edo__exec *exec) {
    edo_child *child = edo__alloc(sizeof *child);
    if (!child) return -ENOMEM;
    *child = (edo_child){.refs = 1,
                         .owners = 2,
                         .own_group = exec->options->own_group,
                         .kill_on_unref = exec->options->kill_on_unref,
                         .parent = getpid()};
    edo__list_init(&child->waiters);
    int rc = edo__reaper_spawn(child, exec);
    if (rc < 0)
        edo__free(child);
    else
        *out = child;
    return rc;
}

/* A process that is starting has a copy of each of our descriptors until late in its exec, and
 * nothing tells when that is. So a file that we have written and closed may count as open for a
 * moment longer. The pauses add up to two seconds. */
static int start_retrying_busy(edo_child **out, const struct edo__exec *exec) {
    int rc = start(out, exec);
    for (edo_duration pause = EDO_US(250); rc == -ETXTBSY && pause < EDO_SEC(2); pause *= 2) {
        edo_sleep(pause);
        rc = start(out, exec);
    }
    return rc;
}

int edo_child_spawn(edo_child **out, const char *const *argv, const edo_child_options *options) {
    static const edo_child_options defaults;
    struct edo__exec exec = {.argv = argv, .options = options ? options : &defaults};
    if (!out || !edo__exec_valid(&exec)) return -EINVAL;
    edo_task *self = edo__self();
    int rc = edo__host_enter(self, __func__);
    if (rc == 0) rc = edo__storage_enter(self);
    if (rc < 0) return rc;
    EDO_SHIELD();
    rc = edo__exec_begin(&exec);
    if (rc == 0) rc = start_retrying_busy(out, &exec);
    edo__exec_end(&exec, rc == 0);
    return rc;
}

/* ---- Waiting and signalling ---- */

static bool has_ended(const struct edo__waiter *waiter) {
    return ((const edo_child *)waiter->object)->ended;
}

static int attempt_wait(struct edo__waiter *waiter, struct edo__list *woken) {
    const edo_child *child = waiter->object;
    if (!has_ended(waiter)) return -EAGAIN;
    if (waiter->item && !child->error) *(edo_child_status *)waiter->item = child->status;
    return child->error;
}

static struct edo__waiter exit_waiter(edo_child *child, edo_child_status *status) {
    static const struct edo__wait_ops ops = {"a child process to end", .attempt = attempt_wait,
                                             .ready = has_ended};
    return EDO__WAITER(&ops, child, waiters, .item = status);
}

int edo_child_wait(edo_child *child, edo_child_status *status) {
    return child ? EDO__PERFORM(exit_waiter(child, status)) : -EINVAL;
}

edo_case edo_on_child_exit(edo_child *child, edo_child_status *status) {
    return child ? edo__case(exit_waiter(child, status)) : EDO__BAD_CASE;
}

int edo_child_signal(edo_child *child, int number) {
    if (!child) return -EINVAL;
    if (child->parent != getpid()) return -ECHILD; /* a fork has copied the handle */
    return edo__reaper_signal(child, number);
}

pid_t edo_child_pid(const edo_child *child) {
    return child ? child->id : 0;
}

static void child_release(edo_child *child) {
    if (child->kill_on_unref) edo_child_signal(child, SIGKILL);
    edo__child_disown(child);
}

EDO__DEFINE_HANDLE(edo_child, child_release)
