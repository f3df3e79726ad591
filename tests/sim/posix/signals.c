/* Masks, pending signals and interrupted calls, on the kernel and in the simulator. */
#include "tests/sim/posix/daemon.h"

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>

enum { LONG = 1000 }; /* seconds that no wait here lasts */

static atomic_int handled, handled_on;
static void (*_Atomic at_third)(void);

static void count(int number) {
    int saved_errno = errno;
    handled_on = gettid();
    if (++handled == 3 && at_third) at_third();
    errno = saved_errno;
}

static void count_each(int number, int flags) {
    struct sigaction action = {.sa_handler = count, .sa_flags = flags};
    CHECK_OK(sigaction(number, &action, NULL));
}

static bool is_pending(int number) {
    sigset_t set;
    CHECK_OK(sigpending(&set));
    return sigismember(&set, number);
}

static bool is_blocked(int number) {
    sigset_t set;
    CHECK_OK(sigprocmask(SIG_BLOCK, NULL, &set));
    return sigismember(&set, number);
}

/* ---- EINTR. The signal repeats, so one comes during the call however late that begins. ---- */

static void pester(int flags) {
    static const struct itimerval often = {{0, 2000}, {0, 2000}};
    count_each(SIGALRM, flags);
    CHECK_OK(setitimer(ITIMER_REAL, &often, NULL));
}

static int lock_part(int command) {
    return fcntl(open("locked", O_RDWR), command, &(struct flock){.l_type = F_WRLCK});
}

AS_PROCESS(a_handler_without_sa_restart_interrupts_a_call_that_waits) {
    static char large[1 << 20];
    struct sockaddr_in address;
    int ends[2], pair[2];
    sem_t semaphore;
    CHECK_OK(pipe(ends) || socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) || sem_init(&semaphore, 0, 0));
    CHECK_OK(flock(creat("locked", 0600), LOCK_EX) || lock_part(F_OFD_SETLK));
    pester(0);
    CHECK_FAILS(read(ends[0], large, 1), EINTR);
    CHECK_GE(handled, 1);
    FILE *stream = fdopen(dup(ends[0]), "r");
    CHECK(!fgets(large, 2, stream) && errno == EINTR && ferror(stream) && fclose(stream) == 0);
    CHECK_EQ(write(ends[1], large, sizeof large), 65536); /* what has moved is not lost */
    CHECK_FAILS(write(ends[1], large, 1), EINTR);
    CHECK_FAILS(recv(pair[0], large, 1, 0), EINTR);
    while (send(pair[0], large, 1000, MSG_DONTWAIT) > 0) {
    }
    CHECK_FAILS(send(pair[0], large, 1000, 0), EINTR);
    CHECK_FAILS(accept(listening(&address), NULL, NULL), EINTR);
    CHECK_FAILS(read(eventfd(0, 0), large, 8), EINTR);
    CHECK_FAILS(sem_wait(&semaphore), EINTR);
    CHECK_FAILS(syscall(SYS_futex, &(int){0}, FUTEX_WAIT, 0, NULL), EINTR);
    CHECK_FAILS(flock(open("locked", O_RDWR), LOCK_EX), EINTR);
    CHECK_FAILS(lock_part(F_OFD_SETLKW), EINTR);
}

AS_PROCESS(some_calls_are_never_restarted) {
    struct timespec span = {LONG, 0}, left = {0}, deadline = {time(NULL) + LONG, 0};
    struct timeval timeout = {LONG, 0};
    sigset_t other = change_mask(SIG_BLOCK, SIGUSR1, SIGUSR1);
    int pair[2];
    sem_t semaphore;
    fd_set readable;
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) || sem_init(&semaphore, 0, 0));
    CHECK_OK(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout));
    pester(SA_RESTART);
    CHECK_FAILS(nanosleep(&span, &left), EINTR);
    CHECK(left.tv_sec > LONG / 2 && left.tv_sec <= LONG);
    CHECK(!SIMULATED || (left.tv_sec == LONG - 1 && left.tv_nsec == 998000000));
    CHECK_EQ(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &deadline, NULL), EINTR);
    CHECK_GE(sleep(LONG), LONG / 2);
    CHECK_FAILS(usleep(LONG * 1000000), EINTR);
    CHECK_FAILS(poll(&(struct pollfd){pair[0], POLLIN, 0}, 1, -1), EINTR);
    FD_ZERO(&readable);
    FD_SET(pair[0], &readable);
    CHECK_FAILS(select(pair[0] + 1, &readable, NULL, NULL, &timeout), EINTR);
    CHECK(FD_ISSET(pair[0], &readable) && timeout.tv_sec > LONG / 2 && timeout.tv_sec < LONG);
    CHECK_FAILS(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1), EINTR);
    CHECK_FAILS(read(pair[0], &(char){0}, 1), EINTR);
    CHECK_FAILS(sem_timedwait(&semaphore, &deadline), EINTR);
    CHECK_FAILS(sigwaitinfo(&other, NULL), EINTR);
    CHECK_FAILS(pause(), EINTR);
}

