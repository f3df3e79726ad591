/* What rebuilt code calls in place of libc's functions on memory and strings: see
 * <edo/sim/instrument.inc>. Each makes the call, and then tells the check what that has touched, so
 * a wild size crashes as it would have. */
#include "runtime/sim/race/format.h"
#include "runtime/sim/race/heap.h"
#include "runtime/sim/race/order.h"

#include <edo/log.h>

#include <ctype.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <threads.h>

/* NOLINTBEGIN(bugprone-macro-parentheses,clang-analyzer-security.insecureAPI.*) */
#define WRAPPER(type, name, ...) EDO__RACE_ENTRY(type, edo__race_##name, __VA_ARGS__)
#define READS(at, size) edo__race_touch(at, size, EDO__READ, call, EDO__CALLER)
#define WRITES(at, size) edo__race_touch(at, size, EDO__WRITE, call, EDO__CALLER)
#define UNWRAP(...) __VA_ARGS__

#define BODY(type, name, expression, accesses) \
    {                                          \
        const char *call = #name;              \
        type result = expression;              \
        accesses;                              \
        return result;                         \
    }

#define PLAIN(type, name, parameters, arguments, accesses) \
    WRAPPER(type, name, UNWRAP parameters) BODY(type, name, name arguments, accesses)

/* Also the fortified form, which is told how much room the destination has. */
#define FORTIFIED(type, name, parameters, arguments, accesses) \
    PLAIN(type, name, parameters, arguments, accesses)         \
    WRAPPER(type, name##_chk, UNWRAP parameters, size_t room)  \
    BODY(type, name, __builtin___##name##_chk(UNWRAP arguments, room), accesses)

/* ---- Memory ---- */

#define COPIER(name)                                                               \
    FORTIFIED(void *, name, (void *to, const void *from, size_t n), (to, from, n), \
              (READS(from, n), WRITES(to, n)))

COPIER(memcpy)
COPIER(memmove)
COPIER(mempcpy)
FORTIFIED(void *, memset, (void *to, int byte, size_t n), (to, byte, n), WRITES(to, n))
PLAIN(int, memcmp, (const void *a, const void *b, size_t n), (a, b, n), (READS(a, n), READS(b, n)))
PLAIN(char *, memchr, (const char *at, int byte, size_t n), (at, byte, n),
      READS(at, result ? (size_t)(result - at) + 1 : n))

/* What clang calls for a copy of a struct. */
#define ALIAS(name)                                                                    \
    __attribute__((weak, visibility("default"),                                        \
                   alias("edo__race_" #name))) __typeof__(edo__entry_edo__race_##name) \
        edo__tsan_##name __asm__("__tsan_" #name);
ALIAS(memcpy)
ALIAS(memmove)
ALIAS(memset)

WRAPPER(void, bzero, void *to, size_t n) {
    const char *call = "bzero";
    memset(to, 0, n);
    WRITES(to, n);
}

WRAPPER(void, qsort, void *items, size_t count, size_t size,
        int (*compare)(const void *, const void *)) {
    const char *call = "qsort";
    qsort(items, count, size, compare);
    if (count > 1) WRITES(items, count * size);
}

/* ---- Strings ---- */

/* With its terminator, if that is within the limit. */
static size_t extent(const char *text, size_t limit) {
    size_t length = strnlen(text, limit);
    return length + (length < limit);
}

/* Up to the first byte that differs. */
static size_t compared(const char *a, const char *b, size_t limit, bool any_case) {
    for (size_t i = 0; i < limit; i++) {
        int left = (unsigned char)a[i], right = (unsigned char)b[i];
        if (!left || (any_case ? tolower(left) != tolower(right) : left != right)) return i + 1;
    }
    return limit;
}

#define WHOLE(text) (strlen(text) + 1)
#define COMPARES(limit, any_case)                  \
    size_t size = compared(a, b, limit, any_case); \
    (READS(a, size), READS(b, size))

FORTIFIED(char *, strcpy, (char *to, const char *from), (to, from),
          (READS(from, WHOLE(to)), WRITES(to, WHOLE(to))))
FORTIFIED(char *, stpcpy, (char *to, const char *from), (to, from),
          (READS(from, WHOLE(to)), WRITES(to, WHOLE(to))))
FORTIFIED(char *, strncpy, (char *to, const char *from, size_t n), (to, from, n),
          (READS(from, extent(from, n)), WRITES(to, n)))
FORTIFIED(char *, strcat, (char *to, const char *from), (to, from),
          (READS(from, WHOLE(from)), READS(to, WHOLE(to)),
           WRITES(to + strlen(to) - strlen(from), WHOLE(from))))
FORTIFIED(char *, strncat, (char *to, const char *from, size_t n), (to, from, n),
          (READS(from, extent(from, n)), READS(to, WHOLE(to)),
           WRITES(to + strlen(to) - strnlen(from, n), strnlen(from, n) + 1)))

PLAIN(size_t, strlen, (const char *text), (text), READS(text, result + 1))
PLAIN(size_t, strnlen, (const char *text, size_t n), (text, n), READS(text, extent(text, n)))
PLAIN(int, strcmp, (const char *a, const char *b), (a, b), COMPARES(SIZE_MAX, false))
PLAIN(int, strncmp, (const char *a, const char *b, size_t n), (a, b, n), COMPARES(n, false))
PLAIN(int, strcasecmp, (const char *a, const char *b), (a, b), COMPARES(SIZE_MAX, true))
PLAIN(int, strncasecmp, (const char *a, const char *b, size_t n), (a, b, n), COMPARES(n, true))
PLAIN(char *, strchr, (const char *text, int byte), (text, byte),
      READS(text, result ? (size_t)(result - text) + 1 : WHOLE(text)))
PLAIN(char *, strrchr, (const char *text, int byte), (text, byte), READS(text, WHOLE(text)))
PLAIN(char *, strstr, (const char *text, const char *part), (text, part),
      (READS(part, WHOLE(part)),
       READS(text, result ? (size_t)(result - text) + strlen(part) : WHOLE(text))))
PLAIN(size_t, strspn, (const char *text, const char *set), (text, set),
      (READS(set, WHOLE(set)), READS(text, result + 1)))
PLAIN(size_t, strcspn, (const char *text, const char *set), (text, set),
      (READS(set, WHOLE(set)), READS(text, result + 1)))

/* ---- Formatting ---- */

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

#define PRINTS(name, expression, after)                \
    const char *call = #name;                          \
    edo__race_format(format, list, call, EDO__CALLER); \
    int result = expression;                           \
    after;                                             \
    return result

#define VARIADIC(name, expression, after)              \
    {                                                  \
        va_list list;                                  \
        va_start(list, format);                        \
        PRINTS(name, expression, va_end(list); after); \
    }

#define PRINTED(limit) \
    if (result >= 0) WRITES(to, EDO__MIN((size_t)result + 1, limit))

#define PRINTER(symbol, name, parameters, expression, limit)                       \
    WRAPPER(int, v##symbol, UNWRAP parameters, const char *format, va_list list) { \
        PRINTS(v##name, expression, PRINTED(limit));                               \
    }                                                                              \
    WRAPPER(int, symbol, UNWRAP parameters, const char *format, ...)               \
    VARIADIC(name, expression, PRINTED(limit))

PRINTER(sprintf, sprintf, (char *to), vsprintf(to, format, list), SIZE_MAX)
PRINTER(snprintf, snprintf, (char *to, size_t n), vsnprintf(to, n, format, list), n)
PRINTER(sprintf_chk, sprintf, (char *to, int flag, size_t room),
        __builtin___vsprintf_chk(to, flag, room, format, list), SIZE_MAX)
PRINTER(snprintf_chk, snprintf, (char *to, size_t n, int flag, size_t room),
        __builtin___vsnprintf_chk(to, n, flag, room, format, list), n)

/* clang-format off */
WRAPPER(int, printf, const char *format, ...) VARIADIC(printf, vprintf(format, list), (void)0)
WRAPPER(int, printf_chk, int flag, const char *format, ...)
    VARIADIC(printf, __builtin___vprintf_chk(flag, format, list), (void)0)
PLAIN(int, puts, (const char *text), (text), READS(text, WHOLE(text)))
    /* clang-format on */

    WRAPPER(void, log, const char *format, ...) {
    if (!format) return;
    char text[EDO__LINE_SIZE];
    int saved_errno = errno;
    va_list list;
    va_start(list, format);
    edo__race_format(format, list, "edo_log", EDO__CALLER);
    errno = saved_errno; /* for %m */
    if (vsnprintf(text, sizeof text, format, list) < 0) *text = '\0';
    va_end(list);
    errno = saved_errno;
    edo_log("%s", text);
}

/* ---- Keys, whose values are a worker's thread-locals ---- */

static void rely_on_worker(void) {
    struct edo__race_task *task = edo__race_self();
    if (task) edo__race_rely_on_worker(task);
}

WRAPPER(void *, pthread_getspecific, pthread_key_t key) {
    rely_on_worker();
    return pthread_getspecific(key);
}

WRAPPER(void *, tss_get, tss_t key) {
    rely_on_worker();
    return tss_get(key);
}

/* ---- The heap ---- */

#define ALLOCATED(block, size) edo__heap_allocated(block, size, EDO__CALLER)

WRAPPER(void *, malloc, size_t size) {
    return ALLOCATED(malloc(size), size);
}

WRAPPER(void *, calloc, size_t count, size_t size) {
    return ALLOCATED(calloc(count, size), count * size);
}

WRAPPER(void *, aligned_alloc, size_t alignment, size_t size) {
    return ALLOCATED(aligned_alloc(alignment, size), size);
}

WRAPPER(void *, realloc, void *block, size_t size) {
    edo__heap_freed(block, true, EDO__CALLER);
    return ALLOCATED(realloc(block, size), size);
}

WRAPPER(void, free, void *block) {
    edo__heap_freed(block, true, EDO__CALLER);
    free(block);
}

PLAIN(char *, strdup, (const char *text), (text),
      (READS(text, WHOLE(text)), ALLOCATED(result, WHOLE(text))))
PLAIN(char *, strndup, (const char *text, size_t n), (text, n),
      (READS(text, extent(text, n)), ALLOCATED(result, strnlen(text, n) + 1)))

WRAPPER(int, munmap, void *address, size_t size) {
    int rc = munmap(address, size);
    if (rc == 0) edo__race_end(address, size, "unmapped it", EDO__CALLER);
    return rc;
}
/* NOLINTEND(bugprone-macro-parentheses,clang-analyzer-security.insecureAPI.*) */
