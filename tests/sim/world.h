/* Lets one task act for several nodes. A socket or a file belongs to the node that opened it,
 * whichever task uses it later, so only the calls that take an address or a path need help. */
#ifndef EDO_TESTS_SIM_WORLD_H
#define EDO_TESTS_SIM_WORLD_H

#include "tests/support/harness.h"

/* No segment takes so long on a link that was not set. */
#define SETTLED EDO_MS(100)

#define CHECK_BETWEEN(value, low, high) \
    __extension__({                     \
        int64_t between = (value);      \
        CHECK_GE(between, low);         \
        CHECK_LE(between, high);        \
    })

/* Nodes whose main does nothing. */
edo_node *start_node(const char *name);
edo_node *start_node_with_disk(const char *name, uint64_t capacity);
edo_node *start_node_with_ordered_names(const char *name);
void cut_power_and_boot(edo_node *node);
void kill_and_boot(edo_node *node);

/* Returns fn's result. The caller's deadline holds for it. */
int run_on(edo_node *node, edo_fn fn, void *arg);
int result_of(edo_task *task); /* waits for it, and drops the reference */

/* ---- Sockets ---- */

/* With a NULL out, these two only try. */
int listen_on(edo_node *node, edo_listener **out, const char *address, int backlog);
int connect_from(edo_node *node, edo_stream **out, const char *address);

/* A connection from the node "client" to the node "server", which goes on listening on port 80. */
struct pair {
    edo_node *client, *server;
    edo_listener *listener;
    edo_stream *near, *far; /* the client's and the server's */
};

#define PAIR(name) __attribute__((cleanup(drop_pair))) struct pair name = make_pair()
struct pair make_pair(void);
void drop_pair(struct pair *pair);

void say(edo_stream *stream, const char *text);
void hear(edo_stream *stream, const char *text);
ssize_t read_byte(edo_stream *stream);
ssize_t try_read_byte(edo_stream *stream);
size_t fill(edo_stream *stream); /* writes while there is room, and says how much */
/* Each gives a task that ends with the first error. */
edo_task *keep_writing(edo_stream *stream);
edo_task *keep_reading(edo_stream *stream); /* or with 0 at the end of the stream */

/* ---- Files ---- */

int open_on(edo_node *node, edo_file **out, const char *path, int flags);
edo_file *must_open(edo_node *node, const char *path, int flags);
int mkdir_on(edo_node *node, const char *path);
int remove_on(edo_node *node, const char *path);
int rename_on(edo_node *node, const char *from, const char *to);
int sync_dir_on(edo_node *node, const char *path);

void put_text(edo_node *node, const char *path, const char *text);
/* Creates the file and syncs its content, but not its name. */
void create_synced(edo_node *node, const char *path, const char *text);
/* The file's first byte, 0 if it is empty, or '-' if there is none. */
char first_byte(edo_node *node, const char *path);
bool file_holds(edo_node *node, const char *path, const char *text);

enum { SECTOR = 512, PAGE = 4096 };

void write_sectors(edo_file *file, char letter, size_t first, size_t count);
/* The letter that fills each sector of the file; '0' stands for zeros and '?' for a mixture. The
 * text is good until the next call. */
const char *sectors_of(edo_node *node, const char *path);

#endif
