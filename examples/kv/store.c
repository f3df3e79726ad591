/* The keys and values, and the commands on them. */
#include "store.h"

#include "resp.h"

#include <inttypes.h>
#include <search.h>

struct item {
    edo_view key; /* its bytes follow the item */
    struct buffer value;
};

static int compare(const void *left, const void *right) {
    const edo_view *a = left, *b = right;
    if (a->size != b->size) return a->size < b->size ? -1 : 1;
    return memcmp(a->data, b->data, a->size);
}

static void **tree_for(struct store *store, edo_view key) {
    return &store->trees[edo_crc32c(0, key.data, key.size) % STORE_TREES];
}

static struct item *find(struct store *store, edo_view key) {
    struct item **place = tfind(&key, tree_for(store, key), compare);
    return place ? *place : NULL;
}

static struct item *find_or_add(struct store *store, edo_view key) {
    void **place = tsearch(&key, tree_for(store, key), compare);
    if (!place) abort();
    if (*place != &key) return *place;
    struct item *item = allocate(NULL, sizeof *item + key.size);
    *item = (struct item){.key = {memcpy(item + 1, key.data, key.size), key.size}};
    store->count++;
    return *place = item;
}

static void assign(struct item *item, edo_view value) {
    free(item->value.data);
    item->value = copy_of(value);
}

static void free_item(void *item) {
    free(((struct item *)item)->value.data);
    free(item);
}

/* ---- Commands ---- */

static void get(struct store *store, struct cursor *words, struct buffer *reply) {
    const struct item *item = find(store, take_field(words));
    item ? resp_string(reply, view_of(&item->value)) : resp_null(reply);
}

static void set(struct store *store, struct cursor *words, struct buffer *reply) {
    edo_view key = take_field(words);
    edo_view value = take_field(words);
    bool only_new = words->rest.size > 0, known = true;
    while (known && words->rest.size > 0) known = is_word(take_field(words), "nx");
    if (!known) {
        resp_error(reply, "ERR syntax error: SET takes no option but NX");
    } else if (only_new && find(store, key)) {
        resp_null(reply);
    } else {
        assign(find_or_add(store, key), value);
        resp_status(reply, "OK");
    }
}

static void del(struct store *store, struct cursor *words, struct buffer *reply) {
    size_t before = store->count;
    while (words->rest.size > 0) {
        struct item *item = find(store, take_field(words));
        if (!item) continue;
        tdelete(item, tree_for(store, item->key), compare);
        free_item(item);
        store->count--;
    }
    resp_integer(reply, (int64_t)(before - store->count));
}

static void exists(struct store *store, struct cursor *words, struct buffer *reply) {
    int64_t found = 0;
    while (words->rest.size > 0) found += find(store, take_field(words)) != NULL;
    resp_integer(reply, found);
}

static void incr(struct store *store, struct cursor *words, struct buffer *reply) {
    edo_view key = take_field(words);
    const struct item *item = find(store, key);
    int64_t number = 0;
    if (item && !parse_integer(view_of(&item->value), &number)) {
        resp_error(reply, "ERR value is not an integer or out of range");
    } else if (number == INT64_MAX) {
        resp_error(reply, "ERR increment or decrement would overflow");
    } else {
        char text[24];
        snprintf(text, sizeof text, "%" PRId64, ++number);
        assign(find_or_add(store, key), text_view(text));
        resp_integer(reply, number);
    }
}

static void append(struct store *store, struct cursor *words, struct buffer *reply) {
    struct item *item = find_or_add(store, take_field(words));
    edo_view more = take_field(words);
    if (item->value.size + more.size > MAX_STRING_SIZE) {
        resp_error(reply, "ERR the value would have over 1 MiB");
    } else {
        put_bytes(&item->value, more);
        resp_integer(reply, (int64_t)item->value.size);
    }
}

static void dbsize(struct store *store, struct cursor *words, struct buffer *reply) {
    resp_integer(reply, (int64_t)store->count);
}

static const struct command {
    const char *name;
    enum store_access access;
    size_t fewest_arguments, most_arguments;
    void (*run)(struct store *store, struct cursor *words, struct buffer *reply);
} commands[] = {
    {"get", READS, 1, 1, get},         {"set", WRITES, 2, SIZE_MAX, set},
    {"del", WRITES, 1, SIZE_MAX, del}, {"exists", READS, 1, SIZE_MAX, exists},
    {"incr", WRITES, 1, 1, incr},      {"append", WRITES, 2, 2, append},
    {"dbsize", READS, 0, 0, dbsize},   {0},
};

static const struct command *command_named(edo_view name) {
    const struct command *command = commands;
    while (command->name && !is_word(name, command->name)) command++;
    return command;
}

enum store_access store_access_of(edo_view command_name) {
    return command_named(command_name)->access;
}

void store_execute(struct store *store, edo_view batch, struct buffer *reply) {
    for (struct cursor rest = {batch, false}; rest.rest.size > 0;) {
        struct cursor words = {take_field(&rest), false};
        edo_view name = take_field(&words);
        const struct command *command = command_named(name);
        size_t count = 0;
        for (struct cursor ahead = words; ahead.rest.size > 0; count++) take_field(&ahead);
        if (command->run && count >= command->fewest_arguments && count <= command->most_arguments)
            command->run(store, &words, reply);
        else
            resp_error_about(reply, "ERR wrong number of arguments for", name);
    }
}

/* ---- Images ---- */

static void save_item(const void *place, VISIT visit, void *image) {
    const struct item *item = *(struct item *const *)place;
    if (visit != postorder && visit != leaf) return; /* these two come in the order of the keys */
    put_field(image, item->key);
    put_field(image, view_of(&item->value));
}

void store_save(const struct store *store, struct buffer *image) {
    for (size_t i = 0; i < STORE_TREES; i++) twalk_r(store->trees[i], save_item, image);
}

void store_load(struct store *store, edo_view image) {
    store_clear(store);
    for (struct cursor rest = {image, false}; rest.rest.size > 0;) {
        struct item *item = find_or_add(store, take_field(&rest));
        assign(item, take_field(&rest));
    }
}

void store_clear(struct store *store) {
    for (size_t i = 0; i < STORE_TREES; i++) tdestroy(store->trees[i], free_item);
    *store = (struct store){0};
}
