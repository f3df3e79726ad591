/* The storage provider: adds latency and faults to the calls of tree.h and open_file.h.
 *
 * An operation takes effect at a random moment of its latency and completes at the end, so a crash
 * or another task's operation can fall on either side of the effect. */
#include "runtime/sim/core/blocking.h"
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/preempt.h"
#include "runtime/sim/core/transcript.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/disk/disk.h"
#include "runtime/sim/disk/open_file.h"
#include "runtime/sim/disk/view.h"
#include "runtime/sim/fault/kind.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { TAIL = 3 };

/* An operation's arguments and state, allocated since they do not fit in an edo_op. If its task is
 * killed, the end of the run frees it. */
struct call {
    ssize_t (*effect)(struct call *call);
    void (*on_complete)(struct call *call); /* at the completion, after a successful effect */
    struct edo__operation *operation;
    edo_node *node;
    int number;
    int ticket;                  /* that an open has reserved, until a file holds it */
    struct edo__open_file *file; /* looked up anew at each stage */
    const char *path, *other_path;
    void *data;
    size_t parts; /* if not 0, data is an array of so many iovecs */
    size_t size;  /* of a transfer, which faults may shorten or damage */
    bool misaligned;
    uint64_t offset, length, mark, bits;
    uint64_t commits; /* the mark in the journal that its sync commits, with ordered_names */
    int flags;
    struct edo__access access;
    const edo_fault *fault;
    bool sync_fails; /* its own write-back */
    bool fails_late; /* it gives -EIO after its effect */
    edo_duration latency;
    edo_instant done_at;
    ssize_t result;
    struct edo__blocking_call blocking; /* for a task with inline_files */
};

struct request {
    struct edo__operation operation;
    struct call *call;
};

static bool strikes(const struct call *call, edo_fault_kind kind) {
    return call->fault && call->fault->kind == kind;
}

/* ---- An operation's stages ---- */

static struct call *call_of(struct edo__event *event) {
    struct call *call = EDO__CONTAINER(event, struct request, operation.event)->call;
    if (call->file && !(call->file = edo__open_file_find(call->number))) call->result = -EBADF;
    return call;
}

static void complete(struct edo__event *event) {
    struct call *call = call_of(event);
    if (call->on_complete && call->result >= 0) call->on_complete(call);
    if (call->fails_late && call->result >= 0) call->result = -EIO;
    if (call->size > 0 && call->result > 0) EDO__COUNT_WORK(BYTE_MOVED, (size_t)call->result);
    edo__blocking_ends(&call->blocking);
    edo__ticket_return(call->node, call->ticket);
    edo__operation_complete(call->operation, call->result);
    edo__sim_free(call);
}

static void take_effect(struct edo__event *event) {
    struct call *call = call_of(event);
    call->path = edo__operation_locate(call->operation, call->path);
    call->other_path = edo__operation_locate(call->operation, call->other_path);
    call->data = edo__operation_locate(call->operation, call->data);
    if (call->result == 0 && call->effect) call->result = call->effect(call);
    event->fire = complete;
    edo__event_at(event, call->done_at);
}

static void begin(struct call *call) {
    call->done_at = edo__add_saturating(edo__world.now, call->latency);
    edo__event_after(&call->operation->event,
                     (edo_duration)edo__part_of(call->bits << 48, (uint64_t)call->latency));
}

void edo__disk_release_calls(edo_node *node) {
    for (struct edo__list *link; (link = edo__list_pop(&edo__node_disk(node)->stalled_calls));)
        begin(EDO__CONTAINER(link, struct request, operation.link)->call);
}

void edo__disk_finish_calls(struct edo__sim_task *owner) {
    EDO__LIST_EACH (link, &owner->operations) {
        struct edo__event *event = &EDO__CONTAINER(link, struct edo__operation, of_sim_task)->event;
        if (event->fire != take_effect && event->fire != complete) continue;
        struct call *call = call_of(event);
        assert(!call->path);
        assert(!call->parts); /* so there is nothing to locate */
        if (event->fire == take_effect && call->result == 0 && call->effect)
            call->result = call->effect(call);
        if (call->node->powered && call->on_complete && call->result >= 0) call->on_complete(call);
    }
}

