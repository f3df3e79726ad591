/* What libc does to memory, and where its life begins and ends, are accesses too. */
#include "tests/sim/race/pair.h"

#include <netdb.h>
#include <pwd.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

/* ---- libc's functions ---- */

static char text[64] = "some words";
static struct large { char bytes[200]; } large, other_large;

static int compare_bytes(const void *a, const void *b) {
    return 0;
}

ACT(read_ninth, KEEP(text[8]))
ACT(write_ninth, text[8] = 'x')
ACT(use_thirtieth, text[29]++)

/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.*,bugprone-not-null-terminated-result) */
ACT(by_memcpy, memcpy(text, "other words here", 13))
ACT(by_memmove, memmove(text + 1, text, 13))
ACT(by_memset, memset(text, 0, 13))
ACT(by_strcpy, strcpy(text, "other words"))
ACT(by_strncpy, strncpy(text, "other", 13))
ACT(by_snprintf, KEEP(snprintf(text, sizeof text, "other %s", "words")))
ACT(by_qsort, qsort(text, 13, 1, compare_bytes))
ACT(by_strcat, strcat(text, "!"))
ACT(by_memcmp, KEEP(memcmp(text, "some words!", 11) == 0))
ACT(by_strcmp, KEEP(strcmp(text, "some words") == 0))
ACT(by_strlen, KEEP(strlen(text)))
ACT(by_strchr, KEEP(strchr(text, 's' + 1)))
ACT(by_strdup, char *copy = strdup(text); KEEP(copy); free(copy))
/* NOLINTEND(clang-analyzer-security.insecureAPI.*,bugprone-not-null-terminated-result) */

static void use_libc(void) {
    by_memcpy(), by_memmove(), by_memset(), by_strcpy(), by_strncpy(), by_snprintf(), by_qsort();
    by_strcat(), by_memcmp(), by_strcmp(), by_strlen(), by_strchr(), by_strdup();
}

PLAIN_TEST(functions_on_memory_and_strings_touch_what_they_do_and_no_more) {
    EXPECT_RACE("wrote 13 bytes in memcpy", by_memcpy, read_ninth);
    EXPECT_RACE("wrote 13 bytes in memmove", by_memmove, read_ninth);
    EXPECT_RACE("wrote 13 bytes in memset", by_memset, read_ninth);
    EXPECT_RACE("wrote 12 bytes in strcpy", by_strcpy, read_ninth);
    EXPECT_RACE("wrote 13 bytes in strncpy", by_strncpy, read_ninth);
    EXPECT_RACE("wrote 12 bytes in snprintf", by_snprintf, read_ninth);
    EXPECT_RACE("wrote 13 bytes in qsort", by_qsort, read_ninth);
    EXPECT_RACE("read 12 bytes in strcat", by_strcat, write_ninth);
    EXPECT_RACE("read 11 bytes in memcmp", by_memcmp, write_ninth);
    EXPECT_RACE("read 11 bytes in strcmp", by_strcmp, write_ninth);
    EXPECT_RACE("read 11 bytes in strlen", by_strlen, write_ninth);
    EXPECT_RACE("read 11 bytes in strchr", by_strchr, write_ninth);
    EXPECT_RACE("read 11 bytes in strdup", by_strdup, write_ninth);
    EXPECT_NO_RACE(use_libc, use_thirtieth);
}

static char line[200];

static void write_line_to_stream(void) {
    edo_stream *ends[2];
    edo_writer *writer = NULL;
    CHECK_OK(edo_unix_pair(&ends[0], &ends[1]));
    CHECK_OK(edo_writer_new(&writer, ends[0], NULL));
    CHECK_OK(edo_writer_printf(writer, "got %s", text));
}

ACT(print_after_others, KEEP(snprintf(line, sizeof line, "%% %-*d %Lf %.2f %zu %p %c %m %s", 3, 1,
                                      1.0L, 2.0, sizeof line, (void *)&large, 'c', text)))
ACT(print_eight, KEEP(snprintf(line, sizeof line, "%.8s %20.*s", text, 8, text)))
ACT(print_nine, KEEP(snprintf(line, sizeof line, "%.*s", 9, text)))
ACT(by_log, edo_log("got %s", text))
ACT(by_printf, printf("%.0s%s\n", line, text + 7))
ACT(by_fprintf, KEEP(fprintf(stderr, "%s\n", text + 7)))

