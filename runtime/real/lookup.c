/* Looks names up on pool threads. getaddrinfo cannot be interrupted, so a cancelled lookup is cut
 * loose from its request and may outlive the task, and the run too. */
#include "runtime/alloc.h"
#include "runtime/real/providers.h"
#include "runtime/real/worker.h"

#include <netdb.h>
#include <string.h>

struct edo__lookup {
    struct edo__job job;
    edo__refs refs; /* the pool's and the request's */
    pthread_mutex_t lock;
    struct edo__request *request; /* NULL once it has its result */
    edo_ip_address *addresses;
    void (*complete)(edo_op *op, ssize_t result);
    char host[];
};

static void lookup_unref(struct edo__lookup *lookup) {
    if (!edo__unref(&lookup->refs)) return;
    pthread_mutex_destroy(&lookup->lock);
    edo__free(lookup);
}

static ssize_t store_addresses(struct edo__lookup *lookup, const struct addrinfo *found) {
    size_t count = 0;
    for (; found && count < lookup->request->size; found = found->ai_next) {
        if (found->ai_family == AF_INET || found->ai_family == AF_INET6)
            memcpy(&lookup->addresses[count++], found->ai_addr, found->ai_addrlen);
    }
    return (ssize_t)count;
}

static void answer(struct edo__lookup *lookup, ssize_t error, const struct addrinfo *found) {
    pthread_mutex_lock(&lookup->lock);
    if (lookup->request)
        edo__request_post(lookup->request, error ? error : store_addresses(lookup, found));
    lookup->request = NULL;
    pthread_mutex_unlock(&lookup->lock);
}

/* When glibc cannot open its configuration it says EAI_NONAME, and only errno tells why. */
static int error_of(int code, int cause) {
    if (code == EAI_MEMORY) return -ENOMEM;
    if (cause == EMFILE || cause == ENFILE || cause == ENOMEM) return -cause;
    return code == EAI_SYSTEM && cause && cause != EAGAIN && cause != EINTR ? -cause : -ENXIO;
}

static void run_lookup(struct edo__job *job) {
    struct edo__lookup *lookup = EDO__CONTAINER(job, struct edo__lookup, job);
    struct addrinfo *found = NULL;
    errno = 0;
    int code =
        getaddrinfo(lookup->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    answer(lookup, code ? error_of(code, errno) : 0, found);
    if (code == 0) freeaddrinfo(found);
    lookup_unref(lookup);
}

/* The task may cancel until it has the result, so its reference lasts that long. */
static void complete_lookup(edo_op *op, ssize_t result) {
    struct edo__lookup *lookup = edo__request_of(op)->lookup;
    op->complete = lookup->complete;
    lookup_unref(lookup);
    op->complete(op, result);
}

ssize_t edo__lookup_start(void *context, edo_op *op, const char *host, edo_ip_address *addresses,
                          size_t capacity) {
    size_t host_size = strlen(host) + 1;
    struct edo__lookup *lookup = edo__alloc(sizeof *lookup + host_size);
    if (!lookup) return -ENOMEM;
    struct edo__request *request = edo__request_begin(op, EDO__LOOKUP, -1, lookup, capacity);
    *lookup = (struct edo__lookup){
        .job.run = run_lookup,
        .refs = 2,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .request = request,
        .addresses = addresses,
        .complete = op->complete,
    };
    memcpy(lookup->host, host, host_size);
    ssize_t rc = edo__request_delegate(request, edo__this_worker->team->lookup_pool, &lookup->job);
    if (rc == EDO_PENDING)
        op->complete = complete_lookup;
    else
        edo__free(lookup);
    return rc;
}

void edo__lookup_cancel(struct edo__request *request) {
    struct edo__lookup *lookup = request->lookup;
    answer(lookup, -ECANCELED, NULL);
    if (edo__pool_withdraw(edo__this_worker->team->lookup_pool, &lookup->job)) lookup_unref(lookup);
}
