/* Threads of two nodes make every kind of wait at random, while the nodes crash, pause and exit. */
#include "tests/sim/cluster.h"

#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { THREADS = 3, EVENTS = 6 };

struct locks {
    pthread_mutex_t mutex;
    pthread_rwlock_t rwlock;
    pthread_cond_t condition;
    sem_t semaphore;
    uint32_t futex;
    uint64_t owner; /* under the mutex */
};

static struct locks common = {.mutex = PTHREAD_MUTEX_INITIALIZER};
static EDO_NODE_LOCAL struct locks own = {.mutex = PTHREAD_MUTEX_INITIALIZER};
static EDO_NODE_LOCAL int events[EVENTS], set;
static EDO_NODE_LOCAL pthread_mutex_t events_mutex = PTHREAD_MUTEX_INITIALIZER;
static EDO_NODE_LOCAL FILE *stream;

static unsigned below(unsigned count) {
    return (unsigned)(edo_random_u64() % count);
}

static void nap(void) {
    CHECK_OK(usleep(below(100)));
}

static struct timespec soon(void) {
    int64_t time = edo_wall_clock() + EDO_US(below(200));
    return (struct timespec){time / EDO_SEC(1), time % EDO_SEC(1)};
}

static void use_the_mutex(struct locks *locks) {
    struct timespec limit = soon();
    int rc = below(2) ? pthread_mutex_lock(&locks->mutex)
                      : pthread_mutex_timedlock(&locks->mutex, &limit);
    if (rc == ETIMEDOUT) return;
    CHECK_OK(rc);
    if (below(2)) (void)pthread_cond_timedwait(&locks->condition, &locks->mutex, &limit);
    uint64_t mark = locks->owner = edo_random_u64();
    nap();
    CHECK(locks->owner == mark);
    CHECK_OK(pthread_cond_signal(&locks->condition) || pthread_mutex_unlock(&locks->mutex));
}

static void use_a_lock(struct locks *locks) {
    struct timespec limit = soon();
    switch (below(6)) {
    case 0:
        CHECK_OK((below(2) ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&locks->rwlock));
        nap();
        CHECK_OK(pthread_rwlock_unlock(&locks->rwlock));
        break;
    case 1: CHECK(sem_timedwait(&locks->semaphore, &limit) == 0 || errno == ETIMEDOUT); break;
    case 2:
        CHECK_OK(sem_post(&locks->semaphore));
        CHECK_GE(syscall(SYS_futex, &locks->futex, FUTEX_WAKE, 1), 0);
        break;
    case 3:
        limit = (struct timespec){.tv_nsec = EDO_US(100)};
        CHECK(syscall(SYS_futex, &locks->futex, FUTEX_WAIT, 0, &limit) == 0 || errno == ETIMEDOUT);
        break;
    default: use_the_mutex(locks);
    }
}

static void replace_event(int *descriptor) {
    if (*descriptor) CHECK_OK(close(*descriptor));
    *descriptor = eventfd(0, EFD_NONBLOCK);
    struct epoll_event wish = {.events = below(2) ? EPOLLIN : EPOLLIN | EPOLLET};
    CHECK_OK(epoll_ctl(set, EPOLL_CTL_ADD, *descriptor, &wish));
}

static void change_an_event(void) {
    int *descriptor = &events[below(EVENTS)];
    CHECK_OK(pthread_mutex_lock(&events_mutex));
    switch (below(3)) {
    case 0: CHECK_OK(eventfd_write(*descriptor, 1)); break;
    case 1: CHECK(eventfd_read(*descriptor, &(eventfd_t){0}) == 0 || errno == EAGAIN); break;
    default: replace_event(descriptor);
    }
    CHECK_OK(pthread_mutex_unlock(&events_mutex));
}

static void use_a_descriptor(void) {
    struct pollfd entries[EVENTS];
    fd_set readable = {0};
    CHECK_OK(pthread_mutex_lock(&events_mutex));
    for (int i = 0; i < EVENTS; i++) entries[i] = (struct pollfd){events[below(EVENTS)], POLLIN, 0};
    CHECK_OK(pthread_mutex_unlock(&events_mutex));
    FD_SET(set, &readable);
    switch (below(7)) {
    case 0: CHECK_GE(poll(entries, 1 + below(EVENTS), 1), 0); break;
    case 1: CHECK_GE(select(set + 1, &readable, NULL, NULL, &(struct timeval){0, 100}), 0); break;
    case 2: CHECK_GE(epoll_wait(set, &(struct epoll_event){0}, 1, 1), 0); break;
    case 3: CHECK(fprintf(stream, "%d", set) > 0 && fflush(stream) == 0); break;
    default: change_an_event();
    }
}

static void *act(void *arg) {
    if (below(2))
        use_a_lock(below(2) ? &common : &own);
    else
        use_a_descriptor();
    return NULL;
}

static void *keep_acting(void *arg) {
    while (below(100) > 0) {
        pthread_t helper;
        struct timespec limit = soon();
        act(NULL);
        if (below(16) > 0) continue;
        CHECK_OK(pthread_create(&helper, NULL, act, NULL));
        if (pthread_timedjoin_np(helper, NULL, &limit) != 0) CHECK_OK(pthread_detach(helper));
    }
    if (below(2)) exit(0);
    pthread_exit(NULL);
}

static int boot(void *arg) {
    CHECK_OK(pthread_mutex_trylock(&own.mutex) || pthread_rwlock_trywrlock(&own.rwlock));
    CHECK_OK(pthread_mutex_unlock(&own.mutex) || pthread_rwlock_unlock(&own.rwlock));
    set = epoll_create1(0);
    for (int i = 0; i < EVENTS; i++) replace_event(&events[i]);
    CHECK((stream = fopen("notes", "we")) && atexit(nap) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK_OK(pthread_create(&(pthread_t){0}, NULL, keep_acting, NULL));
    for (unsigned i = below(30); i > 0; i--) act(NULL);
    if (below(2)) pthread_exit(NULL);
    return 0;
}

TEST(no_wait_or_lock_outlives_its_boot, .seeds = 6, .threads = true) {
    edo_node *nodes[] = {START("a", boot), START("b", boot)};
    for (int round = 0; round < 12; round++) {
        edo_node *node = nodes[below(2)];
        pass_time(EDO_US(below(2000)));
        if (below(3) == 0) edo_sim_pause(node);
        pass_time(EDO_US(below(200)));
        if (below(4) > 0) (below(2) ? edo_sim_kill : edo_sim_power_off)(node);
        edo_sim_resume(node);
        edo_sim_restart(node);
    }
    for (size_t i = 0; i < COUNT(nodes); i++) edo_sim_kill(nodes[i]);
    CHECK_OK(pthread_mutex_trylock(&common.mutex) || pthread_rwlock_trywrlock(&common.rwlock));
}
