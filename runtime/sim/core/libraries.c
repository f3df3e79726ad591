/* Walks the loaded libraries' segments; libraries.h says what for. */
#include "runtime/sim/core/libraries.h"

#include "runtime/sim/core/node.h"
#include "runtime/util/code_ranges.h"
#include "runtime/util/sanitizers.h"

#include <edo/sim/libc.h>

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* The simulator itself runs on these, or the test's framework does. */
static const char *const runtimes[] = {
    "ld-linux",      "linux-vdso", "libc.so",      "libm.so",    "libdl.so",
    "libpthread.so", "librt.so",   "libmimalloc",  "libasan",    "libubsan",
    "liblsan",       "libtsan",    "libclang_rt.", "vgpreload_", "libcmocka.so",
};

/* Beside the compilers' libraries: OpenSSL takes milliseconds to start, its objects are passed from
 * node to node, and it knows nothing of the process that it is in. */
static const char *const always_shared[] = {
    "libgcc_s.so", "libatomic.so", "libstdc++", "libc++", "libunwind", "libssl.so", "libcrypto.so",
};

static const char *also_shared[32];
static size_t also_shared_count;

int edo_sim_share_library(const char *prefix) {
    if (!prefix || !*prefix) return -EINVAL;
    if (edo__simulating) return -EBUSY;
    if (also_shared_count == EDO__COUNT(also_shared)) return -E2BIG;
    also_shared[also_shared_count++] = prefix;
    return 0;
}

static bool is_among(const char *path, const char *const *prefixes, size_t count) {
    const char *name = basename(path);
    for (size_t i = 0; i < count; i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) return true;
    }
    return false;
}

bool edo__library_contains(const struct dl_phdr_info *library, uintptr_t address) {
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            address - library->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

bool edo__is_runtime_library(const char *path) {
    static const char *const unwinders[] = {"libgcc_s.so", "libunwind"};
    return is_among(path, runtimes, EDO__COUNT(runtimes)) ||
           is_among(path, unwinders, EDO__COUNT(unwinders));
}

bool edo__commands_share(const char *path) {
    static const char *const rest_of_glibc[] = {"libresolv.so", "libutil.so", "libanl.so",
                                                "libmvec.so", "libnsl.so.1"};
    static const char *const unwinder[] = {"libgcc_s.so"};
    return is_among(path, runtimes, EDO__COUNT(runtimes)) || is_among(path, unwinder, 1) ||
           is_among(path, rest_of_glibc, EDO__COUNT(rest_of_glibc)) ||
           is_among(path, also_shared, also_shared_count);
}

/* All nodes allocate from one heap, whichever library keeps that; malloc itself is a hook. */
bool edo__is_wholly_shared(const struct dl_phdr_info *library) {
    return *library->dlpi_name && (is_among(library->dlpi_name, runtimes, EDO__COUNT(runtimes)) ||
                                   is_among(library->dlpi_name, also_shared, also_shared_count) ||
                                   edo__library_contains(library, (uintptr_t)malloc_usable_size));
}

/* The main program has an empty name. */
static bool is_shared(const struct dl_phdr_info *library) {
    const char *path = library->dlpi_name;
    return !*path || is_among(path, always_shared, EDO__COUNT(always_shared)) ||
           edo__is_wholly_shared(library);
}

/* Where the part that is read-only after relocation ends. It is at the start of a segment. */
static uintptr_t end_of_constants(const struct dl_phdr_info *library) {
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_GNU_RELRO) return segment->p_vaddr + segment->p_memsz;
    }
    return 0;
}

static int visit(struct dl_phdr_info *library, size_t size, void *arg) {
    void (*found)(char *, size_t) = *(void (**)(char *, size_t))arg;
    if (is_shared(library)) return 0;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W)) continue;
        uintptr_t start = EDO__MAX(segment->p_vaddr, end_of_constants(library));
        uintptr_t end = segment->p_vaddr + segment->p_memsz;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        if (start < end) found((char *)(library->dlpi_addr + start), end - start);
    }
    return 0;
}

void edo__find_library_variables(void (*found)(char *start, size_t size)) {
    dl_iterate_phdr(visit, (void *)&found);
}

/* Looks at the copied ranges, and not at the name: a library loaded during the run is not copied.
 */
static int is_copied_library_of(struct dl_phdr_info *library, size_t size, void *address) {
    if (!*library->dlpi_name || !edo__library_contains(library, (uintptr_t)address)) return 0;
    for (const struct edo__span *span = edo__world.node->domain.locals; span && span->size;
         span++) {
        if (edo__library_contains(library, (uintptr_t)span->start)) return 1;
    }
    return 0;
}

/* ---- Code ---- */

struct ranges {
    size_t count;
    struct range {
        uintptr_t start, end;
    } all[8192]; /* sorted; libraries past that many count as shared */
};

static struct ranges program_code, edo_code, cxx_runtime, own_libraries;
static bool has_linked_in_runtime, under_valgrind;

