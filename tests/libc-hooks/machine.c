/* What a node learns of its machine, and what it may set there. */
#include "tests/libc-hooks/on_node.h"

#include <edo/sim/libc.h>

#include <grp.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timeb.h>
#include <sys/times.h>
#include <sys/timex.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define CHECK_FAILS(call, error) (CHECK_EQ(call, -1), CHECK_EQ(errno, error))

static int check_names(void *id) {
    struct utsname names, raw;
    CHECK_OK(uname(&names));
    CHECK_OK(syscall(SYS_uname, &raw));
    CHECK_OK(strcmp(names.nodename, edo_sim_node_name(edo_sim_self())));
    CHECK_OK(memcmp(&names, &raw, sizeof raw));
    CHECK_OK(strcmp(names.release, "6.1.0"));
    CHECK_OK(strcmp(getlogin(), "root"));
    CHECK(!*(long *)id || *(long *)id == gethostid());
    *(long *)id = gethostid();
    return 0;
}

TEST(a_node_has_its_own_name_and_id, .seeds = 1) {
    long ids[2] = {0};
    boot_twice((edo_node_options){.name = "alpha", check_names, &ids[0]});
    boot_twice((edo_node_options){.name = "beta", check_names, &ids[1]});
    CHECK_NE(ids[0], ids[1]);
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* ftime */

static int check_clocks(void *arg) {
    struct sysinfo info;
    struct rusage usage;
    struct tms spent;
    struct timeval now;
    struct timeb coarse;
    struct timex ntp = {0};
    CHECK_OK(syscall(SYS_nanosleep, &(struct timespec){60, 0}, NULL));
    CHECK_OK(syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){40, 0}, NULL));
    CHECK_OK(sysinfo(&info));
    CHECK_EQ(info.uptime, (edo_now() + EDO_SEC(1) - 1) / EDO_SEC(1));
    CHECK_EQ(times(&spent), edo_now() / EDO_MS(10));
    CHECK_EQ(spent.tms_utime, 100 * 100);
    CHECK_EQ(clock(), 100 * CLOCKS_PER_SEC);
    CHECK_OK(syscall(SYS_getrusage, RUSAGE_SELF, &usage));
    CHECK_EQ(usage.ru_utime.tv_sec, 100);
    CHECK_EQ(usage.ru_minflt, 0);
    CHECK_OK(syscall(SYS_gettimeofday, &now, NULL));
    CHECK_EQ(now.tv_sec, edo_wall_clock() / EDO_SEC(1));
    CHECK_OK(ftime(&coarse));
    CHECK_EQ(coarse.time * 1000 + coarse.millitm, edo_wall_clock() / EDO_MS(1));
    CHECK_EQ(adjtimex(&ntp), TIME_OK);
    CHECK_EQ(ntp.time.tv_sec, now.tv_sec);
    return 0;
}

TEST(uptime_follows_the_nodes_clock_and_cpu_time_starts_with_each_boot, .seeds = 2) {
    CHECK_OK(edo_sleep(EDO_MS(1500)));
    boot_twice((edo_node_options){.name = "server", check_clocks});
}

static int check_size(void *arg) {
    struct sysinfo info;
    double load[4] = {1, 1, 1, 1};
    CHECK_EQ(sysconf(_SC_NPROCESSORS_ONLN), 70);
    CHECK_EQ(get_nprocs(), 70);
    CHECK_EQ(get_nprocs_conf(), 70);
    CHECK_OK(sysinfo(&info));
    CHECK_EQ(info.totalram * info.mem_unit, 64 << 20);
    CHECK_EQ(get_phys_pages() * sysconf(_SC_PAGESIZE), 64 << 20);
    CHECK_EQ(get_avphys_pages() * sysconf(_SC_PAGESIZE), info.freeram);
    CHECK_EQ(getloadavg(load, 4), 3);
    CHECK(load[2] == 0 && load[3] == 1);

    unsigned long mask[4] = {1, 1, 1, 1};
    CHECK_FAILS(syscall(SYS_sched_getaffinity, 0, sizeof *mask, mask), EINVAL);
    CHECK_EQ(syscall(SYS_sched_getaffinity, 0, sizeof mask, mask), 2 * sizeof *mask);
    CHECK(mask[0] == ~0UL && mask[1] == 63 && mask[2] == 1);
    return 0;
}

TEST(a_machine_is_as_large_as_the_nodes_workers_and_budget, .seeds = 1) {
    boot_twice(
        (edo_node_options){.name = "server", check_size, .workers = 70, .memory_budget = 64 << 20});
}

static cpu_set_t only(size_t cpu) {
    cpu_set_t set = {0};
    CPU_SET(cpu, &set);
    return set;
}

static int cpus_of(pthread_t thread) {
    cpu_set_t set;
    CHECK_OK(pthread_getaffinity_np(thread, sizeof set, &set));
    return CPU_COUNT(&set);
}

static void *report_cpu(void *cpu) {
    *(int *)cpu = sched_getcpu();
    CHECK_EQ(cpus_of(pthread_self()), 1);
    CHECK_EQ(getpriority(PRIO_PROCESS, (id_t)gettid()), 5);
    return NULL;
}

static int cpu_of_new_thread(const pthread_attr_t *how) {
    pthread_t thread;
    int cpu = -1;
    CHECK_OK(pthread_create(&thread, how, report_cpu, &cpu));
    CHECK_OK(pthread_join(thread, NULL));
    return cpu;
}

static int check_own_worker(void *arg) {
    bool is_first = gettid() == getpid();
    CHECK_EQ(cpus_of(pthread_self()), is_first ? 1 : 5);
    CHECK_EQ(sched_getcpu(), is_first ? 3 : (gettid() - getpid()) % 8);
    return 0;
}

