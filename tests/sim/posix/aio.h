/* What the tests of Linux's AIO share. */
#ifndef EDO_TESTS_SIM_POSIX_AIO_H
#define EDO_TESTS_SIM_POSIX_AIO_H

#include "tests/sim/posix/files.h"
#include "tests/sim/posix/raw_syscall.h"

#include <linux/aio_abi.h>

enum { BLOCK = 4096 };

/* REQUEST(opcode, descriptor, buffer, size, more fields of struct iocb) */
#define REQUEST(opcode, fd, buffer, ...)                 \
    (&(struct iocb){.aio_lio_opcode = IOCB_CMD_##opcode, \
                    .aio_fildes = (uint32_t)(fd),        \
                    .aio_buf = (uintptr_t)(buffer),      \
                    .aio_nbytes = __VA_ARGS__})

static inline aio_context_t new_context(unsigned events) {
    aio_context_t context = 0;
    CHECK_OK(RAW(io_setup, events, &context));
    return context;
}

/* 0 or a negative errno. */
static inline int submit(aio_context_t context, struct iocb *request) {
    return RAW(io_submit, context, 1L, &request) == 1 ? 0 : -errno;
}

static inline struct io_event reap(aio_context_t context) {
    struct io_event event = {0};
    CHECK_EQ(RAW(io_getevents, context, 1L, 1L, &event, NULL), 1);
    return event;
}

static inline int64_t perform(aio_context_t context, struct iocb *request) {
    CHECK_OK(submit(context, request));
    struct io_event event = reap(context);
    CHECK(event.obj == (uintptr_t)request && event.data == request->aio_data && event.res2 == 0);
    return event.res;
}

#endif
