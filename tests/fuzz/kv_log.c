/* edo-kv's log file. The input is a list of records, as fields, which get their checksums here so
 * that they reach the parser. */
#include "examples/kv/log.h"
#include "tests/fuzz/wire.h"

#include <fcntl.h>
#include <unistd.h>

static char directory[] = "/dev/shm/edo-fuzz-XXXXXX", path[64]; /* a disk is much slower */

static void remove_directory(void) {
    unlink(path);
    rmdir(directory);
}

/* Gives where the records end. */
static uint64_t store_records(edo_view input) {
    struct disk disk;
    unlink(path);
    REQUIRE(disk_open(&disk, directory, 0, NULL, NULL) == 0);
    for (struct cursor records = {input, false}; records.rest.size > 0;)
        disk_add(&disk, take_field(&records), text_view(""));
    REQUIRE(disk_save(&disk) == 0);
    disk_close(&disk);
    return disk.size;
}

static int open_and_read(void) {
    struct log log;
    struct members members;
    int rc = log_open(&log, directory, 0);
    if (rc == 0) {
        REQUIRE(log.base <= log.snapshot.index && log.snapshot.index <= log.last);
        REQUIRE(log_members_at(&log, log.last, &members) >= log.snapshot.index);
    }
    log_close(&log);
    return rc;
}

static void flip_bit(uint64_t bit) {
    unsigned char byte = 0;
    int file = open(path, O_RDWR | O_CLOEXEC);
    REQUIRE(pread(file, &byte, 1, (off_t)(bit / 8)) == 1);
    byte ^= (unsigned char)(1U << bit % 8);
    REQUIRE(pwrite(file, &byte, 1, (off_t)(bit / 8)) == 1 && close(file) == 0);
}

static void check(char *input, size_t size) {
    enum { SEAL_BITS = 8 * 32, FIRST_RECORD = 4096 };
    uint64_t end = store_records((edo_view){input, size});
    int rc = open_and_read();
    REQUIRE(rc == 0 || rc == -EBADMSG);
    if (rc < 0) return;
    uint64_t bit = edo_crc32c(0, input, size) % (SEAL_BITS + 8 * (end - FIRST_RECORD));
    if (bit < SEAL_BITS) { /* the second copy stands in for the first, and then mends it */
        flip_bit(bit);
        REQUIRE(open_and_read() == 0);
        flip_bit(bit);
        flip_bit(bit + SEAL_BITS);
    } else {
        flip_bit(bit - SEAL_BITS + 8 * FIRST_RECORD);
    }
    REQUIRE(open_and_read() == -EBADMSG);
}

int main(int argc, char **argv) {
    REQUIRE(mkdtemp(directory) && atexit(remove_directory) == 0);
    snprintf(path, sizeof path, "%s/" DISK_FILE, directory);
    return drive_in_run(argc, argv, check);
}
