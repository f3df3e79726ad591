/* The bytes that a node holds, and its budget. */
#include "tests/sim/core/account.h"

#include <locale.h>
#include <malloc.h>
#include <regex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

enum { STACK = 4096, MIB = 1 << 20 };

/* ---- What counts ---- */

#define CHECK_TAKES(size, allocation)           \
    __extension__({                             \
        int64_t at_first = own_bytes();         \
        void *block = kept(allocation);         \
        CHECK_EQ(own_bytes() - at_first, size); \
        free(block);                            \
        CHECK_EQ(own_bytes(), at_first);        \
    })

static void *aligned_by_posix(size_t size) {
    void *block = NULL;
    CHECK_OK(posix_memalign(&block, 256, size));
    return block;
}

TEST(a_block_counts_with_the_size_that_was_asked_for, .seeds = 2) {
    CHECK_TAKES(33, malloc(33));
    CHECK_TAKES(1, malloc(0)); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
    CHECK_TAKES(35, calloc(5, 7));
    CHECK_TAKES(3 * MIB, realloc(kept(malloc(10)), (size_t)3 * MIB));
    CHECK_TAKES(10, realloc(kept(malloc(1000)), 10));
    CHECK_TAKES(77, reallocarray(kept(NULL), 7, 11));
    CHECK_TAKES(128, aligned_alloc(64, 128));
    CHECK_TAKES(100, memalign(64, 100));
    CHECK_TAKES(101, aligned_by_posix(101));
    CHECK_TAKES(102, valloc(102));
}

__attribute__((format(printf, 1, 2))) static char *formatted(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    CHECK_GE(vasprintf(&text, format, arguments), 0);
    va_end(arguments);
    return text;
}

static char *padded(int width) {
    char *text = NULL;
    CHECK_EQ(asprintf(&text, "%*d", width, 7), width);
    return text;
}

static char *streamed(int width) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    CHECK_EQ(fprintf(stream, "%*d", width, 7), width);
    CHECK_OK(fclose(stream));
    return text;
}

TEST(what_glibc_allocates_for_the_program_counts, .seeds = 2) {
    CHECK_TAKES(6, strdup(kept((char[]){"hello"})));
    CHECK_TAKES(3, strndup(kept((char[]){"hello"}), 2));
    CHECK_TAKES(3 * sizeof(wchar_t), wcsdup(L"ab"));
    CHECK_TAKES(6, padded(5));
    CHECK_TAKES(1001, padded(1000));
    CHECK_TAKES(501, formatted("%500d", 1));
    CHECK_TAKES(20001, streamed(20000));

    CHECK_OK(edo_sim_put_file(edo_sim_self(), "lines", "one\ntwo\n", 8));
    int64_t at_start = own_bytes();
    FILE *file = fopen("lines", "re");
    char *line = NULL;
    size_t room = 0;
    int64_t with_file = own_bytes();
    CHECK_EQ(getline(&line, &room, file), 4);
    CHECK_EQ(own_bytes() - with_file, room);
    free(line);
    CHECK_OK(fclose(file));
    regex_t pattern;
    CHECK_OK(regcomp(&pattern, "a+b", REG_EXTENDED));
    CHECK_GE(own_bytes(), at_start + 100);
    regfree(&pattern);
    CHECK_EQ(own_bytes(), at_start);
}

TEST(what_glibc_keeps_for_the_process_does_not_count, .seeds = 2) {
    int64_t before = own_bytes();
    CHECK(localtime_r(&(time_t){0}, &(struct tm){0}));
    CHECK(setlocale(LC_ALL, "C.UTF-8"));
    CHECK_EQ(printf("# %d\n", 1), 4);
    CHECK_EQ(own_bytes(), before);
}

TEST(the_simulators_own_memory_does_not_count, .seeds = 2) {
    static const char page[4096];
    int64_t before = own_bytes();
    CHECK_OK(edo_sim_put_file(edo_sim_self(), "file", page, sizeof page));
    START("other", idle);
    EDO_AUTO(edo_history) history = NULL;
    CHECK_OK(edo_history_new(&history, &edo_register_model, NULL));
    {
        EDO_ON_HOST();
        CHECK_TAKES(0, malloc(100));
    }
    CHECK_EQ(own_bytes(), before);
}