static int through[2];
static sem_t posted;

static void write_a_byte(void) {
    CHECK_EQ(write(through[1], "x", 1), 1);
}

static void close_the_reader(void) {
    close(through[0]);
}

static void post(void) {
    sem_post(&posted);
}

static void do_at_third(void (*action)(void)) {
    change_mask(SIG_BLOCK, SIGALRM, SIGALRM);
    at_third = action;
    handled = 0;
    change_mask(SIG_UNBLOCK, SIGALRM, SIGALRM);
}

AS_PROCESS(sa_restart_makes_the_call_again_from_its_start) {
    CHECK_OK(pipe(through) || sem_init(&posted, 0, 0));
    pester(SA_RESTART);
    do_at_third(write_a_byte);
    CHECK_EQ(read(through[0], &(char){0}, 1), 1);
    do_at_third(post);
    CHECK_OK(sem_wait(&posted));
    do_at_third(close_the_reader);
    CHECK_FAILS(read(through[0], &(char){0}, 1), EBADF);
}

static sigjmp_buf back;

static void jump_back(int number) {
    siglongjmp(back, 1);
}

AS_PROCESS(a_handler_may_jump_out_of_a_call_more_than_once) {
    CHECK(pipe(through) == 0 && signal(SIGALRM, jump_back) != SIG_ERR);
    for (handled = 0; handled < 2; handled++) {
        if (sigsetjmp(back, true) != 0) continue;
        ualarm(1000, 0);
        CHECK(read(through[0], &(char){0}, 1) > 1);
    }
    CHECK(!is_blocked(SIGALRM) && signal(SIGPIPE, SIG_IGN) != SIG_ERR && close(through[0]) == 0);
    CHECK_FAILS(write(through[1], "x", 1), EPIPE); /* the calls hold the reader no longer */
}

/* ---- Masks ---- */

AS_PROCESS(a_blocked_signal_stays_pending_and_counts_once) {
    count_each(SIGUSR1, 0);
    count_each(SIGRTMIN, 0);
    change_mask(SIG_BLOCK, SIGUSR1, SIGRTMIN);
    for (int i = 0; i < 3; i++) CHECK_OK(kill(getpid(), SIGUSR1) || kill(getpid(), SIGRTMIN));
    CHECK(usleep(1000) == 0 && handled == 0 && is_pending(SIGUSR1) && !is_pending(SIGUSR2));
    change_mask(SIG_UNBLOCK, SIGUSR1, SIGUSR1);
    CHECK(handled == 1 && !is_pending(SIGUSR1));
    change_mask(SIG_UNBLOCK, SIGRTMIN, SIGRTMIN); /* those are queued */
    CHECK_EQ(handled, 4);

    change_mask(SIG_BLOCK, SIGTERM, SIGKILL);
    CHECK(raise(SIGTERM) == 0 && is_pending(SIGTERM) && !is_blocked(SIGKILL));
    CHECK(signal(SIGTERM, SIG_IGN) == SIG_DFL && !is_pending(SIGTERM));

    sigset_t broken_pipe = change_mask(SIG_BLOCK, SIGPIPE, SIGPIPE);
    CHECK_OK(pipe(through) || close(through[0]));
    CHECK_FAILS(write(through[1], "x", 1), EPIPE);
    CHECK_EQ(sigtimedwait(&broken_pipe, NULL, &(struct timespec){0}), SIGPIPE);
    change_mask(SIG_UNBLOCK, SIGPIPE, SIGPIPE);
}

