/* A fair lock that may be held across waiting calls. */
#ifndef EDO_MUTEX_H
#define EDO_MUTEX_H

#include <edo/base.h>

typedef struct edo_mutex edo_mutex;

EDO_API int edo_mutex_new(edo_mutex **out);
/* Waits; first come, first served. Not recursive. */
EDO_API EDO_MUST_USE int edo_mutex_lock(edo_mutex *mutex);
/* Any task may unlock on the holder's behalf. Does nothing to a mutex that is not locked. */
EDO_API void edo_mutex_unlock(edo_mutex *mutex);
EDO_API edo_mutex *edo_mutex_ref(edo_mutex *mutex);
EDO_API void edo_mutex_unref(edo_mutex *mutex);
EDO_DEFINE_AUTO(edo_mutex, edo_mutex_unref)

#endif
