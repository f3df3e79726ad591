/* Files and directories. Every call but ref and unref waits, and sees abort and deadline only on
 * entry: once begun it runs to its end, so its result always says what happened on the disk. */
#ifndef EDO_FILE_H
#define EDO_FILE_H

#include <edo/base.h>

#include <fcntl.h>

typedef struct edo_file edo_file;

/* Takes open(2)'s O_* flags, and adds O_CLOEXEC. */
EDO_API int edo_file_open(edo_file **out, const char *path, int flags, mode_t mode);

/* Any number of tasks may read and write one file. Offsets and sizes end at INT64_MAX. */
EDO_API ssize_t edo_file_read_at(edo_file *file, void *buffer, size_t size, uint64_t offset);
EDO_API ssize_t edo_file_write_at(edo_file *file, const void *data, size_t size, uint64_t offset);
/* These two return 0. A file that ends early gives -ENODATA. */
EDO_API int edo_file_read_exact_at(edo_file *file, void *buffer, size_t size, uint64_t offset);
EDO_API int edo_file_write_all_at(edo_file *file, const void *data, size_t size, uint64_t offset);

EDO_API int edo_file_sync(edo_file *file);      /* fsync(2) */
EDO_API int edo_file_sync_data(edo_file *file); /* fdatasync(2) */
EDO_API int edo_file_size(edo_file *file, uint64_t *size);
EDO_API int edo_file_truncate(edo_file *file, uint64_t size);

/* Lets the calls under way finish, closes, and reports close's error. Later calls get -EBADF. */
EDO_API int edo_file_close(edo_file *file);
EDO_API edo_file *edo_file_ref(edo_file *file);
EDO_API void edo_file_unref(edo_file *file);
EDO_DEFINE_AUTO(edo_file, edo_file_unref)

EDO_API int edo_fs_rename(const char *from, const char *to);
EDO_API int edo_fs_remove(const char *path); /* -EISDIR for a directory */
EDO_API int edo_fs_mkdir(const char *path, mode_t mode);
/* Makes the creations, renames and removals in a directory durable. */
EDO_API int edo_fs_sync_dir(const char *path);

#endif
