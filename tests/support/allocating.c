/* The workloads of allocating.h that run on both backends. */
#include "tests/support/allocating.h"

#include "tests/support/fixtures.h"

atomic_long refusals;

static int count_run(void *count) {
    ++*(atomic_int *)count;
    return edo_yield();
}

WORKLOAD(tasks) {
    static const edo_local key;
    atomic_int runs = 0;
    MAKE(edo_joinset, set, edo_joinset_new);
    for (int i = 0; i < 20; i++)
        MUST(edo_joinset_spawn(set, NULL, count_run, &runs,
                               &(edo_spawn_options){.name = "a",
                                                    .stack_size = 16384U << i % 2,
                                                    .migratable = i % 3 == 0}));
    MUST(edo_joinset_spawn_blocking(set, NULL, count_run, &runs));
    MUST(edo_block_in_place(count_run, &runs));
    MUST(edo_local_set(&key, &runs));
    while (edo_joinset_next(set, NULL) == 0) {
    }
    CHECK_EQ(runs, 22);
    CHECK(edo_local_get(&key) == &runs);
}

static int go_thrice(void *calls, edo_case *cases, int winner) {
    CHECK_GE(winner, 0);
    cases[1] = edo_on_instant(edo_after(EDO_US(100)));
    return ++*(int *)calls < 3 ? EDO_AGAIN : 0;
}

WORKLOAD(dormant_tasks) {
    EDO_AUTO(edo_stream) near = NULL;
    EDO_AUTO(edo_stream) far = NULL;
    EDO_AUTO(edo_task) task = NULL;
    MUST(edo_unix_pair(&near, &far));
    int calls = 0;
    edo_case cases[] = {edo_on_readable(far), edo_on_instant(0)};
    MUST(edo_spawn_when(&task, cases, 2, go_thrice, &calls, NULL));
    CHECK_OK(edo_join(task, NULL));
    CHECK_EQ(calls, 3);
}

WORKLOAD(channels) {
    MAKE(edo_chan, chan, edo_chan_new, sizeof(int), EDO_UNBOUNDED);
    MAKE(edo_chan, oneshot, edo_oneshot_new, sizeof(int));
    MAKE(edo_broadcast, broadcast, edo_broadcast_new, sizeof(int), 100, NULL);
    MAKE(edo_subscriber, subscriber, edo_broadcast_subscribe, broadcast);
    MAKE(edo_watch, watch, edo_watch_new, sizeof(int), &(int){0}, NULL);
    MAKE(edo_watcher, watcher, edo_watch_subscribe, watch);
    for (int i = 0; i < 100; i++) {
        MUST(edo_chan_send(chan, &i));
        CHECK_GE(INSIST(edo_broadcast_send(broadcast, &i)), 0);
    }
    for (int i = 0, item = 0; i < 100; i++) {
        CHECK(edo_chan_try_recv(chan, &item) == 0 && item == i);
        CHECK(edo_subscriber_try_recv(subscriber, &item) == 0 && item == i);
    }
}

WORKLOAD(locks) {
    MAKE(edo_mutex, mutex, edo_mutex_new);
    MAKE(edo_cond, cond, edo_cond_new);
    MAKE(edo_rwlock, rwlock, edo_rwlock_new);
    MAKE(edo_semaphore, semaphore, edo_semaphore_new, 1);
    MAKE(edo_barrier, barrier, edo_barrier_new, 1);
    MAKE(edo_waitgroup, group, edo_waitgroup_new);
    MAKE(edo_once, once, edo_once_new);
    MAKE(edo_notify, notify, edo_notify_new);
    MAKE(edo_token, token, edo_token_new, NULL);
    MAKE(edo_token, child, edo_token_new, token);
    MAKE(edo_interval, interval, edo_interval_new, 0, EDO_MS(1), 0);
    edo_token_cancel(token);
    CHECK(edo_token_cancelled(child));
}

static int accept_one(void *listener) {
    MAKE(edo_stream, stream, edo_accept, listener);
    char text[6] = "";
    for (size_t done = 0; done < 5;
         done += (size_t)INSIST(edo_read(stream, text + done, 5 - done))) {
    }
    return strcmp(text, "hello");
}

WORKLOAD(sockets) {
    MAKE(edo_listener, listener, edo_tcp_listen, "localhost:0", NULL);
    MAKE(edo_task, server, edo_spawn, accept_one, listener, NULL);
    char address[32];
    snprintf(address, sizeof address, "localhost:%d", edo_listener_port(listener));
    MAKE(edo_stream, stream, edo_tcp_connect, address, NULL);
    edo_case cases[8];
    for (size_t i = 0; i < COUNT(cases); i++) cases[i] = edo_on_readable(stream);
    cases[0] = edo_on_instant(edo_after(EDO_MS(1)));
    MUST(edo_select(cases, COUNT(cases)));
    MUST(edo_write_all(stream, "hello", 5, NULL));
    CHECK_OK(finish(EDO_STEAL(server)));
    CHECK_EQ(INSIST(edo_try_accept(&(edo_stream *){NULL}, listener)), -EAGAIN);
}

