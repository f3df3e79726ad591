/* What the servers in C share: a thread for each worker, and for each a listener on the one port.
 */
#ifndef BENCH_THREADS_H
#define BENCH_THREADS_H

#include "../hello.h"

#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool echoes;
static long clients; /* to expect */

/* Connections inherit TCP_NODELAY. */
static inline int listen_on(struct sockaddr_in *address) {
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        bind(listener, (struct sockaddr *)address, sizeof *address) < 0 ||
        listen(listener, 4096) < 0 ||
        getsockname(listener, (struct sockaddr *)address, &(socklen_t){sizeof *address}) < 0)
        err(1, "listen");
    return listener;
}

/* serve gets the address of its listener, and runs until the process is killed. */
static inline int serve_on_threads(int argc, char **argv, void *(*serve)(void *listener)) {
    static int listeners[64];
    long workers = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
    echoes = argc == 4 && strcmp(argv[1], "echo-server") == 0;
    if (workers < 1 || workers > 64 || (!echoes && strcmp(argv[1], "http-server") != 0))
        errx(2, "expected http-server|echo-server WORKERS COUNT");
    clients = strtol(argv[3], NULL, 10);
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    for (long i = 0; i < workers; i++) listeners[i] = listen_on(&address);
    printf("{\"port\": %d}\n", ntohs(address.sin_port));
    fflush(stdout);
    for (long i = 1; i < workers; i++)
        if (pthread_create(&(pthread_t){0}, NULL, serve, &listeners[i]) != 0) errx(1, "no thread");
    serve(listeners);
    return 1;
}

#endif
