/* A command's dlopen and its kin, which work within its image. A handle is an object. */
#include "libc-hooks/hooks.h"
#include "runtime/sim/command/command.h"
#include "runtime/sim/command/stand_ins.h"
#include "runtime/sim/posix/threads.h"

#include <dlfcn.h>

static struct edo__object *object_at(const struct edo__image *image, const void *address) {
    for (size_t i = 0; i < image->objects.count; i++) {
        if (edo__object_contains(image->objects.all[i], address)) return image->objects.all[i];
    }
    return image->binary;
}

static void *fail(struct edo__boot *boot) {
    boot->has_error = true;
    return NULL;
}

static void *open_plug_in(const char *name, int flags) {
    struct edo__boot *boot = edo__running_command();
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
    struct edo__boot *boot = edo__running_command();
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
    struct edo__boot *boot = edo__running_command();
    bool has_error = boot->has_error;
    boot->has_error = false;
    return has_error ? boot->image->error : NULL;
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
