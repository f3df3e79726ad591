/* Data races: two tasks use the same memory, and nothing orders them. */
#include "../switch.h"
#include "cores.h"

#include <stdatomic.h>

/* ---- A table of sessions, which closes the gap that each logout leaves ---- */

enum { USERS = 4, VISITS = 5 };

struct sessions {
    edo_rwlock *lock;
    uint64_t users[USERS];
    size_t count;
};

static size_t find_session(const struct sessions *table, uint64_t user) {
    size_t index = 0;
    while (index < table->count && table->users[index] != user) index++;
    return index;
}

static void log_in(struct sessions *table, uint64_t user) {
    MUST(edo_rwlock_write(table->lock));
    table->users[table->count++] = user;
    edo_rwlock_unlock(table->lock);
}

static void log_out(struct sessions *table, uint64_t user) {
    MUST(edo_rwlock_write(table->lock));
    size_t index = find_session(table, user);
    table->users[index] = table->users[--table->count];
    edo_rwlock_unlock(table->lock);
}

static bool is_logged_in(struct sessions *table, uint64_t user) {
    bool locks = !zoo_planted("unlocked-table"); /* since it "only reads" */
    if (locks) MUST(edo_rwlock_read(table->lock));
    bool found = find_session(table, user) < table->count;
    if (locks) edo_rwlock_unlock(table->lock);
    return found;
}

static int visit(void *table) {
    uint64_t user = edo_task_id(edo_task_current());
    for (int i = 0; i < VISITS; i++) {
        log_in(table, user);
        EDO_ALWAYS(is_logged_in(table, user), "a session lasts until its logout");
        log_out(table, user);
    }
    return 0;
}

int sessions_test(void *arg) {
    EDO_AUTO(edo_rwlock) lock = NULL;
    MUST(edo_rwlock_new(&lock));
    return run_many(USERS, visit, &(struct sessions){.lock = lock});
}

/* ---- An outbox. A message belongs to whoever has received it, who counts its size down. ---- */

enum { MESSAGES = 8, MESSAGE_SIZE = 100, PIECE_SIZE = 25 };

struct message {
    size_t unsent;
};

struct outbox {
    edo_chan *queue;
    size_t bytes_queued, bytes_sent;
};

static void post(struct outbox *outbox, size_t size) {
    struct message *message = allocate(sizeof *message);
    message->unsent = size;
    MUST(edo_chan_send(outbox->queue, &message));
    outbox->bytes_queued += zoo_planted("use-after-send") ? message->unsent : size;
}

static int deliver(void *arg) {
    struct outbox *outbox = arg;
    for (struct message *message = NULL; edo_chan_recv(outbox->queue, &message) == 0;) {
        for (; message->unsent > 0; message->unsent -= PIECE_SIZE) outbox->bytes_sent += PIECE_SIZE;
        free(message);
    }
    return 0;
}

int outbox_test(void *arg) {
    EDO_AUTO(edo_chan) queue = NULL;
    MUST(edo_chan_new(&queue, sizeof(struct message *), MESSAGES));
    struct outbox outbox = {.queue = queue};
    EDO_AUTO(edo_task) sender = NULL;
    MUST(edo_spawn(&sender, deliver, &outbox, NULL));
    for (int i = 0; i < MESSAGES; i++) post(&outbox, MESSAGE_SIZE);
    edo_chan_close(queue);
    MUST(edo_join(sender, NULL));
    EDO_ALWAYS(outbox.bytes_sent == outbox.bytes_queued, "as much is sent as was queued");
    return 0;
}

/* ---- A server that numbers its connections, and greets each in a task of its own ---- */

enum { CONNECTIONS = 3 };

struct connection {
    int number;
    char greeting[32];
};

static int greet(void *arg) {
    struct connection *connection = arg;
    snprintf(connection->greeting, sizeof connection->greeting, "%d ready", connection->number);
    return 0;
}

