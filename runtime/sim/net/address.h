/* Addresses, names and ports. Node number n, counting from 1, is 10.0.0.n, fd00::n and
 * fe80::n%eth0. */
#ifndef EDO_RUNTIME_SIM_NET_ADDRESS_H
#define EDO_RUNTIME_SIM_NET_ADDRESS_H

#include "runtime/sim/net/socket.h"

enum { EDO__LOOPBACK = 1, EDO__ETHERNET = 2 }; /* the indexes of a node's interfaces */

/* An IPv4 address is kept in its IPv6-mapped form. */
struct edo__ip {
    struct in6_addr addr;
    uint16_t port;
    uint32_t zone; /* the IPv6 scope id; 0 unless the address is link-scoped */
};

/* ---- address.c: addresses and names ---- */

int edo__ip_from(struct edo__ip *ip, const edo_address *address); /* or -EAFNOSUPPORT */
edo_address edo__address_of(const struct edo__ip *ip, int family);

bool edo__same_addr(const struct edo__ip *a, const struct edo__ip *b);
bool edo__ip_is_v4(const struct edo__ip *ip);
bool edo__ip_is_wildcard(const struct edo__ip *ip);
bool edo__ip_is_loopback(const struct edo__ip *ip);
struct edo__ip edo__ip_on_loopback(const struct edo__ip *ip); /* with its family and port */
bool edo__ip_is_broadcast(const struct edo__ip *ip);
bool edo__ip_is_multicast(const struct edo__ip *ip);
bool edo__ip_lacks_zone(const struct edo__ip *ip);
/* Whether the address is in the nodes' subnet, even if no node has it. */
bool edo__ip_is_on_link(const struct edo__ip *ip);

/* Whether it is a broadcast or a multicast address. */
static inline bool edo__ip_is_group(const struct edo__ip *ip) {
    return edo__ip_is_broadcast(ip) || edo__ip_is_multicast(ip);
}

/* The node that `from` reaches at this address, or NULL. Turns the wildcard into loopback. */
edo_node *edo__route(edo_node *from, struct edo__ip *to);
/* The node's address, with port 0, that Linux would send from. */
struct edo__ip edo__default_source(const edo_node *node, const struct edo__ip *to);

/* The provider's resolve, without its delay and faults. */
ssize_t edo__resolve(const char *host, edo_ip_address *addresses, size_t capacity);

/* ---- port.c: which socket has which port. TCP and UDP have separate ports. ---- */

/* A socket's claim on a port. Starts zeroed. */
struct edo__binding {
    struct edo__binding_group *group;
    size_t index;                /* in its group */
    struct edo__entry by_remote; /* while it is connected */
    struct edo__sim_socket *socket;
    struct edo__ip address; /* its port is 0 while there is no claim */
    struct edo__ip remote;  /* once it is connected; else its port is 0 */
    bool listening;
};

void edo__ports_begin(void);

/* Port 0 takes a free one, or with IP_BIND_ADDRESS_NO_PORT leaves that to the connect. */
int edo__bind(struct edo__sim_socket *socket, struct edo__binding *binding,
              const edo_address *address);
void edo__unbind(struct edo__binding *binding);
/* Call after a change to its addresses, to `listening` or to its socket's settings. */
void edo__binding_changed(struct edo__binding *binding);
/* Whether another listener has taken the binding's port since it was bound. */
bool edo__binding_conflicts(const struct edo__binding *binding);

/* Checks that the socket may send to address, and finds the node there. *node is NULL for a group
 * address, or for one in the subnet that no node has. */
int edo__route_output(const struct edo__sim_socket *socket, const struct edo__binding *binding,
                      const edo_address *address, struct edo__ip *to, edo_node **node);
struct edo__ip edo__source_for(const struct edo__sim_socket *socket,
                               const struct edo__binding *binding, const struct edo__ip *to);
/* Sets the remote address, and picks the local address and port if bind left them open. Returns 0
 * or -EADDRNOTAVAIL, or -EAGAIN if UDP has no port left. */
int edo__bind_for_connect(struct edo__sim_socket *socket, struct edo__binding *binding,
                          const struct edo__ip *remote);

/* The addresses of a SYN or a datagram that has reached a node. */
struct edo__flow {
    const edo_node *node;
    int type;
    const struct edo__ip *to, *from;
};

/* Calls found for each binding that matches the flow. It must change none. */
void edo__bindings_each(const struct edo__flow *flow,
                        void (*found)(struct edo__binding *binding, void *arg), void *arg);
/* The best match, or NULL. */
struct edo__binding *edo__binding_for(const struct edo__flow *flow);

#endif
