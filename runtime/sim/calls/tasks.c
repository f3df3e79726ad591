/* The wrappers of tasks, JoinSets and sleeps.
 *
 * The race check itself orders a task after its spawn, and releases the task and its JoinSet when
 * it ends. */
#include "runtime/sim/calls/calls.h"
#include "runtime/sim/calls/record.h"
#include "runtime/sim/core/node.h"
#include "runtime/task/joinset.h"

#include <edo/sim/node.h>

/* ---- Aborts ---- */

/* A node's state is a reference to its main task, whose end aborts the others. */
static edo_task **main_of(const edo_node *node) {
    return edo__node_state(node, &edo__calls_subsystem);
}

void edo__note_caller(const struct edo__sim_task *sim_task) {
    edo_task *task = sim_task->domain_member.task;
    edo_task **main = main_of(sim_task->node);
    if (task->id == sim_task->node->main_id && !*main) *main = edo_task_ref(task);
}

static void forget_main(edo_node *node) {
    edo_task_unref(EDO_STEAL(*main_of(node)));
}

static void run_ends(void) {
    for (size_t i = 0; i < edo__node_count(); i++) forget_main(edo_sim_node_at(i));
    edo__records_end();
}

struct edo__subsystem edo__calls_subsystem = {
    .state_size = sizeof(edo_task *),
    .run_begins = edo__records_begin,
    .run_ends = run_ends,
    .node_boots = forget_main,
};

static bool is_aborted(const edo_task *task) {
    return atomic_load_explicit(&task->state, memory_order_relaxed) & EDO__ABORTED;
}

/* Only the first abort does anything. */
static void release_abort(const edo_task *task) {
    if (!task->in_domain || is_aborted(task)) return;
    struct edo__sim_task *sim_task = edo__sim_task_of(task);
    sim_task->abort_name = &sim_task->abort_name;
    edo__race_check->release(sim_task->abort_name);
    for (const struct edo__effects *call = sim_task->effects; call; call = call->outer) {
        if (call->list->kind && call->list->kind->abort) call->list->kind->abort(call->list);
    }
}

void edo__acquire_abort(void) {
    const struct edo__sim_task *sim_task = edo__world.sim_task;
    if (!sim_task || !is_aborted(sim_task->domain_member.task)) return;
    if (sim_task->abort_name) edo__race_check->acquire(sim_task->abort_name);
    const edo_task *main = *main_of(sim_task->node);
    if (sim_task->abort_name != &sim_task->abort_name && sim_task->node->domain.ending && main)
        edo__race_check->acquire(main);
}

static void before_abort(struct edo__effect *effect) {
    release_abort(effect->handle);
}

static void acquire_abort_if_true(struct edo__effect *effect, int64_t result) {
    if (result) edo__acquire_abort();
}

static const struct edo__effect_kind aborts = {.before = before_abort};
static const struct edo__effect_kind sees_abort = {.no_handle = true,
                                                   .after = acquire_abort_if_true};

/* ---- Spawns and joins ---- */

static void read_spawn_options(struct edo__effect *effect) {
    const edo_spawn_options *options = effect->memory;
    if (!options) return;
    edo__effect_reads(effect, options, sizeof *options);
    if (options->name)
        edo__effect_reads(effect, options->name, strnlen(options->name, EDO_MAX_NAME));
}

static const struct edo__effect_kind reads_spawn_options = {.no_handle = true,
                                                            .before = read_spawn_options};

#define SPAWNS(out, arg, options)                           \
    MAKES(out), ON_MEMORY(reads_spawn_options, options, 0), \
        READS(arg, (options) && (options)->arg_size <= EDO_MAX_ARG_SIZE ? (options)->arg_size : 0)

static void acquire_task_if_done(struct edo__effect *effect, int64_t result) {
    if (result == 0) edo__race_check->acquire(effect->handle);
}

/* For a call whose result does not say. */
static void acquire_task_if_finished(struct edo__effect *effect, int64_t result) {
    if (edo_task_finished(effect->handle)) edo__race_check->acquire(effect->handle);
}

static const struct edo__effect_kind joins = {.after = acquire_task_if_done};
static const struct edo__effect_kind sees_finished = {.after = acquire_task_if_finished};

