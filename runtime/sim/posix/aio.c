/* Linux's native AIO: io_setup(2) and its kin, on the files of the node's disk.
 *
 * As in fs/aio.c, only a sync or a transfer with O_DIRECT goes on after io_submit has returned.
 * Each is an operation of the storage provider's, with a latency of its own, so they end in any
 * order. */
#include "libc-hooks/timespec.h"
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/disk/disk.h"
#include "runtime/sim/posix/file.h"
#include "runtime/sim/posix/handlers.h"
#include "runtime/sim/posix/libc.h"
#include "runtime/sim/posix/readiness.h"

#include <linux/aio_abi.h>

enum { MAX_EVENTS = 65536 }; /* the default of fs.aio-max-nr */
enum { RING_HEADER = 32 };

struct context {
    /* Its address is the context's id, behind which libaio and others look for the kernel's ring.
     * Zeros lack the ring's magic number, so they make the system call instead. */
    char ring[RING_HEADER];
    struct edo__description waitable; /* has no descriptor; `refs` counts the calls under way too */
    struct edo__list link;            /* in its process's list */
    struct edo__list running, finished;
    unsigned asked_for;
    size_t room; /* for more requests */
    bool destroyed;
};

enum kind { READ, WRITE, SYNC };

struct request {
    edo_op op;
    struct edo__sim_task owner_task; /* never runs: it only holds the pending operation */
    struct edo__list link;
    struct context *context;
    struct edo__file *file;           /* referenced while it runs */
    struct edo__description *eventfd; /* or NULL. Not referenced, so a close takes it from epoll. */
    struct edo__observer observer;    /* of that */
    struct edo__vector_clock *order;  /* for the race check: its submission */
    struct io_event event;
    enum kind kind;
    char *copy; /* of what it writes */
    size_t size, count;
    struct iovec parts[];
};

static struct edo__list *contexts(void) {
    return &edo__process_of(edo__world.node)->aio_contexts;
}

/* ---- A request's end ---- */

static void forget_eventfd(struct edo__observer *observer) {
    EDO__CONTAINER(observer, struct request, observer)->eventfd = NULL;
}

static void ignore_events(struct edo__observer *observer, int events) {}

static void request_free(struct request *request) {
    assert(edo__list_empty(&request->owner_task.operations));
    if (edo__list_linked(&request->observer.link)) edo__list_remove(&request->observer.link);
    edo__list_remove(&request->link);
    request->context->room++;
    EDO__RACE_CHECK(drop_snapshot, request->order);
    edo__sim_free(request->copy);
    edo__sim_free(request);
}

static void complete(edo_op *op, ssize_t result) {
    static const char *const verbs[] = {[READ] = "reads", [WRITE] = "writes", [SYNC] = "syncs"};
    struct request *request = EDO__CONTAINER(op, struct request, op);
    struct context *context = request->context;
    assert(result != EDO_PENDING);
    EDO__SIM_TRACE(EDO__DEBUG, "AIO %s %s: %s", verbs[request->kind], request->file->path,
                   EDO__RESULT(result));
    request->event.res = result;
    edo__sim_free(EDO_STEAL(request->copy));
    edo__list_remove(&request->link);
    edo__list_push(&context->finished, &request->link);
    edo__description_put(&(struct edo__description *){&EDO_STEAL(request->file)->description});
    if (request->eventfd) edo__eventfd_signal(request->eventfd);
    edo__notify_ready(&context->waitable, POLLIN);
}

/* ---- Contexts ---- */

static void context_free(struct context *context) {
    assert(edo__list_empty(&context->running));
    assert(edo__list_empty(&context->waitable.waiters));
    while (!edo__list_empty(&context->finished))
        request_free(EDO__CONTAINER(context->finished.next, struct request, link));
    edo__list_remove(&context->link);
    edo__sim_free(context);
}

static struct context *context_get(aio_context_t id) {
    EDO__LIST_EACH (link, contexts()) {
        struct context *context = EDO__CONTAINER(link, struct context, link);
        if ((uintptr_t)context->ring != id || context->destroyed) continue;
        context->waitable.refs++;
        return context;
    }
    return NULL;
}

static void context_put(struct context **context) {
    assert(!*context || (*context)->waitable.refs > 0);
    if (*context && --(*context)->waitable.refs == 0) context_free(*context);
}

