/* The file calls whose results must be converted. */
#ifndef EDO_RUNTIME_REAL_METADATA_H
#define EDO_RUNTIME_REAL_METADATA_H

#include <edo/file.h>

#include <sys/stat.h>

/* Takes what statx(2) gave for this mask. */
enum { EDO__STAT_MASK = STATX_BASIC_STATS | STATX_DIOALIGN };
edo_stat edo__stat_of(const struct statx *found);

/* These block, and give -1 and errno on failure. The first has statx(2)'s arguments. */
int edo__stat_at(int directory, const char *path, int flags, edo_stat *out);

/* getdents64(2), and looks up the types that the file system leaves out. It marks the last
 * entry as ext4 does, with a d_off of INT64_MAX. */
ssize_t edo__list_directory(int directory, void *buffer, size_t size);

#endif
