/* Writes a run's event log. */
#include "runtime/sim/core/event_log.h"

#include "runtime/debug/symbols.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/memfile.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/probe.h"
#include "runtime/sim/core/transcript.h"

#include <stdio.h>
#include <string.h>

static struct edo__memfile memfile;

struct edo__loser edo__loser;

static uint64_t lines_noted(void) {
    static_assert(EDO__OUTPUT + 1 == EDO__LINE_RINGS, "each sort has one");
    uint64_t total = 0;
    for (size_t ring = 0; ring < EDO__LINE_RINGS; ring++)
        total += edo__world.verdict->failure.lines_noted[ring];
    return total;
}

/* Those at calls have a ring of their own, or they would crowd the others out. The verdict's pages
 * are not touched unless the run fails. */
static struct recent {
    uint64_t counts[2];
    struct recent_preemption {
        const edo_node *node;
        edo_instant at;
        uint64_t lines_before, order, task, by;
        const void *where;
    } rings[2][EDO__LAST_PREEMPTIONS];
} recent;

void edo__event_log_begin(void) {
    const struct edo__plan *plan = edo__world.plan;
    edo_runtime *runtime = edo__world.runtime;
    int wanted = plan->notes_in_full ? EDO__DEBUG : EDO__INFO;
    recent.counts[0] = recent.counts[1] = 0;
    runtime->print_level = plan->print_level;
    runtime->trace_level = EDO__MAX(runtime->print_level, wanted);
    if (plan->event_log) edo__memfile_begin(&memfile, plan->event_log);
}

void edo__event_log_preemption(const struct edo__sim_task *by, const void *where,
                               bool between_instructions) {
    bool is_rare = between_instructions || !by;
    uint64_t order = recent.counts[0] + recent.counts[1];
    recent.rings[is_rare][recent.counts[is_rare]++ % EDO__LAST_PREEMPTIONS] =
        (struct recent_preemption){edo__world.node,
                                   edo__world.now,
                                   lines_noted(),
                                   order,
                                   edo__current->id,
                                   by ? by->domain_member.task->id : 0,
                                   where};
}

/* The parent has not loaded a command, so it cannot name a place in one. NULL for any other. */
static const char *name_in_command(const void *where, char name[EDO__PLACE_NAME_SIZE]) {
    if (!edo__is_in_own_library(where)) return NULL;
    struct edo__location location = edo__place_in_library((uintptr_t)where - 1);
    assert(location.file);
    char function[EDO__PLACE_NAME_SIZE / 2];
    if (location.function) {
        *stpncpy(function, location.function, sizeof function - 1) = '\0';
        location.function = function;
    }
    location.file = basename(location.file);
    edo__format_location(name, EDO__PLACE_NAME_SIZE, &location);
    return name;
}

static void add_to_failure(struct edo__failure *failure, const struct recent_preemption *one) {
    struct edo__preemption *slot = &failure->preemptions[failure->preemption_count++];
    for (; slot > failure->preemptions && slot[-1].order > one->order; slot--) *slot = slot[-1];
    *slot = (struct edo__preemption){one->lines_before, one->order,    one->at - EDO_SIM_BOOT,
                                     .task = one->task, .by = one->by, .where = one->where};
    stpcpy(slot->node, one->node->name);
    name_in_command(one->where, slot->name);
}

/* A second run's addresses would mean nothing to the parent. */
static void keep_preemptions(struct edo__failure *failure) {
    failure->preemption_count = 0;
    for (size_t ring = 0; ring < 2 && edo__world.plan->mode != EDO__SECOND_RUN; ring++) {
        for (size_t i = 0; i < EDO__MIN(recent.counts[ring], EDO__LAST_PREEMPTIONS); i++)
            add_to_failure(failure, &recent.rings[ring][i]);
    }
}

void edo__event_log_end(void) {
    if (edo__world.verdict->failure.outcome) keep_preemptions(&edo__world.verdict->failure);
    if (edo__world.plan->event_log) edo__memfile_flush(&memfile);
}

void edo__event_log_write(struct edo__note note, const char *const given[EDO__NOTE_TEXTS]) {
    if (!edo__world.plan->event_log) return;
    assert(!given[EDO__PLACE_TEXT]);
    const char *texts[EDO__NOTE_TEXTS];
    char name[EDO__PLACE_NAME_SIZE];
    memcpy((void *)texts, (const void *)given, sizeof texts);
    texts[EDO__PLACE_TEXT] = name_in_command(note.where, name);
    note.at = edo__world.now - EDO_SIM_BOOT;
    if (note.where) note.place = edo__probe_last_place();
    for (size_t i = 0; i < EDO__NOTE_TEXTS; i++)
        note.sizes[i] = texts[i] ? (uint32_t)strlen(texts[i]) + 1 : 0;
    bool written = edo__memfile_write(&memfile, &note, sizeof note);
    for (size_t i = 0; i < EDO__NOTE_TEXTS; i++)
        written &= edo__memfile_write(&memfile, texts[i], note.sizes[i]);
    if (!written) EDO__FAIL(EDO_SIM_LIMIT, "there is no memory to note more events in");
}

