/* An ordinary program that checks what its process gives it. Its first argument says which part. It
 * runs on the kernel too. */
#include "jemalloc.h"
#include "part.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define EQUAL(a, b) ((a) && strcmp(a, b) == 0)

static volatile int set = 7;
static volatile char zeroed[1 << 20];

const char *part_name(void) {
    return "binary";
}

int subject_export(void) {
    return 42;
}

__attribute__((constructor)) static void construct(void) {
    part_order[strlen(part_order)] = 'b';
}

__attribute__((destructor)) static void destruct(void) {
    part_note("destructor;");
}

static void at_exit(void) {
    part_note("handler;");
}

/* The linker fixes the offsets of these. Their size is no multiple of their alignment. */
static void use_own_thread_locals(void) {
#ifdef __x86_64__
    static _Thread_local volatile int first = 5;
    static _Alignas(32) _Thread_local volatile char rest[50001];
    REQUIRE(first++ == 5 && !rest[0]++ && !rest[sizeof rest - 1]++);
    usleep(1000);
    REQUIRE(first == 6 && rest[0] == 1 && rest[sizeof rest - 1] == 1);
#endif
}

static void *use_thread_locals(void *arg) {
    part_use_thread_locals();
    use_own_thread_locals();
    usleep(1000);
    REQUIRE(part_local == 4 && &part_local != arg);
    return NULL;
}

static void be_new(void) {
    REQUIRE(set++ == 7 && !zeroed[0]++ && !zeroed[sizeof zeroed - 1]++ && atexit(at_exit) == 0);
    REQUIRE(EQUAL(&part_order[0], "lb") && EQUAL(part_ask(), "binary"));
    REQUIRE(part_counter++ == 6 && part_count() == 8 && part_counter == 8);
    part_use_thread_locals();
    use_own_thread_locals();
    int copy = dup(STDERR_FILENO);
    REQUIRE(copy >= 3 && copy < 100 && close(copy) == 0); /* haproxy refuses a high number */
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        REQUIRE(pthread_create(&threads[i], NULL, use_thread_locals, &part_local) == 0);
    for (int i = 0; i < 2; i++) REQUIRE(pthread_join(threads[i], NULL) == 0);
    REQUIRE(part_local == 4 && set == 8);
}

/* Gets "-a x -b rest", and A=1 and TZ=EST5. */
static void use_libcs_variables(int argc, char **argv, char **environment) {
    REQUIRE(optind == 1 && !optarg);
    optind = 2;
    REQUIRE(getopt(argc, argv, "a:b") == 'a' && EQUAL(optarg, "x") && optind == 4);
    usleep(1000);
    REQUIRE(getopt(argc, argv, "a:b") == 'b');
    REQUIRE(getopt(argc, argv, "a:b") == -1 && optind == 5);
    tzset();
    REQUIRE(timezone == 5L * 3600 && EQUAL(tzname[0], "EST"));
    REQUIRE(program_invocation_name == argv[0] && EQUAL(program_invocation_short_name, "subject"));

    REQUIRE(environ == environment && environ == argv + argc + 1 && !environ[2]);
    REQUIRE(environ[0] == strchr(argv[argc - 1], '\0') + 1 && EQUAL(getenv("A"), "1"));
    REQUIRE(setenv("B", "2", 1) == 0 && EQUAL(environ[2], "B=2"));
    static char text[] = "A=3", *own[] = {text, NULL};
    environ = own;
    usleep(1000);
    REQUIRE(EQUAL(getenv("A"), "3") && !getenv("B") && environ == own);

    char link[PATH_MAX] = "";
    struct stat status;
    REQUIRE(readlink("/proc/self/exe", link, sizeof link - 1) > 0 && *link == '/');
    REQUIRE(strcmp(basename(link), "subject") == 0 && stat("/proc/self/exe", &status) == 0);
    Dl_info found;
    REQUIRE(dladdr((void *)subject_export, &found) && EQUAL(found.dli_sname, "subject_export"));
    for (int i = 0; i < argc; i++) memset(argv[i], '#', strlen(argv[i])); /* as setproctitle does */
}

static sem_t opened;
static int (*plug_in_run)(void);

static void *run_once_opened(void *arg) {
    REQUIRE(sem_wait(&opened) == 0 && plug_in_run() == 42);
    return NULL;
}

static void open_plug_in(void) {
    pthread_t thread;
    REQUIRE(sem_init(&opened, 0, 0) == 0 && !pthread_create(&thread, NULL, run_once_opened, NULL));
    REQUIRE(!dlopen("libabsent.so", RTLD_NOW) && strstr(dlerror(), "libabsent.so") && !dlerror());
    REQUIRE(!dlopen("libplug_in.so", RTLD_NOW | RTLD_NOLOAD));
    void *handle = dlopen("libplug_in.so", RTLD_NOW);
    REQUIRE(handle && !dlsym(RTLD_DEFAULT, "plug_in_run") && dlerror());
    plug_in_run = (int (*)(void))dlsym(handle, "plug_in_run");
    REQUIRE(plug_in_run && plug_in_run() == 42 && *(int *)dlsym(handle, "plug_in_local") == 10);
    REQUIRE(sem_post(&opened) == 0 && pthread_join(thread, NULL) == 0);
    REQUIRE(dlopen("libplug_in.so", RTLD_NOW | RTLD_GLOBAL) == handle);
    REQUIRE(dlsym(RTLD_DEFAULT, "plug_in_run") == (void *)plug_in_run);
    const char *(*next)(void) = (const char *(*)(void))dlsym(RTLD_NEXT, "part_name");
    REQUIRE(next && EQUAL(next(), "library"));
}

