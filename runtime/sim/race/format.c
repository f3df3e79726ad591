/* Follows a format through its arguments. parse_printf_format would not tell the precisions, and a
 * string that has one needs no terminator. */
#include "runtime/sim/race/format.h"

#include <string.h>

/* A width or a precision. It is negative if a * gives that. */
static long take_number(const char **at, va_list *arguments) {
    if (**at == '*') {
        ++*at;
        return va_arg(*arguments, int);
    }
    long number = 0;
    for (; **at >= '0' && **at <= '9'; ++*at)
        number = EDO__MIN(10 * number + **at - '0', INT32_MAX);
    return number;
}

/* Stops at what it does not know, such as a numbered argument or a conversion of the program's. */
static void read_strings(const char *at, va_list *arguments, const char *call,
                         struct edo__caller caller) {
    for (; (at = strchr(at, '%')); at++) {
        at += 1 + strspn(at + 1, "-+ #0'I");
        take_number(&at, arguments);
        long precision = -1;
        if (*at == '.') {
            at++;
            precision = take_number(&at, arguments);
        }
        const char *length = at;
        at += strspn(at, "hlLqjzZt");
        if (!*at || !strchr("%mdiouxXbBcpnseEfFgGaA", *at)) return;
        if (*at == 's' && at == length) {
            const char *text = va_arg(*arguments, const char *);
            size_t limit = precision < 0 ? SIZE_MAX : (size_t)precision;
            size_t size = text ? strnlen(text, limit) : 0;
            edo__race_touch(text, size + (size < limit), EDO__READ, call, caller);
        } else if (!strchr("eEfFgGaA", *at)) {
            /* On both CPUs, any integer or pointer takes up one word. */
            if (*at != '%' && *at != 'm') (void)va_arg(*arguments, uintptr_t);
        } else if (*length == 'L' || *length == 'q' || at - length == 2) { /* NOLINT(*-clone) */
            (void)va_arg(*arguments, long double);
        } else {
            (void)va_arg(*arguments, double);
        }
    }
}

void edo__race_format(const char *format, va_list arguments, const char *call,
                      struct edo__caller caller) {
    if (!format || !edo__race_self()) return;
    va_list copy;
    va_copy(copy, arguments);
    read_strings(format, &copy, call, caller);
    va_end(copy);
}