TEST(a_channels_growth_counts, .seeds = 2) {
    int64_t before = own_bytes();
    edo_chan *chan = NULL;
    char item[100] = "";
    CHECK_OK(edo_chan_new(&chan, sizeof item, EDO_UNBOUNDED));
    for (int i = 0; i < 1000; i++) CHECK_OK(edo_chan_send(chan, item));
    CHECK_BETWEEN(own_bytes() - before, 100000, 150000);
    edo_chan_unref(chan);
    CHECK_EQ(own_bytes(), before);
}

TEST(a_task_counts_with_a_page_for_its_stack_on_the_node_that_runs_it) {
    edo_node *node = START("other", idle);
    int64_t before = own_bytes(), of_main = bytes_of(node);
    CHECK_BETWEEN(of_main, STACK + 1, STACK + 1000);
    edo_task *task = NULL;
    CHECK_OK(edo_sim_spawn_on(node, &task, idle, NULL, NULL));
    CHECK_BETWEEN(bytes_of(node) - of_main, STACK + 1, STACK + 1000);
    CHECK_EQ(own_bytes(), before);
    edo_abort(task);
    CHECK_OK(edo_join(task, NULL));
    edo_task_unref(task);
    CHECK_EQ(bytes_of(node), of_main);
}

static char *map(void *address, size_t size, int protection, int flags) {
    char *start = mmap(address, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

TEST(an_anonymous_mapping_counts_unless_it_only_reserves, .seeds = 2) {
    const size_t mib = MIB;
    int64_t before = own_bytes();
    char *reserved = map(NULL, 8 * mib, PROT_NONE, 0);
    char *sparse = map(NULL, mib, PROT_READ | PROT_WRITE, MAP_NORESERVE);
    CHECK_EQ(own_bytes(), before);
    map(reserved, 4 * mib, PROT_READ | PROT_WRITE, MAP_FIXED);
    map(reserved + 3 * mib, 2 * mib, PROT_READ | PROT_WRITE, MAP_FIXED);
    CHECK_EQ(own_bytes() - before, 5 * mib);
    CHECK_OK(munmap(reserved + mib, mib));
    CHECK_EQ(own_bytes() - before, 4 * mib);
    char *moved = mremap(reserved, mib, 16 * mib, MREMAP_MAYMOVE);
    CHECK_EQ(own_bytes() - before, 19 * mib);
    CHECK_OK(munmap(moved, 16 * mib));
    CHECK_OK(munmap(reserved + 2 * mib, 6 * mib));
    CHECK_OK(munmap(sparse, mib));
    CHECK_EQ(own_bytes(), before);
}

/* ---- Whose it is ---- */

static int allocate_1000(void *out) {
    *(void **)out = malloc(1000);
    return 0;
}

TEST(a_block_counts_for_the_boot_that_allocated_it) {
    edo_node *node = START("other", idle);
    int64_t before = own_bytes(), at_boot = bytes_of(node);
    void *first = NULL, *second = NULL;
    CHECK_OK(run_on(node, allocate_1000, (void *)&first));
    CHECK_OK(run_on(node, allocate_1000, (void *)&second));
    CHECK_EQ(bytes_of(node) - at_boot, 2000);
    free(first);
    CHECK_EQ(bytes_of(node) - at_boot, 1000);
    edo_sim_kill(node);
    CHECK_EQ(bytes_of(node), 0);
    edo_sim_restart(node);
    free(second);
    CHECK_EQ(bytes_of(node), at_boot);
    CHECK_EQ(own_bytes(), before);
}

TEST(the_count_follows_a_model, .seeds = 5) {
    enum { SLOTS = 700 };
    static void *blocks[SLOTS];
    static size_t sizes[SLOTS];
    int64_t expected = own_bytes();
    for (int i = 0; i < 3000 + SLOTS; i++) {
        size_t slot = i < 3000 ? edo_random_range(0, SLOTS) : (size_t)i - 3000;
        size_t size = i < 3000 && edo_random_range(0, 4) ? 1 + edo_random_range(0, 2000) : 0;
        if (size)
            blocks[slot] = realloc(blocks[slot], size);
        else
            free(EDO_STEAL(blocks[slot]));
        expected += (int64_t)size - (int64_t)sizes[slot];
        sizes[slot] = size;
        CHECK_EQ(own_bytes(), expected);
    }
}

/* ---- Budgets ---- */

static int with_budget(void *main) {
    START("server", (edo_fn)main, .memory_budget = MIB);
    return edo_sleep(EDO_SEC(10));
}

static int sweep_with_budget(void *main) {
    return edo_sim_run(with_budget, main, &(edo_sim_options){.seed = 1, .seeds = 1}, NULL);
}

static const char *report_of(edo_fn main) {
    struct captured run = capture(sweep_with_budget, (void *)main);
    CHECK_EQ(run.status, 1);
    CHECK_HAS(run.text, "node server passed its memory_budget of 1048576 bytes and was killed");
    return run.text;
}

__attribute__((noinline)) static void *checked_malloc(size_t size) {
    void *block = kept(malloc(size));
    CHECK(block);
    return block;
}

enum { LEAK_LINE = __LINE__ + 4 };
static int leak(void *arg) {
    for (int i = 0; i < 10; i++) kept(padded(99));
    kept(checked_malloc(300000));
    while (edo_sleep(EDO_MS(1)) == 0) kept(malloc(10000));
    return 0;
}

PLAIN_TEST(passing_the_budget_names_the_places_that_hold_the_most) {
    const char *report = report_of(leak);
    char first[100];
    snprintf(first, sizeof first, "most:\n    750000 bytes in 75 blocks at leak (account.c:%d)\n",
             LEAK_LINE);
    CHECK_HAS(report, first);
    CHECK_HAS(report, "300000 bytes in 1 block at checked_malloc (account.c:");
    CHECK_HAS(report, "), from leak (account.c:");
    CHECK_HAS(report, "1000 bytes in 10 blocks at padded (account.c:");
}

static int spawn_without_bound(void *arg) {
    while (edo_sleep(EDO_MS(1)) == 0) CHECK_OK(edo_spawn(NULL, idle, NULL, NULL));
    return 0;
}

static int send_without_bound(void *arg) {
    EDO_AUTO(edo_chan) chan = NULL;
    CHECK_OK(edo_chan_new(&chan, 1000, EDO_UNBOUNDED));
    while (edo_sleep(EDO_MS(1)) == 0) CHECK_OK(edo_chan_send(chan, (char[1000]){0}));
    return 0;
}

static int ask_for_64_gib(void *arg) {
    free(kept(malloc((size_t)(SANITIZED ? 1 : 32 << 10) * 2 * MIB)));
    return 0;
}

PLAIN_TEST(the_budget_finds_growth_of_every_kind) {
    CHECK_HAS(report_of(spawn_without_bound), " blocks at spawn_without_bound (account.c:");
    CHECK_HAS(report_of(send_without_bound), " blocks at send_without_bound (account.c:");
    CHECK_HAS(report_of(ask_for_64_gib), " in 1 block at ask_for_64_gib (account.c:");
}

/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) static void grow_tree(int depth) {
    if (depth == 0) {
        kept(malloc(100));
        return;
    }
    grow_tree(depth - 1);
    kept(NULL);
    grow_tree(depth - 1);
    kept(NULL);
}

static int leak_by_recursion(void *arg) {
    kept(malloc(200000));
    grow_tree(14);
    return 0;
}

PLAIN_TEST(a_place_that_is_reached_in_many_ways_still_comes_first) {
    const char *report = report_of(leak_by_recursion);
    const char *tree = strstr(report, "blocks at grow_tree");
    CHECK(tree && tree < strstr(report, "200000 bytes in 1 block at leak_by_recursion"));
}

static int stay_just_within(void *arg) {
    size_t room = MIB - (size_t)own_bytes();
    for (int i = 0; i < 10; i++) free(kept(realloc(kept(malloc(room - 1)), room)));
    return 0;
}

PLAIN_TEST(a_node_may_use_all_of_its_budget_again_and_again) {
    expect_pass(with_budget, (void *)stay_just_within, (edo_sim_options){.seeds = 3});
}

static int leak_half(void *arg) {
    kept(malloc(MIB / 2));
    return idle(NULL);
}

TEST(each_boot_has_the_whole_budget, .seeds = 3) {
    edo_node *node = START("server", leak_half, .memory_budget = MIB);
    for (int i = 0; i < 5; i++) {
        pass_time(A_WHILE);
        CHECK_GE(bytes_of(node), MIB / 2);
        edo_sim_kill(node);
        if (i < 4) edo_sim_restart(node);
    }
}
