/* Walks the TLS segments of the program and its libraries.
 *
 * An allocator or a sanitizer that is linked statically has its thread-locals in the program's own
 * block. Only the symbol table says where each of those ends. It is read at the start of the
 * process, and only in such a program. */
#include "runtime/sim/core/tls_blocks.h"

#include "runtime/sim/core/libraries.h"
#include "runtime/util/base.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
/* Every sanitizer has it. Hidden, so that it is not a library's. */
__attribute__((weak, visibility("hidden"))) extern const char _ZN11__sanitizer15internal_getpidEv[];
void *__tls_get_addr(const size_t module_and_offset[2]);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
EDO__OPTIONAL unsigned long ERR_peek_error(void);

struct block {
    char *start;
    const char *image;
    size_t size, image_size;
};

/* Of size 0 if the library has no thread-locals. One that dlopen has loaded gets its block at the
 * first use, which this is. */
static struct block block_of(const struct dl_phdr_info *library) {
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_TLS || segment->p_memsz == 0) continue;
        char *start = library->dlpi_tls_data;
        if (!start) start = __tls_get_addr((size_t[]){library->dlpi_tls_modid, 0});
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        const char *image = (const char *)(library->dlpi_addr + segment->p_vaddr);
        return (struct block){start, image, segment->p_memsz, segment->p_filesz};
    }
    return (struct block){0};
}

/* ---- The room for a command's binary ---- */

#ifdef __x86_64__

#define LITERAL(number) #number
#define TEXT(macro) LITERAL(macro)

/* The linker's script puts a section of this name after every .tbss. */
__asm__(".pushsection .tcommon, \"awT\", @nobits\n"
        ".globl edo__fixed_tls_room\n"
        ".hidden edo__fixed_tls_room\n"
        ".type edo__fixed_tls_room, @tls_object\n"
        ".balign 64\n"
        "edo__fixed_tls_room: .zero " TEXT(EDO__FIXED_TLS_ROOM) "\n.popsection");
extern EDO__THREAD_LOCAL char edo__fixed_tls_room[];

/* Through a volatile, or the compiler would take two objects' addresses to differ. */
static uintptr_t start_of_room(void) {
    char *volatile start = edo__fixed_tls_room;
    return (uintptr_t)start;
}

#else

static uintptr_t start_of_room(void) {
    return 0;
}

#endif

bool edo__has_fixed_tls_room(void) {
    return start_of_room() + EDO__FIXED_TLS_ROOM == (uintptr_t)__builtin_thread_pointer();
}

/* ---- Static runtimes ---- */

/* The parts of the program's block that are theirs, by rising start. */
static struct hole { size_t start, end; } holes[64];
static size_t hole_count;
static unsigned last_early_key; /* the serial of the last key made before the program's code ran */

static void add_hole(size_t start, size_t end) {
    if (hole_count == EDO__COUNT(holes)) {
        holes[0] = (struct hole){0, SIZE_MAX};
        return;
    }
    size_t i = hole_count++;
    for (; i > 0 && holes[i - 1].start > start; i--) holes[i] = holes[i - 1];
    holes[i] = (struct hole){start, end};
}

static bool has_changed(const struct block *block, size_t start, size_t end) {
    for (size_t i = start; i < EDO__MIN(end, block->size); i++) {
        if (block->start[i] != (i < block->image_size ? block->image[i] : 0)) return true;
    }
    return false;
}

static bool is_a_sanitizers(const char *name) {
    static const char *const spaces[] = {"__sanitizer", "__asan", "__lsan", "__tsan", "__ubsan"};
    for (size_t i = 0; i < EDO__COUNT(spaces); i++) {
        if (strstr(name, spaces[i])) return true;
    }
    return false;
}

