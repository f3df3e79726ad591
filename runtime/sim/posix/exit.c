/* Keeps and runs the exit handlers of boots and threads. */
#include "runtime/sim/posix/exit.h"

#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/file.h"
#include "runtime/sim/posix/process.h"
#include "runtime/sim/posix/subsystem.h"

struct edo__exit_record {
    struct edo__exit_record *next;
    struct edo__exit_handler handler;
};

void edo__exit_handlers_add(struct edo__exit_record **list, struct edo__exit_handler handler) {
    struct edo__exit_record *exit_record = edo__sim_alloc(sizeof *exit_record);
    *exit_record = (struct edo__exit_record){*list, handler};
    *list = exit_record;
}

static struct edo__exit_handler pop(struct edo__exit_record **list) {
    struct edo__exit_record first = **list;
    edo__sim_free(*list);
    *list = first.next;
    return first.handler;
}

void edo__exit_handlers_run(struct edo__exit_record **list, int status) {
    while (*list) {
        struct edo__exit_handler handler = pop(list);
        if (handler.fn)
            handler.fn(handler.arg);
        else
            handler.with_status(status, handler.arg);
    }
}

void edo__exit_handlers_drop(struct edo__exit_record **list) {
    while (*list) pop(list);
}

/* ---- A node's ---- */

void edo__at_exit(struct edo__exit_handler handler) {
    assert(edo__world.node->index > 0); /* the test's handlers are the real process's */
    edo__exit_handlers_add(&edo__node_posix(edo__world.node)->exit_handlers, handler);
}

static void run_node_handlers(edo_node *node, int status) {
    EDO__RACE_CHECK(exempt); /* they come after all of the node's tasks */
    edo__exit_handlers_run(&edo__node_posix(node)->exit_handlers, status);
}

static int run_handlers(void *arg) {
    edo_node *node = arg;
    run_node_handlers(node, node->result);
    return 0;
}

bool edo__exit_handlers_start(edo_node *node) {
    if (!edo__node_posix(node)->exit_handlers) return false;
    edo_spawn_options options = {.name = "exit", .stack_size = edo__node_main_stack_size(node)};
    int rc = edo__spawn_on(node, NULL, run_handlers, node, &options);
    if (rc < 0) EDO__FAIL(EDO_SIM_LIMIT, "node %s cannot exit: %s", node->name, EDO__RESULT(rc));
    return true;
}

static void flush_and_exit(void *node) {
    edo__streams_flush_at_exit(node);
    edo__node_exit(node);
}

static void exit_without_flush(void *node) {
    edo__node_exit(node);
}

void edo__exit(int status, bool orderly) {
    edo_node *node = edo__sim_task_of(edo__caller())->node;
    if (status != 0 && !node->options.may_fail && !edo__world.ending)
        EDO__FAIL(EDO_SIM_RESULT, "node %s exited with %d", node->name, status);
    if (orderly) run_node_handlers(node, status);
    node->result = status;
    edo__scheduler_defer(orderly ? flush_and_exit : exit_without_flush, node);
}
