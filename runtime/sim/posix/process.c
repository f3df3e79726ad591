/* A node's table of descriptors, and the calls that any of them takes. */
#include "runtime/sim/posix/process.h"

#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/file.h"
#include "runtime/sim/posix/handlers.h"
#include "runtime/sim/posix/libc.h"
#include "runtime/sim/posix/mappings.h"
#include "runtime/sim/posix/readiness.h"
#include "runtime/sim/posix/subsystem.h"
#include "runtime/sim/posix/timers.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>

#define SETTABLE_FLAGS (O_APPEND | O_ASYNC | O_NONBLOCK | O_NOATIME)

edo_task *edo__caller(void) {
    if (!edo__world.sim_task)
        EDO__FAIL(EDO_SIM_ESCAPE, "an invariant or a liveness condition made a call that waits");
    return edo__current;
}

void edo__not_simulated(const char *what) {
    bool in_command = edo__world.node && edo__node_posix(edo__world.node)->executable;
    EDO__FAIL(EDO_SIM_ESCAPE, "%s is not simulated: %s", what,
              in_command
                  ? "turn off the feature that needs it, or replace the call with EDO_REPLACE_LIBC"
                  : "use EDO_ON_HOST() to let it reach the host");
}

/* ---- The table ---- */

struct edo__process *edo__process_of(edo_node *node) {
    struct edo__node_posix *state = edo__node_posix(node);
    if (state->process) return state->process;
    state->process = edo__sim_new(sizeof *state->process);
    edo__list_init(&state->process->descriptions);
    edo__list_init(&state->process->aio_contexts);
    edo__list_init(&state->process->pieces);
    edo__list_init(&state->process->mappings);
    edo__list_init(&state->process->writers);
    return state->process;
}

static void destroy(struct edo__description *description) {
    edo__list_remove(&description->link);
    assert(edo__list_empty(&description->waiters)); /* a waiting call has a reference */
    edo__observers_detach(description);
    description->kind->close(description);
    edo__sim_free(description);
}

void edo__process_end(edo_node *node) {
    struct edo__process *process = edo__node_posix(node)->process;
    if (!process) return;
    assert(!process->crashed);
    process->crashed = true;
    edo__aio_process_ends(process);
    edo__mappings_end(node);
    while (!edo__list_empty(&process->descriptions))
        destroy(EDO__CONTAINER(process->descriptions.next, struct edo__description, link));
    edo__files_process_ends(node);
    while (!edo__list_empty(&process->pieces)) edo__sim_free(edo__list_pop(&process->pieces));
    edo__sim_free(process->slots);
    edo__number_set_clear(&process->numbers);
    edo__sim_free(process->limits);
    edo__sim_free(process->host_entry);
    edo__handlers_free(process->handlers);
    edo__timers_end(node);
    edo__getopt_state_free(process->getopt);
    edo__sim_free(EDO_STEAL(edo__node_posix(node)->process));
}

static struct edo__fd_slot *slot_in(const edo_node *node, int descriptor) {
    const struct edo__process *process = edo__node_posix(node)->process;
    size_t index = (size_t)descriptor;
    if (!process || index >= process->capacity) return NULL;
    return process->slots[index].description ? &process->slots[index] : NULL;
}

static void description_init(struct edo__description *description, int flags) {
    assert(description->refs == 0);
    description->flags = flags & ~(O_CLOEXEC | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC);
    EDO__RACE_CHECK(forget, description);
    edo__list_init(&description->waiters);
    edo__list_init(&description->observers);
    edo__list_push(&edo__process_of(edo__world.node)->descriptions, &description->link);
}

static int install(struct edo__description *description, int descriptor, int ticket,
                   bool closes_on_exec) {
    assert((ticket == 0) == (descriptor < EDO__STANDARD_STREAMS));
    struct edo__process *process = edo__process_of(edo__world.node);
    assert(ticket == 0 || descriptor >= EDO__FIRST_SIMULATED || process->has_low_numbers);
    size_t index = (size_t)descriptor;
    EDO__MAKE_ROOM(process->slots, process->capacity, index);
    process->slots[index] = (struct edo__fd_slot){description, ticket, closes_on_exec};
    edo__number_set_add(&process->numbers, index);
    description->refs++;
    return descriptor;
}

