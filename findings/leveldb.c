/* LevelDB with its defaults, and sync set for each write. */
#include "store.h"

#include <edo/sim.h>

#include <leveldb/c.h>
#include <string.h>

static leveldb_t *db;

static bool succeeded(char *error) {
    bool failed = error != NULL;
    if (failed) edo_log("%s", error);
    leveldb_free(error);
    return !failed;
}

static bool open_db(void) {
    char *error = NULL;
    leveldb_options_t *options = leveldb_options_create();
    leveldb_options_set_create_if_missing(options, true);
    db = leveldb_open(options, ".", &error);
    leveldb_options_destroy(options);
    return succeeded(error);
}

static bool put(const char *key, const void *value, size_t size) {
    char *error = NULL;
    leveldb_writeoptions_t *options = leveldb_writeoptions_create();
    leveldb_writeoptions_set_sync(options, true);
    leveldb_put(db, options, key, strlen(key), value, size, &error);
    leveldb_writeoptions_destroy(options);
    return succeeded(error);
}

static long get(const char *key, void *value, size_t size) {
    char *error = NULL;
    size_t length = 0;
    leveldb_readoptions_t *options = leveldb_readoptions_create();
    char *found = leveldb_get(db, options, key, strlen(key), &length, &error);
    leveldb_readoptions_destroy(options);
    if (found) memcpy(value, found, length < size ? length : size);
    leveldb_free(found);
    return succeeded(error) ? (long)length : -1;
}

static void close_db(void) {
    leveldb_close(db);
}

int main(int argc, char **argv) {
    return store_main(argc, argv, &(struct store){open_db, put, get, close_db});
}
