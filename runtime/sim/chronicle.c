/* Writes a run's notes. */
#include "runtime/sim/chronicle.h"

#include "runtime/sim/failure.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/node.h"
#include "runtime/sim/spool.h"

#include <stdio.h>
#include <string.h>

static struct edo__spool spool;

void edo__chronicle_begin(void) {
    const struct edo__plan *plan = edo__world.plan;
    edo_runtime *runtime = edo__world.runtime;
    int wanted = plan->notes_in_full ? EDO__DEBUG : EDO__INFO;
    runtime->print_level = plan->print_level;
    runtime->trace_level = EDO__MAX(runtime->print_level, wanted);
    if (plan->chronicle) edo__spool_begin(&spool, plan->chronicle);
}

void edo__chronicle_end(void) {
    if (edo__world.plan->chronicle) edo__spool_flush(&spool);
}

static void write_note(struct edo__note note, const char *const texts[EDO__NOTE_TEXTS]) {
    if (!edo__world.plan->chronicle) return;
    note.at = edo__world.now - EDO_SIM_BOOT;
    for (size_t i = 0; i < EDO__NOTE_TEXTS; i++)
        note.sizes[i] = texts[i] ? (uint32_t)strlen(texts[i]) + 1 : 0;
    bool written = edo__spool_write(&spool, &note, sizeof note);
    for (size_t i = 0; i < EDO__NOTE_TEXTS; i++)
        written &= edo__spool_write(&spool, texts[i], note.sizes[i]);
    if (!written) EDO__FAIL(EDO_SIM_LIMIT, "there is no memory to note more events in");
}

#define TEXTS(...) ((const char *const[EDO__NOTE_TEXTS]){__VA_ARGS__})

/* Operations have lines of their own, or they would crowd the rarer events out. */
static void keep_last(bool is_operation, const char *line) {
    struct edo__failure *failure = &edo__world.verdict->failure;
    uint64_t *noted = failure->lines_noted;
    struct edo__last_line *last =
        &failure->last_lines[is_operation][noted[is_operation]++ % EDO__LAST_LINES];
    last->number = noted[0] + noted[1];
    *stpncpy(last->text, line, sizeof last->text - 1) = '\0';
}

bool edo__chronicle_line(int level, const char *line, const char *text) {
    const struct edo__plan *plan = edo__world.plan;
    if (!edo__simulating || level > (plan->notes_in_full ? EDO__DEBUG : EDO__INFO)) return true;
    keep_last(level == EDO__DEBUG, line);
    if (plan->chronicle) {
        char label[EDO__TASK_LABEL_SIZE];
        const edo_task *task = edo__self();
        struct edo__note note = {EDO__LINE, .node = edo__world.actor ? edo__world.node->index : 0,
                                 .task = task->id, .number = (uint64_t)level};
        /* At that level the simulator's own lines say again what the other notes do. */
        if (task->id || level != EDO__INFO)
            write_note(note, TEXTS(text, edo__task_label(task, label)));
    }
    return plan->prints_log || edo__world.runtime->print_level > EDO__OFF;
}

void edo__chronicle_node(enum edo__note_kind kind, const edo_node *node) {
    write_note((struct edo__note){kind, .node = node->index}, TEXTS(node->name));
}

void edo__chronicle_message(const edo_node *from, const edo_node *to, edo_instant sent,
                            const char *kind, size_t size) {
    write_note((struct edo__note){EDO__MESSAGE, from->index, to->index, .number = size,
                                  .sent = sent - EDO_SIM_BOOT},
               TEXTS(kind));
}

void edo__chronicle_interval(const struct edo__interval *interval, const char *text,
                             const char *key) {
    write_note((struct edo__note){EDO__INTERVAL, .interval = *interval}, TEXTS(text, key));
}

void edo__chronicle_fault(const edo_fault *fault) {
    char sentence[EDO__SENTENCE_SIZE];
    EDO__SIM_TRACE(EDO__INFO, "fault: %s", edo__fault_tell(fault, sentence));
    if (!edo__world.plan->chronicle) return;
    struct edo__note note = {EDO__FAULT, .number = edo_sim_draws(), .subject = fault,
                             .fault = *fault};
    write_note(note, TEXTS(fault->node, fault->peer, fault->path));
    note.kind = EDO__STRUCK;
    EDO__EACH_NAMED (node, fault->node, EDO_MAX_NODES) {
        note.node = node->index;
        write_note(note, TEXTS(edo__fault_tell(fault, sentence)));
    }
}

void edo__chronicle_fault_over(const edo_fault *fault) {
    char sentence[EDO__SENTENCE_SIZE];
    EDO__SIM_TRACE(EDO__INFO, "fault over: %s", edo__fault_tell(fault, sentence));
    write_note((struct edo__note){EDO__FAULT_OVER, .subject = fault}, TEXTS(NULL));
}

void edo__chronicle_switch(const struct edo__switch *order, const struct edo__actor *plain,
                           const struct edo__actor *chosen, bool interrupted) {
    if (!edo__world.plan->chronicle) return;
    char labels[2][EDO__TASK_LABEL_SIZE];
    char sentence[3 * EDO__TASK_LABEL_SIZE + 2 * EDO_MAX_NAME];
    (void)snprintf(sentence, sizeof sentence, "%s on node %s %s %s on node %s",
                   edo__task_label(chosen->resident.task, labels[0]), chosen->node->name,
                   interrupted ? "interrupts" : "overtakes",
                   edo__task_label(plain->resident.task, labels[1]), plain->node->name);
    write_note((struct edo__note){EDO__SWITCH, .number = edo_sim_draws(), .order = *order},
               TEXTS(sentence));
}
