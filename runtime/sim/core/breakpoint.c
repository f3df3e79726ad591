/* Patches code. Its mappings are private, so no file or other process sees that. */
#include "runtime/sim/core/breakpoint.h"

#include "runtime/sim/core/cpu.h"
#include "runtime/sim/core/libraries.h"

#include <sys/mman.h>
#include <unistd.h>

char *edo__breakpoint_address;

static struct {
    unsigned char original[sizeof edo__breakpoint_code.bytes];
    struct edo__segment writable[8];
    size_t writable_count;
} breakpoint;

static int protect(const struct edo__segment *segment, int more) {
    char *start = segment->start - (uintptr_t)segment->start % (uintptr_t)getpagesize();
    int rc = mprotect(start, (size_t)(segment->end - start), PROT_READ | PROT_EXEC | more);
    return rc < 0 ? -errno : 0;
}

void edo__breakpoints_end(void) {
    assert(!edo__breakpoint_address);
    while (breakpoint.writable_count > 0)
        protect(&breakpoint.writable[--breakpoint.writable_count], 0);
}

static int make_writable(const char *address) {
    for (size_t i = 0; i < breakpoint.writable_count; i++) {
        if (address >= breakpoint.writable[i].start && address < breakpoint.writable[i].end)
            return 0;
    }
    if (breakpoint.writable_count == EDO__COUNT(breakpoint.writable)) edo__breakpoints_end();
    struct edo__segment *segment = &breakpoint.writable[breakpoint.writable_count];
    int rc = edo__find_segment(address, segment) ? protect(segment, PROT_WRITE) : -EFAULT;
    breakpoint.writable_count += rc == 0;
    return rc;
}

static void patch(char *address, const unsigned char *bytes) {
    for (size_t i = 0; i < edo__breakpoint_code.size; i++) address[i] = (char)bytes[i];
    __builtin___clear_cache(address, address + edo__breakpoint_code.size);
}

static bool has_any_breakpoint(const char *address) {
    for (size_t i = 0; i < edo__breakpoint_code.size; i++) {
        if ((unsigned char)address[i] != edo__breakpoint_code.bytes[i]) return false;
    }
    return true;
}

int edo__breakpoint_set(char *address) {
    assert(!edo__breakpoint_address);
    int rc = has_any_breakpoint(address) ? -EEXIST : make_writable(address);
    if (rc < 0) return rc;
    for (size_t i = 0; i < EDO__MIN(edo__breakpoint_code.size, sizeof breakpoint.original); i++)
        breakpoint.original[i] = (unsigned char)address[i];
    edo__breakpoint_address = address;
    patch(address, edo__breakpoint_code.bytes);
    return 0;
}

char *edo__breakpoint_clear(void) {
    if (edo__breakpoint_address) patch(edo__breakpoint_address, breakpoint.original);
    return EDO_STEAL(edo__breakpoint_address);
}