static const edo_fault *fault_at(const struct call *call, edo_fault_moment moment) {
    edo__fault_count_call(call->node);
    if (EDO__LIKELY(!edo__faults_watching)) return NULL;
    const char *path = call->file ? call->file->path : call->path;
    bool direct = call->file && (call->file->flags & O_DIRECT);
    return edo__fault_strike_call(
        &(struct edo__call){moment, call->node, .path = call->other_path ? call->other_path : path,
                            .extent = call->size, .alignment = direct ? EDO__DIRECT_ALIGNMENT : 0});
}

/* EDO_AT_ONCE is for a call that no fault strikes. */
static ssize_t submit(edo_op *op, edo_fault_moment moment, bool syncs, struct call made) {
    struct request *request = edo__operation_begin(op, take_effect);
    struct call *call = request->call = memcpy(edo__sim_alloc(sizeof made), &made, sizeof made);
    call->operation = &request->operation;
    call->node = call->file ? call->file->resource.node : edo__world.node;
    if (call->file) call->number = call->file->resource.number;
    if (moment) call->fault = fault_at(call, moment);
    if (strikes(call, EDO_INJECT_DISK_ERROR)) call->result = -EIO;
    if (strikes(call, EDO_INJECT_DISK_FULL)) call->result = -ENOSPC;

    edo__fingerprint_add(call->size);
    EDO__COUNT_WORK(BYTE_STORED, moment == EDO_AT_WRITE ? call->size : 0);
    call->bits = edo__draw("disk latency", 0);
    call->latency = syncs ? edo__latency_of(call->bits, EDO_MS(1), EDO_MS(10), TAIL)
                          : edo__latency_of(call->bits, EDO_US(20), EDO_US(200), TAIL);
    if (edo__node_disk(call->node)->stalls)
        edo__list_push(&edo__node_disk(call->node)->stalled_calls, &request->operation.link);
    else
        begin(call);
    return EDO_PENDING;
}

static struct call *submitted(edo_op *op) {
    return ((struct request *)(void *)op->backend)->call;
}

/* For reads, writes and syncs, which a task with inline_files makes as plain system calls. */
static ssize_t submit_io(edo_op *op, edo_fault_moment moment, bool syncs, struct call made) {
    submit(op, moment, syncs, made);
    struct call *call = submitted(op);
    const struct edo__sim_task *sim_task = call->operation->sim_task;
    if (!sim_task->domain_member.task->inline_files) return EDO_PENDING;
    call->blocking = (struct edo__blocking_call){
        .name = EDO__INLINE_FILE_CALL, .caller = sim_task->call ? sim_task->call->caller : NULL};
    edo__blocking_begins(&call->blocking);
    return EDO_PENDING;
}

/* For the calls that a file opened with O_PATH does not allow either. */
static ssize_t submit_on(int number, edo_op *op, edo_fault_moment moment, struct call made) {
    made.file = edo__open_file_find(number);
    if (!made.file || (made.file->flags & O_PATH)) return -EBADF;
    return submit(op, moment, false, made);
}

static struct edo__disk *disk_of(const struct call *call) {
    return edo__disk_of(call->node);
}

/* ---- Opening and closing ---- */

static ssize_t open_file(struct call *call) {
    int number = edo__open_file_new(call->node, call->path, call->flags, call->access.permissions,
                                    call->bits);
    if (number < 0) return number;
    edo__open_file_find(number)->resource.ticket = call->ticket;
    call->ticket = 0;
    return number;
}

/* As Linux does, it takes the descriptor before it looks at the path. */
static ssize_t disk_open(void *context, edo_op *op, const char *path, int flags, mode_t mode) {
    if (!edo__descriptors_admit(edo__world.node, edo__world.sim_task, 0, 1))
        return submit(op, EDO_AT_ONCE, false, (struct call){.result = -EMFILE});
    int ticket = edo__ticket_take(edo__world.node, edo__world.sim_task, 0,
                                  flags & O_DIRECTORY ? "directory handle" : "file");
    return submit(op, (flags & (O_CREAT | O_PATH)) == O_CREAT ? EDO_AT_CREATE : EDO_AT_OPEN, false,
                  (struct call){open_file, .ticket = ticket, .path = path, .flags = flags,
                                .access.permissions = mode});
}

