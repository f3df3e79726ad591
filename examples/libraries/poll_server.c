/* An echo server in plain POSIX. It knows nothing of edo; poll_server_sim.c runs it as a node.
 *
 *     poll-server HOST PORT    with port 0, it takes a free one and prints it */
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_CLIENTS = 64 };

/* What a client has sent and has yet to get back. */
struct pending {
    size_t start, end;
    char bytes[1024];
};

static int listen_on(const char *host, const char *port) {
    struct addrinfo *address = NULL;
    int code = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &address);
    if (code != 0) {
        fprintf(stderr, "poll-server: %s, port %s: %s\n", host, port, gai_strerror(code));
        return -1;
    }
    int listener = socket(address->ai_family, SOCK_STREAM, 0);
    char taken[8];
    bool listens = listener >= 0 && fcntl(listener, F_SETFL, O_NONBLOCK) == 0 &&
                   setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(listener, address->ai_addr, address->ai_addrlen) == 0 &&
                   listen(listener, 16) == 0 &&
                   getsockname(listener, address->ai_addr, &address->ai_addrlen) == 0;
    if (!listens)
        perror("poll-server: cannot listen");
    else if (strcmp(port, "0") == 0 && getnameinfo(address->ai_addr, address->ai_addrlen, NULL, 0,
                                                   taken, sizeof taken, NI_NUMERICSERV) == 0)
        dprintf(STDOUT_FILENO, "%s\n", taken);
    freeaddrinfo(address);
    return listens ? listener : -1;
}

/* Reads when all has been sent back, and else writes. False once the client is done with. */
static bool attend(struct pollfd *client, struct pending *pending) {
    bool reads = pending->start == pending->end;
    ssize_t size =
        reads ? read(client->fd, pending->bytes, sizeof pending->bytes)
              : write(client->fd, pending->bytes + pending->start, pending->end - pending->start);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    pending->start = reads ? 0 : pending->start + (size_t)size;
    if (reads) pending->end = (size_t)size;
    client->events = pending->start == pending->end ? POLLIN : POLLOUT;
    return true;
}

static void serve(int listener) {
    struct pollfd entries[1 + MOST_CLIENTS] = {{.fd = listener}};
    struct pending pending[1 + MOST_CLIENTS];
    for (nfds_t count = 1;;) {
        entries[0].events = count <= MOST_CLIENTS ? POLLIN : 0;
        if (poll(entries, count, -1) < 0) return;
        for (nfds_t i = count - 1; i > 0; i--) {
            if (!entries[i].revents || attend(&entries[i], &pending[i])) continue;
            close(entries[i].fd);
            entries[i] = entries[--count];
            pending[i] = pending[count];
        }
        int client = entries[0].revents ? accept(listener, NULL, NULL) : -1;
        if (client < 0) continue;
        fcntl(client, F_SETFL, O_NONBLOCK);
        entries[count] = (struct pollfd){.fd = client, .events = POLLIN};
        pending[count++] = (struct pending){0};
    }
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: poll-server HOST PORT\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    int listener = listen_on(argv[1], argv[2]);
    if (listener < 0) return 1;
    serve(listener);
    perror("poll-server: poll");
    return 1;
}
