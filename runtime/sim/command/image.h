/* A command's binary and its libraries, loaded for one node.
 *
 * dlopen will not do. It refuses a program, has one copy of each library for the process, binds to
 * the test's libraries before the command's, runs constructors once, and has little room for
 * thread-locals. So edo links a command itself, and shares only glibc and the like. Each node has
 * its own image at addresses of its own, and nothing is swapped when the node changes.
 *
 * Loading takes no time, makes no draw and reaches the host's files: call it with the hooks off. */
#ifndef EDO_RUNTIME_SIM_COMMAND_IMAGE_H
#define EDO_RUNTIME_SIM_COMMAND_IMAGE_H

#include "runtime/sim/command/object.h"
#include "runtime/sim/posix/tls_thread.h"

/* A library's variable, of which the linker has given the binary a copy. */
struct edo__copy {
    char *own, *original;
    size_t size;
    bool is_shared;  /* the original is libc's, which goes on using it */
    uint64_t agreed; /* what both held when they were last made equal */
};

struct edo__image {
    const char *library_path; /* LD_LIBRARY_PATH, or NULL */
    struct edo__object *binary;
    struct edo__objects objects;     /* all, with the plug-ins that any boot has opened */
    struct edo__objects scope;       /* in which this boot looks symbols up */
    struct edo__objects before_libc; /* the test's program and the libraries that can hide libc's */
    struct edo__copy *copies;
    size_t copy_count, copy_capacity;
    struct edo__tls_image tls;
    bool has_jemalloc, has_run;
    char *invocation_name, *short_name; /* in place of libc's */
    char error[512];                    /* why a call has failed */
};

/* Each returns false or NULL after an error. */
bool edo__image_load(struct edo__image *image, const char *path);
struct edo__object *edo__image_open(struct edo__image *image, const char *name,
                                    const struct edo__object *caller);
EDO__PRINTF(2, 3) bool edo__image_fails(struct edo__image *image, const char *format, ...);

void edo__image_unload(struct edo__image *image);
/* Makes its variables a new process's. */
void edo__image_reset(struct edo__image *image);
/* Adds the object's group to the scope. */
void edo__image_make_global(struct edo__image *image, const struct edo__object *object);

/* On a task of the boot: runs the constructors that have yet to run, those of what it needs first,
 * and registers the destructors. */
void edo__object_construct(struct edo__object *object, char **argv);

/* ---- relocate.c ---- */

/* Once, when it has been mapped. */
void edo__relocate_packed(const struct edo__object *object);
/* Looks symbols up in the image's scope, and then in `group`. */
bool edo__relocate(struct edo__image *image, const struct edo__object *object,
                   const struct edo__objects *group);
/* As dlsym, among these objects. */
bool edo__image_find(struct edo__image *image, const struct edo__objects *objects,
                     const struct edo__symbol_name *name, void **out);

#endif
