/* Loads a running counter for two seconds, checks its answers and prints its throughput. */
#include "clients.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc != 2 || argv[1][0] == '-') {
        fputs("usage: counter-load HOST:PORT\n", stderr);
        return 2;
    }
    struct load load = {
        .address = argv[1],
        .clients = 32,
        .pipeline = 16,
        .rounds = 10000,
        .duration = EDO_SEC(2),
    };
    edo_instant start = edo_now();
    int rc = edo_run(clients_run, &load, NULL);
    double seconds = (double)(edo_now() - start) / 1e9;
    if (rc < 0) {
        fprintf(stderr, "counter-load: %s: %s\n", load.address,
                rc == -EINVAL ? "expected HOST:PORT" : strerror(-rc));
        return 1;
    }
    printf("%" PRIu64 " counts in %.1f s, none repeated or skipped\n", load.answers, seconds);
    printf("%.0f synced counts per second, from %u clients with %u lines in flight each\n",
           (double)load.answers / seconds, load.clients, load.pipeline);
    return 0;
}
