/* Choosing a task's worker, a run's migratable default, and pinning workers to CPUs. */
#include "tests/support/tasks.h"

/* Only a dump tells whether a task is migratable, and that is too slow to take for each seed. */
#include "runtime/task/task.h"

#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static edo_task *start_with(edo_fn fn, void *arg, edo_spawn_options options) {
    edo_task *task = NULL;
    CHECK_OK(edo_spawn(&task, fn, arg, &options));
    return task;
}

/* A run of its own, for the options that the harness does not set. */
static void run_with(edo_fn root, edo_options options) {
#ifdef SIM
    expect_pass(root, NULL,
                (edo_sim_options){.workers = options.workers,
                                  .migratable = options.migratable,
                                  .pin_workers = options.pin_workers});
#else
    CHECK_OK(edo_run(root, NULL, &options));
#endif
}

BODY(tell_worker, edo_worker_index())
BODY(count_workers, edo_worker_count())
BODY(spawn_here,
     edo_spawn(NULL, tell_worker, NULL, &(edo_spawn_options){.worker = EDO_THIS_WORKER}))

static int tell_worker_and_stay(void *arg) {
    int first = edo_worker_index();
    for (int i = 0; i < 8; i++) {
        CHECK_OK(i % 2 ? edo_yield() : edo_sleep(EDO_US(100)));
        CHECK_EQ(edo_worker_index(), first);
    }
    return first;
}

/* ---- Asking ---- */

TEST(the_root_is_on_the_first_of_the_workers_that_the_counters_list) {
    EDO_AUTO(edo_runtime) runtime = NULL;
    CHECK_OK(edo_runtime_get(&runtime));
    CHECK_EQ(edo_worker_count(), edo_runtime_stats(runtime, NULL, 0));
    CHECK_EQ(tell_worker_and_stay(NULL), 0);
}

TEST(a_job_is_on_no_worker) {
    CHECK_EQ(finish(start_as(JOB, tell_worker, NULL)), -EPERM);
    CHECK_EQ(finish(start_as(JOB, spawn_here, NULL)), -EPERM);
    CHECK_EQ(finish(start_as(JOB, count_workers, NULL)), edo_worker_count());
    CHECK_EQ(edo_block_in_place(tell_worker, NULL), -EPERM);
    CHECK_EQ(edo_block_in_place(spawn_here, NULL), -EPERM);
}

PLAIN_TEST(a_plain_thread_has_no_workers) {
    CHECK_EQ(edo_worker_index(), -EPERM);
    CHECK_EQ(edo_worker_count(), -EPERM);
    CHECK_EQ(spawn_here(NULL), -EPERM);
}

/* ---- Spawning on a worker ---- */

static int serve_nobody(const edo_client *client) {
    return -EINVAL;
}

TEST(a_worker_that_the_run_lacks_is_refused) {
    const unsigned bad[] = {EDO_WORKER(edo_worker_count()), EDO_WORKER(-1), EDO_WORKER(65536), 1};
    NEW(edo_joinset, set);
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "127.0.0.1:0", NULL));
    for (size_t i = 0; i < COUNT(bad); i++) {
        edo_serve_options options = {.task.worker = bad[i]};
        CHECK_EQ(edo_spawn(NULL, tell_worker, NULL, &options.task), -EINVAL);
        CHECK_EQ(edo_joinset_spawn(set, NULL, tell_worker, NULL, &options.task), -EINVAL);
        CHECK_EQ(edo_serve(listener, serve_nobody, NULL, &options), -EINVAL);
    }
    CHECK_EQ(edo_joinset_size(set), 0);
}

static int spawn_neighbours(void *arg) {
    edo_task *tasks[20];
    for (size_t i = 0; i < COUNT(tasks); i++)
        tasks[i] =
            start_with(tell_worker_and_stay, NULL, (edo_spawn_options){.worker = EDO_THIS_WORKER});
    for (size_t i = 0; i < COUNT(tasks); i++) CHECK_EQ(finish(tasks[i]), edo_worker_index());
    return edo_worker_index();
}

