/* Finds the function behind a hook, in the symbol tables of the loaded libraries.
 *
 * dlsym will not do, since a hook's first call may come anywhere. It forgets dlerror's error and
 * frees its text, it allocates and locks, which a signal handler may not, and before glibc 2.36
 * RTLD_NEXT gives a symbol's oldest version. Nothing here calls a function that a sanitizer
 * intercepts, since sanitizers call hooks while they start. */
#include "libc-hooks/lookup.h"

#include <gnu/lib-names.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/auxv.h>

enum { NOT_DEFAULT_VERSION = 0x8000 };

#pragma weak _DYNAMIC /* a static program has none, and is told so */

/* What follows the prefix, or NULL. */
static const char *skip_prefix(const char *text, const char *prefix) {
    for (; *prefix; prefix++)
        if (*text++ != *prefix) return NULL;
    return text;
}

static bool equal(const char *a, const char *b) {
    const char *rest = skip_prefix(a, b);
    return rest && !*rest;
}

/* An entry of the dynamic section, or NULL. The loader relocates only those that it can write. */
static const void *dynamic_entry(const struct link_map *library, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        uintptr_t address = entry->d_un.d_ptr;
        if (entry->d_tag != tag) continue;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        return (const void *)(address < library->l_addr ? address + library->l_addr : address);
    }
    return NULL;
}

/* The symbols that may have this name are those from *first up to the result: one chain of the
 * DT_GNU_HASH table, whose hash is djb2, or without that table all of them. */
static uint32_t candidates(const struct link_map *library, const char *name, uint32_t *first) {
    const struct {
        uint32_t bucket_count, first_hashed, filter_size, filter_shift;
        uintptr_t filter[]; /* then the buckets, then a word for each symbol */
    } *gnu = dynamic_entry(library, DT_GNU_HASH);
    *first = 0;
    if (!gnu) { /* the older table begins with the numbers of buckets and of symbols */
        const uint32_t *counts = dynamic_entry(library, DT_HASH);
        return counts ? counts[1] : 0;
    }
    uint32_t hash = 5381;
    for (; *name; name++) hash = hash * 33 + (unsigned char)*name;
    const uint32_t *buckets = (const uint32_t *)(gnu->filter + gnu->filter_size);
    uint32_t last = *first = buckets[hash % gnu->bucket_count];
    if (last == 0) return 0;
    while (!(buckets[gnu->bucket_count + last - gnu->first_hashed] & 1)) last++;
    return last + 1;
}

/* Its default version, which is the one that the headers declare; or else any; or NULL. */
static void *find_in(const struct link_map *library, const char *name) {
    const ElfW(Sym) *symbols = dynamic_entry(library, DT_SYMTAB), *found = NULL;
    const char *names = dynamic_entry(library, DT_STRTAB);
    const ElfW(Versym) *versions = dynamic_entry(library, DT_VERSYM);
    for (uint32_t i, end = candidates(library, name, &i); i < end; i++) {
        if (symbols[i].st_shndx == SHN_UNDEF || !equal(names + symbols[i].st_name, name)) continue;
        if (!found || !(versions && versions[i] & NOT_DEFAULT_VERSION)) found = &symbols[i];
    }
    if (!found) return NULL;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    void *address = (void *)(library->l_addr + found->st_value);
    if (ELF64_ST_TYPE(found->st_info) != STT_GNU_IFUNC) return address;
    return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
}

static bool is_libc(const struct link_map *library) {
    const char *base = library->l_name;
    for (const char *at = base; *at; at++)
        if (*at == '/') base = at + 1;
    return equal(base, LIBC_SO);
}

/* The list is in the order of the loader's search, but for the vDSO, whose functions set no errno.
 * It cannot change before libc, where the walk ends for any function that this libc has. */
void *edo__hooks_find_real(const char *interceptor, const char *name) {
    bool past_hooks = false;
    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next) {
        if (skip_prefix(library->l_name, "linux-vdso")) continue;
        /* clang links a sanitizer's interceptors into the program, where the hooks displace them.
         */
        void *found = find_in(library, interceptor);
        /* A second copy may come after libc, and has to live long enough to be reported. */
        if (!found && (past_hooks || is_libc(library))) found = find_in(library, name);
        if (found) return found;
        past_hooks |= library->l_ld == _DYNAMIC;
    }
    return NULL;
}

bool edo__hooks_library_defines(const char *name) {
    bool past_hooks = false;
    for (const struct link_map *library = _r_debug.r_map; library && !is_libc(library);
         library = library->l_next) {
        if (past_hooks && find_in(library, name)) return true;
        past_hooks |= library->l_ld == _DYNAMIC;
    }
    return false;
}

void *edo__hooks_find_in_libc(const char *name) {
    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next) {
        if (is_libc(library)) return find_in(library, name);
    }
    return NULL;
}
