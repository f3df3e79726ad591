/* Sweeps the racing workload, for `./dev traces` to compare between builds. */
#include "race.h"

#include <edo/sim.h>

int main(void) {
    int rc = 0;
    /* Every fourth seed stops between instructions, and so is tied to its binary. */
    for (uint64_t seed = 4; seed < 60 && rc == 0; seed += 4) {
        edo_sim_options options = {.seed = seed, .seeds = 3, .faults = EDO_FAULT_ALL};
        rc = edo_sim_run(race, &options, &options, NULL);
    }
    return rc;
}
