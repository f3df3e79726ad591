/* Calls on paths: finds where each leads, and asks the storage provider or the host. */
#include "runtime/sim/disk/disk.h"
#include "runtime/sim/posix/file.h"
#include "runtime/sim/posix/subsystem.h"

#include <linux/magic.h>
#include <stdlib.h>
#include <unistd.h>

/* What a call is about: an open file, or else a path that needs no descriptor to start from. */
struct target {
    int error;
    enum edo__file_location location;
    struct edo__description *description; /* referenced */
    struct edo__file *file;
    int flags; /* for the host's *at calls, with the two below */
    int at;
    const char *path;
    char buffer[PATH_MAX];
};

static struct edo__disk *disk(void) {
    return edo__disk_of(edo__world.node);
}

static int append(char path[PATH_MAX], const char *name, size_t length) {
    size_t used = strlen(path);
    assert(*path == '/');
    if (path[used - 1] == '/') used--;
    if (used + 1 + length >= PATH_MAX) return -ENAMETOOLONG;
    path[used] = '/';
    *(char *)mempcpy(path + used + 1, name, length) = '\0';
    return 0;
}

/* The providers know no *at calls, so a directory stands for the path that it has now. */
static int join(const struct edo__file *directory, const char *name, char out[PATH_MAX]) {
    int rc = 0;
    if (!directory || (directory->opened && !S_ISDIR(directory->opened->inode->type)))
        return -ENOTDIR;
    if (directory->opened)
        rc = edo__inode_path(directory->opened->inode, out);
    else
        stpcpy(out, directory->path);
    return rc < 0 ? rc : append(out, name, strlen(name));
}

/* The host's path of the node's command, if this is the link to it. */
static const char *executable_at(const char *path) {
    const char *executable = edo__node_posix(edo__world.node)->executable;
    return executable && path && strcmp(path, "/proc/self/exe") == 0 ? executable : NULL;
}

static int find_path(struct target *target, const char *path) {
    char normalised[PATH_MAX];
    target->path = executable_at(path);
    target->location = EDO__HOST_READ;
    if (target->path) return 0;
    target->path = path;
    target->location = edo__file_location_of(path, normalised);
    if (target->location == EDO__ON_DISK) return 0;
    stpcpy(target->buffer, normalised);
    target->path = target->buffer;
    return path[strlen(path) - 1] == '/' ? append(target->buffer, "", 0) : 0;
}

static int find(struct target *target, struct edo__path path) {
    if (!path.text) return -EFAULT;
    bool itself = !*path.text && (path.flags & AT_EMPTY_PATH);
    int rc = itself ? 0 : edo__check_path(path.text);
    if (rc < 0) return rc;
    if (*path.text == '/' || path.directory == AT_FDCWD)
        return find_path(target, itself ? "." : path.text);
    if (edo__is_hosts(path.directory))
        edo__not_simulated("a path that starts at one of the host's descriptors");
    target->description = edo__description_get(path.directory);
    if (!target->description) return -EBADF;
    struct edo__file *file = edo__file_of(target->description);
    if (!itself) {
        rc = join(file, path.text, target->buffer);
        return rc < 0 ? rc : find_path(target, target->buffer);
    }
    if (!file) edo__not_simulated("a call for files on a socket or a pipe");
    target->file = file;
    target->location = file->location;
    target->at = file->number;
    target->flags = AT_EMPTY_PATH;
    return 0;
}

static void target_init(struct target *target, struct edo__path path) {
    target->location = EDO__ON_DISK;
    target->description = NULL;
    target->file = NULL;
    target->flags = path.flags & AT_SYMLINK_NOFOLLOW;
    target->at = AT_FDCWD;
    target->path = "";
    target->error = find(target, path);
}

static void target_release(struct target *target) {
    edo__description_put(&target->description);
}

/* Each declares a target for the rest of the block, or returns an error. */
#define TARGET(name, given)                                      \
    __attribute__((cleanup(target_release))) struct target name; \
    target_init(&(name), given);                                 \
    if ((name).error < 0) return (name).error
