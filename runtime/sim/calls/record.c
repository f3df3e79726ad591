/* The records of handles, and the effects that are the same for every kind of handle. */
#include "runtime/sim/calls/record.h"

#include "runtime/sim/core/memory.h"

static struct {
    struct edo__table by_handle, messages;
    struct edo__list all;
} records;

void edo__records_begin(void) {
    records = (__typeof__(records)){0};
    edo__list_init(&records.all);
}

/* The rest goes with the run's memory. */
void edo__records_end(void) {
    EDO__LIST_EACH (record, &records.all) {
        EDO__LIST_EACH (message, &EDO__CONTAINER(record, struct edo__record, link)->messages)
            edo_task_unref(EDO__CONTAINER(message, struct edo__message, link)->task);
    }
}

/* ---- Messages ---- */

static uint64_t message_key(const struct edo__record *record, uint64_t number) {
    return edo__mix(edo__mix(0, (uintptr_t)record), number);
}

struct edo__message *edo__message_new(struct edo__record *record, uint64_t number) {
    struct edo__message *message = edo__sim_alloc(sizeof *message);
    *message = (struct edo__message){.record = record, .number = number};
    edo__table_add(&records.messages, &message->entry, message_key(record, number));
    edo__list_push(&record->messages, &message->link);
    return message;
}

struct edo__message *edo__message_find(const struct edo__record *record, uint64_t number) {
    EDO__TABLE_EACH (entry, &records.messages, message_key(record, number)) {
        struct edo__message *message = EDO__CONTAINER(entry, struct edo__message, entry);
        if (message->record == record && message->number == number) return message;
    }
    return NULL;
}

void edo__message_acquire(const struct edo__message *message) {
    if (!message) return;
    assert(!message->task || !message->clock);
    if (message->task)
        edo__race_check->acquire(message->task);
    else
        edo__race_check->acquire_snapshot(message->clock);
}

void edo__message_free(struct edo__message *message) {
    if (!message) return;
    edo__table_remove(&records.messages, &message->entry);
    edo__list_remove(&message->link);
    edo__race_check->drop_snapshot(message->clock);
    edo_task_unref(message->task);
    edo__sim_free(message);
}

void edo__messages_free(struct edo__record *record) {
    while (!edo__list_empty(&record->messages))
        edo__message_free(EDO__CONTAINER(record->messages.next, struct edo__message, link));
}

/* ---- A record's life ---- */

static uint64_t handle_key(const void *handle) {
    return edo__mix(0, (uintptr_t)handle);
}

struct edo__record *edo__record_find(const void *handle) {
    EDO__TABLE_EACH (entry, &records.by_handle, handle_key(handle)) {
        struct edo__record *record = EDO__CONTAINER(entry, struct edo__record, by_handle);
        if (record->handle == handle) return record;
    }
    return NULL;
}

/* Being in the table is one pin. */
static struct edo__record *add(const void *handle, size_t refs) {
    assert(handle);
    struct edo__record *record = edo__sim_new(sizeof *record);
    record->handle = handle;
    record->refs = refs;
    record->pins = 1;
    edo__list_init(&record->messages);
    edo__list_push(&records.all, &record->link);
    edo__table_add(&records.by_handle, &record->by_handle, handle_key(handle));
    return record;
}

struct edo__record *edo__record_pin(const void *handle) {
    struct edo__record *record = edo__record_find(handle);
    if (!record) record = add(handle, 0);
    assert(record->pins > 0);
    record->pins++;
    return record;
}

/* Only through a record's first held one can there be a long chain, as of tokens. */
/* NOLINTNEXTLINE(misc-no-recursion) */
void edo__record_unpin(struct edo__record *record) {
    while (record && --record->pins == 0) {
        assert(!record->handle);
        assert(record->refs == 0);
        for (size_t i = 1; i < EDO__COUNT(record->held); i++) edo__record_unpin(record->held[i]);
        edo__messages_free(record);
        edo__list_remove(&record->link);
        struct edo__record *held = record->held[0];
        edo__sim_free(record);
        record = held;
    }
}

