/* Tickets, the places that took them, and the report of a node that ran out. */
#include "runtime/sim/core/descriptors.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/event_log.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/work.h"

#include <inttypes.h>
#include <stdio.h>
#include <unwind.h>

enum { LISTED_OPENERS = 6, LISTED_NODES = 2, DEEPEST_CALLER = 32 };

/* A node that keeps asking is logged again only after a pause of this length. */
#define QUIET_PERIOD EDO_SEC(1)

/* A place in the program that opens one kind of thing on one node. */
struct edo__opener {
    struct edo__entry entry;
    struct edo__opener *older;
    const edo_node *node;
    const char *kind, *call; /* the second may be NULL */
    const void *caller;      /* a return address, or NULL */
    size_t open;
};

/* What a node had open at one moment. */
struct census {
    size_t open;
    struct share {
        const struct edo__opener *opener;
        size_t open;
    } largest[LISTED_OPENERS]; /* most first, up to an empty one */
};

/* The last time that a node hit its limit. */
struct edo__shortage {
    struct edo__list link;
    const edo_node *node;
    uint64_t boot;
    edo_instant at;
    uint32_t limit;
    struct census census;
};

static struct state {
    struct edo__table openers;
    struct edo__list shortages; /* the latest last */
} state;

void edo__descriptors_begin(void) {
    state = (struct state){0};
    edo__list_init(&state.shortages);
}

void edo__descriptors_reset(edo_node *node) {
    struct edo__descriptors *own = &node->descriptors;
    for (struct edo__opener *each = own->openers; each; each = each->older) each->open = 0;
    edo__number_set_clear(&own->taken);
    uint32_t option = (uint32_t)node->options.max_descriptors;
    assert(option <= EDO_MAX_DESCRIPTORS);
    own->soft_limit = option ? option : EDO_DEFAULT_DESCRIPTORS;
    own->hard_limit = option ? option : EDO_MAX_DESCRIPTORS;
    own->open = 0;
}

/* ---- Who opens ---- */

struct search {
    const void *found;
    unsigned depth;
};

static _Unwind_Reason_Code try_frame(struct _Unwind_Context *context, void *arg) {
    struct search *search = arg;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const void *address = (const void *)_Unwind_GetIP(context);
    if (address && edo__is_program_code(address)) search->found = address;
    return search->found || ++search->depth == DEEPEST_CALLER ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* Most calls have noted their caller. Not so libc's that never block, or those that a library makes
 * which all nodes share. */
static const void *caller_of(const struct edo__sim_task *asker) {
    if (!asker) return NULL;
    if (asker->call && edo__is_program_code(asker->call->caller)) return asker->call->caller;
    if (asker != edo__world.sim_task) return NULL;
    EDO__COUNT_WORK(UNWOUND, 1);
    struct search search = {0};
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks); /* the unwinder takes locks */
    _Unwind_Backtrace(try_frame, &search);
    edo__hooks = hooks;
    return search.found;
}

static struct edo__opener *opener_for(edo_node *node, const struct edo__sim_task *asker,
                                      const char *kind) {
    const void *caller = caller_of(asker);
    const char *call = asker && asker->call ? asker->call->name : NULL;
    uint64_t key = edo__mix(edo__mix(node->index, (uintptr_t)kind), (uintptr_t)caller);
    EDO__TABLE_EACH (entry, &state.openers, key) {
        struct edo__opener *known = EDO__CONTAINER(entry, struct edo__opener, entry);
        if (known->node == node && known->kind == kind && known->caller == caller &&
            known->call == call)
            return known;
    }
    struct edo__opener *opener = edo__sim_alloc(sizeof *opener);
    *opener = (struct edo__opener){.older = node->descriptors.openers, node, kind, call, caller};
    edo__table_add(&state.openers, &opener->entry, key);
    return node->descriptors.openers = opener;
}

/* ---- Telling what is open ---- */

/* Of equal shares the older opener's comes first. */
static struct census take_census(const edo_node *node) {
    struct census census = {.open = node->descriptors.open};
    for (const struct edo__opener *each = node->descriptors.openers; each; each = each->older) {
        size_t rank = LISTED_OPENERS;
        for (; each->open > 0 && rank > 0 && census.largest[rank - 1].open <= each->open; rank--) {
            if (rank < LISTED_OPENERS) census.largest[rank] = census.largest[rank - 1];
        }
        if (rank < LISTED_OPENERS) census.largest[rank] = (struct share){each, each->open};
    }
    return census;
}

enum { SHARE_TEXT_SIZE = 100 };

static const char *share_text(const struct share *share, char text[SHARE_TEXT_SIZE]) {
    const struct edo__opener *opener = share->opener;
    (void)snprintf(text, SHARE_TEXT_SIZE, "%zu %s%s%s%s", share->open, opener->kind,
                   share->open == 1 ? "" : "s", opener->call ? " from " : "",
                   opener->call ? opener->call : "");
    return text;
}

