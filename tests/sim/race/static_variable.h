/* What pthreads.c needs of C++. */
#ifndef EDO_TESTS_SIM_RACE_STATIC_VARIABLE_H
#define EDO_TESTS_SIM_RACE_STATIC_VARIABLE_H

#ifdef __cplusplus
extern "C" {
#endif

/* The value of a static variable, which the first caller's function gives. */
int static_from(int (*initialiser)(void));

#ifdef __cplusplus
}
#endif

#endif
