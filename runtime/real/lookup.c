/* Looks names up on pool threads.
 *
 * getaddrinfo cannot be interrupted, and holds its thread for many seconds if no server answers. So
 * the lookups of one name share one query, which a cancelled lookup merely leaves. A query may
 * outlive all its lookups, and the run too.
 *
 * No thread is woken with the lock held: on the same CPU it would run at once, only to wait for it.
 */
#include "runtime/real/providers.h"
#include "runtime/real/worker.h"
#include "runtime/util/alloc.h"

#include <netdb.h>
#include <search.h>
#include <string.h>
#include <sys/resource.h>

/* The pool has this many threads besides its own, so that names whose servers do not answer leave
 * threads for other names. Each
 * holds a socket, and they must not use up the process's descriptors. */
enum { MAX_EXTRA_THREADS = 480, DESCRIPTORS_PER_THREAD = 4 };

/* One call of getaddrinfo, queued or under way. */
struct query {
    struct edo__job job;
    struct edo__pool *pool;
    const char *host;
    struct edo__list lookups;
};

struct edo__lookup {
    struct edo__list link;
    struct query *query; /* NULL once its result is decided */
    struct edo__request *request;
    edo_ip_address *addresses;
    size_t capacity;
    void (*complete)(edo_op *op, ssize_t result);
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of all queries and their lookups */
static void *queries;                                    /* a tree of tsearch's */

static void lock_queries(void) {
    pthread_mutex_lock(&lock);
}

static void unlock_queries(void) {
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor(101))) static void watch_forks(void) {
    pthread_atfork(lock_queries, unlock_queries, unlock_queries);
}

/* Queries are not shared between runs: in a forked child, the parent's have no thread. */
static int compare(const void *first, const void *second) {
    const struct query *a = first;
    const struct query *b = second;
    if (a->pool != b->pool) return (uintptr_t)a->pool < (uintptr_t)b->pool ? -1 : 1;
    return strcmp(a->host, b->host);
}

static void query_free(struct query *query) {
    assert(edo__list_empty(&query->lookups));
    tdelete(query, &queries, compare);
    edo__free(query);
}

/* ---- Answering ---- */

static ssize_t store_addresses(struct edo__lookup *lookup, const struct addrinfo *found) {
    size_t count = 0;
    for (; found && count < lookup->capacity; found = found->ai_next) {
        if (found->ai_family == AF_INET || found->ai_family == AF_INET6)
            memcpy(&lookup->addresses[count++], found->ai_addr, found->ai_addrlen);
    }
    return (ssize_t)count;
}

/* Frees the query, and gives its lookups the error, or else the addresses. */
static void finish_query(struct query *query, int error, const struct addrinfo *found) {
    struct edo__list answered;
    edo__list_init(&answered);
    lock_queries();
    for (struct edo__list *link; (link = edo__list_pop(&query->lookups));) {
        struct edo__lookup *lookup = EDO__CONTAINER(link, struct edo__lookup, link);
        assert(lookup->query == query); /* one result for each lookup */
        lookup->query = NULL;
        edo__list_push(&answered, link);
    }
    query_free(query);
    unlock_queries();
    for (struct edo__list *link; (link = edo__list_pop(&answered));) {
        struct edo__lookup *lookup = EDO__CONTAINER(link, struct edo__lookup, link);
        edo__request_post(lookup->request, error ? error : store_addresses(lookup, found));
    }
}

/* When glibc cannot open its configuration it says EAI_NONAME, and only errno tells why. */
static int error_of(int code, int cause) {
    if (code == EAI_MEMORY) return -ENOMEM;
    if (cause == EMFILE || cause == ENFILE || cause == ENOMEM) return -cause;
    return code == EAI_SYSTEM && cause && cause != EAGAIN && cause != EINTR ? -cause : -ENXIO;
}

static void run_query(struct edo__job *job) {
    struct query *query = EDO__CONTAINER(job, struct query, job);
    struct addrinfo *found = NULL;
    errno = 0;
    int code =
        getaddrinfo(query->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    finish_query(query, code ? error_of(code, errno) : 0, found);
    if (code == 0) freeaddrinfo(found);
}

/* The task may cancel until it has the result, so the lookup lasts that long. */
static void complete_lookup(edo_op *op, ssize_t result) {
    struct edo__lookup *lookup = edo__request_of(op)->lookup;
    assert(!lookup->query);
    op->complete = lookup->complete;
    edo__free(lookup);
    op->complete(op, result);
}

/* ---- Asking ---- */

/* Gives the existing query for host, or a new one that is yet to be submitted. */
static struct query *query_for(const char *host, bool *is_new) {
    size_t host_size = strlen(host) + 1;
    struct query *fresh = edo__alloc(sizeof *fresh + host_size);
    if (!fresh) return NULL;
    *fresh = (struct query){.job.run = run_query,
                            .pool = edo__this_worker->scheduler->lookup_pool,
                            .host = memcpy(fresh + 1, host, host_size)};
    edo__list_init(&fresh->lookups);
    struct query *const *node = (struct query *const *)tsearch(fresh, &queries, compare);
    *is_new = node && *node == fresh;
    if (!*is_new) edo__free(fresh);
    return node ? *node : NULL;
}

/* The caller's lookup keeps the query from being withdrawn meanwhile. */
static void submit(struct query *query) {
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    rlim_t extra = EDO__MIN(descriptors.rlim_cur / DESCRIPTORS_PER_THREAD, MAX_EXTRA_THREADS);
    edo__pool_allow_extra(query->pool, (unsigned)extra);
    int rc = edo__pool_submit(query->pool, &query->job);
    if (rc < 0) finish_query(query, rc, NULL);
}

ssize_t edo__lookup_start(void *context, edo_op *op, const char *host, edo_ip_address *addresses,
                          size_t capacity) {
    struct edo__lookup *lookup = edo__alloc(sizeof *lookup);
    if (!lookup) return -ENOMEM;
    bool is_new = false;
    lock_queries();
    struct query *query = query_for(host, &is_new);
    if (!query) {
        unlock_queries();
        edo__free(lookup);
        return -ENOMEM;
    }
    struct edo__request *request = edo__request_begin(op, EDO__LOOKUP, -1);
    *lookup = (struct edo__lookup){.query = query,
                                   .request = request,
                                   .addresses = addresses,
                                   .capacity = capacity,
                                   .complete = op->complete};
    request->lookup = lookup;
    op->complete = complete_lookup;
    edo__list_push(&query->lookups, &lookup->link);
    unlock_queries();
    if (is_new) submit(query);
    return edo__request_defer(request);
}

void edo__lookup_cancel(struct edo__request *request) {
    struct edo__lookup *lookup = request->lookup;
    lock_queries();
    struct query *query = lookup->query;
    if (query) {
        edo__list_remove(&lookup->link);
        lookup->query = NULL;
        if (edo__list_empty(&query->lookups) && edo__pool_withdraw(query->pool, &query->job))
            query_free(query);
    }
    unlock_queries();
    if (query) edo__request_post(request, -ECANCELED);
}
