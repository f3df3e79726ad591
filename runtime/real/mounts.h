/* Which mounts a worker may call into. A network or FUSE file system asks its server even about a
 * file whose name is cached, and so does statfs(2). So a pool thread finds each mount's kind out,
 * and workers look it up by the id that statx(2) gives. */
#ifndef EDO_RUNTIME_REAL_MOUNTS_H
#define EDO_RUNTIME_REAL_MOUNTS_H

#include <stdbool.h>
#include <sys/stat.h>

enum edo__mount_kind {
    EDO__MOUNT_UNKNOWN,
    EDO__MOUNT_REMOTE,  /* any call may wait for a server */
    EDO__MOUNT_VIRTUAL, /* attributes are in memory, but an open may wait for what lies behind */
    EDO__MOUNT_LOCAL,
    EDO__MOUNT_MEMORY, /* local too, and a read waits only as a page fault would */
};

/* For statx(2)'s mask: STATX_MNT_ID_UNIQUE. Before Linux 6.8 it gives an id that is used again. */
enum { EDO__STATX_MOUNT = 0x4000 };

/* Never waits. */
enum edo__mount_kind edo__mount_kind_of(const struct statx *status);

/* Gives the attributes of an open file as the kernel last knew them, and the kind of its mount.
 * Never waits. If it fails, they are all 0 and the kind is unknown. The first leaves out the
 * times: once they have been asked for, Linux journals a new one for the next write. */
enum edo__mount_kind edo__peek_at_file(int file, struct statx *out);
enum edo__mount_kind edo__peek_at(int directory, const char *path, unsigned mask,
                                  struct statx *out);

/* Finds out about the file's mount, unless that is known. It may block. */
void edo__learn_mount(int file, const struct statx *status);

/* Whether the file is known to be remote. It costs nothing until a remote mount has been used. */
bool edo__is_remote_file(int file);

#endif
