/* The hooks that end a process. On any node but the test's, they end only that node's process. */
#include "libc-hooks/hook.h"

#include "libc-hooks/threads.h"

static bool on_service_node(void) {
    return edo__hooks && edo__hooks->threads->boot();
}

HOOK(WEAK, void, exit, int status) {
    if (on_service_node()) edo__hooks->threads->exit(status, true);
    assert(!on_service_node()); /* a node never ends the real process */
    REAL(exit)(status);
}

HOOK(STRONG, void, _exit, int status) {
    if (on_service_node()) edo__hooks->threads->exit(status, false);
    assert(!on_service_node()); /* a node never ends the real process */
    REAL(_exit)(status);
}

HOOK_ALIAS(WEAK, _Exit, _exit);

/* A library's atexit comes here, and so do the destructors of C++'s static objects. What all nodes
 * share, such as OpenSSL, must stay up until the real process ends. */
HOOK(STRONG, int, __cxa_atexit, void (*fn)(void *), void *arg, void *library) {
    UNHOOKED_FOR_SANITIZERS();
    const struct edo__thread_hooks *threads = on_service_node() ? edo__hooks->threads : NULL;
    if (!threads || !(threads->is_per_node(library) || threads->is_per_node(arg)))
        return REAL(__cxa_atexit)(fn, arg, library);
    threads->at_exit((struct edo__exit_handler){.fn = fn, .arg = arg});
    return 0;
}

static void call_without_argument(void *fn) {
    ((void (*)(void))fn)();
}

/* Only the program's own calls come here: libc links a copy of its atexit into each library. */
HOOK(STRONG, int, atexit, void (*fn)(void)) {
    UNHOOKED_FOR_SANITIZERS();
    if (!on_service_node()) return edo__hook___cxa_atexit(call_without_argument, (void *)fn, NULL);
    edo__hooks->threads->at_exit(
        (struct edo__exit_handler){.fn = call_without_argument, .arg = (void *)fn});
    return 0;
}

HOOK(STRONG, int, on_exit, void (*fn)(int, void *), void *arg) {
    if (!on_service_node()) return REAL(on_exit)(fn, arg);
    edo__hooks->threads->at_exit((struct edo__exit_handler){.with_status = fn, .arg = arg});
    return 0;
}

HOOK_FILE(exit, exit);
