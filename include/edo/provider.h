/* The five vtables through which edo reaches a backend, for programs that wrap one.
 *
 * A provider supplies mechanism only. Abort, deadlines, retries and argument checks happen above
 * it, so a wrapper behaves alike on both backends.
 *
 * To wrap one, copy its table in edo_options.wrap_providers, overwrite the entries that you want,
 * and call the copy from yours:
 *
 *     static void wrap(edo_providers *providers, void *arg) {
 *         struct counter *counter = arg;
 *         counter->inner = *providers->network;
 *         providers->network->context = counter;
 *         providers->network->write = counting_write;
 *     }
 *
 * Every entry is passed its table's context, which the built-in entries ignore. Entries are called
 * from all workers at once, and must not make waiting calls. A table only ever grows at its end,
 * and `size` says how far. A wrapper must stay usable until the last handle of its run is gone.
 */
#ifndef EDO_PROVIDER_H
#define EDO_PROVIDER_H

#include <edo/run.h>
#include <edo/task.h>
#include <edo/time.h>

#include <netinet/in.h>
#include <sys/socket.h>

/* ---- Time ---- */

typedef struct edo_timer {
    edo_instant at;
    void (*fire)(struct edo_timer *timer);
    void *backend[6]; /* the provider's, from arm to disarm */
} edo_timer;

typedef struct {
    size_t size;
    void *context;
    edo_instant (*now)(void *context);
    int64_t (*wall_clock)(void *context);
    /* The calling task is about to park. Fires the timer at most once, not before its instant, on
     * that task's thread and while the task is not running. A task has one timer at a time. */
    void (*arm)(void *context, edo_timer *timer);
    /* Called once by the task that armed the timer, whether it has fired or not. */
    void (*disarm)(void *context, edo_timer *timer);
} edo_time_provider;

/* ---- Tasks ---- */

typedef struct {
    size_t size;
    void *context;
    /* Makes a new task ready, without switching. An error fails the spawn. */
    int (*start)(void *context, edo_task *task);
    /* Suspends the calling task until a wake. Parks and wakes pair up one to one, but the wake may
     * come first, and from any thread. */
    void (*park)(void *context, edo_task *self);
    void (*wake)(void *context, edo_task *task);
    /* Lets other ready tasks, timers and I/O have a turn. */
    void (*yield)(void *context, edo_task *self);
} edo_task_provider;

/* ---- Random ---- */

typedef struct {
    size_t size;
    void *context;
    /* 64 uniform bits. The label, a string literal, says what they will decide. If outcomes is not
     * 0, all that matters is in which of so many equal parts of the range they lie. */
    uint64_t (*draw)(void *context, const char *label, uint64_t outcomes);
    void (*fill)(void *context, void *buffer, size_t size);
} edo_random_provider;

/* ---- Operations ---- */

/* An entry that takes an edo_op returns its result at once, or EDO_PENDING. In that case the
 * provider calls complete exactly once, later, on the calling task's thread and while the task is
 * not running. The op and everything passed with it stay valid until then. Results are those of the
 * system call of the same name: a count, a descriptor, 0 or a negative errno. */
typedef struct edo_op {
    void (*complete)(struct edo_op *op, ssize_t result);
    void *backend[15]; /* the provider's, while the operation is pending */
} edo_op;

#define EDO_PENDING (-65536)

/* ---- Network ---- */

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} edo_ip_address;

typedef struct {
    size_t size;
    void *context;

    /* These never wait. Any thread may call shutdown and close; close is called only when no
     * operation on the socket is pending. */
    int (*open)(void *context, int family, int type);
    int (*set_option)(void *context, int socket, int level, int name, const void *value,
                      socklen_t size);
    int (*bind)(void *context, int socket, const struct sockaddr *address, socklen_t size);
    int (*listen)(void *context, int socket, int backlog);
    int (*local_address)(void *context, int socket, struct sockaddr *address, socklen_t *size);
    int (*shutdown)(void *context, int socket, int how);
    void (*close)(void *context, int socket);
    /* These give -EAGAIN where their namesakes below would be pending. */
    int (*try_accept)(void *context, int socket);
    ssize_t (*try_read)(void *context, int socket, void *buffer, size_t size);
    ssize_t (*try_write)(void *context, int socket, const void *data, size_t size);
    int (*try_poll)(void *context, int socket, short events);

    /* Stores up to capacity addresses of host, with port 0, and gives their count or -ENXIO. */
    ssize_t (*resolve)(void *context, edo_op *op, const char *host, edo_ip_address *addresses,
                       size_t capacity);
    ssize_t (*connect)(void *context, edo_op *op, int socket, const struct sockaddr *address,
                       socklen_t size);
    ssize_t (*accept)(void *context, edo_op *op, int socket);
    ssize_t (*read)(void *context, edo_op *op, int socket, void *buffer, size_t size);
    ssize_t (*write)(void *context, edo_op *op, int socket, const void *data, size_t size);
    /* Succeeds once the socket has one of the poll(2) events, an error or a hang-up. Consumes
     * nothing, and lets no other task run before it returns. */
    ssize_t (*poll)(void *context, edo_op *op, int socket, short events);
    /* Hurries a pending operation of the calling task. It still completes: with -ECANCELED if it
     * had no effect, else with its real result. */
    void (*cancel)(void *context, edo_op *op);
} edo_network_provider;

/* ---- Storage ---- */

/* Storage operations are never cancelled. */
typedef struct {
    size_t size;
    void *context;
    ssize_t (*open)(void *context, edo_op *op, const char *path, int flags, mode_t mode);
    ssize_t (*read)(void *context, edo_op *op, int file, void *buffer, size_t size,
                    uint64_t offset);
    ssize_t (*write)(void *context, edo_op *op, int file, const void *data, size_t size,
                     uint64_t offset);
    ssize_t (*sync)(void *context, edo_op *op, int file, bool data_only);
    ssize_t (*length)(void *context, edo_op *op, int file); /* the file's size */
    ssize_t (*truncate)(void *context, edo_op *op, int file, uint64_t size);
    ssize_t (*close)(void *context, edo_op *op, int file);
    /* Closes a file whose last reference went away: at once, and from any thread. */
    void (*drop)(void *context, int file);
    ssize_t (*rename)(void *context, edo_op *op, const char *from, const char *to);
    ssize_t (*remove)(void *context, edo_op *op, const char *path);
    ssize_t (*mkdir)(void *context, edo_op *op, const char *path, mode_t mode);
} edo_storage_provider;

/* The run's own tables, to change in place. Leaving an entry NULL fails edo_run with -EINVAL. */
struct edo_providers {
    size_t size;
    edo_time_provider *const time;
    edo_task_provider *const task;
    edo_network_provider *const network;
    edo_random_provider *const random;
    edo_storage_provider *const storage;
};

#endif
