/* Name lookups, against a resolver of this file's own. */
#include "tests/support/fixtures.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <unistd.h>

static atomic_int stuck;

/* "stuck" never answers, "outage" and "busy" fail for now, "dual" names ::1 and then 127.0.0.1, and
 * nothing else exists. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                struct addrinfo **out) {
    if (strcmp(host, "stuck") == 0) {
        for (stuck++;;) pause();
    }
    if (strcmp(host, "outage") == 0) return EAI_AGAIN;
    if (strcmp(host, "busy") == 0) {
        errno = EAGAIN;
        return EAI_SYSTEM;
    }
    if (strcmp(host, "dual") != 0) return EAI_NONAME;
    static struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    static struct sockaddr_in v4 = {.sin_family = AF_INET};
    static struct addrinfo second = {
        .ai_family = AF_INET, .ai_addrlen = sizeof v4, .ai_addr = (struct sockaddr *)&v4};
    static struct addrinfo first = {.ai_family = AF_INET6,
                                    .ai_addrlen = sizeof v6,
                                    .ai_addr = (struct sockaddr *)&v6,
                                    .ai_next = &second};
    v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    *out = &first;
    return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void freeaddrinfo(struct addrinfo *list) {}

static int connect_to(void *address) {
    EDO_AUTO(edo_stream) stream = NULL;
    return edo_tcp_connect(&stream, address, NULL);
}

TEST(an_unknown_name_gives_enxio) {
    CHECK_EQ(connect_to((void *)"nowhere:1"), -ENXIO);
}

TEST(a_passing_failure_gives_enxio_and_never_eagain) {
    CHECK_EQ(connect_to((void *)"outage:1"), -ENXIO);
    CHECK_EQ(connect_to((void *)"busy:1"), -ENXIO);
}

TEST(a_second_listener_does_not_go_on_to_the_next_address) {
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "dual:0", NULL));
    char address[20];
    snprintf(address, sizeof address, "dual:%d", edo_listener_port(listener));
    CHECK_EQ(edo_tcp_listen(&(edo_listener *){NULL}, address, NULL), -EADDRINUSE);
}

TEST(each_address_of_a_name_is_tried) {
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    char address[20];
    snprintf(address, sizeof address, "dual:%d", edo_listener_port(listener));
    CHECK_OK(connect_to(address));
}

TEST(stuck_lookups_hold_up_no_deadline_abort_file_call_or_end) {
    edo_task *tasks[40];
    for (size_t i = 0; i < COUNT(tasks); i++) tasks[i] = spawn(connect_to, (void *)"stuck:1");
    while (stuck < 32) CHECK_OK(edo_sleep(EDO_MS(1)));

    EDO_AUTO(edo_file) file = NULL;
    CHECK_OK(edo_file_open(&file, "a", O_RDWR | O_CREAT, 0600));
    CHECK_OK(edo_file_truncate(file, 1));
    for (size_t i = 0; i < COUNT(tasks); i++) {
        edo_abort(tasks[i]);
        CHECK_EQ(finish(tasks[i]), -ECANCELED);
    }
    EDO_TIMEOUT(EDO_MS(5));
    CHECK_EQ(connect_to((void *)"stuck:1"), -ETIME);
}
