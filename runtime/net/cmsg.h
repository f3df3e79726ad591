/* Reads and writes a message's control data, as cmsg(3) describes it. */
#ifndef EDO_RUNTIME_NET_CMSG_H
#define EDO_RUNTIME_NET_CMSG_H

#include <edo/udp.h>

enum {
    EDO__PKTINFO_SPACE = CMSG_SPACE(sizeof(struct in6_pktinfo)),
    EDO__INT_SPACE = CMSG_SPACE(sizeof(int)),
    EDO__ECN_MASK = 3,      /* of a traffic class, whose other bits are the DSCP */
    EDO__MAX_SEGMENTS = 64, /* in one send; only newer kernels take more */
    /* The most bytes in a datagram, or in the segments of one send together. */
    EDO__LARGEST_V4 = 65507,
    EDO__LARGEST_V6 = 65527,
};

/* The first item of that level and type with at least `size` bytes of data, or NULL. */
const struct cmsghdr *edo__cmsg_find(const struct msghdr *message, int level, int type,
                                     size_t size);

/* Appends an item after the msg_controllen bytes that are in use. There must be room. */
void edo__cmsg_add(struct msghdr *message, int level, int type, const void *data, size_t size);

/* IP_PKTINFO and IPV6_PKTINFO tell to which address a datagram came, and set from which one leaves.
 * The first stores that with port 0, IPv4 perhaps in its IPv6-mapped form, or gives false. */
bool edo__pktinfo_read(edo_address *out, const struct msghdr *message);
void edo__pktinfo_add(struct msghdr *message, const edo_address *address);

/* From IP_TOS or IPV6_TCLASS. */
edo_ecn edo__ecn_read(const struct msghdr *message);

#endif
