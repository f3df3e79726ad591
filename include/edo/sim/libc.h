/* Code that calls libc directly. Inside a run it gets its node's disk and network. */
#ifndef EDO_SIM_LIBC_H
#define EDO_SIM_LIBC_H

#include <edo/time.h>

/* From here to the end of the enclosing block, this task's calls on files and sockets reach the
 * host, the real machine. They take no virtual time, and a seed replays only as long as their
 * results stay the same. */
#define EDO_ON_HOST() EDO__ON_HOST(__COUNTER__)
#define EDO__ON_HOST(number)                                                    \
    EDO__NO_JUMP(number)                                                        \
    __attribute__((cleanup(edo_sim_on_host_end), unused)) const bool EDO__NAME( \
        edo__on_host_, number) = edo_sim_on_host()
/* The calls behind the macro. Give the second what the first returned. */
EDO_API bool edo_sim_on_host(void);
EDO_API void edo_sim_on_host_end(const bool *was_on_host);

/* What nodes may do with a path of the host's. */
typedef enum { EDO_HOST_READ = 1, EDO_HOST_WRITE } edo_host_access;

/* Lets every node reach a file or a whole directory of the host's, unless its own disk has the name
 * asked for. Time zones, certificates and /dev/null and its kin are listed from the start.
 * EDO_HOST_WRITE includes reading. Such calls take no virtual time and let no other task run.
 *
 * The text must outlive the runs. -EINVAL for "/", and for a path that is relative or has ".", ".."
 * or "//" within it. -EBUSY inside a run, and -E2BIG beyond 64 paths. */
EDO_API int edo_sim_allow_host_path(const char *path, edo_host_access access);

/* Each boot of each node has its own copy of a shared library's variables, except for those of the
 * C and C++ runtimes, the allocator, the sanitizers, cmocka and OpenSSL. This adds the libraries
 * whose file names begin with prefix, such as "libprotobuf.so", to the exceptions. All workers
 * share the thread-locals and keys of those too.
 *
 * The text must outlive the runs. -EBUSY inside one, and -E2BIG beyond 32 prefixes. */
EDO_API int edo_sim_share_library(const char *prefix);

#endif
