/* The real backend's network and storage providers. */
#ifndef EDO_RUNTIME_REAL_PROVIDERS_H
#define EDO_RUNTIME_REAL_PROVIDERS_H

#include "runtime/real/request.h"

extern const edo_network_provider edo__real_network;
extern const edo_storage_provider edo__real_storage;

/* The network provider's resolve, and the cancel that goes with it. */
ssize_t edo__lookup_start(void *context, edo_op *op, const char *host, edo_ip_address *addresses,
                          size_t capacity);
void edo__lookup_cancel(struct edo__request *request);

/* Its entries for datagrams. */
int edo__try_receive_messages(void *context, int socket, struct mmsghdr *messages, unsigned count,
                              int flags);
int edo__try_send_messages(void *context, int socket, struct mmsghdr *messages, unsigned count);
int edo__datagram_pair(void *context, int sockets[2]);

#endif
