/* Maps a code address to a source line, or else to an offset in a program or library. */
#include "runtime/debug/symbols.h"

#include "runtime/debug/debug_info.h"
#include "runtime/util/parse.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>

/* The location's offset is the address until its library is found. */
static int take_library(struct dl_phdr_info *library, size_t size, void *data) {
    struct edo__location *location = data;
    uintptr_t offset = location->offset - library->dlpi_addr;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || offset - segment->p_vaddr >= segment->p_memsz) continue;
        location->file = *library->dlpi_name ? library->dlpi_name : program_invocation_name;
        location->offset = offset;
        return 1;
    }
    return 0;
}

struct edo__location edo__place_in_library(uintptr_t address) {
    struct edo__location location = {.offset = address};
    dl_iterate_phdr(take_library, &location);
    Dl_info symbol;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    if (dladdr((const void *)address, &symbol)) location.function = symbol.dli_sname;
    return location;
}

/* The debug information is that of the libraries which were loaded at the first call. */
size_t edo__symbolize(uintptr_t address, struct edo__location locations[EDO__MAX_INLINED]) {
    *locations = (struct edo__location){0};
    size_t count = edo__debug_info_find(address, locations);
    assert(count <= EDO__MAX_INLINED);
    if (count > 0) return count;
    const char *function = locations->function;
    *locations = edo__place_in_library(address);
    if (function) locations->function = function;
    return 1;
}

int edo__format_location(char *buffer, size_t size, const struct edo__location *location) {
    const char *function = location->function ? location->function : "an unnamed function";
    if (!location->file) return snprintf(buffer, size, "%s", function);
    if (location->line)
        return snprintf(buffer, size, "%s (%s:%d)", function, location->file, location->line);
    return snprintf(buffer, size, "%s (%s+%#" PRIxPTR ")", function, location->file,
                    location->offset);
}

bool edo__is_wrapper(const struct edo__location *location) {
    return edo__begins_with(location->function, "edo__wrap_");
}

bool edo__is_task_entry(const struct edo__location *location) {
    return edo__begins_with(location->function, "edo__task_run"); /* gcc may add a suffix */
}
