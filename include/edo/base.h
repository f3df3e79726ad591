/* The macros and types that the other headers share. */
#ifndef EDO_BASE_H
#define EDO_BASE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Marks what the libraries export. */
#ifdef __cplusplus
#define EDO_API extern "C" __attribute__((visibility("default")))
#else
#define EDO_API extern __attribute__((visibility("default")))
#endif

/* Ignoring such a call's result is a warning. */
#define EDO_MUST_USE __attribute__((warn_unused_result))

/* The body of a task. What it returns is the task's result. */
typedef int (*edo_fn)(void *arg);

/* Declares a handle that is unreferenced at the end of its block: EDO_AUTO(edo_stream) s = NULL;
 * Always initialise it, and never jump past it with goto. */
#define EDO_AUTO(type) __attribute__((cleanup(type##_auto_release), unused)) __typeof__(type *)

/* Makes EDO_AUTO(type) call release(pointer), which must accept NULL. Use it at file scope, with
 * no semicolon. */
#define EDO_DEFINE_AUTO(type, release)                                                      \
    __attribute__((unused)) static inline void type##_auto_release(__typeof__(type *) *p) { \
        release(*p);                                                                        \
    }

/* Yields the pointer and sets the variable to NULL, to move a reference out of an EDO_AUTO
 * variable. */
#define EDO_STEAL(variable)                            \
    __extension__({                                    \
        __typeof__(variable) *edo__from = &(variable); \
        __typeof__(variable) edo__stolen = *edo__from; \
        *edo__from = NULL;                             \
        edo__stolen;                                   \
    })

/* Under -DSIM, gives a static or global variable one copy per node, reset to its initial value at
 * every boot: static EDO_NODE_LOCAL int hits; Nothing in production. */
#ifdef SIM
#define EDO_NODE_LOCAL __attribute__((section("edo_node_local")))
#else
#define EDO_NODE_LOCAL
#endif

/* Puts a small field in what was a reserved word, and not in the padding before that, where a
 * program that was built earlier may have left anything. */
#define EDO__NEW_WORD __attribute__((aligned(8)))

#define EDO__PASTE(a, b) a##b
#define EDO__NAME(prefix, number) EDO__PASTE(prefix, number)

/* Each library defines one of these two, and every file that includes this header refers to one,
 * so that a mismatch between -DSIM and the library stops the link and explains itself. */
EDO_API const char edo_compiled_with_DSIM_so_link_edo_sim_not_edo;
EDO_API const char edo_compiled_without_DSIM_so_link_edo_not_edo_sim;

#if defined(SIM) && !defined(EDO__EITHER_BACKEND)
#include <edo/redirects.inc>
#endif

#ifndef EDO__EITHER_BACKEND
__attribute__((used, retain)) static const char *const edo__backend_expected =
#ifdef SIM
    &edo_compiled_with_DSIM_so_link_edo_sim_not_edo;
#else
    &edo_compiled_without_DSIM_so_link_edo_not_edo_sim;
#endif
#endif

#endif
