/* Resource limits, and the calls that RLIMIT_NOFILE refuses, on the kernel and in the simulator. */
#include "tests/support/fixtures.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REFUSED(call, error) CHECK((call) == -1 && errno == (error))

/* The simulator's numbers start at 256, so one limit is below that and one above. */
enum { LOW = 100, HIGH = 300 };

static struct rlimit limit_of(__rlimit_resource_t resource) {
    struct rlimit limit;
    CHECK_OK(getrlimit(resource, &limit));
    return limit;
}

static void set_soft_limit(rlim_t soft) {
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){soft, limit_of(RLIMIT_NOFILE).rlim_max}));
}

/* Holds every descriptor below a limit, until the end of its block. */
struct hoard {
    rlim_t limit_before;
    int all[HIGH], count;
};

#define HOARD(name, limit) \
    __attribute__((cleanup(drop_hoard))) struct hoard name = make_hoard(limit)

static struct hoard make_hoard(int limit) {
    struct hoard hoard = {.limit_before = limit_of(RLIMIT_NOFILE).rlim_cur};
    set_soft_limit((rlim_t)limit);
    for (int fd; (fd = eventfd(0, 0)) >= 0; hoard.all[hoard.count++] = fd) CHECK_LE(fd, limit - 1);
    CHECK_EQ(errno, EMFILE);
    CHECK_GE(hoard.count, 10);
    return hoard;
}

static int give_back(struct hoard *hoard) {
    int fd = hoard->all[--hoard->count];
    CHECK_OK(close(fd));
    return fd;
}

static void drop_hoard(struct hoard *hoard) {
    while (hoard->count > 0) give_back(hoard);
    set_soft_limit(hoard->limit_before);
}

TEST(every_way_to_ask_gives_the_limit_that_was_set) {
    struct rlimit before = limit_of(RLIMIT_NOFILE), old, now;
    CHECK_OK(prlimit(getpid(), RLIMIT_NOFILE, &(struct rlimit){LOW, before.rlim_max}, &old));
    CHECK(old.rlim_cur == before.rlim_cur && old.rlim_max == before.rlim_max);
    CHECK_EQ(limit_of(RLIMIT_NOFILE).rlim_cur, LOW);
    CHECK_EQ(sysconf(_SC_OPEN_MAX), LOW);
    CHECK_EQ(getdtablesize(), LOW);
    CHECK_OK(syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &now));
    CHECK_EQ(now.rlim_cur, LOW);
    set_soft_limit(before.rlim_cur);
}

TEST(a_bad_limit_is_refused_and_changes_nothing) {
    struct rlimit before = limit_of(RLIMIT_NOFILE);
    REFUSED(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LOW + 1, LOW}), EINVAL);
    REFUSED(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LOW, RLIM_INFINITY}), EPERM);
    REFUSED(getrlimit(RLIM_NLIMITS, &(struct rlimit){0}), EINVAL);
    CHECK_EQ(limit_of(RLIMIT_NOFILE).rlim_cur, before.rlim_cur);
}

TEST(another_limit_is_recorded) {
    struct rlimit before = limit_of(RLIMIT_MSGQUEUE);
    CHECK_OK(setrlimit(RLIMIT_MSGQUEUE, &(struct rlimit){before.rlim_max / 2, before.rlim_max}));
    CHECK_EQ(limit_of(RLIMIT_MSGQUEUE).rlim_cur, before.rlim_max / 2);
    CHECK_OK(setrlimit(RLIMIT_MSGQUEUE, &before));
}

static int look_up_localhost(void) {
    struct addrinfo *found = NULL;
    int rc = getaddrinfo("localhost", NULL, NULL, &found);
    if (rc == 0) freeaddrinfo(found);
    return rc;
}

