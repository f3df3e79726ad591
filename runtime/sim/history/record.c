/* Makes histories and records their events. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/history/history.h"
#include "runtime/util/alloc.h"

#define DEFAULT_WORK UINT64_C(100000000)
#define DEFAULT_MEMORY (UINT64_C(256) << 20)

static bool is_valid(edo_bytes bytes) {
    return (bytes.data || bytes.size == 0) && bytes.size <= EDO__MAX_ALLOCATION;
}

/* NULL data stays NULL and empty data does not become NULL, since models tell them apart. */
static bool copy_to_arena(edo_history *history, edo_bytes *bytes) {
    if (!bytes->data) return true;
    void *copy = edo__arena_take(&history->arena, bytes->size);
    if (copy) edo__bytes_put(copy, *bytes);
    bytes->data = copy;
    return copy != NULL;
}

int edo_history_new(edo_history **out, const edo_model *model, const edo_history_options *options) {
    edo_history_options given = options ? *options : (edo_history_options){0};
    if (!out || !model || !model->step || !model->equal != !model->hash ||
        !is_valid(model->initial) || !EDO__RESERVED_IS_ZERO(model) ||
        !EDO__RESERVED_IS_ZERO(&given) || (given.name && strlen(given.name) > EDO_MAX_NAME))
        return -EINVAL;
    edo_history *history = edo__alloc_uncounted(sizeof *history);
    if (!history) return -ENOMEM;
    *history =
        (edo_history){1, PTHREAD_MUTEX_INITIALIZER, *model,
                      .limits = {given.work_limit ? given.work_limit : DEFAULT_WORK,
                                 given.memory_limit ? given.memory_limit : DEFAULT_MEMORY, false}};
    if (given.name) stpcpy(history->name, given.name);
    if (!copy_to_arena(history, &history->model.initial)) {
        edo_history_unref(history);
        return -ENOMEM;
    }
    *out = history;
    return 0;
}

edo_history *edo_history_ref(edo_history *history) {
    if (history) edo__ref(&history->refs);
    return history;
}

void edo_history_unref(edo_history *history) {
    if (!history || !edo__unref(&history->refs)) return;
    edo__arena_free(&history->arena);
    edo__arena_free(&history->findings.arena);
    edo__free((void *)history->operations);
    edo__free(history);
}

static edo_duration time_of_event(edo_history *history) {
    history->untimed |= !edo__simulating;
    return edo__simulating ? edo__world.now - EDO_SIM_BOOT : 0;
}

static int64_t add(edo_history *history, uint32_t client, edo_call call) {
    if (history->count == history->capacity) {
        size_t larger = 2 * history->capacity + 256;
        void *grown = edo__realloc_uncounted((void *)history->operations, larger * sizeof(void *));
        if (!grown) return -ENOMEM;
        history->operations = (struct edo__recorded_op **)grown;
        history->capacity = larger;
    }
    struct edo__recorded_op *operation = edo__arena_take(&history->arena, sizeof *operation);
    if (!operation || !copy_to_arena(history, &call.key) || !copy_to_arena(history, &call.value) ||
        !copy_to_arena(history, &call.expected))
        return -ENOMEM;
    *operation =
        (struct edo__recorded_op){call, .client = client, .number = (int64_t)history->count,
                                  .begins = ++history->events, .begins_at = time_of_event(history)};
    if (edo__simulating) operation->node = edo__world.node->index;
    history->operations[history->count++] = operation;
    return operation->number;
}

int64_t edo_history_invoke(edo_history *history, uint32_t client, const edo_call *call) {
    if (!history || !call || !is_valid(call->key) || !is_valid(call->value) ||
        !is_valid(call->expected) || !EDO__RESERVED_IS_ZERO(call) ||
        (history->model.accepts && !history->model.accepts(call, history->model.arg)))
        return -EINVAL;
    edo__lock_mutex(&history->lock);
    int64_t number = add(history, client, *call);
    history->lost_event |= number < 0;
    pthread_mutex_unlock(&history->lock);
    return number;
}

static int end_locked(edo_history *history, int64_t number, enum edo__op_status status,
                      edo_reply reply) {
    if (number < 0 || (uint64_t)number >= history->count) return -EINVAL;
    struct edo__recorded_op *operation = history->operations[number];
    assert(operation->number == number);
    assert((operation->status == EDO__STILL_OPEN) == (operation->ends == 0));
    if (operation->status != EDO__STILL_OPEN) return -EALREADY;
    if (!copy_to_arena(history, &reply.value)) {
        history->lost_event = true;
        return -ENOMEM;
    }
    operation->reply = reply;
    operation->status = status;
    operation->ends = ++history->events;
    operation->ends_at = time_of_event(history);
    return 0;
}

static int end(edo_history *history, int64_t number, enum edo__op_status status, edo_reply reply) {
    if (!history) return -EINVAL;
    edo__lock_mutex(&history->lock);
    int rc = end_locked(history, number, status, reply);
    pthread_mutex_unlock(&history->lock);
    return rc;
}

int edo_history_reply(edo_history *history, int64_t operation, const edo_reply *reply) {
    if (!reply || (unsigned)reply->kind > EDO_REPLY_ERROR || !is_valid(reply->value) ||
        !EDO__RESERVED_IS_ZERO(reply))
        return -EINVAL;
    return end(history, operation, EDO__REPLIED, *reply);
}

int edo_history_unknown(edo_history *history, int64_t operation) {
    return end(history, operation, EDO__UNKNOWN, (edo_reply){0});
}

int edo_history_no_effect(edo_history *history, int64_t operation) {
    return end(history, operation, EDO__NO_EFFECT, (edo_reply){0});
}