/* A task's own handle is good while it runs, whatever the program's references do. */
static void after_lending(struct edo__effect *effect, int64_t result) {
    const edo_task *task = edo_task_current();
    if (!task) return;
    struct edo__record *record = edo__record_find(task);
    if (record)
        record->refs = 0;
    else
        edo__race_check->fresh(task, 1);
}

static const struct edo__effect_kind lends_self = {.no_handle = true, .after = after_lending};

/* ---- JoinSets ----
 *
 * A set has a message for each member, which keeps the task, and so its name, until it is taken. */

static void after_adding(struct edo__effect *effect, int64_t result) {
    if (result < 0) return;
    edo_task *task = edo__joinset_newest(effect->handle);
    assert(!edo__task_started(task)); /* no task runs between the spawn and this */
    edo__message_new(effect->record, task->id)->task = edo_task_ref(task);
}

static void acquire_set(const struct edo__effect *effect) {
    edo__race_check->acquire(effect->handle);
}

static void after_taking(struct edo__effect *effect, int64_t result) {
    const edo_joined *joined = effect->memory;
    if (result == -ECHILD) acquire_set(effect);
    if (result != 0) return;
    struct edo__message *member = edo__message_find(effect->record, joined->id);
    edo__message_acquire(member);
    edo__message_free(member);
    if (joined != &effect->joined) edo__effect_writes(effect, joined, sizeof *joined);
}

/* The effect has to learn which member was taken, also if the program does not ask. */
static void lend_joined(struct edo__effect *effect, struct edo__waiter *waiter) {
    if (!waiter->item) effect->memory = waiter->item = &effect->joined;
}

static void acquire_set_if_empty(struct edo__effect *effect, int64_t result) {
    if (result == 0) acquire_set(effect);
}

static void before_abort_all(struct edo__effect *effect) {
    edo__joinset_each_running(effect->handle, release_abort);
}

static void before_detach_all(struct edo__effect *effect) {
    edo__messages_free(effect->record);
}

/* The members may use the set until they have ended, so it is freed only after the wait. */
static void before_set_unref(struct edo__effect *effect) {
    effect->number = edo__joinset_has_one_ref(effect->handle);
    if (!effect->number) {
        edo__record_unref(effect->record, effect);
        return;
    }
    edo__race_check->acquire(&effect->record->names.unrefs);
    before_abort_all(effect);
}

static void after_set_unref(struct edo__effect *effect, int64_t result) {
    if (!effect->number) return;
    acquire_set(effect);
    edo__record_unref(effect->record, effect);
}

static const struct edo__effect_kind adds_member = {.after = after_adding};
static const struct edo__effect_kind takes_member = {.after = after_taking,
                                                     .from_waiter = lend_joined};
static const struct edo__effect_kind counts_members = {.after = acquire_set_if_empty};
static const struct edo__effect_kind aborts_members = {.before = before_abort_all};
static const struct edo__effect_kind detaches_members = {.before = before_detach_all};
static const struct edo__effect_kind unrefs_set = {.before = before_set_unref,
                                                   .after = after_set_unref};