static int pin_and_rename(void *arg) {
    cpu_set_t set = only(5);
    char name[16];
    CHECK_EQ(cpus_of(pthread_self()), 5);
    CHECK_FAILS(sched_setaffinity(0, sizeof set, &set), EINVAL);
    CHECK_FAILS(sched_getaffinity(1, sizeof set, &set), ESRCH);
    CPU_SET(3, &set);
    CHECK_OK(sched_setaffinity(getpid(), sizeof set, &set));
    CHECK_EQ(sched_getcpu(), 3);
    for (int i = 0; i < 4; i++) finish(spawn(check_own_worker, NULL));

    CHECK_EQ(nice(5), 5);
    CHECK_EQ(syscall(SYS_getpriority, PRIO_PROCESS, 0), 15);
    CHECK_EQ(sched_getscheduler(0), SCHED_OTHER);
    CHECK_FAILS(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){0}), EINVAL);
    CHECK_OK(pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0}));
    CHECK_EQ(sched_getscheduler(0), SCHED_BATCH);

    pthread_attr_t how;
    pthread_attr_init(&how);
    CHECK_EQ(cpu_of_new_thread(&how), 3);
    set = only(1);
    CHECK_OK(pthread_attr_setaffinity_np(&how, sizeof set, &set));
    CHECK_EQ(cpu_of_new_thread(&how), 1);
    pthread_attr_destroy(&how);

    CHECK_OK(pthread_getname_np(pthread_self(), name, sizeof name));
    CHECK_OK(strcmp(name, "server"));
    CHECK_OK(prctl(PR_SET_NAME, "longer than sixteen bytes"));
    CHECK_OK(prctl(PR_GET_NAME, name));
    CHECK_OK(strcmp(name, "longer than six"));
    CHECK_EQ(prctl(PR_GET_DUMPABLE), 1);
    CHECK_OK(prctl(PR_SET_DUMPABLE, 0L));
    CHECK_EQ(prctl(PR_GET_DUMPABLE), 0);

    CHECK_EQ(getpgrp(), getppid());
    CHECK_EQ(setsid(), getpid());
    CHECK_EQ(getsid(0), getpid());
    CHECK_FAILS(setsid(), EPERM);
    return 0;
}

struct of_host {
    cpu_set_t affinity;
    long nice, policy, session, dumpable;
    char name[16];
};

static struct of_host ask_host(void) {
    EDO_ON_HOST();
    struct of_host host = {.nice = getpriority(PRIO_PROCESS, 0),
                           sched_getscheduler(0),
                           getsid(0),
                           prctl(PR_GET_DUMPABLE)};
    CHECK_OK(sched_getaffinity(0, sizeof host.affinity, &host.affinity));
    CHECK_OK(prctl(PR_GET_NAME, host.name));
    return host;
}

TEST(settings_belong_to_a_thread_of_one_boot_and_leave_the_host_alone, .seeds = 4,
     .threads = true) {
    struct of_host before = ask_host();
    boot_twice((edo_node_options){.name = "server", pin_and_rename, .workers = 5});
    struct of_host after = ask_host();
    CHECK_OK(memcmp(&before, &after, sizeof after));
}

static volatile sig_atomic_t signalled;

static void note_signal(int number) {
    signalled = number;
}

static int look_for_others(void *arg) {
    int ends[2];
    CHECK_FAILS(kill(1, 0), ESRCH);
    CHECK_FAILS(waitpid(-1, NULL, 0), ECHILD);
    CHECK_OK(getgroups(0, NULL));
    CHECK_OK(pipe(ends));
    CHECK_FAILS(tcgetattr(ends[0], &(struct termios){0}), ENOTTY);
    signalled = 0;
    signal(SIGWINCH, note_signal);
    CHECK_OK(kill(0, SIGWINCH));
    return signalled != SIGWINCH;
}

TEST(a_node_has_one_process_and_no_terminal, .seeds = 1) {
    boot_twice((edo_node_options){.name = "server", look_for_others});
}

/* No header has it before glibc 2.39. */
int pidfd_spawnp(int *out, const char *file, const void *actions, const void *how,
                 char *const *argv, char *const *variables);

/* Were one to reach the kernel, its arguments would make it fail there. */
static int reach_out(void *way) {
    switch (*(const int *)way) {
    case 0: return clock_settime(CLOCK_MONOTONIC, &(struct timespec){0, -1});
    case 1: return sethostname((char[100]){0}, 100);
    case 2: return kill(INT_MAX, SIGWINCH);
    case 3: return prctl(-1);
    case 4: return (int)syscall(SYS_bpf, -1, NULL, 0);
    case 5: return unshare(-1);
    default: return pidfd_spawnp(&(int){0}, "", NULL, NULL, (char *[]){NULL}, environ);
    }
}

PLAIN_TEST(what_would_change_the_host_is_refused_by_name) {
    const char *const names[] = {"clock_settime", "sethostname", "another process", "prctl",
                                 "syscall(",      "unshare",     "pidfd_spawnp"};
    for (int way = 0; way < (int)COUNT(names); way++)
        expect_failure(reach_out, &way, (edo_sim_options){0}, EDO_SIM_ESCAPE, names[way]);
}

TEST(an_optional_system_call_is_absent, .seeds = 1) {
    CHECK_FAILS(syscall(SYS_get_mempolicy, &(int){0}, NULL, 0, NULL, 0), ENOSYS);
    CHECK_FAILS(syscall(SYS_sched_getattr, 0, (char[64]){0}, 64, 0), ENOSYS);
}
