/* LMDB with its defaults, and a transaction for each write. */
#include "store.h"

#include <edo/sim.h>

#include <lmdb.h>
#include <string.h>

static MDB_env *env;
static MDB_dbi table;

static bool succeeded(int rc) {
    if (rc != 0) edo_log("%s", mdb_strerror(rc));
    return rc == 0;
}

/* Commits, unless rc is an error. */
static bool finish(MDB_txn *transaction, int rc) {
    if (rc != 0) mdb_txn_abort(transaction);
    return succeeded(rc != 0 ? rc : mdb_txn_commit(transaction));
}

static bool open_db(void) {
    MDB_txn *transaction = NULL;
    int rc = mdb_env_create(&env);
    if (rc == 0) rc = mdb_env_open(env, ".", 0, 0644);
    if (rc == 0) rc = mdb_txn_begin(env, NULL, MDB_RDONLY, &transaction);
    if (rc == 0) rc = mdb_dbi_open(transaction, NULL, 0, &table);
    return finish(transaction, rc);
}

static bool put(const char *key, const void *value, size_t size) {
    MDB_txn *transaction = NULL;
    MDB_val name = {strlen(key), (void *)key}, content = {size, (void *)value};
    int rc = mdb_txn_begin(env, NULL, 0, &transaction);
    if (rc == 0) rc = mdb_put(transaction, table, &name, &content, 0);
    return finish(transaction, rc);
}

static long get(const char *key, void *value, size_t size) {
    MDB_txn *transaction = NULL;
    MDB_val name = {strlen(key), (void *)key}, found = {0};
    int rc = mdb_txn_begin(env, NULL, MDB_RDONLY, &transaction);
    if (rc == 0) rc = mdb_get(transaction, table, &name, &found);
    if (rc == 0) memcpy(value, found.mv_data, found.mv_size < size ? found.mv_size : size);
    return finish(transaction, rc == MDB_NOTFOUND ? 0 : rc) ? (long)found.mv_size : -1;
}

static void close_db(void) {
    mdb_env_close(env);
}

int main(int argc, char **argv) {
    return store_main(argc, argv, &(struct store){open_db, put, get, close_db});
}
