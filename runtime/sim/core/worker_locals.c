/* Makes, swaps and discards the workers' sets of thread-locals. */
#include "runtime/sim/core/worker_locals.h"

#include "runtime/sim/core/leaks.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/spans.h"
#include "runtime/sim/core/tls_blocks.h"

#include <netdb.h>

/* It is void once the key has been deleted, since a new one may get the same number. */
struct edo__key_value {
    void *value;
    unsigned serial;
};

static struct sets {
    struct edo__spans spans;
    int *error, *host_error;         /* the thread's */
    struct edo__worker_locals *home; /* of the test's first worker */
    struct edo__worker_locals at_start;
    struct image {
        const char *bytes;
        size_t size;
    } * images; /* one for each span */
    size_t image_capacity;

    unsigned key_changes; /* that the two lists reflect */
    struct known_key {
        struct edo__key key;
        enum edo__key_kind kind;
    } * known; /* by key */
    pthread_key_t *swapped;
    size_t known_capacity, swapped_count, swapped_capacity;
} sets;

struct edo__worker_locals *edo__loaded_locals;

/* ---- Keys ---- */

static void add_key(const struct edo__key *key) {
    EDO__MAKE_ROOM(sets.known, sets.known_capacity, key->key);
    struct known_key *known = &sets.known[key->key];
    if (known->key.serial != key->serial) *known = (struct known_key){*key, edo__key_kind_of(key)};
    if (known->kind == EDO__KEY_SHARED) return;
    EDO__MAKE_ROOM(sets.swapped, sets.swapped_capacity, sets.swapped_count);
    sets.swapped[sets.swapped_count++] = key->key;
}

/* Relaxed: a key that another real thread has just made has no value on this one. */
static inline void follow_keys(void) {
    unsigned changes = atomic_load_explicit(&edo__key_changes, memory_order_relaxed);
    if (EDO__LIKELY(changes == sets.key_changes)) return;
    sets.key_changes = changes;
    sets.swapped_count = 0;
    edo__keys_each(add_key);
}

static void *value_in(const struct edo__worker_locals *locals, pthread_key_t key) {
    bool valid =
        key < locals->value_capacity && locals->values[key].serial == sets.known[key].key.serial;
    return valid ? locals->values[key].value : NULL;
}

static void keep_value(struct edo__worker_locals *locals, pthread_key_t key, void *value) {
    if (!value && key >= locals->value_capacity) return;
    EDO__MAKE_ROOM(locals->values, locals->value_capacity, key);
    locals->values[key] = (struct edo__key_value){value, sets.known[key].key.serial};
}

bool edo__worker_locals_need_destructors(const struct edo__worker_locals *locals) {
    assert(locals != edo__loaded_locals);
    follow_keys();
    for (size_t i = 0; i < sets.swapped_count; i++) {
        pthread_key_t key = sets.swapped[i];
        if (sets.known[key].key.destructor && value_in(locals, key)) return true;
    }
    return false;
}

void edo__worker_locals_destroy_values(void) {
    follow_keys();
    struct edo__key_set shared = {0};
    for (size_t key = 0; key < EDO__MIN(sets.known_capacity, PTHREAD_KEYS_MAX); key++)
        shared.has[key] = sets.known[key].key.serial && sets.known[key].kind == EDO__KEY_SHARED;
    edo__keys_destroy_values(&shared);
}

/* ---- Swapping ---- */

static inline void store(struct edo__worker_locals *locals) {
    locals->error = *sets.error;
    locals->host_error = *sets.host_error;
    locals->locale = uselocale((locale_t)0);
    edo__spans_store(&sets.spans, locals->copy);
    locals->variables.stored = locals->copy;
    follow_keys();
    for (size_t i = 0; i < sets.swapped_count; i++)
        keep_value(locals, sets.swapped[i], pthread_getspecific(sets.swapped[i]));
}

void edo__worker_locals_swap(struct edo__worker_locals *locals) {
    struct edo__worker_locals *leaving = edo__loaded_locals;
    assert(!leaving->variables.stored);
    assert(locals->variables.stored);
    store(leaving);
    for (size_t i = 0; i < sets.swapped_count; i++) {
        void *value = value_in(locals, sets.swapped[i]);
        if (value != value_in(leaving, sets.swapped[i]))
            pthread_setspecific(sets.swapped[i], value);
    }
    struct edo__run_locals carried = edo__run_locals_get();
    edo__spans_load(&sets.spans, locals->copy);
    edo__run_locals_set(carried);
    locals->variables.stored = NULL;
    if (EDO__UNLIKELY(locals->locale != leaving->locale)) uselocale(locals->locale);
    *sets.host_error = locals->host_error;
    *sets.error = locals->error;
    edo__worker_number = locals->number;
    edo__loaded_locals = locals;
}

/* ---- Making and discarding ---- */

static void start_as_new_thread(struct edo__worker_locals *locals) {
    locals->locale = LC_GLOBAL_LOCALE;
    for (size_t i = 0; i < sets.spans.count; i++)
        memcpy(locals->copy + sets.spans.all[i].offset, sets.images[i].bytes, sets.images[i].size);
}

