/* Child processes. */
#ifndef EDO_CHILD_H
#define EDO_CHILD_H

#include <edo/net.h>

typedef struct edo_child edo_child;

/* Where one of the child's standard streams leads. With neither field set, the child inherits
 * ours. */
typedef struct {
    edo_stream **pipe; /* to a new pipe, whose other end is stored here */
    const char *path;  /* to a file such as "/dev/null"; one for output is created or appended to */
    uint64_t reserved[2];
} edo_child_stream;

typedef struct {
    edo_child_stream input, output, errors;
    const char *directory;          /* default: ours, to which the streams' paths stay relative */
    const char *const *environment; /* "NAME=value" up to a NULL; default: ours */
    bool errors_to_output;          /* as 2>&1, in place of `errors` */
    bool own_group;     /* it leads a new process group, and edo_child_signal signals all of that */
    bool kill_on_unref; /* the last unref sends SIGKILL; by default the child runs on */
    uint64_t reserved[8];
} edo_child_options;

/* How a child ended. */
typedef struct {
    int code;   /* what it passed to exit, or 128 plus the signal's number, as in a shell */
    int signal; /* that ended it, or 0 */
    uint64_t reserved[4];
} edo_child_status;

/* Starts argv[0], looked up in our PATH unless it has a slash, with argv up to a NULL. No shell
 * reads them. The child starts with no signal blocked and with the default action for SIGPIPE and
 * SIGCHLD. Waits, and sees abort and deadline only on entry. Gives exec's error, such as -ENOENT;
 * -EAGAIN at the limit on processes; and -ETXTBSY if the file stays open for writing for two
 * seconds. Under -DSIM it fails the run. */
EDO_API int edo_child_spawn(edo_child **out, const char *const *argv,
                            const edo_child_options *options);

/* Waits until it has ended; status may be NULL. It is reaped whether or not anyone waits. -ECHILD
 * if the program has reaped it, or has begun to ignore SIGCHLD since the spawn, or if it outlived
 * its run and no thread could be started for it. */
EDO_API int edo_child_wait(edo_child *child, edo_child_status *status);
EDO_API edo_case edo_on_child_exit(edo_child *child, edo_child_status *status);

/* -ESRCH once it has ended, so this never signals a process that has reused its pid. A group can be
 * signalled after that too: its leader stays a zombie until the last unref. */
EDO_API int edo_child_signal(edo_child *child, int number);
EDO_API pid_t edo_child_pid(const edo_child *child); /* 0 for NULL */
EDO_API edo_child *edo_child_ref(edo_child *child);
EDO_API void edo_child_unref(edo_child *child);
EDO_DEFINE_AUTO(edo_child, edo_child_unref)

#endif
