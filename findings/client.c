#include "client.h"

#include <stdio.h>
#include <string.h>

enum { MAX_TEXT = 4096 };
#define PATIENCE EDO_SEC(10)

static int try_to_connect(struct client *client) {
    EDO_TIMEOUT(PATIENCE);
    return edo_tcp_connect(&client->stream, client->address, NULL);
}

void client_connect(struct client *client) {
    client_close(client);
    EDO_TIMEOUT(EDO_SEC(60));
    while (try_to_connect(client) < 0)
        EDO_ALWAYS(edo_sleep(EDO_MS(20)) == 0, "the server comes back");
    EDO_ALWAYS(edo_reader_new(&client->reader, client->stream, NULL) == 0, "a reader is made");
}

void client_close(struct client *client) {
    edo_reader_unref(EDO_STEAL(client->reader));
    edo_stream_unref(EDO_STEAL(client->stream));
}

static bool close_unless(struct client *client, bool works) {
    if (!works) client_close(client);
    return works;
}

bool client_send(struct client *client, const void *data, size_t size) {
    if (!client->stream) client_connect(client);
    EDO_TIMEOUT(PATIENCE);
    return close_unless(client, edo_write_all(client->stream, data, size, NULL) >= 0);
}

const char *client_read(struct client *client, size_t size) {
    EDO_TIMEOUT(PATIENCE);
    edo_view bytes = {0};
    bool came = client->reader && edo_reader_exact(client->reader, &bytes, size) > 0;
    return close_unless(client, came) ? bytes.data : NULL;
}

const char *client_line(struct client *client) {
    EDO_TIMEOUT(PATIENCE);
    edo_view line = {0};
    bool came = client->reader && edo_reader_line(client->reader, &line, MAX_TEXT) > 0;
    return close_unless(client, came) ? line.data : NULL;
}

const char *client_ask(struct client *client, const char *format, ...) {
    char request[MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(request, sizeof request, format, arguments);
    va_end(arguments);
    EDO_ALWAYS(size >= 0 && size < MAX_TEXT, "a request fits");
    return client_send(client, request, (size_t)size) ? client_line(client) : NULL;
}

void spare_the_machine(void) {
    edo_sim_set_rate(EDO_INJECT_POWER_CUT, 0);
    edo_sim_set_rate(EDO_INJECT_PAUSE, 0);
}

bool begins(const char *line, const char *prefix) {
    return line && strncmp(line, prefix, strlen(prefix)) == 0;
}
