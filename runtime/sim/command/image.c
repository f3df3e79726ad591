/* Loads what a binary or a plug-in needs, and takes it through each boot. */
#include "runtime/sim/command/image.h"

#include "runtime/sim/command/check.h"
#include "runtime/sim/command/fence.h"
#include "runtime/sim/command/search.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/tls_blocks.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/posix/exit.h"
#include "runtime/util/parse.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool edo__image_fails(struct edo__image *image, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(image->error, sizeof image->error, format, arguments);
    va_end(arguments);
    return false;
}

static void add_once(struct edo__objects *list, struct edo__object *object) {
    for (size_t i = 0; i < list->count; i++) {
        if (list->all[i] == object) return;
    }
    EDO__MAKE_ROOM(list->all, list->capacity, list->count);
    list->all[list->count++] = object;
}

/* ---- One object ---- */

/* Where the linker has assumed that they are. */
static bool place_fixed_thread_locals(struct edo__image *image, struct edo__object *binary,
                                      const ElfW(Phdr) * segment) {
    size_t alignment = EDO__MAX(segment->p_align, 1);
    size_t size = segment->p_memsz + -(segment->p_vaddr + segment->p_memsz) % alignment;
    if (size > 0 && !edo__has_fixed_tls_room())
        return edo__image_fails(image,
                                "%s has thread-local variables at fixed offsets, where the test's "
                                "own are: move them into a shared library, or link its code into "
                                "the test",
                                binary->path);
    if (alignment > EDO__TLS_ALIGNMENT || EDO__MAX(size, segment->p_memsz) > EDO__FIXED_TLS_ROOM)
        return edo__image_fails(image,
                                "%s has thread-local variables at fixed offsets, which may take %d "
                                "KiB and be aligned to %d bytes: move them into a shared library",
                                binary->path, EDO__FIXED_TLS_ROOM >> 10, EDO__TLS_ALIGNMENT);
    image->tls.fixed = edo__sim_new(size + 1);
    image->tls.fixed_size = size;
    binary->tls_offset = EDO__TLS_DISTANCE - size;
    return true;
}

static bool place_thread_locals(struct edo__image *image, struct edo__object *object) {
    const ElfW(Phdr) *segment = edo__object_segment(object, PT_TLS);
    if (!segment) return true;
    if (!image->binary) return place_fixed_thread_locals(image, object, segment);
    size_t alignment = EDO__MAX(segment->p_align, 1), used = image->tls.size;
    object->tls_offset = used + (segment->p_vaddr - used) % alignment;
    if (alignment > EDO__TLS_ALIGNMENT || segment->p_memsz + object->tls_offset > EDO__TLS_ROOM)
        return edo__image_fails(image,
                                "%s cannot be loaded: a command's thread-locals may take %d KiB in "
                                "all, and be aligned to %d bytes",
                                object->path, EDO__TLS_ROOM >> 10, EDO__TLS_ALIGNMENT);
    image->tls.size = object->tls_offset + segment->p_memsz;
    EDO__MAKE_ROOM(image->tls.bytes, image->tls.capacity, image->tls.size);
    return true;
}

/* Takes the descriptor. */
static struct edo__object *map_file(struct edo__image *image, const char *path, int descriptor) {
    struct stat status = {0};
    fstat(descriptor, &status);
    for (size_t i = 0; i < image->objects.count; i++) {
        struct edo__object *known = image->objects.all[i];
        if (known->is_shared || known->device != status.st_dev || known->inode != status.st_ino)
            continue;
        close(descriptor);
        return known;
    }
    EDO__COUNT_WORK(LOADED, 1);
    if (image->binary && edo__library_check(path, image->error, sizeof image->error) < 0) {
        close(descriptor);
        return NULL;
    }
    struct edo__object *object = edo__sim_new(sizeof *object);
    object->name = object->path = edo__sim_copy_text(path);
    object->device = status.st_dev;
    object->inode = status.st_ino;
    const char *problem = edo__object_map(object, descriptor);
    close(descriptor);
    if (!problem && edo__object_value(object, DT_FLAGS) & DF_TEXTREL)
        problem = "its code needs relocating, so build it with -fPIC";
    if (!problem && !edo__add_own_library(object->base, object->segments, object->segment_count))
        problem = "the run's commands have too many libraries in all";
    if (problem) edo__image_fails(image, "%s cannot be loaded: %s", path, problem);
    if (problem || !place_thread_locals(image, object)) {
        edo__object_unmap(object);
        return NULL;
    }
    const struct edo__symbol_name allocator = edo__symbol_name("malloc", NULL);
    object->has_malloc = edo__object_find(object, &allocator) != NULL;
    edo__relocate_packed(object);
    add_once(&image->objects, object);
    return object;
}

