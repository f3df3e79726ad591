/* Growth in the simulated network. */
#include "growth.h"

static int partitions(void *size) {
    int rc = start_nodes(*(size_t *)size, idle, NULL);
    edo_sim_set_rate(EDO_INJECT_PARTITION, 1);
    return rc < 0 ? rc : edo_sleep(EDO_SEC(20));
}

const struct growth_case network_cases[] = {
    {.name = "net-partitions",
     .test = partitions,
     .size = 200,
     .options.faults = EDO_FAULT_NETWORK},
    {0},
};
