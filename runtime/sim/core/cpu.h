/* What stepping needs to know of a CPU: cpu_x86_64.c and cpu_aarch64.c. A context is that of a
 * signal handler. */
#ifndef EDO_RUNTIME_SIM_CORE_CPU_H
#define EDO_RUNTIME_SIM_CORE_CPU_H

#include "runtime/util/base.h"

#include <ucontext.h>

struct edo__instruction {
    enum {
        EDO__OTHER,
        EDO__ACCESS,    /* of memory at `address` */
        EDO__UPDATE,    /* a load and then a store there, between which another core can store */
        EDO__SPIN_HINT, /* pause or yield */
        EDO__CALLS,
        EDO__RETURNS,
        EDO__JUMPS_BY_GOT, /* as a stub in the procedure linkage table does */
        EDO__JUMPS_BY_REGISTER,
        EDO__BREAKS,
    } kind;
    char *address;
    size_t size;    /* of an update */
    bool may_bind;  /* it is what an unbound stub jumps to */
    bool is_opaque; /* it begins a helper of the compiler's that chooses its path by the CPU */
    char *ends_at;  /* for a sequence that must not be stepped through; or NULL */
};

struct edo__breakpoint_code {
    size_t size;
    size_t trap_offset; /* how far past it the trap leaves the program counter */
    unsigned char bytes[4];
};
extern const struct edo__breakpoint_code edo__breakpoint_code;

char *edo__cpu_pc(const ucontext_t *context);
char *edo__cpu_sp(const ucontext_t *context);
void edo__cpu_set_pc(ucontext_t *context, const char *pc);
char *edo__cpu_return_address(const ucontext_t *context); /* at a function's first instruction */
uint64_t edo__cpu_hash_registers(const ucontext_t *context);

/* The instruction at the program counter. */
struct edo__instruction edo__cpu_decode(const ucontext_t *context);

/* How the next instruction is executed alone. */
enum edo__step {
    EDO__TRAPS,        /* the CPU traps after it, until edo__cpu_run */
    EDO__EMULATED,     /* it has been, in the context */
    EDO__FALLS_THROUGH /* by a breakpoint at the one that follows, which has that size too */
};
enum edo__step edo__cpu_step(ucontext_t *context);
void edo__cpu_run(ucontext_t *context);

/* All of a context's registers, in a block for edo__sim_free. NULL if they cannot be saved. */
struct edo__saved_registers *edo__cpu_save(const ucontext_t *context);
void edo__cpu_restore(ucontext_t *context, const struct edo__saved_registers *saved);

/* Makes the context call fn, below its red zone, and then trap at edo__cpu_diversion_end. An
 * unwinder takes fn to have interrupted the context's instruction. */
void edo__cpu_divert(ucontext_t *context, void (*fn)(void));
extern const char edo__cpu_diversion_end[];

#endif
