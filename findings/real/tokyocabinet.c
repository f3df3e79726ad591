/* Tokyo Cabinet's commit on the real kernel, without edo. Run it in an empty folder:
 *
 *     cc tokyocabinet.c -ltokyocabinet && ./a.out
 *
 * It prints the calls of a commit. No sync follows the truncation of the undo log, so a power cut
 * may take that back. The program plays such a cut by leaving the truncation out. */
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <tchdb.h>
#include <unistd.h>

static TCHDB *db;
static bool committing;

int fsync(int fd) {
    if (committing) printf("fsync of the %s\n", fd == db->walfd ? "undo log" : "database");
    return (int)syscall(SYS_fsync, fd);
}

int ftruncate64(int fd, off_t length) {
    if (!committing || fd != db->walfd) return (int)syscall(SYS_ftruncate, fd, length);
    puts("ftruncate of the undo log");
    return 0;
}

static void open_db(void) {
    db = tchdbnew();
    tchdbopen(db, "db", HDBOWRITER | HDBOCREAT | HDBOTSYNC);
}

int main(void) {
    if (fork() == 0) {
        open_db();
        tchdbtranbegin(db);
        tchdbput2(db, "key", "value");
        committing = true;
        puts(tchdbtrancommit(db) ? "the commit has succeeded" : "the commit has failed");
        return 0;
    }
    wait(NULL);
    open_db();
    printf("after the power cut, the key is %s\n", tchdbvsiz2(db, "key") < 0 ? "lost" : "there");
    return 0;
}
