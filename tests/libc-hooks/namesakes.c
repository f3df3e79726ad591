/* Its calls to them go through the loader, which finds the hooks first. */
#include "tests/libc-hooks/namesakes.h"

#include <string.h>

long error(const char *text, long b, long c, long d, long e, long f);
long err(long status);
long login(const char *user);

long error(const char *text, long b, long c, long d, long e, long f) {
    return (long)strlen(text) + b + c + d + e + f;
}

long err(long status) {
    return status * 100;
}

long login(const char *user) {
    return *user == 'a' ? 1000 : 0;
}

long call_namesakes(void) {
    return error("x", 2, 3, 4, 5, 6) + err(3) + login("alice");
}