static void disk_drop(void *context, int number) {
    struct edo__open_file *file = edo__open_file_find(number);
    if (file) edo__resource_close(&file->resource);
}

static ssize_t disk_close(void *context, edo_op *op, int number) {
    if (!edo__open_file_find(number)) return -EBADF;
    disk_drop(context, number);
    return submit(op, EDO_AT_ONCE, false, (struct call){0});
}

/* ---- Reading and writing ---- */

bool edo__disk_is_misaligned(const struct iovec *parts, size_t count) {
    for (const struct iovec *part = parts; part < parts + count; part++) {
        if (part->iov_len > 0 &&
            ((uintptr_t)part->iov_base | part->iov_len) % EDO__DIRECT_ALIGNMENT)
            return true;
    }
    return false;
}

/* The caller's node has its variables loaded, so the addresses can be used as they are. */
static struct call transfer_of(int number, const struct iovec *parts, size_t count,
                               uint64_t offset) {
    struct call call = {.file = edo__open_file_find(number), .offset = offset};
    for (const struct iovec *part = parts; part < parts + count; part++)
        call.size += EDO__MIN(part->iov_len, EDO__MAX_TRANSFER - call.size);
    call.misaligned = edo__disk_is_misaligned(parts, count);
    call.data = count == 1 ? parts->iov_base : (void *)parts;
    call.parts = count == 1 ? 0 : count;
    return call;
}

static bool violates_direct_io(const struct call *call) {
    return (call->file->flags & O_DIRECT) &&
           (call->misaligned || call->offset % EDO__DIRECT_ALIGNMENT);
}

/* The call's buffer at index, cut off at the end of the transfer. `before` bytes precede it. */
static struct iovec part_of(const struct call *call, size_t index, size_t before) {
    assert(before < call->size);
    assert(index < EDO__MAX(call->parts, 1));
    if (!call->parts) return (struct iovec){call->data, call->size};
    const struct iovec *part = (const struct iovec *)call->data + index;
    return (struct iovec){edo__operation_locate(call->operation, part->iov_base),
                          EDO__MIN(part->iov_len, call->size - before)};
}

static void flip_within(const struct call *call) {
    assert(call->size > 0);
    uint64_t bit = (uint64_t)call->fault->size % (8 * call->size);
    edo__open_file_flip(call->file, call->offset + bit / 8, bit % 8);
}

static ssize_t read_file(struct call *call) {
    const struct edo__content *content = &call->file->inode->content;
    if (call->size == 0 || call->offset >= content->size) return 0; /* however it is aligned */
    if (violates_direct_io(call)) return -EINVAL;
    call->size = EDO__MIN(call->size, content->size - call->offset);
    edo__inode_refresh(call->file->disk, call->file->inode, call->offset, call->size,
                       call->file->flags & O_DIRECT);
    if (strikes(call, EDO_INJECT_BIT_FLIP)) flip_within(call);
    for (size_t i = 0, done = 0; done < call->size; i++) {
        struct iovec part = part_of(call, i, done);
        done += edo__content_read(content, part.iov_base, part.iov_len, call->offset + done);
    }
    return (ssize_t)call->size;
}

static ssize_t disk_readv(void *context, edo_op *op, int number, const struct iovec *parts,
                          size_t count, uint64_t offset) {
    struct call call = transfer_of(number, parts, count, offset);
    if (!edo__open_file_allows(call.file, O_RDONLY)) return -EBADF;
    if (S_ISDIR(call.file->inode->type)) return call.size > 0 ? -EISDIR : 0;
    call.effect = read_file;
    return submit_io(op, EDO_AT_READ, false, call);
}

static ssize_t disk_read(void *context, edo_op *op, int number, void *buffer, size_t size,
                         uint64_t offset) {
    return disk_readv(context, op, number, &(struct iovec){buffer, size}, 1, offset);
}

