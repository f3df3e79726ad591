/* Writes the Trace Event format, which Perfetto opens and the page's script draws. A node is a
 * process there, and a task a thread. */
#include "runtime/sim/runner/timeline.h"

#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/kind.h"
#include "runtime/sim/runner/backtrace.h"
#include "runtime/sim/runner/event_reader.h"
#include "runtime/sim/runner/lines.h"
#include "runtime/sim/runner/quote.h"
#include "runtime/sim/runner/text.h"

#include <inttypes.h>
#include <page.h> /* made from timeline.html and timeline.js */
#include <string.h>

/* Lines and messages; a page with more would be slow to open. */
enum { MAX_LINES_ON_PAGE = 20000 };
/* Of those that a seed has drawn, the last so many are shown. */
enum { MAX_PREEMPTIONS = 20 };

/* A fault that has not ended yet, on one of its nodes. */
struct span {
    const void *subject;
    uint64_t id;
    uint32_t node;
    edo_fault_kind kind;
    edo_duration begins;
    char *name;
};

struct writer {
    FILE *out;
    struct edo__event_reader reader;
    const char **nodes;
    size_t node_capacity;
    bool *task_named;
    size_t task_capacity;
    struct span *spans;
    size_t span_count, span_capacity;
    uint64_t last_id;
    uint64_t to_skip, to_show; /* of the lines and messages */
    uint64_t preemptions_left;
};

/* Besides its tasks, each node has one thread for the network, and one for everything else. */
enum { EVENTS_THREAD, NETWORK_THREAD, FIRST_TASK_THREAD };

/* Writes an event's common members. The caller adds the rest and the closing brace. */
static void begin_event(struct writer *writer, const char *phase, const char *category,
                        uint32_t node, uint64_t thread, edo_duration at, const char *name) {
    uint64_t id =
        thread < FIRST_TASK_THREAD ? (uint64_t)2 * node + thread + 1 : 2 * EDO_MAX_NODES + thread;
    fprintf(writer->out,
            "{\"ph\":\"%s\",\"cat\":\"%s\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu64 ",\"ts\":%" PRId64
            ".%03d,\"name\":",
            phase, category, node + 1, id, at / 1000, (int)(at % 1000));
    edo__print_json(writer->out, name);
}

static void name_track(struct writer *writer, const char *what, uint32_t node, uint64_t thread,
                       const char *name) {
    begin_event(writer, "M", "track", node, thread, 0, what);
    fputs(",\"args\":{\"name\":", writer->out);
    edo__print_json(writer->out, name);
    fputs("}},\n", writer->out);
}

static void add_instant(struct writer *writer, const char *category, uint64_t thread,
                        const char *name) {
    begin_event(writer, "i", category, writer->reader.note.node, thread, writer->reader.note.at,
                name);
    fputs(",\"s\":\"t\"},\n", writer->out);
}

static void add_node(struct writer *writer, uint32_t node, const char *name) {
    EDO__MAKE_ROOM(writer->nodes, writer->node_capacity, node);
    writer->nodes[node] = edo__sim_copy_text(name);
    name_track(writer, "process_name", node, EVENTS_THREAD, name);
    name_track(writer, "thread_name", node, EVENTS_THREAD, "events");
    name_track(writer, "thread_name", node, NETWORK_THREAD, "network");
}

static void add_line(struct writer *writer, const struct edo__note *note) {
    uint64_t thread = note->task ? FIRST_TASK_THREAD + note->task : EVENTS_THREAD;
    EDO__MAKE_ROOM(writer->task_named, writer->task_capacity, note->task);
    if (note->task && !writer->task_named[note->task])
        name_track(writer, "thread_name", note->node, thread, writer->reader.texts[1]);
    writer->task_named[note->task] = true;
    const char *const categories[] = {
        [EDO__OFF] = "log", [EDO__INFO] = "event", [EDO__DEBUG] = "operation"};
    assert(note->number < EDO__COUNT(categories));
    add_instant(writer, categories[note->number], thread, writer->reader.texts[0]);
}

static void add_message(struct writer *writer, const struct edo__note *note) {
    char *name = note->number ? edo__format("%" PRIu64 " B", note->number)
                              : edo__sim_copy_text(writer->reader.texts[0]);
    writer->last_id++;
    for (int arrives = 0; arrives < 2; arrives++) {
        begin_event(writer, "X", "message", arrives ? note->peer : note->node, NETWORK_THREAD,
                    arrives ? note->at : note->sent, name);
        fprintf(writer->out, ",\"dur\":0.001,\"bind_id\":\"0x%" PRIx64 "\",\"flow_%s\":true},\n",
                writer->last_id, arrives ? "in" : "out");
    }
    edo__sim_free(name);
}

