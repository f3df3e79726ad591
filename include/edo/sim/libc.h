/* Code that calls libc directly. Inside a run it gets its node's disk and network. */
#ifndef EDO_SIM_LIBC_H
#define EDO_SIM_LIBC_H

#include <edo/time.h>

/* From here to the end of the enclosing block, this task's calls on files and sockets reach the
 * host. They take no virtual time, and a seed replays only as long as their results stay the same.
 */
#define EDO_ON_HOST() EDO__ON_HOST(__COUNTER__)
#define EDO__ON_HOST(number)                                                    \
    EDO__NO_JUMP(number)                                                        \
    __attribute__((cleanup(edo_sim_on_host_end), unused)) const bool EDO__NAME( \
        edo__on_host_, number) = edo_sim_on_host()
EDO_API bool edo_sim_on_host(void);
EDO_API void edo_sim_on_host_end(const bool *was_on_host);

/* Each boot of each node has its own copy of a shared library's variables, except for those of the
 * C and C++ runtimes, the allocator, the sanitizers, cmocka and OpenSSL. This adds the libraries
 * whose file names begin with prefix, such as "libprotobuf.so", to the exceptions.
 *
 * The text must outlive the runs. -EBUSY inside one, and -E2BIG beyond 32 prefixes. */
EDO_API int edo_sim_share_library(const char *prefix);

#endif
