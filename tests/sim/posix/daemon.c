/* What a daemon does as it starts, on the kernel and in the simulator: it drops its privileges and
 * looks at its interfaces. */
#include "tests/sim/posix/daemon.h"

#include <arpa/inet.h>
#include <grp.h>
#include <ifaddrs.h>
#include <linux/capability.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#ifdef SIM
static int boot_and_await(void *body) {
    edo_node *node = NULL;
    int result = 0;
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){"daemon", .main = *(edo_fn *)body}));
    CHECK_OK(edo_sim_node_wait(node, &result));
    return result;
}

void run_as_process(edo_fn body) {
    expect_pass(boot_and_await, (void *)&body, (edo_sim_options){.seeds = 8, .threads = true});
}
#else
/* The leak checker could not trace a process that has changed its user. */
static int run_and_vanish(void *body) {
    _exit((*(edo_fn *)body)(NULL));
}

void run_as_process(edo_fn body) {
    struct captured run = capture(run_and_vanish, (void *)&body);
    fputs(run.text, stderr);
    if (run.status != 0) exit(run.status);
}
#endif

/* ---- Users ---- */

enum { ALICE = 1001, BOB = 1002, STAFF = 1003 };
#define SAME ((id_t)-1)

static void need_root(void) {
    if (!SIMULATED && (setgroups(0, NULL) < 0 || seteuid(ALICE) < 0 || seteuid(0) < 0))
        skip_test("it takes root, and other users");
}

static void check_users(uid_t real, uid_t effective, uid_t saved) {
    uid_t ids[3];
    CHECK_OK(getresuid(&ids[0], &ids[1], &ids[2]));
    CHECK(ids[0] == real && ids[1] == effective && ids[2] == saved);
    CHECK(getuid() == real && geteuid() == effective && syscall(SYS_geteuid) == effective);
    CHECK_EQ(setfsuid(SAME), effective);
}

AS_PROCESS(dropped_privileges_do_not_come_back) {
    gid_t groups[3];
    need_root();
    CHECK_FAILS(setgroups(1, &(gid_t){SAME}), EINVAL);
    CHECK_OK(initgroups("no such user", STAFF));
    CHECK(getgroups(3, groups) == 1 && groups[0] == STAFF);
    groups[1] = ALICE;
    CHECK_OK(setgroups(2, groups));
    CHECK_FAILS(getgroups(1, groups), EINVAL);
    CHECK(getgroups(0, NULL) == 2 && getgroups(3, groups) == 2 && groups[0] == ALICE);
    CHECK(group_member(STAFF) && !group_member(BOB));
    CHECK_FAILS(setuid(SAME), EINVAL);
    CHECK_OK(setgid(STAFF) || setuid(ALICE));
    check_users(ALICE, ALICE, ALICE);
    CHECK(getgid() == STAFF && getegid() == STAFF && prctl(PR_GET_DUMPABLE) != 1);
    CHECK_FAILS(setuid(0), EPERM);
    CHECK_FAILS(seteuid(0), EPERM);
    CHECK_FAILS(setgid(0), EPERM);
    CHECK_FAILS(setresgid(SAME, SAME, 0), EPERM);
    CHECK_FAILS(setgroups(0, NULL), EPERM);
    CHECK(setfsuid(0) == ALICE && setfsuid(0) == ALICE);
    CHECK_OK(setuid(ALICE) || setregid(STAFF, STAFF));
}

AS_PROCESS(the_saved_id_leads_back_until_it_is_replaced) {
    need_root();
    CHECK_OK(seteuid(ALICE));
    check_users(0, ALICE, 0);
    CHECK_FAILS(seteuid(BOB), EPERM);
    CHECK_FAILS(setuid(ALICE), EPERM);
    CHECK_OK(setuid(0) || setresuid(ALICE, BOB, 0));
    check_users(ALICE, BOB, 0);
    CHECK_FAILS(setreuid(0, SAME), EPERM);
    CHECK_OK(setreuid(SAME, ALICE));
    check_users(ALICE, ALICE, 0);
    CHECK_OK(seteuid(0) || setreuid(SAME, BOB));
    check_users(ALICE, BOB, BOB);
    CHECK_OK(setreuid(BOB, ALICE));
    check_users(BOB, ALICE, ALICE);
    CHECK_FAILS(seteuid(0), EPERM);
}

