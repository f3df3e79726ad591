/* Mosquitto, which saves its database when it shuts down, is restarted or killed now and then, and
 * some of its disk's calls fail. It may forget the latest readings. But a retained message that it
 * had saved before the trouble began must be there afterwards. */
#include "client.h"

#include <signal.h>
#include <string.h>

enum { READINGS = 25 };
enum { CONNECT = 0x10, PUBLISH_RETAINED = 0x33, SUBSCRIBE = 0x82 }; /* of MQTT 3.1.1 */

static const char settings[] = "listener 1883\n"
                               "allow_anonymous true\n"
                               "user root\n"
                               "persistence true\n";

static edo_node *server;

/* Sends a packet of under 128 bytes, and says whether it was answered. */
static bool exchange(struct client *client, char type, const char *body, size_t size) {
    if (!client_send(client, (char[]){type, (char)size}, 2) || !client_send(client, body, size))
        return false;
    const char *header = client_read(client, 2);
    return header && client_read(client, (size_t)header[1]);
}
#define EXCHANGE(client, type, body) exchange(client, (char)(type), body, sizeof(body) - 1)

static void log_in(struct client *client) {
    while (!client->stream) EXCHANGE(client, CONNECT, "\0\4MQTT\4\2\0\0\0\0");
}

static int publish_the_unit(void *arg) {
    CLIENT(client, "server:1883");
    log_in(&client);
    EDO_ALWAYS(EXCHANGE(&client, PUBLISH_RETAINED, "\0\4unit\0\1kelvin"), "a message is taken");
    edo_sim_signal(server, SIGTERM);
    return edo_sim_node_wait(server, NULL);
}

static int publish_readings(void *arg) {
    CLIENT(client, "server:1883");
    for (int i = 0; i < READINGS; i++) {
        log_in(&client);
        EXCHANGE(&client, PUBLISH_RETAINED, "\0\7reading\0\1warm");
        edo_sleep(EDO_MS(200));
    }
    return 0;
}

static int subscribe_to_the_unit(void *arg) {
    static const char retained[] = "\x31\14\0\4unitkelvin";
    CLIENT(client, "server:1883");
    do log_in(&client);
    while (!EXCHANGE(&client, SUBSCRIBE, "\0\1\0\4unit\0"));
    const char *packet = client_read(&client, sizeof retained - 1);
    EDO_ALWAYS(packet && !memcmp(packet, retained, sizeof retained - 1),
               "a saved message is there");
    return 0;
}

static int keeps_what_it_saved(void *arg) {
    const char *program = ROOT "/usr/sbin/mosquitto";
    const char *command[] = {program, "-c", "settings", NULL};
    int rc = edo_sim_node_start(
        &server,
        &(edo_node_options){"server", .command = command, .graceful_restarts = true,
                            .restart_on_exit = true, .may_fail = true, .starts_down = true});
    if (rc == 0) rc = edo_sim_put_file(server, "settings", settings, strlen(settings));
    if (rc < 0) return rc;
    edo_sim_restart(server);
    spare_the_machine(); /* a power cut may bring any earlier database back */
    edo_workload sensor = {"client", .set_up = publish_the_unit, .run = publish_readings,
                           .check = subscribe_to_the_unit};
    return edo_sim_scenario(&(edo_scenario){.workloads = (edo_workload[]){sensor, {0}}});
}

int main(int argc, char **argv) {
    static const edo_sim_test tests[] = {
        {"restarts", keeps_what_it_saved, .options.faults = EDO_FAULT_CRASH},
        {"disk-errors", keeps_what_it_saved, .options.faults = EDO_FAULT_CRASH | EDO_FAULT_DISK},
    };
    return edo_sim_main(argc, argv, tests, sizeof tests / sizeof *tests);
}
