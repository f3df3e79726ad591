/* Runs the service for real clients. */
#include "service.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc != 2 || argv[1][0] == '-') {
        fputs("usage: service HOST:PORT\n", stderr);
        return 2;
    }
    int rc = edo_run(service_run, argv[1], NULL);
    if (rc < 0) fprintf(stderr, "service: cannot serve %s: %s\n", argv[1], strerror(-rc));
    return rc != 0;
}
