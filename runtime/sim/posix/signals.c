/* Sends signals to nodes. An edo_signals is one of its node's resources, so a crash ends it. */
#include "runtime/sim/posix/signals.h"

#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/insight.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/pending.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/posix/handlers.h"

#include <unistd.h>

struct subscription {
    struct edo__resource resource;
    edo_signals *signals;
};

static void destroy(struct edo__resource *resource) {
    edo__sim_free(resource);
}

int edo__sim_catch_signals(edo_signals *signals) {
    struct subscription *subscription = edo__sim_new(sizeof *subscription);
    subscription->signals = signals;
    signals->number = edo__resource_open(&subscription->resource, destroy);
    return 0;
}

void edo__sim_release_signals(edo_signals *signals) {
    if (signals->runtime->descriptors_gone) return;
    struct edo__resource *resource = edo__resource_find(signals->number, destroy);
    if (resource) edo__resource_close(resource);
}

bool edo__signal_to_handles(edo_node *node, int number) {
    bool caught = edo__sim_dump_on_signal(node, number);
    EDO__LIST_EACH (link, &node->resources) {
        struct edo__resource *resource = EDO__CONTAINER(link, struct edo__resource, link);
        if (resource->close != destroy) continue;
        caught |= edo__signals_deliver(((struct subscription *)resource)->signals, number);
    }
    return caught;
}

static bool is_ignored_by_default(int number) {
    return number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH;
}

bool edo__signal_is_ignored(const struct sigaction *action, int number) {
    return action->sa_handler == SIG_IGN ||
           (action->sa_handler == SIG_DFL && is_ignored_by_default(number));
}

/* A death that nobody asked for is judged as a bad result from the node's main would be. */
static void check_death(const edo_node *node, const siginfo_t *info) {
    if (node->options.may_fail || edo__world.ending) return;
    if (info->si_signo == SIGPIPE && info->si_code == SI_USER && info->si_pid == getpid())
        EDO__FAIL(EDO_SIM_RESULT,
                  "node %s died of SIGPIPE: ignore the signal, or send with MSG_NOSIGNAL",
                  node->name);
    if (info->si_code == SI_KERNEL || info->si_code == SI_TIMER)
        EDO__FAIL(EDO_SIM_RESULT, "node %s died of signal %d from its own timer, with no handler",
                  node->name, info->si_signo);
}

void edo__signal_act_by_default(edo_node *node, const siginfo_t *info) {
    int number = info->si_signo;
    if (number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) {
        edo_sim_pause(node);
    } else if (!is_ignored_by_default(number)) {
        check_death(node, info);
        edo__kill_by_signal(node);
    }
}

int edo_sim_signal(edo_node *node, int number) {
    if (!node || number < 1 || number > EDO__LAST_SIGNAL) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    if (node->state == EDO__DOWN) return -ESRCH;
    EDO__SIM_TRACE(EDO__INFO, "sends signal %d to node %s", number, node->name);
    if (number == SIGCONT) edo_sim_resume(node);
    siginfo_t info = {.si_signo = number, .si_code = SI_USER};
    info.si_pid = getppid();
    if (!edo__signal_to_handles(node, number)) edo__signal_send(node, 0, &info);
    return 0;
}
