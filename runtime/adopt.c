/* Takes over descriptors that edo did not open. */
#include "runtime/alloc.h"
#include "runtime/host.h"
#include "runtime/socket.h"

#include <edo/adopt.h>

#include <fcntl.h>
#include <unistd.h>

/* A socket option's value, or an error. */
static int option_of(int descriptor, int name) {
    int value = 0;
    int rc = getsockopt(descriptor, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return rc < 0 ? -errno : value;
}

static void take_over(struct edo__socket *socket) {
    socket->shared = true;
    (void)fcntl(socket->descriptor, F_SETFD, FD_CLOEXEC);
}

static int adopt_stream(edo_stream **out, const edo_task *self, int descriptor) {
    int type = option_of(descriptor, SO_TYPE);
    if (type < 0 && type != -ENOTSOCK) return type;
    if (type >= 0 && (type != SOCK_STREAM || option_of(descriptor, SO_ACCEPTCONN))) return -EINVAL;
    edo_stream *stream = edo__alloc(sizeof *stream);
    if (!stream) return -ENOMEM;
    edo__socket_init(&stream->socket, self->runtime, descriptor);
    stream->socket.plain = type < 0;
    take_over(&stream->socket);
    *out = stream;
    return 0;
}

int edo_stream_adopt(edo_stream **out, int descriptor) {
    const edo_task *self = edo__self();
    int rc = out ? edo__host_enter(self, __func__) : -EINVAL;
    return rc < 0 ? rc : adopt_stream(out, self, descriptor);
}

static int adopt_standard(edo_stream **out, int descriptor, const char *call) {
    const edo_task *self = edo__self();
    int rc = out ? edo__host_enter(self, call) : -EINVAL;
    if (rc < 0) return rc;
    int duplicate = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (duplicate < 0) return -errno;
    rc = adopt_stream(out, self, duplicate);
    if (rc < 0) close(duplicate);
    return rc;
}

int edo_stdin(edo_stream **out) {
    return adopt_standard(out, STDIN_FILENO, __func__);
}

int edo_stdout(edo_stream **out) {
    return adopt_standard(out, STDOUT_FILENO, __func__);
}

int edo_stderr(edo_stream **out) {
    return adopt_standard(out, STDERR_FILENO, __func__);
}
