#include "tests/sim/world.h"

enum { CHUNK = 16 << 10, MOST_SECTORS = 32 };

/* ---- Nodes ---- */

static int idle(void *arg) {
    edo_sleep(EDO_FOREVER);
    return 0;
}

edo_node *start_node_with_disk(const char *name, uint64_t capacity) {
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(
        &node, &(edo_node_options){.name = name, .main = idle, .disk_capacity = capacity}));
    return node;
}

edo_node *start_node_with_ordered_names(const char *name) {
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(
        &node, &(edo_node_options){.name = name, .main = idle, .ordered_names = true}));
    return node;
}

edo_node *start_node(const char *name) {
    return start_node_with_disk(name, 0);
}

void cut_power_and_boot(edo_node *node) {
    edo_sim_power_off(node);
    edo_sim_restart(node);
}

void kill_and_boot(edo_node *node) {
    edo_sim_kill(node);
    edo_sim_restart(node);
}

int result_of(edo_task *task) {
    int result = 0;
    CHECK_OK(edo_join(task, &result));
    edo_task_unref(task);
    return result;
}

struct node_call {
    edo_fn fn;
    void *arg;
    edo_instant deadline;
};

static int make_node_call(void *arg) {
    const struct node_call *node_call = arg;
    EDO_DEADLINE(node_call->deadline);
    return node_call->fn(node_call->arg);
}

int run_on(edo_node *node, edo_fn fn, void *arg) {
    struct node_call node_call = {fn, arg, edo_deadline()};
    edo_task *task = NULL;
    CHECK_OK(edo_sim_spawn_on(node, &task, make_node_call, &node_call, NULL));
    EDO_SHIELD();
    return result_of(task);
}

/* The arguments of any of the calls below. */
struct call {
    void *out;
    const char *name, *other_name;
    int number;
};

/* ---- Sockets ---- */

static int call_listen(void *arg) {
    const struct call *call = arg;
    return edo_tcp_listen(call->out, call->name, &(edo_listen_options){.backlog = call->number});
}

int listen_on(edo_node *node, edo_listener **out, const char *address, int backlog) {
    EDO_AUTO(edo_listener) unwanted = NULL;
    return run_on(node, call_listen,
                  &(struct call){(void *)(out ? out : &unwanted), address, .number = backlog});
}

static int call_connect(void *arg) {
    const struct call *call = arg;
    return edo_tcp_connect(call->out, call->name, NULL);
}

int connect_from(edo_node *node, edo_stream **out, const char *address) {
    EDO_AUTO(edo_stream) unwanted = NULL;
    return run_on(node, call_connect,
                  &(struct call){(void *)(out ? out : &unwanted), .name = address});
}

struct pair make_pair(void) {
    struct pair pair = {.client = start_node("client")};
    pair.server = start_node("server");
    CHECK_OK(listen_on(pair.server, &pair.listener, "0.0.0.0:80", 0));
    CHECK_OK(connect_from(pair.client, &pair.near, "server:80"));
    CHECK_OK(edo_accept(&pair.far, pair.listener));
    return pair;
}

void drop_pair(struct pair *pair) {
    edo_stream_unref(pair->near);
    edo_stream_unref(pair->far);
    edo_listener_unref(pair->listener);
}

void say(edo_stream *stream, const char *text) {
    CHECK_OK(edo_write_all(stream, text, strlen(text), NULL));
}

void hear(edo_stream *stream, const char *text) {
    char heard[64] = "";
    CHECK_OK(edo_read_exact(stream, heard, strnlen(text, sizeof heard - 1), NULL));
    CHECK_HAS(heard, text);
}

ssize_t read_byte(edo_stream *stream) {
    return edo_read(stream, &(char){0}, 1);
}

ssize_t try_read_byte(edo_stream *stream) {
    return edo_try_read(stream, &(char){0}, 1);
}

static char chunk[CHUNK];

size_t fill(edo_stream *stream) {
    size_t total = 0;
    ssize_t count = 0;
    while ((count = edo_try_write(stream, chunk, sizeof chunk)) > 0) total += (size_t)count;
    CHECK_EQ(count, -EAGAIN);
    return total;
}

