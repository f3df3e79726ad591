/* Buffered reading and writing of a memfd. */
#include "runtime/sim/core/memfile.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/host_descriptors.h"
#include "runtime/task/trace.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int edo__memfile_new(void) {
    int descriptor = memfd_create("edo-memfile", MFD_CLOEXEC);
    if (descriptor < 0) return edo__cannot("make a file in memory", -errno);
    return edo__host_descriptor_hide(descriptor);
}

void edo__memfile_begin(struct edo__memfile *memfile, int descriptor) {
    memfile->descriptor = descriptor;
    memfile->offset = 0;
    memfile->used = memfile->taken = 0;
}

bool edo__memfile_flush(struct edo__memfile *memfile) {
    ssize_t size = (ssize_t)memfile->used;
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    bool written =
        pwrite(memfile->descriptor, memfile->buffer, memfile->used, memfile->offset) == size;
    edo__hooks = hooks;
    if (!written) edo__log("cannot keep all of the run's record: its file in memory is full");
    memfile->offset += size;
    memfile->used = 0;
    return written;
}

bool edo__memfile_write(struct edo__memfile *memfile, const void *record, size_t size) {
    assert(memfile->taken == 0); /* it is not being read */
    assert(memfile->used <= sizeof memfile->buffer);
    for (size_t done = 0, piece = 0; done < size; done += piece) {
        if (memfile->used == sizeof memfile->buffer && !edo__memfile_flush(memfile)) return false;
        piece = EDO__MIN(size - done, sizeof memfile->buffer - memfile->used);
        memcpy(memfile->buffer + memfile->used, (const char *)record + done, piece);
        memfile->used += piece;
    }
    return true;
}

static bool refill(struct edo__memfile *memfile) {
    memfile->offset += (off_t)memfile->used;
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    ssize_t got =
        pread(memfile->descriptor, memfile->buffer, sizeof memfile->buffer, memfile->offset);
    edo__hooks = hooks;
    memfile->used = got > 0 ? (size_t)got : 0;
    memfile->taken = 0;
    return got > 0;
}

bool edo__memfile_read(struct edo__memfile *memfile, void *record, size_t size) {
    assert(memfile->taken <= memfile->used);
    for (size_t done = 0, piece = 0; done < size; done += piece) {
        if (memfile->taken == memfile->used && !refill(memfile)) return false;
        piece = EDO__MIN(size - done, memfile->used - memfile->taken);
        memcpy((char *)record + done, memfile->buffer + memfile->taken, piece);
        memfile->taken += piece;
    }
    return true;
}
