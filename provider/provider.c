/* Hands the tables to the program's wrappers, and lets those stack.
 *
 * A table has one context, but each wrapper has its own. So between two wrappers the tables are
 * bound: every entry that a wrapper has set is saved together with the context that it left, and
 * replaced by a forwarder that calls the saved pair. A table's context then points to those
 * bindings. The next wrapper's copy of the table is thus complete in itself. The forwarders that it
 * leaves in place keep their pairs when the tables are bound again.
 *
 * A backend's entries ignore their context and need no forwarder. Nor is anything bound unless the
 * program calls edo_providers_wrap(). */
#include "provider/provider.h"

#include "provider/backend.h"

#include <assert.h>
#include <string.h>

typedef void (*entry_fn)(void);

/* The tables as an array of words. Each is a size, a context, and then nothing but entries. */
#define SLOT(member) (offsetof(struct edo__providers, member) / sizeof(entry_fn))
enum {
    SLOTS = sizeof(struct edo__providers) / sizeof(entry_fn),
    TABLES = 5,
    CONTEXT = 1,
    FIRST_ENTRY = 2,
};
static const size_t table_starts[TABLES + 1] = {SLOT(time),    SLOT(task),    SLOT(random),
                                                SLOT(network), SLOT(storage), SLOTS};

struct edo__bindings {
    struct edo__bindings *older; /* which earlier wrappers' copies still use */
    struct binding {
        entry_fn entry;
        void *context;
    } slots[SLOTS];
};

/* ---- Forwarders ---- */

/* X(table, entry, result type, number of parameters after the context, their types) */
#define EACH_ENTRY(X)                                                                     \
    X(time, now, edo_instant, 0)                                                          \
    X(time, wall_clock, int64_t, 0)                                                       \
    X(time, arm, void, 1, edo_timer *)                                                    \
    X(time, disarm, void, 1, edo_timer *)                                                 \
    X(task, start, int, 1, edo_task *)                                                    \
    X(task, park, void, 1, edo_task *)                                                    \
    X(task, wake, void, 1, edo_task *)                                                    \
    X(task, yield, void, 1, edo_task *)                                                   \
    X(random, draw, uint64_t, 2, const char *, uint64_t)                                  \
    X(random, fill, void, 2, void *, size_t)                                              \
    X(network, open, int, 2, int, int)                                                    \
    X(network, set_option, int, 5, int, int, int, const void *, socklen_t)                \
    X(network, bind, int, 3, int, const struct sockaddr *, socklen_t)                     \
    X(network, listen, int, 2, int, int)                                                  \
    X(network, local_address, int, 3, int, struct sockaddr *, socklen_t *)                \
    X(network, shutdown, int, 2, int, int)                                                \
    X(network, close, void, 1, int)                                                       \
    X(network, try_accept, int, 1, int)                                                   \
    X(network, try_read, ssize_t, 3, int, void *, size_t)                                 \
    X(network, try_write, ssize_t, 3, int, const void *, size_t)                          \
    X(network, try_poll, int, 2, int, short)                                              \
    X(network, resolve, ssize_t, 4, edo_op *, const char *, edo_ip_address *, size_t)     \
    X(network, connect, ssize_t, 4, edo_op *, int, const struct sockaddr *, socklen_t)    \
    X(network, accept, ssize_t, 2, edo_op *, int)                                         \
    X(network, read, ssize_t, 4, edo_op *, int, void *, size_t)                           \
    X(network, write, ssize_t, 4, edo_op *, int, const void *, size_t)                    \
    X(network, poll, ssize_t, 3, edo_op *, int, short)                                    \
    X(network, cancel, void, 1, edo_op *)                                                 \
    X(network, get_option, int, 5, int, int, int, void *, socklen_t *)                    \
    X(network, peer_address, int, 3, int, struct sockaddr *, socklen_t *)                 \
    X(network, pair, int, 1, int *)                                                       \
    X(network, pipe, int, 1, int *)                                                       \
    X(network, try_connect, int, 3, int, const struct sockaddr *, socklen_t)              \
    X(network, try_receive_message, ssize_t, 3, int, struct msghdr *, int)                \
    X(network, try_send_message, ssize_t, 2, int, const struct msghdr *)                  \
    X(network, receive_message, ssize_t, 4, edo_op *, int, struct msghdr *, int)          \
    X(network, send_message, ssize_t, 3, edo_op *, int, const struct msghdr *)            \
    X(network, identify, int, 2, int, edo_descriptor_kind *)                              \
    X(network, adopt, void, 2, int, edo_descriptor_kind)                                  \
    X(network, adopt_duplicate, int, 2, int, edo_descriptor_kind)                         \
    X(network, lend, int, 1, int)                                                         \
    X(network, watch, int, 1, int)                                                        \
    X(network, unwatch, void, 1, int)                                                     \
    X(network, try_receive_messages, int, 4, int, struct mmsghdr *, unsigned, int)        \
    X(network, try_send_messages, int, 3, int, struct mmsghdr *, unsigned)                \
    X(network, datagram_pair, int, 1, int *)                                              \
    X(storage, open, ssize_t, 4, edo_op *, const char *, int, mode_t)                     \
    X(storage, read, ssize_t, 5, edo_op *, int, void *, size_t, uint64_t)                 \
    X(storage, write, ssize_t, 5, edo_op *, int, const void *, size_t, uint64_t)          \
    X(storage, sync, ssize_t, 3, edo_op *, int, bool)                                     \
    X(storage, length, ssize_t, 2, edo_op *, int)                                         \
    X(storage, truncate, ssize_t, 3, edo_op *, int, uint64_t)                             \
    X(storage, close, ssize_t, 2, edo_op *, int)                                          \
    X(storage, drop, void, 1, int)                                                        \
    X(storage, rename, ssize_t, 3, edo_op *, const char *, const char *)                  \
    X(storage, remove, ssize_t, 2, edo_op *, const char *)                                \
    X(storage, mkdir, ssize_t, 3, edo_op *, const char *, mode_t)                         \
    X(storage, readv, ssize_t, 5, edo_op *, int, const struct iovec *, size_t, uint64_t)  \
    X(storage, writev, ssize_t, 5, edo_op *, int, const struct iovec *, size_t, uint64_t) \
    X(storage, allocate, ssize_t, 4, edo_op *, int, uint64_t, uint64_t)                   \
    X(storage, stat, ssize_t, 4, edo_op *, const char *, bool, edo_stat *)                \
    X(storage, fstat, ssize_t, 3, edo_op *, int, edo_stat *)                              \
    X(storage, chmod, ssize_t, 3, edo_op *, int, mode_t)                                  \
    X(storage, chown, ssize_t, 4, edo_op *, int, uid_t, gid_t)                            \
    X(storage, try_lock, ssize_t, 3, edo_op *, int, bool)                                 \
    X(storage, unlock, int, 1, int)                                                       \
    X(storage, list, ssize_t, 4, edo_op *, int, void *, size_t)                           \
    X(storage, rmdir, ssize_t, 2, edo_op *, const char *)                                 \
    X(storage, link, ssize_t, 3, edo_op *, const char *, const char *)                    \
    X(storage, symlink, ssize_t, 3, edo_op *, const char *, const char *)                 \
    X(storage, readlink, ssize_t, 4, edo_op *, const char *, char *, size_t)              \
    X(storage, chmod_path, ssize_t, 3, edo_op *, const char *, mode_t)                    \
    X(storage, send, ssize_t, 5, edo_op *, int, int, size_t, uint64_t)

