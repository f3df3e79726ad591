/* One thread commits to a WAL database while another makes checkpoints. SQLite has its defaults, is
 * not rebuilt, and gets no hook or hint. */
#include <edo/sim.h>

#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>

enum { COMMITS = 40 };

static atomic_bool done;

/* The damage may show in any statement. As one check it is one failure, which shrinks sooner. */
static void check_intact(bool holds) {
    EDO_ALWAYS(holds, "the database is intact");
}

static sqlite3 *open_ledger(void) {
    sqlite3 *db = NULL;
    EDO_ALWAYS(sqlite3_open("ledger.db", &db) == SQLITE_OK, "the database opens");
    sqlite3_busy_timeout(db, 60000);
    check_intact(sqlite3_exec(db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL) == SQLITE_OK);
    return db;
}

/* The number in the first row, or 0 without a row, or -1 after an error. */
static int query(sqlite3 *db, const char *sql) {
    sqlite3_stmt *statement = NULL;
    int rc = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    if (rc == SQLITE_OK) rc = sqlite3_step(statement);
    int value = rc == SQLITE_ROW ? sqlite3_column_int(statement, 0) : rc == SQLITE_DONE ? 0 : -1;
    sqlite3_finalize(statement);
    return value;
}

static void *commit(void *db) {
    for (int i = 0; i < COMMITS; i++) {
        check_intact(query(db, "INSERT INTO ledger VALUES (zeroblob(1500))") == 0);
        sqlite3_sleep((int)edo_random_range(0, 10));
    }
    done = true;
    return NULL;
}

static void *checkpoint(void *db) {
    while (!done) {
        sqlite3_wal_checkpoint_v2(db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
        sqlite3_sleep(1 << edo_random_range(0, 5));
    }
    return NULL;
}

static int commit_beside_checkpoints(void *arg) {
    sqlite3 *writer = open_ledger();
    check_intact(query(writer, "CREATE TABLE ledger (entry)") == 0);
    sqlite3 *checkpointer = open_ledger();
    pthread_t threads[2];
    if (pthread_create(&threads[0], NULL, commit, writer) != 0 ||
        pthread_create(&threads[1], NULL, checkpoint, checkpointer) != 0)
        return 1;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    sqlite3_close(checkpointer);
    sqlite3_close(writer);

    sqlite3 *db = open_ledger();
    check_intact(query(db, "SELECT count(*) FROM ledger") == COMMITS &&
                 query(db, "SELECT integrity_check = 'ok' FROM pragma_integrity_check") == 1);
    return sqlite3_close(db);
}

int main(int argc, char **argv) {
    static const edo_sim_test test = {.name = "wal",
                                      .fn = commit_beside_checkpoints,
                                      .options = {.threads = true, .faults = EDO_FAULT_CLOCK}};
    return edo_sim_main(argc, argv, &test, 1);
}
