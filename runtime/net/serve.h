/* edo_serve, for the simulator's race check. */
#ifndef EDO_RUNTIME_NET_SERVE_H
#define EDO_RUNTIME_NET_SERVE_H

#include <edo/serve.h>

/* Each client's task calls these before and after all of the program's code. */
struct edo__serve_observer {
    void (*begins)(struct edo__serve_observer *observer, const edo_client *client);
    void (*ends)(struct edo__serve_observer *observer, const edo_client *client);
};

/* The observer may be NULL. */
int edo__serve(edo_listener *listener, edo_handler handler, void *arg,
               const edo_serve_options *options, struct edo__serve_observer *observer);

#endif
