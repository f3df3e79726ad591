/* Without libbacktrace, only functions that are exported have names. */
#include "runtime/debug/debug_info.h"

size_t edo__debug_info_find(uintptr_t address, struct edo__location locations[EDO__MAX_INLINED]) {
    return 0;
}
