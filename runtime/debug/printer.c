/* Formats lines and backtraces into a buffer, and writes it as the descriptor becomes writable. */
#include "runtime/debug/printer.h"

#include "runtime/debug/symbols.h"
#include "runtime/task/trace.h"
#include "runtime/util/descriptors.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* ---- Lines ---- */

/* Writes only whole lines that there is room for, and once the root has returned gives up
 * on a reader that has read nothing for a second. */
static ssize_t write_some(const struct edo__printer *printer, const char *text, size_t size) {
    struct pollfd room = {printer->descriptor, POLLOUT, 0};
    int ready = poll(&room, 1, 1000);
    if (ready == 0 && atomic_load(&printer->runtime->ending)) return -ESHUTDOWN;
    if (ready == 0 || (ready < 0 && errno == EINTR)) return -EAGAIN;
    const char *end = memrchr(text, '\n', EDO__MIN(size, EDO__MAX_DUMP_LINE));
    return edo__write_nosigpipe(printer->descriptor, text, end ? (size_t)(end - text) + 1 : size);
}

void edo__printer_flush(struct edo__printer *printer) {
    assert(printer->used <= sizeof printer->text);
    assert(printer->used == 0 || printer->text[printer->used - 1] == '\n');
    for (size_t done = 0; done < printer->used && !printer->error;) {
        ssize_t size = write_some(printer, printer->text + done, printer->used - done);
        if (size >= 0)
            done += (size_t)size;
        else if (size != -EAGAIN)
            printer->error = (int)size;
    }
    printer->used = 0;
}

/* Writes happen between lines, so that other threads' lines do not land inside one. */
void edo__print_line(struct edo__printer *printer, const char *format, ...) {
    if (printer->used + EDO__MAX_DUMP_LINE > sizeof printer->text) edo__printer_flush(printer);
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(printer->text + printer->used, EDO__MAX_DUMP_LINE, format, arguments);
    va_end(arguments);
    printer->used += (size_t)EDO__MIN(EDO__MAX(length, 0), EDO__MAX_DUMP_LINE - 1);
    printer->text[printer->used++] = '\n';
}

/* ---- Backtraces ---- */

static void print_location(struct edo__printer *printer, const char *lead,
                           const struct edo__location *location) {
    char text[EDO__MAX_DUMP_LINE];
    (void)edo__format_location(text, sizeof text, location);
    edo__print_line(printer, "    %s %s", lead, text);
}

/* Returns the name of the outermost function, or NULL. */
static const char *print_frames(struct edo__printer *printer,
                                const struct edo__backtrace *backtrace) {
    const char *outermost = NULL;
    for (size_t i = 0; i < backtrace->count; i++) {
        struct edo__location locations[EDO__MAX_INLINED];
        size_t count = edo__symbolize(backtrace->frames[i], locations);
        for (size_t j = 0; j < count; j++) {
            if (edo__is_task_entry(&locations[j])) return outermost;
            if (edo__is_wrapper(&locations[j])) continue;
            print_location(printer, "in", &locations[j]);
            outermost = locations[j].function;
        }
    }
    if (backtrace->count > 0 && !backtrace->whole) edo__print_line(printer, "    and more");
    return NULL;
}

void edo__print_backtrace(struct edo__printer *printer, const struct edo__backtrace *backtrace) {
    const char *outermost = print_frames(printer, backtrace);
    struct edo__location locations[EDO__MAX_INLINED];
    const struct edo__location *entry = &locations[edo__symbolize(backtrace->entry, locations) - 1];
    if (!outermost || !entry->function || strcmp(outermost, entry->function) != 0)
        print_location(printer, "spawned as", entry);
}
