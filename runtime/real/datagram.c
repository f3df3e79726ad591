/* The network provider's entries that are only for datagrams. */
#include "runtime/real/providers.h"
#include "runtime/real/socket_call.h"

int edo__try_receive_messages(void *context, int socket, struct mmsghdr *messages, unsigned count,
                              int flags) {
    return edo__errno_result(recvmmsg(socket, messages, count, flags | MSG_DONTWAIT, NULL));
}

int edo__try_send_messages(void *context, int socket, struct mmsghdr *messages, unsigned count) {
    if (count != 1) return edo__errno_result(sendmmsg(socket, messages, count, EDO__SENDING));
    ssize_t size = edo__send_message(socket, &messages->msg_hdr);
    if (size < 0) return (int)size;
    messages->msg_len = (unsigned)size;
    return 1;
}

int edo__datagram_pair(void *context, int sockets[2]) {
    if (socketpair(AF_UNIX, SOCK_DGRAM | EDO__SOCKET_FLAGS, 0, sockets) < 0) return -errno;
    edo__set_type(sockets[0], EDO__ANY_FILE);
    edo__set_type(sockets[1], EDO__ANY_FILE);
    return 0;
}
