/* Looks up an object's symbols, and applies its relocations. All are bound at once.
 *
 * Every thread-local of an image has a fixed distance from the thread pointer, in tls_thread.h's
 * room. That serves all models of access, and a module's number is its block's distance. */
#include "libc-hooks/hooks.h"
#include "runtime/sim/command/image.h"
#include "runtime/sim/command/stand_ins.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/memory.h"

#include <string.h>
#include <sys/auxv.h>

#ifdef __x86_64__
enum {
    ABSOLUTE = R_X86_64_64,
    COPY = R_X86_64_COPY,
    GOT_ENTRY = R_X86_64_GLOB_DAT,
    PLT_ENTRY = R_X86_64_JUMP_SLOT,
    RELATIVE = R_X86_64_RELATIVE,
    INDIRECT = R_X86_64_IRELATIVE,
    TLS_MODULE = R_X86_64_DTPMOD64,
    TLS_IN_MODULE = R_X86_64_DTPOFF64,
    TLS_DISTANCE = R_X86_64_TPOFF64,
    TLS_DESCRIPTOR = R_X86_64_TLSDESC,
};
#define RETURN_SECOND_WORD "endbr64; mov 8(%rax), %rax; ret"
#else
enum {
    ABSOLUTE = R_AARCH64_ABS64,
    COPY = R_AARCH64_COPY,
    GOT_ENTRY = R_AARCH64_GLOB_DAT,
    PLT_ENTRY = R_AARCH64_JUMP_SLOT,
    RELATIVE = R_AARCH64_RELATIVE,
    INDIRECT = R_AARCH64_IRELATIVE,
    TLS_MODULE = R_AARCH64_TLS_DTPMOD,
    TLS_IN_MODULE = R_AARCH64_TLS_DTPREL,
    TLS_DISTANCE = R_AARCH64_TLS_TPREL,
    TLS_DESCRIPTOR = R_AARCH64_TLSDESC,
};
#define RETURN_SECOND_WORD "hint 34\n ldr x0, [x0, 8]\n ret" /* the hint is bti c */
#endif

enum { PACKED_SIZE = 35, PACKED = 36 }; /* DT_RELRSZ and DT_RELR, which glibc has from 2.36 */

/* A TLS descriptor's function, which may change no other register. */
__attribute__((visibility("hidden"))) void edo__tls_descriptor_value(void);
__asm__(".pushsection .text\n .balign 16\n .globl edo__tls_descriptor_value\n"
        ".hidden edo__tls_descriptor_value\n .type edo__tls_descriptor_value, %function\n"
        "edo__tls_descriptor_value:\n .cfi_startproc\n" RETURN_SECOND_WORD "\n .cfi_endproc\n"
        ".size edo__tls_descriptor_value, . - edo__tls_descriptor_value\n .popsection");

/* ---- Looking up ---- */

struct definition {
    const struct edo__object *object; /* NULL for a stand-in */
    const ElfW(Sym) * symbol;
    void *stand_in;
};

static bool is_found(const struct definition *found) {
    return found->object || found->stand_in;
}

static bool is_thread_local(const struct definition *found) {
    return found->object && ELF64_ST_TYPE(found->symbol->st_info) == STT_TLS;
}

static struct definition first_in(const struct edo__objects *objects,
                                  const struct edo__symbol_name *name) {
    for (size_t i = 0; i < objects->count; i++) {
        const struct edo__object *object = objects->all[i];
        const ElfW(Sym) *symbol = edo__object_find(object, name);
        if (symbol && !(object->has_malloc && edo__is_malloc_or_kin(name->text)))
            return (struct definition){object, symbol, NULL};
    }
    return (struct definition){0};
}

/* What libc defines may be hidden by a hook, a sanitizer or the test's own function, and the test's
 * program may have the copy of a variable that libc uses. */
static struct definition look_up(struct edo__image *image, const struct edo__objects *objects,
                                 const struct edo__symbol_name *name) {
    struct definition found = first_in(objects, name);
    if (found.object && strcmp(name->text, EDO__RANDOM_DEVICE_SYMBOL) == 0)
        return (struct definition){.stand_in = (void *)edo__random_device_value};
    if (found.object && !found.object->is_shared) return found;
    void *stand_in = found.object          ? edo__stand_in_for_libc(image, name->text)
                     : image->has_jemalloc ? edo__stand_in_for_jemalloc(name->text)
                                           : NULL;
    if (stand_in || !found.object) return (struct definition){.stand_in = stand_in};
    struct definition hiding = first_in(&image->before_libc, name);
    return hiding.object ? hiding : found;
}