/* Begins a call, and declares `context` for the rest of it or returns an error. */
#define CONTEXT_OR_RETURN(id)                                                        \
    edo__begin_blocking_call();                                                      \
    __attribute__((cleanup(context_put))) struct context *context = context_get(id); \
    if (!context) return -EINVAL

/* Linux rounds the ring up to whole pages, and programs come to rely on the spare room. */
static size_t room_for(unsigned events) {
    size_t size = RING_HEADER + (2 * (size_t)events + 2) * sizeof(struct io_event);
    return (size + -size % EDO__PAGE_SIZE - RING_HEADER) / sizeof(struct io_event) - 1;
}

static int setup(unsigned events, aio_context_t *out) {
    if (!out) return -EFAULT;
    if (*out || events == 0) return -EINVAL;
    uint64_t total = events;
    EDO__LIST_EACH (link, contexts())
        total += EDO__CONTAINER(link, struct context, link)->asked_for;
    if (total > MAX_EVENTS) return -EAGAIN;
    struct context *context = edo__sim_new(sizeof *context);
    context->waitable.refs = 1;
    context->asked_for = events;
    context->room = room_for(events);
    edo__list_init(&context->waitable.waiters);
    edo__list_init(&context->waitable.observers);
    edo__list_init(&context->running);
    edo__list_init(&context->finished);
    edo__list_push(contexts(), &context->link);
    *out = (uintptr_t)context->ring;
    return 0;
}

static int destroy(aio_context_t id) {
    CONTEXT_OR_RETURN(id);
    context->destroyed = true;
    context->asked_for = 0;
    context->waitable.refs--;
    edo__notify_ready(&context->waitable, POLLHUP);
    while (!edo__list_empty(&context->running))
        edo__await_ready("AIO requests to end", &context->waitable, POLLIN, EDO_FOREVER);
    return 0;
}

void edo__aio_process_ends(struct edo__process *process) {
    assert(process->crashed); /* so its descriptions go whatever references they have */
    while (!edo__list_empty(&process->aio_contexts)) {
        struct context *context = EDO__CONTAINER(process->aio_contexts.next, struct context, link);
        while (!edo__list_empty(&context->running)) {
            struct request *request = EDO__CONTAINER(context->running.next, struct request, link);
            if (request->kind != READ) edo__disk_finish_calls(&request->owner_task);
            edo__operations_drop(&request->owner_task);
            request_free(request);
        }
        context_free(context);
    }
}

/* ---- Submitting ---- */

static bool is_vectored(const struct iocb *block) {
    return block->aio_lio_opcode == IOCB_CMD_PREADV || block->aio_lio_opcode == IOCB_CMD_PWRITEV;
}

static void *buffer_of(const struct iocb *block) {
    return (void *)(uintptr_t)block->aio_buf; /* NOLINT(performance-no-int-to-ptr) */
}

/* Gives the kind of request. */
static int check_block(const struct iocb *block, const struct edo__open_file *file) {
    int kind = WRITE;
    switch (block->aio_lio_opcode) {
    case IOCB_CMD_FSYNC:
    case IOCB_CMD_FDSYNC:
        if (block->aio_buf || block->aio_nbytes || block->aio_offset || block->aio_rw_flags)
            return -EINVAL;
        return SYNC;
    case IOCB_CMD_PREAD:
    case IOCB_CMD_PREADV: kind = READ; break;
    case IOCB_CMD_PWRITE:
    case IOCB_CMD_PWRITEV: break;
    default: return -EINVAL;
    }
    if (block->aio_rw_flags & ~(RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT)) return -EOPNOTSUPP;
    if (!edo__open_file_allows(file, kind == READ ? O_RDONLY : O_WRONLY)) return -EBADF;
    if (!S_ISREG(file->inode->type)) return -EINVAL;
    int rc = is_vectored(block)
                 ? edo__check_parts(buffer_of(block), (int)EDO__MIN(block->aio_nbytes, INT_MAX))
                 : edo__check_parts(&(struct iovec){buffer_of(block), block->aio_nbytes}, 1);
    if (rc < 0) return rc;
    int64_t least = is_vectored(block) ? 0 : (int64_t)block->aio_nbytes;
    return block->aio_offset < 0 || block->aio_offset > INT64_MAX - least ? -EINVAL : kind;
}