static void add_range(struct ranges *ranges, uintptr_t start, uintptr_t end) {
    if (start == end || ranges->count == EDO__COUNT(ranges->all)) return;
    size_t i = ranges->count++;
    for (; i > 0 && ranges->all[i - 1].start > start; i--) ranges->all[i] = ranges->all[i - 1];
    ranges->all[i] = (struct range){start, end};
}

static bool is_within(const struct ranges *ranges, uintptr_t address) {
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (address < ranges->all[middle].start)
            high = middle;
        else if (address >= ranges->all[middle].end)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

static int add_program_code(struct dl_phdr_info *library, size_t size, void *arg) {
    static const char *const cxx_runtimes[] = {"libstdc++", "libc++"};
    bool is_cxx = is_among(library->dlpi_name, cxx_runtimes, EDO__COUNT(cxx_runtimes));
    under_valgrind |= strstr(library->dlpi_name, "/vgpreload_") != NULL;
    if (*library->dlpi_name && is_shared(library) && !is_cxx) return 0;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            add_range(is_cxx ? &cxx_runtime : &program_code, start, start + segment->p_memsz);
    }
    return 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern const struct edo__code_range __start_edo_code_ranges[], __stop_edo_code_ranges[];
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static uintptr_t address_in(const int *field) {
    return (uintptr_t)field + (uintptr_t)(intptr_t)*field;
}

static int take_count_of_loads(struct dl_phdr_info *library, size_t size, void *count) {
    *(uint64_t *)count = library->dlpi_adds;
    return 1;
}

static uint64_t loads_before_run;

bool edo__has_new_libraries(void) {
    uint64_t loads = 0;
    dl_iterate_phdr(take_count_of_loads, &loads);
    return loads != loads_before_run;
}

void edo__find_program_code(void) {
    dl_iterate_phdr(take_count_of_loads, &loads_before_run);
    program_code.count = cxx_runtime.count = 0;
    dl_iterate_phdr(add_program_code, NULL);
    has_linked_in_runtime = edo__is_in_executable((const void *)malloc_usable_size) ||
                            edo__is_in_executable((const void *)__sanitizer_set_death_callback);
    if (edo_code.count > 0) return;
    for (const struct edo__code_range *range = __start_edo_code_ranges;
         range < __stop_edo_code_ranges; range++)
        add_range(&edo_code, address_in(&range->start), address_in(&range->end));
    assert(edo_code.count < EDO__COUNT(edo_code.all));
    assert(!edo__is_program_code((const void *)edo__find_program_code));
}

bool edo__add_own_library(const char *base, const ElfW(Phdr) * segments, size_t count) {
    if (EDO__MAX(program_code.count, own_libraries.count) + count > EDO__COUNT(program_code.all))
        return false;
    uintptr_t end = 0;
    for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_LOAD) continue;
        end = (uintptr_t)base + segment->p_vaddr + segment->p_memsz;
        if (segment->p_flags & PF_X) add_range(&program_code, end - segment->p_memsz, end);
    }
    add_range(&own_libraries, (uintptr_t)base, end);
    return true;
}

void edo__forget_own_libraries(void) {
    own_libraries.count = 0;
    edo__find_program_code();
}

bool edo__is_in_own_library(const void *address) {
    return is_within(&own_libraries, (uintptr_t)address);
}

bool edo__is_per_node(const void *address) {
    return edo__is_in_own_library(address) || edo__domain_span(&edo__world.node->domain, address) ||
           edo__is_worker_local(address) || dl_iterate_phdr(is_copied_library_of, (void *)address);
}

bool edo__is_program_code(const void *address) {
    return is_within(&program_code, (uintptr_t)address) &&
           !is_within(&edo_code, (uintptr_t)address);
}

bool edo__is_cxx_runtime(const void *address) {
    return is_within(&cxx_runtime, (uintptr_t)address);
}

/* The executable exports those, since its libraries call them too. */
bool edo__is_linked_in_runtime(const void *address) {
    Dl_info found;
    return has_linked_in_runtime && edo__is_in_executable(address) && dladdr(address, &found) &&
           found.dli_saddr == address;
}

bool edo__under_valgrind(void) {
    return under_valgrind;
}

/* The segment's start is the address until it is found. */
static int take_segment(struct dl_phdr_info *library, size_t size, void *arg) {
    struct edo__segment *out = arg;
    char *base = (char *)library->dlpi_addr; /* NOLINT(performance-no-int-to-ptr) */
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t offset = (uintptr_t)out->start - library->dlpi_addr - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || offset >= segment->p_memsz) continue;
        char *start = out->start - offset;
        *out = (struct edo__segment){start, start + segment->p_memsz, base, library->dlpi_name};
        return 1;
    }
    return 0;
}

bool edo__find_segment(const void *address, struct edo__segment *out) {
    struct edo__segment found = {.start = (char *)address};
    if (!dl_iterate_phdr(take_segment, &found)) return false;
    *out = found;
    return true;
}
