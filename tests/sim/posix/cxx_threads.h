/* The C++ half of cxx_threads.c. */
#ifndef EDO_TESTS_SIM_POSIX_CXX_THREADS_H
#define EDO_TESTS_SIM_POSIX_CXX_THREADS_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Thread n sleeps for n seconds, and a thread_local's destructor then hands n over. */
int sum_on_threads(int count);
/* Whether two threads that wait inside their handlers each rethrow their own exception. */
bool rethrow_on_threads(void);
/* The number of calls of a routine that throws the first time. */
int call_once_until_it_returns(void);
/* Adds 1, in the first call with this index: 0 or 1. */
void call_once_with(int index, int *calls);
/* The value of a static variable, which the first caller's function gives. */
int static_from(int (*initialiser)(void));
/* Copies one shared_ptr, calls `between`, drops the copy, and gives the count that is left. */
long copy_shared_pointer(void (*between)(void));
#ifdef __cplusplus
}
#endif

#endif
