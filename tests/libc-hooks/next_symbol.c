/* How a hook finds the function behind it. */
#include "libc-hooks/hook.h"
#include "tests/support/harness.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Given libc's own handle, dlsym takes the default version in every glibc. */
PLAIN_TEST(every_hook_leads_to_the_default_version_of_its_function) {
    if (SANITIZED) skip_test("a sanitizer's functions come first");
    void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    int compared = 0;
    EDO__EACH_HOOK (hook) {
        void *expected = dlsym(libc, hook->name);
        compared += expected != NULL;
        if (expected && edo__hooks_find_real("no interceptor", hook->name) != expected)
            CHECK_LACKS(hook->name, hook->name);
    }
    CHECK_GE(compared, 300);
    CHECK(!edo__hooks_find_real("no interceptor", "no function"));
}

PLAIN_TEST(a_hooks_first_call_leaves_dlerror_and_errno_alone) {
    CHECK(!dlopen("libnone.so", RTLD_NOW));
    errno = EDOM;
    CHECK_OK(faccessat(AT_FDCWD, "/", F_OK, 0));
    CHECK_EQ(errno, EDOM);
    const char *text = dlerror();
    CHECK(text);
    char before[200];
    snprintf(before, sizeof before, "%s", text);
    CHECK_HAS(before, "libnone.so");
    CHECK_OK(mkdirat(AT_FDCWD, "made", 0700));
    CHECK_OK(strcmp(text, before));
}
