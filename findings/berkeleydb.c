/* Berkeley DB, with a transaction for each write and recovery at each boot. */
#include "store.h"

#include <edo/sim.h>

#include <db.h>
#include <string.h>

enum { SECTOR = 512, LOG_FILE_SIZE = 3 << 19 }; /* one file holds a whole run's log */

static DB_ENV *env;
static DB *db;

static void log_error(const DB_ENV *source, const char *prefix, const char *message) {
    edo_log("%s", message);
}

static bool open_db(void) {
    uint32_t parts = DB_INIT_TXN | DB_INIT_LOG | DB_INIT_LOCK | DB_INIT_MPOOL;
    if (db_env_create(&env, 0) != 0) return false;
    env->set_errcall(env, log_error);
    /* It relies on the disk to write a page whole, which this one does only for a sector. */
    return env->set_lg_max(env, LOG_FILE_SIZE) == 0 &&
           env->open(env, ".", parts | DB_PRIVATE | DB_CREATE | DB_RECOVER, 0) == 0 &&
           db_create(&db, env, 0) == 0 && db->set_pagesize(db, SECTOR) == 0 &&
           db->open(db, NULL, "db", NULL, DB_BTREE, DB_CREATE | DB_AUTO_COMMIT, 0) == 0;
}

static bool put(const char *key, const void *value, size_t size) {
    return db->put(db, NULL, &(DBT){.data = (void *)key, .size = (uint32_t)strlen(key)},
                   &(DBT){.data = (void *)value, .size = (uint32_t)size}, 0) == 0;
}

static long get(const char *key, void *value, size_t size) {
    DBT name = {.data = (void *)key, .size = (uint32_t)strlen(key)};
    DBT found = {.data = value, .ulen = (uint32_t)size, .flags = DB_DBT_USERMEM};
    int rc = db->get(db, NULL, &name, &found, 0);
    return rc == 0 ? (long)found.size : rc == DB_NOTFOUND ? 0 : -1;
}

static void close_db(void) {
    db->close(db, 0);
    env->close(env, 0);
}

int main(int argc, char **argv) {
    return store_main(argc, argv, &(struct store){open_db, put, get, close_db});
}
