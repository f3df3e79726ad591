/* A shared library whose own functions have the names of hooks. */
#ifndef EDO_TESTS_LIBC_HOOKS_NAMESAKES_H
#define EDO_TESTS_LIBC_HOOKS_NAMESAKES_H

/* Gives 1321 if each call reached the library's function with all its arguments. */
long call_namesakes(void);

#endif
