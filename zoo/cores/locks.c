/* Locks that are held for too little, for too long, or in the wrong order. There is no data race.
 */
#include "../switch.h"
#include "cores.h"

#include <pthread.h>
#include <stdatomic.h>

/* ---- A shop with fewer items than buyers ---- */

enum { BUYERS = 4, ITEMS = 2 };

struct stock {
    edo_mutex *lock;
    int items;
};

static int items_left(struct stock *stock) {
    MUST(edo_mutex_lock(stock->lock));
    int items = stock->items;
    edo_mutex_unlock(stock->lock);
    return items;
}

static int buy(void *arg) {
    struct stock *stock = arg;
    if (items_left(stock) <= 0) return 0;
    MUST(edo_mutex_lock(stock->lock));
    if (zoo_planted("mutex-check-then-act") || stock->items > 0) stock->items--;
    edo_mutex_unlock(stock->lock);
    return 0;
}

int stock_test(void *arg) {
    EDO_AUTO(edo_mutex) lock = NULL;
    MUST(edo_mutex_new(&lock));
    struct stock stock = {lock, ITEMS};
    int rc = run_many(BUYERS, buy, &stock);
    EDO_ALWAYS(stock.items == 0, "no more is sold than there is");
    return rc;
}

/* ---- One copy of each topic's name. The copy is made outside the lock. ---- */

enum { PUBLISHERS = 3 };

struct topics {
    pthread_mutex_t lock;
    char *names[PUBLISHERS];
    size_t count;
};

static bool has_topic(const struct topics *topics, const char *name) {
    for (size_t i = 0; i < topics->count; i++) {
        if (strcmp(topics->names[i], name) == 0) return true;
    }
    return false;
}

static void intern(struct topics *topics, const char *name) {
    pthread_mutex_lock(&topics->lock);
    bool known = has_topic(topics, name);
    pthread_mutex_unlock(&topics->lock);
    if (known) return;

    char *copy = memcpy(allocate(strlen(name) + 1), name, strlen(name) + 1);
    pthread_mutex_lock(&topics->lock);
    if (zoo_planted("pthread-check-then-act") || !has_topic(topics, name))
        topics->names[topics->count++] = EDO_STEAL(copy);
    pthread_mutex_unlock(&topics->lock);
    free(copy);
}

static int publish_weather(void *topics) {
    intern(topics, "weather");
    return 0;
}

int interning_test(void *arg) {
    struct topics topics = {.lock = PTHREAD_MUTEX_INITIALIZER};
    int rc = run_many(PUBLISHERS, publish_weather, &topics);
    EDO_ALWAYS(topics.count == 1, "a topic has one entry");
    free(topics.names[0]);
    return rc;
}

/* ---- A shutdown that waits for the last job ---- */

enum { JOBS = 3 };

struct jobs {
    edo_mutex *lock;
    edo_cond *idle;
    atomic_int running;
};

static int run_job(void *arg) {
    struct jobs *jobs = arg;
    if (--jobs->running > 0) return 0;
    bool locks = !zoo_planted("unlocked-signal"); /* since the count "is atomic anyway" */
    if (locks) MUST(edo_mutex_lock(jobs->lock));
    edo_cond_signal(jobs->idle);
    if (locks) edo_mutex_unlock(jobs->lock);
    return 0;
}

static void wait_until_idle(struct jobs *jobs) {
    MUST(edo_mutex_lock(jobs->lock));
    while (jobs->running > 0) MUST(edo_cond_wait(jobs->idle, jobs->lock));
    edo_mutex_unlock(jobs->lock);
}

int shutdown_test(void *arg) {
    EDO_AUTO(edo_mutex) lock = NULL;
    EDO_AUTO(edo_cond) idle = NULL;
    MUST(edo_mutex_new(&lock));
    MUST(edo_cond_new(&idle));
    struct jobs jobs = {lock, idle, JOBS};
    EDO_AUTO(edo_joinset) tasks = NULL;
    MUST(edo_joinset_new(&tasks));
    spawn_many(tasks, JOBS, run_job, &jobs);
    wait_until_idle(&jobs);
    return join_all(tasks);
}

/* ---- Requests that time out, and a count of those that are pending. Nobody waits with the lock,
 * so on one core it is always free, and a free lock is given even past the deadline. ---- */

enum { REQUESTS = 3 };

struct pending {
    edo_mutex *lock;
    edo_notify *answered;
    int count;
};

static int add_pending(struct pending *pending, int change) {
    int rc = edo_mutex_lock(pending->lock);
    if (rc < 0) return rc;
    pending->count += change;
    edo_mutex_unlock(pending->lock);
    return 0;
}

static int forget_request(struct pending *pending) {
    if (zoo_planted("clean-up-past-deadline")) return add_pending(pending, -1);
    EDO_SHIELD();
    return add_pending(pending, -1);
}

