/* The racing workload. It needs only the public API, so that it can be built on its own. */
#include "race.h"

#include <edo/sim.h>

#include <stdatomic.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>

enum { CLIENTS = 4, ROUNDS = 3 };

static char order[CLIENTS * ROUNDS * 2 + 1];
static atomic_size_t length;

static int serve_one(void *arg) {
    EDO_AUTO(edo_stream) stream = arg;
    EDO_AUTO(edo_file) file = NULL;
    char letter = 0;
    int rc = edo_read_exact(stream, &letter, 1, NULL);
    if (rc == 0) rc = edo_file_open(&file, "log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (rc == 0) rc = edo_file_write_all_at(file, &letter, 1, 0);
    if (rc == 0) rc = edo_file_sync(file);
    size_t place = rc == 0 ? length++ : SIZE_MAX;
    if (place < sizeof order - 1) order[place] = letter;
    return rc < 0 ? rc : edo_write_all(stream, "!", 1, NULL);
}

static int serve(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    int rc = edo_tcp_listen(&listener, "0.0.0.0:1", NULL);
    for (edo_stream *stream; rc == 0 && edo_accept(&stream, listener) == 0;) {
        if (edo_spawn(NULL, serve_one, stream, NULL) < 0) edo_stream_unref(stream);
    }
    return 0;
}

static edo_duration pause_from_libc(void) {
    uint16_t entropy = 0;
    struct timespec now;
    EDO_ALWAYS(getrandom(&entropy, sizeof entropy, 0) == sizeof entropy, "entropy is read");
    clock_gettime(CLOCK_REALTIME, &now);
    return entropy + now.tv_nsec % 1000;
}

static int client(void *letter) {
    for (int round = 0; round < ROUNDS; round++) {
        edo_case either[] = {edo_on_instant(edo_now()), edo_on_instant(edo_now())};
        edo_duration pause = edo_select(either, 2) ? EDO_MS(edo_random_f64()) : pause_from_libc();
        edo_sleep(pause);
        EDO_TIMEOUT(EDO_MS(200));
        EDO_AUTO(edo_stream) stream = NULL;
        if (edo_tcp_connect(&stream, "server:1", NULL) == 0 && edo_write(stream, letter, 1) == 1)
            edo_read(stream, &(char){0}, 1);
    }
    return 0;
}

int race(void *loud) {
    length = 0;
    EDO_AUTO(edo_joinset) clients = NULL;
    int rc = edo_sim_node_start(NULL, &(edo_node_options){.name = "server", .main = serve});
    if (rc == 0) rc = edo_joinset_new(&clients);
    for (int i = 0; rc == 0 && i < CLIENTS; i++)
        rc = edo_joinset_spawn(clients, NULL, client, (void *)&"abcd"[i], NULL);
    while (rc == 0) rc = edo_joinset_next(clients, NULL);
    if (loud)
        printf("%.*s after %llu draws and %lld ns\n", (int)length, order,
               (unsigned long long)edo_sim_draws(), (long long)(edo_now() - EDO_SIM_BOOT));
    return rc == -ECHILD ? 0 : rc;
}