#define TARGET_TO_CHANGE(name, given) \
    TARGET(name, given);              \
    if (is_protected(&(name))) return -EROFS

static bool is_protected(const struct target *target) {
    return target->location == EDO__HOST_READ || target->location == EDO__HOST_DEVICE;
}

static bool is_read_only(struct edo__path given) {
    __attribute__((cleanup(target_release))) struct target target;
    target_init(&target, given);
    return is_protected(&target);
}

/* ---- Attributes ---- */

static int stat_target(const struct target *target, edo_stat *out) {
    assert(target->location == EDO__ON_DISK);
    const struct edo__file *file = target->file;
    if (file) return (int)EDO__DISK("examines", file->path, fstat, file->number, out);
    return (int)EDO__DISK("examines", target->path, stat, target->path, !target->flags, out);
}

/* For the calls that the provider lacks. They take the time and meet the faults of a stat. */
static int find_inode(const struct target *target, struct edo__inode **out) {
    int rc = stat_target(target, &(edo_stat){0});
    if (rc < 0) return rc;
    if (!target->file)
        return edo__disk_find_inode(disk(), target->path, target->flags ? O_NOFOLLOW : 0, out);
    *out = target->file->opened->inode;
    return 0;
}

static int stat_path(struct edo__path given, struct stat *out) {
    if (given.text && !*given.text && (given.flags & AT_EMPTY_PATH) && given.directory != AT_FDCWD)
        return edo__sim_descriptor_hooks.fstat(given.directory, out);
    TARGET(target, given);
    if (target.location) return edo__host_stat(AT_FDCWD, target.path, target.flags, out);
    edo_stat status;
    int rc = stat_target(&target, &status);
    if (rc == 0) edo__stat_from(out, &status);
    return rc;
}

static int statfs_path(struct edo__path given, struct statfs *out) {
    TARGET(target, given);
    if (target.location)
        return (int)EDO__HOST_CALL(target.file ? fstatfs(target.at, out)
                                               : statfs(target.path, out));
    int rc = stat_target(&target, &(edo_stat){0});
    if (rc < 0) return rc;
    uint64_t left = disk()->capacity - EDO__MIN(disk()->capacity, disk()->pages_used);
    *out = (struct statfs){.f_type = EXT4_SUPER_MAGIC,
                           .f_bsize = EDO__PAGE_SIZE,
                           .f_frsize = EDO__PAGE_SIZE,
                           .f_blocks = disk()->capacity,
                           .f_bfree = left,
                           .f_bavail = left,
                           .f_files = UINT32_MAX,
                           .f_ffree = UINT32_MAX,
                           .f_namelen = NAME_MAX};
    return 0;
}

static int set_mode(struct edo__path given, mode_t mode) {
    TARGET_TO_CHANGE(target, given);
    const struct edo__file *file = target.file;
    if (target.location)
        return (int)EDO__HOST_CALL(file ? fchmod(target.at, mode)
                                        : fchmodat(target.at, target.path, mode, target.flags));
    if (file) return (int)EDO__DISK("sets the mode of", file->path, chmod, file->number, mode);
    edo_stat status = {0};
    int rc = target.flags ? stat_target(&target, &status) : 0;
    if (rc < 0 || S_ISLNK(status.mode)) return rc < 0 ? rc : -EOPNOTSUPP;
    return (int)EDO__DISK("sets the mode of", target.path, chmod_path, target.path, mode);
}

static int set_owner(struct edo__path given, uid_t user, gid_t group) {
    TARGET_TO_CHANGE(target, given);
    const struct edo__file *file = target.file;
    if (target.location)
        return (int)EDO__HOST_CALL(fchownat(target.at, target.path, user, group, target.flags));
    if (file)
        return (int)EDO__DISK("sets the owner of", file->path, chown, file->number, user, group);
    struct edo__inode *inode = NULL;
    int rc = find_inode(&target, &inode);
    if (rc == 0) edo__inode_chown(disk(), inode, user, group);
    return rc;
}

