/* Maps ELF files, and reads their dynamic sections.
 *
 * Unwinders, debuggers and edo itself find code through glibc's list of libraries. To get onto it,
 * dlopen is given a placeholder: a small file in memory with no code, which reserves the object's
 * addresses. The object is then mapped over it, and takes its name and its program headers. */
#include "runtime/sim/command/object.h"

#include "runtime/sim/core/memory.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __x86_64__
#define MACHINE EM_X86_64
#else
#define MACHINE EM_AARCH64
#endif

enum { MAX_SEGMENTS = 32, HIDDEN_VERSION = 0x8000 };

static uintptr_t page_start(uintptr_t offset) {
    return offset & -(uintptr_t)getpagesize();
}

static uintptr_t page_end(uintptr_t offset) {
    return page_start(offset + (uintptr_t)getpagesize() - 1);
}

/* ---- The dynamic section ---- */

uintptr_t edo__object_value(const struct edo__object *object, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = object->dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
}

/* glibc adds the base to some of the entries of what it loads. */
const void *edo__object_table(const struct edo__object *object, ElfW(Sxword) tag) {
    uintptr_t value = edo__object_value(object, tag), base = (uintptr_t)object->base;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return value ? (const void *)(object->is_shared && value >= base ? value : base + value) : NULL;
}

const char *edo__object_text(const struct edo__object *object, ElfW(Sxword) tag) {
    uintptr_t offset = edo__object_value(object, tag);
    return offset ? object->strings + offset : NULL;
}

static const void *following(const void *entry, size_t distance) {
    return distance ? (const char *)entry + distance : NULL;
}

static void name_version(struct edo__object *object, size_t index, size_t text) {
    index &= ~(size_t)HIDDEN_VERSION;
    EDO__MAKE_ROOM(object->version_names, object->version_capacity, index);
    object->version_names[index] = object->strings + text;
}

static void read_dynamic(struct edo__object *object) {
    object->symbols = edo__object_table(object, DT_SYMTAB);
    object->strings = edo__object_table(object, DT_STRTAB);
    object->gnu_hash = edo__object_table(object, DT_GNU_HASH);
    object->hash = edo__object_table(object, DT_HASH);
    object->symbol_versions = edo__object_table(object, DT_VERSYM);
    for (const ElfW(Verdef) *own = edo__object_table(object, DT_VERDEF); own;
         own = following(own, own->vd_next)) {
        const ElfW(Verdaux) *name = following(own, own->vd_aux);
        if (name && !(own->vd_flags & VER_FLG_BASE))
            name_version(object, own->vd_ndx, name->vda_name);
    }
    for (const ElfW(Verneed) *file = edo__object_table(object, DT_VERNEED); file;
         file = following(file, file->vn_next)) {
        for (const ElfW(Vernaux) *needed = following(file, file->vn_aux); needed;
             needed = following(needed, needed->vna_next))
            name_version(object, needed->vna_other, needed->vna_name);
    }
}

void edo__object_share(struct edo__object *object, const struct link_map *library) {
    object->is_shared = object->is_linked = true;
    object->path = library->l_name;
    object->base = (char *)library->l_addr; /* NOLINT(performance-no-int-to-ptr) */
    object->dynamic = library->l_ld;
    read_dynamic(object);
}

/* ---- Symbols ---- */

struct gnu_hash {
    uint32_t bucket_count, first_hashed, filter_size, filter_shift;
    uint64_t filter[]; /* then the buckets, then a word for each hashed symbol */
};

static const uint32_t *buckets_of(const struct gnu_hash *table) {
    return (const uint32_t *)(table->filter + table->filter_size);
}

/* The symbol's hash, whose lowest bit says instead whether it is the last of its bucket. */
static uint32_t chain_word(const struct gnu_hash *table, uint32_t index) {
    return buckets_of(table)[table->bucket_count + index - table->first_hashed];
}

