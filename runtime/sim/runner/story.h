/* A story: a run described by its faults and forced task switches. docs/formats.md has the file's
 * format. */
#ifndef EDO_RUNTIME_SIM_RUNNER_STORY_H
#define EDO_RUNTIME_SIM_RUNNER_STORY_H

#include "runtime/sim/core/plan.h"

struct edo__story_event {
    edo_fault fault; /* kind is 0 if this event is a task switch */
    struct edo__switch task_switch;
    /* The rest is known only if it was taken from an event log. */
    edo_duration at;
    uint64_t draws;
    const char *sentence;
    uint64_t task;     /* that is stalled */
    const void *where; /* of a preemption or a stall */
    const char *name;  /* of that place if it is a command's, or NULL */
    uint64_t place;    /* the point before it, as for a probe */
};

struct edo__story {
    uint64_t seed;
    struct edo__recipe recipe;
    bool forces_schedule; /* or the seed draws it, and there are no switches */
    struct edo__story_event *events;
    size_t count, capacity;

    /* The arrays that edo__story_to_plan points a plan to. */
    edo_fault *script;
    struct edo__switch *switches;
    size_t script_capacity, switch_capacity;
};

/* Replaces the events with those in a run's log: its automatic faults, and its switches if the
 * story forces the schedule. */
void edo__story_from_log(struct edo__story *story, int event_log);

/* Makes the plan replay the story, without the events in [from, to). */
void edo__story_to_plan(struct edo__story *story, size_t from, size_t to, struct edo__plan *plan);

/* The event's sentence with its place. As edo__at_place, call these two after the last fork. */
const char *edo__story_sentence(const struct edo__story_event *event);

/* A line for each of the first 40 events, in the runner's memory. */
const char *edo__story_describe(const struct edo__story *story);

/* The plan holds the story's fault groups and scheduler. It replays the story after a load, and
 * must do so before a save. */
int edo__story_load(struct edo__story *story, struct edo__plan *plan, const char *path);
int edo__story_save(const struct edo__story *story, const struct edo__plan *plan, const char *path);

#endif