AS_PROCESS(capabilities_can_be_kept_through_a_change_of_user) {
    struct __user_cap_header_struct header = {0};
    struct __user_cap_data_struct sets[2] = {0};
    need_root();
    CHECK(syscall(SYS_capget, &header, NULL) == 0 && header.version == _LINUX_CAPABILITY_VERSION_3);
    CHECK_OK(prctl(PR_SET_KEEPCAPS, 1) || setuid(ALICE) || syscall(SYS_capget, &header, sets));
    CHECK(sets[0].effective == 0 && sets[0].permitted & 1 << CAP_SETGID);
    CHECK_FAILS(setgid(STAFF), EPERM);
    memset(sets, 0, sizeof sets);
    sets[0].effective = sets[0].permitted = 1 << CAP_SETGID;
    CHECK_OK(syscall(SYS_capset, &header, sets) || setgid(STAFF));
    CHECK_FAILS(setuid(0), EPERM);
    sets[0].permitted |= 1 << CAP_SETUID;
    CHECK_FAILS(syscall(SYS_capset, &header, sets), EPERM);
}

static uid_t peer_of(int descriptor) {
    struct ucred peer;
    CHECK_OK(getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}));
    return peer.uid;
}

static bool belongs_to(const char *path, uid_t user, gid_t group) {
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == user && status.st_gid == group;
}

AS_PROCESS(files_and_peers_have_the_ids_of_their_making) {
    struct sockaddr_un address = {AF_UNIX, "socket"};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    int pair[2];
    need_root();
    umask(0);
    CHECK_OK(mkdir("open", 0777) || chdir("open"));
    CHECK_OK(bind(listener, (void *)&address, sizeof address) || listen(listener, 1));
    CHECK(setfsuid(BOB) == 0 && mkdir("bob's", 0700) == 0 && belongs_to("bob's", BOB, 0));
    CHECK_OK(setegid(STAFF) || seteuid(ALICE));
    CHECK(close(creat("file", 0600)) == 0 && belongs_to("file", ALICE, STAFF));
    CHECK(belongs_to("socket", 0, 0) && peer_of(client) == SAME);
    CHECK_OK(connect(client, (void *)&address, sizeof address));
    CHECK_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) || seteuid(0));
    CHECK(peer_of(client) == 0 && peer_of(accept(listener, NULL, NULL)) == ALICE);
    CHECK_EQ(peer_of(pair[0]), ALICE);
}

/* ---- Interfaces ---- */

static in_addr_t v4_of(const struct sockaddr *address) {
    return ntohl(((const struct sockaddr_in *)(const void *)address)->sin_addr.s_addr);
}

AS_PROCESS(the_interfaces_have_their_names_and_addresses) {
    struct if_nameindex *names = if_nameindex();
    CHECK(names && names[0].if_index == 1 && strcmp(names[0].if_name, "lo") == 0);
    unsigned links = 0, loopbacks = 0;
    struct ifaddrs *all = NULL;
    CHECK_OK(getifaddrs(&all));
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        int family = each->ifa_addr ? each->ifa_addr->sa_family : AF_PACKET;
        if (family == AF_PACKET) {
            CHECK_EQ(names[links++].if_index, if_nametoindex(each->ifa_name));
        } else if (family == AF_INET && v4_of(each->ifa_addr) == INADDR_LOOPBACK) {
            CHECK_EQ(each->ifa_flags & UINT16_MAX, IFF_UP | IFF_LOOPBACK | IFF_RUNNING);
            CHECK_EQ(v4_of(each->ifa_netmask), IN_CLASSA_NET);
            loopbacks++;
        } else if (SIMULATED) { /* the kernel's other addresses are not the test's to use */
            CHECK_OK(
                bind(socket(family, SOCK_DGRAM, 0), each->ifa_addr,
                     family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6)));
            CHECK(family != AF_INET || v4_of(each->ifa_broadaddr) == 0x0affffff);
        }
    }
    CHECK(loopbacks == 1 && !names[links].if_name);
    freeifaddrs(all);
    if_freenameindex(names);
}

AS_PROCESS(a_lookup_in_the_background_leaves_its_result_in_the_request) {
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST};
    struct gaicb good = {"127.0.0.1", .ar_request = &hints}, bad = {"x", .ar_request = &hints};
    struct gaicb *list[] = {&good, NULL, &bad};
    CHECK_OK(getaddrinfo_a(GAI_NOWAIT, list, COUNT(list), NULL));
    while (gai_error(&good) == EAI_INPROGRESS || gai_error(&bad) == EAI_INPROGRESS) usleep(1000);
    CHECK(gai_error(&good) == 0 && v4_of(good.ar_result->ai_addr) == INADDR_LOOPBACK);
    CHECK_EQ(gai_error(&bad), EAI_NONAME);
    freeaddrinfo(good.ar_result);
}