static void keep_last(enum edo__ring ring, const char *line) {
    struct edo__failure *failure = &edo__world.verdict->failure;
    struct edo__last_line *last =
        &failure->last_lines[ring][failure->lines_noted[ring]++ % EDO__LAST_LINES];
    last->number = lines_noted();
    *stpncpy(last->text, line, sizeof last->text - 1) = '\0';
}

static bool prints_log(void) {
    return edo__world.plan->prints_log || edo__world.runtime->print_level > EDO__OFF;
}

bool edo__event_log_line(int level, const char *line, const char *text) {
    const struct edo__plan *plan = edo__world.plan;
    if (!edo__simulating || level > (plan->notes_in_full ? EDO__DEBUG : EDO__INFO)) return true;
    if (EDO__TRANSCRIBING && level == EDO__OFF) edo__transcript_log(text);
    keep_last(edo__loser.node       ? edo__loser.ring
              : level == EDO__DEBUG ? EDO__OPERATIONS
                                    : EDO__EVENTS,
              line);
    if (edo__loser.node) {
        edo__event_log_write(
            (struct edo__note){EDO__LINE, .node = edo__loser.node->index, .number = EDO__INFO},
            EDO__TEXTS(text));
    } else if (plan->event_log) {
        char label[EDO__TASK_LABEL_SIZE];
        const edo_task *task = edo__self();
        struct edo__note note = {EDO__LINE,
                                 .node = edo__world.sim_task ? edo__world.node->index : 0,
                                 .task = task->id, .number = (uint64_t)level};
        /* At that level the simulator's own lines say again what the other notes do. */
        if (task->id || level != EDO__INFO)
            edo__event_log_write(note, EDO__TEXTS(text, edo__task_label(task, label)));
    }
    return prints_log();
}

void edo__event_log_output(const edo_node *node, const char *stream, const char *text,
                           bool is_excess) {
    const struct edo__sim_task *writer = edo__world.sim_task;
    const edo_task *task = writer && writer->node == node ? writer->domain_member.task : NULL;
    char line[EDO__LINE_SIZE], label[EDO__QUOTED_LABEL_SIZE] = "";
    if (task) edo__quoted_label(task->id, task->name, label);
    int saved_errno = errno;
    int start =
        snprintf(line, sizeof line, "%14s %s%s%s: ", EDO__SECONDS(edo__world.now - EDO_SIM_BOOT),
                 node->name, task ? " " : "", label);
    assert((size_t)start < sizeof line);
    (void)snprintf(line + start, sizeof line - (size_t)start, "%s: %s", stream, text);
    keep_last(EDO__OUTPUT, line);
    if (EDO__TRANSCRIBING) edo__transcript_log(line + start);
    if (!is_excess)
        edo__event_log_write(
            (struct edo__note){EDO__LINE, .node = node->index, .task = task ? task->id : 0},
            EDO__TEXTS(line + start, label));
    if (!is_excess && prints_log()) edo__line_write(line, strlen(line));
    errno = saved_errno;
}

void edo__event_log_node(enum edo__note_kind kind, const edo_node *node) {
    edo__event_log_write((struct edo__note){kind, .node = node->index}, EDO__TEXTS(node->name));
}

void edo__event_log_message(const edo_node *from, const edo_node *to, edo_instant sent,
                            const char *kind, size_t size) {
    edo__event_log_write((struct edo__note){EDO__MESSAGE, from->index, to->index, .number = size,
                                            .sent = sent - EDO_SIM_BOOT},
                         EDO__TEXTS(kind));
}

void edo__event_log_interval(const struct edo__interval *interval, const char *text,
                             const char *key) {
    edo__event_log_write((struct edo__note){EDO__INTERVAL, .interval = *interval},
                         EDO__TEXTS(text, key));
}

void edo__event_log_switch(const struct edo__switch *order, const struct edo__sim_task *by_default,
                           const struct edo__sim_task *chosen, bool interrupted,
                           const void *where) {
    if (!edo__world.plan->event_log) return;
    char labels[2][EDO__TASK_LABEL_SIZE];
    char sentence[3 * EDO__TASK_LABEL_SIZE + 2 * EDO_MAX_NAME];
    (void)snprintf(sentence, sizeof sentence, "%s on node %s %s %s on node %s",
                   edo__task_label(chosen->domain_member.task, labels[0]), chosen->node->name,
                   !interrupted ? "overtakes"
                   : where      ? "preempts"
                                : "interrupts",
                   edo__task_label(by_default->domain_member.task, labels[1]),
                   by_default->node->name);
    edo__event_log_write((struct edo__note){EDO__SWITCH, .node = where ? chosen->node->index : 0,
                                            .number = edo_sim_draws(), .where = where,
                                            .order = *order},
                         EDO__TEXTS(sentence));
}
