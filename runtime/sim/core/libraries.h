/* Finds the variables of the program's shared libraries, of which each node gets a copy, and tells
 * the program's code from the rest. */
#ifndef EDO_RUNTIME_SIM_CORE_LIBRARIES_H
#define EDO_RUNTIME_SIM_CORE_LIBRARIES_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool edo__library_contains(const struct dl_phdr_info *library, uintptr_t address);

/* Whether all workers share even its thread-locals: it is libc, the allocator, a sanitizer or the
 * like, or edo_sim_share_library has named it. */
bool edo__is_wholly_shared(const struct dl_phdr_info *library);

/* Whether it is libc, the loader, the unwinder, a sanitizer or the like. */
bool edo__is_runtime_library(const char *path);

/* Whether commands use the process's copy of it, and not one of their own. */
bool edo__commands_share(const char *path);

/* Calls found for each contiguous range of them. Thread-locals are tls_blocks.h's. */
void edo__find_library_variables(void (*found)(char *start, size_t size));

/* Whether each node has its own copy of this variable, or of those of the library that has this
 * address. */
bool edo__is_per_node(const void *address);

/* Before a run, or a sweep's forks. */
void edo__find_program_code(void);

/* Whether a library has been loaded since then, which a fork's parent knows nothing of. */
bool edo__has_new_libraries(void);

/* A command's binary or library, which one node has to itself. False if there are too many. */
bool edo__add_own_library(const char *base, const ElfW(Phdr) * segments, size_t count);
bool edo__is_in_own_library(const void *address);
void edo__forget_own_libraries(void); /* once they are all unloaded */

/* Whether this is code of the executable's, but not edo's, or of a library that each node has its
 * own copy of. Safe in a signal handler. */
bool edo__is_program_code(const void *address);

/* Whether it is code of a shared libstdc++ or libc++, which waits and locks for the program. */
bool edo__is_cxx_runtime(const void *address);

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern const char __ehdr_start[], _etext[];

static inline bool edo__is_in_executable(const void *address) {
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)_etext;
}

/* Whether it is an entry to a sanitizer or an allocator that is linked into the executable, and
 * that edo__is_program_code cannot tell from the program. */
bool edo__is_linked_in_runtime(const void *address);

bool edo__under_valgrind(void);

struct edo__segment {
    char *start, *end;
    const char *base; /* of its library */
    const char *path; /* empty for the executable */
};

/* Leaves *out alone if no library has the address. */
bool edo__find_segment(const void *address, struct edo__segment *out);

#endif
