/* Running short of descriptors, memory and lockable memory. */
#include "tests/support/fixtures.h"

#include <sys/resource.h>
#include <unistd.h>

static void limit(unsigned resource, rlim_t value) {
    struct rlimit limits;
    CHECK_OK(getrlimit(resource, &limits));
    limits.rlim_cur = value;
    CHECK_OK(setrlimit(resource, &limits));
}

/* Gives the last of them. */
static int use_up_descriptors(void) {
    limit(RLIMIT_NOFILE, 100);
    int last = -1;
    for (int descriptor; (descriptor = dup(STDERR_FILENO)) >= 0;) last = descriptor;
    return last;
}

PLAIN_TEST(a_run_without_descriptors_fails_until_it_has_enough) {
    int last = use_up_descriptors();
    int rc = 0;
    int refusals = 0;
    for (; (rc = edo_run(do_nothing, NULL, &(edo_options){.workers = 3})) == -EMFILE; refusals++)
        close(last--);
    CHECK_OK(rc);
    CHECK_EQ(refusals, 6); /* a ring and a doorbell each, so none was leaked */
}

TEST(a_listener_survives_running_out_of_descriptors) {
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    CONNECTED(client, server);
    EDO_AUTO(edo_stream) waiting = dial(listener);
    EDO_AUTO(edo_stream) accepted = NULL;
    int last = use_up_descriptors();
    CHECK_EQ(edo_accept(&accepted, listener), -EMFILE);
    CHECK_EQ(edo_tcp_connect(&accepted, address_of(listener).text, NULL), -EMFILE);
    CHECK_EQ(edo_write(client, "x", 1), 1);
    CHECK_EQ(edo_read(server, &(char){0}, 1), 1);
    close(last);
    CHECK_OK(edo_accept(&accepted, listener));
    limit(RLIMIT_NOFILE, 200); /* for a leak checker */
}

TEST(spawn_gives_enomem_without_room_for_a_stack_and_recovers, .workers = 2) {
    if (SANITIZED) skip_test("a sanitizer needs all the address space");
    limit(RLIMIT_AS,
          strtoul(read_file("/proc/self/statm"), NULL, 10) * (size_t)getpagesize() + (200 << 20));
    static edo_task *tasks[1000];
    size_t count = 0;
    int rc = 0;
    while ((rc = edo_spawn(&tasks[count], sleep_forever, NULL, NULL)) == 0)
        CHECK_LE(++count, COUNT(tasks) - 1);
    CHECK_EQ(rc, -ENOMEM);
    CHECK_GE(count, 100);
    while (count-- > 0) {
        edo_abort(tasks[count]);
        CHECK_EQ(finish(tasks[count]), -ECANCELED);
    }
    CHECK_OK(finish(spawn(do_nothing, NULL)));
}

static int echo_a_byte(void *arg) {
    CONNECTED(client, server);
    CHECK_EQ(edo_write(client, "x", 1), 1);
    return (int)edo_read(server, &(char){0}, 1);
}

PLAIN_TEST(a_run_starts_with_little_lockable_memory) {
    if (getuid() != 0) skip_test("the limit is shared by all of a user's processes");
    limit(RLIMIT_MEMLOCK, 64 << 10);
    CHECK_OK(setuid(2000000000U + (uid_t)getpid())); /* a user who has nothing locked */
    CHECK_EQ(edo_run(echo_a_byte, NULL, &(edo_options){.workers = 32}), 1);
    _exit(0); /* a leak checker could not attach to the process now */
}
