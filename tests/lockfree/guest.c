/* What the guest's tests share; host.h has the overview. */
#include "runtime/util/base.h"
#include "tests/lockfree/host.h"

int guest_main(void *test) {
    ((const struct guest_test *)test)->body();
    return 0;
}

uint64_t draw_below(uint64_t count) {
    return edo_random_u64() % count;
}

pthread_t start_thread(void *(*fn)(void *), void *arg) {
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, fn, arg));
    CHECK(!edo__single_threaded()); /* or edo would do without its locked instructions */
    return thread;
}

void join_thread(pthread_t thread) {
    CHECK_OK(pthread_join(thread, NULL));
}

void run_workers(edo_fn root, edo_options options) {
    options.driver = EDO_DRIVER_EPOLL;
    CHECK_OK(edo_run(root, NULL, &options));
}
