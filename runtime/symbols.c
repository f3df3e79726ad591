/* Looks addresses up with libbacktrace. */
#include "runtime/symbols.h"

#include "runtime/forks.h"
#include "runtime/lock.h"

#include <backtrace.h>
#include <link.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct backtrace_state *symbols;

EDO__HOLD_ACROSS_FORKS(lock)

struct lookup {
    uintptr_t address;
    struct edo__place *places;
    size_t count;
    bool starved;
};

static void note_error(void *data, const char *message, int error) {
    if (error == EMFILE || error == ENFILE || error == ENOMEM)
        ((struct lookup *)data)->starved = true;
}

static int take_line(void *data, uintptr_t address, const char *file, int line,
                     const char *function) {
    struct lookup *lookup = data;
    if (!function || !file || line == 0) return 0;
    lookup->count -= lookup->count == EDO__MOST_INLINED; /* the outermost matters most */
    lookup->places[lookup->count++] = (struct edo__place){function, file, line, 0};
    return 0;
}

static void take_symbol(void *data, uintptr_t address, const char *symbol, uintptr_t start,
                        uintptr_t size) {
    ((struct lookup *)data)->places->function = symbol;
}

static int take_library(struct dl_phdr_info *library, size_t size, void *data) {
    const struct lookup *lookup = data;
    uintptr_t offset = lookup->address - library->dlpi_addr;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || offset - segment->p_vaddr >= segment->p_memsz) continue;
        lookup->places->file = *library->dlpi_name ? library->dlpi_name : program_invocation_name;
        lookup->places->offset = offset;
        return 1;
    }
    return 0;
}

size_t edo__places_of(uintptr_t address, struct edo__place places[EDO__MOST_INLINED]) {
    struct lookup lookup = {.address = address, .places = places};
    *places = (struct edo__place){0};
    edo__lock_mutex(&lock);
    bool is_first = !symbols;
    if (is_first) symbols = backtrace_create_state(NULL, false, note_error, &lookup);
    if (symbols) backtrace_pcinfo(symbols, address, take_line, note_error, &lookup);
    if (symbols && lookup.count == 0)
        backtrace_syminfo(symbols, address, take_symbol, note_error, &lookup);
    /* A state never tries again to read the program, and cannot be freed. */
    if (is_first && lookup.starved && !places->function) symbols = NULL;
    pthread_mutex_unlock(&lock);
    if (lookup.count == 0) dl_iterate_phdr(take_library, &lookup);
    return EDO__MAX(lookup.count, 1);
}
