/* Calls into C++'s standard library. */
#ifndef EDO_TESTS_LIBC_HOOKS_CXX_LIBRARY_H
#define EDO_TESTS_LIBC_HOOKS_CXX_LIBRARY_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

int64_t chrono_steady(void);
int64_t chrono_system(void);
void chrono_sleep(int64_t nanoseconds);
uint64_t ifstream_word(const char *path);
void ofstream_append(const char *path, const char *text);
void print_through_iostream(void);
unsigned from_random_device(void);
void start_std_thread(void);
unsigned hardware_concurrency(void);

#ifdef __cplusplus
}
#endif

#endif