static uint32_t count_symbols(const struct edo__object *object) {
    const struct gnu_hash *table = (const void *)object->gnu_hash;
    if (!table) return object->hash ? object->hash[1] : 0;
    uint32_t last = 0;
    for (uint32_t i = table->bucket_count; last == 0 && i-- > 0;) last = buckets_of(table)[i];
    while (last > 0 && !(chain_word(table, last) & 1)) last++;
    return last + 1;
}

struct edo__symbol_name edo__symbol_name(const char *text, const char *version) {
    uint32_t hash = 5381;
    for (const char *at = text; *at; at++) hash = hash * 33 + (unsigned char)*at;
    return (struct edo__symbol_name){text, version, hash};
}

static const char *version_of(const struct edo__object *object, size_t index) {
    size_t version = object->symbol_versions ? object->symbol_versions[index] % HIDDEN_VERSION : 0;
    return version < object->version_capacity ? object->version_names[version] : NULL;
}

struct edo__symbol_name edo__object_reference(const struct edo__object *object, size_t index) {
    return edo__symbol_name(object->strings + object->symbols[index].st_name,
                            version_of(object, index));
}

/* A definition without a version stands for all, which is how a hook takes a function's place. */
static bool defines(const struct edo__object *object, size_t index,
                    const struct edo__symbol_name *name) {
    const ElfW(Sym) *symbol = &object->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
        strcmp(object->strings + symbol->st_name, name->text) != 0)
        return false;
    const char *version = version_of(object, index);
    if (version && name->version) return strcmp(version, name->version) == 0;
    return !object->symbol_versions || !(object->symbol_versions[index] & HIDDEN_VERSION);
}