static uintptr_t call_resolver(uintptr_t resolver) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return ((uintptr_t(*)(unsigned long))resolver)(getauxval(AT_HWCAP));
}

static uintptr_t address_of(const struct definition *found) {
    if (!found->object) return (uintptr_t)found->stand_in;
    uintptr_t address = found->symbol->st_value;
    if (found->symbol->st_shndx != SHN_ABS) address += (uintptr_t)found->object->base;
    return ELF64_ST_TYPE(found->symbol->st_info) == STT_GNU_IFUNC ? call_resolver(address)
                                                                  : address;
}

static uintptr_t distance_of_block(const struct edo__object *object) {
    assert(!object->is_shared);
    return object->tls_offset - EDO__TLS_DISTANCE;
}

bool edo__image_find(struct edo__image *image, const struct edo__objects *objects,
                     const struct edo__symbol_name *name, void **out) {
    struct definition found = look_up(image, objects, name);
    if (!is_found(&found) || (is_thread_local(&found) && found.object->is_shared)) return false;
    uintptr_t address = is_thread_local(&found)
                            ? (uintptr_t)__builtin_thread_pointer() +
                                  distance_of_block(found.object) + found.symbol->st_value
                            : address_of(&found);
    *out = (void *)address; /* NOLINT(performance-no-int-to-ptr) */
    return true;
}

/* ---- Relocating ---- */

struct relocator {
    struct edo__image *image;
    const struct edo__object *object;
    const struct edo__objects *group;
    size_t last_index; /* linkers sort relocations by symbol */
    struct definition last;
};

static struct definition definition_of(struct relocator *relocator, size_t index) {
    const struct edo__object *object = relocator->object;
    const ElfW(Sym) *symbol = &object->symbols[index];
    if (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
        (symbol->st_shndx != SHN_UNDEF && ELF64_ST_VISIBILITY(symbol->st_other) != STV_DEFAULT))
        return (struct definition){object, symbol, NULL};
    if (index == relocator->last_index) return relocator->last;
    struct edo__symbol_name name = edo__object_reference(object, index);
    struct definition found = look_up(relocator->image, &relocator->image->scope, &name);
    if (!is_found(&found)) found = look_up(relocator->image, relocator->group, &name);
    relocator->last_index = index;
    return relocator->last = found;
}

static bool lacks(const struct relocator *relocator, size_t index) {
    struct edo__symbol_name name = edo__object_reference(relocator->object, index);
    return edo__image_fails(relocator->image,
                            "%s needs the symbol %s%s%s, which none of its libraries has",
                            relocator->object->path, name.text, name.version ? "@" : "",
                            name.version ? name.version : "");
}

static bool copy_variable(const struct relocator *relocator, size_t index, char *own) {
    struct edo__image *image = relocator->image;
    struct edo__symbol_name name = edo__object_reference(relocator->object, index);
    struct edo__objects libraries = {image->scope.all + 1, image->scope.count - 1, 0};
    struct definition found = look_up(image, &libraries, &name);
    if (!is_found(&found)) return lacks(relocator, index);
    size_t size = relocator->object->symbols[index].st_size;
    if (found.object) size = EDO__MIN(size, found.symbol->st_size);
    char *original = (char *)address_of(&found); /* NOLINT(performance-no-int-to-ptr) */
    memcpy(own, original, size);
    const ElfW(Phdr) *constants = edo__object_segment(relocator->object, PT_GNU_RELRO);
    if (constants &&
        (uintptr_t)(own - relocator->object->base) - constants->p_vaddr < constants->p_memsz)
        return true;
    EDO__MAKE_ROOM(image->copies, image->copy_capacity, image->copy_count);
    image->copies[image->copy_count++] =
        (struct edo__copy){own, original, size, found.object && found.object->is_shared, 0};
    return true;
}

static void call_of_missing_function(void) {
    EDO__FAIL(EDO_SIM_CRASH, "the command has called a function that none of its libraries has");
}

/* ld.so would look for such a function only at its first call. */
static bool binds_lazily(const struct edo__object *object) {
    return !(edo__object_value(object, DT_FLAGS) & DF_BIND_NOW) &&
           !(edo__object_value(object, DT_FLAGS_1) & DF_1_NOW);
}

static bool put(char *place, uintptr_t value) {
    memcpy(place, &value, sizeof value);
    return true;
}

