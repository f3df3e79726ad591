"""What a user of edo would write, besides examples/starter."""

SECURE_SERVICE = """
#include <edo/edo.h>
#include <edo/tls.h>
#ifdef SIM
#include <edo/sim.h>
#endif
#include <stdio.h>
#include <stdlib.h>
static edo_tls_server *server;
static int serve(void *socket) {
    EDO_AUTO(edo_stream) stream = NULL;
    return edo_tls_accept(&stream, socket, server, NULL);
}
static int root(void *date) {
#ifdef SIM
    if (date) edo_sim_set_wall_clock(EDO_SEC(atoll(date)));
#endif
    edo_stream *near, *far, *stream;
    edo_tls_client *client;
    edo_tls_reason reason = {"agreed"};
    edo_tls_identity identity = {{.text = getenv("PEM")}};
    if (edo_tls_server_new(&server, &(edo_tls_server_options){&identity, 1}, &reason) == 0 &&
        edo_tls_client_new(&client, &(edo_tls_client_options){identity.certificate},
                           &reason) == 0 &&
        edo_unix_pair(&near, &far) == 0 && edo_spawn(NULL, serve, far, NULL) == 0)
        edo_tls_connect(&stream, near, client, "a.test", &reason);
    return puts(reason.text) < 0;
}
int main(int argc, char **argv) { return edo_run(root, argv[1], NULL) != 0; }
"""

THROWING_SERVICE = """
#include <edo/edo.h>
#include <cstdio>
static int rethrow_later(void *) {
    try {
        throw edo_task_id(edo_task_current());
    } catch (...) {
        edo_sleep(EDO_MS(edo_task_id(edo_task_current())));
        try { throw; } catch (uint64_t id) { return id != edo_task_id(edo_task_current()); }
    }
}
static int root(void *) {
    EDO_AUTO(edo_task) task = nullptr;
    int theirs = 1;
    if (edo_spawn(&task, rethrow_later, nullptr, nullptr) || rethrow_later(nullptr)) return 1;
    return edo_join(task, &theirs) || theirs || std::puts("each its own") < 0;
}
int main() {
    delete new int;
    edo_options options{};
    options.workers = 1;
    return edo_run(root, nullptr, &options);
}
"""

# With an argument, each of these two has a race.
RACY_TEST = """
#define _GNU_SOURCE
#include <edo/sim.h>
#include <string.h>
char name[40];
static edo_mutex *lock;
static int rename_it(void *skips_lock) {
    if (!skips_lock && edo_mutex_lock(lock) < 0) return 1;
    memcpy(name, "a name that is rather long", 21);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (!skips_lock) edo_mutex_unlock(lock);
    return 0;
}
static int root(void *skips_lock) {
    edo_task *other = NULL;
    return edo_mutex_new(&lock) || edo_spawn(&other, rename_it, skips_lock, NULL) ||
           rename_it(skips_lock) || edo_join(other, NULL);
}
static const edo_sim_options options = {.seeds = 100};
int main(int argc, char **argv) { return edo_sim_run(root, argv[1], &options, NULL); }
"""

RACY_CXX_TEST = """
#include <edo/sim.h>
#include <memory>
struct Shape {
    virtual ~Shape() {}
    virtual int sides() const { return count; }
    int count = 3;
};
static int look(void *shape) { return static_cast<Shape *>(shape)->sides() != 3; }
static int share(void *arg) {
    static const Shape *const usual = new Shape;
    std::unique_ptr<std::shared_ptr<Shape>> shape(static_cast<std::shared_ptr<Shape> *>(arg));
    try {
        throw (*shape)->sides();
    } catch (int sides) {
        return sides != usual->sides();
    }
}
static int root(void *skips_join) {
    auto shared = std::make_shared<Shape>();
    for (int i = 0; i < 3; i++) edo_spawn(nullptr, share, new auto(shared), nullptr);
    shared.reset();
    Shape *shape = new Shape;
    EDO_AUTO(edo_task) task = nullptr;
    edo_spawn(&task, look, shape, nullptr);
    if (skips_join) edo_sleep(EDO_SEC(1)); else edo_join(task, nullptr);
    delete shape;
    return 0;
}
int main(int, char **argv) {
    edo_sim_options options = {};
    options.seeds = 100;
    return edo_sim_run(root, argv[1], &options, nullptr);
}
"""

CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.16)
project(user C CXX)
find_package(edo 1 QUIET)
if(edo_FOUND)
  message(FATAL_ERROR "edo passed for a later version")
endif()
find_package(edo 0.1 REQUIRED)
find_package(edo REQUIRED)
function(program name library)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ${library})
endfunction()
program(service edo::edo service.c main.c)
program(service-test edo::sim service.c test.c)
program(secure edo::tls secure.c)
program(secure-sim edo::tls-sim secure.c)
program(service-race edo::sim-race service.c test.c)
program(secure-race "edo::tls-sim;edo::sim-race" secure.c)
program(racy edo::sim-race racy.c)
program(racy-cxx edo::sim-race racy.cpp)
program(throwing edo::edo throwing.cpp)
program(throwing-sim edo::sim throwing.cpp)
"""

MESON_BUILD = """
project('user', 'c', default_options: ['c_std=c11', 'werror=true'])
executable('service', 'service.c', 'main.c', dependencies: dependency('edo', static: true))
executable('service-test', 'service.c', 'test.c', dependencies: dependency('edo-sim'))
executable('secure', 'secure.c', dependencies: dependency('edo-tls', static: true))
executable('secure-sim', 'secure.c', dependencies: dependency('edo-tls-sim'))
race = dependency('edo-sim-race')
executable('service-race', 'service.c', 'test.c', dependencies: race)
executable('secure-race', 'secure.c', dependencies: [race, dependency('edo-tls-sim')])
executable('racy', 'racy.c', dependencies: race)
"""

GIT_WRAP = """
[wrap-git]
url = {url}
revision = HEAD

[provide]
dependency_names = edo, edo-sim, edo-sim-race, edo-tls, edo-tls-sim
"""

# As RocksDB does, it asks libc about a block from operator new.
CXX_LIBRARY = """
#include <dlfcn.h>
#include <malloc.h>
#include <cstdio>
#include <new>
extern "C" int use_new() {
    Dl_info found;
    dladdr(reinterpret_cast<void *>(static_cast<void *(*)(size_t)>(operator new[])), &found);
    std::printf("new is in %s\\n", found.dli_fname);
    return malloc_usable_size(new char[100]) - 100 > 32;
}
"""

CXX_LIBRARYS_USER = """
#include <dlfcn.h>
#include <edo/edo.h>
int use_new(void);
static int root(void *arg) { return arg != NULL; }
int main(void) {
#ifdef LATE
    int (*use_new)(void) = (int (*)(void))dlsym(dlopen("libcxx.so", RTLD_NOW), "use_new");
#endif
    return edo_run(root, NULL, NULL) || use_new();
}
"""

# Outside a run, libc's functions that have several versions. An old one crashes here.
VERSIONED_CALLS = """
#define _GNU_SOURCE
#include <assert.h>
#include <edo/sim.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <stdio.h>
static int crash_here(void *arg) { return *(volatile int *)arg; }
int main(void) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    struct timespec past = {1, 0};
    pthread_mutex_lock(&mutex);
    assert(pthread_cond_clockwait(&condition, &mutex, CLOCK_MONOTONIC, &past) == ETIMEDOUT);
    assert(pthread_cond_timedwait(&condition, &mutex, &past) == ETIMEDOUT);
    assert(pthread_cond_signal(&condition) == 0 && pthread_cond_broadcast(&condition) == 0);
    printf("glibc %s\\n", gnu_get_libc_version());
    return edo_sim_run(crash_here, NULL, NULL, NULL) != 1;
}
"""