static void store(struct call *call, const void *data) {
    bool misdirected = strikes(call, EDO_INJECT_MISDIRECTED_WRITE);
    bool lands = !misdirected && !strikes(call, EDO_INJECT_PHANTOM_WRITE);
    edo__open_file_write(call->file, lands ? data : NULL, call->size, call->offset, call->bits);
    if (misdirected) {
        uint64_t file_size = call->file->inode->content.size;
        uint64_t offset = (uint64_t)call->fault->size % file_size;
        edo__open_file_write(call->file, data, EDO__MIN(call->size, file_size - offset), offset,
                             call->bits);
    }
    if (strikes(call, EDO_INJECT_BIT_FLIP)) flip_within(call);
}

/* The parts are one write, so no power cut shows a sector that has only some of them. */
static char *gather(const struct call *call) {
    char *bytes = edo__sim_alloc(call->size);
    for (size_t i = 0, done = 0; done < call->size; i++) {
        struct iovec part = part_of(call, i, done);
        if (part.iov_len > 0) memcpy(bytes + done, part.iov_base, part.iov_len);
        done += part.iov_len;
    }
    return bytes;
}

/* The call's flags are O_SYNC or O_DSYNC. For a directory the two are alike. */
static uint64_t commits_of(const struct call *call) {
    const struct edo__inode *inode = call->file->inode;
    return call->flags == O_SYNC || S_ISDIR(inode->type) ? inode->sync_commits
                                                         : inode->data_sync_commits;
}

static ssize_t write_file(struct call *call) {
    if (call->size == 0) return 0;
    if (strikes(call, EDO_INJECT_DISK_SHORT_WRITE)) call->size = (size_t)call->fault->size;
    ssize_t admitted = edo__open_file_check_write(call->file, call->size, &call->offset);
    if (violates_direct_io(call)) return -EINVAL;
    if (admitted < 0) return admitted;
    assert((size_t)admitted <= call->size);
    call->size = (size_t)admitted;
    struct edo__content *content = &call->file->inode->content;
    if (call->fails_late && !call->on_complete) {
        /* Only the completion of a direct write moves the size. */
        if (call->offset >= content->size) return -EIO;
        call->size = EDO__MIN(call->size, content->size - call->offset);
    }
    call->file->written_to = call->offset + call->size;
    char *gathered = call->parts ? gather(call) : NULL;
    store(call, gathered ? gathered : call->data);
    edo__sim_free(gathered);
    call->mark = content->changes;
    call->commits = commits_of(call);
    if (call->on_complete) content->pinned_until = EDO__MAX(content->pinned_until, call->done_at);
    return admitted;
}

/* A coin that is independent of the call's latency. */
static bool toss(const struct call *call, uint64_t which) {
    return edo__part_of(edo__mix(call->bits, which), 2);
}

/* If its sync fails, then either the pages' write-back has, or only the flush after it. */
static void sync_written(struct call *call) {
    struct edo__content *content = &call->file->inode->content;
    content->errors += call->sync_fails;
    if (call->sync_fails && toss(call, 1))
        edo__content_fail_sync(content, call->mark, call->offset, call->size, call->bits);
    if (edo__open_file_take_error(call->file)) {
        call->result = -EIO;
        return;
    }
    edo__content_sync_range(content, call->offset, call->size);
    edo__disk_commit(call->file->disk, call->commits);
}

static void transcribe(const struct call *call, const struct iovec *parts, size_t count) {
    char what[200];
    (void)snprintf(what, sizeof what, "wrote to %.150s at offset %" PRIu64, call->file->path,
                   call->offset);
    edo__transcript_transfer(edo__world.sim_task, what, parts, count);
}

