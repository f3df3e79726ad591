/* Finds the code of the sanitizers' runtimes, whose calls to libc are no part of a run. */
#include "libc-hooks/hook.h"

#include <link.h>
#include <string.h>

/* One linked into the program, and each kind as a library. */
enum { MAX_RUNTIMES = 8 };
static struct { uintptr_t start, end; } runtimes[MAX_RUNTIMES];
size_t edo__sanitizer_count;

static void add_runtime(uintptr_t start, uintptr_t end) {
    assert(start <= end);
    if (edo__sanitizer_count == MAX_RUNTIMES) return;
    runtimes[edo__sanitizer_count].start = start;
    runtimes[edo__sanitizer_count++].end = end;
}

static int add_if_runtime(struct dl_phdr_info *library, size_t size, void *arg) {
    static const char *const names[] = {"/libasan.so", "/libubsan.so", "/liblsan.so", "/libtsan.so",
                                        "/libclang_rt."};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (!strstr(library->dlpi_name, names[i])) continue;
        for (size_t k = 0; k < library->dlpi_phnum; k++) {
            const ElfW(Phdr) *segment = &library->dlpi_phdr[k];
            uintptr_t start = library->dlpi_addr + segment->p_vaddr;
            if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
                add_runtime(start, start + segment->p_memsz);
        }
    }
    return 0;
}

/* The linker keeps an archive's members together, and in those of gcc and of clang the code that
 * symbolizes lies between the first and the last of these. A shared runtime exports some too. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern const char __ehdr_start[], _etext[];
__attribute__((weak,
               visibility("default"))) extern const char _ZN11__sanitizer15internal_getpidEv[],
    _ZN11__sanitizer18BufferedStackTrace10UnwindSlowEmj[], __asan_backtrace_create_state[],
    __asan_backtrace_release_view[];
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void add_static_runtime(void) {
    const char *const marks[] = {_ZN11__sanitizer15internal_getpidEv,
                                 _ZN11__sanitizer18BufferedStackTrace10UnwindSlowEmj,
                                 __asan_backtrace_create_state, __asan_backtrace_release_view};
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        uintptr_t mark = (uintptr_t)marks[i];
        if (mark <= (uintptr_t)__ehdr_start || mark >= (uintptr_t)_etext) continue;
        if (mark < start) start = mark;
        if (mark > end) end = mark;
    }
    if (end) add_runtime(start, end);
}

/* Not at a hook's call: the leak checker makes some with the loader locked. Early, since a
 * program's own constructor may call edo_run. */
__attribute__((constructor(101))) static void find_runtimes(void) {
    add_static_runtime();
    dl_iterate_phdr(add_if_runtime, NULL);
}

bool edo__is_in_sanitizer(const void *code) {
    for (size_t i = 0; i < edo__sanitizer_count; i++) {
        if ((uintptr_t)code >= runtimes[i].start && (uintptr_t)code < runtimes[i].end) return true;
    }
    return false;
}
