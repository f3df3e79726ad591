/* Runs a sequence in the simulator, without faults. */
#include "tests/differential/play.h"

#include <edo/sim.h>

#include <inttypes.h>
#include <stdlib.h>

void run_sequence(edo_fn root, uint64_t number) {
    char seed[24];
    (void)snprintf(seed, sizeof seed, "%" PRIu64, number);
    REQUIRE(setenv("EDO_SEED", seed, 1) == 0);
    uint16_t ports[PORTS] = {7000, 7001};
    REQUIRE(edo_run(root, ports, NULL) == 0);
}

void signal_self(int number) {
    REQUIRE(edo_sim_signal(edo_sim_self(), number) == 0);
}

/* Many times the slowest segment on loopback, and less than a second SYN takes. */
void settle(void) {
    REQUIRE(edo_sleep(EDO_MS(200)) == 0);
}
