/* The hooks for thread-specific keys. glibc keeps the keys; these record each one's destructor and
 * owner. */
#include "libc-hooks/hook.h"

#include "libc-hooks/sync.h"
#include "libc-hooks/threads.h"

typedef void (*key_destructor)(void *value);

/* Also of keys that were made before the run, on any thread. */
static struct key {
    _Atomic(key_destructor) destructor;
    _Atomic(const void *) variable, caller, boot;
    atomic_uint serial;
} keys[PTHREAD_KEYS_MAX];
static atomic_uint key_limit; /* one more than the highest key so far */
atomic_uint edo__key_changes;

/* A key is per node if its variable, its creator or its destructor is. No one of them is enough: a
 * tail call hides the creator, and the variable may be on the heap. */
static bool is_per_node_key(const struct key *key, bool (*is_per_node)(const void *address)) {
    return key->variable && (is_per_node(key->variable) || is_per_node(key->caller) ||
                             is_per_node((const void *)key->destructor));
}

static int record_key(const pthread_key_t *variable, key_destructor destructor,
                      const void *caller) {
    assert(*variable < PTHREAD_KEYS_MAX);
    struct key *key = &keys[*variable];
    key->destructor = destructor;
    key->variable = variable;
    key->caller = caller;
    for (unsigned seen = key_limit; seen <= *variable;)
        atomic_compare_exchange_weak(&key_limit, &seen, *variable + 1);
    key->serial = ++edo__key_changes;
    if (edo__hooks && is_per_node_key(key, edo__hooks->threads->is_per_node))
        key->boot = edo__hooks->threads->boot();
    return 0;
}

HOOK(WEAK, int, pthread_key_create, pthread_key_t *key, key_destructor destructor) {
    int error = REAL(pthread_key_create)(key, destructor);
    return error ? error : record_key(key, destructor, __builtin_return_address(0));
}

HOOK_ALIAS(WEAK, __pthread_key_create, pthread_key_create);

HOOK(WEAK, int, tss_create, tss_t *key, key_destructor destructor) {
    int result = REAL(tss_create)(key, destructor);
    if (result == thrd_success) record_key(key, destructor, __builtin_return_address(0));
    return result;
}

HOOK(WEAK, int, pthread_key_delete, pthread_key_t key) {
    if (key < PTHREAD_KEYS_MAX) {
        keys[key].destructor = NULL;
        keys[key].variable = NULL;
        keys[key].boot = NULL;
        keys[key].serial = 0;
        edo__key_changes++;
    }
    return REAL(pthread_key_delete)(key);
}

HOOK(WEAK, void, tss_delete, tss_t key) {
    edo__hook_pthread_key_delete(key);
}

void edo__keys_delete_of(const void *boot) {
    assert(boot != NULL); /* which would match every key that all nodes share */
    for (pthread_key_t key = 0; key < key_limit; key++) {
        if (keys[key].boot == boot) edo__hook_pthread_key_delete(key);
    }
}

void edo__keys_each(void (*found)(const struct edo__key *key)) {
    for (pthread_key_t key = 0; key < key_limit; key++) {
        struct edo__key each = {key, keys[key].serial, keys[key].variable,
                                (const void *)keys[key].destructor};
        if (each.serial) found(&each);
    }
}

/* ---- Values ---- */

static void *value_to_destroy(pthread_key_t key) {
    return keys[key].destructor ? pthread_getspecific(key) : NULL;
}

void edo__keys_in_use(struct edo__key_set *out) {
    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++)
        out->has[key] = value_to_destroy(key) != NULL;
}

static bool clear_values(const struct edo__key_set *except, bool destroys) {
    bool found = false;
    for (pthread_key_t key = 0; key < key_limit; key++) {
        void *value = except->has[key] ? NULL : value_to_destroy(key);
        if (!value) continue;
        found = true;
        pthread_setspecific(key, NULL);
        if (destroys) atomic_load (&keys[key].destructor)(value);
    }
    return found;
}

/* A destructor may set values again. */
void edo__keys_destroy_values(const struct edo__key_set *except) {
    for (int round = 0; round < PTHREAD_DESTRUCTOR_ITERATIONS && clear_values(except, true);)
        round++;
}

void edo__keys_drop_values(const struct edo__key_set *except) {
    clear_values(except, false);
}

HOOK_FILE(keys, pthread_key_create);