static ssize_t disk_writev(void *context, edo_op *op, int number, const struct iovec *parts,
                           size_t count, uint64_t offset) {
    struct call made = transfer_of(number, parts, count, offset);
    if (!edo__open_file_allows(made.file, O_WRONLY)) return -EBADF;
    made.flags = made.file->flags & O_SYNC;
    bool syncs = made.flags & O_DSYNC; /* O_SYNC includes it */
    if (EDO__TRANSCRIBING) transcribe(&made, parts, count);
    made.effect = write_file;
    made.on_complete = syncs && made.size > 0 ? sync_written : NULL;
    submit_io(op, EDO_AT_WRITE, syncs, made);
    if (!(made.file->flags & (O_DSYNC | O_DIRECT)) || made.size == 0) return EDO_PENDING;

    /* These writes wait for the device, whose error can come after it has taken the data. */
    struct call *call = submitted(op);
    if (strikes(call, EDO_INJECT_DISK_ERROR) && toss(call, 2)) {
        call->result = 0;
        call->sync_fails = call->fails_late = true;
    } else if (syncs && call->result == 0) {
        const edo_fault *fault = fault_at(call, EDO_AT_SYNC);
        call->sync_fails = fault && fault->kind == EDO_INJECT_FAILED_SYNC;
    }
    return EDO_PENDING;
}

static ssize_t disk_write(void *context, edo_op *op, int number, const void *data, size_t size,
                          uint64_t offset) {
    return disk_writev(context, op, number, &(struct iovec){(void *)data, size}, 1, offset);
}

/* ---- Syncing and sizing ---- */

static void finish_sync(struct call *call) {
    struct edo__inode *inode = call->file->inode;
    if (S_ISDIR(inode->type)) {
        edo__disk_sync_directory(call->file->disk, inode, call->mark);
    } else if (call->sync_fails) {
        inode->content.errors++;
        edo__content_fail_sync(&inode->content, call->mark, call->offset, call->length, call->bits);
        if (inode->content.writers.root)
            edo__inode_refresh(call->file->disk, inode, call->offset, call->length, false);
    } else if (!call->fails_late && call->length < UINT64_MAX) {
        edo__content_sync_pages(&inode->content, call->offset, call->length);
    } else if (!call->fails_late) {
        edo__content_sync(&inode->content, call->mark);
    }
    call->fails_late |= edo__open_file_take_error(call->file);
    if (call->fails_late) return;
    if (call->flags == O_SYNC) inode->durable_access = inode->access;
    edo__disk_commit(call->file->disk, call->commits);
}

/* A length of UINT64_MAX is the whole file. */
static ssize_t sync_file(edo_op *op, int number, int flags, uint64_t offset, uint64_t length) {
    struct edo__open_file *file = edo__open_file_find(number);
    if (!file || (file->flags & O_PATH)) return -EBADF;
    struct edo__inode *inode = file->inode;
    submit_io(op, S_ISDIR(inode->type) ? EDO_AT_SYNC_DIR : EDO_AT_SYNC, true,
              (struct call){.on_complete = finish_sync,
                            .file = file,
                            .flags = flags,
                            .offset = offset,
                            .length = length});
    edo__inode_collect(inode, offset, length);
    struct call *call = submitted(op);
    call->sync_fails = strikes(call, EDO_INJECT_FAILED_SYNC);
    call->commits = commits_of(call);
    /* One that reports another's error stops before its flush, and so makes nothing durable. */
    call->fails_late = edo__open_file_take_error(file) || call->sync_fails;
    bool covers_all = !call->fails_late && length == UINT64_MAX;
    call->mark = S_ISDIR(inode->type) ? file->disk->changes
                                      : edo__content_begin_sync(&inode->content, covers_all);
    return EDO_PENDING;
}

static ssize_t disk_sync(void *context, edo_op *op, int number, bool data_only) {
    return sync_file(op, number, data_only ? O_DSYNC : O_SYNC, 0, UINT64_MAX);
}

ssize_t edo__disk_sync_range(edo_op *op, int number, uint64_t offset, uint64_t size) {
    const struct edo__open_file *file = edo__open_file_find(number);
    bool whole = file && offset == 0 && size >= file->inode->content.size;
    return sync_file(op, number, O_DSYNC, offset, whole ? UINT64_MAX : size);
}

static ssize_t disk_length(void *context, edo_op *op, int number) {
    const struct edo__open_file *file = edo__open_file_find(number);
    if (!file) return -EBADF;
    edo_stat status;
    edo__inode_stat(file->disk, file->inode, &status);
    return (ssize_t)status.size;
}

