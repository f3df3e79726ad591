/* One ELF file in memory, and its symbols: a command's binary, or a library. */
#ifndef EDO_RUNTIME_SIM_COMMAND_OBJECT_H
#define EDO_RUNTIME_SIM_COMMAND_OBJECT_H

#include "runtime/util/base.h"

#include <link.h>

struct edo__objects {
    struct edo__object **all;
    size_t count, capacity;
};

struct edo__object {
    const char *path;
    char *base;
    const ElfW(Dyn) * dynamic;
    const ElfW(Sym) * symbols;
    const char *strings;
    const uint32_t *gnu_hash, *hash;
    const ElfW(Versym) * symbol_versions;
    const char **version_names; /* by index */
    size_t version_capacity;
    bool is_shared; /* glibc has loaded it, for the whole process */

    /* Unless it is shared. */
    const ElfW(Phdr) * segments;
    size_t segment_count;
    uintptr_t entry;
    void *handle; /* by which glibc knows it */
    char **saved; /* for each segment, what its variables start with */
    uint64_t device, inode;

    /* For image.c and relocate.c. */
    const char *name;           /* by which it was asked for */
    struct edo__objects needed; /* once has_needed */
    struct edo__objects group;  /* itself and all that it needs, breadth first; or empty */
    size_t tls_offset;
    bool has_needed, is_linked, is_constructed, has_malloc, is_visited;
};

/* Maps the open file, without relocating it, and lists it among the process's libraries. Returns
 * NULL, or else what is wrong with the file. */
const char *edo__object_map(struct edo__object *object, int descriptor);
void edo__object_unmap(struct edo__object *object);
/* Describes what glibc has loaded. */
void edo__object_share(struct edo__object *object, const struct link_map *library);

/* Whether the open file is a shared library or a position-independent program for this CPU. */
bool edo__is_loadable(int descriptor);

/* After its relocation: protects its constants, and saves its variables for the reset. */
void edo__object_seal(struct edo__object *object);
void edo__object_reset(const struct edo__object *object);
/* Makes all of its variables writable again, whatever a boot has done with mprotect. */
void edo__object_unprotect(const struct edo__object *object);

/* The first of that type, or NULL. */
const ElfW(Phdr) * edo__object_segment(const struct edo__object *object, uint32_t type);
bool edo__object_contains(const struct edo__object *object, const void *address);

/* From the dynamic section; 0 or NULL if it has no such entry. */
uintptr_t edo__object_value(const struct edo__object *object, ElfW(Sxword) tag);
const void *edo__object_table(const struct edo__object *object, ElfW(Sxword) tag);
const char *edo__object_text(const struct edo__object *object, ElfW(Sxword) tag);

struct edo__symbol_name {
    const char *text, *version; /* without a version, it means the default one */
    uint32_t hash;
};

struct edo__symbol_name edo__symbol_name(const char *text, const char *version);
/* What the object's symbol with that index asks for. */
struct edo__symbol_name edo__object_reference(const struct edo__object *object, size_t index);
/* Its definition, or NULL. */
const ElfW(Sym) *
    edo__object_find(const struct edo__object *object, const struct edo__symbol_name *name);

#endif
