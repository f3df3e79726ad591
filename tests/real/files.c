/* Which reads are served in place, and which wait. */
#include "tests/support/fixtures.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE ((size_t)64 << 10) /* the largest there is */

static _Alignas(PAGE) unsigned char bytes[2 * PAGE];

/* Gives a descriptor of it. */
static int make_file(void) {
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (unsigned char)(i % 251);
    int file = open("file", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    CHECK(file >= 0 && write(file, bytes, sizeof bytes) == sizeof bytes && fsync(file) == 0);
    return file;
}

static int note_a_turn(void *flag) {
    *(bool *)flag = true;
    return 0;
}

/* Gives whether another task ran meanwhile. */
static bool reads_wait(int flags, size_t size, size_t offset, int times) {
    EDO_AUTO(edo_file) file = NULL;
    int rc = edo_file_open(&file, "file", O_RDONLY | flags, 0);
    if (rc == -EINVAL) skip_test("this file system has no O_DIRECT");
    bool ran = false;
    edo_task *other = spawn(note_a_turn, &ran);
    memset(bytes, 0, size);
    while (times-- > 0) CHECK_EQ(edo_file_read_at(file, bytes, size, offset), size);
    bool waited = ran;
    for (size_t i = 0; i < size; i++) CHECK_EQ(bytes[i], (offset + i) % 251);
    CHECK_OK(finish(other));
    return waited;
}

TEST(a_small_cached_read_keeps_its_turn_but_not_for_ever, .workers = 1) {
    int file = make_file();
    CHECK_OK(mlock(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, 0), 1)); /* keeps it cached */
    if (preadv2(file, &(struct iovec){bytes, 1}, 1, 0, RWF_NOWAIT) != 1)
        skip_test("this file system has no RWF_NOWAIT");
    CHECK(!reads_wait(0, 4096, 0, 100));
    CHECK(reads_wait(0, 4096, 0, 200));
    CHECK(reads_wait(0, PAGE + 1, 0, 1));
}

TEST(a_direct_read_never_holds_its_worker, .workers = 1) {
    close(make_file());
    CHECK(reads_wait(O_DIRECT, 4096, 0, 1));
}

TEST(a_read_that_is_only_partly_cached_is_whole, .workers = 1) {
    int file = make_file();
    CHECK_OK(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED));
    CHECK_OK(posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM)); /* no reading ahead */
    CHECK_EQ(pread(file, bytes, 1, PAGE - 1), 1);
    reads_wait(0, 200, PAGE - 100, 1);
}
