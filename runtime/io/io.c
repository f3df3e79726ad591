/* Waits for provider operations. A completion comes on the task's own thread while the task is not
 * running, so the fields of an edo__io need no lock. */
#include "runtime/io/io.h"

void edo__io_complete(edo_op *op, ssize_t result) {
    struct edo__io *io = EDO__CONTAINER(op, struct edo__io, op);
    assert(io->pending);
    io->pending = false;
    io->result = result;
    edo__interrupt(io->task, EDO__WAIT_COMPLETED);
}

ssize_t edo__io_await(struct edo__io *io, const char *what) {
    assert(io->task == edo__self());
    if (!io->pending) return io->result;
    EDO_SHIELD();
    while (io->pending) edo__wait(io->task, what, EDO_FOREVER);
    return io->result;
}

void edo__io_request_cancel(struct edo__io *io) {
    if (io->pending) EDO__CALL(io->task->runtime->providers.network, cancel, &io->op);
}

ssize_t edo__io_await_cancel(struct edo__io *io, int why) {
    assert(why < 0);
    ssize_t result = edo__io_await(io, "an operation to be cancelled");
    return result == -ECANCELED || result == -EINTR ? why : result;
}

ssize_t edo__io_await_or_cancel(struct edo__io *io, const char *what) {
    assert(io->pending);
    int outcome = edo__wait(io->task, what, EDO_FOREVER);
    assert(outcome < 0 || !io->pending);
    return outcome < 0 ? edo__io_cancel(io, outcome) : io->result;
}
