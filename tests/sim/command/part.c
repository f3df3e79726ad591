/* See part.h. */
#include "part.h"

#include <pthread.h>
#include <string.h>

int part_counter = 5;
char part_order[8];
_Thread_local int part_local = 3;

/* Like jemalloc's, but larger: no dlopen would find room for it. */
__attribute__((tls_model("initial-exec"))) static _Thread_local volatile char fixed[40000] = "new";
static _Thread_local volatile long zeroed;

void part_use_thread_locals(void) {
    REQUIRE(part_local == 3 && zeroed == 0 && fixed[0] == 'n' && fixed[sizeof fixed - 1] == 0);
    part_local = 4;
    zeroed = 1;
    fixed[0] = fixed[sizeof fixed - 1] = 1;
}

static int version(void) {
    return VERSION;
}

/* Its relocation calls this. */
__attribute__((used)) static int (*choose_version(void))(void) {
    return version;
}

__attribute__((visibility("hidden"), ifunc("choose_version"))) int chosen_version(void);

int part_version(void) {
    return chosen_version();
}

int part_count(void) {
    return ++part_counter;
}

__attribute__((weak)) const char *part_name(void) {
    return "library";
}

const char *part_ask(void) {
    return part_name();
}

void part_note(const char *text) {
    FILE *notes = fopen("notes", "ae");
    REQUIRE(notes && fputs(text, notes) >= 0 && fclose(notes) == 0);
}

static void *count(void *arg) {
    part_use_thread_locals();
    part_count();
    return NULL;
}

static void at_exit(void) {
    part_note("library's handler;");
}

__attribute__((constructor)) static void construct(void) {
    pthread_t thread;
    pthread_key_t key;
    REQUIRE(pthread_create(&thread, NULL, count, NULL) == 0 && pthread_join(thread, NULL) == 0);
    REQUIRE(pthread_key_create(&key, NULL) == 0 && atexit(at_exit) == 0);
    part_order[strlen(part_order)] = 'l';
}

__attribute__((destructor)) static void destruct(void) {
    part_note("library's destructor;");
}
