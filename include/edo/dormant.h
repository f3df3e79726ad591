/* Tasks that hold no stack while they wait for a select. */
#ifndef EDO_DORMANT_H
#define EDO_DORMANT_H

#include <edo/joinset.h>

/* Returned by a function that is to be called again. It is no errno. */
#define EDO_AGAIN (-65537)

/* The body of such a task. `cases` is the task's own copy, and `winner` is what edo_select would
 * have returned: the index of the case that was performed, or an error such as -ECANCELED.
 *
 * Unless winner is an error, it may change the cases and return EDO_AGAIN. The task then gives its
 * stack back and selects again. Anything else is the task's result, and EDO_AGAIN after an error
 * stands for that error. */
typedef int (*edo_when_fn)(void *arg, edo_case *cases, int winner);

/* As edo_spawn and edo_joinset_spawn, but the task begins with a select on a copy of the cases, and
 * calls fn when that ends. While it waits it is dormant: it has no stack, and in all else is a
 * waiting task. Each call of fn may be on another worker, unless the options name one. Only a
 * migratable task is called while the worker on which it became dormant is blocked. A copy
 * that arg_size asks for lasts through all calls.
 *
 * What the cases refer to must last until fn is called. If no stack can be had then, the call is
 * put off until one can. -EINVAL if a case is bad or count is 0. */
EDO_API int edo_spawn_when(edo_task **out, const edo_case *cases, size_t count, edo_when_fn fn,
                           void *arg, const edo_spawn_options *options);
EDO_API int edo_joinset_spawn_when(edo_joinset *set, edo_task **out, const edo_case *cases,
                                   size_t count, edo_when_fn fn, void *arg,
                                   const edo_spawn_options *options);

#endif
