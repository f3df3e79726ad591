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
    if (!handler.with_status &&
        edo__is_worker_local(handler.arg)) { /* a thread_local's destructor */
        edo__exit_handlers_add(&edo__loaded_locals->destructors, handler);
        return;
    }
    assert(edo__world.node->index > 0); /* the test's handlers are the real process's */
    edo__exit_handlers_add(&edo__node_posix(edo__world.node)->exit_handlers, handler);
}

void edo__at_quick_exit(struct edo__exit_handler handler) {
    assert(edo__world.node->index > 0);
    edo__exit_handlers_add(&edo__node_posix(edo__world.node)->quick_exit_handlers, handler);
}

/* In production the other workers and the pool end as threads do. The first then calls exit, which
 * destroys its thread_local objects but not the values of its keys. */
static int run_handlers(void *arg) {
    edo_node *node = arg;
    EDO__RACE_CHECK(exempt); /* they come after all of the node's tasks */
    for (size_t i = node->thread_locals.capacity; i-- > 0;) {
        struct edo__worker_locals *locals = node->thread_locals.all[i];
        if (!locals) continue;
        edo__worker_locals_borrow(locals);
        edo__exit_handlers_run(&locals->destructors, 0);
        if (i > 0) edo__worker_locals_destroy_values();
        locals->ended = true;
    }
    edo__exit_handlers_run(&edo__node_posix(node)->exit_handlers, node->result);
    return 0;
}

static bool has_destructors(edo_node *node) {
    edo__worker_locals_load(edo__worker_locals_first(node));
    for (size_t i = 0; i < node->thread_locals.capacity; i++) {
        const struct edo__worker_locals *locals = node->thread_locals.all[i];
        if (locals && !locals->ended &&
            (locals->destructors || (i > 0 && edo__worker_locals_need_destructors(locals))))
            return true;
    }
    return false;
}

void edo__exit_handlers_drop_of(edo_node *node) {
    edo__exit_handlers_drop(&edo__node_posix(node)->exit_handlers);
    edo__exit_handlers_drop(&edo__node_posix(node)->quick_exit_handlers);
    for (size_t i = 0; i < node->thread_locals.capacity; i++) {
        if (node->thread_locals.all[i])
            edo__exit_handlers_drop(&node->thread_locals.all[i]->destructors);
    }
}

bool edo__exit_handlers_start(edo_node *node) {
    if (!has_destructors(node) && !edo__node_posix(node)->exit_handlers) return false;
    edo_spawn_options options = {
        .name = "exit", .stack_size = edo__node_main_stack_size(node), .worker = EDO_WORKER(0)};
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

void edo__exit(int status, enum edo__exit_kind kind) {
    bool orderly = kind == EDO__EXIT_ORDERLY;
    edo_node *node = edo__sim_task_of(edo__caller())->node;
    if (status != 0 && !node->options.may_fail && !edo__world.ending)
        EDO__FAIL(EDO_SIM_RESULT, "node %s exited with %d", node->name, status);
    if (orderly) {
        EDO__RACE_CHECK(exempt);
        if (!edo__world.sim_task->thread)
            edo__exit_handlers_run(&edo__loaded_locals->destructors, 0);
        edo__exit_handlers_run(&edo__node_posix(node)->exit_handlers, status);
    } else if (kind == EDO__EXIT_QUICKLY) {
        EDO__RACE_CHECK(exempt);
        edo__exit_handlers_run(&edo__node_posix(node)->quick_exit_handlers, status);
    }
    node->result = status;
    edo__scheduler_defer(orderly ? flush_and_exit : exit_without_flush, node);
}
