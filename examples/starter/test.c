/* Runs the service on a simulated node, while the network fails and the node crashes. */
#include "service.h"

#include <edo/sim.h>

#include <stdio.h>
#include <string.h>

/* Gives 0 once the line has come back, or the error that a fault caused. */
static int ask(const char *line) {
    EDO_TIMEOUT(EDO_SEC(2));
    EDO_AUTO(edo_stream) stream = NULL;
    char reply[SERVICE_MAX_LINE];
    size_t size = strlen(line);
    int rc = edo_tcp_connect(&stream, "server:7000", NULL);
    if (rc == 0) rc = edo_write_all(stream, line, size, NULL);
    if (rc == 0) rc = edo_read_exact(stream, reply, size, NULL);
    if (rc == 0) EDO_ALWAYS(memcmp(reply, line, size) == 0, "a line comes back as it was sent");
    return rc;
}

/* A service that never answers fails too, by passing the run's time limit. */
static int every_line_comes_back(void *arg) {
    (void)arg;
    static char address[] = "0.0.0.0:7000";
    edo_node_options server = {.name = "server", .main = service_run, .arg = address};
    int rc = edo_sim_node_start(NULL, &server);
    for (int answered = 0; answered < 20 && rc == 0;) {
        char line[32];
        snprintf(line, sizeof line, "line %d\n", answered);
        if (ask(line) == 0)
            answered++;
        else
            EDO_REACHABLE("a client has to ask again");
        rc = edo_sleep(EDO_MS(500));
    }
    return rc;
}

int main(int argc, char **argv) {
    static const edo_sim_test tests[] = {
        {"every_line_comes_back", every_line_comes_back,
         .options.faults = EDO_FAULT_NETWORK | EDO_FAULT_CRASH},
    };
    return edo_sim_main(argc, argv, tests, sizeof tests / sizeof *tests);
}
