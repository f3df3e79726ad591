/* A workload's connection to a server that may crash. It is made again whenever it breaks. */
#ifndef FINDINGS_CLIENT_H
#define FINDINGS_CLIENT_H

#include <edo/edo.h>
#include <edo/sim.h>

/* Set address, and leave the rest zero. */
struct client {
    const char *address;
    edo_stream *stream;
    edo_reader *reader;
};

#define CLIENT(name, where) \
    __attribute__((cleanup(client_close))) struct client name = {.address = (where)}

/* Fails the run if the server takes no connection for a minute. */
void client_connect(struct client *client);
void client_close(struct client *client);

/* These give false or NULL, and close the connection, if it breaks or is silent for 10 s. The
 * request may then have taken effect or not. What they read lasts until the next call. */

bool client_send(struct client *client, const void *data, size_t size); /* connects if need be */
const char *client_read(struct client *client, size_t size);
const char *client_line(struct client *client); /* without its CRLF */
/* Sends a request, and reads the first line of the reply. */
__attribute__((format(printf, 2, 3))) const char *client_ask(struct client *client,
                                                             const char *format, ...);

/* Leaves only a process's own crashes of EDO_FAULT_CRASH: no power cuts, and no pauses. */
void spare_the_machine(void);

/* Whether there is a line, and it begins so. */
bool begins(const char *line, const char *prefix);

#endif
