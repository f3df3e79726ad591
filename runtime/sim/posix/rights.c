/* SCM_RIGHTS, after Linux's scm.c. A descriptor in flight holds its description, and no ticket. */
#include "runtime/sim/net/rights.h"

#include "runtime/net/cmsg.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/socket.h"
#include "runtime/sim/posix/subsystem.h"

#include <edo/unix.h>

struct parcel {
    struct edo__rights rights;
    const edo_node *node;
    size_t count;
    struct edo__description *descriptions[EDO_MAX_PASSED];
};

static void need_own_node(const edo_node *node) {
    if (node != edo__world.node)
        edo__not_simulated("passing descriptors over another node's handle");
}

/* A process that ends destroys all its descriptions, whatever refers to them. */
static void drop(struct edo__rights *rights) {
    struct parcel *parcel = EDO__CONTAINER(rights, struct parcel, rights);
    struct edo__process *process = edo__node_posix(parcel->node)->process;
    for (size_t i = 0; process && !process->crashed && i < parcel->count; i++) {
        assert(process->in_flight > 0);
        process->in_flight--;
        edo__description_put(&parcel->descriptions[i]);
    }
    edo__sim_free(parcel);
}

static int add_item(struct parcel *parcel, const struct cmsghdr *item) {
    if (item->cmsg_level != SOL_SOCKET) return 0; /* Linux passes over those of IP, for one */
    need_own_node(parcel->node);
    if (item->cmsg_type != SCM_RIGHTS)
        edo__not_simulated("sendmsg with control data other than SCM_RIGHTS");
    size_t count = (item->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    if (count > EDO_MAX_PASSED - parcel->count) return -EINVAL;
    for (size_t i = 0; i < count; i++) {
        int descriptor = -1;
        memcpy(&descriptor, CMSG_DATA(item) + i * sizeof(int), sizeof(int));
        if (descriptor >= EDO__STANDARD_STREAMS && edo__is_hosts(descriptor))
            edo__not_simulated("passing one of the host's descriptors");
        struct edo__description *description = edo__description_share(descriptor);
        if (!description) return -EBADF;
        parcel->descriptions[parcel->count++] = description;
        edo__process_of(edo__world.node)->in_flight++;
    }
    return 0;
}

static int pack(struct edo__rights **out, const edo_node *node, const struct msghdr *given) {
    struct msghdr message = *given;
    bool too_many = edo__process_of(edo__world.node)->in_flight > node->descriptors.soft_limit;
    struct parcel *parcel = edo__sim_new(sizeof *parcel);
    parcel->node = node;
    int rc = 0;
    for (struct cmsghdr *item = CMSG_FIRSTHDR(&message); item && rc == 0;
         item = CMSG_NXTHDR(&message, item)) {
        size_t left = message.msg_controllen - (size_t)((char *)item - (char *)message.msg_control);
        rc = item->cmsg_len < sizeof *item || item->cmsg_len > left ? -EINVAL
                                                                    : add_item(parcel, item);
    }
    if (rc == 0 && parcel->count > 0 && too_many) rc = -ETOOMANYREFS;
    if (rc == 0 && parcel->count > 0)
        *out = &parcel->rights;
    else
        drop(&parcel->rights);
    return rc;
}

static bool unpack(const struct edo__rights *rights, struct msghdr *message, size_t room,
                   int flags) {
    const struct parcel *parcel = EDO__CONTAINER(rights, struct parcel, rights);
    assert(parcel->count > 0);
    size_t fit = room > CMSG_LEN(0) ? (room - CMSG_LEN(0)) / sizeof(int) : 0;
    if (fit > 0) need_own_node(parcel->node);
    int descriptors[EDO_MAX_PASSED];
    size_t count = 0;
    for (; count < EDO__MIN(fit, parcel->count); count++) {
        descriptors[count] = edo__description_install(
            parcel->descriptions[count], 0, flags & MSG_CMSG_CLOEXEC, "received descriptor");
        if (descriptors[count] < 0) break;
    }
    if (count > 0) {
        /* The room need not hold the padding. */
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptors)];
        struct msghdr padded = {.msg_control = control};
        edo__cmsg_add(&padded, SOL_SOCKET, SCM_RIGHTS, descriptors, count * sizeof(int));
        message->msg_controllen = EDO__MIN(room, padded.msg_controllen);
        memcpy(message->msg_control, control, message->msg_controllen);
    }
    return count == parcel->count;
}

const struct edo__rights_ops edo__posix_rights = {pack, unpack, drop};
