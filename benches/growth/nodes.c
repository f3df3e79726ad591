/* Growth in the number of nodes and of their boots. */
#include "growth.h"

static int idle_nodes(void *size) {
    int rc = start_nodes(*(size_t *)size, idle, NULL);
    return rc < 0 ? rc : edo_sleep(EDO_SEC(1));
}

const struct growth_case node_cases[] = {
    {.name = "nodes", .test = idle_nodes, .size = 1000},
    {0},
};
