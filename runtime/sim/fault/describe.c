/* Puts a fault into words. */
#include "runtime/sim/fault/describe.h"

#include "runtime/sim/core/event_log.h"
#include "runtime/sim/fault/kind.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *edo__moment_name(edo_fault_moment moment) {
    static const char *const names[] = {[EDO_AT_ONCE] = "once",
                                        [EDO_AT_LOOKUP] = "lookup",
                                        [EDO_AT_CONNECT] = "connect",
                                        [EDO_AT_SEND] = "send",
                                        [EDO_AT_OPEN] = "open",
                                        [EDO_AT_READ] = "read",
                                        [EDO_AT_WRITE] = "write",
                                        [EDO_AT_TRUNCATE] = "truncate",
                                        [EDO_AT_SYNC] = "sync",
                                        [EDO_AT_CREATE] = "create",
                                        [EDO_AT_RENAME] = "rename",
                                        [EDO_AT_REMOVE] = "remove",
                                        [EDO_AT_SYNC_DIR] = "sync-dir",
                                        [EDO_AT_BUGGIFY] = "buggify",
                                        [EDO_AT_DATAGRAM] = "datagram",
                                        [EDO_AT_CALL] = "call",
                                        [EDO_AT_RETURN] = "return",
                                        [EDO_AT_DESCRIPTOR] = "descriptor",
                                        [EDO_AT_PORT] = "port",
                                        [EDO_AT_SPAWN] = "spawn",
                                        [EDO_AT_ALLOCATION] = "allocation"};
    return (unsigned)moment < EDO__COUNT(names) ? names[moment] : NULL;
}

/* Each of these adds to the text, and gives its new end. Their limits keep it within its size. */

static char *add_span(char *end, const char *before, edo_duration span) {
    end += sprintf(end, "%s%s", before, EDO__SECONDS(span));
    while (end[-1] == '0') end--;
    return stpcpy(end - (end[-1] == '.'), " s");
}

static char *add_nodes(char *end, const char *before, const char *names, const char *otherwise) {
    if (!names) return end + sprintf(end, "%s%s", before, otherwise);
    return end + sprintf(end, "%s%s %.160s", before, strchr(names, ',') ? "nodes" : "node", names);
}

static char *add_size(char *end, const edo_fault *fault) {
    switch (fault->kind) {
    case EDO_INJECT_SHORT_WRITE:
    case EDO_INJECT_DISK_SHORT_WRITE:
        return end + sprintf(end, ", of %" PRId64 " bytes", fault->size);
    case EDO_INJECT_BIT_FLIP:
    case EDO_INJECT_WIRE_FLIP: return end + sprintf(end, ", of bit %" PRId64, fault->size);
    case EDO_INJECT_DRIFT: return end + sprintf(end, ", by %" PRId64 " ppm", fault->size);
    case EDO_INJECT_CLOCK_STEP: return add_span(end, ", by ", fault->size);
    case EDO_INJECT_LATE_TIMERS:
    case EDO_INJECT_SLOW_CPU: return add_span(end, ", up to ", fault->size);
    default:
        return edo__is_crash(fault->kind) && fault->size ? add_span(end, ", after ", fault->size)
                                                         : end;
    }
}

/* A site's name is no use to a reader, who gets the function and the line instead. */
static char *add_stall_point(char *end, const edo_fault *fault) {
    if (!fault->path || strchr(fault->path, '@')) return end;
    if (strcmp(fault->path, "start") == 0) return stpcpy(end, " as a task starts");
    return end + sprintf(end, " %s %.160s", fault->moment == EDO_AT_RETURN ? "after" : "before",
                         fault->path);
}

const char *edo__fault_describe(const edo_fault *fault, char text[EDO__SENTENCE_SIZE]) {
    bool vanishes = fault->kind == EDO_INJECT_VANISH;
    char *end = stpcpy(text, vanishes ? "vanished connection" : edo_sim_fault_name(fault->kind));
    for (char *dash = text; (dash = strchr(dash, '-'));) *dash = ' ';
    bool both_ways = fault->kind == EDO_INJECT_PARTITION;
    if (fault->kind == EDO_INJECT_ONE_WAY) end = stpcpy(end, " partition");
    const char *preposition = edo__cuts_links(fault->kind) ? " from " : " on ";
    end = add_nodes(end, both_ways ? " between " : preposition, fault->node, "every node");
    if (edo__cuts_links(fault->kind) || (fault->peer && !edo__is_crash(fault->kind)))
        end = add_nodes(end, both_ways ? " and " : " towards ", fault->peer, "all others");
    bool on_datagram = edo__fault_kinds[fault->kind].family == EDO_INJECT_DATAGRAM_LOST;
    bool is_stall = fault->kind == EDO_INJECT_STALL;
    if (is_stall) end = add_stall_point(end, fault);
    if (fault->moment && fault->moment != EDO_AT_BUGGIFY && !on_datagram && !is_stall &&
        !edo__is_shortage(fault->kind))
        end += sprintf(end, " at its %s", edo__moment_name(fault->moment));
    if (fault->path && !is_stall) end += sprintf(end, " of %.160s", fault->path);
    end = add_size(end, fault);
    if (fault->duration > 0 && fault->duration < EDO_FOREVER)
        add_span(end,
                 on_datagram ? ", late by "
                 : vanishes  ? ", after "
                             : ", for ",
                 fault->duration);
    return text;
}

void edo__event_log_fault(const edo_fault *fault, const void *where) {
    char sentence[EDO__SENTENCE_SIZE];
    EDO__SIM_TRACE(EDO__INFO, "fault: %s", edo__fault_describe(fault, sentence));
    if (where) edo__event_log_preemption(NULL, where, false);
    if (!edo__world.plan->event_log) return;
    struct edo__note note = {EDO__FAULT,
                             .task = where ? edo__current->id : 0,
                             .number = edo_sim_draws(),
                             .subject = fault,
                             .where = where,
                             .fault = *fault};
    edo__event_log_write(note, EDO__TEXTS(fault->node, fault->peer, fault->path));
    note.kind = EDO__STRUCK;
    EDO__EACH_NAMED (node, fault->node, EDO_MAX_NODES) {
        note.node = node->index;
        edo__event_log_write(note, EDO__TEXTS(edo__fault_describe(fault, sentence)));
    }
}

void edo__event_log_fault_over(const edo_fault *fault, bool is_one_of_many) {
    char sentence[EDO__SENTENCE_SIZE];
    EDO__SIM_TRACE(is_one_of_many ? EDO__STEPS : EDO__INFO, "fault over: %s",
                   edo__fault_describe(fault, sentence));
    edo__event_log_write((struct edo__note){EDO__FAULT_OVER, .subject = fault}, EDO__TEXTS(NULL));
}