static struct edo__object *share(struct edo__image *image, void *handle) {
    struct link_map *library = NULL;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, (void *)&library) < 0) {
        edo__image_fails(image, "%s", dlerror());
        return NULL;
    }
    struct edo__object *object = edo__sim_new(sizeof *object);
    edo__object_share(object, library);
    add_once(&image->objects, object);
    return object;
}

static struct edo__object *find_or_load(struct edo__image *image, const char *name,
                                        const struct edo__object *needer) {
    /* stand_ins.c serves jemalloc's calls. */
    if (edo__begins_with(basename(name), "libjemalloc.so")) {
        image->has_jemalloc = true;
        name = LIBC_SO;
    }
    for (size_t i = 0; i < image->objects.count; i++) {
        struct edo__object *known = image->objects.all[i];
        const char *own_name = edo__object_text(known, DT_SONAME);
        if (strcmp(known->name, name) == 0 || (own_name && strcmp(own_name, name) == 0))
            return known;
    }
    bool is_shared = needer->is_shared || edo__commands_share(name);
    void *handle = is_shared ? dlopen(basename(name), RTLD_NOW | RTLD_NOLOAD) : NULL;
    char path[PATH_MAX];
    /* glibc's parts must be of one version, whatever the command's folders have. */
    if (is_shared && !handle) handle = dlopen(basename(name), RTLD_NOW);
    struct edo__library_search search = {needer, image->binary, image->library_path};
    int descriptor = handle ? -1 : edo__open_library(name, &search, path);
    if (!handle && descriptor < 0) {
        edo__image_fails(image,
                         "%s needs %s, which was not found: put LD_LIBRARY_PATH=FOLDER in the "
                         "node's environment",
                         needer->path, name);
        return NULL;
    }
    if (is_shared && !handle) {
        close(descriptor);
        handle = dlopen(path, RTLD_NOW);
    }
    struct edo__object *object =
        is_shared ? share(image, handle) : map_file(image, path, descriptor);
    if (object) object->name = edo__sim_copy_text(name);
    return object;
}

/* ---- An object with all that it needs ---- */

static bool load_needed(struct edo__image *image, struct edo__object *object) {
    for (const ElfW(Dyn) *entry = object->dynamic; !object->has_needed && entry->d_tag; entry++) {
        if (entry->d_tag != DT_NEEDED) continue;
        struct edo__object *needed =
            find_or_load(image, object->strings + entry->d_un.d_val, object);
        if (!needed) return false;
        add_once(&object->needed, needed);
    }
    return object->has_needed = true;
}

static bool load_group(struct edo__image *image, struct edo__object *root) {
    add_once(&root->group, root);
    for (size_t i = 0; i < root->group.count; i++) {
        struct edo__object *member = root->group.all[i];
        if (!load_needed(image, member)) return false;
        for (size_t k = 0; k < member->needed.count; k++)
            add_once(&root->group, member->needed.all[k]);
    }
    edo__fence_objects(&root->group);
    return true;
}

