/* What rebuilt code calls in place of libc's functions that are not thread-safe: see
 * <edo/sim/instrument.inc>. Each accesses the state that it keeps for the whole process. */
#include "runtime/sim/race/access.h"

#include <grp.h>
#include <netdb.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-macro-parentheses,concurrency-mt-unsafe) */
#define UNWRAP(...) __VA_ARGS__

#define USES(kind, state, size, type, name, parameters, arguments, advice)                       \
    EDO__RACE_ENTRY(type, edo__race_##name, UNWRAP parameters) {                                 \
        type result = name arguments;                                                            \
        edo__race_touch(state, size, kind, #name " (not thread-safe: " advice ")", EDO__CALLER); \
        return result;                                                                           \
    }

/* ---- A result that the next call overwrites ---- */

#define RETURNS(size, type, name, parameters, arguments) \
    USES(EDO__WRITE, result, size, type, name, parameters, arguments, "use " #name "_r")
#define RETURNS_STRUCT(tag, name, parameters, arguments) \
    RETURNS(sizeof *result, struct tag *, name, parameters, arguments)

RETURNS_STRUCT(tm, localtime, (const time_t *at), (at))
RETURNS_STRUCT(tm, gmtime, (const time_t *at), (at))
RETURNS(result ? strlen(result) + 1 : 0, char *, ctime, (const time_t *at), (at))
RETURNS(result ? strlen(result) + 1 : 0, char *, asctime, (const struct tm *date), (date))
RETURNS_STRUCT(passwd, getpwnam, (const char *name), (name))
RETURNS_STRUCT(passwd, getpwuid, (uid_t user), (user))
RETURNS_STRUCT(group, getgrnam, (const char *name), (name))
RETURNS_STRUCT(group, getgrgid, (gid_t group), (group))
RETURNS_STRUCT(servent, getservbyname, (const char *name, const char *protocol), (name, protocol))
RETURNS_STRUCT(protoent, getprotobyname, (const char *name), (name))

/* ---- State that libc hides, for which these variables stand ---- */

static char strtok_position, drand48_state, environment;

#define CHANGES(state, ...) USES(EDO__WRITE, &state, 1, __VA_ARGS__)

CHANGES(strtok_position, char *, strtok, (char *text, const char *delimiters), (text, delimiters),
        "use strtok_r")
CHANGES(drand48_state, double, drand48, (void), (), "use edo_random_f64")
CHANGES(drand48_state, long, lrand48, (void), (), "use edo_random_u64")
CHANGES(drand48_state, long, mrand48, (void), (), "use edo_random_u64")

EDO__RACE_ENTRY(void, edo__race_srand48, long seed) {
    srand48(seed);
    edo__race_touch(&drand48_state, 1, EDO__WRITE, "srand48 (not thread-safe: use edo_random_u64)",
                    EDO__CALLER);
}

#define SET_FIRST "set variables before tasks start"

USES(EDO__READ, &environment, 1, char *, getenv, (const char *name), (name), SET_FIRST)
CHANGES(environment, int, setenv, (const char *name, const char *value, int replaces),
        (name, value, replaces), SET_FIRST)
CHANGES(environment, int, unsetenv, (const char *name), (name), SET_FIRST)
CHANGES(environment, int, clearenv, (void), (), SET_FIRST)
CHANGES(environment, int, putenv, (char *entry), (entry), SET_FIRST)
/* NOLINTEND(bugprone-macro-parentheses,concurrency-mt-unsafe) */
