/* The network provider's entries that move several datagrams in one system call. */
#include "runtime/real/providers.h"

int edo__try_receive_messages(void *context, int socket, struct mmsghdr *messages, unsigned count,
                              int flags) {
    return edo__errno_result(recvmmsg(socket, messages, count, flags | MSG_DONTWAIT, NULL));
}

int edo__try_send_messages(void *context, int socket, struct mmsghdr *messages, unsigned count) {
    return edo__errno_result(sendmmsg(socket, messages, count, MSG_DONTWAIT | MSG_NOSIGNAL));
}
