/* A library that knows nothing of edo, and takes no lock. */
#ifndef EDO_TESTS_SIM_CORE_STEPPED_H
#define EDO_TESTS_SIM_CORE_STEPPED_H

void set_add(const char *key); /* unless it is there */
int set_find(const char *key); /* its index, or -1 */
int set_size(void);

/* Recurses, and gives what all its frames and registers held meanwhile, which depends only on the
 * first two. */
double churn(double start, int depth, volatile long *shared);

#endif