#define PARAMETERS_0()
#define PARAMETERS_1(A) , A a
#define PARAMETERS_2(A, B) , A a, B b
#define PARAMETERS_3(A, B, C) , A a, B b, C c
#define PARAMETERS_4(A, B, C, D) , A a, B b, C c, D d
#define PARAMETERS_5(A, B, C, D, E) , A a, B b, C c, D d, E e

#define DEFINE_FORWARDER(table, name, type, count, ...)                                          \
    static type forward_##table##_##name(void *bindings PARAMETERS_##count(__VA_ARGS__)) {       \
        const struct binding *to = &((struct edo__bindings *)bindings)->slots[SLOT(table.name)]; \
        __auto_type entry = (__typeof__(&forward_##table##_##name))to->entry;                    \
        return entry(to->context ARGUMENTS_##count);                                             \
    }
#define ARGUMENTS_0
#define ARGUMENTS_1 , a
#define ARGUMENTS_2 , a, b
#define ARGUMENTS_3 , a, b, c
#define ARGUMENTS_4 , a, b, c, d
#define ARGUMENTS_5 , a, b, c, d, e
EACH_ENTRY(DEFINE_FORWARDER)

#define NAME_FORWARDER(table, name, ...) .table.name = forward_##table##_##name,
static const struct edo__providers forwarders = {EACH_ENTRY(NAME_FORWARDER)};

#define NUMBER_ENTRY(table, name, ...) ENTRY_##table##_##name,
enum { EACH_ENTRY(NUMBER_ENTRY) ENTRIES };
static_assert(ENTRIES + TABLES * FIRST_ENTRY == SLOTS, "EACH_ENTRY lists every entry");

/* ---- Binding ---- */

/* The state of one call of edo_options.wrap_providers. */
struct wrapping {
    edo_providers view;
    struct edo__providers *tables;
    struct edo__providers unwrapped;
    struct edo__bindings *bindings; /* the newest, or NULL */
    int error;
};

static void *word_at(const struct edo__providers *tables, size_t slot) {
    assert(slot < SLOTS);
    return (char *)tables + slot * sizeof(entry_fn);
}

static entry_fn entry_at(const struct edo__providers *tables, size_t slot) {
    entry_fn entry = NULL;
    memcpy((void *)&entry, word_at(tables, slot), sizeof entry);
    return entry;
}

static bool is_complete(const struct edo__providers *tables) {
    for (size_t table = 0; table < TABLES; table++) {
        for (size_t slot = table_starts[table] + FIRST_ENTRY; slot < table_starts[table + 1];
             slot++)
            if (!entry_at(tables, slot)) return false;
    }
    return true;
}

/* Any forwarder may be in any slot of its type: a wrapper can set rmdir to the inner remove. */
static struct binding binding_of(entry_fn entry, void *context, const struct edo__bindings *older) {
    for (size_t slot = 0; older && slot < SLOTS; slot++) {
        if (entry == entry_at(&forwarders, slot)) return older->slots[slot];
    }
    return (struct binding){entry, context};
}

/* The bindings that a table's forwarders stand for: the newest, unless the program has put a saved
 * copy of the table back, whose context then names its own. */
static const struct edo__bindings *bindings_for(const void *context,
                                                const struct edo__bindings *newest) {
    for (const struct edo__bindings *at = newest; at; at = at->older) {
        if (at == context) return at;
    }
    return newest;
}

static void bind_table(struct wrapping *wrapping, size_t start, size_t end) {
    struct edo__bindings *bindings = wrapping->bindings;
    void **context = (void **)word_at(wrapping->tables, start + CONTEXT);
    const struct edo__bindings *older = bindings_for(*context, bindings->older);
    for (size_t slot = start + FIRST_ENTRY; slot < end; slot++) {
        entry_fn entry = entry_at(wrapping->tables, slot);
        bindings->slots[slot] = binding_of(entry, *context, older);
        assert(bindings->slots[slot].entry != entry_at(&forwarders, slot));
        if (entry != entry_at(&wrapping->unwrapped, slot))
            memcpy(word_at(wrapping->tables, slot), word_at(&forwarders, slot), sizeof entry);
    }
    *context = bindings;
}

static bool bind_tables(struct wrapping *wrapping) {
    if (!wrapping->error && !is_complete(wrapping->tables)) wrapping->error = -EINVAL;
    if (wrapping->error) return false;
    struct edo__bindings *bindings = edo__alloc_zeroed(sizeof *bindings);
    if (!bindings) {
        wrapping->error = -ENOMEM;
        return false;
    }
    bindings->older = wrapping->bindings;
    wrapping->bindings = bindings;
    for (size_t table = 0; table < TABLES; table++)
        bind_table(wrapping, table_starts[table], table_starts[table + 1]);
    return true;
}

void edo_providers_wrap(edo_providers *providers, void (*wrap)(edo_providers *providers, void *arg),
                        void *arg) {
    static_assert(offsetof(struct wrapping, view) == 0, "the cast below");
    struct wrapping *wrapping = (struct wrapping *)providers;
    if (!wrapping) return;
    if (!wrap) wrapping->error = -EINVAL;
    if (!wrap || !bind_tables(wrapping)) return;
    wrap(providers, arg);
    bind_tables(wrapping);
}

int edo__providers_wrap(struct edo__providers *providers, struct edo__bindings **bindings,
                        void (*wrap)(edo_providers *providers, void *arg), void *arg) {
    assert(is_complete(providers));
    struct wrapping wrapping = {
        .view = {.size = sizeof(edo_providers),
                 .time = &providers->time,
                 .task = &providers->task,
                 .network = &providers->network,
                 .random = &providers->random,
                 .storage = &providers->storage},
        .tables = providers,
        .unwrapped = *providers,
    };
    wrap(&wrapping.view, arg);
    /* The callback may itself have set a context since the last binding. */
    if (wrapping.bindings) bind_tables(&wrapping);
    *bindings = wrapping.bindings;
    return wrapping.error ? wrapping.error : is_complete(providers) ? 0 : -EINVAL;
}

void edo__bindings_free(struct edo__bindings *bindings) {
    while (bindings) {
        struct edo__bindings *older = bindings->older;
        edo__free(bindings);
        bindings = older;
    }
}