static void start_as_the_run_did(struct edo__worker_locals *locals) {
    locals->locale = sets.at_start.locale;
    memcpy(locals->copy, sets.at_start.copy, sets.spans.size);
    follow_keys();
    for (size_t i = 0; i < sets.swapped_count; i++) {
        pthread_key_t key = sets.swapped[i];
        if (sets.known[key].kind == EDO__KEY_INHERITED)
            keep_value(locals, key, value_in(&sets.at_start, key));
    }
}

EDO__OUTLINED struct edo__worker_locals *make(edo_node *node, unsigned number) {
    struct edo__worker_locals *locals = edo__sim_new(sizeof *locals);
    locals->copy = edo__spans_new_copy(&sets.spans, &locals->block);
    locals->variables = (struct edo__thread_copy){sets.spans.all, locals->copy};
    locals->number = number;
    (number == 0 ? start_as_the_run_did : start_as_new_thread)(locals);
    EDO__MAKE_ROOM(node->thread_locals.all, node->thread_locals.capacity, number);
    return node->thread_locals.all[number] = locals;
}

static struct edo__worker_locals *numbered(edo_node *node, unsigned number) {
    const struct edo__locals_by_worker *own = &node->thread_locals;
    return number < own->capacity && own->all[number] ? own->all[number] : make(node, number);
}

struct edo__worker_locals *edo__worker_locals_first(edo_node *node) {
    return numbered(node, 0);
}

/* What the values point to is no leak: the threads of a process that ends need not free it. */
static void discard(struct edo__worker_locals *locals) {
    if (locals == edo__loaded_locals) edo__worker_locals_swap(sets.home);
    edo__leaks_ignore_all(locals->copy, sets.spans.size);
    edo__leaks_ignore_all(locals->values, locals->value_capacity * sizeof *locals->values);
    edo__leaks_ignore(locals->locale);
    edo__sim_free(locals->values);
    edo__sim_free(locals->block);
    edo__sim_free(locals);
}

void edo__worker_locals_reset(edo_node *node) {
    assert(edo__list_empty(&node->domain.tasks));
    struct edo__locals_by_worker *own = &node->thread_locals;
    for (size_t i = 0; i < own->capacity; i++) {
        if (own->all[i] && own->all[i] != sets.home) discard(EDO_STEAL(own->all[i]));
    }
    own->pool_threads = 0;
    own->idle = NULL;
}

static void add_range(char *start, size_t size, const char *image, size_t image_size) {
    assert(size > 0);
    assert(image_size <= size);
    EDO__MAKE_ROOM(sets.images, sets.image_capacity, sets.spans.count);
    sets.images[sets.spans.count] = (struct image){image, image_size};
    edo__spans_add(&sets.spans, start, size);
}

void edo__worker_locals_begin(edo_node *test) {
    sets = (struct sets){.error = &errno, .host_error = &h_errno};
    edo__find_tls_ranges(add_range);
    edo__moves_begin(&sets.spans);
    sets.at_start.copy = edo__spans_new_copy(&sets.spans, NULL);
    store(&sets.at_start);
    edo__loaded_locals = sets.home = make(test, 0);
    sets.home->variables.stored = NULL;
}

void edo__worker_locals_end(void) {
    edo__moves_end();
    edo__worker_locals_load(sets.home);
    edo_node *node = NULL;
    for (size_t i = 0; (node = edo_sim_node_at(i)); i++) edo__worker_locals_reset(node);
}

/* ---- A task's set ---- */

static struct edo__worker_locals *take_pool_thread(edo_node *node) {
    struct edo__locals_by_worker *own = &node->thread_locals;
    struct edo__worker_locals *idle = own->idle;
    if (!idle) return make(node, node->workers.count + own->pool_threads++);
    own->idle = idle->next_idle;
    return idle;
}

static bool needs_pool_thread(const struct edo__sim_task *sim_task) {
    return sim_task->worker == &sim_task->node->workers.pool && !sim_task->node->is_workload &&
           !sim_task->thread && sim_task->domain_member.task->blocking;
}

void edo__worker_locals_release(struct edo__sim_task *sim_task) {
    edo_node *node = sim_task->node;
    if (EDO_STEAL(sim_task->locals_from) != &node->workers.pool) return;
    struct edo__worker_locals *locals = edo__worker_locals_of(sim_task);
    if (locals->number < node->workers.count) return;
    locals->next_idle = node->thread_locals.idle;
    node->thread_locals.idle = locals;
}

/* A signal's handler is on the pool too, and interrupts the first worker. */
void edo__worker_locals_choose(struct edo__sim_task *sim_task) {
    edo_node *node = sim_task->node;
    assert(sim_task->worker != &node->workers.any);
    edo__worker_locals_release(sim_task);
    sim_task->locals_from = sim_task->worker;
    bool on_pool = sim_task->worker == &node->workers.pool;
    struct edo__worker_locals *locals =
        needs_pool_thread(sim_task)
            ? take_pool_thread(node)
            : numbered(node, on_pool ? 0 : (unsigned)(sim_task->worker - node->workers.all));
    sim_task->domain_member.thread = &locals->variables;
}

void edo__worker_locals_borrow(struct edo__worker_locals *locals) {
    struct edo__sim_task *sim_task = edo__world.sim_task;
    assert(sim_task->worker != &sim_task->node->workers.pool);
    sim_task->domain_member.thread = &locals->variables;
    edo__worker_locals_load(locals);
}

bool edo__is_worker_local(const void *address) {
    return edo__loaded_locals != sets.home && edo__span_at(sets.spans.all, address);
}