static void log_shortage(const struct edo__shortage *shortage, const struct edo__sim_task *asker) {
    const struct share *largest = shortage->census.largest;
    char share[SHARE_TEXT_SIZE], text[2 * SHARE_TEXT_SIZE + EDO_MAX_NAME];
    (void)snprintf(text, sizeof text, "node %s hits its limit of %" PRIu32 " descriptors%s%s",
                   shortage->node->name, shortage->limit, largest->opener ? ", with " : "",
                   largest->opener ? share_text(largest, share) : "");
    /* As the simulator's own line, which the timeline leaves out for the note with the place. */
    edo_task *running = edo__current;
    edo__current = edo__world.scheduler_task;
    EDO__SIM_TRACE(EDO__INFO, "%s", text);
    edo__current = running;
    if (!asker) return;
    const edo_task *task = asker->domain_member.task;
    char label[EDO__TASK_LABEL_SIZE];
    edo__event_log_write(
        (struct edo__note){EDO__LINE, .node = shortage->node->index, .task = task->id,
                           .number = EDO__INFO,
                           .where = largest->opener ? largest->opener->caller : NULL},
        EDO__TEXTS(text, edo__task_label(task, label)));
}

static void note_shortage(edo_node *node, const struct edo__sim_task *asker) {
    struct edo__descriptors *own = &node->descriptors;
    if (own->shortage)
        edo__list_remove(&own->shortage->link);
    else
        own->shortage = edo__sim_new(sizeof *own->shortage);
    struct edo__shortage *shortage = own->shortage;
    bool is_news = shortage->boot != node->boots || edo__world.now - shortage->at > QUIET_PERIOD;
    *shortage = (struct edo__shortage){
        .node = node, node->boots, edo__world.now, own->soft_limit, take_census(node)};
    edo__list_push(&state.shortages, &shortage->link);
    if (is_news) log_shortage(shortage, asker);
}

static void list_census(struct edo__failure *failure, const struct census *census) {
    size_t rest = census->open;
    for (size_t i = 0; i < LISTED_OPENERS && census->largest[i].opener; i++) {
        const struct share *share = &census->largest[i];
        assert(share->open <= rest);
        rest -= share->open;
        edo__failure_add_at(failure, edo__place_of_call(share->opener->caller), "  %s",
                            share_text(share, (char[SHARE_TEXT_SIZE]){0}));
    }
    if (rest > 0)
        edo__failure_add_at(failure, (struct edo__place){0}, "  %zu from other places", rest);
}

void edo__descriptors_describe(struct edo__failure *failure, const edo_node *asked) {
    size_t room = failure->outcome == EDO_SIM_RACE ? 1 : LISTED_NODES; /* its report is long */
    if (asked && asked->descriptors.open > 0) {
        struct census census = take_census(asked);
        edo__failure_add_at(failure, (struct edo__place){0},
                            "node %s has these open:", asked->name);
        list_census(failure, &census);
        room--;
    }
    for (const struct edo__list *link = state.shortages.prev; link != &state.shortages && room > 0;
         link = link->prev, room--) {
        const struct edo__shortage *shortage = EDO__CONTAINER(link, struct edo__shortage, link);
        edo__failure_add_at(
            failure, (struct edo__place){0},
            "node %s last hit its limit of %" PRIu32 " descriptors at %s s, with the standard "
            "streams%s",
            shortage->node->name, shortage->limit, EDO__SECONDS(shortage->at - EDO_SIM_BOOT),
            shortage->census.open ? " and these open:" : " open");
        list_census(failure, &shortage->census);
    }
}

/* ---- Tickets ---- */

static size_t first_free(const struct edo__descriptors *own, size_t minimum) {
    return edo__number_set_first_absent(&own->taken, EDO__MAX(minimum, EDO__STANDARD_STREAMS));
}

bool edo__descriptors_admit(edo_node *node, const struct edo__sim_task *asker, int minimum,
                            unsigned count) {
    assert(minimum >= 0);
    size_t end = (size_t)minimum;
    for (unsigned i = 0; i < count; i++) end = first_free(&node->descriptors, end) + 1;
    bool fits = end <= node->descriptors.soft_limit;
    if (!fits) note_shortage(node, asker);
    return !edo__runs_out(node, EDO__DESCRIPTORS) && fits;
}

int edo__ticket_take(edo_node *node, const struct edo__sim_task *asker, int minimum,
                     const char *kind) {
    assert(minimum >= 0);
    struct edo__descriptors *own = &node->descriptors;
    size_t ticket = first_free(own, (size_t)minimum);
    edo__number_set_add(&own->taken, ticket);
    EDO__MAKE_ROOM(own->opener_of, own->capacity, ticket);
    own->opener_of[ticket] = opener_for(node, asker, kind);
    own->opener_of[ticket]->open++;
    own->open++;
    return (int)ticket;
}

void edo__ticket_return(edo_node *node, int ticket) {
    if (ticket == 0) return;
    struct edo__descriptors *own = &node->descriptors;
    edo__number_set_remove(&own->taken, (size_t)ticket);
    assert(own->opener_of[ticket]->open > 0);
    own->opener_of[ticket]->open--;
    own->open--;
}
