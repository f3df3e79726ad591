/* sendfile(2). It waits for the disk and has no flag against that, so a pool thread calls it. */
#include "runtime/real/providers.h"
#include "runtime/real/worker.h"
#include "runtime/util/descriptors.h"

#include <sys/sendfile.h>

/* A wrapper of these entries must see the bytes, and may have numbers of its own. */
static bool is_wrapped(const struct edo__providers *providers) {
    return providers->storage.read != edo__real_storage.read ||
           providers->network.write != edo__real_network.write;
}

ssize_t edo__send_file_start(void *context, edo_op *op, int file, int socket, size_t size,
                             uint64_t offset) {
    /* An adopted socket may be blocking, and sendfile() has nothing like MSG_DONTWAIT. */
    if (is_wrapped(&edo__current->runtime->providers) || !(fcntl(socket, F_GETFL) & O_NONBLOCK))
        return -EOPNOTSUPP;
    struct edo__request *request = edo__request_begin(op, EDO__SEND_FILE, file);
    request->send_file.socket = socket;
    request->send_file.size = size;
    request->send_file.offset = offset;
    return edo__request_offload(request);
}

ssize_t edo__send_file(const struct edo__request *request) {
    assert(request->kind == EDO__SEND_FILE);
    size_t size = request->send_file.size;
    struct edo__sigpipe_guard guard = edo__block_sigpipe();
    ssize_t sent = sendfile(request->send_file.socket, request->descriptor,
                            &(off_t){(off_t)request->send_file.offset}, size);
    if (sent < 0) sent = -errno;
    edo__unblock_sigpipe(&guard, sent, size);
    /* For a file that cannot be spliced, or an offset beyond the file system's largest. If the
     * error is another, a read will give it. */
    if (sent == -EINVAL || sent == -ENOSYS || sent == -EOVERFLOW) sent = -EOPNOTSUPP;
    if (sent < 0) errno = (int)-sent;
    return EDO__MAX(sent, -1);
}
