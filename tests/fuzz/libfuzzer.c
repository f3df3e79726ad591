/* Drives a target with libFuzzer. It has no main of its own here, so that it can run in a task. */
#include "tests/fuzz/fuzz.h"

#include <stdint.h>

int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*callback)(const uint8_t *data, size_t size));

static fuzz_target driven;

static int take_input(const uint8_t *data, size_t size) {
    feed(driven, data, size);
    return 0;
}

int drive(int argc, char **argv, fuzz_target target) {
    driven = target;
    return LLVMFuzzerRunDriver(&argc, &argv, take_input);
}