static void check_libc_at(int limit) {
    CHECK_OK(look_up_localhost()); /* glibc gives EAI_NONAME if it could never read its settings */
    HOARD(hoard, limit);
    int pair[2];
    REFUSED(socket(AF_INET, SOCK_STREAM, 0), EMFILE);
    REFUSED(socket(AF_INET, SOCK_DGRAM, 0), EMFILE);
    REFUSED(epoll_create1(0), EMFILE);
    REFUSED(dup(hoard.all[0]), EMFILE);
    REFUSED(dup(STDERR_FILENO), EMFILE);
    REFUSED(fcntl(hoard.all[0], F_DUPFD_CLOEXEC, 0), EMFILE);
    REFUSED(open("/dev/null", O_RDONLY), EMFILE);
    REFUSED(open("missing", O_RDONLY), EMFILE);
    REFUSED(open("new", O_CREAT | O_WRONLY, 0600), EMFILE);
    REFUSED(access("new", F_OK), ENOENT);
    CHECK(!fopen("new", "w") && errno == EMFILE);
    CHECK(!opendir(".") && errno == EMFILE);
    CHECK_EQ(look_up_localhost(), EAI_SYSTEM);
    CHECK_EQ(errno, EMFILE);

    int freed = give_back(&hoard);
    REFUSED(pipe(pair), EMFILE);
    REFUSED(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), EMFILE);
    REFUSED(open("missing", O_RDONLY), ENOENT);
    CHECK_EQ(open("/dev/null", O_RDONLY), freed); /* the failures kept nothing */
    CHECK_OK(close(freed));
    give_back(&hoard);
    CHECK_OK(pipe(pair));
    CHECK(close(pair[0]) == 0 && close(pair[1]) == 0);
}

TEST(libcs_calls_give_emfile_at_a_low_limit, .seeds = 4) {
    check_libc_at(LOW);
}

TEST(libcs_calls_give_emfile_at_a_high_limit, .seeds = 4) {
    check_libc_at(HIGH);
}

TEST(edos_handles_and_libcs_descriptors_share_the_limit) {
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    EDO_AUTO(edo_stream) client = dial(listener);
    EDO_AUTO(edo_stream) stream = NULL;
    EDO_AUTO(edo_listener) other = NULL;
    EDO_AUTO(edo_file) file = NULL;
    EDO_AUTO(edo_dir) dir = NULL;
    HOARD(hoard, LOW);
    CHECK_EQ(edo_tcp_listen(&other, "127.0.0.1:0", NULL), -EMFILE);
    CHECK_EQ(edo_tcp_connect(&stream, address_of(listener).text, NULL), -EMFILE);
    CHECK_EQ(edo_file_open(&file, "file", O_CREAT | O_RDWR, 0600), -EMFILE);
    CHECK_EQ(edo_dir_open(&dir, "."), -EMFILE);
    CHECK_EQ(edo_fs_sync_dir("."), -EMFILE);
    CHECK_EQ(edo_accept(&stream, listener), -EMFILE);

    give_back(&hoard);
    CHECK_OK(edo_accept(&stream, listener)); /* the client has stayed in the backlog */
    REFUSED(eventfd(0, 0), EMFILE);
    CHECK_EQ(edo_try_accept(&(edo_stream *){0}, listener), -EMFILE); /* though nobody waits */
}

TEST(a_lent_socket_counts_once) {
    CONNECTED(near, far);
    HOARD(hoard, LOW);
    int lent = edo_stream_descriptor(near);
    CHECK(lent > STDERR_FILENO && lent < LOW);
    CHECK_EQ(write(lent, "x", 1), 1);
    give_back(&hoard);
    CHECK_OK(close(dup(lent)));
}

TEST(a_duplicate_cannot_name_a_number_beyond_the_limit) {
    HOARD(hoard, LOW);
    REFUSED(dup2(hoard.all[0], LOW), EBADF);
    REFUSED(fcntl(hoard.all[0], F_DUPFD, LOW), EINVAL);
    CHECK_EQ(dup2(hoard.all[0], hoard.all[1]), hoard.all[1]); /* needs no free one */
    REFUSED(eventfd(0, 0), EMFILE);
    static struct pollfd entries[LOW + 1];
    REFUSED(poll(entries, COUNT(entries), 0), EINVAL);
}

TEST(the_limit_is_on_numbers_and_leaves_open_descriptors_alone, .seeds = 4) {
    HOARD(hoard, LOW);
    int highest = hoard.all[hoard.count - 1];
    set_soft_limit(LOW - 5);
    CHECK_OK(eventfd_write(highest, 1));
    give_back(&hoard);
    REFUSED(eventfd(0, 0), EMFILE);
    CHECK_OK(close(hoard.all[0]));
    CHECK_EQ(eventfd(0, 0), hoard.all[0]); /* though more than the limit are open */
}
