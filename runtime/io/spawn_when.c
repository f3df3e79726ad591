/* Tasks whose function is called each time that a select ends. */
#include "runtime/io/dormant_select.h"
#include "runtime/io/select.h"
#include "runtime/task/local.h"
#include "runtime/util/alloc.h"

struct body {
    struct edo__dormant_select select;
    edo_when_fn fn;
    void *arg;
    max_align_t arg_copy[]; /* and after it, the select's cases */
};

static void body_free(struct body *body) {
    body->select.cases = NULL; /* they are part of the body */
    edo__dormant_select_destroy(&body->select);
    edo__free(body);
}

static int run_when(void *arg) {
    struct body *body = arg;
    int result = EDO_AGAIN;
    for (int winner = 0; result == EDO_AGAIN;) {
        winner = edo__dormant_select_run(&body->select);
        if (winner == EDO_AGAIN) return 0;
        result = body->fn(body->arg, body->select.cases, winner);
        if (result == EDO_AGAIN && winner < 0) result = winner;
    }
    if (edo__self()->locals) edo__locals_destroy(edo__self()); /* they may point into arg_copy */
    body_free(body);
    return result;
}

static int spawn_when(edo_joinset *set, edo_task **out, const edo_case *cases, size_t count,
                      edo_when_fn fn, void *arg, const edo_spawn_options *options) {
    edo_spawn_options own = options ? *options : (edo_spawn_options){0};
    size_t arg_size = own.arg_size;
    if (!fn || count > EDO__MAX_CASES || arg_size > (arg ? EDO_MAX_ARG_SIZE : 0)) return -EINVAL;
    own.arg_size = 0;
    size_t arg_units = (arg_size + sizeof(max_align_t) - 1) / sizeof(max_align_t);
    struct body *body =
        edo__alloc(sizeof *body + arg_units * sizeof(max_align_t) + count * sizeof *cases);
    if (!body) return -ENOMEM;
    body->select = (struct edo__dormant_select){.cases = (edo_case *)(body->arg_copy + arg_units),
                                                .capacity = (int)count,
                                                .code = (const void *)fn};
    body->fn = fn;
    body->arg = arg_size ? memcpy(body->arg_copy, arg, arg_size) : arg;
    int rc = edo__dormant_select_set(&body->select, cases, count, 0);
    if (rc == 0)
        rc = set ? edo_joinset_spawn(set, out, run_when, body, &own)
                 : edo_spawn(out, run_when, body, &own);
    if (rc < 0) body_free(body);
    return rc;
}

int edo_spawn_when(edo_task **out, const edo_case *cases, size_t count, edo_when_fn fn, void *arg,
                   const edo_spawn_options *options) {
    return spawn_when(NULL, out, cases, count, fn, arg, options);
}

int edo_joinset_spawn_when(edo_joinset *set, edo_task **out, const edo_case *cases, size_t count,
                           edo_when_fn fn, void *arg, const edo_spawn_options *options) {
    return set ? spawn_when(set, out, cases, count, fn, arg, options) : -EINVAL;
}