static uint32_t find_by_old_hash(const struct edo__object *object,
                                 const struct edo__symbol_name *name) {
    uint32_t hash = 0;
    for (const char *at = name->text; *at; at++) {
        hash = (hash << 4) + (unsigned char)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    const uint32_t *buckets = object->hash + 2, *chains = buckets + object->hash[0];
    uint32_t index = buckets[hash % object->hash[0]];
    while (index && !defines(object, index, name)) index = chains[index];
    return index;
}

static uint32_t find_by_gnu_hash(const struct edo__object *object,
                                 const struct edo__symbol_name *name) {
    const struct gnu_hash *table = (const void *)object->gnu_hash;
    uint64_t word = table->filter[name->hash / 64 & (table->filter_size - 1)];
    if (!(word >> name->hash % 64 & word >> (name->hash >> table->filter_shift) % 64 & 1)) return 0;
    for (uint32_t index = buckets_of(table)[name->hash % table->bucket_count]; index; index++) {
        uint32_t hash = chain_word(table, index);
        if ((hash | 1) == (name->hash | 1) && defines(object, index, name)) return index;
        if (hash & 1) break;
    }
    return 0;
}

const ElfW(Sym) *
    edo__object_find(const struct edo__object *object, const struct edo__symbol_name *name) {
    uint32_t index = object->gnu_hash ? find_by_gnu_hash(object, name)
                     : object->hash   ? find_by_old_hash(object, name)
                                      : 0;
    return index ? &object->symbols[index] : NULL;
}

/* ---- Segments ---- */

#define EACH_LOADED(segment, object)                                            \
    for (const ElfW(Phdr) * (segment) = (object)->segments;                     \
         (segment) < (object)->segments + (object)->segment_count; (segment)++) \
        if ((segment)->p_type == PT_LOAD)

const ElfW(Phdr) * edo__object_segment(const struct edo__object *object, uint32_t type) {
    for (size_t i = 0; i < object->segment_count; i++) {
        if (object->segments[i].p_type == type) return &object->segments[i];
    }
    return NULL;
}

bool edo__object_contains(const struct edo__object *object, const void *address) {
    EACH_LOADED(segment, object) {
        if ((uintptr_t)address - (uintptr_t)object->base - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

static void clear_rest_of_page(const struct edo__object *object, const ElfW(Phdr) * segment) {
    uintptr_t end = segment->p_vaddr + segment->p_filesz;
    if (segment->p_memsz > segment->p_filesz) memset(object->base + end, 0, page_end(end) - end);
}

static int protection_of(const ElfW(Phdr) * segment) {
    return (segment->p_flags & PF_R ? PROT_READ : 0) | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static bool map_segment(const struct edo__object *object, const ElfW(Phdr) * segment,
                        int descriptor) {
    int protection = protection_of(segment);
    uintptr_t start = page_start(segment->p_vaddr);
    uintptr_t middle = page_end(segment->p_vaddr + segment->p_filesz);
    uintptr_t end = page_end(segment->p_vaddr + segment->p_memsz);
    /* Relocation writes to nearly all of those pages, and one call is cheaper than their faults. */
    int flags = MAP_PRIVATE | MAP_FIXED | (protection & PROT_WRITE ? MAP_POPULATE : 0);
    if (start < middle && mmap(object->base + start, middle - start, protection, flags, descriptor,
                               (off_t)page_start(segment->p_offset)) == MAP_FAILED)
        return false;
    if (protection & PROT_WRITE) clear_rest_of_page(object, segment);
    return middle == end || mmap(object->base + middle, end - middle, protection,
                                 MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

/* The part of a writable segment that comes from the file and stays writable. */
static size_t variables_in(const struct edo__object *object, const ElfW(Phdr) * segment,
                           char **start) {
    const ElfW(Phdr) *constants = edo__object_segment(object, PT_GNU_RELRO);
    uintptr_t first = segment->p_vaddr, end = first + segment->p_filesz;
    if (constants && constants->p_vaddr - first < segment->p_memsz)
        first = constants->p_vaddr + constants->p_memsz;
    *start = object->base + first;
    return first < end ? end - first : 0;
}

void edo__object_seal(struct edo__object *object) {
    assert(!object->saved);
    object->saved = (char **)edo__sim_new(object->segment_count * sizeof *object->saved);
    EACH_LOADED(segment, object) {
        char *start = NULL;
        size_t size = segment->p_flags & PF_W ? variables_in(object, segment, &start) : 0;
        if (size > 0)
            object->saved[segment - object->segments] = memcpy(edo__sim_alloc(size), start, size);
    }
    const ElfW(Phdr) *constants = edo__object_segment(object, PT_GNU_RELRO);
    if (!constants) return;
    uintptr_t start = page_start(constants->p_vaddr);
    mprotect(object->base + start, page_start(constants->p_vaddr + constants->p_memsz) - start,
             PROT_READ);
}

void edo__object_unprotect(const struct edo__object *object) {
    EACH_LOADED(segment, object) {
        if (!(segment->p_flags & PF_W)) continue;
        char *start = NULL, *end = object->base + segment->p_vaddr + segment->p_memsz;
        variables_in(object, segment, &start);
        char *first = start - (uintptr_t)start % (uintptr_t)getpagesize();
        if (start < end) mprotect(first, (size_t)(end - first), protection_of(segment));
    }
}

/* The zeroed variables may begin in a page of constants, as lld pads those. */
void edo__object_reset(const struct edo__object *object) {
    assert(object->saved);
    EACH_LOADED(segment, object) {
        if (!(segment->p_flags & PF_W)) continue;
        char *start = NULL;
        size_t size = variables_in(object, segment, &start);
        if (size > 0) memcpy(start, object->saved[segment - object->segments], size);
        char *zeros = start + size, *end = object->base + segment->p_vaddr + segment->p_memsz;
        if (zeros >= end) continue;
        size_t in_page = page_end((uintptr_t)zeros) - (uintptr_t)zeros;
        memset(zeros, 0, in_page);
        if (zeros + in_page < end &&
            madvise(zeros + in_page, (size_t)(end - zeros) - in_page, MADV_DONTNEED) < 0)
            memset(zeros, 0, (size_t)(end - zeros)); /* locked memory */
    }
}

/* ---- The placeholder ---- */

/* It is mapped behind the object. It names no symbol that could be looked up, since its one bucket
 * is empty, but dladdr goes through all that the table counts. */
struct placeholder {
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[MAX_SEGMENTS];
    ElfW(Dyn) symbols, strings, strings_size, hash, end;
    uint32_t bucket_count, symbol_count, bucket, chain;
    ElfW(Sym) no_symbol;
};

static ElfW(Phdr) part_at(uint32_t type, uintptr_t span, size_t offset, size_t size) {
    return (ElfW(Phdr)){type, PF_R | PF_W, offset, span + offset, span + offset, size, size, 8};
}

static void fill_placeholder(struct placeholder *file, const struct edo__object *object,
                             uintptr_t span) {
#define AT(field) offsetof(struct placeholder, field)
    uintptr_t alignment = (uintptr_t)getpagesize();
    EACH_LOADED(segment, object) alignment = EDO__MAX(alignment, segment->p_align);
    const ElfW(Phdr) *frames = edo__object_segment(object, PT_GNU_EH_FRAME);
    file->header.e_phoff = AT(segments);
    file->header.e_phnum = MAX_SEGMENTS;
    file->header.e_shoff = file->header.e_shnum = file->header.e_shstrndx = 0;
    file->segments[0] = part_at(PT_PHDR, span, AT(segments), sizeof file->segments);
    file->segments[1] =
        (ElfW(Phdr)){PT_LOAD, .p_filesz = span, .p_memsz = span, .p_align = alignment};
    file->segments[2] = part_at(PT_LOAD, span, 0, sizeof *file);
    file->segments[2].p_align = (uintptr_t)getpagesize();
    file->segments[3] = part_at(PT_DYNAMIC, span, AT(symbols), AT(bucket_count) - AT(symbols));
    file->segments[4] = (ElfW(Phdr)){PT_GNU_STACK, .p_flags = PF_R | PF_W};
    if (frames) file->segments[5] = *frames;
    file->symbols = (ElfW(Dyn)){DT_SYMTAB, {span + AT(no_symbol)}};
    file->strings = (ElfW(Dyn)){DT_STRTAB, {span + AT(no_symbol)}};
    file->strings_size = (ElfW(Dyn)){DT_STRSZ, {1}};
    file->hash = (ElfW(Dyn)){DT_HASH, {span + AT(bucket_count)}};
    file->bucket_count = file->symbol_count = 1;
#undef AT
}

/* glibc takes a path that it has seen for the same library, so each call spells it in another way.
 * To a debugger, /proc/self would be itself. */
static void *open_placeholder(const struct placeholder *file) {
    static unsigned serial;
    char process[16] = "", path[160];
    int descriptor = memfd_create("edo-command", MFD_CLOEXEC);
    if (descriptor < 0) return NULL;
    void *handle = NULL;
    if (write(descriptor, file, sizeof *file) == sizeof *file &&
        readlink("/proc/self", process, sizeof process - 1) > 0) {
        char *end = stpcpy(stpcpy(stpcpy(path, "/proc/"), process), "/fd");
        for (unsigned bits = ++serial; bits; bits /= 2) end = stpcpy(end, bits % 2 ? "/." : "/");
        (void)snprintf(end, (size_t)(path + sizeof path - end), "/%d", descriptor);
        handle = dlopen(path, RTLD_NOW);
    }
    close(descriptor);
    return handle;
}

static void take_place(struct edo__object *object, struct placeholder *loaded,
                       struct link_map *library) {
    assert(library->l_ld == &loaded->symbols);
    memset(loaded->segments, 0, sizeof loaded->segments);
    for (size_t i = 0; i < object->segment_count; i++) {
        if (object->segments[i].p_type != PT_TLS) loaded->segments[i] = object->segments[i];
    }
    loaded->symbols.d_un.d_ptr = (uintptr_t)object->symbols;
    loaded->strings.d_un.d_ptr = (uintptr_t)object->strings;
    loaded->strings_size.d_un.d_val = edo__object_value(object, DT_STRSZ);
    loaded->symbol_count = count_symbols(object);
    library->l_ld = (ElfW(Dyn) *)object->dynamic;
    char *name = strdup(object->path);
    if (!name) return;
    free(library->l_name);
    library->l_name = name;
    /* A debugger has a breakpoint there, at which it reads the list again. */
    ((void (*)(void))_r_debug.r_brk)(); /* NOLINT(performance-no-int-to-ptr) */
}

/* ---- Mapping ---- */

static bool read_header(int descriptor, ElfW(Ehdr) * header) {
    return pread(descriptor, header, sizeof *header, 0) == sizeof *header &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == MACHINE &&
           header->e_type == ET_DYN && header->e_phentsize == sizeof(ElfW(Phdr));
}

bool edo__is_loadable(int descriptor) {
    return read_header(descriptor, &(ElfW(Ehdr)){0});
}

/* The size of its addresses, or 0 if its segments are not all in the file and in order. */
static uintptr_t span_of(const struct edo__object *object, int descriptor) {
    const uintptr_t largest = (uintptr_t)1 << 40;
    struct stat status;
    uintptr_t end = 0;
    if (fstat(descriptor, &status) < 0) return 0;
    EACH_LOADED(segment, object) {
        if (segment->p_vaddr < end || segment->p_filesz > segment->p_memsz ||
            (segment->p_vaddr | segment->p_memsz | segment->p_offset) >= largest ||
            (segment->p_filesz && segment->p_offset + segment->p_filesz > (uint64_t)status.st_size))
            return 0;
        end = segment->p_vaddr + segment->p_memsz;
    }
    return page_end(end);
}

const char *edo__object_map(struct edo__object *object, int descriptor) {
    assert(!object->handle);
    struct placeholder file = {0};
    if (!read_header(descriptor, &file.header))
        return "it is not position-independent code for this processor";
    if (file.header.e_phnum > MAX_SEGMENTS) return "it has more than 32 program headers";
    size_t size = file.header.e_phnum * sizeof(ElfW(Phdr));
    ElfW(Phdr) *segments = edo__sim_alloc(size);
    if (pread(descriptor, segments, size, (off_t)file.header.e_phoff) != (ssize_t)size)
        return "it is cut short";
    object->segments = segments;
    object->segment_count = file.header.e_phnum;
    object->entry = file.header.e_entry;
    uintptr_t span = span_of(object, descriptor);
    const ElfW(Phdr) *dynamic = edo__object_segment(object, PT_DYNAMIC);
    if (span == 0 || !dynamic || dynamic->p_vaddr >= span) return "it is damaged or cut short";

    fill_placeholder(&file, object, span);
    struct link_map *library = NULL;
    object->handle = open_placeholder(&file);
    if (!object->handle || dlinfo(object->handle, RTLD_DI_LINKMAP, (void *)&library) < 0)
        return "there is no room for it, or /proc is not mounted";
    object->base = (char *)library->l_addr; /* NOLINT(performance-no-int-to-ptr) */
    EACH_LOADED(segment, object) {
        if (map_segment(object, segment, descriptor)) continue;
        const char *problem = errno == EPERM ? "its file system has noexec" : strerror(errno);
        edo__object_unmap(object);
        return problem;
    }
    object->dynamic = (const void *)(object->base + dynamic->p_vaddr);
    read_dynamic(object);
    take_place(object, (void *)(object->base + span), library);
    return NULL;
}

void edo__object_unmap(struct edo__object *object) {
    if (object->handle) dlclose(EDO_STEAL(object->handle));
}