static int make_request(void *arg) {
    struct pending *pending = arg;
    EDO_TIMEOUT(EDO_SEC(1));
    int rc = add_pending(pending, 1);
    if (rc < 0) return rc;
    rc = edo_notify_wait(pending->answered);
    forget_request(pending);
    return rc;
}

int requests_test(void *arg) {
    EDO_AUTO(edo_mutex) lock = NULL;
    EDO_AUTO(edo_notify) answered = NULL;
    MUST(edo_mutex_new(&lock));
    MUST(edo_notify_new(&answered));
    struct pending pending = {lock, answered, .count = 0};
    EDO_ALWAYS(run_many(REQUESTS, make_request, &pending) == -ETIME, "the requests time out");
    EDO_ALWAYS(pending.count == 0, "no request stays pending");
    return 0;
}

/* ---- A cache with two chores in the background. The test never waits for their work, and the
 * abort at its end would break a deadlock between them. ---- */

struct cache {
    edo_mutex *entries_lock, *statistics_lock; /* taken in this order */
    int entries, evicted, reported;
};

static int evict(void *arg) {
    struct cache *cache = arg;
    while (edo_sleep(EDO_SEC(1)) == 0) {
        EDO_AUTO(edo_mutex_guard) entries = NULL;
        EDO_AUTO(edo_mutex_guard) statistics = NULL;
        if (edo_mutex_hold(&entries, cache->entries_lock) < 0) break;
        if (edo_mutex_hold(&statistics, cache->statistics_lock) < 0) break;
        cache->entries--;
        cache->evicted++;
    }
    return 0;
}

static int report(void *arg) {
    struct cache *cache = arg;
    bool swaps = zoo_planted("lock-order");
    while (edo_sleep(EDO_SEC(5)) == 0) {
        EDO_AUTO(edo_mutex_guard) first = NULL;
        EDO_AUTO(edo_mutex_guard) second = NULL;
        if (edo_mutex_hold(&first, swaps ? cache->statistics_lock : cache->entries_lock) < 0) break;
        if (edo_mutex_hold(&second, swaps ? cache->entries_lock : cache->statistics_lock) < 0)
            break;
        cache->reported = cache->entries + cache->evicted;
    }
    return 0;
}

int cache_test(void *arg) {
    EDO_AUTO(edo_mutex) entries_lock = NULL;
    EDO_AUTO(edo_mutex) statistics_lock = NULL;
    MUST(edo_mutex_new(&entries_lock));
    MUST(edo_mutex_new(&statistics_lock));
    struct cache cache = {entries_lock, statistics_lock, .entries = 100};
    EDO_AUTO(edo_joinset) chores = NULL;
    MUST(edo_joinset_new(&chores));
    spawn_many(chores, 1, evict, &cache);
    spawn_many(chores, 1, report, &cache);
    return edo_sleep(EDO_SEC(12));
}

/* ---- An audit trail, whose writers share a stream to a slow collector ---- */

enum { AUDITORS = 3, RECORD_SIZE = 32768 };

struct trail {
    edo_stream *stream;
    edo_mutex *lock;
    pthread_mutex_t thread_lock;
};

static int write_record(void *arg) {
    struct trail *trail = arg;
    char record[RECORD_SIZE];
    memset(record, (int)edo_task_id(edo_task_current()), sizeof record);
    if (zoo_planted("pthread-mutex-across-write")) {
        pthread_mutex_lock(&trail->thread_lock);
        int rc = edo_write_all(trail->stream, record, sizeof record, NULL);
        pthread_mutex_unlock(&trail->thread_lock);
        return rc;
    }
    EDO_AUTO(edo_mutex_guard) guard = NULL;
    MUST(edo_mutex_hold(&guard, trail->lock));
    return edo_write_all(trail->stream, record, sizeof record, NULL);
}

int audit_test(void *arg) {
    EDO_AUTO(edo_stream) stream = NULL;
    EDO_AUTO(edo_stream) collector = NULL;
    EDO_AUTO(edo_mutex) lock = NULL;
    MUST(edo_unix_pair(&stream, &collector));
    MUST(edo_stream_set_buffers(stream, RECORD_SIZE / 4, 0));
    MUST(edo_mutex_new(&lock));
    struct trail trail = {stream, lock, PTHREAD_MUTEX_INITIALIZER};
    EDO_AUTO(edo_joinset) auditors = NULL;
    MUST(edo_joinset_new(&auditors));
    spawn_many(auditors, AUDITORS, write_record, &trail);
    for (int i = 0; i < AUDITORS; i++) {
        char record[RECORD_SIZE];
        MUST(edo_sleep(EDO_MS(1)));
        MUST(edo_read_exact(collector, record, sizeof record, NULL));
        EDO_ALWAYS(memcmp(record, record + 1, sizeof record - 1) == 0, "records do not mix");
    }
    return join_all(auditors);
}
