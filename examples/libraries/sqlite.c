/* SQLite under power cuts: the system's shared library, with its default VFS.
 *
 *     sqlite-sim extra --seeds 10000    passes
 *     sqlite-sim off --keep-going       finds commits that were acknowledged and lost */
#include <edo/sim.h>

#include <sqlite3.h>

enum { WRITERS = 2, POWER_CUTS = 4 };

/* The program's own variables survive a node's crash. SQLite's do not. */
static const char *synchronous;
static struct writer {
    int id;
    int acknowledged; /* its commits are numbered from 1 */
} writers[WRITERS] = {{.id = 0}, {.id = 1}};
static bool last_boot;

static sqlite3 *open_ledger(void) {
    sqlite3 *db = NULL;
    EDO_ALWAYS(sqlite3_open("ledger.db", &db) == SQLITE_OK, "the database opens");
    sqlite3_busy_timeout(db, 60000);
    sqlite3_exec(db, synchronous, NULL, NULL, NULL);
    return db;
}

/* Runs a statement with up to two parameters. Gives the number in its first row, or 0 if it has no
 * row, or -1 after an error. */
static int query(sqlite3 *db, const char *sql, int first, int second) {
    sqlite3_stmt *statement = NULL;
    int rc = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    sqlite3_bind_int(statement, 1, first);
    sqlite3_bind_int(statement, 2, second);
    if (rc == SQLITE_OK) rc = sqlite3_step(statement);
    int value = rc == SQLITE_ROW ? sqlite3_column_int(statement, 0) : 0;
    if (sqlite3_finalize(statement) == SQLITE_OK && (rc == SQLITE_ROW || rc == SQLITE_DONE))
        return value;
    edo_log("%s: %s", sql, sqlite3_errmsg(db));
    return -1;
}

static int commit_for_ever(void *arg) {
    /* A commit that was cut off may be there already. Rows of up to 3 pages make B-trees split. */
    static const char insert[] =
        "INSERT OR REPLACE INTO ledger VALUES (?1, ?2, randomblob(abs(random()) % 12000))";
    struct writer *writer = arg;
    sqlite3 *db = open_ledger();
    while (query(db, insert, writer->id, writer->acknowledged + 1) == 0) {
        writer->acknowledged++;
        sqlite3_sleep((int)edo_random_range(0, 20));
    }
    EDO_UNREACHABLE("a commit fails");
    return 1;
}

static void recover(void) {
    static const char create[] =
        "CREATE TABLE IF NOT EXISTS ledger (writer, number, payload, PRIMARY KEY (writer, number))";
    static const char count[] = "SELECT count(*) FROM ledger WHERE writer = ?1 AND number <= ?2";
    sqlite3 *db = open_ledger();
    EDO_ALWAYS(query(db, create, 0, 0) == 0, "the table can be used");
    for (const struct writer *writer = writers; writer < writers + WRITERS; writer++)
        EDO_ALWAYS(query(db, count, writer->id, writer->acknowledged) == writer->acknowledged,
                   "no acknowledged commit is lost");
    EDO_ALWAYS(query(db, "SELECT integrity_check = 'ok' FROM pragma_integrity_check", 0, 0) == 1,
               "integrity_check passes");
    sqlite3_close(db);
}

static int boot(void *arg) {
    recover();
    if (last_boot) return 0;
    for (int i = 0; i < WRITERS; i++)
        EDO_ALWAYS(edo_spawn_blocking(NULL, commit_for_ever, &writers[i]) == 0, "a writer starts");
    return edo_sleep(EDO_FOREVER);
}

static int cut_power_repeatedly(void *pragma) {
    synchronous = pragma;
    edo_node *node = NULL;
    int rc = edo_sim_node_start(&node, &(edo_node_options){.name = "db", .main = boot});
    for (int cut = 1; cut <= POWER_CUTS && rc == 0; cut++) {
        rc = edo_sleep((edo_duration)edo_random_range(0, EDO_MS(300)));
        edo_sim_power_off(node);
        EDO_SOMETIMES(edo_sim_get_file(node, "ledger.db-journal", NULL, 0) > 0,
                      "a power cut leaves a journal");
        last_boot = cut == POWER_CUTS;
        edo_sim_restart(node);
    }
    EDO_SOMETIMES(writers[0].acknowledged > 0 && writers[1].acknowledged > 0,
                  "both connections commit");
    return rc < 0 ? rc : edo_sim_node_wait(node, NULL);
}

int main(int argc, char **argv) {
    static const edo_sim_test tests[] = {
        {.name = "extra", .fn = cut_power_repeatedly, .arg = (void *)"PRAGMA synchronous = EXTRA"},
        {.name = "off", .fn = cut_power_repeatedly, .arg = (void *)"PRAGMA synchronous = OFF"},
    };
    return edo_sim_main(argc, argv, tests, sizeof tests / sizeof *tests);
}
