/* The player's main, its generator and its transcript. */
#include "tests/differential/play.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_KINDS_OF_STEP = 16 };

bool has_ipv6, has_tmpfile;

bool has_root, has_allocate, has_direct;

static uint64_t state;

/* SplitMix64 */
uint64_t below(uint64_t limit) {
    uint64_t bits = state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (bits ^ bits >> 31) % limit;
}

const void *random_bytes(size_t size) {
    static uint64_t words[LARGEST_TRANSFER / sizeof(uint64_t) + 1];
    for (size_t i = 0; i * sizeof *words < size; i++) words[i] = below(UINT64_MAX);
    return words;
}

uint32_t digest(const void *data, size_t size) {
    uint32_t sum = 1;
    for (size_t i = 0; i < size; i++) sum = sum * 31 + ((const unsigned char *)data)[i];
    return sum;
}

int64_t print_result(int64_t result) {
    if (result < 0)
        printf(" -> %s\n", strerrorname_np((int)-result));
    else
        printf(" -> %" PRId64 "\n", result);
    return result;
}

void take_steps(const struct step *steps, size_t count, void (*after_each)(void)) {
    static const unsigned factors[] = {1, 1, 2, 6};
    unsigned ends[MOST_KINDS_OF_STEP];
    unsigned total = 0;
    REQUIRE(count > 0 && count <= COUNT(ends));
    for (size_t i = 0; i < count; i++) ends[i] = total += steps[i].weight * ONE_OF(factors);
    for (uint64_t left = 10 + below(60); left > 0; left--) {
        uint64_t point = below(total);
        size_t chosen = 0;
        while (chosen + 1 < count && ends[chosen] <= point) chosen++;
        steps[chosen].take();
        if (after_each) after_each();
    }
}

int end_job(edo_task **job) {
    EDO_AUTO(edo_task) task = EDO_STEAL(*job);
    return edo_abort_and_join(task);
}

void give_up(const char *file, int line, const char *condition) {
    int error = errno;
    fflush(stdout);
    fprintf(stderr, "%s:%d: this failed: %s (errno is %d)\n", file, line, condition, error);
    abort();
}

static int play_the_rest(void *ports) {
#ifdef WITH_TLS
    if (below(32) == 0) { /* seldom, since a handshake takes a millisecond */
        play_tls();
        return 0;
    }
#endif
    if (below(16) == 0) {
        play_sending();
        return 0;
    }
    switch (below(10)) {
    case 0: play_pooled(); break;
    case 1: play_proxy(); break;
    case 2: play_signals(); break;
    case 3: play_addresses(ports); break;
    case 4: play_groups(ports); break;
    case 5: play_passing(); break;
    case 6: play_unix_datagrams(); break;
    default: play_buffered();
    }
    return 0;
}

static int play_files_or_mappings(void *arg) {
    if (below(4) > 0) return play_files(arg);
    play_mappings();
    return 0;
}

int main(int argc, char **argv) {
    /* As in compare.py. */
    static const edo_fn kinds[] = {play_files_or_mappings, play_sockets, play_the_rest,
                                   play_descriptors};
    if (argc < 3) {
        fprintf(stderr, "usage: %s FIRST COUNT [FEATURE...]\n", argv[0]);
        return 2;
    }
    for (int i = 3; i < argc; i++) {
        has_ipv6 |= strcmp(argv[i], "ipv6") == 0;
        has_tmpfile |= strcmp(argv[i], "tmpfile") == 0;
        has_root |= strcmp(argv[i], "root") == 0;
        has_allocate |= strcmp(argv[i], "allocate") == 0;
        has_direct |= strcmp(argv[i], "direct") == 0;
    }
    uint64_t first = strtoull(argv[1], NULL, 10);
    uint64_t count = strtoull(argv[2], NULL, 10);
    for (uint64_t number = first; number - first < count; number++) {
        state = number;
        state = below(UINT64_MAX);
        printf("sequence %" PRIu64 "\n", number);
        run_sequence(kinds[number % COUNT(kinds)], number);
    }
    return 0;
}