static bool apply_to_thread_local(const struct relocator *relocator, const ElfW(Rela) * entry,
                                  const struct definition *found) {
    char *place = relocator->object->base + entry->r_offset;
    if (!found->object) return true; /* it is weak, and the code asks elsewhere whether it exists */
    if (found->object->is_shared)
        return edo__image_fails(relocator->image,
                                "%s uses a thread-local of %s, so that cannot be shared",
                                relocator->object->path, found->object->path);
    uintptr_t block = distance_of_block(found->object);
    uintptr_t offset = found->symbol->st_value + (uintptr_t)entry->r_addend;
    switch (ELF64_R_TYPE(entry->r_info)) {
    case TLS_MODULE: return put(place, block);
    case TLS_IN_MODULE: return put(place, offset);
    case TLS_DISTANCE: return put(place, block + offset);
    default:
        put(place, (uintptr_t)edo__tls_descriptor_value);
        return put(place + sizeof block, block + offset);
    }
}

static bool apply(struct relocator *relocator, const ElfW(Rela) * entry) {
    const struct edo__object *object = relocator->object;
    size_t index = ELF64_R_SYM(entry->r_info), type = ELF64_R_TYPE(entry->r_info);
    char *place = object->base + entry->r_offset;
    uintptr_t addend = (uintptr_t)entry->r_addend;
    if (EDO__LIKELY(type == RELATIVE)) return put(place, (uintptr_t)object->base + addend);
    if (type == 0 || type == INDIRECT) return true;
    if (type == COPY) return copy_variable(relocator, index, place);
    struct definition found = definition_of(relocator, index);
    if (!is_found(&found) && ELF64_ST_BIND(object->symbols[index].st_info) != STB_WEAK)
        return type == PLT_ENTRY && binds_lazily(object)
                   ? put(place, (uintptr_t)call_of_missing_function)
                   : lacks(relocator, index);
    switch (type) {
    case ABSOLUTE:
    case GOT_ENTRY:
    case PLT_ENTRY: return put(place, address_of(&found) + addend);
    case TLS_MODULE:
    case TLS_IN_MODULE:
    case TLS_DISTANCE:
    case TLS_DESCRIPTOR: return apply_to_thread_local(relocator, entry, &found);
    default:
        return edo__image_fails(relocator->image, "%s has a relocation of the unknown type %zu",
                                object->path, type);
    }
}

bool edo__relocate(struct edo__image *image, const struct edo__object *object,
                   const struct edo__objects *group) {
    static const ElfW(Sxword) tags[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    assert(!object->is_linked); /* its constants would be protected */
    struct relocator relocator = {image, object, group, 0, {0}};
    bool has_indirect = false;
    /* The resolvers come last, since they may use the other relocations. */
    for (size_t pass = 0; pass < (has_indirect ? 2 : 1) * EDO__COUNT(tags); pass++) {
        const ElfW(Sxword) *table = tags[pass % EDO__COUNT(tags)];
        const ElfW(Rela) *entries = edo__object_table(object, table[0]);
        size_t count = edo__object_value(object, table[1]) / sizeof *entries;
        for (size_t i = 0; i < count; i++) {
            bool is_indirect = ELF64_R_TYPE(entries[i].r_info) == INDIRECT;
            has_indirect |= is_indirect;
            if (pass < EDO__COUNT(tags) && !apply(&relocator, &entries[i])) return false;
            if (pass >= EDO__COUNT(tags) && is_indirect)
                put(object->base + entries[i].r_offset,
                    call_resolver((uintptr_t)object->base + (uintptr_t)entries[i].r_addend));
        }
    }
    return true;
}

/* An even entry is a word's offset. An odd one has a bit for each of the 63 words that follow. */
void edo__relocate_packed(const struct edo__object *object) {
    const uintptr_t *entries = edo__object_table(object, PACKED);
    size_t count = edo__object_value(object, PACKED_SIZE) / sizeof *entries;
    uintptr_t *next = (uintptr_t *)(void *)object->base;
    for (size_t i = 0; i < count; i++) {
        if (entries[i] % 2 == 0) {
            next = (uintptr_t *)(void *)(object->base + entries[i]);
            *next++ += (uintptr_t)object->base;
            continue;
        }
        for (unsigned bit = 1; bit < 64; bit++, next++) {
            if (entries[i] >> bit & 1) *next += (uintptr_t)object->base;
        }
    }
}