static int spawn_on_each_worker(void *arg) {
    for (int i = 0; i < edo_worker_count(); i++) {
        edo_spawn_options options = {.worker = EDO_WORKER(i)};
        CHECK_EQ(finish(start_with(spawn_neighbours, NULL, options)), i);
        options.migratable = true;
        CHECK_EQ(finish(start_with(tell_worker, NULL, options)), i);
    }
    return 0;
}

TEST(a_task_starts_and_stays_on_the_worker_that_it_asks_for) {
    spawn_on_each_worker(NULL);
}

static int spawn_on_last_worker(void *arg) {
    edo_spawn_options options = {.worker = EDO_WORKER(edo_worker_count() - 1)};
    return finish(start_with(tell_worker, NULL, options));
}

TEST(a_job_can_spawn_on_a_worker) {
    CHECK_EQ(finish(start_as(JOB, spawn_on_last_worker, NULL)), edo_worker_count() - 1);
}

TEST(no_idle_worker_takes_a_task_that_asks_for_a_blocked_one, .workers = 3) {
    edo_task *task = start_with(tell_worker, NULL,
                                (edo_spawn_options){.worker = EDO_THIS_WORKER, .migratable = true});
    usleep(30000);
    CHECK(!edo_task_finished(task));
    CHECK_EQ(finish(task), 0);
}

/* ---- A run's default ---- */

BODY(is_migratable, edo_task_current()->migratable)

static int report_on_handler(const edo_client *client) {
    int answer = is_migratable(NULL);
    return edo_chan_send(client->arg, &answer);
}

static int serve_and_report(void *answers) {
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_AUTO(edo_stream) stream = NULL;
    edo_address address;
    CHECK_OK(edo_tcp_listen(&listener, "127.0.0.1:0", NULL));
    CHECK_OK(edo_listener_local_address(listener, &address));
    CHECK_OK(edo_tcp_connect(&stream, EDO_ADDRESS_TEXT(&address), NULL));
    return edo_serve(listener, report_on_handler, answers, NULL);
}

static int check_who_is_migratable(void *arg) {
    CHECK_EQ(is_migratable(NULL), false);
    CHECK_EQ(finish(start_as(JOB, is_migratable, NULL)), false);
    edo_task *task = NULL;
    CHECK_OK(edo_spawn(&task, is_migratable, NULL, NULL));
    CHECK_EQ(finish(task), true);
    edo_spawn_options options = {.worker = EDO_THIS_WORKER};
    CHECK_EQ(finish(start_with(is_migratable, NULL, options)), false);
    options.migratable = true;
    CHECK_EQ(finish(start_with(is_migratable, NULL, options)), true);

    NEW(edo_joinset, set);
    CHECK_OK(edo_joinset_spawn(set, &task, is_migratable, NULL, NULL));
    CHECK_EQ(finish(task), true);

    int answer = 0;
    NEW(edo_chan, answers, sizeof answer, 1);
    task = start(serve_and_report, answers);
    CHECK_OK(edo_chan_recv(answers, &answer));
    CHECK_EQ(answer, true);
    CHECK_EQ(cancel(task), -ECANCELED);
    return tell_worker_and_stay(NULL);
}

PLAIN_TEST(a_runs_default_reaches_all_but_the_root_jobs_and_tasks_with_a_worker) {
    run_with(check_who_is_migratable, (edo_options){.workers = 2, .migratable = true});
}

PLAIN_TEST(a_task_with_a_worker_stays_there_whatever_the_runs_default) {
    run_with(spawn_on_each_worker, (edo_options){.workers = 3, .migratable = true});
}

static int check_nobody_is_migratable(void *arg) {
    return finish(start(is_migratable, NULL));
}

