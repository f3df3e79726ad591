/* Moves a real test program into a network namespace of its own, where the machine allows that. It
 * has only loopback, so a wildcard or a broadcast involves nobody else. */
#include "tests/net/net.h"

#ifdef SIM

void need_own_network(void) {}

#else

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool alone;

static bool try_to_write(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    if (!file) return false;
    bool written = fputs(text, file) >= 0;
    return fclose(file) == 0 && written;
}

static bool try_to_switch_loopback(bool up) {
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = up ? IFF_UP : 0};
    int any = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool switched = ioctl(any, SIOCSIFFLAGS, &request) == 0;
    close(any);
    return switched;
}

static bool leave_the_hosts_network(void) {
    char users[32], groups[32];
    (void)snprintf(users, sizeof users, "0 %u 1", geteuid());
    (void)snprintf(groups, sizeof groups, "0 %u 1", getegid());
    if (unshare(CLONE_NEWNET) < 0 &&
        !(unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 && try_to_write("/proc/self/uid_map", users) &&
          try_to_write("/proc/self/setgroups", "deny") &&
          try_to_write("/proc/self/gid_map", groups)))
        return false;
    /* The opposite of the usual default, which dual stack must not depend on. */
    (void)try_to_write("/proc/sys/net/ipv6/bindv6only", "1");
    return try_to_switch_loopback(true);
}

/* A system may grant the namespace and nothing in it, and there is no way back: a child tries. */
__attribute__((constructor)) static void move_if_possible(void) {
    int status = -1;
    pid_t child = fork();
    if (child == 0) _exit(!leave_the_hosts_network());
    alone = child > 0 && waitpid(child, &status, 0) == child && status == 0 &&
            leave_the_hosts_network();
}

void need_own_network(void) {
    if (!alone) skip_test("this machine gives no network namespace");
}

void switch_loopback(bool up) {
    CHECK(alone && try_to_switch_loopback(up));
}

#endif