static ssize_t truncate_file(struct call *call) {
    edo__open_file_resize(call->file, call->length, call->bits);
    return 0;
}

static ssize_t disk_truncate(void *context, edo_op *op, int number, uint64_t size) {
    struct edo__open_file *file = edo__open_file_find(number);
    if (!file || (file->flags & O_PATH)) return -EBADF;
    if (!edo__open_file_allows(file, O_WRONLY)) return -EINVAL;
    if (size > EDO__LARGEST_FILE) return -EFBIG;
    return submit(op, EDO_AT_TRUNCATE, false,
                  (struct call){truncate_file, .file = file, .length = size});
}

static ssize_t allocate_file(struct call *call) {
    return edo__open_file_allocate(call->file, call->offset, call->length, call->bits);
}

static ssize_t disk_allocate(void *context, edo_op *op, int number, uint64_t offset,
                             uint64_t size) {
    if (!edo__open_file_allows(edo__open_file_find(number), O_WRONLY)) return -EBADF;
    return submit_on(number, op, EDO_AT_WRITE,
                     (struct call){allocate_file, .offset = offset, .length = size});
}

/* ---- Attributes, locks and listings ---- */

static ssize_t stat_path(struct call *call) {
    return edo__disk_stat(disk_of(call), call->path, call->flags, call->data);
}

static ssize_t disk_stat(void *context, edo_op *op, const char *path, bool follow, edo_stat *out) {
    return submit(op, EDO_AT_OPEN, false,
                  (struct call){stat_path, .path = path, .data = out, .flags = follow});
}

static ssize_t stat_file(struct call *call) {
    edo__inode_stat(call->file->disk, call->file->inode, call->data);
    return 0;
}

static ssize_t disk_fstat(void *context, edo_op *op, int number, edo_stat *out) {
    struct edo__open_file *file = edo__open_file_find(number);
    if (!file) return -EBADF;
    return submit(op, EDO_AT_OPEN, false, (struct call){stat_file, .file = file, .data = out});
}

static ssize_t chmod_file(struct call *call) {
    edo__open_file_chmod(call->file, call->access.permissions);
    return 0;
}

static ssize_t disk_chmod(void *context, edo_op *op, int number, mode_t mode) {
    return submit_on(number, op, EDO_AT_TRUNCATE,
                     (struct call){chmod_file, .access.permissions = mode});
}

static ssize_t chmod_path(struct call *call) {
    return edo__disk_chmod(disk_of(call), call->path, call->access.permissions);
}

static ssize_t disk_chmod_path(void *context, edo_op *op, const char *path, mode_t mode) {
    return submit(op, EDO_AT_TRUNCATE, false,
                  (struct call){chmod_path, .path = path, .access.permissions = mode});
}

static ssize_t chown_file(struct call *call) {
    edo__inode_chown(call->file->disk, call->file->inode, call->access.user, call->access.group);
    return 0;
}

static ssize_t disk_chown(void *context, edo_op *op, int number, uid_t user, gid_t group) {
    return submit_on(number, op, EDO_AT_TRUNCATE,
                     (struct call){chown_file, .access = {.user = user, .group = group}});
}

static ssize_t lock_file(struct call *call) {
    return edo__open_file_try_lock(call->file, call->flags);
}

static ssize_t disk_try_lock(void *context, edo_op *op, int number, bool exclusive) {
    const struct edo__open_file *file = edo__open_file_find(number);
    if (file && (file->flags & O_ACCMODE) == O_ACCMODE) return -EBADF; /* open for neither */
    return submit_on(number, op, EDO_AT_OPEN, (struct call){lock_file, .flags = exclusive});
}

static int disk_unlock(void *context, int number) {
    struct edo__open_file *file = edo__open_file_find(number);
    if (!file || (file->flags & O_PATH)) return -EBADF;
    edo__open_file_unlock(file);
    return 0;
}

static ssize_t list_directory(struct call *call) {
    return edo__open_file_list(call->file, call->data, call->length, call->bits);
}

static ssize_t disk_list(void *context, edo_op *op, int number, void *buffer, size_t size) {
    return submit_on(number, op, EDO_AT_READ,
                     (struct call){list_directory, .data = buffer, .length = size});
}