static int write_for_ever(void *stream) {
    ssize_t count = 0;
    do count = edo_write(stream, chunk, sizeof chunk);
    while (count > 0);
    return (int)count;
}

static int read_for_ever(void *stream) {
    ssize_t count = 0;
    do count = edo_read(stream, chunk, sizeof chunk);
    while (count > 0);
    return (int)count;
}

static edo_task *spawn(edo_fn fn, void *arg) {
    edo_task *task = NULL;
    CHECK_OK(edo_spawn(&task, fn, arg, NULL));
    return task;
}

edo_task *keep_writing(edo_stream *stream) {
    return spawn(write_for_ever, stream);
}

edo_task *keep_reading(edo_stream *stream) {
    return spawn(read_for_ever, stream);
}

/* ---- Files ---- */

static int call_open(void *arg) {
    const struct call *call = arg;
    return edo_file_open(call->out, call->name, call->number, 0600);
}

int open_on(edo_node *node, edo_file **out, const char *path, int flags) {
    EDO_AUTO(edo_file) unwanted = NULL;
    return run_on(node, call_open,
                  &(struct call){(void *)(out ? out : &unwanted), path, .number = flags});
}

edo_file *must_open(edo_node *node, const char *path, int flags) {
    edo_file *file = NULL;
    CHECK_OK(open_on(node, &file, path, flags));
    return file;
}

static int call_mkdir(void *path) {
    return edo_fs_mkdir(path, 0700);
}

int mkdir_on(edo_node *node, const char *path) {
    return run_on(node, call_mkdir, (void *)path);
}

static int call_remove(void *path) {
    return edo_fs_remove(path);
}

int remove_on(edo_node *node, const char *path) {
    return run_on(node, call_remove, (void *)path);
}

static int call_rename(void *arg) {
    const struct call *call = arg;
    return edo_fs_rename(call->name, call->other_name);
}

int rename_on(edo_node *node, const char *from, const char *to) {
    return run_on(node, call_rename, &(struct call){.name = from, .other_name = to});
}

static int call_sync_dir(void *path) {
    return edo_fs_sync_dir(path);
}

int sync_dir_on(edo_node *node, const char *path) {
    return run_on(node, call_sync_dir, (void *)path);
}

void put_text(edo_node *node, const char *path, const char *text) {
    CHECK_OK(edo_sim_put_file(node, path, text, strlen(text)));
}

void create_synced(edo_node *node, const char *path, const char *text) {
    EDO_AUTO(edo_file) file = must_open(node, path, O_WRONLY | O_CREAT | O_EXCL);
    CHECK_OK(edo_file_write_all_at(file, text, strlen(text), 0));
    CHECK_OK(edo_file_sync(file));
}

char first_byte(edo_node *node, const char *path) {
    char byte = '-';
    ssize_t size = edo_sim_get_file(node, path, &byte, 1);
    CHECK(size >= 0 || size == -ENOENT);
    if (size == 0) return 0;
    return byte;
}

bool file_holds(edo_node *node, const char *path, const char *text) {
    char found[64] = "";
    return edo_sim_get_file(node, path, found, sizeof found - 1) == (ssize_t)strlen(text) &&
           strcmp(found, text) == 0;
}

static char sectors[MOST_SECTORS][SECTOR];

void write_sectors(edo_file *file, char letter, size_t first, size_t count) {
    memset(sectors, letter, sizeof sectors);
    CHECK_LE(count, MOST_SECTORS);
    CHECK_OK(edo_file_write_all_at(file, sectors, count * SECTOR, first * SECTOR));
}

const char *sectors_of(edo_node *node, const char *path) {
    static char letters[MOST_SECTORS + 1];
    ssize_t size = edo_sim_get_file(node, path, sectors, sizeof sectors);
    CHECK_BETWEEN(size, 0, sizeof sectors);
    CHECK_EQ(size % SECTOR, 0);
    memset(letters, 0, sizeof letters);
    for (ssize_t i = 0; i < size / SECTOR; i++) {
        letters[i] = (char)(sectors[i][0] ? sectors[i][0] : '0');
        if (memcmp(sectors[i], sectors[i] + 1, SECTOR - 1) != 0) letters[i] = '?';
    }
    return letters;
}
