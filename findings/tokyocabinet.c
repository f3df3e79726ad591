/* Tokyo Cabinet's hash database, with each write in a transaction that it syncs. */
#include "store.h"

#include <edo/sim.h>

#include <string.h>
#include <tchdb.h>

static TCHDB *db;

static bool succeeded(bool result) {
    if (!result) edo_log("%s", tchdberrmsg(tchdbecode(db)));
    return result;
}

static bool open_db(void) {
    db = tchdbnew();
    /* Few buckets and a small mapping keep the runs short. */
    return succeeded(tchdbtune(db, 31, -1, -1, 0) && tchdbsetxmsiz(db, 1 << 20) &&
                     tchdbopen(db, "db", HDBOWRITER | HDBOCREAT | HDBOTSYNC));
}

static bool put(const char *key, const void *value, size_t size) {
    return succeeded(tchdbtranbegin(db) && tchdbput(db, key, (int)strlen(key), value, (int)size) &&
                     tchdbtrancommit(db));
}

static long get(const char *key, void *value, size_t size) {
    int length = tchdbget3(db, key, (int)strlen(key), value, (int)size);
    return length < 0 && tchdbecode(db) == TCENOREC ? 0 : succeeded(length >= 0) ? length : -1;
}

static void close_db(void) {
    tchdbdel(db);
}

int main(int argc, char **argv) {
    return store_main(argc, argv, &(struct store){open_db, put, get, close_db});
}
