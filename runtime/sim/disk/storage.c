/* The storage provider: open files, and operations that take time.
 *
 * An operation takes effect at a drawn moment of its time and completes at the end, so a crash or
 * another task's operation can fall on either side of the effect. */
#include "runtime/sim/disk/disk.h"
#include "runtime/sim/disk/tree.h"
#include "runtime/sim/draw.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/memory.h"
#include "runtime/sim/operation.h"

#include <string.h>

#define LARGEST_FILE ((UINT64_C(1) << 44) - EDO__PAGE_SIZE) /* ext4's */
enum { DIRECT_ALIGNMENT = 512, TAIL = 3 };

struct file {
    struct edo__descriptor descriptor;
    struct edo__inode *inode;
    int flags;
    char path[];
};

/* Larger than an op, and rare enough to allocate. The run's end frees one whose task was killed. */
struct call {
    ssize_t (*effect)(struct call *call);
    void (*ending)(struct call *call); /* at the completion, after a successful effect */
    struct edo__operation *operation;
    edo_node *node;
    int number;
    struct file *file; /* looked up anew at each stage */
    const char *path, *other_path;
    void *data;
    size_t size;
    uint64_t offset, mark, luck;
    int flags;
    const edo_fault *fault;
    edo_duration latency;
    edo_instant done_at;
    ssize_t result;
};

struct request {
    struct edo__operation operation;
    struct call *call;
};

static void destroy(struct edo__descriptor *descriptor) {
    struct file *file = EDO__CONTAINER(descriptor, struct file, descriptor);
    edo__inode_release(descriptor->node->disk, file->inode);
    edo__sim_free(file);
}

static struct file *find(int number) {
    return (struct file *)edo__descriptor_find(number, destroy);
}

static bool strikes(const struct call *call, edo_fault_kind kind) {
    return call->fault && call->fault->kind == kind;
}

/* ---- An operation's stages ---- */

static struct call *call_of(struct edo__event *event) {
    struct call *call = EDO__CONTAINER(event, struct request, operation.event)->call;
    if (call->file && !(call->file = find(call->number))) call->result = -EBADF;
    return call;
}

static void complete(struct edo__event *event) {
    struct call *call = call_of(event);
    if (call->ending && call->result >= 0) call->ending(call);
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
                     (edo_duration)edo__part_of(call->luck << 48, (uint64_t)call->latency));
}

void edo__disk_release_calls(edo_node *node) {
    for (struct edo__list *link; (link = edo__list_pop(&node->stalled_calls));)
        begin(EDO__CONTAINER(link, struct request, operation.link)->call);
}

/* EDO_AT_ONCE is for a call that no fault strikes. */
static ssize_t submit(edo_op *op, edo_fault_moment moment, bool syncs, struct call made) {
    struct request *request = edo__operation_begin(op, take_effect);
    struct call *call = request->call = memcpy(edo__sim_alloc(sizeof made), &made, sizeof made);
    call->operation = &request->operation;
    call->node = call->file ? call->file->descriptor.node : edo__world.node;
    if (call->file) call->number = call->file->descriptor.number;
    const char *path = call->file         ? call->file->path
                       : call->other_path ? call->other_path
                                          : call->path;
    if (moment) call->fault = edo__fault_meet(moment, call->node, NULL, path, call->size);
    if (strikes(call, EDO_INJECT_DISK_ERROR)) call->result = -EIO;
    if (strikes(call, EDO_INJECT_DISK_FULL)) call->result = -ENOSPC;

    edo__draws_witness(call->size);
    call->luck = edo__draw("disk latency", 0);
    call->latency = syncs ? edo__latency_of(call->luck, EDO_MS(1), EDO_MS(10), TAIL)
                          : edo__latency_of(call->luck, EDO_US(20), EDO_US(200), TAIL);
    if (call->node->disk_stalls)
        edo__list_push(&call->node->stalled_calls, &request->operation.link);
    else
        begin(call);
    return EDO_PENDING;
}

/* ---- Opening and closing ---- */

static void resize(struct edo__disk *disk, struct edo__inode *inode, uint64_t size, uint64_t luck) {
    disk->pages_used -= inode->content.pages_used;
    edo__content_resize(&inode->content, size, luck);
    disk->pages_used += inode->content.pages_used;
}