PLAIN_TEST(a_format_reads_its_strings_up_to_their_precision) {
    EXPECT_RACE("read 11 bytes in snprintf", print_after_others, write_ninth);
    EXPECT_RACE("read 9 bytes in snprintf", print_nine, write_ninth);
    EXPECT_RACE("read 11 bytes in edo_log", by_log, write_ninth);
    EXPECT_RACE("read 11 bytes in edo_writer_printf", write_line_to_stream, write_ninth);
    EXPECT_RACE("read 4 bytes in printf", write_ninth, by_printf);
    EXPECT_RACE("read 4 bytes in fprintf", write_ninth, by_fprintf);
    EXPECT_NO_RACE(print_eight, write_ninth);
}

static const struct tm *date;

/* NOLINTBEGIN(concurrency-mt-unsafe) */
ACT(by_strtok, char words[] = "a b"; KEEP(strtok(words, " ")))
ACT(by_localtime, date = localtime(&(time_t){0}))
ACT(by_gmtime, KEEP(gmtime(&(time_t){0})))
ACT(read_year, KEEP(date->tm_year))
ACT(by_ctime, KEEP(ctime(&(time_t){0})))
ACT(by_getpwuid, KEEP(getpwuid(0)))
ACT(by_gethostbyname, KEEP(gethostbyname("test")))
ACT(by_lrand48, KEEP(lrand48()))
ACT(by_getenv, KEEP(getenv("MODE")))
ACT(by_setenv, CHECK_OK(setenv("OTHER", "1", true)))
ACT(by_clearenv, CHECK_OK(clearenv()))
ACT(by_srand48, srand48(1))
/* NOLINTEND(concurrency-mt-unsafe) */

PLAIN_TEST(functions_that_are_not_thread_safe_race_on_what_libc_keeps) {
    EXPECT_RACE("in strtok (not thread-safe: use strtok_r)", by_strtok, by_strtok);
    EXPECT_RACE("use gmtime_r", read_year, by_gmtime, .before = by_localtime);
    EXPECT_RACE("use ctime_r", by_ctime, by_ctime);
    EXPECT_RACE("use getpwuid_r", by_getpwuid, by_getpwuid);
    EXPECT_RACE("in gethostbyname", by_gethostbyname, by_gethostbyname);
    EXPECT_RACE("in lrand48", by_lrand48, by_lrand48);
    EXPECT_RACE("variable environment", by_getenv, by_setenv);
    EXPECT_RACE("in clearenv", by_getenv, by_clearenv);
    EXPECT_RACE("in srand48", by_lrand48, by_srand48);
    EXPECT_NO_RACE(by_getenv, by_getenv, .before = by_setenv);
    EXPECT_NO_RACE(by_strtok, by_localtime, .before = by_strtok);
    EXPECT_NO_RACE(by_strtok, by_strtok, .workers = 1);
}

ACT(copy_struct, large = other_large; KEEP(&other_large))
ACT(read_its_end, KEEP(large.bytes[199]))

PLAIN_TEST(a_copy_of_a_struct_writes_all_of_it) {
    EXPECT_RACE("wrote 200 bytes", copy_struct, read_its_end);
}

/* ---- The heap ---- */

enum { BLOCK_SIZE = 4000 };
static char *block;
static _Atomic(char *) published;

ACT(allocate, block = malloc(BLOCK_SIZE))
ACT(write_start, block[8] = 1)
ACT(write_end, block[BLOCK_SIZE - 1] = 1)
ACT(free_block, free(block))
ACT(shrink_block, KEEP(realloc(block, 100)))
ACT(allocate_and_publish, atomic_store_explicit(&published, calloc(1, 64), memory_order_relaxed))
ACT(read_published, KEEP(*atomic_load_explicit(&published, memory_order_relaxed)))

PLAIN_TEST(allocating_and_freeing_are_writes) {
    CHECK_HAS(EXPECT_RACE("offset 3999 in a block of 4000 bytes, which task 1 \"root\" allocated;"
                          "   from allocate (",
                          write_end, free_block, .before = allocate),
              "write_end (");
    EXPECT_RACE("\"first\" freed it", free_block, write_start, .before = allocate);
    EXPECT_RACE("shrink_block (", write_start, shrink_block, .before = allocate);
    CHECK_HAS(EXPECT_RACE("read_published (", allocate_and_publish, read_published),
              "allocated it, perhaps where a freed block was");
}

/* Stands for a library that counts references with atomics of its own. */
void free_in_library(void *pointer) __asm__("free");
ACT(free_unseen, free_in_library(block))

PLAIN_TEST(code_that_was_not_rebuilt_frees_unchecked) {
    EXPECT_NO_RACE(write_start, free_unseen, .before = allocate);
}

static int use_argument(void *copy) {
    (*(int *)copy)++;
    return 0;
}

