/* Sends signals to nodes. An edo_signals is one of its node's resources, so a crash ends it. */
#include "runtime/sim/posix/signals.h"

#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/insight.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/pending.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/posix/handlers.h"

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

static bool deliver(edo_node *node, int number) {
    bool caught = edo__sim_dump_on_signal(node, number);
    EDO__LIST_EACH (link, &node->resources) {
        struct edo__resource *resource = EDO__CONTAINER(link, struct edo__resource, link);
        if (resource->close != destroy) continue;
        caught |= edo__signals_deliver(((struct subscription *)resource)->signals, number);
    }
    return caught;
}

static void act_by_default(edo_node *node, int number) {
    switch (number) {
    case SIGCHLD:
    case SIGCONT:
    case SIGURG:
    case SIGWINCH: break;
    case SIGSTOP:
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU: edo_sim_pause(node); break;
    default: edo__kill_by_signal(node);
    }
}

void edo__sim_raise_broken_pipe(void) {
    edo_node *node = edo__world.node;
    if (deliver(node, SIGPIPE)) return;
    if (!node->options.may_fail && !edo__world.ending)
        EDO__FAIL(EDO_SIM_RESULT,
                  "node %s died of SIGPIPE: ignore the signal, or send with MSG_NOSIGNAL",
                  node->name);
    edo_sim_kill(node);
}

int edo_sim_signal(edo_node *node, int number) {
    if (!node || number < 1 || number > EDO__LAST_SIGNAL) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    if (node->state == EDO__DOWN) return -ESRCH;
    EDO__SIM_TRACE(EDO__INFO, "sends signal %d to node %s", number, node->name);
    if (number == SIGCONT) edo_sim_resume(node);
    if (!deliver(node, number) && !edo__handlers_deliver(node, number))
        act_by_default(node, number);
    return 0;
}
