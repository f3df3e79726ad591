/* Each simulated worker has its own thread-locals, errno, keys and identity. */
#include "tests/sim/cluster.h"

#include <locale.h>
#include <netdb.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef HAS_OPENSSL
#include <openssl/err.h>
#endif

enum { WORKERS = 4, TASKS = 40 };

static _Thread_local volatile int mark = -1;
static pthread_key_t key;

static void run_many(edo_fn fn, void *arg, const edo_spawn_options *options) {
    EDO_AUTO(edo_joinset) set = NULL;
    CHECK_OK(edo_joinset_new(&set));
    for (int i = 0; i < TASKS; i++) CHECK_OK(edo_joinset_spawn(set, NULL, fn, arg, options));
    while (edo_joinset_next(set, NULL) == 0) {
    }
}

/* ---- Values ---- */

struct visits {
    atomic_int workers;
    struct visited {
        _Atomic pthread_t self;
        _Atomic pid_t id;
        _Atomic locale_t locale;
    } all[WORKERS];
};

static void claim_worker(struct visits *visits) {
    CHECK(!pthread_getspecific(key) && uselocale((locale_t)0) == LC_GLOBAL_LOCALE);
    mark = visits->workers++;
    CHECK_LE(mark, WORKERS - 1);
    struct visited *own = &visits->all[mark];
    own->self = pthread_self();
    own->id = gettid();
    own->locale = duplocale(LC_GLOBAL_LOCALE);
    CHECK_OK(pthread_setspecific(key, own));
    uselocale(own->locale);
    errno = h_errno = 100 + mark;
}

static int visit(void *arg) {
    struct visits *visits = arg;
    if (mark < 0) claim_worker(visits);
    int mine = mark;
    CHECK_OK(edo_yield());
    const struct visited *own = &visits->all[mine];
    CHECK(mark == mine && errno == 100 + mine && h_errno == 100 + mine);
    CHECK(pthread_getspecific(key) == own && uselocale((locale_t)0) == own->locale);
    for (int i = 0; i < visits->workers; i++) {
        CHECK_EQ(pthread_equal(visits->all[i].self, pthread_self()) != 0, i == mine);
        CHECK_EQ(visits->all[i].id == gettid(), i == mine);
    }
    return 0;
}

TEST(each_worker_has_its_own_values_and_ids, .workers = WORKERS, .seeds = 5) {
    static struct visits visits;
    CHECK_OK(pthread_key_create(&key, NULL));
    visit(&visits);
    CHECK_EQ(gettid(), getpid());
    run_many(visit, &visits, NULL);
    CHECK_EQ(visits.workers, WORKERS);
    CHECK_EQ(mark, 0);
}

static int ask_about_self(void *arg) {
    clockid_t clock = 0;
    cpu_set_t cpus;
    CHECK_OK(pthread_getcpuclockid(pthread_self(), &clock));
    CHECK_OK(pthread_getaffinity_np(pthread_self(), sizeof cpus, &cpus));
    CHECK_OK(pthread_kill(pthread_self(), 0));
    CHECK_EQ(pthread_join(pthread_self(), NULL), EDEADLK);
    return 0;
}

TEST(libc_accepts_every_workers_id, .workers = WORKERS, .seeds = 1) {
    run_many(ask_about_self, NULL, NULL);
}

static int expect_no_value(void *arg) {
    CHECK(!pthread_getspecific(key));
    return 0;
}

static int set_value(void *value) {
    return pthread_setspecific(key, value);
}

TEST(a_new_key_has_no_value_from_the_one_that_had_its_number, .workers = WORKERS, .seeds = 2) {
    CHECK_OK(pthread_key_create(&key, NULL));
    run_many(set_value, &key, NULL);
    pthread_key_t old = key;
    CHECK(pthread_key_delete(key) == 0 && pthread_key_create(&key, NULL) == 0 && key == old);
    run_many(expect_no_value, NULL, NULL);
}

static int set_value_once(void *value) {
    CHECK_EQ(pthread_getspecific(key) != NULL, mark == 0);
    mark = 0;
    return pthread_setspecific(key, value);
}

/* Such a key was taken for the allocator's own, and had one value for all workers. */
TEST(a_key_on_the_heap_whose_destructor_is_free_is_not_shared, .workers = WORKERS, .seeds = 2) {
    pthread_key_t *on_heap = malloc(sizeof *on_heap);
    CHECK(on_heap && pthread_key_create(on_heap, free) == 0);
    key = *on_heap;
    run_many(set_value_once, &key, NULL);
    CHECK_OK(pthread_key_delete(key));
    free(on_heap);
}

#ifdef HAS_OPENSSL
static int raise_own_error(void *count) {
    if (mark < 0) {
        CHECK_EQ(ERR_peek_error(), 0);
        mark = ++*(atomic_int *)count;
        ERR_raise(ERR_LIB_USER, mark);
    }
    CHECK_OK(edo_yield());
    CHECK_EQ(ERR_GET_REASON(ERR_peek_last_error()), mark);
    return 0;
}