/* A write outlasts the memory of a process that is killed, so it has a copy. That is misaligned if
 * one of the parts is. */
static void copy_parts(struct request *request) {
    request->copy = edo__sim_alloc(request->size + EDO__DIRECT_ALIGNMENT);
    char *start = request->copy + -(uintptr_t)request->copy % EDO__DIRECT_ALIGNMENT;
    start += edo__disk_is_misaligned(request->parts, request->count);
    for (size_t i = 0, done = 0; done < request->size; i++) {
        size_t piece = EDO__MIN(request->parts[i].iov_len, request->size - done);
        if (piece > 0) memcpy(start + done, request->parts[i].iov_base, piece);
        done += piece;
    }
    request->parts[0] = (struct iovec){start, request->size};
    request->count = 1;
}

static struct request *request_new(struct context *context, const struct iocb *block,
                                   enum kind kind) {
    const struct iovec only = {buffer_of(block), block->aio_nbytes};
    const struct iovec *parts = is_vectored(block) ? only.iov_base : &only;
    size_t count = is_vectored(block) ? block->aio_nbytes : 1;
    struct request *request = edo__sim_new(sizeof *request + EDO__MAX(count, 1) * sizeof *parts);
    request->op.complete = complete;
    request->context = context;
    request->file = edo__file_of(edo__description_get((int)block->aio_fildes));
    request->observer = (struct edo__observer){.notified = ignore_events, forget_eventfd};
    request->event = (struct io_event){.data = block->aio_data, .obj = (uintptr_t)block};
    request->kind = kind;
    request->count = EDO__MAX(count, 1);
    for (size_t i = 0; i < count; i++) {
        request->parts[i] = parts[i];
        request->size += EDO__MIN(parts[i].iov_len, EDO__MAX_TRANSFER - request->size);
    }
    edo__libc_accesses_parts(parts, count, request->size, kind == READ);
    if (kind == WRITE) copy_parts(request);
    if (edo__race_check) request->order = edo__race_check->snapshot();
    edo__list_init(&request->owner_task.operations);
    edo__list_push(&context->running, &request->link);
    assert(context->room > 0);
    context->room--;
    return request;
}

/* What RWF_NOWAIT makes of a request, or 0. ext4 has no buffered write that cannot wait, and a
 * direct one waits to get blocks. Any may meet a lock that is held or a page that is not cached. */
static int check_nowait(const struct request *request, uint64_t offset) {
    const struct edo__open_file *file = request->file->opened;
    const struct edo__content *content = &file->inode->content;
    if (request->kind == WRITE && !(file->flags & O_DIRECT)) return -EOPNOTSUPP;
    if (request->size == 0) return 0;
    if (request->kind == WRITE &&
        ((request->file->description.flags & O_APPEND) || offset + request->size > content->size ||
         edo__content_fit(content, request->size, offset, 0) < request->size))
        return -EAGAIN;
    return edo__choose("AIO would wait", 8) == 1 ? -EAGAIN : 0;
}

/* The disk reads the file's flags and the task's inline_files only as an operation begins. */
static ssize_t begin(struct request *request, const struct iocb *block, edo_op *op) {
    __auto_type storage = edo__world.runtime->providers.storage;
    struct edo__file *file = request->file;
    uint64_t offset = (uint64_t)block->aio_offset;
    edo__file_sync_append_flag(file);
    int added = (block->aio_rw_flags & RWF_DSYNC ? O_DSYNC : 0) |
                (block->aio_rw_flags & RWF_SYNC ? O_SYNC : 0);
    added &= ~file->opened->flags;
    file->opened->flags |= added;
    edo_task *self = edo__caller();
    bool inline_files = self->inline_files;
    self->inline_files = false;
    ssize_t result = 0;
    if (request->kind == SYNC)
        result =
            EDO__CALL(storage, sync, op, file->number, block->aio_lio_opcode == IOCB_CMD_FDSYNC);
    else if (request->kind == READ)
        result =
            EDO__CALL(storage, readv, op, file->number, request->parts, request->count, offset);
    else
        result = EDO__CALL(storage, write, op, file->number, request->parts->iov_base,
                           request->size, offset);
    self->inline_files = inline_files;
    file->opened->flags &= ~added;
    return result;
}