#define NEXT(name)                                                                    \
    WRAPPER(int, name, (edo_joinset * set, edo_joined * out)) {                       \
        EDO__PROGRAM_CALL("edo_" #name);                                              \
        if (!edo__tracks_effects()) return edo_##name(set, out);                      \
        BEGIN_EFFECTS(name, EDO__EFFECT(takes_member, .handle = set, .memory = out)); \
        if (!out) edo__list->memory = out = &edo__list->joined;                       \
        int result = edo_##name(set, out);                                            \
        edo__after_effects(&edo__effects, result);                                    \
        return result;                                                                \
    }

/* ---- Where the program's code and edo's change places ---- */

int edo__wrap_own_code(edo_fn fn, void *arg) {
    EDO__PROGRAM_CALL("a task of edo's");
    return fn(arg);
}

struct in_place {
    edo_fn fn;
    void *arg;
    struct edo__program_call *call;
};

/* The function is the program's own work, and its calls are not nested ones. */
static int edo__wrap_in_place(void *arg) {
    const struct in_place *in_place = arg;
    edo__call_ends(in_place->call);
    int result = in_place->fn(in_place->arg);
    edo__call_begins(in_place->call);
    return result;
}

WRAPPER(int, block_in_place, (edo_fn fn, void *arg)) {
    EDO__PROGRAM_CALL("edo_block_in_place");
    return edo_block_in_place(fn ? edo__wrap_in_place : NULL,
                              &(struct in_place){fn, arg, &edo__call});
}

/* clang-format off */
CALL(int, spawn, (edo_task **out, edo_fn fn, void *arg, const edo_spawn_options *options),
     (out, fn, arg, options), SPAWNS(out, arg, options))
CALL(int, spawn_when,
     (edo_task **out, const edo_case *cases, size_t count, edo_when_fn fn, void *arg,
      const edo_spawn_options *options),
     (out, cases, count, fn, arg, options), SPAWNS(out, arg, options), READS_CASES(cases, count))
CALL(int, spawn_blocking, (edo_task **out, edo_fn fn, void *arg), (out, fn, arg), MAKES(out))
CALL(int, runtime_spawn,
     (edo_runtime *runtime, edo_task **out, edo_fn fn, void *arg, const edo_spawn_options *options),
     (runtime, out, fn, arg, options), SPAWNS(out, arg, options))
CALL(int, runtime_spawn_blocking, (edo_runtime *runtime, edo_task **out, edo_fn fn, void *arg),
     (runtime, out, fn, arg), MAKES(out))
CALL(int, join, (edo_task *task, int *result), (task, result), ON(joins, task), OUT(result))
CASE(on_finished, (edo_task *task), (task), joins)
CALL(int, yield, (void), (), NO_EFFECT)
CALL(int, yield_if_due, (void), (), NO_EFFECT)
RELEASE(abort, task, ON(aborts, handle))
CALL(int, abort_and_join, (edo_task *task), (task), ON(sees_finished, task), ON(aborts, task))
CALL(bool, task_finished, (const edo_task *task), (task), ON(sees_finished, task))
CALL(bool, cancelled, (void), (), ON_MEMORY(sees_abort, NULL, 0))
QUIET(edo_task *, task_current, (void), (), ON_MEMORY(lends_self, NULL, 0))
REF_AND_UNREF(task)

CALL(int, sleep, (edo_duration duration), (duration), NO_EFFECT)
CALL(int, sleep_until, (edo_instant at), (at), NO_EFFECT)

QUIET(int, joinset_new, (edo_joinset **out), (out), MAKES(out))
CALL(int, joinset_spawn,
     (edo_joinset *set, edo_task **out, edo_fn fn, void *arg, const edo_spawn_options *options),
     (set, out, fn, arg, options), ON(adds_member, set), SPAWNS(out, arg, options))
CALL(int, joinset_spawn_when,
     (edo_joinset *set, edo_task **out, const edo_case *cases, size_t count, edo_when_fn fn,
      void *arg, const edo_spawn_options *options),
     (set, out, cases, count, fn, arg, options),
     ON(adds_member, set), SPAWNS(out, arg, options), READS_CASES(cases, count))
CALL(int, joinset_spawn_blocking, (edo_joinset *set, edo_task **out, edo_fn fn, void *arg),
     (set, out, fn, arg), ON(adds_member, set), MAKES(out))
NEXT(joinset_next)
NEXT(joinset_try_next)
CASE(on_joined, (edo_joinset *set, edo_joined *out), (set, out), takes_member)
CALL(size_t, joinset_size, (const edo_joinset *set), (set), ON(counts_members, set))
RELEASE(joinset_abort_all, joinset, ON(aborts_members, handle))
RELEASE(joinset_detach_all, joinset, ON(detaches_members, handle))
REF(joinset)
RELEASE(joinset_unref, joinset, ON(unrefs_set, handle))

CALL(int, sim_node_start, (edo_node **out, const edo_node_options *options), (out, options),
     OUT(out), IN(options))
CALL(int, sim_node_wait, (edo_node *node, int *result), (node, result), OUT(result))
CALL(int, sim_spawn_on,
     (edo_node *node, edo_task **out, edo_fn fn, void *arg, const edo_spawn_options *options),
     (node, out, fn, arg, options), SPAWNS(out, arg, options))
VOID_CALL(sim_restart, (edo_node *node), (node), NO_EFFECT)
CALL(int, sim_signal, (edo_node *node, int number), (node, number), NO_EFFECT)
/* clang-format on */
