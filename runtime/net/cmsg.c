/* Finds and appends items of control data. */
#include "runtime/net/cmsg.h"

#include <assert.h>
#include <string.h>

const struct cmsghdr *edo__cmsg_find(const struct msghdr *message, int level, int type,
                                     size_t size) {
    struct msghdr *all = (struct msghdr *)message; /* CMSG_NXTHDR only reads it */
    for (struct cmsghdr *item = CMSG_FIRSTHDR(all); item; item = CMSG_NXTHDR(all, item)) {
        if (item->cmsg_level == level && item->cmsg_type == type &&
            item->cmsg_len >= CMSG_LEN(size))
            return item;
    }
    return NULL;
}

void edo__cmsg_add(struct msghdr *message, int level, int type, const void *data, size_t size) {
    assert(message->msg_controllen == CMSG_ALIGN(message->msg_controllen));
    char *item = (char *)message->msg_control + message->msg_controllen;
    const struct cmsghdr head = {
        .cmsg_len = CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type};
    memset(item, 0, CMSG_SPACE(size));
    memcpy(item, &head, sizeof head);
    memcpy(item + CMSG_LEN(0), data, size);
    message->msg_controllen += CMSG_SPACE(size);
}

bool edo__pktinfo_read(edo_address *out, const struct msghdr *message) {
    struct in_pktinfo v4;
    struct in6_pktinfo v6;
    const struct cmsghdr *item = edo__cmsg_find(message, IPPROTO_IPV6, IPV6_PKTINFO, sizeof v6);
    if (item) {
        memcpy(&v6, CMSG_DATA(item), sizeof v6);
        bool has_zone =
            IN6_IS_ADDR_LINKLOCAL(&v6.ipi6_addr) || IN6_IS_ADDR_MC_LINKLOCAL(&v6.ipi6_addr);
        *out =
            (edo_address){sizeof out->v6, .v6 = {AF_INET6, .sin6_addr = v6.ipi6_addr,
                                                 .sin6_scope_id = has_zone ? v6.ipi6_ifindex : 0}};
        return true;
    }
    item = edo__cmsg_find(message, IPPROTO_IP, IP_PKTINFO, sizeof v4);
    if (!item) return false;
    memcpy(&v4, CMSG_DATA(item), sizeof v4);
    *out = (edo_address){sizeof out->v4, .v4 = {AF_INET, .sin_addr = v4.ipi_addr}};
    return true;
}

/* An interface is named only where the address needs one, since the way back may be another. */
void edo__pktinfo_add(struct msghdr *message, const edo_address *address) {
    if (address->any.sa_family == AF_INET) {
        struct in_pktinfo v4 = {.ipi_spec_dst = address->v4.sin_addr, address->v4.sin_addr};
        edo__cmsg_add(message, IPPROTO_IP, IP_PKTINFO, &v4, sizeof v4);
        return;
    }
    assert(address->any.sa_family == AF_INET6);
    struct in6_pktinfo v6 = {address->v6.sin6_addr, address->v6.sin6_scope_id};
    edo__cmsg_add(message, IPPROTO_IPV6, IPV6_PKTINFO, &v6, sizeof v6);
}

/* Linux reports IPv4's in one byte, and takes it in one byte or in an int. */
edo_ecn edo__ecn_read(const struct msghdr *message) {
    const struct cmsghdr *item = edo__cmsg_find(message, IPPROTO_IP, IP_TOS, 1);
    if (!item) item = edo__cmsg_find(message, IPPROTO_IPV6, IPV6_TCLASS, sizeof(int));
    if (!item) return EDO_ECN_NONE;
    int class = *CMSG_DATA(item);
    if (item->cmsg_len >= CMSG_LEN(sizeof class)) memcpy(&class, CMSG_DATA(item), sizeof class);
    return (edo_ecn)(class & EDO__ECN_MASK);
}
