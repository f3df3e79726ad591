/* Makes the mistake that its first argument names, in the place that its second names. With a third
 * it runs in place, and else in a sweep's fork. */
#include <edo/edo.h>
#ifdef SIM
#include <edo/sim.h>
#endif

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak)) void __lsan_do_leak_check(void);

static const char *mistake, *place;

__attribute__((noinline)) static int culprit(void *arg) {
    volatile int largest = INT_MAX;
    char *volatile block = malloc(1);
    free(block);
    if (strcmp(mistake, "freed") == 0) return *block;
    if (strcmp(mistake, "overflow") == 0) largest = largest + 1;
    if (strcmp(mistake, "leak") != 0) return 0;
    for (int i = 0; i < 10; i++) block = malloc(1);
    __lsan_do_leak_check();
    return 0;
}

#ifdef SIM
static void *in_thread(void *arg) {
    culprit(arg);
    return NULL;
}

static int test(void *arg) {
    pthread_t thread;
    edo_node *node = NULL;
    if (strcmp(place, "thread") == 0)
        return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
    if (strcmp(place, "node") != 0) return culprit(arg);
    return edo_sim_node_start(&node, &(edo_node_options){.name = "other", .main = culprit}) ||
           edo_sleep(EDO_SEC(1));
}
#endif

int main(int argc, char **argv) {
    mistake = argv[1];
    place = argv[2];
#ifdef SIM
    if (argc > 3) return -edo_run(test, NULL, NULL);
    return abs(edo_sim_run(test, NULL, &(edo_sim_options){.seeds = 2}, NULL));
#else
    return -edo_run(culprit, NULL, NULL);
#endif
}
