/* Takes a request from its task to the driver or a pool, and its result back. */
#include "runtime/real/request.h"

#include "runtime/real/hold.h"

/* Relaxed: see EDO__HINT. The request's own worker adds to it, and so cannot miss its own. */
static void count_movable(struct edo__request *request, int change) {
    edo__count_pending(request->task, change);
    atomic_fetch_add_explicit(&request->worker->movable_operations, (uint64_t)change,
                              memory_order_relaxed);
}

struct edo__request *edo__request_begin(edo_op *op, enum edo__request_kind kind, int descriptor) {
    struct edo__request *request = edo__request_of(op);
    request->task = edo__current;
    request->worker = edo__this_worker;
    request->kind = kind;
    request->descriptor = descriptor;
    request->in_epoll = request->in_ring = request->cancelled = request->attempted = false;
    request->movable = edo__can_move(request->task);
    if (EDO__UNLIKELY(request->movable))
        count_movable(request, 1);
    else
        EDO__COUNTER_ADD(&request->worker->counters.operations, 1);
    return request;
}

static void request_end(struct edo__request *request) {
    assert(edo__worker_operations(request->worker) > 0);
    if (EDO__UNLIKELY(request->movable))
        count_movable(request, -1);
    else
        EDO__COUNTER_ADD(&request->worker->counters.operations, UINT64_MAX);
}

/* Most such calls need no disk or server, and take less time than the worker's sleep and wake
 * would. */
static bool ends_soon_on_a_thread(const struct edo__request *request) {
    return request->kind >= EDO__FIRST_FILE_KIND && request->kind != EDO__SYNC &&
           request->kind != EDO__SYNC_DATA;
}

static ssize_t end_unless_pending(struct edo__request *request, ssize_t result) {
    if (result == EDO_PENDING && ends_soon_on_a_thread(request))
        request->worker->idling.contacted_peer = request->worker->idling.woke_peer = true;
    if (result != EDO_PENDING)
        request_end(request);
    else if (EDO__UNLIKELY(request->movable))
        edo__worker_offer(request->worker);
    return result;
}

ssize_t edo__request_submit(struct edo__request *request) {
    assert(request->kind < EDO__FIRST_POOL_KIND);
    assert(request->task == edo__current);
    struct edo__driver *driver = &request->worker->driver;
    return end_unless_pending(request, driver->ops->submit(driver, request));
}

ssize_t edo__request_offload(struct edo__request *request) {
    return end_unless_pending(request, edo__file_call_start(request));
}

ssize_t edo__request_perform(struct edo__request *request) {
    return end_unless_pending(request, edo__file_call(request));
}

ssize_t edo__request_defer(struct edo__request *request) {
    return end_unless_pending(request, EDO_PENDING);
}

void edo__request_complete(struct edo__request *request, ssize_t result) {
    assert(!edo__current);
    assert(!request->in_ring);
    assert(result != EDO_PENDING);
    edo_task *held = request->movable ? request->task : NULL;
    if (EDO__UNLIKELY(held ? !edo__try_hold_for_event(held)
                           : request->worker != edo__this_worker)) {
        edo__request_post(request, result);
        return;
    }
    request_end(request);
    edo_op *op = EDO__CONTAINER(request, edo_op, backend);
    op->complete(op, result);
    if (EDO__UNLIKELY(held)) edo__release_hold(held);
}

void edo__request_move_here(struct edo__request *request) {
    assert(request->movable);
    assert(request->task == edo__current);
    count_movable(request, -1);
    request->worker = edo__this_worker;
    count_movable(request, 1);
    edo__worker_offer(request->worker);
}

void edo__request_post(struct edo__request *request, ssize_t result) {
    struct edo__worker *worker = request->worker;
    assert(!request->in_ring);
    request->result = result;
    edo__worker_post(worker, &worker->completions, &request->mailbox_node);
}
