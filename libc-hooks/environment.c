/* The hooks that change the environment. Those that read it need none. */
#include "libc-hooks/environment.h"

#include "libc-hooks/hook.h"

#include <string.h>
#include <unistd.h>

static bool is_name(const char *name) {
    return name && *name && !strchr(name, '=');
}

HOOK(WEAK, int, setenv, const char *name, const char *value, int replaces);

/* Has glibc make "name=value", or gives NULL. What getenv returns must last for ever, and glibc
 * keeps one copy of each such string. It leaves its own array alone if the name is present. */
static char *intern(const char *name, const char *value) {
    const struct edo__hooks *hooks = edo__hooks;
    char **own = environ;
    char *present = NULL, *entry = NULL;
    edo__hooks = NULL;
    if (asprintf(&present, "%s=", name) >= 0) {
        char *scratch[] = {present, NULL};
        environ = scratch;
        if (REAL(setenv)(name, value, true) == 0) entry = scratch[0];
        assert(environ == scratch);
        environ = own;
        free(present);
    }
    edo__hooks = hooks;
    return entry;
}

int edo__hook_setenv(const char *name, const char *value, int replaces) {
    if (!edo__hooks) return REAL(setenv)(name, value, replaces);
    if (!is_name(name)) return edo__hook_fails(EINVAL);
    char *entry = intern(name, value);
    if (!entry) return edo__hook_fails(ENOMEM);
    edo__hooks->environment->put(entry, replaces);
    return 0;
}

HOOK(WEAK, int, unsetenv, const char *name) {
    if (!edo__hooks) return REAL(unsetenv)(name);
    if (!is_name(name)) return edo__hook_fails(EINVAL);
    edo__hooks->environment->unset(name);
    return 0;
}

HOOK(WEAK, int, putenv, char *entry) {
    if (!edo__hooks) return REAL(putenv)(entry);
    if (strchr(entry, '='))
        edo__hooks->environment->put(entry, true);
    else
        edo__hook_unsetenv(entry);
    return 0;
}

HOOK(WEAK, int, clearenv, void) {
    if (!edo__hooks) return REAL(clearenv)();
    edo__hooks->environment->clear();
    return 0;
}

HOOK_FILE(environment, clearenv);
