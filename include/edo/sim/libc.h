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

/* Until the run ends, sends the calls of one of libc's functions to a replacement of the same type:
 * those of every node, library and command, under any of the function's names, such as stat64 for
 * stat. A NULL replacement ends that. The replacement goes on to the simulated call through
 * EDO_LIBC.
 *
 *     static int flaky_stat(const char *path, struct stat *out) {
 *         if (!EDO_BUGGIFY()) return EDO_LIBC(stat)(path, out);
 *         errno = EIO;
 *         return -1;
 *     }
 *
 * -ENOENT for a function that edo has no hook for, and for malloc and its kin. -EPERM outside a
 * run. */
#define EDO_REPLACE_LIBC(name, replacement) \
    edo_sim_replace_libc(#name, (edo_libc_fn)(true ? (replacement) : &(name)))

/* The function of that name as edo has it, past any replacement and any definition of the program's
 * own. Where edo has no hook it is libc's, or NULL. */
#define EDO_LIBC(name) ((__typeof__(&(name)))edo_sim_libc(#name))

/* The calls behind those two, for a name that no header declares. */
typedef void (*edo_libc_fn)(void);
EDO_API int edo_sim_replace_libc(const char *name, edo_libc_fn replacement);
EDO_API edo_libc_fn edo_sim_libc(const char *name);

#endif