/* What it needs comes first, since a relocation may call into that or copy from it. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool link_object(struct edo__image *image, struct edo__object *object,
                        const struct edo__objects *group) {
    if (object->is_linked || object->is_visited) return true;
    bool linked = object->is_visited = true;
    for (size_t i = 0; linked && i < object->needed.count; i++)
        linked = link_object(image, object->needed.all[i], group);
    object->is_visited = false;
    if (!linked || !edo__relocate(image, object, group)) return false;
    const ElfW(Phdr) *segment = edo__object_segment(object, PT_TLS);
    bool is_fixed = object == image->binary;
    assert(!segment || object->tls_offset + segment->p_memsz <=
                           (is_fixed ? (size_t)EDO__TLS_DISTANCE : image->tls.size));
    if (segment)
        memcpy(is_fixed ? image->tls.fixed : image->tls.bytes + object->tls_offset,
               object->base + segment->p_vaddr, segment->p_filesz);
    edo__object_seal(object);
    return object->is_linked = true;
}

struct edo__object *edo__image_open(struct edo__image *image, const char *name,
                                    const struct edo__object *caller) {
    assert(!edo__hooks);
    struct edo__object *object = find_or_load(image, name, caller);
    return object && load_group(image, object) && link_object(image, object, &object->group)
               ? object
               : NULL;
}

void edo__image_make_global(struct edo__image *image, const struct edo__object *object) {
    assert(object->group.count > 0);
    for (size_t i = 0; i < object->group.count; i++) add_once(&image->scope, object->group.all[i]);
}

static void list_those_before_libc(struct edo__image *image) {
    for (const struct link_map *library = _r_debug.r_map;
         library && strcmp(basename(library->l_name), LIBC_SO) != 0; library = library->l_next) {
        if (edo__begins_with(library->l_name, "linux-vdso")) continue;
        struct edo__object *object = edo__sim_new(sizeof *object);
        edo__object_share(object, library);
        add_once(&image->before_libc, object);
    }
}

bool edo__image_load(struct edo__image *image, const char *path) {
    assert(!edo__hooks);
    assert(!image->binary);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return edo__image_fails(image, "%s cannot be opened: %s", path, strerror(errno));
    list_those_before_libc(image);
    image->binary = map_file(image, path, descriptor);
    if (!image->binary || !load_group(image, image->binary)) return false;
    if (image->binary->has_malloc)
        return edo__image_fails(
            image,
            "%s has a malloc of its own, which cannot free the blocks that libc "
            "gives it in a run: build it with the system's allocator",
            path);
    edo__image_make_global(image, image->binary);
    return link_object(image, image->binary, &image->binary->group);
}

void edo__image_unload(struct edo__image *image) {
    for (size_t i = 0; i < image->objects.count; i++) edo__object_unmap(image->objects.all[i]);
}

/* ---- A boot ---- */

void edo__image_reset(struct edo__image *image) {
    assert(image->scope.count >= image->binary->group.count); /* which begins the scope */
    image->scope.count = image->binary->group.count;
    for (size_t i = 0; image->has_run && i < image->objects.count; i++) {
        struct edo__object *object = image->objects.all[i];
        if (object->is_linked && !object->is_shared) edo__object_reset(object);
        object->is_constructed = false;
    }
    EDO__COUNT_WORK(COMMAND_BOOT, 1);
    image->has_run = true;
    for (struct edo__copy *copy = image->copies; copy < image->copies + image->copy_count; copy++) {
        memcpy(copy->own, copy->original, copy->size);
        memcpy(&copy->agreed, copy->own, EDO__MIN(copy->size, sizeof copy->agreed));
    }
}

typedef void (*constructor)(int argc, char **argv, char **environment);

static void call_all(const constructor *functions, size_t size, char **argv) {
    int argc = 0;
    while (argv[argc]) argc++;
    for (size_t i = 0; i < size / sizeof *functions; i++) functions[i](argc, argv, environ);
}

static void destruct(void *arg) {
    const struct edo__object *object = arg;
    void (*const *functions)(void) =
        (void (*const *)(void))edo__object_table(object, DT_FINI_ARRAY);
    for (size_t i = edo__object_value(object, DT_FINI_ARRAYSZ) / sizeof *functions; i-- > 0;)
        functions[i]();
    void (*last)(void) = (void (*)(void))edo__object_table(object, DT_FINI);
    if (last) last();
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void construct(struct edo__object *object, char **argv, bool is_needed) {
    if (object->is_shared || object->is_constructed) return;
    assert(object->is_linked);
    object->is_constructed = true;
    call_all((const constructor *)edo__object_table(object, DT_PREINIT_ARRAY),
             edo__object_value(object, DT_PREINIT_ARRAYSZ), argv);
    for (size_t i = object->needed.count; i-- > 0;) construct(object->needed.all[i], argv, true);
    /* As in glibc, the handlers that a constructor registers run before the destructors, unless it
     * is of a library that came with the binary. */
    const struct edo__exit_handler destructors = {.fn = destruct, .arg = object};
    if (!is_needed) edo__at_exit(destructors);
    constructor first = (constructor)edo__object_table(object, DT_INIT);
    if (first) call_all(&first, sizeof first, argv);
    call_all((const constructor *)edo__object_table(object, DT_INIT_ARRAY),
             edo__object_value(object, DT_INIT_ARRAYSZ), argv);
    if (is_needed) edo__at_exit(destructors);
}

void edo__object_construct(struct edo__object *object, char **argv) {
    construct(object, argv, false);
}
