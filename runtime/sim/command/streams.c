/* A command's streams from fopencookie and fmemopen.
 *
 * They lead to the boot's code and memory, so they are kept out of glibc's list, which any node's
 * fflush(NULL) walks. The boot has a list of its own. */
#include "runtime/sim/command/command.h"
#include "runtime/sim/command/stand_ins.h"
#include "runtime/sim/core/memory.h"

#include <stdio.h>
#include <stdio_ext.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void _IO_un_link(FILE *file);

struct edo__own_stream {
    struct edo__own_stream *older;
    FILE *file;
};

static struct edo__own_stream **lock_list(void) {
    static const struct edo__wait_ops kind = {.what = "another thread to flush all streams"};
    struct edo__boot *boot = edo__running_command();
    edo__recursive_lock_acquire(&boot->streams_lock, &kind);
    return &boot->streams;
}

static void unlock_list(void) {
    edo__recursive_lock_release(&edo__running_command()->streams_lock);
}

static FILE *adopt(FILE *file) {
    if (!file) return NULL;
    _IO_un_link(file);
    struct edo__own_stream *stream = edo__sim_alloc(sizeof *stream), **list = lock_list();
    *stream = (struct edo__own_stream){*list, file};
    *list = stream;
    unlock_list();
    return file;
}

static FILE *open_cookie(void *cookie, const char *mode, cookie_io_functions_t functions) {
    return adopt(fopencookie(cookie, mode, functions));
}

static FILE *open_memory(void *buffer, size_t size, const char *mode) {
    return adopt(fmemopen(buffer, size, mode));
}

static int close_stream(FILE *file) {
    if (!edo__running_command()->streams) return fclose(file);
    struct edo__own_stream **link = lock_list();
    while (*link && (*link)->file != file) link = &(*link)->older;
    struct edo__own_stream *stream = *link;
    if (stream) *link = stream->older;
    edo__sim_free(stream);
    unlock_list();
    return fclose(file);
}

/* A wait for glibc's lock on a stream would stop the whole run. */
int edo__own_streams_flush(void) {
    if (!edo__running_command()->streams) return 0;
    int rc = 0;
    for (struct edo__own_stream *stream = *lock_list(); stream; stream = stream->older) {
        assert(stream->file);
        if (__fpending(stream->file) > 0) rc |= fflush_unlocked(stream->file);
    }
    unlock_list();
    return rc;
}

static int flush(FILE *file) {
    if (file) return fflush(file);
    int rc = edo__own_streams_flush();
    return fflush(NULL) | rc;
}

const struct edo__stand_in edo__stream_calls[] = {
    {"fopencookie", (void *)open_cookie},
    {"fmemopen", (void *)open_memory},
    {"fclose", (void *)close_stream},
    {"fflush", (void *)flush},
    {0},
};