static void admit(edo_joinset *handlers, struct connection *connection, int number) {
    bool late = zoo_planted("set-after-spawn");
    if (!late) connection->number = number;
    MUST(edo_joinset_spawn(handlers, NULL, greet, connection, NULL));
    if (late) connection->number = number;
}

int greeter_test(void *arg) {
    struct connection connections[CONNECTIONS] = {0};
    EDO_AUTO(edo_joinset) handlers = NULL;
    MUST(edo_joinset_new(&handlers));
    for (int i = 0; i < CONNECTIONS; i++) admit(handlers, &connections[i], i + 1);
    int rc = join_all(handlers);
    for (int i = 0; i < CONNECTIONS; i++)
        EDO_ALWAYS(connections[i].greeting[0] == '1' + i, "a greeting names its connection");
    return rc;
}

/* ---- A CRC-8 whose table is built in the background. Until then it goes bit by bit. ---- */

struct crc {
    uint8_t table[256];
    atomic_bool has_table;
};

static uint8_t shift_byte(uint8_t sum) {
    for (int bit = 0; bit < 8; bit++) sum = (uint8_t)(sum << 1 ^ (sum >> 7) * 7);
    return sum;
}

static int build_table(void *arg) {
    struct crc *crc = arg;
    for (int byte = 0; byte < 256; byte++) crc->table[byte] = shift_byte((uint8_t)byte);
    if (zoo_planted("relaxed-flag"))
        atomic_store_explicit(&crc->has_table, true, memory_order_relaxed);
    else /* publishes the table to the load in sum_up() */
        atomic_store_explicit(&crc->has_table, true, memory_order_release);
    return 0;
}

static uint8_t sum_up(struct crc *crc, const char *text) {
    bool has_table = atomic_load_explicit(&crc->has_table, memory_order_acquire);
    uint8_t sum = 0;
    for (; *text; text++) {
        sum ^= (uint8_t)*text;
        sum = has_table ? crc->table[sum] : shift_byte(sum);
    }
    return sum;
}

int checksum_test(void *arg) {
    struct crc crc = {0};
    EDO_AUTO(edo_joinset) background = NULL;
    MUST(edo_joinset_new(&background));
    spawn_many(background, 1, build_table, &crc);
    for (int i = 0; i < 3; i++) {
        EDO_ALWAYS(sum_up(&crc, "123456789") == 0xf4, "the sum is the standard's");
        MUST(edo_sleep(EDO_MS(1)));
    }
    return 0;
}

/* ---- A payload that is shared among subscribers, of whom the last frees it ---- */

enum { SUBSCRIBERS = 4, PAYLOADS = 4 };

struct payload {
    int references;
    char text[16];
    atomic_int *live; /* a gauge */
};

/* Each release publishes its task's uses of the payload, and the last acquires them all. */
static void release_payload(struct payload *payload) {
    int left = zoo_planted("plain-refcount") ? --payload->references
               : zoo_planted("relaxed-refcount")
                   ? __atomic_sub_fetch(&payload->references, 1, __ATOMIC_RELAXED)
                   : __atomic_sub_fetch(&payload->references, 1, __ATOMIC_ACQ_REL);
    if (left > 0) return;
    --*payload->live;
    free(payload);
}

static int show_payload(void *arg) {
    struct payload *payload = arg;
    EDO_ALWAYS(strcmp(payload->text, "news") == 0, "a subscriber sees the whole payload");
    release_payload(payload);
    return 0;
}

int fanout_test(void *arg) {
    atomic_int live = 0;
    EDO_AUTO(edo_joinset) subscribers = NULL;
    MUST(edo_joinset_new(&subscribers));
    for (int i = 0; i < PAYLOADS; i++) {
        struct payload *payload = allocate(sizeof *payload);
        *payload = (struct payload){SUBSCRIBERS, "news", &live};
        live++;
        spawn_many(subscribers, SUBSCRIBERS, show_payload, payload);
    }
    int rc = join_all(subscribers);
    EDO_ALWAYS(live == 0, "each payload is freed once");
    return rc;
}
