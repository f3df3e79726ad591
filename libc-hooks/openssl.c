/* Replaces OpenSSL's generator, which mixes addresses into what it reads from the kernel. */
#include "libc-hooks/hook.h"

#include <sys/random.h>

/* OpenSSL's RAND_METHOD, the same from 1.1.0 to 3. */
struct rand_method {
    int (*seed)(const void *bytes, int size);
    int (*bytes)(unsigned char *buffer, int size);
    void (*cleanup)(void);
    int (*add)(const void *bytes, int size, double randomness);
    int (*pseudo_bytes)(unsigned char *buffer, int size);
    int (*status)(void);
};

/* Weak, so that only a program that has OpenSSL anyway is affected. */
__attribute__((weak, visibility("default"))) int RAND_set_rand_method(const struct rand_method *);
__attribute__((weak, visibility("default"))) const struct rand_method *RAND_get_rand_method(void);

static const struct rand_method *previous;

static int give_bytes(unsigned char *buffer, int size) {
    if (!edo__hooks) return previous->bytes(buffer, size);
    edo__hooks->entropy("RAND_bytes", buffer, (size_t)size);
    return 1;
}

static int ignore_seed(const void *bytes, int size) {
    return 1;
}

static int ignore_addition(const void *bytes, int size, double randomness) {
    return 1;
}

static int is_seeded(void) {
    return 1;
}

static const struct rand_method method = {
    .seed = ignore_seed,
    .bytes = give_bytes,
    .add = ignore_addition,
    .pseudo_bytes = give_bytes,
    .status = is_seeded,
};

void edo__hooks_take_openssl(void) {
    if (RAND_get_rand_method && (previous = RAND_get_rand_method())) RAND_set_rand_method(&method);
}

void edo__hooks_take_other_openssl(void *set_method) {
    ((__typeof__(&RAND_set_rand_method))set_method)(&method);
}

void edo__hooks_release_openssl(void) {
    if (previous) RAND_set_rand_method(previous);
}
