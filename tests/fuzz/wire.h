/* A stream that delivers given bytes, in given pieces, for targets that read one. */
#ifndef EDO_TESTS_FUZZ_WIRE_H
#define EDO_TESTS_FUZZ_WIRE_H

#include "tests/fuzz/fuzz.h"

#include <edo/edo.h>

/* One at a time. Every other try finds that nothing has come. */
edo_reader *reader_of(edo_view bytes, size_t piece_size);

/* As drive(), inside a run in which reader_of works and a sync costs nothing. */
int drive_in_run(int argc, char **argv, fuzz_target target);

static inline bool same_bytes(edo_view a, edo_view b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

#endif
