/* Converts an event log to a story, and a story to a plan or to text. */
#include "runtime/sim/runner/story.h"

#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/describe.h"
#include "runtime/sim/runner/backtrace.h"
#include "runtime/sim/runner/event_reader.h"
#include "runtime/sim/runner/text.h"

#include <inttypes.h>

enum { MAX_DESCRIBED = 40 };

static void clear_events(struct edo__story *story) {
    for (struct edo__story_event *event = story->events; story->count > 0;
         event++, story->count--) {
        const char *texts[] = {event->sentence, event->fault.node, event->fault.peer,
                               event->fault.path, event->name};
        for (size_t i = 0; i < EDO__COUNT(texts); i++) edo__sim_free((char *)texts[i]);
    }
}

void edo__story_from_log(struct edo__story *story, int event_log) {
    clear_events(story);
    struct edo__event_reader reader = {0};
    const struct edo__note *note = &reader.note;
    for (edo__event_reader_begin(&reader, event_log); edo__event_reader_next(&reader);) {
        struct edo__story_event event = {.at = note->at,
                                         .draws = note->number,
                                         .task = note->task,
                                         .where = note->where,
                                         .place = note->place};
        if (note->kind == EDO__FAULT && !note->fault.by_hand) {
            char sentence[EDO__SENTENCE_SIZE];
            event.fault = note->fault;
            event.fault.node = edo__sim_copy_text(reader.texts[0]);
            event.fault.peer = edo__sim_copy_text(reader.texts[1]);
            event.fault.path = edo__sim_copy_text(reader.texts[2]);
            event.sentence = edo__sim_copy_text(edo__fault_describe(&event.fault, sentence));
        } else if (note->kind == EDO__SWITCH && story->forces_schedule) {
            event.task_switch = note->order;
            event.sentence = edo__sim_copy_text(reader.texts[0]);
        } else {
            continue;
        }
        event.name = edo__sim_copy_text(reader.texts[EDO__PLACE_TEXT]);
        EDO__MAKE_ROOM(story->events, story->capacity, story->count);
        story->events[story->count++] = event;
    }
    edo__sim_free(reader.buffer);
}

void edo__story_to_plan(struct edo__story *story, size_t from, size_t to, struct edo__plan *plan) {
    assert(from <= to);
    assert(to <= story->count);
    EDO__MAKE_ROOM(story->script, story->script_capacity, story->count);
    EDO__MAKE_ROOM(story->switches, story->switch_capacity, story->count);
    size_t faults = 0;
    plan->switch_count = 0;
    for (size_t i = 0; i < story->count; i++) {
        if (i >= from && i < to) continue;
        if (story->events[i].fault.kind)
            story->script[faults++] = story->events[i].fault;
        else
            story->switches[plan->switch_count++] = story->events[i].task_switch;
    }
    assert(story->forces_schedule || plan->switch_count == 0);
    story->script[faults] = (edo_fault){0};
    plan->script = story->script;
    plan->switches = story->forces_schedule ? story->switches : NULL;
    plan->seed = story->seed;
    plan->recipe = &story->recipe;
}

const char *edo__story_sentence(const struct edo__story_event *event) {
    const char *whose = event->task ? edo__format(", of task %" PRIu64, event->task) : "";
    return edo__format("%s%s%s", event->sentence, whose, edo__at_place(event->where, event->name));
}

const char *edo__story_describe(const struct edo__story *story) {
    const char *text = story->forces_schedule ? "" : "the seed draws the order of tasks\n";
    for (size_t i = 0; i < EDO__MIN(story->count, MAX_DESCRIBED); i++) {
        const struct edo__story_event *event = &story->events[i];
        text = edo__format("%s%" PRId64 ".%03" PRId64 " s: %s\n", text, event->at / EDO_SEC(1),
                           event->at % EDO_SEC(1) / EDO_MS(1), edo__story_sentence(event));
    }
    if (story->count > MAX_DESCRIBED)
        return edo__format("%sand %zu more\n", text, story->count - MAX_DESCRIBED);
    return *text ? text : "it takes no fault and no forced task switch\n";
}
