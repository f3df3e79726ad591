/* What happened in a run: its last lines, which are always kept, and on request all of it in a
 * memfile. Keeping either changes nothing in the run. */
#ifndef EDO_RUNTIME_SIM_CORE_EVENT_LOG_H
#define EDO_RUNTIME_SIM_CORE_EVENT_LOG_H

#include "runtime/sim/core/scheduler.h"

enum edo__note_kind {
    EDO__NODE_MADE,
    EDO__NODE_BOOTS,
    EDO__NODE_RESUMES,
    EDO__LINE,    /* number: its trace level; texts: the line and the task's label */
    EDO__MESSAGE, /* number: its bytes */
    EDO__FAULT,   /* number: the draws so far; texts: its node, peer and path */
    EDO__STRUCK,  /* one for each of the last fault's nodes */
    EDO__FAULT_OVER,
    EDO__SWITCH,
    EDO__INTERVAL, /* texts: the operation and its key */
};

/* An operation of a history that is not linearizable. */
struct edo__interval {
    uint32_t node, client;
    bool offends;
    uint64_t begins, ends; /* positions in the history; the second is 0 if there was no reply */
    edo_duration begins_at, ends_at;
};

/* The last text is the name of `where`, if that is in a command. The log adds it. */
enum { EDO__PLACE_TEXT = 3, EDO__NOTE_TEXTS };

/* A note is one record of the log. In the memfile each is followed by its texts, with their zero
 * bytes. */
struct edo__note {
    enum edo__note_kind kind;
    uint32_t node, peer;
    edo_duration at;
    uint64_t task, number;
    const void *subject; /* the same in a fault's notes */
    const void *where;   /* of a preemption or a stall, as a return address; or NULL */
    uint64_t place;      /* the point before it, as for a probe */
    union {
        edo_duration sent;
        edo_fault fault;
        struct edo__switch order;
        struct edo__interval interval;
    };
    uint32_t sizes[EDO__NOTE_TEXTS]; /* 0 for NULL */
};

void edo__event_log_begin(void);
void edo__event_log_end(void);

/* Adds the time, and appends it if the run keeps a full log. */
void edo__event_log_write(struct edo__note note, const char *const given[EDO__NOTE_TEXTS]);
#define EDO__TEXTS(...) ((const char *const[EDO__NOTE_TEXTS]){__VA_ARGS__})

/* The backend's record_line. */
bool edo__event_log_line(int level, const char *line, const char *text);

/* Each sort of line has a ring of its own, or operations would crowd the rarer ones out. */
enum edo__ring { EDO__EVENTS, EDO__OPERATIONS, EDO__DISK_LOSSES, EDO__TCP_LOSSES, EDO__OUTPUT };

/* A line of a node's standard output or error, which goes where edo_log's do. If `is_excess`, it is
 * only among the last lines. The text has no control characters. */
void edo__event_log_output(const edo_node *node, const char *stream, const char *text,
                           bool is_excess);

/* Traces "node NAME loses ...". The timeline has it in that node's lane, and other lines do not
 * crowd it out of a failure's last events. */
#define EDO__TRACE_LOSS(ring, node, format, ...)                                       \
    do {                                                                               \
        edo__loser = (struct edo__loser){node, ring};                                  \
        EDO__SIM_TRACE(EDO__INFO, "node %s loses " format, (node)->name, __VA_ARGS__); \
        edo__loser = (struct edo__loser){0};                                           \
    } while (0)
extern struct edo__loser {
    const edo_node *node;
    enum edo__ring ring;
} edo__loser;

void edo__event_log_node(enum edo__note_kind kind, const edo_node *node);
/* As it arrives. */
void edo__event_log_message(const edo_node *from, const edo_node *to, edo_instant sent,
                            const char *kind, size_t size);
void edo__event_log_interval(const struct edo__interval *interval, const char *text,
                             const char *key);
/* `where` is NULL unless the switch is made at a preemption point. */
void edo__event_log_switch(const struct edo__switch *order, const struct edo__sim_task *by_default,
                           const struct edo__sim_task *chosen, bool interrupted, const void *where);

/* Notes for a failure's report that the running task is preempted, or with a NULL `by` stalled. */
void edo__event_log_preemption(const struct edo__sim_task *by, const void *where,
                               bool between_instructions);

#endif