static void *open_and_fail(void *arg) {
    void *handle = dlopen("libplug_in.so", RTLD_NOW);
    REQUIRE(handle && ((int (*)(void))dlsym(handle, "plug_in_run"))() == 42);
    REQUIRE(!dlsym(handle, arg));
    usleep(1000);
    const char *error = dlerror();
    REQUIRE(error && strstr(error, arg));
    return NULL;
}

static void open_in_two_threads(void) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, open_and_fail, (char[]){"no_first"}) == 0);
    open_and_fail((char[]){"no_second"});
    REQUIRE(pthread_join(thread, NULL) == 0);
}

static void throw_in_plug_in(void) {
    int (*run)(void) = (int (*)(void))dlsym(dlopen("libthrows.so", RTLD_NOW), "throw_and_catch");
    REQUIRE(run && run() == 1);
}

static void mix_allocators(void) {
    char *block = mallocx(1000, ALIGNED_TO_256 | ZEROED);
    REQUIRE(block && (uintptr_t)block % 256 == 0 && !block[999]);
    REQUIRE(malloc_usable_size(block) == 1000);
    free(block);
    block = rallocx(strdup("kept"), 77, ZEROED);
    REQUIRE(EQUAL(block, "kept") && !block[76] && sallocx(block, 0) == 77);
    sdallocx(block, 77, 0);
    REQUIRE(mallctl("epoch", NULL, NULL, NULL, 0) == ENOENT);
}

/* As for a coroutine's stack, or for variables that are constant once they are set. */
static void guard_pages(void) {
    enum { MOST = 64 << 10 };
    static char data[2 * MOST] = {1}, zeros[3 * MOST];
    size_t page = (size_t)getpagesize();
    char *replaced = zeros + MOST + -(uintptr_t)zeros % page;
    char *pages[] = {data + -(uintptr_t)data % page, zeros + -(uintptr_t)zeros % page,
                     memalign(page, 2 * page)};
    for (int i = 0; i < 3; i++) {
        memset(pages[i], 1, page);
        REQUIRE(mprotect(pages[i], page, PROT_NONE) == 0);
    }
    REQUIRE(!*replaced && mmap(replaced, page, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == replaced);
    *replaced = 1;
}

static ssize_t note_bytes(void *cookie, const char *bytes, size_t size) {
    REQUIRE(EQUAL((char *)cookie, "cookie"));
    part_note(strndup(bytes, size));
    return (ssize_t)size;
}

static void leave_streams_open(void) {
    cookie_io_functions_t functions = {.write = note_bytes};
    FILE *closed = fopencookie(strdup("cookie"), "w", functions);
    FILE *stream = fopencookie(strdup("cookie"), "w", functions);
    REQUIRE(fputs("closed;", closed) >= 0 && fclose(closed) == 0);
    REQUIRE(fputs("flushed;", stream) >= 0);
    usleep(1000);
    part_note("slept;");
    REQUIRE(fflush(NULL) == 0 && fputs("left;", stream) >= 0);
    REQUIRE(fputs("never read", fmemopen(malloc(100), 100, "w")) >= 0);
}

static void hold_memory(void) {
    enum { SIZE = 1 << 20 };
    static void *volatile held[2];
    held[0] = malloc(SIZE);
    held[1] = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FILE *file = fopen("held", "we");
    REQUIRE(file && fwrite((void *)held, sizeof held, 1, file) == 1 && fclose(file) == 0);
    pause();
}

static void *add_without_lock(void *total) {
    for (int i = 0; i < 20; i++) ++*(volatile int *)total;
    return NULL;
}

static int lose_update(void) {
    static int total;
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        REQUIRE(pthread_create(&threads[i], NULL, add_without_lock, &total) == 0);
    for (int i = 0; i < 2; i++) REQUIRE(pthread_join(threads[i], NULL) == 0);
    return total == 40 ? 0 : 3;
}

static void hide_crash(int number) {
    _Exit(0);
}

__attribute__((noinline)) static int crash_here(void) {
    static const int *volatile nowhere;
    REQUIRE(signal(SIGSEGV, hide_crash) != SIG_ERR);
    return *nowhere;
}

static void end_by_signal(int number) {
    _Exit(part_local);
}

int main(int argc, char **argv, char **environment) {
    REQUIRE(argc > 1);
    switch (*argv[1]) {
    case 'n': be_new(); return 0;
    case 'l': use_libcs_variables(argc, argv, environment); return 0;
    case 'p': open_plug_in(); return 0;
    case 'P': open_in_two_threads(); return 0;
    case 'g': guard_pages(); return 0;
    case 'o': leave_streams_open(); return 0;
    case 't': throw_in_plug_in(); return 0;
    case 'j': mix_allocators(); return 0;
    case 'h': hold_memory(); return 0;
    case 'u': return lose_update();
    case 'c': return crash_here();
    case 'C': return *(volatile int *)environ[0];
    case 'w': return fputs_unlocked("out\n", stdout) < 0 || fputs("error", stderr) < 0 ? 1 : 3;
    case 'v': usleep(1000); return part_version() * 10 + (environ[0] != NULL);
    default:
        be_new();
        REQUIRE(signal(SIGTERM, end_by_signal) != SIG_ERR);
        for (;;) pause();
    }
}