static bool is_valid_time(struct timespec time) {
    return time.tv_nsec == UTIME_NOW || time.tv_nsec == UTIME_OMIT ||
           (time.tv_nsec >= 0 && time.tv_nsec < EDO_SEC(1));
}

static void set_time(int64_t *field, struct timespec time, int64_t now) {
    const int64_t most = INT64_MAX / EDO_SEC(1) - 1;
    if (time.tv_nsec == UTIME_NOW)
        *field = now;
    else if (time.tv_nsec != UTIME_OMIT)
        *field = EDO__MAX(-most, EDO__MIN(most, time.tv_sec)) * EDO_SEC(1) + time.tv_nsec;
}

static int set_times(struct edo__path given, const struct timespec *times) {
    static const struct timespec both_now[] = {{0, UTIME_NOW}, {0, UTIME_NOW}};
    if (!times) times = both_now;
    if (!is_valid_time(times[0]) || !is_valid_time(times[1])) return -EINVAL;
    TARGET_TO_CHANGE(target, given);
    if (target.location)
        return (int)EDO__HOST_CALL(utimensat(target.at, target.path, times, target.flags));
    struct edo__inode *inode = NULL;
    int rc = find_inode(&target, &inode);
    if (rc != 0) return rc;
    edo__inode_touch(disk(), inode, false);
    set_time(&inode->accessed, times[0], inode->changed);
    set_time(&inode->modified, times[1], inode->changed);
    return 0;
}

/* Not through a descriptor, whose close would release the process's locks. */
static int set_size(struct edo__path given, off_t size) {
    if (size < 0) return -EINVAL;
    TARGET_TO_CHANGE(target, given);
    const char *path = target.path;
    if (target.location) return (int)EDO__HOST_CALL(truncate(path, size));
    int number = (int)EDO__DISK("opens", path, open, path, O_WRONLY, 0);
    if (number < 0) return number;
    int rc = (int)EDO__DISK("truncates", path, truncate, number, (uint64_t)size);
    EDO__CALL(edo__world.runtime->providers.storage, drop, number);
    return rc;
}

/* ---- Names ---- */

static int open_path(struct edo__path given, int flags, mode_t mode) {
    TARGET(target, given);
    return edo__file_open(target.path, target.location, flags, mode);
}

static int make_directory(struct edo__path given, mode_t mode) {
    TARGET(target, given);
    const char *path = target.path;
    if (is_protected(&target)) return EDO__HOST_CALL(access(path, F_OK)) == 0 ? -EEXIST : -EROFS;
    return (int)(target.location ? EDO__HOST_CALL(mkdir(path, mode & ~disk()->umask))
                                 : EDO__DISK("makes directory", path, mkdir, path, mode));
}

static int remove_path(struct edo__path given, bool directory) {
    TARGET_TO_CHANGE(target, given);
    const char *path = target.path;
    if (target.location) return (int)EDO__HOST_CALL((directory ? rmdir : unlink)(path));
    return (int)(directory ? EDO__DISK("removes directory", path, rmdir, path)
                           : EDO__DISK("removes", path, remove, path));
}

static int rename_path(struct edo__path given_from, struct edo__path given_to) {
    TARGET_TO_CHANGE(from, given_from);
    TARGET_TO_CHANGE(to, given_to);
    if (from.location != to.location) return -EXDEV;
    return (int)(to.location ? EDO__HOST_CALL(rename(from.path, to.path))
                             : EDO__DISK("renames", from.path, rename, from.path, to.path));
}

static int link_file(const struct edo__file *file, const char *path) {
    if (!file->opened)
        return (int)EDO__HOST_CALL(linkat(file->number, "", AT_FDCWD, path, AT_EMPTY_PATH));
    struct edo__io io;
    ssize_t result = edo__disk_link_file(edo__io_begin(&io, edo__caller()), file->number, path);
    assert(result == EDO_PENDING);
    result = edo__io_await(&io, "the disk to link");
    EDO__SIM_TRACE(EDO__DEBUG, "libc links %s: %s", path, EDO__RESULT(result));
    return (int)result;
}

