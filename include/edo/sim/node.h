/* Simulated machines, their disks, and the links between them. */
#ifndef EDO_SIM_NODE_H
#define EDO_SIM_NODE_H

#include <edo/sim/run.h>
#include <edo/task.h>

/* A machine with its own address, clock and disk, whose "." is writable and durable.
 * A listener on 0.0.0.0 is reached as "name:port". The handle lives as long as the run. */
typedef struct edo_node edo_node;

/* The most nodes that one run can have. */
#define EDO_MAX_NODES 65000

/* A boot's soft and hard RLIMIT_NOFILE, in that order, unless its node sets max_descriptors. */
#define EDO_DEFAULT_DESCRIPTORS 65536
#define EDO_MAX_DESCRIPTORS 1048576

typedef struct {
    /* Copied; resolves to the node's address; -EEXIST if taken, ignoring case. Up to EDO_MAX_NAME
     * bytes, and no comma. */
    const char *name;
    edo_fn main; /* runs at every boot; on return its other tasks are aborted and it stays down */
    void *arg;
    bool spared;              /* from automatic crashes, pauses and shortages */
    bool restart_on_exit;     /* boots again, up to a second after main has returned */
    bool may_fail;            /* a result other than 0 from main does not fail the run */
    bool starts_down;         /* until edo_sim_restart, so that files can be put there first */
    uint64_t disk_capacity;   /* bytes of file data, in pages of 4 KiB; default: 16 GiB */
    unsigned workers;         /* simulated; default: as edo_sim_options.workers */
    size_t stack_size;        /* of main, and its tasks' default; default: as in edo_sim_options */
    uint64_t max_descriptors; /* each boot's RLIMIT_NOFILE; default: 65,536 soft, 1,048,576 hard */
    uint64_t memory_budget;   /* in bytes, for each boot; default: none */
    /* Copied. Nodes that name the same zone lose power together, and are often cut off together. */
    const char *zone;
    edo_duration grace_period; /* from a restart's SIGTERM to its kill; default: 30 s */
    bool graceful_restarts;    /* EDO_FAULT_CRASH may send it SIGTERM, and boot it again */
    bool may_be_wiped;         /* EDO_FAULT_CRASH may bring it back with an empty disk */
    /* These two are as in edo_options, with main for the root. edo_sim_options can set them too. */
    EDO__NEW_WORD bool migratable;
    bool pin_workers;
    /* As on ext4, a power cut loses only its disk's latest changes to names, and a file's sync
     * makes those before the file's last change durable. Default: only what POSIX promises. */
    bool ordered_names;
    /* In place of main: a program of the host's and its arguments, up to a NULL. A name without a
     * slash is looked up in the host's PATH. One that cannot be simulated fails the run at once. */
    const char *const *command;
    /* Of the command: "NAME=value", up to a NULL; default: empty. Both lists are copied. */
    const char *const *environment;
    uint64_t reserved[5];
} edo_node_options;

/* out may be NULL. -EINVAL beyond EDO_MAX_WORKERS, EDO_MAX_STACK_SIZE or EDO_MAX_DESCRIPTORS, for
 * both or neither of main and command, an empty command, or an environment without one. */
EDO_API int edo_sim_node_start(edo_node **out, const edo_node_options *options);
/* From its next boot on, the node runs this in place of its main or its command. The lists are as
 * in edo_node_options. -EINVAL for the test's node or a workload's. */
EDO_API int edo_sim_node_set_command(edo_node *node, const char *const *command,
                                     const char *const *environment);
EDO_API edo_node *edo_sim_self(void);                   /* the calling task's */
EDO_API edo_node *edo_sim_node_named(const char *name); /* or NULL */
EDO_API edo_node *edo_sim_node_at(size_t index);        /* in order of start from "test", or NULL */
EDO_API const char *edo_sim_node_name(const edo_node *node);
EDO_API const char *edo_sim_node_address(const edo_node *node); /* as in "10.0.0.2" */
/* The names of a zone's nodes so far, with commas between, as an edo_fault takes them. NULL if it
 * has none. The text lives as long as the run. */