static ssize_t open_file(struct call *call) {
    struct edo__disk *disk = edo__disk_of(call->node);
    struct edo__inode *inode = NULL;
    int rc = edo__disk_open(disk, call->path, call->flags, &inode);
    if (rc < 0) return rc;
    if (call->flags & O_TRUNC) resize(disk, inode, 0, call->luck);
    size_t path_size = strlen(call->path) + 1;
    struct file *file = edo__sim_alloc(sizeof *file + path_size);
    *file = (struct file){.descriptor.node = call->node, .inode = inode, .flags = call->flags};
    memcpy(file->path, call->path, path_size);
    return edo__descriptor_open(&file->descriptor, destroy);
}

static ssize_t disk_open(void *context, edo_op *op, const char *path, int flags, mode_t mode) {
    if (flags & O_PATH) flags = (flags & O_DIRECTORY) | O_PATH;
    return submit(op, flags & O_CREAT ? EDO_AT_CREATE : EDO_AT_OPEN, false,
                  (struct call){open_file, .path = path, .flags = flags});
}

static void disk_drop(void *context, int number) {
    struct file *file = find(number);
    if (file) edo__descriptor_close(&file->descriptor);
}

static ssize_t disk_close(void *context, edo_op *op, int number) {
    if (!find(number)) return -EBADF;
    disk_drop(context, number);
    return submit(op, EDO_AT_ONCE, false, (struct call){0});
}

/* ---- Reading and writing ---- */

static bool allows(const struct file *file, int access) {
    int mode = file ? file->flags & (O_ACCMODE | O_PATH) : -1;
    return mode == access || mode == O_RDWR;
}

static bool is_misaligned(const struct file *file, const void *data, size_t size, uint64_t offset) {
    return (file->flags & O_DIRECT) && size > 0 &&
           ((uintptr_t)data | size | offset) % DIRECT_ALIGNMENT;
}

static void flip_within(const struct call *call, uint64_t size) {
    uint64_t bit = (uint64_t)call->fault->size % (8 * size);
    struct edo__content *content = &call->file->inode->content;
    call->node->disk->pages_used -= content->pages_used;
    edo__content_flip(content, call->offset + bit / 8, bit % 8);
    call->node->disk->pages_used += content->pages_used;
}

static ssize_t read_file(struct call *call) {
    const struct edo__content *content = &call->file->inode->content;
    if (strikes(call, EDO_INJECT_BIT_FLIP) && call->offset < content->size)
        flip_within(call, EDO__MIN(call->size, content->size - call->offset));
    return (ssize_t)edo__content_read(content, call->data, call->size, call->offset);
}

static ssize_t disk_read(void *context, edo_op *op, int number, void *buffer, size_t size,
                         uint64_t offset) {
    struct file *file = find(number);
    if (!allows(file, O_RDONLY)) return -EBADF;
    if (S_ISDIR(file->inode->mode)) return size > 0 ? -EISDIR : 0; /* as the ring has it */
    if (is_misaligned(file, buffer, size, offset)) return -EINVAL;
    return submit(
        op, EDO_AT_READ, false,
        (struct call){read_file, .file = file, .data = buffer, .size = size, .offset = offset});
}

static void store(struct call *call, struct edo__content *content) {
    bool misdirected = strikes(call, EDO_INJECT_MISDIRECTED_WRITE);
    bool lands = !misdirected && !strikes(call, EDO_INJECT_PHANTOM_WRITE);
    call->node->disk->pages_used -= content->pages_used;
    edo__content_write(content, lands ? call->data : NULL, call->size, call->offset, call->luck);
    if (misdirected) {
        uint64_t offset = (uint64_t)call->fault->size % content->size;
        edo__content_write(content, call->data, EDO__MIN(call->size, content->size - offset),
                           offset, call->luck);
    }
    call->node->disk->pages_used += content->pages_used;
    if (strikes(call, EDO_INJECT_BIT_FLIP)) flip_within(call, call->size);
}