static int raise_everywhere(void *count) {
    raise_own_error(count);
    run_many(raise_own_error, count, NULL);
    return 0;
}

static int raise_on_two_nodes(void *arg) {
    atomic_int count = 0;
    edo_node *node = START("a", raise_everywhere, .arg = &count);
    ERR_clear_error();
    raise_everywhere(&count);
    CHECK_OK(edo_sim_node_wait(node, NULL));
    return count != 2 * WORKERS;
}

PLAIN_TEST(each_worker_has_its_own_queue_of_openssl_errors) {
    ERR_raise(ERR_LIB_USER, 999); /* which no node may inherit */
    expect_pass(raise_on_two_nodes, NULL, (edo_sim_options){.seeds = 2, .workers = WORKERS});
}
#endif

#ifndef EDO_TESTS_SANITIZED
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__libc_malloc(size_t size);

/* An allocator in the program itself. Only the first field has changed when the program starts. */
static _Thread_local volatile struct {
    bool ready;
    int odd_blocks;
} thread_cache;

enum { ODD_SIZE = 12347 };

/* The race build would rename a function that is called malloc, and an allocator is not checked. */
void *own_malloc(size_t size) __asm__("malloc");

__attribute__((no_sanitize("thread"))) void *own_malloc(size_t size) {
    thread_cache.ready = true;
    thread_cache.odd_blocks += size == ODD_SIZE;
    return __libc_malloc(size);
}

static int allocate(void *arg) {
    void *volatile block = malloc(ODD_SIZE);
    free(block);
    return 0;
}

TEST(all_workers_share_the_thread_locals_of_a_static_allocator, .workers = WORKERS, .seeds = 1) {
    run_many(allocate, NULL, NULL);
    CHECK_EQ(thread_cache.odd_blocks, TASKS);
}
#endif

/* ---- Where they start ---- */

static int check_and_change(void *expected) {
    CHECK_EQ(mark, *(int *)expected);
    CHECK(pthread_getspecific(key) == (mark < 0 ? NULL : &key));
    mark = 99;
    return pthread_setspecific(key, expected);
}

static int boot_and_block(void *arg) {
    static int at_start = 7, fresh = -1;
    CHECK_EQ(mark, at_start);
    mark = 8;
    edo_node *node = START("a", check_and_change, .arg = &at_start);
    for (int boot = 0; boot < 2; boot++) {
        edo_sim_restart(node);
        CHECK_OK(edo_sim_node_wait(node, NULL));
        CHECK_EQ(EDO_ON_NODE(node, *(int *)&mark), 99);
    }
    CHECK_OK(edo_block_in_place(check_and_change, &fresh));
    CHECK_EQ(mark, 8);
    return 0;
}

PLAIN_TEST(a_boot_starts_as_the_run_did_the_pool_as_a_new_thread_and_the_caller_goes_on) {
    mark = 7;
    CHECK(pthread_key_create(&key, NULL) == 0 && pthread_setspecific(key, &key) == 0);
    setenv("EDO_SEED", "1", true);
    CHECK_OK(edo_run(boot_and_block, NULL, NULL));
    CHECK(mark == 8 && pthread_getspecific(key) == &key);
}

static int keep_mark_while_blocked(void *number) {
    mark = *(int *)number;
    usleep(1000);
    return mark;
}

TEST(jobs_that_overlap_have_threads_of_their_own) {
    int numbers[] = {1, 2, 3}, result = 0;
    edo_task *jobs[3];
    for (int i = 0; i < 3; i++)
        CHECK_OK(edo_spawn_blocking(&jobs[i], keep_mark_while_blocked, &numbers[i]));
    for (int i = 0; i < 3; i++) {
        CHECK(edo_join(jobs[i], &result) == 0 && result == numbers[i]);
        edo_task_unref(jobs[i]);
    }
    CHECK_EQ(mark, -1);
}

static int expect_mark(void *arg) {
    EDO_ALWAYS(mark == 5, "the mark is set");
    return 0;
}

static int mark_and_spawn(void *arg) {
    mark = 5;
    run_many(expect_mark, NULL, NULL);
    return edo_block_in_place(expect_mark, NULL);
}

PLAIN_TEST(a_sweep_finds_a_thread_local_that_one_task_sets_for_all_except_in_a_workload) {
    expect_failure(mark_and_spawn, NULL, (edo_sim_options){0}, EDO_SIM_CHECK, "the mark is set");
    edo_scenario scenario = {.workloads = (edo_workload[]){{"w", .run = mark_and_spawn}, {0}}};
    expect_pass(edo_sim_scenario, &scenario, (edo_sim_options){.seeds = 3});
}

/* Each call looks the address up anew: moves.c has the tasks that keep that. */
static int exchange_errno(int value) {
    int before = errno;
    errno = value;
    return before;
}