EDO_API const char *edo_sim_zone_nodes(const char *zone);
EDO_API uint64_t edo_sim_node_boots(const edo_node *node); /* so far, the first included */
EDO_API bool edo_sim_node_up(const edo_node *node);        /* also while paused */

/* What a node's present boot holds. All are 0 while it is down. */
typedef struct {
    uint64_t descriptors; /* edo's handles and libc's alike, besides the three standard streams */
    uint64_t tasks;       /* that have not finished: its main, and jobs and threads too */
    uint64_t bytes;       /* as memory_budget counts them */
    uint64_t reserved[8];
} edo_node_usage;

/* Takes no time, so an invariant may call it. If a check fails before any time has passed, the
 * report lists the node's descriptors and memory, and where they come from. -EPERM outside a run.
 */
EDO_API int edo_sim_node_usage(const edo_node *node, edo_node_usage *out);

/* Waits until the node is down. Stores what main returned, or -EOWNERDEAD after a crash, in *result
 * (may be NULL). */
EDO_API int edo_sim_node_wait(edo_node *node, int *result);

/* As edo_spawn, on another node. -EHOSTDOWN if that is down. */
EDO_API int edo_sim_spawn_on(edo_node *node, edo_task **out, edo_fn fn, void *arg,
                             const edo_spawn_options *options);

/* Another node's copy of an EDO_NODE_LOCAL variable, good until the caller waits or is stalled. */
#define EDO_ON_NODE(node, variable) (*(__typeof__(variable) *)edo_sim_node_local(node, &(variable)))
EDO_API void *edo_sim_node_local(edo_node *node, const void *variable);

/* ---- Stopping and starting ----
 *
 * A call does nothing if the node is already in that state, but a killed node can still lose power.
 * A task may stop its own node: a kill or a power cut then does not return, and a pause returns at
 * the resume. */

/* Tasks vanish, peers see the sockets close, the page cache stays. */
EDO_API void edo_sim_kill(edo_node *node);
/* Tasks vanish, peers hear nothing, unsynced data may be lost. */
EDO_API void edo_sim_power_off(edo_node *node);
EDO_API void edo_sim_restart(edo_node *node); /* boots a node that is down */
EDO_API void edo_sim_pause(edo_node *node);   /* its tasks take no step until the resume */
EDO_API void edo_sim_resume(edo_node *node);

/* As kill(1). The signal goes to the node's edo_signals handles that list it, or else to its
 * sigwait or to the handler that this boot has set. With none of those it has its default action,
 * at once unless the node blocks it, which for most signals is edo_sim_kill. -ESRCH if the node is
 * down. */
EDO_API int edo_sim_signal(edo_node *node, int number);

/* ---- Disks. These take no time, and no fault strikes them. ----
 *
 * A relative path starts at the node's working directory, which is /home unless it calls chdir. */

EDO_API int edo_sim_wipe(edo_node *node); /* -EBUSY while the node is up */
/* Makes or replaces a file, and the directories that lead to it, all durable. */
EDO_API int edo_sim_put_file(edo_node *node, const char *path, const void *data, size_t size);
/* Copies up to size bytes of what the node would read, and returns the file's whole size. */
EDO_API ssize_t edo_sim_get_file(edo_node *node, const char *path, void *buffer, size_t size);

/* ---- Links ---- */

EDO_API void edo_sim_partition(edo_node *a, edo_node *b); /* both directions */
EDO_API void edo_sim_partition_one_way(edo_node *from, edo_node *to);
EDO_API void edo_sim_heal(void); /* ends every partition and clog */

/* How fast one direction between two nodes is. */
typedef struct {
    /* A segment takes a time between these, at most an hour. Default: 0.1 to 1 ms, and one in 64
     * takes 2 to 64 times as long. */
    edo_duration min_latency, max_latency;
    uint64_t bytes_per_second; /* shared by the link's connections; default: no limit */
    uint64_t reserved[4];
} edo_link_options;

/* Sets one direction. */
EDO_API int edo_sim_set_link(edo_node *from, edo_node *to, const edo_link_options *options);

#endif