static void add_interval(struct writer *writer, const struct edo__interval *interval) {
    FILE *out = writer->out;
    writer->last_id++;
    for (int ends = 0; ends < 2; ends++) {
        begin_event(writer, ends ? "e" : "b", "history", interval->node, EVENTS_THREAD,
                    ends ? interval->ends_at : interval->begins_at, writer->reader.texts[0]);
        fprintf(out,
                ",\"id2\":{\"local\":\"0x%" PRIx64 "\"},\"args\":{\"client\":%" PRIu32
                ",\"offends\":%s,\"event\":%" PRIu64 ",\"key\":",
                writer->last_id, interval->client, interval->offends ? "true" : "false",
                ends ? interval->ends : interval->begins);
        edo__print_json(out, writer->reader.texts[1]);
        fputs("}},\n", out);
    }
}

static char *name_with_place(const struct writer *writer) {
    return edo__format(
        "%s%s", writer->reader.texts[0],
        edo__at_place(writer->reader.note.where, writer->reader.texts[EDO__PLACE_TEXT]));
}

/* A story's switches are few. So are the preemptions between instructions. */
static void add_switch(struct writer *writer, const struct edo__note *note, bool is_forced) {
    bool is_recent = note->where && writer->preemptions_left-- <= MAX_PREEMPTIONS;
    if (is_forced || is_recent || note->order.accesses)
        add_instant(writer, "switch", EVENTS_THREAD, name_with_place(writer));
}

/* ---- Faults ---- */

static void write_span_end(struct writer *writer, const struct span *span, const char *phase,
                           edo_duration at) {
    begin_event(writer, phase, "fault", span->node, EVENTS_THREAD, at, span->name);
    fprintf(writer->out, ",\"id2\":{\"local\":\"0x%" PRIx64 "\"}},\n", span->id);
}

static void add_fault(struct writer *writer, const struct edo__note *note) {
    edo_fault_kind kind = note->fault.kind;
    assert((unsigned)kind < EDO__FAULT_KINDS);
    bool lasts = (edo__fault_kinds[kind].timed && kind != EDO_INJECT_RESET &&
                  kind != EDO_INJECT_CLOCK_STEP && kind != EDO_INJECT_VANISH) ||
                 edo__is_spell(kind) || kind == EDO_INJECT_STALL;
    if (!lasts) {
        add_instant(writer, "fault", EVENTS_THREAD, writer->reader.texts[0]);
        return;
    }
    EDO__MAKE_ROOM(writer->spans, writer->span_capacity, writer->span_count);
    writer->spans[writer->span_count++] =
        (struct span){note->subject,
                      ++writer->last_id,
                      note->node,
                      kind,
                      edo__add_saturating(note->at, edo__is_crash(kind) ? note->fault.size : 0),
                      name_with_place(writer)};
}

/* A crash or a pause also ends when the test brings the node back. note is NULL at the run's end.
 */
static bool ends(const struct span *span, const struct edo__note *note) {
    if (!note || note->kind == EDO__FAULT_OVER) return !note || note->subject == span->subject;
    if (span->kind == EDO_INJECT_STALL) /* its task has vanished */
        return note->node == span->node && note->kind == EDO__NODE_BOOTS;
    return note->node == span->node && edo__is_crash(span->kind) && note->at >= span->begins &&
           (span->kind == EDO_INJECT_PAUSE) == (note->kind == EDO__NODE_RESUMES);
}

static void end_spans(struct writer *writer, const struct edo__note *note, edo_duration at) {
    for (size_t i = writer->span_count; i-- > 0;) {
        struct span *span = &writer->spans[i];
        if (!ends(span, note)) continue;
        if (span->begins <= at) {
            write_span_end(writer, span, "b", span->begins);
            write_span_end(writer, span, "e", at);
        }
        edo__sim_free(span->name);
        *span = writer->spans[--writer->span_count];
    }
}

/* ---- The whole ---- */

static bool is_line_or_message(const struct edo__note *note) {
    return note->kind == EDO__LINE || note->kind == EDO__MESSAGE;
}