PLAIN_TEST(the_padding_in_an_older_programs_options_means_nothing) {
    edo_options options = {.workers = 2};
    size_t padding = offsetof(edo_options, stack_marks) + 1;
    memset((char *)&options + padding, 1, -padding % sizeof(uint64_t));
    run_with(check_nobody_is_migratable, options);
}

/* ---- Leaving a blocked worker ---- */

static struct {
    atomic_bool has_ended;
    edo_stream *ends[2];
} rescue;

static int block_until_rescue(void *arg) {
    if (arg) CHECK_EQ(edo_try_write(rescue.ends[1], "x", 1), 1);
    for (int i = 0; i < 5000 && !rescue.has_ended; i++) usleep(1000);
    return rescue.has_ended;
}

/* The blocker can start only once this task waits. */
static int wait_beside_a_blocker(void *reads) {
    edo_task *blocker =
        start_with(block_until_rescue, reads, (edo_spawn_options){.worker = EDO_THIS_WORKER});
    if (reads) CHECK_EQ(edo_read(rescue.ends[0], &(char){0}, 1), 1);
    for (int i = 0; i < 5 && !reads; i++) CHECK_OK(edo_sleep(EDO_MS(2)));
    rescue.has_ended = true;
    return finish(blocker);
}

TEST(a_migratable_task_leaves_a_blocked_worker_with_its_timer, .workers = 2) {
    CHECK(finish(start_as(MIGRANT, wait_beside_a_blocker, NULL)));
}

TEST(a_migratable_task_leaves_a_blocked_worker_with_its_read, .workers = 2) {
    CHECK_OK(edo_unix_pair(&rescue.ends[0], &rescue.ends[1]));
    CHECK(finish(start_as(MIGRANT, wait_beside_a_blocker, &rescue)));
    edo_stream_unref(rescue.ends[0]);
    edo_stream_unref(rescue.ends[1]);
}

/* ---- Pinning ---- */

enum { PINNED_WORKERS = 3 };

static cpu_set_t whole; /* of the thread that has started the run */

static cpu_set_t own_mask(void) {
    cpu_set_t mask;
    CHECK_OK(sched_getaffinity(0, sizeof mask, &mask));
    return mask;
}

static int has_whole_mask(void *arg) {
    cpu_set_t mask = own_mask();
    return CPU_EQUAL(&mask, &whole);
}

static int check_own_cpu(void *arg) {
    size_t cpu = 0;
    for (int skip = edo_worker_index() % CPU_COUNT(&whole); !CPU_ISSET(cpu, &whole) || skip-- > 0;)
        cpu++;
    CHECK_EQ(finish(start_as(JOB, has_whole_mask, NULL)), true);
    CHECK_EQ(edo_block_in_place(has_whole_mask, NULL), true);
    cpu_set_t mask = own_mask();
    CHECK_EQ(CPU_COUNT(&mask), 1);
    CHECK(CPU_ISSET(cpu, &mask));
    CHECK_EQ(sched_getcpu(), cpu);
    return 0;
}

static int check_each_workers_cpu(void *arg) {
    for (int i = 0; i < PINNED_WORKERS; i++)
        CHECK_OK(
            finish(start_with(check_own_cpu, NULL, (edo_spawn_options){.worker = EDO_WORKER(i)})));
    return 0;
}

static void check_pinning(edo_fn root) {
    cpu_set_t before = own_mask();
    if (SIMULATED) /* a node has a CPU for each worker */
        for (size_t cpu = 0; cpu < PINNED_WORKERS; cpu++) CPU_SET(cpu, &whole);
    else
        whole = before;
    run_with(root, (edo_options){.workers = PINNED_WORKERS, .pin_workers = true});
    cpu_set_t after = own_mask();
    CHECK(CPU_EQUAL(&before, &after));
}

PLAIN_TEST(pinned_workers_have_a_cpu_each_and_other_threads_have_all) {
    check_pinning(check_each_workers_cpu);
}

