/* A wait for a file's lock, and the ways in which it ends.
 *
 * A deadline may pass before the call begins, so only a wait that cannot succeed is given one. */
#include "tests/differential/play.h"

enum ending { DEADLINE, ABORT, OWN_CLOSE, UNLOCK, HOLDERS_CLOSE, ENDINGS };

struct request {
    edo_file *file;
    edo_lock_kind kind;
};

static edo_lock_kind draw_kind(void) {
    return below(2) ? EDO_LOCK_SHARED : EDO_LOCK_EXCLUSIVE;
}

static edo_file *open_contended(void) {
    edo_file *file = NULL;
    REQUIRE(edo_file_open(&file, "contended", O_RDWR | O_CREAT, 0600) == 0);
    return file;
}

static int lock(void *arg) {
    const struct request *request = arg;
    return edo_file_lock(request->file, request->kind);
}

static int lock_behind(edo_file *holder, struct request *request, enum ending ending) {
    if (ending == DEADLINE) {
        EDO_TIMEOUT(EDO_MS(1));
        return lock(request);
    }
    EDO_AUTO(edo_task) task = NULL;
    REQUIRE(edo_spawn(&task, lock, request, NULL) == 0);
    settle();
    printf("# the lock %s\n", edo_task_finished(task) ? "did not wait" : "waits");
    if (ending == ABORT)
        edo_abort(task);
    else if (ending == UNLOCK)
        REQUIRE(edo_file_unlock(holder) == 0);
    else
        REQUIRE(edo_file_close(ending == OWN_CLOSE ? request->file : holder) == 0);
    int result = 0;
    REQUIRE(edo_join(task, &result) == 0);
    return result;
}

void wait_for_lock(void) {
    EDO_AUTO(edo_file) holder = open_contended();
    EDO_AUTO(edo_file) waiter = open_contended();
    edo_lock_kind held = draw_kind();
    struct request request = {waiter, draw_kind()};
    enum ending ending = (enum ending)below(ENDINGS);
    NOTE(edo_file_lock(holder, held), "lock", "%d, which is free", held);
    bool shares = held == EDO_LOCK_SHARED && request.kind == EDO_LOCK_SHARED;
    NOTE(shares ? lock(&request) : lock_behind(holder, &request, ending), "lock",
         "%d behind %d, ending %d", request.kind, held, ending);

    edo_file_unref(EDO_STEAL(holder));
    EDO_AUTO(edo_file) latecomer = open_contended();
    edo_lock_kind kind = draw_kind();
    NOTE(edo_file_try_lock(latecomer, kind), "try_lock", "%d, after the wait", kind);
}
