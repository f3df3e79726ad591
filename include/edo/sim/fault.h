/* Faults: what they are, how to steer the automatic ones, and how to inject one by hand. */
#ifndef EDO_SIM_FAULT_H
#define EDO_SIM_FAULT_H

#include <edo/sim/run.h>

/* Groups of fault families. */
enum {
    EDO_FAULT_NETWORK = 1 << 0, /* cut links, resets, failed connects, short writes, datagrams */
    EDO_FAULT_CRASH = 1 << 1,   /* kills, power cuts, pauses, and restarts and wipes if allowed */
    EDO_FAULT_CLOCK = 1 << 2,   /* drift, wall-clock steps, late timers, slow CPU, stalls */
    EDO_FAULT_BUGGIFY = 1 << 3,
    EDO_FAULT_DISK = 1 << 4,     /* stalls, EIO, ENOSPC, failed syncs */
    EDO_FAULT_CORRUPT = 1 << 5,  /* silent damage: bit flips, misdirected and phantom writes */
    EDO_FAULT_RESOURCE = 1 << 6, /* no descriptors, ports or tasks; clients that vanish */
    EDO_FAULT_ALL = (1 << 7) - 1,
    EDO_FAULT_ALLOCATION = 1 << 7, /* malloc and its kin fail; not a part of EDO_FAULT_ALL */
};

/* The kinds of fault. A kind marked * strikes one call: the node's next call to which it applies.
 * The comments say what the fields of edo_fault mean for each kind. */
typedef enum {
    EDO_INJECT_ANY,             /* stands for every kind where a call says so */
    EDO_INJECT_PARTITION,       /* between node and peer, for duration */
    EDO_INJECT_ONE_WAY,         /* from node to peer, for duration */
    EDO_INJECT_CLOG,            /* the same, and meant to be brief */
    EDO_INJECT_RESET,           /* of node's size-th connection with peer; with 0, of all of them */
    EDO_INJECT_CONNECT_REFUSED, /* * */
    EDO_INJECT_CONNECT_UNREACHABLE, /* * */
    EDO_INJECT_CONNECT_DROPPED,     /* * gets through after duration; with 0, never */
    EDO_INJECT_FAILED_LOOKUP,       /* * */
    EDO_INJECT_SHORT_WRITE,         /* * a socket takes size bytes */
    EDO_INJECT_KILL,                /* size ns after the moment; boots again after duration */
    EDO_INJECT_POWER_CUT,           /* the same */
    EDO_INJECT_PAUSE,               /* the same, and resumes */
    EDO_INJECT_DRIFT,               /* by size millionths, at most half, for duration */
    EDO_INJECT_CLOCK_STEP,          /* the wall clock jumps by size ns */
    EDO_INJECT_LATE_TIMERS,         /* each by up to size ns, for duration */
    EDO_INJECT_SLOW_CPU,            /* each step takes up to size ns, for duration */
    EDO_INJECT_BUGGIFY,             /* * at the site whose "file:line" matches path */
    EDO_INJECT_DISK_STALL,          /* * it and later calls wait, for duration */
    EDO_INJECT_DISK_ERROR,          /* * -EIO, and the call has no effect */
    EDO_INJECT_DISK_FULL,           /* * -ENOSPC */
    EDO_INJECT_DISK_SHORT_WRITE,    /* * of size bytes */
    EDO_INJECT_FAILED_SYNC,         /* * */
    EDO_INJECT_BIT_FLIP,            /* * of bit number size in what is read or written */
    EDO_INJECT_WIRE_FLIP,           /* * of bit number size in what is sent */
    EDO_INJECT_MISDIRECTED_WRITE,   /* * goes to offset size, modulo the file's size */
    EDO_INJECT_PHANTOM_WRITE,       /* * */
    EDO_INJECT_DATAGRAM_LOST,       /* * */
    EDO_INJECT_DATAGRAM_DUPLICATED, /* * a copy arrives duration later; with 0, 100 ms */
    EDO_INJECT_DATAGRAM_REORDERED,  /* * it is that much late, and others overtake it */
    /* * a task or thread stops in mid-step, size memory accesses after the moment, and keeps its
     * worker for duration. path is the name of the call, as in "edo_mutex_lock". */
    EDO_INJECT_STALL,
    EDO_INJECT_NO_DESCRIPTORS,    /* * it and later calls give -EMFILE, for duration */
    EDO_INJECT_NO_PORTS,          /* * it and later calls find no ephemeral port, for duration */
    EDO_INJECT_FAILED_SPAWN,      /* * of a task, a job or a thread */
    EDO_INJECT_FAILED_ALLOCATION, /* * */
    /* node forgets its size-th connection with peer, or with 0 all of them, and tells nobody. With
     * a moment, that happens duration after it. */
    EDO_INJECT_VANISH,
    /* SIGTERM, and a kill once the node's grace_period is over. It boots duration after it has gone
     * down, and with 0 at once. */
    EDO_INJECT_RESTART,
    EDO_INJECT_WIPE, /* a power cut that also empties the disk */
} edo_fault_kind;

