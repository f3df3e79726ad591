/* Writes and reads stories. */
#include "runtime/sim/core/event_log.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/describe.h"
#include "runtime/sim/fault/kind.h"
#include "runtime/sim/runner/lines.h"
#include "runtime/sim/runner/quote.h"
#include "runtime/sim/runner/run_config.h"
#include "runtime/sim/runner/story.h"
#include "runtime/sim/runner/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

/* ---- Writing ---- */

static void write_text(FILE *file, const char *key, const char *text) {
    if (!text) return;
    fprintf(file, " %s=", key);
    for (size_t size = 0; *text; text += size ? size : 1) {
        size = *text == ' ' || *text == '%' ? 0 : edo__printable_size(text);
        if (size)
            fwrite(text, 1, size, file);
        else
            fprintf(file, "%%%02X", (unsigned char)*text);
    }
}

static void write_fault(FILE *file, const edo_fault *fault) {
    fprintf(file, "fault %s at=%s", edo_sim_fault_name(fault->kind),
            EDO__SECONDS(fault->at - EDO_SIM_BOOT));
    write_text(file, "node", fault->node);
    write_text(file, "peer", fault->peer);
    write_text(file, "on", fault->moment ? edo__moment_name(fault->moment) : NULL);
    write_text(file, "path", fault->path);
    if (fault->duration) fprintf(file, " for=%s", EDO__SECONDS(fault->duration));
    if (fault->size) fprintf(file, " size=%" PRId64, fault->size);
    if (fault->skip) fprintf(file, " skip=%" PRIu64, fault->skip);
    fputc('\n', file);
}

static void write_switch(FILE *file, const struct edo__switch *order) {
    fprintf(file, "switch after=%" PRIu64 " turn=%" PRIu64 " to=%" PRIu64, order->after,
            order->step, order->to);
    if (order->accesses) fprintf(file, " accesses=%" PRIu64, order->accesses);
    fputc('\n', file);
}

struct saving {
    const struct edo__story *story;
    const struct edo__plan *plan;
};

static void write_story(FILE *file, const void *arg) {
    const struct saving *saving = arg;
    const struct edo__story *story = saving->story;
    fputs("edo story 1\n", file);
    edo__run_config_write(file, saving->plan);
    fprintf(file, "order %s\n", story->forces_schedule ? "plain" : "drawn");
    for (size_t i = 0; i < story->count; i++) {
        const struct edo__story_event *event = &story->events[i];
        fputc('\n', file);
        edo__print_lines(file, "# ", edo__story_sentence(event));
        if (event->fault.kind)
            write_fault(file, &event->fault);
        else
            write_switch(file, &event->task_switch);
    }
}

int edo__story_save(const struct edo__story *story, const struct edo__plan *plan,
                    const char *path) {
    assert(plan->seed == story->seed);
    return edo__write_file("story", path, write_story, &(struct saving){story, plan});
}

/* ---- Reading ---- */

static bool read_text(char *value, const char **out) {
    *out = value;
    for (const char *from = value; (*value = *from++); value++) {
        if (*value != '%') continue;
        if (!isxdigit((unsigned char)from[0]) || !isxdigit((unsigned char)from[1])) return false;
        *value = (char)strtol((char[]){from[0], from[1], '\0'}, NULL, 16);
        from += 2;
    }
    return true;
}

static bool read_moment(const char *value, edo_fault_moment *out) {
    for (*out = 0; edo__moment_name(*out); ++*out) {
        if (edo__is_word(value, edo__moment_name(*out))) return true;
    }
    return false;
}

static bool read_fault_field(struct edo__story_event *event, const char *key, char *value) {
    edo_fault *fault = &event->fault;
    if (strcmp(key, "at") == 0) return edo__parse_duration(value, &fault->at);
    if (strcmp(key, "for") == 0) return edo__parse_duration(value, &fault->duration);
    if (strcmp(key, "node") == 0) return read_text(value, &fault->node);
    if (strcmp(key, "peer") == 0) return read_text(value, &fault->peer);
    if (strcmp(key, "path") == 0) return read_text(value, &fault->path);
    if (strcmp(key, "on") == 0) return read_moment(value, &fault->moment);
    if (strcmp(key, "size") == 0) return edo__parse_signed(value, &fault->size);
    return strcmp(key, "skip") == 0 && edo__parse_number(value, &fault->skip);
}

static bool read_switch_field(struct edo__story_event *event, const char *key, char *value) {
    if (strcmp(key, "after") == 0) return edo__parse_number(value, &event->task_switch.after);
    if (strcmp(key, "turn") == 0) return edo__parse_number(value, &event->task_switch.step);
    if (strcmp(key, "accesses") == 0) return edo__parse_number(value, &event->task_switch.accesses);
    return strcmp(key, "to") == 0 && edo__parse_number(value, &event->task_switch.to);
}

static const char *read_fields(struct edo__story_event *event, char *rest) {
    for (char *field; (field = strtok_r(NULL, BLANKS, &rest)) && *field != '#';) {
        const char *typed = edo__sim_copy_text(field);
        const char *key = strsep(&field, "=");
        if (!field ||
            !(event->fault.kind ? read_fault_field : read_switch_field)(event, key, field))
            return edo__format("cannot make out \"%s\"; the fields are %s", typed,
                               event->fault.kind ? "at, for, node, peer, path, on, size and skip"
                                                 : "after, turn, to and accesses");
    }
    return NULL;
}

static const char *read_fault(struct edo__story_event *event, char *rest) {
    const char *name = strsep(&rest, BLANKS);
    for (edo_fault_kind kind = 1; edo_sim_fault_name(kind); kind++) {
        if (edo__is_word(name, edo_sim_fault_name(kind))) event->fault.kind = kind;
    }
    if (!event->fault.kind) return edo__format("there is no kind of fault named \"%s\"", name);
    const char *problem = rest ? read_fields(event, rest) : NULL;
    event->fault.at = edo__add_saturating(event->fault.at, EDO_SIM_BOOT);
    if (problem || edo__fault_valid(&event->fault)) return problem;
    return "this kind of fault cannot have that size, or wait for that call";
}

struct loading {
    struct edo__story *story;
    struct edo__run_config config;
    bool has_switch;
};

static const char *parse_line(void *arg, char *line) {
    struct loading *loading = arg;
    struct edo__story *story = loading->story;
    char *rest = NULL;
    if (edo__run_config_parse(&loading->config, line) || !line) return loading->config.problem;
    if ((rest = edo__after_word(line, "order"))) {
        story->forces_schedule = edo__is_word(rest, "plain");
        if (story->forces_schedule) return NULL;
        if (!edo__is_word(rest, "drawn")) return "expected plain or drawn";
        return loading->has_switch ? "the switches above need \"order plain\"" : NULL;
    }
    EDO__MAKE_ROOM(story->events, story->capacity, story->count);
    struct edo__story_event *event = &story->events[story->count++];
    if ((rest = edo__after_word(line, "fault"))) return read_fault(event, rest);
    if (!(rest = edo__after_word(line, "switch")))
        return "expected seed, faults, scheduler, order, fault or switch";
    loading->has_switch = true;
    return story->forces_schedule ? read_fields(event, rest)
                                  : "a switch needs \"order plain\" above it";
}

int edo__story_load(struct edo__story *story, struct edo__plan *plan, const char *path) {
    struct loading loading = {story, .config = {.plan = plan, .recipe = &story->recipe}};
    int rc = edo__read_lines("story", path, parse_line, &loading);
    story->seed = plan->seed;
    if (rc == 0) edo__story_to_plan(story, 0, 0, plan);
    return rc;
}