static void raise_again(int number, siginfo_t *info, void *context) {
    CHECK(info->si_code == SI_TKILL && info->si_pid == getpid());
    CHECK(is_blocked(SIGUSR1) && is_blocked(SIGUSR2));
    if (++handled > 1) return;
    CHECK(raise(SIGUSR1) == 0 && handled == 1 && is_pending(SIGUSR1));
}

AS_PROCESS(a_handler_runs_under_its_mask) {
    struct sigaction action = {.sa_sigaction = raise_again, set_of(SIGUSR2, SIGUSR2), SA_SIGINFO};
    CHECK_OK(sigaction(SIGUSR1, &action, NULL) || raise(SIGUSR1));
    CHECK(handled == 2 && !is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
}

AS_PROCESS(a_wait_with_a_mask_takes_the_signal_that_was_pending) {
    sigset_t open = set_of(SIGUSR2, SIGUSR2);
    int ready = eventfd(1, 0);
    count_each(SIGUSR1, SA_RESTART);
    change_mask(SIG_BLOCK, SIGUSR1, SIGUSR1);
    unsigned long context = 0, sized_mask[] = {(uintptr_t)&open, sizeof(uint64_t)}, event[4];
    CHECK_OK(syscall(SYS_io_setup, 1, &context));
    for (int way = 0; way < 5; way++) {
        CHECK_OK(kill(getpid(), SIGUSR1));
        CHECK_EQ(ppoll(&(struct pollfd){ready, POLLIN, 0}, 1, NULL, &open),
                 1); /* that comes first */
        CHECK_EQ(handled, way);
        if (way == 0) CHECK_FAILS(ppoll(NULL, 0, &(struct timespec){0}, &open), EINTR);
        if (way == 1) CHECK_FAILS(pselect(0, NULL, NULL, NULL, NULL, &open), EINTR);
        if (way == 2) CHECK_FAILS(sigsuspend(&open), EINTR);
        if (way == 3)
            CHECK_FAILS(epoll_pwait(epoll_create1(0), &(struct epoll_event){0}, 1, -1, &open),
                        EINTR);
        if (way == 4)
            CHECK_FAILS(syscall(SYS_io_pgetevents, context, 1L, 1L, event, NULL, sized_mask),
                        EINTR);
        CHECK(handled == way + 1 && is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
    }
    sigset_t closed = set_of(SIGALRM, SIGUSR1);
    pester(0);
    CHECK_OK(ppoll(NULL, 0, &(struct timespec){0, 5000000}, &closed));
    CHECK_GE(handled, 5);
}

/* ---- Threads ---- */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static atomic_int other_id;
static atomic_bool may_end;

static void *read_then_wait(void *arg) {
    other_id = gettid();
    CHECK_FAILS(read(through[0], &(char){0}, 1), EINTR);
    CHECK_OK(pthread_mutex_lock(&mutex) || sem_post(&posted));
    while (!may_end) CHECK_OK(pthread_cond_wait(&condition, &mutex));
    CHECK_OK(pthread_mutex_unlock(&mutex));
    return NULL;
}

static void await_handled(int times) {
    while (handled < times) usleep(1000);
}

AS_PROCESS(a_signal_goes_to_the_main_thread_unless_that_blocks_it) {
    pthread_t thread;
    count_each(SIGUSR1, 0);
    CHECK_OK(pipe(through) || sem_init(&posted, 0, 0));
    CHECK_OK(pthread_create(&thread, NULL, read_then_wait, NULL));
    do usleep(1000);
    while (!other_id);
    CHECK(kill(getpid(), SIGUSR1) == 0 && handled == 1 && handled_on == gettid());
    change_mask(SIG_BLOCK, SIGUSR1, SIGUSR1);
    for (int times = 2; sem_trywait(&posted) != 0; times++) {
        CHECK_OK(kill(getpid(), SIGUSR1));
        await_handled(times);
        CHECK_OK(usleep(1000));
        CHECK_EQ(handled_on, other_id);
    }
    CHECK_OK(usleep(1000));
    handled_on = handled = 0;
    CHECK_OK(pthread_kill(thread, SIGUSR1));
    await_handled(1);
    CHECK_EQ(handled_on, other_id);
    CHECK_OK(pthread_mutex_lock(&mutex));
    may_end = true;
    CHECK_OK(pthread_cond_signal(&condition) || pthread_mutex_unlock(&mutex));
    CHECK_OK(pthread_join(thread, NULL));
}

static void *take_two(void *set) {
    int number = 0;
    CHECK(sigwait(set, &number) == 0 && number == SIGTERM && sem_post(&posted) == 0);
    siginfo_t info;
    CHECK_EQ(sigtimedwait(set, &info, &(struct timespec){LONG, 0}), SIGHUP);
    CHECK(info.si_code == SI_QUEUE && info.si_int == 7 && info.si_pid == getpid());
    return NULL;
}

AS_PROCESS(one_thread_waits_for_the_signals_that_all_block) {
    pthread_t thread;
    sigset_t set = change_mask(SIG_BLOCK, SIGTERM, SIGHUP);
    CHECK_FAILS(sigtimedwait(&set, NULL, &(struct timespec){0, 1000000}), EAGAIN);
    CHECK_FAILS(sigtimedwait(&set, NULL, &(struct timespec){0, -1}), EINVAL);
    CHECK_OK(sem_init(&posted, 0, 0) || pthread_create(&thread, NULL, take_two, &set));
    CHECK_OK(kill(getpid(), SIGTERM) || sem_wait(&posted));
    CHECK_OK(sigqueue(getpid(), SIGHUP, (union sigval){7}) || pthread_join(thread, NULL));
}

static void *leave_pending(void *arg) {
    for (int i = 0; i < 300; i++) CHECK_OK(-pthread_kill(pthread_self(), SIGRTMIN));
    return NULL;
}

AS_PROCESS(a_threads_pending_signals_end_with_it) {
    change_mask(SIG_BLOCK, SIGRTMIN, SIGRTMIN);
    for (int i = 0; i < 4; i++) {
        pthread_t thread;
        CHECK_EQ(pthread_create(&thread, NULL, leave_pending, NULL), 0);
        CHECK_EQ(pthread_join(thread, NULL), 0);
    }
    CHECK(!is_pending(SIGRTMIN));
}

/* ---- signalfd ---- */

AS_PROCESS(pending_signals_are_read_from_a_descriptor) {
    struct signalfd_siginfo records[3];
    sigset_t set = change_mask(SIG_BLOCK, SIGTERM, SIGHUP);
    int descriptor = signalfd(-1, &set, SFD_NONBLOCK), watcher = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    CHECK_OK(epoll_ctl(watcher, EPOLL_CTL_ADD, descriptor, &event) || events_now(descriptor));
    CHECK_FAILS(read(descriptor, records, sizeof records), EAGAIN);
    CHECK_OK(kill(getpid(), SIGTERM) || sigqueue(getpid(), SIGHUP, (union sigval){7}));
    CHECK_EQ(epoll_wait(watcher, &event, 1, -1), 1);
    CHECK_FAILS(read(descriptor, records, sizeof *records - 1), EINVAL);
    CHECK_EQ(read(descriptor, records, sizeof records), 2 * sizeof *records);
    CHECK(records[0].ssi_signo == SIGHUP && records[0].ssi_int == 7);
    CHECK(records[1].ssi_signo == SIGTERM && records[1].ssi_code == SI_USER);
    CHECK(records[1].ssi_pid == (uint32_t)getpid() && !is_pending(SIGTERM));

    set = change_mask(SIG_BLOCK, SIGALRM, SIGALRM);
    CHECK_FAILS(signalfd(watcher, &set, 0), EINVAL);
    CHECK(signalfd(descriptor, &set, 0) == descriptor && fcntl(descriptor, F_SETFL, 0) == 0);
    CHECK_OK(raise(SIGTERM) || ualarm(1000, 0));
    CHECK_EQ(read(descriptor, records, sizeof records), sizeof *records);
    CHECK(records->ssi_signo == SIGALRM && records->ssi_code == SI_KERNEL && is_pending(SIGTERM));
}