static int make_link(struct edo__path given_existing, struct edo__path given) {
    TARGET(existing, given_existing);
    TARGET_TO_CHANGE(to, given);
    if (existing.location != to.location) return -EXDEV;
    if (existing.file) return link_file(existing.file, to.path);
    return (int)(to.location ? EDO__HOST_CALL(link(existing.path, to.path))
                             : EDO__DISK("links", to.path, link, existing.path, to.path));
}

static int make_symlink(const char *text, struct edo__path given) {
    if (!text) return -EFAULT;
    TARGET_TO_CHANGE(target, given);
    /* The run could write through it to anywhere. */
    if (target.location) edo__not_simulated("symlink in one of the host's directories");
    return (int)EDO__DISK("points", target.path, symlink, text, target.path);
}

static ssize_t read_link(struct edo__path given, char *buffer, size_t size) {
    if (size == 0) return -EINVAL;
    if (!buffer) return -EFAULT;
    const char *executable = executable_at(given.text);
    if (executable) return (char *)mempcpy(buffer, executable, strnlen(executable, size)) - buffer;
    TARGET(target, given);
    return target.location
               ? EDO__HOST_CALL(readlink(target.path, buffer, size))
               : EDO__DISK("reads link", target.path, readlink, target.path, buffer, size);
}

static int resolve(struct edo__path given, char out[PATH_MAX]) {
    TARGET(target, given);
    if (target.location) return (int)EDO__HOST_CALL(realpath(target.path, out) ? 0 : -1);
    struct edo__inode *inode = NULL;
    struct edo__path_lookup place;
    int rc = find_inode(&target, &inode);
    if (rc != 0) return rc;
    if (S_ISDIR(inode->type)) return edo__inode_path(inode, out);
    rc = edo__disk_resolve(disk(), target.path, 0, &place);
    if (rc == 0) rc = edo__inode_path(place.directory, out);
    return rc < 0 ? rc : append(out, place.name, place.length);
}

/* ---- The working directory and the umask, which the process's end resets ---- */

static int change_directory(struct edo__path given) {
    TARGET(target, given);
    if (target.location) edo__not_simulated("chdir to one of the host's directories");
    struct edo__inode *inode = NULL;
    int rc = find_inode(&target, &inode);
    if (rc != 0) return rc;
    if (!S_ISDIR(inode->type)) return -ENOTDIR;
    edo__process_of(edo__world.node);
    edo__disk_set_cwd(disk(), inode);
    return 0;
}

static int working_directory(char out[PATH_MAX]) {
    return edo__inode_path(edo__disk_cwd(disk()), out);
}

static mode_t set_umask(mode_t mask) {
    mode_t before = disk()->umask;
    edo__process_of(edo__world.node);
    disk()->umask = mask & ACCESSPERMS;
    return before;
}

const struct edo__file_hooks edo__sim_file_hooks = {
    .aio = &edo__sim_aio_hooks,
    .open = open_path,
    .stat = stat_path,
    .is_read_only = is_read_only,
    .statfs = statfs_path,
    .chmod = set_mode,
    .chown = set_owner,
    .set_times = set_times,
    .set_size = set_size,
    .mkdir = make_directory,
    .remove = remove_path,
    .rename = rename_path,
    .link = make_link,
    .symlink = make_symlink,
    .readlink = read_link,
    .realpath = resolve,
    .chdir = change_directory,
    .getcwd = working_directory,
    .umask = set_umask,
    .seek = edo__file_seek,
    .sync = edo__file_sync,
    .truncate = edo__file_truncate,
    .allocate = edo__file_allocate,
    .flock = edo__file_flock,
    .list = edo__file_list,
    .send = edo__sendfile,
    .copy_range = edo__copy_file_range,
    .host_descriptor = edo__file_host_descriptor,
    .fopen = edo__fopen,
    .fdopen = edo__fdopen,
    .tmpfile = edo__tmpfile,
    .freopen = edo__freopen,
    .standard_stream = edo__standard_stream,
    .lock_stream = edo__stream_lock,
    .unlock_stream = edo__stream_unlock,
    .flush_streams = edo__streams_flush,
};
