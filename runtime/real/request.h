/* An operation on the real backend. It lives in its edo_op, so submitting allocates nothing. */
#ifndef EDO_RUNTIME_REAL_REQUEST_H
#define EDO_RUNTIME_REAL_REQUEST_H

#include "runtime/real/mailbox.h"
#include "runtime/real/pool.h"

#include <edo/provider.h>

/* Every socket has these, so that a call made outside the driver never blocks a worker. */
#define EDO__SOCKET_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)

enum edo__request_kind {
    /* Socket calls, which the worker's driver makes. They can be cancelled. */
    EDO__CONNECT,
    EDO__ACCEPT,
    EDO__RECEIVE,
    EDO__SEND,
    EDO__RECEIVE_MESSAGE,
    EDO__SEND_MESSAGE,
    EDO__POLL,
    /* File calls, which io_uring or a pool thread makes. No file call is ever cancelled. */
    EDO__READ,
    EDO__WRITE,
    EDO__READ_VECTOR,
    EDO__WRITE_VECTOR,
    EDO__SYNC,
    EDO__SYNC_DATA,
    EDO__CLOSE,
    EDO__RENAME,
    EDO__REMOVE,
    EDO__MKDIR,
    /* File calls that only a pool thread makes. */
    EDO__OPEN,
    EDO__TRUNCATE,
    EDO__ALLOCATE,
    EDO__LENGTH,
    EDO__STAT,
    EDO__CHMOD,
    EDO__CHMOD_PATH,
    EDO__CHOWN,
    EDO__FLOCK,
    EDO__READDIR,
    EDO__RMDIR,
    EDO__LINK,
    EDO__SYMLINK,
    EDO__READLINK,
    EDO__SEND_FILE,
    /* getaddrinfo(), on a pool of its own. It can be cancelled. */
    EDO__LOOKUP,

    EDO__FIRST_FILE_KIND = EDO__READ,
    EDO__FIRST_POOL_KIND = EDO__OPEN,
};

struct edo__request {
    edo_task *task;
    struct edo__worker *worker; /* on which the task made it */
    enum edo__request_kind kind;
    int descriptor; /* the socket or file; AT_FDCWD for a call on a path; -1 for a lookup */
    bool movable;   /* the task is migratable, so any worker may complete it */
    bool in_epoll;  /* it waits in a slot; the epoll set's lock guards this */
    bool in_ring;   /* io_uring has it, and not epoll or a pool */
    bool cancelled; /* edo has asked io_uring to cancel it */
    bool attempted; /* a send that its task has just tried, and that gave EAGAIN */

    /* The other arguments, in the member that is named after the kind. EDO__ACCEPT, EDO__SYNC,
     * EDO__SYNC_DATA, EDO__CLOSE and EDO__LENGTH have none. */
    union {
        struct {
            const struct sockaddr *address;
            socklen_t size;
        } connect;
        struct {
            void *buffer;
            size_t size;
        } receive, readdir;
        struct {
            const void *data;
            size_t size;
        } send;
        struct {
            struct msghdr *message;
            int flags;
        } receive_message;
        struct {
            const struct msghdr *message;
        } send_message;
        struct {
            short events;
        } poll;
        struct {
            const char *path;
            int flags;
            mode_t mode;
        } open;
        struct {
            void *buffer;
            size_t size;
            uint64_t offset;
        } read;
        struct {
            const void *data;
            size_t size;
            uint64_t offset;
        } write;
        struct {
            const struct iovec *parts;
            size_t count;
            uint64_t offset;
        } read_vector, write_vector;
        struct {
            const char *old_path, *new_path;
        } rename, link;
        struct {
            const char *path;
        } remove, rmdir;
        struct {
            const char *path;
            mode_t mode;
        } mkdir, chmod_path;
        struct {
            uint64_t size;
        } truncate;
        struct {
            uint64_t offset, size;
        } allocate;
        struct {
            const char *path;
            int flags;
            edo_stat *out;
        } stat;
        struct {
            mode_t mode;
        } chmod;
        struct {
            uid_t user;
            gid_t group;
        } chown;
        struct {
            int operation;
        } flock;
        struct {
            const char *target, *path;
        } symlink;
        struct {
            const char *path;
            char *buffer;
            size_t size;
        } readlink;
        struct {
            int socket;
            size_t size;
            uint64_t offset;
        } send_file;
        struct edo__lookup *lookup;
    };

    struct edo__job job; /* for a pool; the drivers use its link for their own lists */
    struct edo__mailbox_node mailbox_node; /* for its way back to a worker */
    ssize_t result; /* kept from when a pool or epoll has it until the completion */
};

static inline struct edo__request *edo__request_of(edo_op *op) {
    static_assert(sizeof(struct edo__request) <= sizeof op->backend, "it lives in the op");
    return (struct edo__request *)(void *)op->backend;
}

/* The request at a link of a driver's list. */
static inline struct edo__request *edo__request_at(struct edo__list *link) {
    return EDO__CONTAINER(link, struct edo__request, job.link);
}

/* Begins a request of the calling task. The caller then fills in the arguments. */
struct edo__request *edo__request_begin(edo_op *op, enum edo__request_kind kind, int descriptor);

/* The three ways to serve a request: by the worker's driver, and for a file also on a pool thread
 * or on the calling one. Each gives the result, and the first two may give EDO_PENDING. */
ssize_t edo__request_submit(struct edo__request *request);
ssize_t edo__request_offload(struct edo__request *request);
ssize_t edo__request_perform(struct edo__request *request);

/* For a request that the caller has left to edo__request_post(). Returns EDO_PENDING. */
ssize_t edo__request_defer(struct edo__request *request);

/* In file_call.c: makes a file request's system call. */
ssize_t edo__file_call(const struct edo__request *request);
/* Has a pool thread make the call, and gives EDO_PENDING. Without a thread it gives the result. */
ssize_t edo__file_call_start(struct edo__request *request);

/* In send_file.c: the storage provider's entry, and its system call, which gives -1 and errno. */
ssize_t edo__send_file_start(void *context, edo_op *op, int file, int socket, size_t size,
                             uint64_t offset);
ssize_t edo__send_file(const struct edo__request *request);

/* Completes a request. The second is for any thread, and goes through the mailbox of the request's
 * worker. The first is for a worker's loop, and falls back on the second. */
void edo__request_complete(struct edo__request *request, ssize_t result);
void edo__request_post(struct edo__request *request, ssize_t result);

/* Makes the calling task's worker that of a request which no driver or pool has. */
void edo__request_move_here(struct edo__request *request);

/* A system call's result as edo reports it. */
static inline int edo__errno_result(int rc) {
    return rc < 0 ? -errno : rc;
}

#endif
