/* The file calls whose results must be converted. They block, and give -1 and errno on failure. */
#ifndef EDO_RUNTIME_REAL_METADATA_H
#define EDO_RUNTIME_REAL_METADATA_H

#include <edo/file.h>

/* The arguments are statx(2)'s. */
int edo__stat_at(int directory, const char *path, int flags, edo_stat *out);

/* getdents64(2), and looks up the types that the file system leaves out. */
ssize_t edo__list_directory(int directory, void *buffer, size_t size);

#endif
