/* The effects of calls on the program's memory. */
#include "runtime/sim/calls/wrapper.h"

#include <limits.h>

/* A transfer may be short, and a loop of them must not check the whole rest each time. */
enum { CHECKED_OF_A_SEND = 64 << 10, CHECKED_OF_A_PENDING_READ = 64 };

/* A larger size is a bad argument, or a transfer that will be short. */
static bool is_checkable(const void *memory, size_t size) {
    return memory && size > 0 && size <= EDO__MAX_TRANSFER;
}

void edo__effect_reads(const struct edo__effect *effect, const void *memory, size_t size) {
    if (is_checkable(memory, size))
        edo__race_check->read(memory, size, effect->call->name, effect->call->caller);
}

void edo__effect_writes(const struct edo__effect *effect, const void *memory, size_t size) {
    if (is_checkable(memory, size))
        edo__race_check->write(memory, size, effect->call->name, effect->call->caller);
}

#define KIND(name, ...) const struct edo__effect_kind name = {.no_handle = true, __VA_ARGS__}

/* ---- Arguments ---- */

static void read_all(struct edo__effect *effect) {
    edo__effect_reads(effect, effect->memory, effect->size);
}

static void read_text(struct edo__effect *effect) {
    if (effect->memory)
        edo__effect_reads(effect, effect->memory, strnlen(effect->memory, PATH_MAX));
}

static void write_all(struct edo__effect *effect, int64_t result) {
    edo__effect_writes(effect, effect->memory, effect->size);
}

static void write_all_if_done(struct edo__effect *effect, int64_t result) {
    if (result >= 0) write_all(effect, result);
}

KIND(edo__reads, .before = read_all);
KIND(edo__reads_text, .before = read_text);
KIND(edo__stores, .after = write_all_if_done);
KIND(edo__always_stores, .after = write_all);

/* ---- Transfers ----
 *
 * Bytes that are sent count as read at the start, since their receiver is ordered only after that.
 * A buffer is the call's from start to end, whether or not anything comes. */

static void read_some(struct edo__effect *effect) {
    edo__effect_reads(effect, effect->memory, EDO__MIN(effect->size, CHECKED_OF_A_SEND));
}

static void begin_filling(struct edo__effect *effect) {
    edo__effect_writes(effect, effect->memory, EDO__MIN(effect->size, CHECKED_OF_A_PENDING_READ));
}

static void write_filled(struct edo__effect *effect, int64_t result) {
    if (result > 0) edo__effect_writes(effect, effect->memory, (size_t)result);
}

KIND(edo__sends_some, .before = read_some);
KIND(edo__fills, .before = begin_filling, .after = write_filled);
KIND(edo__fills_all, .before = begin_filling, .after = write_all_if_done);

typedef void access_fn(const struct edo__effect *effect, const void *memory, size_t size);

/* Accesses the parts' first `size` bytes. */
static void access_parts(const struct edo__effect *effect, access_fn *access, size_t size) {
    const struct iovec *parts = effect->memory;
    if (!parts || effect->size > EDO__MAX_TRANSFER / sizeof *parts) return;
    for (size_t i = 0; i < effect->size && size > 0; i++) {
        size_t part = EDO__MIN(parts[i].iov_len, size);
        access(effect, parts[i].iov_base, part);
        size -= part;
    }
}

static void begin_parts(const struct edo__effect *effect, access_fn *access, size_t size) {
    edo__effect_reads(effect, effect->memory,
                      EDO__MIN(effect->size, IOV_MAX) * sizeof(struct iovec));
    access_parts(effect, access, size);
}

static void read_some_parts(struct edo__effect *effect) {
    begin_parts(effect, edo__effect_reads, CHECKED_OF_A_SEND);
}

static void read_all_parts(struct edo__effect *effect) {
    begin_parts(effect, edo__effect_reads, SIZE_MAX);
}

static void begin_filling_parts(struct edo__effect *effect) {
    begin_parts(effect, edo__effect_writes, CHECKED_OF_A_PENDING_READ);
}

static void write_filled_parts(struct edo__effect *effect, int64_t result) {
    if (result > 0) access_parts(effect, edo__effect_writes, (size_t)result);
}

static void write_all_parts(struct edo__effect *effect, int64_t result) {
    if (result >= 0) access_parts(effect, edo__effect_writes, SIZE_MAX);
}

KIND(edo__reads_parts, .before = read_all_parts);
KIND(edo__sends_parts, .before = read_some_parts);
KIND(edo__fills_parts, .before = begin_filling_parts, .after = write_filled_parts);
KIND(edo__fills_all_parts, .before = begin_filling_parts, .after = write_all_parts);