static bool is_standard(int descriptor) {
    return descriptor >= 0 && descriptor < EDO__STANDARD_STREAMS;
}

static struct edo__description *open_standard(int descriptor) {
    struct edo__description *description = edo__standard_stream_new(descriptor);
    description_init(description, O_RDWR);
    return description;
}

static bool on_test_node(void) {
    return edo__world.node->index == 0;
}

/* A standard stream is opened when it is first used, and again after a close. */
static struct edo__fd_slot *slot_of(int descriptor) {
    if (is_standard(descriptor) && !on_test_node() && !slot_in(edo__world.node, descriptor))
        install(open_standard(descriptor), descriptor, 0, false);
    return slot_in(edo__world.node, descriptor);
}

int edo__log_stream_of(const edo_node *node, int descriptor) {
    const struct edo__fd_slot *slot = slot_in(node, descriptor);
    if (!slot) return node->index > 0 && is_standard(descriptor) ? descriptor : 0;
    const struct edo__file *file = edo__file_of(slot->description);
    return file ? file->log_stream : 0;
}

struct edo__description *edo__description_get(int descriptor) {
    const struct edo__fd_slot *slot = slot_of(descriptor);
    if (!slot) return NULL;
    assert(slot->description->refs > 0);
    slot->description->refs++;
    return slot->description;
}

void edo__description_put(struct edo__description **description) {
    assert(!*description || (*description)->refs > 0);
    if (*description && --(*description)->refs == 0) destroy(*description);
}

int edo__yield_if_refused(int result) {
    if (result == -EMFILE && edo__world.sim_task) edo__begin_blocking_call();
    return result;
}

int edo__ticket_for(const char *kind) {
    if (!edo__descriptors_admit(edo__world.node, edo__world.sim_task, 0, 1))
        return edo__yield_if_refused(-EMFILE);
    return edo__ticket_take(edo__world.node, edo__world.sim_task, 0, kind);
}

static int soft_limit(void) {
    return (int)edo__world.node->descriptors.soft_limit;
}

/* Programs size tables by the limit, and trust it to keep select's sets whole. So the host's
 * numbers stay the host's only while there is another below the limit. */
static int lowest_free_number(int minimum) {
    struct edo__process *process = edo__process_of(edo__world.node);
    if (!process->has_low_numbers) {
        int number = (int)edo__number_set_first_absent(
            &process->numbers, (size_t)EDO__MAX(minimum, EDO__FIRST_SIMULATED));
        if (number < soft_limit() || minimum >= EDO__FIRST_SIMULATED) return number;
        process->has_low_numbers = true;
    }
    return (int)edo__number_set_first_absent(&process->numbers,
                                             (size_t)EDO__MAX(minimum, EDO__STANDARD_STREAMS));
}

int edo__description_open(struct edo__description *description, int flags, int ticket) {
    description_init(description, flags);
    return install(description, lowest_free_number(0), ticket, flags & O_CLOEXEC);
}

/* ---- The calls ---- */

static bool writes_to_log(int descriptor) {
    return edo__log_stream_of(edo__world.node, descriptor) != 0;
}

static bool has_low_numbers(void) {
    const struct edo__process *process = edo__node_posix(edo__world.node)->process;
    return process && process->has_low_numbers;
}

static int close_descriptor(int descriptor) {
    struct edo__fd_slot *slot = slot_in(edo__world.node, descriptor);
    if (!slot) return is_standard(descriptor) ? 0 : -EBADF;
    struct edo__process *process = edo__node_posix(edo__world.node)->process;
    struct edo__description *description = EDO_STEAL(slot->description);
    edo__number_set_remove(&process->numbers, (size_t)descriptor);
    edo__ticket_return(edo__world.node, slot->ticket);
    if (description->kind->descriptor_closed) description->kind->descriptor_closed(description);
    edo__description_put(&description);
    return 0;
}

