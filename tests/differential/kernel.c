/* Runs a sequence on the real backend. */
#include "tests/differential/play.h"

#include <arpa/inet.h>
#include <ftw.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { HOSTS = 3, ROUNDS = 6 };

static int marker = -1;

static edo_ip_address loopback(unsigned host, uint16_t port) {
    if (host == HOSTS - 1)
        return (edo_ip_address){.v6 = {AF_INET6, htons(port), .sin6_addr = in6addr_loopback}};
    return (edo_ip_address){
        .v4 = {AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK + host)}}};
}

/* ---- Settling ----
 *
 * Loopback has a queue of packets for each CPU. The process stays on one, so once a datagram to
 * itself has come, all that it sent before has too. No clock is involved, and load cannot matter.
 */

static void prepare_to_settle(void) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)sched_getcpu(), &cpus);
    REQUIRE(sched_setaffinity(0, sizeof cpus, &cpus) == 0);

    edo_ip_address self = loopback(0, 0);
    socklen_t size = sizeof self.v4;
    marker = socket(AF_INET, SOCK_DGRAM, 0);
    REQUIRE(bind(marker, &self.any, size) == 0 && getsockname(marker, &self.any, &size) == 0);
    REQUIRE(connect(marker, &self.any, size) == 0);
}

/* A round carries one hop of a handshake, or one call of a task. */
void settle(void) {
    for (int round = 0; round < ROUNDS; round++) {
        char byte = 0;
        REQUIRE(edo_yield() == 0);
        REQUIRE(send(marker, &byte, 1, 0) == 1 && recv(marker, &byte, 1, 0) == 1);
    }
}

/* ---- Ports ----
 *
 * A socket that is bound and does not listen keeps the kernel from handing its port to anyone else,
 * so a sequence can dial the port without a listener and reach no stranger. Each sequence gets new
 * ports, so that it meets no connection of an earlier one in TIME_WAIT. */

struct reservation {
    int sockets[HOSTS];
    unsigned count;
};

static void release(struct reservation *reservation) {
    while (reservation->count > 0) close(reservation->sockets[--reservation->count]);
}

/* Gives 0 if the port that the first host got is taken on another. */
static uint16_t try_to_reserve(struct reservation *reservation) {
    uint16_t port = 0;
    for (unsigned host = 0; host < (has_ipv6 ? HOSTS : HOSTS - 1); host++) {
        edo_ip_address address = loopback(host, port);
        int held = reservation->sockets[reservation->count++] =
            socket(address.any.sa_family, SOCK_STREAM, 0);
        if (bind(held, &address.any, sizeof address) < 0) {
            REQUIRE(host > 0 && errno == EADDRINUSE);
            release(reservation);
            return 0;
        }
        REQUIRE(getsockname(held, &address.any, &(socklen_t){sizeof address}) == 0);
        REQUIRE(setsockopt(held, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
        port = ntohs(address.v4.sin_port);
    }
    return port;
}

/* ---- Running ---- */

void signal_self(int number) {
    REQUIRE(kill(getpid(), number) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    return remove(path);
}

void run_sequence(edo_fn root, uint64_t number) {
    if (marker < 0) prepare_to_settle();
    struct reservation reservations[PORTS] = {0};
    uint16_t ports[PORTS] = {0};
    for (size_t i = 0; i < PORTS; i++) {
        while (!ports[i]) ports[i] = try_to_reserve(&reservations[i]);
    }
    char directory[] = "sequence.XXXXXX";
    REQUIRE(mkdtemp(directory) && chdir(directory) == 0);

    REQUIRE(edo_run(root, ports, &(edo_options){.workers = 1}) == 0);

    REQUIRE(chdir("..") == 0 && nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0);
    for (size_t i = 0; i < PORTS; i++) release(&reservations[i]);
}
