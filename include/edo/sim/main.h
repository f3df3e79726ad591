/* A program of simulated tests. */
#ifndef EDO_SIM_MAIN_H
#define EDO_SIM_MAIN_H

#include <edo/sim/sweep.h>

/* One test of a program. The command line overrides its options. */
typedef struct {
    const char *name;
    edo_fn fn;
    void *arg;
    edo_sim_options options;
} edo_sim_test;

/* A complete main() for a test program: --help, --list, --seed, --seeds, --jobs and the rest.
 * Exits 0, 1 if a seed failed or a required goal was not met, or 2, with the reason on stderr, on
 * bad usage or if it could not run or report.
 *
 * Given main's own arguments, it starts the program anew with address randomisation off, and again
 * for each second run of check_determinism. So what main does before the call must be safe to
 * repeat. */
EDO_API int edo_sim_main(int argc, char **argv, const edo_sim_test *tests, size_t count);

#endif