static ssize_t run(struct request *request, const struct iocb *block) {
    int rc =
        block->aio_rw_flags & RWF_NOWAIT ? check_nowait(request, (uint64_t)block->aio_offset) : 0;
    if (rc < 0) return rc;
    if (request->kind == SYNC || (request->file->opened->flags & O_DIRECT))
        return begin(request, block, &request->op);
    struct edo__io io;
    ssize_t result = begin(request, block, edo__io_begin(&io, edo__caller()));
    return result == EDO_PENDING ? edo__io_await(&io, "the disk in io_submit") : result;
}

static int submit_one(struct context *context, struct iocb *block) {
    if (!block) return -EFAULT;
    edo__libc_accesses(block, sizeof *block, false);
    if (block->aio_reserved2 || block->aio_nbytes > SSIZE_MAX) return -EINVAL;
    if (context->room == 0) return -EAGAIN;
    if (block->aio_lio_opcode == IOCB_CMD_POLL) edo__not_simulated("io_submit of IOCB_CMD_POLL");
    EDO__DESCRIPTION(description, (int)block->aio_fildes);
    if (description ? description->flags & O_PATH : !edo__is_hosts((int)block->aio_fildes))
        return -EBADF;
    const struct edo__file *file = edo__file_of(description);
    if (!file || !file->opened) edo__not_simulated("io_submit for what is not on the node's disk");
    bool signals = block->aio_flags & IOCB_FLAG_RESFD;
    EDO__DESCRIPTION(eventfd, signals ? (int)block->aio_resfd : -1);
    if (signals && !edo__is_eventfd(eventfd)) return eventfd ? -EINVAL : -EBADF;
    block->aio_key = 0;
    int kind = check_block(block, file->opened);
    if (kind < 0) return kind;

    struct request *request = request_new(context, block, (enum kind)kind);
    request->eventfd = eventfd;
    if (eventfd) edo__list_push(&eventfd->observers, &request->observer.link);
    ssize_t result = run(request, block);
    if (result == EDO_PENDING)
        edo__operations_hand_over(&request->owner_task);
    else
        complete(&request->op, result);
    return 0;
}

static long submit(aio_context_t id, long count, struct iocb **blocks) {
    CONTEXT_OR_RETURN(id);
    if (count < 0) return -EINVAL;
    for (long i = 0; i < count; i++) {
        int rc = blocks ? submit_one(context, blocks[i]) : -EFAULT;
        if (rc < 0) return i > 0 ? i : rc;
        if (context->destroyed) return i + 1; /* by another thread, while this one waited */
    }
    return count;
}

/* ---- Reaping ---- */

static long await_events(aio_context_t id, long least, long most, struct io_event *events,
                         const struct timespec *timeout) {
    CONTEXT_OR_RETURN(id);
    if (least < 0 || least > most) return -EINVAL;
    edo_instant until = edo__timeout_deadline(timeout ? edo__nanoseconds_of(timeout) : -1);
    for (long count = 0;;) {
        for (; count < most && !edo__list_empty(&context->finished); count++) {
            if (!events) return -EFAULT;
            struct request *request = EDO__CONTAINER(context->finished.next, struct request, link);
            EDO__RACE_CHECK(acquire_snapshot, request->order);
            edo__libc_accesses(&events[count], sizeof *events, true);
            events[count] = request->event;
            request_free(request);
        }
        if (context->destroyed && count == 0) return -EINVAL;
        if (count >= least || context->destroyed || edo_now() >= until) return count;
        if (edo__handler_is_due()) return count > 0 ? count : -EINTR;
        edo__await_ready("an AIO request to end", &context->waitable, POLLIN, until);
    }
}

static long get_events(aio_context_t id, long least, long most, struct io_event *events,
                       const struct timespec *timeout, const sigset_t *mask) {
    return EDO__INTERRUPTIBLE_UNDER(mask, (int)await_events(id, least, most, events, timeout));
}

const struct edo__aio_hooks edo__sim_aio_hooks = {
    .setup = setup,
    .destroy = destroy,
    .submit = submit,
    .get_events = get_events,
};