static int close_descriptors(unsigned first, unsigned last) {
    size_t end = edo__process_of(edo__world.node)->capacity;
    for (unsigned descriptor = first; descriptor < end && descriptor <= last; descriptor++)
        close_descriptor((int)descriptor);
    return 0;
}

struct edo__description *edo__description_share(int descriptor) {
    if (!is_standard(descriptor) || !on_test_node()) return edo__description_get(descriptor);
    struct edo__description *description = open_standard(descriptor);
    description->refs++;
    return description;
}

#define SOURCE(name, descriptor)                                                     \
    __attribute__((cleanup(edo__description_put))) struct edo__description *(name) = \
        edo__description_share(descriptor)

int edo__description_install(struct edo__description *description, int minimum, bool closes_on_exec,
                             const char *kind) {
    if (!edo__descriptors_admit(edo__world.node, edo__world.sim_task, minimum, 1)) return -EMFILE;
    int number = lowest_free_number(minimum);
    if (number >= soft_limit()) return -EMFILE;
    int ticket = edo__ticket_take(edo__world.node, edo__world.sim_task, minimum, kind);
    return install(description, number, ticket, closes_on_exec);
}

static int duplicate(int descriptor, int minimum, bool closes_on_exec) {
    SOURCE(description, descriptor);
    if (!description) return -EBADF;
    if (minimum < 0 || minimum >= soft_limit()) return -EINVAL;
    return edo__description_install(description, minimum, closes_on_exec, "duplicate");
}

/* It names its number, so Linux never refuses it with EMFILE. */
static int duplicate_onto(int descriptor, int to, int flags) {
    assert(descriptor != to);
    if (to >= soft_limit()) return -EBADF;
    bool from_host = descriptor >= EDO__STANDARD_STREAMS && edo__is_hosts(descriptor);
    if (soft_limit() <= EDO__FIRST_SIMULATED && !is_standard(to))
        edo__process_of(edo__world.node)->has_low_numbers = true;
    if (from_host || edo__is_hosts(to))
        edo__not_simulated("dup2 with one of the host's descriptors");
    SOURCE(description, descriptor);
    if (!description) return -EBADF;
    if (is_standard(to)) {
        close_descriptor(to);
        return install(description, to, 0, flags & O_CLOEXEC);
    }
    int wanted = slot_of(to) ? slot_of(to)->ticket : to;
    close_descriptor(to);
    const struct edo__number_set *taken = &edo__world.node->descriptors.taken;
    if (edo__number_set_first_absent(taken, (size_t)wanted) != (size_t)wanted) wanted = 0;
    int ticket = edo__ticket_take(edo__world.node, edo__world.sim_task, wanted, "duplicate");
    return install(description, to, ticket, flags & O_CLOEXEC);
}

int edo__check_parts(const struct iovec *parts, int count) {
    if (count < 0 || count > IOV_MAX) return -EINVAL;
    if (count > 0 && !parts) return -EFAULT;
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        if (parts[i].iov_len > SSIZE_MAX - total) return -EINVAL;
        if (parts[i].iov_len > 0 && !parts[i].iov_base) return -EFAULT;
        total += parts[i].iov_len;
    }
    return 0;
}

static ssize_t transfer(bool writes, int descriptor, const struct iovec *parts, int count,
                        off_t offset) {
    EDO__DESCRIPTION(description, descriptor);
    if (!description || (description->flags & O_ACCMODE) == (writes ? O_RDONLY : O_WRONLY))
        return -EBADF;
    __auto_type move = writes ? description->kind->write : description->kind->read;
    int rc = move ? edo__check_parts(parts, count) : -EINVAL;
    if (rc != 0) return rc;
    if (writes) edo__libc_accesses_parts(parts, (size_t)count, EDO__MOST_CHECKED_OUTPUT, false);
    ssize_t size = move(description, parts, (size_t)count, offset);
    if (!writes && size > 0) edo__libc_accesses_parts(parts, (size_t)count, (size_t)size, true);
    return size;
}

