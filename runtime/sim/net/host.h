/* Addresses, names and ports. Node number n is 10.0.0.n and fd00::n, counting from 1. */
#ifndef EDO_RUNTIME_SIM_NET_HOST_H
#define EDO_RUNTIME_SIM_NET_HOST_H

#include "runtime/sim/node.h"

/* An IPv4 address is kept in its IPv6-mapped form. */
struct edo__ip {
    struct in6_addr host;
    uint16_t port;
};

/* A socket's claim on a port. */
struct edo__binding {
    struct edo__entry entry;
    struct edo__ip address; /* its port is 0 while there is no claim */
    struct edo__ip remote;  /* if a connect took the port; else its port is 0 */
    bool reusable, listening;
};

void edo__hosts_begin(void);

/* 0, -EINVAL or -EAFNOSUPPORT. */
int edo__ip_from(struct edo__ip *ip, int family, const struct sockaddr *address, socklen_t size);
void edo__ip_store(const struct edo__ip *ip, int family, struct sockaddr *address, socklen_t *size);

/* The node that `from` reaches at this address, or NULL. Turns the wildcard into loopback. */
edo_node *edo__route(edo_node *from, struct edo__ip *to);
/* Whether an address that leads to no node is at least on the nodes' network. */
bool edo__ip_is_near(const struct edo__ip *ip);

/* Port 0 takes a free one. 0, -EADDRINUSE or -EADDRNOTAVAIL. */
int edo__bind(edo_node *node, struct edo__binding *binding, struct edo__ip address);
/* Takes an address from which to connect to remote. 0 or -EADDRNOTAVAIL. */
int edo__bind_to_reach(edo_node *node, struct edo__binding *binding, const struct edo__ip *remote);
void edo__unbind(struct edo__binding *binding);
/* Whether another listener has taken the binding's port since it was bound. */
bool edo__binding_contested(const edo_node *node, const struct edo__binding *binding);
struct edo__binding *edo__listener_at(const edo_node *node, const struct edo__ip *address);

/* As the provider's resolve, at once. */
ssize_t edo__resolve(const char *host, edo_ip_address *addresses, size_t capacity);

#endif
