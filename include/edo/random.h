/* Random numbers: from the seed under -DSIM, else from ChaCha8 keyed by the kernel. Any task or
 * thread may call. */
#ifndef EDO_RANDOM_H
#define EDO_RANDOM_H

#include <edo/base.h>

EDO_API uint64_t edo_random_u64(void);
/* In [low, high), or low if that is empty. */
EDO_API uint64_t edo_random_range(uint64_t low, uint64_t high);
EDO_API double edo_random_f64(void);              /* [0, 1) */
EDO_API bool edo_random_bool(double probability); /* always one draw */
EDO_API void edo_random_bytes(void *buffer, size_t size);

#endif