static int greet(const edo_client *client) {
    return (int)INSIST(edo_write_all(client->stream, "x", 1, NULL));
}

static int serve(void *listener) {
    MAKE(edo_signals, signals, edo_signals_new, &(int){SIGUSR1}, 1);
    return (int)INSIST(edo_serve(listener, greet, NULL, &(edo_serve_options){.signals = signals}));
}

void serve_one_by_one(int clients, void (*served)(void)) {
    MAKE(edo_listener, listener, edo_unix_listen, "socket", NULL);
    MAKE(edo_task, server, edo_spawn, serve, listener, NULL);
    while (clients-- > 0) {
        MAKE(edo_stream, stream, edo_unix_connect, "socket");
        CHECK_EQ(INSIST(edo_read(stream, &(char){0}, 1)), 1);
        CHECK_EQ(INSIST(edo_read(stream, &(char){0}, 1)), 0);
    }
    if (served) served();
    edo_listener_close(listener);
    CHECK_OK(finish(EDO_STEAL(server)));
    MUST(edo_fs_remove("socket"));
}

WORKLOAD(a_server) {
    serve_one_by_one(2, NULL);
}

WORKLOAD(datagrams_and_local_streams) {
    edo_address address;
    char byte = 0;
    MAKE(edo_udp, udp, edo_udp_bind, "127.0.0.1:0", NULL);
    CHECK_GE(INSIST(edo_resolve(&address, 1, "localhost")), 1);
    CHECK_OK(edo_udp_local_address(udp, &address));
    CHECK_EQ(INSIST(edo_udp_send(udp, "x", 1, &address)), 1);
    CHECK_EQ(INSIST(edo_udp_recv(udp, &byte, 1, NULL)), 1);
    CHECK_EQ(edo_udp_try_recv(udp, &byte, 1, NULL), -EAGAIN);

    MAKE(edo_listener, listener, edo_unix_listen, "socket", NULL);
    MAKE(edo_stream, near, edo_unix_connect, "socket");
    MAKE(edo_stream, far, edo_accept, listener);
    MUST(edo_fs_remove("socket"));
    EDO_AUTO(edo_stream) a = NULL;
    EDO_AUTO(edo_stream) writer = NULL;
    MAKE(edo_stream, b, edo_unix_pair, &a);
    MAKE(edo_stream, reader, edo_pipe, &writer);
    MUST(edo_writev_all(near, &(struct iovec){&byte, 1}, 1, NULL));
    CHECK(edo_stream_shutdown(near) == 0 && edo_stream_shutdown(b) == 0);
    edo_copied copied;
    MUST(edo_copy_both(far, a, NULL, &copied));
    CHECK(INSIST(edo_read(b, &byte, 1)) == 1 && byte == 'x');
}

WORKLOAD(buffers) {
    static char item[1000];
    MAKE(edo_listener, listener, edo_tcp_listen, "127.0.0.1:0", NULL);
    MAKE(edo_stream, near, edo_tcp_connect, address_of(listener).text, NULL);
    MAKE(edo_stream, far, edo_accept, listener);
    MAKE(edo_buffer_pool, pool, edo_buffer_pool_new, &(edo_buffer_pool_options){64, .limit = 1});
    MAKE(edo_writer, writer, edo_writer_new, near, &(edo_writer_options){.buffer_size = 64});
    MAKE(edo_reader, reader, edo_reader_new, far, &(edo_reader_options){.pool = pool});
    edo_random_bytes(item, sizeof item);
    MUST(edo_writer_frame(writer, EDO_PREFIX_BE(2), item, sizeof item));
    MUST(edo_writer_printf(writer, "%100d\n", 7));
    MUST(edo_writer_flush(writer));
    edo_view view;
    CHECK_EQ(INSIST(edo_reader_frame(reader, &view, EDO_PREFIX_BE(2), sizeof item)), 1);
    CHECK(view.size == sizeof item && memcmp(view.data, item, sizeof item) == 0);
    CHECK(INSIST(edo_reader_line(reader, &view, 100)) == 1 && view.size == 100);
    edo_reader_trim(reader);
    MAKE(edo_reader, unpooled, edo_reader_new, near, NULL);
    MUST(edo_write_all(far, "line\n", 5, NULL));
    CHECK(INSIST(edo_reader_line(unpooled, &view, 4)) == 1 && view.size == 4);
    MUST(edo_write_all(near, "x", 1, NULL));
    EDO_AUTO(edo_buffer) buffer = NULL;
    CHECK_EQ(INSIST(edo_read_pooled(&buffer, far, pool)), 1);
}