/* ---- Names ---- */

static ssize_t rename_path(struct call *call) {
    return edo__disk_rename(disk_of(call), call->path, call->other_path);
}

static ssize_t disk_rename(void *context, edo_op *op, const char *from, const char *to) {
    return submit(op, EDO_AT_RENAME, false,
                  (struct call){rename_path, .path = from, .other_path = to});
}

static ssize_t remove_path(struct call *call) {
    return edo__disk_remove(disk_of(call), call->path);
}

static ssize_t disk_remove(void *context, edo_op *op, const char *path) {
    return submit(op, EDO_AT_REMOVE, false, (struct call){remove_path, .path = path});
}

static ssize_t make_directory(struct call *call) {
    return edo__disk_mkdir(disk_of(call), call->path, call->access.permissions);
}

static ssize_t disk_mkdir(void *context, edo_op *op, const char *path, mode_t mode) {
    return submit(op, EDO_AT_CREATE, false,
                  (struct call){make_directory, .path = path, .access.permissions = mode});
}

static ssize_t remove_directory(struct call *call) {
    return edo__disk_rmdir(disk_of(call), call->path);
}

static ssize_t disk_rmdir(void *context, edo_op *op, const char *path) {
    return submit(op, EDO_AT_REMOVE, false, (struct call){remove_directory, .path = path});
}

static ssize_t make_link(struct call *call) {
    struct edo__inode *inode = call->file ? call->file->inode : NULL;
    int rc = inode ? 0 : edo__disk_find_inode(disk_of(call), call->path, O_NOFOLLOW, &inode);
    return rc < 0 ? rc : edo__disk_link(disk_of(call), inode, call->other_path);
}

ssize_t edo__disk_link_file(edo_op *op, int number, const char *path) {
    struct edo__open_file *file = edo__open_file_find(number);
    assert(file);
    return submit(op, EDO_AT_CREATE, false,
                  (struct call){make_link, .file = file, .other_path = path});
}

static ssize_t disk_link(void *context, edo_op *op, const char *existing, const char *path) {
    return submit(op, EDO_AT_CREATE, false,
                  (struct call){make_link, .path = existing, .other_path = path});
}

static ssize_t make_symlink(struct call *call) {
    return edo__disk_symlink(disk_of(call), call->path, call->other_path);
}

static ssize_t disk_symlink(void *context, edo_op *op, const char *target, const char *path) {
    return submit(op, EDO_AT_CREATE, false,
                  (struct call){make_symlink, .path = target, .other_path = path});
}

static ssize_t read_link(struct call *call) {
    return edo__disk_readlink(disk_of(call), call->path, call->data, call->length);
}

static ssize_t disk_readlink(void *context, edo_op *op, const char *path, char *buffer,
                             size_t size) {
    return submit(op, EDO_AT_OPEN, false,
                  (struct call){read_link, .path = path, .data = buffer, .length = size});
}

/* Declines, so that the bytes take a read and a write, and meet the latency and faults of both. */
static ssize_t disk_send(void *context, edo_op *op, int file, int socket, size_t size,
                         uint64_t offset) {
    return -EOPNOTSUPP;
}

const edo_storage_provider edo__sim_storage = {
    .size = sizeof(edo_storage_provider),
    .open = disk_open,
    .read = disk_read,
    .write = disk_write,
    .sync = disk_sync,
    .length = disk_length,
    .truncate = disk_truncate,
    .close = disk_close,
    .drop = disk_drop,
    .rename = disk_rename,
    .remove = disk_remove,
    .mkdir = disk_mkdir,
    .readv = disk_readv,
    .writev = disk_writev,
    .allocate = disk_allocate,
    .stat = disk_stat,
    .fstat = disk_fstat,
    .chmod = disk_chmod,
    .chown = disk_chown,
    .try_lock = disk_try_lock,
    .unlock = disk_unlock,
    .list = disk_list,
    .rmdir = disk_rmdir,
    .link = disk_link,
    .symlink = disk_symlink,
    .readlink = disk_readlink,
    .chmod_path = disk_chmod_path,
    .send = disk_send,
};
