/* The hooks that end a process, which on a node other than the test's end that node's boot. */
#include "libc-hooks/hook.h"

#include "libc-hooks/threads.h"

static bool in_boot(void) {
    return edo__hooks && edo__hooks->threads->boot();
}

HOOK(void, exit, int status) {
    if (in_boot()) edo__hooks->threads->exit(status, true);
    REAL(exit)(status);
}

const void *const edo__exit_hook = (const void *)edo__hook_exit;

HOOK(void, _exit, int status) {
    if (in_boot()) edo__hooks->threads->exit(status, false);
    REAL(_exit)(status);
}

HOOK_ALIAS(_Exit, _exit);

/* A library's atexit comes here, and so do the destructors of C++'s static objects. What all nodes
 * share, such as OpenSSL, must stay up until the real process ends. */
HOOK(int, __cxa_atexit, void (*fn)(void *), void *arg, void *library) {
    const struct edo__thread_hooks *threads = in_boot() ? edo__hooks->threads : NULL;
    if (!threads || !(threads->is_per_node(library) || threads->is_per_node(arg)))
        return REAL(__cxa_atexit)(fn, arg, library);
    threads->at_exit((struct edo__exit_handler){.fn = fn, .arg = arg});
    return 0;
}

static void call_plainly(void *fn) {
    ((void (*)(void))fn)();
}

/* Only the program's own calls come here: libc links a copy of its atexit into each library. */
HOOK(int, atexit, void (*fn)(void)) {
    if (!in_boot()) return edo__hook___cxa_atexit(call_plainly, (void *)fn, NULL);
    edo__hooks->threads->at_exit((struct edo__exit_handler){.fn = call_plainly, .arg = (void *)fn});
    return 0;
}

HOOK(int, on_exit, void (*fn)(int, void *), void *arg) {
    if (!in_boot()) return REAL(on_exit)(fn, arg);
    edo__hooks->threads->at_exit((struct edo__exit_handler){.with_status = fn, .arg = arg});
    return 0;
}