static ssize_t write_file(struct call *call) {
    const struct edo__disk *disk = call->node->disk;
    struct edo__content *content = &call->file->inode->content;
    if (call->size == 0) return 0;
    if (call->file->flags & O_APPEND) call->offset = content->size; /* as Linux's pwrite does */
    if (call->offset >= LARGEST_FILE) return -EFBIG;
    if (strikes(call, EDO_INJECT_DISK_SHORT_WRITE) && !(call->file->flags & O_DIRECT))
        call->size = (size_t)call->fault->size;
    call->size =
        edo__content_fit(content, EDO__MIN(call->size, LARGEST_FILE - call->offset), call->offset,
                         disk->capacity - EDO__MIN(disk->capacity, disk->pages_used));
    if (call->size == 0) return -ENOSPC;
    store(call, content);
    return (ssize_t)call->size;
}

static void sync_written(struct call *call) {
    if (call->size > 0)
        edo__content_sync_range(&call->file->inode->content, call->offset, call->size);
}

static ssize_t disk_write(void *context, edo_op *op, int number, const void *data, size_t size,
                          uint64_t offset) {
    struct file *file = find(number);
    if (!allows(file, O_WRONLY)) return -EBADF;
    if (is_misaligned(file, data, size, offset)) return -EINVAL;
    bool syncs = file->flags & O_DSYNC; /* O_SYNC includes it */
    return submit(op, EDO_AT_WRITE, syncs,
                  (struct call){write_file, syncs ? sync_written : NULL, .file = file,
                                .data = (void *)data, .size = size, .offset = offset});
}

/* ---- Syncing and sizing ---- */

static void finish_sync(struct call *call) {
    struct edo__inode *inode = call->file->inode;
    if (S_ISDIR(inode->mode)) {
        edo__disk_sync_directory(call->node->disk, inode, call->mark);
    } else if (strikes(call, EDO_INJECT_FAILED_SYNC)) {
        edo__content_fail_sync(&inode->content, call->mark);
        call->result = -EIO;
    } else {
        edo__content_sync(&inode->content, call->mark);
    }
}

static ssize_t disk_sync(void *context, edo_op *op, int number, bool data_only) {
    struct file *file = find(number);
    if (!file || (file->flags & O_PATH)) return -EBADF;
    struct edo__inode *inode = file->inode;
    submit(op, S_ISDIR(inode->mode) ? EDO_AT_SYNC_DIR : EDO_AT_SYNC, true,
           (struct call){.ending = finish_sync, .file = file});
    struct call *call = ((struct request *)(void *)op->backend)->call;
    call->mark = S_ISDIR(inode->mode)
                     ? call->node->disk->changes
                     : edo__content_mark(&inode->content, !strikes(call, EDO_INJECT_FAILED_SYNC));
    return EDO_PENDING;
}

static ssize_t disk_length(void *context, edo_op *op, int number) {
    const struct file *file = find(number);
    if (!file) return -EBADF;
    return S_ISDIR(file->inode->mode) ? EDO__PAGE_SIZE : (ssize_t)file->inode->content.size;
}

static ssize_t truncate_file(struct call *call) {
    resize(call->node->disk, call->file->inode, call->offset, call->luck);
    return 0;
}

static ssize_t disk_truncate(void *context, edo_op *op, int number, uint64_t size) {
    struct file *file = find(number);
    if (!file || (file->flags & O_PATH)) return -EBADF;
    if (!allows(file, O_WRONLY)) return -EINVAL;
    if (size > LARGEST_FILE) return -EFBIG;
    return submit(op, EDO_AT_TRUNCATE, false,
                  (struct call){truncate_file, .file = file, .offset = size});
}

/* ---- Names ---- */

static ssize_t rename_path(struct call *call) {
    return edo__disk_rename(edo__disk_of(call->node), call->path, call->other_path);
}

static ssize_t disk_rename(void *context, edo_op *op, const char *from, const char *to) {
    return submit(op, EDO_AT_RENAME, false,
                  (struct call){rename_path, .path = from, .other_path = to});
}

static ssize_t remove_path(struct call *call) {
    return edo__disk_remove(edo__disk_of(call->node), call->path);
}

static ssize_t disk_remove(void *context, edo_op *op, const char *path) {
    return submit(op, EDO_AT_REMOVE, false, (struct call){remove_path, .path = path});
}

static ssize_t make_directory(struct call *call) {
    return edo__disk_mkdir(edo__disk_of(call->node), call->path);
}

static ssize_t disk_mkdir(void *context, edo_op *op, const char *path, mode_t mode) {
    return submit(op, EDO_AT_CREATE, false, (struct call){make_directory, .path = path});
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
};
