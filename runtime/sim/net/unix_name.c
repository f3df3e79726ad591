/* The table of bound Unix sockets. Streams and datagrams share paths, but not abstract names. */
#include "runtime/sim/net/unix_name.h"

#include "runtime/sim/disk/disk.h"

#include <string.h>

static struct edo__table names;

void edo__unix_begin(void) {
    names = (struct edo__table){0};
}

static uint64_t key_of(const edo_node *node, const edo_address *address, uint64_t inode) {
    return inode ? edo__mix(edo__mix(0, node->index), inode)
                 : edo__text_key(node->index, address->local.sun_path,
                                 address->size - EDO__UNNAMED_SIZE);
}

static struct edo__sim_socket *bound_to(const struct edo__sim_socket *from,
                                        const edo_address *address, uint64_t inode) {
    const edo_node *node = from->resource.node;
    EDO__TABLE_EACH (entry, &names, key_of(node, address, inode)) {
        const struct edo__unix_name *name = EDO__CONTAINER(entry, struct edo__unix_name, entry);
        assert(name->socket);
        if (name->socket->resource.node != node || name->inode != inode) continue;
        if (inode || (name->socket->protocol == from->protocol &&
                      edo_address_compare(&name->address, address) == 0))
            return name->socket;
    }
    return NULL;
}

/* Gives the inode that the disk's call finds or makes for a path, or 0 for an abstract name. */
static int inode_for(edo_node *node, const edo_address *address, uint64_t *inode,
                     int (*call)(edo_node *node, const char *path, uint64_t *inode)) {
    if (address->any.sa_family != AF_UNIX || address->size == EDO__UNNAMED_SIZE) return -EINVAL;
    char path[sizeof address->local.sun_path + 1] = "";
    memcpy(path, address->local.sun_path, sizeof address->local.sun_path);
    *inode = 0;
    return *path ? call(node, path, inode) : 0;
}

int edo__unix_bind(struct edo__sim_socket *socket, struct edo__unix_name *name,
                   const edo_address *address) {
    edo_node *node = socket->resource.node;
    uint64_t inode = 0;
    int rc = name->socket ? -EINVAL : inode_for(node, address, &inode, edo__disk_make_socket);
    if (rc < 0) return rc;
    if (bound_to(socket, address, inode)) return -EADDRINUSE;
    *name = (struct edo__unix_name){*address, socket, .inode = inode};
    edo__table_add(&names, &name->entry, key_of(node, address, inode));
    return 0;
}

void edo__unix_unbind(struct edo__unix_name *name) {
    if (name->socket) edo__table_remove(&names, &name->entry);
    name->socket = NULL;
}

int edo__unix_find(struct edo__sim_socket **out, const struct edo__sim_socket *from,
                   const edo_address *address) {
    uint64_t inode = 0;
    int rc = inode_for(from->resource.node, address, &inode, edo__disk_find_socket);
    if (rc < 0) return rc;
    struct edo__sim_socket *found = bound_to(from, address, inode);
    if (!found) return -ECONNREFUSED;
    if (found->protocol != from->protocol) return -EPROTOTYPE;
    *out = found;
    return 0;
}

edo_address edo__unix_address(const struct edo__unix_name *name) {
    static const edo_address unnamed = {EDO__UNNAMED_SIZE, .local.sun_family = AF_UNIX};
    return name->address.size ? name->address : unnamed;
}