#ifndef SIM
PLAIN_TEST(workers_are_pinned_only_to_cpus_that_the_caller_may_use) {
    cpu_set_t mask = own_mask();
    for (size_t cpu = 0; CPU_COUNT(&mask) > 1; cpu++) CPU_CLR(cpu, &mask);
    CHECK_OK(sched_setaffinity(0, sizeof mask, &mask));
    check_pinning(check_each_workers_cpu);
}

static int count_pinned_threads(void) {
    int count = 0;
    DIR *threads = opendir("/proc/self/task");
    CHECK(threads);
    for (struct dirent *entry; (entry = readdir(threads));) {
        cpu_set_t mask;
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0 && sched_getaffinity(id, sizeof mask, &mask) == 0)
            count += !CPU_EQUAL(&mask, &whole);
    }
    CHECK_OK(closedir(threads));
    return count;
}

static int check_offspring(void *arg) {
    EDO_AUTO(edo_child) child = NULL;
    EDO_AUTO(edo_signals) signals = NULL;
    CHECK_OK(edo_child_spawn(&child, (const char *[]){"sleep", "60", NULL}, NULL));
    CHECK_OK(edo_signals_new(&signals, (int[]){SIGUSR1}, 1));
    CHECK_OK(edo_fs_chmod(".", 0700));
    cpu_set_t mask;
    CHECK_OK(sched_getaffinity(edo_child_pid(child), sizeof mask, &mask));
    int pinned = count_pinned_threads();
    CHECK_OK(edo_child_signal(child, SIGKILL));
    CHECK(CPU_EQUAL(&mask, &whole));
    CHECK_EQ(pinned, PINNED_WORKERS);
    CHECK_EQ(capture(has_whole_mask, NULL).status, true);
    return check_own_cpu(NULL);
}

PLAIN_TEST(children_forks_and_edos_threads_do_not_inherit_a_workers_cpu) {
    cpu_set_t mask = own_mask();
    if (CPU_COUNT(&mask) == 1) skip_test("it needs two CPUs");
    check_pinning(check_offspring);
}
#else
static int check_node(void *arg) {
    CHECK_EQ(edo_worker_count(), PINNED_WORKERS);
    CHECK_EQ(is_migratable(NULL), false);
    CHECK_EQ(finish(start(is_migratable, NULL)), true);
    CHECK_OK(check_each_workers_cpu(NULL));
    edo_notify_one(arg);
    CHECK_EQ(sleep_forever(NULL), -ECANCELED);
    return 0;
}

TEST(a_node_has_options_and_workers_of_its_own, .workers = 1) {
    for (size_t cpu = 0; cpu < PINNED_WORKERS; cpu++) CPU_SET(cpu, &whole);
    NEW(edo_notify, checked);
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){.name = "a",
                                                           .main = check_node,
                                                           .arg = checked,
                                                           .workers = PINNED_WORKERS,
                                                           .migratable = true,
                                                           .pin_workers = true}));
    CHECK_OK(edo_notify_wait(checked));
    edo_task *task = NULL;
    CHECK_OK(edo_sim_spawn_on(node, &task, is_migratable, NULL, NULL));
    CHECK_EQ(finish(task), true);
    CHECK_OK(check_nobody_is_migratable(NULL));
    edo_spawn_options options = {.worker = EDO_WORKER(PINNED_WORKERS - 1)};
    CHECK_OK(edo_sim_spawn_on(node, &task, tell_worker, NULL, &options));
    CHECK_EQ(finish(task), PINNED_WORKERS - 1);
    options.worker = EDO_WORKER(PINNED_WORKERS);
    CHECK_EQ(edo_sim_spawn_on(node, NULL, tell_worker, NULL, &options), -EINVAL);
    options.worker = EDO_THIS_WORKER;
    CHECK_EQ(edo_sim_spawn_on(node, NULL, tell_worker, NULL, &options), -EPERM);
}
#endif
