/* Berkeley DB's recovery on the real kernel, without edo. Run it in an empty folder:
 *
 *     cc berkeleydb.c -ldb && ./a.out
 *
 * One process dies just before a commit syncs the log. The next recovers, and prints its first
 * sync, which is the database's. The power cut that follows is played by putting the log back as it
 * was last synced. */
#include <db.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static DB_ENV *env;
static DB *db;

static int open_db(void) {
    uint32_t parts = DB_INIT_TXN | DB_INIT_LOG | DB_INIT_LOCK | DB_INIT_MPOOL;
    db_env_create(&env, 0);
    int rc = env->open(env, ".", parts | DB_PRIVATE | DB_CREATE | DB_RECOVER, 0);
    if (rc == 0) rc = db_create(&db, env, 0);
    return rc ? rc : db->open(db, NULL, "db", NULL, DB_BTREE, DB_CREATE | DB_AUTO_COMMIT, 0);
}

static int put(const char *key) {
    static char value[5000];
    return db->put(db, NULL, &(DBT){.data = (void *)key, .size = (uint32_t)strlen(key)},
                   &(DBT){.data = value, .size = sizeof value}, 0);
}

static int die_before_sync(int fd) {
    _exit(0);
}

static int die_after_sync(int fd) {
    char link[32], path[4096] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0) printf("recovery first syncs %s\n", path);
    exit(fdatasync(fd) != 0);
}

int main(void) {
    if (fork() == 0) {
        if (open_db() != 0) return 1;
        put("acknowledged");
        if (system("cp log.0000000001 synced") != 0) return 1; /* NOLINT(cert-env33-c) */
        db_env_set_func_fsync(die_before_sync);
        put("cut off");
        return 1;
    }
    wait(NULL);
    if (fork() == 0) {
        db_env_set_func_fsync(die_after_sync);
        return open_db();
    }
    wait(NULL);
    if (rename("synced", "log.0000000001") != 0) return 1;
    int rc = open_db();
    printf("after the power cut, opening gives: %s\n", db_strerror(rc));
    if (rc == 0) printf("and a write: %s\n", db_strerror(put("later")));
    return 0;
}
