/* A command's dlopen and its kin, which work within its image. A handle is an object. */
#include "libc-hooks/hooks.h"
#include "runtime/sim/command/command.h"
#include "runtime/sim/command/stand_ins.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/threads.h"

#include <dlfcn.h>

static struct edo__object *object_at(const struct edo__image *image, const void *address) {
    for (size_t i = 0; i < image->objects.count; i++) {
        if (edo__object_contains(image->objects.all[i], address)) return image->objects.all[i];
    }
    return image->binary;
}

/* For dlerror. Each thread of a boot has thread-locals of its own, and they are new. */
static EDO__THREAD_LOCAL char *last_error;
static EDO__THREAD_LOCAL bool has_error;

static void *fail(const struct edo__boot *boot) {
    edo__sim_free(last_error);
    last_error = edo__sim_copy_text(boot->image->error);
    has_error = true;
    return NULL;
}

/* As in glibc, no other thread gets at a plug-in while its constructors run. */
static struct edo__boot *lock_loader(void) {
    static const struct edo__wait_ops kind = {.what = "another thread's dlopen"};
    struct edo__boot *boot = edo__running_command();
    edo__recursive_lock_acquire(&boot->loader_lock, &kind);
    return boot;
}

static void unlock_loader(struct edo__boot **boot) {
    edo__recursive_lock_release(&(*boot)->loader_lock);
}

static void *open_plug_in(const char *name, int flags) {
    __attribute__((cleanup(unlock_loader))) struct edo__boot *boot = lock_loader();
    struct edo__image *image = boot->image;
    if (!name || !*name) return image->binary;
    size_t tls_size = image->tls.size;
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    struct edo__object *object =
        edo__image_open(image, name, object_at(image, __builtin_return_address(0)));
    edo__hooks = hooks;
    edo__threads_extend_tls(edo__world.node, tls_size);
    if (!object) return fail(boot);
    if (flags & RTLD_NOLOAD && !object->is_shared && !object->is_constructed) return NULL;
    if (flags & RTLD_GLOBAL) edo__image_make_global(image, object);
    edo__command_construct(object);
    return object;
}

static void *find(void *handle, const char *text, const char *version, const void *caller) {
    __attribute__((cleanup(unlock_loader))) struct edo__boot *boot = lock_loader();
    struct edo__image *image = boot->image;
    const struct edo__object *asker = object_at(image, caller);
    const struct edo__symbol_name name = edo__symbol_name(text, version);
    bool is_global = handle == RTLD_DEFAULT || handle == RTLD_NEXT || handle == image->binary;
    struct edo__objects objects = is_global ? image->scope : ((struct edo__object *)handle)->group;
    for (size_t i = 0; handle == RTLD_NEXT && i < objects.count; i++) {
        if (objects.all[i] != asker) continue;
        objects = (struct edo__objects){objects.all + i + 1, objects.count - i - 1, 0};
        break;
    }
    void *address = NULL;
    if (edo__image_find(image, &objects, &name, &address) ||
        (handle == RTLD_DEFAULT && edo__image_find(image, &asker->group, &name, &address)))
        return address;
    edo__image_fails(image, "%s: undefined symbol: %s", asker->path, text);
    return fail(boot);
}

static void *find_symbol(void *handle, const char *name) {
    return find(handle, name, NULL, __builtin_return_address(0));
}

static void *find_version(void *handle, const char *name, const char *version) {
    return find(handle, name, version, __builtin_return_address(0));
}

/* POSIX lets it stay. */
static int close_plug_in(void *handle) {
    return 0;
}

static char *take_error(void) {
    char *error = has_error ? last_error : NULL;
    has_error = false;
    return error;
}

static int describe(void *handle, int request, void *out) {
    const struct edo__object *object = handle;
    if (object->handle) return dlinfo(object->handle, request, out);
    edo__image_fails(edo__running_command()->image, "dlinfo cannot describe %s", object->path);
    fail(edo__running_command());
    return -1;
}

const struct edo__stand_in edo__plug_in_calls[] = {
    {"dlopen", (void *)open_plug_in},
    {"dlsym", (void *)find_symbol},
    {"dlvsym", (void *)find_version},
    {"dlclose", (void *)close_plug_in},
    {"dlerror", (void *)take_error},
    {"dlinfo", (void *)describe},
    {0},
};
