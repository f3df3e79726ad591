/* The file calls that a worker makes itself if the kernel's caches can answer them. Each gives its
 * result, or EDO_PENDING if it did nothing and the call must be made where it may wait. */
#ifndef EDO_RUNTIME_REAL_FILE_CACHE_H
#define EDO_RUNTIME_REAL_FILE_CACHE_H

#include <edo/provider.h>

#include <sys/stat.h>

ssize_t edo__cached_open(const char *path, int flags);
ssize_t edo__cached_stat(const char *path, bool follow, edo_stat *out);
ssize_t edo__cached_fstat(int file, edo_stat *out);
ssize_t edo__cached_length(int file);

/* The file must not have O_DIRECT, under which RWF_NOWAIT would still wait for the disk. */
ssize_t edo__cached_read(int file, void *buffer, size_t size, uint64_t offset);

/* Every other open and every close must be noted, the close beforehand. The second gives the size
 * of a local file if that is cheap to tell, 0 for a directory, and else -1. */
void edo__note_open(int file, const struct statx *status);
off_t edo__note_close(int file);

#endif
