/* Allocations that a fault refuses. */
#include "runtime/sim/core/account.h"
#include "tests/sim/core/account.h"
#include "tests/support/allocating.h"

#include <dirent.h>
#include <locale.h>
#include <malloc.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

/* clang's ASan takes the place of the hooks. */
#define NEEDS_HOOKS() \
    if (!edo__malloc_is_hooked()) return

static void fail_next(void) {
    INJECT(FAILED_ALLOCATION, .node = edo_sim_node_name(edo_sim_self()));
    errno = 0;
}

#define CHECK_FAILS(call, result)      \
    __extension__({                    \
        int64_t before = own_bytes();  \
        fail_next();                   \
        CHECK_EQ(call, result);        \
        CHECK_EQ(errno, ENOMEM);       \
        CHECK_EQ(own_bytes(), before); \
    })

TEST(malloc_and_its_kin_fail_with_enomem, .seeds = 2) {
    NEEDS_HOOKS();
    char *block = kept(strdup("text")), *text = NULL;
    CHECK_FAILS(kept(malloc(1)), NULL);
    CHECK_FAILS(kept(calloc(1, 1)), NULL);
    CHECK_FAILS(kept(realloc(kept(block), 100)), NULL);
    CHECK_FAILS(kept(reallocarray(kept(block), 10, 10)), NULL);
    CHECK_FAILS(kept(aligned_alloc(64, 64)), NULL);
    CHECK_FAILS(kept(memalign(64, 64)), NULL);
    CHECK_FAILS(kept(strdup(block)), NULL);
    CHECK_FAILS(kept(strndup(block, 2)), NULL);
    CHECK_FAILS(asprintf(&text, "%d", 1), -1);
    CHECK_FAILS(mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MAP_FAILED);
    fail_next();
    CHECK_EQ(posix_memalign((void **)&text, 64, 64), ENOMEM);
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_FAILED_ALLOCATION), 11);
    volatile size_t overflows = SIZE_MAX / 2 + 2;
    CHECK(!reallocarray(kept(block), overflows, 2));
    CHECK_OK(strcmp(block, "text"));
    free(block);
}

TEST(the_fault_waits_for_an_allocation_of_the_programs, .seeds = 2) {
    NEEDS_HOOKS();
    void *block = kept(malloc(100));
    fail_next();
    CHECK(localtime_r(&(time_t){0}, &(struct tm){0}));
    CHECK(setlocale(LC_ALL, "C.UTF-8"));
    CHECK_EQ(printf("# %d\n", 1), 4);
    START("other", idle);
    CHECK((block = realloc(block, 10)));
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_FAILED_ALLOCATION), 0);
    CHECK(!kept(malloc(1)));
    free(block);
}

/* These texts fill glibc's buffer exactly, so that it needs one more byte. */
TEST(asprintf_fails_or_gives_a_block_that_holds_its_text, .seeds = 2) {
    CHECK_OK(edo_sim_aim(EDO_INJECT_FAILED_ALLOCATION, "test", NULL, NULL));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_FAILED_ALLOCATION, 0.3));
    for (int i = 0; i < 100; i++) {
        int64_t before = own_bytes();
        char *text = NULL;
        int length = asprintf(&text, "%*d", i % 2 ? 100 : 300, 7);
        if (length < 0) continue;
        CHECK_EQ(own_bytes() - before, length + 1);
        free(text);
    }
}

/* ---- edo's calls, and the simulator's libc ---- */

struct trial {
    edo_fn workload;
    atomic_long *refusals; /* of all seeds */
    uint64_t *fingerprint;
};

static int leave_nothing_behind(void *arg) {
    const struct trial *trial = arg;
    int64_t before = own_bytes();
    edo_task *task = NULL;
    CHECK_OK(edo_spawn(&task, trial->workload, NULL, NULL));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_FAILED_ALLOCATION, 0.1 * (double)edo_random_range(1, 5)));
    CHECK_OK(edo_join(task, NULL));
    edo_task_unref(task);
    pass_time(A_WHILE);
    CHECK_EQ(own_bytes(), before);
    *trial->refusals += refusals;
    return 0;
}

static int run_trial(void *trial) {
    int result = 1;
    CHECK_OK(edo_sim_node_wait(START("server", leave_nothing_behind, .arg = trial), &result));
    return result;
}

static int take_fingerprint(void *arg) {
    struct trial *trial = arg;
    edo_sim_report report;
    int rc = edo_sim_run(run_trial, trial, &(edo_sim_options){.seed = 1, .seeds = 1}, &report);
    *trial->fingerprint = report.fingerprint;
    return rc;
}

static uint64_t fingerprint_at(const char *level, struct trial *trial) {
    CHECK_OK(level ? setenv("EDO_TRACE", level, true) : unsetenv("EDO_TRACE"));
    CHECK_OK(capture(take_fingerprint, trial).status);
    return *trial->fingerprint;
}

void fail_allocations_of(edo_fn workload) {
    struct trial trial = {workload, shared_memory(sizeof *trial.refusals),
                          shared_memory(sizeof *trial.fingerprint)};
    expect_pass(run_trial, &trial, (edo_sim_options){.seeds = SLOW ? 6 : 40});
    CHECK_GE(*trial.refusals, 1);
    CHECK_EQ(fingerprint_at("trace", &trial), fingerprint_at(NULL, &trial));
}

WORKLOAD(files) {
    MUST(edo_fs_mkdir("folder", 0700));
    MUST(edo_fs_replace("folder/file", "text", 4, 0600));
    MAKE(edo_file, file, edo_file_open, "folder/file", O_RDONLY, 0);
    MAKE(edo_dir, dir, edo_dir_open, "folder");
    char *bytes = NULL;
    size_t size = 0;
    MUST(edo_fs_read(&bytes, &size, "folder/file", 100));
    CHECK(size == 4 && memcmp(bytes, "text", 4) == 0);
    free(bytes);
}

#define UNTIL(succeeds)              \
    while (errno = 0, !(succeeds)) { \
        CHECK_EQ(errno, ENOMEM);     \
        refusals++;                  \
    }

WORKLOAD(libcs_files_and_names) {
    MAKE(edo_mutex, mutex, edo_mutex_new);
    CHECK_OK(edo_sim_put_file(edo_sim_self(), "lines", "one\ntwo\n", 8));
    FILE *file = NULL;
    UNTIL(file = fopen("lines", "re"))
    char *text = NULL;
    size_t room = 0;
    UNTIL((clearerr(file), getline(&text, &room, file) == 4))
    CHECK_OK(strcmp(text, "one\n"));
    free(text);
    CHECK_OK(fclose(file));
    UNTIL(text = realpath("lines", NULL))
    free(text);
    struct dirent **entries = NULL;
    int count = 0;
    UNTIL((count = scandir(".", &entries, NULL, alphasort)) >= 0)
    CHECK_GE(count, 3);
    while (count > 0) free(entries[--count]);
    free((void *)entries);
    struct addrinfo *list = NULL;
    int rc = 0;
    while ((rc = getaddrinfo("server", "7", &(struct addrinfo){.ai_flags = AI_CANONNAME}, &list)))
        CHECK_EQ(rc, EAI_MEMORY);
    freeaddrinfo(list);
}