static int keep_errno(void *arg) {
    int (*volatile exchange)(int) = exchange_errno;
    exchange(EDOM);
    edo_sleep(EDO_MS(1));
    EDO_ALWAYS(exchange(0) == EDOM, "errno is kept");
    return 0;
}

static int spawn_keeper(void *migratable) {
    EDO_AUTO(edo_task) task = NULL;
    edo_spawn_options options = {.migratable = migratable};
    CHECK_OK(edo_spawn(&task, keep_errno, NULL, &options));
    return edo_join(task, NULL);
}

PLAIN_TEST(a_sweep_finds_a_migratable_task_that_keeps_errno_across_a_wait) {
    expect_pass(spawn_keeper, NULL, (edo_sim_options){0});
    expect_failure(spawn_keeper, &key, (edo_sim_options){0}, EDO_SIM_CHECK, "errno is kept");
}

static bool has_mark(void *arg) {
    return mark == 5;
}

TEST(an_invariant_sees_the_first_worker_of_its_node, .seeds = 3) {
    mark = 5;
    CHECK_OK(edo_sim_invariant("marked", has_mark, NULL));
    start_busy_ring();
    run_many(ask_about_self, NULL, NULL);
}

/* ---- As the buffer of a call that waits ---- */

static _Thread_local char buffer[6];
static _Thread_local edo_case cases[1];

static int send_word(void *chan) {
    pass_time(EDO_MS(1));
    return edo_chan_send(chan, "three");
}

TEST(a_thread_local_may_be_the_buffer_of_a_call_that_waits) {
    START("echo", echo);
    EDO_AUTO(edo_stream) stream = dial("echo");
    CHECK_OK(edo_write_all(stream, "first", sizeof buffer, NULL));
    CHECK_OK(edo_read_exact(stream, buffer, sizeof buffer, NULL));
    CHECK_OK(strcmp(buffer, "first"));

    EDO_AUTO(edo_chan) chan = NULL;
    CHECK_OK(edo_chan_new(&chan, sizeof buffer, 0));
    CHECK_OK(edo_spawn(NULL, send_word, chan, NULL));
    cases[0] = edo_on_recv(chan, buffer);
    CHECK_EQ(edo_select(cases, 1), 0);
    CHECK_OK(strcmp(buffer, "three"));
}

/* ---- Destructors ---- */

/* What a C++ compiler calls when it has constructed a thread_local. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);

static struct {
    atomic_int made;
    unsigned objects, values; /* a bit for each worker that has destroyed its own */
} ends;

static void destroy_object(void *object) {
    CHECK(object == &mark && !(ends.objects >> mark & 1));
    ends.objects |= 1U << mark;
}

static void destroy_value(void *value) {
    CHECK_EQ(*(int *)value, mark);
    ends.values |= 1U << mark;
    free(value);
}

static int construct(void *arg) {
    if (mark >= 0) return 0;
    int *value = malloc(sizeof *value);
    CHECK(value);
    *value = mark = ends.made++;
    CHECK_OK(pthread_setspecific(key, value));
    return __cxa_thread_atexit_impl(destroy_object, (void *)&mark, &key);
}

static int construct_everywhere(void *then) {
    construct(NULL);
    run_many(construct, NULL, NULL);
    CHECK_OK(edo_block_in_place(construct, NULL));
    return then ? (*(edo_fn *)then)(NULL) : 0;
}

static int call_exit(void *arg) {
    exit(0);
}

static int crash(void *arg) {
    edo_sim_kill(edo_sim_self());
    return 1;
}

static void check_ends(const char *name, edo_fn then, unsigned objects, unsigned values) {
    memset(&ends, 0, sizeof ends);
    edo_node *node =
        START(name, construct_everywhere, .arg = then ? (void *)&then : NULL, .workers = WORKERS);
    CHECK_OK(edo_sim_node_wait(node, NULL));
    CHECK_EQ(ends.made, WORKERS + 1);
    CHECK_EQ(ends.objects, objects);
    CHECK_EQ(ends.values, values);
}

/* As in a real process, the main thread's values of keys are never destroyed. */
TEST(destructors_run_at_the_exit_with_their_workers_values, .seeds = 3) {
    CHECK_OK(pthread_key_create(&key, destroy_value));
    check_ends("returns", NULL, 0x1f, 0x1e);
    check_ends("exits", call_exit, 0x01, 0);
    check_ends("crashes", crash, 0, 0);
}

PLAIN_TEST(the_calling_threads_objects_outlast_the_run_and_the_other_workers_do_not) {
    CHECK_OK(pthread_key_create(&key, destroy_value));
    setenv("EDO_SEED", "1", true);
    CHECK_OK(edo_run(construct_everywhere, NULL, &(edo_options){.workers = WORKERS}));
    CHECK(ends.objects == 0x1e && ends.values == 0x1e && mark == 0);
}
