/* libc's clocks and sleeps inside a run, and outside. */
#include "tests/support/fixtures.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static int64_t read_clock(clockid_t id) {
    struct timespec now = {0};
    CHECK_OK(clock_gettime(id, &now));
    return EDO_SEC(now.tv_sec) + now.tv_nsec;
}

TEST(every_clock_shows_virtual_time, .seeds = 1) {
    const edo_duration passed = EDO_SEC(3) + 456789012;
    CHECK_OK(edo_sleep(passed));
    const clockid_t monotonic[] = {CLOCK_MONOTONIC, CLOCK_MONOTONIC_COARSE, CLOCK_MONOTONIC_RAW,
                                   CLOCK_BOOTTIME, CLOCK_BOOTTIME_ALARM};
    const clockid_t wall[] = {CLOCK_REALTIME, CLOCK_REALTIME_COARSE, CLOCK_REALTIME_ALARM,
                              CLOCK_TAI};
    clockid_t cpu[] = {CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID, 0};
    CHECK_OK(pthread_getcpuclockid(pthread_self(), &cpu[2]));
    for (size_t i = 0; i < COUNT(monotonic); i++)
        CHECK_EQ(read_clock(monotonic[i]), EDO_SIM_BOOT + passed);
    for (size_t i = 0; i < COUNT(wall); i++) CHECK_EQ(read_clock(wall[i]), EDO_SIM_EPOCH + passed);
    for (size_t i = 0; i < COUNT(cpu); i++) CHECK_EQ(read_clock(cpu[i]), passed);

    struct timeval now;
    struct timezone zone = {1, 1};
    CHECK_OK(gettimeofday(&now, &zone));
    CHECK(now.tv_sec == 946684803 && now.tv_usec == 456789);
    CHECK(zone.tz_minuteswest == 0 && zone.tz_dsttime == 0);
    time_t seconds = 0;
    CHECK(time(&seconds) == 946684803 && seconds == 946684803);
    CHECK_EQ(clock(), 3456789);
    struct timespec exact;
    CHECK(timespec_get(&exact, TIME_UTC) == TIME_UTC && exact.tv_nsec == 456789012);
    CHECK(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &exact) == 0 && exact.tv_sec == 86403);
    CHECK(clock_getres(CLOCK_MONOTONIC_COARSE, &exact) == 0 && exact.tv_nsec == 1);
}

static int note_the_time(void *out) {
    *(int64_t *)out = read_clock(CLOCK_REALTIME);
    return 0;
}

static int64_t wall_clock_of(edo_node *node) {
    int64_t shown = 0;
    edo_task *task = NULL;
    CHECK_OK(edo_sim_spawn_on(node, &task, note_the_time, &shown, NULL));
    CHECK_OK(finish(task));
    return shown;
}

TEST(setting_the_wall_clock_moves_every_nodes_by_as_much, .seeds = 1) {
    const int64_t date = EDO_SEC(1798761600);
    edo_node *ahead = NULL, *later = NULL;
    CHECK_OK(edo_sim_node_start(&ahead, &(edo_node_options){"ahead", .main = sleep_forever}));
    CHECK_OK(edo_sim_inject(&(edo_fault){EDO_INJECT_CLOCK_STEP, .node = "ahead", .size = 7}));
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    CHECK_OK(edo_sim_set_wall_clock(0));
    CHECK_OK(edo_sim_set_wall_clock(date));
    CHECK_EQ(edo_sim_set_wall_clock(-1), -EINVAL);
    CHECK_OK(edo_sim_node_start(&later, &(edo_node_options){"later", .main = sleep_forever}));
    CHECK(edo_wall_clock() == date && edo_now() == EDO_SIM_BOOT + EDO_SEC(1));
    CHECK_EQ(wall_clock_of(ahead), date + 7);
    CHECK_EQ(wall_clock_of(later), date);
}

TEST(bad_arguments_get_libcs_errors, .seeds = 1) {
    CHECK(clock_gettime(99, &(struct timespec){0}) == -1 && errno == EINVAL);
    CHECK(nanosleep(&(struct timespec){.tv_nsec = EDO_SEC(1)}, NULL) == -1 && errno == EINVAL);
    CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_sec = -1}, NULL), EINVAL);
}

TEST(a_loop_on_libcs_clock_creeps_and_agrees_with_edo, .seeds = 1) {
    while (read_clock(CLOCK_MONOTONIC) < EDO_SIM_BOOT + EDO_MS(2)) {
    }
    CHECK_EQ(edo_now(), EDO_SIM_BOOT + EDO_MS(2));
    CHECK_EQ(read_clock(CLOCK_REALTIME), edo_wall_clock());
}

static int set_flag(void *flag) {
    *(atomic_bool *)flag = true;
    return 0;
}

TEST(sleeps_pass_virtual_time_and_ignore_abort_and_deadlines, .seeds = 2) {
    edo_abort(edo_task_current());
    EDO_TIMEOUT(1);
    CHECK_OK(sleep(1000));
    CHECK_OK(usleep(2000));
    CHECK_OK(nanosleep(&(struct timespec){.tv_nsec = 30}, NULL));
    CHECK_OK(clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = 4}, NULL));
    CHECK_EQ(edo_now() - EDO_SIM_BOOT, EDO_SEC(1000) + EDO_MS(2) + 34);
    CHECK_OK(
        clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &(struct timespec){946690000, 0}, NULL));
    CHECK_EQ(time(NULL), 946690000);
}

TEST(a_loop_of_sched_yield_lets_tasks_run_and_time_pass, .seeds = 2) {
    atomic_bool flag = false;
    edo_task *task = spawn(set_flag, &flag);
    while (!flag || edo_now() == EDO_SIM_BOOT) CHECK_OK(sched_yield());
    CHECK_OK(finish(task));
}

static int name_the_host(void *arg) {
    char name[8];
    CHECK(gethostname(name, 2) == -1 && errno == ENAMETOOLONG);
    CHECK_OK(gethostname(name, sizeof name));
    return strcmp(name, "alpha");
}

TEST(the_process_id_and_host_name_are_stable, .seeds = 2) {
    CHECK_EQ(getpid(), 4194306);
    edo_node *node = NULL;
    int result = -1;
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){"alpha", .main = name_the_host}));
    CHECK(edo_sim_node_wait(node, &result) == 0 && result == 0);
}

/* ---- Where the real libc answers ---- */

static bool is_real(time_t seconds) {
    return seconds > 1700000000;
}

static volatile time_t seen;

static void look_at_the_clock(int number) {
    seen = time(NULL);
}

TEST(a_signal_handler_sees_the_real_clock, .seeds = 1) {
    signal(SIGUSR1, look_at_the_clock);
    CHECK_OK(raise(SIGUSR1));
    CHECK(is_real(seen) && !is_real(time(NULL)));
    CHECK(signal(SIGUSR1, SIG_DFL) == look_at_the_clock);
}

static sem_t asked;

static void *look_when_asked(void *arg) {
    sem_wait(&asked);
    look_at_the_clock(0);
    return NULL;
}

static int ask_the_thread(void *arg) {
    sem_post(&asked);
    while (!seen) {
    }
    return is_real(time(NULL));
}

PLAIN_TEST(another_thread_and_the_time_after_a_run_see_the_real_clock) {
    pthread_t thread;
    CHECK(sem_init(&asked, 0, 0) == 0 && pthread_create(&thread, NULL, look_when_asked, NULL) == 0);
    CHECK_OK(edo_run(ask_the_thread, NULL, NULL));
    CHECK_OK(pthread_join(thread, NULL));
    CHECK(is_real(seen) && is_real(time(NULL)));
}
