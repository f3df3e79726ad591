/* SQLite's WAL-reset race on the real kernel, without edo. Run it in an empty folder:
 *
 *     cc sqlite.c -lsqlite3 && ./a.out
 *
 * A checkpoint calls its file's xUnfetch just after it has read the WAL's header. A commit from in
 * there is what another thread would do if the checkpoint's thread lost its CPU at that moment. */
#include <sqlite3.h>
#include <stdio.h>

static sqlite3 *writer;
static int commits;

static void commit(int count) {
    for (int i = 0; i < count; i++) {
        commits += sqlite3_exec(writer, "INSERT INTO ledger VALUES (zeroblob(1500))", NULL, NULL,
                                NULL) == SQLITE_OK;
    }
}

static int commit_meanwhile(sqlite3_file *file, sqlite3_int64 offset, void *page) {
    commit(1);
    return SQLITE_OK;
}

static sqlite3 *open_ledger(void) {
    sqlite3 *db = NULL;
    sqlite3_open("ledger.db", &db);
    sqlite3_exec(db, "PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS ledger (entry)", NULL,
                 NULL, NULL);
    return db;
}

static int print_row(void *arg, int count, char **values, char **names) {
    return printf("%s: %s\n", names[0], values[0]) < 0;
}

int main(void) {
    writer = open_ledger();
    sqlite3 *checkpointer = open_ledger();
    commit(10);
    sqlite3_wal_checkpoint(writer, NULL);

    sqlite3_file *file = NULL;
    sqlite3_file_control(checkpointer, NULL, SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    const sqlite3_io_methods *usual = file->pMethods;
    sqlite3_io_methods delayed = *usual;
    delayed.xUnfetch = commit_meanwhile;
    file->pMethods = &delayed;
    sqlite3_wal_checkpoint(checkpointer, NULL);
    file->pMethods = usual;

    commit(5);
    sqlite3_close(checkpointer);
    sqlite3_close(writer);

    sqlite3 *db = open_ledger();
    printf("SQLite %s acknowledged %d commits\n", sqlite3_libversion(), commits);
    if (sqlite3_exec(db, "SELECT count(*) FROM ledger; PRAGMA integrity_check", print_row, NULL,
                     NULL) != SQLITE_OK)
        puts(sqlite3_errmsg(db));
    return sqlite3_close(db);
}
