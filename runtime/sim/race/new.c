/* C++'s operators new and delete, which the linker's --wrap brings here. Only a C++ program pulls
 * this file in. */
#include "runtime/sim/race/heap.h"

#define NEW(symbol)                                                             \
    void *edo__real##symbol(size_t size) __asm__("__real_" #symbol);            \
    EDO__RACE_ENTRY(void *, __wrap_##symbol, size_t size) {                     \
        return edo__heap_allocated(edo__real##symbol(size), size, EDO__CALLER); \
    }

/* The forms without a size ignore it. */
#define DELETE(symbol)                                                           \
    void edo__real##symbol(void *block, size_t size) __asm__("__real_" #symbol); \
    EDO__RACE_ENTRY(void, __wrap_##symbol, void *block, size_t size) {           \
        edo__heap_freed(block, false, EDO__CALLER);                              \
        edo__real##symbol(block, size);                                          \
    }

NEW(_Znwm)
NEW(_Znam)
DELETE(_ZdlPv)
DELETE(_ZdaPv)
DELETE(_ZdlPvm)
DELETE(_ZdaPvm)