/* The calls that a fault can wait for. */
typedef enum {
    EDO_AT_ONCE, /* or for a kind marked *, at any call to which it applies */
    EDO_AT_LOOKUP,
    EDO_AT_CONNECT,
    EDO_AT_SEND, /* on a stream */
    EDO_AT_OPEN, /* that may not create */
    EDO_AT_READ,
    EDO_AT_WRITE,
    EDO_AT_TRUNCATE,
    EDO_AT_SYNC,
    EDO_AT_CREATE, /* of a file or a directory */
    EDO_AT_RENAME,
    EDO_AT_REMOVE,
    EDO_AT_SYNC_DIR,
    EDO_AT_BUGGIFY,
    EDO_AT_DATAGRAM,   /* the sending of one */
    EDO_AT_CALL,       /* just before any call at which a task can be preempted */
    EDO_AT_RETURN,     /* from such a call */
    EDO_AT_DESCRIPTOR, /* a call that takes one */
    EDO_AT_PORT,       /* a call that takes an ephemeral one */
    EDO_AT_SPAWN,
    EDO_AT_ALLOCATION,
} edo_fault_moment;

/* One fault: what strikes, whom and when. edo_fault_kind says what size and duration mean. */
typedef struct {
    edo_fault_kind kind;
    edo_fault_moment moment;
    edo_instant at; /* by the clock of the node "test"; 0 for now */
    /* A name, or several with commas between. NULL for all nodes, except that a crash or a shortage
     * then skips `spared` nodes, and a clock fault skips "test". A stall does so only if there are
     * others. */
    const char *node;
    const char *peer; /* names again; NULL for all others */
    const char *path; /* a pattern for fnmatch(3), on the path as it was opened; NULL for any */
    edo_duration duration; /* 0 or EDO_FOREVER: until it is undone by hand */
    int64_t size;
    uint64_t skip; /* how many of the node's calls at exactly the instant `at` to let pass first */
    /* Set in the list of a run's faults. A script skips such a record, since the test will inject
     * it again. */
    bool by_hand;
    uint64_t reserved[4];
} edo_fault;

/* Copies the record, and makes the fault strike at its time or call. -ENXIO if it names a node that
 * does not exist. */
EDO_API int edo_sim_inject(const edo_fault *fault);

/* The faults that have struck so far, by hand or not, oldest first. NULL past the last. */
EDO_API const edo_fault *edo_sim_fault_at(size_t index);
/* How many of a kind, or of EDO_INJECT_ANY. */
EDO_API uint64_t edo_sim_fault_count(edo_fault_kind kind);
/* As in "power-cut". NULL past the last kind. Works outside a run too. */
EDO_API const char *edo_sim_fault_name(edo_fault_kind kind);

/* ---- Steering the automatic faults. kind may be EDO_INJECT_ANY. ---- */

/* Makes a kind strike at a fixed rate, whatever groups and families are enabled, and in calm
 * periods as in bursts. The rate is a probability per call for a kind marked *, and else the mean
 * number per virtual second, at most a million. EDO_INJECT_ANY covers both sorts, so its rate is at
 * most 1, and it switches no failed allocations on. */
EDO_API int edo_sim_set_rate(edo_fault_kind kind, double rate);

/* Confines a kind to these nodes, peers and paths, each as in edo_fault. */
EDO_API int edo_sim_aim(edo_fault_kind kind, const char *node, const char *peer, const char *path);

/* No automatic fault crashes or pauses a node while this many nodes are down or paused. Nodes of
 * one zone count as one. */
EDO_API void edo_sim_limit_down(size_t nodes);

/* Ends automatic faults, those under way too, and brings back the nodes that they took down. A node
 * that has been told to restart still shuts down, and then boots at once. */
EDO_API void edo_sim_stop_faults(void);
EDO_API void edo_sim_start_faults(void); /* lets them begin again */

/* Ends every fault that was injected by hand, brings back the nodes that those took down, and drops
 * those still to strike. */
EDO_API void edo_sim_undo_faults(void);

/* ---- Swarm over a workload's operations ---- */

/* The most operations that one swarm chooses among. */
#define EDO_MAX_OPERATIONS 64

/* The weights that this seed gives to a workload's operations. */
typedef struct {
    uint32_t internal[EDO_MAX_OPERATIONS + 1];
} edo_swarm;

/* Switches each of count operations off in half the seeds, but leaves at least one on. Those that
 * are on get a weight of 1, 2, 4 or 8. */
EDO_API int edo_sim_swarm_init(edo_swarm *swarm, unsigned count);
EDO_API unsigned edo_sim_swarm_pick(const edo_swarm *swarm); /* one draw */

#endif
