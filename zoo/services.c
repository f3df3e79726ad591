/* The program of the small services' tests. */
#include "services.h"

int main(int argc, char **argv) {
    static const edo_sim_test tests[] = {
        {"ledger", ledger_test, .options.faults = EDO_FAULT_ALL},
        {"primary", primary_test, .options.faults = EDO_FAULT_ALL},
        {"tickets", tickets_test, .options.faults = EDO_FAULT_ALL},
        {"feed", feed_test, .options.faults = EDO_FAULT_ALL},
        {"catalog", catalog_test, .options.faults = EDO_FAULT_ALL},
    };
    return edo_sim_main(argc, argv, tests, sizeof tests / sizeof *tests);
}
