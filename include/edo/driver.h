/* How a run reaches the kernel. */
#ifndef EDO_DRIVER_H
#define EDO_DRIVER_H

#include <edo/base.h>

typedef enum {
    EDO_DRIVER_AUTO,      /* io_uring, and epoll wherever that cannot be set up */
    EDO_DRIVER_URING,     /* or edo_run fails with the kernel's error */
    EDO_DRIVER_EPOLL,     /* makes no io_uring call, not even to try */
    EDO_DRIVER_SIMULATOR, /* under -DSIM, whichever was asked for; it cannot be asked for */
} edo_driver;

/* The driver that a run got. */
typedef struct {
    edo_driver driver;
    int error;        /* the negative errno with which io_uring was refused, or 0 */
    const char *name; /* "uring", "epoll" or "simulator" */
    char reason[160]; /* why this one, in words for a log */
    uint64_t reserved[4];
} edo_driver_info;

/* Describes the driver of the calling task's run. -EPERM on a plain thread. */
EDO_API int edo_driver_describe(edo_driver_info *out);

#endif
