/* Growth in what the simulator keeps for libc: threads, their locks, descriptors and memory. */
#include "growth.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
static size_t yet_to_come;

static void *meet(void *arg) {
    pthread_mutex_lock(&mutex);
    if (--yet_to_come == 0) pthread_cond_broadcast(&cond);
    while (yet_to_come > 0) pthread_cond_wait(&cond, &mutex);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

static int threads(void *size) {
    size_t count = yet_to_come = *(size_t *)size;
    pthread_t *all = calloc(count, sizeof *all);
    pthread_attr_t small;
    int rc = !all || pthread_attr_init(&small) || pthread_attr_setstacksize(&small, 256 << 10);
    for (size_t i = 0; rc == 0 && i < count; i++) rc = pthread_create(&all[i], &small, meet, NULL);
    for (size_t i = 0; rc == 0 && i < count; i++) rc = pthread_join(all[i], NULL);
    free(all);
    return rc;
}

static int threads_in_turn(void *size) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++) rc = threads(&(size_t){1});
    return rc;
}

static void *sleep_on(void *arg) {
    for (;;) sleep(3600);
    return NULL;
}

static int yield_once(void *arg) {
    return edo_yield();
}

static int tasks_beside_threads(void *size) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++)
        rc = pthread_create(&(pthread_t){0}, NULL, sleep_on, NULL);
    return rc ? rc : spawn_many(20 * *(size_t *)size, yield_once, NULL);
}

static int pthread_locks_held(void *size) {
    size_t count = *(size_t *)size;
    pthread_mutex_t *all = calloc(count, sizeof(pthread_mutex_t));
    int rc = !all;
    for (size_t i = 0; rc == 0 && i < count; i++) rc = pthread_mutex_lock(&all[i]);
    for (size_t i = 0; rc == 0 && i < count; i++) rc = pthread_mutex_unlock(&all[i]);
    free(all);
    return rc;
}

/* ---- Descriptors ---- */

/* The entries stay until the run ends. */
static struct pollfd *open_many(size_t count) {
    static struct pollfd *entries;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){count + 1000, count + 1000});
    entries = calloc(count, sizeof *entries);
    for (size_t i = 0; entries && i < count; i++) {
        entries[i] = (struct pollfd){.fd = eventfd(0, 0), .events = POLLIN};
        if (entries[i].fd < 0) return NULL;
    }
    return entries;
}

/* Each round frees the lowest number, and then needs one beyond the highest. */
static int descriptors(void *size) {
    struct pollfd *entries = open_many(*(size_t *)size);
    int rc = !entries;
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++)
        rc = close(entries->fd) || eventfd(0, 0) != entries->fd || close(dup(entries->fd));
    return rc;
}

static int epoll_members(void *size) {
    size_t count = *(size_t *)size;
    struct pollfd *entries = open_many(count);
    int set = epoll_create1(0), rc = !entries;
    struct epoll_event event = {.events = EPOLLIN};
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = epoll_ctl(set, EPOLL_CTL_ADD, entries[i].fd, &event);
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = eventfd_write(entries[i].fd, 1) || epoll_wait(set, &event, 1, -1) != 1 ||
             eventfd_read(entries[i].fd, &(eventfd_t){0});
    return rc;
}

static int epoll_sets(void *size) {
    struct pollfd *entries = open_many(*(size_t *)size);
    int watched = eventfd(0, 0), rc = !entries;
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++)
        rc = close(entries[i].fd) || epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, watched,
                                               &(struct epoll_event){.events = EPOLLIN});
    return rc ? rc : eventfd_write(watched, 1);
}

static int poll_entries(void *size) {
    struct pollfd *entries = open_many(*(size_t *)size);
    int rc = !entries;
    for (int i = 0; rc == 0 && i < 20; i++) rc = poll(entries, *(size_t *)size, 1);
    return rc;
}

/* ---- Memory ---- */

static int blocks_held(void *size) {
    size_t count = *(size_t *)size;
    void **all = (void **)calloc(count, sizeof *all);
    if (!all) return 1;
    int rc = 0;
    for (size_t i = 0; i < count; i++) rc |= !(all[i] = malloc(1 + i % 64));
    for (size_t i = 0; i < count; i++) free(all[i]);
    free((void *)all);
    return rc;
}

static int blocks_in_turn(void *size) {
    for (size_t i = 0; i < *(size_t *)size; i++) {
        void *volatile block = malloc(1 + i % 64);
        free(block);
    }
    return 0;
}

static int blocks_in_budget(void *size) {
    edo_node *node = NULL;
    int rc = edo_sim_node_start(
        &node, &(edo_node_options){"server", blocks_held, size, .memory_budget = 1 << 30});
    return rc ? rc : edo_sim_node_wait(node, NULL);
}

/* Each is trimmed, as by an allocator that aligns them. */
static int mappings(void *size) {
    size_t page = (size_t)getpagesize();
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++) {
        char *start = mmap(NULL, 2 * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        rc = start == MAP_FAILED || munmap(start + page, page);
    }
    return rc;
}

const struct growth_case libc_cases[] = {
    {.name = "threads", .test = threads, .size = 100, .options.threads = true},
    {.name = "threads-in-turn", .test = threads_in_turn, .size = 200, .options.threads = true},
    {.name = "threads-beside-tasks",
     .test = tasks_beside_threads,
     .size = 100,
     .options.threads = true},
    {.name = "pthread-locks-held", .test = pthread_locks_held, .size = 10000},
    {.name = "descriptors", .test = descriptors, .size = 5000},
    {.name = "epoll-members", .test = epoll_members, .size = 5000},
    {.name = "epoll-sets", .test = epoll_sets, .size = 2000},
    {.name = "poll-entries", .test = poll_entries, .size = 5000},
    {.name = "blocks-held", .test = blocks_held, .size = 100000},
    {.name = "blocks-in-turn", .test = blocks_in_turn, .size = 1000000, .level_memory = true},
    {.name = "blocks-in-budget", .test = blocks_in_budget, .size = 40000},
    {.name = "anonymous-mappings", .test = mappings, .size = 3000},
    {0},
};