static ssize_t read_parts(int descriptor, const struct iovec *parts, int count, off_t offset) {
    return EDO__INTERRUPTIBLE(transfer(false, descriptor, parts, count, offset));
}

static ssize_t write_parts(int descriptor, const struct iovec *parts, int count, off_t offset) {
    return EDO__INTERRUPTIBLE(transfer(true, descriptor, parts, count, offset));
}

static int fail_run_if_enosys(int result, const char *call, unsigned long command) {
    if (result != -ENOSYS) return result;
    char what[64];
    (void)snprintf(what, sizeof what, "%s with command %#lx", call, command);
    edo__not_simulated(what);
}

/* As Linux's fcntl_setlk does, undoes a POSIX lock whose descriptor was closed during the call. */
static int confirm_lock(struct edo__description *description, int descriptor) {
    const struct edo__fd_slot *slot = slot_of(descriptor);
    if (slot && slot->description == description) return 0;
    if (description->kind->descriptor_closed) description->kind->descriptor_closed(description);
    return -EBADF;
}

static int control(int descriptor, int command, void *argument) {
    int value = (int)(intptr_t)argument;
    if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
        return edo__yield_if_refused(duplicate(descriptor, value, command == F_DUPFD_CLOEXEC));
    EDO__DESCRIPTION(description, descriptor);
    if (!description) return -EBADF;
    switch (command) {
    case F_GETFD: return slot_of(descriptor)->closes_on_exec ? FD_CLOEXEC : 0;
    case F_SETFD: slot_of(descriptor)->closes_on_exec = value & FD_CLOEXEC; return 0;
    case F_GETFL: return description->flags;
    case F_SETFL:
        description->flags = (description->flags & ~SETTABLE_FLAGS) | (value & SETTABLE_FLAGS);
        if (edo__file_of(description))
            edo__file_set_direct(edo__file_of(description), value & O_DIRECT);
        return 0;
    default: break;
    }
    const struct edo__description_ops *kind = description->kind;
    int rc = kind->fcntl ? kind->fcntl(description, command, argument) : -ENOSYS;
    if (rc == 0 && (command == F_SETLK || command == F_SETLKW))
        return confirm_lock(description, descriptor);
    return fail_run_if_enosys(rc, "fcntl", (unsigned)command);
}

static int do_fcntl(int descriptor, int command, void *argument) {
    if (command != F_SETLKW && command != F_OFD_SETLKW)
        return control(descriptor, command, argument);
    return EDO__INTERRUPTIBLE(control(descriptor, command, argument));
}

static int do_ioctl(int descriptor, unsigned long request, void *argument) {
    EDO__DESCRIPTION(description, descriptor);
    if (!description) return -EBADF;
    switch (request) {
    case FIOCLEX:
    case FIONCLEX: slot_of(descriptor)->closes_on_exec = request == FIOCLEX; return 0;
    case FIONBIO:
        if (!argument) return -EFAULT;
        description->flags &= ~O_NONBLOCK;
        description->flags |= *(const int *)argument ? O_NONBLOCK : 0;
        return 0;
    case TCGETS:
    case TIOCGWINSZ: return -ENOTTY;
    default: break;
    }
    const struct edo__description_ops *kind = description->kind;
    return fail_run_if_enosys(kind->ioctl ? kind->ioctl(description, request, argument) : -ENOSYS,
                              "ioctl", request);
}

static int do_fstat(int descriptor, struct stat *out) {
    EDO__DESCRIPTION(description, descriptor);
    struct stat status = {0};
    int rc = description ? description->kind->stat(description, &status) : -EBADF;
    if (rc == 0) *out = status;
    return rc;
}

const struct edo__descriptor_hooks edo__sim_descriptor_hooks = {
    .on_test_node = on_test_node,
    .has_low_numbers = has_low_numbers,
    .writes_to_log = writes_to_log,
    .prlimit = edo__prlimit,
    .close = close_descriptor,
    .close_range = close_descriptors,
    .duplicate_onto = duplicate_onto,
    .read = read_parts,
    .write = write_parts,
    .fcntl = do_fcntl,
    .ioctl = do_ioctl,
    .fstat = do_fstat,
};
