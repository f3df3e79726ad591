/* How rebuilt code calls the race check. */
#ifndef EDO_RUNTIME_SIM_RACE_ACCESS_H
#define EDO_RUNTIME_SIM_RACE_ACCESS_H

#include "runtime/sim/race/shadow.h"

/* Defines a function that the program calls by this symbol. It is weak, since some libraries bring
 * their own, and exported for shared libraries that were rebuilt. */
#define EDO__RACE_ENTRY(type, symbol, ...)                  \
    __attribute__((weak, visibility("default")))            \
    type edo__entry_##symbol(__VA_ARGS__) __asm__(#symbol); \
    type edo__entry_##symbol(__VA_ARGS__)

struct edo__caller {
    const void *pc;
    uintptr_t stack; /* its stack pointer, or 0 if that is not known */
};

/* Of the function in which this stands. */
#define EDO__CALLER \
    ((struct edo__caller){__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa()})

/* As edo__race_site_of, or 0 if the caller is not instrumented: it was not rebuilt, or is exempt.
 */
uint32_t edo__race_site_of_call(struct edo__race_task *task, struct edo__caller caller,
                                const char *what, size_t size);

/* The function `call` reads or writes for its caller. */
void edo__race_touch(const void *address, size_t size, unsigned kind, const char *call,
                     struct edo__caller caller);

/* Whether any instrumented code has been loaded. */
extern bool edo__race_instrumented;

#endif
