/* Pulls every file of hooks into the program, and checks that the loader finds them before libc. */
#include "libc-hooks/hook.h"

#include <dlfcn.h>
#include <hook_files.h>

_Thread_local const struct edo__hooks *edo__hooks;

/* Every sanitizer has it. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak, visibility("default"))) void __sanitizer_set_death_callback(void (*)(void));

__attribute__((visibility("default"))) const char edo_libc_hooks_are_here = 0;

/* The name of a weak hook whose place a sanitizer has taken, or NULL. */
static const char *find_displaced(void) {
    static const char *const prefixes[] = {"__interceptor_", "__interceptor_trampoline_"};
    if (!__sanitizer_set_death_callback) return NULL;
    EDO__EACH_HOOK (hook) {
        for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
            char interceptor[80];
            (void)snprintf(interceptor, sizeof interceptor, "%s%s", prefixes[i], hook->name);
            const void *found = dlsym(RTLD_DEFAULT, interceptor);
            if (found && found == dlsym(RTLD_DEFAULT, hook->name)) return hook->name;
        }
    }
    return NULL;
}

/* meson.build makes EDO__EACH_HOOK_FILE from its list of sources. */
#define DECLARE(file) extern const struct edo__hook_file edo__hook_file_##file;
#define ADDRESS(file) &edo__hook_file_##file,
EDO__EACH_HOOK_FILE(DECLARE)
static const struct edo__hook_file *const files[] = {EDO__EACH_HOOK_FILE(ADDRESS)};

/* The symbol need not be the hook itself: the program may have its own function of that name. */
static bool in_same_object(const void *symbol, const void *hook) {
    Dl_info of_symbol, of_hook;
    return symbol == hook || (dladdr(symbol, &of_symbol) && dladdr(hook, &of_hook) &&
                              of_symbol.dli_fbase == of_hook.dli_fbase);
}

static const char *find_link_error(void) {
    const char *marker = "edo_libc_hooks_are_here";
    const void *first = dlsym(RTLD_DEFAULT, marker);
    if (dlsym(RTLD_NEXT, marker) || (first && first != &edo_libc_hooks_are_here))
        return "there are two copies of the libc hooks: link edo-sim into the program only, and "
               "into none of its shared libraries";
    for (size_t i = 0; i < sizeof files / sizeof(void *); i++) {
        if (!in_same_object(dlsym(RTLD_DEFAULT, files[i]->sample_name), files[i]->sample))
            return "the libc hooks were lost in the link, so libraries would read the real clock: "
                   "link edo-sim into the program itself, with no -static, --exclude-libs or "
                   "version script that hides its symbols";
    }
    static char text[200];
    const char *displaced = find_displaced();
    if (!displaced) return NULL;

    (void)snprintf(text, sizeof text,
                   "a sanitizer has taken the place of the hook for %s: link with -shared-libsan, "
                   "or make that hook STRONG in edo's libc-hooks/",
                   displaced);
    return text;
}

const char *edo__hooks_link_error(void) {
    static atomic_bool live;
    const char *trouble = live ? NULL : find_link_error();
    live = !trouble;
    return trouble;
}