/* Returns whether the file has its symbols. */
static bool find_holes_in(const char *file, size_t size, const struct block *block) {
    const ElfW(Ehdr) *header = (const void *)file;
    if (header->e_shoff + header->e_shnum * sizeof(ElfW(Shdr)) > size) return false;
    const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB) continue;
        const char *names = file + sections[table->sh_link].sh_offset;
        const ElfW(Sym) *symbol = (const void *)(file + table->sh_offset);
        for (size_t left = table->sh_size / sizeof *symbol; left > 0; left--, symbol++) {
            size_t start = symbol->st_value, end = start + symbol->st_size;
            if (ELF64_ST_TYPE(symbol->st_info) == STT_TLS && start < end &&
                (is_a_sanitizers(names + symbol->st_name) || has_changed(block, start, end)))
                add_hole(start, end);
        }
        return true;
    }
    return false;
}

/* The program comes first. Without its symbols, all workers share its whole block. */
static int find_holes(struct dl_phdr_info *program, size_t size, void *arg) {
    struct block block = block_of(program);
    if (!_ZN11__sanitizer15internal_getpidEv && !has_changed(&block, 0, block.size)) return 1;
    int descriptor = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    size_t length = (size_t)lseek(descriptor, 0, SEEK_END);
    char *file = mmap(NULL, length, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (file == MAP_FAILED || !find_holes_in(file, length, &block)) add_hole(0, SIZE_MAX);
    if (file != MAP_FAILED) munmap(file, length);
    if (descriptor >= 0) close(descriptor);
    return 1;
}

/* Before the program's own constructors: a variable that has changed by now is the allocator's. */
__attribute__((constructor(101))) static void find_static_runtimes(void) {
    int saved_errno = errno;
    void *volatile block = malloc(1);
    free(block);
    last_early_key = edo__key_changes;
    dl_iterate_phdr(find_holes, NULL);
    errno = saved_errno;
}

/* ---- Ranges ---- */

static void report_part(edo__tls_range_fn found, const struct block *block, size_t start,
                        size_t end) {
    end = EDO__MIN(end, block->size);
    if (start >= end) return;
    size_t in_image = EDO__MIN(start, block->image_size);
    found(block->start + start, end - start, block->image + in_image,
          EDO__MIN(end, block->image_size) - in_image);
}

static int visit(struct dl_phdr_info *library, size_t size, void *arg) {
    edo__tls_range_fn found = *(edo__tls_range_fn *)arg;
    if (library->dlpi_tls_modid == 0 || edo__is_wholly_shared(library)) return 0;
    struct block block = block_of(library);
    if (start_of_room() + EDO__FIXED_TLS_ROOM == (uintptr_t)block.start + block.size) {
        assert(block.size >= block.image_size + EDO__FIXED_TLS_ROOM);
        block.size -= EDO__FIXED_TLS_ROOM;
    }
    size_t start = 0;
    for (size_t i = 0; !*library->dlpi_name && i < hole_count; i++) {
        report_part(found, &block, start, holes[i].start);
        start = EDO__MAX(start, holes[i].end);
    }
    report_part(found, &block, start, block.size);
    return 0;
}

void edo__find_tls_ranges(edo__tls_range_fn found) {
    dl_iterate_phdr(visit, (void *)&found);
}

/* ---- Keys ---- */

struct owner_search {
    const void *address;
    unsigned serial; /* of the key */
};

static int kind_by_owner(struct dl_phdr_info *library, size_t size, void *arg) {
    const struct owner_search *search = arg;
    if (!edo__library_contains(library, (uintptr_t)search->address)) return 0;
    if (*library->dlpi_name ? edo__is_wholly_shared(library) : search->serial <= last_early_key)
        return 1 + EDO__KEY_SHARED;
    bool has_openssl = ERR_peek_error && edo__library_contains(library, (uintptr_t)ERR_peek_error);
    return 1 + (has_openssl ? EDO__KEY_FRESH : EDO__KEY_INHERITED);
}

/* The owner has the key's variable, or else its destructor, unless that is free, which anybody may
 * use. The creator does not tell: after a tail call it seems to be libc's pthread_once. */
enum edo__key_kind edo__key_kind_of(const struct edo__key *key) {
    int found = dl_iterate_phdr(kind_by_owner, &(struct owner_search){key->variable, key->serial});
    if (!found && key->destructor != (const void *)free)
        found =
            dl_iterate_phdr(kind_by_owner, &(struct owner_search){key->destructor, key->serial});
    return found ? (enum edo__key_kind)(found - 1) : EDO__KEY_INHERITED;
}