static void unlist(struct edo__record *record) {
    assert(record->handle);
    edo__table_remove(&records.by_handle, &record->by_handle);
    record->handle = NULL;
    record->refs = 0;
    edo__record_unpin(record);
}

struct edo__record *edo__record_new(const void *handle) {
    struct edo__record *earlier = edo__record_find(handle);
    if (earlier) unlist(earlier);
    return add(handle, 1);
}

void edo__record_hold(struct edo__record *holder, struct edo__record *held) {
    assert(holder != held);
    assert(!holder->held[EDO__COUNT(holder->held) - 1]);
    size_t i = 0;
    while (holder->held[i]) i++;
    holder->held[i] = held;
    held->pins++;
    held->refs += held->refs > 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): as in edo__record_unpin() */
void edo__record_unref(struct edo__record *record, const struct edo__effect *effect) {
    assert(record->pins > 1 || !record->handle); /* the call or a holder keeps it */
    for (; record && record->refs > 0; record = record->held[0]) {
        if (--record->refs > 0) {
            edo__race_check->release(&record->names.unrefs);
            return;
        }
        edo__race_check->acquire(&record->names.unrefs);
        edo__effect_writes(effect, record->handle, 1);
        unlist(record);
        for (size_t i = 1; i < EDO__COUNT(record->held); i++) {
            if (record->held[i]) edo__record_unref(record->held[i], effect);
        }
    }
}

/* ---- Effects ---- */

const struct edo__effect_kind edo__uses = {0};

static void after_making(struct edo__effect *effect, int64_t result) {
    const void *const *out = effect->memory;
    if (result < 0 || !out) return;
    edo__effect_writes(effect, out, sizeof *out);
    edo__record_new(*out);
}

const struct edo__effect_kind edo__makes = {.no_handle = true, .after = after_making};

static void after_holding(struct edo__effect *effect, int64_t result) {
    const void *const *out = effect->memory;
    if (result >= 0) edo__record_hold(edo__record_find(*out), effect->record);
}

const struct edo__effect_kind edo__holds = {.after = after_holding};

/* A codec may use its transport after the program has dropped both streams. */
static void after_layering(struct edo__effect *effect, int64_t result) {
    if (result < 0) return;
    effect->record->refs = 0;
    after_holding(effect, result);
}

const struct edo__effect_kind edo__layers = {.after = after_layering};

static void before_ref(struct edo__effect *effect) {
    effect->record->refs += effect->record->refs > 0;
}

const struct edo__effect_kind edo__refs_handle = {.before = before_ref};

/* Before the call, since that may run destructors. */
static void before_unref(struct edo__effect *effect) {
    edo__record_unref(effect->record, effect);
}

const struct edo__effect_kind edo__unrefs_handle = {.before = before_unref};

static void release_close(struct edo__effect *effect) {
    if (!effect->record->closed) edo__race_check->release(&effect->record->names.close);
}

const struct edo__effect_kind edo__may_close = {.before = release_close};

/* Only the first close has anything to tell. */
static void before_close(struct edo__effect *effect) {
    release_close(effect);
    effect->record->closed = true;
}

const struct edo__effect_kind edo__closes = {.before = before_close};

void edo__acquire_close(const struct edo__record *record) {
    for (; record; record = record->closed ? NULL : record->held[0])
        edo__race_check->acquire(&record->names.close);
}

static void acquire_close_if_true(struct edo__effect *effect, int64_t result) {
    if (result > 0) edo__acquire_close(effect->record);
}

const struct edo__effect_kind edo__sees_closed = {.after = acquire_close_if_true};

static void acquire_close_if_done(struct edo__effect *effect, int64_t result) {
    if (result == 0) edo__acquire_close(effect->record);
}

const struct edo__effect_kind edo__awaits_close = {.after = acquire_close_if_done};

static void release(struct edo__effect *effect) {
    edo__race_check->release(&effect->record->names.own);
}

const struct edo__effect_kind edo__releases = {.before = release};