static void use_every_kind_of_memory(void) {
    char *printed = NULL;
    CHECK_EQ(asprintf(&printed, "%d", 1), 1);
    printed[0]++;
    KEEP(printed);
    free_in_library(printed);

    char *mapped = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mapped != MAP_FAILED);
    mapped[0]++;
    CHECK_OK(munmap(mapped, 1 << 20));

    for (int i = 0; i < 300; i++) {
        EDO_AUTO(edo_task) task = NULL;
        CHECK_OK(edo_spawn(&task, use_argument, &i, &(edo_spawn_options){.arg_size = sizeof i}));
        CHECK_OK(edo_join(task, NULL));
    }
}

PLAIN_TEST(memory_that_is_used_again_has_no_past) {
    EXPECT_NO_RACE(use_every_kind_of_memory, use_every_kind_of_memory);
}

/* ---- Stacks ---- */

static int write_soon(void *variable) {
    CHECK_OK(edo_sleep(EDO_MS(10)));
    *(int *)variable = 1;
    return 0;
}

enum parting { AT_ONCE, ONCE_IT_RUNS, AFTER_A_SLEEP, AFTER_A_JOIN };

__attribute__((noinline)) static void lend_variable(enum parting parting) {
    int variable; /* which only the other task touches */
    EDO_AUTO(edo_task) task = NULL;
    CHECK_OK(edo_spawn(&task, write_soon, &variable, NULL));
    if (parting == ONCE_IT_RUNS) CHECK_OK(edo_sleep(EDO_MS(1)));
    if (parting == AFTER_A_SLEEP) CHECK_OK(edo_sleep(EDO_MS(20)));
    if (parting == AFTER_A_JOIN) CHECK_OK(edo_join(task, NULL));
}

static int sleep_a_while(void *arg) {
    return edo_sleep(EDO_MS(20));
}

static int spawn_sleeper_soon(void *arg) {
    CHECK_OK(edo_sleep(EDO_MS(5)));
    CHECK_OK(edo_spawn(NULL, sleep_a_while, NULL, NULL));
    return 0;
}

ACT(nothing, KEEP(0))
ACT(return_at_once, lend_variable(AT_ONCE); edo_sleep(EDO_MS(20)))
ACT(return_after_a_sleep, lend_variable(AFTER_A_SLEEP))
ACT(return_after_joins, lend_variable(AFTER_A_JOIN); lend_variable(AFTER_A_JOIN))
ACT(end_before_the_borrower_does, lend_variable(ONCE_IT_RUNS))
ACT(end_at_once, CHECK_OK(edo_sleep(EDO_MS(1))); lend_variable(AT_ONCE))
ACT(start_another_task_soon, CHECK_OK(edo_spawn(NULL, spawn_sleeper_soon, NULL, NULL)))

PLAIN_TEST(a_return_writes_the_functions_variables) {
    CHECK_HAS(EXPECT_RACE("\"first\" returned from the function", return_at_once, nothing),
              "on the stack of task 2 \"first\"");
    EXPECT_RACE("lend_variable (", return_after_a_sleep, nothing);
    EXPECT_NO_RACE(return_after_joins, return_after_joins);
}

PLAIN_TEST(a_task_that_inherits_a_stack_writes_it) {
    EXPECT_RACE("returned from the function", end_before_the_borrower_does, nothing);
    EXPECT_RACE("started on a stack", end_before_the_borrower_does, nothing,
                .before = start_another_task_soon);
    EXPECT_RACE("started with it as its argument", end_at_once, nothing);
}

__attribute__((noinline)) static void write_one(int *variable) {
    *variable = 2;
}

static void share_array_of_variable_length(void) {
    int *array = __builtin_alloca(strlen(text) * sizeof *array);
    CHECK_OK(edo_spawn(NULL, write_soon, array, NULL));
    write_one(array);
    edo_sleep(EDO_MS(20));
}

PLAIN_TEST(memory_from_alloca_is_checked_too) {
    EXPECT_RACE("write_one (", share_array_of_variable_length, nothing);
}

static jmp_buf escape;
ACT(jump, longjmp(escape, 1))
ACT(jump_from_deeper, jump(); KEEP(0))
ACT(jump_and_write, if (!setjmp(escape)) jump_from_deeper(); write_ninth(); KEEP(0))

PLAIN_TEST(a_backtrace_leaves_out_the_functions_that_a_longjmp_left) {
    const char *report = EXPECT_RACE("from jump_and_write (", jump_and_write, read_ninth);
    CHECK_LACKS(report, "jump_from_deeper");
}
