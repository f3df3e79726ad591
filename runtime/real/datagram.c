/* The network provider's entries that are only for datagrams. */
#include "runtime/real/providers.h"

int edo__try_receive_messages(void *context, int socket, struct mmsghdr *messages, unsigned count,
                              int flags) {
    return edo__errno_result(recvmmsg(socket, messages, count, flags | MSG_DONTWAIT, NULL));
}

int edo__try_send_messages(void *context, int socket, struct mmsghdr *messages, unsigned count) {
    return edo__errno_result(sendmmsg(socket, messages, count, MSG_DONTWAIT | MSG_NOSIGNAL));
}

int edo__datagram_pair(void *context, int sockets[2]) {
    return edo__errno_result(socketpair(AF_UNIX, SOCK_DGRAM | EDO__SOCKET_FLAGS, 0, sockets));
}