static void add_note(struct writer *writer, const struct edo__timeline *timeline) {
    const struct edo__note *note = &writer->reader.note;
    if (is_line_or_message(note) && writer->to_skip > 0) {
        writer->to_skip--;
        return;
    }
    if (is_line_or_message(note) && writer->to_show == 0) return;
    writer->to_show -= is_line_or_message(note);
    if (note->kind == EDO__INTERVAL) add_interval(writer, &note->interval);
    if (note->kind == EDO__NODE_MADE) add_node(writer, note->node, writer->reader.texts[0]);
    if (note->kind == EDO__LINE) add_line(writer, note);
    if (note->kind == EDO__MESSAGE) add_message(writer, note);
    if (note->kind == EDO__STRUCK) add_fault(writer, note);
    if (note->kind == EDO__SWITCH) add_switch(writer, note, timeline->plan->switches);
    if (note->kind == EDO__NODE_BOOTS || note->kind == EDO__NODE_RESUMES ||
        note->kind == EDO__FAULT_OVER)
        end_spans(writer, note, note->at);
    if (note->kind == EDO__NODE_BOOTS) add_instant(writer, "event", EVENTS_THREAD, "boots");
}

static void add_ending(struct writer *writer, const struct edo__failure *failure) {
    uint32_t node = 0;
    for (uint32_t i = 0; i < writer->node_capacity && writer->nodes[i]; i++) {
        if (strcmp(writer->nodes[i], failure->node) == 0) node = i;
    }
    end_spans(writer, NULL, failure->elapsed);
    assert(writer->span_count == 0);
    bool failed = failure->outcome != EDO_SIM_PASSED;
    begin_event(writer, "i", failed ? "failure" : "event", node, EVENTS_THREAD, failure->elapsed,
                failed ? failure->cause : "the run passes");
    fputs(",\"s\":\"g\"}\n", writer->out);
}

/* Keeps the last lines and messages, or those that lead up to a history's offending part, which
 * may lie long before the failure. Returns how many come after them. */
static uint64_t choose_lines(struct writer *writer, int event_log, uint64_t limit) {
    const struct edo__note *note = &writer->reader.note;
    uint64_t all = 0, later = 0;
    edo_duration offence = -1;
    for (edo__event_reader_begin(&writer->reader, event_log);
         edo__event_reader_next(&writer->reader);) {
        all += is_line_or_message(note);
        writer->preemptions_left += note->kind == EDO__SWITCH && note->where;
        if (note->kind == EDO__INTERVAL && note->interval.offends)
            offence = EDO__MAX(offence, note->interval.ends_at);
    }
    for (edo__event_reader_begin(&writer->reader, event_log);
         offence >= 0 && edo__event_reader_next(&writer->reader);)
        later += is_line_or_message(note) && note->at > offence;
    writer->to_show = EDO__MIN(all, limit);
    later -= EDO__MIN(later, limit / 20);
    later = EDO__MIN(later, all - writer->to_show);
    writer->to_skip = all - writer->to_show - later;
    return later;
}

static void write_events(FILE *out, const struct edo__timeline *timeline, uint64_t limit) {
    struct writer writer = {.out = out};
    uint64_t later = choose_lines(&writer, timeline->plan->event_log, limit);
    char run[EDO__RUN_NAME_SIZE];
    fprintf(out,
            "{\"displayTimeUnit\":\"ms\",\"otherData\":{\"version\":1,\"left_out\":%" PRIu64
            ",\"left_out_after\":%" PRIu64 ",\"seed\":\"%s\",\"test\":",
            writer.to_skip, later,
            edo__name_run(run, timeline->plan->seed, timeline->plan->recipe));
    edo__print_json(out, timeline->name);
    fputs("},\n\"traceEvents\":[\n", out);
    for (edo__event_reader_begin(&writer.reader, timeline->plan->event_log);
         edo__event_reader_next(&writer.reader);)
        add_note(&writer, timeline);
    add_ending(&writer, timeline->failure);
    fputs("]}\n", out);
}

static void write_for_perfetto(FILE *out, const void *timeline) {
    write_events(out, timeline, UINT64_MAX);
}

static void write_page(FILE *out, const void *timeline) {
    fprintf(out, "%s<script id=\"data\" type=\"application/json\">\n", EDO__PAGE_HTML);
    write_events(out, timeline, MAX_LINES_ON_PAGE);
    fprintf(out, "</script>\n<script>\n%s</script>\n", EDO__PAGE_JS);
}

int edo__timeline_save_for_perfetto(const struct edo__timeline *timeline, const char *path) {
    return edo__write_file("timeline", path, write_for_perfetto, timeline);
}

int edo__timeline_save_as_page(const struct edo__timeline *timeline, const char *path) {
    return edo__write_file("timeline", path, write_page, timeline);
}
