/* The state that the emulation of libc has for each node. */
#ifndef EDO_RUNTIME_SIM_POSIX_SUBSYSTEM_H
#define EDO_RUNTIME_SIM_POSIX_SUBSYSTEM_H

#include "runtime/sim/core/descriptors.h"
#include "runtime/sim/core/subsystem.h"
#include "runtime/sim/posix/environment.h"
#include "runtime/sim/posix/getopt.h"
#include "runtime/sim/posix/machine.h"

#include <stdio.h>

struct edo__node_posix {
    FILE *stdio[EDO__STANDARD_STREAMS]; /* stdin, stdout and stderr, while another node's are loaded
                                         */
    struct edo__output *output;         /* NULL until it writes to its log */
    struct edo__getopt_variables getopt; /* saved here while another node's are loaded */
    struct edo__environment environment;
    struct edo__boot_settings settings;
    struct edo__process *process; /* once it has used a file descriptor through libc */
    struct {
        struct edo__list all;
        int started, running;
    } threads; /* that this boot has started through libc */
    struct edo__exit_record *exit_handlers, *quick_exit_handlers;
    const char *executable; /* the host's path of its command, or NULL */
};

extern struct edo__subsystem edo__posix_subsystem;

static inline struct edo__node_posix *edo__node_posix(const edo_node *node) {
    return edo__node_state(node, &edo__posix_subsystem);
}

#endif
